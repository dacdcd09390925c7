"""Showing and listing memories, tasks, conflicts and entries of sources."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lorebook.errors import InvalidInput
from lorebook.memory.report import conflict_text, event_line, memory_line, memory_text
from lorebook.memory.shapes import conflict_json, item_json
from lorebook.model.entry import Entry
from lorebook.model.record import TASK_STATUSES, Stored
from lorebook.model.values import as_choice, as_names, as_word
from lorebook.names import bare
from lorebook.records.answer import Answer
from lorebook.text.dates import format_day, format_time
from lorebook.text.display import one_line

if TYPE_CHECKING:
    from lorebook import Lorebook
    from lorebook.memory.listing import Memory
    from lorebook.store.history import Event

_PLURALS = {"memories": "memory", "tasks": "task", "conflicts": "conflict"}
_TEXT_SHOWN = 20_000


def find_record(book: Lorebook, name: str) -> Stored:
    """By id, unique prefix, handle or `board/handle`."""
    book.catalog.refresh()
    return book.catalog.get(name)


def show(book: Lorebook, name: str, *, check: bool = True) -> Answer:
    """Whatever the id or location names. `check` looks at a memory's evidence."""
    if re.fullmatch("c-[0-9a-f]{4,10}", name := bare(name)):
        conflict = book.conflicts.get(name)
        return Answer(conflict_json(conflict), conflict_text(conflict))
    with book.views.open() as view:
        found = view.lookup(name)
        return _entry(found) if isinstance(found, Entry) else _record(book, found, check)


def history(book: Lorebook, name: str) -> Answer:
    """Oldest first, numbered as `undo` counts them."""
    events = book.catalog.history(find_record(book, name))
    text = "\n".join(event_line(number, event, values=True) for number, event in enumerate(events, 1))
    return Answer(_events_json(events), text or "No history: its file was written by hand.")


def listing(book: Lorebook, kind: str | None = None, *, limit: int = 50, **filters: Any) -> Answer:
    """Memories, tasks or conflicts. Without a `kind`, a status that only tasks have means tasks."""
    if limit < 1:
        raise InvalidInput(f"limit must be at least 1, not {limit}")
    filters = {name: value for name, value in filters.items() if value}
    statuses = {as_word(status) for status in as_names(filters.get("statuses"))}
    kind = as_word(kind or ("task" if statuses & set(TASK_STATUSES) - {"deleted"} else "memory"))
    kind = as_choice(_PLURALS.get(kind, kind), list(_PLURALS.values()))
    if kind == "conflict":
        _allow_only(filters, {"statuses"}, kind)
        return _conflicts(book, statuses, limit)
    board = filters.pop("board", None)
    if kind == "memory":
        return memories_answer(book.memories.list(boards=board, limit=limit + 1, **filters), limit)
    from lorebook.board.display import task_json, task_line

    _allow_only(filters, {"statuses", "types", "tags"}, kind)
    tasks = book.tasks.list(board, limit=limit + 1, **filters)
    return _rows([task_json(task) for task in tasks], [task_line(task) for task in tasks], limit, "No tasks.")


def memories_answer(memories: Sequence[Memory], limit: int | None = None) -> Answer:
    data = [item_json(memory.stored, memory.sightings) for memory in memories]
    answer = _rows(data, [memory_line(memory.stored, memory.sightings) for memory in memories], limit, "No memories.")
    causes = dict.fromkeys(s.cause for memory in memories for s in memory.sightings if s.cause)
    return Answer(answer.data, "\n".join((answer.text, *(f"Evidence was not checked: {cause}" for cause in causes))))


def _allow_only(filters: dict[str, Any], allowed: set[str], kind: str) -> None:
    if extra := filters.keys() - allowed:
        raise InvalidInput(f"`{min(extra)}` does not apply to a list of {kind}s")


def _conflicts(book: Lorebook, statuses: set[str], limit: int) -> Answer:
    wanted = {as_choice(status, ("open", "resolved")) for status in statuses} or {"open"}
    found = book.conflicts.open(limit=limit + 1) if "open" in wanted else []
    if "resolved" in wanted:
        found += book.conflicts.resolved()
    return _rows([*map(conflict_json, found)], [*map(conflict_text, found)], limit, "No conflicts.")


def _rows(data: list[Any], lines: list[str], limit: int | None, nothing: str) -> Answer:
    if limit is not None and len(lines) > limit:
        lines = [*lines[:limit], "… there are more; raise the limit or add a filter."]
    return Answer(data[:limit], "\n".join(lines) or nothing)


def _events_json(events: Sequence[Event]) -> list[dict[str, Any]]:
    return [{"number": number} | event.to_data() for number, event in enumerate(events, 1)]


def _record(book: Lorebook, stored: Stored, check: bool) -> Answer:
    if stored.record.kind == "task":
        from lorebook.board.display import task_json, task_text

        task = book.tasks.get(stored.record.id)
        progress, blocks = book.tasks.progress(task), book.tasks.dependents(task)
        return Answer(task_json(task, progress, blocks), task_text(task, progress, blocks))
    memory, events = book.memories.get(stored.record.id, check=check), book.catalog.history(stored)
    conflicts = book.conflicts.open(about=[stored.record.id], limit=10)
    more = {"history": _events_json(events), "conflicts": [*map(conflict_json, conflicts)]}
    data = item_json(stored, memory.sightings) | {"path": str(stored.path)} | more
    return Answer(data, memory_text(memory, events, conflicts))


def _entry(entry: Entry) -> Answer:
    location = entry.location(entry.lines()) or None
    moment = entry.time
    time = format_time(moment) if moment else None
    heading = entry.heading
    data = {"id": entry.key, "kind": entry.kind, "title": entry.title, "heading": heading, "location": location}
    about = ", ".join(filter(None, (entry.kind, location, format_day(moment) if moment else None)))
    cut = f"\n… cut at {_TEXT_SHOWN:,} characters." if len(entry.body) > _TEXT_SHOWN else ""
    text = f"{one_line(f'{entry.key} [{about}] {heading}')}\n\n{entry.body[:_TEXT_SHOWN]}{cut}"
    return Answer(data | {"time": time, "tags": list(entry.tags), "text": entry.body}, text.rstrip())
