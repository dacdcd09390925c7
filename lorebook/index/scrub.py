"""Leaving nothing of a record in a clone's cache folder, and asking other indexes than the open one."""

import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw

from lorebook.errors import StoreError
from lorebook.index import schema
from lorebook.index.database import DAMAGE, IN_LIST, Database, listed
from lorebook.replacing import remove_file
from lorebook.store.files import digest
from lorebook.text.passages import passage_texts


def scrub_cache(folder: Path, record_id: str) -> None:
    """Drop the indexes, the query logs, and every vector that no other entry's text gives.

    An index is dropped whole, because words outlive their entries in its spelling list, its keyword segments and its
    free pages. A running server notices, and builds a new one. Vectors are slow to make, so the others are kept.
    """
    texts = "SELECT title, context, body FROM entries JOIN texts ON entry = id WHERE key != ?"
    try:
        wanted = {
            digest(passage)
            for index in folder.glob("*.index")
            for row in _ask(index, texts, record_id)
            for passage in passage_texts(*row)
        }
        for path in _databases(folder, ".vectors"):
            _keep_vectors(Database(path, schema.VECTORS, threading.RLock()), wanted)
        for path in _databases(folder, ".index"):
            discard_index(path)
        for log in folder.glob("*.queries*"):
            remove_file(log)
    except (OSError, apsw.Error) as error:
        raise StoreError(f"the cache in {folder} cannot be cleared ({error})") from error


def discard_index(path: Path) -> None:
    Database(path, schema.INDEX, threading.RLock()).discard()


def holds_record(folder: Path, record_id: str) -> bool:
    sql = "SELECT 1 FROM files WHERE record = ?"
    return any(any(_ask(index, sql, record_id)) for index in folder.glob("*.index"))


def indexed_root(index: Path) -> Path | None:
    """The worktree that an index was built for."""
    return next((Path(row[0]) for row in _ask(index, "SELECT value FROM meta WHERE key = 'root'")), None)


def source_texts(index: Path) -> Iterator[tuple[str, str]]:
    """The text of each entry that is no record, with its file."""
    sql = """SELECT path, title || char(10) || body FROM files f
        JOIN entries e ON e.file = f.id JOIN texts ON entry = e.id WHERE NOT f.is_record"""
    return _ask(index, sql)


def _databases(folder: Path, suffix: str) -> set[Path]:
    """Including one of which only its write-ahead log is left."""
    return {path.with_suffix(suffix) for path in folder.glob(f"*{suffix}*")}


def _ask(index: Path, sql: str, *values: Any) -> Iterator[Any]:
    """An index that is damaged, or from another version, has no rows."""
    with (
        suppress(*DAMAGE, apsw.CantOpenError),
        closing(apsw.Connection(str(index), flags=apsw.SQLITE_OPEN_READWRITE)) as connection,
    ):
        connection.set_busy_timeout(5000)
        yield from connection.execute(sql, values)


def _keep_vectors(db: Database, wanted: set[int]) -> None:
    with closing(db):
        try:
            db.rows("PRAGMA secure_delete = ON")
            with db.transaction():
                doomed = listed(id_ for id_, key in db.rows("SELECT id, digest FROM vectors") if key not in wanted)
                for table in ("vectors", "tokens"):
                    db.rows(f"DELETE FROM {table} WHERE id {IN_LIST}", doomed)
            db.rows("VACUUM")  # Earlier deletions left their bytes in free pages.
            if db.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise apsw.BusyError("another process is still reading it")
        except DAMAGE:
            db.discard()
