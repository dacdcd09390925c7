"""The hub that the user has joined, and requests to it. Only the environment and the user's own folder name one."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lorebook.errors import HubError, InvalidFile, InvalidInput
from lorebook.store.files import read_text, replace_text
from lorebook.store.project import Folders, Project
from lorebook.text.display import one_line

_ON_REQUEST = "To go on in this clone alone, pass --local to a `board` command, or `local` to a tool"
working_locally: ContextVar[bool] = ContextVar("working_locally", default=False)
"""Set for a call whose caller has asked to do without the hub."""
_PAUSES = (0.2, 0.6, 1.2)
_ANSWER_BYTES = 200_000_000
_REMOTES = 50


@contextmanager
def locally(wanted: bool = True) -> Iterator[None]:
    """Inside the block, tasks are claimed, finished and numbered without the hub."""
    before = working_locally.set(wanted or working_locally.get())
    try:
        yield
    finally:
        working_locally.reset(before)


def _saved(folders: Folders) -> Path:
    return folders.home / ".state" / "hub" / "joined.json"


def has_joined(folders: Folders) -> bool:
    return bool(os.environ.get("LOREBOOK_HUB", "").strip()) or _saved(folders).exists()


def leave(folders: Folders) -> bool:
    """Forget the saved hub. False if there was none."""
    with suppress(FileNotFoundError):
        _saved(folders).unlink()
        return True
    return False


def clone_addresses(project: Project) -> list[str]:
    """What a hub may know the clone by: its remotes, and last its own folder."""
    from lorebook.store.remotes import address_of, remote_addresses

    if not (checkout := project.checkout):
        return []
    root = checkout.main_root or checkout.root
    return [*remote_addresses(root)[:_REMOTES], address_of(str(root))]


@dataclass(frozen=True)
class Hub:
    url: str
    token: str = field(repr=False)

    @classmethod
    def at(cls, url: str, token: str) -> Hub:
        """No error repeats the address or the token, which may have been given in each other's place."""
        from urllib.parse import urlsplit

        url, token = url.strip().rstrip("/"), token.strip()
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or any(sign in "@?#\\" or not "!" <= sign <= "~" for sign in url):
            raise HubError("a hub's address is like https://HOST or https://HOST:PORT, without credentials or a query")
        if parts.scheme == "http" and not _is_loopback(parts.hostname or ""):
            raise HubError("a token travels over plain HTTP only to this machine; give the hub's https:// address")
        if not token or not all("!" <= sign <= "~" for sign in token):
            raise HubError("the hub needs a token: set LOREBOOK_HUB_TOKEN to one from `lorebook hub token add`")
        return cls(parts.geturl(), token)

    @classmethod
    def joined(cls, folders: Folders) -> Hub:
        """The environment's, or else the saved one. A saved token goes only to the address that it was saved with."""
        url, token = (os.environ.get(name, "").strip() for name in ("LOREBOOK_HUB", "LOREBOOK_HUB_TOKEN"))
        if not (url and token) and (path := _saved(folders)).exists():
            try:
                saved = cls(**json.loads(read_text(path)))
            except (ValueError, TypeError):
                raise InvalidFile(path, "is damaged; run `lorebook hub join URL` again") from None
            if url.rstrip("/") in ("", saved.url):
                url, token = saved.url, token or saved.token
        return cls.at(url, token)

    def save(self, folders: Folders) -> None:
        path = _saved(folders)
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_text(path.parent / ".gitignore", "*\n")  # The user's folder may be in a repository.
            path.touch(mode=0o600)
            replace_text(path, json.dumps({"url": self.url, "token": self.token}))
        except OSError as error:
            raise InvalidFile(path, f"the token cannot be kept here ({error.strerror}); set LOREBOOK_HOME") from error

    def ask(
        self, route: str, body: dict[str, Any] | None = None, *, patient: bool = True, seconds: float = 10
    ) -> dict[str, Any]:
        """Every request is safe to repeat. A `patient` one is repeated while the hub is away or busy."""
        from http.client import HTTPException

        for pause in (*(_PAUSES if patient else ()), 0):
            try:
                status, text = self._send(route, body, seconds)
            except (OSError, HTTPException) as error:
                status, cause = 503, f"cannot be reached ({getattr(error, 'reason', error)})"
            else:
                answer = _as_object(text)
                if status == 200 and answer:
                    return answer
                said = answer.get("error") or ("a redirect, which is not followed" if 300 <= status < 400 else "")
                cause = f"answered {status}: {said or 'that is not how a hub answers'}"
                if status == 400 and said:
                    raise InvalidInput(f"the hub refused the request: {one_line(str(said), 300)}")
            if status not in (429, 502, 503, 504):
                break
            time.sleep(pause)
        raise HubError(f"the hub at {self.url} {one_line(cause, 300)}")

    def _send(self, route: str, body: dict[str, Any] | None, seconds: float) -> tuple[int, bytes]:
        from urllib import request

        # With only these handlers, no redirect is followed, and plain HTTP goes through no proxy.
        opener = request.OpenerDirector()
        secure = self.url.startswith("https:")
        for handler in (request.ProxyHandler(), request.HTTPSHandler()) if secure else (request.HTTPHandler(),):
            opener.add_handler(handler)
        data = None if body is None else json.dumps(body, default=str).encode()
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with opener.open(request.Request(f"{self.url}/api/hub/{route}", data, headers), timeout=seconds) as response:
            return response.status, response.read(_ANSWER_BYTES)


