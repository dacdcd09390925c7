"""A record as plain data: the form that files, history, the index and exports share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from datetime import datetime
from typing import Any

from lorebook import limits
from lorebook.errors import InvalidInput
from lorebook.model.record import (
    DEFAULT_BOARD,
    EVIDENCE_KINDS,
    MEMORY_STATUSES,
    PRIORITIES,
    TASK_STATUSES,
    Evidence,
    Link,
    Record,
    board_name,
    normalise_tag,
)
from lorebook.model.values import as_choice, as_fraction, as_list, as_mapping, as_names, as_text, as_word
from lorebook.text.dates import format_time, parse_time

_ID = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
LOCATION = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:[-–]L?(\d{1,9}))?")
_EVIDENCE_KINDS = {"documentation": "doc", "configuration": "config"}
_EVIDENCE_KEYS = ("path", "start", "end", "hash", "kind", "commit", "captured")


class InvalidField(InvalidInput):
    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
        self.field = field


def to_data(record: Record) -> dict[str, Any]:
    """The record's fields as JSON values, without those that are empty or have their default."""
    data = {name: _plain(value) for name in FIELDS if (value := getattr(record, name)) != _DEFAULTS[name]}
    return {name: value for name, value in data.items() if value or value == 0}


def from_data(data: Mapping[str, Any]) -> Record:
    """Check and normalise a record's fields, as a person or another program may have written them."""
    values: dict[str, Any] = {}
    for name, value in data.items():
        if name not in _READERS:
            raise InvalidField(name, "no such field")
        try:
            if value is not None and value != "":
                values[name] = _READERS[name](value)
        except InvalidInput as error:
            raise InvalidField(name, str(error)) from None
    for required in ("id", "title"):
        if not values.get(required):
            raise InvalidField(required, "must not be empty")
    task = values.get("kind") == "task"
    statuses = TASK_STATUSES if task else MEMORY_STATUSES
    if values.setdefault("status", statuses[0]) not in statuses:
        raise InvalidField("status", f"{values['status']!r} is not one of {', '.join(statuses)}")
    defaults = {"type": "dev", "board": DEFAULT_BOARD, "priority": "medium"} if task else {"type": "note"}
    return Record(**{**defaults, **values})


def from_checked_data(data: dict[str, Any]) -> Record:
    """The reverse of `to_data`, for data that has not left Lorebook's hands since."""
    for name, value in data.items():
        if name in _RESTORERS:
            data[name] = _RESTORERS[name](value)
    return Record(**data)


def parse_location(text: str) -> tuple[str, int, int]:
    """Read `src/cart.py:10-24` or `src/cart.py:10`."""
    if (match := LOCATION.fullmatch(text.strip())) is None:
        raise InvalidInput(f"{text!r} names no lines; write it like src/cart.py:10-24 or src/cart.py::total")
    return match[1], int(match[2]), int(match[3] or match[2])


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, datetime):
        return format_time(value)
    if isinstance(value, Link):
        return {value.kind: value.to}
    if isinstance(value, Evidence):
        return {key: _plain(part) for key in _EVIDENCE_KEYS if (part := getattr(value, key))} | value.extra
    return value


def _id(value: Any) -> str:
    if not _ID.fullmatch(text := _line(value).lower()):
        raise InvalidInput(f"{text!r} cannot be an id; use a UUID, or up to 64 letters, digits, '-' and '_'")
    return text


def _line(value: Any) -> str:
    return " ".join(as_text(value).split())


def _title(value: Any) -> str:
    if len(title := _line(value)) > limits.TITLE_CHARACTERS:
        raise InvalidInput(f"longer than the limit of {limits.TITLE_CHARACTERS} characters")
    return title


def _body(value: Any) -> str:
    """Text without blank lines around it. The first line keeps its indent."""
    text = as_text(value).rstrip()
    return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :]


def _time(value: Any) -> datetime:
    return parse_time(value if isinstance(value, datetime) else as_text(value))


def _tags(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(normalise_tag, as_names(value))))


