"""Fitting the ranker's weights to labelled queries, by a listwise loss."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lorebook.retrieval.meaning import Column
from lorebook.retrieval.ranker import ALL, Weights, conditions, score, shipped_weights

RULES = ("literal", "files", "stale", "record", "hearsay", "stub", "area", "time.period", "time.latest", "time.recent")
"""Features whose weights are promises of the manual, and are never fitted. Nor are the ranks of the fusion."""
_EXPECTED: Weights = {
    ALL: {
        **{"keyword": 1.0, "vector": 1.0, "late": 1.0, "scope": 0.3, "tag": 0.08, "link": 0.5, "when": 0.15},
        **{"thread": 0.25, "question": -0.05, "reply": 0.3, "context": 0.6},
    },
    "code": {"kind.test": -0.5, "kind.config": -0.2, "kind.side": -0.3, "intent.tests test": 0.8},
    "code, long": {"kind.test": -0.8, "kind.config": -0.8, "kind.side": -0.5},
    "commit": {"time.changed": 1.0, "path.changed": 0.3, "age.latest": -1.0},
    "document": {"time.release": 0.5, "age.latest": -1.0},
}
"""What a weight is held near. Labels are few, so a rare feature cannot learn its weight from them alone."""
_EVIDENCE = (
    "keyword.",
    "vector.place",
    "title.",
    "words.held",
    "words.adjacent",
    "literal.",
    "file.",
    "path.",
    "defines.",
    "graph.",
    "time.",
)
"""Signs that a piece of a repository answers. Each is expected to count a little, and none may count against it."""
_A_LITTLE = 0.1
_OWN_WEIGHTS = ("code", "document", "commit")
_OBSOLETE = 5.0  # An obsolete candidate counts as so many wrong ones.
_STEPS = 200
_SMALLEST = 0.005


@dataclass(frozen=True)
class Example:
    """One query's candidates."""

    family: str
    """Each family of sets counts the same, however many queries it has."""
    form: str
    features: dict[str, Column]
    kinds: dict[str, Column]
    rivals: Sequence[str]
    """For each candidate, a name. Of those with one name, such as a file's entries, only the best counts."""
    answers: Sequence[str]
    """For each candidate, the answer that it gives, or nothing. Each answer is wanted, from any that gives it."""
    obsolete: Sequence[bool]

    def scores(self, weights: Weights) -> Column:
        return score(self.features, self.kinds, self.form, weights).total


@dataclass(frozen=True)
class _Stage:
    conditions: Callable[[str, str], Iterable[str]]
    """The tables that are fitted, for a candidate's kind and its query's form."""
    sharpness: float
    """What scores are multiplied by in the softmax."""
    stiffness: float
    """How hard a weight is held near what is expected."""
    expected: Callable[[str, str], float]
    """The change to a table's weight for a feature."""
    evidence: tuple[str, ...]


def _expected(table: str, name: str) -> float:
    counts = name.startswith(_EVIDENCE if table in _OWN_WEIGHTS else "file." if table.endswith("long") else ())
    return _EXPECTED.get(table, {}).get(name, _A_LITTLE * counts)


_SHARED = _Stage(lambda kind, form: [ALL], 18, 0.15, lambda table, name: 0.0, ())
_OWN = _Stage(lambda kind, form: conditions(kind, form) if kind in _OWN_WEIGHTS else [], 4, 0.03, _expected, _EVIDENCE)


def fit(examples: Sequence[Example]) -> Weights:
    """First the weights for all entries, on records and rows. Then what code, documents and commits add to them.

    A table for which there are no examples stays as it is shipped.
    """
    shipped = shipped_weights()
    answered = [example for example in examples if any(example.answers)]
    plain = [example for example in answered if example.kinds.keys().isdisjoint(_OWN_WEIGHTS)]
    own = [example for example in answered if not example.kinds.keys().isdisjoint(_OWN_WEIGHTS)]
    start = {name: weight for name, weight in shipped[ALL].items() if _is_rule(name)} | dict(_EXPECTED[ALL])
    shared = _descend(plain, {ALL: start}, _SHARED) if plain else {ALL: shipped[ALL]}
    return _descend(own, shared, _OWN) if own else {**shipped, **shared}


def _is_rule(name: str) -> bool:
    return name in RULES or name.endswith(".rank")


