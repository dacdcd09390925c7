"""Measures of one ranking, as trec_eval defines them, and the comparison of two lists of such measures."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

DEPTH = 10
_RESAMPLES = 2_000
_FEWEST_PAIRS = 10  # Resampling fewer gives intervals that are far too narrow.


@dataclass(frozen=True)
class Scores:
    """Each is cut off at `DEPTH`."""

    ndcg: float
    recall: float
    mrr: float


def score(ranking: Sequence[str], relevant: Mapping[str, int]) -> Scores:
    """Score a ranking of distinct ids against the grades of the relevant ones."""
    gains = [relevant.get(entry, 0) for entry in ranking[:DEPTH]]
    ranks = [rank for rank, gain in enumerate(gains, 1) if gain]
    if not ranks:
        return Scores(0.0, 0.0, 0.0)
    ideal = sorted(relevant.values(), reverse=True)[:DEPTH]
    return Scores(_dcg(gains) / _dcg(ideal), len(ranks) / len(relevant), 1 / ranks[0])


def _dcg(gains: Iterable[int]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


def mean_scores(scores: Sequence[Scores]) -> Scores:
    return Scores(fmean(s.ndcg for s in scores), fmean(s.recall for s in scores), fmean(s.mrr for s in scores))


def percentile(values: Iterable[float], share: float) -> float:
    """The least value that `share` of them do not exceed."""
    ordered = sorted(values)
    return ordered[math.ceil(share * len(ordered)) - 1]


@dataclass(frozen=True)
class Difference:
    mean: float
    interval: tuple[float, float] | None
    """The mean's 95% confidence interval, where there are enough pairs for one."""
    better: int
    worse: int

    @property
    def significant(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]


def paired_difference(before: Sequence[float], after: Sequence[float]) -> Difference:
    """How a measure changed over the same queries."""
    changes = [new - old for old, new in zip(before, after, strict=True)]
    return Difference(
        mean=fmean(changes),
        interval=_bootstrap(changes) if len(changes) >= _FEWEST_PAIRS else None,
        better=sum(change > 0 for change in changes),
        worse=sum(change < 0 for change in changes),
    )


def _bootstrap(values: Sequence[float]) -> tuple[float, float]:
    import numpy as np

    sample, random = np.array(values), np.random.default_rng(0)  # Seeded, so that a report can be repeated.
    means = [float(random.choice(sample, len(sample)).mean()) for _ in range(_RESAMPLES)]
    return percentile(means, 0.025), percentile(means, 0.975)
