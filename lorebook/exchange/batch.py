"""What every reader of another store hands to the importer."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

from lorebook import limits
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.memory.fields import masked_early
from lorebook.model.record import Link, Record
from lorebook.model.record_data import from_data
from lorebook.model.values import as_text
from lorebook.store.history import Event
from lorebook.store.record_file import parse_record, render_record
from lorebook.text.dates import parse_time
from lorebook.text.display import one_line
from lorebook.text.secrets import mask_secrets

_SAME_WRITE = timedelta(milliseconds=5)


@dataclass
class Incoming:
    record: Record
    history: list[Event]
    place: str
    """The file and the place in it, for errors."""

    def link(self, target: str, kind: str) -> None:
        self.record = replace(self.record, links=(*self.record.links, Link(target, kind)))

    def dated(self, updated: datetime | None) -> None:
        """Let the history end at the time of the last change, of which no more is known."""
        self.history.sort(key=lambda event: event.at)
        last = self.history[-1]
        if updated is None or updated <= last.at:
            return
        if updated - last.at >= _SAME_WRITE:
            self.history.append(Event("update", "Changed before it was imported.", at=updated))
        elif last.action == "create":
            self.history[-1] = replace(last, at=updated)


@dataclass
class Batch:
    format: str
    """`lorebook`, `totem` or `agendum`."""
    records: list[Incoming] = field(default_factory=list)
    boards: dict[str, str] = field(default_factory=dict)
    """Each board's description."""
    warnings: list[str] = field(default_factory=list)
    masked: set[str] = field(default_factory=set)
    """The kinds of credential that were masked while it was read."""
    personal: bool = False
    """It is the user's own memory, which stays out of projects."""


@contextmanager
def reading(place: str | Path) -> Iterator[None]:
    """Name the place in whatever is wrong with the input."""
    try:
        yield
    except InvalidFile:
        raise
    except InvalidInput as error:
        raise InvalidFile(place, one_line(str(error), 500)) from None
    except RecursionError:
        raise InvalidFile(place, f"nested deeper than the limit of {limits.NESTING} levels") from None


def check_count(number: int, source: str | Path) -> None:
    if number > limits.IMPORT_RECORDS:
        raise InvalidFile(
            source, f"holds {number:,} records, and the limit for one import is {limits.IMPORT_RECORDS:,}"
        )


def check_size(size: int, source: str | Path) -> None:
    if size > limits.IMPORT_BYTES:
        raise InvalidFile(source, f"larger than the limit of {limits.IMPORT_BYTES:,} bytes")


def time_of(value: Any) -> datetime | None:
    return parse_time(as_text(value)) if value else None


def foreign_record(fields: dict[str, Any], unknown: Mapping[str, Any], masked: set[str]) -> Record:
    """A record from another program's fields. Unknown keys are kept, and so is all of a title that is too long."""
    fields = masked_early(fields, lambda value: mask_secrets(value, masked))
    title = " ".join(as_text(fields.get("title") or "").split())
    if len(title) > limits.TITLE_CHARACTERS:
        details = f"{title}\n\n{as_text(fields.get('details') or '')}"
        fields = fields | {"title": one_line(title, limits.TITLE_CHARACTERS), "details": details}
    extra = {key if _is_free(key) else f"imported_{key}": value for key, value in unknown.items()}
    return from_data(fields | {"extra": extra})


@lru_cache(maxsize=1000)
def _is_free(key: str) -> bool:
    """Whether a record's file can hold the key without its being read as one of the record's own fields."""
    record, path = Record(id="a", type="note", title="a", status="active", extra={key: "b"}), Path("memories/a.md")
    try:
        return parse_record(render_record(record, path), Path(), path) == record
    except InvalidFile:
        return False
