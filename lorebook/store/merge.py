"""What a record becomes when two have changed it: Lorebook and a person at the same moment, or two branches.

The rules for branches give the same values whichever is merged into which. A value that gives way is in the history.
"""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from lorebook.errors import InvalidFile
from lorebook.model.record import PRIORITIES, STATE_KEYS, Record
from lorebook.model.record_data import from_data, to_data
from lorebook.store.record_file import parse_record, render_record
from lorebook.store.scan import RECORD_ENDINGS
from lorebook.text.dates import parse_time

_ABSENT = object()
_Data = dict[str, Any]
_NEVER = datetime.min.replace(tzinfo=UTC)
# Of two statuses, the earlier in its list stands.
_TASK_STATUSES = ("done", "deleted", "cancelled", "review", "blocked", "in_progress", "pending")
_MEMORY_STATUSES = ("deleted", "superseded", "invalidated", "resolved", "potentially_stale", "active")


def merge_records(base: Record, ours: Record, theirs: Record) -> tuple[Record, list[str]]:
    """Both sides' changes, and the fields that both changed. In those, theirs stands."""
    merged, clashes = _merge(to_data(base), to_data(ours), to_data(theirs))
    return from_data(merged), clashes


def _merge(old: _Data, ours: _Data, theirs: _Data, *, top: bool = True) -> tuple[_Data, list[str]]:
    merged, clashes = dict(theirs), []
    for key in (key for key in {**old, **ours} if old.get(key, _ABSENT) != ours.get(key, _ABSENT)):
        if top and key in ("metadata", "extra"):
            merged[key], inner = _merge(old.get(key, {}), ours.get(key, {}), theirs.get(key, {}), top=False)
            clashes += [f"{key}.{name}" for name in inner]
        elif theirs.get(key, _ABSENT) not in (old.get(key, _ABSENT), ours.get(key, _ABSENT)):
            clashes.append(key)
        elif key in ours:
            merged[key] = ours[key]
        else:
            merged.pop(key, None)
    return merged, clashes


def merged_text(store: Path, path: Path, base: str | None, ours: str, theirs: str) -> str:
    """A file with both sides' changes. A value of ours that gives way is still in the record's history."""
    if ours == theirs:
        return ours
    if path.suffix == ".jsonl":
        return "".join(f"{line}\n" for line in dict.fromkeys(f"{theirs}\n{ours}".split("\n")) if line)
    if not path.name.lower().endswith(RECORD_ENDINGS) or base is None:
        raise InvalidFile(path, "was changed by two writers at once")
    old, new, current = (parse_record(text, store, path) for text in (base, ours, theirs))
    return render_record(merge_records(old, new, current)[0], path, (theirs, current))


class Merged(NamedTuple):
    """Three versions with everything merged that can be. They differ only in the fields that `clashes` names."""

    base: Record
    ours: Record
    theirs: Record
    clashes: list[str]


def merge_branches(base: Record | None, ours: Record, theirs: Record) -> Merged:
    """Without a base, nothing counts as removed."""
    sides = [_grouped(base) if base else {}, _grouped(ours), _grouped(theirs)]
    old, one, other = sides
    rules = dict(_RULES)
    if base:
        rules["state"] = _task_state if ours.kind == "task" else _memory_state
    our_turn, their_turn = ((record.verified_at or _NEVER, _key(to_data(record))) for record in (ours, theirs))
    rules["evidence"] = lambda was, a, b: _evidence(was, a, b) if our_turn < their_turn else _evidence(was, b, a)
    clashes = _settle(old, one, other, rules)
    new_base = _ungrouped(old if base else one)
    return Merged(new_base, _ungrouped(one), _ungrouped(other), ["status" if c == "state" else c for c in clashes])


def _grouped(record: Record) -> _Data:
    """The record's data, in which fields that only make sense together are one value."""
    data = to_data(record)
    metadata = data["metadata"] = dict(record.metadata)
    state = {key: metadata.pop(key) for key in STATE_KEYS if record.kind == "task" and key in metadata}
    data["state"] = {"status": data.pop("status"), **state}
    data["verified"] = {key: data.pop(key) for key in ("verified_at", "verified_commit") if key in data}
    return data | {"importance": record.importance, "confidence": record.confidence}


def _ungrouped(grouped: _Data) -> Record:
    data = dict(grouped)
    state, verified = dict(data.pop("state")), data.pop("verified")
    return from_data(data | verified | {"status": state.pop("status"), "metadata": data["metadata"] | state})


class _Clash(Exception):
    """Only a person can choose between the two values."""


