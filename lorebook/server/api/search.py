"""Search and context."""

from typing import Any

from lorebook.book import Lorebook
from lorebook.retrieval.report import account_json, hit_json
from lorebook.server.api.endpoint import like_tool
from lorebook.server.tool import param


def search(
    book: Lorebook, query: str, explain: bool = False, pairs: bool = True, log: bool = True, **options: Any
) -> Any:
    """`pairs` is the costly part of an explanation: it runs the model on every hit."""
    options.pop("all", None)  # Only false comes this far.
    results = book.search(query, explain=explain and pairs, log_as="http" if log else None, **options)
    hits = [hit_json(hit, explain=explain) | {"status": hit.entry.status or None} for hit in results]
    return account_json(results) | {"hits": hits}


def context(book: Lorebook, **options: Any) -> Any:
    return book.context(**options).to_json()


ENDPOINTS = [
    like_tool(
        "GET /api/search",
        "search",
        search,
        statuses=param("array"),
        off=param("array"),
        now=param("string"),
        why_not=param("string"),
        pairs=param("boolean"),
        log=param("boolean"),
    ),
    like_tool("GET /api/context", "context", context),
]
