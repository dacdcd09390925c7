"""How well an index could answer a query, at a small part of a search's cost. It decides which projects to search."""

import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from lorebook.embedding.embedder import Floats
from lorebook.index.interface import Reader
from lorebook.index.sqlite.sketch import Sketch
from lorebook.model.filter import Filter
from lorebook.retrieval.inquiry import Inquiry
from lorebook.retrieval.meaning import Closeness
from lorebook.retrieval.query import Query
from lorebook.retrieval.results import strength
from lorebook.retrieval.snippets import matching_spans
from lorebook.text.terms import content_stems, stem

K = TypeVar("K")
_FEW = 2
_ANCHORED = 10  # Above any score: the memories of the named files are brought whatever they say.
_IN_PERIOD = 0.2  # What lying in the query's period adds to a hit's strength.
_WORDS = 0.4  # What having all of the query's words counts for, beside a cosine.


def by_sketch(sketches: Mapping[K, Sketch], text: str, vector: Floats) -> list[K]:
    """Best first. A word counts the more, the fewer projects have it."""
    terms = sorted(content_stems(text))
    held = np.array([sketch.holds(terms) for sketch in sketches.values()]).reshape(len(sketches), len(terms))
    counts = held.sum(axis=0)
    rarity = np.log1p(len(sketches) / counts.clip(1)) * (counts > 0)
    scores = [sketch.closeness(vector) for sketch in sketches.values()] + _WORDS * held @ rarity / (rarity.sum() or 1)
    keys = list(sketches)
    return [keys[at] for at in np.argsort(-scores, kind="stable")]


def may_match_exactly(sketch: Sketch, query: Query) -> bool:
    """Whether it may hold one of the query's identifiers. An entry that does outranks what is close in meaning."""
    literals = query.literals if query.form != "long" else ()
    return any(sketch.may_hold(literal.text, list(map(stem, literal.words))) for literal in literals)


def promise(inquiry: Inquiry) -> float:
    """About what `Results.absolute` would give the first hit, going by the best few entries. 0 if there are none."""
    reader, period = inquiry.reader, inquiry.query.period
    if inquiry.request.files and reader.within(Filter(files=inquiry.request.files)).count():
        return _ANCHORED + _best(inquiry, reader)
    if not period:
        return _best(inquiry, reader)
    dated = reader.newest(0.1, _FEW, inquiry.query.now.timestamp()) if period.latest else reader.within(period.filter)
    return max(_best(inquiry, reader), _best(inquiry, dated) + _IN_PERIOD if dated.count() else 0.0)


def _best(inquiry: Inquiry, part: Reader) -> float:
    query, meaning = inquiry.query, inquiry.meaning
    found = [*part.keyword(query.words, _FEW), *part.phrases([literal.words for literal in query.literals], _FEW)]
    found += part.nearest(meaning.vector, _FEW) if meaning else []
    entries = part.fetch(list(dict(found)))
    closeness = meaning.compare(part, list(entries)) if meaning else Closeness.unknown(len(entries))
    best = 0.0
    for entry, confidence in zip(entries.values(), closeness.confidence.tolist(), strict=True):
        held = {span[2] for span in matching_spans(f"{entry.title} {entry.body}", query.stems)}
        literal = 2 * min(query.literal_share(entry), 1) ** 4 if query.literals and query.form != "long" else 0.0
        coverage = len(held) / max(len(query.stems), 1)
        best = max(best, strength(None if math.isnan(confidence) else confidence, coverage, literal))
    return best
