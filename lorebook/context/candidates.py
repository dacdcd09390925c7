"""What could go into a context: the hits that bear on a task, and the memories that always show."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from lorebook.caching import cached_property
from lorebook.context.excerpts import Focus
from lorebook.context.forms import day, gist, memory_forms, replaced_note, shrinking, title_line
from lorebook.context.packer import Group, Item, Need, Section
from lorebook.context.repeats import Wording
from lorebook.model.filter import Filter
from lorebook.model.record import LIVE, Record, Stored, short_id
from lorebook.model.temporary import has_lapsed
from lorebook.store.evidence import Sighting, is_stale
from lorebook.view import View

if TYPE_CHECKING:
    from lorebook.retrieval.results import Hit, Results

_STRONG_SHARE = 0.3  # The least share of the best hit's score that a hit needs,
_WEAK_SHARE = 0.45  # and that a weak one needs.
_LONE_SHARE = 0.7  # Where every hit is weak, or the context is to be quiet.
_WEAK_CONFIDENCE = 0.5  # The share of the highest confidence that a weak hit needs, unless it is in the task's area.
_CLOSE_SHARE = 0.9  # A hit so close to the best gets its statement, however many are better.
_FEW = 3  # A task of so few words says too little to bring more weak hits than that.
_LATER = timedelta(days=1)
_FULL_SCORE = 1.5  # A hit that names what the task names scores far more, which makes the others no worse.

_SIMILARITY, _IMPORTANCE, _CONFIDENCE, _TAGS, _RECENCY = 0.5, 0.2, 0.15, 0.15, 0.05
_BINDING, _BINDING_TYPES = 1.005, ("invariant", "constraint", "ambiguity")
_STALE = 0.5
_HALF_LIFE_DAYS = 730
_MOST_WEAK, _MOST_WEAK_LEADERS = 22, 10  # Weak hits beyond these are padding, however large the budget is.
_REWORDED = 0.05  # How far under the model's cosine for looking alike a rewording may lie.
_SHORT_FACT = 400
LAPSED = Group("old temporary note", "`lorebook review`")


@dataclass(frozen=True)
class Candidate:
    record: Record
    origin: str
    reason: str
    hit: "Hit | None" = None
    focus: Focus | None = None
    similarity: float = 0.0
    """Its hit's score as a share of the best, from 0 to 1."""
    weak: bool = True
    asked: bool = False
    """The caller named its tag or its file."""
    sightings: tuple[Sighting, ...] = ()
    foreign: bool = False
    """It comes from another store than the one in use."""
    score: float = 0.0
    newer: str = ""
    """The id of a later memory on its subject, which comes just before it."""
    alike: tuple[str, ...] = ()
    """The ids of older memories that it stands for, as it says the same in other words."""

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def stale(self) -> bool:
        return is_stale(self.record, self.sightings)

    @property
    def standing(self) -> "Standing | None":
        return next((kind for kind in STANDING if kind.covers(self.record)), None)

    def item(self, section: Section, group: Group, *, leads: bool, disputed: bool = False) -> Item:
        """One that `leads` is readable or absent. Any other shrinks to its title, which keeps its date if disputed."""
        labels = ["STALE"] * self.stale + [self.origin] * self.foreign
        labels += [f"see the newer {short_id(self.newer)}"] if self.newer else []
        labels += [f"like {' and '.join(map(short_id, self.alike[:2]))}"] if self.alike else []
        line = title_line(self.record, [day(self.record.as_of)] * (disputed or bool(self.newer)) + labels)
        if line and not (leads or self.standing):
            return Item(self.id, section, (line,), group, self.score)
        note = replaced_note(self.hit.replaced[0]) if self.hit and self.hit.replaced else ""
        forms = memory_forms(self.record, self.sightings, labels, None if self.standing else self.focus, note)
        if not self.standing:
            return Item(self.id, section, forms if leads else forms[-1:], group, self.score)
        return Item(self.id, section, shrinking(*forms, line or forms[-1]), group, self.score, Need.ALWAYS, leads)


