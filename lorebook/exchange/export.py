"""A store as one JSON document: totem's envelope and item keys, with all that they leave out."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lorebook.board.boards import Boards
from lorebook.board.state import BoardState
from lorebook.memory.conflicts import Conflicts
from lorebook.memory.results import TOTEM_SCHEMA, portable_json
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record import Stored
from lorebook.text.dates import now
from lorebook.view import View

FORMAT_KEY, FORMAT = "lorebook_format", 1
_TOTEM_RELATIONS = ("supersedes", "contradicts", "invalidates", "derived_from", "verified_by", "refines", "depends_on")


def export_store(view: View) -> dict[str, Any]:
    project, conflicts = view.project, Conflicts(view.views)
    found = view.select(Filter(statuses=EVERY_STATUS, origins=[project.origin.name, "worktree"]), "oldest")
    ids = {stored.record.id for stored in found}
    items = [_item(view, stored) for stored in found if stored.record.kind == "memory"]
    tasks = BoardState(view).tasks([stored for stored in found if stored.record.kind == "task"])
    disputes = sorted((*conflicts.open(), *conflicts.resolved()), key=lambda conflict: conflict.id)
    unread = [p for p in view.problems() if p.is_record and (project.root / p.path).is_relative_to(project.store)]
    return {
        "format_version": 1,
        "schema_version": TOTEM_SCHEMA,
        FORMAT_KEY: FORMAT,
        "exported_at": now().isoformat(),
        "items": items,
        "conflicts": [c.to_json() for c in disputes if {c.newer.record.id, c.older.record.id} <= ids],
        "relations": list(_relations(items)),
        "tasks": [_item(view, replace(task.stored, record=task.record)) for task in tasks],
        "boards": [
            {"name": name, "description": text} for name, text in sorted(Boards(view.views).descriptions().items())
        ],
        "warnings": [f"Not exported: {problem}" for problem in unread],
    }


def _item(view: View, stored: Stored) -> dict[str, Any]:
    record, item = stored.record, portable_json(stored)
    for evidence, shown in zip(record.evidence, item["evidence"], strict=True):
        shown |= {"extra": evidence.extra} if evidence.extra else {}
    optional = {
        "priority": record.priority,
        "criteria": list(record.criteria),
        "constraints": list(record.constraints),
        "extra": record.extra,
    }
    history = [event.to_data() for event in view.history(stored)]
    return item | {key: value for key, value in optional.items() if value} | {"history": history}


def _relations(items: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Those links that totem knows, in its form."""
    ids = {item["id"] for item in items}
    for item in items:
        for link in item["links"]:
            if link["kind"] in _TOTEM_RELATIONS and link["to"] in ids:
                ends = {"from_id": item["id"], "to_id": link["to"], "kind": link["kind"]}
                key = uuid.uuid5(uuid.NAMESPACE_URL, " ".join(ends.values()))
                yield {"id": str(key), **ends, "created_at": item["createdAt"]}
