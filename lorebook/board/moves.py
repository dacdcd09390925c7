"""Changes of status. Each is written to the task's file, its progress log and the clone's ledger together."""

from __future__ import annotations

from dataclasses import asdict, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from lorebook.board.display import words
from lorebook.board.ledger import OPEN, Ledger, finished_at
from lorebook.board.task import STATUSES, Task
from lorebook.errors import InvalidInput
from lorebook.model.record import STATE_KEYS, Record, Stored
from lorebook.store.git import head_commit
from lorebook.store.history import Event
from lorebook.store.project import Project
from lorebook.text import dates
from lorebook.text.display import one_line
from lorebook.text.secrets import mask_secrets

if TYPE_CHECKING:
    from lorebook.board.traces import Trace
    from lorebook.store.changeset import Changeset


class Action(NamedTuple):
    target: str
    """The status that it sets."""
    sources: tuple[str, ...]
    word: str
    """What the progress log calls it."""


ACTIONS = {
    "claim": Action("in_progress", ("pending", "blocked", "review"), "Claimed"),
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
    leading = [name for name, action in ACTIONS.items() if action.target == status]
    return next((name for name in leading if task.status in ACTIONS[name].sources), leading[0])


def check_move(task: Task, action: str) -> None:
    target, sources, word = ACTIONS[action]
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
        raise InvalidInput(f"{task.name} waits for {names}; finish that first, or drop the dependency")


def agent_name(given: str, masked: set[str]) -> str:
    """As claims and progress logs store it."""
    return one_line(mask_secrets(given, masked), 100)


def claim_place(project: Project) -> dict[str, str]:
    """Where a claim is made. It runs git, so call it before taking the lock."""
    place = {"worktree": project.root.name}
    if project.checkout:
        place |= {"branch": project.checkout.branch, "commit": head_commit(project.checkout.root)}
    return place


def without_blanks(**values: Any) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items() if value}


class Mover:
    def __init__(self, project: Project, change: Changeset, agent: str = "") -> None:
        self._ledger, self._change, self.agent = Ledger(project), change, agent_name(agent, change.masked)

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
        event = Event(action, message=message, agent=self.agent, at=at or dates.now())
        record = replace(record, status=status, metadata=metadata | (state or {}))
        stored = self._change.update(task.stored, record, event)
        voids = finished_at(task.record.metadata) if task.status == "done" or task.lapse else ""
        self._ledger.write(self._change, stored.record, event.at, trace and asdict(trace), voids)
        return stored
