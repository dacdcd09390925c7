"""A filter as an SQL condition: on `records r`, or on `entries e`."""

from collections.abc import Iterable
from typing import Any

from lorebook.index.sqlite.database import IN_LIST, listed
from lorebook.index.sqlite.schema import HAS_MARKUP
from lorebook.model.entry import CARD, FILE_TOPIC
from lorebook.model.filter import Filter
from lorebook.model.record import RETIRED

_LAST = "\U0010ffff"
_HAS_TAG = "EXISTS (SELECT 1 FROM json_each(r.data, '$.tags') t WHERE t.value {})"
_ANCHORED = "SELECT entry FROM json_each(?) g CROSS JOIN topics ON topic BETWEEN g.value ->> 0 AND g.value ->> 1 \
    AND topic GLOB g.value ->> 2"


class Condition:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self.values: list[Any] = []

    def __bool__(self) -> bool:
        return bool(self._parts)

    def __str__(self) -> str:
        return " AND ".join(self._parts) or "1"

    def require(self, sql: str, *values: Any) -> None:
        self._parts.append(sql)
        self.values += values


def on_records(wanted: Filter, *, limited: bool = False) -> Condition:
    """`limited` says that only the first few in some order are read, so that order's index is the one to use."""
    where = Condition()
    # Only live records have topics, which are quicker to look up than the tags in the record's data.
    by_topic = bool(wanted.statuses) and not set(wanted.statuses) & set(RETIRED)
    if entries := _of_entries(wanted, tags=by_topic):
        where.require(f"r.id IN (SELECT key FROM entries e WHERE {entries})", *entries.values)
    if wanted.tags and not by_topic:
        where.require(_HAS_TAG.format(IN_LIST), listed(wanted.tags))
    # `+` keeps SQLite off the broad indexes when there is a narrow one to use.
    narrow = entries or wanted.ids is not None or wanted.id_prefix or wanted.handle or wanted.with_markup
    _require_shared(where, wanted, "r.id", "+r" if narrow or (limited and not wanted.types) else "r")
    if not wanted.statuses:
        where.require("r.status != 'deleted'")
    if wanted.origins:
        where.require(_origin_is("r.origin"), listed(wanted.origins))
    if own := _of_records(wanted):
        where.require(str(own), *own.values)
    return where


def on_entries(wanted: Filter) -> Condition:
    where = _of_entries(wanted, tags=True)
    _require_shared(where, wanted, "e.key", "e")
    if not wanted.kinds:
        where.require("e.kind != ?", CARD)
    if wanted.origins:
        named = _origin_is("'source:' || source")
        units = f"SELECT id FROM units WHERE {_origin_is('origin')} OR NOT is_record AND {named}"
        where.require(f"e.unit IN ({units})", listed(wanted.origins), listed(wanted.origins))
    if records := _of_records(wanted):
        where.require(f"e.unit IN (SELECT unit FROM records r WHERE {records})", *records.values)
    return where


def _require_shared(where: Condition, wanted: Filter, key: str, table: str) -> None:
    """The conditions on columns that records and entries both have."""
    if wanted.ids is not None:
        where.require(f"{key} {IN_LIST}", listed(wanted.ids))
    if wanted.id_prefix:
        where.require(f"{key} BETWEEN ? AND ?", wanted.id_prefix, wanted.id_prefix + _LAST)
    columns = {"kind": wanted.kinds, "type": wanted.types, "status": wanted.statuses, "board": wanted.boards}
    for column, values in columns.items():
        if len(values) == 1:  # Then an index can also give the order.
            where.require(f"{table}.{column} = ?", *values)
        elif values:
            where.require(f"{table}.{column} {IN_LIST}", listed(values))


def _of_entries(wanted: Filter, *, tags: bool) -> Condition:
    where = Condition()
    if tags and wanted.tags:
        where.require(f"e.id IN (SELECT entry FROM topics WHERE is_tag AND topic {IN_LIST})", listed(wanted.tags))
    if wanted.topics:
        where.require(f"e.id IN (SELECT entry FROM topics WHERE topic {IN_LIST})", listed(wanted.topics))
    if wanted.files:
        where.require(f"e.id IN ({_ANCHORED})", _ranges(wanted.files, FILE_TOPIC))
    if wanted.paths:
        units = "SELECT units.id FROM units, json_each(?) WHERE units.path GLOB value ->> 2"
        values = _ranges(wanted.paths, ""), _ranges(wanted.paths, FILE_TOPIC)
        where.require(f"(e.unit IN ({units}) OR e.id IN ({_ANCHORED}))", *values)
    if wanted.linked_to:
        where.require(f"e.id IN (SELECT entry FROM links WHERE target {IN_LIST})", listed(wanted.linked_to))
    if wanted.since:
        where.require("e.time NOTNULL AND clock_seconds(e.time) >= ?", wanted.since.timestamp())
    if wanted.until:
        where.require("e.time NOTNULL AND clock_seconds(e.time) <= ?", wanted.until.timestamp())
    return where


def _of_records(wanted: Filter) -> Condition:
    where = Condition()
    if wanted.handle:
        where.require("r.handle = ? AND r.handle != ''", wanted.handle)
    if wanted.scopes:
        where.require(f"r.scope {IN_LIST}", listed(wanted.scopes))
    if wanted.tag_prefix:
        where.require(_HAS_TAG.format("BETWEEN ? AND ?"), wanted.tag_prefix, wanted.tag_prefix + _LAST)
    if wanted.with_evidence:
        where.require("r.has_evidence")
    if wanted.edited:
        where.require("r.updated > r.created")
    if wanted.with_markup:
        where.require(f"r.id IN (SELECT id FROM records INDEXED BY records_with_markup WHERE {HAS_MARKUP})")
    if wanted.ends_by:
        where.require("r.ends <= ?", wanted.ends_by)
    if wanted.min_importance:
        where.require("r.importance >= ?", wanted.min_importance)
    for key, allowed in wanted.metadata:
        where.require(f"r.data ->> ? {IN_LIST}", f"$.metadata.{key}", listed(allowed))
    return where


def _origin_is(column: str) -> str:
    """`worktree` stands for every `worktree:<branch>`. Binds one list."""
    return f"EXISTS (SELECT 1 FROM json_each(?) WHERE instr({column} || ':', value || ':') = 1)"


def _ranges(paths: Iterable[str], prefix: str) -> str:
    """For each path, a glob for it and one for what is in it, each after the range of names that it can match."""
    # Brackets are part of real names (`app/[id]/page.tsx`), and `*` already crosses folders.
    names = [path.rstrip("/").replace("**/", "*") for path in paths]
    globs = [prefix + glob for name in names for glob in (["*"] if name == "." else [name, f"{name}/*"])]
    starts = [glob.partition("*")[0].partition("?")[0] for glob in globs]
    return listed([start, start + _LAST, glob.replace("[", "[[]")] for start, glob in zip(starts, globs, strict=True))
