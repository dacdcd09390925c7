"""Whether git still has a record's files, which only rewriting its history can change."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from lorebook.model.record import short_id
from lorebook.store.git import Checkout, run_git
from lorebook.store.history import history_name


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
    own = {*names, history_name(record_id)}
    commits: dict[str, None] = {}
    paths: set[str] = set()
    staged, seen = [], set()
    for store in stores:
        # Commits can hold a store whose folder is no longer there.
        folder, prefix = (store, "") if store.is_dir() else (store.parent, f"{store.name}/")
        if not folder.is_dir() or (checkout := Checkout.around(folder)) is None:
            continue
        patterns = [*(f":(literal){prefix}{name}" for name in own), f":(glob){prefix}**/*-{short_id(record_id)}.md"]
        if run_git(folder, "ls-files", "--", *patterns):
            staged.append(str(checkout.root))
        if checkout.common_dir not in seen:
            seen.add(checkout.common_dir)
            everywhere = ("--all", "--reflog", "--full-history", "-m", "--no-renames")
            shown = ("--diff-filter=AM", "--name-only", "--format=%x00%h")
            for commit in run_git(folder, "log", *everywhere, *shown, "--", *patterns).split("\0")[1:]:
                name, *files = filter(None, commit.split("\n"))
                commits[name] = None
                paths.update(files)
    return GitTraces(list(commits), sorted(paths), staged)
