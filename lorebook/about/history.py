"""What git knows about a subject: the commits that made it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from lorebook.about.subject import Subject
from lorebook.model.entry import FILE_TOPIC, Entry
from lorebook.model.filter import Filter
from lorebook.sources.git_log import read_commits
from lorebook.store.git import head_commit, run_git
from lorebook.view import View

_BLAMED = re.compile(r"^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", re.MULTILINE)
_FEW = 5
_MOST = 200
_CHORE = re.compile(
    r"^(?:chore|style|ci|build|bump)\b|\b(?:typos?|lint\w*|reformat\w*|formatter|formats? (?:the )?code\w*|whitespace"
    r"|copyright|licen[sc]e headers?|ruff|flake8|mypy|pyright|pyupgrade|isort|prettier|clippy|gofmt|rustfmt|pre-commit"
    r"|dev dependencies)\b",
    re.IGNORECASE,
)
_IGNORED_COMMITS = ".git-blame-ignore-revs"
_LISTED_COMMIT = re.compile(r"\s*+(?:[0-9a-f]{40})?\s*+(?:#.*)?\s*")


@dataclass(frozen=True)
class Commit:
    entry: Entry
    lines: int = 0
    """How many of the subject's lines it wrote. 0 where the subject is a whole file or folder."""

    @property
    def is_routine(self) -> bool:
        """A merge, a sweep over very many files, or tidying: it says little about why the code is as it is."""
        return not self.entry.files or _CHORE.search(self.entry.title) is not None


@dataclass(frozen=True)
class History:
    commits: Sequence[Commit] = ()
    """Newest first."""
    uncommitted: Sequence[tuple[int, int]] = ()
    """Runs of the subject's lines that no commit has."""
    note: str = ""

    @property
    def most_telling(self) -> list[Commit]:
        """The newest that is not routine, and then those that wrote the most lines."""
        newest = next((commit for commit in self.commits if not commit.is_routine), None)
        return sorted(self.commits, key=lambda commit: (commit is not newest, commit.is_routine, -commit.lines))


def commits_to(view: View, subject: Subject) -> list[Entry]:
    """The newest that the index has for the file or folder. It leaves out those that swept over very many files."""
    if subject.is_folder:
        return view.index.entries(Filter(kinds=["commit"], files=[subject.path]), _MOST)
    return view.index.entries(Filter(kinds=["commit"], topics=[FILE_TOPIC + subject.path]), _MOST)


def history_of(view: View, subject: Subject) -> History:
    root, checkout = view.project.root, view.project.checkout
    if not checkout:
        return History(note="The project is not in git, so there is no history.")
    if not view.settings.git_log:
        return History()
    path = f":(literal){subject.path}"
    state = run_git(root, "status", "--porcelain", "--no-renames", "--", path)[:2] if not subject.is_folder else ""
    # Blame follows a rename that is only staged, which the status reports as a new file.
    if state == "??" or (state.startswith("A") and not subject.spans) or not head_commit(root):
        return History(uncommitted=subject.spans, note="It is not committed yet.")
    shallow = "The clone is shallow, so older commits are missing." * (checkout.common_dir / "shallow").exists()
    if subject.spans and run_git(root, "ls-files", "--", path):
        return _blamed(view, subject, shallow)
    entries = commits_to(view, subject)
    if len(entries) < _FEW:  # The rest may lie under a former name, or in commits that the index has no files for.
        follow = () if subject.is_folder else ("--follow",)
        ids = run_git(root, "log", *follow, "--no-merges", f"-{_FEW}", "--format=%H", "--", path).split()
        entries = _entries(view, ids)
    edited = "It has changes that are not committed." * bool(state and subject.exists)
    return History(list(map(Commit, entries)), note=f"{edited} {shallow * (len(entries) < _FEW)}".strip())


def _blamed(view: View, subject: Subject, shallow: str) -> History:
    ranges = [f"-L{first},{last}" for first, last in subject.spans]
    options = ("--incremental", "-w", "-C", "--root", "--no-textconv", "--no-ignore-revs-file", *ranges)
    output = run_git(view.project.root, "blame", *options, *_passed_over(view), "--", subject.path)
    written: Counter[str] = Counter()
    uncommitted = []
    for commit, first, count in _BLAMED.findall(output):
        if commit.strip("0"):
            written[commit] += int(count)
        else:
            uncommitted.append((int(first), int(first) + int(count) - 1))
    # Blame reports the commits as it walks back, which orders those of one second.
    entries = sorted(_entries(view, list(written)), key=lambda entry: -entry.time.timestamp() if entry.time else 0)
    return History([Commit(entry, written[entry.key]) for entry in entries], sorted(uncommitted), shallow)


def _passed_over(view: View) -> list[str]:
    """The option for the project's list of commits that only reformat. One bad line in it would make git refuse."""
    listed = view.tree.lines(_IGNORED_COMMITS) if (view.project.root / _IGNORED_COMMITS).exists() else None
    is_sound = listed and all(_LISTED_COMMIT.fullmatch(line[:200]) for line in listed)
    return [f"--ignore-revs-file={view.project.root / _IGNORED_COMMITS}"] if is_sound else []


def _entries(view: View, ids: list[str]) -> list[Entry]:
    known = {entry.key: entry for entry in view.index.entries(Filter(kinds=["commit"], ids=ids))}
    known |= {entry.key: entry for entry in read_commits(view.project.root, [it for it in ids if it not in known])}
    return [known[commit] for commit in ids]
