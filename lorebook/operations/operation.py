"""How an operation is declared, and how a client's arguments are read.

Declarations are plain data. pydantic turns their types into schemas and converts values, and loads only when a server
asks for that: the command line has typed its arguments already, and calls the declared function itself.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from lorebook.answer import Result
from lorebook.errors import InvalidInput
from lorebook.model.values import from_json, is_empty
from lorebook.text.display import json_text, one_line

if TYPE_CHECKING:
    from pydantic import TypeAdapter

    from lorebook.book import Lorebook

Protocol = Literal["mcp", "http"]
F = TypeVar("F", bound=Callable[..., Any])
# The items of a list or an object are left to the library, which knows the many ways to write them.
_OUTER_TYPES = {"integer": int, "number": float, "boolean": bool, "array": list, "object": dict}


@dataclass(frozen=True)
class Argument:
    type: Any = str
    help: str = ""
    required: bool = False
    choices: Sequence[str] = ()
    """Offered to clients. The library checks the value, and forgives its letter case."""
    default: Any = ...
    """Shown in the schema. The function applies it."""
    listed: bool = True
    """Whether the tool list shows it. Every agent reads that list in every conversation."""
    path: bool = False
    """It names files to read, which a shared server confines to its project."""
    reaches: Literal["", "user store", "other projects"] = ""
    """The user's own data that it opens when it is set. Such a call also works outside any project."""
    only_looks: Sequence[str] = ()
    """Its values under which an operation that otherwise writes does not."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """For an object or a list of objects, some keys with their JSON types. Gemini rejects an object with none."""

    @property
    def schema(self) -> dict[str, Any]:
        notes = {"description": self.help, "enum": list(self.choices)}
        default = {} if self.default is ... else {"default": self.default}
        return _with_keys(_schema(self.type), self.keys) | {key: note for key, note in notes.items() if note} | default

    @property
    def kind(self) -> str:
        """Its type's name in JSON Schema, apart from null."""
        schema = _schema(self.type)
        return str(schema.get("anyOf", [schema])[0]["type"])

    def is_given(self, value: Any) -> bool:
        """Some clients fill in every argument, so an empty value counts as left out.

        A required one is passed on, since a caller has no other way to say "none", as for totem's `tags`.
        """
        decoded = value if self.kind == "string" else from_json(value)
        return value is not None and (self.required or not is_empty(decoded))

    def read(self, name: str, value: Any) -> Any:
        """Clients send lists, objects, numbers and flags as JSON in a string, and the reverse."""
        if self.kind == "string":
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        decoded = from_json(value)
        if self.kind == "boolean" or not isinstance(decoded, bool):
            with suppress(ValueError):
                return _adapter(_OUTER_TYPES[self.kind]).validate_python(decoded)
        if self.kind == "array" and isinstance(value, str):
            return value  # The library knows whether commas divide it, as in tags, or not, as in a sentence.
        raise InvalidInput(f"`{name}` must be of type {self.kind}, not {one_line(repr(value), 60)}.")


TEXT, TEXTS, INTEGER, NUMBER, FLAG = map(Argument, (str, list[str], int, float, bool))
REQUIRED_TEXT = Argument(required=True)
LOCAL = Argument(bool, "Do without the hub", listed=False)
"""Under the name `local`. It holds for the whole call, and is not passed to the function."""
_OF_A_CHANGE = {"revision": Argument(list[str], listed=False), "author": Argument(listed=False)}
"""What every change with a route takes, and hands to `Lorebook.based_on`."""


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(hint)


@cache
def _schema(hint: Any) -> dict[str, Any]:
    return _adapter(hint).json_schema()


def _with_keys(schema: dict[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    if "anyOf" in schema:
        return schema | {"anyOf": [_with_keys(option, keys) for option in schema["anyOf"]]}
    if "items" in schema:
        return schema | {"items": _with_keys(schema["items"], keys)}
    if schema.get("type") == "object" and keys:
        return schema | {"properties": {key: {"type": kind} for key, kind in keys.items()}}
    return schema


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    run: Callable[..., Result | str]
    """Called with the `Lorebook`, and by keyword with the arguments that were given. Without a route, text will do."""
    arguments: Mapping[str, Argument]
    read_only: bool = False
    tool: bool = True
    """Whether it is an MCP tool."""
    route: str = ""
    """Its method and path over HTTP, such as `GET /api/records/{id}`."""
    returns: str = ""
    """What its JSON holds, for the reference. A route without this is not public."""
    presets: Mapping[Protocol, Mapping[str, Any]] = field(default_factory=dict)
    """What each protocol passes to `run` unless the caller does."""
    when_shared: Callable[..., Result | str] | None = None
    """Runs instead on a shared server, where `run` would write outside the store."""
    takes_project: bool = True
    """Whether `project` picks the project. agendum's tools use that name for a board."""

    @property
    def accepted(self) -> dict[str, Argument]:
        common = _OF_A_CHANGE if self._is_change else {}
        return ({"project": TEXT} if self.takes_project else {}) | dict(self.arguments) | common

    @property
    def _is_change(self) -> bool:
        return bool(self.route) and not self.read_only

    @property
    def required(self) -> list[str]:
        return [name for name, argument in self.arguments.items() if argument.required]

    @property
    def schema(self) -> dict[str, Any]:
        properties = {name: argument.schema for name, argument in self.accepted.items() if argument.listed}
        return {"type": "object", "properties": properties} | ({"required": self.required} if self.required else {})

    def checked(self, sent: Mapping[str, Any]) -> tuple[str | None, dict[str, Any]]:
        """The project that a client names, and its other arguments in their declared types."""
        known = self.accepted
        if unknown := [name for name in sent if name not in known]:
            from difflib import get_close_matches

            name = one_line(unknown[0], 60)
            guess = f" Did you mean `{close[0]}`?" if (close := get_close_matches(name, known, 1)) else ""
            raise InvalidInput(f"{self.name} has no argument `{name}`.{guess} It takes: {', '.join(known)}.")
        given = {name: known[name].read(name, value) for name, value in sent.items() if known[name].is_given(value)}
        if missing := [f"`{name}`" for name in self.required if name not in given]:
            raise InvalidInput(f"{self.name} needs {' and '.join(missing)}.")
        return (given.pop("project", None) if self.takes_project else None), given

    def reached(self, arguments: Mapping[str, Any]) -> dict[str, str]:
        """The user's own data that a call opens, each with the argument that asks for it."""
        return {a.reaches: name for name, a in self.arguments.items() if a.reaches and arguments.get(name)}

    def answer(self, book: Lorebook, arguments: Mapping[str, Any], protocol: Protocol) -> str:
        """Text over MCP, and JSON over HTTP."""
        from lorebook.store.hub_client import locally

        given = {**self.presets.get(protocol, {}), **arguments}
        with ExitStack() as terms:
            terms.enter_context(locally(self.arguments.get("local") is LOCAL and given.pop("local", False)))
            if self._is_change:
                terms.enter_context(book.based_on(given.pop("revision", None), author=given.pop("author", protocol)))
            result = self.run(book, **given)
        if isinstance(result, str):
            return result
        return result.text() if protocol == "mcp" else json_text(result.to_json())


class Table(list[Operation]):
    def declare(self, name: str, description: str, arguments: Mapping[str, Argument], **facts: Any) -> Callable[[F], F]:
        """Add a function as an operation. `facts` are the other fields of `Operation`."""

        def add(run: F) -> F:
            self.append(Operation(name, description, run, arguments, **facts))
            return run

        return add
