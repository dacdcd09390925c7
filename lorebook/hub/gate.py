"""What every request to a replica passes: its token and its rate are checked, and it is counted and logged."""

import json
import logging
import time
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

from anyio import to_thread
from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lorebook.errors import DatabaseError
from lorebook.hub.tokens import Member, Tokens, digest_of
from lorebook.hub.webhooks import PREFIX
from lorebook.server.web.guard import HEADERS, bearer_of, is_from_elsewhere
from lorebook.server.web.page import is_page
from lorebook.server.web.responses import error_response

caller: ContextVar[Member] = ContextVar("caller")
"""Who made the request that is being answered."""
chosen_repository: ContextVar[str] = ContextVar("chosen_repository", default="")
"""The one that the inspector's picker names, if the request comes from that page."""
log = logging.getLogger("lorebook.hub")
_PROBES = ("/health", "/ready", "/metrics")
_BURST_SECONDS = 5
_MOST_BUCKETS = 10_000


class JsonLines(logging.Formatter):
    """A library's message or an exception's may quote a request, so only their places in the code are written."""

    def format(self, record: logging.LogRecord) -> str:
        line = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "level": record.levelname.lower()}
        line |= getattr(record, "fields", None) or {"event": record.name, "at": f"{record.module}:{record.lineno}"}
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            line |= {"error": type(error).__name__, "trace": " ".join(f"{f.filename}:{f.lineno}" for f in frames)}
        return json.dumps(line)


class _Rates:
    """A bucket for each caller, which fills at the rate and holds a few seconds' worth."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._buckets: dict[str, tuple[float, float]] = {}

    def allows(self, name: str) -> bool:
        now, most = time.monotonic(), self._rate * _BURST_SECONDS
        left, then = self._buckets.pop(name, (most, now))
        left = min(left + (now - then) * self._rate, most)
        self._buckets[name] = (left - 1 if left >= 1 else left, now)
        if len(self._buckets) > _MOST_BUCKETS:
            del self._buckets[next(iter(self._buckets))]
        return left >= 1


class Gate:
    def __init__(self, app: ASGIApp, tokens: Tokens, rate: float, registry: CollectorRegistry) -> None:
        self._app, self._tokens, self._rates = app, tokens, _Rates(rate)
        self._known: set[str] = set()
        """Digests of tokens that have worked. Other requests share their address's rate, and so cannot slow these."""
        self._count = Counter("lorebook_requests", "Requests answered.", ["route", "status"], registry=registry)
        self._seconds = Histogram("lorebook_request_seconds", "Time to answer.", ["route"], registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        began, status, fault = time.monotonic(), 0, None

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        request = Request(scope)
        admitted = await self._admit(request)
        if isinstance(admitted, Member):
            caller.set(admitted)
            chosen_repository.set(request.cookies.get("lorebook-repository", ""))
        try:
            await (admitted if isinstance(admitted, Response) else self._app)(scope, receive, send_with_headers)
        except ClientDisconnect:
            status = 499
        except Exception as error:  # The application has answered with 500.
            fault = error
        # The route's pattern, since a path can hold an id or a file's name.
        route, seconds = getattr(scope.get("route"), "path", "none"), time.monotonic() - began
        self._count.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
        if route not in _PROBES or status != 200:
            fields = {"event": "request", "method": scope["method"], "route": route, "status": status}
            fields |= {
                "ms": round(seconds * 1000, 1),
                "member": admitted.name if isinstance(admitted, Member) else None,
            }
            log.log(logging.ERROR if status >= 500 else logging.INFO, "", exc_info=fault, extra={"fields": fields})

    async def _admit(self, request: Request) -> Member | Response | None:
        """Who asks, or the refusal. None for what needs no token: probes, the inspector's files and webhooks."""
        if (path := request.scope["path"]) in _PROBES or is_page(path):
            return None
        if is_from_elsewhere(request):
            return error_response(403, "requests from other origins are refused")
        digest, address = digest_of(token := bearer_of(request)), request.client.host if request.client else ""
        is_webhook = path.startswith(PREFIX)
        if not self._rates.allows(f"webhook {address}" if is_webhook else digest if digest in self._known else address):
            return _refusal(429, "too many requests; try again in a second", "Retry-After", "1")
        if is_webhook:
            return None
        try:
            member = await to_thread.run_sync(self._tokens.holder, token) if token else None
        except DatabaseError:
            return _refusal(503, "the hub's database is down or busy; try again shortly", "Retry-After", "1")
        if member is None:
            how = "the token is missing, unknown or revoked; send `Authorization: Bearer TOKEN`"
            return _refusal(401, how, "WWW-Authenticate", "Bearer")
        self._known.add(digest)
        return member


def _refusal(status: int, message: str, header: str, value: str) -> Response:
    response = error_response(status, message)
    response.headers[header] = value
    return response
