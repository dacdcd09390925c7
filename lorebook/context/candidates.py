"""What could go into a context: the hits that bear on a task, and the memories that always show, in totem's order."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

from lorebook.context.forms import gist, memory_forms, passage_forms
from lorebook.context.packer import Group, Item, Need, Section
from lorebook.model.filter import Filter
from lorebook.model.record import LIVE, Record, Stored
from lorebook.store.evidence import Sighting, is_stale
from lorebook.view import View

if TYPE_CHECKING:
    from lorebook.retrieval.results import Hit, Results

_STRONG_SHARE = 0.3  # The least share of the best hit's score that a hit needs,
_WEAK_SHARE = 0.45  # and that a weak one needs.
_LONE_SHARE = 0.7  # Where every hit is weak, or the context is to be quiet.
_WEAK_CONFIDENCE = 0.5  # The share of the highest confidence that a weak hit needs, unless it is in the task's area.
_FEW = 3  # A task of so few words says too little to bring more weak hits than that.
_FULL_SCORE = 1.5  # A hit that names what the task names scores far more, which makes the others no worse.

_TAGS, _IMPORTANCE, _CONFIDENCE, _RECENCY, _SIMILARITY = 0.3, 0.25, 0.15, 0.1, 0.2
_BINDING, _BINDING_TYPES = 1.25, ("invariant", "constraint", "ambiguity")
_STALE = 0.5
_HALF_LIFE_DAYS = 730
_PASSAGE = Record(id="", type="", title="", status="", importance=0.3)  # Stands in for a passage's record.


@dataclass(frozen=True)
class Candidate:
    id: str
    title: str
    reason: str
    record: Record | None
    """None for a passage of a source."""
    origin: str
    hit: "Hit | None" = None
    similarity: float = 0.0
    """Its hit's score as a share of the best, from 0 to 1."""
    relevant: bool = True
    sightings: tuple[Sighting, ...] = ()
    foreign: bool = False
    """It comes from another store than the one in use."""
    score: float = 0.0

    @classmethod
    def listed(cls, stored: Stored, reason: str) -> "Candidate":
        return cls(stored.record.id, stored.record.title, reason, stored.record, stored.origin)

    @property
    def stale(self) -> bool:
        return self.record is not None and is_stale(self.record, self.sightings)

    def item(self, section: Section, group: Group, need: Need = Need.WANTED) -> Item:
        if self.record:
            labels = ["STALE"] if self.stale else []
            if self.foreign:
                labels.append(self.origin)
            forms, said = memory_forms(self.record, self.sightings, labels), gist(self.record)
        else:
            assert self.hit
            forms, said = passage_forms(self.hit), self.hit.text
        return Item(self.id, section, forms, group, self.score, need, gist=said)


def _distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    first: dict[str, Candidate] = {}
    return [candidate for candidate in candidates if first.setdefault(candidate.id, candidate) is candidate]


def scored(view: View, candidates: Iterable[Candidate], tags: Sequence[str]) -> list[Candidate]:
    """With their evidence checked, best first. The first of several with one id counts, and the project wins ties."""
    distinct = _distinct(candidates)
    records = [candidate.record or _PASSAGE for candidate in distinct]
    newest = max((record.created for record in records if record.created), default=None)
    result = []
    for candidate, record, sightings in zip(distinct, records, view.sightings(records), strict=True):
        score = totem_score(record, candidate.similarity, tags, newest, stale=is_stale(record, sightings))
        foreign = candidate.origin != view.project.origin.name
        result.append(replace(candidate, sightings=sightings, score=score, foreign=foreign))
    return sorted(result, key=lambda candidate: (-round(candidate.score, 3), candidate.foreign))


@dataclass(frozen=True)
class Standing:
    """A kind of memory that shows whether or not the task mentions it."""

    type: str
    reason: str
    group: Group
    min_importance: float = 0.0
    key: str = ""
    values: tuple[str, ...] = ()

    @property
    def filter(self) -> Filter:
        return Filter(
            kinds=["memory"],
            types=[self.type],
            statuses=LIVE,
            min_importance=self.min_importance,
            metadata=[(self.key, self.values)] if self.key else (),
        )

    def covers(self, record: Record | None) -> bool:
        return (
            record is not None
            and record.type == self.type
            and record.status in LIVE
            and not record.metadata.get("resolution")
            and record.importance >= self.min_importance
            and (not self.key or record.metadata.get(self.key) in self.values)
        )


