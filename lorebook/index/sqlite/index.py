"""The `Index` interface on SQLite."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from lorebook.index.interface import Change, Known, Order, Reader, Summary, Unit
from lorebook.index.sqlite import rows, schema
from lorebook.index.sqlite.conditions import on_entries, on_records
from lorebook.index.sqlite.database import IN_LIST, Database, RepairGuard, guarded, listed
from lorebook.model.entry import CARD, Entry
from lorebook.model.filter import Filter
from lorebook.model.record import Stored
from lorebook.model.record_data import from_checked_data
from lorebook.store.project import Project

if TYPE_CHECKING:
    from lorebook.index.sqlite.snapshot import Snapshot
    from lorebook.index.sqlite.vectors import SqliteVectors

T = TypeVar("T")
_ORDERS = {
    "updated": "r.updated DESC",
    "created": "r.created DESC",
    "importance": "r.importance DESC, r.updated DESC",
    "oldest": "r.created",
    "turn": "r.turn",
}
_UNIT = ", ".join(Unit._fields)


class SqliteIndex:
    """`refill` is called after a damaged index has been thrown away, to read the files again."""

    def __init__(self, project: Project, refill: Callable[[], None] = lambda: None) -> None:
        self._root = project.root
        self.guard = RepairGuard(project.cache, refill)
        self.db = self.guard.add(Database(project.cache / f"{project.worktree_key}.index", schema.INDEX))
        self._vectors: SqliteVectors | None = None
        self._snapshot: Snapshot | None = None

    def close(self) -> None:
        self.guard.close()

    @guarded
    def discard(self) -> None:
        self.guard.discard()

    @guarded
    def damage(self) -> list[str]:
        return [database.path.name for database in self.guard.damaged()]

    def repairing(self, work: Callable[[], T]) -> T:
        return self.guard.run(work)

    def transaction(self) -> AbstractContextManager[None]:
        return self.db.transaction()

    @contextmanager
    def exclusively(self, job: str, seconds: float) -> Iterator[bool]:
        from filelock import FileLock, Timeout

        with ExitStack() as held:
            try:
                held.enter_context(FileLock(self.db.path.with_suffix(f".{job}"), timeout=seconds, poll_interval=0.01))
            except Timeout:
                yield False
            else:
                yield True

    @guarded
    def generation(self) -> str:
        self.guard.follow_files()
        return str(self.db.meta("generation"))

    @guarded
    def version(self) -> object:
        return self.db.meta("generation"), *self.db.rows("SELECT *, total_changes() FROM pragma_data_version")

    @guarded
    def cursor(self, name: str) -> str | None:
        return self.db.meta(name)  # type: ignore[no-any-return]

    @guarded
    def set_cursor(self, name: str, value: str | None) -> None:
        with self.db.if_free():
            self.db.set_meta(name, value)

    @guarded
    def versions(self, *, records: bool) -> dict[str, tuple[str, str, int]]:
        found = self.db.rows("SELECT path, source, origin, version FROM units WHERE is_record = ?", records)
        return {row[0]: row[1:] for row in found}

    @guarded
    def units(self, *, paths: Collection[str] | None = None, holding: Collection[str] | None = None) -> list[Unit]:
        if holding is not None:
            return self._units(f"WHERE record {IN_LIST}", listed(holding))
        if paths is not None:
            return self._units(f"WHERE is_record = 1 AND path {IN_LIST}", listed(paths))
        return self._units("WHERE is_record = 1")

    @guarded
    def problems(self) -> list[Unit]:
        return sorted(self._units("INDEXED BY units_with_problems WHERE problem IS NOT NULL"), key=lambda u: u.path)

    def _units(self, which: str, *values: str) -> list[Unit]:
        return list(map(Unit._make, self.db.rows(f"SELECT {_UNIT} FROM units {which}", *values)))

    @guarded
    def sizes(self) -> dict[str, tuple[int, int]]:
        sql = """SELECT source, count(*), sum((SELECT count(*) FROM entries WHERE unit = units.id AND kind != ?))
            FROM units WHERE is_record = 0 GROUP BY source"""
        return {source: (units, entries) for source, units, entries in self.db.rows(sql, CARD)}

    @guarded
    def known(self, unit: Unit) -> list[Known]:
        sql = """SELECT key, digest, e.id, position, line, body_line FROM units u JOIN entries e ON e.unit = u.id
            WHERE is_record = ? AND path = ?"""
        return list(map(Known._make, self.db.rows(sql, unit.is_record, unit.path)))

    @guarded
    def apply(self, changes: Sequence[Change]) -> None:
        with self.db.transaction():
            rows.apply_changes(self.db, changes)

    @guarded
    def remove(self, paths: Collection[str], *, records: bool) -> None:
        if paths:
            with self.db.transaction():
                rows.remove_units(self.db, paths, records=records)

    @guarded
    def records(self, wanted: Filter, order: Order = "updated", limit: int | None = None) -> list[tuple[Stored, int]]:
        where, by = on_records(wanted, limited=bool(limit)), f"ORDER BY {_ORDERS[order]}, r.id"
        sql = f"""SELECT r.data, r.origin, source, path, r.updated, version FROM records r CROSS JOIN units u
            ON u.id = r.unit WHERE r.rowid IN (SELECT rowid FROM records r WHERE {where} {by} LIMIT ?) {by}"""
        found = self.db.rows(sql, *where.values, _bound(limit))
        stores = {store: Path(store) for store in {row[2] for row in found}}
        return [
            (Stored(from_checked_data(json.loads(data)), origin, stores[store], self._root / path, _time(at)), version)
            for data, origin, store, path, at, version in found
        ]

    @guarded
    def summaries(
        self, wanted: Filter, order: Order | None = None, limit: int | None = None, offset: int = 0
    ) -> list[Summary]:
        where = on_records(wanted, limited=bool(order and limit))
        if order == "turn":
            where.require("r.turn IS NOT NULL")
            for status in wanted.statuses if len(wanted.statuses) == 1 else ():
                where.require("r.status = ?", status)  # The index of turns starts with the status.
        by = f"ORDER BY {_ORDERS[order]}, r.id" if order else ""
        sql = f"SELECT {', '.join(Summary._fields)} FROM records r WHERE {where} {by} LIMIT ? OFFSET ?"
        return list(map(Summary._make, self.db.rows(sql, *where.values, _bound(limit), offset)))

    @guarded
    def count(self, wanted: Filter, by: Sequence[str] = ()) -> list[tuple[Any, ...]]:
        where, grouping = on_records(wanted), f"GROUP BY {', '.join(by)}" if by else ""
        sql = f"SELECT {', '.join((*by, 'count(*)'))} FROM records r WHERE {where} {grouping}"
        return self.db.rows(sql, *where.values)

    @guarded
    def checksum(self, wanted: Filter) -> tuple[int, int]:
        where = on_records(wanted)
        sql = f"SELECT count(*), sum(CAST(updated * 1e6 AS INTEGER) % 1000000007) FROM records r WHERE {where}"
        [(count, total)] = self.db.rows(sql, *where.values)
        return count, total or 0

    @guarded
    def metadata(self, wanted: Filter, key: str) -> list[tuple[str, str, Any]]:
        where = on_records(wanted)
        sql = f"SELECT json_group_array(json_array(id, board, data -> ?)) FROM records r WHERE {where}"
        found = json.loads(self.db.value(sql, f"$.metadata.{key}", *where.values))
        return [(record, board, value) for record, board, value in found if value is not None]

    @guarded
    def highest_handle(self, prefix: str, board: str) -> int:
        sql = """SELECT max(CAST(substr(handle, length(?1) + 1) AS INTEGER)) FROM records INDEXED BY records_by_handle
            WHERE handle != '' AND handle >= ?1 || '0' AND handle < ?1 || ':' AND length(handle) < length(?1) + 10
            AND board = ?2"""
        return self.db.value(sql, prefix, board) or 0

    @guarded
    def size(self) -> int:
        return int(self.db.value("SELECT count(*) FROM entries WHERE kind != ?", CARD))

    @guarded
    def entries(self, wanted: Filter, limit: int | None = None) -> list[Entry]:
        where, by = on_entries(wanted), "ORDER BY e.time DESC, e.key"
        chosen = f"e.id IN (SELECT id FROM entries e WHERE {where} {by} LIMIT ?) {by}"
        return rows.read_entries(self.db, chosen, *where.values, _bound(limit))

    @guarded
    def entries_in(self, path: str, line: int | None = None, limit: int | None = None) -> list[Entry]:
        inside = f"e.unit IN (SELECT id FROM units WHERE is_record IN (0, 1) AND path = ?) AND e.kind != '{CARD}'"
        if line is None:
            return rows.read_entries(self.db, f"{inside} ORDER BY line LIMIT ?", path, _bound(limit))
        last = f"SELECT id FROM entries e WHERE {inside} AND line <= ? ORDER BY line DESC LIMIT 1"
        return rows.read_entries(self.db, f"e.id = ({last})", path, line)

    @guarded
    def topics(self, wanted: Filter) -> list[list[str]]:
        where = on_entries(wanted)
        sql = f"SELECT topics FROM entries e CROSS JOIN texts ON entry = e.id WHERE topics != '' AND {where}"
        return [topics.split("\n") for topics in self.db.column(sql, *where.values)]

    @guarded
    def topics_starting(self, starts: Collection[str]) -> list[str]:
        sql = """SELECT DISTINCT topic FROM json_each(?)
            CROSS JOIN topics ON topic BETWEEN value AND value || char(1114111)"""
        return sorted(self.db.column(sql, listed(starts)))

    @guarded
    def pending(self) -> int:
        return int(self.db.value("SELECT count(*) FROM pending"))

    @guarded
    def vectors(self, model: str) -> SqliteVectors:
        from lorebook.index.sqlite.vectors import SqliteVectors

        if self._vectors is None or self._vectors.model != model:
            if self._vectors:
                self.guard.drop(self._vectors.db)
            self._vectors = SqliteVectors(self.guard, self.db, model)
        self._vectors.take_over()
        return self._vectors

    @guarded
    def read(self, work: Callable[[Reader], T], model: str | None = None) -> T:
        from lorebook.index.sqlite.reader import SqliteReader
        from lorebook.index.sqlite.snapshot import Snapshot

        vectors = self.vectors(model) if model else None
        self._snapshot = self._snapshot or Snapshot()
        with self.db.transaction(write=False):
            self._snapshot.update(self.db)
            reader = SqliteReader(self.db, self._snapshot, vectors)
            result = work(reader)
        if not self.db.in_transaction:
            self._snapshot.save(self.db)
        if vectors and reader.lost:
            vectors.requeue(reader.lost)
        return result


def _bound(limit: int | None) -> int:
    return -1 if limit is None else min(limit, 2**31)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
