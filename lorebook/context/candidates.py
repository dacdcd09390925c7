"""What could go into a context: hits, memories with the wanted tags, and the memories that always show."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from lorebook.catalog import Selection
from lorebook.context.entries import gist, memory_forms, passage_forms
from lorebook.context.packer import Group, Item, Need, Section
from lorebook.context.relevance import Verdict, totem_score
from lorebook.memory.lifecycle import LIVE
from lorebook.model.record import Record, Stored
from lorebook.store.evidence import Sighting
from lorebook.workspace import Workspace

if TYPE_CHECKING:
    from lorebook.retrieval.results import Hit


@dataclass(frozen=True)
class Candidate:
    id: str
    title: str
    reason: str
    record: Record | None
    """None for a passage of a source."""
    origin: str
    hit: "Hit | None" = None
    """Set where the search found it relevant."""
    similarity: float = 0.0
    sightings: tuple[Sighting, ...] = ()
    foreign: bool = False
    """It comes from another store than the one in use."""
    score: float = 0.0

    @classmethod
    def found(cls, verdict: Verdict) -> "Candidate":
        hit = verdict.hit
        return cls(hit.id, hit.title, verdict.reason, hit.record, hit.origin, hit, verdict.similarity)

    @classmethod
    def listed(cls, stored: Stored, reason: str) -> "Candidate":
        return cls(stored.record.id, stored.record.title, reason, stored.record, stored.origin)

    @property
    def stale(self) -> bool:
        marked = self.record is not None and self.record.status == "potentially_stale"
        return marked or any(sighting.stale for sighting in self.sightings)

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


def scored(candidates: Iterable[Candidate], workspace: Workspace, tags: Sequence[str]) -> list[Candidate]:
    """With their evidence checked, best first. The first of several with one id counts, and the project wins ties."""
    distinct: dict[str, Candidate] = {}
    for candidate in candidates:
        distinct.setdefault(candidate.id, candidate)
    sightings = iter(workspace.tree.check(e for c in distinct.values() if c.record for e in c.record.evidence))
    newest = max((c.record.created for c in distinct.values() if c.record and c.record.created), default=None)
    result = []
    for candidate in distinct.values():
        if candidate.record and candidate.record.evidence:
            candidate = replace(candidate, sightings=tuple(next(sightings) for _ in candidate.record.evidence))
        score = totem_score(candidate.record, candidate.similarity, tags, newest, stale=candidate.stale)
        result.append(replace(candidate, score=score, foreign=candidate.origin != workspace.project.origin.name))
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

    def selection(self, limit: int) -> Selection:
        return Selection(
            kind="memory",
            types=[self.type],
            statuses=LIVE,
            min_importance=self.min_importance,
            metadata=[(self.key, self.values)] if self.key else (),
            order="importance",
            limit=limit,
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
