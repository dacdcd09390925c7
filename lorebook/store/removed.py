"""Telling a sibling worktree's new records from those that this worktree has removed and the sibling still has."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lorebook.store.files import name_within, signature_of
from lorebook.store.git import Checkout, GitError, run_git
from lorebook.store.project import STORE, Origin, Project
from lorebook.store.scan import Folder

_DELETIONS = ("-z", "--name-only", "--diff-filter=D", "--no-renames", "--relative")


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
