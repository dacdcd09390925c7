"""Taking a change back, from what a record's history says it changed. The undo is itself a change in the history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lorebook.errors import InvalidInput, NotFound
from lorebook.memory.conflicts import Conflicts
from lorebook.model.record import (
    Record,
    Stored,
)
from lorebook.model.record_data import from_data, to_data
from lorebook.model.values import as_list
from lorebook.store.history import Event
from lorebook.text.dates import format_time
from lorebook.text.display import counted, one_line
from lorebook.view import View

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset

TOGETHER = "with"
"""The key of an event's data that lists the other records which the same change touched."""
VERDICT = "verdict"
"""The key of an event's data that marks it as a verdict of a review. A `resolve` event is always one."""
_SETS = ("tags", "topics", "files", "links", "evidence")
_MIRRORED = ("supersedes", "superseded_by")


@dataclass(frozen=True)
class Reverted:
    stored: Stored
    """The record as it is after the undo."""
    event: Event
    """What was taken back."""
    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class Undone:
    dry_run: bool
    reverted: Sequence[Reverted]
    """The record that was asked for, then the others that the same change touched."""
    warnings: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        steps = [
            {
                "id": step.stored.record.id,
                "title": step.stored.record.title,
                "status": step.stored.record.status,
                "action": step.event.action,
                "at": format_time(step.event.at),
                "fields": list(step.fields),
            }
            for step in self.reverted
        ]
        return {"dry_run": self.dry_run, "undone": steps, "warnings": list(self.warnings)}

    def text(self) -> str:
        lines = []
        for step in self.reverted:
            record = step.stored.record
            effects = [f"status {record.status}" if name == "status" else name for name in step.fields]
            what = f"{'Would undo' if self.dry_run else 'Undid'} `{step.event.action}` of {named(record)}"
            lines.append(what + (f" ({', '.join(effects)})" if effects else ""))
        return "\n".join([*lines, *self.warnings])


def named(record: Record) -> str:
    return f"{record.short_id} {one_line(record.title, 70)}"


def undo(view: View, name: str, number: int | None, reason: str, *, dry_run: bool) -> Undone:
    with view.change(dry_run=dry_run) as change:
        stored = view.record(name)
        event = _last_change(view, stored) if number is None else _numbered_change(view, stored, number)
        if event.action != "resolve":
            return Undone(dry_run, revert(view, change, stored, event, reason), change.warnings)
    conflicts, conflict = Conflicts(view.views), str(event.data.get("conflict"))
    found = conflicts.get(conflict) if dry_run else conflicts.reopen(conflict, reason)
    sides = view.by_id([found.newer.record.id, found.older.record.id]).values()
    return Undone(dry_run, [Reverted(side, event) for side in sides], found.warnings)


def _last_change(view: View, stored: Stored) -> Event:
    events = standing(view.history(stored))
    # Imported history does not say what changed. Deleting the record is not what its user would mean.
    imported = any(event.action in ("update", "delete", "link") and not event.changes for event in events)
    for event in reversed(events):
        if event.action == "resolve":
            if _still_resolves(view, event):
                return event
        elif is_change(event) and event.action != "undo" and not (imported and event.action == "create"):
            return event
    raise InvalidInput(f"the history of {stored.record.short_id} holds no change that is left to undo")


def last_verdict(view: View, stored: Stored, other: Stored | None) -> int:
    """The number in its history of the last verdict that still stands, on the memory or on the two."""
    history = view.history(stored)
    for event in reversed(standing(history)):
        partners = as_list(event.data.get("between") or event.data.get(TOGETHER))
        stands = _still_resolves(view, event) if event.action == "resolve" else VERDICT in event.data
        if stands and (other is None or other.record.id in partners):
            return history.index(event) + 1
    raise InvalidInput(f"no verdict on {stored.record.short_id} is left to undo")


def _numbered_change(view: View, stored: Stored, number: int) -> Event:
    history, name = view.history(stored), stored.record.short_id
    if not 1 <= number <= len(history):
        raise NotFound(f"{name} has {counted(len(history), 'event')}, so no number {number}; see `history {name}`")
    if not is_change(event := history[number - 1]):
        raise InvalidInput(f"event {number} of {name} ({event.action}) changed no field, so it cannot be undone")
    if event not in standing(history) or (event.action == "resolve" and not _still_resolves(view, event)):
        raise InvalidInput(f"event {number} of {name} ({event.action}) is already undone")
    return event


