"""What readers of other stores hand over, and how it is added: all or nothing, and without the ids that are known."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lorebook import limits
from lorebook.board.boards import Boards
from lorebook.board.cycles import find_cycle
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.memory.fields import masked_early
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record import Link, Record
from lorebook.model.record_data import from_data
from lorebook.model.values import as_text
from lorebook.names import next_handles
from lorebook.store.history import Event
from lorebook.store.record_file import parse_record, render_record
from lorebook.text.dates import parse_time
from lorebook.text.display import counted, one_line
from lorebook.text.secrets import mask_secrets
from lorebook.view import View

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset

_SAME_WRITE = timedelta(milliseconds=5)
_SHOWN = 20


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


@dataclass(frozen=True)
class Imported:
    format: str
    dry_run: bool
    store: str
    """Where the records went."""
    memories: int
    tasks: int
    skipped: int
    """Records whose ids were known."""
    boards: Sequence[str]
    """Those that are new, or got a description."""
    renumbered: dict[str, str]
    """For each handle that was taken, the record's new one."""
    warnings: Sequence[str]

    @property
    def imported(self) -> int:
        return self.memories + self.tasks

    def to_json(self) -> dict[str, Any]:
        counts = {"imported": self.imported, "skipped": self.skipped, "total_items": self.imported + self.skipped}
        return counts | vars(self)

    def text(self) -> str:
        parts = [counted(self.memories, "memory", "memories")]
        parts += [counted(n, noun) for n, noun in ((self.tasks, "task"), (len(self.boards), "board")) if n]
        verb = "Would import" if self.dry_run else "Imported"
        lines = [f"{verb} {', '.join(parts)} from {self.format} into {self.store}."]
        if self.skipped:
            lines.append(f"Skipped {counted(self.skipped, 'record')} that the store already has.")
        notes = [*self.warnings, *(f"{old} was taken; it becomes {new}." for old, new in self.renumbered.items())]
        more = [f"And {len(notes) - _SHOWN:,} more notes, which the JSON report lists."] if len(notes) > _SHOWN else []
        return "\n".join([*lines, *notes[:_SHOWN], *more])


def import_batch(view: View, batch: Batch, *, dry_run: bool) -> Imported:
    project = view.project
    with view.change(dry_run=dry_run, user=batch.personal) as change:
        new, repeats = _unknown(view, batch.records)
        if new:
            change.masked |= batch.masked
        renumbered = _add(view, change, new, user=batch.personal)
        boards = Boards(view.views)
        known = boards.descriptions()
        described = [name for name, text in batch.boards.items() if name not in known or (text and not known[name])]
        for name in described:
            with reading(f"the board {name}"):
                boards.write(change, name, batch.boards[name])
    tasks = [item.record for item in new if item.record.kind == "task"]
    warnings = [*change.warnings, *repeats, *_cycle_warning(tasks), *batch.warnings]
    store = str(project.folders.home if batch.personal else project.store)
    counts = (len(new) - len(tasks), len(tasks), len(batch.records) - len(new))
    return Imported(batch.format, dry_run, store, *counts, described, renumbered, warnings)


def _unknown(view: View, records: list[Incoming]) -> tuple[list[Incoming], list[str]]:
    """The records whose ids are new, and a warning for each that is left out because an earlier one has its id."""
    first: dict[str, Incoming] = {}
    repeats = []
    for item in records:
        if (earlier := first.setdefault(item.record.id, item)) is not item:
            repeats.append(f"{item.place} was left out: it has the same id as {earlier.place}.")
    known = view.by_id(list(first))
    return [item for key, item in first.items() if key not in known], repeats


def _add(view: View, change: Changeset, new: list[Incoming], *, user: bool) -> dict[str, str]:
    """Records keep their handles where those are free. The others are numbered after all of them."""
    personal = user or view.project.is_user_store
    rows = view.index.summaries(Filter(statuses=EVERY_STATUS))
    taken = {(row.board, row.handle) for row in rows if row.handle and (row.origin == "user") == personal}
    moved = {key: item.record.id for item in new if (key := (item.record.board, item.record.handle)) in taken}
    clashing: dict[tuple[str, str], list[Incoming]] = {}

    def add(item: Incoming, handle: str) -> None:
        # A file written by hand may name a dependency by its handle, which must not come to mean another task.
        links = tuple(replace(k, to=moved.get((item.record.board, k.to), k.to)) for k in item.record.links)
        with reading(item.place):
            change.add(replace(item.record, handle=handle, links=links), item.history, user=user)

    for item in new:
        record = item.record
        series = ("item" if record.kind == "task" else "learning", record.board)
        if record.handle:
            clashing.setdefault(series, [])  # Even with no clash, its counter must pass the imported handles.
        if (record.board, record.handle) in taken:
            clashing[series].append(item)
        else:
            add(item, record.handle)
    renumbered = {}
    for (prefix, board), items in clashing.items():
        handles = next_handles(view, change, prefix, board, len(items), user=personal)
        for item, handle in zip(items, handles, strict=True):
            add(item, handle)
            renumbered[f"{board}/{item.record.handle}".lstrip("/")] = handle
    return renumbered


def _cycle_warning(tasks: list[Record]) -> list[str]:
    needs = {task.id: needed for task in tasks if (needed := task.linked("depends_on"))}
    if not needs:
        return []
    names = {task.id: f"{task.board}/{task.handle or task.short_id}" for task in tasks}
    path = " -> ".join(names[key] for key in find_cycle(needs)[:_SHOWN])
    return [f"These tasks wait for each other: {path}. Drop one dependency."] if path else []
