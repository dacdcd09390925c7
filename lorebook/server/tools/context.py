"""The `context` tool."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lorebook.server.tool import Tool, param

if TYPE_CHECKING:
    from lorebook import Lorebook

CALLS = {
    "conflict": "`list` kind=conflict",
    "unreadable record": "`status`",
    "notice": "raise the budget",
    "stale warning": "`list` status=stale",
    "blocking ambiguity": "`list` types=ambiguity",
    "must constraint": "`list` types=constraint",
    "invariant": "`list` types=invariant",
}
"""The tool that lists what a context only counts, by the count's noun."""


def context(book: Lorebook, **options: Any) -> str:
    return book.context(calls=CALLS, **options).report()


TOOLS = [
    Tool(
        "context",
        "Call before a task: the constraints, decisions, gotchas and docs that bear on it, "
        "with conflicts and stale warnings. `get` gives an [id] in full.",
        context,
        {
            "task": param("string", "In plain words"),
            "files": param("array", "Files you will touch"),
            "tags": param("array"),
            "types": param("array"),
            "budget": param("integer", "Tokens; default 2000"),
            "explain": param("boolean"),
        },
        read_only=True,
    )
]
