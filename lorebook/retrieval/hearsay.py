"""Conversations are ranked by themselves and then slotted in, so that having them changes no other hit's score."""

import math
from dataclasses import replace

from lorebook.retrieval.ranker import ALL, shipped_weights
from lorebook.retrieval.results import Hit, Results

_LEADERS = 3


def with_conversations(written: Results, spoken: Results, limit: int) -> Results:
    """One list. A passage gets ahead only by matching much better, and never of a strong hit among the first few."""
    if not (written.hits and spoken.hits):
        return spoken if spoken.hits else written
    # The best hit of any ranking scores about 1 however poor it is, so the passages are put on the others' scale.
    scale = _worth_of_a_point(spoken) / _worth_of_a_point(written)
    cost = shipped_weights()[ALL]["hearsay"] * max(written[0].score, 1.0)
    ceiling = min((hit.score - 0.001 for hit in written[:_LEADERS] if not hit.weak), default=math.inf)
    cost = min(cost, ceiling - spoken[0].score * scale)

    def rescored(hit: Hit) -> Hit:
        parts = {name: value * scale for name, value in hit.parts.items()} | {"hearsay": cost}
        return replace(hit, score=sum(parts.values()), parts=parts, also=tuple(map(rescored, hit.also)))

    hits, waiting = list[Hit](), [rescored(hit) for hit in spoken]
    for hit in written:
        while waiting and waiting[0].score > hit.score:
            hits.append(waiting.pop(0))
        hits.append(hit)
    # The reading of the query that is shown is the one that found the first hit.
    shown = written if hits[0] is written[0] else spoken
    return replace(shown, hits=(*hits, *waiting)[:limit])


def _worth_of_a_point(results: Results) -> float:
    return max(results.absolute()[0].score, 1e-6) / max(results[0].score, 1e-6)
