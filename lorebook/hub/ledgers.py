"""Each repository's shared ledger: the last change of status of its tasks, and the counters of its handles."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from lorebook.board.ledger import Note
from lorebook.hub.database import Database
from lorebook.hub.repositories import Repository
from lorebook.index.postgres.index import PostgresIndex

_NOTE_BYTES = 20_000
_Name = Annotated[str, Field(pattern=r"^\w[\w.-]{0,199}$")]
_Number = Annotated[int, Field(ge=0, lt=10**15)]
_LOCK = """INSERT INTO ledgers VALUES (%s, 0)
    ON CONFLICT (repository) DO UPDATE SET version = ledgers.version RETURNING version"""
_WRITE = """INSERT INTO notes VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT (repository, task) DO UPDATE
    SET (version, member, request, note) = (excluded.version, excluded.member, excluded.request, excluded.note)"""
_COUNT = """INSERT INTO handles VALUES (%s, %s, %s, %s, %s) ON CONFLICT (repository, prefix, board) DO UPDATE
    SET request = excluded.request, last = CASE WHEN handles.request = excluded.request THEN handles.last
        ELSE greatest(handles.last + %s, excluded.last) END RETURNING last"""


def _checked(data: dict[str, Any]) -> dict[str, Any]:
    """Every other clone will read it."""
    if not (note := Note.from_data(data)) or len(json.dumps(data)) > _NOTE_BYTES:
        raise ValueError(f"a note has a task's status and a time, in at most {_NOTE_BYTES:,} bytes")
    return note.to_data()


class Move(BaseModel):
    task: _Name
    seen: _Number
    """The version of the task's note on which the clone decided, or 0 if there was none."""
    note: Annotated[dict[str, Any], AfterValidator(_checked)]


class Exchange(BaseModel):
    addresses: list[str]
    key: str = ""
    since: _Number = 0
    """With `key`, which copy of the ledger the clone has."""
    request: _Name
    moves: list[Move] = Field(default_factory=list, max_length=10_000)


class Numbering(BaseModel):
    addresses: list[str]
    prefix: _Name
    board: Annotated[str, Field(pattern=r"^[^\x00]{0,200}$")]
    last: Annotated[int, Field(ge=0, lt=10**9)]
    count: Annotated[int, Field(ge=1, le=100_000)]
    request: _Name


class Ledgers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def exchange(self, repository: Repository, member: str, asked: Exchange) -> dict[str, Any]:
        """Take the clone's moves, all or none, and give it the notes that it lacks."""
        refused = self._write(repository, member, asked) if asked.moves else []
        rows = self._database.rows
        version = rows("SELECT coalesce(max(version), 0) FROM ledgers WHERE repository = %s", repository.id)[0][0]
        notes = self.notes(repository, asked.since)
        # After a backup was restored, the clone's copy may have notes that the hub lacks.
        if whole := asked.key != repository.key or asked.since > version or not notes.keys() >= set(refused):
            notes = self.notes(repository)
        return {"key": repository.key, "version": version, "whole": whole, "notes": notes, "refused": refused}

    def notes(self, repository: Repository, since: int = 0) -> dict[str, Any]:
        sql = "SELECT task, version, member, request, note FROM notes WHERE repository = %s AND version > %s"
        return {
            task: {"version": version, "member": member, "request": request, "note": json.loads(note)}
            for task, version, member, request, note in self._database.rows(sql, repository.id, since)
        }

    def _write(self, repository: Repository, member: str, asked: Exchange) -> list[str]:
        """Returns the tasks that have a later note than the clone saw."""
        with self._database.transaction() as db:
            version = db.execute(_LOCK, [repository.id]).fetchall()[0][0] + 1
            sql = "SELECT task, version, request FROM notes WHERE repository = %s AND task = ANY(%s)"
            found = db.execute(sql, [repository.id, [move.task for move in asked.moves]]).fetchall()
            if any(request == asked.request for *_, request in found):
                return []
            versions = {task: number for task, number, _ in found}
            if refused := [move.task for move in asked.moves if versions.get(move.task, 0) != move.seen]:
                return refused
            rows = [(repository.id, m.task, version, member, asked.request, json.dumps(m.note)) for m in asked.moves]
            db.cursor().executemany(_WRITE, rows)
            db.execute("UPDATE ledgers SET version = %s WHERE repository = %s", [version, repository.id])
        return []

    def number(self, repository: Repository, asked: Numbering) -> int:
        """The number before the new handles. They lie above those of the clone and of the default branch."""
        index = PostgresIndex(self._database.connection, {repository.id: ""}, Path(), read_only=True)
        end = max(asked.last, index.highest_handle(f"{asked.prefix}-", asked.board)) + asked.count
        rows = self._database.rows(_COUNT, repository.id, asked.prefix, asked.board, end, asked.request, asked.count)
        return int(rows[0][0]) - asked.count
