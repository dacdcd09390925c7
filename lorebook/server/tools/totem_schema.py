"""Tools in totem's manner: its form of schema, and JSON for an answer."""

from collections.abc import Callable, Mapping
from typing import Any

from lorebook.server.tool import Schema, Tool, param
from lorebook.text.display import json_text

TEXT, TEXTS, INTEGER, NUMBER, FLAG = map(param, ("string", "array", "integer", "number", "boolean"))
OBJECT = param("object", additionalProperties=True)
OBJECTS = param("array", items=OBJECT)


def with_default(schema: Schema, value: Any) -> Schema:
    return schema | {"default": value}


def totem_tool(
    name: str,
    description: str,
    run: Callable[..., Any],
    required: Mapping[str, Schema],
    optional: Mapping[str, Schema],
    *,
    read_only: bool = False,
) -> Tool:
    """An optional parameter without a default of its own may be null."""
    others = {
        key: schema if "default" in schema else {"anyOf": [schema, {"type": "null"}], "default": None}
        for key, schema in {**optional, "project": TEXT}.items()
    }
    defaults = {key: schema["default"] for key, schema in optional.items() if "default" in schema}

    def answer(book: Any, **arguments: Any) -> str:
        return json_text(run(book, **defaults | arguments))

    return Tool(name, description, answer, {**required, **others}, tuple(required), read_only)
