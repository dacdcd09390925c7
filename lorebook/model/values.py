"""Loosely written values, from files and from callers, read as the type that a field needs."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from os import PathLike
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

from lorebook import limits
from lorebook.errors import InvalidInput

Names = str | Iterable[str] | None
"""A list, or one string with commas."""
AnyPath = str | PathLike[str]
T = TypeVar("T")
_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def is_empty(value: Any) -> bool:
    """Whether it is None, blank text, a mapping without keys, or a list of nothing else. Zero and false are values."""
    items = value if isinstance(value, list) else [value]
    return all(item is None or item in ([], {}) or (isinstance(item, str) and not item.strip()) for item in items)


def as_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"not JSON ({error})") from None


def from_json(value: Any, kinds: type | UnionType = object) -> Any:
    """Clients often send JSON in a string. This gives what it holds, if that is of these kinds; else `value`."""
    if isinstance(value, str):
        with suppress(InvalidInput):
            if isinstance(decoded := as_json(value), kinds):
                return decoded
    return value


def as_text(value: Any) -> str:
    if not isinstance(value, str | int | float):
        raise InvalidInput(f"expected text, not {_shape(value)}")
    text = str(value)
    if not text.isascii():
        text = text.encode(errors="replace").decode()  # Half of a surrogate pair cannot be stored.
    return text.replace("\r\n", "\n").replace("\r", "\n")


def as_list(value: Any) -> list[Any]:
    """A list, where one value stands for a list of one."""
    if value is None or value == "":
        return []
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def as_names(value: Any) -> tuple[str, ...]:
    """Tags, ids or paths, from a list, from a JSON list in a string, or from a string with commas."""
    if isinstance(value := from_json(value, list), str):
        value = value.split(",")
    return tuple(dict.fromkeys(name for item in as_list(value) if (name := as_text(item).strip())))


def as_word(value: Any) -> str:
    """An enumerated value: `In Progress` and `in-progress` are both `in_progress`."""
    return "_".join(as_text(value).lower().replace("-", " ").split())


def as_choice(value: Any, choices: Sequence[str]) -> str:
    if (word := as_word(value)) not in choices:
        raise InvalidInput(f"{str(value)!r} is not one of {', '.join(choices)}")
    return word


def as_flag(value: Any) -> bool:
    if (word := as_word(value)) not in _FLAGS:
        raise InvalidInput(f"{str(value)!r} is not true or false")
    return _FLAGS[word]


def as_fraction(value: Any) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(as_text(value).replace(",", "."))) <= 1:
            return number
    raise InvalidInput(f"{str(value)!r} is not a number from 0 to 1")


def as_mapping(value: Any) -> dict[str, Any]:
    """A mapping that holds only what JSON can."""
    if not isinstance(value, dict):
        raise InvalidInput(f"expected `key: value` pairs, not {_shape(value)}")
    _check_json(value, 3)
    return value


def as_declared(kind: type[T], value: Any) -> T:
    """A dataclass from the JSON that it was saved as. Raises `TypeError` if any field is not of its declared type."""
    result: Any
    if kind is str and isinstance(value, str):
        result = value.encode(errors="replace").decode()  # Half of a surrogate pair cannot be stored.
    elif type(value) is kind:
        result = value
    elif is_dataclass(kind) and isinstance(value, dict):
        result = kind(**{name: as_declared(kind.__annotations__.get(name, object), it) for name, it in value.items()})
    elif get_origin(kind) is list and isinstance(value, list):
        result = [as_declared(get_args(kind)[0], item) for item in value]
    elif get_origin(kind) is dict and isinstance(value, dict):
        result = {key: as_declared(get_args(kind)[1], item) for key, item in value.items()}
    else:
        raise TypeError(f"{_shape(value)} is no {kind.__name__}")
    return cast(T, result)


def _check_json(value: Any, depth: int) -> None:
    if isinstance(value, dict | list | tuple):
        if depth > limits.NESTING:
            raise InvalidInput(f"nested deeper than the limit of {limits.NESTING} levels")
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_json(item, depth + 1)
        return
    if isinstance(value, str) and value.isascii():
        return
    try:
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError):
        raise InvalidInput(f"{value!r} cannot be stored; use text, numbers, lists and mappings") from None


def _shape(value: Any) -> str:
    return {dict: "a mapping", list: "a list", type(None): "nothing"}.get(type(value), repr(value)[:60])


def texts_in(value: Any) -> Iterator[str]:
    """Every string in JSON-like data."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """A copy of JSON-like data with every string changed, apart from the keys."""
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
