"""totem's 29 tools, with its names, parameters and JSON, over Lorebook's library."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from lorebook.book import Lorebook
from lorebook.memory.results import Memory
from lorebook.memory.types import TOTEM_TYPES, TYPES, Field, MemoryType
from lorebook.operations.operation import FLAG, INTEGER, NUMBER, TEXT, TEXTS, Argument, Operation
from lorebook.records import memories_answer
from lorebook.text.display import json_text

_METADATA = Argument(dict[str, Any], keys={"rationale": "string"})
_EVIDENCE = Argument(list[dict[str, Any]], keys={"path": "string", "startLine": "integer", "endLine": "integer"})
_OPTIONS = Argument(list[dict[str, str]], keys={"description": "string"})
_EXPORT = Argument(dict[str, Any], keys={"exported_at": "string"})
_KINDS = {"text": TEXT, "texts": TEXTS, "objects": _OPTIONS, "flag": FLAG, "fraction": NUMBER, "line": INTEGER}
# Where totem's typed tools ask for more, or offer less, than their types do.
_ALSO_REQUIRED = {("decision", "rationale"), ("bug", "severity"), ("implementation", "kind")}
_NOT_OFFERED = {("bug", "state")}


def _default(argument: Argument, value: Any) -> Argument:
    return replace(argument, default=value)


def _tool(
    name: str,
    description: str,
    run: Callable[..., Any],
    required: Mapping[str, Argument],
    optional: Mapping[str, Argument],
    **facts: Any,
) -> Operation:
    """A tool in totem's manner: it answers in JSON, and an optional argument without a default may be null."""
    defaults = {key: argument.default for key, argument in optional.items() if argument.default is not ...}
    arguments = {key: replace(argument, required=True) for key, argument in required.items()}
    for key, argument in {**optional, "project": TEXT}.items():
        arguments[key] = argument if key in defaults else replace(argument, type=argument.type | None, default=None)

    def answer(book: Lorebook, **given: Any) -> str:
        return json_text(run(book, **defaults | given))

    return Operation(name, description, answer, arguments, **facts)


def _init_store(book: Lorebook) -> str:
    """All that a shared server's client may set up. Instructions and clients' settings are the user's to write."""
    book.create_store()
    note = "A shared server writes nothing outside the store; `lorebook init` adds the instructions for agents."
    return json_text({"project": str(book.project.root), "store": str(book.project.store), "notes": [note]})


def _init(book: Lorebook) -> Any:
    from lorebook.admin.setup import set_up

    return set_up(book).to_json()


def _create(book: Lorebook, related_memory_ids: Any = None, **fields: Any) -> Any:
    return book.remember(links=related_memory_ids, **fields).to_json()


def _get(book: Lorebook, id: str, include_evidence: bool) -> Any:
    return book.get(id, check=include_evidence).to_json()


def _update(book: Lorebook, id: str, metadata: Any = None, **fields: Any) -> Any:
    return book.update(id, whole_metadata=metadata, **fields).to_json()


def _list(book: Lorebook, type: str | None = None, status: str | None = None, **filters: Any) -> Any:
    return _items(book.memories.list(types=type, statuses=status, **filters))


def _items(memories: Sequence[Memory]) -> Any:
    return memories_answer(memories).to_json()


def _resolve(book: Lorebook, conflict_id: str, resolution: str) -> Any:
    return book.resolve(conflict_id, reason=resolution).to_json()


def _search(book: Lorebook, query: str, include_stale: bool, limit: int, **filters: Any) -> Any:
    return book.hits_json(book.search(query, limit, kinds="memory", log_as="mcp", **filters))


def _context(book: Lorebook, include_stale: bool, token_budget: Any = None, paths: Any = None, **options: Any) -> Any:
    kinds = ("memory", "document", "row")  # Its callers expect what was written down, not code or commits.
    return book.context(budget=token_budget, files=paths, kinds=kinds, calls=_CALLS, **options).to_json()


def _listing(name: str, description: str, select: Callable[[Lorebook, int], Sequence[Memory]], limit: int) -> Operation:
    optional = {"limit": _default(INTEGER, limit)}
    return _tool(name, description, lambda book, limit: _items(select(book, limit)), {}, optional, read_only=True)


def _create_typed(
    kind: MemoryType,
    book: Lorebook,
    /,
    title: str,
    statement: str,
    tags: Any,
    details: str | None = None,
    **metadata: Any,
) -> Any:
    fields = {"tags": tags, "details": details, "confidence": metadata.get("confidence")}
    return book.remember(kind.name, statement, title, metadata=metadata, **fields).to_json()


def _flag_ambiguity(book: Lorebook, question: str, **arguments: Any) -> Any:
    arguments.setdefault("interpretations", [])
    return _create_typed(TYPES["ambiguity"], book, statement=question, question=question, **arguments)


def _choices(fields: list[Field]) -> str:
    return "".join(f" {field.parameter}: {', '.join(field.choices)}." for field in fields if field.choices)


