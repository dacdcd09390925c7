"""Changing a task's fields: what callers may give, and the checks on dependencies."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lorebook.board.state import View
from lorebook.board.task import TYPES
from lorebook.errors import InvalidInput
from lorebook.model.record import PRIORITIES, Link, Record
from lorebook.model.values import as_choice, as_list, as_names, as_text
from lorebook.store.access import relative_name
from lorebook.store.project import Project
from lorebook.text.display import one_line

Sentences = str | Iterable[str] | None
"""A list, or one string with a sentence on each line. Commas never divide it."""
_SYNONYMS = {"notes": "statement"}


def as_sentences(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        text, value = value, [line.strip().removeprefix("- ").removeprefix("* ") for line in value.splitlines()]
        if text.lstrip().startswith('["'):
            with suppress(ValueError, RecursionError):
                value = json.loads(text)
    return tuple(dict.fromkeys(text for item in as_list(value) if (text := as_text(item).strip())))


def as_paths(project: Project, value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(relative_name(project, path) for path in as_names(value)))


def with_fields(project: Project, record: Record, fields: Mapping[str, Any]) -> Record:
    """The record with those of a caller's values that are not None."""
    readers: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(("title", "notes", "statement", "details"), as_text),
        **dict.fromkeys(("criteria", "constraints"), as_sentences),
        **dict.fromkeys(("tags", "topics"), as_names),
        "type": lambda value: as_choice(value, TYPES),
        "priority": lambda value: as_choice(value, PRIORITIES),
        "files": lambda value: as_paths(project, value),
    }
    values = {}
    for name, value in fields.items():
        if value is None:
            continue
        if name not in readers:
            raise InvalidInput(f"a task's `{name}` cannot be set; these can: {', '.join(readers)}, depends_on, status")
        try:
            values[_SYNONYMS.get(name, name)] = readers[name](value)
        except InvalidInput as error:
            raise InvalidInput(f"{name}: {error}") from None
    return replace(record, **values)


def with_needs(record: Record, ids: Iterable[str]) -> Record:
    others = (link for link in record.links if link.kind != "depends_on")
    return replace(record, links=(*(Link(key, "depends_on") for key in dict.fromkeys(ids)), *others))


def refuse_cycles(view: View, changed: Mapping[str, Sequence[str]], names: Mapping[str, str]) -> None:
    """`changed` has the new dependencies of some tasks, and `names` what to call those tasks."""
    if not any(changed.values()):
        return
    from lorebook.board.cycles import find_cycle

    needs, known = view.graph({key for needed in changed.values() for key in needed} - changed.keys())
    if cycle := find_cycle({**needs, **changed}, through=changed):
        path = one_line(" -> ".join(names.get(key) or known[key] for key in cycle), 1000)
        raise InvalidInput(f"these tasks would wait for each other: {path}. Drop one dependency; nothing was changed.")
