"""Features that any entry can have."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from lorebook.model.entry import ISSUE, Entry
from lorebook.retrieval.meaning import Column
from lorebook.retrieval.periods import asks_when, says_when
from lorebook.retrieval.pool import Pool
from lorebook.retrieval.retrievers import K
from lorebook.text.terms import STOP_WORDS, WORD, content_stems, normalised

Features = Iterator[tuple[str, Column]]
_DAY = 86400
_HALF_LIFE = 180 * _DAY
_STUB_WORDS = 5
_COVERED = 0.35  # A word of the query that has a token as close as this is there.
_LEADERS, _FIELD = 3, 60
_LINK_TARGET = re.compile(r"\]\([^)]*\)")


def _match(pool: Pool) -> Features:
    yield from pool.matches.items()
    # Steep, because a name that is only part of the query, as `p53` is of a claim, must not decide.
    yield "literal.long" if pool.inquiry.query.form == "long" else "literal", pool.literal.clip(max=1) ** 4
    yield "stale", pool.match * pool.stale
    if pool.inquiry.request.files:
        yield "files", np.sign(pool.found_by("files").rank)


def _tokens(pool: Pool) -> Features:
    """Other views of the match. Each is a shortfall from the best, so that the best match still scores about 1."""
    if not pool.rescored:
        return
    tokens, weights, known = pool.closeness.tokens, pool.closeness.weights, ~np.isnan(pool.closeness.late)
    views = {
        "vector.lead": pool.closeness.cosine.clip(0),
        "late.even": tokens.mean(axis=1),
        "late.covered": tokens.clip(0, _COVERED) @ weights,
    }
    for name, view in views.items():
        filled = np.where(known, view, view[known].mean())
        yield name, filled / (filled.max() or 1) - 1
    # Where the telling words are in no entry, the order by keyword is chance.
    known_words = sum(pool.weights[term.stem] for term in pool.inquiry.query.terms if term.entries)
    for name, trust in (("keyword", known_words), ("vector", 1)):
        shares = pool.found_by(name).share
        yield f"{name}.place", (shares - shares.max()) * (K + 1) * trust


@lru_cache(maxsize=50_000)
def stems_of(text: str) -> frozenset[str]:
    """Of a short text, such as a title or a path."""
    return content_stems(text)


def _words(pool: Pool) -> Features:
    """How much of the query a title holds, by the rarity of its words, and how many pairs of them the text has."""
    weights, query = pool.weights, pool.inquiry.query
    held = ((stems_of(entry.title) | _aliases(entry)) & weights.keys() for entry in pool.entries)
    yield "title.held", np.array([sum(map(weights.__getitem__, stems)) for stems in held], float)
    if pairs := [f"{a} {b[:-1]}" for a, b in pairwise(WORD.findall(query.text.lower())[:40]) if b not in STOP_WORDS]:
        yield "words.adjacent", pool.holding(pairs).mean(axis=1)


def _kind(pool: Pool) -> Features:
    if "record" in pool.inquiry.groups and len(pool.inquiry.groups) > 1:
        yield "record", pool.column(lambda entry: entry.is_record)
    if ISSUE in pool.inquiry.groups and len(pool.inquiry.groups) > 1:
        # What was said once may have been wrong, or been overtaken by what is written down and in the code now.
        yield "hearsay", pool.column(lambda entry: entry.kind == ISSUE)
    asked = pool.inquiry.query.stems
    yield "stub", pool.column(lambda e: e.kind == "document" and _is_stub(e.body) and not asked <= _aliases(e))


def _aliases(entry: Entry) -> frozenset[str]:
    """For a document's first section, the words of the file's name and front matter that its headings lack."""
    return (
        stems_of(entry.labels) - stems_of(entry.heading) if entry.labels and entry.kind == "document" else frozenset()
    )


def _is_stub(body: str) -> bool:
    """A section such as "Status: accepted", or a lone picture, matches by the headings above it and answers nothing."""
    prose = _LINK_TARGET.sub("]", body) if len(body) < 200 else body
    return len(prose) < 40 and len(WORD.findall(normalised(prose))) < _STUB_WORDS


def _tags(pool: Pool) -> Features:
    """A tag that the query calls by name says where to look. Any other that it holds may be said in passing."""
    query = pool.inquiry.query
    if tags := {tag for entry in pool.entries for tag in entry.tags}:
        said = f"-{'-'.join(WORD.findall(query.text.lower()))}-"
        named = {tag for tag in tags if f"-{tag}-" in said}
        scope = pool.column(lambda entry: not query.scopes.isdisjoint(entry.tags))
        yield "scope", scope
        yield "tag", pool.column(lambda entry: not named.isdisjoint(entry.tags)) * (1 - scope)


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


def _links(pool: Pool) -> Features:
    """The query describes one entry, and the answer is in another that cites it."""
    if pool.rescored:
        places, match, gaps = pool.places, pool.match, np.zeros(len(pool.entries))
        for link in pool.inquiry.reader.links(list(places)):
            if (at := places.get(link.target)) is not None:
                gaps[at] = max(gaps[at], match[places[link.source]] - match[at])
        yield "link", gaps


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


def _time(pool: Pool) -> Features:
    """A lift for the period that the query names, and otherwise only a nudge between near-equals."""
    query, times = pool.inquiry.query, pool.times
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


FEATURES = (
    ("", _match),
    ("rescore", _tokens),
    ("keyword", _words),
    ("", _kind),
    ("graph", _tags),
    ("graph", _area),
    ("graph", _links),
    ("graph", _threads),
    ("time", _time),
)
