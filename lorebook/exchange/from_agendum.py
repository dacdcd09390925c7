"""Reading an agendum store: its projects become boards, and its memory files become memories."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from lorebook import limits
from lorebook.errors import InvalidFile, InvalidInput, NotFound
from lorebook.exchange import agendum_files as files
from lorebook.exchange.agendum_records import new_memory, read_items, read_learnings, text_title
from lorebook.exchange.batch import Batch, Incoming, check_count, reading
from lorebook.memory.fields import plain_memory
from lorebook.memory.learnings import SCOPES
from lorebook.memory.types import BLOCK, LINE
from lorebook.memory.writing import TopicLinks
from lorebook.model.record import Link, Record, board_name
from lorebook.store.files import read_text
from lorebook.store.yaml_text import read_fields
from lorebook.text.display import counted, one_line
from lorebook.text.secrets import mask_secrets

_PROJECT_FILES = {"spec.md", "plan.md", "project.yaml"}
_EMPTY_SPEC = re.compile(r"\A\s*# .*|^## Requirements\s*## Design\s*\Z", re.MULTILINE)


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
        batch.records += read_items(folder / "board", board, batch)
        batch.records += read_learnings(files.markdown_files(folder / "learnings"), board, batch)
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
    found = read_learnings([path for path in learnings if path not in lists], "", batch)
    deciders: dict[str, deque[Record]] = defaultdict(deque)
    for item in batch.records:
        for decision in dict.fromkeys(item.record.metadata.get("outcome", {}).get("decisions", ())):
            deciders[decision].append(item.record)
    for path in (*files.markdown_files(root / "memory"), *lists):
        with reading(path):
            for record in _memories(path, batch.masked):
                tasks = deciders.get(record.statement) if record.type == "decision" else None
                found.append(new_memory(_decided_in(record, tasks.popleft()) if tasks else record, path))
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
        yield replace(record, id=key, title=text_title(line.text) or scope, created=created)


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
