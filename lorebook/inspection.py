"""What the inspector shows, as JSON. These answers follow the page, and may change with it."""

import io
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from lorebook import activity, records
from lorebook.board.display import task_json
from lorebook.board.state import BoardState
from lorebook.board.task import STATUSES, Task
from lorebook.board.tasks import Tasks
from lorebook.board.team import Team
from lorebook.errors import InvalidInput, NotFound
from lorebook.index.interface import Reader
from lorebook.memory.results import item_json, sighted
from lorebook.memory.review import Case, Review
from lorebook.model.entry import ISSUE, RECORD_KINDS, Entry
from lorebook.model.filter import Filter
from lorebook.model.record import Stored
from lorebook.model.values import as_names
from lorebook.retrieval.query_log import QueryLog
from lorebook.retrieval.request import make_request
from lorebook.sources.registry import KINDS
from lorebook.store.evidence import FileLines, Sighting, WorkingTree, fit_to_show, successor, what_changed
from lorebook.store.files import short_digest, signature_of
from lorebook.store.revisions import code_state
from lorebook.store.settings import STAGES
from lorebook.text.dates import format_time
from lorebook.view import View, Views

_RECORDS, _QUERIES, _CASES, _EVENTS = 50, 8, 30, 200
_LINES, _WIDTH = 80, 500
_LINES_AROUND, _ENTRIES_AROUND = 2000, 100
_LINKS, _TOPICS, _MEMBERS, _BROADEST = 50, 5, 4, 500
_REVERSED = {"depends_on": "blocks", "from_task": "led_to", "related": "related", "cites": "cited_by"}
_COLUMNS = ("waiting", "ready", "in_progress", "review", "done", "blocked", "cancelled")


class Inspection:
    def __init__(self, views: Views) -> None:
        self._views = views

    def project(self) -> dict[str, Any]:
        with self._views.open() as view:
            return {
                "name": view.project.root.name,
                "readOnly": view.options.read_only,
                "userStore": view.project.reads_user_store,
                "kinds": list(KINDS),
                "types": [name for name, _ in view.index.count(Filter(kinds=["memory"]), ["type"])],
                "boards": [board.name for board in Tasks(self._views).boards.all()],
                "stages": {stage: stage not in view.settings.off for stage in STAGES},
            }

    def pulse(self) -> dict[str, str]:
        """Values that change when the page has something new to fetch. Only files that changed are read."""
        with self._views.open() as view:
            stale = [stored.record for _, stored in sorted(view.by_id(view.anchors.stale()).items())]
            state = (
                self._views.sync.records_state(),
                BoardState(view).basis(),
                [(record.id, code_state(seen)) for record, seen in zip(stale, view.sightings(stale), strict=True)],
                view.index.size(),
                sorted(view.settings.off),
            )
            return {"records": short_digest(repr(state)), "queries": str(signature_of(QueryLog(view.project).path))}

    def latest(self, topics: Any = None, **filters: Any) -> dict[str, Any]:
        """The latest of what passes a search's filters, and what was asked last."""
        with self._views.open() as view:
            wanted = replace(make_request(view.project, "", **filters).filter, topics=as_names(topics))
            if wanted.topics or wanted.paths or {*wanted.kinds} - {*RECORD_KINDS} or "source" in wanted.origins:
                view.include_sources(tasks=True)
                wanted = replace(wanted, kinds=wanted.kinds or tuple(KINDS))
                found = [*map(_entry_line, view.index.entries(wanted, _RECORDS))]
                total = view.index.read(lambda reader: reader.within(wanted).count())
            else:
                found, total = [*map(_mention, view.select(wanted, limit=_RECORDS))], view.count(wanted)
            return {"records": found, "total": total, "queries": _asked(view)}

    def record(self, name: str) -> dict[str, Any]:
        """An entry of a source inside its file or thread, or a record with its surroundings."""
        with self._views.open() as view:
            with suppress(NotFound):  # `show` knows what else the name may be.
                if isinstance(found := view.lookup(name), Entry) and found.kind != "commit":
                    return _in_place(view, found)
            data: dict[str, Any] = records.show(view, name).to_json()
            if "condition" in data:
                raise NotFound(f"{name} is a conflict; Review shows the open ones")
            if "id" not in data:
                raise NotFound(f"{name} is no record, and no file that is indexed")
            if (stored := view.by_id([data["id"]]).get(data["id"])) is None:
                return data
            return data | {
                "kind": stored.record.kind,
                "statement": stored.record.statement,
                "details": stored.record.details,
                "path": view.project.show(stored.path),
                "evidence": [_cited_code(view.tree, sighting) for sighting in view.sightings([stored.record])[0]],
                "links": _links(view, stored),
                "neighbours": _topics(view, stored),
                "history": [event.to_data() for event in view.history(stored)[-_EVENTS:]],
            }

    def board(self, board: str | None = None, limit: int = 100) -> dict[str, Any]:
        """The first tasks of each column, with its whole count. Ready ones are in the order of handing out."""
        with self._views.open() as view:
            Team(view).catch_up(needed=False)
            state = BoardState(view)
            board = Tasks(self._views).boards.existing(state, board)
            rows = state.rows(board, STATUSES)
            columns: dict[str, list[str]] = {name: [] for name in _COLUMNS} | {"ready": list(state.ready_ids(board))}
            ready = set(columns["ready"])
            for row in rows:
                if row.id not in ready:
                    columns["waiting" if row.status == "pending" else row.status].append(row.id)
            # A task that was finished in another worktree is newer than its file says.
            times = {row.id: row.updated for row in rows}
            times |= {task.id: task.updated.timestamp() for task in state.load(state.corrections())}
            columns["done"].sort(key=times.__getitem__, reverse=True)
            shown = {name: state.load(column[: max(limit, 0)]) for name, column in columns.items()}
            needed = view.by_id({need.id for column in shown.values() for task in column for need in task.needs})
            return {
                "columns": [
                    {"name": name, "count": len(columns[name]), "tasks": [_card(task, needed) for task in column]}
                    for name, column in shown.items()
                ]
            }

    def review(self) -> dict[str, Any]:
        """The queue of `lorebook review` with its memories in full, and the records that cannot be read."""
        with self._views.open() as view:
            queue = Review(self._views).queue(_CASES)
            return {
                "cases": [_case(view, case) for case in queue.cases],
                "total": sum(queue.counts.values()),
                "notices": list(queue.notices),
                "unreadable": [str(problem) for problem in view.problems() if problem.is_record],
            }

    def activity(self, limit: int = 50) -> dict[str, Any]:
        with self._views.open() as view:
            return {"changes": activity.latest_changes(view, limit)}

    def undo(self, name: str, number: int) -> None:
        with self._views.open() as view:
            activity.take_back(view, name, number)


