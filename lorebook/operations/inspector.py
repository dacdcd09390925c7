"""What only the inspector asks for. These routes follow the page, and may change with it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from lorebook.answer import Answer, Result
from lorebook.memory.types import TYPES
from lorebook.model.record import PRIORITIES
from lorebook.operations import board, records
from lorebook.operations.operation import INTEGER, REQUIRED_TEXT, TEXT, TEXTS, Argument, Table

if TYPE_CHECKING:
    from lorebook.book import Lorebook

TABLE = Table()
_PAGE: dict[str, Any] = {"read_only": True, "tool": False}


def _forms() -> dict[str, Any]:
    """A new record's fields are its operation's arguments. Those that `update` takes too can be edited."""
    from lorebook.board.task import TYPES as TASK_TYPES

    taken = {operation.name: operation.arguments for operation in (*records.TABLE, *board.TABLE)}

    def fields(arguments: Mapping[str, Argument], **choices: Any) -> list[dict[str, Any]]:
        return [
            {"name": name, "kind": a.kind, "help": a.help, "required": a.required}
            | {"choices": list(choices.get(name, a.choices)), "editable": name in taken["update"]}
            for name, a in arguments.items()
            if not a.reaches
        ]

    return {
        "memory": fields(taken["remember"]),
        "task": fields(taken["add_task"], priority=PRIORITIES, type=TASK_TYPES),
        "types": {name: asdict(kind) for name, kind in TYPES.items()},
    }


@TABLE.declare("project", "What is served, and how.", {}, route="GET /api/inspector/project", **_PAGE)
def project(book: Lorebook) -> Result:
    return Answer(book.inspection.project() | {"forms": _forms()})


@TABLE.declare("pulse", "Changes when the page should fetch again.", {}, route="GET /api/inspector/pulse", **_PAGE)
def pulse(book: Lorebook) -> Result:
    return Answer(book.inspection.pulse())


@TABLE.declare(
    "latest",
    "The latest of what passes the filters, and what was asked last.",
    dict.fromkeys(("kinds", "types", "statuses", "tags", "topics", "boards", "origins", "paths"), TEXTS)
    | dict.fromkeys(("since", "until"), TEXT),
    route="GET /api/inspector/latest",
    **_PAGE,
)
def latest(book: Lorebook, **filters: Any) -> Result:
    return Answer(book.inspection.latest(**filters))


@TABLE.declare(
    "record",
    "An entry of a source, or a record with its surroundings.",
    {"id": REQUIRED_TEXT},
    route="GET /api/inspector/records/{id:path}",
    **_PAGE,
)
def record(book: Lorebook, id: str) -> Result:
    return Answer(book.inspection.record(id))


@TABLE.declare("cases", "The review queue in full.", {}, route="GET /api/inspector/review", **_PAGE)
def cases(book: Lorebook) -> Result:
    return Answer(book.inspection.review())


@TABLE.declare(
    "columns", "The board's columns.", {"board": TEXT, "limit": INTEGER}, route="GET /api/inspector/board", **_PAGE
)
def columns(book: Lorebook, **options: Any) -> Result:
    return Answer(book.inspection.board(**options))


@TABLE.declare("activity", "The latest changes.", {"limit": INTEGER}, route="GET /api/inspector/activity", **_PAGE)
def activity(book: Lorebook, **options: Any) -> Result:
    return Answer(book.inspection.activity(**options))


@TABLE.declare(
    "undo",
    "Take back the change with this number in a record's history.",
    {"id": REQUIRED_TEXT, "number": Argument(int, required=True)},
    route="POST /api/inspector/undo",
    tool=False,
)
def undo(book: Lorebook, id: str, number: int) -> Result:
    book.inspection.undo(id, number)
    return Answer({"id": id})
