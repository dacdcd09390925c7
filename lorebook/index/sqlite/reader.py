"""The `Reader` interface on SQLite: FTS5 for words, a scan of sign bits for vectors, and a mask for the filter."""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from lorebook.embedding.embedder import Floats
from lorebook.embedding.packing import quantised, sign_bits
from lorebook.index.interface import Edge, Passage, Ranking
from lorebook.index.sqlite.conditions import on_entries
from lorebook.index.sqlite.database import IN_LIST, Database, listed
from lorebook.index.sqlite.keywords import Keywords, Mask, Scores
from lorebook.index.sqlite.rows import read_entries
from lorebook.index.sqlite.snapshot import Distances, Part, Snapshot
from lorebook.index.sqlite.vectors import SqliteVectors
from lorebook.model.entry import Entry
from lorebook.model.filter import Filter
from lorebook.text.terms import stem

_NARROWING = 3  # So many times more passages are picked by their signs than are wanted by their cosines.


@dataclass
class _Compared:
    """What one read has found out about a query's vector."""

    query: bytes
    distances: Distances | None = None
    cosines: dict[int, float] = field(default_factory=dict)
    """By the id of a stored vector."""


class SqliteReader:
    """Lives for one read transaction."""

    def __init__(self, db: Database, snapshot: Snapshot, vectors: SqliteVectors | None) -> None:
        self._db, self._snapshot, self._vectors = db, snapshot, vectors
        self._part, self._keywords = snapshot.searchable, snapshot.keywords["keywords"]
        self._counted = self._keywords
        """The table whose statistics count."""
        self._counts: dict[str, int] = {}
        self._scores: dict[tuple[Keywords, tuple[str, ...]], Scores] = {}
        self._compared: dict[bytes, _Compared] = {}
        self.size = self._part.count
        self.lost: list[int] = []
        """Entries whose vectors have gone from the clone's file."""

    # Narrowing

    def within(self, wanted: Filter) -> "SqliteReader":
        return self._only(self._part.narrowed(wanted, lambda: self._mask(wanted))) if wanted.conditions() else self

    def _mask(self, wanted: Filter) -> Mask:
        snapshot = self._snapshot
        mask = snapshot.of_kinds(wanted.kinds) if wanted.kinds else np.ones_like(self._part.mask)
        if (rest := replace(wanted, kinds=(), since=None, until=None)).conditions():
            where, passing = on_entries(rest), np.zeros_like(mask)
            passing[self._db.column(f"SELECT id FROM entries e WHERE {where}", *where.values)] = True
            mask &= passing
        if wanted.since:
            mask &= snapshot.times >= wanted.since.timestamp()
        if wanted.until:
            mask &= snapshot.times <= wanted.until.timestamp()
        return mask

    def _only(self, part: Part) -> "SqliteReader":
        narrowed = copy(self)
        narrowed._part = part
        return narrowed

    def kinds(self) -> list[str]:
        return self._part.kinds

    def spoken(self) -> "SqliteReader | None":
        if not self._snapshot.spoken.count:
            return None
        spoken = self._only(self._snapshot.spoken)
        spoken._keywords = spoken._counted = self._snapshot.keywords["spoken_keywords"]
        spoken._counts, spoken.size = {}, spoken.count()
        return spoken

    def cards(self) -> "SqliteReader":
        cards = self._only(self._part.cards)
        cards._keywords = self._snapshot.keywords["file_keywords"]
        return cards

    def cards_of(self, numbers: Sequence[int]) -> list[int]:
        found: list[int] = self._snapshot.card_of[list(numbers)].tolist()
        return found

    def cards_at(self, paths: Sequence[str]) -> dict[str, int]:
        units = self._db.rows(f"SELECT path, id FROM units WHERE is_record = 0 AND path {IN_LIST}", listed(paths))
        cards = self._snapshot.card_of_unit
        return {path: card for path, unit in units if unit < len(cards) and (card := cards.item(unit))}

    def in_file_of(self, card: int) -> "SqliteReader":
        return self._only(Part(self._snapshot, self._part.mask & (self._snapshot.card_of == card)))

    def count(self) -> int:
        return self._part.count

    def holds(self, number: int) -> bool:
        return number < len(self._part.mask) and bool(self._part.mask[number])

    def numbers(self) -> list[int]:
        found: list[int] = np.flatnonzero(self._part.mask).tolist()
        return found

    def newest(self, share: float, least: int, now: float) -> "SqliteReader":
        times, mask = self._snapshot.times, self._part.mask
        known = times[mask & (times <= now)]
        wanted = min(max(least, int(len(known) * share)), len(known))
        start = np.partition(known, -wanted)[-wanted] if len(known) else now
        return self._only(Part(self._snapshot, mask & (times >= start)))

    # Words

    def keyword(self, words: Sequence[str], limit: int) -> Ranking:
        if (key := (self._keywords, tuple(words))) not in self._scores:
            self._scores[key] = self._keywords.scores(self._db, words)
        return self._scores[key].best(self._restriction, limit)

    def phrases(self, phrases: Sequence[Sequence[str]], limit: int) -> Ranking:
        if any(len(words) > 1 for words in phrases):
            return self._keywords.phrases(self._db, phrases, self._restriction, limit)
        return self.keyword([word for words in phrases for word in words], limit) if phrases else []

    @property
    def _restriction(self) -> Mask | None:
        return None if self._part.count == self._keywords.size else self._part.mask

    def frequency(self, stem: str) -> int:
        if stem not in self._counts:
            self._counts[stem] = self._counted.frequency(self._db, stem)
        return self._counts[stem]

    def spells(self, word: str) -> bool:
        sql = "SELECT 1 FROM spellings WHERE initial = ? AND length = ? AND word = ?"
        return bool(self._db.value(sql, word[0], len(word), word) and self.frequency(stem(word)))

    def spellings(self, initials: str, shortest: int, longest: int) -> list[str]:
        sql = f"SELECT group_concat(word, ' ') FROM spellings WHERE initial {IN_LIST} AND length BETWEEN ? AND ?"
        return str(self._db.value(sql, listed(initials), shortest, longest) or "").split()

    # Vectors. `nearest` uses the snapshot and the vectors' own connection, but not the index's.

    def nearest(self, vector: Floats, limit: int) -> Ranking:
        return self._by_cosine(self._part.nearest(self._distances(vector), limit * _NARROWING), vector)[:limit]

    def nearest_in_files(self, cards: Collection[int], vector: Floats) -> dict[int, int]:
        chosen = self._part.nearest_by_file(self._distances(vector), cards, _NARROWING)
        entries = [entry for entry, _ in reversed(self._by_cosine(chosen, vector))]
        return dict(zip(self.cards_of(entries), entries, strict=True))

    def _by_cosine(self, passages: NDArray[np.intp], vector: Floats) -> Ranking:
        cosines = np.array(self._cosines(self._snapshot.vectors[passages].tolist(), vector), float)
        order = np.argsort(-cosines, kind="stable")[: np.count_nonzero(~np.isnan(cosines))]
        best: dict[int, float] = {}
        for entry, cosine in zip(self._snapshot.owners[passages[order]].tolist(), cosines[order].tolist(), strict=True):
            best.setdefault(entry, cosine)
        return list(best.items())

    def passages(self, numbers: Sequence[int], vector: Floats) -> dict[int, list[Passage]]:
        rows = self._db.rows(f"SELECT entry, number, vector FROM passages WHERE entry {IN_LIST}", listed(numbers))
        found: dict[int, list[Passage]] = {}
        for (entry, *place), cosine in zip(rows, self._cosines([row[2] for row in rows], vector), strict=True):
            if cosine is None:
                self.lost.append(entry)
            else:
                found.setdefault(entry, []).append(Passage(cosine, *place))
        for passages in found.values():
            passages.sort(reverse=True)
        return found

    def _with(self, vector: Floats) -> _Compared:
        key = vector.tobytes()
        return self._compared.get(key) or self._compared.setdefault(key, _Compared(quantised(vector)))

    def _distances(self, vector: Floats) -> Distances:
        if (compared := self._with(vector)).distances is None:
            compared.distances = self._snapshot.distances(sign_bits(compared.query))
        return compared.distances

    def _cosines(self, ids: list[int], vector: Floats) -> list[float | None]:
        known = (compared := self._with(vector)).cosines
        if self._vectors and (new := [stored for stored in ids if stored not in known]):
            known |= self._vectors.cosines(new, compared.query)
        return list(map(known.get, ids))

    def tokens(self, vectors: Sequence[int]) -> dict[int, bytes]:
        return self._vectors.tokens(vectors) if self._vectors else {}

    # Entries and their graph

    def fetch(self, numbers: Sequence[int]) -> dict[int, Entry]:
        return {entry.number: entry for entry in read_entries(self._db, f"e.id {IN_LIST}", listed(numbers))}

    def links(self, numbers: Sequence[int]) -> list[Edge]:
        # Rows of a corpus cite rows of the same file: another corpus may use the same ids.
        same_corpus = "(a.kind != 'row' OR b.kind != 'row' OR a.unit = b.unit)"
        sql = f"""WITH seeds AS (SELECT entries.* FROM json_each(?) CROSS JOIN entries ON entries.id = value)
            SELECT a.id, b.id, l.kind FROM seeds a CROSS JOIN links l ON l.entry = a.id
                CROSS JOIN entries b ON b.key = l.target WHERE {same_corpus}
            UNION ALL SELECT a.id, b.id, l.kind || ' (reverse)' FROM seeds a CROSS JOIN links l ON l.target = a.key
                CROSS JOIN entries b ON b.id = l.entry WHERE {same_corpus}"""
        return [Edge(*row) for row in self._db.rows(sql, listed(numbers)) if row[0] != row[1] and self.holds(row[1])]

    def neighbours(self, numbers: Sequence[int], most: int) -> list[Edge]:
        edges = self._adjacent(numbers) + self._sharing_topics(numbers, most)
        return self.links(numbers) + [edge for edge in edges if self.holds(edge.target)]

    def _adjacent(self, numbers: Sequence[int]) -> list[Edge]:
        sql = """SELECT a.id, b.id,
                CASE b.position - a.position WHEN -1 THEN 'previous' WHEN 1 THEN 'next' ELSE 'next but one' END
            FROM json_each(?) CROSS JOIN entries a ON a.id = value
            CROSS JOIN entries b ON b.thread = a.thread
                AND b.position IN (a.position - 1, a.position + 1, a.position + 2)"""
        return [Edge(*row) for row in self._db.rows(sql, listed(numbers))]

    def _sharing_topics(self, numbers: Sequence[int], most: int) -> list[Edge]:
        owners: dict[str, list[int]] = {}
        for entry, topics in self._db.rows(f"SELECT entry, topics FROM texts WHERE entry {IN_LIST}", listed(numbers)):
            for topic in filter(None, topics.split("\n")):
                owners.setdefault(topic, []).append(entry)
        edges = []
        for topic, members in self.members(list(owners), most + 1).items():
            if len(members) <= most:
                edges += [Edge(a, b, "topic", topic, len(members)) for a in owners[topic] for b in members if a != b]
        return edges

    def members(self, topics: Sequence[str], most: int) -> dict[str, list[int]]:
        sql = """SELECT value, (SELECT group_concat(entry) FROM (SELECT entry FROM topics WHERE topic = value LIMIT ?))
            FROM json_each(?)"""
        rows = self._db.rows(sql, most, listed(topics)) if topics else []
        return {topic: list(map(int, numbers.split(","))) for topic, numbers in rows if numbers}

    def tags(self, least: int, most: int) -> list[str]:
        if (counts := self._snapshot.tags) is None:
            sql = "SELECT topic, count(*) FROM topics WHERE is_tag GROUP BY topic HAVING count(*) > 1 ORDER BY 2 DESC"
            counts = self._snapshot.tags = self._db.rows(sql)
        return [tag for tag, count in takewhile(lambda row: row[1] >= least, counts) if count <= most]
