"""A task's work: what git shows of it when the task is finished, and the trace by which it is known again.

A trace holds enough of the changes to find them in whatever commit or working tree they turn up.
"""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from lorebook.board.commits import AUTHORSHIP, Change, Commit, committed_changes, opposite, uncommitted_change
from lorebook.store.files import short_digest
from lorebook.store.git import COMMIT, head_commit, run_git
from lorebook.store.project import STORE, Project

_FILES, _MARKS_A_FILE, _REPLACED, _SHARED_MARKS = 40, 12, 400, 7
_TAKES_BACK = re.compile(r"(?i)(\w+(\(.*\))?: *)?(revert|undo|back(s|ed)? ?out|roll(s|ed)? ?back)|(?s:.*)This reverts")
_PATHS = ("--", ".", f":(exclude){STORE}")
_LOG = ("log", "--no-show-signature", "--encoding=UTF-8")
_CLOCK_SLACK = 0.02  # A file's time comes from a coarser clock than a claim's.
MOST_READ = 2000
"""Of reflog entries, and of uncommitted files."""
# How the reflog names the steps that make a commit, that copy one, and that move to a new base.
_MAKES = re.compile(r"(commit|revert|am|cherry-pick)\b(?!: fast-forward)")
_COPIES = re.compile(
    r"(rebase|pull)[^:]*\((pick|reword|edit|squash|fixup|continue)\)|rebase: (?!fast-forward|checkout)"
)
_NEW_BASE = re.compile(r"(rebase|pull)[^:]*\(start\)|rebase: checkout")


class Effect(NamedTuple):
    """What one commit does to a task's work."""

    brings: list[str]
    takes: list[str]
    record: int
    """1 if it adds the task's change of status to the store, and -1 if it takes that back."""
    silent: bool
    """It is the exact reverse of the work, and its message does not call it a revert."""


