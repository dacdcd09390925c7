"""Which of a search's hits bear on a task, and totem's formula for ordering them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from lorebook.model.record import Record
from lorebook.text.terms import stem, words

if TYPE_CHECKING:
    from lorebook.retrieval.results import Hit, Results

_STRONG_SHARE = 0.3  # The least share of the best hit's score that a hit needs,
_WEAK_SHARE = 0.45  # and that a weak one needs.
_LONE_SHARE = 0.7  # Where every hit is weak, or the context is to be quiet.
_FEW = 3  # A task of so few words says too little to bring more weak hits than that.
_LEADERS, _AREA = 5, 0.25
_NOT_CLOSENESS = ("literal", "files", "stale")

_TAGS, _IMPORTANCE, _CONFIDENCE, _RECENCY, _SIMILARITY = 0.3, 0.25, 0.15, 0.1, 0.2
_BINDING, _BINDING_TYPES = 1.25, ("invariant", "constraint", "ambiguity")
_STALE = 0.5
_HALF_LIFE_DAYS = 730
_PASSAGE = Record(id="", type="", title="", status="", importance=0.3)


@dataclass(frozen=True)
class Verdict:
    hit: "Hit"
    relevant: bool
    similarity: float
    """From 0 to 1, where 1 is the best hit."""
    reason: str


def judge(results: "Results", *, strict: bool = False) -> list[Verdict]:
    """Most similar first. Only the hits' standing among themselves counts, and whether the search is sure of them."""
    surest = max((hit.confidence or 0.0 for hit in results), default=0.0)
    own = _of_best([_closeness(hit) for hit in results])
    areas = _in_area(results, own)
    shares = _of_best([share + _AREA * area for share, area in zip(own, areas, strict=True)])
    verdicts = []
    weak_left = _FEW if len(results.query.terms) <= _FEW else len(results)
    for hit, share, area in sorted(zip(results, shares, areas, strict=True), key=lambda row: -row[1]):
        weak = hit.weak or (hit.confidence is None and _words_held(hit, results) < 0.5)
        if "files" in hit.signals:
            verdicts.append(Verdict(hit, True, (1 + share) / 2, "anchored in a given file"))
            continue
        if (literal := min(hit.parts.get("literal", 0.0), 1.0)) and not weak:
            verdicts.append(Verdict(hit, True, max(share, literal), "names what the task names"))
            continue
        if not weak:
            relevant = share >= (_LONE_SHARE if strict else _STRONG_SHARE)
        elif strict or weak_left <= 0:
            relevant = False
        elif surest < results.calibration.sure:
            relevant = share >= _LONE_SHARE and _is_plausible(hit, results, surest)
        else:
            relevant = share >= _WEAK_SHARE and (area > 0 or (hit.confidence or 0.0) >= surest / 2)
        if weak and relevant:
            weak_left -= 1
        verdicts.append(Verdict(hit, relevant, share, f"{'weak match' if weak else 'match'}, {share:.0%} of the best"))
    return sorted(verdicts, key=lambda verdict: -verdict.similarity)


def relevant_in(searches: Sequence["Results"]) -> list[Verdict]:
    """The hits that are relevant in any of several searches, each at its best, most similar first."""
    best: dict[str, Verdict] = {}
    for verdict in sorted((v for results in searches for v in judge(results)), key=lambda v: -v.similarity):
        if verdict.relevant:
            best.setdefault(verdict.hit.id, verdict)
    return list(best.values())


def _is_plausible(hit: "Hit", results: "Results", surest: float) -> bool:
    """Right answers to a task of a word or two are weak as a rule, so there the search's own floor decides."""
    likely = (hit.confidence or 0.0) >= max(results.calibration.likely, 0.9 * surest)
    return likely or len(results.query.terms) <= 2 or _words_held(hit, results) >= 0.5


def _in_area(hits: Sequence["Hit"], shares: Sequence[float]) -> list[float]:
    """How far each hit has the tags of the leading ones, from 0 to 1.

    A task needs what is known about its area, not only what matches its words. A tag that all hits have names no area.
    """
    weights: dict[str, float] = defaultdict(float)
    for hit, share in zip(hits[:_LEADERS], shares, strict=False):
        for tag in hit.tags:
            weights[tag] += share**2
    holders = Counter(tag for hit in hits for tag in hit.tags)
    strongest = max([*weights.values(), 1.0])
    area = {tag: min(2 * (1 - holders[tag] / len(hits)), 1) * weight / strongest for tag, weight in weights.items()}
    return [max((area.get(tag, 0.0) for tag in hit.tags), default=0.0) for hit in hits]


def _of_best(values: list[float]) -> list[float]:
    best = max(values, default=0.0)
    return [max(value, 0.0) / best if best > 0 else 0.0 for value in values]


def _closeness(hit: "Hit") -> float:
    return sum(value for name, value in hit.parts.items() if name not in _NOT_CLOSENESS)


def _words_held(hit: "Hit", results: "Results") -> float:
    """The share of the task's words that the hit has."""
    wanted = {term.stem for term in results.query.terms}
    return len(wanted & set(map(stem, words(f"{hit.title} {hit.text}")))) / max(len(wanted), 1)


def totem_score(
    record: Record | None, similarity: float, tags: Collection[str], newest: datetime | None, *, stale: bool = False
) -> float:
    """Without tags, similarity takes their weight. A passage, which has no record, counts as of little importance.

    Age counts from the `newest` candidate, so that the order does not move with the calendar.
    """
    record = record or _PASSAGE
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
