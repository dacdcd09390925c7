"""Filters: which entries a search may return. They apply before any top-k."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lorebook.index.database import IN_LIST, Database, listed
from lorebook.index.entries import FILE_TOPIC
from lorebook.index.records import origin_condition


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Every filter that is set must hold; within one, any of its values will do."""

    kinds: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    statuses: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    boards: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    """Files, folders or globs that an entry lies in or is anchored to."""
    since: datetime | None = None
    until: datetime | None = None


def matching_entries(db: Database, filters: Filters) -> list[int] | None:
    """The entries that pass every filter but those on kinds and dates; None if there is no such filter."""
    where: list[str] = []
    values: list[Any] = []
    columns = {"type": filters.types, "status": filters.statuses, "board": filters.boards}
    for column, wanted in columns.items():
        if wanted:
            where.append(f"{column} {IN_LIST}")
            values.append(listed(wanted))
    if filters.tags:
        where.append(f"id IN (SELECT entry FROM topics WHERE is_tag AND topic {IN_LIST})")
        values.append(listed(filters.tags))
    if filters.origins:
        source = origin_condition("'source:' || source")
        where.append(f"file IN (SELECT id FROM files WHERE {origin_condition('origin')} OR NOT is_record AND {source})")
        values += [listed(filters.origins)] * 2
    if filters.paths:
        in_files = "SELECT files.id FROM files, json_each(?) WHERE files.path GLOB value"
        where.append(f"(file IN ({in_files}) OR id {IN_LIST})")
        values += [listed(_globs(filters.paths)), listed(anchored_entries(db, filters.paths))]
    return db.column(f"SELECT id FROM entries WHERE {' AND '.join(where)}", *values) if where else None


def anchored_entries(db: Database, paths: tuple[str, ...]) -> list[int]:
    """Entries that name one of these files, or a file in one of these folders."""
    sql = "SELECT entry FROM topics WHERE topic GLOB ?"
    return sorted({entry for glob in _globs(paths) for entry in db.column(sql, FILE_TOPIC + glob)})


def _globs(paths: tuple[str, ...]) -> list[str]:
    # Brackets are part of real names (`app/[id]/page.tsx`), and `*` already crosses folders.
    globs = [path.rstrip("/").replace("[", "[[]").replace("**/", "*") for path in paths]
    return [glob for path in globs for glob in (["*"] if path == "." else [path, f"{path}/*"])]
