"""The ranker: a score is the weighted sum of a candidate's features, so that every score can be explained.

`weights.json` has a table for each condition, and `lorebook fit` writes it. `all` holds for every entry. A kind, such
as `code`, and a kind with the query's form, such as `code, long`, add to that.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from lorebook.retrieval.meaning import Column

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
ALL = "all"
Weights = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Scores:
    names: list[str]
    terms: Column
    """A row for each candidate, with what each of the named features added."""
    total: Column

    def parts(self, at: int) -> dict[str, float]:
        """The named parts of one candidate's score."""
        parts: dict[str, float] = {}
        for name, value in zip(self.names, self.terms[at].tolist(), strict=True):
            if value:
                part = name.partition(".")[0]
                parts[part] = parts.get(part, 0.0) + value
        return parts


@cache
def shipped_weights() -> Weights:
    return dict(json.loads(WEIGHTS_FILE.read_text("utf-8")))


def conditions(kind: str, form: str) -> tuple[str, str]:
    """Besides `all`."""
    return kind, f"{kind}, {form}"


def score(features: Mapping[str, Column], kinds: Mapping[str, Column], form: str, weights: Weights) -> Scores:
    """`kinds` says which candidates have each kind. A feature that has no weight adds nothing."""

    def row(condition: str) -> Column:
        table = weights.get(condition, {})
        return np.array([table.get(name, 0.0) for name in names])

    names, values = list(features), np.column_stack(list(features.values()))
    terms = values * row(ALL)
    if fitted := [kind for kind in kinds if kind in weights]:
        inside = sum(kinds[kind] for kind in fitted) > 0
        plain = terms[inside].sum(axis=1).max()
        terms += values * sum(np.outer(kinds[kind], sum(map(row, conditions(kind, form)))) for kind in fitted)
        # Code and documents gain from features that a memory cannot have. So that they cannot bury one, their
        # scores are scaled until the best of them is what it would have been without their own weights.
        if 0 < plain < (best := terms[inside].sum(axis=1).max()):
            terms[inside] *= plain / best
    return Scores(names, terms, terms.sum(axis=1))
