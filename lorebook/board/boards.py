"""Boards and their descriptions. A board exists once it has a task or a `boards/<name>/about.txt`."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from lorebook import limits
from lorebook.board.state import View
from lorebook.catalog import Catalog
from lorebook.errors import InvalidFile, InvalidInput, NotFound
from lorebook.model.record import DEFAULT_BOARD, board_name
from lorebook.model.values import as_text
from lorebook.store.files import is_plain_path, read_text
from lorebook.text.display import one_line
from lorebook.text.secrets import mask_secrets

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
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def all(self) -> list[Board]:
        self._catalog.refresh()
        return self.seen_in(View(self._catalog), "")

    def get(self, name: str) -> Board:
        self._catalog.refresh()
        view = View(self._catalog)
        return self.seen_in(view, self.existing(view, board_name(name)))[0]

    def create(self, name: str, description: str = "") -> Board:
        """Make a board, or give one that exists a new description."""
        with self._catalog.change() as change:
            self.write(change, name, description)
        return replace(self.get(name), warnings=tuple(change.warnings))

    def write(self, change: Changeset, name: str, description: str = "") -> None:
        """`create`, as part of a larger change."""
        if mask_secrets(name, set()) != name:
            raise InvalidInput("a board's name cannot hold a credential; choose another")
        if len((text := as_text(description).strip()).encode()) >= limits.RECORD_BYTES:
            raise InvalidInput(f"a board's description is limited to {limits.RECORD_BYTES:,} bytes")
        store, file = self._catalog.project.store, _ABOUT.format(board_name(name))
        change.create_store(store)
        if text or change.read(store, file) is None:
            change.write(store, file, f"{mask_secrets(text, change.masked)}\n")

    def seen_in(self, view: View, board: str) -> list[Board]:
        counts, descriptions = view.counts(board), self.descriptions()
        names = [board] if board else sorted({*counts, *descriptions})
        return [Board(name, descriptions.get(name, ""), counts.get(name, Counter())) for name in names]

    def existing(self, view: View, name: str | None) -> str:
        """The board's stored name, or "" where none was given. A misspelt board must not look like an empty one."""
        if not name:
            return ""
        board = board_name(name)
        if board == DEFAULT_BOARD or view.index.has_board(board) or board in self.descriptions():
            return board
        names = one_line(", ".join(known.name for known in self.seen_in(view, "")), 300)
        hint = f"The boards are: {names}." if names else "Adding a task or a plan to it makes it."
        raise NotFound(f"there is no board {board!r}. {hint}")

    def descriptions(self) -> dict[str, str]:
        project, found = self._catalog.project, {}
        for origin in reversed(project.origins()):
            if origin.name == "user" and not project.is_user_store:
                continue
            for path in origin.store.glob(_ABOUT.format("*")):
                if is_plain_path(origin.store, path) and path.is_file():
                    with suppress(InvalidFile, InvalidInput):
                        found[board_name(path.parent.name)] = read_text(path, limits.RECORD_BYTES).strip()
        return found
