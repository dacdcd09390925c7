"""`lorebook fit`: collect the candidates of labelled queries, fit the weights, and score them on held-out sets."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lorebook.errors import InvalidInput
from lorebook.evals.dataset import Dataset, Query
from lorebook.evals.fitting import Example, fit
from lorebook.evals.results import Evaluation, Found, Outcome, Run
from lorebook.evals.runner import Setup, distinct, judged, options_for, prepared
from lorebook.index.source_sync import Progress
from lorebook.model.values import AnyPath
from lorebook.retrieval.pipeline import Ranked, file_of, fold
from lorebook.retrieval.ranker import Weights
from lorebook.retrieval.request import make_request
from lorebook.retrieval.search import Search

EDGES = {
    "definitions": ("defines.",),
    "uses": ("graph.used", "graph.imported"),
    "mentions": ("graph.mentioned",),
    "tests": ("graph.tested",),
    "commits": ("graph.history", "graph.busy", "path.changed", "time.changed", "time.named"),
    "changes-together": ("graph.together",),
}
"""How the names of the features begin that come from each kind of edge in the graph."""
EDGES["edges"] = tuple(start for starts in EDGES.values() for start in starts)
_FOLDS = 8


@dataclass(frozen=True)
class Fitted:
    weights: Weights
    """Fitted to all the sets."""
    held_out: Evaluation
    """Each query under weights that were fitted without its repository, or without its family of sets."""


@dataclass(frozen=True)
class _Case:
    dataset: str
    query: Query
    group: str
    """What is held out together."""
    example: Example
    found: Sequence[Found]
    files: Sequence[str]

    def outcome(self, weights: Weights) -> Outcome:
        order = np.argsort(-self.example.scores(weights), kind="stable").tolist() if self.found else []
        shown = fold({at: self.files[at] for at in order}, options_for(self.query)["limit"])
        return Outcome(self.dataset, self.query, distinct(self.found[at] for at in shown), 0.0)

    def without(self, starts: tuple[str, ...]) -> "_Case":
        features = {name: column for name, column in self.example.features.items() if not name.startswith(starts)}
        return replace(self, example=replace(self.example, features=features))


def train(
    folders: Iterable[AnyPath],
    setup: Setup | None = None,
    *,
    ablate: bool = False,
    progress: Progress = lambda stage, done, total: None,
) -> Fitted:
    """`ablate` also fits and scores without each kind of edge."""
    warnings: list[str] = []
    cases: list[_Case] = []
    for dataset, book, queries in prepared(folders, setup or Setup(), progress, warnings):
        with book.views.open() as view:
            for done, query in enumerate(queries, 1):
                if query.relevant:
                    request = make_request(view.project, query.text, **options_for(query))
                    cases.append(Search(view, request).inspect(partial(_case, dataset, query)))
                progress(f"{dataset.name}: Searching", done, len(queries))
    if len({case.group for case in cases}) < 2:
        raise InvalidInput("fitting needs labels on two or more repositories or sets, so that one can be held out")
    ablated = {f"no-{edge}": [case.without(starts) for case in cases] for edge, starts in EDGES.items() if ablate}
    runs = {name: _cross_validate(changed) for name, changed in ablated.items()}
    return Fitted(fit([case.example for case in cases]), Evaluation(_cross_validate(cases), runs, warnings))


def _case(dataset: Dataset, query: Query, ranked: Ranked) -> _Case:
    hits = {at: hit for at in ranked.order if (hit := judged(ranked.hit(at), query))}
    kept, found, entries = list(hits), list(hits.values()), ranked.pool.entries
    right = [hit.id in query.relevant for hit in found]
    example = Example(
        family=dataset.family,
        form=ranked.pool.inquiry.query.form,
        features={name: column[kept] for name, column in ranked.features.items()},
        kinds={kind: column[kept] for kind, column in ranked.pool.kinds.items()},
        rivals=[entries[at].key if query.asks_for == "passage" else hits[at].id for at in kept],
        answers=[
            ("any" if query.asks_for == "passage" else hit.id) if is_right else ""
            for hit, is_right in zip(found, right, strict=True)
        ],
        obsolete=[hit.obsolete for hit in found],
    )
    files = [file_of(entries[at]) for at in kept]
    return _Case(dataset.name, query, query.place.repository or dataset.family, example, found, files)


def _cross_validate(cases: Sequence[_Case]) -> Run:
    """Repositories are dealt into folds, largest first, and so are the other sets."""
    sizes = Counter((case.query.asks_for == "entries", case.group) for case in cases)
    dealt = sorted(sizes, key=lambda group: (group[0], -sizes[group], group[1]))
    folds = {name: at % _FOLDS for at, (_, name) in enumerate(dealt)}
    weights = {n: fit([case.example for case in cases if folds[case.group] != n]) for n in set(folds.values())}
    return Run([case.outcome(weights[folds[case.group]]) for case in cases])
