"""What only the inspector asks for. These routes follow the page, and may change with it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lorebook.answer import Answer, Result
from lorebook.operations.operation import REQUIRED_TEXT, TEXT, TEXTS, Table

if TYPE_CHECKING:
    from lorebook.book import Lorebook

TABLE = Table()
_PAGE: dict[str, Any] = {"read_only": True, "tool": False}


@TABLE.declare("project", "What is served, and how.", {}, route="GET /api/inspector/project", **_PAGE)
def project(book: Lorebook) -> Result:
    return Answer(book.inspection.project())


@TABLE.declare(
    "latest",
    "The records that changed last, and what was asked last.",
    {"kind": TEXT, **dict.fromkeys(("types", "tags", "boards", "origins"), TEXTS)},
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


@TABLE.declare("cases", "Open conflicts and stale memories.", {}, route="GET /api/inspector/review", **_PAGE)
def cases(book: Lorebook) -> Result:
    return Answer(book.inspection.review())
