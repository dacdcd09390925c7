"""Copying files between stores, and the spare copy, in the git folder, of each store that `git clean` could remove.

Each file arrives whole, with its bytes and its time, and is on disk before the caller removes the original.
The caller holds the clone's lock. Doing the same transfer again changes nothing.

A small file in an ignored store names its spare copy. When the store is wiped that file goes with it, so the copy is
left alone until it is restored. A record that is removed from a store that is still there leaves the copy too.
A read may not write that file, so the copy that it makes is a snapshot, which the next write names.
What is written by hand for a private store is copied in the same way, until a write moves it there.
"""

import filecmp
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from lorebook.errors import InvalidFile, StoreError
from lorebook.replacing import remove_file, replace_file
from lorebook.store.files import name_within, read_text, replace_text
from lorebook.store.git import run_git
from lorebook.store.ignore_rules import RECORD, hiding_rules
from lorebook.store.journal import check_inside, locked, staging_folder, sync, sync_all
from lorebook.store.project import CONFIG, STORE, Project
from lorebook.store.scan import record_folders
from lorebook.store.settings import PROJECT_KEYS, edited_config, read_config

_LISTS = (".jsonl", ".tsv", ".gitignore", ".gitattributes")
_NAME_FILE = ".state/copy"
_SNAPSHOT = "copy-read-"


def untracked(store: Path, name: str = "") -> list[str]:
    """The files of a worktree's store that git does not track, or just this one."""
    listed = run_git(store.parent, "ls-files", "-z", "--others", "--", f":(literal){STORE}/{name}")
    return [path.removeprefix(f"{STORE}/") for path in listed.split("\0") if path]


def is_content(name: str) -> bool:
    """Whether a path in a store is the user's, and not a writer's lock or staged file."""
    return not name.startswith((".state/", ".staging-", ".git/"))


def store_files(store: Path) -> dict[str, os.stat_result]:
    """Every plain file of a store, by its name in it."""
    found, waiting = {}, [""]
    while waiting:
        prefix = waiting.pop()
        with suppress(FileNotFoundError), os.scandir(store / prefix) as items:
            for item in items:
                if item.is_dir(follow_symlinks=False) and is_content(f"{prefix}{item.name}/"):
                    waiting.append(f"{prefix}{item.name}/")
                elif item.is_file(follow_symlinks=False):
                    found[prefix + item.name] = item.stat()
    return found


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"{doing} stopped at {error.filename} ({error.strerror}); nothing is lost") from error


