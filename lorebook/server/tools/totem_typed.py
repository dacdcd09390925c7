"""totem's tool for each type of memory, generated from the table of types."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from lorebook.memory.types import TOTEM_TYPES, TYPES, Field, MemoryType
from lorebook.server.tool import Tool, param
from lorebook.server.tools.totem_schema import FLAG, INTEGER, NUMBER, TEXT, TEXTS, totem_tool

if TYPE_CHECKING:
    from lorebook import Lorebook

_OPTIONS = param("array", items=param("object", additionalProperties=TEXT))
_SCHEMAS = {"text": TEXT, "texts": TEXTS, "objects": _OPTIONS, "flag": FLAG, "fraction": NUMBER, "line": INTEGER}
# Where totem's typed tools ask for more, or offer less, than their types do.
_ALSO_REQUIRED = {("decision", "rationale"), ("bug", "severity"), ("implementation", "kind")}
_NOT_OFFERED = {("bug", "state")}


def _create(
    kind: MemoryType,
    book: Lorebook,
    /,
    title: str,
    statement: str,
    tags: Any,
    details: str | None = None,
    **metadata: Any,
) -> Any:
    from lorebook.records.writing import remember

    fields = {"tags": tags, "details": details, "confidence": metadata.get("confidence")}
    return remember(book, kind.name, statement, title, metadata=metadata, **fields).data


def _flag_ambiguity(book: Lorebook, question: str, **arguments: Any) -> Any:
    arguments.setdefault("interpretations", [])
    return _create(TYPES["ambiguity"], book, statement=question, question=question, **arguments)


def _choices(fields: list[Field]) -> str:
    return "".join(f" {field.parameter}: {', '.join(field.choices)}." for field in fields if field.choices)


def _typed_tool(kind: MemoryType) -> Tool:
    offered = [field for field in kind.fields if (kind.name, field.key) not in _NOT_OFFERED]
    needed = [field for field in offered if field.required or (kind.name, field.key) in _ALSO_REQUIRED]
    return totem_tool(
        f"{kind.name}_create",
        f"Store: {kind.purpose[0].lower()}{kind.purpose[1:]}.{_choices(offered)}",
        partial(_create, kind),
        {"title": TEXT, "statement": TEXT, "tags": TEXTS} | {f.parameter: _SCHEMAS[f.kind] for f in needed},
        {f.parameter: _SCHEMAS[f.kind] for f in offered if f not in needed} | {"details": TEXT},
    )


TYPED_TOOLS = [
    *map(_typed_tool, TOTEM_TYPES),
    totem_tool(
        "flag_ambiguity",
        f"Store an ambiguity whose statement is its question.{_choices(TYPES['ambiguity'].required)}",
        _flag_ambiguity,
        {"title": TEXT, "question": TEXT, "tags": TEXTS, "impact": TEXT},
        {"interpretations": _OPTIONS, "details": TEXT},
    ),
]
