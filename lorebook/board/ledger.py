"""The clone's own note of each task's last change of status.

Task files travel with branches, so a stash, a checkout or a second worktree can show `pending` for a task that is
taken or done. The ledger lies outside every branch. It is a small file for each task, so that no step reads it all.
A note counts only while git has the work that it records; `lapses.py` sees to that. `team.py` shares notes
with other clones through a hub.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from lorebook.board.task import OPEN, Handover, Task
from lorebook.model.record import STATE_KEYS, TASK_STATUSES, Record, Stored
from lorebook.store.files import replace_text, signature_of
from lorebook.store.history import read_history
from lorebook.store.project import Project

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset

_OPEN, _CLOSED, HANDOVERS = "claims", "completions", "handovers"


@dataclass(frozen=True)
class Note:
    status: str
    at: datetime
    state: dict[str, Any]
    trace: Any = None
    """What a finished task's work is known by."""
    voids: tuple[str, ...] = ()
    """The times of earlier finishes that no longer count, though a copy of the file may still show one."""

    @classmethod
    def from_data(cls, data: Any) -> Note | None:
        with suppress(ValueError, TypeError, KeyError):
            if data["status"] in TASK_STATUSES and (at := datetime.fromisoformat(data["at"])).tzinfo:
                state = {key: data[key] for key in STATE_KEYS if key in data}
                return cls(data["status"], at, state, data.get("trace"), tuple(map(str, data.get("voids", ()))))
        return None

    def to_data(self) -> dict[str, Any]:
        more = {key: value for key, value in (("trace", self.trace), ("voids", list(self.voids))) if value}
        return {"status": self.status, "at": self.at.isoformat(), **self.state, **more}

    def shown(self, record: Record) -> Record:
        """The record with the noted status."""
        metadata = {key: value for key, value in record.metadata.items() if key not in STATE_KEYS} | self.state
        return replace(record, status=self.status, metadata=metadata)

    def overrides(self, stored: Stored) -> bool:
        """Whether the note counts, and not the task's file.

        A file that says `done` wins unless the task was taken up again after that very finish. A later
        change of status in the file's history, as from another clone, always wins. Short of that, the note
        beats `pending`, and beats any other open status in a copy of the file that never saw the noted change.
        """
        status = stored.record.status
        if status not in OPEN:
            voided = status == "done" and finished_at(stored.record.metadata) in self.voids
            return voided and stored.updated < self.at
        if stored.updated < self.at:
            return True
        if status == self.status:
            return False
        events = read_history(stored.store, stored.record.id)
        if any(event.at > self.at and "status" in event.changes for event in events):
            return False
        return status == "pending" or not any(event.at == self.at for event in events)


def finished_at(metadata: Mapping[str, Any]) -> str:
    """When a task was last finished, as its metadata has it."""
    return str(outcome.get("at", "")) if isinstance(outcome := metadata.get("outcome"), dict) else ""


class Ledger:
    def __init__(self, project: Project) -> None:
        self._state = project.state

    def get(self, task_id: str) -> Note | None:
        for folder in (_OPEN, _CLOSED):
            path = f"{self._state}/{folder}/{task_id}"
            with suppress(OSError, ValueError), open(path, encoding="utf-8") as file:  # noqa: PTH123 (a hot path)
                if note := Note.from_data(json.load(file)):
                    return note
        return None

    def noted(self, stored: Stored) -> Task:
        """The task as its note has it, if that counts; or else as its file has it."""
        record = stored.record
        note = self.get(record.id) if record.status in (*OPEN, "done") else None
        if note is None or not note.overrides(stored):
            return Task(record, stored, (), stored.updated)
        return Task(note.shown(record), stored, (), max(stored.updated, note.at))

    def handover(self, task_id: str) -> Handover | None:
        with suppress(OSError, ValueError, TypeError, KeyError):
            data = json.loads((self._state / HANDOVERS / task_id).read_bytes())
            if (at := datetime.fromisoformat(data["at"])).tzinfo:
                return Handover(**data | {"at": at, "files": tuple(data["files"])})
        return None

    def write_handover(self, task_id: str, handover: Handover) -> None:
        """It takes no lock, so that a hook waits for no one."""
        replace_text(self._state / HANDOVERS / task_id, json.dumps(asdict(handover) | {"at": handover.at.isoformat()}))

    def open_ids(self) -> list[str]:
        return self._ids(_OPEN)

    def closed_ids(self) -> list[str]:
        return self._ids(_CLOSED)

    def closed_signature(self) -> int | None:
        """It changes when a task is closed, or opened again."""
        return signature_of(self._state / _CLOSED)

    def _ids(self, folder: str) -> list[str]:
        try:
            return os.listdir(self._state / folder)  # noqa: PTH208 (a hot path)
        except OSError:
            return []

    def write(self, change: Changeset, record: Record, at: datetime, trace: Any = None, voids: str = "") -> Note:
        """`voids` is the time of a finish that this change undoes."""
        earlier = note.voids if (note := self.get(record.id)) else ()
        state = {key: record.metadata[key] for key in STATE_KEYS if key in record.metadata}
        note = Note(record.status, at, state, trace, tuple(dict.fromkeys(filter(None, (*earlier, voids)))))
        folder, other = (_OPEN, _CLOSED) if record.status in OPEN else (_CLOSED, _OPEN)
        change.write(self._state, f"{folder}/{record.id}", json.dumps(note.to_data()))
        change.write(self._state, f"{other}/{record.id}", None)
        if record.status not in OPEN and self.handover(record.id):
            change.write(self._state, f"{HANDOVERS}/{record.id}", None)
        return note
