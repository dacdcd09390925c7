"""Writes that go to memories, learnings or tasks, whichever they are meant for."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from lorebook.errors import InvalidInput
from lorebook.memory.fragments import strip_fragments
from lorebook.memory.report import conflict_text, written_text
from lorebook.memory.scopes import title_of
from lorebook.memory.shapes import changed_json, conflict_json, written_json
from lorebook.memory.topic_links import TopicLinks
from lorebook.model.record import Record
from lorebook.model.values import as_choice, as_names, as_word
from lorebook.records.answer import Answer
from lorebook.records.reading import find_record
from lorebook.store.history import changes_between

if TYPE_CHECKING:
    from lorebook import Lorebook

_ACTIONS = {"delete": "deleted", "supersede": "superseded", "invalidate": "invalidated", "resolve": "resolved"}
_VERBS = {"deleted": "Deleted", "superseded": "Superseded", "invalidated": "Invalidated", "resolved": "Resolved"}
_CLEARABLE = {
    "memory": ("details", "tags", "topics", "scope", "files", "evidence", "links", "event_at"),
    "task": ("statement", "details", "tags", "topics", "files", "criteria", "constraints", "depends_on"),
}
_TASKS_ONLY = ("note", "priority", "depends_on", "criteria", "constraints", "agent")


def remember(book: Lorebook, type: str, statement: str, title: str | None = None, **fields: Any) -> Answer:
    """Store a memory. Without a title it takes the start of its statement."""
    fields = {name: value for name, value in fields.items() if value is not None}
    # A learning also gets a handle, and links to what shares its topics.
    put = partial(book.learnings.put, links=TopicLinks()) if as_word(type) == "learning" else None
    written = book.memories.create(type, title or title_of(strip_fragments(statement)), statement, put=put, **fields)
    return Answer(written_json(written), written_text("Stored", written))


def update(book: Lorebook, name: str, *, clear: Any = None, **fields: Any) -> Answer:
    """Change a memory or a task, and say which fields changed.

    `status` may also be an action, such as `restore` or `block`. `clear` names the fields to empty.
    """
    old = find_record(book, name).record
    fields = {field: value for field, value in fields.items() if value is not None}
    answer, new = _update(book, old, **fields | _cleared(old, as_names(clear), fields))
    changes = changes_between(old, new)
    if old.linked("depends_on") != new.linked("depends_on") and old.kind == "task":
        changes["depends_on"] = changes.pop("links") | {"to": new.linked("depends_on") or None}
    said = ", ".join(field + " (cleared)" * _is_cleared(field, change) for field, change in changes.items())
    return Answer(answer.data | {"changed": list(changes)}, answer.text + (f"\nChanged: {said}." if said else ""))


def _is_cleared(field: str, change: dict[str, Any]) -> bool:
    return change["to"] is None and field not in ("importance", "confidence")  # Those are back at their default.


def _cleared(record: Record, names: tuple[str, ...], given: dict[str, Any]) -> dict[str, Any]:
    """The arguments that empty these fields."""
    try:
        fields = [as_choice(name, _CLEARABLE[record.kind]) for name in names]
    except InvalidInput as error:
        raise InvalidInput(f"clear: {error}") from None
    if both := [field for field in fields if field in given]:
        raise InvalidInput(f"`{both[0]}` is both given and cleared; do one or the other")
    unlinked = {"unlink": list(record.links)} if "links" in fields else {}
    return {field: "" for field in fields if field != "links"} | unlinked


def _update(
    book: Lorebook, record: Record, *, status: str | None = None, reason: str | None = None, **fields: Any
) -> tuple[Answer, Record]:
    status = as_word(status or "")
    if record.kind == "task":
        from lorebook.board.display import task_json

        action = "reopen" if status == "restore" else status
        changed = book.tasks.update(record.id, status=action, reason=reason, **fields)
        data = task_json(changed.task) | {"warnings": list(changed.warnings)}
        return Answer(data, "\n".join((changed.message, *changed.warnings))), changed.task.stored.record
    if wrong := [field for field in _TASKS_ONLY if field in fields]:
        raise InvalidInput(f"`{wrong[0]}` is for tasks, and {record.short_id} is a memory")
    if status == "restore":
        if fields:
            raise InvalidInput("restore it first, and edit it in a call of its own")
        written, verb = book.memories.restore(record.id, reason or ""), "Restored"
    else:
        if by := fields.get("by"):
            fields["by"], status = find_record(book, by).record.id, status or "superseded"
        status = _ACTIONS.get(status, status)
        written = book.memories.update(record.id, status=status, reason=reason or "", **fields)
        verb = _VERBS.get(status, "Confirmed" if fields.get("confirm") else "Updated")
    return Answer(changed_json(written), written_text(verb, written)), written.record


def resolve(book: Lorebook, name: str, keep: str | None = None, resolution: str = "", *, undo: bool = False) -> Answer:
    if undo and keep:
        raise InvalidInput("`undo` reopens a conflict; it does not go with `keep`")
    conflicts = book.conflicts
    conflict = conflicts.reopen(name, resolution) if undo else conflicts.resolve(name, keep=keep, resolution=resolution)
    stores = ", ".join(dict.fromkeys(str(side.store) for side in (conflict.older, conflict.newer)))
    said = {"status": "open" if undo else "resolved", "store": stores, "warnings": list(conflict.warnings)}
    lines = [conflict_text(conflict), f"{'Reopened' if undo else 'Noted'} in {stores}", *conflict.warnings]
    return Answer(conflict_json(conflict) | said, "\n".join(lines))
