"""A clone's cache folder as a whole: asking other indexes than the open one, and leaving nothing of a record there."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw

from lorebook.errors import StoreError
from lorebook.index.sqlite import schema
from lorebook.index.sqlite.database import DAMAGE, IN_LIST, SUSPECT, Database, listed
from lorebook.index.sqlite.rows import read_entries
from lorebook.model.entry import CONVERSATION, ISSUE
from lorebook.replacing import remove_file
from lorebook.store.files import digest


def scrub_cache(folder: Path, record_id: str = "", spoken: Iterable[str] = ()) -> None:
    """Drop the indexes, the query logs, and every vector that no other entry's text gives.

    `spoken` has what is left of conversations and issues: another worktree's index may still have erased passages.

    An index is dropped whole, because words outlive their entries in its spelling list, its keyword segments and its
    free pages. A running server notices, and builds a new one. Vectors are slow to make, so the others are kept.
    """
    try:
        wanted = {digest(text) for index in folder.glob("*.index") for text in _passages(index, without=record_id)}
        wanted.update(map(digest, spoken))
        for path in _databases(folder, ".vectors"):
            _keep_vectors(Database(path, schema.VECTORS), wanted)
        for path in _databases(folder, ".index"):
            discard_index(path)
        for log in folder.glob("*.queries*"):
            remove_file(log)
    except (OSError, apsw.Error) as error:
        raise StoreError(f"the cache in {folder} cannot be cleared ({error})") from error


def discard_index(path: Path) -> None:
    Database(path, schema.INDEX).discard()
    remove_file(path.with_suffix(".sketch"))


def holds_record(folder: Path, record_id: str) -> bool:
    sql = "SELECT 1 FROM units WHERE record = ?"
    return any(any(_ask(index, sql, record_id)) for index in folder.glob("*.index"))


def indexed_root(index: Path) -> Path | None:
    """The worktree that an index was built for."""
    return next((Path(row[0]) for row in _ask(index, "SELECT value FROM meta WHERE key = 'root'")), None)


def used_vectors(vectors: Database) -> set[int]:
    """The vectors that some index of the clone points at."""
    sql = "SELECT vector FROM passages WHERE (SELECT value FROM meta WHERE key = 'space') = ?"
    space = vectors.meta("generation")
    return {row[0] for path in vectors.path.parent.glob("*.index") for row in _ask(path, sql, space)}


def drop_vectors(db: Database, ids: Iterable[int]) -> None:
    doomed = listed(ids)
    for table in ("vectors", "tokens"):
        db.rows(f"DELETE FROM {table} WHERE id {IN_LIST}", doomed)


def _databases(folder: Path, suffix: str) -> set[Path]:
    """Including one of which only its write-ahead log is left."""
    return {path.with_suffix(suffix) for path in folder.glob(f"*{suffix}*")}


def _ask(index: Path, sql: str, *values: Any) -> Iterator[Any]:
    """An index that is damaged, or from another version, has no rows."""
    with (
        suppress(*DAMAGE, *SUSPECT, apsw.CantOpenError),
        closing(apsw.Connection(str(index), flags=apsw.SQLITE_OPEN_READWRITE)) as connection,
    ):
        connection.set_busy_timeout(5000)
        yield from connection.execute(sql, values)


def _passages(index: Path, without: str) -> list[str]:
    with suppress(*DAMAGE, *SUSPECT), closing(Database(index, schema.INDEX)) as db:
        entries = read_entries(db, "key != ? AND e.kind NOT IN (?, ?)", without, CONVERSATION, ISSUE)
        return [text for entry in entries for text in entry.passages()]
    return []


def _keep_vectors(db: Database, wanted: set[int]) -> None:
    with closing(db):
        try:
            db.rows("PRAGMA secure_delete = ON")
            with db.transaction():
                drop_vectors(
                    db, (vector for vector, key in db.rows("SELECT id, digest FROM vectors") if key not in wanted)
                )
            db.rows("VACUUM")  # Earlier deletions left their bytes in free pages.
            if db.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise apsw.BusyError("another process is still reading it")
        except (*DAMAGE, *SUSPECT):
            db.discard()
