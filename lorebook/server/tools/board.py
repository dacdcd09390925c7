"""The tools for tasks. `get`, `list` and `update` serve tasks as well."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lorebook.server.tool import Tool, param
from lorebook.server.tools.context import CALLS

if TYPE_CHECKING:
    from lorebook import Lorebook


def status(book: Lorebook, board: str | None = None, all: bool = False) -> str:
    return (book.all_projects.status() if all else book.tasks.status(board)).text()


def add_task(book: Lorebook, title: str, **fields: Any) -> str:
    return book.tasks.add(title, **fields).text()


def ingest_plan(book: Lorebook, **options: Any) -> str:
    return book.tasks.ingest(**options).text()


def next_task(book: Lorebook, **options: Any) -> str:
    return book.packages.next(calls=CALLS, **options).text


def finish_task(book: Lorebook, id: str, **report: Any) -> str:
    return book.tasks.finish(id, **report).text()


_TEXT, _LIST, _FLAG = param("string"), param("array"), param("boolean")
TOOLS = [
    Tool(
        "status",
        "Call first to resume work: tasks under way, recent progress and decisions, conflicts, stale memories "
        "and the next task.",
        status,
        {"board": param("string", "Default: all"), "all": param("boolean", "Every project")},
        read_only=True,
    ),
    Tool(
        "add_task",
        "Add a task to a board. Most projects need no board name.",
        add_task,
        {
            "title": _TEXT,
            "notes": _TEXT,
            "criteria": param("array", "What must hold when it is done"),
            "constraints": _LIST,
            "files": _LIST,
            "depends_on": param("array", "Ids, or handles such as item-001"),
            "priority": param("string", "critical, high, medium, low"),
            "type": param("string", "dev, docs, ops, research, review, planning, personal, email"),
            "tags": _LIST,
            "board": _TEXT,
        },
        required=("title",),
    ),
    Tool(
        "ingest_plan",
        "Turn a Markdown plan (task headings or checklists), by path or as text, into tasks. "
        "Repeat after editing it: progress is kept.",
        ingest_plan,
        {"path": _TEXT, "text": _TEXT, "board": _TEXT, "preview": _FLAG},
    ),
    Tool(
        "next_task",
        "Claim the next ready task and get its criteria, files, project rules and relevant memory.",
        next_task,
        {
            "agent": param("string", "A name only you use; asking again returns your open task"),
            "board": _TEXT,
            "peek": param("boolean", "Do not claim"),
        },
    ),
    Tool(
        "finish_task",
        "Mark a task done. Decisions, patterns and learnings become memories. Changed files come from git. "
        "To block, release or cancel, use update.",
        finish_task,
        {
            "id": _TEXT,
            "decisions": _LIST,
            "patterns": _LIST,
            "learnings": _LIST,
            "notes": _TEXT,
            "files": _LIST,
            "verified": _FLAG,
            "verification": param("string", "What you checked"),
            "board": _TEXT,
        },
        required=("id",),
    ),
]
