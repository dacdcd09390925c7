"""The types of memory and their metadata. Validation, the typed tools and the docs all follow this table."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from lorebook.errors import InvalidInput
from lorebook.model.values import (
    as_choice,
    as_flag,
    as_fraction,
    as_json,
    as_list,
    as_mapping,
    as_text,
    as_word,
    from_json,
    is_empty,
)

BUG_STATES = ("open", "confirmed", "fixed", "verified")
FREE_TEXT, BLOCK, LINE = "freeText", "block", "line"
"""The metadata key that marks text which came in through a scope, and its two values."""
CITES = "conversation"
"""The metadata key that names the passage from which a memory was made."""
PROVENANCE = ("author", "sourceBoard", FREE_TEXT, CITES)
"""The metadata that says how a memory arrived, and nothing about its subject."""
_IMPACTS = ("low", "medium", "high", "critical")


@dataclass(frozen=True)
class Field:
    key: str
    """As it is stored: in camelCase."""
    kind: str = "text"
    """`text`, `texts`, `objects`, `flag`, `fraction` or `line`."""
    required: bool = False
    choices: tuple[str, ...] = ()
    implied: bool = False
    """totem's tools ask for it, but the statement, the title or the files say it already."""

    @property
    def parameter(self) -> str:
        return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", self.key)

    @property
    def example(self) -> Any:
        if self.choices:
            return self.choices[0]
        return {"flag": False, "texts": ["..."], "objects": ["...", "..."]}.get(self.kind, "...")


@dataclass(frozen=True)
class MemoryType:
    name: str
    purpose: str
    fields: tuple[Field, ...] = ()
    exclusive: bool = False
    """Two of them with one title, or on the same lines, must say the same thing."""
    asserts: bool = True
    """Whether its statement claims to be true, so that another can contradict it."""

    @property
    def required(self) -> list[Field]:
        return [field for field in self.fields if field.required and not field.implied]


def _needed(key: str, kind: str = "text", choices: tuple[str, ...] = ()) -> Field:
    return Field(key, kind, required=True, choices=choices)


def _implied(key: str, choices: tuple[str, ...] = ()) -> Field:
    return Field(key, required=True, choices=choices, implied=True)


def _optional(*keys: str, kind: str = "text") -> tuple[Field, ...]:
    return tuple(Field(key, kind) for key in keys)


TOTEM_TYPES = (
    MemoryType(
        "decision",
        "A choice that was made, and why",
        (Field("rationale"), Field("alternatives", "objects")),
        exclusive=True,
    ),
    MemoryType(
        "invariant",
        "Something that must always hold",
        (_needed("verificationMethod"), _implied("condition"), Field("violationBehavior")),
        exclusive=True,
    ),
    MemoryType("gotcha", "A trap that is easy to fall into", (Field("trigger"),)),
    MemoryType(
        "rejected_idea",
        "An approach that was turned down",
        (_implied("proposal"), _needed("reasonRejected"), Field("replacement")),
        asserts=False,
    ),
    MemoryType(
        "assumption",
        "Something taken as true, with its grounds",
        (
            _implied("claimCategory", choices=("fact", "assumption", "hypothesis", "guarantee")),
            _needed("basis"),
            Field("verificationNeeded", "flag"),
        ),
        exclusive=True,
    ),
    MemoryType(
        "open_question",
        "A question that still needs an answer",
        (
            _implied("question"),
            _needed("impact", choices=_IMPACTS),
            _needed("blocking", "flag"),
            Field("possibleAnswers", "texts"),
        ),
        asserts=False,
    ),
    MemoryType(
        "ambiguity",
        "A requirement that can be read in several ways",
        (
            _implied("question"),
            _needed("interpretations", "objects"),
            _needed("impact", choices=_IMPACTS),
            Field("resolution"),
        ),
        asserts=False,
    ),
    MemoryType(
        "contract",
        "What callers of a function or API can rely on",
        (_implied("subject"), *_optional("inputs", "outputs", "errors", "sideEffects", "compatibility")),
        exclusive=True,
    ),
    MemoryType(
        "constraint",
        "A limit on how things may be built",
        (_implied("constraint"), Field("scope"), Field("severity", choices=("must", "should", "prefer"))),
        exclusive=True,
    ),
    MemoryType(
        "hypothesis",
        "An explanation that is yet to be tested",
        (
            _implied("hypothesis"),
            *_optional("evidenceFor", "evidenceAgainst", kind="texts"),
            Field("confidence", "fraction"),
            Field("verificationPlan"),
        ),
        asserts=False,
    ),
    MemoryType(
        "observation",
        "What was seen in the code or at run time",
        (_implied("observation"), Field("context"), Field("confidence", "fraction")),
    ),
    MemoryType(
        "bug",
        "A defect, followed from open to verified",
        (
            _implied("symptom"),
            Field("severity"),
            Field("state", choices=BUG_STATES),
            *_optional("expected", "actual", "reproduction", "suspectedCause"),
        ),
        asserts=False,
    ),
    MemoryType(
        "architecture",
        "Which component is in charge of what",
        (
            _implied("component"),
            _implied("responsibility"),
            *_optional("dependencies", "owns", "communicatesWith", "sourcePaths", kind="texts"),
        ),
        exclusive=True,
    ),
    MemoryType(
        "implementation",
        "A fact about one place in the code",
        (
            _implied("subject"),
            Field("kind", choices=("api", "function", "module", "type", "config", "schema")),
            _implied("path"),
            *_optional("startLine", "endLine", kind="line"),
            *_optional("contentHash", "summary"),
        ),
    ),
)
TYPES = {
    kind.name: kind
    for kind in (
        *TOTEM_TYPES,
        MemoryType("learning", "A lesson from work that was done"),
        MemoryType("pattern", "The way something is usually done here"),
        MemoryType("note", "Anything else worth keeping"),
    )
}


