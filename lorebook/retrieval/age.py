"""What a reader must know about the age of memories: which has a newer one beside it, and what each replaced.

Similarity cannot tell "replaces" from "is also true". So a newer memory on the same subject follows the older one
closely, and passes it only where it answers about as well.
"""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lorebook.caching import cached_property
from lorebook.embedding.profiles import Calibration
from lorebook.index.interface import Vectors
from lorebook.index.lineage import Lineage
from lorebook.model.record import Record
from lorebook.model.temporary import reads_as_temporary
from lorebook.retrieval.pipeline import Ranked
from lorebook.retrieval.ranker import Scores
from lorebook.retrieval.results import Hit
from lorebook.store.history import both_hold, read_history
from lorebook.text.wording import says_change
from lorebook.view import View

_FIELD = 20
"""How many of the best memories are compared with each other."""
_LEADERS = 2
"""How many of the best memories draw their newer neighbour up to them."""
_BESIDE = 0.4
_AS_WELL = 0.72
_SAYING_SO = 0.87
"""Shares of the older memory's score: from the first, a newer one is shown beside it. From the second it goes
before it if it is nearly the same sentence, and from the third if it speaks of a change."""
_SITTING = timedelta(days=1)  # What was written in one sitting mostly belongs together.
_STEP = 0.001


class _Newer(NamedTuple):
    at: int
    """Its place in the pool."""
    record: Record
    passes: bool
    """It goes before the older one."""


class Ages:
    """For one search."""

    def __init__(self, view: View, ranked: Ranked, vectors: Vectors | None, calibration: Calibration) -> None:
        self._view, self._scale, self._pool = view, calibration, ranked.pool
        self._newer: dict[int, _Newer] = {}
        self._lineage: Lineage | None = None
        if vectors and self._pool.inquiry.uses("time"):
            self._find_newer(ranked, vectors)
        # A question about a period wants what held then.
        period = self._pool.inquiry.query.period
        self.ranked = self._lifted(ranked) if self._newer and (not period or period.latest) else ranked

    def hits(self) -> tuple[Hit, ...]:
        return tuple(map(self._dated, self.ranked.hits()))

    def _dated(self, hit: Hit) -> Hit:
        if hit.kind != "memory":
            return hit
        newer, now = self._newer.get(self._pool.places[hit.entry.number]), self._pool.inquiry.query.now
        return replace(hit, newer=newer.record if newer else None, asked_at=now, replaced=self._replaced(hit))

    def _replaced(self, hit: Hit) -> tuple[Record, ...]:
        if not ((inherited := hit.entry.inherited) and (record := hit.record)):
            return ()
        self._lineage = self._lineage or Lineage(self._view.index)
        earlier = self._lineage.predecessors(record)
        if 0 <= (matched := (hit.passage or 0) - len(hit.entry.passages()) + len(inherited)) < len(earlier):
            earlier.insert(0, earlier.pop(matched))
        # A later repeat that was folded into it was not replaced.
        later = {old.id for old in earlier if old.created and record.created and old.created > record.created}
        return tuple(old for old in earlier if old.id in record.linked("supersedes") or old.id not in later)

    def _find_newer(self, ranked: Ranked, vectors: Vectors) -> None:
        entries, totals = self._pool.entries, ranked.scores.total
        best = [at for at in ranked.order if entries[at].kind == "memory"][:_FIELD]
        known = vectors.of([entries[at].key for at in best]) if best[1:] else {}
        if len(places := [at for at in best if entries[at].key in known]) < 2:
            return
        matrix = np.array([known[entries[at].key] for at in places])
        cosines = np.vecdot(matrix[:, None], matrix)
        for row, old in enumerate(places[: max(self._pool.inquiry.request.limit, _LEADERS)]):
            least = self._scale.same_subject if row < _LEADERS else self._scale.close_subject
            for column in np.argsort(-cosines[row], kind="stable").tolist():
                if (cosine := cosines.item(row, column)) < least:
                    break
                new, alike = places[column], cosine >= self._scale.close_subject
                if new == old or not ((earlier := entries[old].record()) and (later := entries[new].record())):
                    continue
                share, gap = totals[new] / max(totals[old], _STEP), _gap(earlier, later)
                akin = share >= _BESIDE and gap > _SITTING and entries[old].type == entries[new].type
                same_store = (entries[old].origin == "user") == (entries[new].origin == "user")
                same_store &= entries[old].repository == entries[new].repository
                if gap and (alike or akin) and same_store and self._may_overtake(later, earlier):
                    needed = _AS_WELL if alike else _SAYING_SO if says_change(entries[new].body) else np.inf
                    passes = share >= needed and gap > _SITTING and not self._pool.stale[new]
                    self._newer[old] = _Newer(new, later, bool(passes))
                    break

    def _may_overtake(self, new: Record, old: Record) -> bool:
        if reads_as_temporary(new) or set(new.linked("from_task")) & set(old.linked("from_task")):
            return False
        if any(a and b and a != b for a, b in ((old.scope, new.scope), (old.board, new.board))):
            return False
        return not any(both_hold(read_history(store, old.id), old, new) for store in self._stores)

    @cached_property
    def _stores(self) -> list[Path]:
        return [origin.store for origin in self._view.project.origins()]

    def _lifted(self, ranked: Ranked) -> Ranked:
        entries, scores = self._pool.entries, ranked.scores
        total = scores.total.copy()
        for old in [at for at in ranked.order if entries[at].kind == "memory"][:_LEADERS]:
            if newer := self._newer.get(old):
                total[newer.at] = max(total[newer.at], scores.total[old] + (_STEP if newer.passes else -_STEP))
        order = sorted(ranked.order, key=lambda at: -round(total.item(at), 6))
        terms = np.column_stack((scores.terms, total - scores.total))
        return replace(ranked, scores=Scores([*scores.names, "newer"], terms, total), order=order)


def _gap(old: Record, new: Record) -> timedelta:
    """How long after the one was last known to hold the other was written; nothing if it was not."""
    written = new.event_at or new.created
    return max(written - old.as_of, timedelta()) if written and old.as_of else timedelta()
