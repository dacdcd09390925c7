"""An endpoint is a tool behind a route, so HTTP and MCP check arguments alike and pass the same guards."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from lorebook.errors import EditConflict, InvalidInput, LorebookError, NotFound
from lorebook.server.shared_book import Refused, SharedBook
from lorebook.server.tool import Schema, Tool
from lorebook.server.tools import tools_in
from lorebook.server.web.responses import error_response, json_response
from lorebook.text.display import json_text

_NATIVE = tools_in(["native"])
_STATUSES = ((Refused, 403), (NotFound, 404), (EditConflict, 409), (InvalidInput, 400), (LorebookError, 503))


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    tool: Tool

    def route(self, shared: SharedBook) -> Route:
        async def answer(request: Request) -> Response:
            try:
                arguments = self.tool.checked(await _given(request))
                project = arguments.pop("project", None)
                return json_response(await shared.call(self.tool, arguments, project))
            except LorebookError as error:
                return error_response(next(code for kind, code in _STATUSES if isinstance(error, kind)), str(error))

        return Route(self.path, answer, methods=[self.method])


def like_tool(route: str, name: str, run: Callable[..., Any], **more: Schema) -> Endpoint:
    """An endpoint, such as `GET /api/search`, that takes the arguments of a native tool and perhaps more."""
    method, path = route.split()
    tool = _NATIVE[name]
    return Endpoint(method, path, replace(tool, run=_in_json(run), params={**tool.params, **more}))


def reader(path: str, run: Callable[..., Any], **params: Schema) -> Endpoint:
    """A GET endpoint that has no tool."""
    return Endpoint("GET", path, Tool(path, "", _in_json(run), params, read_only=True))


def _in_json(run: Callable[..., Any]) -> Callable[..., str]:
    return lambda *arguments, **named: json_text(run(*arguments, **named))


async def _given(request: Request) -> dict[str, Any]:
    """The arguments in the query, the body and the path. One that the query repeats is a list."""
    query = {name: request.query_params.getlist(name) for name in request.query_params}
    try:
        body = json.loads(await request.body() or b"{}")
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the body is not JSON: {error}") from None
    if not isinstance(body, dict):
        raise InvalidInput("the body must be a JSON object")
    in_query = {name: values if len(values) > 1 else values[0] for name, values in query.items()}
    return in_query | body | request.path_params
