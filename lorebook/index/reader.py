"""Everything that a search asks of the index."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lorebook.index.database import IN_LIST, Database, listed
from lorebook.index.filters import Filters, matching_entries
from lorebook.index.snapshot import Mask, Snapshot
from lorebook.store.record import Record
from lorebook.store.record_data import from_checked_data
from lorebook.text.terms import stem

_TITLE_WEIGHT = 3.0
_BROAD = 50
_COMMON = 200  # Counting a term costs time in proportion to the count, so counts above this are kept a while.


@dataclass(slots=True)
class Row:
    """An entry as the index holds it."""

    id: int
    key: str
    kind: str
    type: str
    status: str
    board: str
    time: float | None
    thread: int | None
    position: int
    line: int
    body_line: int
    origin: str
    path: str
    signature: int
    tags: str
    """One a line."""
    title: str
    context: str
    body: str
    has_evidence: bool | None
    data: str | None

    def record(self) -> Record | None:
        return from_checked_data(json.loads(self.data)) if self.data else None


class Edge(NamedTuple):
    source: int
    target: int
    kind: str
    """A link's kind, `next` or `previous`, or `topic`."""
    topic: str = ""
    members: int = 0
    """How many entries have the topic."""


class Reader:
    """Use inside one read transaction, after `update`."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.snapshot = Snapshot()
        self._masks: dict[Filters, Mask] = {}
        self._counts: dict[str, int] = {}
        self._broad_tags: list[str] | None = None
        self._counted_at = 0

    def update(self) -> None:
        before = self.snapshot.version
        self.snapshot.update(self.db)
        if self.snapshot.version != before:
            self._masks.clear()
            changes = self.snapshot.version[1] + self.snapshot.version[3]
            if before[:1] != self.snapshot.version[:1] or changes - self._counted_at > self.snapshot.size // 1000:
                self._counts.clear()
                self._broad_tags, self._counted_at = None, changes

    def allowed(self, filters: Filters) -> Mask:
        if filters not in self._masks:
            if len(self._masks) > 32:
                self._masks.clear()
            ids = matching_entries(self.db, filters)
            mask = self.snapshot.alive if ids is None else self.mask_of(ids)
            if filters.kinds:
                mask = mask & self.snapshot.of_kinds(filters.kinds)
            if filters.since:
                mask = mask & (self.snapshot.time >= filters.since.timestamp())
            if filters.until:
                mask = mask & (self.snapshot.time <= filters.until.timestamp())
            self._masks[filters] = mask
        return self._masks[filters]

    def mask_of(self, ids: list[int]) -> Mask:
        mask = np.zeros_like(self.snapshot.alive)
        mask[ids] = True
        return mask

    def match(self, expression: str, allowed: Mask, limit: int) -> list[tuple[int, float]]:
        """The best allowed matches of an FTS5 expression, with their BM25 scores."""
        everything = allowed is self.snapshot.alive
        # The mask is bound as a blob, a byte an entry, so that rows are dropped before they are scored.
        sql = f"""SELECT rowid, -bm25(keywords, {_TITLE_WEIGHT}) AS score FROM keywords WHERE keywords MATCH ?1
            {"" if everything else "AND substr(?3, rowid + 1, 1) = x'01'"} ORDER BY score DESC LIMIT ?2"""
        return self.db.rows(sql, expression, limit, *(() if everything else (allowed.tobytes(),)))

    def frequency(self, term: str) -> int:
        """How many entries hold a stemmed term."""
        if (count := self._counts.get(term)) is None:
            count = self.db.value("SELECT doc FROM keyword_counts WHERE term = ?", term) or 0
            if count > _COMMON:
                self._counts[term] = count
        return count

    def broad_tags(self) -> list[str]:
        """Tags that divide the index into large parts, as speakers do a conversation or projects a tracker."""
        if self._broad_tags is None:
            sql = "SELECT topic FROM topics WHERE is_tag GROUP BY topic HAVING count(*) BETWEEN ? AND ?"
            size = self.snapshot.size
            self._broad_tags = self.db.column(sql, max(_BROAD, size // 20), size * 3 // 4)
        return self._broad_tags

    def spells(self, word: str) -> bool:
        """Whether some entry holds the word as it is written."""
        sql = "SELECT 1 FROM spellings WHERE initial = ? AND length = ? AND word = ?"
        return bool(self.db.value(sql, word[0], len(word), word) and self.frequency(stem(word)))

    def spellings(self, initials: str, shortest: int, longest: int) -> list[str]:
        """Words that some entry holds or once held."""
        sql = f"SELECT word FROM spellings WHERE initial {IN_LIST} AND length BETWEEN ? AND ?"
        return self.db.column(sql, listed(initials), shortest, longest)

    def rows(self, ids: list[int]) -> dict[int, Row]:
        sql = f"""SELECT e.id, key, e.kind, e.type, e.status, e.board, time, thread, position, line, body_line,
            f.origin, path, signature, tags, title, context, body, has_evidence, data
            FROM entries e CROSS JOIN files f ON f.id = e.file CROSS JOIN texts ON entry = e.id
            LEFT JOIN records r ON f.is_record AND r.id = key WHERE e.id {IN_LIST}"""
        return {row[0]: Row(*row) for row in self.db.rows(sql, listed(ids))}

    def named(self, name: str) -> list[int]:
        """The entries with this id; else those of the file with this path; else those whose id starts so."""
        in_file = "SELECT e.id FROM files f JOIN entries e ON e.file = f.id WHERE is_record IN (0, 1) AND path = ?"
        return (
            self.db.column("SELECT id FROM entries WHERE key = ? AND kind != 'document'", name)
            or self.db.column(in_file, name)
            or self.db.column("SELECT id FROM entries WHERE key = ?", name)
            or self.db.column("SELECT id FROM entries WHERE key BETWEEN ?1 AND ?1 || char(1114111) LIMIT 50", name)
        )

    def passages(self, ids: list[int]) -> list[tuple[int, int, int]]:
        """The entry, number and vector id of every passage of these entries."""
        return self.db.rows(f"SELECT entry, number, vector FROM passages WHERE entry {IN_LIST}", listed(ids))

    def links(self, ids: list[int]) -> list[Edge]:
        """Links from and to these entries. Each edge starts at one of them."""
        # Rows of a corpus cite rows of the same file: another corpus may use the same ids.
        same_corpus = "(a.kind != 'row' OR b.kind != 'row' OR a.file = b.file)"
        sql = f"""WITH seeds AS (SELECT entries.* FROM json_each(?) CROSS JOIN entries ON entries.id = value)
            SELECT a.id, b.id, l.kind FROM seeds a CROSS JOIN links l ON l.entry = a.id
                CROSS JOIN entries b ON b.key = l.target WHERE {same_corpus}
            UNION ALL SELECT a.id, b.id, l.kind || ' (reverse)' FROM seeds a CROSS JOIN links l ON l.target = a.key
                CROSS JOIN entries b ON b.id = l.entry WHERE {same_corpus}"""
        return [Edge(*row) for row in self.db.rows(sql, listed(ids)) if row[0] != row[1]]

    def adjacent(self, ids: list[int]) -> list[Edge]:
        """Edges to the entry before and the two after each of these in their threads."""
        sql = """SELECT a.id, b.id,
                CASE b.position - a.position WHEN -1 THEN 'previous' WHEN 1 THEN 'next' ELSE 'next but one' END
            FROM json_each(?) CROSS JOIN entries a ON a.id = value
            CROSS JOIN entries b ON b.thread = a.thread
                AND b.position IN (a.position - 1, a.position + 1, a.position + 2)"""
        return [Edge(*row) for row in self.db.rows(sql, listed(ids))]

    def shared_topics(self, ids: list[int], most: int) -> list[Edge]:
        """Edges through each topic of these entries that at most `most` entries have."""
        owners: dict[str, list[int]] = {}
        for entry, topics in self.db.rows(f"SELECT entry, topics FROM texts WHERE entry {IN_LIST}", listed(ids)):
            for topic in filter(None, topics.split("\n")):
                owners.setdefault(topic, []).append(entry)
        sql = """SELECT value, (SELECT group_concat(entry) FROM (SELECT entry FROM topics WHERE topic = value LIMIT ?))
            FROM json_each(?)"""
        edges = []
        for topic, text in self.db.rows(sql, most + 1, listed(owners)):
            if len(members := [int(member) for member in text.split(",")]) <= most:
                edges += [Edge(a, b, "topic", topic, len(members)) for a in owners[topic] for b in members if a != b]
        return edges
