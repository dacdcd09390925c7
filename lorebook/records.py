"""Calls that take any record, whether memory, task or conflict, and pass it to the rules of its kind."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from textwrap import indent
from typing import TYPE_CHECKING, Any

from lorebook import limits
from lorebook.answer import Answer
from lorebook.errors import InvalidInput, LorebookError, NotFound, Outdated
from lorebook.memory.conflicts import Conflicts
from lorebook.memory.results import (
    Memory,
    changed_json,
    event_line,
    item_json,
    memory_line,
    memory_text,
    sighted,
    stale_warnings,
)
from lorebook.model.entry import ISSUE, UNTRUSTED, Entry
from lorebook.model.filter import Filter
from lorebook.model.record import TASK_STATUSES, Record, Stored
from lorebook.model.values import as_choice, as_names, as_word
from lorebook.names import bare, record_ids
from lorebook.store.history import Event, changes_between
from lorebook.store.revisions import code_state, read_revision, revision_of
from lorebook.text.dates import format_day, format_time
from lorebook.text.display import counted, numbered, one_line
from lorebook.view import View

if TYPE_CHECKING:
    from lorebook.board.tasks import Tasks
    from lorebook.memory.memories import Memories
    from lorebook.retrieval.results import Results

_PLURALS = {"memories": "memory", "tasks": "task", "conflicts": "conflict"}
_FILES_SHOWN = 100
_ACTIONS = {"delete": "deleted", "supersede": "superseded", "invalidate": "invalidated", "resolve": "resolved"}
_VERBS = {"deleted": "Deleted", "superseded": "Superseded", "invalidated": "Invalidated", "resolved": "Resolved"}
_CLEARABLE = {
    "memory": ("details", "tags", "topics", "scope", "files", "evidence", "links", "event_at", "expires"),
    "task": ("statement", "details", "tags", "topics", "files", "criteria", "constraints", "depends_on"),
}
_TASKS_ONLY = ("note", "priority", "depends_on", "criteria", "constraints", "agent")


def _memories(view: View) -> Memories:
    from lorebook.memory.memories import Memories

    return Memories(view.views)


def _tasks(view: View) -> Tasks:
    """The board is imported only for a call about tasks, which keeps `get` and `list` quick."""
    from lorebook.board.tasks import Tasks

    return Tasks(view.views)


# Reading


def show(view: View, name: str, *, check: bool = True) -> Answer:
    if re.fullmatch("c-[0-9a-f]{4,10}", name := bare(name)):
        conflict = Conflicts(view.views).get(name)
        sides = sighted(view, [conflict.older, conflict.newer])
        revision = ",".join(item_json(side.stored, side.sightings)["revision"] for side in sides)
        return Answer(conflict.to_json() | {"revision": revision}, conflict.text(), conflict)
    try:
        found = view.lookup(name)
    except NotFound as error:
        if record_ids(view, name) or view.entries(name):  # It names several.
            raise
        return _about(view, name, error)
    if isinstance(found, Entry) and found.kind == ISSUE:
        return _discussion(view, found)
    if isinstance(found, Entry):
        return _code(view, name, found) if found.kind == "code" else _entry(view, found)
    return _record(view, found, check)


def _about(view: View, name: str, no_record: NotFound) -> Answer:
    from lorebook.about.subject import Unknown
    from lorebook.context.briefing import about

    try:
        return about(view, name)
    except Unknown:
        raise no_record from None


def _code(view: View, name: str, entry: Entry) -> Answer:
    """The code that a symbol or some lines name, with its brief. Of a whole file, the first piece says too little."""
    from lorebook.context.briefing import about

    is_one_piece = name == entry.key and re.search(r"(?:::|~\d+)$", name)
    try:
        found = about(view, entry.location(entry.lines()) if is_one_piece else name)
    except LorebookError:  # The piece can be shown without git, or from a source outside the project.
        return _entry(view, entry)
    spans = found.value.subject.spans
    code = _entry(view, _through(view, entry, spans[0][1]) if spans and not is_one_piece else entry)
    return Answer(code.json | {"about": found.json}, f"{found.words}\n\n{code.words}" if spans else found.words, entry)


def _through(view: View, entry: Entry, last: int) -> Entry:
    """The piece of code, joined with those after it as far as that line. Only blank lines lie between pieces."""
    lines = entry.body.split("\n")
    for piece in view.index.entries_in(entry.path, None, 10_000):
        if entry.line < piece.line <= last:
            lines += [""] * (piece.line - entry.line - len(lines)) + piece.body.split("\n")
    return replace(entry, body="\n".join(lines))


def _discussion(view: View, entry: Entry) -> Answer:
    """An issue or a pull request with all that was said on it, or one remark. No line of it can pass for ours."""
    from lorebook.context.forms import quoted

    most, day = limits.ANSWER_CHARACTERS, format_day(entry.time) if entry.time else ""
    remarks = view.index.entries(Filter(kinds=[ISSUE], id_prefix=f"{entry.key}/"))[::-1]
    about = ", ".join(filter(None, (entry.type.replace("_", " "), entry.status, day)))
    lines = [one_line(f"{entry.key} [{about}] ({UNTRUSTED}) {entry.heading}"), quoted(entry.body, most // 2)]
    lines += [one_line(f"Files: {', '.join(entry.files)}", 1000)] if entry.files else []
    room = most - sum(map(len, lines))
    for at, remark in enumerate(remarks):
        said = f"{remark.key} [{remark.time and format_day(remark.time)}]\n{quoted(remark.body, most // 10)}"
        if (room := room - len(said)) < 0:
            lines.append(f"… and {counted(len(remarks) - at, 'more remark')}, from {remark.key} on.")
            break
        lines.append(said)
    more = {"type": entry.type, "status": entry.status or None, "files": list(entry.files), "untrusted": True}
    data = _entry(view, entry).json | more | {"remarks": [_entry(view, remark).json for remark in remarks]}
    return Answer(data, "\n".join(filter(None, lines)), entry)


def history(view: View, name: str) -> Answer:
    events = view.history(view.record(name))
    text = "\n".join(event_line(number, event, values=True) for number, event in enumerate(events, 1))
    return Answer(_events_json(events), text or "No history: its file was written by hand.", events)


def listing(view: View, kind: str | None = None, *, limit: int = 50, **filters: Any) -> Answer:
    if limit < 1:
        raise InvalidInput(f"limit must be at least 1, not {limit}")
    filters = {name: value for name, value in filters.items() if value}
    statuses = {as_word(status) for status in as_names(filters.get("statuses"))}
    kind = as_word(kind or ("task" if statuses & set(TASK_STATUSES) - {"deleted"} else "memory"))
    kind = as_choice(_PLURALS.get(kind, kind), list(_PLURALS.values()))
    if kind == "conflict":
        _allow_only(filters, {"statuses"}, kind)
        return _conflicts(view, statuses, limit)
    board = filters.pop("board", None)
    if kind == "memory":
        return memories_answer(_memories(view).list(boards=board, limit=limit + 1, **filters), limit)
    from lorebook.board.display import task_json, task_line

    _allow_only(filters, {"statuses", "types", "tags"}, kind)
    tasks = _tasks(view).list(board, limit=limit + 1, **filters)
    return _rows(tasks, [*map(task_json, tasks)], [*map(task_line, tasks)], limit, "No tasks.")


def memories_answer(memories: Sequence[Memory], limit: int | None = None) -> Answer:
    data = [item_json(memory.stored, memory.sightings) for memory in memories]
    lines = [memory_line(memory.stored, memory.sightings) for memory in memories]
    answer = _rows(memories, data, lines, limit, "No memories.")
    causes = dict.fromkeys(s.cause for memory in memories for s in memory.sightings if s.cause)
    return replace(answer, words=answer.words + "".join(f"\nEvidence was not checked: {cause}" for cause in causes))


def _allow_only(filters: dict[str, Any], allowed: set[str], kind: str) -> None:
    if extra := filters.keys() - allowed:
        raise InvalidInput(f"`{min(extra)}` does not apply to a list of {kind}s")


def _conflicts(view: View, statuses: set[str], limit: int) -> Answer:
    wanted = {as_choice(status, ("open", "resolved")) for status in statuses} or {"open"}
    conflicts = Conflicts(view.views)
    found = conflicts.open(limit=limit + 1) if "open" in wanted else []
    if "resolved" in wanted:
        found += conflicts.resolved()
    return _rows(found, [*(c.to_json() for c in found)], [*(c.text() for c in found)], limit, "No conflicts.")


def _rows(found: Sequence[Any], data: list[Any], lines: list[str], limit: int | None, nothing: str) -> Answer:
    if limit is not None and len(lines) > limit:
        lines = [*lines[:limit], "… there are more; raise the limit or add a filter."]
    return Answer(data[:limit], "\n".join(lines) or nothing, found[:limit])


def _events_json(events: Sequence[Event]) -> list[dict[str, Any]]:
    return [{"number": number} | event.to_data() for number, event in enumerate(events, 1)]


def _record(view: View, stored: Stored, check: bool) -> Answer:
    if stored.record.kind == "task":
        from lorebook.board.display import task_json, task_text

        task = (tasks := _tasks(view)).get(stored.record.id)
        progress, blocks = tasks.progress(task), tasks.dependents(task)
        return Answer(task_json(task, progress, blocks), task_text(task, progress, blocks), task)
    memory, events = _memories(view).get(stored.record.id, check=check), view.history(stored)
    conflicts = Conflicts(view.views).open(about=[stored.record.id], limit=10)
    more = {"history": _events_json(events), "conflicts": [*(c.to_json() for c in conflicts)]}
    data = item_json(stored, memory.sightings) | {"path": str(stored.path)} | more
    return Answer(data, memory_text(memory, events, conflicts), memory)


def _entry(view: View, entry: Entry) -> Answer:
    location = entry.location(entry.lines()) or None
    moment = entry.time
    time = format_time(moment) if moment else None
    heading = entry.heading
    data = {"id": entry.key, "kind": entry.kind, "title": entry.title, "heading": heading, "location": location}
    about = ", ".join(filter(None, (entry.kind, location, format_day(moment) if moment else None)))
    shown = entry.body[: limits.ANSWER_CHARACTERS]
    if entry.kind == "code":
        shown = "\n".join(numbered(shown, range(entry.body_line, entry.body_line + shown.count("\n") + 1)))
    cut = f"\n… cut at {limits.ANSWER_CHARACTERS:,} characters." if entry.body[limits.ANSWER_CHARACTERS :] else ""
    parts = [one_line(f"{entry.key} [{about}] {heading}"), shown + cut]
    more: dict[str, Any] = {"time": time, "tags": list(entry.tags), "text": entry.body}
    if entry.kind == "conversation":
        more |= {"type": entry.type, "files": list(entry.files)}
        parts.append(one_line(f"From: {entry.type}." + f" Edited: {', '.join(entry.files)}" * bool(entry.files)))
    if entry.kind == "commit":
        from lorebook.sources.git_log import changed_files

        files = more["files"] = changed_files(view.project.root, entry.key)
        rest = [f"… and {len(files) - _FILES_SHOWN:,} more"] if files[_FILES_SHOWN:] else []
        parts.append(
            "\n  ".join([f"Changed {counted(len(files), 'file')}", *map(one_line, files[:_FILES_SHOWN]), *rest])
        )
    return Answer(data | more, "\n\n".join(filter(None, parts)).rstrip(), entry)


def hits_json(view: View, results: Results, explain: bool) -> list[dict[str, Any]]:
    from lorebook.retrieval.report import hit_json

    own = [hit.id for hit in results if hit.kind == "memory" and hit.repository in ("", str(view.project.root))]
    memories = sighted(view, list(view.by_id(own).values()))
    items = {memory.record.id: item_json(memory.stored, memory.sightings) for memory in memories}
    return [{"status": h.entry.status or None} | items.get(h.id, {}) | hit_json(h, explain=explain) for h in results]


# Writing


@contextmanager
def based_on(view: View, revisions: Sequence[str], author: str) -> Iterator[None]:
    """Within the block, a change raises `Outdated` unless these revisions are still the current ones."""

    def require(written: Collection[str]) -> None:
        wanted = {revision: key for revision in revisions if (key := read_revision(revision)[0]) not in written}
        found = view.by_id(set(wanted.values()))
        if outdated := {key for revision, key in wanted.items() if not _is_current(view, found.get(key), revision)}:
            changed = [found[key] for key in sorted(outdated) if key in found]
            names = ", ".join(stored.record.short_id for stored in changed)
            cause = f"{names} has changed since that revision" if changed else "no record has that revision"
            current = [_record(view, stored, True).json for stored in changed]
            raise Outdated(f"{cause}; read it, and try again. Nothing was changed.", current)

    require(())  # Or the change might be refused for what follows from the other, without naming that.
    before = view.precondition, view.author
    view.precondition, view.author = require, author and one_line(view.masked(author), 100)
    try:
        yield
    finally:
        view.precondition, view.author = before


def _is_current(view: View, stored: Stored | None, revision: str) -> bool:
    if stored is None:
        return False
    record, state = stored.record, ""
    if read_revision(revision)[1]:
        is_task = record.kind == "task"
        state = _tasks(view).get(record.id).status if is_task else code_state(view.sightings([record])[0])
    return revision == revision_of(record, state)


def remember(view: View, type: str, statement: str, title: str | None = None, **fields: Any) -> Answer:
    fields = {name: value for name, value in fields.items() if value is not None}
    if cites := fields.pop("cites", None):
        from lorebook.memory.citing import citing

        statement, fields = citing(view, cites, statement or "", fields)
    written = _memories(view).create(type, title or None, statement, **fields)
    return Answer(written.to_json(), written.text("Stored"), written)


def update(view: View, name: str, *, clear: Any = None, **fields: Any) -> Answer:
    old = view.record(name).record
    fields = {field: value for field, value in fields.items() if value is not None}
    answer, new = _update(view, old, **fields | _cleared(old, as_names(clear), fields))
    changes = changes_between(old, new)
    if old.linked("depends_on") != new.linked("depends_on") and old.kind == "task":
        changes["depends_on"] = changes.pop("links") | {"to": new.linked("depends_on") or None}
    said = ", ".join(field + " (cleared)" * _is_cleared(field, change) for field, change in changes.items())
    words = answer.words + (f"\nChanged: {said}." if said else "")
    return Answer(answer.json | {"changed": list(changes)}, words, answer.value)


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
    view: View, record: Record, *, status: str | None = None, reason: str | None = None, **fields: Any
) -> tuple[Answer, Record]:
    status = as_word(status or "")
    if record.kind == "task":
        from lorebook.board.display import task_json

        if "expires" in fields:
            raise InvalidInput(f"`expires` is for memories, and {record.short_id} is a task")
        action = "reopen" if status == "restore" else status
        changed = _tasks(view).update(record.id, status=action, reason=reason, **fields)
        data = task_json(changed.task) | {"warnings": list(changed.warnings)}
        return Answer(data, "\n".join((changed.message, *changed.warnings)), changed), changed.task.stored.record
    if wrong := [field for field in _TASKS_ONLY if field in fields]:
        raise InvalidInput(f"`{wrong[0]}` is for tasks, and {record.short_id} is a memory")
    if status == "restore":
        if fields:
            raise InvalidInput("restore it first, and edit it in a call of its own")
        written, verb = _memories(view).restore(record.id, reason or ""), "Restored"
    else:
        if by := fields.get("by"):
            fields["by"], status = view.record(by).record.id, status or "superseded"
        status = _ACTIONS.get(status, status)
        written = _memories(view).update(record.id, status=status, reason=reason or "", **fields)
        verb = _VERBS.get(status, "Confirmed" if fields.get("confirm") else "Updated")
    return Answer(changed_json(written), written.text(verb), written), written.record


def resolve(view: View, name: str, keep: str | None = None, resolution: str = "", *, undo: bool = False) -> Answer:
    if undo and keep:
        raise InvalidInput("`undo` reopens a conflict; it does not go with `keep`")
    conflicts = Conflicts(view.views)
    conflict = conflicts.reopen(name, resolution) if undo else conflicts.resolve(name, keep=keep, resolution=resolution)
    stores = ", ".join(dict.fromkeys(str(side.store) for side in (conflict.older, conflict.newer)))
    said = {"status": "open" if undo else "resolved", "store": stores, "warnings": list(conflict.warnings)}
    lines = [conflict.text(), f"{'Reopened' if undo else 'Noted'} in {stores}", *conflict.warnings]
    return Answer(conflict.to_json() | said, "\n".join(lines), conflict)


# Checking


def check(view: View) -> Answer:
    cited = view.select(Filter(kinds=["memory"], statuses=["active"], files=["."]), "oldest")
    marked = view.select(Filter(kinds=["memory"], statuses=["potentially_stale"]), "oldest")
    others = set(view.anchors.stale()) - {stored.record.id for stored in cited + marked}  # Their files are gone.
    memories = sighted(view, [*cited, *view.by_id(others).values(), *marked])
    stale = [memory for memory in memories if memory.status == "potentially_stale"]
    unchecked = list(dict.fromkeys(s.cause for memory in memories for s in memory.sightings if s.cause))
    conflicts = Conflicts(view.views).open()
    unread = [one_line(str(problem)) for problem in view.problems() if problem.is_record]
    involved = [memory.stored for memory in stale] + [side for c in conflicts for side in (c.newer, c.older)]
    findings = [_finding(view, memory) for memory in stale]
    data = {
        "ok": not (unread or unchecked) and all(stored.store != view.project.store for stored in involved),
        "stale": [finding.json for finding in findings],
        "conflicts": [*(c.to_json() for c in conflicts)],
        "unreadable": unread,
        "unchecked": unchecked,
    }
    parts = [*(f.words for f in findings), *(c.text() for c in conflicts), *(f"Unreadable: {file}" for file in unread)]
    parts += [f"Evidence was not checked: {cause}" for cause in unchecked]
    summary = [f"{counted(len(stale), 'stale memory', 'stale memories')}, {counted(len(conflicts), 'open conflict')}."]
    if stale:
        summary.append("If a memory still holds: lorebook update ID --confirm")
    if conflicts:
        summary.append("To settle a conflict: lorebook resolve CONFLICT --keep ID|both")
    return Answer(data, "\n\n".join([*parts, "\n".join(summary)]))


def _finding(view: View, memory: Memory) -> Answer:
    from lorebook.store.evidence import what_changed

    lines = [memory_line(memory.stored, memory.sightings)]
    changes: list[dict[str, Any]] = []
    for sighting in (sighting for sighting in memory.sightings if sighting.stale):
        diff = what_changed(view.tree, sighting)
        changes.append({"location": sighting.location, "state": sighting.state, "diff": diff or None})
        lines += [indent(stale_warnings([sighting])[0], "  "), *([indent(diff, "    ")] if diff else [])]
    if not changes:
        lines.append("  It was marked stale by hand.")
    return Answer(item_json(memory.stored, memory.sightings) | {"changes": changes}, "\n".join(lines))
