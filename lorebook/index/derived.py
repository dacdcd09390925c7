"""Tables that are worked out from the memories in the index, and kept up by redoing only what changed."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from lorebook.index.database import Database
from lorebook.store.record import Record
from lorebook.store.record_data import from_checked_data


class Changed(NamedTuple):
    record: Record
    origin: str
    store: Path
    edited: bool
    """Whether its history holds more than its creation."""


class Derived:
    """Made on first use. From then on triggers queue every memory that any process adds, changes or removes.

    `name` ends in a version, as do the names in `schema`: raise it when the tables or their meaning change.
    """

    def __init__(self, db: Database, name: str, schema: str) -> None:
        self._db, self._name, self._schema = db, name, schema

    def catch_up(self, redo: Callable[[list[str], list[Changed]], None]) -> None:
        """In one transaction, call `redo` with the queued ids, and with those of them that still exist.

        A repaired index has none of these tables, so guard this call and the reads after it as one piece of work.
        """
        if self._db.meta(self._name) and not self._db.value(f"SELECT 1 FROM {self._name}_queue LIMIT 1"):
            return
        with self._db.transaction():
            if not self._db.meta(self._name):
                self._create()
            changed = self._changed()
            redo(self._db.column(f"DELETE FROM {self._name}_queue RETURNING id"), changed)

    def _create(self) -> None:
        queue = f"{self._name}_queue"
        self._db.rows(
            f"""{self._schema}
            CREATE TABLE {queue}(id TEXT PRIMARY KEY) WITHOUT ROWID;
            CREATE TRIGGER {queue}_in AFTER INSERT ON records WHEN new.kind = 'memory'
                BEGIN INSERT OR IGNORE INTO {queue} VALUES (new.id); END;
            CREATE TRIGGER {queue}_out AFTER DELETE ON records WHEN old.kind = 'memory'
                BEGIN INSERT OR IGNORE INTO {queue} VALUES (old.id); END;
            INSERT INTO {queue} SELECT id FROM records WHERE kind = 'memory'"""
        )
        self._db.set_meta(self._name, 1)

    def _changed(self) -> list[Changed]:
        rows = self._db.rows(
            f"""SELECT r.data, r.origin, f.source, r.updated != r.created FROM {self._name}_queue q
            CROSS JOIN records r ON r.id = q.id CROSS JOIN files f ON f.id = r.file WHERE +r.kind = 'memory'"""
        )
        stores = {store: Path(store) for store in {row[2] for row in rows}}
        return [Changed(from_checked_data(json.loads(d)), origin, stores[s], bool(e)) for d, origin, s, e in rows]
