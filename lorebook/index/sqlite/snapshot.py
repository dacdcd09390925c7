"""The small part of the index that every search scans, held in memory and kept up by applying changes."""

from collections.abc import Collection
from typing import Any, NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from lorebook.index.sqlite.database import Database
from lorebook.model.entry import CARD, CONVERSATION
from lorebook.model.filter import Filter
from lorebook.text.dates import clock_seconds

Mask = NDArray[np.bool_]
"""True at the number of each entry that is chosen."""


class _Progress(NamedTuple):
    """How far the index has come. The numbers are the last ids of three tables."""

    basis: tuple[str, ...] = ()
    """Changes when rows that were already read no longer count."""
    entries: int = 0
    passages: int = 0
    removals: int = 0


def _with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    if array.shape[-1] >= size:
        return array
    grown = np.zeros((*array.shape[:-1], size + size // 8 + 64), array.dtype)
    grown[..., : array.shape[-1]] = array
    return grown


class Snapshot:
    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self._read = _Progress()
        self.size = 0
        self.masks: dict[Filter, Mask] = {}
        """Kept until anything changes."""
        self.statistics: dict[object, Any] = {}
        """Kept until a thousandth of the entries have changed."""
        self._changes = 0
        # By entry.
        self.alive: Mask = np.zeros(1, np.bool_)
        self.searchable: Mask = self.alive
        """Those that are alive, and are neither cards nor passages of conversations."""
        self.spoken: Mask = self.alive
        self.units: NDArray[np.int32] = np.zeros(1, np.int32)
        self.cards: NDArray[np.int64] = np.zeros(1, np.int64)
        """By unit: the number of its card, or 0."""
        self._kinds: NDArray[np.uint8] = np.zeros(1, np.uint8)
        self._kind_codes: dict[str, int] = {}
        self.time: NDArray[np.float64] = np.zeros(1)
        """On the user's clock. NaN where an entry has no date."""
        # By passage, in order of arrival. Those of removed entries stay until there are many.
        self._passages = 0
        self._owners: NDArray[np.int64] = np.zeros((2, 0), np.int64)
        self._signs: NDArray[np.uint64] = np.zeros((0, 0), np.uint64)

    def update(self, db: Database) -> None:
        """Call inside a transaction."""
        basis = tuple(db.column("SELECT value FROM meta WHERE key IN ('generation', 'requeued', 'space')"))
        now = _Progress(basis, **dict(db.rows("SELECT name, seq FROM sqlite_sequence")))
        try:
            if now != self._read:
                self._apply_changes(db, now)
        except (TypeError, ValueError, IndexError) as error:
            self._clear()
            raise apsw.CorruptError(f"a row of the index holds garbage: {error}") from error

    def _apply_changes(self, db: Database, now: _Progress) -> None:
        removed = db.column("SELECT entry FROM removals WHERE id > ?", self._read.removals)
        lost_track = len(removed) != now.removals - self._read.removals
        if lost_track or self._read.basis != now.basis or self._mostly_dead():
            self._clear()
        self._add_entries(db, now.entries)
        self.alive[removed] = False
        self._add_passages(db)
        cards = np.flatnonzero(self.alive & self.of_kinds([CARD]))
        self.cards = np.zeros(self.units.max() + 1, np.int64)
        self.cards[self.units[cards]] = cards
        self.spoken = self.alive & self.of_kinds([CONVERSATION])
        self.searchable = self.alive & ~self.spoken
        self.searchable[cards] = False
        self.size = int(np.count_nonzero(self.searchable))
        self._changes += now.entries - self._read.entries + len(removed)
        if self._changes > self.size // 1000:
            self.statistics, self._changes = {}, 0
        self._read, self.masks = now, {}

    def _mostly_dead(self) -> bool:
        living = int(np.count_nonzero(self.alive[self._owners[0, : self._passages]]))
        return self._passages > 1000 and living < self._passages / 2

    def _add_entries(self, db: Database, last: int) -> None:
        arrays = (self.alive, self._kinds, self.units, self.time)
        self.alive, self._kinds, self.units, self.time = (_with_room(array, last + 1) for array in arrays)
        if rows := db.rows("SELECT id, kind, unit, time FROM entries WHERE id > ?", self._read.entries):
            numbers, kinds, units, times = zip(*rows, strict=True)
            for kind in set(kinds):
                self._kind_codes.setdefault(kind, len(self._kind_codes))
            at = np.array(numbers)
            self._kinds[at], self.units[at] = list(map(self._kind_codes.__getitem__, kinds)), units
            self.time[at], self.alive[at] = [np.nan if time is None else clock_seconds(time) for time in times], True

    def _add_passages(self, db: Database) -> None:
        if not (rows := db.rows("SELECT entry, vector, signs FROM passages WHERE id > ?", self._read.passages)):
            return
        entries, vectors, signs = zip(*rows, strict=True)
        words = np.frombuffer(b"".join(signs), np.uint64).reshape(len(rows), -1).T
        start, end = self._passages, self._passages + len(rows)
        self._owners = _with_room(self._owners, end)
        self._signs = _with_room(self._signs if start else np.zeros((len(words), 0), np.uint64), end)
        self._owners[:, start:end], self._signs[:, start:end], self._passages = (entries, vectors), words, end

    def of_kinds(self, kinds: Collection[str]) -> Mask:
        return np.array([*(kind in kinds for kind in self._kind_codes), False], np.bool_).take(self._kinds)

    def kinds_in(self, allowed: Mask) -> list[str]:
        counts = np.bincount(self._kinds[allowed], minlength=len(self._kind_codes))
        return [kind for kind, code in self._kind_codes.items() if counts[code]]

    def distances(self, signs: bytes) -> NDArray[np.uint16]:
        """For each passage, in how many signs it differs from the query."""
        distance = np.zeros(self._passages, np.uint16)
        for row, word in zip(self._signs[:, : self._passages], np.frombuffer(signs, np.uint64), strict=False):
            distance += np.bitwise_count(row ^ word)
        return distance

    def nearest(self, distances: NDArray[np.uint16], allowed: Mask, count: int) -> tuple[list[int], list[int]]:
        """The entries and vector ids of the allowed passages that share the most signs with the query."""
        owners = self._owners[:, : self._passages]
        chosen = np.flatnonzero(allowed[owners[0]])
        if len(chosen) > count:
            # Everything at the last distance is kept, so that the order of arrival decides nothing.
            distance = distances[chosen]
            chosen = chosen[distance <= np.searchsorted(np.bincount(distance).cumsum(), count)]
        return owners[0, chosen].tolist(), owners[1, chosen].tolist()
