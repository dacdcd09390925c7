"""The keyword signal: BM25 over any of the query's terms, and exact matches of its literals."""

from lorebook.index.reader import Reader, Row
from lorebook.index.snapshot import Mask
from lorebook.retrieval.candidate import Ranking
from lorebook.retrieval.query import Query
from lorebook.text.terms import stem, words

_LITERAL_DEPTH = 20


def keyword_ranking(reader: Reader, query: Query, allowed: Mask, depth: int) -> Ranking:
    if not query.terms:
        return []
    return reader.match(" OR ".join(term.expression for term in query.terms), allowed, depth)


def literal_ranking(reader: Reader, query: Query, allowed: Mask) -> Ranking:
    """Entries with the words of a literal in a row. `literal_share` tells which have it exactly."""
    if not query.literals:
        return []
    return reader.match(" OR ".join(literal.expression for literal in query.literals), allowed, _LITERAL_DEPTH)


def literal_share(query: Query, row: Row) -> float:
    """1 if the entry has every quoted phrase; for identifiers, their share of the query's weight."""
    if not query.literals:
        return 0.0
    text = f"{row.title}\n{row.body}\n{row.context}\n{row.tags}\n{row.data or ''}".lower()
    held = [lit for lit in query.literals if lit.words[0][:1] in text and lit.pattern.search(text)]
    if phrases := sum(literal.quoted for literal in query.literals):
        return sum(literal.quoted for literal in held) / phrases
    covered = {stem(word) for literal in held for word in words(literal.text)}
    return sum(t.idf for t in query.terms if t.stem in covered) / (sum(t.idf for t in query.terms if t.entries) or 1)
