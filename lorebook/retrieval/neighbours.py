"""What a candidate gains from the candidates around it.

Each gain closes part of a gap to a better neighbour, so an entry is never lifted merely for having neighbours.
"""

import numpy as np

from lorebook.index.reader import Edge
from lorebook.retrieval.candidate import Candidate
from lorebook.retrieval.rescore import TokenMatches

_CONTEXT = 0.6
_REPLY = 0.3
_THREAD = 0.25
_LINK = 0.5
_QUESTION = -0.05


def add_neighbours(candidates: dict[int, Candidate], links: list[Edge], matches: TokenMatches, late: float) -> None:
    """`late` is the weight of late interaction in this query's scores."""
    own = {entry: candidate.score for entry, candidate in candidates.items()}
    _add_links(candidates, own, links)
    _add_threads(candidates, own)
    _add_context(candidates, matches, late)


def _add_links(candidates: dict[int, Candidate], own: dict[int, float], links: list[Edge]) -> None:
    """The query describes one entry, and the answer is in another that cites it."""
    for link in links:
        if link.target in candidates:
            parts = candidates[link.target].parts
            parts["link"] = max(parts.get("link", 0.0), _LINK * (own[link.source] - own[link.target]))


def _add_threads(candidates: dict[int, Candidate], own: dict[int, float]) -> None:
    """A thread keeps to its subject, and what follows a question answers it."""
    places = {(c.row.thread, c.row.position): c for c in candidates.values() if c.row.thread is not None}
    best: dict[int | None, float] = {}
    for (thread, _), candidate in places.items():
        best[thread] = max(best.get(thread, 0.0), own[candidate.row.id])
    for (thread, position), candidate in places.items():
        score = own[candidate.row.id]
        candidate.parts["thread"] = _THREAD * (best[thread] - score)
        if _asks(candidate):
            candidate.parts["question"] = _QUESTION
        if (before := places.get((thread, position - 1))) and _asks(before):
            candidate.parts["reply"] = _REPLY * max(own[before.row.id] - score, 0.0)


def _asks(candidate: Candidate) -> bool:
    return "?" in candidate.row.body[-100:]


def _add_context(candidates: dict[int, Candidate], matches: TokenMatches, late: float) -> None:
    """Text does not repeat what was just said, so an entry may borrow matches from the two before it."""
    rows = (candidates[entry].row for entry in matches.entries)
    places = {(row.thread, row.position): at for at, row in enumerate(rows) if row.thread is not None}
    if not places:
        return
    steps = [[places.get((thread, place - back), at) for back in (0, 1, 2)] for (thread, place), at in places.items()]
    cosines = matches.cosines[np.array(steps)]
    gains = (cosines.max(axis=1) - cosines[:, 0]) @ matches.weights
    for at, gain in zip(places.values(), gains.tolist(), strict=True):
        candidates[matches.entries[at]].parts["context"] = _CONTEXT * late * gain
