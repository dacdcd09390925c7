"""Further processes in which a busy server reads. Most of a read is Python, which threads cannot run side by side.

A reader opens the project as the server did, and follows its writes as any other process would. It keeps nothing that
matters, so it can be ended at any moment.
"""

import os
import pickle
import threading
from contextlib import suppress
from queue import Empty, LifoQueue
from typing import Any
from weakref import WeakSet

from lorebook.board.state import BoardState
from lorebook.book import Lorebook
from lorebook.errors import LorebookError
from lorebook.operations.access import Access
from lorebook.operations.operation import Operation, Protocol
from lorebook.server.garbage import collect_promptly
from lorebook.server.tool_sets import BY_NAME
from lorebook.store.project import Project
from lorebook.view import Options, Views
from lorebook.workers import Worker

MOST_AT_ONCE = min(max(os.cpu_count() or 1, 2), 4)
"""How many reads run side by side: one in the server's own process, and the others in readers."""


def answer_for_client(book: Lorebook, operation: Operation, arguments: dict[str, Any], protocol: Protocol) -> str:
    """Run a call for someone who is not the user."""
    admitted, given = Access(book.project, book.read_only).admit(operation, arguments)
    return admitted.answer(book, given, protocol)


class Readers:
    """Starts a reader only when a read has to wait, so a server with one client stays one process."""

    def __init__(self, book: Lorebook) -> None:
        self._book = book
        self._room = threading.Semaphore(MOST_AT_ONCE - 1)
        self._started: WeakSet[Worker] = WeakSet()
        self._free: LifoQueue[Worker | None] = LifoQueue()
        self._free.put(None)  # Stands for the server's own process.

    def answer(self, operation: Operation, arguments: dict[str, Any], protocol: Protocol) -> str:
        """A read that fails in a reader is made again here, where its error can be raised as it is."""
        if self._free.empty() and self._room.acquire(blocking=False):
            threading.Thread(target=self._start, name="lorebook-reader", daemon=True).start()
        if (reader := self._free.get()) is None:
            try:
                return answer_for_client(self._book, operation, arguments, protocol)
            finally:
                self._free.put(None)
        text: str | None = None
        if reply := reader.ask(_read, (operation.name, arguments, protocol)):
            self._free.put(reader)
            text = pickle.loads(reply)
        else:
            self._end(reader)
        return answer_for_client(self._book, operation, arguments, protocol) if text is None else text

    def end_idle(self) -> None:
        idle = []
        with suppress(Empty):
            while True:
                idle.append(self._free.get_nowait())
        if None in idle:
            self._free.put(None)
        for reader in filter(None, idle):
            self._end(reader)

    def close(self) -> None:
        for reader in list(self._started):
            reader.kill()  # A thread that waits for it then clears it away.
        self.end_idle()

    def _start(self) -> None:
        """It takes no call until it is warm. One that cannot start keeps its room, and so is not tried again."""
        with suppress(OSError):
            self._started.add(reader := Worker())
            if reader.ask(_open, (self._book.project, self._book.views.options)):
                self._free.put(reader)
            else:
                reader.close()

    def _end(self, reader: Worker) -> None:
        reader.close()
        self._room.release()


# What follows runs in a reader.

_book: Lorebook


def _open(terms: tuple[Project, Options]) -> None:
    global _book
    _book = Lorebook.on(Views(*terms, BoardState))
    with suppress(LorebookError):
        _book.search("load the model and the index")
    collect_promptly()


def _read(call: tuple[str, dict[str, Any], Protocol]) -> str | None:
    name, arguments, protocol = call
    with suppress(LorebookError):
        return answer_for_client(_book, BY_NAME[name], arguments, protocol)
    return None
