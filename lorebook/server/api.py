"""The JSON API: a route for each operation that declares one."""

import json
from collections.abc import Iterable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from lorebook.errors import EditConflict, InvalidInput, LorebookError, NotFound, Outdated
from lorebook.operations.access import Refused
from lorebook.operations.operation import Operation
from lorebook.operations.table import OPERATIONS
from lorebook.server.books import Books
from lorebook.server.web.responses import error_response, json_response
from lorebook.text.display import json_text

ROUTED = [operation for operation in OPERATIONS if operation.route]
PUBLIC = {operation.route.replace(":path", ""): operation for operation in ROUTED if operation.returns}
_STATUSES = ((Refused, 403), (NotFound, 404), (EditConflict, 409), (InvalidInput, 400), (LorebookError, 503))


def api_routes(books: Books, operations: Iterable[Operation] = ROUTED) -> list[Route]:
    return [_route(books, operation) for operation in operations]


def _route(books: Books, operation: Operation) -> Route:
    async def answer(request: Request) -> Response:
        try:
            project, arguments = operation.checked(await given_arguments(request))
            return json_response(await books.call(operation, arguments, "http", project))
        except Outdated as error:
            return json_response(json_text({"error": str(error), "current": error.current}), 409)
        except LorebookError as error:
            return failure_response(error)

    method, path = operation.route.split()
    return Route(path, answer, methods=[method])


def failure_response(error: LorebookError) -> Response:
    return error_response(next(code for kind, code in _STATUSES if isinstance(error, kind)), str(error))


async def given_arguments(request: Request) -> dict[str, Any]:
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
