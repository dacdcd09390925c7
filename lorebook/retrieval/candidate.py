"""An entry on its way through the pipeline, with what each stage found out about it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from lorebook.index.reader import Edge, Row

Ranking = list[tuple[int, float]]
"""Entries with their scores in one signal, best first."""


class Signal(NamedTuple):
    """An entry's place in one ranking."""

    rank: int
    score: float
    share: float
    """What that rank added to its fused score."""


@dataclass(slots=True)
class Candidate:
    row: Row
    signals: dict[str, Signal]
    parts: dict[str, float] = field(default_factory=dict)
    """Named terms whose sum is the score."""
    cosine: float | None = None
    late: float | None = None
    """Both None until the entry has vectors."""
    passage: int | None = None
    """The number of the passage that fits the query best."""
    literal: float = 0.0
    """The share of the query that it holds word for word."""
    via: Edge | None = None
    stale: bool = False

    @property
    def score(self) -> float:
        return sum(self.parts.values())

    @property
    def confidence(self) -> float | None:
        """How close it is in meaning, on a scale that does not depend on the other candidates."""
        return None if self.cosine is None or self.late is None else (self.cosine + self.late) / 2
