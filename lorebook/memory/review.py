"""The review queue: what may no longer be true, the most pressing first, and the verdicts that settle a case.

A case is never stored: it follows from the memories. A verdict is an event in their histories.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

from lorebook.answer import Answer
from lorebook.embedding.profiles import profile_of
from lorebook.errors import InvalidInput
from lorebook.memory.comparison import catch_up, is_personal
from lorebook.memory.conflicts import Conflicts, resolution_event
from lorebook.memory.consolidation import fold, merged
from lorebook.memory.fields import confirmed, with_expiry
from lorebook.memory.lifecycle import supersede
from lorebook.memory.results import Written, dated_json, dated_line, sighted, stale_warnings
from lorebook.memory.subjects import MOST_EARLIER, WORTH_NAMING, Near, earlier_than
from lorebook.memory.types import FREE_TEXT
from lorebook.memory.undo import VERDICT, Undone, last_verdict, named, undo
from lorebook.model.filter import Filter
from lorebook.model.record import LIVE, Record, Stored
from lorebook.model.temporary import has_lapsed
from lorebook.model.values import Names, as_choice, as_names
from lorebook.store.history import Event, both_hold
from lorebook.text.dates import as_instant, now
from lorebook.text.display import counted
from lorebook.text.wording import says_change
from lorebook.view import View, Views

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset

KINDS = ("conflict", "stale", "repeat", "replacement", "temporary")
_OF_PAIRS = ("replaces", "same", "both")
_OF_ONE = ("holds", "ended")
_LATEST = 2000
"""How many of the latest memories are compared with all before them."""
_WORTH_A_CASE = 0.1
_SHARED = 0.5
_FORCE = {"decision": 1, "contract": 1, "invariant": 2, "constraint": 3}
"""How much a type binds. Of two memories that are the same, the stronger type stays."""


@dataclass(frozen=True)
class Case:
    kind: str
    """One of `KINDS`."""
    memory: Stored
    why: str
    others: tuple[Stored, ...] = ()
    """The earlier memories that it may replace or repeat, the likeliest first."""

    @property
    def verdicts(self) -> tuple[str, ...]:
        return _OF_PAIRS if self.others else _OF_ONE

    def to_json(self) -> dict[str, Any]:
        about = {"kind": self.kind, "why": self.why, "others": [*map(dated_json, self.others)]}
        return dated_json(self.memory) | about | {"verdicts": list(self.verdicts)}

    def text(self) -> str:
        earlier = (f"   earlier: {dated_line(other)}" for other in self.others)
        return "\n".join((f"{self.kind}: {self.why}", f"   {dated_line(self.memory)}", *earlier))


@dataclass(frozen=True)
class Queue:
    cases: Sequence[Case]
    counts: dict[str, int]
    """How many cases of each kind there are, shown or not."""
    notices: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        return {"cases": [case.to_json() for case in self.cases], "counts": self.counts, "notices": list(self.notices)}

    def text(self) -> str:
        if not self.cases:
            return "\n".join(["Nothing to review.", *self.notices])
        lines = [f"{number}. {case.text()}" for number, case in enumerate(self.cases, 1)]
        kinds = ", ".join(f"{count} {kind}" for kind, count in self.counts.items())
        lines.append(f"{len(self.cases)} of {counted(sum(self.counts.values()), 'case')} ({kinds}). Settle one with:")
        if any(case.others for case in self.cases):
            lines.append("  review ID replaces|same|both EARLIER...")
        if not all(case.others for case in self.cases):
            lines.append("  review ID holds|ended")
        return "\n".join([*lines, *self.notices])


class Review:
    def __init__(self, views: Views) -> None:
        self._views = views

    def queue(self, limit: int = 10, kinds: Names = None) -> Queue:
        """What is wrong for certain comes first. Lapsed notes come last, since contexts leave them out already."""
        if limit < 1:
            raise InvalidInput(f"limit must be at least 1, not {limit}")
        wanted = {as_choice(kind, KINDS) for kind in as_names(kinds)} or set(KINDS)
        with self._views.open() as view:
            live = {s.record.id: s for s in view.select(Filter(kinds=["memory"], statuses=LIVE), "created")}
            lapsed = {key: stored for key, stored in live.items() if has_lapsed(stored.record)}
            cases = [Case("conflict", c.newer, c.condition, (c.older,)) for c in Conflicts(self._views).open()]
            cases += _stale(view, [live[key] for key in view.anchors.stale() if key in live])
            notices = []
            if wanted & {"repeat", "replacement"}:
                cases += _pairs(view, {key: stored for key, stored in live.items() if key not in lapsed}, cases)
                if "vector" in view.settings.off or not view.model_if_available():
                    notices.append("Replacements and repeats were not looked for: that needs the model's vectors.")
                elif len(live) > _LATEST:
                    notices.append(f"Replacements and repeats were looked for among the latest {_LATEST:,} memories.")
        cases += [Case("temporary", stored, "it reads as a passing state") for stored in reversed(lapsed.values())]
        cases = [case for case in cases if case.kind in wanted]
        return Queue(cases[:limit], dict(Counter(case.kind for case in cases)), notices)

    def settle(self, name: str, verdict: str, others: Names = None, reason: str = "") -> Answer:
        """Say that a memory `replaces` others, is the `same` as they are, or that `both` hold.

        Of a memory alone, say that it `holds`, which confirms it, or has `ended`, which makes it expire now.
        """
        verdict, names = as_choice(verdict, (*_OF_PAIRS, *_OF_ONE)), as_names(others)
        if bool(names) != (verdict in _OF_PAIRS):
            cause = "is about one memory; leave the other out" if names else "needs the other memory's id"
            raise InvalidInput(f"`{verdict}` {cause}")
        with self._views.open() as view:
            catch_up(view)
            with view.change() as change:
                stored = _live(view, name)
                rest = list({other.record.id: other for other in (_live(view, name) for name in names)}.values())
                if any(other.record.id == stored.record.id for other in rest):
                    raise InvalidInput(f"{stored.record.short_id} is named twice; name the other memory")
                if verdict == "same":
                    said = _fold(view, change, [stored, *rest], reason)
                elif rest:
                    said = _decide(view, change, stored, rest, verdict, reason)
                else:
                    said = _decide_alone(view, change, stored, verdict, reason)
        memories = [dated_json(changed) | {"status": changed.record.current_status} for changed in change.records]
        lines = (said, f"`review {stored.record.short_id} undo` takes this back.", *change.warnings)
        data = {"id": stored.record.id, "verdict": verdict, "memories": memories, "warnings": change.warnings}
        return Answer(data, "\n".join(lines), change.records)

    def undo(self, name: str, other: str | None = None, reason: str = "") -> Undone:
        """Take back the last verdict on a memory, or the last on it and this other."""
        with self._views.open() as view:
            number = last_verdict(view, view.record(name, kind="memory"), view.record(other) if other else None)
            return undo(view, name, number, reason, dry_run=False)


def _stale(view: View, stale: Sequence[Stored]) -> Iterator[Case]:
    for memory in sighted(view, sorted(stale, key=lambda stored: (-stored.record.importance, stored.record.id))):
        yield Case("stale", memory.stored, " ".join(stale_warnings(memory.sightings)) or "it was marked by hand")


def _pairs(view: View, live: dict[str, Stored], listed: Sequence[Case]) -> list[Case]:
    """A memory leads in one case at a time. Its other pairs come up once that is settled, if they still matter."""
    scale = profile_of(view.settings.model).calibration
    shown = {frozenset((case.memory.record.id, other.record.id)) for case in listed for other in case.others}
    history = cache(lambda key: view.history(live[key]))

    def is_open(new: str, old: str) -> bool:
        if old not in live or frozenset((new, old)) in shown:
            return False
        return not both_hold(history(old), live[old].record, live[new].record)

    found = {
        new: [n for n in near if (n.promise >= WORTH_NAMING or n.cosine >= scale.same_meaning) and is_open(new, n.id)]
        for new, near in earlier_than(view, list(live)[:_LATEST], embed_all=True).items()
    }
    pairs = sorted(
        ((near, new) for new in found for near in found[new]), key=lambda pair: (-_urgency(pair[0]), pair[1])
    )
    cases: dict[str, Case] = {}
    taken = {key for pair in shown for key in pair}
    for near, new in pairs:
        alike = near.cosine >= scale.same_meaning
        if new in taken or near.id in taken:
            continue
        if alike or _urgency(near) >= _WORTH_A_CASE:
            others = [near.id, *(other.id for other in found[new] if other is not near)][:MOST_EARLIER]
            taken.update((new, near.id))
            repeats = alike and not _may_correct(live[new].record, live[near.id].record)
            kind, why = (
                ("repeat", "it says nearly the same") if repeats else ("replacement", "it is on the same subject")
            )
            cases[new] = Case(kind, live[new], why, tuple(live[key] for key in others))
    return list(cases.values())


def _may_correct(new: Record, old: Record) -> bool:
    """A correction looks much like a repeat, and calling it one would have it folded into what it corrects."""
    from lorebook.memory.claims import claims_of

    def gist(record: Record) -> tuple[bool, set[str]]:
        claims = list(claims_of(record, with_title=False))
        return any(claim.negated for claim in claims), {number for claim in claims for number in claim.numbers}

    return gist(new) != gist(old) or (says_change(new.statement) and not says_change(old.statement))


def _urgency(near: Near) -> float:
    """Two facts about one thing are close because both name it. A replacement is also close in other words."""
    return near.promise - _SHARED * near.shared


def _live(view: View, name: str) -> Stored:
    stored = view.record(name, kind="memory")
    if (status := stored.record.current_status) not in LIVE:
        raise InvalidInput(f"{stored.record.short_id} is {status}; restore it, or undo the last verdict, first")
    return stored


def _decide(view: View, change: Changeset, stored: Stored, others: Sequence[Stored], verdict: str, reason: str) -> str:
    """This is the resolution of a conflict, whether or not the rules had found one."""
    conflicts = Conflicts(view.views).open(about=[stored.record.id])
    winner = stored.record.id if verdict == "replaces" else ""
    text = reason.strip() or (f"Kept {stored.record.short_id}" if winner else "Kept both")
    for other in others:
        found = next((c for c in conflicts if other.record.id in (c.newer.record.id, c.older.record.id)), None)
        rule, condition = (found.rule, found.condition) if found else ("subject", "they are on one subject")
        event = resolution_event(stored.record, other.record, text, winner=winner, rule=rule, condition=condition)
        if winner:
            supersede(change, other, stored, text)
        for side in (stored, other):
            change.log(side, event)
    names = "; ".join(named(other.record) for other in others)
    return f"{stored.record.short_id} {'replaces' if winner else 'holds, and so does'} {names}"


def _fold(view: View, change: Changeset, same: Sequence[Stored], reason: str) -> str:
    """The oldest stays, since links and people's notes name it."""
    if len({is_personal(stored) for stored in same}) > 1:
        raise InvalidInput("one is in the user store and one in the project, so neither can stand in for the other")
    keeper, *repeats = sorted(same, key=lambda stored: stored.record.created or stored.updated)
    for repeat in repeats:
        old, new = keeper.record, repeat.record
        seen = view.sightings([old])[0] if new.evidence else ()
        outdated = [sighting.evidence for sighting in seen if sighting.stale]
        weaker, stronger = (old, new) if _force(new) > _force(old) else (new, old)
        metadata = weaker.metadata | stronger.metadata
        if FREE_TEXT not in new.metadata or FREE_TEXT not in old.metadata:
            metadata.pop(FREE_TEXT, None)  # Or the fact would go when its scope is next written.
        kept = replace(
            merged(replace(old, evidence=tuple(e for e in old.evidence if e not in outdated)), new),
            type=stronger.type,
            details=old.details or new.details,
            metadata=metadata,
            expires=new.expires or old.expires,
            status="active",
            verified_at=now(),
        )
        keeper = fold(change, repeat, keeper, kept, reason, {VERDICT: "same"})
    said = f"Folded {', '.join(s.record.short_id for s in repeats)} into {named(keeper.record)}, which is confirmed."
    return "\n".join((said, *Written(keeper).remarks()))


def _force(record: Record) -> tuple[int, bool]:
    return _FORCE.get(record.type, 0), record.metadata.get("severity") == "must"


def _decide_alone(view: View, change: Changeset, stored: Stored, verdict: str, reason: str) -> str:
    record, data = stored.record, {VERDICT: verdict}
    if verdict == "ended":
        change.update(stored, replace(record, expires=as_instant(now())), Event("expire", reason, data=data))
        return f"Expired: {named(record)}"
    record = confirmed(view, record if record.expires else with_expiry(record, "never"))
    change.update(stored, record, Event("confirm", reason, data=data))
    return f"Confirmed: {named(record)}"
