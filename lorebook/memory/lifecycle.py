"""Retiring memories and bringing them back, inside an open changeset."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from lorebook.errors import InvalidInput
from lorebook.model.record import (
    LIVE,
    RETIRED,
    Link,
    Stored,
)
from lorebook.store.history import Event
from lorebook.view import View

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset


def supersede(
    change: Changeset, old: Stored, by: Stored | None = None, reason: str = ""
) -> tuple[Stored, Stored | None]:
    """Retire `old`, and link it and its replacement to each other. Returns both as they now are."""
    if by is None:
        if not reason.strip():
            raise InvalidInput("to supersede a memory, name its replacement or give a reason")
        return change.update(old, replace(old.record, status="superseded"), Event("supersede", reason)), None
    if by.record.id == old.record.id:
        raise InvalidInput(f"{old.record.short_id} cannot supersede itself")
    if (status := by.record.current_status) in RETIRED:
        raise InvalidInput(f"{by.record.short_id} is {status}, so it can replace nothing; restore it first")
    links = (*old.record.links, Link(by.record.id, "superseded_by"))
    old = change.update(old, replace(old.record, status="superseded", links=links), Event("supersede", reason))
    links = (*by.record.links, Link(old.record.id, "supersedes"))
    return old, change.update(by, replace(by.record, links=links), Event("link", reason))


def set_status(
    view: View, change: Changeset, stored: Stored, status: str, reason: str, by: Stored | None = None
) -> Stored:
    record = stored.record
    if status == record.status and (by is None or by.record.id in record.linked("superseded_by")):
        return stored
    if status == "superseded" and (by or record.status != "deleted"):
        return supersede(change, stored, by, reason)[0]
    if status == "deleted" and not reason.strip():
        raise InvalidInput("deleting needs a `reason`, which the history keeps")
    if status not in RETIRED:
        for replacement in view.by_id(record.linked("superseded_by")).values():
            links = tuple(link for link in replacement.record.links if link != Link(record.id, "supersedes"))
            change.update(replacement, replace(replacement.record, links=links), Event("unlink", reason))
        record = replace(record, links=tuple(link for link in record.links if link.kind != "superseded_by"))
    return change.update(stored, replace(record, status=status), Event(_action(record.status, status), reason))


def _action(old: str, new: str) -> str:
    if new == "deleted":
        return "delete"
    return "restore" if old == "deleted" or (old in RETIRED and new not in RETIRED) else "update"


def status_before(view: View, stored: Stored) -> str:
    """The status that a retired memory had while it was in use."""
    earlier = (event.changes.get("status", {}).get("from") for event in reversed(view.history(stored)))
    return next((status for status in earlier if status in (*LIVE, "resolved")), "active")
