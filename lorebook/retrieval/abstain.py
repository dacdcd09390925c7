"""Whether a hit is worth showing. Scaled scores make the best of nothing look perfect, so raw ones decide."""

import math
from typing import NamedTuple

import numpy as np

from lorebook.embedding.profiles import Calibration
from lorebook.retrieval.pool import Pool
from lorebook.retrieval.snippets import matching_spans
from lorebook.text.terms import folded, is_unspaced, stem, words

_TELLING_SHARE = 1 / 3  # Of a query that only its words can judge. Questions have many words that no answer repeats.


class Levels(NamedTuple):
    """Of confidence."""

    weak: float
    """A hit under this is marked."""
    nothing: float
    """Unless some entry holds a word of the query or reaches this, there are no hits."""
    floor: float
    """An entry under this is left out, unless it holds a word of the query."""


def levels(entries: int, terms: int, scale: Calibration) -> Levels:
    """The more entries there are, the closer the best of them comes to any query by chance."""
    weak = min(scale.weak + scale.weak_growth * math.log10(max(entries / 10, 1)), scale.weak_ceiling)
    nothing = weak - scale.margins[min(max(terms, 1), len(scale.margins)) - 1]
    return Levels(weak, nothing, min(nothing, scale.floor))


def worth_showing(pool: Pool, levels: Levels) -> list[int]:
    """The places of those that hold a word of the query or are close in meaning, and of those reached from them."""
    holds = pool.found_by("keyword").rank + pool.found_by("files").rank + pool.literal + pool.latest > 0
    confidence = np.nan_to_num(pool.closeness.confidence, nan=np.inf)
    if not (holds | (confidence >= levels.nothing)).any():
        return []
    kept = {pool.entries[at].number for at in np.flatnonzero(holds | (confidence >= levels.floor)).tolist()}
    via = pool.retrieved.via
    return [at for entry, at in pool.places.items() if entry in kept or (entry in via and via[entry].source in kept)]


def is_weak(pool: Pool, at: int, levels: Levels) -> bool:
    if pool.latest.item(at):
        return False
    closeness, literal, terms = pool.closeness, pool.literal.item(at), pool.inquiry.query.terms
    confidence = closeness.confidence.item(at)
    if pool.rescored and pool.entries[at].type == "merge":
        confidence = 0.0  # It never gets vectors, so only its words can speak for it.
    if math.isnan(confidence):
        if math.isnan(closeness.cosine.item(at)) and not pool.inquiry.query.is_latin:
            return literal < 0.5 and _share_held(pool, at) < _TELLING_SHARE
        # Without token vectors a cosine has no known scale, so all that can be said is that no entry has the words.
        return not math.isnan(closeness.cosine.item(at)) and not literal and not any(term.entries for term in terms)
    return confidence < levels.weak and literal < 0.5 and not _holds_every_term(pool, at)


def _share_held(pool: Pool, at: int) -> float:
    """Of the query's terms, by their rarity."""
    entry, terms = pool.entries[at], pool.inquiry.query.terms
    held = {term for _, _, term in matching_spans(folded(f"{entry.heading} {entry.body}"), pool.inquiry.query.stems)}
    # Text without spaces is read in pairs of characters, and about half of those only straddle two words.
    weights = {t.stem: t.idf / 2 if is_unspaced(t.word) and not t.entries else t.idf for t in terms}
    return sum(weights[term] for term in held) / sum(weights.values())


def _holds_every_term(pool: Pool, at: int) -> bool:
    """In one passage or its file's names, for a query of several words. One word may be there in another sense."""
    terms = pool.inquiry.query.terms
    if len(terms) < 2 or not pool.found_by("keyword").rank[at] or not all(term.entries for term in terms):
        return False
    entry = pool.entries[at]
    whole = f"{entry.labels} {entry.heading} {entry.body}".lower()
    if whole.isascii() and not entry.inherited and not all(term.stem[:-1] in whole for term in terms):
        return False  # Much quicker than cutting and stemming the passage.
    passage = entry.body if entry.kind == "code" else entry.passage(pool.closeness.passages[at] or 0)
    return {term.stem for term in terms} <= set(map(stem, words(f"{entry.labels} {passage}")))
