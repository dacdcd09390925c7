"""Whether a hit is worth showing. Scaled scores make the best of nothing look perfect, so raw ones decide."""

import math
from typing import NamedTuple

from lorebook.retrieval.candidate import Candidate

_FLOOR = 0.17
_MARGINS = (0.16, 0.11, 0.09)  # Under `weak`, for one, two and more terms: right answers to short queries score low.


class Levels(NamedTuple):
    """Of confidence."""

    weak: float
    """A hit under this is marked."""
    nothing: float
    """Unless some entry holds a word of the query or reaches this, there are no hits."""


def levels(entries: int, terms: int) -> Levels:
    """The more entries there are, the closer the best of them comes to any query by chance."""
    weak = min(0.22 + 0.05 * math.log10(max(entries, 10)), 0.4)
    return Levels(weak, weak - _MARGINS[min(max(terms, 1), len(_MARGINS)) - 1])


def is_weak(candidate: Candidate, levels: Levels) -> bool:
    return candidate.confidence is not None and candidate.confidence < levels.weak and candidate.literal < 0.5


def worth_showing(candidates: dict[int, Candidate], levels: Levels) -> dict[int, Candidate]:
    """Those that hold a word of the query or are close in meaning, and those that the graph reached from them."""
    if not any(_stands_alone(candidate, levels.nothing) for candidate in candidates.values()):
        return {}
    floor = min(levels.nothing, _FLOOR)
    kept = {entry for entry, candidate in candidates.items() if _stands_alone(candidate, floor)}
    return {entry: c for entry, c in candidates.items() if entry in kept or (c.via and c.via.source in kept)}


def _stands_alone(candidate: Candidate, floor: float) -> bool:
    if "keyword" in candidate.signals or "files" in candidate.signals or candidate.literal:
        return True
    return candidate.confidence is None or candidate.confidence >= floor