def _asked(view: View) -> list[dict[str, Any]]:
    """The same words with other filters are another query."""
    last: dict[str, dict[str, Any]] = {}
    for query in QueryLog(view.project).recent():
        asked = {"query": query.text, "by": query.by, "options": query.options, "personal": query.personal}
        last.setdefault(repr((query.text, query.options | {"now": ""})), asked | {"at": query.options.get("now")})
    return list(last.values())[:_QUERIES]


def _card(task: Task, needed: dict[str, Stored]) -> dict[str, Any]:
    data = task_json(task)
    boards = {key: needed[key].record.board for need in task.needs if (key := need.id) in needed}
    return data | {"dependsOn": [need | {"board": boards.get(need["id"])} for need in data["dependsOn"]]}


def _case(view: View, case: Case) -> dict[str, Any]:
    memories = [
        item_json(memory.stored, memory.sightings) | {"evidence": [_cited_code(view.tree, s) for s in memory.sightings]}
        for memory in sighted(view, [case.memory, *case.others])
    ]
    return {"kind": case.kind, "why": case.why, "memories": memories}


def _entry_line(entry: Entry) -> dict[str, Any]:
    return {
        "id": entry.key,
        "kind": entry.kind,
        "type": entry.type,
        "title": entry.heading or entry.key,
        "status": entry.status if entry.is_record else None,
        "origin": entry.origin if entry.is_record else None,
        "location": None if entry.is_record else entry.location(entry.lines()),
        "time": entry.time and format_time(entry.time),
    }


@lru_cache(maxsize=8)
def _masked(tree: WorkingTree, path: str, code: FileLines) -> list[str]:
    """The page asks again and again for a file that is open."""
    return fit_to_show(tree, path, code.lines)


def _in_place(view: View, entry: Entry) -> dict[str, Any]:
    """The entry with the lines of its `file`, if that may be read, or else with the other entries of its `thread`."""
    data = _entry_line(entry) | {"lines": entry.lines(), "untrusted": entry.kind == ISSUE}
    if entry.body_line and (code := view.tree.code(entry.path)) and (lines := _masked(view.tree, entry.path, code)):
        lines = io.StringIO("".join(lines)).readlines()  # As hits count them: a form feed ends no line.
        skipped = max(entry.line - _LINES_AROUND, 0)
        shown = [line.rstrip("\n").lstrip("\ufeff") for line in lines[skipped : entry.line + _LINES_AROUND]]
        file = {"path": entry.path, "revision": code.digest, "first": skipped + 1, "lines": shown, "total": len(lines)}
        return data | {"file": file}
    thread = (
        [other for other in view.index.entries_in(entry.path) if other.thread == entry.thread] if entry.thread else []
    )
    at = next((at for at, other in enumerate(thread) if other.key == entry.key), 0)
    near = thread[max(at - _ENTRIES_AROUND, 0) : at + _ENTRIES_AROUND] or [entry]
    parts = [_entry_line(other) | {"text": other.body} for other in near]
    return data | {"thread": parts, "omitted": max(len(thread) - len(near), 0)}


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
    today, lines, cited = None, [], sighting.evidence
    with suppress(InvalidInput):  # The code is gone.
        place = successor(tree, sighting)
        if code := tree.code(place.path):
            today = {"path": place.path, "startLine": place.start, "endLine": place.end, "kind": place.kind}
            today |= {"symbol": place.symbol, "follows": "symbol"} if place.symbol else {}
            lines = _masked(tree, place.path, code)[place.start - 1 : place.end]
    return {
        "location": sighting.location,
        "state": sighting.state,
        "stale": sighting.stale,
        "wholeFile": sighting.evidence.is_whole_file,
        "cited": {"path": cited.path, "start": cited.start, "end": cited.end, "hash": cited.hash, "kind": cited.kind}
        | {"commit": cited.commit, **cited.extra},
        "today": today,
        "lines": [line.rstrip("\n")[:_WIDTH] for line in lines[:_LINES]],
        "omitted": len(lines[_LINES:]),
        "diff": [line[:_WIDTH] for line in what_changed(tree, sighting).splitlines()] if sighting.stale else [],
    }