_LIST = "`lorebook list --type {}`"
_AMBIGUITIES = Group("blocking ambiguity", _LIST.format("ambiguity"), "blocking ambiguities", urgent=True)
_MUSTS = Group("must constraint", _LIST.format("constraint"))
_INVARIANTS = Group("invariant", _LIST.format("invariant"))
BLOCKING = Standing("ambiguity", "a blocking ambiguity", _AMBIGUITIES, key="impact", values=("high", "critical"))
STANDING = (
    BLOCKING,
    Standing("constraint", "a must", _MUSTS, key="severity", values=("must",)),
    Standing("invariant", "an important invariant", _INVARIANTS, min_importance=0.7),
)


def judge(results: "Results", *, strict: bool = False) -> list[Candidate]:
    """The hits in the ranker's order, each with whether it bears on the task. Nothing is ranked again here."""
    surest = max((hit.confidence or 0.0 for hit in results), default=0.0)
    best = min(max((hit.score for hit in results), default=0.0), _FULL_SCORE)
    weak_left = _FEW if len(results.query.terms) <= _FEW else len(results)
    judged = []
    for hit in results:
        share = min(max(hit.score, 0.0) / best, 1.0) if best > 0 else 0.0
        weak = hit.weak or (hit.confidence is None and hit.coverage < 0.5 and hit.score < _FULL_SCORE)
        reason = f"{'weak match' if weak else 'match'}, {share:.0%} of the best"
        if "files" in hit.signals:
            relevant, share, reason = True, (1 + share) / 2, "anchored in a given file"
        elif not weak:
            relevant = share >= (_LONE_SHARE if strict else _STRONG_SHARE)
        elif strict or weak_left <= 0:
            relevant = False
        else:
            relevant = _is_plausible(hit, share, results, surest)
            weak_left -= relevant
        judged.append(Candidate(hit.id, hit.title, reason, hit.record, hit.origin, hit, share, relevant))
    return sorted(judged, key=lambda candidate: -candidate.similarity)


def relevant_in(searches: Sequence["Results"]) -> list[Candidate]:
    """The hits that are relevant in any of several searches, each at its best, most similar first."""
    found = (candidate for results in searches for candidate in judge(results) if candidate.relevant)
    return _distinct(sorted(found, key=lambda candidate: -candidate.similarity))


def _is_plausible(hit: "Hit", share: float, results: "Results", surest: float) -> bool:
    """Whether a weak hit is worth showing. Right answers to a task of a word or two are weak as a rule."""
    confidence = hit.confidence or 0.0
    if surest >= results.calibration.sure:
        return share >= _WEAK_SHARE and ("area" in hit.parts or confidence >= surest * _WEAK_CONFIDENCE)
    likely = confidence >= max(results.calibration.likely, 0.9 * surest)
    return share >= _LONE_SHARE and (likely or len(results.query.terms) <= 2 or hit.coverage >= 0.5)


def totem_score(
    record: Record, similarity: float, tags: Collection[str], newest: datetime | None, *, stale: bool = False
) -> float:
    """Without tags, similarity takes their weight.

    Age counts from the `newest` candidate, so that the order does not move with the calendar.
    """
    tag_match = len(set(tags) & set(record.tags)) / len(tags) if tags else similarity
    days = (newest - record.created).days if newest and record.created else 0
    score = (
        _TAGS * tag_match
        + _IMPORTANCE * record.importance
        + _CONFIDENCE * record.confidence
        + _RECENCY * 0.5 ** (days / _HALF_LIFE_DAYS)
        + _SIMILARITY * similarity
    )
    return float(score * (_BINDING if record.type in _BINDING_TYPES else 1) * (_STALE if stale else 1))
