"""The boards at one moment: the index's tasks, corrected by the ledger and by git, with their dependencies."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from lorebook.board.lapses import find_lapses
from lorebook.board.ledger import ACTIVE, OPEN, Ledger
from lorebook.board.rows import TaskIndex, TaskRow, written_needs
from lorebook.board.task import STATUSES, Need, Task, task_name
from lorebook.catalog import Catalog
from lorebook.errors import InvalidInput, NotFound
from lorebook.model.record import Record, Stored, board_name, short_id
from lorebook.store.history import Event, event_times, read_history

DUPLICATE = "a duplicate of "
_FURTHEST = ("done", "review", "in_progress", "blocked", "pending")


class View:
    """Make one after a refresh or inside a changeset, and drop it after a write. A board of "" stands for all."""

    def __init__(self, catalog: Catalog, *, with_twins: bool = False) -> None:
        """A task that a merge doubled shows as cancelled, unless `with_twins` asks for it as it is."""
        self._catalog, self._with_twins = catalog, with_twins
        self._ledger = Ledger(catalog.project)
        self.index = TaskIndex(catalog.view)
        self._statuses: dict[str, str] = {}

    def get(self, name: str, board: str = "") -> Task:
        """By id, unique prefix, handle, or `board/handle`."""
        if "/" in name:
            board, _, name = name.rpartition("/")
        board = board and board_name(board)
        stored = self._catalog.get(self.live_name(name, board), board=board or None)
        if stored.record.kind != "task":
            raise InvalidInput(f"{name} is a memory, not a task")
        return self.tasks([stored])[0]

    def live_name(self, name: str, board: str = "") -> str:
        """The id of the one live task among several with this handle. Any other name is left as it is."""
        handle = name.strip().lower()
        rows = [row for row in self.index.named(handle) if row.handle == handle and board in ("", row.board)]
        return live[0].id if len(rows) > 1 and len(live := self._live(rows)) == 1 else name

    def _live(self, rows: list[TaskRow]) -> list[TaskRow]:
        """Of tasks that share a handle, those that it can still mean."""
        return [row for row in rows if self.status(row) not in ("cancelled", "deleted")] or rows

    def load(self, ids: Iterable[str]) -> list[Task]:
        found = self._catalog.by_id(ids := list(ids))
        return self.tasks([found[key] for key in ids if key in found])

    def tasks(self, records: Sequence[Stored]) -> list[Task]:
        needs = self._needs({s.record.id: (s.record.board, s.record.linked("depends_on")) for s in records})
        return [self._task(stored, needs[stored.record.id]) for stored in records]

    def _task(self, stored: Stored, needs: tuple[Need, ...]) -> Task:
        record, updated = self._ledger.corrected(stored)
        if keeper := self._twins.get(record.id):
            metadata = record.metadata | {"reason": DUPLICATE + short_id(keeper.id)}
            return Task(replace(record, status="cancelled", metadata=metadata), stored, needs, updated)
        if record.status != "pending" and (lapse := self.lapses.get(record.id)):
            return Task(_without_its_work(record), stored, needs, updated, lapse)
        if record.status == "in_progress":  # Its holder may be noting progress in another worktree.
            updated = max([updated, *(at for store in self._siblings for at in event_times(store, record.id))])
        return Task(record, stored, needs, updated)

    @cached_property
    def lapses(self) -> dict[str, str]:
        """Why each task whose work is gone is pending again."""
        return find_lapses(self._catalog)

    @cached_property
    def _twins(self) -> dict[str, TaskRow]:
        """For each twin that was not begun, the one that got furthest."""
        if self._with_twins or not (groups := self.index.twins()):
            return {}
        plain = View(self._catalog, with_twins=True)
        keepers: dict[str, TaskRow] = {}
        tasks = {task.id: task for task in plain.load(key for ids in groups for key in ids)}
        rows = {row.id: row for row in self.index.with_ids(tasks)}
        for group in ([tasks[key] for key in ids if key in rows] for ids in groups):
            if alive := [task for task in group if task.status in _FURTHEST]:
                best = min(alive, key=lambda task: (_FURTHEST.index(task.status), task.record.created, task.id))
                spare = (task for task in group if task.status == "pending" or task.reason.startswith(DUPLICATE))
                keepers |= {task.id: rows[best.id] for task in spare if task is not best}
        return keepers

    def keepers(self) -> dict[str, str]:
        """The id of each spare twin, with that of the task that stands for it."""
        return {key: row.id for key, row in self._twins.items()}

    def _doubtful(self) -> list[TaskRow]:
        """The tasks whose status may not be the one in their file."""
        rows = self.index.with_ids(self._ledger.ids(), OPEN)
        rows += self.index.with_ids([*self._ledger.open_ids(), *self.lapses, *self._twins])
        return list({row.id: row for row in rows}.values())

    def basis(self) -> str:
        return repr(sorted(self.lapses))

    def corrections(self) -> dict[str, str]:
        """By id, the statuses that differ from the files'."""
        return {row.id: self.status(row) for row in self._doubtful() if self.status(row) != row.status}

    @cached_property
    def _siblings(self) -> list[Path]:
        return [origin.store for origin in self._catalog.project.origins() if origin.name.startswith("worktree:")]

    def progress(self, task: Task) -> list[Event]:
        """The progress log as all worktrees have it, oldest first."""
        stores = dict.fromkeys((task.stored.store, *self._siblings))
        logs = [[event for event in read_history(store, task.id) if event.message] for store in stores]
        events, seen = logs[0], {(event.at, event.message) for event in logs[0]}
        elsewhere = {(event.at, event.message): event for log in logs[1:] for event in log}
        return sorted([*events, *(e for key, e in elsewhere.items() if key not in seen)], key=lambda event: event.at)

    def latest(self, board: str, limit: int) -> list[Task]:
        """Those that last changed, here or in another worktree."""
        noted = [row for row in self.index.with_ids(self._ledger.ids(), OPEN) if board in ("", row.board)]
        times = {row.id: row.updated for row in self.index.latest(board, limit)}
        for row in noted:
            if note := self._ledger.get(row.id):
                times[row.id] = max(row.updated, note.at.timestamp())
        return self.load(sorted(times, key=times.__getitem__)[-limit:])

    def status(self, row: TaskRow) -> str:
        if row.id not in self._statuses:
            status = self._noted_status(row)
            status = "pending" if status != "pending" and row.id in self.lapses else status
            self._statuses[row.id] = "cancelled" if row.id in self._twins else status
        return self._statuses[row.id]

    def _noted_status(self, row: TaskRow) -> str:
        note = self._ledger.get(row.id) if row.status in (*OPEN, "done") else None
        if note is None or note.status == row.status:
            return row.status
        if row.status in OPEN and row.updated < note.at.timestamp():
            return note.status
        stored = self._catalog.by_id([row.id]).get(row.id)
        return self._ledger.corrected(stored)[0].status if stored else row.status

    def needs(self, rows: Sequence[TaskRow]) -> dict[str, tuple[Need, ...]]:
        return self._needs({row.id: (row.board, written_needs(row)) for row in rows})

    def _needs(self, written: dict[str, tuple[str, list[str]]]) -> dict[str, tuple[Need, ...]]:
        wanted = {name for _, names in written.values() for name in names}
        by_id = {row.id: row for row in self.index.with_ids(wanted)} if wanted else {}

        def need(name: str, board: str) -> Need:
            rows = [by_id[name]] if name in by_id else self.index.named(name)
            rows = [row for row in rows if row.handle == name and row.board == board] or rows
            rows = list({self._twins.get(row.id, row) for row in (self._live(rows) if len(rows) > 1 else rows)})
            if len(rows) != 1:
                return Need(name, short_id(name), "ambiguous" if rows else "missing")
            place = "" if rows[0].board == board else f"{rows[0].board}/"
            return Need(rows[0].id, place + task_name(rows[0].id, rows[0].handle), self.status(rows[0]))

        return {key: tuple(dict.fromkeys(need(n, board) for n in names)) for key, (board, names) in written.items()}

    def dependency(self, name: str, board: str) -> Task:
        """The task that a caller means as a dependency. A handle is looked for on the same board first."""
        on_board = any(row.board == board for row in self.index.named(name.lower()))
        try:
            task = self.get(name, board if on_board else "")
        except NotFound as error:
            raise NotFound(f"unknown dependency: {error}") from None
        if task.status == "deleted":
            raise InvalidInput(f"the dependency {task.name} was deleted; restore it first")
        return task

    def dependents(self, task: Task) -> list[Task]:
        """The tasks that depend on this one, however their files name it."""
        names = [task.record.handle, *(task.id[:end] for end in range(1, len(task.id) + 1))]
        rows = sorted(self.index.naming(names), key=handle_order)
        return [other for other in self.load(r.id for r in rows) if any(n.id == task.id for n in other.needs)]

    def graph(self, start: Iterable[str]) -> tuple[dict[str, list[str]], dict[str, str]]:
        """The dependencies of these tasks and of all that they lead to, and the name of each."""
        needs: dict[str, list[str]] = {}
        names: dict[str, str] = {}
        while rows := self.index.with_ids(key for key in start if key not in needs):
            names |= {row.id: task_name(row.id, row.handle) for row in rows}
            found = {key: [need.id for need in needed] for key, needed in self.needs(rows).items()}
            needs |= found
            start = {key for needed in found.values() for key in needed}
        return needs, names

    def rows(
        self, board: str, statuses: Sequence[str], types: Sequence[str] = (), tags: Sequence[str] = ()
    ) -> list[TaskRow]:
        """The tasks with these statuses, each row with the one that holds. Work in progress comes first."""
        noted = {row.id: row.status for row in self._doubtful()}
        rows = self.index.on(board, list({*statuses, *noted.values()}), types, tags)
        rows = [row._replace(status=self.status(row)) if row.id in noted else row for row in rows]
        return sorted((row for row in rows if row.status in statuses), key=lambda r: (status_order(r), handle_order(r)))

    def active(self, board: str) -> list[TaskRow]:
        """Tasks that are, or in some copy of their file were, in progress, blocked or in review."""
        noted = [row for row in self.index.with_ids(self._ledger.open_ids()) if board in ("", row.board)]
        return list({row.id: row for row in (*self.index.on(board, ACTIVE), *noted)}.values())

    def counts(self, board: str) -> dict[str, Counter[str]]:
        """For each board that has tasks, how many have each status."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for name, status, number in self.index.counts(board):
            counts[name][status] = number
        for row in self._doubtful():
            if counts.get(row.board, Counter())[row.status]:
                counts[row.board][row.status] -= 1
                counts[row.board][self.status(row)] += 1
        return {name: Counter({s: found[s] for s in STATUSES if found[s]}) for name, found in counts.items()}

    def ready(self, board: str) -> Iterator[Task]:
        """Pending tasks whose dependencies are all done, in the order in which they are handed out."""
        rows = (*self.active(board), *self.index.with_ids(self.lapses))
        released = [row.id for row in rows if row.status != "pending" and self.status(row) == "pending"]
        offset, size = 0, 8
        while page := self.index.pending(board, released, size, offset):
            free = [row for row in page if self.status(row) == "pending"]
            for key, needs in self.needs(free).items():
                if all(need.status == "done" for need in needs):
                    # Loading checks the file, which may have changed since the index last looked.
                    yield from (t for t in self.load([key]) if t.status == "pending" and not t.waits_for)
            offset, size = offset + size, size * 4


def _without_its_work(record: Record) -> Record:
    """The record of a lapsed task. What was decided is kept for whoever takes it up."""
    metadata = {key: value for key, value in record.metadata.items() if key not in ("claim", "reason")}
    if isinstance(outcome := metadata.get("outcome"), dict):
        metadata["outcome"] = {key: outcome[key] for key in ("at", "decisions") if key in outcome}
    return replace(record, status="pending", metadata=metadata)


def handle_order(row: TaskRow) -> tuple[str, int, str, str]:
    return row.board, len(row.handle), row.handle, row.id


def status_order(row: TaskRow) -> int:
    return (*STATUSES, "deleted").index(row.status)
