"""Reciprocal rank fusion."""

from lorebook.retrieval.candidate import Ranking, Signal

K = 10


def fuse(rankings: dict[str, Ranking]) -> dict[int, dict[str, Signal]]:
    """Every entry's place in each ranking, ordered by the sum of their shares. Equal scores share a rank."""
    fused: dict[int, dict[str, Signal]] = {}
    for name, ranking in rankings.items():
        rank, previous = 0, None
        for place, (entry, score) in enumerate(ranking, 1):
            rank, previous = rank if score == previous else place, score
            fused.setdefault(entry, {})[name] = Signal(rank, score, 1 / (K + rank))
    return dict(sorted(fused.items(), key=lambda item: -fused_score(item[1])))


def fused_score(signals: dict[str, Signal]) -> float:
    return sum([signal.share for signal in signals.values()])
