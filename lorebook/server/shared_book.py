"""The one project of a shared server, and what its clients may not do."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anyio import CapacityLimiter

from lorebook.book import Lorebook
from lorebook.errors import InvalidInput
from lorebook.model.values import as_word
from lorebook.server.books import Books
from lorebook.server.tool import Tool
from lorebook.store.access import open_paths
from lorebook.text.display import json_text, one_line

_FILE_ARGUMENTS = {"ingest_plan": "path", "pm_ingest": "plan_file"}
"""Where a tool takes a file to read. The library confines evidence itself."""
_LOOKS_ONLY: dict[str, tuple[str, tuple[str, ...]]] = {
    "next_task": ("peek", ("true",)),
    "ingest_plan": ("preview", ("true",)),
    "pm_memory": ("action", ("read", "search")),
    "pm_project": ("action", ("list", "get")),
}
"""Tools that write, each with the argument and its values under which it does not."""


class Refused(InvalidInput):
    """A call that this server does not allow."""


class SharedBook(Books):
    """Stands in for `Books` where callers are not the user: every call goes to one project and stays inside it."""

    def __init__(self, book: Lorebook) -> None:
        super().__init__(str(book.project.root))
        self.book = self._keep(book.project.root, book)
        self.read_only = book.views.options.read_only
        # Threads take the index's and the store's locks in no order, so more of them only starve some calls.
        self._readers, self._writers = CapacityLimiter(2), CapacityLimiter(1)

    def offers(self, tool: Tool) -> bool:
        return not self.read_only or tool.read_only or tool.name in _LOOKS_ONLY

    def _queue(self, tool: Tool) -> CapacityLimiter:
        return self._readers if tool.read_only else self._writers

    def _run(self, tool: Tool, arguments: dict[str, Any], project: str | None, roots: Sequence[Path]) -> str:
        book = self.get(project)
        if self.read_only and not tool.read_only:
            _require_looking(tool, arguments)
        if arguments.get("all"):
            raise Refused("this server serves one project; leave out `all`")
        if arguments.get("user") and not book.project.reads_user_store:
            raise Refused("this server does not serve the user store; leave out `user`")
        if tool.name == "totem_init_tool":
            return _create_store(book)
        if (name := _FILE_ARGUMENTS.get(tool.name)) and arguments.get(name):
            arguments = arguments | {name: self._readable(arguments[name])}
        return tool.run(book, **arguments)

    def get(self, project: str | None = None, roots: Sequence[Path] = ()) -> Lorebook:
        self._used, root = time.monotonic(), self.book.project.root
        if project and ("\0" in project or not Path(os.path.realpath(root / project)).is_relative_to(root)):
            raise Refused(f"this server serves only the project {root.name}; leave out `project`")
        return self.book

    def _readable(self, name: str) -> str:
        """The file's real place, so that the tool cannot take the name for another."""
        if (path := open_paths(self.book.project, [name]).get(name)) is None:
            raise Refused(f"{one_line(name, 200)} is outside the served project, or ignored by git")
        return str(path)


def _require_looking(tool: Tool, arguments: dict[str, Any]) -> None:
    if tool.name not in _LOOKS_ONLY:
        raise Refused("this server is read-only; nothing was changed")
    name, values = _LOOKS_ONLY[tool.name]
    if as_word(arguments.get(name, "")) not in values:
        raise Refused(f"this server is read-only; `{name}` must be {' or '.join(values)}")


def _create_store(book: Lorebook) -> str:
    """All that a client may set up. Instructions for agents and clients' settings are the user's to write."""
    with book.catalog.change() as change:
        change.create_store(book.project.store)
    note = "A shared server writes nothing outside the store; `lorebook init` adds the instructions for agents."
    return json_text({"project": str(book.project.root), "store": str(book.project.store), "notes": [note]})
