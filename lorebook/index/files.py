"""The index's account of the files that it has read."""

import os
import stat
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from lorebook.errors import InvalidFile
from lorebook.index.database import IN_LIST, Database, listed
from lorebook.index.entries import entries_of, remove_entries
from lorebook.store.files import signature

_CLOCK_TICK = 0.012
UNFINISHED = "is still being read, so only a part of it can be found"


class Seen(NamedTuple):
    """A file as it is on disk."""

    source: str
    origin: str
    signature: int


class Problem(NamedTuple):
    """A file that could not be read."""

    path: str
    cause: str
    is_record: bool

    def __str__(self) -> str:
        return f"{self.path}{self.cause}"


def known_files(db: Database, *, records: bool) -> dict[str, tuple[str, str, int]]:
    sql = "SELECT path, source, origin, iif(problem IS ?, 0, signature) FROM files WHERE is_record = ?"
    return {row[0]: row[1:] for row in db.rows(sql, f": {UNFINISHED}", records)}


def differences(db: Database, found: Mapping[str, tuple[str, str, int]], *, records: bool) -> list[str]:
    """The paths that are new, changed or gone."""
    known = known_files(db, records=records)
    if known == found:
        return []
    return [path for path, seen in found.items() if known.get(path) != seen] + list(known.keys() - found)


def settled_signature(path: Path) -> int | None:
    """The signature of a file that is about to be read; None if it is gone, or is no plain file.

    A second edit within one tick of the file system's clock would not show, so that tick is waited out.
    """
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if 0 <= (age := time.time() - status.st_mtime) < _CLOCK_TICK:
        time.sleep(_CLOCK_TICK - age)
    return signature(status) if stat.S_ISREG(status.st_mode) else None


def note_file(
    db: Database, path: str, seen: Seen, *, is_record: bool, record: str | None = None, error: InvalidFile | None = None
) -> int:
    problem = error and (f":{error.line}" if error.line else "") + f": {error.cause}"
    sql = """INSERT INTO files(path, is_record, source, origin, signature, record, problem) VALUES (?,?,?,?,?,?,?)
        ON CONFLICT DO UPDATE SET (source, origin, signature, record, problem) = (?3, ?4, ?5, ?6, ?7) RETURNING id"""
    return int(db.value(sql, path, is_record, *seen, record, problem))


def forget_files(db: Database, paths: list[str], *, records: bool) -> None:
    sql = f"DELETE FROM files WHERE is_record = ? AND path {IN_LIST} RETURNING id"
    with db.transaction():
        remove_entries(db, entries_of(db, db.column(sql, records, listed(paths))))


def problems(db: Database) -> list[Problem]:
    rows = db.rows(
        "SELECT path, problem, is_record FROM files INDEXED BY files_with_problems WHERE problem IS NOT NULL"
    )
    return sorted(Problem(path, cause, bool(is_record)) for path, cause, is_record in rows)


def storable(name: str) -> bool:
    """SQLite holds only valid Unicode, and a file's name need not be."""
    return name.isascii() or name == name.encode(errors="replace").decode()
