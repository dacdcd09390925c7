"""Carrying files from one store to another, so that a kill at any moment loses nothing.

Each file arrives whole, with its bytes and its time, and is on disk before the caller removes the original.
The caller holds the clone's lock. Doing the same transfer again changes nothing.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lorebook.errors import InvalidFile, StoreError
from lorebook.replacing import replace_file
from lorebook.store.journal import check_inside
from lorebook.store.placing import sync, sync_all
from lorebook.store.project import CONFIG, Project
from lorebook.store.settings import PROJECT_KEYS, edited_config, read_config

_LISTS = (".jsonl", ".tsv", ".gitignore", ".gitattributes")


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
    staging = target / f".staging-{project.key}"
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
