"""Whether git still has a record's files, which only rewriting its history can change."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from lorebook.store.git import Checkout, run_git
from lorebook.store.history import history_name
from lorebook.store.record import short_id


@dataclass
class GitTraces:
    commits: list[str] = field(default_factory=list)
    """Those that add or change one of its files: on any branch, in a stash or only in the reflog."""
    paths: list[str] = field(default_factory=list)
    """The files' names in those commits."""
    staged: list[str] = field(default_factory=list)
    """The worktrees in whose git index it is."""


def git_traces(stores: Iterable[Path], record_id: str, names: Iterable[str]) -> GitTraces:
    """`names` are the record's files, relative to a store. It is also found under an earlier title."""
    patterns = [f":(literal){name}" for name in {*names, history_name(record_id)}]
    patterns.append(f":(glob)**/*-{short_id(record_id)}.md")
    commits: dict[str, None] = {}
    paths: set[str] = set()
    staged, seen = [], set()
    for store in stores:
        if not store.is_dir() or (checkout := Checkout.around(store)) is None:
            continue
        if run_git(store, "ls-files", "--", *patterns):
            staged.append(str(checkout.root))
        if checkout.common_dir not in seen:
            seen.add(checkout.common_dir)
            everywhere = ("--all", "--reflog", "--full-history", "-m", "--no-renames")
            shown = ("--diff-filter=AM", "--name-only", "--format=%x00%h")
            for commit in run_git(store, "log", *everywhere, *shown, "--", *patterns).split("\0")[1:]:
                name, *files = filter(None, commit.split("\n"))
                commits[name] = None
                paths.update(files)
    return GitTraces(list(commits), sorted(paths), staged)
