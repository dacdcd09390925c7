"""What each query returned, and the figures that sum up a group of queries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lorebook.caching import cached_property
from lorebook.evals.dataset import Query
from lorebook.evals.metrics import Difference, Scores, mean_scores, paired_difference, percentile, score


@dataclass(frozen=True)
class Found:
    id: str
    title: str
    weak: bool
    obsolete: bool = False


@dataclass(frozen=True)
class Outcome:
    """One query's hits, best first, without those that the query excludes."""

    dataset: str
    query: Query
    hits: Sequence[Found]
    milliseconds: float

    @cached_property
    def scores(self) -> Scores:
        return score([hit.id for hit in self.hits], self.query.relevant)

    @property
    def right(self) -> bool:
        """Whether an answer is in the first three hits, or all the files that were asked for are in the first five."""
        if self.query.asks_for == "files":
            return self.query.relevant.keys() <= {hit.id for hit in self.hits[:5]}
        return any(hit.id in self.query.relevant for hit in self.hits[:3])


@dataclass(frozen=True)
class Answers:
    """Of the questions about a repository: how many were right, and how many led with an obsolete entry."""

    questions: int
    right: int
    with_obsolete: int
    obsolete_first: int

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Answers | None":
        asked = [outcome for outcome in outcomes if outcome.query.asks_for != "entries"]
        dated = [outcome.hits for outcome in asked if outcome.query.obsolete]
        misled = sum(bool(hits) and hits[0].obsolete for hits in dated)
        return cls(len(asked), sum(outcome.right for outcome in asked), len(dated), misled) if asked else None


@dataclass(frozen=True)
class Abstention:
    """How many queries there were, how many got no hits, and how many got only hits marked weak."""

    queries: int
    no_hits: int
    only_weak: int

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Abstention":
        answered = [outcome.hits for outcome in outcomes if outcome.hits]
        only_weak = sum(all(hit.weak for hit in hits) for hits in answered)
        return cls(len(outcomes), len(outcomes) - len(answered), only_weak)


@dataclass(frozen=True)
class Summary:
    queries: int
    scores: Scores | None
    """Means over the answerable queries, if there are any."""
    median_ms: float
    p95_ms: float
    answerable: Abstention
    unanswerable: Abstention
    answers: Answers | None


@dataclass(frozen=True)
class Run:
    """The outcomes of some queries under one configuration."""

    outcomes: Sequence[Outcome]

    @property
    def answerable(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.query.relevant]

    def summary(self) -> Summary:
        answerable = self.answerable
        times = [outcome.milliseconds for outcome in self.outcomes]
        return Summary(
            queries=len(self.outcomes),
            scores=mean_scores([outcome.scores for outcome in answerable]) if answerable else None,
            median_ms=percentile(times, 0.5),
            p95_ms=percentile(times, 0.95),
            answerable=Abstention.of(answerable),
            unanswerable=Abstention.of([outcome for outcome in self.outcomes if outcome.query.unanswerable]),
            answers=Answers.of(self.outcomes),
        )

    def by_dataset(self) -> dict[str, "Run"]:
        return self._grouped(lambda outcome: outcome.dataset)

    def by_category(self) -> dict[str, "Run"]:
        return dict(sorted(self._grouped(lambda outcome: outcome.query.category).items()))

    def _grouped(self, name_of: Callable[[Outcome], str | None]) -> dict[str, "Run"]:
        groups: dict[str, list[Outcome]] = {}
        for outcome in self.outcomes:
            if (name := name_of(outcome)) is not None:
                groups.setdefault(name, []).append(outcome)
        return {name: Run(group) for name, group in groups.items()}

    def worst(self, count: int) -> list[Outcome]:
        """The imperfect answerable queries, lowest nDCG first."""
        imperfect = [outcome for outcome in self.answerable if outcome.scores.ndcg < 1]
        return sorted(imperfect, key=lambda outcome: outcome.scores.ndcg)[:count]

    def change_from(self, baseline: "Run") -> Difference | None:
        """The change in nDCG from another run of the same queries."""
        before, after = ([outcome.scores.ndcg for outcome in run.answerable] for run in (baseline, self))
        return paired_difference(before, after) if after else None


@dataclass(frozen=True)
class Evaluation:
    run: Run
    """Every set's queries, pooled, so that each query weighs the same."""
    ablations: dict[str, Run]
    """The same queries under each other configuration, by its name."""
    warnings: Sequence[str]
