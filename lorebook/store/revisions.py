"""A revision names a record as someone saw it, so that a change can be refused if it no longer is so.

It reads `ID@CONTENT`, or `ID@CONTENT.STATE` where the reader also saw what is not in the record's file: the code that
a memory cites, or the status that a task has in this clone.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lorebook.model.record import Record
from lorebook.model.record_data import to_data
from lorebook.store.files import short_digest

if TYPE_CHECKING:
    from lorebook.store.evidence import Sighting


def revision_of(record: Record, state: str = "") -> str:
    content = short_digest(json.dumps(to_data(record), sort_keys=True))
    return f"{record.id}@{content}" + (f".{state}" if state else "")


def code_state(sightings: Sequence[Sighting]) -> str:
    """Code that has only moved is the same code."""
    return short_digest(repr([(s.path, s.state, s.digest) for s in sightings if s.stale]))


def read_revision(revision: str) -> tuple[str, bool]:
    """The record's id, and whether the revision has a state."""
    key, _, version = revision.rpartition("@")
    return key, "." in version
