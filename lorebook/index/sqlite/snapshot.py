"""The small part of the index that every search scans, held in memory and kept up by applying changes.

A copy is saved in the index now and then, so that a new process reads only the rows that have come since.
"""

import json
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import Any, NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from lorebook.caching import Recent, cached_property
from lorebook.index.sqlite.database import Database
from lorebook.index.sqlite.keywords import TABLES, Keywords, Mask, lengths_of
from lorebook.model.entry import CARD, CONVERSATION
from lorebook.text.dates import DAY_SECONDS, clock_seconds

Distances = NDArray[np.uint16]
"""For each passage, in how many signs it differs from a query."""
_BY_ENTRY = {"alive": np.bool_, "kinds": np.uint8, "units": np.int32, "times": np.float64, "lengths": np.uint32}
# Passages are in the order of arrival, and have a further column for each 64 of their signs.
_BY_PASSAGE = {"owners": np.int32, "vectors": np.int32}
_FAR = 0x8000  # Further than any distance.
_BATCH = 20_000
_BLOCK = 50_000  # The signs of so many passages fit in the processor's cache.
_LEAST_UNSAVED = 2000
_MOST_PARTS = 32


class _Progress(NamedTuple):
    """How far the index has come. The numbers are the last ids of three tables."""

    basis: str = ""
    """Changes when rows that were already read no longer count."""
    entries: int = 0
    passages: int = 0
    removals: int = 0


class Part:
    """Some of the entries, and what has been worked out about them. It is good until the snapshot changes."""

    def __init__(self, snapshot: "Snapshot", mask: Mask) -> None:
        self._snapshot, self.mask = snapshot, mask

    def narrowed(self, key: Hashable, mask: Callable[[], Mask]) -> "Part":
        """Those that are also in a mask, which is asked for only once for each key."""
        if (part := self._snapshot.parts.get((self, key))) is None:
            self._snapshot.parts.put((self, key), part := Part(self._snapshot, self.mask & mask()))
        return part

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def kinds(self) -> list[str]:
        return [kind for kind in self._snapshot.kinds if (self.mask & self._snapshot.of_kinds([kind])).any()]

    @cached_property
    def cards(self) -> "Part":
        """Of the files that the entries lie in."""
        mask = np.zeros_like(self.mask)
        mask[self._snapshot.card_of[self.mask]] = True
        mask[0] = False
        return Part(self._snapshot, mask)

    @cached_property
    def _penalties(self) -> Distances:
        return ~self.mask[self._snapshot.owners] * np.uint16(_FAR)

    def nearest(self, distances: Distances, count: int) -> NDArray[np.intp]:
        """Its passages that share the most signs with a query.

        Everything at the last distance is kept, so that the order of arrival decides nothing.
        """
        own = distances | self._penalties
        furthest = np.partition(own, count - 1).item(count - 1) if len(own) > count else _FAR
        return np.flatnonzero(own <= min(furthest, _FAR - 1))

    def nearest_by_file(self, distances: Distances, cards: Collection[int], count: int) -> NDArray[np.intp]:
        """The same, for each of some files."""
        owners, card_of = self._snapshot.owners, self._snapshot.card_of
        inside = np.flatnonzero((self.mask & np.isin(card_of, list(cards), kind="table"))[owners])
        files = card_of[owners[inside]].astype(np.int64) * _FAR
        ordered = np.sort(keys := files + distances[inside])
        return inside[ordered.searchsorted(keys) - ordered.searchsorted(files) < count]


