"""The state of a project in one bounded answer, for whoever resumes work. It needs no model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lorebook.board.boards import Board, Boards
from lorebook.board.display import (
    ago,
    bounded,
    conflict_line,
    counts_text,
    handover_json,
    handover_text,
    label,
    progress_json,
    state_text,
    take_over_call,
    task_line,
)
from lorebook.board.state import BoardState, status_order
from lorebook.board.task import ACTIVE, STATUSES, Task
from lorebook.memory.conflicts import Conflict, Conflicts
from lorebook.memory.consolidation import Upkeep
from lorebook.model.filter import Filter
from lorebook.model.record import LIVE, Record
from lorebook.store.history import Event
from lorebook.text.display import counted, one_line
from lorebook.view import View

_BOARDS, _TASKS, _RECENT, _ALERTS = 10, 8, 5, 3


@dataclass(frozen=True)
class Status:
    """Lists hold only their first few items; the counts are whole."""

    project: str
    board: str
    boards: Sequence[Board]
    """All of them, those with work in progress first."""
    memories: int
    active: Sequence[Task]
    """In progress, in review or blocked. Quiet claims come first."""
    progress: Sequence[tuple[Task, Event]]
    decisions: Sequence[Record]
    conflict_count: int
    conflicts: Sequence[Conflict]
    stale_count: int
    stale: Sequence[Record]
    to_consolidate: int
    unreadable: Sequence[str]
    lapsed: Sequence[Task]
    """All that are pending again because their work is gone."""
    next: Task | None

    @property
    def counts(self) -> Counter[str]:
        return sum((board.counts for board in self.boards), Counter())

    @property
    def _handed_over(self) -> list[Task]:
        """The few tasks under way that have the latest hand-over notes."""
        noted = (task for task in self.active if task.handover)
        return sorted(noted, key=lambda task: task.updated, reverse=True)[:_ALERTS]

    def to_json(self) -> dict[str, Any]:
        counts = self.counts
        return {
            "project": self.project,
            "board": self.board or None,
            "counts": {status: counts[status] for status in STATUSES},
            "memories": self.memories,
            "boardCount": len(self.boards),
            "boards": [{"name": board.name, "counts": dict(board.counts)} for board in self.boards[:_BOARDS]],
            "active": [_task_data(task) | {"quiet": task.quiet} for task in self.active],
            "handovers": [{"task": label(task)} | (handover_json(task) or {}) for task in self._handed_over],
            "progress": [
                {"task": label(task)} | progress_json(event) | {"message": one_line(event.message, 120)}
                for task, event in self.progress
            ],
            "decisions": [_memory_data(record) for record in self.decisions],
            "conflicts": {"count": self.conflict_count, "ids": [conflict.id for conflict in self.conflicts]},
            "stale": {"count": self.stale_count, "first": [_memory_data(record) for record in self.stale]},
            "toConsolidate": self.to_consolidate,
            "unreadable": {"count": len(self.unreadable), "first": [one_line(p, 200) for p in self.unreadable[:3]]},
            "lapsed": {"count": len(self.lapsed), "first": [_task_data(task) for task in self.lapsed[:3]]},
            "next": self.next and _task_data(self.next),
        }

    def text(self) -> str:
        counts = self.counts
        boards = [f"{b.name}: {counts_text(b.counts)}" for b in self.boards[:_BOARDS]] if len(self.boards) > 1 else []
        progress = [f"{label(task)}, {ago(e.at)}: {one_line(e.message, 140)}" for task, e in self.progress]
        call = next((take_over_call(task) for task in self.active if task.quiet), "")
        parts = (
            self._heading(),
            _section("Boards", boards, 1000, len(self.boards)),
            _section("Under way", list(map(task_line, self.active)), 2200, sum(counts[status] for status in ACTIVE)),
            call and f"Release a quiet claim to hand its task out again, or take it over: {call}.",
            _section("Hand-over", [f"{label(task)}, {handover_text(task, 240)}" for task in self._handed_over], 1100),
            _section("Work that is gone", list(map(task_line, self.lapsed)), 700),
            _section("Recent progress", progress, 1100),
            _section("Recent decisions", list(map(_memory_line, self.decisions)), 800),
            _section("Conflicts to resolve", list(map(conflict_line, self.conflicts)), 750, self.conflict_count),
            _section("Stale memories", list(map(_memory_line, self.stale)), 500, self.stale_count),
            _section("Unreadable files", [one_line(p, 200) for p in self.unreadable[:3]], 650, len(self.unreadable)),
            f"To tidy: {self.to_consolidate:,}; run `lorebook consolidate`." if self.to_consolidate else "",
            self._suggestion(),
        )
        return "\n\n".join(filter(None, parts))

    def line(self) -> str:
        """For a list of projects."""
        active = f"; under way: {one_line(self.active[0].title, 60)}" if self.active else ""
        suggested = f"; next: {one_line(self.next.title, 60)}" if self.next else ""
        return f"{one_line(self.project, 200)}: {counts_text(self.counts)}{active}{suggested}"

    def _heading(self) -> str:
        only = self.boards[0] if len(self.boards) == 1 else None
        about = f" — {one_line(only.description, 200)}" if only and only.description else ""
        place = one_line(self.project, 300) + (f", board {only.name}{about}" if only else "")
        return f"{place}\n{counts_text(self.counts).capitalize()}; {counted(self.memories, 'memory', 'memories')}."

    def _suggestion(self) -> str:
        if self.next:
            return f"Next: {task_line(self.next)}"
        if pending := self.counts["pending"]:
            return f"Next: none is ready; {counted(pending, 'task waits', 'tasks wait')} for others."
        return "" if self.counts else "Add a task, or ingest a plan, to start a board."


def read_status(view: View, board_name: str | None) -> Status:
    state, boards, conflicts = BoardState(view), Boards(view.views), Conflicts(view.views)
    board, stale, conflict_count = boards.existing(state, board_name), view.anchors.stale(), conflicts.count()
    begun = sorted(state.begun(board), key=lambda row: (status_order(row), row.updated))
    active = state.load([row.id for row in begun if row.status in ACTIVE][:_TASKS])
    # Decisions that belong to no board hold for every board.
    decisions = Filter(kinds=["memory"], types=["decision"], statuses=LIVE, boards=[board, ""] if board else [])
    return Status(
        project=str(view.project.root),
        board=board,
        boards=sorted(
            boards.seen_in(state, board), key=lambda b: (not b.counts["in_progress"], not b.counts["pending"])
        ),
        memories=view.count(Filter(kinds=["memory"], statuses=LIVE)),
        active=active,
        progress=_recent_progress(state, [*active, *state.latest(board, _RECENT + _TASKS)]),
        decisions=[stored.record for stored in view.select(decisions, "created", _RECENT)],
        conflict_count=conflict_count,
        conflicts=conflicts.open(limit=_ALERTS) if conflict_count else [],
        stale_count=len(stale),
        stale=[stored.record for stored in view.by_id(stale[:_ALERTS]).values()],
        to_consolidate=Upkeep(view.views).pending(),
        unreadable=[str(problem) for problem in view.problems() if problem.is_record],
        lapsed=[task for task in state.load(sorted(state.lapses)) if task.lapse and board in ("", task.board)],
        next=next(state.ready(board), None),
    )


def _recent_progress(state: BoardState, tasks: list[Task]) -> list[tuple[Task, Event]]:
    """Without claims that have no remark, which say nothing that the tasks under way do not."""
    lines = [(task, event) for task in {task.id: task for task in tasks}.values() for event in state.progress(task)]
    lines = [(task, event) for task, event in lines if event.action != "claim" or event.data.get("remark")]
    return sorted(lines, key=lambda line: line[1].at, reverse=True)[:_RECENT]


def _section(heading: str, lines: list[str], characters: int, total: int | None = None) -> str:
    return "\n".join((f"{heading}:", *bounded([f"- {line}" for line in lines], characters, total))) if lines else ""


def _memory_line(record: Record) -> str:
    return f"{record.short_id} {one_line(record.title, 130)}"


def _memory_data(record: Record) -> dict[str, Any]:
    return {"id": record.short_id, "title": one_line(record.title, 100)}


def _task_data(task: Task) -> dict[str, Any]:
    named = {"id": task.record.short_id, "handle": task.record.handle, "board": task.board}
    return named | {
        "title": one_line(task.title, 70),
        "status": task.status,
        "state": one_line(state_text(task), 70),
    }
