"""What only the inspector asks for. These answers follow the page, and may change with it."""

from operator import itemgetter
from typing import Any

from lorebook.book import Lorebook
from lorebook.catalog import Selection
from lorebook.errors import NotFound
from lorebook.memory.listing import Memory, sighted
from lorebook.memory.shapes import item_json
from lorebook.model.record import normalise_tag
from lorebook.model.values import as_names
from lorebook.records.reading import show
from lorebook.server.api.cited_code import cited_code
from lorebook.server.api.endpoint import reader
from lorebook.server.api.neighbourhood import links, mention, topics
from lorebook.server.tool import param
from lorebook.workspace import Workspace

_RECORDS, _QUERIES, _CASES, _EVENTS = 50, 5, 30, 200


def project(book: Lorebook) -> Any:
    book.catalog.refresh()
    return {
        "name": book.project.root.name,
        "readOnly": book.catalog.read_only,
        "userStore": book.project.reads_user_store,
        "types": [name for name, _ in book.catalog.count(Selection(kind="memory"), ["type"])],
        "boards": [board.name for board in book.tasks.boards.all()],
    }


def latest(book: Lorebook, kind: str = "", **filters: Any) -> Any:
    """The records that changed last, and what was asked last."""
    book.catalog.refresh()
    wanted: dict[str, Any] = {name: [*map(normalise_tag, as_names(value))] for name, value in filters.items()}
    selection = Selection(kind=kind, limit=_RECORDS, **wanted)
    return {
        "records": [*map(mention, book.catalog.select(selection))],
        "total": book.catalog.count(selection)[0][0],
        "queries": _asked(book),
    }


def _asked(book: Lorebook) -> list[dict[str, str]]:
    last = {q.text: {"query": q.text, "by": q.by, "at": q.options["now"]} for q in reversed(book.queries.recent())}
    return sorted((asked for text, asked in last.items() if text), key=itemgetter("at"), reverse=True)[:_QUERIES]


def record(book: Lorebook, id: str) -> Any:
    """An entry of a source, or a record with its surroundings."""
    if "condition" in (data := show(book, id).data):
        raise NotFound(f"{id} is a conflict; Review shows the open ones")
    if (stored := book.catalog.by_id([data["id"]]).get(data["id"])) is None:
        return data
    return data | {
        "kind": stored.record.kind,
        "path": book.project.show(stored.path),
        "evidence": _evidence(book, sighted(Workspace(book.views), [stored])[0]),
        "links": links(book, stored),
        "neighbours": topics(book, stored),
        "history": [event.to_data() for event in book.catalog.history(stored)[-_EVENTS:]],
    }


def review(book: Lorebook) -> Any:
    conflicts = [
        {"id": c.id, "possible": c.possible, "condition": c.condition, "sides": [*map(item_json, (c.older, c.newer))]}
        for c in book.conflicts.open(limit=_CASES)
    ]
    stale = book.memories.list(statuses="potentially_stale", limit=None)
    shown = [item_json(memory.stored) | {"evidence": _evidence(book, memory)} for memory in stale[:_CASES]]
    return {"conflicts": conflicts, "stale": shown, "total": book.conflicts.count() + len(stale)}


def _evidence(book: Lorebook, memory: Memory) -> list[dict[str, Any]]:
    return [cited_code(book.tree, sighting) for sighting in memory.sightings]


_LIST = param("array")
ENDPOINTS = [
    reader("/api/inspector/project", project),
    reader("/api/inspector/latest", latest, kind=param("string"), types=_LIST, tags=_LIST, boards=_LIST, origins=_LIST),
    reader("/api/inspector/records/{id:path}", record, id=param("string")),
    reader("/api/inspector/review", review),
]
