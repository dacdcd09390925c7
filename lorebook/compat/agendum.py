"""agendum's tools, under its names and parameters. Its "project" is a board."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lorebook.book import Lorebook
from lorebook.errors import InvalidInput
from lorebook.memory.types import TYPES
from lorebook.model.record import Record
from lorebook.model.values import as_choice
from lorebook.operations.operation import REQUIRED_TEXT, Argument, Operation
from lorebook.operations.search import SearchAnswer
from lorebook.text.display import counted, one_line

if TYPE_CHECKING:
    from lorebook.board.edits import Sentences
    from lorebook.memory.results import Written

_LISTED, _LISTING_CHARACTERS = 200, 9000


def init(book: Lorebook, name: str = "") -> str:
    book.create_store()
    return f"The store is ready in {book.project.store}. Add tasks with pm_add or pm_ingest."


def project(book: Lorebook, action: str, name: str = "", description: str = "") -> str:
    from lorebook.board.display import board_line, bounded, counts_text

    boards, action = book.tasks.boards, _action_in(action, "create", "list", "get")
    if action == "list":
        return "\n".join(bounded([board_line(board) for board in boards.all()], _LISTING_CHARACTERS)) or "No projects."
    if not name.strip():
        raise InvalidInput(f"`{action}` needs the project's `name`")
    if action == "create":
        made = boards.create(name, description)
        return "\n".join((f"Project {board_line(made)}", f"Stored in {book.project.store}.", *made.warnings))
    board = boards.get(name)
    return f"{board.name}: {counts_text(board.counts)}\n\n{board.description}".strip()


def status(book: Lorebook, project: str = "") -> str:
    return book.tasks.status(project).text()


def add(
    book: Lorebook, project: str, acceptance_criteria: str = "", constraints: str = "", key_files: str = "", **more: Any
) -> str:
    fields = {name: value for name, value in more.items() if value or name == "title"}
    fields |= {"criteria": _prose(acceptance_criteria), "constraints": _prose(constraints)}
    return book.tasks.add(board=project, files=key_files, **fields).text()


def board(book: Lorebook, project: str, status: str = "", tag: str = "", type: str = "") -> str:
    from lorebook.board.display import bounded, task_line

    tasks = book.tasks.list(project, statuses=status, tags=tag, types=type, limit=_LISTED)
    lines = [f"- {task_line(task)}" for task in tasks]
    shown = bounded(lines, _LISTING_CHARACTERS)
    if shown != lines or len(tasks) == _LISTED:
        shown[-1] = "… and more; filter by status, tag or type."
    return "\n".join(shown) or f"No items{' match' if status or tag or type else ' yet'}."


def ingest(book: Lorebook, project: str, plan_file: str) -> str:
    return book.tasks.ingest(plan_file, project).text()


def next_item(book: Lorebook, project: str) -> str:
    return book.packages.next(project, files=False).text


def done(book: Lorebook, project: str, item_id: str, **given: Any) -> str:
    names = {"files_changed": "files", "verification_notes": "verification", "auto_extract": "from_git"}
    report = {names.get(name, name): value for name, value in given.items()}
    report |= {name: _prose(given.get(name, "")) for name in ("decisions", "patterns", "learnings")}
    return book.tasks.finish(item_id, project, **report).text()


def block(book: Lorebook, project: str, item_id: str, reason: str) -> str:
    return book.tasks.update(item_id, project, status="blocked", reason=reason).text()


def _prose(text: str) -> Sentences:
    """Several lines are left for the library to divide, which first masks a key that spans them."""
    from lorebook.board.edits import split_prose

    return text if "\n" in text.strip() else split_prose(text)


def _action_in(action: str, *choices: str) -> str:
    try:
        return as_choice(action, choices)
    except InvalidInput as error:
        raise InvalidInput(f"action: {error}") from None


def memory(book: Lorebook, action: str, scope: str = "", content: str = "", query: str = "", author: str = "") -> str:
    from lorebook.memory.learnings import SCOPES

    learnings, action = book.learnings, _action_in(action, "read", "write", "append", "search")
    if action == "search":
        if not query.strip():
            raise InvalidInput("`search` needs a `query`")
        return SearchAnswer(book, learnings.search(query, scope)).text()
    if action == "read" and not scope:
        return "\n\n".join(f"# {name}\n{text}" for name in SCOPES if (text := learnings.read(name))) or "No memory yet."
    if action == "read":
        return learnings.read(scope) or f"The {scope} scope is empty."
    return _stored((learnings.write if action == "write" else learnings.append)(scope, content, author))


def learn(book: Lorebook, content: str, project: str = "", source_project: str = "", **labels: Any) -> str:
    return _stored(book.learnings.add(content, board=project, source_board=source_project, **labels))


def search(book: Lorebook, query: str, project: str = "", source_type: str = "", limit: int = 10) -> str:
    sources: dict[str, dict[str, Any]] = {
        "memory": {"kinds": "memory", "types": [name for name in TYPES if name != "learning"]},
        "learning": {"kinds": "memory", "types": "learning"},
        "board_item": {"kinds": "task"},
    }
    filters = sources[as_choice(source_type, [*sources])] if source_type else {"kinds": ["memory", "task"]}
    return SearchAnswer(
        book, book.search(query, limit, boards=[project] if project else None, log_as="mcp", **filters)
    ).text()


def consolidate(book: Lorebook, project: str = "") -> str:
    return book.upkeep.consolidate(board=project).text()


def supersede(book: Lorebook, entry_id: str, project: str = "", reason: str = "", replacement_id: str = "") -> str:
    done = book.learnings.supersede(entry_id, board=project, reason=reason, replacement=replacement_id)
    by = f" by {_name(done.linked[0].record)}" if done.linked else ""
    return "\n".join((f"Superseded {_name(done.stored.record)}{by}. It stays in {done.stored.path}.", *done.warnings))


def _stored(done: Written) -> str:
    record = done.stored.record
    lines = (
        f"{'Stored' if done.created else 'Already stored'} {_name(record)}: {one_line(record.title, 100)}",
        f"id {record.short_id}, in {done.stored.path}",
        f"Linked to {', '.join(_name(other.record) for other in done.linked)}." if done.linked else "",
        f"Superseded {counted(len(done.replaced), 'earlier entry', 'earlier entries')}." if done.replaced else "",
    )
    return "\n".join(filter(None, (*lines, *done.remarks())))


def _name(record: Record) -> str:
    return record.handle or f"{record.type} {record.short_id}"


def _tool(name: str, description: str, run: Callable[..., str], /, *required: str, **given: Any) -> Operation:
    """`required` are text. Each of the others is an `Argument`, or an optional one's default, which gives its type."""
    arguments = dict.fromkeys(required, REQUIRED_TEXT)
    for key, value in given.items():
        arguments[key] = value if isinstance(value, Argument) else Argument(type(value), default=value)
    read_only = run in (status, board, search)
    return Operation(f"pm_{name}", description, run, arguments, read_only=read_only, takes_project=False)


