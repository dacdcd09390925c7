"""A search from start to finish: bring the index up to date, run the pipeline, check the hits' files."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from lorebook.embedding.embedder import Embedder, Embedding
from lorebook.embedding.profiles import profile_of
from lorebook.errors import ModelUnavailable
from lorebook.index.catalog import Catalog
from lorebook.index.filters import Filters
from lorebook.index.reader import Reader
from lorebook.index.vector_cache import token_signs
from lorebook.index.vectors import Vectors
from lorebook.retrieval import abstain
from lorebook.retrieval.candidate import Candidate
from lorebook.retrieval.keyword import keyword_ranking
from lorebook.retrieval.late import QueryTokens
from lorebook.retrieval.pipeline import CANDIDATES, Pipeline, Stopwatch
from lorebook.retrieval.query import Query, analyse
from lorebook.retrieval.request import Request
from lorebook.retrieval.results import Hit, Results, shown_id
from lorebook.retrieval.vector import VectorSearch
from lorebook.retrieval.why_not import why_not
from lorebook.store.evidence import WorkingTree
from lorebook.store.files import signature_of
from lorebook.store.settings import needs_model
from lorebook.text.display import counted, one_line
from lorebook.text.passages import passage_texts
from lorebook.text.terms import STOP_WORDS

_Embedded = dict[str, Future[Embedding]]
_SHORT = 200
_ATTEMPTS = 3
_PROBLEMS_NAMED = 5


class Searcher:
    def __init__(self, catalog: Catalog, vectors: Vectors, tree: WorkingTree) -> None:
        self._catalog, self._vectors, self._tree = catalog, vectors, tree
        self._reader = Reader(catalog.db)
        # The model and SQLite both let go of the GIL, so vectors and keywords are worked on side by side.
        self._worker = ThreadPoolExecutor(1, "lorebook-vectors")
        self.embedding_seconds = 2.5
        """The most that one search spends on pending vectors."""
        self.update_tasks: Callable[[], None] = lambda: None
        """Brings the statuses of tasks' entries up to date. The rules for that are the board's."""
        self.fills_backlog = True
        """False where something else fills in vectors: a search then embeds only its own best keyword matches."""

    def search(self, request: Request) -> Results:
        watch = Stopwatch()
        request = replace(request, off=request.off | self._catalog.settings.off)
        model, notices = self._model(request)
        # Most queries are embedded as they are written, so the model need not wait for their analysis.
        embedded = {} if not model or len(request.text) > _SHORT else self._embed(model, " ".join(request.text.split()))
        watch.lap("model")
        self._catalog.refresh(sources=True)
        if "task" in (request.filters.kinds or ["task"]):
            self.update_tasks()
        watch.lap("sync")
        for attempt in range(_ATTEMPTS):
            pending = self._catch_up(request, model) if model else self._vectors.pending()
            watch.lap("pending vectors")
            results = self._catalog.guarded(lambda: self._run(request, model, embedded, watch))
            current = self._current(results)
            # A repaired index, or vectors lost from the cache, leave entries to embed that were not there before.
            requeued = model is not None and self._vectors.pending() > pending
            if (len(current) == len(results) and not requeued) or attempt == _ATTEMPTS - 1:
                break
            self._catalog.refresh(sources=True, force=True)
        if model and pending:
            hint = "; `lorebook index` finishes them" if self.fills_backlog else " while they are filled in"
            notices.append(f"Vectors are pending for {counted(pending, 'entry', 'entries')}, found by keyword{hint}.")
        notices = [*self._verdict(request, current), *notices, *self._problems()]
        watch.lap("hits")
        return replace(results, hits=current, notices=tuple(notices), pending=pending)

    def _model(self, request: Request) -> tuple[Embedder | None, list[str]]:
        if not needs_model(request.off):
            return None, []
        try:
            return self._vectors.model(), []
        except ModelUnavailable as error:
            return None, [f"Vectors are missing, so only keyword and graph were used: {error}."]

    def _embed(self, model: Embedder, text: str) -> _Embedded:
        return {text: self._worker.submit(model.embed, text, query=True)}

    def _catch_up(self, request: Request, model: Embedder) -> int:
        """Spend a little time on pending vectors, first on those that this query is likely to rank."""
        self._catalog.guarded(lambda: self._vectors.cache(model))
        if not (pending := self._vectors.pending()):
            return 0
        deadline = time.monotonic() + self.embedding_seconds

        def late() -> bool:
            return time.monotonic() > deadline

        if pending > CANDIDATES:
            self._vectors.embed(model, self._catalog.guarded(lambda: self._likely(request, model)), late)
            if not self.fills_backlog:
                return self._vectors.pending()
        return self._vectors.fill(model, stop=late)

    def _likely(self, request: Request, model: Embedder) -> list[int]:
        with self._catalog.db.transaction(write=False):
            query = self._analyse(request, model)
            return [
                e for e, _ in keyword_ranking(self._reader, query, self._reader.allowed(request.filters), CANDIDATES)
            ]

    def _analyse(self, request: Request, model: Embedder | None) -> Query:
        self._reader.update()
        return analyse(request.text, request.now, self._reader, request.off, model.knows if model else lambda _: False)

    def _run(self, request: Request, model: Embedder | None, embedded: _Embedded, watch: Stopwatch) -> Results:
        cache = self._vectors.cache(model) if model else None
        calibration = profile_of(self._catalog.settings.model).calibration
        with self._catalog.db.transaction(write=False):
            query = self._analyse(request, model)
            watch.lap("analyse")
            vectors = None
            if model and cache and query.terms:
                if query.meaning not in embedded:
                    embedded |= self._embed(model, query.meaning)
                vectors = VectorSearch(self._reader, cache, embedded[query.meaning], self._worker)
            pipeline = Pipeline(self._reader, request, query, vectors, watch, calibration)
            try:
                ranked = pipeline.run(self._tree)
            except Exception:
                self._worker.submit(int).result()  # The worker must be done before anything is repaired or closed.
                raise
            stems = frozenset(term.stem for term in query.terms)
            hits = tuple(_hit(candidate, pipeline, stems, model) for candidate in ranked[: request.limit])
            verdict = why_not(request.why_not, self._catalog, pipeline, ranked) if request.why_not else None
        if vectors and vectors.lost:
            self._vectors.requeue(vectors.lost)
        return Results(hits, query, (), 0, watch.laps, verdict, calibration)

    def _current(self, hits: Sequence[Hit]) -> tuple[Hit, ...]:
        """Those whose files are still as they were indexed."""
        root = str(self._catalog.project.root)
        now = {path: signature_of(os.path.join(root, path)) for path in {hit.path for hit in hits} if path}  # noqa: PTH118
        return tuple(hit for hit in hits if not hit.path or now[hit.path] == hit.row.signature)

    def _verdict(self, request: Request, hits: tuple[Hit, ...]) -> list[str]:
        if not self._reader.snapshot.size:
            return ["Nothing is stored or indexed yet. Add a memory, or a source with `lorebook index PATH`."]
        if not hits and request.filters != Filters():
            return ["Nothing relevant is stored within these filters."]
        return verdict(hits)

    def _problems(self) -> list[str]:
        problems = self._catalog.problems()
        named = [f"Not searched: {one_line(str(problem))}" for problem in problems[:_PROBLEMS_NAMED]]
        more = len(problems) - len(named)
        return named + ([f"Not searched: {counted(more, 'more file')}; `lorebook index` lists them."] if more else [])


def verdict(hits: Sequence[Hit]) -> list[str]:
    """The notice for hits that answer nothing, if these are such."""
    if not hits:
        return ["Nothing relevant is stored."]
    return ["Only weak matches: what you ask about may not be stored."] if all(hit.weak for hit in hits) else []


def _hit(candidate: Candidate, pipeline: Pipeline, stems: frozenset[str], model: Embedder | None) -> Hit:
    return Hit(
        id=candidate.row.key,
        title=candidate.row.title,
        score=candidate.score,
        weak="abstain" not in pipeline.off and abstain.is_weak(candidate, pipeline.query, pipeline.levels),
        stale=candidate.stale,
        parts={name: value for name, value in candidate.parts.items() if value},
        signals=candidate.signals,
        confidence=candidate.confidence,
        via=_graph_path(candidate, pipeline),
        pairs=_pairs(candidate, pipeline, model) if pipeline.request.explain and model else (),
        row=candidate.row,
        _passage=candidate.passage,
        _stems=stems,
    )


def _graph_path(candidate: Candidate, pipeline: Pipeline) -> str:
    if (edge := candidate.via) is None:
        return ""
    seed = pipeline.candidates.get(edge.source)
    source = seed.row if seed else pipeline.reader.rows([edge.source])[edge.source]
    step = f"topic {edge.topic}, on {edge.members} entries" if edge.topic else edge.kind
    return f"{shown_id(source)} → {step} → {shown_id(candidate.row)}"


def _pairs(candidate: Candidate, pipeline: Pipeline, model: Embedder) -> tuple[tuple[str, str, float], ...]:
    vectors, row = pipeline.vectors, candidate.row
    if not model.profile.token_vectors or not vectors or "late" not in candidate.parts or candidate.late is None:
        return ()
    passage = model.embed(passage_texts(row.title, row.context, row.body)[candidate.passage or 0])
    assert passage.tokens is not None and vectors.embedding.tokens is not None
    similarities = QueryTokens(vectors.embedding.tokens).similarities(token_signs(passage.tokens))
    best: dict[str, tuple[str, str, float]] = {}
    for word, column in zip(vectors.embedding.words, similarities.T, strict=True):
        if word not in best or column.max() > best[word][2]:
            best[word] = (word, passage.words[column.argmax()], float(column.max()))
    return tuple(pair for word, pair in best.items() if word not in STOP_WORDS)
