"""Changes of status, among them handing out the next task.

Each is written to the task's file, its progress log and the clone's ledger together.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import asdict, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from lorebook.board.display import label, state_text, take_over_call, words
from lorebook.board.edits import with_needs
from lorebook.board.ledger import Ledger, finished_at
from lorebook.board.state import DUPLICATE, BoardState, handle_order
from lorebook.board.task import OPEN, QUIET_AFTER, STATUSES, Next, Task
from lorebook.board.team import Overtaken, Team
from lorebook.errors import InvalidInput
from lorebook.model.record import STATE_KEYS, Record, Stored, short_id
from lorebook.store.git import head_commit
from lorebook.store.history import Event
from lorebook.store.project import Project
from lorebook.text import dates
from lorebook.text.display import counted, one_line
from lorebook.view import View, Views

if TYPE_CHECKING:
    from lorebook.board.work import Trace
    from lorebook.store.changeset import Changeset

_WAITING_SHOWN, _QUIET_SHOWN = 40, 3
releases: ContextVar[list[Callable[[], None]] | None] = ContextVar("releases", default=None)
"""A server sets a list here for one call. Each claim adds its own undoing, in case the answer is never delivered."""


class Action(NamedTuple):
    target: str
    """The status that it sets."""
    sources: tuple[str, ...]
    word: str
    """What the progress log calls it."""


ACTIONS = {
    "claim": Action("in_progress", ("pending", "blocked", "review"), "Claimed"),
    "take_over": Action("in_progress", ("in_progress",), "Taken over"),
    "block": Action("blocked", OPEN, "Blocked"),
    "review": Action("review", ("pending", "in_progress", "blocked"), "Sent to review"),
    "finish": Action("done", OPEN, "Done"),
    "cancel": Action("cancelled", OPEN, "Cancelled"),
    "delete": Action("deleted", STATUSES, "Deleted"),
    "release": Action("pending", ("in_progress", "review"), "Released"),
    "unblock": Action("pending", ("blocked",), "Unblocked"),
    "reopen": Action("pending", ("done", "cancelled", "deleted"), "Reopened"),
}


def action_for(task: Task, status: str) -> str:
    """The action that leads to the status."""
    leading = [name for name, action in ACTIONS.items() if action.target == status and name != "take_over"]
    return next((name for name in leading if task.status in ACTIONS[name].sources), leading[0])


def check_move(task: Task, action: str) -> None:
    target, sources, word = ACTIONS[action]
    if action == "take_over" and not task.quiet:
        now = ", ".join(filter(None, (words(task.status), state_text(task))))
        instead = "release it first" if task.status == "in_progress" else "claim it"
        raise InvalidInput(f"only a quiet claim can be taken over, and {task.name} is {now}; {instead} instead")
    if action == "finish" and task.status == "in_progress" and task.away:
        raise InvalidInput(f"{task.name} is held by {task.holder} in another clone; release it first")
    if task.status in sources:
        return
    already = "already " if task.status == target else ""
    holder = f", held by {task.holder}" if task.holder else ""
    now = f"{task.name} is {already}{words(task.status)}{holder}"
    if target != "pending" and task.status != "pending":
        raise InvalidInput(f"{now}; {action_for(task, 'pending')} it first (set its status to pending)")
    raise InvalidInput(now if already else f"{now}, so it cannot be {word.lower()}")


def check_ready(task: Task) -> None:
    if task.status == "pending" and task.waits_for:
        names = ", ".join(need.name for need in task.waits_for)
        elsewhere = all(need.status == "done_elsewhere" for need in task.waits_for)
        step = "that is done elsewhere, so pull it once it is merged" if elsewhere else "finish that first"
        raise InvalidInput(f"{task.name} waits for {names}; {step}, or drop the dependency")


def agent_name(view: View, given: str) -> str:
    """As claims and progress logs store it."""
    return one_line(view.masked(given), 100)


def claim_place(project: Project) -> dict[str, str]:
    """Where a claim is made. It runs git, so call it before taking the lock."""
    place = {"worktree": project.root.name}
    if project.checkout:
        place |= {"branch": project.checkout.branch, "commit": head_commit(project.checkout.root)}
    return place


def without_blanks(**values: Any) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items() if value}


class Mover:
    def __init__(self, view: View, change: Changeset, agent: str = "") -> None:
        self._ledger, self._change, self.agent = Ledger(view.project), change, agent_name(view, agent)
        self._team = Team(view)

    def claim(self, task: Task, place: dict[str, str], note: str = "", edited: Record | None = None) -> Stored:
        at = dates.now()
        claim = without_blanks(agent=self.agent, at=dates.format_time(at), **place)
        if task.claim and not task.away and self.agent in ("", task.claim.agent):
            claim = task.record.metadata["claim"]  # Work that goes on after a block or a review counts from its start.
        return self.move(task, "claim", note, {"claim": claim}, edited, at)

    def take_over(self, task: Task, place: dict[str, str], note: str = "", edited: Record | None = None) -> Stored:
        """In the same worktree the work so far is still there, so it counts from the first claim."""
        at, former = dates.now(), task.record.metadata["claim"] if task.claim else {}
        same_place = former.get("worktree") == place["worktree"] and not task.away
        start = former if same_place else {"at": dates.format_time(at), **place}
        claim = without_blanks(**start | {"agent": self.agent})
        said = "; ".join(filter(None, (task.holder and f"from {task.holder}", note)))
        return self.move(task, "take_over", said, {"claim": claim}, edited, at)

    def move(
        self,
        task: Task,
        action: str,
        reason: str = "",
        state: dict[str, Any] | None = None,
        edited: Record | None = None,
        at: datetime | None = None,
        trace: Trace | None = None,
    ) -> Stored:
        """`state` is what the action adds to the metadata. `edited` is the file's record with other changes."""
        check_move(task, action)
        status, _, word = ACTIONS[action]
        kept = ("claim", "outcome") if status in ("blocked", "review") else ("outcome",)
        record = edited or task.stored.record
        metadata = {key: value for key, value in record.metadata.items() if key not in STATE_KEYS}
        metadata |= {key: task.record.metadata[key] for key in kept if key in task.record.metadata}
        if reason and status in ("blocked", "review", "cancelled"):
            metadata["reason"] = reason
        message = f"{word}: {reason}" if reason else f"{word}."
        if task.lapse:
            message = f"{message.rstrip('.')}. It was {task.lapse}."
        data = {"remark": True} if action == "claim" and (reason or task.lapse) else {}
        event = Event(action, message=message, agent=self.agent, data=data, at=at or dates.now())
        metadata |= state or {}
        if status == "in_progress" and (member := self._team.member):
            metadata["claim"] = {"agent": member} | metadata["claim"] | {"member": member}
        record = replace(record, status=status, metadata=metadata)
        stored = self._change.update(task.stored, record, event)
        voids = finished_at(task.record.metadata) if task.status == "done" or task.lapse else ""
        note = self._ledger.write(self._change, stored.record, event.at, trace and asdict(trace), voids)
        self._team.tell(self._change, task, note)
        return stored


