"""A table of a TOML file, added and removed so that the user's comments, order and line ends stay as they were."""

import re
from collections.abc import Sequence
from typing import Any

import tomlkit
from tomlkit.exceptions import ParseError, TOMLKitError
from tomlkit.items import InlineTable

from lorebook.admin.jsonc import BadConfig, newline_of


def value_at(text: str, path: Sequence[str]) -> Any:
    """None where there is none."""
    value: Any = _parse(text).unwrap()
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def add(text: str, path: Sequence[str], table: dict[str, Any]) -> str:
    """Add the missing table `[parent.name]` at the end, where it parts no comment from what that describes."""
    parent, name = path
    document = _parse(text)
    if not isinstance(document.get(parent, {}), dict):
        raise BadConfig(text, max(text.find(parent), 0), f"`{parent}` must be a table")
    if isinstance(siblings := document.get(parent), InlineTable):  # No later table may add to an inline one.
        siblings[name] = table
        return document.as_string()
    newline = newline_of(text)
    gap = "" if not text else newline if text.endswith("\n") else 2 * newline
    return text + gap + dumps({parent: {name: table}}).replace("\n", newline)


def remove(text: str, path: Sequence[str]) -> str:
    """Take the table `[parent.name]` out. Where nothing else was in the text, the result is empty."""
    parent, name = path
    document: Any = _parse(text)
    header = re.compile(
        rf"""(?:^\r?\n)?^[ \t]*\[\s*["']?{parent}["']?\s*\.\s*["']?{name}["']?\s*\][ \t]*(?:\r?\n|\Z)?""", re.MULTILINE
    )
    if len(header.findall(text)) != 1:
        del document[parent][name]
        return str(document.as_string())
    # To tomlkit, the comments above the next table are part of this one. So its keys go first, and then its header.
    table = document[parent][name]
    for key in list(table):
        del table[key]
    return header.sub("", document.as_string())


def dumps(config: dict[str, Any]) -> str:
    return tomlkit.dumps(config)


def _parse(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        lines = text.split("\n")[: error.line] if isinstance(error, ParseError) else [text.rstrip()]
        raise BadConfig(text, len("\n".join(lines)), f"not valid TOML: {error}") from None
