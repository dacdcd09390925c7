"""The four scopes of free-text memory. Each is a view on the memories of one type, shown as a Markdown list.

Text that came in through a scope is *free text*: its `metadata.freeText` is `block` or `line`. Only free text is
replaced when the scope is written again.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from lorebook.model.record import Record, new_id
from lorebook.model.values import as_choice
from lorebook.text.display import one_line
from lorebook.text.secrets import mask_secrets

SCOPES = {"project": "note", "decisions": "decision", "patterns": "pattern", "learnings": "learning"}
"""Each scope with the type of its memories."""
FREE_TEXT, BLOCK, LINE = "freeText", "block", "line"
_TITLE_WIDTH = 80


def scope_type(scope: str) -> str:
    return SCOPES[as_choice(scope, tuple(SCOPES))]


def title_of(text: str) -> str:
    first = mask_secrets(text.strip(), set()).partition("\n")[0]  # Cut short, a credential would not be recognised.
    return one_line(re.sub(r"^(?:#{1,6}|[-*]) +", "", first), _TITLE_WIDTH)


def plain_memory(memory_type: str, text: str, author: str = "", form: str = "", **fields: Any) -> Record:
    """A memory that is only a piece of text. `form` marks it as free text."""
    metadata = {key: value for key, value in (("author", one_line(author)), (FREE_TEXT, form)) if value}
    record = Record(id=new_id(), type=memory_type, title=title_of(text), status="active", statement=text)
    return replace(record, metadata=metadata, **fields)


def shown(record: Record) -> str:
    """A block as it was written; any other memory as one item of a list."""
    if record.metadata.get(FREE_TEXT) == BLOCK:
        return record.statement
    time = f"[{record.created:%Y-%m-%dT%H:%MZ}] " if record.created else ""
    author = f"({one_line(str(name), 100)}) " if (name := record.metadata.get("author")) else ""
    text = re.sub(r"\n(?=.)", "\n  ", record.statement or record.title)
    return f"- {time}{author}{text}"


def scope_text(records: Iterable[Record]) -> str:
    """The blocks, then the list."""
    blocks: list[str] = []
    lines: list[str] = []
    for record in records:
        (blocks if record.metadata.get(FREE_TEXT) == BLOCK else lines).append(shown(record))
    return "\n\n".join(filter(None, (*blocks, "\n".join(lines))))


def without_echoes(text: str, records: Iterable[Record]) -> tuple[str, set[str]]:
    """Take out of a scope's new text the items that `scope_text` showed. Returns the rest, and their ids.

    A caller that reads a scope, edits it and writes it back then copies nothing.
    """
    known: dict[str, list[str]] = {}
    for record in records:
        if record.metadata.get(FREE_TEXT) != BLOCK:
            known.setdefault(shown(record), []).append(record.id)
    rest, echoed = [], set()
    for part in re.split(r"\n(?=\S)", text):
        if ids := known.get(part.rstrip()):
            echoed.update(ids)
        else:
            rest.append(part)
    return "\n".join(rest).strip("\n"), echoed
