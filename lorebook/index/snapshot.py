"""The small part of the index that every search scans, held in memory and kept up by applying changes."""

from typing import Any

import apsw
import numpy as np
from numpy.typing import NDArray

from lorebook.index.database import Database
from lorebook.store.entry import KINDS, RECORD_KINDS
from lorebook.text.dates import clock_seconds

Mask = NDArray[np.bool_]
"""True at the id of each entry that is chosen."""


def _with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    if array.shape[-1] >= size:
        return array
    grown = np.zeros((*array.shape[:-1], size + size // 8 + 64), array.dtype)
    grown[..., : array.shape[-1]] = array
    return grown


class Snapshot:
    def __init__(self) -> None:
        self.version: tuple[Any, ...] = ()
        """Differs whenever the entries or their vectors do."""
        self._clear()

    def _clear(self) -> None:
        self._last = {"entries": 0, "passages": 0, "removals": 0}
        self.size = self.records = 0
        # By entry id.
        self.alive: Mask = np.zeros(1, np.bool_)
        self.is_record: Mask = np.zeros(1, np.bool_)
        self._kinds: NDArray[np.uint8] = np.zeros(1, np.uint8)
        self.time: NDArray[np.float64] = np.zeros(1)
        """NaN where an entry has no date."""
        # By passage, in order of arrival. Those of removed entries stay until there are many.
        self._passages = 0
        self._owners: NDArray[np.int64] = np.zeros((2, 0), np.int64)
        self._signs: NDArray[np.uint64] = np.zeros((0, 0), np.uint64)

    def update(self, db: Database) -> None:
        """Call inside a transaction."""
        try:
            self._apply_changes(db)
        except (TypeError, ValueError, IndexError) as error:
            self.version = ()
            raise apsw.CorruptError(f"a row of the index holds garbage: {error}") from error

    def _apply_changes(self, db: Database) -> None:
        last = dict.fromkeys(self._last, 0) | dict(db.rows("SELECT name, seq FROM sqlite_sequence"))
        basis = tuple(db.column("SELECT value FROM meta WHERE key IN ('generation', 'requeued', 'space')"))
        if (version := (basis, *last.values())) == self.version:
            return
        removed = db.column("SELECT entry FROM removals WHERE id > ?", self._last["removals"])
        lost_track = len(removed) != last["removals"] - self._last["removals"]
        if lost_track or self.version[:1] != (basis,) or self._mostly_dead():
            self._clear()
        self._add_entries(db, last["entries"])
        self.alive[removed] = self.is_record[removed] = False
        self._add_passages(db)
        self.size, self.records = int(np.count_nonzero(self.alive)), int(np.count_nonzero(self.is_record))
        self._last, self.version = last, version

    def _mostly_dead(self) -> bool:
        living = int(np.count_nonzero(self.alive[self._owners[0, : self._passages]]))
        return self._passages > 1000 and living < self._passages / 2

    def _add_entries(self, db: Database, last: int) -> None:
        arrays = (self.alive, self.is_record, self._kinds, self.time)
        self.alive, self.is_record, self._kinds, self.time = (_with_room(array, last + 1) for array in arrays)
        if rows := db.rows("SELECT id, kind, time FROM entries WHERE id > ?", self._last["entries"]):
            ids, kinds, times = zip(*rows, strict=True)
            at = np.array(ids)
            self._kinds[at], self.time[at] = (
                list(map(KINDS.index, kinds)),
                [np.nan if t is None else clock_seconds(t) for t in times],
            )
            self.alive[at], self.is_record[at] = True, self._kinds[at] < len(RECORD_KINDS)

    def _add_passages(self, db: Database) -> None:
        if not (rows := db.rows("SELECT entry, vector, signs FROM passages WHERE id > ?", self._last["passages"])):
            return
        entries, vectors, signs = zip(*rows, strict=True)
        words = np.frombuffer(b"".join(signs), np.uint64).reshape(len(rows), -1).T
        start, end = self._passages, self._passages + len(rows)
        self._owners = _with_room(self._owners, end)
        self._signs = _with_room(self._signs if start else np.zeros((len(words), 0), np.uint64), end)
        self._owners[:, start:end], self._signs[:, start:end], self._passages = (entries, vectors), words, end

    def of_kinds(self, kinds: tuple[str, ...]) -> Mask:
        return self.alive & np.array([kind in kinds for kind in KINDS], np.bool_).take(self._kinds)

    def dated(self, start: float, end: float) -> Mask:
        return self.alive & (self.time >= start) & (self.time < end)

    def nearest(self, signs: bytes, allowed: Mask, count: int) -> tuple[list[int], list[int]]:
        """The entries and vector ids of the allowed passages that share the most signs with the query."""
        owners = self._owners[:, : self._passages]
        chosen = np.flatnonzero(allowed[owners[0]])
        if len(chosen) > count:
            distance = np.zeros(self._passages, np.uint16)
            for row, word in zip(self._signs[:, : self._passages], np.frombuffer(signs, np.uint64), strict=True):
                distance += np.bitwise_count(row ^ word)
            # Everything at the last distance is kept, so that the order of arrival decides nothing.
            distance = distance[chosen]
            chosen = chosen[distance <= np.searchsorted(np.bincount(distance).cumsum(), count)]
        return owners[0, chosen].tolist(), owners[1, chosen].tolist()