@dataclass(frozen=True)
class Selection:
    """The memories for a task: current, each fact once, best first."""

    chosen: list[Candidate]
    leaders: set[str]
    """Those that are worth their statement. The others are pointers, unless they always show."""
    left_out: list[tuple[Candidate, str, str]]
    """With a word for what became of each, and the reason."""

    @cached_property
    def newer(self) -> set[str]:
        """Those that stand beside an older one."""
        return {candidate.newer for candidate in self.chosen}

    @property
    def lapsed(self) -> int:
        return sum(fate == "temporary" for _, fate, _ in self.left_out)


def select(view: View, candidates: Iterable[Candidate], tags: Sequence[str], most: int) -> Selection:
    """The best `most` hits get their statement. The first of several with one id counts."""
    given = list(candidates)
    asked = {candidate.id for candidate in given if candidate.asked}
    distinct = [replace(c, asked=True) if c.id in asked else c for c in _distinct(given)]
    lapsed = {c.id for c in distinct if has_lapsed(c.record)}
    left_out = [(c, "temporary", "reads as temporary, and is weeks old") for c in distinct if c.id in lapsed]
    ranked = _scored(view, [c for c in distinct if c.id not in lapsed], tags)
    own = {candidate.id: turn for turn, candidate in enumerate(ranked)}
    far = {c.id for c in [c for c in ranked if c.similarity][_MOST_WEAK:] if c.weak and not (c.asked or c.standing)}
    left_out += [(c, "irrelevant", f"{c.reason}; too many are better") for c in ranked if c.id in far]
    ranked, repeats = _each_fact_once(view, _with_newer(view, [c for c in ranked if c.id not in far]))
    left_out += [(c, "duplicate", f"says the same as {twin.record.short_id}") for c, twin in repeats]
    hits = sorted((c for c in ranked if c.similarity), key=lambda c: min(own[k] for k in (c.id, *c.alike)))[:most]
    leaders = {c.id for at, c in enumerate(hits) if at < _MOST_WEAK_LEADERS or not c.weak}
    leaders |= {c.id for c in ranked if c.asked or c.similarity >= _CLOSE_SHARE}
    for at, candidate in [(at, c) for at, c in enumerate(ranked) if c.asked][: max(most // 4, 1)]:
        if hits:  # However many hits there are, the first few that were asked for by name get in with the best.
            ranked[at] = replace(candidate, score=max(candidate.score, hits[len(hits) // 2].score + 0.001))
    return Selection(ranked, leaders | {c.newer for c in hits[:1] if c.newer}, left_out)


def _distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    first: dict[str, Candidate] = {}
    return [candidate for candidate in candidates if first.setdefault(candidate.id, candidate) is candidate]


def _scored(view: View, candidates: Sequence[Candidate], tags: Sequence[str]) -> list[Candidate]:
    """With their evidence checked, best first. The project wins ties."""
    records = [candidate.record for candidate in candidates]
    newest = max((record.created for record in records if record.created), default=None)
    own, result = view.project.origin.name, []
    for candidate, record, sightings in zip(candidates, records, view.sightings(records), strict=True):
        score = _score(record, candidate.similarity, tags, newest, stale=is_stale(record, sightings))
        foreign = candidate.origin != own
        result.append(replace(candidate, sightings=sightings, score=score, foreign=foreign))
    return sorted(result, key=lambda candidate: (-round(candidate.score, 3), candidate.foreign))


def _with_newer(view: View, ranked: list[Candidate]) -> list[Candidate]:
    """A later memory on a candidate's subject goes just before it, even if it is no hit itself."""
    later = {c.id: newer for c in ranked if c.hit and (newer := c.hit.newer) and not has_lapsed(newer)}
    later = {c.id: later[c.id] for c in ranked if c.id in later and not _repeats(later[c.id], c.record)}
    known = {candidate.id: candidate for candidate in ranked}
    missing = view.by_id({record.id for record in later.values()} - known.keys()).values()
    known |= {c.id: c for c in _scored(view, [listed(s, "newer than a hit on its subject") for s in missing], ())}
    known |= {key: replace(known[key], newer=newer.id) for key, newer in later.items() if newer.id in known}
    placed: dict[str, Candidate] = {}

    def place(candidate: Candidate) -> None:
        if (newer := known.get(candidate.newer)) and newer.id not in placed:
            place(replace(newer, score=candidate.score, focus=candidate.focus))
        placed.setdefault(candidate.id, candidate)

    for candidate in ranked:
        place(known[candidate.id])
    return list(placed.values())


def _repeats(one: Record, other: Record) -> bool:
    return Wording(gist(one)).repeats(Wording(gist(other)))


def _each_fact_once(view: View, ranked: list[Candidate]) -> tuple[list[Candidate], list[tuple[Candidate, Candidate]]]:
    """Those that stay, and each repeat with the one that stands for it.

    Of two with the same words, one that always shows stays, or else the better. Of two with only the same meaning the
    newer stays, in the place of the better, since it may be a correction.
    """
    said = {c.id: Wording(gist(c.record)) for c in ranked}
    kept: dict[str, Candidate] = {}
    repeats = []
    for candidate in sorted(ranked, key=lambda c: not c.standing):
        if twin := next((c for c in kept.values() if said[candidate.id].repeats(said[c.id])), None):
            repeats.append((candidate, twin))
        else:
            kept[candidate.id] = candidate
    for older, newer in _close_pairs(view, [c for c in kept.values() if c.hit and len(said[c.id].text) <= _SHORT_FACT]):
        old, new = kept.get(older), kept.get(newer)
        if not (old and new and old.hit) or old.standing:
            continue
        keeps_force = old.record.type == new.record.type or old.record.type not in _BINDING_TYPES
        # One that stands for others says what they do, so any of their wordings may show the likeness.
        covered = any(said[key].is_covered_by(said[newer], old.hit.stems) for key in (older, *old.alike))
        if keeps_force and covered and not said[older].departs_from(said[newer]):
            alike = (*new.alike, older, *old.alike)
            kept[newer] = replace(new, alike=alike, score=max(old.score, new.score), weak=old.weak and new.weak)
            repeats.append((kept.pop(older), new))
    stand_in = {repeat.id: twin.id for repeat, twin in repeats}
    staying = [replace(c, newer=stand_in.get(c.newer, c.newer)) if c.newer in stand_in else c for c in kept.values()]
    turn = {candidate.id: at for at, candidate in enumerate(ranked)}
    staying = [replace(c, newer="") if c.newer == c.id else c for c in staying]
    return sorted(staying, key=lambda c: min(turn[key] for key in (c.id, *c.alike))), repeats


def _close_pairs(view: View, candidates: Sequence[Candidate]) -> list[tuple[str, str]]:
    """The ids of an older and a newer memory with nearly one meaning, the oldest pairs first."""
    if len(candidates) < 2 or not (model := view.model_if_available(download=False)):
        return []
    import numpy as np

    stored = view.index.vectors(model.profile.space)
    by_age = sorted(candidates, key=lambda c: c.record.as_of.timestamp() if c.record.as_of else 0)
    found = stored.of([candidate.id for candidate in by_age])
    ids, vectors = list(found), np.array(list(found.values()), ndmin=2)
    close = np.triu(np.inner(vectors, vectors) >= model.profile.calibration.same_meaning - _REWORDED, 1)
    return [(ids[older], ids[newer]) for older, newer in np.argwhere(close).tolist()]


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

    def covers(self, record: Record) -> bool:
        return (
            record.type == self.type
            and record.current_status in LIVE
            and not record.metadata.get("resolution")
            and record.importance >= self.min_importance
            and (not self.key or record.metadata.get(self.key) in self.values)
        )


_LIST = "`lorebook list --type {}`"
_AMBIGUITIES = Group("blocking ambiguity", _LIST.format("ambiguity"), "blocking ambiguities", urgent=True)
_MUSTS = Group("must constraint", _LIST.format("constraint"))
_INVARIANTS = Group("invariant", _LIST.format("invariant"))
BLOCKING = Standing("ambiguity", "a blocking ambiguity", _AMBIGUITIES, key="impact", values=("high", "critical"))
INVARIANTS = Standing("invariant", "an important invariant", _INVARIANTS, min_importance=0.7)
STANDING = (BLOCKING, Standing("constraint", "a must", _MUSTS, key="severity", values=("must",)), INVARIANTS)


def listed(stored: Stored, reason: str, *, asked: bool = False) -> Candidate:
    return Candidate(stored.record, stored.origin, reason, asked=asked)


def judge(view: View, results: "Results", *, strict: bool = False) -> tuple[list[Candidate], list[Candidate]]:
    """The hits among memories that bear on the task, and the others, each in the ranker's order."""
    surest = max((hit.confidence or 0.0 for hit in results), default=0.0)
    weak_left = _FEW if len(results.query.terms) <= _FEW else len(results)
    # Embedding a text's sentences takes as long as a search, so it is done only for the best hit.
    near, far = Focus(results.query, view.model_if_available(download=False)), Focus(results.query)
    relevant: list[Candidate] = []
    others: list[Candidate] = []
    for at, (hit, share) in enumerate(shares(results)):
        weak, anchored = is_weak(hit), "files" in hit.signals
        reason = f"{'weak match' if weak else 'match'}, {share:.0%} of the best"
        if anchored:
            bears, share, reason = True, (1 + share) / 2, "anchored in a given file"
        elif not weak:
            bears = share >= (least := _LONE_SHARE if strict else _STRONG_SHARE)
            reason += f"; a match needs {least:.0%}"
        else:
            likely = _is_plausible(hit, share, results, surest) or (at < _FEW and _may_replace(hit, share, relevant))
            bears = not strict and weak_left > 0 and likely
            weak_left -= bears
            reason += f"; {_weak_rule(bears=bears, likely=likely and not strict)}"
        if record := hit.record:
            candidate = Candidate(record, hit.origin, reason, hit, near if at == 0 else far, share, weak, anchored)
            (relevant if bears else others).append(candidate)
    return relevant, others


def _weak_rule(*, bears: bool, likely: bool) -> str:
    """What decided on a weak match, since its share alone does not."""
    if bears:
        return "it is near the best match in meaning, area or words"
    return (
        f"only {_FEW} weak matches are taken" if likely else "a weak match must be nearer the best in score and meaning"
    )


def shares(results: "Results") -> list[tuple["Hit", float]]:
    """Each hit with its score as a share of the best."""
    best = min(max((hit.score for hit in results), default=0.0), _FULL_SCORE)
    return [(hit, min(max(hit.score, 0.0) / best, 1.0) if best > 0 else 0.0) for hit in results]


def is_weak(hit: "Hit") -> bool:
    """Without token vectors, a search marks few hits, so the task's words decide."""
    return hit.weak or (hit.confidence is None and hit.coverage < 0.5 and hit.score < _FULL_SCORE)


def _may_replace(hit: "Hit", share: float, better: Sequence[Candidate]) -> bool:
    """A fact's replacement is often in other words, and so matches the task far less well than the fact does."""
    best = better[0].hit if better else None
    return bool(best and best.time and hit.time and hit.time - best.time > _LATER and share >= _STRONG_SHARE)


def _is_plausible(hit: "Hit", share: float, results: "Results", surest: float) -> bool:
    """Whether a weak hit is worth showing. Right answers to a task of a word or two are weak as a rule."""
    confidence = hit.confidence or 0.0
    if surest >= results.calibration.sure:
        return share >= _WEAK_SHARE and ("area" in hit.parts or confidence >= surest * _WEAK_CONFIDENCE)
    likely = confidence >= max(results.calibration.likely, 0.9 * surest)
    return share >= _LONE_SHARE and (likely or len(results.query.terms) <= 2 or hit.coverage >= 0.5)


def _score(record: Record, similarity: float, tags: Collection[str], newest: datetime | None, *, stale: bool) -> float:
    """totem's factors. Age counts from the `newest` candidate, so that the order does not move with the calendar."""
    tag_match = len(set(tags) & set(record.tags)) / len(tags) if tags else 0
    days = (newest - record.created).days if newest and record.created else 0
    score = (
        _TAGS * tag_match
        + _IMPORTANCE * record.importance
        + _CONFIDENCE * record.confidence
        + _RECENCY * 0.5 ** (days / _HALF_LIFE_DAYS)
        + _SIMILARITY * similarity
    )
    return float(score * (_BINDING if record.type in _BINDING_TYPES else 1) * (_STALE if stale else 1))