def _texts(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "")


TABLE = [
    _tool("init", "Create the store. Optional: the first write does it too.", init, name="agendum"),
    _tool(
        "project",
        "Manage projects, which are named boards of items. action: create, list or get.",
        project,
        action=Argument(required=True, only_looks=["list", "get"]),
        **_texts("name description"),
    ),
    _tool(
        "status",
        "Call first to resume work: counts, items under way, recent progress and decisions, and the next item. "
        "Leave out project to cover all.",
        status,
        project="",
    ),
    _tool(
        "add",
        "Add an item. type: dev, docs, ops, research, review, planning, personal or email. priority: critical, high, "
        "medium or low. Separate tags, depends_on and key_files with commas; put each criterion or constraint on "
        "its own line.",
        add,
        "project",
        "title",
        type="dev",
        priority="medium",
        **_texts("tags depends_on acceptance_criteria key_files constraints notes"),
    ),
    _tool(
        "board",
        "List a project's items. status: pending, in_progress, blocked, review, done or cancelled.",
        board,
        "project",
        **_texts("status tag type"),
    ),
    _tool(
        "ingest",
        "Turn a Markdown plan (task headings or checklists) into items. Repeat after editing it: progress is kept.",
        ingest,
        "project",
        plan_file=Argument(required=True, path=True),
    ),
    _tool(
        "next",
        "Claim the next ready item and get its criteria, files, project rules and relevant memory.",
        next_item,
        "project",
    ),
    _tool(
        "done",
        "Finish an item. Decisions, patterns and learnings, each on its own line, become memories; topics and event_at "
        "describe the learnings. Changed files and commits come from git unless auto_extract is false.",
        done,
        "project",
        "item_id",
        **_texts("decisions patterns files_changed notes learnings"),
        verified=False,
        verification_notes="",
        auto_extract=True,
        **_texts("topics event_at"),
    ),
    _tool("block", "Mark an item as blocked, and say what it waits for.", block, "project", "item_id", "reason"),
    _tool(
        "memory",
        "Free-text memory. action: read, write (supersedes the scope's earlier free text), append or search. "
        "scope: project, decisions, patterns or learnings.",
        memory,
        action=Argument(required=True, only_looks=["read", "search"]),
        **_texts("scope content query author"),
    ),
    _tool(
        "learn",
        "Store a learning, for one project or for all. Separate tags and topics with commas; entries that share two "
        "topics are linked. event_at is when it happened.",
        learn,
        "content",
        **_texts("tags topics event_at source_project project"),
    ),
    _tool(
        "search",
        "Search memory, learnings and items in plain words. source_type: memory, learning or board_item.",
        search,
        "query",
        **_texts("project source_type"),
        limit=10,
    ),
    _tool(
        "consolidate",
        "Strip leaked tool-call markup, merge duplicates, list possible contradictions and repair the index.",
        consolidate,
        project="",
    ),
    _tool(
        "supersede",
        "Take a learning out of every search, keeping its file. Give project for a project's own learning.",
        supersede,
        "entry_id",
        **_texts("project reason replacement_id"),
    ),
]
