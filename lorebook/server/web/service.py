"""The server as a process: its socket, its clean stop, and the note by which `lorebook ui` finds it."""

import json
import os
import signal
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from lorebook.errors import InvalidInput
from lorebook.replacing import remove_file
from lorebook.server.books import SharedBook
from lorebook.server.web.credentials import Credentials, load_token, new_ticket, token_file
from lorebook.store.files import replace_text, short_digest
from lorebook.store.project import Project

if TYPE_CHECKING:
    import uvicorn
    from starlette.types import ASGIApp

_STOP_SECONDS = 30
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Address:
    """Where a server listens, and how it was started."""

    host: str
    port: int
    read_only: bool
    user_store: bool

    @property
    def url(self) -> str:
        host = _LOOPBACK_OF.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    def suits(self, port: int, *, read_only: bool, user_store: bool) -> bool:
        """Whether this server has all that was asked for. Any port suits 0."""
        lacking = (read_only and not self.read_only) or (user_store and not self.user_store)
        return port in (0, self.port) and not lacking

    def sign_in_link(self, project: Project) -> str:
        return f"{self.url}/?ticket={new_ticket(load_token(project), self.port)}"


class Service:
    """Listens from the moment it is made, and answers once it runs."""

    def __init__(
        self, shared: SharedBook, host: str, port: int, tool_sets: Iterable[str], allowed_hosts: Iterable[str] = ()
    ) -> None:
        from lorebook.server.web.app import make_app

        self._project = project = shared.book.project
        token = load_token(project)
        shared.book.settings  # noqa: B018  A store that cannot be served says so now, not on every call.
        self._socket = listen(host, port)
        bound = self._socket.getsockname()
        self.address = Address(bound[0], bound[1], shared.book.read_only, project.reads_user_store)
        credentials = Credentials(token, self.address.port)
        self._server = web_server(make_app(shared, tool_sets, credentials, (host, self.address.host, *allowed_hosts)))

    def run(self) -> None:
        """Serve until stopped. Calls that have begun are finished."""
        with self._socket, _announced(self._project, self.address):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    def stop_on_signals(self) -> None:
        """uvicorn raises a signal again once it has stopped, which would otherwise end the process as a failure."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.stop())


def running_server(
    project: Project, port: int = 0, *, read_only: bool = False, user_store: bool = False
) -> Address | None:
    """A server of this project that has all that is asked for. One that has no more than that goes first."""
    pattern = _note(project, "*")
    running = filter(None, map(_announcement, sorted(pattern.parent.glob(pattern.name))))
    suitable = (address for address in running if address.suits(port, read_only=read_only, user_store=user_store))
    return min(suitable, key=lambda address: (address.read_only, address.user_store), default=None)


def _announcement(note: Path) -> Address | None:
    """A note's lock shows that the port is still its server's own."""
    try:
        with FileLock(note.with_suffix(".lock"), timeout=0):
            return None
    except Timeout:
        with suppress(OSError, ValueError, TypeError):
            return Address(**json.loads(note.read_text("utf-8")))
    return None


def _note(project: Project, port: int | str) -> Path:
    return token_file(project).with_name(f"{short_digest(str(project.root))}-{port}.json")


@contextmanager
def _announced(project: Project, address: Address) -> Iterator[None]:
    note = _note(project, address.port)
    lock = FileLock(note.with_suffix(".lock"))
    with suppress(Timeout):  # A server on the same port of another address stays the one that is found.
        lock.acquire(timeout=0)
        replace_text(note, json.dumps(asdict(address)))
    try:
        yield
    finally:
        if lock.is_locked:
            remove_file(note)
            lock.release()


def web_server(app: "ASGIApp", **options: Any) -> "uvicorn.Server":
    import uvicorn

    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than clients keep an idle connection, so that it is they who close it.
        timeout_graceful_shutdown=_STOP_SECONDS,
        **options,
    )
    return uvicorn.Server(config)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise InvalidInput(f"cannot listen on {host}, port {port} ({cause}); choose another --port or --host") from None
    # Connections inherit this. Without it, each answer waits 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
