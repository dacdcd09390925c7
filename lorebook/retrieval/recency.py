"""Time: a lift for the period that the query names, and otherwise only a nudge between near-equals."""

from collections.abc import Collection

from lorebook.retrieval.candidate import Candidate
from lorebook.retrieval.periods import asks_when, says_when
from lorebook.retrieval.query import Query
from lorebook.text.dates import clock_seconds

_DAY = 86400
_IN_PERIOD = 0.4
_LATEST = 0.3
_NUDGE = 0.1
_HALF_LIFE = 180 * _DAY
_SAYS_WHEN = 0.15


def add_time(candidates: Collection[Candidate], query: Query) -> None:
    dated = [(candidate, candidate.row.time) for candidate in candidates if candidate.row.time is not None]
    if query.period and not query.period.latest:
        start, end = query.period.bounds
        for candidate, time in dated:
            if start <= clock_seconds(time) < end:
                candidate.parts["time"] = _IN_PERIOD
    else:
        _add_recency(dated, query)
    if asks_when(query.text):
        for candidate in candidates:
            if says_when(candidate.row.body):
                candidate.parts["when"] = _SAYS_WHEN


def _add_recency(dated: list[tuple[Candidate, float]], query: Query) -> None:
    now = query.now.timestamp()
    for candidate, time in dated:
        # What is dated after the question is not recent. A day's slack covers time zones and clocks.
        if time < now + _DAY:
            weight = _LATEST * max(candidate.score, 0.0) if query.period else _NUDGE
            candidate.parts["time"] = weight * 0.5 ** (max(now - time, 0.0) / _HALF_LIFE)
