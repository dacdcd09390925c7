"""The rows of a totem database, read from a copy so that the original and its log stay as they are."""

import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import apsw

from lorebook import limits
from lorebook.errors import InvalidFile

_TABLES = ("memory_items", "memory_history", "memory_relations", "conflicts")
_PLAIN_TABLES = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0"


def read_tables(path: Path) -> dict[str, list[dict[str, Any]]]:
    """Each table's rows by column name. A table that an older totem lacks has none."""
    try:
        files = [file for file in (path, path.with_name(f"{path.name}-wal")) if file.is_file()]
        if sum(file.stat().st_size for file in files) > limits.IMPORT_BYTES:
            raise InvalidFile(path, f"larger than the limit of {limits.IMPORT_BYTES:,} bytes")
        with TemporaryDirectory() as folder:
            for file in files:
                shutil.copyfile(file, Path(folder, file.name))
            with closing(apsw.Connection(str(Path(folder, path.name)))) as connection:
                return _tables(connection, path)
    except (apsw.Error, UnicodeError) as error:
        raise InvalidFile(path, f"is not a readable totem database ({error}); try `totem export` instead") from None
    except OSError as error:
        raise InvalidFile(path, f"cannot be read ({error.strerror})") from error


def _tables(connection: apsw.Connection, path: Path) -> dict[str, list[dict[str, Any]]]:
    connection.execute("PRAGMA writable_schema = ON")  # Passes over Turso's own kind of index.
    present = {name for (name,) in connection.execute(_PLAIN_TABLES)}
    if "memory_items" not in present:
        raise InvalidFile(path, f"has no table memory_items; if it is totem's, keep {path.name}-wal beside it")
    return {table: _rows(connection, table) if table in present else [] for table in _TABLES}


def _rows(connection: apsw.Connection, table: str) -> list[dict[str, Any]]:
    cursor = connection.execute(f"SELECT * FROM {table}")
    return [dict(zip((name for name, _ in cursor.get_description()), row, strict=True)) for row in cursor]
