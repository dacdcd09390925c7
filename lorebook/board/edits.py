"""Changing a task's fields: what callers may give, and the checks on dependencies."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from lorebook.board.state import BoardState
from lorebook.board.task import TYPES
from lorebook.errors import InvalidInput
from lorebook.model.record import PRIORITIES, Link, Record
from lorebook.model.values import as_choice, as_list, as_names, as_text, from_json
from lorebook.store.access import relative_name
from lorebook.store.project import Project
from lorebook.text.display import one_line
from lorebook.text.regex import lazy_regex

Sentences = str | Iterable[str] | None
"""A list, or one string with a sentence on each line. Commas never divide it."""
_SYNONYMS = {"notes": "statement"}
_COMMA = lazy_regex(r"`[^`]*`|\"[^\"]*\"|\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|\d,\d|(,)")
_DEPENDENT = lazy_regex(
    r"(?:and|or|but|nor|not|so|yet|then|else|otherwise|rather|instead|because|since|although|though|while|whereas|if"
    r"|unless|when|whenever|where|which|who|whose|that|once|until|after|before|as|for|with|without|in|on|at|by|to|from"
    r"|of|under|during|via|per|like|such|including|except|especially|given|even|e\.g|i\.e|etc|it|they|this|these)\b",
    re.I,
)
_ORDERS = lazy_regex(
    r"(?:add|allow|always|avoid|build|cache|call|check|create|delete|do|document|don't|drop|ensure|handle|hash|keep"
    r"|log|make|must|never|no|pin|prefer|put|reject|remove|require|retry|return|run|send|set|store|support|test|treat"
    r"|update|use|validate|wrap|write|chose|used|added|kept) ",
    re.I,
)
_VERBS = lazy_regex(
    r" (?:is|are|was|were|has|have|can|cannot|must|should|will|do|does|pass(?:es)?|fails?|works?|exists?|returns?|uses?"
    r"|stays?|expires?|needs?|shows?|runs?|loads?|succeeds?|compiles?|renders?|[a-z]{2,}ed)\b"
)


def as_sentences(value: Any) -> tuple[str, ...]:
    if isinstance(value, str) and value.lstrip().startswith('["'):
        value = from_json(value, list)
    if isinstance(value, str):
        value = [line.strip().removeprefix("- ").removeprefix("* ") for line in value.splitlines()]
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


def refuse_cycles(state: BoardState, changed: Mapping[str, Sequence[str]], names: Mapping[str, str]) -> None:
    """`changed` has the new dependencies of some tasks, and `names` what to call those tasks."""
    if not any(changed.values()):
        return
    from lorebook.board.cycles import find_cycle

    needs, known = state.graph({key for needed in changed.values() for key in needed} - changed.keys())
    if cycle := find_cycle({**needs, **changed}, through=changed):
        path = one_line(" -> ".join(names.get(key) or known[key] for key in cycle), 1000)
        raise InvalidInput(f"these tasks would wait for each other: {path}. Drop one dependency; nothing was changed.")


def split_prose(text: str) -> tuple[str, ...]:
    """An item for each line. agendum's tools also let commas separate items.

    Splitting a sentence stores fragments that mislead, while a list left whole loses nothing. So a single line is
    split only if every part could be a sentence.
    """
    lines = as_sentences(text)
    return lines if len(lines) != 1 else tuple(_parts(lines[0]))


def _parts(line: str) -> list[str]:
    cuts = [-1, *(match.start() for match in _COMMA.finditer(line) if match[1]), len(line)]
    parts = [part for start, end in pairwise(cuts) if (part := line[start + 1 : end].strip())]
    # A capital at the start and none after a comma is how one sentence is written.
    alike = len({part[0].islower() for part in parts}) == 1
    return parts if len(parts) > 1 and alike and all(map(_stands_alone, parts)) else [line]


def _stands_alone(part: str) -> bool:
    words = part.split()
    if len(words) < (3 if words[0].lower() in ("no", "never", "always") else 2) or _DEPENDENT.match(part):
        return False
    long_enough = part[0].isupper() and sum(word.islower() and word not in ("and", "or") for word in words) >= 3
    return bool(_ORDERS.match(part) or _VERBS.search(part)) or long_enough
