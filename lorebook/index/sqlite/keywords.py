"""BM25 over one FTS5 table.

FTS5 looks up a row's length for each row that it scores, which is slow where many rows hold a word. So it is only asked
which rows hold a term. Those posting lists are scored with numpy. The ones that were used last stay in memory, and
long ones are saved in the index.
"""

from collections.abc import Sequence
from typing import NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from lorebook.caching import Recent
from lorebook.index.bm25 import TITLE_WEIGHT, bm25, is_prefix, size_of, starting_with
from lorebook.index.interface import Ranking
from lorebook.index.sqlite.database import Database
from lorebook.text.terms import stem

Mask = NDArray[np.bool_]
"""True at the number of each entry that is chosen."""
TABLES = ("keywords", "file_keywords", "spoken_keywords")
_KEPT_BYTES = 40_000_000
_LONG = 2000
_COMMON = 200  # Counting a term costs time in proportion to the count, so counts above this are kept a while.


class _State(NamedTuple):
    """Of a table. Entries' numbers are never used twice, so it has changed only if one of these has."""

    last: int
    size: int


class _Postings(NamedTuple):
    entries: NDArray[np.int32]
    """Those that hold the term."""
    counts: NDArray[np.uint16]
    state: _State


class Scores(NamedTuple):
    """The entries that hold some word of a query, in order, with the score of each."""

    entries: NDArray[np.intp]
    scores: NDArray[np.float32]

    def best(self, allowed: Mask | None, limit: int) -> Ranking:
        entries, scores = self
        if allowed is not None:
            passing = np.flatnonzero(allowed[entries])
            entries, scores = entries[passing], scores[passing]
        if len(scores) > limit:
            leading = np.flatnonzero(scores >= np.partition(scores, -limit)[-limit])
            entries, scores = entries[leading], scores[leading]
        order = np.argsort(-scores, kind="stable")[:limit]
        return list(zip(entries[order].tolist(), scores[order].tolist(), strict=True))


