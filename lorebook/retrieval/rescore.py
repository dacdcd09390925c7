"""Rescoring: the candidates' keyword, vector and late-interaction scores blended, with help from neighbours."""

from collections.abc import Sequence

import numpy as np

from lorebook.index.reader import Edge
from lorebook.retrieval.candidate import Candidate
from lorebook.retrieval.fusion import K
from lorebook.retrieval.late import best_matches
from lorebook.retrieval.vector import VectorSearch
from lorebook.text.embedder import Floats

_WEIGHTS = {"keyword": 0.15, "vector": 0.2, "late": 0.65}
_BORROWED = 0.6  # Of the difference, where a neighbour matches a query token better.
_NEIGHBOUR = 0.15
_THREAD = 0.2
_PASSAGES = 3


def compare(candidates: dict[int, Candidate], search: VectorSearch, weights: Floats | None) -> dict[int, Floats]:
    """Give each candidate its cosine and late score. Returns its best match for each of the query's tokens."""
    passages = search.passages(list(candidates))
    for entry, found in passages.items():
        candidates[entry].cosine, candidates[entry].passage, _ = found[0]
    tried = [(entry, number, vector) for entry, found in passages.items() for _, number, vector in found[:_PASSAGES]]
    if search.embedding.tokens is None or weights is None:
        return {}
    bits = search.cache.token_bits([vector for _, _, vector in tried])
    if not (tried := [passage for passage in tried if passage[2] in bits]):
        return {}
    matches = best_matches(search.embedding.tokens, [bits[vector] for _, _, vector in tried])
    best: dict[int, Floats] = {}
    for (entry, number, _), row, late in zip(tried, matches, (matches @ weights).tolist(), strict=True):
        candidate = candidates[entry]
        if candidate.late is None or late > candidate.late:
            candidate.late, candidate.passage, best[entry] = late, number, row
    return best


def score_by_rank(candidates: dict[int, Candidate]) -> None:
    """Without rescoring, the parts are the shares in the fusion, scaled so that two first places make 1."""
    for candidate in candidates.values():
        candidate.parts = {name: signal.share * (K + 1) / 2 for name, signal in candidate.signals.items()}


def rescore(
    candidates: dict[int, Candidate],
    matches: dict[int, Floats],
    weights: Floats,
    edges: list[Edge],
    off: frozenset[str],
) -> None:
    helped = dict(matches)
    for edge in edges:
        if edge.source in matches and edge.target in matches:
            own, theirs = matches[edge.source], matches[edge.target]
            helped[edge.source] = np.maximum(helped[edge.source], own + _BORROWED * (theirs - own))
    everyone = candidates.values()
    keyword = _spread([c.signals["keyword"].score if "keyword" in c.signals else 0.0 for c in everyone])
    columns = {
        "keyword": keyword,
        "vector": _spread([c.cosine for c in everyone]),
        "late": _spread([float(helped[entry] @ weights) if entry in helped else None for entry in candidates]),
    }
    for at, candidate in enumerate(everyone):
        # An entry that has no vectors yet is taken to do as well by them as it does by keyword.
        values = {name: keyword[at] if column[at] is None else column[at] for name, column in columns.items()}
        candidate.parts = {name: _WEIGHTS[name] * (value or 0.0) for name, value in values.items() if name not in off}
    if "graph" not in off:
        _add_neighbours(candidates, edges)


def _spread(values: Sequence[float | None]) -> list[float | None]:
    """Min-max scaling."""
    known = [value for value in values if value is not None]
    low, high = min(known, default=0.0), max(known, default=0.0)
    return [None if v is None else (v - low) / (high - low) if high > low else float(v > 0) for v in values]


def _add_neighbours(candidates: dict[int, Candidate], edges: list[Edge]) -> None:
    own = {entry: candidate.score for entry, candidate in candidates.items()}
    threads: dict[int | None, float] = {}
    for entry, candidate in candidates.items():
        threads[candidate.row.thread] = max(threads.get(candidate.row.thread, 0.0), own[entry])
    for entry, candidate in candidates.items():
        # An entry outside any thread is a thread of one.
        candidate.parts["thread"] = _THREAD * (
            own[entry] if candidate.row.thread is None else threads[candidate.row.thread]
        )
    for edge in edges:
        parts = candidates[edge.source].parts
        parts["neighbour"] = max(parts.get("neighbour", 0.0), _NEIGHBOUR * own[edge.target])
