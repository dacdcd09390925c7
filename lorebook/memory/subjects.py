"""Finding the earlier memories on the subject of a memory. Whether it replaces them is for its writer to say."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cache
from typing import NamedTuple

from lorebook.embedding.profiles import Calibration
from lorebook.index.interface import Reader, Vectors
from lorebook.model.entry import Entry
from lorebook.model.filter import Filter
from lorebook.text.passages import PASSAGE_CHARACTERS
from lorebook.text.terms import STOP_WORDS, stem, words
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
    shared: float
    """The share of their words that both have."""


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
        earlier = _finder(reader.within(Filter(kinds=["memory"])), vectors, model.profile.calibration)
        return {entry.key: earlier(entry) for entry in entries}

    return index.read(find, model.profile.space)


def _finder(memories: Reader, vectors: Vectors, scale: Calibration) -> Callable[[Entry], list[Near]]:
    @cache
    def nearest(key: str, number: int) -> dict[int, float]:
        found = [] if (vector := vectors.of(key)) is None else memories.nearest(vector, _NEAREST)
        return {other: cosine for other, cosine in found if other != number}

    def crowd(entry: Entry) -> float:
        """Some texts are close to everything. This is how close one is to its neighbours, apart from the first."""
        cosines = list(nearest(entry.key, entry.number).values())[1 : _CROWD + 1]
        return (sum(cosines) + _USUAL * (_CROWD - len(cosines))) / _CROWD

    def earlier(new: Entry) -> list[Near]:
        close = {
            n: c for n, c in nearest(new.key, new.number).items() if c >= min(scale.near_subject, scale.same_meaning)
        }
        found = []
        for number, old in memories.fetch(list(close)).items():
            if (old.origin == "user") == (new.origin == "user") and _written(old) < _written(new):
                standing_out = close[number] - (crowd(new) + crowd(old)) / 2
                found.append(Near(old.key, close[number], standing_out + _signs_of_change(old, new), _shared(old, new)))
        return sorted(found, key=lambda near: (-near.promise, near.id))

    return earlier


def _signs_of_change(old: Entry, new: Entry) -> float:
    apart = min(abs(new.time - old.time) / _WEEKS, 1) if old.time and new.time else 0
    return _APART * apart + _CHANGE * says_change(new.body)


def _shared(old: Entry, new: Entry) -> float:
    texts = (entry.body[:PASSAGE_CHARACTERS].lower() for entry in (old, new))
    ours, theirs = ({stem(word) for word in words(text) if word not in STOP_WORDS} for text in texts)
    return len(ours & theirs) / (len(ours | theirs) or 1)


def _written(entry: Entry) -> tuple[float, str]:
    record = entry.record()
    return record.created.timestamp() if record and record.created else 0, entry.key
