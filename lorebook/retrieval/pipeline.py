"""One query's way through the stages: signals, fusion, rescoring, time and abstention."""

import time

import numpy as np

from lorebook.embedding.profiles import Calibration
from lorebook.graph.expansion import expand
from lorebook.index.filters import anchored_entries
from lorebook.index.reader import Edge, Reader
from lorebook.index.snapshot import Mask
from lorebook.retrieval import abstain
from lorebook.retrieval.bonuses import add_bonuses
from lorebook.retrieval.candidate import Candidate, Ranking
from lorebook.retrieval.fusion import Fusion
from lorebook.retrieval.keyword import keyword_ranking, literal_ranking, literal_share
from lorebook.retrieval.neighbours import add_neighbours
from lorebook.retrieval.query import Query, token_weights
from lorebook.retrieval.recency import add_time
from lorebook.retrieval.request import Request
from lorebook.retrieval.rescore import WeightedTokens, blend, compare, score_by_rank, signal_weights, weighted_tokens
from lorebook.retrieval.staleness import mark_stale
from lorebook.retrieval.vector import VectorSearch
from lorebook.store.evidence import WorkingTree

DEPTH = 100
CANDIDATES = 50
_NEIGHBOURS = 40
_SEEDS = 20
_GRAPH_WEIGHT = 0.5  # So that a neighbour cannot tie with the hit that brought it.
_RESERVED = 10


class Stopwatch:
    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.laps[stage] = self.laps.get(stage, 0.0) + (now - self._last) * 1000
        self._last = now


class Pipeline:
    """Made for one query, inside one read transaction. What each stage left stays on it, for explanations."""

    def __init__(
        self,
        reader: Reader,
        request: Request,
        query: Query,
        vectors: VectorSearch | None,
        watch: Stopwatch,
        calibration: Calibration,
    ):
        self.reader, self.request, self.query, self.vectors = reader, request, query, vectors
        self._watch = watch
        self.off = request.off
        self.allowed = reader.allowed(request.filters)
        self.depth = max(DEPTH, request.limit)
        self.levels = abstain.levels(reader.snapshot.size, len(query.terms), calibration)
        self.fusion = Fusion()
        self.candidates: dict[int, Candidate] = {}
        self._via: dict[int, Edge] = {}
        self._tokens: WeightedTokens | None = None
        self._mixed = 0 < reader.snapshot.records < reader.snapshot.size

    def run(self, tree: WorkingTree) -> list[Candidate]:
        """The candidates that are worth showing, best first."""
        self._gather()
        self._choose()
        self._rescore()
        everyone = self.candidates.values()
        add_bonuses(everyone, self.query, self.off, mixed=self._mixed)
        mark_stale(everyone, tree)
        self._watch.lap("rescore")
        if "time" not in self.off:
            add_time(everyone, self.query)
        self._watch.lap("time")
        kept = self.candidates if "abstain" in self.off else abstain.worth_showing(self.candidates, self.levels)
        ranked = sorted(kept.values(), key=lambda c: (-round(c.score, 6), c.row.origin != "project", c.row.key))
        self._watch.lap("abstain")
        return ranked

    def _gather(self) -> None:
        reader, query, allowed, fusion = self.reader, self.query, self.allowed, self.fusion
        vectors = None if "vector" in self.off else self.vectors
        closest = vectors and vectors.start_ranking(allowed, self.depth)
        if "keyword" not in self.off:
            fusion.add("keyword", keyword_ranking(reader, query, allowed, self.depth))
            fusion.add("literal", literal_ranking(reader, query, allowed))
        self._watch.lap("keyword")
        if self.vectors and (embedding := self.vectors.embedding).tokens is not None:
            self._tokens = weighted_tokens(embedding.tokens, token_weights(embedding.words, reader))
        self._watch.lap("embed")
        if closest:
            fusion.add("vector", closest.result())
        if self.request.files:
            fusion.add("files", self._anchored())
        if query.period:
            fusion.add("period", self._best_of(allowed & self._in_period(), 2 * _RESERVED))
        self._watch.lap("vector")
        if "graph" not in self.off:
            seeds = {entry: fusion.scores[entry] for entry in fusion.order()[:_SEEDS]}
            reached = expand(reader, seeds, allowed)[: self.depth]
            fusion.add("graph", [(found.entry, found.score) for found in reached], _GRAPH_WEIGHT)
            self._via = {found.entry: found.via for found in reached}
        self._watch.lap("graph")

    def _anchored(self) -> Ranking:
        anchored = [entry for entry in anchored_entries(self.reader.db, self.request.files) if self.allowed[entry]]
        best = self._best_of(self.reader.mask_of(anchored), CANDIDATES) if len(anchored) > CANDIDATES else []
        return best or [(entry, 1.0) for entry in anchored[-CANDIDATES:]]

    def _in_period(self) -> Mask:
        assert self.query.period
        start, end = self.query.period.bounds
        times = self.reader.snapshot.time
        if self.query.period.latest:
            known = np.sort(times[self.allowed & (times <= self.query.now.timestamp())])
            start = known[-max(_RESERVED, len(known) // 10) :][0] if len(known) else end
        return self.reader.snapshot.dated(start, end)

    def _best_of(self, among: Mask, count: int) -> Ranking:
        """The best few of a part of the index, by vector if possible."""
        if self.vectors and "vector" not in self.off:
            return self.vectors.ranking(among, count)
        return keyword_ranking(self.reader, self.query, among, count)

    def _choose(self) -> None:
        """The best by fused rank, and whatever must not be crowded out: literals, anchors, neighbours, records."""
        order = self.fusion.order()
        chosen = order[: max(CANDIDATES, self.request.limit)]
        chosen += [entry for name in ("literal", "files") for entry, _ in self.fusion.rankings.get(name, [])]
        chosen += [entry for entry, edge in self._via.items() if not edge.topic][:_NEIGHBOURS]
        if self._mixed and (records := self.allowed & self.reader.snapshot.is_record).any():
            chosen += [entry for entry in order if records[entry]][:_RESERVED]
            chosen += [entry for entry, _ in self._best_of(records, _RESERVED)]
        for entry, row in self.reader.rows(list(dict.fromkeys(chosen))).items():
            literal = 0.0 if "keyword" in self.off else literal_share(self.query, row)
            self.candidates[entry] = Candidate(
                row, self.fusion.signals(entry), literal=literal, via=self._via.get(entry)
            )
        self._watch.lap("fuse")

    def _rescore(self) -> None:
        candidates, vectors = self.candidates, self.vectors
        matches = vectors and compare(candidates, vectors, self._tokens)
        if "rescore" in self.off or not matches:
            score_by_rank(candidates)
            return
        weights = blend(candidates, signal_weights(self.fusion.rankings.get("keyword", []), self.off))
        if "graph" not in self.off:
            add_neighbours(candidates, self.reader.links(list(candidates)), matches, weights["late"])
