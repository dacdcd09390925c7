"""The latest changes to any record, read from their histories, and taking one of them back."""

from collections.abc import Iterator
from typing import Any

from lorebook.board.tasks import Tasks
from lorebook.errors import InvalidInput
from lorebook.memory.undo import is_change, stamp, standing, undo
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record import Stored
from lorebook.model.record_data import from_data, to_data
from lorebook.store.history import Event
from lorebook.store.revisions import revision_of
from lorebook.view import View


def latest_changes(view: View, limit: int) -> list[dict[str, Any]]:
    """Newest first. That many events lie in the histories of as many records at most."""
    if limit < 1:
        raise InvalidInput(f"limit must be at least 1, not {limit}")
    records = view.select(Filter(statuses=EVERY_STATUS), limit=limit)
    found = [change for stored in records for change in _changes(view, stored, limit)]
    return [data for _, data in sorted(found, key=lambda pair: pair[0].at, reverse=True)[:limit]]


def _changes(view: View, stored: Stored, limit: int) -> Iterator[tuple[Event, dict[str, Any]]]:
    record, history = stored.record, view.history(stored)
    stands = set(map(stamp, standing(history)))
    about = {"id": record.id, "kind": record.kind, "title": record.title, "revision": revision_of(record)}
    for number, event in reversed(list(enumerate(history, 1))[-limit:]):
        later = history[number:]
        reopened = event.action == "resolve" and any(
            e.action == "reopen" and e.data.get("conflict") == event.data.get("conflict") for e in later
        )
        undone = stamp(event) not in stands or reopened
        can_undo = is_change(event) and not undone and not _is_overtaken(stored, event, later)
        yield event, event.to_data() | about | {"number": number, "undone": undone, "canUndo": can_undo}


def _is_move(stored: Stored, event: Event) -> bool:
    """Whether it is a change that only the board's rules may take back."""
    return stored.record.kind == "task" and (event.action == "create" or bool({"status", "links"} & {*event.changes}))


def _is_overtaken(stored: Stored, event: Event, later: list[Event]) -> bool:
    if event.action == "create":
        return stored.record.status == "deleted"
    moved = {"status", "links"} & {*event.changes}
    return _is_move(stored, event) and any(moved & {*other.changes} for other in later)


def take_back(view: View, name: str, number: int) -> None:
    """Undo the event with this number in a record's history. A task goes back by a move of its own."""
    history = view.history(stored := view.record(name))
    if not (1 <= number <= len(history) and _is_move(stored, event := history[number - 1])):
        undo(view, name, number, "", dry_run=False)
        return
    if _is_overtaken(stored, event, history[number:]):
        raise InvalidInput("the task has moved again since; undo the later change first")
    before = from_data(to_data(stored.record) | {name: change.get("from") for name, change in event.changes.items()})
    edited = ("title", "statement", "details", "tags", "priority", "criteria", "constraints", "files")
    fields = {name: getattr(before, name) for name in edited if name in event.changes}
    if "links" in event.changes:
        fields["depends_on"] = before.linked("depends_on")
    if "status" in event.changes:
        claim = before.metadata.get("claim")
        fields |= {"status": before.status, "agent": claim.get("agent") if isinstance(claim, dict) else None}
    elif event.action == "create":
        fields["status"] = "deleted"
    reason = before.metadata.get("reason") if "status" in event.changes else None
    Tasks(view.views).update(stored.record.id, reason=str(reason or f"undoes {event.action}"), **fields)