def copy_files(project: Project, source: Path, target: Path, names: Iterable[str], *, merge: bool = True) -> None:
    """With `merge`, a file that both stores have loses nothing of either; without, the source's replaces it."""
    staging = staging_folder(project, target)
    check_inside(target, staging)
    staged: list[tuple[Path, Path]] = []
    try:
        for name in sorted(names, key=lambda name: not name.startswith("history/")):  # No record is seen without it.
            check_inside(target, place := target / name)
            arrivals = _merged(source / name, place) if merge and place.exists() else [(source / name, None, place)]
            for original, content, path in arrivals:
                for folder in (staging, path.parent):
                    folder.mkdir(parents=True, exist_ok=True)
                (draft := staging / f"copy-{len(staged)}").unlink(missing_ok=True)
                shutil.copy2(original, draft)
                draft.chmod(draft.stat().st_mode | 0o200)  # Syncing needs that.
                if content is not None:
                    draft.write_bytes(content)
                staged.append((draft, path))
        sync_all([draft for draft, _ in staged])
        for draft, path in staged:
            replace_file(draft, path)
        for folder in {up for _, path in staged for up in path.parents if up.is_relative_to(target.parent)}:
            sync(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _merged(new: Path, present: Path) -> list[tuple[Path, bytes | None, Path]]:
    """What to write where two files have one name: a file to copy, other content for it if any, and its place."""
    ours, theirs = present.read_bytes(), new.read_bytes()
    if ours == theirs:
        return []
    older, newer = sorted((present, new), key=lambda path: path.stat().st_mtime_ns)
    if present.name.endswith(_LISTS):
        known = set(ours.splitlines())
        added = [line for line in theirs.splitlines() if line not in known]
        return [(newer, b"".join(line + b"\n" for line in (*ours.splitlines(), *added)), present)] if added else []
    if present.name == CONFIG:
        with suppress(InvalidFile):
            return [(newer, _merged_config(older, newer).encode(), present)]
    aside = Path(f"{present}.unmerged")
    while aside.exists() and aside.read_bytes() != older.read_bytes():
        aside = Path(f"{aside}.unmerged")
    return [(older, None, aside), *([(new, None, present)] if newer == new else [])]


def _merged_config(older: Path, newer: Path) -> str:
    old, new = read_config(older, PROJECT_KEYS), read_config(newer, PROJECT_KEYS)
    changes = {key: value for key, value in old.items() if key not in new}
    for key, value in old.items():
        if isinstance(value, tuple):
            changes[key] = list(dict.fromkeys((*value, *new.get(key, ()))))
        elif isinstance(value, dict):
            changes[key] = value | new.get(key, {})
    return edited_config(newer, changes)


def keep_copies(project: Project, only: Sequence[Path] | None = None) -> int:
    """Bring the copies up to date, or just these files of them. Returns how many files were looked at."""
    adopt_snapshots(project)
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
                copy = copy or _name_copy(project, store)
                copy.mkdir(exist_ok=True)
                changed, gone, files = _differences(store, copy)
                _update(project, store, copy, changed, gone)
                looked += files
            else:
                drop_copy(project, store)
        for copy, missing in _orphans(project).items() if only is None else ():
            if not missing:
                shutil.rmtree(copy)
    return looked


def take_snapshot(project: Project) -> None:
    """For readers, who never wait or fail: copy the files that git ignores, and that no copy has as they are now."""
    with suppress(StoreError, OSError):
        for store in _stores(project):
            if (project.is_private or store == project.store) and RECORD in hiding_rules(project, store):
                _snapshot(project, store)


def _snapshot(project: Project, store: Path) -> None:
    copy = _copy_of(project, store)
    if not _records(store) or not (changed := _differences(store, copy)[0] if copy else store_files(store)):
        return
    with locked(project, wait=False):
        if _copy_of(project, store) != copy or not (names := set(changed).intersection(untracked(store))):
            return
        if copy:
            copy_files(project, store, copy, names, merge=False)
        else:
            shutil.rmtree(draft := staging_folder(project, project.state), ignore_errors=True)
            copy_files(project, store, draft, names, merge=False)
            draft.rename(project.state / f"{_SNAPSHOT}{os.urandom(4).hex()}")


def adopt_snapshots(project: Project) -> None:
    """Make each snapshot its store's named copy. This goes before a write, which may change what the two share."""
    if not any(project.state.glob(f"{_SNAPSHOT}*")):
        return
    with suppress(StoreError, OSError):  # It stays a snapshot, and the write goes on.
        for store in _stores(project):
            if (copy := _copy_of(project, store)) and copy.name.startswith(_SNAPSHOT):
                copy.rename(_name_copy(project, store))


def lacks_copy(project: Project) -> bool:
    """Whether the store in use is ignored, and has records that its copy does not have as they are now."""
    store = project.store
    if store not in _stores(project) or not _records(store) or RECORD not in hiding_rules(project, store):
        return False
    copy = _copy_of(project, store)
    return copy is None or not set(_differences(store, copy)[0]).isdisjoint(untracked(store))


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
    """The copy that the store names, or else its snapshot."""
    with suppress(InvalidFile):
        name = read_text(path, 100) if (path := store / _NAME_FILE).is_file() else ""
        if re.fullmatch(r"copy-[0-9a-f]{8}", name) and (project.state / name).is_dir():
            return project.state / name
    return next((copy for copy in project.state.glob(f"{_SNAPSHOT}*") if _is_snapshot_of(copy, store)), None)


def _is_snapshot_of(copy: Path, store: Path) -> bool:
    """Whether any file is still as it was copied, or all are still there.

    A snapshot has only untracked files, and a wipe takes them all.
    """
    kept = store_files(copy)
    for name, status in kept.items():
        with suppress(OSError):
            if _version(status) == _version((store / name).stat()):
                return True
    return bool(kept) and all((store / name).is_file() for name in kept)


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_mtime_ns, status.st_size


def _name_copy(project: Project, store: Path) -> Path:
    copy = project.state / f"copy-{os.urandom(4).hex()}"
    check_inside(store, store / _NAME_FILE)
    replace_text(store / _NAME_FILE, copy.name)
    return copy


def _differences(store: Path, copy: Path) -> tuple[list[str], list[str], int]:
    """The files to copy, those to remove from the copy, and how many the store has."""
    ours, kept = ({n: _version(s) for n, s in store_files(root).items()} for root in (store, copy))
    return [name for name in ours if ours[name] != kept.get(name)], list(kept.keys() - ours), len(ours)


def _update(project: Project, store: Path, copy: Path, changed: list[str], gone: list[str]) -> None:
    copy_files(project, store, copy, changed, merge=False)
    for name in gone:
        remove_file(copy / name)
