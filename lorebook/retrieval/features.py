"""Features: named measurements of each candidate. The ranker weighs them, and `--explain` shows what each added.

A feature's name up to its first dot is the part of the score that it belongs to: `time.period` shows as `time`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from lorebook.model.entry import Entry
from lorebook.retrieval.meaning import Column
from lorebook.retrieval.periods import asks_when, says_when
from lorebook.retrieval.pool import Pool
from lorebook.text.dates import clock_seconds
from lorebook.text.terms import WORD, normalised

Features = Iterator[tuple[str, Column]]
_FEATURES: list[tuple[str, Callable[[Pool], Features]]] = []
_DAY = 86400
_HALF_LIFE = 180 * _DAY
_STUB_WORDS = 5
_LEADERS, _FIELD = 3, 60
_LINK_TARGET = re.compile(r"\]\([^)]*\)")


def feature(stage: str = "") -> Callable[[Callable[[Pool], Features]], None]:
    """Register a function that yields features. `stage` names the stage that switches them off."""
    return lambda function: _FEATURES.append((stage, function))


def measure(pool: Pool) -> dict[str, Column]:
    features: dict[str, Column] = {}
    for stage, function in _FEATURES:
        if pool.inquiry.uses(stage):
            features.update(function(pool))
    return features


@feature()
def _match(pool: Pool) -> Features:
    yield from pool.matches.items()
    # Steep, because a name that is only part of the query, as `p53` is of a claim, must not decide.
    yield "literal", pool.literal.clip(max=1) ** 4
    yield "stale", pool.match * pool.stale
    if pool.inquiry.request.files:
        yield "files", np.array(["files" in signals for signals in pool.signals], float)


@feature()
def _kind(pool: Pool) -> Features:
    if pool.inquiry.records_compete:
        yield "record", pool.column(lambda entry: entry.is_record)
    yield "stub", pool.column(lambda entry: entry.kind == "document" and _is_stub(entry.body))


def _is_stub(body: str) -> bool:
    """A section such as "Status: accepted", or a lone picture, matches by the headings above it and answers nothing."""
    prose = _LINK_TARGET.sub("]", body) if len(body) < 200 else body
    return len(prose) < 40 and len(WORD.findall(normalised(prose))) < _STUB_WORDS


@feature("graph")
def _tags(pool: Pool) -> Features:
    """A tag that the query calls by name says where to look. Any other that it holds may be said in passing."""
    query = pool.inquiry.query
    if tags := {tag for entry in pool.entries for tag in entry.tags}:
        said = f"-{'-'.join(WORD.findall(query.text.lower()))}-"
        named = {tag for tag in tags if f"-{tag}-" in said}
        scope = pool.column(lambda entry: not query.scopes.isdisjoint(entry.tags))
        yield "scope", scope
        yield "tag", pool.column(lambda entry: not named.isdisjoint(entry.tags)) * (1 - scope)


@feature("graph")
def _area(pool: Pool) -> Features:
    """How far an entry has the tags of the best matches. A tag that all good matches have names no area."""
    if not (pool.inquiry.request.for_task and pool.match.max(initial=0) > 0):
        return
    field = np.argsort(-pool.match, kind="stable")[:_FIELD].tolist()
    weights: dict[str, float] = defaultdict(float)
    for at in field[:_LEADERS]:
        for tag in pool.entries[at].tags:
            weights[tag] += (pool.match[at] / pool.match.max()) ** 2
    holders = Counter(tag for at in field for tag in pool.entries[at].tags)
    strongest = max([*weights.values(), 1.0])
    area = {tag: min(2 * (1 - holders[tag] / len(field)), 1) * weight / strongest for tag, weight in weights.items()}
    yield "area", pool.column(lambda entry: max((area.get(tag, 0.0) for tag in entry.tags), default=0.0))


# Each of the next features is a gap to a better neighbour, so an entry is never lifted merely for having neighbours.


@feature("graph")
def _links(pool: Pool) -> Features:
    """The query describes one entry, and the answer is in another that cites it."""
    if pool.rescored:
        places, match, gaps = pool.places, pool.match, np.zeros(len(pool.entries))
        for link in pool.inquiry.reader.links(list(places)):
            if (at := places.get(link.target)) is not None:
                gaps[at] = max(gaps[at], match[places[link.source]] - match[at])
        yield "link", gaps


@feature("graph")
def _threads(pool: Pool) -> Features:
    """A thread keeps to its subject, a reply answers a question, and text does not repeat what was just said."""
    entries, match = pool.entries, pool.match
    places = {(entry.thread, entry.position): at for at, entry in enumerate(entries) if entry.thread}
    if not (pool.rescored and places):
        return
    best: dict[str, float] = {}
    for (thread, _), score in zip(places, match[list(places.values())].tolist(), strict=True):
        best[thread] = max(best.get(thread, 0.0), score)
    yield "thread", (pool.column(lambda entry: best.get(entry.thread, 0.0)) - match).clip(0)
    asks = pool.column(lambda entry: bool(entry.thread) and "?" in entry.body[-100:])
    yield "question", asks
    before, earlier = (
        [places.get((e.thread, e.position - back), at) for at, e in enumerate(entries)] for back in (1, 2)
    )
    yield "reply", asks[before] * (match[before] - match).clip(0)
    tokens = pool.closeness.tokens
    borrowed = (np.maximum(tokens[before], tokens[earlier]) - tokens).clip(0) @ pool.closeness.weights
    yield "context", borrowed * pool.mix["late"] * ~np.isnan(pool.closeness.late)


@feature("time")
def _time(pool: Pool) -> Features:
    """A lift for the period that the query names, and otherwise only a nudge between near-equals."""
    query, times = pool.inquiry.query, pool.column(_seconds)
    if query.period and not query.period.latest:
        start, end = query.period.bounds
        yield "time.period", ((start <= times) & (times < end)).astype(float)
    else:
        # What is dated after the question is not recent. A day's slack covers time zones and clocks.
        age = query.now.timestamp() - times
        recency = np.where(age > -_DAY, 0.5 ** (age.clip(0) / _HALF_LIFE), 0.0)
        yield ("time.latest", recency * pool.match) if query.period else ("time.recent", recency)
    if asks_when(query.text):
        yield "when", pool.column(lambda entry: says_when(entry.body))


def _seconds(entry: Entry) -> float:
    return clock_seconds(entry.time.timestamp()) if entry.time else np.nan
