"""Taking a change back, from what a record's history says it changed. The undo is itself a change in the history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lorebook.errors import InvalidInput
from lorebook.model.record import Record, Stored
from lorebook.model.record_data import from_data, to_data
from lorebook.model.values import as_list
from lorebook.store.history import Event
from lorebook.text.dates import format_time

if TYPE_CHECKING:
    from lorebook.catalog import Catalog
    from lorebook.store.changeset import Changeset

TOGETHER = "with"
"""The key of an event's data that lists the other records which the same change touched."""
_SETS = ("tags", "topics", "files", "links", "evidence")
_MIRRORED = ("supersedes", "superseded_by")


@dataclass(frozen=True)
class Reverted:
    stored: Stored
    """The record as it is after the undo."""
    event: Event
    """What was taken back."""
    fields: tuple[str, ...] = ()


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


def revert(catalog: Catalog, change: Changeset, stored: Stored, event: Event, reason: str) -> list[Reverted]:
    """Undo the event, and what the same change did to other records."""
    steps = {stored.record.id: (stored, event)}
    waiting = [stored.record.id]
    while waiting:
        key = waiting.pop()
        for other, partner in _partners(catalog, key, steps[key][1], set(steps)):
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


def _partners(catalog: Catalog, key: str, event: Event, seen: set[str]) -> Iterator[tuple[Stored, Event]]:
    if ids := sorted(_mentioned(event) - seen):
        for other in catalog.by_id(ids).values():
            partners = [e for e in standing(catalog.history(other)) if is_change(e) and key in _mentioned(e)]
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
