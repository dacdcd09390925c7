"""Putting each set's queries to the shipped pipeline, in a store kept for its corpus or in the user's project."""

import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lorebook import limits
from lorebook.book import Lorebook
from lorebook.errors import InvalidInput, NotFound, StoreError
from lorebook.evals.clones import Clones
from lorebook.evals.dataset import LINES, QRELS, Dataset, Query, fixture_folders, read_datasets
from lorebook.evals.metrics import DEPTH
from lorebook.evals.results import Evaluation, Found, Outcome, Run
from lorebook.index.source_sync import Progress
from lorebook.model.values import AnyPath, Names
from lorebook.retrieval.query_log import answer_id
from lorebook.retrieval.results import Hit
from lorebook.sources.corpus import read_corpus
from lorebook.store.files import replace_text, short_digest, user_path
from lorebook.store.project import CONFIG, STORE, Folders
from lorebook.store.settings import STAGES, USER_KEYS, edited_config, needs_model, read_config
from lorebook.text.display import counted, one_line
from lorebook.view import View

ABLATIONS: dict[str, Sequence[str]] = {
    **{f"no-{stage}": [stage] for stage in STAGES},
    **{f"{signal}-only": [stage for stage in STAGES if stage != signal] for signal in ("keyword", "vector")},
}
"""The stages that each configuration switches off."""
_HITS_FOR_FILES = 30


@dataclass(frozen=True)
class Setup:
    """Arguments for `Lorebook`. `project` and `home` matter only to sets without a corpus."""

    project: AnyPath | None = None
    home: bool = False
    off: Names = None
    model: str | None = None
    repositories: AnyPath | None = None
    """A folder with a clone of each repository that the questions name."""

    def open(self, dataset: Dataset) -> Lorebook:
        if dataset.corpus:
            return self.open_for(dataset.corpus)
        store = dataset.folder.resolve().parent
        project = self.project or (store.parent if store.name == STORE else None)
        return Lorebook(project, home=self.home, off=self.off, model=self.model)

    def open_for(self, corpus: Path) -> Lorebook:
        return Lorebook(home=True, folders=_folders_for(corpus), off=self.off, model=self.model)

    @contextmanager
    def scratch(self) -> Iterator[Lorebook]:
        """An empty store that is gone afterwards, with its index. Only the model is the user's."""
        with TemporaryDirectory() as home:
            folders = _with_model(Path(home).resolve())
            with Lorebook(home=True, folders=folders, off=self.off, model=self.model) as book:
                try:
                    yield book
                finally:
                    book.close()
                    shutil.rmtree(book.project.cache, ignore_errors=True)


def _folders_for(corpus: Path) -> Folders:
    """An empty store in the cache, which has only the model in common with the user's.

    It is the same one on every run, so the corpus is embedded once.
    """
    return _with_model(Folders.default().cache / "evals" / short_digest(str(corpus.resolve())))


def _with_model(home: Path) -> Folders:
    user = Folders.default()
    settings = read_config(user.home / CONFIG, USER_KEYS)
    model = {key: str(settings[key]) if key in settings else None for key in ("model", "model_path")}
    try:
        replace_text(home / CONFIG, edited_config(home / CONFIG, model))
    except OSError as error:
        cause = f"cannot write in {user.cache} ({error.strerror})"
        raise StoreError(f"{cause}; set LOREBOOK_CACHE to a writable folder") from error
    return Folders(home, user.cache)


def evaluate(
    folders: Iterable[AnyPath] = (),
    setup: Setup | None = None,
    *,
    ablate: bool = False,
    progress: Progress = lambda stage, done, total: None,
) -> Evaluation:
    """Run these sets, or with none the fixtures. Each is a folder in BEIR layout, or a file of questions."""
    configurations = {"": (), **(ABLATIONS if ablate else {})}
    outcomes: dict[str, list[Outcome]] = {name: [] for name in configurations}
    warnings: list[str] = []
    for dataset, book, queries in prepared(folders, setup or Setup(), progress, warnings):
        _ask(book, dataset, queries[0], ())  # What a first search loads is no part of a query's latency.
        searches = list(product(configurations, queries))
        for done, (name, query) in enumerate(searches, 1):
            outcomes[name].append(_ask(book, dataset, query, configurations[name]))
            progress(f"{dataset.name}: Searching", done, len(searches))
    runs = {name: Run(found) for name, found in outcomes.items()}
    return Evaluation(runs.pop(""), runs, warnings)


def prepared(
    folders: Iterable[AnyPath], setup: Setup, progress: Progress, warnings: list[str]
) -> Iterator[tuple[Dataset, Lorebook, Sequence[Query]]]:
    """Each store that the sets are about, fully indexed, with the queries for it."""
    for dataset in read_datasets([user_path(folder) for folder in folders] or fixture_folders()):
        if dataset.queries[0].asks_for != "entries":
            yield from _repositories(dataset, setup, progress, warnings)
            continue
        with setup.open(dataset) as book:
            problems = _index(book, dataset, progress)
            queries, unknown = _resolve_labels(book, dataset)
            warnings += [f"{dataset.name}: {note}" for note in (*_notes(book, dataset, unknown), *problems)]
            yield dataset, book, queries