def _descend(examples: Sequence[Example], start: Weights, stage: _Stage) -> Weights:
    """Adam, on a change to the weights that is held near what is expected."""
    names = sorted({name for e in examples for name in e.features if not _is_rule(name)})
    values = np.concatenate([_matrix(example, names) for example in examples])
    base = np.concatenate([example.scores(start) for example in examples])
    cases = [(kind, example.form) for example in examples for kind in _kinds(example)]
    blocks = {case: np.flatnonzero([case == other for other in cases]) for case in set(cases)}
    parts = [(rows, values[rows], list(stage.conditions(*case))) for case, rows in sorted(blocks.items())]
    tables = sorted({table for _, _, wanted in parts for table in wanted})
    change, first, second = np.zeros((3, len(tables), len(names)))
    expected = np.array([[stage.expected(table, name) for name in names] for table in tables])
    for row, table in zip(expected, tables, strict=True):  # A feature that a kind never has gets no weight there.
        row *= np.any([block.any(axis=0) for _, block, wanted in parts if table in wanted], axis=0)
    floor = np.array([0 if name.startswith(stage.evidence) else -np.inf for name in names])
    slope = _Loss(examples).slope
    for step in range(1, _STEPS + 1):
        scores, gradient = base.copy(), 2 * stage.stiffness * (change - expected)
        for rows, block, wanted in parts:
            scores[rows] += block @ change[list(map(tables.index, wanted))].sum(axis=0).astype(np.float32)
        pull = (slope(scores * stage.sharpness) * stage.sharpness).astype(np.float32)
        for rows, block, wanted in parts:
            gradient[list(map(tables.index, wanted))] += pull[rows] @ block
        first, second = 0.9 * first + 0.1 * gradient, 0.99 * second + 0.01 * gradient**2
        rate = 0.03 * (1 - step / (_STEPS + 1))
        change -= rate * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
        change = np.maximum(change, floor)
    fitted = {table: dict(weights) for table, weights in start.items()}
    for table, row in zip(tables, change.tolist(), strict=True):
        weights = fitted.setdefault(table, {})
        weights |= {
            n: round(weights.get(n, 0) + by, 3) for n, by in zip(names, row, strict=True) if abs(by) > _SMALLEST
        }
    return fitted


def _matrix(example: Example, names: Sequence[str]) -> NDArray[np.float32]:
    nothing = np.zeros(len(example.answers))
    return np.column_stack([example.features.get(name, nothing) for name in names]).astype(np.float32)


def _kinds(example: Example) -> list[str]:
    kinds = list(example.kinds)
    return [kinds[at] for at in np.argmax(list(example.kinds.values()), axis=0)]


def _numbered(keys: Iterable[object]) -> NDArray[np.int64]:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


class _Loss:
    """For each answer, minus the log of its share in a softmax over itself and the query's wrong candidates."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._query = np.array([at for at, example in enumerate(examples) for _ in example.answers])
        self._rival = _numbered((at, name) for at, example in enumerate(examples) for name in example.rivals)
        self._right = np.array([bool(answer) for example in examples for answer in example.answers])
        self._answer = _numbered((at, a) for at, example in enumerate(examples) for a in example.answers if a)
        self._asked = np.zeros(self._answer.max() + 1, np.int64)
        self._asked[self._answer] = self._query[self._right]
        self._harm = np.array([_OBSOLETE if old else 1.0 for example in examples for old in example.obsolete])
        sizes = Counter(example.family for example in examples)
        worth = np.array([1 / sizes[example.family] / len(sizes) for example in examples])
        self._worth = (worth / np.bincount(self._asked))[self._asked]

    def slope(self, scores: Column) -> Column:
        best = np.full(self._rival.max() + 1, -np.inf)
        np.maximum.at(best, self._rival, scores)
        top = np.full(self._query[-1] + 1, -np.inf)
        np.maximum.at(top, self._query, scores)
        mass = np.exp(scores - top[self._query]) * (scores == best[self._rival]) * self._harm + 1e-30
        wrong = np.bincount(self._query, mass * ~self._right)[self._asked]
        right = np.bincount(self._answer, mass[self._right])
        share = self._worth / (right + wrong)
        slope: Column = mass * np.bincount(self._asked, share)[self._query]
        slope[self._right] = -mass[self._right] * (share * wrong / right)[self._answer]
        return slope
