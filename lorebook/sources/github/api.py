"""GitHub's REST API: which server is asked, with whose login, and how its rate limits are kept.

The server is named by the user's environment alone, so that no file of a clone can decide where a token goes.
"""

import os
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2

from lorebook.errors import InvalidInput, LorebookError, NotFound
from lorebook.store.programs import find_program
from lorebook.text.dates import format_minute
from lorebook.text.display import one_line

PUBLIC = "github.com"
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28", "User-Agent": "lorebook"}
_LOOPBACK = ("localhost", "127.0.0.1")
_LONGEST_WAIT, _RETRIES, _PAUSE = 120, 3, 0.5
_LOG_IN = "run `gh auth login`, or set GH_TOKEN"


class Interrupted(LorebookError):
    """The server cannot be asked any further just now."""


@dataclass(frozen=True)
class Server:
    api: str
    host: str
    """As git's remotes and `gh` name it."""

    @classmethod
    def from_environment(cls) -> "Server":
        host = os.environ.get("GH_HOST", "").strip().lower() or PUBLIC
        usual = f"https://api.{host}" if _is_hosted(host) else f"https://{host}/api/v3"
        api = os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or usual
        if not (parts := re.fullmatch(r"(https?)://([\w.-]+)(?::\d{1,5})?(?:/[\w./-]*)?", api)):
            raise InvalidInput("GITHUB_API_URL must be an address such as https://HOST/api/v3, and GH_HOST a host")
        if parts[1] == "http" and parts[2] not in _LOOPBACK:
            raise InvalidInput("GITHUB_API_URL must start with https://, or a token would travel in the clear")
        named = parts[2].lower()
        return cls(api, named.removeprefix("api.") if _is_hosted(named.removeprefix("api.")) else named)

    def token(self, root: Path) -> str:
        """From the variables that `gh` reads for this host, or else from its login. Empty if there is none."""
        names = [] if _is_hosted(self.host) else ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]
        if _is_hosted(self.host) or os.environ.get("GITHUB_API_URL"):  # In Actions, the two come as a pair.
            names += ["GH_TOKEN", "GITHUB_TOKEN"]
        token = next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")
        if not token and (program := find_program("gh", root)):
            command = [program, "auth", "token", "--hostname", self.host]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            token = "" if done.returncode else done.stdout.strip()
        if not re.fullmatch(r"[!-~]*", token):
            raise InvalidInput(f"the token for {self.host} has characters that no token has; {_LOG_IN}")
        return token


def _is_hosted(host: str) -> bool:
    return host == PUBLIC or host.endswith(".ghe.com")


class Page(NamedTuple):
    items: list[dict[str, Any]]
    next: str
    """What to ask for next, or nothing after the last page."""


class Api:
    """One request at a time, as GitHub asks. Each goes to the one server, whatever a link or a redirect says."""

    def __init__(self, server: Server, token: str) -> None:
        self._server, self._has_token = server, bool(token)
        self._client = httpx2.Client(
            base_url=server.api,
            headers=_HEADERS | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=30,
            follow_redirects=True,
            event_hooks={"request": [self._refuse_other_servers]},
            trust_env=server.api.startswith("https:"),  # Without TLS, a proxy could read the token.
        )

    def close(self) -> None:
        self._client.close()

    def page(self, path: str) -> Page:
        answer = self._get(path)
        if not isinstance(items := _body(answer), list) or not all(isinstance(item, dict) for item in items):
            raise Interrupted(f"{self._server.api} does not answer as GitHub does")
        # Links name the repository by its number, and only their query differs from one page to the next.
        link = answer.links.get("next")
        following = f"{path.partition('?')[0]}?{urlsplit(link['url']).query}" if link and items else ""
        return Page(items, "" if following == path else following)

    def items(self, path: str) -> Iterator[dict[str, Any]]:
        while path:
            items, path = self.page(path)
            yield from items

    def _refuse_other_servers(self, request: httpx2.Request) -> None:
        ours = self._client.base_url
        if (request.url.scheme, request.url.netloc) != (ours.scheme, ours.netloc):
            raise Interrupted(f"{self._server.api} redirected to another server")

    def _get(self, path: str, retries: int = _RETRIES) -> httpx2.Response:
        try:
            if (answer := self._client.get(path)).is_success:
                return answer
            time.sleep(self._pause_after(answer, may_retry=retries > 0))
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            if not retries:
                raise Interrupted(f"{self._server.api} cannot be read ({one_line(str(error), 200)})") from error
            time.sleep(_PAUSE)
        return self._get(path, retries - 1)

    def _pause_after(self, refusal: httpx2.Response, *, may_retry: bool) -> float:
        """The seconds until the next try. It raises if there is to be none."""
        status, body = refusal.status_code, _body(refusal)
        message = one_line(str(body.get("message", "") if isinstance(body, dict) else ""), 200)
        if (seconds := _seconds_to_wait(status, refusal.headers, message)) is not None:
            if may_retry and seconds <= _LONGEST_WAIT:
                return seconds
            until = format_minute(datetime.fromtimestamp(time.time() + min(seconds, 86400), UTC))
            more = "" if self._has_token else f"; for a higher one, {_LOG_IN}"
            raise Interrupted(f"GitHub's rate limit is used up until {until}{more}")
        if may_retry and refusal.is_server_error:
            return _PAUSE
        if status in (404, 410):
            raise NotFound("your login cannot see it" if self._has_token else f"it is private; {_LOG_IN}")
        hint = f"; {_LOG_IN}" if status == 401 else ""
        raise Interrupted(f"{self._server.api} answered {status} {message}".rstrip() + hint)


def _body(answer: httpx2.Response) -> Any:
    """None unless it is JSON."""
    try:
        return answer.json()
    except (ValueError, RecursionError):
        return None


def _seconds_to_wait(status: int, headers: Mapping[str, str], message: str) -> float | None:
    """None unless the refusal is for a rate limit."""
    after, reset = (headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    if status not in (403, 429):
        return None
    if after.isdecimal():
        return int(after)
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return 60 if status == 429 or "rate limit" in message.lower() else None
