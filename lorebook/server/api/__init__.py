"""The JSON API under `/api`. Each module has a list, `ENDPOINTS`."""

from starlette.routing import Route

from lorebook.server.api import board, inspection, records, search
from lorebook.server.shared_book import SharedBook

ENDPOINTS = [*search.ENDPOINTS, *records.ENDPOINTS, *board.ENDPOINTS, *inspection.ENDPOINTS]


def api_routes(shared: SharedBook) -> list[Route]:
    return [endpoint.route(shared) for endpoint in ENDPOINTS]
