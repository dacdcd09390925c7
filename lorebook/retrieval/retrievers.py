"""Retrievers propose candidates, each by one kind of evidence. Reciprocal rank fusion decides which go on."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from lorebook.graph.expansion import expand
from lorebook.index.interface import Edge, Ranking
from lorebook.model.filter import Filter
from lorebook.retrieval.inquiry import Inquiry

K = 10
CANDIDATES = 50
_FEW_HITS, _FEW_NEAREST, _FEW_CANDIDATES = 15, 50, 35  # A short list of hits is as good, and quicker, from fewer.
_RESERVED = 10
_FILES = 8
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

    def places(self, name: str, entries: Iterable[int]) -> list[tuple[int, float, float]]:
        """The rank, score and share of each of the entries in one ranking; zeros where it is not there."""
        places = self._places.get(name, {})
        return [places.get(entry, (0, 0.0, 0.0)) for entry in entries]

    def signals(self, entry: int) -> dict[str, Signal]:
        return {name: Signal(*place) for name, places in self._places.items() if (place := places.get(entry))}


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


def _merged(inquiry: Inquiry, rankings: Collection[Ranking]) -> Proposal:
    """The groups' rankings as one. The best few of each go on, however many look-alikes do better in the fusion."""
    merged = sorted((pair for ranking in rankings for pair in ranking), key=lambda pair: -pair[1])
    reserved = [entry for ranking in rankings for entry, _ in ranking[:_RESERVED]]
    if bulk := inquiry.bulk:
        for ranking in rankings:
            reserved += islice((entry for entry, _ in ranking if not bulk.holds(entry)), _RESERVED)
    return Proposal(merged, reserved)


def _keyword(inquiry: Inquiry, fusion: Fusion) -> Proposal:
    return _merged(inquiry, inquiry.keywords.values())


def _headline(inquiry: Inquiry, fusion: Fusion) -> Proposal | None:
    """The first line of a long text, such as a bug report's title, says what the rest is about."""
    words = inquiry.query.headline
    return _merged(inquiry, [inquiry.reader.keyword(words, inquiry.depth)]) if words else None


def _definitions(inquiry: Inquiry, fusion: Fusion) -> Proposal | None:
    """The code that defines a name which the query has."""
    code, words = inquiry.groups.get("code"), inquiry.query.words
    if not (code and (names := [name for name, sure in inquiry.query.symbols.items() if sure or name not in words])):
        return None
    found = (list(filter(code.holds, members)) for members in code.members(names, 20 * _RESERVED).values())
    ranked = (sorted(entries, key=lambda entry: -fusion.scores.get(entry, 0.0))[:_RESERVED] for entries in found)
    return Proposal([], [entry for entries in sorted(ranked, key=len) for entry in entries][: 2 * _RESERVED])


def _whole_files(inquiry: Inquiry, fusion: Fusion) -> Proposal | None:
    """The best entry of each file that matches as a whole, that the query names, or that matching commits changed."""
    if (cards := inquiry.cards) is None:
        return None
    count, reader = max(_FILES, inquiry.request.limit // 4), inquiry.reader
    wanted = [card for card, _ in (*inquiry.file_keywords[:count], *inquiry.best_of(cards, count))]
    wanted += list(inquiry.named_files.values())[:count]
    if inquiry.uses("graph"):
        wanted += reader.cards_at([path for path, _ in inquiry.history.most_common(count)]).values()
    order = fusion.order()[::-1]
    best = dict(zip(reader.cards_of(order), order, strict=True))
    missing = set(filter(cards.holds, set(wanted) - best.keys()))
    if missing and inquiry.meaning and inquiry.uses("vector"):
        best |= reader.nearest_in_files(missing, inquiry.meaning.vector)
    for card in missing - best.keys():
        inside = reader.in_file_of(card)
        best[card] = next(iter(inside.keyword(inquiry.query.words, 1)), inside.numbers()[:1])[0]
    return Proposal([], [best[card] for card in wanted if card in best])


def _changes(inquiry: Inquiry, fusion: Fusion) -> Proposal | None:
    """For a question about what changed: the latest commits, those to the files that it names, and the last release."""
    query, reader = inquiry.query, inquiry.reader
    if not (query.intent == "change" or (query.period and query.period.latest)):
        return None
    release = reader.within(Filter(kinds=["document"], statuses=["latest"])).numbers()[:3]
    commits = reader.within(Filter(kinds=["commit"])).newest(0, 3, query.now.timestamp()).numbers()[:3]
    return Proposal([], [*(commit.number for commit in inquiry.recent_commits), *release, *commits])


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


Retriever = Callable[[Inquiry, Fusion], Proposal | None]


def _vector(inquiry: Inquiry) -> Retriever:
    """Starts to scan the vectors at once, on another thread."""
    if not (inquiry.meaning and inquiry.uses("vector")):
        return lambda inquiry, fusion: None
    groups = list(inquiry.groups.values())
    depth = _FEW_NEAREST if inquiry.request.limit <= _FEW_HITS else inquiry.depth
    closest = inquiry.meaning.start_nearest(groups, depth // 2 if groups[1:] else depth)
    return lambda inquiry, fusion: _merged(inquiry, closest.result())


def retrieve(inquiry: Inquiry) -> Retrieved:
    """Each retriever sees the fusion of those before it."""
    retrievers: tuple[tuple[str, str, Retriever], ...] = (
        # The name of its signal, the stage that switches it off, and the retriever.
        ("keyword", "keyword", _keyword),
        ("literal", "keyword", _literal),
        ("headline", "keyword", _headline),
        ("vector", "vector", _vector(inquiry)),
        ("files", "fuse", _files),
        ("period", "time", _period),
        ("graph", "graph", _graph),
        ("definitions", "graph", _definitions),
        ("whole files", "fuse", _whole_files),
        ("changes", "time", _changes),
    )
    fusion, reserved = Fusion(), []
    via: dict[int, Edge] = {}
    for name, stage, retriever in retrievers:
        if inquiry.uses(stage) and (proposal := retriever(inquiry, fusion)):
            fusion.add(name, proposal.ranking, proposal.weight)
            reserved += proposal.reserved
            via |= proposal.via
        inquiry.watch.lap(stage)
    limit = inquiry.request.limit
    best = fusion.order()[: _FEW_CANDIDATES if limit <= _FEW_HITS else max(CANDIDATES, limit)]
    return Retrieved(fusion, list(dict.fromkeys(best + reserved)), via)
