"""Adding a batch to a store: known ids are skipped, taken handles renumbered, and all of it is written or none."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lorebook.board.boards import Boards
from lorebook.catalog import Catalog
from lorebook.exchange.batch import Batch, Incoming, reading
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record import Record
from lorebook.names import next_handles
from lorebook.text.display import counted

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset

_SHOWN = 20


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

    def to_data(self) -> dict[str, Any]:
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


def import_batch(catalog: Catalog, batch: Batch, *, dry_run: bool) -> Imported:
    project = catalog.project
    with catalog.view.change(dry_run=dry_run, user=batch.personal) as change:
        new, repeats = _unknown(catalog, batch.records)
        if new:
            change.masked |= batch.masked
        renumbered = _add(catalog, change, new, user=batch.personal)
        boards = Boards(catalog)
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


def _unknown(catalog: Catalog, records: list[Incoming]) -> tuple[list[Incoming], list[str]]:
    """The records whose ids are new, and a warning for each that is left out because an earlier one has its id."""
    first: dict[str, Incoming] = {}
    repeats = []
    for item in records:
        if (earlier := first.setdefault(item.record.id, item)) is not item:
            repeats.append(f"{item.place} was left out: it has the same id as {earlier.place}.")
    known = catalog.by_id(list(first))
    return [item for key, item in first.items() if key not in known], repeats


def _add(catalog: Catalog, change: Changeset, new: list[Incoming], *, user: bool) -> dict[str, str]:
    """Records keep their handles where those are free. The others are numbered after all of them."""
    personal = user or catalog.project.is_user_store
    rows = catalog.view.index.summaries(Filter(statuses=EVERY_STATUS))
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
        handles = next_handles(catalog.view, change, prefix, board, len(items), user=personal)
        for item, handle in zip(items, handles, strict=True):
            add(item, handle)
            renumbered[f"{board}/{item.record.handle}".lstrip("/")] = handle
    return renumbered


def _cycle_warning(tasks: list[Record]) -> list[str]:
    needs = {task.id: needed for task in tasks if (needed := task.linked("depends_on"))}
    if not needs:
        return []
    from lorebook.board.cycles import find_cycle

    names = {task.id: f"{task.board}/{task.handle or task.short_id}" for task in tasks}
    path = " -> ".join(names[key] for key in find_cycle(needs)[:_SHOWN])
    return [f"These tasks wait for each other: {path}. Drop one dependency."] if path else []