def _path(value: Any) -> str:
    return as_text(value).strip().replace("\\", "/").removeprefix("./")


def _sentences(value: Any) -> tuple[str, ...]:
    return tuple(text for item in as_list(value) if (text := as_text(item).strip()))


def _links(value: Any) -> tuple[Link, ...]:
    """Each item is an id, or `kind: id`."""
    pairs = [p for item in as_list(value) for p in (item if isinstance(item, dict) else {"": item}).items()]
    links = (Link(_id(to), as_word(kind) or "related") for kind, ids in pairs for to in as_names(ids))
    return tuple(sorted(dict.fromkeys(links), key=lambda link: link.kind != "depends_on"))


def _evidence(item: Any) -> Evidence:
    if isinstance(item, str) and "::" in item and not LOCATION.fullmatch(item.strip()):
        item = {"path": item}
    elif isinstance(item, str):
        item = dict(zip(("path", "start", "end"), parse_location(item), strict=True))
    item = {key: value for key, value in as_mapping(item).items() if value is not None}
    if "start" not in item and "path" in item:
        path, _, symbol = as_text(item["path"]).partition("::")
        if symbol := _line(item.get("symbol", symbol)).removesuffix("()"):
            # The lines are worked out when the file is read.
            item |= {"path": path, "start": 1, "end": 1, "symbol": symbol, "follows": "symbol"}
    try:
        path, start, end = _path(item["path"]), int(item["start"]), int(item.get("end", item["start"]))
    except (KeyError, TypeError, ValueError):
        raise InvalidInput("each item needs `path` and the line numbers `start` and `end`, or a `symbol`") from None
    if not path:
        raise InvalidInput("`path` must not be empty")
    if not 1 <= start <= end < 10**9:
        raise InvalidInput(f"{path}:{start}-{end} is not a range of lines; they count from 1")
    kind = as_word(item.get("kind", "source"))
    return Evidence(
        path,
        start,
        end,
        _line(item.get("hash", "")).lower(),
        as_choice(_EVIDENCE_KINDS.get(kind, kind), EVIDENCE_KINDS),
        _line(item.get("commit", "")),
        _time(item["captured"]) if item.get("captured") else None,
        {key: value for key, value in item.items() if key not in _EVIDENCE_KEYS},
    )


def _checked_evidence(item: dict[str, Any]) -> Evidence:
    known = {key: item.pop(key) for key in _EVIDENCE_KEYS if key in item}
    captured = known.pop("captured", None)
    return Evidence(**known, captured=captured and datetime.fromisoformat(captured), extra=item)


_READERS: dict[str, Callable[[Any], Any]] = {
    "id": _id,
    "kind": lambda value: as_choice(value, ("memory", "task")),
    "handle": _id,
    "type": as_word,
    "title": _title,
    "status": as_word,
    "board": lambda value: board_name(as_text(value)),
    "priority": lambda value: as_choice(value, PRIORITIES),
    "scope": _line,
    "tags": _tags,
    "topics": _tags,
    "importance": as_fraction,
    "confidence": as_fraction,
    "created": _time,
    "event_at": _time,
    "expires": _time,
    "verified_at": _time,
    "verified_commit": _line,
    "files": lambda value: tuple(dict.fromkeys(filter(None, map(_path, as_names(value))))),
    "criteria": _sentences,
    "constraints": _sentences,
    "evidence": lambda value: tuple(map(_evidence, as_list(value))),
    "links": _links,
    "metadata": as_mapping,
    "extra": as_mapping,
    "statement": _body,
    "details": _body,
}
_RESTORERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("tags", "topics", "files", "criteria", "constraints"), tuple),
    **dict.fromkeys(("created", "event_at", "expires", "verified_at"), datetime.fromisoformat),
    "links": lambda links: tuple(Link(to, kind) for link in links for kind, to in link.items()),
    "evidence": lambda items: tuple(map(_checked_evidence, items)),
}
FIELDS = tuple(_READERS)
_DEFAULTS = {field.name: field.default for field in fields(Record)}
