"""Changes of status. Each is written to the task's file, its progress log and the clone's ledger together."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from lorebook.board.task import Task
from lorebook.board.work import checked_out
from lorebook.errors import InvalidInput
from lorebook.store.history import Event
from lorebook.store.ledger import STATE_KEYS, Ledger
from lorebook.store.project import Project
from lorebook.store.record import Record, Stored
from lorebook.text import dates
from lorebook.text.display import one_line

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset

# For each action: the status that it sets, those that it may start from, and its word in the progress log.
ACTIONS = {
    "claim": ("in_progress", ("pending", "blocked", "review"), "Claimed"),
    "block": ("blocked", ("pending", "in_progress", "review", "blocked"), "Blocked"),
    "review": ("review", ("pending", "in_progress", "blocked"), "Sent to review"),
    "finish": ("done", ("pending", "in_progress", "blocked", "review"), "Done"),
    "cancel": ("cancelled", ("pending", "in_progress", "blocked", "review"), "Cancelled"),
    "delete": ("deleted", ("pending", "in_progress", "blocked", "review", "done", "cancelled"), "Deleted"),
    "release": ("pending", ("in_progress", "review"), "Released"),
    "unblock": ("pending", ("blocked",), "Unblocked"),
    "reopen": ("pending", ("done", "cancelled", "deleted"), "Reopened"),
}


def action_for(task: Task, status: str) -> str:
    """The action that leads to the status."""
    leading = [name for name, (target, _, _) in ACTIONS.items() if target == status]
    return next((name for name in leading if task.status in ACTIONS[name][1]), leading[0])


def check_move(task: Task, action: str) -> None:
    target, sources, word = ACTIONS[action]
    if task.status in sources:
        return
    holder = f", held by {task.claim.agent}" if task.claim and task.claim.agent else ""
    now = f"{task.name} is {'already ' * (task.status == target)}{task.status.replace('_', ' ')}{holder}"
    if target != "pending" and task.status != "pending":
        raise InvalidInput(f"{now}; {action_for(task, 'pending')} it first (set its status to pending)")
    raise InvalidInput(now if task.status == target else f"{now}, so it cannot be {word.lower()}")


def claim_place(project: Project) -> dict[str, str]:
    """Where a claim is made. It may run git, so call it before taking the lock."""
    place = {"worktree": project.root.name}
    return place | (
        {"branch": project.checkout.branch, "commit": checked_out(project.checkout)} if project.checkout else {}
    )


def without_blanks(**values: Any) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items() if value}


class Mover:
    def __init__(self, project: Project, change: Changeset, agent: str = "") -> None:
        self._ledger, self._change, self.agent = Ledger(project), change, one_line(agent, 100)

    def claim(self, task: Task, place: dict[str, str], note: str = "", edited: Record | None = None) -> Stored:
        at = dates.now()
        claim = without_blanks(agent=self.agent, at=dates.format_time(at), **place)
        if task.claim and self.agent in ("", task.claim.agent):
            claim = task.record.metadata["claim"]  # Work that goes on after a block or a review counts from its start.
        return self.move(task, "claim", note, {"claim": claim}, edited, at)

    def move(
        self,
        task: Task,
        action: str,
        reason: str = "",
        state: dict[str, Any] | None = None,
        edited: Record | None = None,
        at: datetime | None = None,
    ) -> Stored:
        """`state` is what the action adds to the metadata. `edited` is the file's record with other changes."""
        check_move(task, action)
        status, _, word = ACTIONS[action]
        kept = ("claim", "outcome") if status in ("blocked", "review") else ("outcome",)
        record = edited or task.stored.record
        metadata = {key: value for key, value in record.metadata.items() if key not in STATE_KEYS}
        metadata |= {key: task.record.metadata[key] for key in kept if key in task.record.metadata}
        metadata |= {"reason": reason} if reason and status in ("blocked", "review", "cancelled") else {}
        message = f"{word}: {reason}" if reason else f"{word}."
        event = Event(action, message=message, agent=self.agent, at=at or dates.now())
        record = replace(record, status=status, metadata=metadata | (state or {}))
        stored = self._change.update(task.stored, record, event)
        self._ledger.write(self._change, stored.record, event.at)
        return stored
