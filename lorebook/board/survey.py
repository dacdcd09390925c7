"""Gathering a project's status. It needs neither the model nor a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lorebook.board.boards import Boards
from lorebook.board.ledger import ACTIVE
from lorebook.board.state import View, status_order
from lorebook.board.status import Status
from lorebook.board.task import Task
from lorebook.catalog import Selection
from lorebook.memory.consolidation import Upkeep
from lorebook.memory.lifecycle import LIVE
from lorebook.store.history import Event

if TYPE_CHECKING:
    from lorebook.memory.conflicts import Conflicts
    from lorebook.memory.memories import Memories
    from lorebook.workspace import Workspace

_TASKS, _RECENT, _ALERTS = 8, 5, 3


class Survey:
    """Gathers a `Status` for one board, or with "" for all."""

    def __init__(self, workspace: Workspace, view: View, board: str) -> None:
        self._workspace, self._catalog, self._view, self._board = workspace, workspace.catalog, view, board

    def status(self, boards: Boards, memories: Memories, conflicts: Conflicts) -> Status:
        catalog, stale, conflict_count = self._catalog, memories.stale_ids(), conflicts.count()
        active = self._active()
        seen = boards.seen_in(self._view, self._board)
        # Decisions that belong to no board hold for every board.
        on = [self._board, ""] if self._board else []
        decisions = Selection(
            kind="memory", types=["decision"], statuses=LIVE, boards=on, order="created", limit=_RECENT
        )
        return Status(
            project=str(self._workspace.project.root),
            board=self._board,
            boards=sorted(seen, key=lambda board: (not board.counts["in_progress"], not board.counts["pending"])),
            memories=catalog.count(Selection(kind="memory", statuses=LIVE))[0][0],
            active=active,
            progress=self._progress(active),
            decisions=[stored.record for stored in catalog.select(decisions)],
            conflict_count=conflict_count,
            conflicts=conflicts.open(limit=_ALERTS) if conflict_count else [],
            stale_count=len(stale),
            stale=[stored.record for stored in catalog.by_id(stale[:_ALERTS]).values()],
            to_consolidate=Upkeep(self._workspace.views).pending(),
            unreadable=[str(problem) for problem in catalog.problems() if problem.is_record],
            lapsed=[
                task
                for task in self._view.load(sorted(self._view.lapses))
                if task.lapse and self._board in ("", task.board)
            ],
            next=next(self._view.ready(self._board), None),
        )

    def _active(self) -> list[Task]:
        rows = [row._replace(status=self._view.status(row)) for row in self._view.active(self._board)]
        rows = sorted((row for row in rows if row.status in ACTIVE), key=lambda row: (status_order(row), row.updated))
        return self._view.load(row.id for row in rows[:_TASKS])

    def _progress(self, active: list[Task]) -> list[tuple[Task, Event]]:
        """Without bare claims, which say nothing that the tasks under way do not."""
        tasks = {task.id: task for task in (*active, *self._view.latest(self._board, _RECENT + _TASKS))}.values()
        lines = [(task, e) for task in tasks for e in self._view.progress(task) if e.message != "Claimed."]
        return sorted(lines, key=lambda line: line[1].at, reverse=True)[:_RECENT]