def _repositories(
    dataset: Dataset, setup: Setup, progress: Progress, warnings: list[str]
) -> Iterator[tuple[Dataset, Lorebook, Sequence[Query]]]:
    with Lorebook(setup.project) as own:
        clones = Clones(
            own.project.root, user_path(setup.repositories) if setup.repositories else None, Folders.default().cache
        )
    skipped: list[Query] = []
    for place, folder in clones.visit(query.place for query in dataset.queries):
        queries = [query for query in dataset.queries if query.place == place]
        if folder is None:
            skipped += queries
            continue
        folders = None if folder.is_relative_to(clones.project) else _folders_for(clones.cache)
        with Lorebook(folder, folders=folders, off=setup.off, model=setup.model) as book:
            _index(book, dataset, progress)
            if folders is None:
                with book.views.open() as view:
                    unknown = sorted({name for query in queries for name in query.relevant if not view.entries(name)})
                    queries = [
                        replace(query, relevant={_matchable(view, name): n for name, n in query.relevant.items()})
                        for query in queries
                    ]
                if unknown:
                    warnings.append(f"{dataset.name}: nothing indexed is named {one_line(', '.join(unknown), 120)}")
            yield dataset, book, queries
    if skipped:
        names = sorted({query.place.repository or query.place.commit or query.place.root for query in skipped})
        cause = f"no clone has the commit and folder of {counted(len(skipped), 'question')}"
        note = f"{dataset.name}: {cause} ({one_line(', '.join(names), 120)}); name a folder of clones in `repositories`"
        if len(skipped) == len(dataset.queries):
            raise InvalidInput(note)
        warnings.append(note)


def _matchable(view: View, label: str) -> str:
    """A heading that is not its section's id, such as a file's first, becomes that section's lines."""
    found = view.entries(label) if "#" in label else []
    is_alias = len(found) == 1 and found[0].kind == "document" and label not in (found[0].key, found[0].path)
    return found[0].location(found[0].lines()) if is_alias else label


def _index(book: Lorebook, dataset: Dataset, progress: Progress) -> Sequence[str]:
    with book.views.open() as view:
        if needs_model(view.settings.off):
            view.model(retry=True)  # A search would go on without it, and the scores would mislead.
    paths = [dataset.corpus.resolve()] if dataset.corpus else []
    return book.index(*paths, progress=lambda stage, *counts: progress(f"{dataset.name}: {stage}", *counts)).problems


def _ask(book: Lorebook, dataset: Dataset, query: Query, off: Sequence[str]) -> Outcome:
    start = time.perf_counter()
    hits = book.search(query.text, off=off, **options_for(query))
    milliseconds = (time.perf_counter() - start) * 1000
    return Outcome(dataset.name, query, distinct(judged(hit, query) for hit in hits), milliseconds)


def options_for(query: Query) -> dict[str, Any]:
    if query.asks_for == "files":
        return {"limit": _HITS_FOR_FILES, "kinds": ["code"]}
    return {"limit": min(DEPTH + len(query.exclude), limits.HITS), "now": query.asked_at}


def _notes(book: Lorebook, dataset: Dataset, unknown: Sequence[str]) -> Iterator[str]:
    if not dataset.corpus:
        yield f"there is no corpus.jsonl, so the queries went to {book.project.root}"
    if off := book.views.settings.off:
        yield f"stages switched off: {', '.join(stage for stage in STAGES if stage in off)}"
    if not any(query.relevant or query.unanswerable for query in dataset.queries):
        yield f"there is no {QRELS}, so only latency was measured"
    if dataset.skipped:
        yield f"skipped {counted(dataset.skipped, 'query', 'queries')} with no answer in {QRELS}"
    if unknown:
        missing = counted(len(unknown), "labelled answer")
        yield f"{missing} could not be found, and counted as missed: {one_line(', '.join(unknown), 120)}"


def _resolve_labels(book: Lorebook, dataset: Dataset) -> tuple[list[Query], list[str]]:
    """The queries with whole ids for short ones and handles, and the answers that name no single entry."""
    answers = {name for query in dataset.queries for name in query.relevant}
    if dataset.corpus:
        return list(dataset.queries), sorted(answers - {entry.key for entry in read_corpus(dataset.corpus)})
    ids = {}
    with book.views.open() as view:
        for name in answers.union(*(query.exclude for query in dataset.queries)):
            with suppress(NotFound):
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


def judged(hit: Hit, query: Query) -> Found | None:
    """A hit under the name that it is scored by: its label, if it has one. None if the query excludes it."""
    name = _label_of(hit, [*query.relevant, *query.exclude]) or (hit.path if query.asks_for == "files" else hit.id)
    obsolete = name not in query.relevant and _label_of(hit, query.obsolete) is not None
    return None if name in query.exclude else Found(name, hit.title or hit.text, hit.weak, obsolete)


def distinct(hits: Iterable[Found | None]) -> list[Found]:
    """Hits with one name, such as the sections of a labelled file, count as one, at the first's place."""
    found: dict[str, Found] = {}
    for hit in filter(None, hits):
        found.setdefault(hit.id, hit)
    return list(found.values())[:DEPTH]


def _label_of(hit: Hit, labels: Sequence[str]) -> str | None:
    """The label that names the hit, its commit, its file, or lines that it overlaps."""
    if hit.id in labels:
        return hit.id
    if hit.kind == "commit":
        return next(
            (x for x in labels if x.startswith("commit:") and hit.id.startswith(x.removeprefix("commit:"))), None
        )
    lines = hit.entry.lines() if hit.pieces else hit.lines  # Of a long definition, only the piece that matched counts.
    return label_at(hit.path, lines or (0, 0), labels) if hit.kind in ("code", "document") else None


def label_at(path: str, lines: tuple[int, int], labels: Iterable[str]) -> str | None:
    for label in labels:
        span = LINES.fullmatch(label)
        if label == path or (
            span and span[1] == path and lines[0] <= int(span[3] or span[2]) and int(span[2]) <= lines[1]
        ):
            return label
    return None
