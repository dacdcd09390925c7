"""The ranker: a score is the weighted sum of a candidate's features, so that every score can be explained."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from lorebook.retrieval.meaning import Column
from lorebook.retrieval.pool import Pool

WEIGHTS_FILE = Path(__file__).with_name("weights.json")


@dataclass(frozen=True)
class Scores:
    total: Column
    terms: dict[str, Column]
    """What each feature added."""

    def parts(self, at: int) -> dict[str, float]:
        """The named parts of one candidate's score."""
        parts: dict[str, float] = {}
        for name, column in self.terms.items():
            if value := column.item(at):
                part = name.partition(".")[0]
                parts[part] = parts.get(part, 0.0) + value
        return parts


@cache
def shipped_weights() -> dict[str, float]:
    return dict(json.loads(WEIGHTS_FILE.read_text("utf-8")))


def score(pool: Pool, features: Mapping[str, Column], weights: Mapping[str, float]) -> Scores:
    """A feature that has no weight adds nothing."""
    terms = {name: column * weights[name] for name, column in features.items() if name in weights}
    return Scores(sum(terms.values(), np.zeros(len(pool.entries))), terms)
