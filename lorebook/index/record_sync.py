"""Bringing the index into step with the record files of every origin."""

import json
from collections.abc import Container
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from lorebook import limits
from lorebook.errors import InvalidFile
from lorebook.index.database import IN_LIST, Database, listed
from lorebook.index.entries import replace_entries
from lorebook.index.files import Seen, differences, forget_files, note_file, settled_signature, storable
from lorebook.replacing import SAVE_SECONDS, Patience
from lorebook.store.entry import Entry, record_entry
from lorebook.store.files import age, name_within, read_text, signature_of
from lorebook.store.history import NO_HISTORY, Outline, history_name, read_outline
from lorebook.store.private import is_newer_by_hand
from lorebook.store.project import Origin, Project
from lorebook.store.record import RETIRED, Record
from lorebook.store.record_data import to_data
from lorebook.store.removed import heads_stamp, without_removed
from lorebook.store.scan import Folder, record_folders

_MOVE_SECONDS = 0.3
"""How long a file may be missing. Some editors move it away, and then write a new one."""


class _Copy(NamedTuple):
    """A file that holds a record. Several worktrees may each have one."""

    record: str
    file: int
    store: str
    name: str
    problem: str | None


def sync_records(db: Database, project: Project) -> int:
    """Look at every record file, and read those that changed. Returns how many there are."""
    origins = project.origins()
    folders = [(origin, folder) for origin in origins for folder in record_folders(origin.store)]
    histories = history_stamp(origins)
    signatures = hash(tuple((folder.signature, *folder.files.values()) for _, folder in folders))
    look = repr([histories, origins, heads_stamp(project, origins), signatures])
    if look != db.meta("look"):
        found = _by_name(project, kept := without_removed(project, folders))
        if histories == db.meta("histories") and not differences(db, found, records=True):
            db.set_meta_if_free("look", look)  # Noting that they agree is no reason to wait for a writer.
        else:
            with db.transaction():
                paths = differences(db, found, records=True)
                paths += _with_new_history(db) if histories != db.meta("histories") else []
                left_out = () if kept == folders else _by_name(project, folders).keys() - found.keys()
                index_record_files(db, project, sorted(set(paths)), left_out)
                db.set_meta("histories", histories)
                db.set_meta("look", look)
    return sum(len(folder.files) for _, folder in folders)


def history_stamp(origins: list[Origin]) -> str:
    """Git replaces a history, and Lorebook touches its folder, so an unchanged folder means unchanged files."""
    return repr([signature_of(origin.store / "history") for origin in origins])


def _by_name(project: Project, folders: list[tuple[Origin, Folder]]) -> dict[str, tuple[str, str, int]]:
    found: dict[str, tuple[str, str, int]] = {}
    for origin, folder in folders:
        shown, store = project.show(folder.path), str(origin.store)
        found |= {f"{shown}/{n}": (store, origin.name, s) for n, s in folder.files.items() if storable(shown + n)}
    return found


def _with_new_history(db: Database) -> list[str]:
    rows = db.rows("SELECT r.id, r.history_signature, f.source, f.path FROM records r JOIN files f ON f.id = r.file")
    return [path for key, known, store, path in rows if signature_of(f"{store}/{history_name(key)}") != known]


def index_record_files(db: Database, project: Project, paths: list[str], left_out: Container[str] = ()) -> None:
    """Read these files as they are now, and forget those in `left_out`. The caller holds a write transaction."""
    db.set_meta("look", None)
    _Update(db, project).run(paths, left_out)