@dataclass(frozen=True)
class Trace:
    since: int
    """When the work began, in seconds."""
    marks: list[str] = field(default_factory=list)
    """A sample of what it added to each file, or of what it removed where it added nothing."""
    replaced: list[str] = field(default_factory=list)
    """A sample of all that it removed."""
    files: list[str] = field(default_factory=list)
    digest: str = ""
    """Of all its marks."""
    head: str = ""
    """What was checked out when it was finished."""
    commits: dict[str, str] = field(default_factory=dict)
    """Its commits, each with its authorship."""
    subjects: list[str] = field(default_factory=list)
    """Digests of their subjects."""
    others: list[str] = field(default_factory=list)
    """The commits of the same time that it was built on, and the earlier ones that were built on its head."""
    loose: list[str] = field(default_factory=list)
    """Its marks in files that were untracked and that nobody named, which may be scratch files."""
    created: list[list[list[str]]] = field(default_factory=list)
    """For each new file that was not committed, a sample of its content without its name, and its marks."""

    @classmethod
    def of(cls, change: Change, since: int, head: str) -> "Trace | None":
        files = sorted((name for name in change.files if change.marks(name)), key=short_digest)[:_FILES]
        marks = []
        for name in files:
            found = sorted(change.marks(name))
            marks += ([mark for mark in found if mark[0] == "+"] or found)[:_MARKS_A_FILE]
        replaced = sorted(mark for mark in change.marks() if mark[0] == "-")[:_REPLACED]
        return cls(since, marks, replaced, files, _digest(change.marks()), head) if marks else None

    @classmethod
    def from_data(cls, data: Any) -> "Trace | None":
        with suppress(TypeError):
            return cls(**data)
        return None

    def is_mostly(self, marks: Collection[str]) -> bool:
        return sum(mark in marks for mark in self.marks) * 2 > len(self.marks)

    def is_kept(self, marks: Collection[str]) -> bool:
        """Whether these have most of it, or most of what cannot be scratch."""
        sure = set(self.marks).difference(self.loose)
        return self.is_mostly(marks) or sum(mark in marks for mark in sure) * 2 > len(sure)

    def renamed(self, contents: Collection[set[str]]) -> set[str]:
        """Its marks in each new file that turns up, under whatever name, among files with these contents."""
        return {
            mark
            for sample, marks in self.created
            if any(len(content.intersection(sample)) * 2 > len(sample) for content in contents)
            for mark in marks
        }

    def brought_by(self, marks: set[str], *, vouched: bool) -> list[str]:
        """Its marks among these. Where something else vouches for them, one is enough to stand for all."""
        if vouched and not marks.isdisjoint((*self.marks, *self.replaced)):
            return self.marks
        return [mark for mark in self.marks if mark in marks]

    def effect(self, commit: Commit, change: Change, marks: set[str], event: str) -> Effect | None:
        """`marks` are those of the commit's change. `event` is the time of the task's change of status."""
        if commit.time < self.since or commit.id in self.others:
            return None
        record = change.events[event]
        brings = self.brought_by(marks, vouched=record > 0)
        if brings and self.head in commit.parents:  # The next commit after the finish, perhaps with last touches.
            brings = self.marks
        if commit.id not in self.commits and not self.is_mostly(brings) and self._copies_it(commit, change, record):
            brings = self.marks
        said = bool(_TAKES_BACK.match(commit.message))
        takes = list(opposite(opposite(self.marks) & marks))
        # Later work may rewrite any line. Only a revert takes the work back.
        if takes and not said and not self._is_reversed_by(change):
            takes = []
        record = 1 if record > 0 else -1 if record and (said or not self.marks) else 0
        return Effect(brings, takes, record, bool(takes) and not said) if brings or takes or record else None

    def _is_reversed_by(self, change: Change) -> bool:
        """Whether it is the work's exact reverse.

        It may change other files too if it puts back what the work replaced. Else the lines may just have moved there.
        """
        names = change.files.keys() & self.files if self.replaced else change.files.keys()
        own = {mark for name in names for mark in change.marks(name)}
        return self.digest in (_digest(opposite(own)), _digest(opposite(change.marks())))

    def _copies_it(self, commit: Commit, change: Change, record: int) -> bool:
        """Whether it is all the task's commits rebased or squashed, though conflicts may have changed every line."""
        if not self.commits or change.files.keys().isdisjoint(self.files):
            return False
        # A squash lists the subjects of its commits, or has one as its own with a pull request's number.
        listed = [*commit.message.split("\n")[1:], *re.findall(r"^(.*) \(#\d+\)\n", commit.message)]
        if record > 0 and any(
            short_digest(line.strip().removeprefix("* ")) in self.subjects for line in listed if line
        ):
            return True
        return all(commit.authorship == own or f"\ncommit {key}" in commit.message for key, own in self.commits.items())


def _digest(marks: Collection[str]) -> str:
    return short_digest(" ".join(sorted(marks)))


@dataclass(frozen=True)
class Work:
    files: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    """Oldest first."""
    subjects: tuple[str, ...] = ()
    head: str = ""
    trace: Trace | None = None
    marks: tuple[str, ...] = ()
    """A few of its committed marks, by which other clones know it after a squash."""


class _Commit(NamedTuple):
    id: str
    author: str
    written: int
    subject: str
    files: list[str]
    authorship: str


class _Step(NamedTuple):
    """An entry of a worktree's reflog."""

    commit: str
    action: str
    authorship: str
    before: str


