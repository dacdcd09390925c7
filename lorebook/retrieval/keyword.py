"""The keyword signal: BM25 over any of the query's terms, and exact matches of its literals."""

from collections.abc import Iterable

from lorebook.index.reader import Reader, Row
from lorebook.index.snapshot import Mask
from lorebook.retrieval.candidate import Ranking
from lorebook.retrieval.query import Literal, Query, Term
from lorebook.text.terms import stem, words

_LITERAL_DEPTH = 20
_MOST_SCORED = 2000


def keyword_ranking(reader: Reader, query: Query, allowed: Mask, depth: int) -> Ranking:
    """Where very many entries hold some term, only those that hold one of the rarer terms are scored."""
    if not query.terms:
        return []
    rare, common = _by_rarity(query.terms, depth)
    if common and len(found := dict(reader.match(_any_of(rare), allowed, depth))) == depth:
        # FTS5 scores only the terms that it is given, so entries that hold common ones too are asked for again.
        found |= reader.match(f"({_any_of(rare)}) AND ({_any_of(common)})", allowed, depth)
        return sorted(found.items(), key=lambda pair: -pair[1])[:depth]
    return reader.match(_any_of(query.terms), allowed, depth)


def _by_rarity(terms: Iterable[Term], depth: int) -> tuple[list[Term], list[Term]]:
    ordered, held = sorted(terms, key=lambda term: term.entries), 0
    for at, term in enumerate(ordered):
        if held >= 2 * depth and held + term.entries > _MOST_SCORED:
            return ordered[:at], ordered[at:]
        held += term.entries
    return ordered, []


def _any_of(parts: Iterable[Term | Literal]) -> str:
    return " OR ".join(part.expression for part in parts)


def literal_ranking(reader: Reader, query: Query, allowed: Mask) -> Ranking:
    """Entries with the words of a literal in a row. `literal_share` tells which have it exactly."""
    if not query.literals:
        return []
    return reader.match(_any_of(query.literals), allowed, _LITERAL_DEPTH)


def literal_share(query: Query, row: Row) -> float:
    """1 if the entry has every quoted phrase; for identifiers, their share of the query's weight."""
    if not query.literals:
        return 0.0
    text = f"{row.title}\n{row.body}\n{row.context}\n{row.tags}\n{row.data or ''}".lower()
    held = [lit for lit in query.literals if lit.is_in(text)]
    if phrases := sum(literal.quoted for literal in query.literals):
        return sum(literal.quoted for literal in held) / phrases
    covered = {stem(word) for literal in held for word in words(literal.text)}
    return sum(t.idf for t in query.terms if t.stem in covered) / (sum(t.idf for t in query.terms if t.entries) or 1)
