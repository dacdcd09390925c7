"""The keyword index: the terms that SQLite would file, in posting lists of our own.

PostgreSQL's own ranking has no IDF, and its statistics could not be confined to the repositories that a reader sees.
"""

import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorebook.index.bm25 import TITLE_WEIGHT, starting_with
from lorebook.index.postgres.session import ENTRY_BITS, Session, clipped, integers
from lorebook.model.entry import CARD
from lorebook.text.terms import is_unspaced, spellings, stems

POSTING = np.dtype([("entry", "<i8"), ("count", "<u2"), ("length", "<u4")])
"""An entry that holds a term, how often it does, and how many terms it has."""
_PACK = struct.Struct("<qHI").pack
_BLOCK_BITS = 13  # A change rewrites only the blocks that it touches.
_KEYS = "unnest(%s::text[], %s::text[], %s::int[]"
_SAME_KEY = "(p.term, p.kind, p.block, p.repository) = (k.term, k.kind, k.block, %s)"


class Postings(NamedTuple):
    """The entries that hold a term or a phrase, in order."""

    entries: NDArray[np.int64]
    counts: NDArray[np.uint16]
    lengths: NDArray[np.uint32]

    @classmethod
    def unpacked(cls, packed: bytes) -> "Postings":
        rows = np.frombuffer(packed, POSTING)
        return cls(rows["entry"], rows["count"], rows["length"])._sorted()

    @classmethod
    def joined(cls, lists: Sequence["Postings"]) -> "Postings":
        return cls(*map(np.concatenate, zip(*lists, strict=True)))._sorted() if lists[1:] else lists[0]

    def _sorted(self) -> "Postings":
        return self.only(np.argsort(self.entries, kind="stable"))

    def only(self, which: NDArray[Any]) -> "Postings":
        return Postings(self.entries[which], self.counts[which], self.lengths[which])

    def find(self, entries: NDArray[np.int64]) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
        """Which of the entries it has, and where those are."""
        at = self.entries.searchsorted(entries).clip(max=len(self.entries) - 1)
        return (held := self.entries[at] == entries), at[held]


class Wording(NamedTuple):
    """An entry's text, as `searchable` leaves it."""

    number: int
    kind: str
    title: str
    body: str
    labels: str


def terms_of(text: str) -> list[str]:
    return list(map(clipped, stems(text)))


def spaced(terms: Iterable[str]) -> str:
    """As the table `terms` has them, so that a phrase is a substring."""
    return "".join(f" {term} " for term in terms)


def add_keywords(db: Session, repository: int, added: Sequence[Wording]) -> Counter[str]:
    """Returns how many terms each kind gained."""
    lists: dict[tuple[str, str, int], list[bytes]] = defaultdict(list)
    rows, gained = [], Counter[str]()
    for number, kind, *texts in added:
        title, body, labels = map(terms_of, texts)
        rows.append((number, spaced(title), f"{spaced(body)}\n{spaced(labels)}"))
        length, block = len(title) + len(body) + len(labels), _block(number)
        gained[kind] += length
        for term, count in _counted(title * TITLE_WEIGHT + body + labels).items():
            lists[term, kind, block].append(_PACK(number, min(count, 0xFFFF), length))
    db.copy("terms", rows)
    sql = f"""INSERT INTO postings(term, kind, block, packed, repository) SELECT *, %s FROM {_KEYS}, %b::bytea[])
        ON CONFLICT (term, repository, kind, block) DO UPDATE SET packed = postings.packed || excluded.packed"""
    if new := [(*key, b"".join(packed)) for key, packed in sorted(lists.items())]:
        db.rows(sql, repository, *map(list, zip(*new, strict=True)))
    _add_spellings(db, repository, " ".join(text for own in added if own.kind != CARD for text in own[2:]))
    return gained


def remove_keywords(db: Session, repository: int, kinds: dict[int, str]) -> Counter[str]:
    """Takes the kind of each entry that goes. Returns how many terms each kind lost."""
    keys, lost = set[tuple[str, str, int]](), Counter[str]()
    sql = "DELETE FROM terms WHERE entry = ANY(%s::bigint[]) RETURNING entry, title || rest"
    for number, text in db.rows(sql, integers(kinds)):
        terms = [term for term in text.replace("\n", " ").split(" ") if term]
        lost[kinds[number]] += len(terms)
        keys.update((term, kinds[number], _block(number)) for term in _counted(terms))
    sql = f"""DELETE FROM postings p USING {_KEYS}) k(term, kind, block) WHERE {_SAME_KEY}
        RETURNING p.term, p.repository, p.kind, p.block, p.packed"""
    gone, kept = np.array(sorted(kinds)), []
    for *key, packed in db.by_columns(sql, sorted(keys), repository):
        postings = np.frombuffer(packed, POSTING)
        nearest = gone.take(gone.searchsorted(postings["entry"]), mode="clip")
        if len(left := postings[nearest != postings["entry"]]):
            kept.append((*key, left.tobytes()))
    db.copy("postings", kept)
    return lost


def _block(number: int) -> int:
    return number % (1 << ENTRY_BITS) >> _BLOCK_BITS


def _counted(terms: list[str]) -> Counter[str]:
    counts = Counter(terms)
    for term in list(filter(is_unspaced, counts)):
        counts[starting_with(term[0])] += counts[term]
    return counts


def _add_spellings(db: Session, repository: int, text: str) -> None:
    groups: dict[tuple[str, int], set[str]] = defaultdict(set)
    for word in spellings(text):
        groups[word[0], len(word)].add(word)
    sql = """DELETE FROM spellings s USING unnest(%s::text[], %s::int[]) k(initial, length)
        WHERE (s.initial, s.length, s.repository) = (k.initial, k.length, %s) RETURNING s.initial, s.length, s.words"""
    for initial, length, words in db.by_columns(sql, list(groups), repository):
        groups[initial, length].update(words.split(" "))
    db.copy("spellings", [(*key, repository, " ".join(sorted(words))) for key, words in groups.items()])
