"""The `Reader` interface on PostgreSQL. Every query names the repositories, or entries that lie in them.

`OFFSET 0` and `+ 0` keep the planner to the narrow index, where it might start with all of a repository's rows.
"""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from lorebook.caching import Recent
from lorebook.embedding.embedder import Floats
from lorebook.embedding.packing import cosines, quantised, sign_bits
from lorebook.index.bm25 import TITLE_WEIGHT, bm25, is_prefix, size_of, starting_with
from lorebook.index.interface import Edge, Passage, Ranking
from lorebook.index.postgres.conditions import Condition, on_entries
from lorebook.index.postgres.keywords import POSTING, Postings, spaced, terms_of
from lorebook.index.postgres.rows import Scope, read_entries
from lorebook.index.postgres.session import Session, clipped, integers
from lorebook.index.postgres.vectors import bit_string
from lorebook.model.entry import CARD, Entry
from lorebook.model.filter import Filter
from lorebook.store.files import digest
from lorebook.text.terms import stem

_MOST_SCORED = 4000
_MOST_CHECKED = 2000  # For a phrase, among the entries that have all its words.
_MOST_SCANNED = 25_000  # Up to so many entries are compared one by one. More are reached through the HNSW index.
_MOST_COUNTS = 5000
_KEPT_BYTES = 120_000_000
_NARROWING = 3  # So many times more passages are picked by their signs than are wanted by their cosines.
_POSTINGS: Recent[tuple[object, bool, str], dict[str, Postings]] = Recent(_KEPT_BYTES)
"""By the repositories as they were, whether it is of cards, and the term. All readers share the room."""


class _Match(NamedTuple):
    postings: Postings
    holders: int
    """How many entries of any kind hold it."""


class Statistics:
    """Of some repositories together. It is kept for as long as none of them changes."""

    def __init__(self, db: Session, scope: Scope, state: list[tuple[int, str, str]]) -> None:
        self.state = state
        """The id, version and model of each."""
        self.mark = object()
        """Stands for it among the kept posting lists, which would otherwise keep all of it in memory."""
        sql = """SELECT name, sum(count)::bigint FROM tallies WHERE repository = ANY(%s::int[]) AND what = %s
            GROUP BY name ORDER BY 2 DESC, 1"""
        self.entries: dict[str, int] = dict(db.rows(sql, scope.ids, "entries"))
        self.terms: dict[str, int] = dict(db.rows(sql, scope.ids, "terms"))
        self.tags: list[tuple[str, int]] = db.rows(f"{sql} LIMIT {_MOST_COUNTS}", scope.ids, "tag")
        self.frequencies: dict[str, int] = {}


@dataclass
class _Read:
    """What one read has fetched so far."""

    entries: dict[int, Entry] = field(default_factory=dict)
    seen: set[int] = field(default_factory=set)
    """The entries that the caller was told of, and so may ask about one by one."""


