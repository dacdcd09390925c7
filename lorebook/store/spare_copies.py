"""A copy, in the git folder, of each store that git ignores and that `git clean` could therefore remove.

A small file in the store names its copy. When the store is wiped that file goes with it, so the copy is left alone
until it is restored. A record that is removed from a store that is still there leaves the copy too.
"""

import filecmp
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lorebook.errors import InvalidFile
from lorebook.replacing import remove_file
from lorebook.store.files import name_within, read_text, replace_text
from lorebook.store.ignore_rules import RECORD, hiding_rules
from lorebook.store.journal import check_inside
from lorebook.store.project import Project
from lorebook.store.scan import record_folders
from lorebook.store.transfer import copy_files, explained, store_files

_NAME_FILE = ".state/copy"


def keep_copies(project: Project, only: Sequence[Path] | None = None) -> int:
    """Bring the copies up to date, or just these files of them. Returns how many files were looked at.

    The caller holds the clone's lock.
    """
    looked = 0
    with explained("copying the ignored store"):
        for store in _stores(project):
            copy = _copy_of(project, store)
            if only is not None and copy:
                names = [name for path in only if (name := name_within(store, path))]
                present = [name for name in names if (store / name).is_file()]
                _update(project, store, copy, present, [name for name in names if name not in present])
            elif copy is None and store != project.store:
                continue  # A write from that worktree starts its copy.
            elif RECORD in hiding_rules(project, store):
                copy = copy or _new_copy(project, store)
                changed, gone, files = _differences(store, copy)
                _update(project, store, copy, changed, gone)
                looked += files
            else:
                drop_copy(project, store)
        for copy, missing in _orphans(project).items() if only is None else ():
            if not missing:
                shutil.rmtree(copy)
    return looked


def lacks_copy(project: Project) -> bool:
    """Whether the store in use is ignored, and has records that its copy does not have as they are now."""
    store = project.store
    if store not in _stores(project) or not _records(store) or RECORD not in hiding_rules(project, store):
        return False
    copy = _copy_of(project, store)
    return copy is None or bool(_differences(store, copy)[0])


def lost_copies(project: Project) -> dict[Path, int]:
    """Each copy whose store was wiped, with the number of its records that no store has."""
    return {copy: missing for copy, missing in _orphans(project).items() if missing}


def _orphans(project: Project) -> dict[Path, int]:
    if not (copies := project.spare_copies()):
        return {}
    stores = [project.private_store, *_stores(project)]
    in_use = {_copy_of(project, store) for store in stores}
    return {
        copy: sum(not any(_same(copy / name, store / name) for store in stores) for name in _records(copy))
        for copy in copies
        if copy not in in_use
    }


def _same(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return filecmp.cmp(one, other)
    return False


def restore(project: Project, copy: Path) -> None:
    """Put a lost copy's files into the store in use, beside whatever has been stored since."""
    with explained("restoring the store"):
        copy_files(project, copy, project.store, store_files(copy))
        keep_copies(project)
        shutil.rmtree(copy, ignore_errors=True)


def drop_copy(project: Project, store: Path) -> None:
    """For a store that git no longer ignores, or whose records have moved to the private store."""
    if copy := _copy_of(project, store):
        shutil.rmtree(copy)
        remove_file(store / _NAME_FILE)


def _stores(project: Project) -> list[Path]:
    stores = [origin.store for origin in project.origins() if origin.name != "user"] if project.checkout else []
    return [store for store in stores if store != project.private_store and store.is_dir()]


def _records(store: Path) -> set[str]:
    return {f"{name_within(store, folder.path)}/{name}" for folder in record_folders(store) for name in folder.files}


def _copy_of(project: Project, store: Path) -> Path | None:
    with suppress(InvalidFile):
        if (path := store / _NAME_FILE).is_file() and re.fullmatch(r"copy-[0-9a-f]{8}", name := read_text(path, 100)):
            return project.state / name if (project.state / name).is_dir() else None
    return None


def _new_copy(project: Project, store: Path) -> Path:
    copy = project.state / f"copy-{os.urandom(4).hex()}"
    check_inside(store, store / _NAME_FILE)
    replace_text(store / _NAME_FILE, copy.name)
    copy.mkdir()
    return copy


def _differences(store: Path, copy: Path) -> tuple[list[str], list[str], int]:
    """The files to copy, those to remove from the copy, and how many the store has."""
    ours, kept = ({n: (s.st_mtime_ns, s.st_size) for n, s in store_files(root).items()} for root in (store, copy))
    return [name for name in ours if ours[name] != kept.get(name)], list(kept.keys() - ours), len(ours)


def _update(project: Project, store: Path, copy: Path, changed: list[str], gone: list[str]) -> None:
    copy_files(project, store, copy, changed, merge=False)
    for name in gone:
        remove_file(copy / name)
