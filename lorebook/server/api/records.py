"""Records and conflicts, in the JSON of the command line."""

from typing import Any

from lorebook.book import Lorebook
from lorebook.records import reading, writing
from lorebook.server.api.endpoint import like_tool


def list_records(book: Lorebook, status: str | None = None, **filters: Any) -> Any:
    return reading.listing(book, statuses=status, **filters).data


def resolve(book: Lorebook, id: str, keep: str | None = None, reason: str = "", undo: bool = False) -> Any:
    return writing.resolve(book, id, keep, reason, undo=undo).data


ENDPOINTS = [
    like_tool("GET /api/records", "list", list_records),
    like_tool("POST /api/records", "remember", lambda book, **fields: writing.remember(book, **fields).data),
    like_tool("GET /api/records/{id:path}", "get", lambda book, id: reading.show(book, id).data),
    like_tool("PATCH /api/records/{id:path}", "update", lambda book, id, **new: writing.update(book, id, **new).data),
    like_tool("POST /api/conflicts/{id}", "resolve", resolve),
]
