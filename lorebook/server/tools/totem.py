"""totem's 29 tools, with its names, parameters and JSON, over Lorebook's library."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from lorebook.memory.types import TYPES
from lorebook.server.tool import Tool
from lorebook.server.tools.totem_schema import FLAG, INTEGER, OBJECT, OBJECTS, TEXT, TEXTS, totem_tool, with_default
from lorebook.server.tools.totem_typed import TYPED_TOOLS

if TYPE_CHECKING:
    from lorebook import Lorebook
    from lorebook.memory.listing import Memory


def _init(book: Lorebook) -> Any:
    from lorebook.admin.setup import set_up

    return set_up(book).to_json()


def _create(book: Lorebook, related_memory_ids: Any = None, **fields: Any) -> Any:
    from lorebook.records.writing import remember

    return remember(book, links=related_memory_ids, **fields).data


def _get(book: Lorebook, id: str, include_evidence: bool) -> Any:
    from lorebook.records.reading import show

    return show(book, id, check=include_evidence).data


def _update(book: Lorebook, id: str, metadata: Any = None, **fields: Any) -> Any:
    from lorebook.records.writing import update

    return update(book, id, whole_metadata=metadata, **fields).data


def _list(book: Lorebook, type: str | None = None, status: str | None = None, **filters: Any) -> Any:
    return _items(book.memories.list(types=type, statuses=status, **filters))


def _items(memories: Sequence[Memory]) -> Any:
    from lorebook.records.reading import memories_answer

    return memories_answer(memories).data


def _resolve(book: Lorebook, conflict_id: str, resolution: str) -> Any:
    from lorebook.records.writing import resolve

    return resolve(book, conflict_id, resolution=resolution).data


def _search(book: Lorebook, query: str, include_stale: bool, limit: int, **filters: Any) -> Any:
    from lorebook.records.hits import search_json

    return search_json(book, book.search(query, limit, kinds="memory", log_as="mcp", **filters))


def _context(book: Lorebook, include_stale: bool, token_budget: Any = None, paths: Any = None, **options: Any) -> Any:
    return book.context(budget=token_budget, files=paths, calls=_CALLS, **options).to_json()


def _listing(name: str, description: str, select: Callable[[Lorebook, int], Sequence[Memory]], limit: int) -> Tool:
    optional = {"limit": with_default(INTEGER, limit)}
    return totem_tool(name, description, lambda book, limit: _items(select(book, limit)), {}, optional, read_only=True)


_NEEDED = "; ".join(f"{t.name}: {', '.join(f.key for f in t.required)}" for t in TYPES.values() if t.required)
_CALLS = {
    "conflict": "see `conflicts`",
    "unreadable record": "see `warnings`",
    "notice": "see `warnings`",
    "stale warning": "memory_list_tool status=potentially_stale",
    "blocking ambiguity": "memory_list_tool type=ambiguity",
    "must constraint": "memory_list_tool type=constraint",
    "invariant": "memory_list_tool type=invariant",
}
_STALE = {"include_stale": with_default(FLAG, False)}

TOOLS = [
    totem_tool("totem_init_tool", "Create the project's store, and add instructions for agents to it.", _init, {}, {}),
    totem_tool(
        "memory_create_tool",
        f"Store a memory, and hear of duplicates and conflicts. Types: {', '.join(TYPES)}. "
        f"Required metadata: {_NEEDED}. Evidence is {{path, startLine, endLine}}; its hash is worked out for you.",
        _create,
        {"type": TEXT, "title": TEXT, "statement": TEXT, "tags": TEXTS},
        {"details": TEXT, "evidence": OBJECTS, "related_memory_ids": TEXTS, "metadata": OBJECT},
    ),
    totem_tool(
        "memory_get_tool",
        "One memory with its history and conflicts. include_evidence checks whether the cited code has changed.",
        _get,
        {"id": TEXT},
        {"include_evidence": with_default(FLAG, True)},
        read_only=True,
    ),
    totem_tool(
        "memory_update_tool",
        "Change a memory; the history keeps the reason. Tags, evidence and metadata are each replaced whole, "
        "unless empty. "
        "Give evidence again, without a hash, to confirm a stale memory.",
        _update,
        {"id": TEXT},
        dict.fromkeys(("reason", "title", "statement"), TEXT)
        | {"tags": TEXTS, "status": TEXT, "evidence": OBJECTS, "metadata": OBJECT},
    ),
    totem_tool(
        "memory_delete_tool",
        "Take a memory out of use. Setting its status to active brings it back.",
        lambda book, id, reason: _update(book, id, status="deleted", reason=reason),
        {"id": TEXT, "reason": TEXT},
        {},
    ),
    totem_tool(
        "memory_list_tool",
        "List memories. sort: updated_at (default), created_at or importance.",
        _list,
        {},
        {"type": TEXT, "tags": TEXTS, "status": TEXT, "sort": TEXT, "limit": with_default(INTEGER, 50)},
        read_only=True,
    ),
    _listing("memory_recent_tool", "The newest memories.", lambda book, n: book.memories.recent(n), 5),
    _listing("memory_tasks_tool", "Unfinished work: tags task:NAME.", lambda book, n: book.memories.in_progress(n), 10),
    _listing(
        "memory_commands_tool", "How commands went: tags cmd:NAME.", lambda book, n: book.memories.commands(n), 20
    ),
    totem_tool(
        "resolve_conflict_tool",
        'Settle a conflict. "Keep new" or "Keep existing" supersedes the other memory; any other text keeps both.',
        _resolve,
        {"conflict_id": TEXT, "resolution": TEXT},
        {},
    ),
    totem_tool(
        "memory_search_tool",
        "Find memories by meaning and keyword, best first. Stale ones always show, marked and ranked lower.",
        _search,
        {"query": TEXT},
        {"types": TEXTS, "tags": TEXTS, **_STALE, "limit": with_default(INTEGER, 20)},
        read_only=True,
    ),
    totem_tool(
        "engineering_context_tool",
        "What bears on a task, within a token budget, with conflicts and stale warnings. Call it before you start.",
        _context,
        {"tags": TEXTS},
        {"task": TEXT, "token_budget": INTEGER, "types": TEXTS, **_STALE, "current_task": TEXT, "paths": TEXTS},
        read_only=True,
    ),
    totem_tool(
        "memory_export_tool",
        "All of the project's records, with history and conflicts.",
        lambda book: book.exchange.export(),
        {},
        {},
        read_only=True,
    ),
    totem_tool(
        "memory_import_tool",
        "Take in an export from Lorebook or totem, all or nothing. Known ids are skipped.",
        lambda book, data: book.exchange.import_(data).to_data(),
        {"data": OBJECT},
        {},
    ),
    *TYPED_TOOLS,
]
