"""A memory as it is read or has just been written, as JSON (totem's shape, with more keys) and as text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lorebook.memory.conflicts import Conflict, day_of, unusual_marks
from lorebook.model.record import (
    Evidence,
    Record,
    Stored,
    short_id,
)
from lorebook.model.temporary import reads_as_temporary
from lorebook.store.evidence import Sighting, is_stale
from lorebook.store.history import Event
from lorebook.store.revisions import code_state, revision_of
from lorebook.text.dates import format_day, format_minute
from lorebook.text.display import json_text, one_line
from lorebook.view import View

TOTEM_SCHEMA = 3
_HISTORY_SHOWN = 10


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


@dataclass(frozen=True)
class Written(Memory):
    """A memory after a write, with what the writer should know."""

    duplicate: bool = False
    """It was there already, and no second copy was made."""
    gained: tuple[str, ...] = ()
    """The fields to which the repeat added something."""
    warnings: tuple[str, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    similar: tuple[Stored, ...] = ()
    linked: tuple[Stored, ...] = ()
    """The records that a learning is linked to."""
    replaced: tuple[Stored, ...] = ()
    """The memories that it superseded."""
    earlier: tuple[Stored, ...] = ()
    """The few memories on its subject, which it may replace or repeat."""
    is_new: bool = False
    """It was stored, and not edited."""

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def created(self) -> bool:
        return not self.duplicate

    def to_json(self) -> dict[str, Any]:
        """What creating a memory answers."""
        stored = self.stored
        return {
            "id": stored.record.id,
            "revision": revision_of(stored.record, code_state(self.sightings) if self.sightings else ""),
            "status": self.status,
            "warnings": [*self.warnings, *stale_warnings(self.sightings)] or None,
            "conflicts": [conflict.to_json() for conflict in self.conflicts] or None,
            "duplicate": self.duplicate,
            "similar": [other.record.id for other in self.similar],
            **self.questions_json(),
            "origin": stored.origin,
            "path": str(stored.path),
        }

    def questions(self) -> list[str]:
        """What only its writer can say: whether it replaces an earlier memory, and when it ends."""
        name, lines = self.record.short_id, []
        listed = {side.record.id for conflict in self.conflicts for side in (conflict.newer, conflict.older)}
        if earlier := [f"  {dated_line(other)}" for other in self.earlier if other.record.id not in listed]:
            ask = f"If it replaces or repeats one, say so: `review {name} replaces|same|both ID`."
            lines += ["Earlier, perhaps on the same subject:", *earlier, ask]
        if self.is_new and reads_as_temporary(self.record):
            lines.append(f"This reads as temporary. `update` {name} with `expires`: a date, 3d or the like, or never.")
        return lines

    def questions_json(self) -> dict[str, Any]:
        return {"earlier": [*map(dated_json, self.earlier)], "question": "\n".join(self.questions()) or None}

    def remarks(self) -> list[str]:
        """The warnings and questions as lines of text, in which no memory is named twice."""
        asked = set(map(similar_note, self.earlier))
        ends = [f"Expires: {_end(self.record.expires)}"] if self.record.expires else []
        return [*ends, *(warning for warning in self.warnings if warning not in asked), *self.questions()]

    def text(self, verb: str = "Stored") -> str:
        """What happened, where it went, and what the writer should look at."""
        stored = self.stored
        lines = [f"{'Known' if self.duplicate else verb}: {memory_line(stored, self.sightings)}", f"in {stored.path}"]
        if self.sightings:
            lines.append(f"Evidence: {', '.join(map(_place, self.sightings))}")
        lines += [*self.remarks(), *map(Conflict.text, self.conflicts)]
        if self.conflicts:
            lines.append("Use `resolve` to keep one, or both.")
        return "\n".join(lines)


def similar_note(other: Stored) -> str:
    return f"Similar to {other.record.id}: {one_line(other.record.title, 80)}"


def dated_line(stored: Stored) -> str:
    record, marks = stored.record, ", ".join((day_of(stored), *unusual_marks(stored, stored.record.current_status)))
    return f"{record.short_id} ({one_line(marks)}) {one_line(record.statement or record.title, 160)}"


def dated_json(stored: Stored) -> dict[str, Any]:
    record = stored.record
    return {
        "id": record.id,
        "title": record.title,
        "statement": one_line(record.statement, 400),
        "date": day_of(stored),
    }


def _end(moment: datetime) -> str:
    return format_minute(moment).removesuffix(" 00:00")


def sighted(view: View, memories: Sequence[Stored]) -> list[Memory]:
    return list(map(Memory, memories, view.sightings([stored.record for stored in memories])))


def shown_status(record: Record, sightings: Sequence[Sighting]) -> str:
    """Staleness and expiry are worked out on reading and never stored."""
    status = record.current_status
    return "potentially_stale" if status == "active" and is_stale(record, sightings) else status


def stale_warnings(sightings: Sequence[Sighting]) -> list[str]:
    unchecked = [f"The code at {s.location} was not checked: {s.cause}" for s in sightings if s.cause]
    return [f"The code at {s.trouble}." for s in sightings if s.stale] + unchecked


def item_json(stored: Stored, sightings: Sequence[Sighting] = ()) -> dict[str, Any]:
    """With the `sightings` of its evidence, the item shows today's places, status and warnings."""
    revision = revision_of(stored.record, code_state(sightings) if sightings else "")
    return portable_json(stored, sightings) | {"revision": revision, "origin": stored.origin}


