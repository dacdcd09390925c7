"""agendum's board items and learnings as records."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from lorebook.board.moves import without_blanks
from lorebook.board.task import STATUSES, TYPES
from lorebook.errors import InvalidFile
from lorebook.exchange import agendum_files as files
from lorebook.exchange.batch import Batch, Incoming, foreign_record, reading, time_of
from lorebook.memory.fields import title_of
from lorebook.memory.fragments import strip_fragments
from lorebook.model.record import PRIORITIES, Record
from lorebook.model.values import as_flag, as_names, as_text, as_word
from lorebook.store.history import Event, changes_between
from lorebook.store.yaml_text import typed
from lorebook.text.dates import format_time, now

_CHANGED_FILES = re.compile(r"\bFiles: ([^(\n].*?)(?:\. Notes: |\.?$)", re.MULTILINE)
_STAT_LINE = re.compile(r"^ ?(\S+) +\| ", re.MULTILINE)


def read_items(folder: Path, board: str, batch: Batch) -> list[Incoming]:
    read = [_item(path, board, batch) for path in files.markdown_files(folder)]
    by_handle = {item.record.handle: item for item, _, _ in read}
    for item, needs, blocks in read:
        for name in needs:
            if name not in by_handle:
                batch.warnings.append(f"{board}/{item.record.handle} waits for {name}, which does not exist.")
            # The bare handle of a missing task would come to mean whichever task gets it next.
            missing = "missing-" + re.sub(r"[^a-z0-9-]", "-", name)[:50]
            item.link(by_handle[name].record.id if name in by_handle else missing, "depends_on")
        for name in blocks:
            if name in by_handle:
                by_handle[name].link(item.record.id, "depends_on")
    return [item for item, _, _ in read]


def _item(path: Path, board: str, batch: Batch) -> tuple[Incoming, list[str], list[str]]:
    """The task, and the handles of those that it depends on and blocks."""
    with reading(path):
        meta, body = files.read_document(path, batch.masked)
        if not meta:
            raise InvalidFile(path, "has no front matter, so it is not a board item; move it out of the board")
        notes, progress, decisions = files.item_sections(body)
        needs, blocks = ([name.lower() for name in as_names(meta.pop(key, None))] for key in ("depends_on", "blocks"))
        updated, verified = time_of(meta.pop("updated", None)), as_flag(meta.pop("verified", "false"))
        meta.pop("project", None)
        fields = _identity(meta, path, board, "item", meta.get("title")) | {"kind": "task", "statement": notes}
        fields |= {"title": meta.pop("title", None) or "Untitled", "files": meta.pop("key_files", None)}
        fields |= {"criteria": meta.pop("acceptance_criteria", None), "constraints": meta.pop("constraints", None)}
        for key, choices in (("status", STATUSES), ("type", TYPES), ("priority", PRIORITIES)):
            if (word := as_word(meta.pop(key, ""))) in choices:
                fields[key] = word
            elif word:
                batch.warnings.append(f"{path}: the {key} {word!r} is unknown, so the task has the default.")
        record = foreign_record(fields, typed(meta), batch.masked)
        created = record.created or updated or now()
        lines = files.progress_lines(progress)
        log = [Event("note", message=line.text, agent=line.author, at=line.at or created) for line in lines]
        item = Incoming(record, [Event("create", at=created), *log], str(path))
        item.dated(updated)
        item.record = replace(record, metadata=_state(item, files.bullets(decisions), verified))
        return item, needs, blocks


def _identity(meta: dict[str, Any], path: Path, board: str, kind: str, text: Any) -> dict[str, Any]:
    """Handles repeat from store to store, so the id also depends on the time of creation."""
    handle, created = as_text(meta.pop("id", path.stem)).strip().lower(), time_of(meta.pop("created", None))
    key = files.stable_id(kind, board, handle, created or text)
    return {"id": key, "handle": handle, "board": board, "created": created, "tags": meta.pop("tags", None)}


def _state(item: Incoming, decisions: list[str], verified: bool) -> dict[str, Any]:
    """A task's claim, reason and outcome, as far as agendum noted them."""
    status, at = item.record.status, format_time(item.history[-1].at)
    messages = [event.message for event in item.history if event.message]
    last = messages[-1].replace("\xa0", " ") if messages else ""
    outcome = without_blanks(decisions=decisions, verified=verified)
    if status == "done":
        listed = _CHANGED_FILES.search(last)
        changed = as_names(listed[1]) if listed else _STAT_LINE.findall(last)
        outcome |= without_blanks(at=at, summary=last.partition("Notes: ")[2], files=changed)
    return without_blanks(
        claim={"at": at} if status == "in_progress" else None,
        reason=last.removeprefix("Blocked: ") if status == "blocked" else None,
        outcome=outcome,
    )


def read_learnings(paths: list[Path], board: str, batch: Batch) -> list[Incoming]:
    read = [_learning(path, board, batch) for path in paths]
    by_handle = {learning.record.handle: learning for learning, _ in read}
    for learning, why in read:
        if learning.record.status == "superseded":
            _note_supersession(learning, by_handle.get(why.lower()), why)
    return [learning for learning, _ in read]


def _note_supersession(old: Incoming, new: Incoming | None, why: str) -> None:
    """agendum keeps no time for it, so it is dated when both learnings existed."""
    sides = [(old, replace(old.record, status="active"), "supersede")]
    if new and new is not old:
        sides.append((new, new.record, "link"))
        old.link(new.record.id, "superseded_by")
        new.link(old.record.id, "supersedes")
    at = max(side.history[0].at for side, _, _ in sides)
    for side, before, action in sides:
        side.history.append(Event(action, "" if new else why, changes=changes_between(before, side.record), at=at))


def _learning(path: Path, board: str, batch: Batch) -> tuple[Incoming, str]:
    """The learning, and the reason for which it was superseded or the handle of its replacement."""
    with reading(path):
        meta, body = files.read_document(path, batch.masked)
        if not (meta or body.strip()):
            raise InvalidFile(path, "is empty; remove it")
        fields = _identity(meta, path, board, "learning", body.strip())
        fields |= {"type": "learning", "title": text_title(body) or path.stem, "statement": body}
        fields["status"] = "superseded" if as_flag(meta.pop("superseded", "false")) else "active"
        fields["topics"] = meta.pop("topics", None)
        fields["metadata"] = without_blanks(sourceBoard=as_text(meta.pop("source_project", "")))
        if when := files.time_if_any(meta.get("event_at")):
            fields["event_at"] = when
            del meta["event_at"]
        elif meta.get("event_at"):
            batch.warnings.append(f"{path}: event_at {meta['event_at']!r} is not a date, so it is kept as text.")
        why = as_text(meta.pop("superseded_by", "")).strip()
        return new_memory(foreign_record(fields, typed(meta), batch.masked), path), why


def text_title(text: str) -> str:
    """Imported text keeps its leaked markup, for `consolidate` to strip; its title is made without it."""
    return title_of(strip_fragments(text) or text)


def new_memory(record: Record, path: Path) -> Incoming:
    event = Event("create", agent=record.metadata.get("author", ""), at=record.created or now())
    return Incoming(record, [event], str(path))
