"""BM25 over one FTS5 table.

FTS5 looks up a row's length for each row that it scores, which is slow where many rows hold a word. So it is only asked
which rows hold a term. Those posting lists are scored with numpy, and the ones that were used last are kept.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorebook.caching import Recent
from lorebook.index.bm25 import KEPT_POSTINGS, TITLE_WEIGHT, bm25, is_prefix, size_of
from lorebook.index.interface import Ranking
from lorebook.index.sqlite.database import Database
from lorebook.text.terms import stem

Mask = NDArray[np.bool_]
"""True at the number of each entry that is chosen."""
TABLES = ("keywords", "file_keywords", "spoken_keywords")
_MOST_ADDED = 1000  # After more new entries than this, it is quicker to read a posting list again than to extend it.
_COMMON = 200  # Counting a term costs time in proportion to the count, so counts above this are kept a while.


class _Postings(NamedTuple):
    entries: NDArray[np.int32]
    """Those that hold the term."""
    counts: NDArray[np.uint16]
    scores: NDArray[np.float32]
    last: int
    """The last entry of the table when these were read."""
    size: int
    """How many rows it had. Numbers are never used twice, so it has changed only if one of the two has."""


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
        self._postings: Recent[str, _Postings] = Recent(KEPT_POSTINGS)
        self.common: dict[str, int] = {}
        """How many entries hold each of the common terms that were counted."""
        self.follow(np.zeros(1, np.bool_), np.zeros(1, np.uint32))

    def follow(self, rows: Mask, lengths: NDArray[np.uint32]) -> None:
        """Takes the entries that are in the table now, and how many terms each entry has."""
        self.rows, self._lengths = rows, lengths
        self.size = int(np.count_nonzero(rows))
        self._last = len(rows) - 1 - int(rows[::-1].argmax()) if self.size else 0
        self._terms = int(lengths.sum(where=rows))

    def scores(self, db: Database, words: Sequence[str]) -> Scores:
        lists = [self._postings_of(db, word) for word in words]
        totals = np.zeros(self._last + 1, np.float32)
        for postings in lists:
            np.add.at(totals, postings.entries, postings.scores)
        entries = np.flatnonzero(totals > 0)
        return Scores(entries, totals[entries])

    def phrases(self, db: Database, phrases: Sequence[Sequence[str]], allowed: Mask | None, limit: int) -> Ranking:
        table, masks = self._table, () if allowed is None else (allowed.tobytes(),)
        # The mask is bound as a blob, a byte an entry, so that rows are dropped before they are scored.
        sql = f"""SELECT rowid, -bm25({table}, {TITLE_WEIGHT}) AS score FROM {table} WHERE {table} MATCH ?1
            {"AND substr(?3, rowid + 1, 1) = x'01'" * len(masks)} ORDER BY score DESC LIMIT ?2"""
        return db.rows(sql, " OR ".join(_quoted(" ".join(words)) for words in phrases), limit, *masks)

    def frequency(self, db: Database, term: str) -> int:
        if (known := self._postings.get(term)) and self._is_current(known):
            return len(known.entries)
        if (count := self.common.get(term)) is None:
            count = db.value(f"SELECT doc FROM {self._table}_counts WHERE term = ?", term) or 0
            if count > _COMMON:
                self.common[term] = count
        return count

    def _is_current(self, postings: _Postings) -> bool:
        return (postings.last, postings.size) == (self._last, self.size)

    def _postings_of(self, db: Database, word: str) -> _Postings:
        term = f"{word}*" if is_prefix(word) else stem(word)
        if (known := self._postings.get(term)) and self._is_current(known):
            return known
        if known and self._last - known.last <= _MOST_ADDED:
            entries, counts = self._extended(db, word, known)
        else:
            entries, counts = self._read(db, word)
        scores = bm25(counts, self._lengths[entries], len(entries), self.size, self._terms)
        postings = _Postings(entries, counts, scores, self._last, self.size)
        if len(entries):  # There is no end to the words that no entry holds.
            self._postings.put(term, postings, size_of((entries, counts, scores)))
        return postings

    def _read(self, db: Database, word: str) -> tuple[NDArray[np.int32], NDArray[np.uint16]]:
        # One string is several times quicker to hand over than a row for each use of the term.
        uses = f"SELECT group_concat(2 * doc + (col = 'title')) FROM {self._table}_uses"
        if is_prefix(word):
            text = db.value(f"{uses} WHERE term BETWEEN ? AND ?", word, f"{word}\U0010ffff")
        else:
            text = db.value(f"{uses} WHERE term = ?", stem(word))
        codes = np.fromstring(text or "", np.int32, sep=",")
        entries, counts = np.unique(np.repeat(codes >> 1, 1 + (TITLE_WEIGHT - 1) * (codes & 1)), return_counts=True)
        return entries, np.minimum(counts, 0xFFFF).astype(np.uint16)

    def _extended(self, db: Database, word: str, old: _Postings) -> tuple[NDArray[np.int32], NDArray[np.uint16]]:
        table, kept = self._table, self.rows[old.entries]
        sql = f"SELECT rowid, min(uses({table}, {TITLE_WEIGHT}), 0xFFFF) FROM {table}(?) WHERE rowid > ?"
        new = np.array(db.rows(sql, _quoted(word) + "*" * is_prefix(word), old.last), np.int32).reshape(-1, 2)
        return np.append(old.entries[kept], new[:, 0]), np.append(old.counts[kept], new[:, 1].astype(np.uint16))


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