def portable_json(stored: Stored, sightings: Sequence[Sighting] = ()) -> dict[str, Any]:
    """The item without what tells of this store, and is no part of the record."""
    record = stored.record
    seen = [_sighting_json(sighting) for sighting in sightings if not sighting.evidence.is_whole_file]
    optional = {
        "handle": record.handle,
        "board": record.board,
        "topics": list(record.topics),
        "files": list(record.files),
        "eventAt": _time(record.event_at),
        "expires": _time(record.expires),
        "warnings": stale_warnings(sightings),
    }
    return {
        "id": record.id,
        "type": record.type,
        "title": record.title,
        "statement": record.statement,
        "details": record.details or None,
        "tags": list(record.tags),
        "status": shown_status(record, sightings),
        "confidence": record.confidence,
        "importance": record.importance,
        "scope": record.scope or None,
        "evidence": seen or [_evidence_json(evidence) for evidence in record.evidence],
        "relatedMemoryIds": record.linked("related"),
        "createdAt": _time(record.created),
        "updatedAt": _time(stored.updated),
        "verifiedAt": _time(record.verified_at),
        "verifiedCommit": record.verified_commit or None,
        "schemaVersion": TOTEM_SCHEMA,
        "metadata": record.metadata or None,
        "links": [{"kind": link.kind, "to": link.to} for link in record.links],
    } | {key: value for key, value in optional.items() if value}


def changed_json(written: Written) -> dict[str, Any]:
    """What changing a memory answers: the item, and what there is to say about the write."""
    said = {key: value for key, value in written.to_json().items() if value}
    return item_json(written.stored, written.sightings) | said


def _evidence_json(evidence: Evidence) -> dict[str, Any]:
    return {
        "path": evidence.path,
        "startLine": evidence.start,
        "endLine": evidence.end,
        "contentHash": evidence.hash,
        "kind": evidence.kind,
        "commit": evidence.commit or None,
        "capturedAt": _time(evidence.captured),
    } | ({"symbol": evidence.symbol} if evidence.symbol else {})


def _sighting_json(sighting: Sighting) -> dict[str, Any]:
    today = {"path": sighting.path, "startLine": sighting.start, "endLine": sighting.end, "state": sighting.state}
    return _evidence_json(sighting.evidence) | today


def _time(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None


def memory_line(stored: Stored, sightings: Sequence[Sighting] = ()) -> str:
    record, status = stored.record, shown_status(stored.record, sightings)
    state = str(record.metadata.get("state", "")) if record.type == "bug" else ""
    marks = (record.handle or record.type, state, *unusual_marks(stored, status))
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
        "Expires": record.expires and _end(record.expires),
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
        [*stale_warnings(memory.sightings), *hint, *map(Conflict.text, conflicts)],
        ["History:", *latest] if history else [],
    )
    return "\n\n".join(filter(None, ("\n".join(part) for part in parts)))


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


def _place(sighting: Sighting) -> str:
    symbol = sighting.evidence.symbol
    marks = (symbol * (not sighting.location.endswith(f"::{symbol}")), sighting.state * (sighting.state != "fresh"))
    return sighting.location + (f" ({', '.join(filter(None, marks))})" if any(marks) else "")


def _cited(memory: Memory) -> list[str]:
    places = (f"{e.path}::{e.symbol}" if e.symbol else f"{e.path}:{e.start}-{e.end}" for e in memory.record.evidence)
    return [f"{place} (not checked)" for place in places]


def _value(value: Any) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else json_text(value)
