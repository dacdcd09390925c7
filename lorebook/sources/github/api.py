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

import github
from urllib3 import Retry

from lorebook.errors import InvalidInput, LorebookError, NotFound
from lorebook.store.programs import find_program
from lorebook.text.dates import format_minute
from lorebook.text.display import one_line

PUBLIC = "github.com"
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_NEXT = re.compile(r'<([^>]+)>; *rel="next"')
_LOOPBACK = ("localhost", "127.0.0.1")
_LONGEST_WAIT, _WAITS = 120, 3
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
    """One request at a time, as GitHub asks. The client sends every request to its own server, whatever a link says."""

    def __init__(self, server: Server, token: str) -> None:
        self._server, self._has_token = server, bool(token)
        retry = Retry(2, status_forcelist=(500, 502, 503, 504), backoff_factor=0.5, respect_retry_after_header=False)
        self._client = github.Github(
            auth=github.Auth.Token(token) if token else None,
            base_url=server.api,
            user_agent="lorebook",
            timeout=30,
            retry=retry,
            seconds_between_requests=None,
        )

    def close(self) -> None:
        self._client.close()

    def page(self, path: str) -> Page:
        for waits_left in range(_WAITS, -1, -1):
            try:
                headers, items = self._client.requester.requestJsonAndCheck("GET", path, headers=dict(_HEADERS))
                break
            except github.GithubException as error:
                self._wait_or_raise(error, may_wait=waits_left > 0)
            except (OSError, RuntimeError, ValueError) as error:
                raise Interrupted(f"{self._server.api} cannot be read ({one_line(str(error), 200)})") from error
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise Interrupted(f"{self._server.api} does not answer as GitHub does")
        # Links name the repository by its number, and only their query differs from one page to the next.
        link = _NEXT.search(headers.get("link", ""))
        following = f"{path.partition('?')[0]}?{urlsplit(link[1]).query}" if link and items else ""
        return Page(items, "" if following == path else following)

    def items(self, path: str) -> Iterator[dict[str, Any]]:
        while path:
            items, path = self.page(path)
            yield from items

    def _wait_or_raise(self, error: github.GithubException, *, may_wait: bool) -> None:
        message = one_line(str(error.data.get("message", "") if isinstance(error.data, dict) else ""), 200)
        if (seconds := _seconds_to_wait(error.status, error.headers or {}, message)) is not None:
            if may_wait and seconds <= _LONGEST_WAIT:
                time.sleep(seconds)
                return
            until = format_minute(datetime.fromtimestamp(time.time() + min(seconds, 86400), UTC))
            more = "" if self._has_token else f"; for a higher one, {_LOG_IN}"
            raise Interrupted(f"GitHub's rate limit is used up until {until}{more}")
        if error.status in (404, 410):
            raise NotFound("your login cannot see it" if self._has_token else f"it is private; {_LOG_IN}")
        hint = f"; {_LOG_IN}" if error.status == 401 else ""
        raise Interrupted(f"{self._server.api} answered {error.status} {message}".rstrip() + hint)


def _seconds_to_wait(status: int, headers: Mapping[str, Any], message: str) -> float | None:
    """None unless the refusal is for a rate limit."""
    after, reset = (str(headers.get(name, "")) for name in ("retry-after", "x-ratelimit-reset"))
    if status not in (403, 429):
        return None
    if after.isdecimal():
        return int(after)
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return 60 if status == 429 or "rate limit" in message.lower() else None