class PostgresReader:
    """Lives for one transaction."""

    def __init__(self, db: Session, scope: Scope, statistics: Statistics, model: str | None) -> None:
        self._db, self._scope, self._statistics, self._read = db, scope, statistics, _Read()
        self._embedded = [repository for repository, _, own in statistics.state if own == model]
        self._kinds = [kind for kind in statistics.entries if kind != CARD]
        self._where, self._of_cards = Condition(), False
        self._held: dict[int, bool] = {}
        self.size = self.count()

    # Narrowing

    def within(self, wanted: Filter) -> "PostgresReader":
        rest = on_entries(replace(wanted, kinds=()), self._scope.ids, cards=True)
        narrowed = self._only(rest.sql, *rest.values)
        narrowed._kinds = [kind for kind in self._kinds if kind in (wanted.kinds or self._kinds)]
        return narrowed

    def _only(self, sql: str, *values: Any) -> "PostgresReader":
        narrowed = copy(self)
        narrowed._where, narrowed._held = self._where.also(sql, *values), {}
        return narrowed

    @property
    def _passing(self) -> Condition:
        own = Condition("e.repository = ANY(%s::int[]) AND e.kind = ANY(%s::text[])", (self._scope.ids, self._kinds))
        return own.also(self._where.sql, *self._where.values)

    def _select(self, what: str, rest: str = "", *values: Any) -> list[Any]:
        sql = f"SELECT {what} FROM entries e WHERE {self._passing} {rest}"
        return self._db.column(sql, *self._passing.values, *values) if self._kinds else []

    def _among(self, numbers: Collection[int]) -> set[int]:
        """Those that pass."""
        if not (self._kinds and (own := self._scope.own(numbers))):
            return set()
        sql = f"""SELECT e.id FROM (SELECT * FROM entries WHERE id = ANY(%s::bigint[]) OFFSET 0) e
            WHERE e.kind = ANY(%s::text[]) AND {self._where}"""
        return set(self._db.column(sql, integers(own), self._kinds, *self._where.values))

    def kinds(self) -> list[str]:
        if not self._where:
            return sorted(self._kinds)
        return sorted(kind for kind in self._kinds if self.within(Filter(kinds=[kind]))._select("1", "LIMIT 1"))

    def spoken(self) -> None:
        """Conversations never reach the hub."""

    def cards(self) -> "PostgresReader":
        cards = copy(self)
        cards._kinds, cards._of_cards, cards._where, cards._held = [CARD], True, Condition(), {}
        if not self._where and len(self._kinds) == len(self._statistics.entries.keys() - {CARD}):
            return cards
        # Inside, `e` is an entry of the card's file.
        inside = f"SELECT FROM entries e WHERE e.unit = card.unit AND e.kind = ANY(%s::text[]) AND {self._where}"
        sql = f"EXISTS (SELECT FROM (SELECT e.unit) card WHERE EXISTS ({inside}))"
        return cards._only(sql, self._kinds, *self._where.values)

    def cards_of(self, numbers: Sequence[int]) -> list[int]:
        sql = f"""SELECT e.id, (SELECT c.id FROM entries c WHERE c.unit = e.unit AND c.kind = '{CARD}' LIMIT 1)
            FROM entries e WHERE e.id = ANY(%s::bigint[])"""
        cards = {entry: card for entry, card in self._db.rows(sql, integers(self._scope.own(numbers))) if card}
        self._read.seen.update(cards.values())
        return [cards.get(number, 0) for number in numbers]

    def cards_at(self, paths: Sequence[str]) -> dict[str, int]:
        sql = f"""SELECT u.path, c.id FROM units u JOIN entries c ON c.unit = u.id AND c.kind = '{CARD}'
            WHERE u.name = ANY(%s::bigint[]) AND u.repository + 0 = ANY(%s::int[]) ORDER BY c.id"""
        cards = dict(self._db.rows(sql, integers(map(digest, paths)), self._scope.ids)) if paths else {}
        self._read.seen.update(cards.values())
        return cards

    def in_file_of(self, card: int) -> "PostgresReader":
        return self._only("e.unit = (SELECT unit FROM entries WHERE id = %s)", card)

    def count(self) -> int:
        if self._where:
            return sum(self._select("count(*)"))
        return sum(self._statistics.entries.get(kind, 0) for kind in self._kinds)

    def holds(self, number: int) -> bool:
        if number not in self._held:
            asked = (self._read.seen | {number}) - self._held.keys()
            self._held |= dict.fromkeys(asked, False) | dict.fromkeys(self._among(asked), True)
        return self._held[number]

    def numbers(self) -> list[int]:
        return sorted(self._select("e.id"))

    def newest(self, share: float, least: int, now: float) -> "PostgresReader":
        known = self._only("e.clock <= %s", now)
        wanted = max(least, int(known.count() * share) if share else 0)
        start = min(known._select("e.clock", "ORDER BY e.clock DESC LIMIT %s", wanted or None), default=now)
        return self._only("e.clock >= %s", start)

    def _told(self, ranking: Ranking) -> Ranking:
        self._read.seen.update(number for number, _ in ranking)
        return ranking

    # Words

    def keyword(self, words: Sequence[str], limit: int) -> Ranking:
        """Where very many entries hold some word, only those that hold one of the rarer words are scored."""
        matches = self._matches([[starting_with(word)] if is_prefix(word) else terms_of(word) for word in words])
        sizes = [len(match.postings.entries) for match in matches]
        rare, held = 0, 0
        while rare < len(matches) and (held < 2 * limit or held + sizes[rare] <= _MOST_SCORED):
            rare, held = rare + 1, held + sizes[rare]
        found = self._best(matches[:rare], matches, limit)
        return self._best(matches, matches, limit) if len(found) < limit and rare < len(matches) else found

    def phrases(self, phrases: Sequence[Sequence[str]], limit: int) -> Ranking:
        matches = self._matches([terms_of(" ".join(words)) for words in phrases])
        return self._best(matches, matches, limit)

    def _matches(self, phrases: list[list[str]]) -> list[_Match]:
        """For each phrase of one or more terms that this reader's kinds hold, the rarest first."""
        if not self._kinds:
            return []
        lists, matches = self._postings({term for phrase in phrases for term in phrase}), []
        for phrase in filter(None, phrases):
            by_kind = self._in_a_row(phrase, [lists[term] for term in phrase]) if phrase[1:] else lists[phrase[0]]
            if own := [by_kind[kind] for kind in self._kinds if kind in by_kind]:
                matches.append(_Match(Postings.joined(own), sum(len(each.entries) for each in by_kind.values())))
        return sorted(matches, key=lambda match: len(match.postings.entries))

    def _postings(self, terms: Collection[str]) -> dict[str, dict[str, Postings]]:
        """By term, and then by kind."""
        owner = self._statistics.mark, self._of_cards
        lists = {term: known for term in terms if (known := _POSTINGS.get((*owner, term))) is not None}
        if new := [term for term in terms if term not in lists]:
            sql = f"""SELECT term, kind, string_agg(packed, '') FROM postings WHERE term = ANY(%s::text[])
                AND repository = ANY(%s::int[]) AND kind {"=" if self._of_cards else "!="} %s GROUP BY term, kind"""
            lists |= {term: {} for term in new}
            for term, kind, packed in self._db.rows(sql, new, self._scope.ids, CARD):
                lists[term][kind] = Postings.unpacked(packed)
            for term in new:
                _POSTINGS.put(
                    (*owner, term), lists[term], size_of(part for own in lists[term].values() for part in own)
                )
        return lists

    def _in_a_row(self, phrase: list[str], lists: list[dict[str, Postings]]) -> dict[str, Postings]:
        """By kind. The entries that have all the terms are checked for having them in a row."""
        sql = f"""SELECT entry, {TITLE_WEIGHT} * (cardinality(string_to_array('|' || title, p)) - 1)
                + cardinality(string_to_array(rest, p)) - 1
            FROM terms, CAST(%s AS text) p WHERE entry = ANY(%s::bigint[]) AND strpos(title || rest, p) > 0"""
        found = {}
        for kind in sorted(set(lists[0]).intersection(*lists)):
            common, *others = sorted((own[kind] for own in lists), key=lambda postings: len(postings.entries))
            for other in others:
                common = common.only(other.find(common.entries)[0])
            if len(common.entries) > _MOST_CHECKED and self._where:
                common = common.only(np.isin(common.entries, list(self._among(common.entries.tolist()))))
            common = common.only(np.sort(np.argsort(common.lengths / common.counts, kind="stable")[:_MOST_CHECKED]))
            if numbers := common.entries.tolist():
                counts = dict(self._db.rows(sql, spaced(phrase), integers(numbers)))
                common.counts[:] = [min(counts.get(number, 0), 0xFFFF) for number in numbers]
                if common.counts.any():
                    found[kind] = common.only(common.counts > 0)
        return found

    def _best(self, proposing: list[_Match], scoring: list[_Match], limit: int) -> Ranking:
        if not proposing:
            return []
        entries, terms = (
            sum(count for kind, count in counts.items() if (kind == CARD) == self._of_cards)
            for counts in (self._statistics.entries, self._statistics.terms)
        )
        proposed = np.sort(np.concatenate([match.postings.entries for match in proposing]))
        candidates = proposed[np.diff(proposed, prepend=-1) > 0]
        totals = np.zeros(len(candidates))
        for postings, holders in scoring:
            held, at = postings.find(candidates)
            totals[held] += bm25(postings.counts[at], postings.lengths[at], holders, entries, terms)
        order = np.argsort(-totals, kind="stable")
        best: Ranking = []
        # The filter is put to ever larger batches, until enough have passed.
        start, size = 0, 4 * limit if self._where else limit
        while start < len(order) and len(best) < limit:
            batch = order[start : start + size]
            ranking = dict(zip(candidates[batch].tolist(), totals[batch].tolist(), strict=True))
            passing = self._among(ranking) if self._where else ranking
            best += [pair for pair in ranking.items() if pair[0] in passing]
            start, size = start + size, size * 8
        return self._told(best[:limit])

    def frequency(self, stem: str) -> int:
        known = self._statistics.frequencies
        if (count := known.get(stem)) is None:
            sql = """SELECT sum(length(packed)) FROM postings
                WHERE term = %s AND repository = ANY(%s::int[]) AND kind != %s"""
            count = (self._db.value(sql, clipped(stem), self._scope.ids, CARD) or 0) // POSTING.itemsize
            if len(known) > _MOST_COUNTS:
                known.clear()
            known[stem] = count
        return count

    def spells(self, word: str) -> bool:
        sql = """SELECT 1 FROM spellings WHERE initial = %s AND length = %s AND repository = ANY(%s::int[])
            AND strpos(words, %s) > 0 LIMIT 1"""
        return bool(self.frequency(stem(word)) and self._db.value(sql, word[0], len(word), self._scope.ids, word))

    def spellings(self, initials: str, shortest: int, longest: int) -> list[str]:
        sql = """SELECT string_agg(words, ' ') FROM spellings
            WHERE initial = ANY(%s::text[]) AND length BETWEEN %s AND %s AND repository = ANY(%s::int[])"""
        return sorted(set((self._db.value(sql, list(initials), shortest, longest, self._scope.ids) or "").split()))

    # Vectors

    def nearest(self, vector: Floats, limit: int) -> Ranking:
        if not (self._kinds and self._embedded):
            return []
        query, wanted = quantised(vector), limit * _NARROWING
        bits = 8 * len(sign_bits(query))
        rows = []
        if self._is_large():
            rows = self._closest(
                f"length(p.signs) = {bits}", f"p.signs::bit({bits}) <~> %s::bit({bits})", query, wanted
            )
        # A walk through the HNSW graph gives up when most of what it meets lies outside the filter.
        if len(rows) < wanted:
            rows = self._closest("true", "p.signs <~> %s::varbit, p.entry", query, wanted)
        best: dict[int, float] = {}
        for (entry, _), cosine in zip(rows, cosines(b"".join(row[1] for row in rows), query), strict=True):
            best[entry] = max(cosine, best.get(entry, -1))
        return self._told(sorted(best.items(), key=lambda pair: (-pair[1], pair[0]))[:limit])

    def nearest_in_files(self, cards: Collection[int], vector: Floats) -> dict[int, int]:
        return {card: entry for card in cards for entry, _ in self.in_file_of(card).nearest(vector, 1)}

    def _is_large(self) -> bool:
        if sum(self._statistics.entries.get(kind, 0) for kind in self._kinds) <= _MOST_SCANNED:
            return False
        return not self._where or bool(self._select("1", f"OFFSET {_MOST_SCANNED} LIMIT 1"))

    def _closest(self, which: str, distance: str, query: bytes, count: int) -> list[tuple[int, bytes]]:
        where = Condition("p.repository = ANY(%s::int[]) AND p.kind = ANY(%s::text[])")
        where = where.also(which, integers(self._embedded), self._kinds)
        if self._where:
            where = where.also(f"p.entry IN (SELECT e.id FROM entries e WHERE {self._passing})", *self._passing.values)
        sql = f"""SELECT entry, (SELECT pooled FROM vectors WHERE id = vector)
            FROM (SELECT p.entry, p.vector FROM passages p WHERE {where} ORDER BY {distance} LIMIT {count}) closest"""
        return self._db.rows(sql, *where.values, bit_string(query))

    def passages(self, numbers: Sequence[int], vector: Floats) -> dict[int, list[Passage]]:
        sql = """SELECT entry, number, vector, (SELECT pooled FROM vectors WHERE id = vector) FROM passages
            WHERE entry = ANY(%s::bigint[]) AND repository + 0 = ANY(%s::int[])"""
        rows = self._db.rows(sql, integers(numbers), integers(self._embedded))
        found: dict[int, list[Passage]] = {}
        for row, cosine in zip(rows, cosines(b"".join(row[3] for row in rows), quantised(vector)), strict=True):
            found.setdefault(row[0], []).append(Passage(cosine, row[1], row[2]))
        return {entry: sorted(passages, reverse=True) for entry, passages in found.items()}

    def tokens(self, vectors: Sequence[int]) -> dict[int, bytes]:
        return dict(
            self._db.rows("SELECT vector, bits FROM token_vectors WHERE vector = ANY(%s::bigint[])", integers(vectors))
        )

    # Entries and their graph

    def fetch(self, numbers: Sequence[int]) -> dict[int, Entry]:
        known = self._read.entries
        new = [number for number in numbers if number not in known]
        known |= {entry.number: entry for entry in read_entries(self._db, self._scope, new)}
        return {number: known[number] for number in sorted(numbers) if number in known}

    def links(self, numbers: Sequence[int]) -> list[Edge]:
        return self._allowed(self._links(numbers))

    def neighbours(self, numbers: Sequence[int], most: int) -> list[Edge]:
        return self._allowed(self._links(numbers) + self._adjacent(numbers) + self._sharing_topics(numbers, most))

    def _allowed(self, edges: list[Edge]) -> list[Edge]:
        self._read.seen.update(edge.target for edge in edges)
        return [edge for edge in edges if self.holds(edge.target)]

    def _edges(self, sql: str, numbers: Sequence[int]) -> list[Edge]:
        """`sql` has the entries as `seeds`."""
        seeds = "WITH seeds AS MATERIALIZED (SELECT * FROM entries WHERE id = ANY(%s::bigint[]))"
        places = {number: at for at, number in enumerate(numbers)}
        rows = self._db.rows(f"{seeds} {sql}", integers(self._scope.own(numbers)))
        return sorted((Edge(*row) for row in rows), key=lambda edge: (places[edge.source], edge))

    def _links(self, numbers: Sequence[int]) -> list[Edge]:
        # A link stays in its repository, and one between rows in its corpus: another may use the same ids.
        same = """a.id != b.id AND a.repository = b.repository
            AND (a.kind != 'row' OR b.kind != 'row' OR a.unit = b.unit)"""
        sql = f"""SELECT a.id, b.id, l.kind FROM seeds a, LATERAL (SELECT * FROM links WHERE entry = a.id OFFSET 0) l,
                LATERAL (SELECT * FROM entries WHERE name = l.target OFFSET 0) b WHERE {same}
            UNION ALL SELECT a.id, b.id, l.kind || ' (reverse)'
            FROM seeds a, LATERAL (SELECT * FROM links WHERE target = a.name OFFSET 0) l,
                LATERAL (SELECT * FROM entries WHERE id = l.entry OFFSET 0) b WHERE {same}"""
        return self._edges(sql, numbers)

    def _adjacent(self, numbers: Sequence[int]) -> list[Edge]:
        sql = """SELECT a.id, b.id,
                CASE b.position - a.position WHEN -1 THEN 'previous' WHEN 1 THEN 'next' ELSE 'next but one' END
            FROM seeds a, LATERAL (SELECT id, position FROM entries WHERE thread = a.thread
                AND position BETWEEN a.position - 1 AND a.position + 2 AND position != a.position OFFSET 0) b"""
        return self._edges(sql, numbers)

    def _sharing_topics(self, numbers: Sequence[int], most: int) -> list[Edge]:
        owners: dict[str, list[int]] = {}
        for number, entry in self.fetch(numbers).items():
            for topic in entry.topics:
                owners.setdefault(topic, []).append(number)
        return [
            Edge(a, b, "topic", topic, len(members))
            for topic, members in self.members(list(owners), most + 1).items()
            if len(members) <= most
            for a in owners[topic]
            for b in members
            if a != b
        ]

    def members(self, topics: Sequence[str], most: int) -> dict[str, list[int]]:
        sql = """SELECT ARRAY(SELECT entry FROM topics WHERE topic = wanted AND repository = ANY(%s::int[])
                ORDER BY repository, entry LIMIT %s)
            FROM unnest(%s::text[]) WITH ORDINALITY given(wanted, place) ORDER BY place"""
        lists = self._db.column(sql, self._scope.ids, most, list(map(clipped, topics))) if topics else []
        self._read.seen.update(*lists)
        return {topic: numbers for topic, numbers in zip(topics, lists, strict=True) if numbers}

    def tags(self, least: int, most: int) -> list[str]:
        return [tag for tag, count in self._statistics.tags if least <= count <= most]
