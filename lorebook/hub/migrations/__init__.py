"""The hub's tables, as the numbered files beside this one. A released file never changes: a later one amends it."""

from pathlib import Path
from typing import Any

import psycopg

from lorebook.errors import DatabaseError

_LOCK = 0x6C6F7265626F6F6B
_TABLE = """CREATE TABLE IF NOT EXISTS migrations(
    number integer PRIMARY KEY, name text NOT NULL, applied timestamptz NOT NULL DEFAULT now())"""


def migrate(connection: psycopg.Connection[Any], folder: Path = Path(__file__).parent) -> list[str]:
    """Apply the files that the database lacks, all or none, and return their names. Other processes wait their turn."""
    files = sorted((int(path.name.partition("_")[0]), path) for path in folder.glob("*.sql"))
    step = "its table of migrations"
    try:
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
            connection.execute(_TABLE)
            applied = dict(connection.execute("SELECT number, name FROM migrations").fetchall())
            if unknown := applied.keys() - dict(files):
                raise DatabaseError(f"the hub's database is from a newer Lorebook ({applied[max(unknown)]}); upgrade")
            missing = [(number, path) for number, path in files if number not in applied]
            for number, path in missing:
                step = path.stem
                connection.execute(path.read_text("utf-8"))
                connection.execute("INSERT INTO migrations(number, name) VALUES (%s, %s)", [number, step])
    except psycopg.Error as error:
        cause = ". ".join(filter(None, (error.diag.message_primary or str(error), error.diag.message_hint)))
        raise DatabaseError(f"the hub's database was left as it is, as it refuses {step}: {cause}") from error
    return [path.stem for _, path in missing]
