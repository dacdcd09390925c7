"""A filter as an SQL condition: on `records r`, or on `entries e`. The caller adds the one on their repository."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from lorebook.index.postgres.session import clipped, integers
from lorebook.model.entry import CARD, FILE_TOPIC
from lorebook.model.filter import Filter
from lorebook.store.files import digest

_LAST = "\U0010ffff"
_TOPICS = "SELECT t.entry FROM topics t WHERE t.repository = ANY(%s::int[])"


@dataclass(frozen=True)
class Condition:
    sql: str = ""
    values: tuple[Any, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.sql)

    def __str__(self) -> str:
        return self.sql or "true"

    def also(self, sql: str, *values: Any) -> "Condition":
        return Condition(" AND ".join(filter(None, (self.sql, sql))), (*self.values, *values))


def fact(key: str, value: Any) -> str:
    """A key of a record's metadata with its value, in the form in which the two are compared."""
    return json.dumps([key, value])


def on_records(wanted: Filter, repositories: str) -> Condition:
    where = _shared(_of_records(wanted), wanted, "r", "r.id")
    if wanted.ids is not None:
        where = where.also("r.id = ANY(%s::text[])", list(wanted.ids))
    if entries := _of_entries(wanted, repositories):
        where = where.also(f"EXISTS (SELECT FROM entries e WHERE e.unit = r.unit AND {entries})", *entries.values)
    if wanted.tags:
        where = where.also("r.tags && %s::text[]", list(wanted.tags))
    if not wanted.statuses:
        where = where.also("r.status != 'deleted'")
    return where.also(_origin_is("r.origin"), list(wanted.origins)) if wanted.origins else where


def on_entries(wanted: Filter, repositories: str, *, cards: bool = False) -> Condition:
    """Without `cards`, only a filter that names their kind lets them pass."""
    where = _shared(_of_entries(wanted, repositories), wanted, "e", "e.key")
    if wanted.ids is not None:
        where = where.also("e.name = ANY(%s::bigint[])", integers(map(digest, wanted.ids)))
    if wanted.tags:
        tagged = f"e.id IN ({_TOPICS} AND t.is_tag AND t.topic = ANY(%s::text[]))"
        where = where.also(tagged, repositories, list(map(clipped, wanted.tags)))
    if not (wanted.kinds or cards):
        where = where.also(f"e.kind != '{CARD}'")
    if wanted.origins:
        named = _origin_is("'source:' || u.source")
        own = f"u.id = e.unit AND ({_origin_is('u.origin')} OR NOT u.is_record AND {named})"
        where = where.also(f"EXISTS (SELECT FROM units u WHERE {own})", list(wanted.origins), list(wanted.origins))
    if records := _of_records(wanted):
        where = where.also(f"EXISTS (SELECT FROM records r WHERE r.unit = e.unit AND {records})", *records.values)
    return where


def _shared(where: Condition, wanted: Filter, table: str, key: str) -> Condition:
    """The conditions on columns that records and entries both have."""
    if wanted.id_prefix:
        where = where.also(f"{key} BETWEEN %s AND %s", wanted.id_prefix, wanted.id_prefix + _LAST)
    columns = {"kind": wanted.kinds, "type": wanted.types, "status": wanted.statuses, "board": wanted.boards}
    for column, values in columns.items():
        where = where.also(f"{table}.{column} = ANY(%s::text[])", list(values)) if values else where
    return where


def _of_entries(wanted: Filter, repositories: str) -> Condition:
    where = Condition()
    anchored = f"{_TOPICS} AND t.topic BETWEEN %s AND %s AND t.topic LIKE ANY(%s::text[])"
    if wanted.topics:
        sql = f"e.id IN ({_TOPICS} AND t.topic = ANY(%s::text[]))"
        where = where.also(sql, repositories, list(map(clipped, wanted.topics)))
    if wanted.files:
        where = where.also(f"e.id IN ({anchored})", repositories, *_file_topics(wanted.files))
    if wanted.paths:
        inside = """SELECT i.id FROM units u JOIN entries i ON i.unit = u.id
            WHERE u.repository = ANY(%s::int[]) AND u.path LIKE ANY(%s::text[])"""
        values = repositories, list(map(_like, _globs(wanted.paths))), repositories, *_file_topics(wanted.paths)
        where = where.also(f"e.id IN ({inside} UNION ALL {anchored})", *values)
    if wanted.linked_to:
        sql = "e.id IN (SELECT l.entry FROM links l WHERE l.target = ANY(%s::bigint[]))"
        where = where.also(sql, integers(map(digest, wanted.linked_to)))
    if wanted.since:
        where = where.also("e.clock >= %s", wanted.since.timestamp())
    return where.also("e.clock <= %s", wanted.until.timestamp()) if wanted.until else where


def _of_records(wanted: Filter) -> Condition:
    where = Condition()
    for value, sql in (
        (wanted.handle, "r.handle = %s"),
        (list(wanted.scopes), "r.scope = ANY(%s::text[])"),
        (wanted.tag_prefix, "EXISTS (SELECT FROM unnest(r.tags) tag WHERE starts_with(tag, %s))"),
        (wanted.with_evidence, "r.has_evidence = %s"),
        (wanted.edited, "(r.updated > r.created) = %s"),
        (wanted.with_markup, "r.has_markup = %s"),
        (wanted.ends_by, "r.ends <= %s"),
        (wanted.min_importance, "r.importance >= %s"),
    ):
        where = where.also(sql, value) if value else where
    for key, allowed in wanted.metadata:
        where = where.also("r.facts && %s::text[]", [fact(key, value) for value in allowed])
    return where


def _origin_is(column: str) -> str:
    """`worktree` stands for every `worktree:<branch>`. Binds one list."""
    return f"EXISTS (SELECT FROM unnest(%s::text[]) given WHERE starts_with({column} || ':', given || ':'))"


def _globs(paths: Iterable[str]) -> list[str]:
    """For each path, a glob for it and one for what is in it. `*` crosses folders."""
    names = [path.rstrip("/").replace("**/", "*") for path in paths]
    return [glob for name in names for glob in (["*"] if name == "." else [name, f"{name}/*"])]


def _like(glob: str) -> str:
    return re.sub(r"[\\%_]", r"\\\g<0>", glob).replace("*", "%").replace("?", "_")


def _file_topics(paths: Iterable[str]) -> tuple[str, str, list[str]]:
    """The first and the last topic that the paths can match, and their patterns."""
    globs = [FILE_TOPIC + glob for glob in _globs(paths)]
    starts = [re.split(r"[*?]", glob)[0] for glob in globs]
    return min(starts), max(start + _LAST for start in starts), list(map(_like, globs))
