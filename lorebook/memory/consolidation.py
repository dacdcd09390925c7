"""What consolidation would change: leaked fragments to strip, and true duplicates to merge. Nothing here writes."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lorebook.memory.edits import with_labels_of
from lorebook.memory.fragments import names_a_call, strip_fragments
from lorebook.memory.lifecycle import LIVE
from lorebook.memory.likeness import Likeness, fingerprint, is_personal, says_the_same
from lorebook.memory.scopes import FREE_TEXT, title_of
from lorebook.memory.undo import standing
from lorebook.model.filter import Filter
from lorebook.model.record import RETIRED, Record, Stored
from lorebook.model.record_data import to_data

if TYPE_CHECKING:
    from lorebook.workspace import Workspace

_PROVENANCE = ("author", "sourceBoard", FREE_TEXT)


@dataclass(frozen=True)
class Strip:
    stored: Stored
    clean: Record


@dataclass(frozen=True)
class Merge:
    duplicate: Stored
    into: Stored


class Consolidation:
    """Covers the store in use, and no sibling worktree's or the user's. A change that was undone is not made again."""

    def __init__(self, workspace: Workspace, board: str = "") -> None:
        self._catalog, self._likeness, self._board = workspace.catalog, Likeness(workspace), board
        self._likeness.catch_up()
        self.strips = list(self._strips())
        self.merges = list(self._merges())

    def _eligible(self, records: Iterable[Stored]) -> list[Stored]:
        own = (s for s in records if s.store == self._catalog.project.store and self._board in ("", s.record.board))
        return sorted(own, key=lambda stored: (stored.record.created or stored.updated, stored.record.id))

    def _declined(self, stored: Stored, action: str) -> bool:
        events = standing(self._catalog.history(stored))
        return any(str(event.data.get("undoes")).startswith(f"{action} ") for event in events)

    def _strips(self) -> Iterator[Strip]:
        marked = self._catalog.view.select(Filter(with_markup=True))
        for stored in self._eligible(s for s in marked if names_a_call(json.dumps(to_data(s.record)))):
            if stored.record.status in RETIRED:
                continue
            if (clean := _stripped(stored.record)) != stored.record and not self._declined(stored, "strip"):
                yield Strip(stored, clean)

    def _merges(self) -> Iterator[Merge]:
        found = self._catalog.by_id(self._likeness.read(lambda pairs: pairs.with_twins()))
        cleaned = {strip.clean.id: replace(strip.stored, record=strip.clean) for strip in self.strips}
        for wanted in {_fingerprint(stored) for stored in cleaned.values()}:
            found |= {stored.record.id: stored for stored in self._likeness.identical(wanted)}
        groups: dict[str, list[Stored]] = defaultdict(list)
        for stored in self._eligible((found | cleaned).values()):
            if stored.record.kind == "memory" and stored.record.status in LIVE:
                groups[_fingerprint(stored) + _substance(stored.record)].append(stored)
        for group in (same for alike in groups.values() for same in _saying_the_same(alike)):
            keeper = next((stored for stored in group if FREE_TEXT not in stored.record.metadata), group[0])
            others = (stored for stored in group if stored is not keeper)
            yield from (Merge(stored, keeper) for stored in others if not self._declined(stored, "merge"))


def _saying_the_same(alike: list[Stored]) -> list[list[Stored]]:
    groups: list[list[Stored]] = []
    for stored in alike:
        if group := next((g for g in groups if says_the_same(g[0].record, stored.record)), None):
            group.append(stored)
        else:
            groups.append([stored])
    return groups


def merged(keeper: Record, duplicate: Record) -> Record:
    """The memory that stays, with whatever only its duplicate had."""
    cited = {(evidence.path, evidence.hash) for evidence in keeper.evidence}
    return replace(
        with_labels_of(keeper, duplicate),
        evidence=(*keeper.evidence, *(e for e in duplicate.evidence if (e.path, e.hash) not in cited)),
        importance=max(keeper.importance, duplicate.importance),
    )


def _fingerprint(stored: Stored) -> str:
    return fingerprint(stored.record, personal=is_personal(stored))


def _substance(record: Record) -> str:
    """What must also be equal, since a merge would lose it."""
    metadata = sorted((key, repr(value)) for key, value in record.metadata.items() if key not in _PROVENANCE)
    return repr((record.details.split(), metadata, record.extra, record.criteria, record.constraints))


def _stripped(record: Record) -> Record:
    statement = strip_fragments(record.statement)
    if record.kind == "memory" and record.statement and not (statement or record.details):
        return replace(record, status="deleted")
    made_from_text = statement and record.title == title_of(record.statement)
    return replace(
        record,
        title=title_of(statement) if made_from_text else strip_fragments(record.title) or record.title,
        statement=statement,
        details=strip_fragments(record.details),
        criteria=tuple(filter(None, map(strip_fragments, record.criteria))),
        constraints=tuple(filter(None, map(strip_fragments, record.constraints))),
        metadata=_stripped_value(record.metadata),
    )


def _stripped_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _stripped_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_stripped_value(item) for item in value]
    return strip_fragments(value) if isinstance(value, str) else value
