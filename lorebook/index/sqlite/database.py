"""Disposable SQLite files that several processes share, and their repair."""

import json
import os
import re
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import apsw

from lorebook.errors import StoreError
from lorebook.replacing import remove_file, replace_file
from lorebook.text.dates import clock_seconds

T = TypeVar("T")
P = ParamSpec("P")
IN_LIST = "IN (SELECT value FROM json_each(?))"
DAMAGE = (apsw.CorruptError, apsw.NotADBError, UnicodeDecodeError, json.JSONDecodeError)
"""What comes of reading a file that is truncated or holds garbage."""
SUSPECT = (apsw.SQLError, apsw.ConstraintError)
"""What SQLite raises on a mistake in a statement, and also on some kinds of damage."""
_UNWRITABLE = (apsw.FullError, apsw.IOError, apsw.ReadOnlyError)
_BUSY_MILLISECONDS = 120_000


class Database:
    """Opens on first use, and starts afresh if its file is missing or has another schema.

    One connection serves all threads, so every use happens under `lock`.
    """

    def __init__(self, path: Path, schema: str) -> None:
        self.path = path
        self.lock = threading.RLock()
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

    @contextmanager
    def if_free(self) -> Iterator[None]:
        """For a write that only saves work later. It is given up if another process is writing, or the disk refuses.

        Inside a transaction a refusal is raised, because SQLite may have undone the earlier writes too.
        """
        with self.lock, suppress(apsw.BusyError, *(() if self.in_transaction else _UNWRITABLE)):
            self.connection.set_busy_timeout(0)
            try:
                yield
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

    def forget_pages(self) -> None:
        with self.lock:
            if self._connection is not None:
                self._connection.release_memory()

    def is_sound(self) -> bool:
        """Whether SQLite's own check passes, and every table, index and trigger is there."""
        wanted = set(re.findall(r"CREATE (?:\w+ )?(?:TABLE|INDEX|TRIGGER) (\w+)", self._schema))
        try:
            present = self.column("SELECT name FROM sqlite_schema")
            return wanted.issubset(present) and self.column("PRAGMA integrity_check") == ["ok"]
        except (*DAMAGE, *SUSPECT):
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
        with suppress(*DAMAGE, *SUSPECT, apsw.CantOpenError):
            connection = apsw.Connection(str(self.path), flags=apsw.SQLITE_OPEN_READWRITE)
            connection.set_busy_timeout(_BUSY_MILLISECONDS)
            if connection.pragma("user_version") == self._version:
                connection.execute(
                    "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000; PRAGMA temp_store = MEMORY;"
                    "PRAGMA wal_autocheckpoint = 250; PRAGMA journal_size_limit = 1000000"
                ).fetchall()
                connection.create_scalar_function("clock_seconds", clock_seconds, 1)  # type: ignore[arg-type]
                connection.register_fts5_function("uses", _uses)  # type: ignore[arg-type]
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


def _uses(row: apsw.FTS5ExtensionApi, weight: int) -> int:
    """How often a row of an FTS5 table holds the word that it matched. Its first column has a weight."""
    first, *others = map(len, row.phrase_locations(0))
    return weight * first + sum(others)


class RepairGuard:
    """The databases of one index. The first is rebuilt from the files whenever any of them is found damaged."""

    def __init__(self, folder: Path, refill: Callable[[], None]) -> None:
        self._folder, self._refill = folder, refill
        self._databases: list[Database] = []
        self._lock = threading.RLock()
        self._running = False

    def add(self, database: Database) -> Database:
        self._databases.append(database)
        return database

    def drop(self, database: Database) -> None:
        database.close()
        self._databases.remove(database)

    def follow_files(self) -> None:
        for database in self._databases:
            database.follow_file()

    def forget_pages(self) -> None:
        for database in self._databases:
            database.forget_pages()

    def close(self) -> None:
        with self._lock:
            for database in self._databases:
                database.close()

    def damaged(self) -> list[Database]:
        return [database for database in self._databases if not database.is_sound()]

    def discard(self) -> None:
        self._databases[0].discard()
        for database in self._databases[1:]:
            if not database.is_sound():
                database.discard()

    def run(self, work: Callable[[], T]) -> T:
        """Do the work, once more after a repair if need be. Of nested calls, the outermost repairs."""
        with self._lock:
            if self._running:
                return work()
            self._running = True
            try:
                return self._repairing(work)
            except apsw.BusyError as error:
                raise StoreError("another process has held the index for too long; try again") from error
            except (*_UNWRITABLE, apsw.CantOpenError) as error:
                self.close()
                cause = f"the index in {self._folder} cannot be used ({error})"
                raise StoreError(f"{cause}; free some space, or set LOREBOOK_CACHE to a writable folder") from error
            finally:
                self._running = False

    def _repairing(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except (*DAMAGE, *SUSPECT) as error:
            if isinstance(error, SUSPECT) and not self.damaged():
                raise
        self.discard()
        self._refill()
        return work()


class _Guarded(Protocol):
    guard: RepairGuard


G = TypeVar("G", bound=_Guarded)


def guarded(method: Callable[Concatenate[G, P], T]) -> Callable[Concatenate[G, P], T]:
    """Run a method under its object's `guard`."""

    @wraps(method)
    def run(self: G, /, *arguments: P.args, **named: P.kwargs) -> T:
        return self.guard.run(lambda: method(self, *arguments, **named))

    return run


def listed(values: Iterable[Any]) -> str:
    """A list to bind to `IN_LIST`."""
    return json.dumps(list(values))
