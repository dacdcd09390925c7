"""What agendum's tools for memory, learnings and search do."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lorebook.errors import InvalidInput
from lorebook.model.values import as_choice
from lorebook.text.display import counted, one_line

if TYPE_CHECKING:
    from lorebook import Lorebook
    from lorebook.memory.learnings import Learned
    from lorebook.model.record import Record


def action_in(action: str, *choices: str) -> str:
    try:
        return as_choice(action, choices)
    except InvalidInput as error:
        raise InvalidInput(f"action: {error}") from None


def memory(book: Lorebook, action: str, scope: str = "", content: str = "", query: str = "", author: str = "") -> str:
    from lorebook.memory.scopes import SCOPES
    from lorebook.retrieval.report import results_text

    learnings, action = book.learnings, action_in(action, "read", "write", "append", "search")
    if action == "search":
        if not query.strip():
            raise InvalidInput("`search` needs a `query`")
        return results_text(learnings.search(query, scope))
    if action == "read" and not scope:
        return "\n\n".join(f"# {name}\n{text}" for name in SCOPES if (text := learnings.read(name))) or "No memory yet."
    if action == "read":
        return learnings.read(scope) or f"The {scope} scope is empty."
    return _stored((learnings.write if action == "write" else learnings.append)(scope, content, author))


def learn(book: Lorebook, content: str, project: str = "", source_project: str = "", **labels: Any) -> str:
    return _stored(book.learnings.add(content, board=project, source_board=source_project, **labels))


def search(book: Lorebook, query: str, project: str = "", source_type: str = "", limit: int = 10) -> str:
    from lorebook.memory.types import TYPES
    from lorebook.retrieval.report import results_text

    sources: dict[str, dict[str, Any]] = {
        "memory": {"kinds": "memory", "types": [name for name in TYPES if name != "learning"]},
        "learning": {"kinds": "memory", "types": "learning"},
        "board_item": {"kinds": "task"},
    }
    filters = sources[as_choice(source_type, [*sources])] if source_type else {"kinds": ["memory", "task"]}
    return results_text(book.search(query, limit, boards=[project] if project else None, log_as="mcp", **filters))


def consolidate(book: Lorebook, project: str = "") -> str:
    return book.upkeep.consolidate(board=project).text()


def supersede(book: Lorebook, entry_id: str, project: str = "", reason: str = "", replacement_id: str = "") -> str:
    done = book.learnings.supersede(entry_id, board=project, reason=reason, replacement=replacement_id)
    by = f" by {_name(done.linked[0].record)}" if done.linked else ""
    return "\n".join((f"Superseded {_name(done.stored.record)}{by}. It stays in {done.stored.path}.", *done.warnings))


def _stored(done: Learned) -> str:
    record = done.stored.record
    lines = (
        f"{'Stored' if done.created else 'Already stored'} {_name(record)}: {one_line(record.title, 100)}",
        f"id {record.short_id}, in {done.stored.path}",
        f"Linked to {', '.join(_name(other.record) for other in done.linked)}." if done.linked else "",
        f"Superseded {counted(len(done.replaced), 'earlier entry', 'earlier entries')}." if done.replaced else "",
    )
    return "\n".join(filter(None, (*lines, *done.warnings)))


def _name(record: Record) -> str:
    return record.handle or f"{record.type} {record.short_id}"
