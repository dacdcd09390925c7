"""One transaction on a borrowed connection."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg

Connect = Callable[[], AbstractContextManager[psycopg.Connection[Any]]]
"""Lends a connection on which each statement commits by itself."""
ENTRY_BITS = 32
"""An entry's number is its repository's id, followed by so many bits."""
_INDEXED_CHARACTERS = 500
# Every query here has an index. Statistics lag behind a sync, and would have the planner scan tables that have grown.
_SETTINGS = """SET LOCAL enable_seqscan = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;
    SET LOCAL random_page_cost = 1.1; SET LOCAL max_parallel_workers_per_gather = 0;
    SET LOCAL hnsw.ef_search = 150; SET LOCAL hnsw.iterative_scan = relaxed_order"""


class Session:
    """Two threads may use it, and then take turns."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def rows(self, sql: str, *values: Any) -> list[Any]:
        cursor = self._connection.execute(sql, [_storable(value) for value in values], binary=True)
        return cursor.fetchall() if cursor.rownumber is not None else []

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def by_columns(self, sql: str, rows: Sequence[Sequence[Any]], *values: Any) -> list[Any]:
        """Bind each column of the rows as an array, for `unnest`, and then the other values."""
        return self.rows(sql, *map(list, zip(*rows, strict=True)), *values) if rows else []

    def copy(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            with self._connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row([_storable(value) for value in row])


@contextmanager
def begin(connect: Connect, *, write: bool) -> Iterator[Session]:
    """A reader sees one moment, and no query of its runs on without end. A writer sees what others commit meanwhile."""
    mode = "READ COMMITTED" if write else "REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = '30s'"
    with connect() as connection:
        try:
            connection.execute(f"BEGIN ISOLATION LEVEL {mode}; {_SETTINGS}")
            yield Session(connection)
        except BaseException:
            with suppress(psycopg.Error):  # The first error says why the connection is gone.
                connection.rollback()
            raise
        connection.commit()


def integers(numbers: Iterable[int]) -> str:
    """An array for `%s::bigint[]`. psycopg takes many times longer over a list."""
    return f"{{{','.join(map(str, numbers))}}}"


def clipped(name: str) -> str:
    """The part of a topic or a term that a B-tree has room for."""
    return name[:_INDEXED_CHARACTERS]


def _storable(value: Any) -> Any:
    """PostgreSQL's text holds no NUL, and UTF-8 no lone surrogate."""
    if isinstance(value, str):
        return (value if value.isascii() else value.encode(errors="replace").decode()).replace("\0", "\ufffd")
    return [_storable(item) for item in value] if isinstance(value, list) else value
