"""A task as callers see it: its record, with its claim, outcome and dependencies read out."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from lorebook.errors import InvalidInput
from lorebook.model.record import Record, Stored, short_id
from lorebook.model.values import as_list
from lorebook.text import dates

TYPES = ("dev", "docs", "ops", "research", "review", "planning", "personal", "email")
ACTIVE = ("in_progress", "review", "blocked")
OPEN = (*ACTIVE, "pending")
STATUSES = (*OPEN, "done", "cancelled")
"""In the order in which a board shows them."""
COMPLEXITIES = ("trivial", "small", "medium", "large")
QUIET_AFTER = timedelta(hours=4)


@dataclass(frozen=True)
class Claim:
    at: datetime | None
    agent: str = ""
    worktree: str = ""
    """The name of the worktree's folder."""
    branch: str = ""
    commit: str = ""
    """What was checked out. The task's changes are counted from there."""


@dataclass(frozen=True)
class Outcome:
    """What finishing a task recorded."""

    at: datetime | None = None
    summary: str = ""
    decisions: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    """Whole hashes, oldest first."""
    branch: str = ""
    verified: bool = False
    verification: str = ""


@dataclass(frozen=True)
class Handover:
    """Where the work stood when its agent last stopped, or had its conversation compacted."""

    at: datetime
    step: str
    """What the agent said last."""
    files: tuple[str, ...]
    """The first of those that changed since the claim."""
    file_count: int
    commit: str
    """What was checked out."""
    author: str
    """A digest of the conversation's id."""


@dataclass(frozen=True)
class Need:
    """A dependency of a task."""

    id: str
    """The whole id; or, if the status is `missing` or `ambiguous`, the name as it is written."""
    name: str
    status: str


@dataclass(frozen=True)
class Task:
    record: Record
    """With the status that holds in this clone, which the file may not have caught up with."""
    stored: Stored
    """As the file has it."""
    needs: tuple[Need, ...]
    updated: datetime
    lapse: str = ""
    """Why it is pending again, if it was finished or claimed and that work is gone."""
    handover: Handover | None = None
    away: str = ""
    """Who gave it its status in another clone, as the hub tells, if that work is not here."""
    seen: int = 0
    """The version of the hub's note on it."""

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def name(self) -> str:
        """What names it on its board."""
        return task_name(self.id, self.record.handle)

    @property
    def title(self) -> str:
        return self.record.title

    @property
    def status(self) -> str:
        return self.record.status

    @property
    def board(self) -> str:
        return self.record.board

    @property
    def waits_for(self) -> tuple[Need, ...]:
        return tuple(need for need in self.needs if need.status != "done")

    @property
    def reason(self) -> str:
        """Why it is blocked, cancelled, in review, or pending again."""
        if self.lapse:
            return self.lapse
        return _text(self.record.metadata, "reason") if self.status in ("blocked", "cancelled", "review") else ""

    def cancelled_for(self, reason: str) -> bool:
        """Whether Lorebook cancelled it for this reason, and so may take that back."""
        return self.status == "cancelled" and self.reason.startswith(reason)

    @property
    def claim(self) -> Claim | None:
        if self.status not in ACTIVE or not isinstance(data := self.record.metadata.get("claim"), dict):
            return None
        return Claim(_time(data), *(_text(data, key) for key in ("agent", "worktree", "branch", "commit")))

    @property
    def holder(self) -> str:
        """The agent that claimed it, if one gave its name."""
        return claim.agent if (claim := self.claim) else ""

    @property
    def outcome(self) -> Outcome:
        """Empty for a task that was never finished."""
        if not isinstance(data := self.record.metadata.get("outcome"), dict):
            return Outcome()
        decisions, files, commits = (tuple(map(str, as_list(data.get(k)))) for k in ("decisions", "files", "commits"))
        summary, branch, verification = (_text(data, key) for key in ("summary", "branch", "verification"))
        verified = data.get("verified") is True
        return Outcome(_time(data), summary, decisions, files, commits, branch, verified, verification)

    @property
    def plan(self) -> str:
        """Where in which plan file it is described, if in any."""
        source = plan_source(self.record)
        if _text(source, "file").startswith("text:"):
            return ""
        return ", task ".join(filter(None, (_text(source, "file"), _text(source, "label"))))

    @property
    def quiet(self) -> bool:
        """In progress, and nothing has been heard of it for hours."""
        return self.status == "in_progress" and dates.now() - self.updated > QUIET_AFTER

    @property
    def complexity(self) -> str:
        files, criteria, needs = len(self.record.files), len(self.record.criteria), len(self.needs)
        raising = (files >= 2, files >= 4, files >= 7, criteria >= 4, needs >= 3)
        lowering = (criteria <= 1, needs == 0)
        level = raising.count(True) - lowering.count(True)
        return COMPLEXITIES[min(max(level, 0), 3)]


@dataclass(frozen=True)
class Changed:
    task: Task
    message: str
    """What happened and where it was written, for the caller."""
    warnings: tuple[str, ...] = ()

    def text(self) -> str:
        return "\n".join((self.message, *self.warnings))


@dataclass(frozen=True)
class Next:
    """The answer to "what now?": a task, or why there is none."""

    task: Task | None
    claimed: bool = False
    """False after a peek."""
    resumed: bool = False
    """The agent already held it."""
    waiting: tuple[Task, ...] = ()
    """Where there is no task: the first of the unfinished ones."""
    unfinished: int = 0
    cycle: tuple[str, ...] = ()
    """Names of tasks that wait for each other, as a merge or an edit by hand can leave them."""
    warnings: tuple[str, ...] = ()


def task_name(task_id: str, handle: str) -> str:
    return handle or short_id(task_id)


def plan_source(record: Record) -> dict[str, Any]:
    return source if isinstance(source := record.metadata.get("plan"), dict) else {}


def _text(data: dict[str, Any], key: str) -> str:
    return str(data.get(key) or "")


def _time(data: dict[str, Any]) -> datetime | None:
    with suppress(InvalidInput):
        return dates.parse_time(_text(data, "at"))
    return None