def hand_out(view: View, board: str, agent: str, *, peek: bool) -> Next:
    """Claim the next task that is ready, or say why there is none."""
    warnings = Team(view).catch_up(needed=not peek)
    found = None
    while found is None:
        with suppress(Overtaken):  # The refusal has brought the others' claims, so the next turn picks another task.
            warnings += [] if peek else cancel_twins(view)
            offer = _offer(view, board, agent)
            found = _claim_next(view, board, agent) if offer.task and not (peek or offer.resumed) else offer
    if not found.task:
        found = _why_none(view, board)
    return replace(found, warnings=(*warnings, *found.warnings, *_quiet_claims(view, board, found.task)))


def _quiet_claims(view: View, board: str, handed: Task | None) -> list[str]:
    """Time never ends a claim, so whoever asks for work is told of those that may be abandoned."""
    state = BoardState(view)
    # A task is never heard of earlier than its file says, so the others need not be loaded.
    before = (dates.now() - QUIET_AFTER).timestamp()
    rows = sorted((row for row in state.begun(board, before) if row.status == "in_progress"), key=handle_order)
    quiet = [
        task for task in state.load(row.id for row in rows) if task.quiet and not (handed and handed.id == task.id)
    ]
    lines = [
        f"Take over the quiet claim on {label(task)} with {take_over_call(task)}: "
        f"{one_line(task.title, 80)} ({state_text(task)})"
        for task in quiet[:_QUIET_SHOWN]
    ]
    more = len(quiet[_QUIET_SHOWN:])
    return [*lines, f"`status` lists {counted(more, 'more quiet claim')}."] if more else lines


