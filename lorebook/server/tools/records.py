"""The tools that store, show, change and list records, and resolve conflicts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lorebook.memory.types import TYPES, Field
from lorebook.server.tool import Tool, param

if TYPE_CHECKING:
    from lorebook import Lorebook


def remember(book: Lorebook, **fields: Any) -> str:
    from lorebook.records import writing

    return writing.remember(book, **fields).text


def get(book: Lorebook, id: str) -> str:
    from lorebook.records import reading

    return reading.show(book, id).text


def update(book: Lorebook, id: str, **fields: Any) -> str:
    from lorebook.records import writing

    return writing.update(book, id, **fields).text


def list_records(book: Lorebook, status: str | None = None, limit: int = 20, **filters: Any) -> str:
    from lorebook.records import reading

    return reading.listing(book, statuses=status, limit=limit, **filters).text


def resolve(book: Lorebook, id: str, keep: str | None = None, reason: str = "", undo: bool = False) -> str:
    from lorebook.records import writing

    return writing.resolve(book, id, keep, reason, undo=undo).text


def _hint(field: Field) -> str:
    shape = "|".join(field.choices) or {"flag": "bool", "objects": "list"}.get(field.kind)
    return f"{field.parameter}({shape})" if shape else field.parameter


_NEEDED = "; ".join(f"{t.name}: {', '.join(map(_hint, t.required))}" for t in TYPES.values() if t.required)

TOOLS = [
    Tool(
        "remember",
        "Store one fact that a later agent would have to find out again. Reports duplicates and conflicts.",
        remember,
        {
            "type": param("string", enum=list(TYPES)),
            "statement": param("string", "The fact, in a sentence or two"),
            "title": param("string"),
            "details": param("string"),
            "tags": param("array", "task:NAME marks unfinished work, cmd:NAME a command's outcome"),
            "evidence": param("array", "Like src/cart.py:10-24; stale once that code changes"),
            "metadata": param("object", f"Give a decision its rationale. Required for {_NEEDED}"),
            "importance": param("number", "0 to 1"),
            "confidence": param("number"),
            "scope": param("string"),
            "links": param("array", "id or kind:id"),
            "supersedes": param("string", "id"),
            "topics": param("array"),
            "event_at": param("string"),
            "user": param("boolean", "Store for all of the user's projects"),
        },
        required=("type", "statement"),
    ),
    Tool(
        "get",
        "Show a memory, task, conflict, doc section or commit in full, by its id or the location that search gave.",
        get,
        {"id": param("string")},
        required=("id",),
        read_only=True,
    ),
    Tool(
        "update",
        "Edit a memory or task. `status` can delete, restore or supersede a memory, and block, unblock, release, "
        "cancel, reopen or review (send to review) a task. Delete and block need a reason.",
        update,
        {
            **dict.fromkeys(("id", "status", "reason"), param("string")),
            "by": param("string", "Replacement's id"),
            "confirm": param("boolean", "A stale memory holds for today's code"),
            **dict.fromkeys(("title", "statement", "details"), param("string")),
            **dict.fromkeys(("tags", "evidence", "links"), param("array")),
            "metadata": param("object", "Merged. Bug state: open>confirmed>fixed>verified"),
            "importance": param("number"),
            "note": param("string", "Task progress"),
            "priority": param("string"),
            **dict.fromkeys(("criteria", "files", "depends_on"), param("array")),
            "clear": param("array", "Fields to empty; an empty value changes nothing"),
        },
        required=("id",),
    ),
    Tool(
        "list",
        "List memories (newest first), tasks or open conflicts.",
        list_records,
        {
            "kind": param("string", enum=["memory", "task", "conflict"]),
            "status": param("string", "Such as potentially_stale, deleted, pending"),
            **dict.fromkeys(("types", "tags"), param("array")),
            "tag_prefix": param("string", "task: or cmd:"),
            "board": param("string"),
            "limit": param("integer"),
        },
        read_only=True,
    ),
    Tool(
        "resolve",
        "Settle a conflict: keep one memory, which supersedes the other, or both.",
        resolve,
        {
            "id": param("string"),
            "keep": param("string", "A memory's id, or both"),
            "reason": param("string"),
            "undo": param("boolean"),
        },
        required=("id",),
    ),
]
