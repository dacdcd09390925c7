"""The server's token, and the short-lived credentials that stand in for it in a browser.

`lorebook ui` signs a ticket with the token and puts that in the link. The server takes a ticket once, and hands
the page two keys that die with the process. Browsers send a host's cookies to all of its ports, so the cookie
opens only the page's own files; the key for the API stays in the page's storage, which no other port can read.
"""

import hmac
import os
import secrets
import time
from pathlib import Path

from filelock import FileLock

from lorebook.errors import InvalidFile
from lorebook.store.files import read_text, replace_text
from lorebook.store.moved_clone import mark_clone
from lorebook.store.project import Project

TICKET_SECONDS = 120
_SHORTEST_TOKEN = 32


def token_file(project: Project) -> Path:
    return project.folders.token(project.key)


def load_token(project: Project) -> str:
    """The project's token, which is made on first use."""
    path = token_file(project)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.parent / "tokens.lock"):
            if not path.exists():
                replace_text(path.parent / ".gitignore", "*\n")  # The user's folder may be in a repository.
                with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                    file.write(f"{secrets.token_urlsafe(32)}\n")
        exposed = os.name == "posix" and path.stat().st_mode & 0o077
    except OSError as error:
        raise InvalidFile(path, f"the token cannot be kept here ({error.strerror}); set LOREBOOK_HOME") from error
    if exposed:
        raise InvalidFile(path, "other users can read this token; remove the file, and a new one is made")
    mark_clone(project)
    token = read_text(path).strip()
    if len(token) < _SHORTEST_TOKEN or not all("!" <= character <= "~" for character in token):
        raise InvalidFile(path, "does not hold a usable token; remove the file, and a new one is made")
    return token


def new_ticket(token: str, port: int) -> str:
    issued = str(time.time_ns())
    return f"{issued}.{_signature(token, port, issued)}"


def _signature(token: str, port: int, issued: str) -> str:
    return hmac.new(token.encode(), f"{port} {issued}".encode(), "sha256").hexdigest()[:32]


def matches(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


class Credentials:
    """What one running server accepts."""

    def __init__(self, token: str, port: int) -> None:
        self.token = token
        self.api_key = secrets.token_urlsafe(32)
        self.cookie_name, self.cookie = f"lorebook-{port}", secrets.token_urlsafe(32)
        self._port = port
        self._started = time.time_ns()
        self._spent: set[str] = set()

    def redeem(self, ticket: str) -> bool:
        """Whether the ticket is good. It is so once, and never for a server that started after it was made."""
        issued, _, signature = ticket.partition(".")
        if not matches(signature, _signature(self.token, self._port, issued)) or issued in self._spent:
            return False
        self._spent.add(issued)
        return int(issued) >= max(self._started, time.time_ns() - TICKET_SECONDS * 10**9)
