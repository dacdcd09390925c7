"""Rescoring: keyword, vector and late-interaction scores, blended by how far this query's words can be trusted."""

from dataclasses import dataclass

import numpy as np

from lorebook.embedding.embedder import Floats
from lorebook.retrieval.candidate import Candidate, Ranking
from lorebook.retrieval.fusion import K
from lorebook.retrieval.late import QueryTokens
from lorebook.retrieval.vector import VectorSearch

_LEAST_VECTOR = 0.2
_MOST_VECTOR = 0.9
_KEYWORD = 0.1  # Of what the vector leaves. Late interaction has the rest.
_RUNNER_UP = 20
_FEW = 0.3  # The flatness assumed where there are too few matches to measure it.
_PASSAGES = 3
_QUERY_TOKENS = 32
WeightedTokens = tuple[QueryTokens, Floats]


@dataclass(frozen=True)
class TokenMatches:
    """How well each candidate that has vectors matches each token of the query."""

    entries: list[int]
    cosines: Floats
    """A row for each of `entries`, a column for each token."""
    weights: Floats
    """Of the tokens. They add up to 1."""


def weighted_tokens(tokens: Floats, weights: Floats) -> WeightedTokens:
    """The query's heaviest tokens, with weights that add up to 1."""
    heaviest = np.argsort(-weights, kind="stable")[:_QUERY_TOKENS]
    return QueryTokens(tokens[heaviest]), weights[heaviest] / weights[heaviest].sum()


def compare(
    candidates: dict[int, Candidate], search: VectorSearch, asked: WeightedTokens | None
) -> TokenMatches | None:
    """Give each candidate its cosine, its late score and its best passage."""
    tried = []
    for entry, passages in search.passages(list(candidates)).items():
        candidates[entry].cosine, candidates[entry].passage, _ = passages[0]
        tried += [(entry, number, vector) for _, number, vector in passages[:_PASSAGES]]
    bits = search.cache.token_bits([vector for _, _, vector in tried])
    if asked is None or not (tried := [passage for passage in tried if passage[2] in bits]):
        return None
    tokens, weights = asked
    cosines = tokens.best_matches([bits[vector] for _, _, vector in tried])
    best: dict[int, int] = {}
    for row, ((entry, number, _), late) in enumerate(zip(tried, (cosines @ weights).tolist(), strict=True)):
        candidate = candidates[entry]
        if candidate.late is None or late > candidate.late:
            candidate.late, candidate.passage, best[entry] = late, number, row
    return TokenMatches(list(best), cosines[list(best.values())], weights)


def score_by_rank(candidates: dict[int, Candidate]) -> None:
    """Without rescoring, the parts are the shares in the fusion, scaled so that two first places make 1."""
    for candidate in candidates.values():
        candidate.parts = {name: signal.share * (K + 1) / 2 for name, signal in candidate.signals.items()}


def signal_weights(keyword: Ranking, off: frozenset[str]) -> dict[str, float]:
    """Where BM25 singles out a few entries, the words decide; where it cannot tell them apart, the meaning does."""
    if len(keyword) > _RUNNER_UP:
        flatness = keyword[_RUNNER_UP][1] / keyword[0][1]
    else:
        flatness = _FEW if keyword or "keyword" in off else 1.0
    vector = 0.0 if "vector" in off else _LEAST_VECTOR + (_MOST_VECTOR - _LEAST_VECTOR) * flatness
    return {"keyword": (1 - vector) * _KEYWORD, "vector": vector, "late": (1 - vector) * (1 - _KEYWORD)}


def blend(candidates: dict[int, Candidate], weights: dict[str, float]) -> dict[str, float]:
    """Give each candidate its first three parts, scaled so that the best has 1. Returns the weights, scaled alike."""
    rows = [
        (c.signals["keyword"].score if "keyword" in c.signals else 0.0, c.cosine, c.late) for c in candidates.values()
    ]
    scores = np.array(rows, np.float64).clip(0)
    scores[:, 0] /= scores[:, 0].max() or 1
    # An entry that has no vectors yet is taken to stand as high by them as it does by keyword.
    scores = np.where(np.isnan(scores), scores[:, :1] * np.nanmax(scores, axis=0), scores)
    scaled = np.array(list(weights.values()))
    scaled /= (scores @ scaled).max() or 1
    for candidate, parts in zip(candidates.values(), (scores * scaled).tolist(), strict=True):
        candidate.parts = dict(zip(weights, parts, strict=True))
    return dict(zip(weights, scaled.tolist(), strict=True))