def _offer(view: View, board: str, agent: str) -> Next:
    state = BoardState(view)
    if name := agent and agent_name(view, agent):
        for task in state.load(row.id for row in state.begun(board) if row.status == "in_progress"):
            if task.holder == name and not task.away:
                return Next(task, claimed=True, resumed=True)
    return Next(next(state.ready(board), None))


def _claim_next(view: View, board: str, agent: str) -> Next:
    place = claim_place(view.project)
    with view.change() as change:
        found = _offer(view, board, agent)  # Others may have claimed before the lock was taken.
        if found.task is None or found.resumed:
            return found
        Mover(view, change, agent).claim(found.task, place)
    task = BoardState(view).get(found.task.id)
    if (undoings := releases.get()) is not None:
        undoings.append(lambda: _release(view.views, task))
    lapse = [f"{task.name} is handed out again. It was {found.task.lapse}."] if found.task.lapse else []
    return Next(task, claimed=True, warnings=(*change.warnings, *lapse))


def _release(views: Views, claimed: Task) -> None:
    with views.open() as view, view.change() as change:
        for task in BoardState(view).load([claimed.id]):
            if task.status == "in_progress" and task.claim == claimed.claim:
                Mover(view, change, task.holder).move(task, "release", "its agent never got the answer")


def _why_none(view: View, board: str) -> Next:
    state = BoardState(view)
    rows, cycle = state.rows(board, OPEN), []
    if rows and rows[0].status != "in_progress":  # Nothing will move by itself.
        from lorebook.board.cycles import find_cycle

        needs, names = state.graph(row.id for row in rows)
        cycle = [names[key] for key in find_cycle(needs, through=[row.id for row in rows])]
    waiting = state.load(row.id for row in rows[:_WAITING_SHOWN])
    unread = [f"Unreadable: {problem}" for problem in view.problems() if problem.is_record]
    return Next(None, waiting=tuple(waiting), unfinished=len(rows), cycle=tuple(cycle), warnings=tuple(unread[:3]))


def cancel_twins(view: View) -> list[str]:
    """Write down what the board already shows: spare twins are cancelled, and their dependents move over.

    It is a change of its own. It returns what the caller must be told.
    """
    if not _spare_twins(view)[0]:
        return []
    with view.change() as change:
        twins, keepers = _spare_twins(view)
        state, mover = BoardState(view, with_twins=True), Mover(view, change)
        for task in {other.id: other for twin in twins for other in state.dependents(twin)}.values():
            if task.id not in keepers:
                needs = (keepers.get(need.id, need.id) for need in task.needs)
                record = with_needs(task.stored.record, (key for key in needs if key != task.id))
                change.update(task.stored, record, Event("update", reason="a dependency was a duplicate"))
        for twin in twins:
            metadata = {key: value for key, value in twin.stored.record.metadata.items() if key != "plan"}
            unplanned = replace(twin.stored.record, metadata=metadata)
            mover.move(twin, "cancel", DUPLICATE + short_id(keepers[twin.id]), edited=unplanned)
    cancelled = counted(len(twins), "duplicate was", "duplicates were")
    return [*change.warnings, f"A merge doubled a plan's tasks, so {cancelled} cancelled."]


def _spare_twins(view: View) -> tuple[list[Task], dict[str, str]]:
    """The twins that are still to be cancelled, and the keeper of each."""
    keepers = BoardState(view).keepers
    return [task for task in BoardState(view, with_twins=True).load(keepers) if task.status == "pending"], keepers
