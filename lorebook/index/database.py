"""A disposable SQLite file that several processes share."""

import json
import os
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw

from lorebook.errors import StoreError
from lorebook.replacing import remove_file, replace_file

DAMAGE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.ConstraintError, UnicodeDecodeError)
"""What SQLite raises on a file that is truncated or holds garbage."""
_BUSY_MILLISECONDS = 120_000


class Database:
    """Opens on first use, and starts afresh if its file is missing or has another schema.

    One connection serves all threads, so every use happens under `lock`.
    """

    def __init__(self, path: Path, schema: str, lock: "threading.RLock") -> None:
        self.path = path
        self.lock = lock
        self._schema = schema
        self._version = zlib.crc32(schema.encode()) >> 1
        self._connection: apsw.Connection | None = None
        self._inode: int | None = None

    @property
    def connection(self) -> apsw.Connection:
        if self._connection is None:
            self._connection = self._open()
        return self._connection

    @property
    def in_transaction(self) -> bool:
        return self._connection is not None and self._connection.in_transaction

    def rows(self, sql: str, *values: Any) -> list[Any]:
        with self.lock:
            return self.connection.execute(sql, values).fetchall()

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def run_many(self, sql: str, rows: Iterable[tuple[Any, ...]]) -> None:
        with self.lock:
            self.connection.executemany(sql, rows)

    def meta(self, key: str) -> Any:
        return self.value("SELECT value FROM meta WHERE key = ?", key)

    def set_meta(self, key: str, value: Any) -> None:
        self.rows("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)

    def set_meta_if_free(self, key: str, value: Any) -> None:
        """For a note that only saves work later."""
        with self.lock, suppress(apsw.BusyError):
            self.connection.set_busy_timeout(0)
            try:
                self.set_meta(key, value)
            finally:
                self.connection.set_busy_timeout(_BUSY_MILLISECONDS)

    def last_id(self, table: str) -> int:
        return self.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """An inner one joins the outer. Writers lock at once: SQLite does not wait when a reader turns writer."""
        with self.lock:
            if self.in_transaction:
                yield  # A savepoint would make FTS5 write out all that it has buffered.
                return
            self.connection.transaction_mode = "IMMEDIATE" if write else "DEFERRED"
            with self.connection:
                yield

    def follow_file(self) -> None:
        """Let go of a file that was deleted or replaced."""
        with self.lock:
            if self._connection is not None and not self.in_transaction and self._file() != self._inode:
                self.close()

    def is_sound(self) -> bool:
        try:
            return self.column("PRAGMA quick_check") == ["ok"]
        except DAMAGE:
            return False

    def discard(self) -> None:
        with self.lock:
            inode = self._inode
            self.close()
            with self._creating():
                if inode in (None, self._file()):  # Else another process has already replaced it.
                    self._unlink()

    def close(self) -> None:
        with self.lock:
            if self._connection is not None:
                self._connection.close(force=True)
            self._connection = self._inode = None

    def _file(self) -> int | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        # SQLite would read the missing end of a truncated page as zeros.
        return status.st_ino if status.st_size and not status.st_size % 512 else None

    def _open(self) -> apsw.Connection:
        if connection := self._connect():
            return connection
        with self._creating():
            if (connection := self._connect()) is None:
                self._create()
        if connection := connection or self._connect():
            return connection
        raise StoreError(f"the index {self.path} cannot be made; set LOREBOOK_CACHE to a writable folder")

    def _connect(self) -> apsw.Connection | None:
        if (inode := self._file()) is None:
            return None
        with suppress(*DAMAGE, apsw.CantOpenError):
            connection = apsw.Connection(str(self.path), flags=apsw.SQLITE_OPEN_READWRITE)
            connection.set_busy_timeout(_BUSY_MILLISECONDS)
            if connection.pragma("user_version") == self._version:
                connection.execute(
                    "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000; PRAGMA temp_store = MEMORY;"
                    "PRAGMA wal_autocheckpoint = 250; PRAGMA journal_size_limit = 1000000"
                ).fetchall()
                self._inode = inode
                return connection
            connection.close()
        return None

    def _create(self) -> None:
        """Made under another name and renamed, so that no process ever opens half a schema."""
        draft = self.path.with_suffix(".new")
        remove_file(draft)
        connection = apsw.Connection(str(draft))
        connection.execute(
            f"""PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; {self._schema}
            CREATE TABLE meta(key TEXT PRIMARY KEY, value) WITHOUT ROWID;
            INSERT INTO meta VALUES ('generation', '{os.urandom(8).hex()}');
            PRAGMA user_version = {self._version}; COMMIT; PRAGMA journal_mode = WAL"""
        ).fetchall()
        connection.close()
        self._unlink()
        replace_file(draft, self.path)

    def _unlink(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            remove_file(Path(f"{self.path}{suffix}"))

    @contextmanager
    def _creating(self) -> Iterator[None]:
        from filelock import FileLock

        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock"), poll_interval=0.005):
                yield
        except OSError as error:
            cause = f"cannot write the index in {self.path.parent} ({error.strerror})"
            raise StoreError(f"{cause}; free some space, or set LOREBOOK_CACHE to a writable folder") from error


def listed(values: Iterable[Any]) -> str:
    """A list to bind to `IN (SELECT value FROM json_each(?))`."""
    return json.dumps(list(values))


IN_LIST = "IN (SELECT value FROM json_each(?))"
