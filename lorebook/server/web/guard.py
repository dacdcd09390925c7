"""What every request passes first: the checks of Host, Origin and credentials. It also sets the answer's headers."""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lorebook.server.web.credentials import Credentials, matches
from lorebook.server.web.page import is_page, signed_in_page, signed_out_page
from lorebook.server.web.responses import error_response

_HOW_TO_SIGN_IN = "send `Authorization: Bearer TOKEN`; `lorebook serve --print-token` shows the token"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def bearer_of(request: Request) -> str:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""


def is_from_elsewhere(request: Request) -> bool:
    """Whether a page of another origin sent it."""
    host = request.headers.get("host", "").lower()
    return request.headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}")


class Guard:
    def __init__(self, app: ASGIApp, credentials: Credentials, hosts: Iterable[str]) -> None:
        self._app, self._credentials = app, credentials
        self._hosts = {"localhost", *(host.lower() for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await (self._answer(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _answer(self, request: Request) -> Response | None:
        """None lets the request through."""
        host, path = request.headers.get("host", "").lower(), request.scope["path"]
        if not self._is_ours(host):
            return error_response(403, "this server does not answer to that Host; start it with --allow-host NAME")
        if is_from_elsewhere(request):
            return error_response(403, "requests from other origins are refused")
        if path == "/" and self._credentials.redeem(request.query_params.get("ticket", "")):
            return signed_in_page(self._credentials)
        if path == "/health" or self._is_allowed(request, path):
            return None
        refusal = signed_out_page() if path == "/" else error_response(401, _HOW_TO_SIGN_IN)
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal

    def _is_ours(self, host: str) -> bool:
        """A name must be known, since its owner can point it here. Only this machine is asked for by its address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name in self._hosts:
                return True
            address = ipaddress.ip_address(name)
        except ValueError:
            return False
        return address.is_loopback or not self._hosts.isdisjoint(("0.0.0.0", "::"))

    def _is_allowed(self, request: Request, path: str) -> bool:
        ours, bearer = self._credentials, bearer_of(request)
        return (
            matches(bearer, ours.token)
            or (path.startswith("/api/") and matches(bearer, ours.api_key))
            or (is_page(path) and matches(request.cookies.get(ours.cookie_name, ""), ours.cookie))
        )
