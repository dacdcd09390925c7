"""Reciprocal rank fusion."""

from lorebook.retrieval.candidate import Ranking, Signal

K = 10


class Fusion:
    def __init__(self) -> None:
        self.rankings: dict[str, Ranking] = {}
        self.scores: dict[int, float] = {}
        """For each entry, the sum of its shares."""
        self._places: dict[str, dict[int, tuple[int, float, float]]] = {}

    def add(self, name: str, ranking: Ranking, weight: float = 1.0) -> None:
        """Equal scores share a rank."""
        self.rankings[name] = ranking
        places = self._places[name] = {}
        scores, rank, previous = self.scores, 0, None
        for place, (entry, score) in enumerate(ranking, 1):
            if score != previous:
                rank, previous = place, score
            share = weight / (K + rank)
            places[entry] = rank, score, share
            scores[entry] = scores.get(entry, 0.0) + share

    def order(self) -> list[int]:
        """Every entry that some signal ranked, best first."""
        return sorted(self.scores, key=self.scores.__getitem__, reverse=True)

    def signals(self, entry: int) -> dict[str, Signal]:
        return {name: Signal(*place) for name, places in self._places.items() if (place := places.get(entry))}
