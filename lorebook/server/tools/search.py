"""The `search` tool."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lorebook.server.tool import Tool, param

if TYPE_CHECKING:
    from lorebook import Lorebook


def search(book: Lorebook, query: str, limit: int = 8, explain: bool = False, all: bool = False, **options: Any) -> str:
    from lorebook.retrieval.report import results_text

    find = book.all_projects.search if all else book.search
    return results_text(find(query, limit, explain=explain, log_as="mcp", **options), explain=explain)


TOOLS = [
    Tool(
        "search",
        'Find memories, tasks, docs and commits. Ask in plain words; "quote" exact phrases. '
        "Time phrases work (last week, in May 2026, latest). The list arguments filter, except files.",
        search,
        {
            "query": param("string"),
            "limit": param("integer"),
            "files": param("array", "Also bring memories anchored in these files"),
            "kinds": param("array", "memory, task, document, commit, row"),
            "types": param("array"),
            "statuses": param("array"),
            "tags": param("array"),
            "boards": param("array"),
            "origins": param("array", "project, user, worktree, source"),
            "paths": param("array"),
            "since": param("string", "Date"),
            "until": param("string", "Date"),
            "all": param("boolean", "Every project of the user's"),
            "explain": param("boolean"),
        },
        required=("query",),
        read_only=True,
    )
]
