"""Connections to the hub's PostgreSQL."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from lorebook.errors import DatabaseError
from lorebook.hub.migrations import migrate
from lorebook.text.display import one_line

Connection = psycopg.Connection[tuple[Any, ...]]
_CONNECTIONS = 16
_WAIT_SECONDS = 5
_DEFAULTS = {"connect_timeout": 5, "application_name": "lorebook", "keepalives_idle": 30, "keepalives_interval": 10}
# So the server notices a machine that has vanished, and frees its locks.
_KEEPALIVES = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"

logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())  # Its warnings repeat the errors that are raised.


class Database:
    """A pool that is safe to share between threads. Opening it applies the migrations that are missing.

    While PostgreSQL is away, calls raise `DatabaseError` within seconds. Once it is back, they work again.
    """

    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            # The library's message would quote the text, password and all.
            raise DatabaseError("LOREBOOK_DATABASE is not a PostgreSQL URL, like postgresql://USER@HOST/NAME") from None
        if "@" in str(given.get("host", "")) or not set(str(given.get("port", ""))) <= set("0123456789,"):
            raise DatabaseError("LOREBOOK_DATABASE has a bad host or port; in a password, write @ as %40 and / as %2F")
        options: dict[str, Any] = _DEFAULTS | given | {"autocommit": True, "client_encoding": "UTF8"}
        with _explained(), psycopg.connect(**options) as connection:
            migrate(connection)
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            kwargs=options,
            min_size=1,
            max_size=_CONNECTIONS,
            timeout=_WAIT_SECONDS,
            # The pool waits ever longer between attempts. Giving up early lets the next call try at once.
            reconnect_timeout=_WAIT_SECONDS - 2,
            configure=_configure,
            check=self._check,
            open=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """One on which each statement commits by itself."""
        with _explained(), self._pool.connection() as connection:
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Commits if the block ends well."""
        with self.connection() as connection, connection.transaction():
            yield connection

    def rows(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        """Run one statement, with a `%s` for each value."""
        with self.connection() as connection:
            cursor = connection.execute(sql, values or None)
            return cursor.fetchall() if cursor.description else []

    def _check(self, connection: Connection) -> None:
        try:
            ConnectionPool.check_connection(connection)
        except psycopg.Error:
            self._pool.check()  # After a restart all are dead, and the pool would pause after finding each.
            raise


def _configure(connection: Connection) -> None:
    connection.execute(_KEEPALIVES)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except PoolTimeout as error:
        raise DatabaseError(f"the hub's database is down or busy: no connection in {_WAIT_SECONDS} seconds") from error
    except (psycopg.OperationalError, psycopg.InterfaceError) as error:
        raise DatabaseError(f"the hub's database cannot be used: {one_line(str(error), 300)}") from error
