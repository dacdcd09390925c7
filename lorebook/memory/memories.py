"""Creating, reading and changing memories."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lorebook.errors import InvalidInput, StoreError
from lorebook.memory import lifecycle
from lorebook.memory.conflicts import Conflict, Conflicts
from lorebook.memory.edits import confirmed, edited, filled_from
from lorebook.memory.fields import anchored, masked_early, read_evidence, read_links, with_fields
from lorebook.memory.likeness import Likeness, fingerprint, is_personal, says_the_same
from lorebook.memory.listing import Memory, list_memories, sighted
from lorebook.memory.types import memory_type, read_metadata, require_metadata
from lorebook.model.record import MEMORY_STATUSES, RETIRED, Record, Stored, new_id
from lorebook.model.values import as_choice, as_names
from lorebook.store.history import Event, changes_between
from lorebook.text.display import one_line
from lorebook.view import Views
from lorebook.workspace import Workspace

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset
    from lorebook.store.evidence import Sighting

_NO_USER_EVIDENCE = "a memory in the user store cannot cite a project's code; leave the evidence out"


@dataclass(frozen=True)
class Written:
    """A memory after a write, with what the writer should know."""

    stored: Stored
    duplicate: bool = False
    """It was there already, and no second copy was made."""
    warnings: tuple[str, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    similar: tuple[Stored, ...] = ()
    sightings: tuple[Sighting, ...] = ()

    @property
    def record(self) -> Record:
        return self.stored.record

    @property
    def id(self) -> str:
        return self.stored.record.id


class Memories:
    def __init__(self, views: Views) -> None:
        workspace = Workspace(views)
        conflicts = Conflicts(views)
        self._workspace, self._catalog, self._conflicts = workspace, workspace.catalog, conflicts
        self._likeness = Likeness(workspace)

    def create(
        self,
        type: str,
        title: str,
        statement: str,
        *,
        user: bool = False,
        supersedes: Any = None,
        put: Callable[..., tuple[Stored, bool]] | None = None,
        **fields: Any,
    ) -> Written:
        """Store a memory, in the user store if asked. `fields` are those of `build`.

        The same memory twice gives the first, which gains what it lacked. Look-alikes and conflicts are reported, and
        never stop the write. `put` adds the record in place of `add`.
        """
        masked: set[str] = set()
        record = self.build(type, title, statement, **masked_early(fields, masked))
        if user and record.evidence:
            raise InvalidInput(_NO_USER_EVIDENCE)
        self._likeness.catch_up()  # What a large pull left to do should not happen under the lock.
        with self._catalog.change(user=user) as change:
            change.masked |= masked
            replaced = [self._memory(name) for name in as_names(supersedes)]
            stored = known = (put or self.add)(change, record, user=user)[0]
            duplicate = stored.record.id != record.id
            if duplicate and (filled := change.cleaned(filled_from(stored.record, record))) != stored.record:
                stored = change.update(stored, filled, Event("update", "stored again with more"))
            gained = changes_between(known.record, stored.record)
            for old in replaced:
                stored = lifecycle.supersede(change, old, stored)[1] or stored
        warnings = [*change.warnings, *([f"It gained: {', '.join(gained)}."] if gained else [])]
        given = [name for name, value in fields.items() if value and duplicate]
        if differing := [name for name in given if _lacks(stored.record, record, name)]:
            warnings.append(f"It differs in: {', '.join(differing)}. Use `update` to change that.")
        return self._reviewed(stored, duplicate=duplicate, warnings=warnings)

    def build(
        self,
        type: str,
        title: str,
        statement: str,
        *,
        metadata: Any = None,
        evidence: Any = None,
        links: Any = None,
        **fields: Any,
    ) -> Record:
        """A checked memory that is not yet stored. Evidence asks git, so build it before taking the lock.

        `fields`: details, tags, topics, scope, importance, confidence, files, board, handle, event_at, created.
        """
        self._catalog.refresh()
        kind = memory_type(type)
        metadata = {key: value for key, value in read_metadata(kind, metadata).items() if value is not None}
        require_metadata(kind, metadata)
        if kind.name == "bug":
            metadata.setdefault("state", "open")
        blank = Record(id=new_id(), type=kind.name, title="", status="active", metadata=metadata)
        record = with_fields(self._workspace, blank, {"title": title, "statement": statement or "", **fields})
        cited = read_evidence(self._workspace, evidence) if evidence else ()
        return anchored(self._workspace, replace(record, evidence=cited, links=read_links(self._workspace, links)))

    def add(self, change: Changeset, record: Record, *, user: bool = False) -> tuple[Stored, bool]:
        """Add a built memory to an open changeset. Returns it and False, or the same memory of before and True."""
        cleaned = change.cleaned(record)
        wanted = fingerprint(cleaned, personal=user or self._catalog.project.is_user_store)
        known = {stored.record.id: stored for stored in (*self._likeness.identical(wanted), *change.records)}
        for stored in known.values():
            live = stored.record.kind == "memory" and stored.record.status in lifecycle.LIVE
            alike = live and fingerprint(stored.record, personal=is_personal(stored)) == wanted
            if alike and says_the_same(stored.record, cleaned):
                return stored, True
        return change.add(record, user=user), False

    def _reviewed(self, stored: Stored, *, duplicate: bool, warnings: Sequence[str]) -> Written:
        """A newly committed memory with its conflicts and look-alikes. Call it outside the lock."""
        written = self._written(stored, warnings)
        if duplicate:
            said = f"Already stored as {stored.record.id}; no second copy was made."
            return replace(written, duplicate=True, warnings=(said, *warnings))
        rivals = {side.record.id for c in written.conflicts if c.possible for side in (c.newer, c.older)}
        similar: list[Stored] = []
        with suppress(StoreError):
            similar = [other for other in self._likeness.similar(stored) if other.record.id not in rivals]
        notes = [f"Similar to {other.record.id}: {one_line(other.record.title, 80)}" for other in similar]
        return replace(written, similar=tuple(similar), warnings=(*written.warnings, *notes))

    def get(self, name: str, *, check: bool = True) -> Memory:
        """A memory by its id, a prefix of it or its handle. `check` looks at its evidence."""
        self._catalog.refresh()
        stored = self._memory(name)
        return sighted(self._workspace, [stored])[0] if check else Memory(stored)

    def list(self, **filters: Any) -> Sequence[Memory]:
        """Filters: types, tags, statuses, scopes, origins, boards, tag_prefix, sort and limit."""
        self._catalog.refresh()
        return list_memories(self._workspace, **filters)

    def recent(self, limit: int = 5) -> Sequence[Memory]:
        return self.list(sort="created_at", limit=limit)

    def in_progress(self, limit: int = 10) -> Sequence[Memory]:
        """Unfinished work, by the convention of a `task:<name>` tag."""
        return self.list(tag_prefix="task:", statuses=lifecycle.LIVE, limit=limit)

    def commands(self, limit: int = 20) -> Sequence[Memory]:
        """Outcomes of commands, by the convention of a `cmd:<command>` tag."""
        return self.list(tag_prefix="cmd:", statuses=lifecycle.LIVE, limit=limit)

    def stale_ids(self) -> Sequence[str]:
        """The ids of stale memories. Only code that changed since the last call, in any process, is read."""
        self._catalog.refresh()
        return self._workspace.anchors.stale()

    def history(self, name: str) -> Sequence[Event]:
        self._catalog.refresh()
        return self._catalog.history(self._catalog.get(name))

    def update(
        self,
        name: str,
        *,
        reason: str = "",
        status: str | None = None,
        by: str | None = None,
        confirm: bool = False,
        **fields: Any,
    ) -> Written:
        """Change the fields that `build` takes, and the status. All of it happens or none.

        `metadata` is merged, and a null removes a key; `whole_metadata` replaces it. `links` adds and `unlink`
        removes. `confirm` says that the memory holds for today's code. `by` names the memory that supersedes it.
        """
        fields = {field: value for field, value in fields.items() if value is not None}
        if status:
            status = as_choice(status, MEMORY_STATUSES)
        elif by:
            status = "superseded"
        if by and status != "superseded":
            raise InvalidInput(f"a replacement goes with the status superseded, not with {status}")
        if not (fields or status or confirm):
            raise InvalidInput("nothing to change; give a field, a status or `confirm`")
        self._catalog.refresh()
        stored = self._memory(name)
        if is_personal(stored) and fields.get("evidence"):
            raise InvalidInput(_NO_USER_EVIDENCE)
        masked: set[str] = set()
        record = edited(self._workspace, stored.record, **masked_early(fields, masked))
        if confirm:
            record = confirmed(self._workspace, record)
        with self._catalog.change() as change:
            change.masked |= masked
            if record != stored.record:
                event = Event("confirm", reason) if confirm else Event("update", reason or "maintenance")
                stored = change.update(stored, record, event)
            if status:
                replacement = self._memory(by) if by else None
                stored = lifecycle.set_status(self._catalog, change, stored, status, reason, replacement)
        return self._written(stored, change.warnings if change.files else ["Nothing changed: it was so already."])

    def delete(self, name: str, reason: str) -> Written:
        """Take a memory out of use. Its file and history stay, and `restore` brings it back."""
        return self.update(name, status="deleted", reason=reason)

    def restore(self, name: str, reason: str = "") -> Written:
        """Bring back a memory that was deleted, superseded or invalidated."""
        with self._catalog.change() as change:
            if (stored := self._memory(name)).record.status not in RETIRED:
                raise InvalidInput(f"{stored.record.short_id} is {stored.record.status}; there is nothing to restore")
            status = lifecycle.status_before(self._catalog, stored)
            stored = lifecycle.set_status(self._catalog, change, stored, status, reason)
        return self._written(stored, change.warnings)

    def supersede(self, name: str, by: str | None = None, reason: str = "") -> Written:
        """Retire a memory in favour of another, or for a reason alone."""
        return self.update(name, status="superseded", by=by, reason=reason)

    def _memory(self, name: str) -> Stored:
        if (stored := self._catalog.get(name)).record.kind != "memory":
            raise InvalidInput(f"{one_line(name, 80)} is a task, not a memory")
        return stored

    def _written(self, stored: Stored, warnings: Sequence[str]) -> Written:
        try:
            conflicts = self._conflicts.open(about=[stored.record.id], limit=10)
            sightings = sighted(self._workspace, [stored])[0].sightings
        except StoreError as error:  # The write has succeeded, and must not be reported as a failure.
            return Written(stored, warnings=(*warnings, f"Not checked for conflicts: {error}"))
        return Written(stored, warnings=tuple(warnings), conflicts=tuple(conflicts), sightings=sightings)


def _lacks(record: Record, repeat: Record, name: str) -> bool:
    """Whether the repeat has something in this field that the stored memory does not."""
    has, given = getattr(record, name), getattr(repeat, name)
    if name == "evidence":
        has, given = (tuple((e.path, e.hash) for e in evidence) for evidence in (has, given))
    elif name == "metadata":
        has, given = tuple(has.items()), tuple(given.items())
    return any(item not in has for item in given) if isinstance(given, tuple) else bool(has != given)
