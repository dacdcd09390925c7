"""Reading an agendum store: projects become boards, items tasks, and learnings and memory files memories."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from lorebook import limits
from lorebook.board.moves import without_blanks
from lorebook.board.task import STATUSES, TYPES
from lorebook.errors import InvalidFile, InvalidInput, NotFound
from lorebook.exchange import agendum_files as files
from lorebook.exchange.importer import Batch, Incoming, check_count, foreign_record, reading, time_of
from lorebook.memory.fields import plain_memory, title_of
from lorebook.memory.fragments import strip_fragments
from lorebook.memory.learnings import SCOPES
from lorebook.memory.types import BLOCK, LINE
from lorebook.memory.writing import TopicLinks
from lorebook.model.record import PRIORITIES, Link, Record, board_name
from lorebook.model.values import as_flag, as_names, as_text, as_word
from lorebook.store.files import read_text
from lorebook.store.history import Event, changes_between
from lorebook.store.yaml_text import read_fields, typed
from lorebook.text.dates import format_time, now
from lorebook.text.display import counted, one_line
from lorebook.text.secrets import mask_secrets

_PROJECT_FILES = {"spec.md", "plan.md", "project.yaml"}
_EMPTY_SPEC = re.compile(r"\A\s*# .*|^## Requirements\s*## Design\s*\Z", re.MULTILINE)
_CHANGED_FILES = re.compile(r"\bFiles: ([^(\n].*?)(?:\. Notes: |\.?$)", re.MULTILINE)
_STAT_LINE = re.compile(r"^ ?(\S+) +\| ", re.MULTILINE)


def is_agendum_store(folder: Path) -> bool:
    return any((folder / name).is_dir() for name in ("projects", "memory", "learnings"))


def read_agendum(root: Path, only: str = "") -> Batch:
    """With `only`, one board and what the shared files say that it decided and learned."""
    files.children(root)  # Refuses folders that are links.
    projects = _projects(root, only)
    folders = [root / "learnings", *(folder / name for folder in projects.values() for name in ("board", "learnings"))]
    check_count(sum(len(files.children(folder)) for folder in folders), root)
    batch = Batch("agendum")
    for board, folder in projects.items():
        batch.boards[board] = _description(folder, batch)
        batch.records += _read_items(folder / "board", board, batch)
        batch.records += _read_learnings(files.markdown_files(folder / "learnings"), board, batch)
    shared = _shared(root, batch)
    taken = [item for item in shared if not only or only in (item.record.board, _source_board(item.record))]
    if left := len(shared) - len(taken):
        what = counted(left, "shared memory", "shared memories")
        batch.warnings.append(f"Left out {what} that agendum does not tie to {only}; import without a board for all.")
    batch.records += taken
    check_count(len(batch.records), root)
    links = TopicLinks()
    for item in sorted(batch.records, key=lambda item: item.history[0].at):
        item.record = links.link(item.record)
    return batch


def _projects(root: Path, only: str) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in filter(Path.is_dir, files.children(root / "projects")):
        if found.setdefault(board := _board_for(folder.name), folder) != folder:
            raise InvalidFile(folder, f"would be the same board as {found[board].name!r}; rename one of the folders")
    if only and only not in found:
        raise NotFound(f"{root} has no project {only!r}; it has: {one_line(', '.join(found), 300) or 'none'}")
    return {only: found[only]} if only else found


def _board_for(project: str) -> str:
    try:
        return board_name(project)
    except InvalidInput:
        return board_name("-".join([*re.findall(r"\w+", project[:50]), "board"]))


def _source_board(record: Record) -> str:
    return _board_for(name) if (name := record.metadata.get("sourceBoard")) else ""


def _description(folder: Path, batch: Batch) -> str:
    present = {path.name.lower(): path for path in files.children(folder) if path.is_file()}
    texts = {name: read_text(present[name], limits.RECORD_BYTES) for name in present.keys() & _PROJECT_FILES}
    if "plan.md" in texts and "_No tasks yet._" not in texts["plan.md"]:
        batch.warnings.append(f"{present['plan.md']} is not imported; `lorebook board ingest` reads a plan.")
    described = read_fields(texts.get("project.yaml", ""), folder / "project.yaml").get("description")
    return _EMPTY_SPEC.sub("", texts.get("spec.md", "")).strip() or (str(described.value) if described else "")


def _shared(root: Path, batch: Batch) -> list[Incoming]:
    """The global learnings and the memory scopes."""
    learnings = files.markdown_files(root / "learnings")
    lists = [path for path in learnings if path.stem.lower() == "learnings"]
    found = _read_learnings([path for path in learnings if path not in lists], "", batch)
    deciders: dict[str, deque[Record]] = defaultdict(deque)
    for item in batch.records:
        for decision in dict.fromkeys(item.record.metadata.get("outcome", {}).get("decisions", ())):
            deciders[decision].append(item.record)
    for path in (*files.markdown_files(root / "memory"), *lists):
        with reading(path):
            for record in _memories(path, batch.masked):
                tasks = deciders.get(record.statement) if record.type == "decision" else None
                found.append(_new_memory(_decided_in(record, tasks.popleft()) if tasks else record, path))
    return found


def _memories(path: Path, masked: set[str]) -> Iterator[Record]:
    scope = path.stem.lower()
    # Masked as a whole: the lines of a private key would end up in different memories.
    prose, lines = files.memory_parts(mask_secrets(read_text(path, limits.DOCUMENT_BYTES), masked))
    seen: Counter[str] = Counter()
    parts = [(BLOCK, files.Line(prose))] if prose else []
    parts += [(LINE, line) for line in lines]
    for number, (form, line) in enumerate(parts):
        said = files.stable_id(path.parent.name, scope, line.at, line.author, line.text)
        seen[said] += 1
        key = files.stable_id(said, seen[said])
        record = plain_memory(SCOPES.get(scope, "note"), line.text, line.author, form)
        created = line.at and line.at + timedelta(microseconds=number)  # Keeps the lines of one minute in order.
        yield replace(record, id=key, title=_text_title(line.text) or scope, created=created)


def _decided_in(decision: Record, task: Record) -> Record:
    """A decision that finishing a task put into the file is that task's, and not free text."""
    return replace(
        decision,
        id=files.stable_id("decision", task.id, decision.statement),
        board=task.board,
        tags=task.tags,
        files=task.files,
        links=(Link(task.id, "from_task"),),
        metadata={key: value for key, value in decision.metadata.items() if key == "author"},
    )


