"""The projects that a server has open, and the thread that keeps their indexes and vectors up to date."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from anyio import CapacityLimiter, to_thread

from lorebook.book import Lorebook
from lorebook.errors import LorebookError, NoProject
from lorebook.operations.access import Access, Refused
from lorebook.operations.operation import Operation, Protocol
from lorebook.server.garbage import give_memory_back
from lorebook.server.readers import MOST_AT_ONCE, Readers, answer_for_client
from lorebook.store.files import user_path
from lorebook.store.project import find_root

_FIRST_PAUSE = 0.5  # Lets the handshake go first.
_BUSY_PAUSE, _IDLE_PAUSE, _IDLE_AFTER = 1.0, 30.0, 300.0
_TURN_SECONDS = 1.5


class Books:
    """For one user's own agent, which may name any project."""

    def __init__(self, project: str | None = None, *, home: bool = False) -> None:
        self._project, self._home = project, home
        self._open: dict[Path | None, Lorebook] = {}
        self._lock = threading.Lock()
        self._used = time.monotonic()

    @property
    def has_default(self) -> bool:
        """Whether the command line chose the project, so that the client's roots need not be asked for."""
        return bool(self._project or self._home)

    def offers(self, operation: Operation) -> bool:
        return True

    def _queue(self, operation: Operation) -> CapacityLimiter | None:
        """The queue in which a call waits for a thread, if it needs one of its own."""
        return None

    def _answer(self, book: Lorebook, operation: Operation, arguments: dict[str, Any], protocol: Protocol) -> str:
        return operation.answer(book, arguments, protocol)

    def _rest(self) -> None:
        """Let go of what only a busy server needs."""

    async def call(
        self,
        operation: Operation,
        arguments: dict[str, Any],
        protocol: Protocol,
        project: str | None = None,
        roots: Sequence[Path] = (),
    ) -> str:
        """Run an operation, whose arguments have been checked, in the project that the call is about."""

        def run() -> str:
            try:
                book = self.get(project, roots)
            except NoProject:
                if project or not operation.reached(arguments):
                    raise
                book = self._book(None)  # The call is not about any one project.
            return self._answer(book, operation, arguments, protocol)

        return await to_thread.run_sync(run, limiter=self._queue(operation))

    def get(self, project: str | None = None, roots: Sequence[Path] = ()) -> Lorebook:
        """The call's project, else the command line's, else the client's root, else the one around here."""
        self._used = time.monotonic()
        if project:
            return self._book(_called_root(project))
        if self._home:
            return self._book(None)
        if self._project:
            return self._book(user_path(self._project).resolve())
        for root in roots:
            with suppress(NoProject):
                return self._book(find_root(root))
            if root.is_dir() and root not in (Path.home(), root.parent):
                return self._book(root)
        return self._book(find_root(Path.cwd()))

    def _book(self, root: Path | None) -> Lorebook:
        """The project at `root`, or the user store."""
        with self._lock:
            return self._open.get(root) or self._keep(root, Lorebook(root, home=root is None, background=True))

    def _keep(self, root: Path | None, book: Lorebook) -> Lorebook:
        self._open[root] = book
        return book

    @contextmanager
    def kept_current(self) -> Iterator[None]:
        stop = threading.Event()
        thread = threading.Thread(target=self._keep_current, args=(stop,), name="lorebook-indexer", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(timeout=3)
            if not thread.is_alive():
                for book in self._open.values():
                    book.close()

    def _keep_current(self, stop: threading.Event) -> None:
        if stop.wait(_FIRST_PAUSE):
            return
        with suppress(LorebookError):
            if not self._open:
                self.get()
        last = 0.0
        behind: list[Lorebook] = []
        while not stop.is_set():
            if is_idle := (now := time.monotonic()) - self._used > _IDLE_AFTER:
                self._rest()
            if not is_idle or now - last > _IDLE_PAUSE or behind:
                last, behind = now, [book for book in list(self._open.values()) if not _catch_up(book, stop)]
            if not behind:  # Every call looks for edits itself, so a large project can be looked at less often.
                give_memory_back()
                stop.wait(min(max(_BUSY_PAUSE, 50 * (time.monotonic() - now)), _IDLE_PAUSE))


class SharedBook(Books):
    """Stands in for `Books` where callers are not the user: every call goes to one project and stays inside it."""

    def __init__(self, book: Lorebook) -> None:
        super().__init__(str(book.project.root))
        self.book = self._keep(book.project.root, book)
        self._access = Access(book.project, book.read_only)
        self._readers = Readers(book)
        # Threads take locks in no order, so more of them than can work would only starve some calls.
        self._reads, self._writes = CapacityLimiter(MOST_AT_ONCE), CapacityLimiter(1)

    def offers(self, operation: Operation) -> bool:
        return self._access.offers(operation)

    def _queue(self, operation: Operation) -> CapacityLimiter:
        return self._reads if operation.read_only else self._writes

    def _answer(self, book: Lorebook, operation: Operation, arguments: dict[str, Any], protocol: Protocol) -> str:
        if operation.read_only:
            return self._readers.answer(operation, arguments, protocol)
        return answer_for_client(book, operation, arguments, protocol)

    def _rest(self) -> None:
        self._readers.end_idle()

    @contextmanager
    def kept_current(self) -> Iterator[None]:
        with super().kept_current(), closing(self._readers):
            yield

    def get(self, project: str | None = None, roots: Sequence[Path] = ()) -> Lorebook:
        self._used, root = time.monotonic(), self.book.project.root
        if project and ("\0" in project or not Path(os.path.realpath(root / project)).is_relative_to(root)):
            raise Refused(f"this server serves only the project {root.name}; leave out `project`")
        return self.book


def _catch_up(book: Lorebook, stop: threading.Event) -> bool:
    """One turn at a project's backlog. False if the turn ran out.

    Between turns the thread takes in edits, serves other projects, and lets go of an index that `purge` has dropped.
    """
    began = cache(time.monotonic)  # At the first vector, so that reading many files cannot use up the turn.

    def is_over() -> bool:
        return stop.is_set() or time.monotonic() - began() > _TURN_SECONDS

    try:
        book.catch_up(is_over)
    except LorebookError:
        return True  # The next call meets the same fault, and reports it.
    except Exception:
        logging.getLogger(__name__).exception("Background indexing failed")
        return True
    return not is_over()


def _called_root(project: str) -> Path:
    """Agents pass their working directory. A second store there would hide the repository's own."""
    if not os.path.isdir(folder := user_path(project)):  # noqa: PTH112 (pathlib raises on an overlong name)
        raise NoProject(f"the project {project!r} is not a folder")
    with suppress(NoProject):
        return find_root(folder)
    return folder.resolve()
