"""Further processes in which a busy server reads. Most of a read is Python, which threads cannot run side by side.

A reader opens the project as the server did, and follows its writes as any other process would. It keeps nothing that
matters, so it can be ended at any moment. This module is also the program that it runs.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from queue import Empty, LifoQueue
from typing import IO, Any
from weakref import WeakSet

from lorebook.board.state import BoardState
from lorebook.book import Lorebook
from lorebook.errors import LorebookError
from lorebook.operations.access import Access
from lorebook.operations.operation import Operation, Protocol
from lorebook.server.tool_sets import BY_NAME
from lorebook.view import Views

MOST_AT_ONCE = min(max(os.cpu_count() or 1, 2), 4)
"""How many reads run side by side: one in the server's own process, and the others in readers."""
_GONE = (OSError, EOFError, pickle.UnpicklingError)


def answer_for_client(book: Lorebook, operation: Operation, arguments: dict[str, Any], protocol: Protocol) -> str:
    """Run a call for someone who is not the user."""
    admitted, given = Access(book.project, book.read_only).admit(operation, arguments)
    return admitted.answer(book, given, protocol)


class Readers:
    """Starts a reader only when a read has to wait, so a server with one client stays one process."""

    def __init__(self, book: Lorebook) -> None:
        self._book = book
        self._room = threading.Semaphore(MOST_AT_ONCE - 1)
        self._free: LifoQueue[_Reader | None] = LifoQueue()
        self._started: WeakSet[_Reader] = WeakSet()
        self._free.put(None)  # Stands for the server's own process.

    def answer(self, operation: Operation, arguments: dict[str, Any], protocol: Protocol) -> str:
        """A read that fails in a reader is made again here, where its error can be raised as it is."""
        if self._free.empty() and self._room.acquire(blocking=False):
            threading.Thread(target=self._start, name="lorebook-reader", daemon=True).start()
        reader = self._free.get()
        try:
            text = reader.ask(operation.name, arguments, protocol) if reader else None
            return answer_for_client(self._book, operation, arguments, protocol) if text is None else text
        finally:
            if reader and reader.has_ended:
                self._room.release()
            else:
                self._free.put(reader)

    def _start(self) -> None:
        """It takes no call until it is warm. One that cannot start keeps its room, and so is not tried again."""
        with suppress(OSError):
            self._started.add(reader := _Reader())
            if reader.ask(self._book.project, self._book.views.options):
                self._free.put(reader)

    def end_idle(self) -> None:
        idle = []
        with suppress(Empty):
            while True:
                idle.append(self._free.get_nowait())
        if None in idle:
            self._free.put(None)
        for reader in filter(None, idle):
            reader.end()
            self._room.release()

    def close(self) -> None:
        for reader in list(self._started):
            reader.process.kill()  # A thread that waits for it then clears it away.
        self.end_idle()


class _Reader:
    def __init__(self) -> None:
        # Without -P, Python would import from the working directory, which may be anyone's repository.
        command = [sys.executable, "-P", "-m", __name__]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.has_ended = False

    def ask(self, *message: object) -> str | None:
        assert self.process.stdin and self.process.stdout
        try:
            _send(message, self.process.stdin)
            reply: str | None = pickle.load(self.process.stdout)
        except (*_GONE, RecursionError):
            self.end()
            return None
        return reply

    def end(self) -> None:
        self.has_ended = True
        with suppress(OSError), self.process:
            self.process.kill()


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve(calls: IO[bytes], replies: IO[bytes]) -> None:
    project, options = pickle.load(calls)
    book = Lorebook.on(Views(project, options, BoardState))
    with suppress(LorebookError):
        book.search("load the model and the index")
    gc.freeze()
    reply: str | None = "ready"
    while True:
        _send(reply, replies)
        name, arguments, protocol = pickle.load(calls)
        reply = None
        with suppress(Exception):
            reply = answer_for_client(book, BY_NAME[name], arguments, protocol)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches it too, while the server still finishes its calls.
    gc.set_threshold(50_000)
    # The pipes close when the server ends, in whatever way.
    with suppress(*_GONE), open(sys.stdout.fileno(), "wb", closefd=False) as replies:
        sys.stdout = sys.stderr
        _serve(sys.stdin.buffer, replies)
