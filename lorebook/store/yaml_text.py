"""YAML mappings that people edit: read without guessing at types, rewritten without touching other keys."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lorebook import limits
from lorebook.errors import InvalidFile

_CONSTANTS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,40})(?:\.\d+)?(?:e[+-]\d+)?")
_HASH_WORD = re.compile(r"[ \t]*#[^\s#].*")
_NO_BREAK_SPACE = re.compile("^(?:\\w+:)?\xa0", re.MULTILINE)


class Bare(str):
    """A value written without quotes. It is text until `typed` is asked for more."""


@dataclass(frozen=True)
class YamlField:
    value: Any
    line: int
    """In the file, from 1."""
    rows: range
    """The lines of the YAML text that hold the key and its value, from 0."""


def typed(value: Any) -> Any:
    """Bare values as JSON's types, where that loses nothing: `1.5` is a number, `1.10` and `no` stay text."""
    if isinstance(value, dict):
        return {str(key): typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Bare):
        return value
    if value.lower() in _CONSTANTS:
        return _CONSTANTS[value.lower()]
    if _NUMBER.fullmatch(value) and repr(number := json.loads(value)) == value.replace(".0e", "e"):
        return number
    return str(value)


def read_fields(text: str, path: Path, first_line: int = 1) -> dict[str, YamlField]:
    """The top-level keys of a YAML mapping."""
    if pasted := _NO_BREAK_SPACE.search(text):
        line = first_line + text.count("\n", 0, pasted.start())
        raise InvalidFile(path, "a non-breaking space stands where YAML needs a plain one", line)
    try:
        return _Reader(text, path, first_line).fields()
    except yaml.MarkedYAMLError as error:
        row = error.problem_mark.line if error.problem_mark else 0
        tabbed = "".join(text.split("\n")[row : row + 1]).startswith("\t")
        hint = (
            "indent with spaces, not tabs" if tabbed else "a value that holds ': ' or starts with a symbol needs quotes"
        )
        raise InvalidFile(path, f"bad YAML: {error.problem}; {hint}", first_line + row) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise InvalidFile(path, f"bad YAML: {str(error).splitlines()[0]}", first_line) from None


class _Reader:
    """Builds values from parser events, so that deep nesting and runaway aliases are refused early."""

    def __init__(self, text: str, path: Path, first_line: int) -> None:
        self._events: Iterator[Any] = yaml.parse(text, Loader=yaml.CBaseLoader)
        self._lines = text.split("\n")
        self._path = path
        self._first_line = first_line
        self._last_row = self._repeated = 0
        self._anchors: dict[str, Any] = {}

    def fields(self) -> dict[str, YamlField]:
        root = next((event for event in self._events if isinstance(event, yaml.NodeEvent)), None)
        if root is None or getattr(root, "value", None) == "":
            return {}
        if not isinstance(root, yaml.MappingStartEvent):
            raise self._error("expected `key: value` lines", root)
        found: dict[str, YamlField] = {}
        for key, value in self._pairs(1):
            row = key.start_mark.line
            found[key.value] = YamlField(value, self._first_line + row, range(row, self._last_row + 1))
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                raise self._error("a second YAML document starts here", event)
        return found

    def _pairs(self, depth: int) -> Iterator[tuple[Any, Any]]:
        seen = set()
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._error("a key must be text", key)
            if key.value in seen:
                raise self._error(f"the key {key.value!r} is given twice", key)
            seen.add(key.value)
            event = next(self._events)
            value = self._value(event, depth)
            if depth == 1 and isinstance(value, Bare) and key.value.lower() == "title":
                value = Bare((value + self._hash_words(event)).strip())
            yield key, value

    def _hash_words(self, event: Any) -> str:
        """YAML takes the end of `title: fix #12` for a comment. Its writer did not."""
        rest = _HASH_WORD.match(self._lines[min(event.end_mark.line, len(self._lines) - 1)], event.end_mark.column)
        return rest[0] if rest else ""

    def _children(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                if event.end_mark and event.start_mark and event.end_mark.index > event.start_mark.index:
                    self._last_row = event.end_mark.line  # A closing bracket.
                return
            yield event

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._aliased(event, depth)
        value = self._written(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _aliased(self, event: Any, depth: int) -> Any:
        self._last_row = event.end_mark.line
        if event.anchor not in self._anchors:
            raise self._error("this is read as a YAML alias; a value that starts with `*` needs quotes", event)
        value = self._anchors[event.anchor]
        self._repeated += len(repr(value))
        if self._repeated > limits.ALIASED_CHARACTERS or depth + _depth(value) > limits.NESTING:
            raise self._error(
                f"aliases nest too deeply, or repeat over {limits.ALIASED_CHARACTERS:,} characters", event
            )
        return value

    def _written(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            end: Any = event.end_mark
            self._last_row = end.line - (event.style in ("|", ">") and end.column == 0)
            return event.value if event.style else Bare(event.value)
        if depth > limits.NESTING:
            raise self._error(f"nested deeper than the limit of {limits.NESTING} levels", event)
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._value(child, depth + 1) for child in self._children()]
        return {key.value: value for key, value in self._pairs(depth + 1)}

    def _error(self, cause: str, event: Any) -> InvalidFile:
        return InvalidFile(self._path, cause, self._first_line + event.start_mark.line)


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


class _Dumper(yaml.CSafeDumper):
    pass


def _represent_text(dumper: Any, text: str) -> Any:
    # Escaping every line break but `\n` keeps YAML's line numbers the same as the file's.
    if re.search("[\r\x85\u2028\u2029]|\n\\s*\\Z", text):
        style = '"'
    elif "\n" in text:
        style = "|"
    else:
        style = "'" if typed(Bare(text)) != text else ""
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _represent_list(dumper: Any, items: list[Any]) -> Any:
    short = all(isinstance(item, str) and " " not in item for item in items) and len(str(items)) < 80
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=short)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(list, _represent_list)


def dump(data: Mapping[str, Any]) -> str:
    unshared = json.loads(json.dumps(data))  # An object that is used twice would become an alias.
    return yaml.dump(unshared, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10**6) if data else ""


def edit(text: str, fields: Mapping[str, YamlField], changes: Mapping[str, Any], removed: set[str]) -> str:
    """The text with some keys set or removed. Other keys, their spelling and comments stay as they are."""
    wanted = {key: typed(field.value) for key, field in fields.items() if key not in removed} | dict(changes)
    lines = [line + "\n" for line in text.removesuffix("\n").split("\n")] if text else []
    for key, field in reversed(list(fields.items())):
        if key in changes or key in removed:
            lines[field.rows.start : field.rows.stop] = [dump({key: changes[key]})] if key in changes else []
    edited = "".join(lines) + dump({key: value for key, value in changes.items() if key not in fields})
    # In some YAML, such as `{a: 1, b: 2}`, keys have no lines of their own. Then all of it is written anew.
    with suppress(InvalidFile):
        if {key: typed(field.value) for key, field in read_fields(edited, Path()).items()} == wanted:
            return edited
    return dump(wanted)
