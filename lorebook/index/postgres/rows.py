"""Units, records and entries written as rows, and read back. The caller holds the transaction."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from lorebook.caching import cached_property
from lorebook.index.interface import Change
from lorebook.index.postgres.conditions import fact
from lorebook.index.postgres.keywords import Wording, add_keywords, remove_keywords
from lorebook.index.postgres.session import ENTRY_BITS, Session, clipped, integers
from lorebook.index.sqlite.rows import entry_from_row, keyword_row
from lorebook.model.entry import CARD, Entry
from lorebook.model.record import EXPIRED, LIVE, Stored
from lorebook.model.record_data import to_data
from lorebook.store.files import digest
from lorebook.text.dates import clock_seconds, last_moment
from lorebook.text.terms import searchable

_BATCH = 2000
_ROOT = "<root>"
_MARKUP = re.compile(r"</|<function|<tool_")
_PUT_UNITS = """INSERT INTO units(name, path, source, origin, version, is_record, record, history, outline, problem,
        repository)
    SELECT given.*, r FROM unnest(%s::bigint[], %s::text[], %s::text[], %s::text[], %s::bigint[], %s::boolean[],
        %s::text[], %s::bigint[], %s::text[], %s::text[]) given, CAST(%s AS int) r
    ON CONFLICT (name, repository, is_record) DO UPDATE SET (source, origin, version, record, history, outline, problem)
        = (excluded.source, excluded.origin, excluded.version, excluded.record, excluded.history, excluded.outline,
            excluded.problem)
    RETURNING name, is_record, id"""
_ENTRIES = """SELECT key, e.kind, title, body, context, e.type, e.status, e.board, t.tags, topics, time, thread, line,
        body_line, labels, '', position, digest, e.id, path, source, u.origin, version, data, has_evidence
    FROM entries e JOIN units u ON u.id = e.unit JOIN texts t ON t.entry = e.id LEFT JOIN records r ON r.unit = e.unit
    WHERE e.id = ANY(%s::bigint[])"""


@dataclass(frozen=True)
class Scope:
    """The repositories that an index covers."""

    names: dict[int, str]
    """By id, what their entries have as `repository`."""
    root: Path
    """Where this machine has the files. Rows do not hold it, since every worker has another."""

    @cached_property
    def ids(self) -> str:
        return integers(self.names)

    def own(self, numbers: Collection[int]) -> list[int]:
        return [number for number in numbers if number >> ENTRY_BITS in self.names]

    def portable(self, source: str, is_record: bool) -> str:
        inside = is_record and Path(source).is_relative_to(self.root)
        return _ROOT + source.removeprefix(str(self.root)) if inside else source

    def placed(self, source: str, is_record: bool) -> str:
        return f"{self.root}{source.removeprefix(_ROOT)}" if is_record and source.startswith(_ROOT) else source


def read_entries(db: Session, scope: Scope, numbers: Collection[int]) -> list[Entry]:
    """Those that exist in the scope, in the order of the numbers."""
    own, found = scope.own(numbers), {}
    for entry in map(entry_from_row, db.rows(_ENTRIES, integers(own)) if own else ()):
        entry.source = scope.placed(entry.source, entry.is_record)
        entry.repository = scope.names[entry.number >> ENTRY_BITS]
        found[entry.number] = entry
    return [found[number] for number in own if number in found]


class Writer:
    """Holds the lock on one repository's index."""

    def __init__(self, db: Session, scope: Scope) -> None:
        self._db, self._scope = db, scope
        (self._repository,) = scope.names

    def apply(self, changes: Sequence[Change]) -> None:
        db, portable = self._db, self._scope.portable
        latest = {(digest(c.unit.path), bool(c.unit.is_record)): c.unit for c in changes}
        rows = [
            (name, *unit._replace(source=portable(unit.source, is_record), is_record=is_record))
            for (name, is_record), unit in latest.items()
        ]
        ids = {(name, is_record): unit for name, is_record, unit in db.by_columns(_PUT_UNITS, rows, self._repository)}
        units = [(ids[digest(change.unit.path), bool(change.unit.is_record)], change) for change in changes]
        self._remove_entries([number for change in changes for number in change.removed])
        if held := [unit for unit, change in units if change.unit.is_record]:
            records = {c.stored.record.id: self._record_row(unit, c.stored, c.expired) for unit, c in units if c.stored}
            db.rows("DELETE FROM records WHERE unit = ANY(%s::bigint[])", integers(held))
            db.rows("DELETE FROM records WHERE id = ANY(%s::text[]) AND repository = %s", [*records], self._repository)
            db.copy("records", list(records.values()))
        sql = """UPDATE entries e SET (position, line, body_line) = (m.position, m.line, m.body_line)
            FROM unnest(%s::bigint[], %s::int[], %s::int[], %s::int[]) m(id, position, line, body_line)
            WHERE e.id = m.id"""
        db.by_columns(sql, [(e.number, e.position, e.line, e.body_line) for c in changes for e in c.moved])
        added = [(unit, entry) for unit, change in units for entry in change.added]
        for start in range(0, len(added), _BATCH):
            self._add_entries(added[start : start + _BATCH])

    def remove(self, paths: Collection[str], *, records: bool) -> None:
        self._remove_units("is_record = %s AND name = ANY(%s::bigint[])", records, integers(map(digest, paths)))

    def clear(self) -> None:
        """Remove everything but the vectors."""
        self._remove_units("true")
        for table in ("cursors", "spellings"):
            self._db.rows(f"DELETE FROM {table} WHERE repository = %s", self._repository)

    def _remove_units(self, which: str, *values: Any) -> None:
        sql = f"DELETE FROM units WHERE {which} AND repository = %s RETURNING id"
        units = integers(self._db.column(sql, *values, self._repository))
        self._db.rows("DELETE FROM records WHERE unit = ANY(%s::bigint[])", units)
        self._remove_entries(self._db.column("SELECT id FROM entries WHERE unit = ANY(%s::bigint[]) ORDER BY 1", units))

    def _record_row(self, unit: int, stored: Stored, expired: bool) -> tuple[Any, ...]:
        record, data = stored.record, to_data(stored.record)
        times = (record.created or stored.updated).timestamp(), stored.updated.timestamp()
        status = EXPIRED if expired else record.status
        ends = last_moment(record.expires) if record.expires and status in LIVE else None
        text, metadata = json.dumps(data), data.get("metadata", {})
        has_markup = bool(_MARKUP.search(text)) or "=" in text.partition("<")[2].partition("name")[2]
        facts = [fact(key, value) for key, value in metadata.items() if not isinstance(value, dict | list)]
        return (
            *(unit, self._repository, record.id, record.handle, record.kind, record.type, status, record.board),
            *(record.scope, stored.origin, record.importance, *times, record.turn, ends, bool(record.evidence)),
            *(has_markup, list(record.tags), facts, json.dumps(data["links"]) if record.links else None, text, None),
        )

    def _add_entries(self, added: Sequence[tuple[int, Entry]]) -> None:
        db, repository = self._db, self._repository
        sql = "UPDATE indexes SET numbered = numbered + %s WHERE repository = %s RETURNING numbered"
        first = (repository << ENTRY_BITS) + db.value(sql, len(added), repository) - len(added) + 1
        entries, texts, pending, wordings = [], [], [], []
        links: list[tuple[int, int, str]] = []
        topics: dict[tuple[str, int], bool] = {}
        for number, (unit, e) in enumerate(added, first):
            times = (e.time.timestamp(), clock_seconds(e.time.timestamp())) if e.time else (None, None)
            place = digest(f"{unit} {e.thread}") if e.thread else None, e.position, e.line, e.body_line
            about = e.key, e.digest, e.kind, e.type, e.status, e.board
            entries.append((number, repository, unit, digest(e.key), *about, *times, *place))
            subjects = "\n".join(e.subjects())
            texts.append((number, "\n".join(e.tags), subjects, e.title, e.context, e.body, e.labels))
            topics |= {(name, number): name in e.tags for name in _topic_names(subjects)}
            links += dict.fromkeys((number, digest(link.to), link.kind) for link in e.links)
            pending.append((number, repository, e.urgency))
            said = map(searchable, (e.labels, e.whole, e.title)) if e.kind == CARD else keyword_row(*texts[-1])[1:]
            wordings.append(Wording(number, e.kind, *said))
        for table, rows in (("entries", entries), ("texts", texts), ("links", links), ("pending", pending)):
            db.copy(table, rows)
        sql = """INSERT INTO topics(topic, entry, is_tag, repository)
            SELECT given.*, r FROM unnest(%s::text[], %s::bigint[], %s::boolean[]) given, CAST(%s AS int) r
            ON CONFLICT DO NOTHING RETURNING topic, is_tag"""
        filed = db.by_columns(sql, [(*key, is_tag) for key, is_tag in topics.items()], repository)
        self._tally(1, [e.kind for _, e in added], add_keywords(db, repository, wordings), filed)

    def _remove_entries(self, numbers: list[int]) -> None:
        db, repository = self._db, self._repository
        for start in range(0, len(numbers), _BATCH):
            batch = integers(self._scope.own(numbers[start : start + _BATCH]))
            kinds = dict(db.rows("DELETE FROM entries WHERE id = ANY(%s::bigint[]) RETURNING id, kind", batch))
            texts = db.rows("DELETE FROM texts WHERE entry = ANY(%s::bigint[]) RETURNING entry, topics", batch)
            for table in ("links", "pending", "passages"):
                db.rows(f"DELETE FROM {table} WHERE entry = ANY(%s::bigint[])", batch)
            sql = """DELETE FROM topics t USING unnest(%s::text[], %s::bigint[]) k(topic, entry)
                WHERE (t.topic, t.entry, t.repository) = (k.topic, k.entry, %s) RETURNING t.topic, t.is_tag"""
            filed = db.by_columns(sql, [(name, n) for n, names in texts for name in _topic_names(names)], repository)
            self._tally(-1, kinds.values(), remove_keywords(db, repository, kinds), filed)

    def _tally(self, sign: int, kinds: Collection[str], terms: Counter[str], topics: list[tuple[str, bool]]) -> None:
        counts = {"entries": Counter(kinds), "terms": terms, "tag": Counter(name for name, is_tag in topics if is_tag)}
        rows = [(what, name, sign * count) for what, own in counts.items() for name, count in own.items()]
        sql = """INSERT INTO tallies(what, name, count, repository)
            SELECT given.*, r FROM unnest(%s::text[], %s::text[], %s::bigint[]) given, CAST(%s AS int) r
            ON CONFLICT (repository, what, name) DO UPDATE SET count = tallies.count + excluded.count"""
        self._db.by_columns(sql, rows, self._repository)
        self._db.rows("DELETE FROM tallies WHERE repository = %s AND count = 0", self._repository)


def _topic_names(lines: str) -> list[str]:
    return [clipped(name) for name in lines.split("\n") if name]


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