def work_since(
    project: Project, start: datetime, commit: str | None, named: Sequence[str] = (), expected: Sequence[str] = ()
) -> Work:
    """The task's own commits since `start` on top of `commit`, and the files changed in them or since.

    With None for `commit`, only what is not committed counts. `named` are the files that the caller calls the task's,
    and `expected` are those that the task itself lists.
    """
    if not project.checkout:
        return Work()
    root, since = project.root, int(start.timestamp())
    head = head_commit(root)
    dirty = _uncommitted(project, start, head)
    commits = _own_commits(root, since, commit, dirty=bool(dirty)) if head and commit is not None else []
    files = {*dirty, *(name for made in commits for name in made.files)}
    ids = tuple(made.id for made in commits)
    change = uncommitted_change(root, set(([name for name in dirty if name in named] or dirty)[:MOST_READ]))
    in_commits: set[str] = set()
    for _, committed in committed_changes(root, dict.fromkeys(ids, "")):
        change.add(committed)
        in_commits |= committed.marks()
    if trace := Trace.of(change, since, head):
        recent = run_git(root, "rev-list", f"--since=@{since}", "HEAD", "--").split() if head else []
        own = {made.id: short_digest(made.authorship) for made in commits}
        subjects = [short_digest(made.subject) for made in commits]
        trace = replace(
            trace, commits=own, subjects=subjects, others=sorted({*recent, *_built_on(root, head, since)} - set(ids))
        )
        trace = _with_new_files(root, trace, change, {*named, *expected})
    sure = set(trace.marks if trace else ()) & in_commits
    return Work(
        tuple(sorted(files)),
        ids,
        tuple(made.subject for made in commits),
        head,
        trace,
        tuple(sorted(sure, key=lambda mark: mark[1:])[:_SHARED_MARKS]),
    )


def _built_on(root: Path, head: str, until: int) -> list[str]:
    span = ("--ancestry-path", f"--min-age={until - 1}", "--branches", "--remotes", f"^{head}")
    return run_git(root, "rev-list", *span, "--").split() if head else []


def _with_new_files(root: Path, trace: Trace, change: Change, named: set[str]) -> Trace:
    """Before it is committed, a new file may still be renamed, or turn out to be scratch."""
    if not (contents := {name: content for name, content in change.contents().items() if name in trace.files}):
        return trace
    own = {name: sorted(change.marks(name).intersection(trace.marks)) for name in contents}
    unsure = own.keys() - named - set(run_git(root, "ls-files", "-z", "--cached").split("\0"))
    created = [[sorted(content)[:_MARKS_A_FILE], own[name]] for name, content in contents.items() if content]
    return replace(trace, loose=[mark for name in sorted(unsure) for mark in own[name]], created=created)


def last_commit_trace(project: Project, start: datetime) -> Trace | None:
    """The trace of the last commit outside the store, if it was made here since `start` and no other branch has it."""
    root, since = project.root, int(start.timestamp())
    if not project.checkout or not (head := head_commit(root)):
        return None
    last = _log(root, "-1", f"--since=@{since}", head)
    if not last or last[0].written < since or not _written_here(root, since, last[0]):
        return None
    if len(run_git(root, "for-each-ref", "--format=%(refname)", "--contains", last[0].id, "refs/heads").split()) > 1:
        return None
    for _, change in committed_changes(root, {last[0].id: ""}):
        if trace := Trace.of(change, last[0].written, head):
            own, subject = {last[0].id: short_digest(last[0].authorship)}, short_digest(last[0].subject)
            return replace(trace, commits=own, subjects=[subject])
    return None


def _written_here(root: Path, since: int, made: _Commit) -> bool:
    """A repository's first commit is the start of all work, and not one task's."""
    steps = (step for step in _reflog(root, since, "") if _MAKES.match(step.action) and step.before)
    return any(step.authorship == made.authorship for step in steps)


def files_since(project: Project, start: datetime, commit: str) -> list[str]:
    """The files that `work_since` would give, without reading their changes."""
    if not project.checkout:
        return []
    dirty = _uncommitted(project, start, head := head_commit(project.root))
    commits = _own_commits(project.root, int(start.timestamp()), commit, dirty=bool(dirty)) if head else []
    return sorted({*dirty, *(name for made in commits for name in made.files)})


