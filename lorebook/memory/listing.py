"""Memories as they are today: chosen by filters, with their evidence looked up in the working tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from lorebook.catalog import Selection
from lorebook.errors import InvalidInput
from lorebook.memory.shapes import shown_status
from lorebook.memory.types import memory_type
from lorebook.model.record import MEMORY_STATUSES, Record, Stored, normalise_tag
from lorebook.model.values import as_choice, as_names, as_word

if TYPE_CHECKING:
    from lorebook.model.values import Names
    from lorebook.store.evidence import Sighting
    from lorebook.workspace import Workspace

_STATUSES = {"stale": "potentially_stale"}
_SORTS = {"updated_at": "updated", "created_at": "created", "importance": "importance"}


@dataclass(frozen=True)
class Memory:
    stored: Stored
    sightings: tuple[Sighting, ...] = ()
    """Where each piece of its evidence is today."""

    @property
    def record(self) -> Record:
        return self.stored.record

    @property
    def status(self) -> str:
        return shown_status(self.record, self.sightings)


def sighted(workspace: Workspace, memories: Sequence[Stored]) -> list[Memory]:
    seen = iter(workspace.tree.check(evidence for stored in memories for evidence in stored.record.evidence))
    return [Memory(stored, tuple(islice(seen, len(stored.record.evidence)))) for stored in memories]


def list_memories(
    workspace: Workspace,
    *,
    types: Names = None,
    tags: Names = None,
    statuses: Names = None,
    scopes: Names = None,
    origins: Names = None,
    boards: Names = None,
    tag_prefix: str = "",
    sort: str | None = None,
    limit: int | None = 50,
) -> list[Memory]:
    """Deleted memories are listed only when asked for. A stale memory counts as `potentially_stale`, not `active`."""
    if limit is not None and limit < 1:
        raise InvalidInput(f"limit must be at least 1, not {limit}")
    wanted = {as_choice(_STATUSES.get(status, status), MEMORY_STATUSES) for status in as_names(statuses)}
    order = as_word(sort or "updated_at")
    selection = Selection(
        kind="memory",
        types=[memory_type(name).name for name in as_names(types)],
        tags=[normalise_tag(tag) for tag in as_names(tags)],
        statuses=sorted(wanted),
        scopes=as_names(scopes),
        origins=as_names(origins),
        boards=[normalise_tag(board) for board in as_names(boards)],
        tag_prefix=tag_prefix,
        order=order if order in _SORTS.values() else _SORTS[as_choice(order, list(_SORTS))],
        limit=limit,
    )
    if ("active" in wanted) != ("potentially_stale" in wanted):
        selection = _by_shown_status(workspace, selection, workspace.anchors.stale())
    return sighted(workspace, workspace.catalog.select(selection))


def _by_shown_status(workspace: Workspace, selection: Selection, stale: list[str]) -> Selection:
    """The same selection, with active memories whose code has changed counted as stale."""
    if "active" in selection.statuses:
        found = workspace.catalog.select(replace(selection, limit=selection.limit and selection.limit + len(stale)))
        return replace(selection, ids=sorted({stored.record.id for stored in found} - set(stale)))
    ids = [*stale, *(stored.record.id for stored in workspace.catalog.select(selection))]
    return replace(selection, ids=ids, statuses=[*selection.statuses, "active"])
