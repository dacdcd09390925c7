"""A filter: which records or entries are wanted, in a listing and in a search alike."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lorebook.model.record import EXPIRED, MEMORY_STATUSES, TASK_STATUSES

EVERY_STATUS = tuple(dict.fromkeys((*MEMORY_STATUSES, *TASK_STATUSES, EXPIRED)))
_MUTABLE = (list, set, dict)


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Every condition that is set must hold; within one, any of its values will do."""

    ids: Collection[str] | None = None
    id_prefix: str = ""
    kinds: Collection[str] = ()
    types: Collection[str] = ()
    statuses: Collection[str] = ()
    """Empty means all but `deleted`."""
    boards: Collection[str] = ()
    origins: Collection[str] = ()
    """`project`, `user`, `worktree[:BRANCH]` or `source[:NAME]`."""
    tags: Collection[str] = ()

    # A retired record has no entry, and so meets none of these.
    topics: Collection[str] = ()
    """Tags, topics or `file:<path>`."""
    files: Collection[str] = ()
    """Files, folders or globs that it is anchored to."""
    paths: Collection[str] = ()
    """Files, folders or globs that it lies in or is anchored to."""
    linked_to: Collection[str] = ()
    since: datetime | None = None
    until: datetime | None = None

    # Only records meet these.
    handle: str = ""
    scopes: Collection[str] = ()
    tag_prefix: str = ""
    with_evidence: bool = False
    edited: bool = False
    """Something has happened to it since it was made."""
    with_markup: bool = False
    """Its text holds something like an XML tag."""
    ends_by: float = 0
    """It was in use when it was indexed, and has expired by this Unix time."""
    min_importance: float = 0
    metadata: Collection[tuple[str, tuple[Any, ...]]] = ()
    """Pairs of a metadata key and the values that it may have."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, _MUTABLE):
                object.__setattr__(self, name, tuple(value))  # So that a filter can key a cache.

    def conditions(self) -> dict[str, Any]:
        """Those that are set."""
        return {name: value for name, value in vars(self).items() if value or (name == "ids" and value is not None)}
