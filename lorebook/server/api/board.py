"""The board: its tasks, their work packages, and claiming and finishing them."""

from typing import Any

from lorebook.board.display import board_json, task_json
from lorebook.book import Lorebook
from lorebook.errors import InvalidInput
from lorebook.server.api.endpoint import like_tool, reader
from lorebook.server.tool import param


def show_board(book: Lorebook, board: str | None = None, limit: int = 500) -> Any:
    if limit < 1:
        raise InvalidInput(f"limit must be at least 1, not {limit}")
    boards = [book.tasks.boards.get(board)] if board else book.tasks.boards.all()
    return {
        "boards": [*map(board_json, boards)],
        "tasks": [*map(task_json, book.tasks.list(board, limit=limit))],
        "total": sum(sum(each.counts.values()) for each in boards),
    }


def add_task(book: Lorebook, **fields: Any) -> Any:
    added = book.tasks.add(**fields)
    return task_json(added.task) | {"warnings": added.warnings}


def finish_task(book: Lorebook, id: str, **report: Any) -> Any:
    return book.tasks.finish(id, **report).data()


def package(book: Lorebook, id: str, board: str | None = None) -> Any:
    return book.packages.of(id, board).to_json()


_TEXT = param("string")
ENDPOINTS = [
    reader("/api/board", show_board, board=_TEXT, limit=param("integer")),
    like_tool("POST /api/board/tasks", "add_task", add_task),
    like_tool("POST /api/board/next", "next_task", lambda book, **options: book.packages.next(**options).to_json()),
    like_tool("POST /api/board/tasks/{id}/finish", "finish_task", finish_task),
    reader("/api/board/tasks/{id}/package", package, id=_TEXT, board=_TEXT),
]
