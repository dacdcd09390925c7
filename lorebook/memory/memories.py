"""Creating, reading and changing memories."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lorebook.errors import InvalidInput
from lorebook.index.interface import Order
from lorebook.memory.comparison import catch_up, is_personal
from lorebook.memory.fields import build, confirmed, edited, masked_early, title_of, with_expiry
from lorebook.memory.fragments import strip_fragments
from lorebook.memory.lifecycle import set_status, status_before, supersede
from lorebook.memory.results import Memory, Written, sighted
from lorebook.memory.types import memory_type
from lorebook.memory.writing import store, with_related
from lorebook.model.filter import Filter
from lorebook.model.record import (
    EXPIRED,
    LIVE,
    MEMORY_STATUSES,
    RETIRED,
    Record,
    normalise_tag,
)
from lorebook.model.values import Names, as_choice, as_names, as_text, as_word
from lorebook.store.history import Event
from lorebook.view import View, Views

_NO_USER_EVIDENCE = "a memory in the user store cannot cite a project's code; leave the evidence out"
_STATUSES = {"stale": "potentially_stale"}
_SORTS: dict[str, Order] = {"updated_at": "updated", "created_at": "created", "importance": "importance"}


class Memories:
    def __init__(self, views: Views) -> None:
        self._views = views

    def create(
        self, type: str, title: str | None, statement: str, *, user: bool = False, supersedes: Any = None, **fields: Any
    ) -> Written:
        """Store a memory, in the user store if asked. `fields` are those of `build`.

        The same memory twice gives the first, which gains what it lacked. Look-alikes and conflicts are reported, and
        never stop the write.
        """
        with self._views.open() as view:
            record = self.build(type, title, statement, **fields)
            if user and record.evidence:
                raise InvalidInput(_NO_USER_EVIDENCE)
            catch_up(view)
            with view.change(user=user) as change:
                earlier = [view.record(name, kind="memory") for name in as_names(supersedes)]
                written = store(view, change, record, user=user)
                for old in earlier:
                    old, new = supersede(change, old, written.stored)
                    written = replace(written, stored=new or written.stored, replaced=(*written.replaced, old))
            warnings = change.warnings
            if written.duplicate:
                warnings.insert(0, f"Already stored as {written.id}; no second copy was made.")
                warnings += [f"It gained: {', '.join(written.gained)}."] if written.gained else []
                if differing := [name for name in fields if fields[name] and _lacks(written.record, record, name)]:
                    warnings.append(f"It differs in: {', '.join(differing)}. Use `update` to change that.")
            return with_related(view, replace(written, warnings=tuple(warnings)))

    def build(self, type: str, title: str | None, statement: str, **fields: Any) -> Record:
        """The checked memory that `create` would store. Without a title it takes the start of its statement.

        `fields`: metadata, evidence, links, details, tags, topics, scope, importance, confidence, files, board,
        handle, event_at, expires and created.
        """
        with self._views.open() as view:
            title = title_of(view.masked(strip_fragments(as_text(statement or "")))) if title is None else title
            return build(
                view, type, **masked_early({"title": title, "statement": statement or "", **fields}, view.masked)
            )

    def get(self, name: str, *, check: bool = True) -> Memory:
        """A memory by any of its names. `check` looks at its evidence."""
        with self._views.open() as view:
            stored = view.record(name, kind="memory")
            return sighted(view, [stored])[0] if check else Memory(stored)

    def list(self, **filters: Any) -> Sequence[Memory]:
        """Filters: types, tags, statuses, scopes, origins, boards, tag_prefix, sort and limit."""
        with self._views.open() as view:
            return _listed(view, **filters)

    def recent(self, limit: int = 5) -> Sequence[Memory]:
        return self.list(sort="created_at", limit=limit)

    def in_progress(self, limit: int = 10) -> Sequence[Memory]:
        """Unfinished work, by the convention of a `task:<name>` tag."""
        return self.list(tag_prefix="task:", statuses=LIVE, limit=limit)

    def commands(self, limit: int = 20) -> Sequence[Memory]:
        """Outcomes of commands, by the convention of a `cmd:<command>` tag."""
        return self.list(tag_prefix="cmd:", statuses=LIVE, limit=limit)

    def stale_ids(self) -> Sequence[str]:
        """The ids of stale memories. Only code that changed since the last call, in any process, is read."""
        with self._views.open() as view:
            return view.anchors.stale()

    def history(self, name: str) -> Sequence[Event]:
        with self._views.open() as view:
            return view.history(view.record(name))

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
        with self._views.open() as view:
            fields = {field: value for field, value in fields.items() if value is not None}
            if status and as_word(status) == EXPIRED:
                raise InvalidInput("`expired` follows from `expires`; set that instead")
            if status:
                status = as_choice(status, MEMORY_STATUSES)
            elif by:
                status = "superseded"
            if by and status != "superseded":
                raise InvalidInput(f"a replacement goes with the status superseded, not with {status}")
            if not (fields or status or confirm):
                raise InvalidInput("nothing to change; give a field, a status or `confirm`")
            stored = view.record(name, kind="memory")
            if is_personal(stored) and fields.get("evidence"):
                raise InvalidInput(_NO_USER_EVIDENCE)
            record = edited(view, stored.record, **masked_early(fields, view.masked))
            if confirm:
                record = confirmed(view, record)
            with view.change() as change:
                if record != stored.record:
                    event = Event("confirm", reason) if confirm else Event("update", reason or "maintenance")
                    stored = change.update(stored, record, event)
                if status:
                    replacement = view.record(by, kind="memory") if by else None
                    stored = set_status(view, change, stored, status, reason, replacement)
            warnings = change.warnings if change.files else ["Nothing changed: it was so already."]
            return with_related(view, Written(stored, warnings=tuple(warnings)), look_alikes=False)

    def delete(self, name: str, reason: str) -> Written:
        """Take a memory out of use. Its file and history stay, and `restore` brings it back."""
        return self.update(name, status="deleted", reason=reason)

    def restore(self, name: str, reason: str = "") -> Written:
        """Bring back a memory that was deleted, superseded or invalidated, or has expired."""
        with self._views.open() as view:
            with view.change() as change:
                if (stored := view.record(name, kind="memory")).record.current_status not in RETIRED:
                    raise InvalidInput(
                        f"{stored.record.short_id} is {stored.record.status}; there is nothing to restore"
                    )
                if stored.record.status in RETIRED:
                    stored = set_status(view, change, stored, status_before(view, stored), reason)
                if stored.record.current_status == EXPIRED:
                    stored = change.update(stored, with_expiry(stored.record, "never"), Event("restore", reason))
            return with_related(view, Written(stored, warnings=tuple(change.warnings)), look_alikes=False)

    def supersede(self, name: str, by: str | None = None, reason: str = "") -> Written:
        """Retire a memory in favour of another, or for a reason alone."""
        return self.update(name, status="superseded", by=by, reason=reason)


def _listed(
    view: View,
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
    wanted = {as_choice(_STATUSES.get(status, status), (*MEMORY_STATUSES, EXPIRED)) for status in as_names(statuses)}
    word = as_word(sort or "updated_at")
    order = next((o for o in _SORTS.values() if o == word), None) or _SORTS[as_choice(word, list(_SORTS))]
    selection = Filter(
        kinds=["memory"],
        types=[memory_type(name).name for name in as_names(types)],
        tags=[normalise_tag(tag) for tag in as_names(tags)],
        statuses=sorted(wanted),
        scopes=as_names(scopes),
        origins=as_names(origins),
        boards=[normalise_tag(board) for board in as_names(boards)],
        tag_prefix=tag_prefix,
    )
    if ("active" in wanted) != ("potentially_stale" in wanted):
        stale = view.anchors.stale()
        ids = {stored.record.id for stored in view.select(selection, order, limit and limit + len(stale))}
        ids = ids.difference(stale) if "active" in wanted else ids.union(stale)
        selection = replace(selection, ids=sorted(ids), statuses=sorted({*wanted, "active"}))
    return sighted(view, view.select(selection, order, limit))


def _lacks(record: Record, repeat: Record, name: str) -> bool:
    """Whether the repeat has something in this field that the stored memory does not."""
    has, given = getattr(record, name), getattr(repeat, name)
    if name == "expires" or (name == "evidence" and not given):
        return False
    if name == "evidence":
        has, given = (tuple((e.path, e.hash) for e in evidence) for evidence in (has, given))
    elif name == "metadata":
        has, given = tuple(has.items()), tuple(given.items())
    return any(item not in has for item in given) if isinstance(given, tuple) else bool(has != given)