def _typed_tool(kind: MemoryType) -> Operation:
    offered = [field for field in kind.fields if (kind.name, field.key) not in _NOT_OFFERED]
    needed = [field for field in offered if field.required or (kind.name, field.key) in _ALSO_REQUIRED]
    return _tool(
        f"{kind.name}_create",
        f"Store: {kind.purpose[0].lower()}{kind.purpose[1:]}.{_choices(offered)}",
        partial(_create_typed, kind),
        {"title": TEXT, "statement": TEXT, "tags": TEXTS} | {f.parameter: _KINDS[f.kind] for f in needed},
        {f.parameter: _KINDS[f.kind] for f in offered if f not in needed} | {"details": TEXT},
    )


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
_STALE = {"include_stale": _default(FLAG, False)}

TABLE = [
    _tool(
        "totem_init_tool",
        "Create the project's store, and add instructions for agents to it.",
        _init,
        {},
        {},
        when_shared=_init_store,
    ),
    _tool(
        "memory_create_tool",
        f"Store a memory, and hear of duplicates and conflicts. Types: {', '.join(TYPES)}. "
        f"Required metadata: {_NEEDED}. Evidence is {{path, startLine, endLine}}; its hash is worked out for you.",
        _create,
        {"type": TEXT, "title": TEXT, "statement": TEXT, "tags": TEXTS},
        {"details": TEXT, "evidence": _EVIDENCE, "related_memory_ids": TEXTS, "metadata": _METADATA},
    ),
    _tool(
        "memory_get_tool",
        "One memory with its history and conflicts. include_evidence checks whether the cited code has changed.",
        _get,
        {"id": TEXT},
        {"include_evidence": _default(FLAG, True)},
        read_only=True,
    ),
    _tool(
        "memory_update_tool",
        "Change a memory; the history keeps the reason. Tags, evidence and metadata are each replaced whole, "
        "unless empty. "
        "Give evidence again, without a hash, to confirm a stale memory.",
        _update,
        {"id": TEXT},
        dict.fromkeys(("reason", "title", "statement"), TEXT)
        | {"tags": TEXTS, "status": TEXT, "evidence": _EVIDENCE, "metadata": _METADATA},
    ),
    _tool(
        "memory_delete_tool",
        "Take a memory out of use. Setting its status to active brings it back.",
        lambda book, id, reason: _update(book, id, status="deleted", reason=reason),
        {"id": TEXT, "reason": TEXT},
        {},
    ),
    _tool(
        "memory_list_tool",
        "List memories. sort: updated_at (default), created_at or importance.",
        _list,
        {},
        {"type": TEXT, "tags": TEXTS, "status": TEXT, "sort": TEXT, "limit": _default(INTEGER, 50)},
        read_only=True,
    ),
    _listing("memory_recent_tool", "The newest memories.", lambda book, n: book.memories.recent(n), 5),
    _listing("memory_tasks_tool", "Unfinished work: tags task:NAME.", lambda book, n: book.memories.in_progress(n), 10),
    _listing(
        "memory_commands_tool", "How commands went: tags cmd:NAME.", lambda book, n: book.memories.commands(n), 20
    ),
    _tool(
        "resolve_conflict_tool",
        'Settle a conflict. "Keep new" or "Keep existing" supersedes the other memory; any other text keeps both.',
        _resolve,
        {"conflict_id": TEXT, "resolution": TEXT},
        {},
    ),
    _tool(
        "memory_search_tool",
        "Find memories by meaning and keyword, best first. Stale ones always show, marked and ranked lower.",
        _search,
        {"query": TEXT},
        {"types": TEXTS, "tags": TEXTS, **_STALE, "limit": _default(INTEGER, 20)},
        read_only=True,
    ),
    _tool(
        "engineering_context_tool",
        "What bears on a task, within a token budget, with conflicts and stale warnings. Call it before you start.",
        _context,
        {"tags": TEXTS},
        {"task": TEXT, "token_budget": INTEGER, "types": TEXTS, **_STALE, "current_task": TEXT, "paths": TEXTS},
        read_only=True,
    ),
    _tool(
        "memory_export_tool",
        "All of the project's records, with history and conflicts.",
        lambda book: book.exchange.export(),
        {},
        {},
        read_only=True,
    ),
    _tool(
        "memory_import_tool",
        "Take in an export from Lorebook or totem, all or nothing. Known ids are skipped.",
        lambda book, data: book.exchange.import_(data).to_json(),
        {"data": _EXPORT},
        {},
    ),
    *map(_typed_tool, TOTEM_TYPES),
    _tool(
        "flag_ambiguity",
        f"Store an ambiguity whose statement is its question.{_choices(TYPES['ambiguity'].required)}",
        _flag_ambiguity,
        {"title": TEXT, "question": TEXT, "tags": TEXTS, "impact": TEXT},
        {"interpretations": _OPTIONS, "details": TEXT},
    ),
]
