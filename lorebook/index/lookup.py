"""Finding an entry by the id or the location that a search printed."""

import re
from typing import NamedTuple

from lorebook.index.database import Database

_LOCATION = re.compile(r"(.+?):(\d{1,9})(?:-\d+)?")
_SELECT = """SELECT e.key, e.kind, f.path, e.line, e.time, t.title, t.context, t.body, t.tags
    FROM entries e JOIN files f ON f.id = e.file JOIN texts t ON t.entry = e.id WHERE"""
_IN_FILE = "f.is_record IN (0, 1) AND f.path = ?"


class Found(NamedTuple):
    key: str
    kind: str
    path: str
    line: int
    time: float | None
    title: str
    context: str
    body: str
    tags: str


def entries_named(db: Database, name: str) -> list[Found]:
    """The entries with this id; else the one at this `path:line` or in this record file; else a commit by prefix."""
    rows = db.rows(f"{_SELECT} e.key = ? LIMIT 10", name) or db.rows(f"{_SELECT} f.is_record = 1 AND f.path = ?", name)
    if not rows and (place := _LOCATION.fullmatch(name)):
        rows = db.rows(f"{_SELECT} {_IN_FILE} AND e.line <= ? ORDER BY e.line DESC LIMIT 1", place[1], int(place[2]))
    if not rows and re.fullmatch("[0-9a-f]{7,64}", name):
        rows = db.rows(f"{_SELECT} e.key BETWEEN ?1 AND ?1 || 'g' AND e.kind = 'commit' LIMIT 10", name)
    return [Found(*row) for row in rows]
