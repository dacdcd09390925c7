"""Time: a lift for the period that the query names, and otherwise only a nudge between near-equals."""

from collections.abc import Collection

from lorebook.retrieval.candidate import Candidate
from lorebook.retrieval.query import Query

_IN_PERIOD = 0.4
_LATEST = 0.3
_NUDGE = 0.03
_HALF_LIFE = 180 * 86400


def add_time(candidates: Collection[Candidate], query: Query) -> None:
    dated = [(candidate, candidate.row.time) for candidate in candidates if candidate.row.time is not None]
    if query.period and not query.period.latest:
        start, end = query.period.bounds
        for candidate, time in dated:
            if start <= time < end:
                candidate.parts["time"] = _IN_PERIOD
    elif dated:
        # Ages count from the newest candidate, so that a store keeps its order as it grows old.
        newest = min(max(time for _, time in dated), query.now.timestamp())
        for candidate, time in dated:
            weight = _LATEST * max(candidate.score, 0.0) if query.period else _NUDGE
            candidate.parts["time"] = weight * _HALF_LIFE / (_HALF_LIFE + abs(newest - time))
