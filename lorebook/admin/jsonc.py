"""JSON with comments and trailing commas, edited in place so that every other character stays as it was."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from lorebook import limits
from lorebook.errors import InvalidInput

_GAP = re.compile(r"(?:\s+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_CLOSERS = {"{": "}", "[": "]"}
_DECODER = json.JSONDecoder()
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|(//[^\r\n]*|/\*.*?\*/)', re.DOTALL)

Dialect = Literal["json", "comments", "jsonc"]
"""What a file's reader accepts: plain JSON, comments too, or also trailing commas."""


class BadConfig(InvalidInput):
    """A fault at a place in a config's text."""

    def __init__(self, text: str, at: int, cause: str) -> None:
        super().__init__(cause)
        self.line = text.count("\n", 0, at) + 1


@dataclass
class Node:
    """A value, and where it is in the text."""

    value: Any
    start: int
    end: int = 0
    """Just past the value."""
    key: str | None = None
    key_start: int = 0
    """Where the member begins: at its key, or in an array at its value."""
    comma: int | None = None
    children: list["Node"] = field(default_factory=list)

    def find(self, path: Sequence[str | int]) -> "Node | None":
        """The node at these keys and positions. As in JSON parsers, the last of two equal keys counts."""
        if not path:
            return self
        named = {at if child.key is None else child.key: child for at, child in enumerate(self.children)}
        return named[path[0]].find(path[1:]) if path[0] in named else None


def parse(text: str) -> Node:
    node = _value(text, _skip(text, 0), 0)
    if (rest := _skip(text, node.end)) < len(text):
        raise BadConfig(text, rest, "not valid JSON: text after the end")
    return node


def value_at(text: str, path: Sequence[str | int]) -> Any:
    """None where there is none."""
    node = parse(text).find(path) if _skip(text, 0) < len(text) else None
    return node.value if node else None


def check(text: str, dialect: Dialect) -> None:
    """Refuse what this module can read, but the client whose file it is cannot."""
    if dialect == "jsonc" or not text.strip():
        return
    outcome = "so the client rejects this file; take it out"
    if dialect == "json" and (comment := next((m for m in _STRING_OR_COMMENT.finditer(text) if m[1]), None)):
        raise BadConfig(text, comment.start(), f"a comment is not plain JSON, {outcome}")
    nodes = [parse(text)] if _skip(text, 0) < len(text) else []
    for node in nodes:
        if node.children and (comma := node.children[-1].comma):
            raise BadConfig(text, comma, f"a trailing comma is not plain JSON, {outcome}")
        nodes += node.children


def replace(text: str, path: Sequence[str | int], value: str) -> str:
    node = parse(text).find(path)
    assert node
    return text[: node.start] + json.dumps(value, ensure_ascii=False) + text[node.end :]


def add(text: str, path: Sequence[str], value: Any, *, to_list: bool = False) -> str:
    """Set a key that is missing, or append to the list there. Missing parents are made."""
    if _skip(text, 0) == len(text):
        text = f"{text.rstrip()}{newline_of(text)}".lstrip() + "{}" + newline_of(text)
    node = parse(text)
    for depth, key in enumerate(path):
        if not isinstance(node.value, dict):
            raise BadConfig(text, node.start, f"`{'.'.join(path[:depth]) or 'the top level'}` must be an object")
        if (child := node.find([key])) is None:
            value = [value] if to_list else value
            for inner in reversed(path[depth + 1 :]):
                value = {inner: value}
            return _append(text, node, f"{json.dumps(key)}: ", value)
        node = child
    if not (to_list and isinstance(node.value, list)):
        raise BadConfig(text, node.start, f"`{'.'.join(path)}` must be {'a list' if to_list else 'an object'}")
    return _append(text, node, "", value)


def remove(text: str, path: Sequence[str | int]) -> str:
    """Take a member out, and then each parent that this leaves with nothing in it, not even a comment.

    Where the whole text is left so, the result is empty.
    """
    root = parse(text)
    parent, node = root.find(path[:-1]), root.find(path)
    assert parent and node
    start = len(text[: node.key_start].rstrip())
    if "//" in text[text.rfind("\n", 0, start) + 1 : start] and not text[_past(node) :].startswith(("\r", "\n")):
        start = node.key_start  # The line break may end a comment, and no other follows.
    inside = text[parent.start + 1 : start] + text[_past(node) : parent.end - 1]
    if not inside.strip():
        if path[:-1]:
            return remove(text, path[:-1])
        return text[: root.start + 1] + text[root.end - 1 :] if (text[: root.start] + text[root.end :]).strip() else ""
    between = text[node.end : node.comma] if node.comma else ""
    edited = text[:start] + between + text[_past(node) :]
    if node.comma is None and len(parent.children) > 1 and (comma := parent.children[-2].comma):
        edited = edited[:comma] + edited[comma + 1 :]
    return edited


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _past(node: Node) -> int:
    return node.comma + 1 if node.comma else node.end


def _append(text: str, parent: Node, label: str, value: Any) -> str:
    newline, last = newline_of(text), parent.children[-1] if parent.children else None
    step = found[1] if (found := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else "  "
    at = len(text[: parent.end - 1].rstrip())
    if last and "\n" not in text[parent.start : parent.end]:
        member = f" {label}{json.dumps(value)}"
    else:
        outer = _indent(text, parent.start)
        own_line = last and "\n" in text[parent.start : last.key_start]
        inner = _indent(text, last.key_start) if last and own_line else outer + step
        member = f"\n{label}{json.dumps(value, indent=step)}".replace("\n", newline + inner)
        if not last and "\n" not in text[at : parent.end]:
            member += newline + outer
    if last is None:
        return text[:at] + member + text[at:]
    if last.comma:
        return f"{text[:at]}{member},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{member}{text[at:]}"


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    assert gap
    return gap.end()


def _value(text: str, at: int, depth: int) -> Node:
    if (closer := _CLOSERS.get(text[at : at + 1])) is None:
        try:
            value, end = _DECODER.raw_decode(text, at)
        except ValueError:
            raise BadConfig(text, at, "not valid JSON: a value is missing or malformed") from None
        return Node(value, at, end, key_start=at)
    if depth > limits.NESTING:
        raise BadConfig(text, at, f"nested more than {limits.NESTING} deep")
    node = Node(None, at, key_start=at)
    at = _skip(text, at + 1)
    while not text.startswith(closer, at):
        child = _member(text, at, depth + 1) if closer == "}" else _value(text, at, depth + 1)
        node.children.append(child)
        if text.startswith(",", at := _skip(text, child.end)):
            child.comma, at = at, _skip(text, at + 1)
        elif not text.startswith(closer, at):
            raise BadConfig(text, at, f"not valid JSON: expected `,` or `{closer}`")
    node.end = at + 1
    node.value = {c.key: c.value for c in node.children} if closer == "}" else [c.value for c in node.children]
    return node


def _member(text: str, at: int, depth: int) -> Node:
    key = _value(text, at, depth)
    if not isinstance(key.value, str) or not text.startswith(":", colon := _skip(text, key.end)):
        raise BadConfig(text, at, "not valid JSON: expected a quoted key and `:`")
    node = _value(text, _skip(text, colon + 1), depth)
    node.key, node.key_start = key.value, at
    return node
