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


@dataclass(frozen=True)
class Commit:
    entry: Entry
    lines: int = 0
    """How many of the subject's lines it wrote. 0 where the subject is a whole file or folder."""


@dataclass(frozen=True)
class History:
    commits: Sequence[Commit] = ()
    """Newest first."""
    uncommitted: Sequence[tuple[int, int]] = ()
    """Runs of the subject's lines that no commit has."""
    note: str = ""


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
    if state == "??" or state.startswith("A") or not head_commit(root):
        return History(uncommitted=subject.spans, note="It is not committed yet.")
    shallow = "The clone is shallow, so older commits are missing." * (checkout.common_dir / "shallow").exists()
    if subject.spans and run_git(root, "ls-files", "--", path):
        return _blamed(view, subject, shallow)
    entries = commits_to(view, subject)
    if len(entries) < _FEW or not subject.is_folder:
        follow = () if subject.is_folder else ("--follow",)
        ids = run_git(root, "log", *follow, "--no-merges", f"-{_FEW}", "--format=%H", "--", path).split()
        entries = _entries(view, ids)
    edited = "It has changes that are not committed." * bool(state and subject.exists)
    return History(list(map(Commit, entries)), note=f"{edited} {shallow * (len(entries) < _FEW)}".strip())


def _blamed(view: View, subject: Subject, shallow: str) -> History:
    ranges = [f"-L{first},{last}" for first, last in subject.spans]
    options = ("--incremental", "-w", "--root", "--no-textconv", "--no-ignore-revs-file", *ranges)
    output = run_git(view.project.root, "blame", *options, "--", subject.path)
    written: Counter[str] = Counter()
    uncommitted = []
    for commit, first, count in _BLAMED.findall(output):
        if commit.strip("0"):
            written[commit] += int(count)
        else:
            uncommitted.append((int(first), int(first) + int(count) - 1))
    entries = sorted(_entries(view, list(written)), key=lambda e: e.time.timestamp() if e.time else 0, reverse=True)
    return History([Commit(entry, written[entry.key]) for entry in entries], sorted(uncommitted), shallow)


def _entries(view: View, ids: list[str]) -> list[Entry]:
    known = {entry.key: entry for entry in view.index.entries(Filter(kinds=["commit"], ids=ids))}
    known |= {entry.key: entry for entry in read_commits(view.project.root, [it for it in ids if it not in known])}
    return [known[commit] for commit in ids]
