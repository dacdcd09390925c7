"""What a task's dependencies decided and changed, and whether their commits have arrived here."""

from collections.abc import Iterable, Sequence

from lorebook.board.commits import committed_changes
from lorebook.board.display import label, some, words
from lorebook.board.ledger import Ledger
from lorebook.board.task import Task
from lorebook.board.work import Trace
from lorebook.context.forms import lines, quoted, reference, shrinking
from lorebook.store.git import COMMIT, Checkout, GitError, head_commit, run_git
from lorebook.store.project import Project
from lorebook.text.display import counted, one_line


def dependency_forms(task: Task) -> tuple[str, ...]:
    outcome = task.outcome
    state = words(task.status) + (", verified" if task.status == "done" and outcome.verified else "")
    line = f"{reference(label(task))} ({state}) {one_line(task.title, 100)}"

    def form(decisions: int, width: int, files: int, summary: int) -> str:
        facts = [f"Decided: {one_line(decision, width)}" for decision in outcome.decisions[:decisions]]
        if more := len(outcome.decisions[decisions:]):
            facts.append(f"{counted(more, 'more decision')}: `get {task.record.short_id}`")
        facts += [f"Changed: {one_line(some(outcome.files, files), 60 * files)}"] if outcome.files else []
        facts += [f"Notes: {one_line(outcome.summary, summary)}"] if outcome.summary and summary else []
        return lines(line, quoted(lines(*facts)))

    return shrinking(form(20, 500, 20, 400), form(8, 200, 8, 120), form(3, 160, 4, 0), form(1, 100, 2, 0), line)


def missing_work(project: Project, dependencies: Sequence[Task]) -> list[str]:
    """A warning for each dependency whose work the caller's branch does not have."""
    if not project.checkout:
        return []
    commits = {task.id: list(filter(COMMIT.fullmatch, task.outcome.commits)) for task in dependencies}
    wanted = {commit for found in commits.values() for commit in found}
    try:
        absent = _not_in_head(project, wanted) if wanted else set()
        doubtful = [t for t in dependencies if absent.isdisjoint(commits[t.id]) or not _was_copied(project, t)]
    except GitError as error:
        return [f"Whether this branch has the work of its dependencies was not checked: {error}"]
    warnings = []
    for task in doubtful:
        branch = one_line(task.outcome.branch, 60) or "its work"
        if missing := [commit[:10] for commit in commits[task.id] if commit in absent]:
            warnings.append(
                f"The commits of {label(task)} are not in this branch ({some(missing, 3)}). "
                f"Merge {branch} first, unless it was squashed or rebased."
            )
        elif not commits[task.id] and task.outcome.files and _finished_elsewhere(task, project.checkout):
            warnings.append(f"The changes of {label(task)} are not in this branch. Commit and merge {branch} first.")
    return warnings


def _was_copied(project: Project, task: Task) -> bool:
    """Whether this branch has the task's work in other commits, as after a squash or a rebase."""
    note = Ledger(project).get(task.id)
    if not (note and (trace := Trace.from_data(note.trace)) and head_commit(project.root)):
        return False
    since = f"--max-age={trace.since}"
    log = run_git(project.root, "--literal-pathspecs", "rev-list", "--no-merges", since, "HEAD", "--", *trace.files)
    changes = committed_changes(project.root, dict.fromkeys(log.split(), ""))
    return trace.is_mostly({mark for _, change in changes for mark in change.marks()})


def _finished_elsewhere(task: Task, checkout: Checkout) -> bool:
    """A task that is finished before its work is committed has no commits to look for, but its file travels along."""
    arrived = task.stored.record.status == "done" and task.stored.origin == "project"
    return task.status == "done" and not arrived and task.outcome.branch != checkout.branch


def _not_in_head(project: Project, commits: set[str]) -> set[str]:
    try:
        return _unmerged(project, commits)
    except GitError:  # This clone lacks one of them, or has no commit at all.
        names = ["HEAD", *sorted(commits)]
        answers = run_git(project.root, "cat-file", "--batch-check", stdin=_listed(names)).splitlines()
        known = {name for name, answer in zip(names, answers, strict=True) if " commit " in answer}
        if "HEAD" not in known:
            return commits
        return (commits - known) | _unmerged(project, commits & known)


def _unmerged(project: Project, commits: set[str]) -> set[str]:
    outside = run_git(project.root, "rev-list", "--stdin", stdin=_listed([*commits, "^HEAD"])).split()
    return {commit for commit in commits if any(other.startswith(commit) for other in outside)}


def _listed(names: Iterable[str]) -> str:
    return "".join(f"{name}\n" for name in names)
