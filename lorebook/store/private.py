"""Moving records into a clone's private store, and out of it again.

Both the private store and each worktree's `.lorebook/` are read, so every record can be found at each step of a move.
The functions that write expect the caller to hold the clone's lock.
"""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from lorebook import limits
from lorebook.errors import InvalidFile, StoreError
from lorebook.replacing import remove_file
from lorebook.store import journal
from lorebook.store.copies import copy_files, drop_copy, explained, is_content, store_files, untracked
from lorebook.store.files import is_plain_path, name_within, read_text, signature_of
from lorebook.store.git import Checkout, GitError
from lorebook.store.history import history_name
from lorebook.store.project import STORE, Project
from lorebook.store.scan import RECORD_ENDINGS

OWN_RULE = "private"
"""The title of the rule in a store's own `.gitignore`, which is used in a folder that is no repository yet."""


def exclude_rule(checkout: Checkout, root: Path) -> tuple[Path, str, str]:
    """The clone's file of excludes, the pattern that hides the store, and the title that the rule goes under."""
    store = (root / STORE).relative_to(checkout.root).as_posix()
    pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", f"/{store}/")
    return (checkout.common_dir / "info" / "exclude").resolve(), pattern, f"lorebook: {store!a}"


def wants_privacy(project: Project) -> bool:
    """Whether `init --private` was run here. A store that the user ignores by other means has no such rule."""
    if project.checkout is None or (project.public_store / ".git").exists():
        return project.is_private  # A store that is a repository of its own stays whole, and `git clean` spares it.
    excludes, _, title = exclude_rule(project.checkout, project.root)
    if project.is_private or _has_rule(excludes, title):
        return True
    return _has_rule(project.public_store / ".gitignore", OWN_RULE) and ".gitignore" in untracked(project.public_store)


def exposed_files(project: Project) -> dict[Path, list[str]]:
    """For each worktree's `.lorebook/`, the files that belong in the private store. What git tracks stays."""
    if not wants_privacy(project):
        return {}
    stores = [o.store for o in project.origins() if o.name != "user" and o.store != project.private_store]
    return {store: names for store in stores if store.is_dir() and (names := _movable(store))}


def gather(project: Project) -> bool:
    """Move into the private store whatever belongs there. Returns whether anything moved."""
    try:
        if not wants_privacy(project):
            return False
        exposed = exposed_files(project)
    except GitError:
        return False  # Only git knows what it tracks. The records are read where they are meanwhile.
    with explained("moving records into the private store"):
        clear_leftovers(project)
        _add_rule(project)
        project.private_store.mkdir(exist_ok=True)
        for store, names in exposed.items():
            signatures = {name: signature_of(store / name) for name in names}
            copy_files(project, store, project.private_store, names)
            for name in sorted(names, key=lambda name: name.startswith("history/")):
                if signature_of(store / name) == signatures[name]:  # Else it was just edited, and goes next time.
                    remove_file(store / name)
            drop_copy(project, store)
            shutil.rmtree(journal.staging_folder(project, store), ignore_errors=True)
            _remove_empty_folders(store)
            journal.write_stamp(project)
    return bool(exposed)


def publish(project: Project) -> None:
    """Move the private store into this worktree's `.lorebook/`."""
    private = project.private_store
    for path in private.rglob("*"):
        if path.is_symlink():
            raise StoreError(f"{path} is a link, which cannot be moved with the store; remove it first")
    with explained("making the store public"):
        clear_leftovers(project)
        copy_files(project, private, project.root / STORE, store_files(private))
        private.rename(_leftover(project))  # In one step, so that no half of a private store is ever in use.
        journal.write_stamp(project)
        clear_leftovers(project)


def clear_leftovers(project: Project) -> None:
    shutil.rmtree(_leftover(project), ignore_errors=True)


def is_newer_by_hand(project: Project, kept: Path, other: Path) -> bool:
    """Whether `other` is a later version of the private file `kept`, which the next write will put in its place."""
    name = name_within(project.private_store, kept)
    if not name or other != project.root / STORE / name:
        return False
    with suppress(OSError, GitError):
        return other.stat().st_mtime_ns > kept.stat().st_mtime_ns and name in untracked(project.root / STORE, name)
    return False


def _leftover(project: Project) -> Path:
    return project.state / "published"


def _add_rule(project: Project) -> None:
    """A store that was made private before its folder became a repository has no rule in the excludes yet."""
    if project.checkout:
        excludes, pattern, title = exclude_rule(project.checkout, project.root)
        if not _has_rule(excludes, title):
            excludes.parent.mkdir(exist_ok=True)
            with excludes.open("ab") as file:
                file.write(os.fsencode(f"\n# {title}\n{pattern}\n# end of {title}\n"))


def _has_rule(path: Path, title: str) -> bool:
    with suppress(OSError):
        return path.is_file() and f"# end of {title}".encode() in map(bytes.strip, path.read_bytes().splitlines())
    return False


def _movable(store: Path) -> list[str]:
    names = {n for n in untracked(store) if is_content(n) and is_plain_path(store, store / n) and (store / n).is_file()}
    if _has_rule(store / ".gitignore", OWN_RULE):
        names.discard(".gitignore")  # It would hide the store once that is public again.
    if any(name.startswith("history/") for name in names):
        from lorebook.store.record_file import parse_record

        for name in store_files(store).keys() - names:  # A history stays with its record.
            if name.lower().endswith(RECORD_ENDINGS):
                with suppress(InvalidFile):
                    record = parse_record(read_text(store / name, limits.RECORD_BYTES), store, store / name)
                    names.discard(history_name(record.id))
    return sorted(names)


def _remove_empty_folders(store: Path) -> None:
    for folder in sorted((store, *store.rglob("*")), reverse=True):
        with suppress(OSError):
            folder.rmdir()
