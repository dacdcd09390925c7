"""Whether a hit is worth showing. Scaled scores make the best of nothing look perfect, so raw ones decide."""

import math
from typing import NamedTuple

from lorebook.embedding.profiles import Calibration
from lorebook.retrieval.candidate import Candidate
from lorebook.retrieval.query import Query
from lorebook.text.passages import passage_texts
from lorebook.text.terms import stem, words


class Levels(NamedTuple):
    """Of confidence."""

    weak: float
    """A hit under this is marked."""
    nothing: float
    """Unless some entry holds a word of the query or reaches this, there are no hits."""
    floor: float
    """An entry under this is left out, unless it holds a word of the query."""


def levels(entries: int, terms: int, scale: Calibration) -> Levels:
    """The more entries there are, the closer the best of them comes to any query by chance."""
    weak = min(scale.weak + scale.weak_growth * math.log10(max(entries / 10, 1)), scale.weak_ceiling)
    nothing = weak - scale.margins[min(max(terms, 1), len(scale.margins)) - 1]
    return Levels(weak, nothing, min(nothing, scale.floor))


def is_weak(candidate: Candidate, query: Query, levels: Levels) -> bool:
    if candidate.confidence is None:
        # Another model's cosines have no known scale, so all that can be said is that no entry has any of the words.
        return candidate.cosine is not None and not candidate.literal and not any(term.entries for term in query.terms)
    return candidate.confidence < levels.weak and candidate.literal < 0.5 and not _holds_every_term(candidate, query)


def _holds_every_term(candidate: Candidate, query: Query) -> bool:
    """In one passage, for a query of several words. One word may be there in another sense."""
    if len(query.terms) < 2 or "keyword" not in candidate.signals or not all(term.entries for term in query.terms):
        return False
    row = candidate.row
    passage = passage_texts(row.title, row.context, row.body)[candidate.passage or 0]
    if (lowered := passage.lower()).isascii() and not all(term.stem[:-1] in lowered for term in query.terms):
        return False  # Much quicker than stemming the passage.
    return {term.stem for term in query.terms} <= set(map(stem, words(passage)))


def worth_showing(candidates: dict[int, Candidate], levels: Levels) -> dict[int, Candidate]:
    """Those that hold a word of the query or are close in meaning, and those that the graph reached from them."""
    if not any(_stands_alone(candidate, levels.nothing) for candidate in candidates.values()):
        return {}
    kept = {entry for entry, candidate in candidates.items() if _stands_alone(candidate, levels.floor)}
    return {entry: c for entry, c in candidates.items() if entry in kept or (c.via and c.via.source in kept)}


def _stands_alone(candidate: Candidate, floor: float) -> bool:
    if "keyword" in candidate.signals or "files" in candidate.signals or candidate.literal:
        return True
    return candidate.confidence is None or candidate.confidence >= floor
