"""The boards at one moment: which status each task has, what it depends on, and which tasks are ready.

A task's file is not the last word on its status. `BoardState._settled` is, for listings, counts, claims and search.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from heapq import merge
from itertools import islice
from pathlib import Path
from typing import Any

from lorebook.board.lapses import find_lapses
from lorebook.board.ledger import Ledger
from lorebook.board.task import ACTIVE, OPEN, STATUSES, Handover, Need, Task, task_name
from lorebook.board.team import Team
from lorebook.caching import cached_property
from lorebook.errors import InvalidInput, NotFound
from lorebook.index.interface import Summary
from lorebook.model.filter import Filter
from lorebook.model.record import TASK_STATUSES, Record, Stored, board_name, short_id
from lorebook.names import record_ids
from lorebook.store.history import Event, event_times, read_history
from lorebook.view import View

DUPLICATE = "a duplicate of "
"""Starts the stored reason of a twin: one task of a plan that is twice on a board, because two branches ingested it."""
_FURTHEST = ("done", "review", "in_progress", "blocked", "pending")
_NO_TWINS = "tasks without twins"


class BoardState:
    """Make a new one after a write. A board of "" stands for all. A row is the index's summary of a task."""

    def __init__(self, view: View, *, with_twins: bool = False) -> None:
        """A spare twin shows as cancelled, unless `with_twins` asks for it as it is."""
        self.view, self._index, self._with_twins = view, view.index, with_twins
        self._ledger, self._team = Ledger(view.project), Team(view)

    # Statuses

    def _settled(self, stored: Stored) -> Task:
        """The task with the status that holds, without its dependencies.

        The ledger corrects the file. After that, a spare twin is cancelled, and a task whose work is gone is pending.
        Last comes what the hub knows of other clones.
        """
        return self._team.noted(self._settled_here(stored))

    def _settled_here(self, stored: Stored) -> Task:
        task = self._ledger.noted(stored)
        if keeper := self.keepers.get(task.id):
            metadata = task.record.metadata | {"reason": DUPLICATE + short_id(keeper)}
            return replace(task, record=replace(task.record, status="cancelled", metadata=metadata))
        if task.status != "pending" and (lapse := self.lapses.get(task.id)):
            return replace(task, record=_without_its_work(task.record), lapse=lapse)
        return task

    def _settle(self, rows: Sequence[Summary]) -> list[Summary]:
        """The rows with the statuses that hold. Only the tasks that could have another are loaded."""

        def in_doubt(row: Summary) -> bool:
            if row.id in self.keepers or (row.status != "pending" and row.id in self.lapses):
                return True
            if self._team.statuses.get(row.id, row.status) != row.status:
                return True
            note = self._ledger.get(row.id)
            return note is not None and note.status != row.status

        found = self.view.by_id([row.id for row in rows if in_doubt(row)])
        return [row._replace(status=self._settled(found[row.id]).status) if row.id in found else row for row in rows]

    @cached_property
    def _corrected(self) -> list[tuple[Summary, str]]:
        """The rows whose files have the wrong status, each with the right one."""
        noted = self._with_ids([*self._ledger.closed_ids(), *self._team.statuses], OPEN)
        rows = list({*noted, *self._with_ids([*self._open_ids(), *self.lapses, *self.keepers])})
        return [(row, now.status) for row, now in zip(rows, self._settle(rows), strict=True) if now != row]

    def _open_ids(self) -> list[str]:
        """The tasks that this clone or another has noted as open."""
        return [*self._ledger.open_ids(), *(key for key, status in self._team.statuses.items() if status in OPEN)]

    def corrections(self) -> dict[str, str]:
        """By id, the statuses that differ from the files'."""
        return {row.id: status for row, status in self._corrected}

    def basis(self) -> str:
        """Stands for all that the corrections rest on, apart from the store."""
        return repr((sorted(self.lapses), self._team.version))

    @cached_property
    def lapses(self) -> dict[str, str]:
        """Why each task whose work is gone is pending again."""
        return find_lapses(self.view)

    @cached_property
    def keepers(self) -> dict[str, str]:
        """The id of each twin that was not begun, with that of the twin that got furthest."""
        if self._with_twins or not (groups := self._twins()):
            return {}
        plain = BoardState(self.view, with_twins=True)
        keepers: dict[str, str] = {}
        stored = self.view.by_id([key for ids in groups for key in ids])
        for group in ([plain._settled(stored[key]) for key in ids if key in stored] for ids in groups):
            if alive := [task for task in group if task.status in _FURTHEST]:
                best = min(alive, key=lambda task: (_FURTHEST.index(task.status), task.record.created, task.id))
                spare = (task for task in group if task.status == "pending" or task.cancelled_for(DUPLICATE))
                keepers |= {task.id: best.id for task in spare if task is not best}
        return keepers

    def _twins(self) -> list[list[str]]:
        """Groups of tasks that came from one line of a plan. After finding none, it waits for the count to change."""
        wanted = self._on("", _FURTHEST)
        if self._index.cursor(_NO_TWINS) == (count := str(self.view.count(wanted))):
            return []
        groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for key, board, plan in self._index.metadata(wanted, "plan"):
            if isinstance(plan, dict) and plan.get("file", "text:") != "text:" and plan.get("left") is None:
                # A plan's `digests` start with that of the title, and end with that of the heading above the task.
                *place, digests = (str(plan.get(part)) for part in ("file", "label", "repeat", "under", "digests"))
                groups[board, *place, digests[:8], digests[-8:]].append(key)
        twins = [ids for ids in groups.values() if len(ids) > 1]
        self._index.set_cursor(_NO_TWINS, None if twins else count)
        return twins

    # Whole tasks

    def get(self, name: str, board: str | None = None) -> Task:
        return self.tasks([self.view.record(name, board and board_name(board), kind="task")])[0]

    def load(self, ids: Iterable[str]) -> list[Task]:
        found = self.view.by_id(ids := list(ids))
        return self.tasks([found[key] for key in ids if key in found])

    def tasks(self, records: Sequence[Stored]) -> list[Task]:
        needs = self._needs({s.record.id: (s.record.board, s.record.linked("depends_on")) for s in records})
        settled = map(self._settled, records)
        tasks = (replace(t, handover=self._handover(t.id)) if t.status in OPEN else t for t in settled)
        return [replace(task, needs=needs[task.id], updated=self._last_heard(task)) for task in tasks]

    def _handover(self, task_id: str) -> Handover | None:
        """Its last step is a piece of a conversation."""
        note = self._ledger.handover(task_id)
        return replace(note, step="") if note and not self.view.shows_conversations else note

    def _last_heard(self, task: Task) -> datetime:
        """The holder of a task may be noting progress in another worktree."""
        stores = self._siblings if task.status == "in_progress" else []
        noted = [task.handover.at] if task.handover else []
        return max([task.updated, *noted, *(at for store in stores for at in event_times(store, task.id))])

    @cached_property
    def _siblings(self) -> list[Path]:
        return [origin.store for origin in self.view.project.origins() if origin.name.startswith("worktree:")]

    def progress(self, task: Task) -> list[Event]:
        """The progress log as all worktrees have it, oldest first."""
        stores = dict.fromkeys((task.stored.store, *self._siblings))
        logs = [[event for event in read_history(store, task.id) if event.message] for store in stores]
        events, seen = logs[0], {(event.at, event.message) for event in logs[0]}
        elsewhere = {(event.at, event.message): event for log in logs[1:] for event in log}
        return sorted([*events, *(e for key, e in elsewhere.items() if key not in seen)], key=lambda event: event.at)

    # Dependencies

    def _needs(self, written: dict[str, tuple[str, list[str]]]) -> dict[str, tuple[Need, ...]]:
        """`written` has each task's board, and its dependencies as its file names them."""
        wanted = {name for _, names in written.values() for name in names}
        by_id = {row.id: row for row in self._settle(self._with_ids(wanted))}

        def need(name: str, board: str) -> Need:
            ids = [name] if name in by_id else self._named(name, board)
            ids = list({self.keepers.get(key, key) for key in ids})
            rows = [by_id[key] for key in ids] if by_id.keys() >= set(ids) else self._settle(self._with_ids(ids))
            if len(rows) != 1:
                return Need(name, short_id(name), "ambiguous" if rows else "missing")
            row, place = rows[0], "" if rows[0].board == board else f"{rows[0].board}/"
            status = "done_elsewhere" if row.status == "done" and self._is_away(row.id) else row.status
            return Need(row.id, place + task_name(row.id, row.handle), status)

        return {key: tuple(dict.fromkeys(need(n, board) for n in names)) for key, (board, names) in written.items()}

    def _is_away(self, task_id: str) -> bool:
        """Work that another clone finished frees nothing here until git brings it."""
        found = self.view.by_id([task_id] if task_id in self._team.statuses else [])
        return any(self._settled(stored).away for stored in found.values())

    def _needs_of(self, rows: Sequence[Summary]) -> dict[str, tuple[Need, ...]]:
        return self._needs({row.id: (row.board, written_needs(row)) for row in rows})

    def _named(self, name: str, board: str) -> list[str]:
        """The ids that a dependency can mean. A handle is looked for on the same board first."""
        return record_ids(self.view, name, board) or record_ids(self.view, name)

    def dependency(self, name: str, board: str) -> Task:
        """The task that a caller means as a dependency of one on this board."""
        try:
            task = self.get(name, board if record_ids(self.view, name, board) else None)
        except NotFound as error:
            raise NotFound(f"unknown dependency: {error}") from None
        if task.status == "deleted":
            raise InvalidInput(f"the dependency {task.name} was deleted; restore it first")
        return task

    def dependents(self, task: Task) -> list[Task]:
        """The tasks that depend on this one, however their files name it."""
        names = [task.name, *(task.id[:end] for end in range(1, len(task.id) + 1))]
        rows = self._index.summaries(Filter(kinds=["task"], statuses=TASK_STATUSES, linked_to=names))
        others = self.load(row.id for row in sorted(rows, key=handle_order))
        return [other for other in others if any(need.id == task.id for need in other.needs)]

    def graph(self, start: Iterable[str]) -> tuple[dict[str, list[str]], dict[str, str]]:
        """The dependencies of these tasks and of all that they lead to, and the name of each."""
        needs: dict[str, list[str]] = {}
        names: dict[str, str] = {}
        while rows := self._with_ids(key for key in start if key not in needs):
            names |= {row.id: task_name(row.id, row.handle) for row in rows}
            found = {key: [need.id for need in needed] for key, needed in self._needs_of(rows).items()}
            needs |= found
            start = {key for needed in found.values() for key in needed}
        return needs, names

    # Listings

    def _on(self, board: str, statuses: Collection[str] = TASK_STATUSES, **more: Any) -> Filter:
        """By the statuses in the files. The user store's tasks are listed only where it is the store in use."""
        origins = () if self.view.project.is_user_store else ("project", "worktree")
        return Filter(kinds=["task"], boards=[board] if board else [], origins=origins, statuses=statuses, **more)

    def _with_ids(self, ids: Iterable[str], statuses: Collection[str] = TASK_STATUSES) -> list[Summary]:
        return self._index.summaries(Filter(kinds=["task"], statuses=statuses, ids=ids)) if (ids := list(ids)) else []

    def has_tasks(self, board: str) -> bool:
        return bool(self._index.summaries(self._on(board), limit=1))

    def rows(
        self, board: str, statuses: Sequence[str], types: Sequence[str] = (), tags: Sequence[str] = ()
    ) -> list[Summary]:
        """The tasks that have these statuses. Work in progress comes first."""
        corrections, in_files = self.corrections(), {*statuses, *(row.status for row, _ in self._corrected)}
        rows = self._index.summaries(self._on(board, in_files, types=types, tags=tags))
        rows = [row._replace(status=corrections[row.id]) if row.id in corrections else row for row in rows]
        return sorted((row for row in rows if row.status in statuses), key=lambda r: (status_order(r), handle_order(r)))

    def counts(self, board: str) -> dict[str, Counter[str]]:
        """For each board that has tasks, how many have each status."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for name, status, number in self._index.count(self._on(board), ["board", "status"]):
            counts[name][status] = number
        for row, status in self._corrected:
            if counts.get(row.board, Counter())[row.status]:
                counts[row.board][row.status] -= 1
                counts[row.board][status] += 1
        return {name: Counter({s: found[s] for s in STATUSES if found[s]}) for name, found in counts.items()}

    def begun(self, board: str, before: float = math.inf) -> list[Summary]:
        """Tasks that are in progress, blocked or in review, or that some copy of their file shows so.

        `before` keeps those whose files were last changed before that time.
        """
        noted = [row for row in self._with_ids(self._open_ids()) if board in ("", row.board)]
        rows = dict.fromkeys((*self._index.summaries(self._on(board, ACTIVE)), *noted))
        return self._settle([row for row in rows if row.updated < before])

    def latest(self, board: str, limit: int) -> list[Task]:
        """Those that last changed, here or in another worktree."""
        times = {row.id: row.updated for row in self._index.summaries(self._on(board, edited=True), "updated", limit)}
        for row in self._with_ids([*self._ledger.open_ids(), *self._ledger.closed_ids()], OPEN):
            if board in ("", row.board) and (note := self._ledger.get(row.id)):
                times[row.id] = max(row.updated, note.at.timestamp())
        return self.load(sorted(times, key=times.__getitem__)[-limit:])

    def ready(self, board: str) -> Iterator[Task]:
        """Pending tasks whose dependencies are all done, in the order in which they are handed out."""
        # Loading checks the file, which may have changed since the index last looked.
        tasks = (task for key in self.ready_ids(board) for task in self.load([key]))
        return (task for task in tasks if task.status == "pending" and not task.waits_for)

    def ready_ids(self, board: str) -> Iterator[str]:
        """Those of the tasks that are ready, as far as the index knows."""
        ids = [*(row.id for row in self.begun(board) if row.status == "pending"), *self.lapses]
        released = self._index.summaries(self._on(board, set(TASK_STATUSES) - {"pending"}, ids=ids), "turn")
        start, end = 0, 8
        while True:
            pending = self._index.summaries(self._on(board, ["pending"]), "turn", end)
            if not (page := list(islice(merge(pending, released, key=lambda row: (row.turn, row.id)), start, end))):
                return
            for key, needs in self._needs_of([row for row in self._settle(page) if row.status == "pending"]).items():
                if all(need.status == "done" for need in needs):
                    yield key
            start, end = end, end * 5


def _without_its_work(record: Record) -> Record:
    """The record of a lapsed task. What was decided is kept for whoever takes it up."""
    metadata = {key: value for key, value in record.metadata.items() if key not in ("claim", "reason")}
    if isinstance(outcome := metadata.get("outcome"), dict):
        metadata["outcome"] = {key: outcome[key] for key in ("at", "decisions") if key in outcome}
    return replace(record, status="pending", metadata=metadata)


def written_needs(row: Summary) -> list[str]:
    """A task's dependencies, as its file names them."""
    return [link["depends_on"] for link in json.loads(row.links or "[]") if "depends_on" in link]


def handle_order(row: Summary) -> tuple[str, int, str, str]:
    return row.board, len(row.handle), row.handle, row.id


def status_order(row: Summary) -> int:
    return (*STATUSES, "deleted").index(row.status)
