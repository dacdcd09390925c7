"""Storing, showing, changing and listing records, and resolving conflicts."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lorebook.answer import Result
from lorebook.errors import InvalidInput
from lorebook.memory.types import TYPES
from lorebook.model.values import as_names, as_word
from lorebook.operations.operation import FLAG, INTEGER, LOCAL, NUMBER, REQUIRED_TEXT, TEXT, TEXTS, Argument, Table

if TYPE_CHECKING:
    from lorebook.book import Lorebook

TABLE = Table()


@TABLE.declare(
    "remember",
    "Store one fact that a later agent would have to find out again.",
    {
        "type": Argument(str, choices=list(TYPES)),
        "statement": Argument(str, "A sentence or two", required=True),
        "title": TEXT,
        "details": TEXT,
        "tags": Argument(list[str], "task:NAME marks unfinished work, cmd:NAME a command's outcome"),
        "evidence": Argument(list[str], "a.py:10-24 or a.py::name; stale once it changes"),
        "files": TEXTS,
        "expires": Argument(str, "A date, or like 3d"),
        "metadata": Argument(dict, "Give a decision its rationale", keys={"rationale": "string"}),
        "importance": Argument(float, "0 to 1"),
        "confidence": NUMBER,
        "scope": TEXT,
        "links": Argument(list[str], "id or kind:id"),
        "supersedes": Argument(str, "id"),
        "topics": TEXTS,
        "event_at": TEXT,
        "cites": Argument(str, "A conversation hit's id"),
        "user": Argument(bool, "For all of the user's projects", reaches="user store"),
    },
    route="POST /api/records",
    returns="The new memory's `id`, with `warnings` and `conflicts`",
)
def remember(book: Lorebook, type: str = "note", **fields: Any) -> Result:
    return book.remember(type, **fields)


@TABLE.declare(
    "get",
    "Show a record, doc section or commit by id. Before editing, give a path, path:lines or symbol: "
    "its memories, commits, tests, users.",
    {"id": REQUIRED_TEXT},
    read_only=True,
    route="GET /api/records/{id:path}",
    returns="A memory, task, conflict, section or commit in full",
)
def get(book: Lorebook, id: str, check: bool = True) -> Result:
    return book.get(id, check=check)


@TABLE.declare(
    "update",
    "Edit a memory or task. `status` can delete, restore or supersede a memory, and block, unblock, release, "
    "cancel, reopen or review (send to review) a task. Delete and block need a reason.",
    {
        "id": REQUIRED_TEXT,
        "status": TEXT,
        "reason": TEXT,
        "by": Argument(str, "Replacement's id"),
        "confirm": Argument(bool, "A stale memory holds for today's code"),
        **dict.fromkeys(("title", "statement", "details", "expires"), TEXT),
        **dict.fromkeys(("tags", "evidence", "links"), TEXTS),
        "metadata": Argument(dict, "Merged. Bug state: open>confirmed>fixed>verified", keys={"state": "string"}),
        "importance": NUMBER,
        "note": Argument(str, "Task progress"),
        "agent": Argument(str, "Your unique name, when you take a task over", listed=False),
        "priority": TEXT,
        **dict.fromkeys(("criteria", "files", "depends_on"), TEXTS),
        "clear": Argument(list[str], "Fields to empty"),
        "local": LOCAL,
    },
    route="PATCH /api/records/{id:path}",
    returns="The record, and the fields that `changed`",
)
def update(book: Lorebook, id: str, **fields: Any) -> Result:
    return book.update(id, **fields)


@TABLE.declare(
    "list",
    "List memories (newest first), tasks or open conflicts.",
    {
        "kind": Argument(str, choices=["memory", "task", "conflict"]),
        "status": Argument(str, "Such as potentially_stale, deleted, pending"),
        "types": TEXTS,
        "tags": TEXTS,
        "tag_prefix": Argument(str, "task: or cmd:"),
        "board": TEXT,
        "limit": INTEGER,
    },
    read_only=True,
    route="GET /api/records",
    returns="A list of memories, tasks or conflicts; 50 by default",
    presets={"mcp": {"limit": 20}},
)
def list_records(book: Lorebook, status: Any = None, **filters: Any) -> Result:
    return book.list(statuses=status, **filters)


@TABLE.declare(
    "resolve",
    "Settle a conflict: keep one memory, which supersedes the other, or both.",
    {"id": REQUIRED_TEXT, "keep": Argument(str, "A memory's id, or both"), "reason": TEXT, "undo": FLAG},
    route="POST /api/conflicts/{id}",
    returns="The conflict, resolved or reopened",
)
def resolve(book: Lorebook, id: str, **verdict: Any) -> Result:
    return book.resolve(id, **verdict)


_QUEUE = {"kinds": Argument(list[str], "Only cases of these kinds"), "limit": INTEGER}


@TABLE.declare(
    "review",
    "List outdated memories, or judge `id`: the first three verdicts compare it with `other`.",
    {
        "id": TEXT,
        "verdict": Argument(str, choices=["replaces", "same", "both", "holds", "ended", "undo"], only_looks=[""]),
        "other": TEXTS,
        "reason": Argument(str, "Why, for the history", listed=False),
        "kinds": replace(_QUEUE["kinds"], listed=False),
        "limit": Argument(int, "The most cases to list", listed=False),
    },
    route="POST /api/review",
    returns="The `memories` that the verdict changed, or what was `undone`",
)
def review(
    book: Lorebook, id: str | None = None, verdict: str | None = None, other: Any = None, reason: str = "", **queue: Any
) -> Result:
    if not (id or verdict or other):
        return book.review.queue(**queue)
    if not (id and verdict):
        raise InvalidInput("give a memory's id and a verdict: replaces, same, both, holds, ended or undo")
    if as_word(verdict) != "undo":
        return book.review.settle(id, verdict, other, reason)
    if len(others := as_names(other)) > 1:
        raise InvalidInput("verdicts are undone one at a time; name one other memory at most")
    return book.review.undo(id, others[0] if others else None, reason)


@TABLE.declare(
    "review_queue",
    "List memories that may be outdated.",
    _QUEUE,
    read_only=True,
    tool=False,
    route="GET /api/review",
    returns="The first `cases` to review, and the `counts` of each kind",
)
def review_queue(book: Lorebook, **queue: Any) -> Result:
    return book.review.queue(**queue)