def _read_items(folder: Path, board: str, batch: Batch) -> list[Incoming]:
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


def _read_learnings(paths: list[Path], board: str, batch: Batch) -> list[Incoming]:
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
        fields |= {"type": "learning", "title": _text_title(body) or path.stem, "statement": body}
        fields["status"] = "superseded" if as_flag(meta.pop("superseded", "false")) else "active"
        fields["topics"] = meta.pop("topics", None)
        fields["metadata"] = without_blanks(sourceBoard=as_text(meta.pop("source_project", "")))
        if when := files.time_if_any(meta.get("event_at")):
            fields["event_at"] = when
            del meta["event_at"]
        elif meta.get("event_at"):
            batch.warnings.append(f"{path}: event_at {meta['event_at']!r} is not a date, so it is kept as text.")
        why = as_text(meta.pop("superseded_by", "")).strip()
        return _new_memory(foreign_record(fields, typed(meta), batch.masked), path), why


def _text_title(text: str) -> str:
    """Imported text keeps its leaked markup, for `consolidate` to strip; its title is made without it."""
    return title_of(strip_fragments(text) or text)


def _new_memory(record: Record, path: Path) -> Incoming:
    event = Event("create", agent=record.metadata.get("author", ""), at=record.created or now())
    return Incoming(record, [event], str(path))
