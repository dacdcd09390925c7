"""Boards and tasks. `get`, `list` and `update` serve tasks as well."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lorebook.answer import Answer, Result
from lorebook.operations.operation import FLAG, INTEGER, LOCAL, REQUIRED_TEXT, TEXT, TEXTS, Argument, Table
from lorebook.operations.search import CALLS

if TYPE_CHECKING:
    from lorebook.book import Lorebook

TABLE = Table()


@TABLE.declare(
    "status",
    "Call first to resume work: tasks under way, recent progress and decisions, conflicts, stale memories "
    "and the next task.",
    {"board": TEXT, "all": Argument(bool, "Every project", reaches="other projects")},
    read_only=True,
)
def status(book: Lorebook, board: str | None = None, all: bool = False) -> Result:
    return book.all_projects.status() if all else book.tasks.status(board)


@TABLE.declare(
    "board",
    "The boards and their tasks.",
    {"board": TEXT, "limit": INTEGER},
    read_only=True,
    tool=False,
    route="GET /api/board",
    returns="`boards` with their counts, `tasks` with open ones first (500 by default), and their `total`",
)
def show_board(book: Lorebook, board: str | None = None, limit: int = 500) -> Result:
    from lorebook.board.display import board_json

    boards = [book.tasks.boards.get(board)] if board else book.tasks.boards.all()
    tasks = book.list("task", board=board, limit=limit)
    total = sum(sum(each.counts.values()) for each in boards)
    return Answer({"boards": [*map(board_json, boards)], "tasks": tasks.to_json(), "total": total}, tasks.text())


@TABLE.declare(
    "add_task",
    "Add a task. Most projects need no board.",
    {
        "title": REQUIRED_TEXT,
        "notes": TEXT,
        "criteria": Argument(list[str], "What must hold when it is done"),
        "constraints": TEXTS,
        "files": TEXTS,
        "depends_on": Argument(list[str], "Like item-001"),
        "priority": Argument(str, "critical, high, medium, low"),
        "type": Argument(str, "dev, docs, ops, research, review, planning, personal, email"),
        "tags": TEXTS,
        "board": TEXT,
        "local": LOCAL,
    },
    route="POST /api/board/tasks",
    returns="The new task",
)
def add_task(book: Lorebook, title: str, **fields: Any) -> Result:
    from lorebook.board.display import task_json

    added = book.tasks.add(title, **fields)
    return Answer(task_json(added.task) | {"warnings": added.warnings}, added.text())


@TABLE.declare(
    "ingest_plan",
    "Turn a Markdown plan (task headings or checklists), by path or as text, into tasks. "
    "Repeat after editing it: progress is kept.",
    {
        "path": Argument(str, path=True),
        "text": TEXT,
        "board": TEXT,
        "preview": Argument(bool, only_looks=["true"]),
        "local": LOCAL,
    },
)
def ingest_plan(book: Lorebook, **options: Any) -> Result:
    return book.tasks.ingest(**options)


@TABLE.declare(
    "next_task",
    "Claim the next ready task and get its criteria, files, project rules and relevant memory.",
    {
        "agent": Argument(str, "Your unique name; a repeat returns your open task"),
        "board": TEXT,
        "peek": Argument(bool, "Do not claim", only_looks=["true"]),
        "local": LOCAL,
    },
    route="POST /api/board/next",
    returns="The claimed `task` and its `package`, or `task: null` and a `message`",
    presets={"mcp": {"calls": CALLS}},
)
def next_task(book: Lorebook, **options: Any) -> Result:
    made = book.packages.next(**options)
    return Answer(made.to_json(), made.text)


@TABLE.declare(
    "package",
    "A task's work package.",
    {"id": REQUIRED_TEXT, "board": TEXT},
    read_only=True,
    tool=False,
    route="GET /api/board/tasks/{id}/package",
    returns="A task's work `package`. It claims nothing.",
)
def package(book: Lorebook, id: str, board: str | None = None) -> Result:
    made = book.packages.of(id, board)
    return Answer(made.to_json(), made.text)


@TABLE.declare(
    "finish_task",
    "Mark a task done. Decisions, patterns and learnings become memories. Changed files come from git. "
    "To block, release or cancel, use update.",
    {
        "id": REQUIRED_TEXT,
        **dict.fromkeys(("decisions", "patterns", "learnings"), TEXTS),
        "notes": TEXT,
        "files": TEXTS,
        "verified": FLAG,
        "verification": Argument(str, "What you checked"),
        "board": TEXT,
        "local": LOCAL,
    },
    route="POST /api/board/tasks/{id}/finish",
    returns="The task, its new `memories`, and the tasks now `ready`",
)
def finish_task(book: Lorebook, id: str, **report: Any) -> Result:
    return book.tasks.finish(id, **report)
