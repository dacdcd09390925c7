"""The `Index` interface on PostgreSQL."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from lorebook.errors import NotFound, StoreError
from lorebook.index.interface import Change, Known, Order, Reader, Summary, Unit
from lorebook.index.postgres.conditions import Condition, on_entries, on_records
from lorebook.index.postgres.reader import PostgresReader, Statistics
from lorebook.index.postgres.rows import Scope, Writer, moment, read_entries
from lorebook.index.postgres.session import Connect, Session, begin, integers
from lorebook.index.postgres.vectors import PostgresVectors, drop_vectors
from lorebook.model.entry import CARD, Entry
from lorebook.model.filter import Filter
from lorebook.model.record import Stored
from lorebook.model.record_data import from_checked_data
from lorebook.store.files import digest

T = TypeVar("T")
_ORDERS = {
    "updated": "r.updated DESC",
    "created": "r.created DESC",
    "importance": "r.importance DESC, r.updated DESC",
    "oldest": "r.created",
    "turn": "r.turn NULLS FIRST",
}
_OURS = "repository = ANY(%s::int[])"
_LOCK = f"SELECT 1 FROM indexes WHERE {_OURS} FOR NO KEY UPDATE"


class PostgresIndex:
    """The index of one repository; or, read-only, of several as one. Nothing of any other shows through it."""

    def __init__(self, connect: Connect, names: dict[int, str], root: Path, *, read_only: bool = False) -> None:
        """`names` has each repository's id, with what its entries get as `repository`. `root` is where files are."""
        self._connect, self._scope, self._read_only = connect, Scope(names, root), read_only or len(names) != 1
        self._thread = threading.local()
        self._statistics: Statistics | None = None

    def close(self) -> None:
        """Connections are only ever borrowed."""

    @contextmanager
    def one_moment(self) -> Iterator[Session]:
        """Until the block ends, this thread's calls see the index as it is now."""
        if db := getattr(self._thread, "writing", None) or getattr(self._thread, "reading", None):
            yield db
            return
        with begin(self._connect, write=False) as self._thread.reading:
            try:
                yield self._thread.reading
            finally:
                self._thread.reading = None

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """This thread's transaction, which holds the repository's lock."""
        if db := getattr(self._thread, "writing", None):
            yield db
            return
        if self._read_only:
            raise StoreError("the hub's index is read-only here; nothing was changed")
        with begin(self._connect, write=True) as db:
            if not db.value(_LOCK, self._scope.ids):
                raise NotFound("the repository has been removed from the hub")
            self._thread.writing = db
            try:
                yield db
            finally:
                self._thread.writing = None

    @contextmanager
    def _changing(self) -> Iterator[Session]:
        with self.writing() as db:
            yield db
            db.rows(f"UPDATE indexes SET version = gen_random_uuid() WHERE {_OURS}", self._scope.ids)

    def _rows(self, sql: str, *values: Any) -> list[Any]:
        """The ids of the repositories are bound first."""
        with self.one_moment() as db:
            return db.rows(sql, self._scope.ids, *values)

    def discard(self) -> None:
        with self._changing() as db:
            Writer(db, self._scope).clear()
            db.rows(f"UPDATE indexes SET generation = gen_random_uuid() WHERE {_OURS}", self._scope.ids)

    def erase(self) -> None:
        """Forget the vectors too."""
        with self.writing() as db:
            self.discard()
            drop_vectors(db, _OURS, self._scope.ids)

    def damage(self) -> list[str]:
        """PostgreSQL looks after its own files."""
        return []

    def repairing(self, work: Callable[[], T]) -> T:
        return work()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.writing():
            yield

    @contextmanager
    def exclusively(self, job: str, seconds: float) -> Iterator[bool]:
        """The lock ends with its connection, and so with a process that is killed."""
        key, deadline = [digest(f"{job} {self._scope.ids}")], time.monotonic() + seconds
        with self._connect() as connection:
            while not (ours := connection.execute("SELECT pg_try_advisory_lock(%s)", key).fetchall()[0][0]):
                if seconds >= 0 and time.monotonic() >= deadline:
                    break
                time.sleep(0.02)
            try:
                yield ours
            finally:
                if ours:
                    connection.execute("SELECT pg_advisory_unlock(%s)", key)

    def generation(self) -> str:
        return " ".join(row[0] for row in self._rows(f"SELECT generation::text FROM indexes WHERE {_OURS} ORDER BY 1"))

    def version(self) -> object:
        return tuple(self._state())

    def _state(self) -> list[tuple[int, str, str]]:
        return self._rows(f"SELECT repository, version::text, model FROM indexes WHERE {_OURS} ORDER BY 1")

    def models(self) -> dict[int, str]:
        """By id, the model whose vectors each repository has. Empty before it has any."""
        return {repository: model for repository, _, model in self._state()}

    def cursor(self, name: str) -> str | None:
        rows = self._rows(f"SELECT value FROM cursors WHERE {_OURS} AND name = %s", name)
        return rows[0][0] if rows and len(self._scope.names) == 1 else None

    def set_cursor(self, name: str, value: str | None) -> None:
        def note(db: Session) -> None:
            db.rows(f"DELETE FROM cursors WHERE {_OURS} AND name = %s", self._scope.ids, name)
            if value is not None:
                db.rows("INSERT INTO cursors VALUES (%s, %s, %s)", *self._scope.names, name, value)

        if db := getattr(self._thread, "writing", None):
            note(db)
        elif not self._read_only:
            with begin(self._connect, write=True) as db:
                if db.value(f"{_LOCK} SKIP LOCKED", self._scope.ids):
                    note(db)

    def versions(self, *, records: bool) -> dict[str, tuple[str, str, int]]:
        rows = self._rows(f"SELECT path, source, origin, version FROM units WHERE {_OURS} AND is_record = %s", records)
        return {path: (self._scope.placed(source, records), origin, version) for path, source, origin, version in rows}

    def restamp(self, versions: Mapping[str, int]) -> None:
        """Give units whose content is known to be the same the versions that their files have on this machine."""
        sql = f"""UPDATE units u SET version = k.version FROM unnest(%s::bigint[], %s::bigint[]) k(name, version)
            WHERE u.name = k.name AND {_OURS}"""
        with self.writing() as db:
            db.rows(sql, integers(map(digest, versions)), integers(versions.values()), self._scope.ids)

    def units(self, *, paths: Collection[str] | None = None, holding: Collection[str] | None = None) -> list[Unit]:
        if holding is not None:
            return self._units("record = ANY(%s::text[])", list(holding))
        if paths is not None:
            return self._units("is_record AND name = ANY(%s::bigint[])", integers(map(digest, paths)))
        return self._units("is_record")

    def problems(self) -> list[Unit]:
        """A path follows its repository's name, if that has one."""
        return sorted(self._units("problem IS NOT NULL", named=True), key=lambda unit: unit.path)

    def _units(self, which: str, *values: Any, named: bool = False) -> list[Unit]:
        sql, found = (
            f"SELECT repository, {', '.join(Unit._fields)} FROM units WHERE {_OURS} AND {which} ORDER BY id",
            [],
        )
        for repository, *fields in self._rows(sql, *values):
            unit, name = Unit(*fields), self._scope.names[repository]
            path = f"{name}: {unit.path}" if named and name else unit.path
            found.append(unit._replace(path=path, source=self._scope.placed(unit.source, unit.is_record)))
        return found

    def sizes(self) -> dict[str, tuple[int, int]]:
        sql = f"""SELECT source, count(*),
                sum((SELECT count(*) FROM entries WHERE unit = units.id AND kind != '{CARD}'))
            FROM units WHERE {_OURS} AND NOT is_record GROUP BY source"""
        return {source: (units, int(entries)) for source, units, entries in self._rows(sql)}

    def known(self, unit: Unit) -> list[Known]:
        sql = """SELECT key, digest, id, position, line, body_line FROM entries WHERE unit =
            (SELECT id FROM units WHERE repository + 0 = ANY(%s::int[]) AND is_record = %s AND name = %s) ORDER BY id"""
        return list(map(Known._make, self._rows(sql, bool(unit.is_record), digest(unit.path))))

    def apply(self, changes: Sequence[Change]) -> None:
        if changes:
            with self._changing() as db:
                Writer(db, self._scope).apply(changes)

    def remove(self, paths: Collection[str], *, records: bool) -> None:
        if paths:
            with self._changing() as db:
                Writer(db, self._scope).remove(paths, records=records)

    def _records(self, what: str, wanted: Filter, rest: str = "", *values: Any) -> list[Any]:
        where = on_records(wanted, self._scope.ids)
        return self._rows(f"SELECT {what} FROM records r WHERE r.{_OURS} AND {where} {rest}", *where.values, *values)

    def records(self, wanted: Filter, order: Order = "updated", limit: int | None = None) -> list[tuple[Stored, int]]:
        unit = ", ".join(f"(SELECT {name} FROM units WHERE id = r.unit)" for name in ("source", "path", "version"))
        rest, scope = f"ORDER BY {_ORDERS[order]}, r.id LIMIT %s", self._scope
        rows = self._records(f"data, origin, updated, {unit}", wanted, rest, _bound(limit))
        found = []
        for data, origin, updated, store, path, version in rows:
            place = Path(scope.placed(store, True)), scope.root / path
            found.append((Stored(from_checked_data(json.loads(data)), origin, *place, moment(updated)), version))
        return found

    def summaries(
        self, wanted: Filter, order: Order | None = None, limit: int | None = None, offset: int = 0
    ) -> list[Summary]:
        by = f"ORDER BY {_ORDERS[order]}, r.id" if order else "ORDER BY r.id"
        rest = f"{'AND r.turn IS NOT NULL' * (order == 'turn')} {by} LIMIT %s OFFSET %s"
        return list(map(Summary._make, self._records(", ".join(Summary._fields), wanted, rest, _bound(limit), offset)))

    def count(self, wanted: Filter, by: Sequence[str] = ()) -> list[tuple[Any, ...]]:
        fields = ", ".join(by)
        return self._records(", ".join((*by, "count(*)")), wanted, f"GROUP BY {fields} ORDER BY {fields}" * bool(by))

    def checksum(self, wanted: Filter) -> tuple[int, int]:
        [(count, total)] = self._records("count(*), sum(mod((updated * 1e6)::bigint, 1000000007))", wanted)
        return count, int(total or 0)

    def metadata(self, wanted: Filter, key: str) -> list[tuple[str, str, Any]]:
        rows = self._records("id, board, data", wanted, "AND strpos(data, %s) > 0", json.dumps(key))
        found = ((record, board, json.loads(data).get("metadata", {}).get(key)) for record, board, data in rows)
        return [row for row in found if row[2] is not None]

    def highest_handle(self, prefix: str, board: str) -> int:
        sql = f"SELECT handle FROM records WHERE {_OURS} AND board = %s AND starts_with(handle, %s)"
        numbers = (handle.removeprefix(prefix) for (handle,) in self._rows(sql, board, prefix))
        return max((int(number) for number in numbers if number.isdecimal() and len(number) < 10), default=0)

    def sightings(self, ids: Collection[str] | None = None) -> dict[str, str]:
        """What `note_sightings` was given, for these records or for all."""
        sql = f"SELECT id, sightings FROM records WHERE {_OURS} AND sightings IS NOT NULL"
        return dict(self._rows(sql) if ids is None else self._rows(f"{sql} AND id = ANY(%s::text[])", list(ids)))

    def note_sightings(self, notes: Mapping[str, str]) -> None:
        """Keep a note on some records' evidence and none on the others', for readers that do not have the files."""
        sql = f"""UPDATE records r SET sightings = k.note FROM unnest(%s::text[], %s::text[]) k(id, note)
            WHERE r.id = k.id AND {_OURS}"""
        with self.writing() as db:
            before = self.sightings()
            changed = [(key, notes.get(key)) for key in {*before, *notes} if before.get(key) != notes.get(key)]
            db.by_columns(sql, changed, self._scope.ids)

    def size(self) -> int:
        return self.read(lambda reader: reader.size)

    def entries(self, wanted: Filter, limit: int | None = None) -> list[Entry]:
        return self._entries(on_entries(wanted, self._scope.ids), "e.time DESC NULLS LAST, e.key", limit)

    def entries_in(self, path: str, line: int | None = None, limit: int | None = None) -> list[Entry]:
        inside = Condition(f"e.kind != '{CARD}' AND e.unit IN (SELECT id FROM units WHERE name = %s)", (digest(path),))
        if line is None:
            return self._entries(inside, "e.repository, e.line", limit)
        return self._entries(inside.also("e.line <= %s", line), "e.line DESC", 1)

    def _entries(self, where: Condition, order: str, limit: int | None) -> list[Entry]:
        sql = f"SELECT id FROM entries e WHERE {_OURS} AND {where} ORDER BY {order}, e.id LIMIT %s"
        with self.one_moment() as db:
            return read_entries(db, self._scope, db.column(sql, self._scope.ids, *where.values, _bound(limit)))

    def topics(self, wanted: Filter) -> list[list[str]]:
        where = on_entries(wanted, self._scope.ids)
        sql = f"SELECT topics FROM entries e JOIN texts ON entry = e.id WHERE {_OURS} AND topics != '' AND {where}"
        return [topics.split("\n") for (topics,) in self._rows(f"{sql} ORDER BY e.id", *where.values)]

    def topics_starting(self, starts: Collection[str]) -> list[str]:
        sql = f"""SELECT DISTINCT topic FROM (SELECT topic FROM topics WHERE {_OURS}) ours
            JOIN unnest(%s::text[]) given ON topic BETWEEN given AND given || chr(1114111)"""
        return sorted(topic for (topic,) in self._rows(sql, list(starts)))

    def pending(self) -> int:
        return int(self._rows(f"SELECT count(*) FROM pending WHERE {_OURS}")[0][0])

    def vectors(self, model: str) -> PostgresVectors:
        """Read-only, this changes nothing: a repository with another model's vectors is searched by keyword."""
        vectors = PostgresVectors(self._connect, self.one_moment, self._changing, self._scope, model)
        if not self._read_only:
            vectors.take_over()
        return vectors

    def read(self, work: Callable[[Reader], T], model: str | None = None) -> T:
        if model:
            self.vectors(model)
        with self.one_moment() as db:
            statistics, state = self._statistics, self._state()
            if statistics is None or statistics.state != state:
                statistics = self._statistics = Statistics(db, self._scope, state)
            return work(PostgresReader(db, self._scope, statistics, model))


def _bound(limit: int | None) -> int | None:
    return None if limit is None else min(limit, 2**31)