def _as_object(text: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict):
            return found
    return {}


def _is_loopback(host: str) -> bool:
    from ipaddress import ip_address

    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


class SharedLedger:
    """The hub's ledger of one repository, and the clone's copy of it, which lies in the cache.

    The hub numbers its notes. A clone that changes a task names the note that it last saw, and is refused if there is
    a later one. So of two clones that go for one task, one gets it.
    """

    def __init__(self, project: Project) -> None:
        self._project, self._copy = project, project.cache / "hub.json"

    def copy(self) -> dict[str, Any]:
        """`repository` is None if the hub has none for this clone. It is all empty if the hub was never asked."""
        with suppress(OSError):
            return _as_object(self._copy.read_bytes())
        return {}

    def exchange(self, moves: list[dict[str, Any]], *, patient: bool = True) -> dict[str, Any]:
        """Send changes of status, which the hub takes all or none, and bring the copy up to date.

        The answer is the copy, and in `refused` the tasks that another clone changed first.
        """
        copy, request = self.copy(), os.urandom(16).hex()
        for move in moves:  # Noted first, so that the clone knows the change as its own even if no answer comes.
            replace_text(self._sent(move["task"]), " ".join([*self._requests(move["task"]), request]))
        body = {"key": copy.get("key", ""), "since": copy.get("version", 0), "request": request, "moves": moves}
        answer = self._ask("ledger", body, patient)
        notes = {key: n | {"own": n["request"] in self._requests(key)} for key, n in answer.pop("notes", {}).items()}
        refused, kept = answer.pop("refused", []), {} if answer.pop("whole", True) else copy["notes"]
        if (answer := answer | {"notes": kept | notes}) != copy:
            replace_text(self._copy, json.dumps(answer))
        return answer | {"refused": refused}

    def last_handle(self, prefix: str, board: str, last: int, count: int) -> int:
        """Take `count` numbers above `last` that no other clone has, and return the one before them."""
        body = {"prefix": prefix, "board": board, "last": last, "count": count, "request": os.urandom(16).hex()}
        return int(self._ask("handles", body, True).get("last", last))

    def _ask(self, route: str, body: dict[str, Any], patient: bool) -> dict[str, Any]:
        """A clone that is known to be none of the hub's does not need the hub to be up."""
        addresses, copy = clone_addresses(self._project), self.copy()
        foreign = not copy.get("repository") and (len(addresses) < 2 or copy.get("addresses") == addresses)
        try:
            hub = Hub.joined(self._project.folders)
            answer = hub.ask(
                route, body | {"addresses": addresses}, patient=patient and not foreign, seconds=10 if patient else 2
            )
        except HubError as error:
            if not foreign:
                raise HubError(f"{error}. Nothing was changed here. {_ON_REQUEST}") from error
            answer = {"repository": None}
        return answer | {"addresses": addresses}

    def _sent(self, task_id: str) -> Path:
        return self._project.state / "sent" / task_id

    def _requests(self, task_id: str) -> list[str]:
        with suppress(OSError, ValueError):
            return self._sent(task_id).read_text("utf-8").split()
        return []
