"""A record's append-only history: one JSON event a line, in a file that git merges by union."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from lorebook.errors import InvalidFile, InvalidInput
from lorebook.store.files import is_plain_path, read_text
from lorebook.store.record import Record
from lorebook.store.record_data import FIELDS, to_data
from lorebook.store.values import as_mapping, as_text
from lorebook.text.dates import format_time, now, parse_time

_TEXTS = ("reason", "message", "agent")
_EVENT_TIME = re.compile(r'^\{"at": ?"([^"]+Z)"', re.MULTILINE)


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


def _history_text(store: Path, record_id: str) -> str:
    path = store / history_name(record_id)
    with suppress(InvalidFile):
        if path.is_file() and is_plain_path(store, path):
            return read_text(path)
    return ""


def read_history(store: Path, record_id: str) -> list[Event]:
    """The events, oldest first. A line that a merge doubled counts once, and a damaged one is passed over."""
    events = []
    for line in dict.fromkeys(_history_text(store, record_id).split("\n")):
        with suppress(ValueError, RecursionError, InvalidInput):
            if line and isinstance(data := json.loads(line), dict):
                events.append(Event.from_data(data))
    return sorted(events, key=lambda event: event.at)


def event_times(store: Path, record_id: str) -> list[datetime]:
    """When the events happened, in order. Much quicker than reading them."""
    times = []
    for text in _EVENT_TIME.findall(_history_text(store, record_id)):
        with suppress(InvalidInput):
            times.append(parse_time(text))
    return sorted(times)


def changes_between(old: Record, new: Record) -> dict[str, dict[str, Any]]:
    before, after = to_data(old), to_data(new)
    return {k: {"from": before.get(k), "to": after.get(k)} for k in FIELDS if before.get(k) != after.get(k)}
