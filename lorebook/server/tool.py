"""A tool's definition, and the checking of its arguments.

Tools are plain data, not decorated functions: the SDK would drop misspelt arguments silently, and its
generated schemas are several times longer.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from lorebook.errors import InvalidInput
from lorebook.model.values import is_empty
from lorebook.text.display import one_line

Schema = dict[str, Any]


def param(kind: str, description: str = "", **more: Any) -> Schema:
    """A parameter's JSON schema. An `array` holds strings unless `items` says otherwise."""
    items = {"items": {"type": "string"}} if kind == "array" else {}
    return {"type": kind, **items, **({"description": description} if description else {}), **more}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    run: Callable[..., str]
    """Called with the `Lorebook`, and by keyword with the arguments that were given."""
    params: Mapping[str, Schema]
    required: tuple[str, ...] = ()
    read_only: bool = False
    takes_project: bool = True
    """Whether `project` picks the project. agendum's tools use that name for a board."""

    @property
    def schema(self) -> Schema:
        properties = ({"project": param("string")} if self.takes_project else {}) | dict(self.params)
        schema: Schema = {"type": "object", "properties": properties}
        if self.required:
            schema["required"] = list(self.required)
        return schema

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments in their schema's types. Every tool and route takes its arguments through here.

        Some clients fill in every argument, so an empty value counts as left out. Only a required one is passed on,
        since a caller has no other way to say "none", as for totem's `tags`.
        """
        known = self.schema["properties"]
        if unknown := [name for name in arguments if name not in known]:
            from difflib import get_close_matches

            name = one_line(unknown[0], 60)
            guess = f" Did you mean `{close[0]}`?" if (close := get_close_matches(name, known, 1)) else ""
            raise InvalidInput(f"{self.name} has no argument `{name}`.{guess} It takes: {', '.join(known)}.")
        given = {
            name: _converted(name, value, known[name])
            for name, value in arguments.items()
            if value is not None and (name in self.required or not _is_empty(value, known[name]))
        }
        if missing := [f"`{name}`" for name in self.required if name not in given]:
            raise InvalidInput(f"{self.name} needs {' and '.join(missing)}.")
        return given


_TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}


def _kinds(schema: Schema) -> list[str]:
    return [option["type"] for option in schema.get("anyOf", [schema]) if option.get("type") in _TYPES]


def _is_empty(value: Any, schema: Schema) -> bool:
    """Also where it comes as JSON in a string, unless the argument is text."""
    if isinstance(value, str) and "string" not in _kinds(schema):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return is_empty(value)


def _converted(name: str, value: Any, schema: Schema) -> Any:
    """Clients send lists, objects, numbers and flags as JSON in a string, and the reverse."""
    kinds = _kinds(schema)

    def fits(candidate: Any) -> bool:
        return any(isinstance(candidate, _TYPES[k]) and isinstance(candidate, bool) == (k == "boolean") for k in kinds)

    if not kinds or fits(value):
        return value
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if fits(decoded := json.loads(value.lower() if "boolean" in kinds else value)):
                return decoded
        if "array" in kinds:
            return value  # The library knows whether commas divide it, as in tags, or not, as in a sentence.
    elif "integer" in kinds and isinstance(value, float) and value.is_integer():
        return int(value)
    elif "string" in kinds:
        return json.dumps(value, ensure_ascii=False)
    raise InvalidInput(f"`{name}` must be of type {' or '.join(kinds)}, not {one_line(repr(value), 60)}.")