def _still_resolves(view: View, event: Event) -> bool:
    """The conflict may have been reopened since, and resolved again in another way."""
    resolved = {c.id: c.resolution.at for c in Conflicts(view.views).resolved() if c.resolution}
    return resolved.get(str(event.data.get("conflict"))) == event.at


def stamp(event: Event) -> str:
    return f"{event.action} {format_time(event.at)}"


def standing(history: Sequence[Event]) -> list[Event]:
    """The events that have not been undone. Undoing an undo makes its event stand again."""
    undone: set[str] = set()
    found = []
    for event in reversed(history):
        if stamp(event) not in undone:
            found.append(event)
            if event.action == "undo":
                undone.add(str(event.data.get("undoes")))
    return found[::-1]


def is_change(event: Event) -> bool:
    return bool(event.changes) or event.action in ("create", "resolve")


def revert(view: View, change: Changeset, stored: Stored, event: Event, reason: str) -> list[Reverted]:
    """Undo the event, and what the same change did to other records."""
    steps = {stored.record.id: (stored, event)}
    waiting = [stored.record.id]
    while waiting:
        key = waiting.pop()
        for other, partner in _partners(view, key, steps[key][1], set(steps)):
            steps[other.record.id] = (other, partner)
            waiting.append(other.record.id)
    done = []
    for key, (target, undone) in steps.items():
        others = [other for other in steps if other != key] if target is stored else [stored.record.id]
        data = {"undoes": stamp(undone)} | ({TOGETHER: others} if others else {})
        creation = {"status": {"from": "deleted", "to": target.record.status}}
        changes = undone.changes or creation
        after = change.update(target, _before(target.record, changes), Event("undo", reason, data=data))
        done.append(Reverted(after, undone, tuple(changes)))
    return done


def _partners(view: View, key: str, event: Event, seen: set[str]) -> Iterator[tuple[Stored, Event]]:
    if ids := sorted(_mentioned(event) - seen):
        for other in view.by_id(ids).values():
            partners = [e for e in standing(view.history(other)) if is_change(e) and key in _mentioned(e)]
            if partners:
                yield other, min(partners, key=lambda partner: abs(partner.at - event.at))


def _mentioned(event: Event) -> set[str]:
    if TOGETHER in event.data:
        return set(map(str, as_list(event.data[TOGETHER])))
    before, after = (as_list(event.changes.get("links", {}).get(side)) for side in ("from", "to"))
    links = (link for link in (*before, *after) if isinstance(link, dict) and (link in before) != (link in after))
    return {str(target) for link in links for kind, target in link.items() if kind in _MIRRORED}


def _before(record: Record, changes: dict[str, dict[str, Any]]) -> Record:
    data = to_data(record)
    for name, change in changes.items():
        data[name] = _old_value(name, change.get("from"), change.get("to"), data.get(name))
    before = from_data(data)
    if record.kind == "task" and (before.status, before.links) != (record.status, record.links):
        raise InvalidInput(
            "a task's status and dependencies follow the board's rules, so undo leaves them alone; "
            "`lorebook board --help` lists reopen, release, unblock and the rest"
        )
    return before


def _old_value(name: str, old: Any, new: Any, current: Any) -> Any:
    """Later changes to other items of a set, or other keys of a mapping, are kept."""
    if current in (old, new):
        return old
    if name in _SETS:
        old, new, current = as_list(old), as_list(new), as_list(current)
        kept = [item for item in current if item in old or item not in new]
        return kept + [item for item in old if item not in new and item not in kept]
    if name in ("metadata", "extra") and all(isinstance(value or {}, dict) for value in (old, new)):
        old, new, current = old or {}, new or {}, current or {}
        keys = [key for key in old | new if old.get(key) != new.get(key)]
        reverted = {key: _old_value(f"{name}.{key}", old.get(key), new.get(key), current.get(key)) for key in keys}
        return {key: value for key, value in (current | reverted).items() if value is not None or key not in keys}
    raise InvalidInput(f"`{name}` has changed again since; undo the later change first. Nothing was changed.")
