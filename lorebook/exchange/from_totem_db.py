"""Reading a `totem.db`. Unlike totem's export, it has the deleted items and the history."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from lorebook.errors import InvalidInput
from lorebook.exchange.batch import Batch, reading
from lorebook.exchange.from_export import read_export
from lorebook.index.sqlite.totem_db import read_tables

_JSON_COLUMNS = ("tags", "evidence", "related_memory_ids", "metadata")
_RENAMED = {"asserted_by": "assertedBy"}
_ACTIONS = {"created": "create", "updated": "update", "deleted": "delete", "related": "link"}
_USER_DATABASE = (".local", "share", "totem", "totem.db")


def read_totem_db(path: Path) -> Batch:
    tables = read_tables(path.resolve())
    histories = defaultdict(list)
    for row in tables["memory_history"]:
        histories[row.get("item_id")].append(_event(row))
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


def _event(row: dict[str, Any]) -> dict[str, Any]:
    """totem notes old and new values as display text, so they are kept as data and cannot be undone."""
    rest = {column: value for column, value in row.items() if value is not None and column not in ("id", "item_id")}
    action = rest.pop("event", "updated")
    said = {"at": rest.pop("timestamp", None), "reason": rest.pop("reason", ""), "agent": rest.pop("actor", "")}
    return {"action": _ACTIONS.get(action, action), **said, "data": rest}
