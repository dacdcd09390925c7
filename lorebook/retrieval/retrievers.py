"""Retrievers propose candidates, each by one kind of evidence. Reciprocal rank fusion decides which go on."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from lorebook.graph.expansion import expand
from lorebook.index.interface import Edge, Ranking, Reader
from lorebook.model.entry import RECORD_KINDS
from lorebook.model.filter import Filter
from lorebook.retrieval.meaning import Meaning
from lorebook.retrieval.query import Query
from lorebook.retrieval.request import Request

K = 10
DEPTH = 100
CANDIDATES = 50
_RESERVED = 10
_SEEDS = 20
_NEIGHBOURS = 40


class Signal(NamedTuple):
    """An entry's place in one retriever's ranking."""

    rank: int
    score: float
    share: float
    """What that rank added to its fused score."""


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
        """Every entry that some retriever ranked, best first."""
        return sorted(self.scores, key=self.scores.__getitem__, reverse=True)

    def signals(self, entry: int) -> dict[str, Signal]:
        return {name: Signal(*place) for name, places in self._places.items() if (place := places.get(entry))}


class Stopwatch:
    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.laps[stage] = self.laps.get(stage, 0.0) + (now - self._last) * 1000
        self._last = now


@dataclass
class Inquiry:
    """What every stage knows about one search."""

    request: Request
    query: Query
    everything: Reader
    meaning: Meaning | None
    """None without a model."""
    watch: Stopwatch = field(default_factory=Stopwatch)

    @cached_property
    def reader(self) -> Reader:
        """The entries that pass the request's filter."""
        return self.everything.within(self.request.filter)

    @property
    def depth(self) -> int:
        return max(DEPTH, self.request.limit)

    def uses(self, stage: str) -> bool:
        return stage not in self.request.off

    @cached_property
    def records_compete(self) -> bool:
        """Whether the index has both records and entries of sources."""
        return 0 < self.everything.within(Filter(kinds=RECORD_KINDS)).count() < self.everything.size

    def best_of(self, part: Reader, count: int) -> Ranking:
        """The best few of a part of the index, by vector if possible."""
        if self.meaning and self.uses("vector"):
            return part.nearest(self.meaning.vector, count)
        return part.keyword(self.query.words, count)


class Proposal(NamedTuple):
    ranking: Ranking
    reserved: list[int] = []  # noqa: RUF012 (never changed)
    """Entries that become candidates whatever their fused rank."""
    weight: float = 1.0
    via: dict[int, Edge] = {}  # noqa: RUF012
    """The step in the graph that brought each."""


@dataclass(frozen=True)
class Retrieved:
    fusion: Fusion
    candidates: list[int]
    via: dict[int, Edge]


def _all_of(ranking: Ranking) -> Proposal:
    return Proposal(ranking, [entry for entry, _ in ranking])


def _keyword(inquiry: Inquiry, fusion: Fusion) -> Proposal:
    return Proposal(inquiry.reader.keyword(inquiry.query.words, inquiry.depth))


def _literal(inquiry: Inquiry, fusion: Fusion) -> Proposal:
    """Entries with the words of a literal in a row. A feature tells which have it exactly."""
    return _all_of(inquiry.reader.phrases([literal.words for literal in inquiry.query.literals], 2 * _RESERVED))


def _files(inquiry: Inquiry, fusion: Fusion) -> Proposal | None:
    """Entries that are anchored in the files that the request names."""
    if not inquiry.request.files:
        return None
    anchored = inquiry.reader.within(Filter(files=inquiry.request.files))
    best = inquiry.best_of(anchored, CANDIDATES) if anchored.count() > CANDIDATES else []
    return _all_of(best or [(entry, 1.0) for entry in anchored.numbers()[-CANDIDATES:]])


def _period(inquiry: Inquiry, fusion: Fusion) -> Proposal | None:
    if (period := inquiry.query.period) is None:
        return None
    if period.latest:
        dated = inquiry.reader.newest(0.1, _RESERVED, inquiry.query.now.timestamp())
    else:
        dated = inquiry.reader.within(period.filter)
    return Proposal(inquiry.best_of(dated, 2 * _RESERVED))


def _graph(inquiry: Inquiry, fusion: Fusion) -> Proposal:
    """At half weight, so that a neighbour cannot tie with the hit that brought it."""
    seeds = {entry: fusion.scores[entry] for entry in fusion.order()[:_SEEDS]}
    reached = expand(inquiry.reader, seeds)[: inquiry.depth]
    direct = [found.entry for found in reached if not found.via.topic][:_NEIGHBOURS]
    return Proposal([(f.entry, f.score) for f in reached], direct, 0.5, {f.entry: f.via for f in reached})


def _records(inquiry: Inquiry, fusion: Fusion) -> Proposal | None:
    """No number of documents may crowd out the closest memories."""
    if not (inquiry.records_compete and (records := inquiry.reader.within(Filter(kinds=RECORD_KINDS))).count()):
        return None
    fused = [entry for entry in fusion.order() if records.holds(entry)][:_RESERVED]
    return Proposal([], fused + [entry for entry, _ in inquiry.best_of(records, _RESERVED)])


Retriever = Callable[[Inquiry, Fusion], Proposal | None]


def _vector(closest: Future[Ranking] | None) -> Retriever:
    return lambda inquiry, fusion: Proposal(closest.result()) if closest else None


def retrieve(inquiry: Inquiry) -> Retrieved:
    """Each retriever sees the fusion of those before it. Vectors are scanned on another thread meanwhile."""
    meaning = inquiry.meaning if inquiry.uses("vector") else None
    retrievers: tuple[tuple[str, str, Retriever], ...] = (
        # The name of its signal, the stage that switches it off, and the retriever.
        ("keyword", "keyword", _keyword),
        ("literal", "keyword", _literal),
        ("vector", "vector", _vector(meaning.start_nearest(inquiry.reader, inquiry.depth) if meaning else None)),
        ("files", "fuse", _files),
        ("period", "time", _period),
        ("graph", "graph", _graph),
        ("records", "fuse", _records),
    )
    fusion, reserved = Fusion(), []
    via: dict[int, Edge] = {}
    for name, stage, retriever in retrievers:
        if inquiry.uses(stage) and (proposal := retriever(inquiry, fusion)):
            fusion.add(name, proposal.ranking, proposal.weight)
            reserved += proposal.reserved
            via |= proposal.via
        inquiry.watch.lap(stage)
    best = fusion.order()[: max(CANDIDATES, inquiry.request.limit)]
    return Retrieved(fusion, list(dict.fromkeys(best + reserved)), via)
