"""Looking records up in the index."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from lorebook.index.database import IN_LIST, Database, listed
from lorebook.store.record import RETIRED, Stored
from lorebook.store.record_data import from_checked_data

_ORDERS = {
    "updated": "r.updated DESC",
    "created": "r.created DESC",
    "importance": "r.importance DESC, r.updated DESC",
    "oldest": "r.created",
}
_LAST_CHARACTER = "\U0010ffff"
_KEYS_WITH = "r.id IN (SELECT e.key FROM topics t JOIN entries e ON e.id = t.entry WHERE {})"


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which records. Every condition that is set must hold; within one, any of its values will do."""

    ids: Sequence[str] | None = None
    kind: str = ""
    types: Sequence[str] = ()
    statuses: Sequence[str] = ()
    """Empty means all but `deleted`."""
    boards: Sequence[str] = ()
    scopes: Sequence[str] = ()
    origins: Sequence[str] = ()
    """`project`, `user`, `worktree` or `worktree:<branch>`."""
    handle: str = ""
    tags: Sequence[str] = ()
    tag_prefix: str = ""
    topics: Sequence[str] = ()
    """Tags, topics or `file:<path>`. Retired records have none."""
    linked_to: Sequence[str] = ()
    """Records with a link to one of these ids. Retired records have none."""
    with_evidence: bool = False
    min_importance: float = 0
    metadata: Sequence[tuple[str, Sequence[Any]]] = ()
    """Pairs of a metadata key and the values that it may have."""
    order: str = "updated"
    limit: int | None = None


def select_records(db: Database, root: Path, selection: Selection) -> list[tuple[Stored, int]]:
    """Each record with the signature that its file had."""
    where, values = _conditions(selection)
    order = f"ORDER BY {_ORDERS[selection.order]}, r.id"
    sql = f"""SELECT r.data, r.origin, f.source, f.path, r.updated, f.signature
        FROM records r CROSS JOIN files f ON f.id = r.file
        WHERE r.rowid IN (SELECT rowid FROM records r WHERE {where} {order} LIMIT ?) {order}"""
    rows = db.rows(sql, *values, -1 if selection.limit is None else min(selection.limit, 2**31))
    stores = {store: Path(store) for store in {row[2] for row in rows}}
    return [
        (Stored(from_checked_data(json.loads(data)), origin, stores[store], root / path, _time(updated)), signature)
        for data, origin, store, path, updated, signature in rows
    ]


def count_records(db: Database, selection: Selection, by: Sequence[str]) -> list[tuple[Any, ...]]:
    """Rows of the `by` columns (kind, type, status, board, scope, origin) and a count."""
    where, values = _conditions(selection)
    columns = "".join(f"r.{column}, " for column in by)
    grouping = f"GROUP BY {columns.removesuffix(', ')}" if by else ""
    return db.rows(f"SELECT {columns}count(*) FROM records r WHERE {where} {grouping}", *values)


def ids_starting(db: Database, prefix: str) -> list[str]:
    return db.column("SELECT id FROM records WHERE id BETWEEN ? AND ? LIMIT 10", prefix, prefix + _LAST_CHARACTER)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def origin_condition(column: str) -> str:
    """`worktree` stands for every `worktree:<branch>`. Binds one list."""
    return f"EXISTS (SELECT 1 FROM json_each(?) WHERE instr({column} || ':', value || ':') = 1)"


def _conditions(s: Selection) -> tuple[str, list[Any]]:
    where: list[str] = []
    values: list[Any] = []

    def require(condition: str, *bound: Any) -> None:
        where.append(condition)
        values.extend(bound)

    if s.ids is not None:
        require(f"r.id {IN_LIST}", listed(s.ids))
    # `+` keeps SQLite off the broad indexes when there is a narrow one to use.
    broad = "+r" if s.ids is not None or s.handle or s.topics or s.linked_to or (s.limit and not s.types) else "r"
    kinds = [s.kind] if s.kind else []
    for column, wanted in (
        ("kind", kinds),
        ("type", s.types),
        ("status", s.statuses),
        ("board", s.boards),
        ("scope", s.scopes),
    ):
        if wanted:
            require(f"{broad}.{column} {IN_LIST}", listed(wanted))
    if not s.statuses:
        require("r.status != 'deleted'")
    if s.origins:
        require(origin_condition("r.origin"), listed(s.origins))
    if s.handle:
        require("r.handle = ? AND r.handle != ''", s.handle)
    has_tag = "EXISTS (SELECT 1 FROM json_each(r.data, '$.tags') t WHERE t.value {})"
    if s.tags:
        require(has_tag.format(IN_LIST), listed(s.tags))
    if s.tag_prefix:
        require(has_tag.format("BETWEEN ? AND ?"), s.tag_prefix, s.tag_prefix + _LAST_CHARACTER)
    if topics := s.topics or (s.tags if s.statuses and not set(s.statuses) & set(RETIRED) else ()):
        require(_KEYS_WITH.format(f"t.topic {IN_LIST}"), listed(topics))
    if s.linked_to:
        sql = f"r.id IN (SELECT e.key FROM links l JOIN entries e ON e.id = l.entry WHERE l.target {IN_LIST})"
        require(sql, listed(s.linked_to))
    if s.with_evidence:
        require("r.has_evidence")
    if s.min_importance:
        require("r.importance >= ?", s.min_importance)
    for key, allowed in s.metadata:
        require(f"r.data ->> ? {IN_LIST}", f"$.metadata.{key}", listed(allowed))
    return " AND ".join(where) or "1", values
