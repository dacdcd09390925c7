"""Tables that are worked out from the memories in the index, and kept up by redoing only what changed."""

import json
from collections.abc import Callable
from typing import NamedTuple

from lorebook.index.database import Database
from lorebook.store.history import Event, Outline, events_in
from lorebook.store.record import Record
from lorebook.store.record_data import from_checked_data


class Changed(NamedTuple):
    record: Record
    origin: str
    verdicts: list[Event]
    """The events of its history that settle or reopen a conflict."""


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
            f"""SELECT r.data, r.origin, r.history_outline FROM {self._name}_queue q
            CROSS JOIN records r ON r.id = q.id WHERE +r.kind = 'memory'"""
        )
        return [
            Changed(from_checked_data(json.loads(data)), origin, events_in(Outline(*json.loads(outline)).verdicts))
            for data, origin, outline in rows
        ]
