"""Boards and their descriptions. A board exists once it has a task or a `boards/<name>/about.txt`."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from lorebook import limits
from lorebook.board.state import BoardState
from lorebook.errors import InvalidFile, InvalidInput, NotFound
from lorebook.model.record import DEFAULT_BOARD, board_name
from lorebook.model.values import as_text
from lorebook.store.files import is_plain_path, read_text
from lorebook.text.display import one_line
from lorebook.view import Views

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset

_ABOUT = "boards/{}/about.txt"


@dataclass(frozen=True)
class Board:
    name: str
    description: str
    counts: Counter[str]
    """How many tasks have each status."""
    warnings: tuple[str, ...] = ()
    """From writing it."""


class Boards:
    def __init__(self, views: Views) -> None:
        self._views = views

    def all(self) -> list[Board]:
        with self._views.open() as view:
            return self.seen_in(BoardState(view), "")

    def get(self, name: str) -> Board:
        with self._views.open() as view:
            state = BoardState(view)
            return self.seen_in(state, self.existing(state, board_name(name)))[0]

    def create(self, name: str, description: str = "") -> Board:
        """Make a board, or give one that exists a new description."""
        with self._views.open() as view:
            with view.change() as change:
                self.write(change, name, description)
            return replace(self.get(name), warnings=tuple(change.warnings))

    def write(self, change: Changeset, name: str, description: str = "") -> None:
        """`create`, as part of a larger change."""
        if len((text := as_text(description).strip()).encode()) >= limits.RECORD_BYTES:
            raise InvalidInput(f"a board's description is limited to {limits.RECORD_BYTES:,} bytes")
        with self._views.open() as view:
            if view.masked(name) != name:
                raise InvalidInput("a board's name cannot hold a credential; choose another")
            text = view.masked(text)
        store, file = view.project.store, _ABOUT.format(board_name(name))
        change.create_store(store)
        if text or change.read(store, file) is None:
            change.write(store, file, f"{text}\n")

    def seen_in(self, state: BoardState, board: str) -> list[Board]:
        counts, descriptions = state.counts(board), self.descriptions()
        names = [board] if board else sorted({*counts, *descriptions})
        return [Board(name, descriptions.get(name, ""), counts.get(name, Counter())) for name in names]

    def existing(self, state: BoardState, name: str | None) -> str:
        """The board's stored name, or "" where none was given. A misspelt board must not look like an empty one."""
        if not name:
            return ""
        board = board_name(name)
        if board == DEFAULT_BOARD or state.has_tasks(board) or board in self.descriptions():
            return board
        names = one_line(", ".join(known.name for known in self.seen_in(state, "")), 300)
        hint = f"The boards are: {names}." if names else "Adding a task or a plan to it makes it."
        raise NotFound(f"there is no board {board!r}. {hint}")

    def descriptions(self) -> dict[str, str]:
        project, found = self._views.project, {}
        for origin in reversed(project.origins()):
            if origin.name == "user" and not project.is_user_store:
                continue
            for path in origin.store.glob(_ABOUT.format("*")):
                if is_plain_path(origin.store, path) and path.is_file():
                    with suppress(InvalidFile, InvalidInput):
                        found[board_name(path.parent.name)] = read_text(path, limits.RECORD_BYTES).strip()
        return found