def _settle(old: _Data, ours: _Data, theirs: _Data, rules: dict[str, Callable[[Any, Any, Any], Any]]) -> list[str]:
    """Give all three the merged value of each key. Returns the keys that have none, and stay as they were."""
    clashes = []
    for key in {**ours, **theirs, **old}:
        was, one, other = (side.get(key) for side in (old, ours, theirs))
        if was == one == other:
            continue
        if one == other or other == was:
            value = one
        elif one == was:
            value = other
        elif key not in rules and all(isinstance(part, dict | None) for part in (was, one, other)):
            parts = [dict(part or {}) for part in (was, one, other)]
            inner = _settle(parts[0], parts[1], parts[2], {"plan": _either} if key == "metadata" else {})
            clashes += [f"{key}.{name}" for name in inner]
            old[key], ours[key], theirs[key] = parts
            continue
        else:
            try:
                value = (rules.get(key) or _items)(was, one, other)
            except _Clash:
                clashes.append(key)
                continue
        for side in (old, ours, theirs):
            if value is None:
                side.pop(key, None)
            else:
                side[key] = value
    return clashes


def _items(old: Any, ours: Any, theirs: Any) -> list[Any]:
    """A list with what either side added, and without what either removed."""
    old, ours, theirs = ([] if items is None else items for items in (old, ours, theirs))
    if not all(isinstance(items, list) for items in (old, ours, theirs)):
        raise _Clash
    before, one, other = ({_key(item): item for item in items} for items in (old, ours, theirs))
    return [item for key, item in (one | other).items() if key not in before or (key in one and key in other)]


def _key(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _evidence(old: Any, earlier: Any, later: Any) -> list[_Data]:
    """Where both sides tied a citation to the code anew, that of the later confirmation stands."""
    old, earlier, later = old or [], list(earlier or []), later or []
    renewed = [item for item in later if item not in old and item not in earlier]
    for gone in (item for item in old if item not in earlier and item not in later):
        successor, rival = (_nearest(gone, side, old) for side in (renewed, [e for e in earlier if e not in later]))
        if successor and rival:
            renewed.remove(successor)
            earlier.remove(rival)
    places = {(item["path"], item["start"], item["end"]) for item in later if item not in old}
    earlier = [item for item in earlier if item in old or (item["path"], item["start"], item["end"]) not in places]
    return _items(old, later, earlier)


def _nearest(gone: _Data, items: list[_Data], old: list[_Data]) -> _Data | None:
    new = (item for item in items if item["path"] == gone["path"] and item not in old)
    return min(new, key=lambda item: abs(item["start"] - gone["start"]), default=None)


def _task_state(old: _Data, *states: _Data) -> _Data:
    """The status that got furthest, with its own claim, outcome and reason. Of two equal ones, the first."""
    if old["status"] == "done":  # A task that either side reopened is open.
        states = tuple(state for state in states if state["status"] != "done") or states

    def rank(state: _Data) -> tuple[int, str, str]:
        step = state.get("outcome" if state["status"] == "done" else "claim")
        at = str(step.get("at", "")) if isinstance(step, dict) else ""
        return _TASK_STATUSES.index(state["status"]), at or "never", _key(state)

    return min(states, key=rank)


def _memory_state(_: Any, *states: _Data) -> _Data:
    return min(states, key=lambda state: _MEMORY_STATUSES.index(state["status"]))


def _last_confirmation(_: Any, *sides: _Data) -> _Data:
    dated = [side for side in sides if "verified_at" in side]
    return max(dated, key=lambda side: parse_time(side["verified_at"])) if dated else max(sides, key=_key)


def _text(old: str | None, *sides: str | None) -> str:
    """Lines that both sides added at the end are all kept."""
    start = f"{old}\n" if old else ""
    if not all(side and side.startswith(start) for side in sides):
        raise _Clash
    first, second = sorted(side.removeprefix(start) for side in sides if side)
    if f"{second}\n".startswith(f"{first}\n"):
        return start + second
    if not old:
        raise _Clash
    return f"{start}{first}\n{second}"


def _either(_: Any, *sides: Any) -> Any:
    """For a note that Lorebook writes anew from the plan."""
    return max(filter(None, sides), key=_key, default=None)


def _best(choose: Callable[[Sequence[Any]], Any]) -> Callable[[Any, Any, Any], Any]:
    return lambda _, *sides: choose([side for side in sides if side is not None])


_RULES: dict[str, Callable[[Any, Any, Any], Any]] = {
    "state": _items,  # A clash, unless there is a base to say that both sides changed it.
    "verified": _last_confirmation,
    "statement": _text,
    "details": _text,
    "importance": _best(max),
    "confidence": _best(min),
    "handle": _best(max),
    "priority": _best(lambda sides: min(sides, key=PRIORITIES.index)),
    "created": _best(lambda sides: min(sides, key=parse_time)),
}
