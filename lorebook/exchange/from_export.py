"""Reading an export, Lorebook's own or any totem's, and a `totem.db`, which also has deleted items and the history.

Keys may be in camelCase or snake_case.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from lorebook.errors import InvalidFile, InvalidInput
from lorebook.exchange.export import FORMAT, FORMAT_KEY
from lorebook.exchange.importer import Batch, Incoming, check_count, check_size, foreign_record, reading, time_of
from lorebook.index.sqlite.totem_db import read_tables
from lorebook.memory.conflicts import resolution_event
from lorebook.memory.types import memory_type
from lorebook.model.record import board_name
from lorebook.model.record_data import FIELDS
from lorebook.model.values import as_list, as_mapping, as_text, as_word
from lorebook.store.history import Event
from lorebook.text.dates import now

_JSON_COLUMNS = ("tags", "evidence", "related_memory_ids", "metadata")
_RENAMED = {"asserted_by": "assertedBy"}
_ACTIONS = {"created": "create", "updated": "update", "deleted": "delete", "related": "link"}
_USER_DATABASE = (".local", "share", "totem", "totem.db")


def _bare(key: str) -> str:
    return key.lower().replace("_", "")


def _keys(*same: str, **renamed: str) -> dict[str, str]:
    """From a key's bare spelling to the name under which it is read."""
    return {_bare(key): name for key, name in (*zip(same, same, strict=True), *renamed.items())}


_ENVELOPE = _keys(FORMAT_KEY, "format_version", "items", "tasks", "boards", "conflicts", "relations")
_ITEM = _keys(
    *(name for name in FIELDS if name != "kind"),
    *("history", "schema_version", "origin", "warnings"),
    created_at="created",
    updated_at="updated",
    related_memory_ids="related",
)
_EVIDENCE = _keys(
    "path", "kind", "commit", "extra", start_line="start", end_line="end", content_hash="hash", captured_at="captured"
)
_RELATION = _keys("from_id", "to_id", "kind")
_CONFLICT = _keys("item_a", "item_b", "condition", "resolution", "resolved_at")


def parse_json(content: bytes, source: str) -> Any:
    check_size(len(content), source)
    with reading(source):
        try:
            return json.loads(content)
        except json.JSONDecodeError as error:
            cause = f"not JSON ({error.msg}, column {error.colno}); give an export, a totem.db or an agendum folder"
            raise InvalidFile(source, cause, error.lineno) from None
        except ValueError as error:
            raise InvalidFile(source, f"not JSON in UTF-8 ({error})") from None


def read_export(data: Any, source: str) -> Batch:
    with reading(source):
        envelope = _split(data, _ENVELOPE)[0] if isinstance(data, Mapping) else {}
        if "items" not in envelope:
            raise InvalidInput("is not an export of Lorebook or totem: it has no `items`")
        for key, newest in ((FORMAT_KEY, FORMAT), ("format_version", 1)):
            if (version := envelope.get(key, newest)) not in (newest, str(newest)):
                raise InvalidInput(f"has {key} {version!r}, and this Lorebook reads {newest}; upgrade it")
    rows = {key: list(_rows(envelope, key, source)) for key in ("items", "tasks", "boards", "relations", "conflicts")}
    check_count(len(rows["items"]) + len(rows["tasks"]) + len(rows["boards"]), source)
    own = FORMAT_KEY in envelope
    batch = Batch("lorebook" if own else "totem")
    for key, kind in (("items", "memory"), ("tasks", "task")):
        for place, item in rows[key]:
            with reading(place):
                batch.records.append(_incoming(item, kind, place, batch))
    for place, board in rows["boards"]:
        with reading(place):
            known = _split(board, _keys("name", "description"))[0]
            batch.boards[board_name(as_text(known.get("name")))] = as_text(known.get("description", ""))
    if not own:  # Lorebook's items carry their own links and resolutions.
        by_id = {incoming.record.id: incoming for incoming in reversed(batch.records)}
        for key, keys, apply in (("relations", _RELATION, _relate), ("conflicts", _CONFLICT, _resolve)):
            for place, row in rows[key]:
                with reading(place):
                    apply(by_id, _split(row, keys)[0])
    return batch


