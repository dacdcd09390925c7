"""Finding the earlier memories on the subject of a memory. Whether it replaces them is for its writer to say."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from lorebook.caching import cached_property
from lorebook.embedding.profiles import Calibration
from lorebook.index.interface import Reader, Vectors
from lorebook.model.entry import Entry
from lorebook.model.filter import Filter
from lorebook.text.passages import PASSAGE_CHARACTERS
from lorebook.text.terms import content_stems
from lorebook.text.wording import says_change
from lorebook.view import View

MOST_EARLIER = 3
WORTH_NAMING = 0.05
"""The promise from which a memory is named, beside a better one."""
_NEAREST = 16
_CROWD = 7
_USUAL = 0.25  # Stands in for the neighbours that a small store lacks.
_BACKLOG = 32  # With more records than this to embed, a write does not wait for them.
_CHANGE = 0.04
_WEEKS = timedelta(days=42)
_APART = 0.06


class Near(NamedTuple):
    id: str
    cosine: float
    promise: float
    """How far the two stand out from what else is near each, plus a little for signs of a change."""
    sides: tuple[_Memory, _Memory]

    @property
    def shared(self) -> float:
        """The share of their words that both have."""
        ours, theirs = (side.stems for side in self.sides)
        return len(ours & theirs) / (len(ours | theirs) or 1)


def earlier_than(view: View, ids: Sequence[str], *, embed_all: bool = False) -> dict[str, list[Near]]:
    """For each memory, those before it that are close, the most promising first. Without the model there are none."""
    if not ids or "vector" in view.settings.off or not (model := view.model_if_available()):
        return {}
    from lorebook.index.vector_sync import embed_entries

    index, vectors = view.index, view.index.vectors(model.profile.space)
    entries = index.entries(Filter(ids=ids))
    waiting = [entry for entry in vectors.pending(_BACKLOG + 1) if entry.is_record]
    embed_entries(index, model, waiting if len(waiting) <= _BACKLOG else entries)
    if embed_all and len(waiting) > _BACKLOG:
        embed_entries(index, model, [e for e in vectors.pending(len(ids) * 2 + _BACKLOG) if e.is_record])

    def find(reader: Reader) -> dict[str, list[Near]]:
        finder = _Finder(reader.within(Filter(kinds=["memory"])), vectors, model.profile.calibration, entries)
        return {entry.key: finder.earlier(entry) for entry in entries}

    return index.read(find, model.profile.space)


class _Memory:
    """One may be near many others, so each thing about it is worked out once, and only if it is needed."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry

    @cached_property
    def written(self) -> tuple[float, str]:
        record = self.entry.record()
        return record.created.timestamp() if record and record.created else 0, self.entry.key

    @cached_property
    def says_change(self) -> bool:
        return says_change(self.entry.body)

    @cached_property
    def stems(self) -> frozenset[str]:
        return content_stems(self.entry.body[:PASSAGE_CHARACTERS].lower())


class _Finder:
    def __init__(self, reader: Reader, vectors: Vectors, scale: Calibration, entries: Sequence[Entry]) -> None:
        self._reader, self._vectors = reader, vectors
        self._least = min(scale.near_subject, scale.same_meaning)
        self._memories = {entry.number: _Memory(entry) for entry in entries}
        self._neighbours: dict[int, dict[int, float]] = {}

    def earlier(self, entry: Entry) -> list[Near]:
        new, found = self._memories[entry.number], []
        close = {number: cosine for number, cosine in self._nearest(entry).items() if cosine >= self._least}
        if unread := [number for number in close if number not in self._memories]:
            self._memories |= {number: _Memory(other) for number, other in self._reader.fetch(unread).items()}
        for number, cosine in close.items():
            old = self._memories.get(number)
            if old and (old.entry.origin == "user") == (entry.origin == "user") and old.written < new.written:
                standing_out = cosine - (self._crowd(entry) + self._crowd(old.entry)) / 2
                found.append(Near(old.entry.key, cosine, standing_out + _signs_of_change(old, new), (old, new)))
        return sorted(found, key=lambda near: (-near.promise, near.id))

    def _nearest(self, entry: Entry) -> dict[int, float]:
        if entry.number not in self._neighbours:
            vector = self._vectors.of([entry.key]).get(entry.key)
            found = [] if vector is None else self._reader.nearest(vector, _NEAREST)
            self._neighbours[entry.number] = {other: cosine for other, cosine in found if other != entry.number}
        return self._neighbours[entry.number]

    def _crowd(self, entry: Entry) -> float:
        """Some texts are close to everything. This is how close one is to its neighbours, apart from the first."""
        cosines = list(self._nearest(entry).values())[1 : _CROWD + 1]
        return (sum(cosines) + _USUAL * (_CROWD - len(cosines))) / _CROWD


def _signs_of_change(old: _Memory, new: _Memory) -> float:
    then, now = old.entry.time, new.entry.time
    apart = min(abs(now - then) / _WEEKS, 1) if then and now else 0
    return _APART * apart + _CHANGE * new.says_change