class Snapshot:
    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self._read = _Progress()
        self._columns: dict[str, NDArray[Any]] = {n: np.zeros(1, t) for n, t in (_BY_ENTRY | _BY_PASSAGE).items()}
        self._passages = 0
        """Those of removed entries stay until there are many."""
        self._unsaved = self._changes = 0
        self.kinds: list[str] = []
        """The column of kinds holds places in this list."""
        self.keywords = {table: Keywords(table) for table in TABLES}
        self.tags: list[tuple[str, int]] | None = None
        """Like the counts of common words, these are kept until a thousandth of the entries have changed."""
        self._derive()

    def update(self, db: Database) -> None:
        """Call inside a transaction."""
        basis = db.value("SELECT group_concat(value) FROM meta WHERE key IN ('generation', 'requeued', 'space')")
        now = _Progress(basis, **dict(db.rows("SELECT name, seq FROM sqlite_sequence")))
        try:
            if now != self._read:
                self._apply_changes(db, now)
        except (TypeError, ValueError, IndexError, KeyError) as error:
            self._clear()
            raise apsw.CorruptError(f"a row of the index holds garbage: {error}") from error
        except BaseException:
            self._clear()
            raise

    def _apply_changes(self, db: Database, now: _Progress) -> None:
        if self._read.basis != now.basis:
            self._clear()
            self._restore(db, now.basis)
        if self._passages > 1000 and np.count_nonzero(self._columns["alive"][self.owners]) < self._passages / 2:
            self._clear()
        before = self._read
        self._make_room(_BY_ENTRY, now.entries + 1)
        for first, last in _batches(before.entries, now.entries):
            self._add_entries(db, first, last)
        if before.entries and now.removals != before.removals:
            self._remove_entries(db, before.removals, now.removals)
        for first, last in _batches(before.passages, now.passages):
            self._add_passages(db, first, last, to_come=now.passages - last)
        changes = now.entries - before.entries + now.removals - before.removals
        self._read, self._unsaved = now, self._unsaved + changes + now.passages - before.passages
        self._derive()
        self._changes += changes
        if self._changes > self.searchable.count // 1000:
            self.tags, self._changes = None, 0
            for keywords in self.keywords.values():
                keywords.common = {}

    def _derive(self) -> None:
        alive, units = self._columns["alive"], self._columns["units"]
        cards, spoken = alive & self.of_kinds([CARD]), alive & self.of_kinds([CONVERSATION])
        self.searchable, self.spoken = Part(self, alive & ~cards & ~spoken), Part(self, spoken)
        self.parts: Recent[tuple[Part, Hashable], Part] = Recent(_MOST_PARTS)
        self.card_of_unit: NDArray[np.int32] = np.zeros(units.max() + 1, np.int32)
        """The number of its card, or 0."""
        self.card_of_unit[units[cards]] = np.flatnonzero(cards)
        for table, rows in zip(TABLES, (self.searchable.mask, cards, spoken), strict=True):
            self.keywords[table].follow(rows, self._columns["lengths"])
        for name in ("card_of", "times"):
            vars(self).pop(name, None)

    @cached_property
    def card_of(self) -> NDArray[np.int32]:
        """By entry: the number of its file's card, or 0."""
        return self.card_of_unit.take(self._columns["units"])

    @cached_property
    def times(self) -> NDArray[np.float64]:
        """By entry, on the user's clock. NaN where it has no date."""
        times = self._columns["times"].copy()
        days, places = np.unique(times[dated := times % DAY_SECONDS == 0], return_inverse=True)
        times[dated] = np.array([clock_seconds(day) for day in days.tolist()])[places]
        return times

    @property
    def owners(self) -> NDArray[np.int32]:
        """By passage: its entry."""
        return self._columns["owners"][: self._passages]

    @property
    def vectors(self) -> NDArray[np.int32]:
        """By passage: the id of its vector."""
        return self._columns["vectors"][: self._passages]

    def of_kinds(self, kinds: Collection[str]) -> Mask:
        mask = np.zeros_like(self._columns["alive"])
        for code, kind in enumerate(self.kinds):
            if kind in kinds:
                mask |= self._columns["kinds"] == code
        return mask

    def distances(self, signs: bytes) -> Distances:
        distance = np.zeros(self._passages, np.uint16)
        for start in range(0, self._passages, _BLOCK):
            block = distance[start : start + _BLOCK]
            for at, word in enumerate(np.frombuffer(signs, np.uint64)):
                block += np.bitwise_count(self._columns[f"signs {at}"][start : start + len(block)] ^ word)
        return distance

    # Reading rows

    def _make_room(self, names: Collection[str], size: int) -> None:
        for name in names:
            if len(old := self._columns[name]) < size:
                self._columns[name] = np.zeros(size + size // 16 + 64, old.dtype)
                self._columns[name][: len(old)] = old

    def _add_entries(self, db: Database, first: int, last: int) -> None:
        if not (rows := db.rows("SELECT id, kind, unit, time FROM entries WHERE id BETWEEN ? AND ?", first, last)):
            return
        numbers, kinds, units, times = zip(*rows, strict=True)
        self.kinds += [kind for kind in dict.fromkeys(kinds) if kind not in self.kinds]
        at, columns = np.array(numbers), self._columns
        columns["kinds"][at], columns["units"][at] = list(map(self.kinds.index, kinds)), units
        columns["times"][at], columns["alive"][at] = np.array(times, float), True
        indexed, lengths = lengths_of(db, first, last)
        columns["lengths"][indexed] = lengths

    def _remove_entries(self, db: Database, after: int, last: int) -> None:
        alive, removed = self._columns["alive"], db.column("SELECT entry FROM removals WHERE id > ?", after)
        if len(removed) == last - after:
            alive[removed] = False
        else:  # Only the latest removals are kept.
            alive[:] = False
            alive[np.fromstring(db.value("SELECT group_concat(id) FROM entries") or "", int, sep=",")] = True

    def _add_passages(self, db: Database, first: int, last: int, to_come: int) -> None:
        if not (rows := db.rows("SELECT entry, vector, signs FROM passages WHERE id BETWEEN ? AND ?", first, last)):
            return
        owners, vectors, signs = zip(*rows, strict=True)
        words = np.frombuffer(b"".join(signs), np.uint64).reshape(len(rows), -1).T
        new = {"owners": owners, "vectors": vectors} | {f"signs {at}": column for at, column in enumerate(words)}
        for name in new.keys() - self._columns.keys():
            self._columns[name] = np.zeros(0, np.uint64)
        start, self._passages = self._passages, self._passages + len(rows)
        self._make_room(new, self._passages + to_come)
        for name, column in new.items():
            self._columns[name][start : self._passages] = column

    # The saved copy

    def save(self, db: Database) -> None:
        """Save what was slow to read, if anything was. Call outside a transaction."""
        for keywords in self.keywords.values():
            if keywords.unsaved:
                keywords.save(db)
        if self._unsaved <= max(_LEAST_UNSAVED, self._passages // 64):
            return
        self._unsaved = 0
        with db.if_free(), db.transaction():
            db.rows("DELETE FROM snapshot")
            db.run_many("INSERT INTO snapshot VALUES (?, ?)", ((n, c.data) for n, c in self._columns.items()))
            db.set_meta("snapshot", json.dumps([self._read, self._passages, self.kinds, self._sizes()]))

    def _restore(self, db: Database, basis: str) -> None:
        read, passages, kinds, sizes = json.loads(db.meta("snapshot") or '[[""], 0, [], {}]')
        if read[0] != basis:
            return
        for row, name, size in db.rows("SELECT rowid, name, length(data) FROM snapshot"):
            data = np.empty(size, np.uint8)
            with db.connection.blob_open("main", "snapshot", "data", row, False) as blob:
                blob.read_into(data.data)
            self._columns[name] = data.view((_BY_ENTRY | _BY_PASSAGE).get(name, np.uint64))
        if self._sizes() != sizes:
            raise apsw.CorruptError("the saved snapshot is not whole")
        self._read, self._passages, self.kinds = _Progress(*read), passages, kinds

    def _sizes(self) -> dict[str, int]:
        return {name: len(column) for name, column in self._columns.items()}


def _batches(after: int, last: int) -> Iterator[tuple[int, int]]:
    """Ranges of ids. Rows take ten times the memory of the columns that are made of them."""
    return ((first, min(first + _BATCH - 1, last)) for first in range(after + 1, last + 1, _BATCH))