def _own_commits(root: Path, since: int, base: str, *, dirty: bool) -> list[_Commit]:
    """Those that were made in this worktree. If it shows no work at all, the user's own that were merged into it."""
    span = [f"--since=@{since}", "--ignore-missing", "HEAD", *([f"^{base}"] if COMMIT.fullmatch(base) else [])]
    if not (commits := _log(root, *span)):
        return []
    steps = _reflog(root, since, base)
    user = run_git(root, "var", "GIT_AUTHOR_IDENT", ok=(0, 128)).partition("<")[2].partition(">")[0].lower()
    users = [made for made in commits if made.author.lower() == user and made.written >= since]
    if not steps:  # The reflog is turned off.
        return users
    written = {step.authorship for step in steps if _MAKES.match(step.action)}
    copied = {step.commit for step in steps if _COPIES.match(step.action)}
    here = {step.commit for step in steps if _MAKES.match(step.action)}
    here |= {made.id for made in commits if made.id in copied and (made.authorship in written or made.written > since)}
    here -= _brought(root, since, [step for step in steps if _NEW_BASE.match(step.action)], copied)
    if own := [made for made in commits if made.id in here]:
        on_branch = set(run_git(root, "rev-list", "--first-parent", *span, "--").split())
        own = [made for made in own if made.id in on_branch] or own
        return [made for made in own if made.author.lower() == user] or own
    merges = [] if dirty else [step for step in steps if step.action.startswith("merge ")]
    merged = _brought(root, since, merges, set())
    return [made for made in users if made.id in merged]


def _brought(root: Path, since: int, steps: list[_Step], without: set[str]) -> set[str]:
    """The commits that these steps added to the worktree's history."""
    spans = ((step.commit, f"^{step.before}") for step in steps if step.before)
    return {key for span in spans for key in run_git(root, "rev-list", f"--since=@{since}", *span).split()} - without


def _log(root: Path, *span: str) -> list[_Commit]:
    options = ("-z", "--reverse", "--no-merges", "--full-history", "--no-renames", "--name-only", "--relative")
    output = run_git(root, *_LOG, f"--format=%x01%H%x00%ae%x00%at%x00%s%x00{AUTHORSHIP}", *options, *span, *_PATHS)
    commits = []
    for entry in re.split(f"\x01(?={COMMIT.pattern}\0)", output)[1:]:  # A subject can hold that character too.
        key, author, written, subject, authorship, *names = entry.split("\0")
        files = list(filter(None, (name.removeprefix("\n") for name in names)))
        commits.append(_Commit(key, author, int(written or 0), subject, files, authorship))
    return commits


def _reflog(root: Path, since: int, base: str) -> list[_Step]:
    """What moved this worktree's HEAD since the claim, latest first."""
    options = ("--walk-reflogs", f"-{MOST_READ}", "--date=unix", f"--format=%H%x00%gd%x00%gs%x00{AUTHORSHIP}")
    entries = [line.split("\0") for line in run_git(root, *_LOG, *options, "HEAD", "--").split("\n") if line]
    steps = []
    for at, (commit, selector, action, authorship) in enumerate(entries):
        if int(selector.partition("{")[2].rstrip("}")) < since or (commit == base and _MAKES.match(action)):
            break
        steps.append(_Step(commit, action, authorship, entries[at + 1][0] if at + 1 < len(entries) else ""))
    return steps


def _uncommitted(project: Project, start: datetime, head: str) -> list[str]:
    """Files that were already dirty at the start, and were not touched again, are someone else's work."""
    root = project.root
    listed = run_git(root, "ls-files", "-z", "--others", "--exclude-standard", *_PATHS)
    if head:
        listed += run_git(root, "diff", "-z", "--name-only", "--no-renames", "--relative", "HEAD", *_PATHS)
    else:
        listed += run_git(root, "ls-files", "-z", "--cached", *_PATHS)
    return [name for name in listed.split("\0") if name and _touched(f"{root}/{name}", start)]


def _touched(path: str, start: datetime) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return True  # Deleted, at a time that nothing records.
    return max(status.st_mtime, status.st_ctime) >= start.timestamp() - _CLOCK_SLACK
