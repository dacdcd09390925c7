"""Putting each set's queries to the shipped pipeline."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from lorebook import limits
from lorebook.book import Lorebook
from lorebook.evals.books import Setup
from lorebook.evals.dataset import QRELS, Dataset, Query, fixture_folders, read_datasets
from lorebook.evals.labels import as_labelled, resolve_labels
from lorebook.evals.metrics import DEPTH
from lorebook.evals.results import Evaluation, Outcome, Run
from lorebook.index.source_sync import Progress
from lorebook.model.values import AnyPath
from lorebook.store.files import user_path
from lorebook.store.settings import STAGES, needs_model
from lorebook.text.display import counted, one_line

ABLATIONS: dict[str, Sequence[str]] = {
    **{f"no-{stage}": [stage] for stage in STAGES},
    **{f"{signal}-only": [stage for stage in STAGES if stage != signal] for signal in ("keyword", "vector")},
}
"""The stages that each configuration switches off."""


def evaluate(
    folders: Iterable[AnyPath] = (),
    setup: Setup | None = None,
    *,
    ablate: bool = False,
    progress: Progress = lambda stage, done, total: None,
) -> Evaluation:
    """Run the sets in these BEIR-layout folders, or with none the fixtures."""
    datasets = read_datasets([user_path(folder) for folder in folders] or fixture_folders())
    configurations = {"": (), **(ABLATIONS if ablate else {})}
    outcomes: dict[str, list[Outcome]] = {name: [] for name in configurations}
    warnings: list[str] = []
    for dataset in datasets:
        with (setup or Setup()).open(dataset) as book:
            problems = _index(book, dataset, progress)
            queries, unknown = resolve_labels(book, dataset)
            warnings += [f"{dataset.name}: {note}" for note in (*_notes(book, dataset, unknown), *problems)]
            _ask(book, dataset, queries[0], ())  # What a first search loads is no part of a query's latency.
            searches = list(product(configurations, queries))
            for done, (name, query) in enumerate(searches, 1):
                outcomes[name].append(_ask(book, dataset, query, configurations[name]))
                progress(f"{dataset.name}: Searching", done, len(searches))
    runs = {name: Run(found) for name, found in outcomes.items()}
    return Evaluation(runs.pop(""), runs, warnings)


def _index(book: Lorebook, dataset: Dataset, progress: Progress) -> Sequence[str]:
    if needs_model(book.catalog.settings.off):
        book.catalog.view.model(retry=True)  # A search would go on without it, and the scores would mislead.
    paths = [dataset.corpus.resolve()] if dataset.corpus else []
    return book.index(*paths, progress=lambda stage, *counts: progress(f"{dataset.name}: {stage}", *counts)).problems


def _ask(book: Lorebook, dataset: Dataset, query: Query, off: Sequence[str]) -> Outcome:
    limit = min(DEPTH + len(query.exclude), limits.HITS)
    start = time.perf_counter()
    hits = book.search(query.text, limit, query.asked_at, off=off)
    milliseconds = (time.perf_counter() - start) * 1000
    return Outcome(dataset.name, query, as_labelled(hits, query), milliseconds)


def _notes(book: Lorebook, dataset: Dataset, unknown: Sequence[str]) -> Iterator[str]:
    if not dataset.corpus:
        yield f"there is no corpus.jsonl, so the queries went to {book.project.root}"
    if off := book.catalog.settings.off:
        yield f"stages switched off: {', '.join(stage for stage in STAGES if stage in off)}"
    if not any(query.relevant or query.unanswerable for query in dataset.queries):
        yield f"there is no {QRELS}, so only latency was measured"
    if dataset.skipped:
        yield f"skipped {counted(dataset.skipped, 'query', 'queries')} with no answer in {QRELS}"
    if unknown:
        missing = counted(len(unknown), "labelled answer")
        yield f"{missing} could not be found, and counted as missed: {one_line(', '.join(unknown), 120)}"
