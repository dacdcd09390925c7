"""The record files of the stores, with their signatures. Every command starts with this, so it is kept lean.

A sibling worktree's files count too, apart from those that this worktree has removed.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from lorebook.store.files import name_within, signature, signature_of
from lorebook.store.git import Checkout, GitError, run_git
from lorebook.store.project import RECORD_FOLDERS, STORE, Origin, Project

RECORD_ENDINGS = (".md", ".markdown", ".md.txt")  # The last is how Notepad saves a new file.
_DELETIONS = ("-z", "--name-only", "--diff-filter=D", "--no-renames", "--relative")


class Folder(NamedTuple):
    path: Path
    signature: int
    """Changes when a file is added, removed or renamed."""
    files: dict[str, int]


def record_folders(store: Path) -> Iterator[Folder]:
    """Hidden names are passed over, and no link to a folder is followed."""
    waiting = [store / name for name in RECORD_FOLDERS if not (store / name).is_symlink()]
    while waiting:
        path = waiting.pop()
        folder = Folder(path, signature_of(path) or 0, {})
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError), _listed(path) as items:
            for item in items:
                if (name := item.name)[0] == ".":
                    continue
                if item.is_dir(follow_symlinks=False):
                    waiting.append(path / name)
                elif name[-3:] == ".md" or name.lower().endswith(RECORD_ENDINGS):
                    try:
                        folder.files[name] = signature(item.stat(follow_symlinks=False))
                    except FileNotFoundError:
                        continue
        yield folder


@contextmanager
def _listed(path: Path) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Through a descriptor where the system allows it, so that each file's whole path is not looked up again."""
    with ExitStack() as opened:
        place: Path | int = path
        if os.scandir in os.supports_fd:
            opened.callback(os.close, place := os.open(path, os.O_RDONLY | os.O_DIRECTORY))
        yield opened.enter_context(os.scandir(place))


def history_stamp(origins: list[Origin]) -> str:
    """Git replaces a history, and Lorebook touches its folder, so an unchanged folder means unchanged files."""
    return repr([signature_of(origin.store / "history") for origin in origins])


def heads_stamp(project: Project, origins: list[Origin]) -> tuple[int | None, ...]:
    """Changes when this worktree or a sibling with a store moves to another commit."""
    siblings = [Checkout.around(origin.store.parent) for origin in origins if _is_sibling(origin)]
    checkouts = filter(None, [project.checkout, *siblings] if siblings else [])
    return tuple(signature_of(c.git_dir / name) for c in checkouts for name in ("HEAD", "logs/HEAD", "index"))


def without_removed(project: Project, folders: list[tuple[Origin, Folder]]) -> list[tuple[Origin, Folder]]:
    """Leaves out each sibling's file that was deleted here: in the work tree, or by a commit that the sibling lacks."""
    if not any(_is_sibling(origin) for origin, _ in folders):
        return folders
    places = [f"{name_within(origin.store, folder.path)}/" for origin, folder in folders]
    named = [(origin, place, folder) for (origin, folder), place in zip(folders, places, strict=True)]
    own = {place + name for origin, place, folder in named if origin.name == "project" for name in folder.files}
    asked = {o for o, place, f in named if _is_sibling(o) and any(place + name not in own for name in f.files)}
    uncommitted = _deleted(project.root, "diff-index", *_DELETIONS, "HEAD") if asked else frozenset()
    removed = {o: uncommitted | _deleted_since(project.root, o.store, heads_stamp(project, [o])) for o in asked}
    return [
        (origin, folder._replace(files={n: s for n, s in folder.files.items() if place + n not in removed[origin]}))
        if origin in removed
        else (origin, folder)
        for origin, place, folder in named
    ]


def _is_sibling(origin: Origin) -> bool:
    return origin.name.startswith("worktree:")


@lru_cache(maxsize=64)
def _deleted_since(root: Path, store: Path, stamp: tuple[int | None, ...]) -> frozenset[str]:
    """`stamp` only tells the cache when to ask again."""
    if (sibling := Checkout.around(store.parent)) is None:
        return frozenset()
    head = "main-worktree" if sibling.git_dir == sibling.common_dir else f"worktrees/{sibling.git_dir.name}"
    return _deleted(root, "log", *_DELETIONS, "--format=", "--full-history", "--no-follow", f"{head}/HEAD..HEAD")


def _deleted(root: Path, *command: str) -> frozenset[str]:
    with suppress(GitError):  # Before the first commit, or without git, nothing is known to be removed.
        names = run_git(root, *command, "--", f"{STORE}/").split("\0")
        return frozenset(name.strip("\n").removeprefix(f"{STORE}/") for name in names)
    return frozenset()
