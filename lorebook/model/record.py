"""The one kind of thing that Lorebook stores: a record, which is a memory or a task."""

import re
import time
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from lorebook.errors import InvalidInput
from lorebook.text.dates import last_moment

FORMAT = 1
DEFAULT_BOARD = "default"

MEMORY_STATUSES = ("active", "potentially_stale", "invalidated", "resolved", "superseded", "deleted")
TASK_STATUSES = ("pending", "in_progress", "blocked", "review", "done", "cancelled", "deleted")
STATE_KEYS = ("claim", "outcome", "reason")
"""The keys of a task's `metadata` that change along with its status."""
LIVE = ("active", "potentially_stale")
"""The statuses of memories that still claim to hold."""
EXPIRED = "expired"
RETIRED = ("invalidated", "superseded", "deleted", EXPIRED)
"""Statuses whose records are kept, and left out of every search."""
PRIORITIES = ("critical", "high", "medium", "low")
EVIDENCE_KINDS = ("source", "test", "doc", "config", "git", "user", "runtime", "agent")

_BOARD = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))\w([\w.-]{0,62}\w)?")


@dataclass(frozen=True)
class Link:
    to: str
    kind: str = "related"


@dataclass(frozen=True)
class Evidence:
    """Lines of a file in the project, with the hash that they had when the memory was written."""

    path: str
    start: int
    end: int
    hash: str = ""
    kind: str = "source"
    commit: str = ""
    captured: datetime | None = None
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def symbol(self) -> str:
        """The definition that it follows, if it was cited by name. Without `follows`, a `symbol` is a writer's note."""
        return str(self.extra.get("symbol", "")) if self.extra.get("follows") == "symbol" else ""

    @property
    def is_whole_file(self) -> bool:
        """It stands for one of a memory's `files`, of which only the existence counts. Such evidence is not stored."""
        return not self.start


@dataclass(frozen=True, kw_only=True)
class Record:
    id: str
    kind: str = "memory"
    handle: str = ""
    """A short name such as `item-001`."""
    type: str
    title: str
    status: str
    board: str = ""
    priority: str = ""
    scope: str = ""
    tags: tuple[str, ...] = ()
    topics: tuple[str, ...] = ()
    importance: float = 0.5
    confidence: float = 1.0
    created: datetime | None = None
    event_at: datetime | None = None
    """When the thing happened, if that is not when it was written down."""
    expires: datetime | None = None
    """When a memory stops being served. A date alone includes that day."""
    verified_at: datetime | None = None
    verified_commit: str = ""
    files: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    links: tuple[Link, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)
    """Front-matter keys that Lorebook does not know."""
    statement: str = ""
    """The body: a memory's claim, or a task's notes."""
    details: str = ""

    @property
    def short_id(self) -> str:
        return short_id(self.id)

    @property
    def as_of(self) -> datetime | None:
        """The last time that it was known to hold: when it happened or was written, or else was confirmed."""
        return max(filter(None, (self.event_at or self.created, self.verified_at)), default=None)

    @property
    def current_status(self) -> str:
        """Its status, or `expired`, which follows from the clock and is never stored."""
        ended = self.expires and self.status in LIVE and last_moment(self.expires) <= time.time()
        return EXPIRED if ended else self.status

    @property
    def turn(self) -> str | None:
        """Sorts tasks as they are handed out: by highest priority, then fewest dependencies, then lowest handle."""
        if self.kind != "task":
            return None
        needs = len(self.linked("depends_on"))
        return f"{PRIORITIES.index(self.priority)} {needs:06} {len(self.handle):02} {self.handle} {self.board}"

    def linked(self, kind: str) -> list[str]:
        return [link.to for link in self.links if link.kind == kind]


@dataclass(frozen=True)
class Stored:
    """A record and where it lives."""

    record: Record
    origin: str
    """`project`, `user` or `worktree:<branch>`."""
    store: Path
    path: Path
    updated: datetime


def new_id() -> str:
    import uuid

    return str(uuid.uuid4())


def short_id(record_id: str) -> str:
    """A UUID's first group, which names the record in practice. Other ids are not shortened."""
    return record_id[:8] if len(record_id) == 36 else record_id


def normalise_tag(tag: str) -> str:
    return "-".join(unicodedata.normalize("NFC", tag).lower().split())


def board_name(name: str) -> str:
    """A board's name as it is stored. It becomes a folder, so anything that could be a path is refused."""
    if not _BOARD.fullmatch(normal := normalise_tag(name)):
        raise InvalidInput(f"{name!r} cannot name a board; use up to 64 letters, digits, '-', '_' and inner dots")
    return normal
