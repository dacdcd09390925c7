"""A search from start to finish: bring sources and vectors up to date, run the pipeline, check the hits' files."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import Any, TypeVar

from lorebook.embedding.embedder import Embedder
from lorebook.embedding.profiles import profile_of
from lorebook.errors import ModelUnavailable
from lorebook.index.interface import Reader, Vectors
from lorebook.index.vector_sync import Stop, embed_entries, fill_vectors
from lorebook.model.entry import Entry
from lorebook.retrieval.age import Ages
from lorebook.retrieval.hearsay import with_conversations
from lorebook.retrieval.inquiry import Inquiry, Stopwatch
from lorebook.retrieval.long_definitions import with_definitions
from lorebook.retrieval.meaning import Meaning
from lorebook.retrieval.pipeline import Ranked, rank
from lorebook.retrieval.query import Query, analyse
from lorebook.retrieval.query_log import QueryLog
from lorebook.retrieval.request import Request, make_request
from lorebook.retrieval.results import Hit, Results, verdict
from lorebook.retrieval.retrievers import CANDIDATES
from lorebook.retrieval.why_not import why_not
from lorebook.store.evidence import is_stale
from lorebook.store.settings import needs_model
from lorebook.text.display import counted, one_line
from lorebook.view import View

T = TypeVar("T")
_SHORT = 200
_TITLE_WORDS = 3
_SMALL_INDEX = 1500
_MOMENT = 0.2
_ATTEMPTS = 3
_PROBLEMS_NAMED = 5


def search(view: View, text: str, *, log_as: str | None = None, **options: Any) -> Results:
    """Takes the arguments of `Lorebook.search`."""
    request = make_request(view.project, text, **options)
    results = Search(view, request).results()
    if log_as and view.settings.query_log:
        QueryLog(view.project).add(request, log_as)
    return results


@dataclass
class Search:
    view: View
    request: Request
    _model: Embedder | None = None
    _meaning: Meaning | None = None
    _vectors: Vectors | None = None
    _watch: Stopwatch = field(default_factory=Stopwatch)

    def results(self) -> Results:
        view, watch = self.view, self._watch
        missing = self._prepare()
        for attempt in range(1, _ATTEMPTS + 1):
            pending = self._catch_up(self._model) if self._model else view.index.pending()
            watch.lap("pending vectors")
            results = view.index.read(self._answer, self._space)
            current = tuple(hit for hit in results if view.is_current(hit.entry))
            # A repaired index, or vectors lost from the cache, leave entries to embed that were not there before.
            requeued = self._model is not None and view.index.pending() > pending
            if (len(current) == len(results) and not requeued) or attempt == _ATTEMPTS:
                break
            view.look_again(sources=True)
        if self._model and pending:
            hint = " while they are filled in" if view.options.background else "; `lorebook index` finishes them"
            missing = f"Vectors are pending for {counted(pending, 'entry', 'entries')}, found by keyword{hint}."
        notices = (*self._verdict(current), *filter(None, [missing]), *self._problems(current))
        watch.lap("hits")
        return replace(results, hits=current, notices=notices, pending=pending, about_vectors=missing)

    def inspect(self, use: Callable[[Ranked], T]) -> T:
        """What `use` makes of all the candidates, while the index is open."""
        self._prepare()
        return self.view.index.read(lambda reader: use(self.ranked(reader)), self._space)

    def estimate(self, use: Callable[[Inquiry], T]) -> T:
        """What `use` makes of the query and an index that is up to date, without the pipeline."""
        self._prepare(statuses=bool(self.request.filter.statuses))
        if self._model:
            self._catch_up(self._model)
        return self.view.index.read(lambda reader: use(self._inquiry(reader)), self._space)

    @property
    def _space(self) -> str | None:
        return self._model.profile.space if self._model else None

    def _prepare(self, *, statuses: bool = True) -> str:
        """Load the model and take in the sources. Returns what to say if there is no model."""
        view, request, missing = self.view, self.request, ""
        # A memory cites a file by the name that it had then.
        files, paths = (view.with_former_names(names) for names in (request.files, request.filter.paths))
        off = request.off | view.settings.off
        self.request = replace(request, off=off, files=files, filter=replace(request.filter, paths=paths))
        try:
            self._model = view.model() if needs_model(off) else None
        except ModelUnavailable as error:
            missing = f"Vectors are missing, so only keyword and graph were used: {error}."
        # Most queries are embedded as they are written, so the model need not wait for their analysis.
        if self._model and len(request.text) <= _SHORT:
            self._meaning = Meaning(self._model, " ".join(request.text.split()))
        self._watch.lap("model")
        view.include_sources(tasks=statuses and "task" in (request.filter.kinds or ["task"]))
        self._watch.lap("sync")
        return missing

    def _catch_up(self, model: Embedder) -> int:
        """Embed records, a few entries, or a small index. Of more, for a moment, first what this query will rank."""
        index, options = self.view.index, self.view.options
        vectors = self._vectors = index.vectors(model.profile.space)
        if not (pending := index.pending()):
            return 0
        latest = time.monotonic() + options.embedding_seconds

        def after(seconds: float) -> Stop:
            deadline = min(time.monotonic() + seconds, latest)
            return lambda: time.monotonic() >= deadline

        if pending <= CANDIDATES:
            return fill_vectors(index, model, stop=after(math.inf))
        records = [entry for entry in vectors.pending(CANDIDATES) if entry.is_record]
        is_small = pending <= _SMALL_INDEX and index.size() <= _SMALL_INDEX
        if not (is_urgent := is_small or len(records) == CANDIDATES):
            embed_entries(index, model, records, after(math.inf))
        likely = index.read(self._likely, self._space) if options.embedding_seconds else []
        waiting = sorted(vectors.pending(len(likely), likely), key=lambda entry: likely.index(entry.number))
        embed_entries(index, model, waiting, stop := after(math.inf if is_urgent else _MOMENT))
        return index.pending() if options.background else fill_vectors(index, model, stop=stop)

    def _likely(self, reader: Reader) -> list[int]:
        """The best candidates by what is known so far, best first, each with the card of its file."""
        ranked = self.ranked(reader)
        best = [ranked.pool.entries[at].number for at in ranked.order[:CANDIDATES]]
        said = []
        if spoken := self._spoken(reader):
            found = spoken.within(self.request.filter).keyword(self._analyse(spoken).words, CANDIDATES)
            said = [entry for entry, _ in found]
        return list(dict.fromkeys(filter(None, chain(*zip_longest(best, reader.cards_of(best), said)))))

    def _analyse(self, reader: Reader) -> Query:
        request = self.request
        query = analyse(request.text, request.now, reader, request.off, self._model.knows if self._model else None)
        # A report's title says which code it is about. The logs that are pasted under it only blur that.
        for_code = set(request.filter.kinds) == {"code"} and len(query.headline) >= _TITLE_WORDS
        return replace(query, meaning=query.first_line) if for_code else query

    def _inquiry(self, reader: Reader) -> Inquiry:
        query = self._analyse(reader)
        self._watch.lap("analyse")
        if self._model and query.terms and not (self._meaning and self._meaning.text == query.meaning):
            self._meaning = Meaning(self._model, query.meaning)
        # To a model that cannot read a script, any two texts in it look alike.
        readable = query.is_latin or not (self._model and self._model.profile.latin_only)
        meaning = self._meaning if query.terms and readable else None
        return Inquiry(self.request, query, reader, meaning, self._watch)

    def ranked(self, reader: Reader) -> Ranked:
        inquiry = self._inquiry(reader)
        try:
            return rank(inquiry, profile_of(self.view.settings.model).calibration, self._stale)
        finally:
            if inquiry.meaning:
                inquiry.meaning.finish()

    def _spoken(self, reader: Reader) -> Reader | None:
        """The conversations, unless they are not shown or the filter leaves none."""
        spoken = reader.spoken() if self.view.shows_conversations else None
        return spoken if spoken and (self.request.why_not or spoken.within(self.request.filter).count()) else None

    def _answer(self, reader: Reader) -> Results:
        written = self._answer_from(reader)
        if (spoken := self._spoken(reader)) is None:
            return written
        said = replace(self, _meaning=None)._answer_from(spoken)
        why = written.why_not
        if (name := self.request.why_not) and any(spoken.holds(entry.number) for entry in self.view.entries(name)):
            why = f"{said.why_not} Conversations are ranked among themselves, and then slotted in."
        return replace(with_conversations(written, said, self.request.limit), why_not=why)

    def _answer_from(self, reader: Reader) -> Results:
        request, calibration = self.request, profile_of(self.view.settings.model).calibration
        ages = Ages(self.view, self.ranked(reader), self._vectors, calibration)
        ranked, hits = ages.ranked, with_definitions(self.view.index, ages.hits())
        why = why_not(request.why_not, self.view, ranked) if request.why_not else None
        return Results(hits, ranked.pool.inquiry.query, self._watch.laps, why, calibration)

    def _stale(self, entries: Sequence[Entry]) -> list[bool]:
        records = [record for entry in entries if (entry.has_evidence or entry.files) and (record := entry.record())]
        changed = {r.id for r, seen in zip(records, self.view.sightings(records), strict=True) if is_stale(r, seen)}
        return [entry.status == "potentially_stale" or entry.key in changed for entry in entries]

    def _verdict(self, hits: Sequence[Hit]) -> list[str]:
        if not hits and not self.view.index.size():
            return ["Nothing is stored or indexed yet. Add a memory, or a source with `lorebook index PATH`."]
        if not hits and self.request.filter.conditions():
            return ["Nothing relevant is stored within these filters."]
        return verdict(hits)

    def _problems(self, hits: Sequence[Hit]) -> list[str]:
        """What a stated limit leaves out stays so, and is worth a word only when the search has failed."""
        failed = all(hit.weak for hit in hits)
        problems = [problem for problem in self.view.problems() if problem.is_fault or failed]
        named = [f"Not searched: {one_line(str(problem))}" for problem in problems[:_PROBLEMS_NAMED]]
        more = len(problems) - len(named)
        return named + ([f"Not searched: {counted(more, 'more file')}; `lorebook index` lists them."] if more else [])
