"""Memories, their history and their conflicts as text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lorebook.memory.shapes import shown_status, stale_warnings
from lorebook.model.record import Stored, short_id
from lorebook.text.dates import format_day, format_minute
from lorebook.text.display import json_text, one_line

if TYPE_CHECKING:
    from lorebook.memory.conflicts import Conflict
    from lorebook.memory.listing import Memory
    from lorebook.memory.memories import Written
    from lorebook.store.evidence import Sighting
    from lorebook.store.history import Event

_HISTORY_SHOWN = 10


def memory_line(stored: Stored, sightings: Sequence[Sighting] = ()) -> str:
    record, status = stored.record, shown_status(stored.record, sightings)
    state = str(record.metadata.get("state", "")) if record.type == "bug" else ""
    marks = (record.handle or record.type, state, *_marks(stored, status))
    return one_line(f"{record.short_id} [{', '.join(filter(None, marks))}] {one_line(record.title, 120)}")


def memory_text(memory: Memory, history: Sequence[Event], conflicts: Sequence[Conflict]) -> str:
    record = memory.record
    facts = {
        "Tags": ", ".join(record.tags),
        "Topics": ", ".join(record.topics),
        "Scope": record.scope,
        "Board": record.board,
        "Importance": record.importance != 0.5 and record.importance,
        "Confidence": record.confidence != 1 and str(record.confidence),
        "Happened": record.event_at and format_day(record.event_at),
        "Confirmed": record.verified_at and f"{format_day(record.verified_at)} {record.verified_commit[:10]}",
        "Files": ", ".join(record.files),
        "Evidence": ", ".join(map(_place, memory.sightings) if memory.sightings else _cited(memory)),
        "Links": ", ".join(f"{link.kind} {short_id(link.to)}" for link in record.links),
        "File": memory.stored.path,
    }
    about = [f"{key}: {_value(value)}" for key, value in record.metadata.items()]
    about += [f"{name}: {value}".rstrip() for name, value in facts.items() if value]
    hint = ["If it still holds, confirm it with `update`."] if memory.status == "potentially_stale" else []
    heading = memory_line(memory.stored, memory.sightings)
    latest = [event_line(*numbered) for numbered in list(enumerate(history, 1))[-_HISTORY_SHOWN:]]
    parts = (
        [heading],
        [] if heading.endswith(f"] {record.statement}") else [record.statement],
        [record.details],
        about,
        [*stale_warnings(memory.sightings), *hint, *map(conflict_text, conflicts)],
        ["History:", *latest] if history else [],
    )
    return "\n\n".join(filter(None, ("\n".join(part) for part in parts)))


def written_text(verb: str, written: Written) -> str:
    """What happened, where it went, and what the writer should look at."""
    stored = written.stored
    lines = [f"{'Known' if written.duplicate else verb}: {memory_line(stored, written.sightings)}", f"in {stored.path}"]
    if written.sightings:
        lines.append(f"Evidence: {', '.join(map(_place, written.sightings))}")
    lines += [*written.warnings, *map(conflict_text, written.conflicts)]
    if written.conflicts:
        lines.append("Use `resolve` to keep one, or both.")
    return "\n".join(lines)


def conflict_text(conflict: Conflict) -> str:
    if conflict.resolution:
        kind, why = "Resolved conflict", conflict.resolution.text
    else:
        kind, why = "Possible conflict" if conflict.possible else "Conflict", conflict.condition
    lines = [f"{kind} {conflict.id}: {one_line(why)}"]
    for age, side in (("existing", conflict.older), ("new", conflict.newer)):
        marks = ", ".join((age, *_marks(side, side.record.status)))
        lines.append(f"  {side.record.short_id} ({marks}) {one_line(side.record.statement or side.record.title, 200)}")
    return "\n".join(lines)


def event_line(number: int, event: Event, *, values: bool = False) -> str:
    """With `values`, each changed field follows on a line of its own."""
    what = " ".join(
        filter(None, (event.action, str(event.data.get("conflict", "")), event.agent and f"by {event.agent}"))
    )
    changed = f" ({', '.join(event.changes)})" if event.changes and not values else ""
    said = f": {text}" if (text := event.reason or event.message) else ""
    lines = [one_line(f"{number}. {format_minute(event.at)} {what}{changed}{said}", None if values else 300)]
    for name, change in event.changes.items() if values else ():
        old, new = (one_line(_value(_briefly(name, change.get(end))), 200) for end in ("from", "to"))
        lines.append(f"   {one_line(name)}: {old} → {new}")
    return "\n".join(lines)


def _briefly(field: str, value: Any) -> Any:
    if field != "evidence" or not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return value
    return ", ".join(f"{e.get('path')}:{e.get('start')}-{e.get('end')} {str(e.get('hash', ''))[:8]}" for e in value)


def _marks(stored: Stored, status: str) -> list[str]:
    """The status and the origin, unless they are the usual ones."""
    return [mark for mark in (status, stored.origin) if mark not in ("active", "project")]


def _place(sighting: Sighting) -> str:
    return sighting.location + (f" ({sighting.state})" if sighting.state != "fresh" else "")


def _cited(memory: Memory) -> list[str]:
    return [f"{e.path}:{e.start}-{e.end} (not checked)" for e in memory.record.evidence]


def _value(value: Any) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else json_text(value)