def _rows(envelope: dict[str, Any], key: str, source: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(rows := envelope.get(key, []), list):
        raise InvalidFile(source, f"`{key}` must be a list")
    return ((f"{source}: {key}[{number}]", row) for number, row in enumerate(rows))


def _split(row: Any, keys: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The known values under their own names, and the others. Nulls are left out."""
    if not isinstance(row, Mapping):
        raise InvalidInput(f"expected an object with keys, not {row!r}")
    known, unknown = {}, {}
    for key, value in row.items():
        if value is None:
            continue
        if name := keys.get(_bare(str(key))):
            known[name] = value
        else:
            unknown[str(key)] = value
    return known, unknown


def _incoming(item: Any, kind: str, place: str, batch: Batch) -> Incoming:
    known, unknown = _split(item, _ITEM)
    fields = {name: value for name, value in known.items() if name in FIELDS} | {"kind": kind}
    fields["evidence"] = [_evidence(evidence) for evidence in as_list(known.get("evidence"))]
    fields["links"] = [*map(_link, as_list(known.get("links"))), {"related": known.get("related")}]
    record = foreign_record(fields, unknown | as_mapping(known.get("extra", {})), batch.masked)
    history = [_event(number, event) for number, event in enumerate(as_list(known.get("history")))]
    if batch.format == "lorebook":
        return Incoming(record, history, place)
    memory_type(as_text(known.get("type", "")))  # Refuses a missing or unknown type.
    if record.status == "potentially_stale" and record.evidence:
        record = replace(record, status="active")  # The evidence decides, each time it is read.
    updated = time_of(known.get("updated"))
    if not any(event.action == "create" for event in history):
        history.append(Event("create", at=record.created or updated or now()))
    incoming = Incoming(record, history, place)
    incoming.dated(updated)
    return incoming


def _evidence(item: Any) -> Any:
    if isinstance(item, str):
        return item
    known, unknown = _split(item, _EVIDENCE)
    return unknown | as_mapping(known.pop("extra", {})) | known


def _link(link: Any) -> Any:
    return {as_text(link.get("kind", "")): link["to"]} if isinstance(link, dict) and "to" in link else link


def _event(number: int, data: Any) -> Event:
    try:
        if not isinstance(data, dict):
            raise InvalidInput("expected an object with `at` and `action`")
        json.dumps(data, allow_nan=False, ensure_ascii=False).encode()  # Refuses what a history file cannot hold.
        return Event.from_data(data)
    except (InvalidInput, ValueError, TypeError) as error:
        raise InvalidInput(f"history[{number}]: {error}") from None


def _ids(row: dict[str, Any], *keys: str) -> list[str]:
    if missing := [key for key in keys if not row.get(key)]:
        raise InvalidInput(f"`{missing[0]}` is missing")
    return [as_text(row[key]).strip().lower() for key in keys]


def _relate(by_id: dict[str, Incoming], relation: dict[str, Any]) -> None:
    start, end, kind = _ids(relation, "from_id", "to_id", "kind")
    if start in by_id:
        by_id[start].link(end, as_word(kind))
    if kind == "supersedes" and end in by_id:
        by_id[end].link(start, "superseded_by")


def _resolve(by_id: dict[str, Incoming], conflict: dict[str, Any]) -> None:
    """totem's resolution changes neither item, so it keeps both. An open conflict follows from the items anyway."""
    if not (conflict.get("resolution") or conflict.get("resolved_at")):
        return
    sides = [by_id[key] for key in _ids(conflict, "item_a", "item_b") if key in by_id]
    if len(sides) == 2:
        one, other = (side.record for side in sides)
        text, condition = (as_text(conflict.get(key, "")) for key in ("resolution", "condition"))
        rule = "title" if one.title == other.title else "evidence"
        event = resolution_event(one, other, text, rule=rule, condition=condition)
        for side in sides:
            side.history.append(replace(event, at=time_of(conflict.get("resolved_at")) or event.at))


def read_totem_db(path: Path) -> Batch:
    tables = read_tables(path.resolve())
    histories = defaultdict(list)
    for row in tables["memory_history"]:
        histories[row.get("item_id")].append(_logged_event(row))
    items = []
    for number, row in enumerate(tables["memory_items"]):
        with reading(f"{path}: items[{number}]"):
            items.append(_item(row) | {"history": histories[row.get("id")]})
    data = {"items": items, "relations": tables["memory_relations"], "conflicts": tables["conflicts"]}
    batch = read_export(data, str(path))
    batch.personal = path.absolute().parts[-4:] == _USER_DATABASE
    return batch


def _item(row: dict[str, Any]) -> dict[str, Any]:
    item = {_RENAMED.get(column, column): value for column, value in row.items() if column != "statement_normalized"}
    for column in _JSON_COLUMNS:
        try:
            item[column] = json.loads(item.get(column) or "null")
        except (ValueError, TypeError) as error:
            raise InvalidInput(f"the column {column} of {row.get('id')} does not hold JSON ({error})") from None
    return item


def _logged_event(row: dict[str, Any]) -> dict[str, Any]:
    """totem notes old and new values as display text, so they are kept as data and cannot be undone."""
    rest = {column: value for column, value in row.items() if value is not None and column not in ("id", "item_id")}
    action = rest.pop("event", "updated")
    said = {"at": rest.pop("timestamp", None), "reason": rest.pop("reason", ""), "agent": rest.pop("actor", "")}
    return {"action": _ACTIONS.get(action, action), **said, "data": rest}
