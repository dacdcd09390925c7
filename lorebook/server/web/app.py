"""The ASGI application: MCP, the JSON API, the inspector and `/health`, behind one guard."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from lorebook import limits
from lorebook.server.api import PUBLIC, api_routes
from lorebook.server.books import Books, SharedBook
from lorebook.server.mcp_server import make_server
from lorebook.server.tool_sets import tools_in
from lorebook.server.web.credentials import Credentials
from lorebook.server.web.guard import Guard
from lorebook.server.web.page import page_routes
from lorebook.server.web.responses import error_response, json_response

_NO_ROUTE = f"there is no such route; MCP is at /mcp, and the API has {', '.join(PUBLIC)}"


def make_app(shared: SharedBook, tool_sets: Iterable[str], credentials: Credentials, hosts: Iterable[str]) -> ASGIApp:
    return Guard(routed_app(shared, tool_sets), credentials, hosts)


def routed_app(shared: Books, tool_sets: Iterable[str], first: Iterable[Route] = ()) -> ASGIApp:
    """It checks no credentials. The routes in `first` go before its own."""
    # Without sessions, clients outlive a restart and no open stream holds up a shutdown.
    mcp = StreamableHTTPSessionManager(make_server(shared, tools_in(tool_sets)), json_response=True, stateless=True)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        with shared.kept_current():
            async with mcp.run():
                yield

    return Starlette(
        routes=[
            *first,
            Route("/health", _health),
            Route("/mcp", StreamableHTTPASGIApp(mcp)),
            *api_routes(shared),
            *page_routes(),
        ],
        middleware=[Middleware(RequestBodyLimitMiddleware, max_body_size=limits.REQUEST_BYTES)],
        exception_handlers={HTTPException: _http_error, Exception: _fault},
        lifespan=lifespan,
    )


async def _health(request: Request) -> Response:
    return json_response('{"status": "ok"}')


async def _http_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = error_response(error.status_code, _NO_ROUTE if error.status_code == 404 else error.detail)
    response.headers.update(error.headers or {})
    return response


async def _fault(request: Request, error: Exception) -> Response:
    return error_response(500, "Lorebook failed unexpectedly; the server's output has the details")
