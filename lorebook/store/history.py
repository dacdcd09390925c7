"""A record's append-only history: one JSON event a line, in a file that git merges by union."""

import json
import os
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from lorebook.errors import InvalidInput
from lorebook.model.record import Record
from lorebook.model.record_data import FIELDS, to_data
from lorebook.model.values import as_mapping, as_text
from lorebook.store.files import is_plain_path, short_digest
from lorebook.text.dates import format_time, now, parse_time
from lorebook.text.wording import plain

_TEXTS = ("reason", "message", "agent")
_TAIL_BYTES = 4096


@dataclass(frozen=True)
class Event:
    action: str
    reason: str = ""
    message: str = ""
    """A line of a task's progress log."""
    agent: str = ""
    changes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each field that changed, its `from` and `to` values. An empty or default value is null."""
    data: dict[str, Any] = field(default_factory=dict)
    """What else the action needs to remember."""
    at: datetime = field(default_factory=now)

    def to_data(self) -> dict[str, Any]:
        optional = {name: value for name in (*_TEXTS, "changes", "data") if (value := getattr(self, name))}
        return {"at": format_time(self.at), "action": self.action, **optional}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Event":
        changes = data.get("changes", {})
        if not isinstance(changes, dict) or not all(isinstance(change, dict) for change in changes.values()):
            raise InvalidInput("an event's changes are a `from` and a `to` value for each field")
        reason, message, agent = (as_text(data.get(name, "")) for name in _TEXTS)
        at = parse_time(as_text(data.get("at")))
        return cls(as_text(data.get("action")), reason, message, agent, changes, as_mapping(data.get("data", {})), at)


def history_name(record_id: str) -> str:
    return f"history/{record_id}.jsonl"


def history_text(store: Path, record_id: str) -> str:
    path = store / history_name(record_id)
    with suppress(OSError):
        if path.is_file() and is_plain_path(store, path):
            return path.read_text("utf-8-sig", errors="replace")  # One damaged byte costs no other event.
    return ""


def read_history(store: Path, record_id: str) -> list[Event]:
    return events_in(history_text(store, record_id).split("\n"))


def event_times(store: Path, record_id: str) -> list[datetime]:
    return [event.at for event in read_history(store, record_id)]


def events_in(lines: list[str]) -> list[Event]:
    """The events, oldest first. A line that a merge doubled counts once, and a damaged one is passed over."""
    return sorted(_events_by_line(lines).values(), key=lambda event: event.at)


def _events_by_line(lines: list[str]) -> dict[str, Event]:
    events = {}
    for line in lines:
        with suppress(ValueError, RecursionError, InvalidInput):
            if line and isinstance(data := json.loads(line), dict):
                events[line] = Event.from_data(data)
    return events


class HistoryOutline(NamedTuple):
    """What an index keeps of a history, so that it reads only the lines that were added since."""

    size: int
    """How many bytes were read."""
    tail: int
    """A checksum of the last of them, which shows whether the file has only grown."""
    span: list[str]
    """The times of the first and the last event."""
    verdicts: list[str]
    """The lines that settle or reopen a conflict."""

    @property
    def times(self) -> list[datetime]:
        return [datetime.fromisoformat(at) for at in self.span]


NO_HISTORY = HistoryOutline(0, 0, [], [])


def read_outline(store: Path, record_id: str, known: HistoryOutline = NO_HISTORY) -> HistoryOutline:
    """The history's outline. A file that has changed in any other way than by growing is read from its start."""
    path = store / history_name(record_id)
    try:
        if not (path.is_file() and is_plain_path(store, path)):
            return NO_HISTORY
        with path.open("rb") as file:
            grown = file.seek(0, os.SEEK_END) > known.size
            file.seek(max(known.size - _TAIL_BYTES, 0))
            tail = file.read(min(known.size, _TAIL_BYTES))
            if not (grown and tail.endswith(b"\n") and zlib.crc32(tail) == known.tail):
                known, tail = NO_HISTORY, b""
                file.seek(0)
            added = file.read()
    except OSError:
        return NO_HISTORY
    events = _events_by_line(added.decode("utf-8-sig", errors="replace").split("\n"))
    times = sorted(known.times + [event.at for event in events.values()])
    verdicts = [line for line, e in events.items() if e.action in ("resolve", "reopen") and "between" in e.data]
    span = [at.isoformat() for at in times[:1] + times[-1:]]
    return HistoryOutline(
        known.size + len(added), zlib.crc32((tail + added)[-_TAIL_BYTES:]), span, known.verdicts + verdicts
    )


def wording(record: Record) -> str:
    """Equal for statements that differ only in letter case, spacing or a final full stop."""
    return short_digest(plain(record.statement or record.title))


def both_hold(history: Sequence[Event], one: Record, other: Record) -> bool:
    """Whether the last verdict on two memories kept both, and neither statement has changed since."""
    first, second = sorted((one, other), key=lambda record: record.id)
    verdicts = [event.data for event in history if event.data.get("between") == [first.id, second.id]]
    last = verdicts[-1] if verdicts else {}
    return not last.get("winner") and last.get("wording") == wording(first) + wording(second)


def changes_between(old: Record, new: Record) -> dict[str, dict[str, Any]]:
    before, after = to_data(old), to_data(new)
    return {k: {"from": before.get(k), "to": after.get(k)} for k in FIELDS if before.get(k) != after.get(k)}
