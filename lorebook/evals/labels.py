"""Matching a set's labels to the entries that a search can return."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from lorebook.book import Lorebook
from lorebook.errors import NotFound
from lorebook.evals.dataset import Dataset, Query
from lorebook.evals.metrics import DEPTH
from lorebook.evals.results import Found
from lorebook.retrieval.query_log import answer_id
from lorebook.retrieval.results import Hit
from lorebook.sources.corpus import read_corpus


def resolve_labels(book: Lorebook, dataset: Dataset) -> tuple[list[Query], list[str]]:
    """The queries with whole ids for short ones and handles, and the answers that name no single entry."""
    answers = {name for query in dataset.queries for name in query.relevant}
    if dataset.corpus:
        return list(dataset.queries), sorted(answers - {entry.key for entry in read_corpus(dataset.corpus)})
    ids = {}
    for name in answers.union(*(query.exclude for query in dataset.queries)):
        with suppress(NotFound), book.views.open() as view:
            ids[name] = answer_id(view, name)
    queries = [
        replace(
            query,
            relevant={ids.get(name, name): grade for name, grade in query.relevant.items()},
            exclude=tuple(ids.get(name, name) for name in query.exclude),
        )
        for query in dataset.queries
    ]
    return queries, sorted(answers - ids.keys())


def as_labelled(hits: Iterable[Hit], query: Query) -> list[Found]:
    """The hits to score. Where a label names a document, its sections count as one hit, at the first's place."""
    labels = {*query.relevant, *query.exclude}
    found: dict[str, Found] = {}
    for hit in hits:
        name = hit.path if hit.kind == "document" and hit.path in labels and hit.id not in labels else hit.id
        if name not in query.exclude:
            found.setdefault(name, Found(name, hit.title or hit.text, hit.weak))
    return list(found.values())[:DEPTH]
