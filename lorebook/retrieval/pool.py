"""The candidates of one search, with the measurements that several features share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lorebook.caching import cached_property
from lorebook.model.entry import Entry
from lorebook.retrieval.inquiry import Inquiry
from lorebook.retrieval.meaning import Closeness, Column
from lorebook.retrieval.retrievers import K, Retrieved
from lorebook.text.dates import clock_seconds

_LEAST_VECTOR = 0.2
_MOST_VECTOR = 0.9
_KEYWORD = 0.1  # Of what the vector leaves. Late interaction has the rest.
_RUNNER_UP = 20
_FEW = 0.3  # The flatness assumed where there are too few matches to measure it.


class Found(NamedTuple):
    """Each candidate's place in one retriever's ranking. All three are 0 for one that it did not find."""

    rank: Column
    score: Column
    share: Column


@dataclass
class Pool:
    inquiry: Inquiry
    retrieved: Retrieved
    entries: list[Entry]
    closeness: Closeness
    stale: Sequence[bool]
    _found: dict[str, Found] = field(default_factory=dict)

    def column(self, value: Callable[[Entry], float]) -> Column:
        return np.fromiter(map(value, self.entries), np.float64, len(self.entries))

    @cached_property
    def places(self) -> dict[int, int]:
        """Each entry's place in the pool, by its number."""
        return {entry.number: at for at, entry in enumerate(self.entries)}

    @cached_property
    def kinds(self) -> dict[str, Column]:
        """For each kind that is in the pool, 1 where an entry has it."""
        kinds = np.array([entry.kind for entry in self.entries])
        return {kind: (kinds == kind).astype(float) for kind in dict.fromkeys(entry.kind for entry in self.entries)}

    @cached_property
    def times(self) -> Column:
        """In seconds on the user's clock. NaN where an entry has no date."""
        return self.column(lambda entry: clock_seconds(entry.time.timestamp()) if entry.time else np.nan)

    def found_by(self, retriever: str) -> Found:
        if retriever not in self._found:
            self._found[retriever] = Found(*np.reshape(self.retrieved.fusion.places(retriever, self.places), (-1, 3)).T)
        return self._found[retriever]

    @cached_property
    def weights(self) -> dict[str, float]:
        """Each stem's share of the query, by its rarity. One that no entry holds has a share too."""
        terms = self.inquiry.query.terms
        total = sum(term.idf for term in terms)
        return {term.stem: term.idf / total for term in terms}

    def holding(self, phrases: Sequence[str]) -> Column:
        """A row for each entry, with 1 for each of the lower-case phrases that its start holds."""
        held = [phrase in text for text in self._texts for phrase in phrases]
        return np.array(held, float).reshape(-1, len(phrases))

    @cached_property
    def _texts(self) -> list[str]:
        labels = (entry.labels if entry.kind == "document" else "" for entry in self.entries)
        return [
            f"{e.title} {own} {e.context} {e.body[:4000]}".lower() for e, own in zip(self.entries, labels, strict=True)
        ]

    @cached_property
    def literal(self) -> Column:
        """The share of the query that each entry holds word for word. A file whose changes are asked for is no text."""
        query = self.inquiry.query
        if not (query.literals and self.inquiry.uses("keyword")) or self.latest.any():
            return np.zeros(len(self.entries))
        return self.column(query.literal_share)

    @cached_property
    def latest(self) -> Column:
        """Above 0 for what a question about the latest changes asks for, whatever its words. The newest has 1."""
        query = self.inquiry.query
        if not (query.period and query.period.latest and self.inquiry.uses("time")):
            return np.zeros(len(self.entries))
        if self.inquiry.named_files:
            places = {commit.number: at for at, commit in enumerate(self.inquiry.recent_commits)}
            return self.column(lambda entry: query.intent == "change" and 0.6 ** places.get(entry.number, np.inf))
        return self.column(lambda entry: entry.status == "latest" and query.asks_for_release)

    @property
    def rescored(self) -> bool:
        """Whether matches are judged token by token. If not, the ranks of the fusion stand in."""
        return self.inquiry.uses("rescore") and bool(self.closeness.weights.size)

    @cached_property
    def mix(self) -> dict[str, float]:
        """The weights of `keyword`, `vector` and `late`, scaled so that the best match has 1."""
        keyword = [score for _, score in self.retrieved.fusion.rankings.get("keyword", [])]
        weights = signal_weights(keyword, self.inquiry.request.off)
        best = (self._raw @ list(weights.values())).max() or 1
        return {name: weight / best for name, weight in weights.items()}

    @cached_property
    def _raw(self) -> Column:
        keyword = self.found_by("keyword").score
        scores = np.column_stack((keyword / (keyword.max() or 1), self.closeness.cosine, self.closeness.late)).clip(0)
        # An entry that has no vectors yet is taken to stand as high by them as it does by keyword.
        return np.where(np.isnan(scores), scores[:, :1] * np.fmax.reduce(scores), scores)

    @cached_property
    def matches(self) -> dict[str, Column]:
        """How well each entry's own text matches the query, in parts."""
        if self.rescored:
            return {name: column * weight for (name, weight), column in zip(self.mix.items(), self._raw.T, strict=True)}
        # Two first places make 1.
        return {
            f"{name}.rank": self.found_by(name).share * (K + 1) / 2
            for name, ranking in self.retrieved.fusion.rankings.items()
            if ranking
        }

    @cached_property
    def match(self) -> Column:
        return sum(self.matches.values(), np.zeros(len(self.entries)))


def signal_weights(keyword: Sequence[float], off: frozenset[str]) -> dict[str, float]:
    """Where BM25 singles out a few entries, the words decide; where it cannot tell them apart, the meaning does."""
    if len(keyword) > _RUNNER_UP:
        flatness = keyword[_RUNNER_UP] / keyword[0]
    else:
        flatness = _FEW if keyword or "keyword" in off else 1.0
    vector = 0.0 if "vector" in off else _LEAST_VECTOR + (_MOST_VECTOR - _LEAST_VECTOR) * flatness
    return {"keyword": (1 - vector) * _KEYWORD, "vector": vector, "late": (1 - vector) * (1 - _KEYWORD)}
