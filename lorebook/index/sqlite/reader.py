"""The `Reader` interface on SQLite: FTS5 for words, a scan of sign bits for vectors, and a mask for the filter."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from lorebook.embedding.embedder import Floats
from lorebook.embedding.packing import quantised, sign_bits
from lorebook.index.interface import Edge, Passage, Ranking
from lorebook.index.sqlite.conditions import on_entries
from lorebook.index.sqlite.database import IN_LIST, Database, listed
from lorebook.index.sqlite.rows import read_entries
from lorebook.index.sqlite.snapshot import Mask, Snapshot
from lorebook.index.sqlite.vectors import SqliteVectors
from lorebook.model.entry import Entry
from lorebook.model.filter import Filter
from lorebook.text.terms import is_unspaced, stem

_TITLE_WEIGHT = 3.0
_MOST_SCORED = 2000
_COMMON = 200  # Counting a term costs time in proportion to the count, so counts above this are kept a while.
_NARROWING = 3  # So many times more passages are picked by their signs than are wanted by their cosines.
_MOST_MASKS = 32


class SqliteReader:
    """Lives for one read transaction."""

    def __init__(self, db: Database, snapshot: Snapshot, vectors: SqliteVectors | None) -> None:
        self._db, self._snapshot, self._vectors = db, snapshot, vectors
        self._allowed = snapshot.searchable
        self._table = "keywords"
        self._distances: dict[bytes, NDArray[np.uint16]] = {}
        self._counts: dict[str, int] = {}
        self._cosines: dict[bytes, dict[int, float]] = {}
        self.size = snapshot.size
        self.lost: list[int] = []
        """Entries whose vectors have gone from the clone's file."""

    def within(self, wanted: Filter) -> "SqliteReader":
        mask, snapshot = self._allowed, self._snapshot
        if (rest := replace(wanted, kinds=(), since=None, until=None)).conditions():
            mask = mask & self._mask(rest)
        if wanted.kinds:
            mask = mask & snapshot.of_kinds(wanted.kinds)
        if wanted.since:
            mask = mask & (snapshot.time >= wanted.since.timestamp())
        if wanted.until:
            mask = mask & (snapshot.time <= wanted.until.timestamp())
        return self._only(mask)

    def _mask(self, wanted: Filter) -> Mask:
        masks = self._snapshot.masks
        if wanted not in masks:
            if len(masks) > _MOST_MASKS:
                masks.clear()
            where, mask = on_entries(wanted), np.zeros_like(self._allowed)
            mask[self._db.column(f"SELECT id FROM entries e WHERE {where}", *where.values)] = True
            masks[wanted] = mask
        return masks[wanted]

    def _only(self, mask: Mask) -> "SqliteReader":
        narrowed = copy(self)
        narrowed._allowed = mask
        return narrowed

    def kinds(self) -> list[str]:
        return self._snapshot.kinds_in(self._allowed)

    def spoken(self) -> "SqliteReader | None":
        if not self._snapshot.spoken.any():
            return None
        spoken = self._only(self._snapshot.spoken)
        spoken._table, spoken._counts, spoken.size = "spoken_keywords", {}, spoken.count()
        return spoken

    def cards(self) -> "SqliteReader":
        snapshot, mask = self._snapshot, np.zeros_like(self._allowed)
        mask[snapshot.cards[snapshot.units[self._allowed]]] = True
        mask[0] = False
        cards = self._only(mask)
        cards._table = "file_keywords"
        return cards

    def cards_of(self, numbers: Sequence[int]) -> list[int]:
        found: list[int] = self._snapshot.cards[self._snapshot.units[list(numbers)]].tolist()
        return found

    def cards_at(self, paths: Sequence[str]) -> dict[str, int]:
        units = self._db.rows(f"SELECT path, id FROM units WHERE is_record = 0 AND path {IN_LIST}", listed(paths))
        cards = self._snapshot.cards
        return {path: card for path, unit in units if unit < len(cards) and (card := cards.item(unit))}

    def in_file_of(self, card: int) -> "SqliteReader":
        return self._only(self._allowed & (self._snapshot.units == self._snapshot.units[card]))

    def count(self) -> int:
        return int(np.count_nonzero(self._allowed))

    def holds(self, number: int) -> bool:
        return number < len(self._allowed) and bool(self._allowed[number])

    def numbers(self) -> list[int]:
        return list(map(int, np.flatnonzero(self._allowed)))

    def newest(self, share: float, least: int, now: float) -> "SqliteReader":
        times = self._snapshot.time
        known = np.sort(times[self._allowed & (times <= now)])
        start = known[-max(least, int(len(known) * share)) :][0] if len(known) else now
        return self._only(self._allowed & (times >= start))

    def keyword(self, words: Sequence[str], limit: int) -> Ranking:
        """Where very many entries hold some word, only those that hold one of the rarer words are scored."""
        if not words:
            return []
        rare, common = map(_any_word, self._by_rarity(words, limit) if self._table != "file_keywords" else (words, []))
        if common and len(found := dict(self._match(rare, limit))) == limit:
            # FTS5 scores only the words that it is given, so entries that hold common ones too are asked for again.
            found |= self._match(f"({rare}) AND ({common})", limit)
            return sorted(found.items(), key=lambda pair: -pair[1])[:limit]
        return self._match(_any_word(words), limit)

    def _by_rarity(self, words: Sequence[str], limit: int) -> tuple[list[str], list[str]]:
        counts = {word: self.frequency(stem(word)) for word in words}
        ordered, held = sorted(counts, key=counts.__getitem__), 0
        for at, word in enumerate(ordered):
            if held >= 2 * limit and held + counts[word] > _MOST_SCORED:
                return ordered[:at], ordered[at:]
            held += counts[word]
        return ordered, []

    def phrases(self, phrases: Sequence[Sequence[str]], limit: int) -> Ranking:
        return self._match(" OR ".join(_quoted(" ".join(words)) for words in phrases), limit) if phrases else []

    def _match(self, expression: str, limit: int) -> Ranking:
        everything = self._allowed is self._snapshot.searchable
        # The mask is bound as a blob, a byte an entry, so that rows are dropped before they are scored.
        table = self._table
        sql = f"""SELECT rowid, -bm25({table}, {_TITLE_WEIGHT}) AS score FROM {table} WHERE {table} MATCH ?1
            {"" if everything else "AND substr(?3, rowid + 1, 1) = x'01'"} ORDER BY score DESC LIMIT ?2"""
        return self._db.rows(sql, expression, limit, *(() if everything else (self._allowed.tobytes(),)))

    def nearest(self, vector: Floats, limit: int) -> Ranking:
        """This uses the snapshot and the vectors' own connection, but not the index's."""
        query = quantised(vector)
        if query not in self._distances:
            self._distances[query] = self._snapshot.distances(sign_bits(query))
        entries, vectors = self._snapshot.nearest(self._distances[query], self._allowed, limit * _NARROWING)
        best: dict[int, float] = {}
        for entry, cosine in zip(entries, self._scored(vectors, query), strict=True):
            if cosine is not None and cosine > best.get(entry, -1):
                best[entry] = cosine
        return sorted(best.items(), key=lambda pair: -pair[1])[:limit]

    def passages(self, numbers: Sequence[int], vector: Floats) -> dict[int, list[Passage]]:
        rows = self._db.rows(f"SELECT entry, number, vector FROM passages WHERE entry {IN_LIST}", listed(numbers))
        found: dict[int, list[Passage]] = {}
        for (entry, *place), cosine in zip(rows, self._scored([r[2] for r in rows], quantised(vector)), strict=True):
            if cosine is None:
                self.lost.append(entry)
            else:
                found.setdefault(entry, []).append(Passage(cosine, *place))
        return {entry: sorted(passages, reverse=True) for entry, passages in found.items()}

    def _scored(self, vectors: list[int], query: bytes) -> list[float | None]:
        known = self._cosines.setdefault(query, {})
        if self._vectors and (new := [vector for vector in vectors if vector not in known]):
            known |= self._vectors.cosines(new, query)
        return [known.get(vector) for vector in vectors]

    def tokens(self, vectors: Sequence[int]) -> dict[int, bytes]:
        return self._vectors.tokens(vectors) if self._vectors else {}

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
        return [Edge(*row) for row in self._db.rows(sql, listed(numbers)) if row[0] != row[1] and self._allowed[row[1]]]

    def neighbours(self, numbers: Sequence[int], most: int) -> list[Edge]:
        edges = self._adjacent(numbers) + self._sharing_topics(numbers, most)
        return self.links(numbers) + [edge for edge in edges if self._allowed[edge.target]]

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

    def frequency(self, stem: str) -> int:
        if self._table == "spoken_keywords":
            if stem not in self._counts:
                self._counts[stem] = self._db.value("SELECT doc FROM spoken_counts WHERE term = ?", stem) or 0
            return self._counts[stem]
        if (count := self._counts.get(stem, self._snapshot.statistics.get(stem))) is None:
            count = self._db.value("SELECT doc FROM keyword_counts WHERE term = ?", stem) or 0
            (self._snapshot.statistics if count > _COMMON else self._counts)[stem] = count
        return int(count)

    def members(self, topics: Sequence[str], most: int) -> dict[str, list[int]]:
        sql = """SELECT value, (SELECT group_concat(entry) FROM (SELECT entry FROM topics WHERE topic = value LIMIT ?))
            FROM json_each(?)"""
        rows = self._db.rows(sql, most, listed(topics)) if topics else []
        return {topic: list(map(int, numbers.split(","))) for topic, numbers in rows if numbers}

    def tags(self, least: int, most: int) -> list[str]:
        kept = self._snapshot.statistics
        if ("tags",) not in kept:
            sql = "SELECT topic, count(*) FROM topics WHERE is_tag GROUP BY topic HAVING count(*) > 1 ORDER BY 2 DESC"
            kept["tags",] = self._db.rows(sql)
        return [tag for tag, count in takewhile(lambda row: row[1] >= least, kept["tags",]) if count <= most]

    def spells(self, word: str) -> bool:
        sql = "SELECT 1 FROM spellings WHERE initial = ? AND length = ? AND word = ?"
        return bool(self._db.value(sql, word[0], len(word), word) and self.frequency(stem(word)))

    def spellings(self, initials: str, shortest: int, longest: int) -> list[str]:
        sql = f"SELECT word FROM spellings WHERE initial {IN_LIST} AND length BETWEEN ? AND ?"
        return self._db.column(sql, listed(initials), shortest, longest)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _any_word(words: Iterable[str]) -> str:
    # An unspaced script is indexed in pairs, so one character is the start of a token.
    return " OR ".join(_quoted(word) + ("*" if len(word) == 1 and is_unspaced(word) else "") for word in words)