class _Update:
    def __init__(self, db: Database, project: Project) -> None:
        self._db, self._project, self._root = db, project, project.root
        self._origins = {str(origin.store): origin for origin in project.origins()}
        self._read: dict[str, Record | None] = {}
        self._outlines: dict[str, tuple[int | None, str]] = {}
        self._patience = Patience()

    def run(self, paths: list[str], left_out: Container[str]) -> None:
        sql = f"SELECT path, record FROM files WHERE is_record = 1 AND path {IN_LIST} AND record IS NOT NULL"
        held = dict(self._db.rows(sql, listed(paths)))
        affected, gone = list(held.values()), []
        entries: dict[int, list[Entry]] = {}
        for name in paths:
            if name in left_out:
                gone.append(name)
                continue
            file = self._read_file(name)
            while self._may_be_in_mid_save(name, held.get(name)) and self._patience.wait():
                file = self._read_file(name)
            if file is None:
                gone.append(name)
                continue
            entries[file] = []
            affected += [record.id] if (record := self._read[name]) else []
        forget_files(self._db, gone, records=True)
        sql = f"DELETE FROM records WHERE id {IN_LIST} RETURNING id, history_signature, history_outline"
        self._outlines = {row[0]: row[1:] for row in self._db.rows(sql, listed(affected))}
        sql = f"SELECT record, id, source, path, problem FROM files WHERE record {IN_LIST} ORDER BY record"
        for _, rows in groupby(self._db.rows(sql, listed(affected)), key=lambda row: row[0]):
            entries |= self._choose([_Copy(*row) for row in rows if row[2] in self._origins])
        replace_entries(self._db, entries.items())

    def _may_be_in_mid_save(self, name: str, held: str | None) -> bool:
        """Whether the file has only just lost the record that it held, as it does while an editor saves it."""
        path, record = self._root / name, self._read.get(name)
        if record:
            return held not in (None, record.id) and age(path) < _MOVE_SECONDS
        if name in self._read:
            return age(path) < SAVE_SECONDS and (held is not None or not _size(path))
        return held is not None and age(path.parent) < _MOVE_SECONDS

    def _read_file(self, name: str) -> int | None:
        """Note the file and what it holds. Returns its id, unless it is gone."""
        from lorebook.store.record_file import parse_record

        path = self._root / name
        self._read.pop(name, None)
        origin = next((origin for origin in self._origins.values() if name_within(origin.store, path)), None)
        settled = settled_signature(path)
        if origin is None or (signature := settled or signature_of(path)) is None:
            return None
        seen, self._read[name] = Seen(str(origin.store), origin.name, signature), None
        try:
            if settled is None:
                raise InvalidFile(path, "is a link or a special file; a record must be a plain file")
            record = self._read[name] = parse_record(read_text(path, limits.RECORD_BYTES), origin.store, path)
        except InvalidFile as error:
            return note_file(self._db, name, seen, is_record=True, error=error)
        return note_file(self._db, name, seen, is_record=True, record=record.id)

    def _choose(self, copies: list[_Copy]) -> dict[int, list[Entry]]:
        """Store the copy of a record that counts, and return the entries of every file that holds a copy."""
        copies.sort(key=lambda copy: (list(self._origins).index(copy.store), len(copy.name), copy.name))
        if len(copies) > 1 and is_newer_by_hand(self._project, *(self._root / copy.name for copy in copies[:2])):
            copies[:2] = copies[1], copies[0]
        first: dict[str, str] = {}
        for copy in copies:
            twin = first.setdefault(copy.store, copy.name)
            problem = None if twin == copy.name else f": has the same id as {twin}; remove its `id` line, or the file"
            if problem != copy.problem:
                self._db.rows("UPDATE files SET problem = ? WHERE id = ?", problem, copy.file)
        entries: dict[int, list[Entry]] = {copy.file: [] for copy in copies}
        for copy in copies:
            if copy.name not in self._read:
                self._read_file(copy.name)
            if (record := self._read.get(copy.name)) and record.id == copy.record:
                record = self._store(copy, record)
                return entries | {copy.file: [] if record.status in RETIRED else [record_entry(record)]}
        return entries

    def _store(self, copy: _Copy, record: Record) -> Record:
        origin = self._origins[copy.store]
        history_signature = signature_of(f"{copy.store}/{history_name(record.id)}")
        known_signature, known = self._outlines.get(record.id, (None, ""))
        outline = Outline(*json.loads(known)) if known else NO_HISTORY
        if history_signature != known_signature:
            outline = read_outline(origin.store, record.id, outline)
        times = outline.times
        created = record.created or (times[0] if times else _modified(self._root / copy.name))
        record = record if record.created else replace(record, created=created)
        self._db.rows(
            "INSERT INTO records VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
            *(record.id, copy.file, history_signature, record.handle, record.kind, record.type, record.status),
            *(record.board, record.scope, origin.name, record.importance),
            *(created.timestamp(), (times[-1] if times else created).timestamp()),
            *(bool(record.evidence), json.dumps(to_data(record)), json.dumps(outline)),
        )
        return record


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0


def _modified(path: Path) -> datetime:
    try:
        return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    except OSError:
        return datetime.now(UTC)
