"""The graph signal: entries one step from the best hits, by a link, by adjacency or by a shared topic."""

import math
from collections import defaultdict
from dataclasses import dataclass

from lorebook.index.interface import Edge, Reader

# Topics are nodes, and one that many entries share says little about any two of them.
_MOST_MEMBERS = 12
_TOPIC_WEIGHT = 0.5


@dataclass(frozen=True)
class Reached:
    entry: int
    score: float
    via: Edge
    """The step that contributed most."""


def strength(edge: Edge, entries: int) -> float:
    """1 for a link or adjacency; less for two steps, and for a topic by its rarity."""
    if edge.kind != "topic":
        return 0.5 if edge.kind == "next but one" else 1.0
    return 0.0 if edge.members > max(2, entries / 4) else _TOPIC_WEIGHT / math.log2(edge.members)


def expand(reader: Reader, seeds: dict[int, float]) -> list[Reached]:
    """The neighbours of weighted seeds, best first."""
    pairs: dict[tuple[int, int], float] = defaultdict(float)
    best: dict[int, tuple[float, Edge]] = {}
    for edge in reader.neighbours(list(seeds), _MOST_MEMBERS):
        if weight := strength(edge, reader.size):
            pair = pairs[edge.source, edge.target] = min(1.0, pairs[edge.source, edge.target] + weight)
            if (score := pair * seeds[edge.source]) > best.get(edge.target, (0.0,))[0]:
                best[edge.target] = (score, edge)
    return sorted((Reached(entry, *found) for entry, found in best.items()), key=lambda reached: -reached.score)