def memory_type(name: str) -> MemoryType:
    try:
        return TYPES[as_choice(name, list(TYPES))]
    except InvalidInput as error:
        raise InvalidInput(f"type: {error}") from None


def read_metadata(kind: MemoryType | None, given: Any, *, merging: bool = False) -> dict[str, Any]:
    """Metadata with the type's keys in their stored spelling and their values checked. Other keys stay as given.

    In `merging`, only a null removes a key, and any other empty value is left out.
    """
    if isinstance(given, str):
        try:
            given = as_json(given or "{}")
        except InvalidInput as error:
            raise InvalidInput(f'metadata is {error}; write it like {{"rationale": "..."}}') from None
    known = {field.key.lower(): field for field in (kind.fields if kind else ())}
    metadata, place = {}, "metadata"
    try:
        for key, value in as_mapping({} if given is None else given).items():
            if merging and value is not None and is_empty(value):
                continue
            if (field := known.get(as_word(key).replace("_", ""))) is None:
                metadata[key] = value
            else:
                place = f"metadata.{field.key}"
                metadata[field.key] = None if value is None or value == "" else _read(field, value)
    except InvalidInput as error:
        raise InvalidInput(f"{place}: {error}") from None
    return metadata


def require_metadata(kind: MemoryType, metadata: Mapping[str, Any], before: Mapping[str, Any] | None = None) -> None:
    """Refuse metadata that lacks a required key, unless the memory already lacked it `before`."""
    needed = [field.key for field in kind.required if before is None or field.key in before]
    if missing := [f"`{key}`" for key in needed if metadata.get(key) in (None, "")]:
        example = json.dumps({field.key: field.example for field in kind.required})
        raise InvalidInput(
            f"the type {kind.name} needs {' and '.join(missing)} in its metadata. "
            f'A valid call: type="{kind.name}", title="...", statement="...", metadata={example}'
        )


def check_bug_step(old: Any, new: Any) -> None:
    """A bug moves one state at a time, and never back."""
    if old in BUG_STATES and new != old:
        following = BUG_STATES[BUG_STATES.index(old) + 1 :][:1]
        if new not in following:
            step = f"the next state is {following[0]}" if following else "if it is back, create a new bug"
            raise InvalidInput(f"a bug goes {' → '.join(BUG_STATES)}, so not from {old} to {new}; {step}")


def _read(field: Field, value: Any) -> Any:
    return as_choice(value, field.choices) if field.choices else _READERS[field.kind](value)


def _items(value: Any) -> list[Any]:
    """A list, perhaps as JSON in a string. Any other string is one item: its commas may be a sentence's."""
    return as_list(from_json(value, list))


def _line_number(value: Any) -> int:
    if not re.fullmatch("[1-9][0-9]{0,8}", text := as_text(value).strip()):
        raise InvalidInput(f"{text!r} is not a line number")
    return int(text)


_READERS: dict[str, Callable[[Any], Any]] = {
    "text": lambda value: value if isinstance(value, list | dict) else as_text(value).strip(),
    "texts": _items,
    "objects": _items,
    "flag": as_flag,
    "fraction": as_fraction,
    "line": _line_number,
}
