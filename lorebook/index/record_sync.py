"""Bringing the index into step with the record files of every origin."""

import json
import os
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from lorebook import limits
from lorebook.errors import InvalidFile
from lorebook.index.database import IN_LIST, Database, listed
from lorebook.index.entries import replace_entries
from lorebook.index.files import Seen, differences, forget_files, note_file, settled_signature, storable
from lorebook.store.entry import Entry, record_entry
from lorebook.store.files import read_text, signature_of
from lorebook.store.history import event_times, history_name
from lorebook.store.project import Origin, Project
from lorebook.store.record import RETIRED, Record
from lorebook.store.record_data import to_data
from lorebook.store.scan import record_folders


def sync_records(db: Database, project: Project) -> None:
    """Look at every record file, and read those that changed."""
    origins = project.origins()
    folders = [(origin, folder) for origin in origins for folder in record_folders(origin.store)]
    # History files are only ever replaced, so an unchanged folder means unchanged files.
    histories = repr([signature_of(origin.store / "history") for origin in origins])
    look = repr([histories, origins, hash(tuple((folder.signature, *folder.files.values()) for _, folder in folders))])
    if look == db.meta("look"):
        return
    found = {}
    for origin, folder in folders:
        shown, store = project.show(folder.path), str(origin.store)
        found |= {f"{shown}/{n}": (store, origin.name, s) for n, s in folder.files.items() if storable(shown + n)}
    # If the files agree with the index, noting that is no reason to wait for a writer.
    if histories == db.meta("histories") and not differences(db, found, records=True):
        db.set_meta_if_free("look", look)
        return
    with db.transaction():
        paths = differences(db, found, records=True)
        paths += _with_new_history(db) if histories != db.meta("histories") else []
        index_record_files(db, project, sorted(set(paths)))
        db.set_meta("histories", histories)
        db.set_meta("look", look)


def _with_new_history(db: Database) -> list[str]:
    rows = db.rows("SELECT r.id, r.history_signature, f.source, f.path FROM records r JOIN files f ON f.id = r.file")
    return [path for key, known, store, path in rows if signature_of(f"{store}/{history_name(key)}") != known]


def index_record_files(db: Database, project: Project, paths: list[str]) -> None:
    """Read these files as they are now. The caller holds a write transaction."""
    origins = project.origins()
    db.set_meta("look", None)
    sql = f"SELECT record FROM files WHERE is_record = 1 AND path {IN_LIST} AND record IS NOT NULL"
    affected = dict.fromkeys(db.column(sql, listed(paths)))
    read: dict[int, Record] = {}
    gone, emptied = [], []
    for name in paths:
        path = project.root / name
        origin = next((origin for origin in origins if path.is_relative_to(origin.store)), None)
        if origin is None or not os.path.lexists(path):
            gone.append(name)
            continue
        file, record = _read_file(db, name, path, origin)
        if record is None:
            emptied.append(file)
        else:
            read[file] = record
            affected[record.id] = None
    forget_files(db, gone, records=True)
    entries: dict[int, list[Entry]] = {file: [] for file in emptied}
    for key in affected:
        entries |= _choose_copy(db, project, origins, key, read)
    replace_entries(db, entries.items())


def _read_file(db: Database, name: str, path: Path, origin: Origin) -> tuple[int, Record | None]:
    from lorebook.store.record_file import parse_record

    settled = settled_signature(path)
    seen = Seen(str(origin.store), origin.name, settled or signature_of(path) or 0)
    try:
        if settled is None:
            raise InvalidFile(path, "is a link or a special file; a record must be a plain file")
        record = parse_record(read_text(path, limits.RECORD_BYTES), origin.store, path)
    except InvalidFile as error:
        return note_file(db, name, seen, is_record=True, error=error), None
    return note_file(db, name, seen, is_record=True, record=record.id), record


def _choose_copy(
    db: Database, project: Project, origins: list[Origin], key: str, read: dict[int, Record]
) -> dict[int, list[Entry]]:
    """Store the copy of a record that counts, and return the entries of every file that holds a copy."""
    by_store = {str(origin.store): origin for origin in origins}
    copies = [row for row in db.rows("SELECT id, source, path FROM files WHERE record = ?", key) if row[1] in by_store]
    copies.sort(key=lambda row: (origins.index(by_store[row[1]]), len(row[2]), row[2]))
    entries: dict[int, list[Entry]] = {file: [] for file, _, _ in copies}
    db.rows("DELETE FROM records WHERE id = ?", key)
    first: dict[str, str] = {}
    for file, store, name in copies:
        twin = first.setdefault(store, name)
        problem = None if twin == name else f": has the same id as {twin}; remove its `id` line, or the file"
        db.rows("UPDATE files SET problem = ?1 WHERE id = ?2 AND problem IS NOT ?1", problem, file)
    for file, store, name in copies:
        record = read.get(file) or _read_file(db, name, project.root / name, by_store[store])[1]
        if record and record.id == key:
            record = _store(db, file, project.root / name, by_store[store], record)
            entries[file] = [] if record.status in RETIRED else [record_entry(record)]
            break
    return entries


def _store(db: Database, file: int, path: Path, origin: Origin, record: Record) -> Record:
    history_signature = signature_of(origin.store / history_name(record.id))
    times = event_times(origin.store, record.id) if history_signature else []
    created = record.created or (times[0] if times else _modified(path))
    record = replace(record, created=created)
    db.rows(
        "INSERT INTO records VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
        *(record.id, file, history_signature, record.handle, record.kind, record.type, record.status),
        *(record.board, record.scope, origin.name, record.importance),
        *(created.timestamp(), (times[-1] if times else created).timestamp()),
        *(bool(record.evidence), json.dumps(to_data(record))),
    )
    return record


def _modified(path: Path) -> datetime:
    try:
        return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    except OSError:
        return datetime.now(UTC)
