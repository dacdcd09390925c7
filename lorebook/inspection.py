"""What the inspector shows, as JSON. These answers follow the page, and may change with it."""

from collections import defaultdict
from contextlib import suppress
from operator import itemgetter
from typing import Any

from lorebook import records
from lorebook.board.tasks import Tasks
from lorebook.errors import InvalidInput, NotFound
from lorebook.index.interface import Reader
from lorebook.memory.conflicts import Conflicts
from lorebook.memory.memories import Memories
from lorebook.memory.results import item_json
from lorebook.model.filter import Filter
from lorebook.model.record import Stored, normalise_tag
from lorebook.model.values import as_names
from lorebook.retrieval.query_log import QueryLog
from lorebook.store.evidence import Sighting, WorkingTree, fit_to_show, successor, what_changed
from lorebook.text.dates import format_time
from lorebook.view import View, Views

_RECORDS, _QUERIES, _CASES, _EVENTS = 50, 5, 30, 200
_LINES, _WIDTH = 80, 500
_LINKS, _TOPICS, _MEMBERS, _BROADEST = 50, 5, 4, 500
_REVERSED = {"depends_on": "blocks", "from_task": "led_to", "related": "related", "cites": "cited_by"}


class Inspection:
    def __init__(self, views: Views) -> None:
        self._views = views

    def project(self) -> dict[str, Any]:
        with self._views.open() as view:
            return {
                "name": view.project.root.name,
                "readOnly": view.options.read_only,
                "userStore": view.project.reads_user_store,
                "types": [name for name, _ in view.index.count(Filter(kinds=["memory"]), ["type"])],
                "boards": [board.name for board in Tasks(self._views).boards.all()],
            }

    def latest(self, kind: str = "", **filters: Any) -> dict[str, Any]:
        """The records that changed last, and what was asked last."""
        given: dict[str, Any] = {name: [*map(normalise_tag, as_names(value))] for name, value in filters.items()}
        wanted = Filter(kinds=[kind] if kind else [], **given)
        with self._views.open() as view:
            found = view.select(wanted, limit=_RECORDS)
            return {"records": [*map(_mention, found)], "total": view.count(wanted), "queries": _asked(view)}

    def record(self, name: str) -> dict[str, Any]:
        """An entry of a source, or a record with its surroundings."""
        with self._views.open() as view:
            data: dict[str, Any] = records.show(view, name).to_json()
            if "condition" in data:
                raise NotFound(f"{name} is a conflict; Review shows the open ones")
            if (stored := view.by_id([data["id"]]).get(data["id"])) is None:
                return data
            return data | {
                "kind": stored.record.kind,
                "path": view.project.show(stored.path),
                "evidence": [_cited_code(view.tree, sighting) for sighting in view.sightings([stored.record])[0]],
                "links": _links(view, stored),
                "neighbours": _topics(view, stored),
                "history": [event.to_data() for event in view.history(stored)[-_EVENTS:]],
            }

    def review(self) -> dict[str, Any]:
        with self._views.open() as view:
            conflicts = Conflicts(self._views)
            cases = [
                {"id": c.id, "possible": c.possible, "condition": c.condition}
                | {"sides": [item_json(c.older), item_json(c.newer)]}
                for c in conflicts.open(limit=_CASES)
            ]
            stale = Memories(self._views).list(statuses="potentially_stale", limit=None)
            shown = [
                item_json(memory.stored) | {"evidence": [_cited_code(view.tree, seen) for seen in memory.sightings]}
                for memory in stale[:_CASES]
            ]
            return {"conflicts": cases, "stale": shown, "total": conflicts.count() + len(stale)}


def _asked(view: View) -> list[dict[str, str]]:
    recent = QueryLog(view.project).recent()
    last = {q.text: {"query": q.text, "by": q.by, "at": q.options["now"]} for q in reversed(recent)}
    return sorted((asked for text, asked in last.items() if text), key=itemgetter("at"), reverse=True)[:_QUERIES]


def _mention(stored: Stored) -> dict[str, Any]:
    """Enough of a record for a line that links to it."""
    fields = {name: getattr(stored.record, name) for name in ("id", "kind", "type", "title", "status")}
    return fields | {"origin": stored.origin, "updatedAt": format_time(stored.updated)}


def _links(view: View, stored: Stored) -> list[dict[str, Any]]:
    """The records that it links to, then those that link to it."""
    record, own = stored.record, stored.record.links[:_LINKS]
    targets = view.by_id([link.to for link in own])
    found = [_mention(targets[link.to]) | {"link": link.kind} for link in own if link.to in targets]
    for other in view.select(Filter(linked_to=[record.id]), limit=_LINKS):
        kinds = [link.kind for link in other.record.links if link.to == record.id and other.record.id not in targets]
        found += [_mention(other) | {"link": _REVERSED.get(kind, f"{kind} this")} for kind in kinds]
    return found


def _topics(view: View, stored: Stored) -> list[dict[str, Any]]:
    """Its rarest topics, each with the entries that have most in common with it."""

    def read(reader: Reader) -> list[dict[str, Any]]:
        members: dict[str, list[int]] = defaultdict(list)
        closeness: dict[int, float] = defaultdict(float)
        for edge in reader.neighbours(reader.within(Filter(ids=[stored.record.id])).numbers()[:1], _BROADEST):
            if edge.topic:
                members[edge.topic].append(edge.target)
                closeness[edge.target] += 1 / edge.members
        rarest = sorted(members, key=lambda topic: (len(members[topic]), topic))[:_TOPICS]
        shown = {t: sorted(members[t], key=lambda entry: (-closeness[entry], -entry))[:_MEMBERS] for t in rarest}
        rows = reader.fetch([entry for entries in shown.values() for entry in entries])
        nodes = {entry: {"id": row.key, "kind": row.kind, "title": row.title} for entry, row in rows.items()}
        return [{"topic": t, "entries": len(members[t]) + 1, "members": [nodes[e] for e in shown[t]]} for t in rarest]

    return view.index.read(read)


def _cited_code(tree: WorkingTree, sighting: Sighting) -> dict[str, Any]:
    """Today's lines and, if they changed, the diff. `today` is the range that confirming would cite, if any."""
    today, lines = None, []
    with suppress(InvalidInput):  # The code is gone.
        place = successor(tree, sighting)
        if code := tree.code(place.path):
            today = {"path": place.path, "startLine": place.start, "endLine": place.end, "kind": place.kind}
            today |= {"symbol": place.symbol, "follows": "symbol"} if place.symbol else {}
            lines = fit_to_show(place.path, code.lines)[place.start - 1 : place.end]
    return {
        "location": sighting.location,
        "state": sighting.state,
        "stale": sighting.stale,
        "today": today,
        "lines": [line.rstrip("\n")[:_WIDTH] for line in lines[:_LINES]],
        "omitted": len(lines[_LINES:]),
        "diff": [line[:_WIDTH] for line in what_changed(tree, sighting).splitlines()] if sighting.stale else [],
    }