class Keywords:
    def __init__(self, table: str) -> None:
        self._table = table
        self._scored: Recent[str, tuple[_Postings, NDArray[np.float32]]] = Recent(_KEPT_BYTES)
        self.unsaved: dict[str, _Postings] = {}
        self.common: dict[str, int] = {}
        """How many entries hold each of the common terms that were counted."""
        self.follow(np.zeros(1, np.bool_), np.zeros(1, np.uint32))

    def follow(self, rows: Mask, lengths: NDArray[np.uint32]) -> None:
        """Takes the entries that are in the table now, and how many terms each entry has."""
        self._rows, self._lengths = rows, lengths
        self.size = int(np.count_nonzero(rows))
        self._state = _State(len(rows) - 1 - int(rows[::-1].argmax()) if self.size else 0, self.size)
        self._terms = int(lengths.sum(where=rows))

    def scores(self, db: Database, words: Sequence[str]) -> Scores:
        totals = np.zeros(self._state.last + 1, np.float32)
        for postings, scores in (self._scored_for(db, word) for word in words):
            np.add.at(totals, postings.entries, scores)
        entries = np.flatnonzero(totals > 0)
        return Scores(entries, totals[entries])

    def phrases(self, db: Database, phrases: Sequence[Sequence[str]], allowed: Mask | None, limit: int) -> Ranking:
        table, masks = self._table, () if allowed is None else (allowed.tobytes(),)
        # The mask is bound as a blob, a byte an entry, so that rows are dropped before they are scored.
        sql = f"""SELECT rowid, -bm25({table}, {TITLE_WEIGHT}) AS score FROM {table} WHERE {table} MATCH ?1
            {"AND substr(?3, rowid + 1, 1) = x'01'" * len(masks)} ORDER BY score DESC LIMIT ?2"""
        return db.rows(sql, " OR ".join(_quoted(" ".join(words)) for words in phrases), limit, *masks)

    def frequency(self, db: Database, term: str) -> int:
        if (known := self._scored.get(term)) and known[0].state == self._state:
            return len(known[0].entries)
        if (count := self.common.get(term)) is None:
            sql = f"""SELECT coalesce(
                (SELECT length(counts) / 2 FROM postings WHERE (term, words, last, size) = (?1, ?2, ?3, ?4)),
                (SELECT doc FROM {self._table}_counts WHERE term = ?1), 0)"""
            if (count := db.value(sql, term, self._table, *self._state)) > _COMMON:
                self.common[term] = count
        return count

    def save(self, db: Database) -> None:
        """Call outside a transaction."""
        unsaved, self.unsaved = self.unsaved, {}
        rows = ((term, self._table, *it.state, it.entries.data, it.counts.data) for term, it in unsaved.items())
        with db.if_free(), db.transaction():
            db.run_many("INSERT OR REPLACE INTO postings VALUES (?,?,?,?,?,?)", rows)

    def _scored_for(self, db: Database, word: str) -> tuple[_Postings, NDArray[np.float32]]:
        term = starting_with(word) if is_prefix(word) else stem(word)
        if (known := self._scored.get(term)) and known[0].state == self._state:
            return known
        old = known[0] if known else self._saved(db, term)
        # A list is extended row by row, so after many new entries it is quicker to read it whole.
        if old and self._state.last - old.state.last <= max(_LONG, self.size // 50):
            postings = old if old.state == self._state else self._extended(db, word, old)
        elif len((postings := self._read(db, word)).entries) > _LONG:
            self.unsaved[term] = postings
        entries, counts, _ = postings
        scores = bm25(counts, self._lengths.take(entries), len(entries), self.size, self._terms)
        if len(entries):  # There is no end to the words that no entry holds.
            self._scored.put(term, (postings, scores), size_of((entries, counts, scores)))
        return postings, scores

    def _saved(self, db: Database, term: str) -> _Postings | None:
        sql = "SELECT entries, counts, last, size FROM postings WHERE (term, words) = (?, ?)"
        for entries, counts, *state in db.rows(sql, term, self._table) if self.size > _LONG else ():
            if len(entries) != 2 * len(counts):
                raise apsw.CorruptError("a saved posting list is not whole")
            return _Postings(np.frombuffer(entries, np.int32), np.frombuffer(counts, np.uint16), _State(*state))
        return None

    def _read(self, db: Database, word: str) -> _Postings:
        # One string is several times quicker to hand over than a row for each use of the term.
        uses = f"SELECT group_concat(2 * doc + (col = 'title')) FROM {self._table}_uses"
        if is_prefix(word):
            text = db.value(f"{uses} WHERE term BETWEEN ? AND ?", word, f"{word}\U0010ffff")
        else:
            text = db.value(f"{uses} WHERE term = ?", stem(word))
        codes = np.fromstring(text or "", np.int32, sep=",")
        entries, counts = np.unique(np.repeat(codes >> 1, 1 + (TITLE_WEIGHT - 1) * (codes & 1)), return_counts=True)
        return _Postings(entries, np.minimum(counts, 0xFFFF).astype(np.uint16), self._state)

    def _extended(self, db: Database, word: str, old: _Postings) -> _Postings:
        table, kept = self._table, self._rows[old.entries]
        sql = f"SELECT rowid, min(uses({table}, {TITLE_WEIGHT}), 0xFFFF) FROM {table}(?) WHERE rowid > ?"
        new = np.array(db.rows(sql, _quoted(word) + "*" * is_prefix(word), old.state.last), np.int32).reshape(-1, 2)
        counts = np.append(old.counts[kept], new[:, 1].astype(np.uint16))
        return _Postings(np.append(old.entries[kept], new[:, 0]), counts, self._state)


def lengths_of(db: Database, first: int, last: int) -> tuple[list[int], NDArray[np.uint32]]:
    """The entries in a range that have a row in one of the tables, and how many terms each row has."""
    sql = " UNION ALL ".join(f"SELECT id, sz FROM {table}_docsize WHERE id BETWEEN ?1 AND ?2" for table in TABLES)
    rows = db.rows(sql, first, last)
    # FTS5 keeps a varint for each of a row's three columns: seven bits a byte, and the eighth on all but the last.
    data = np.frombuffer(b"".join(row[1] for row in rows), np.uint8).astype(np.uint32)
    ends = np.flatnonzero(data < 128)
    places = np.arange(len(data))
    varints = ends.searchsorted(places)
    sizes = np.bincount(varints // 3, (data & 127) << 7 * (ends[varints] - places), len(rows))
    return [row[0] for row in rows], sizes.astype(np.uint32)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
