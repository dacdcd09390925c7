"""Bringing the index into step with the record files of every origin."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from lorebook import limits
from lorebook.errors import InvalidFile
from lorebook.index.database import IN_LIST, Database, listed
from lorebook.index.entries import replace_entries
from lorebook.index.files import Seen, differences, forget_files, note_file, settled_signature, storable
from lorebook.store.entry import Entry, record_entry
from lorebook.store.files import read_text, signature, signature_of
from lorebook.store.history import event_times, history_name
from lorebook.store.project import RECORD_FOLDERS, Origin, Project
from lorebook.store.record import RETIRED, Record
from lorebook.store.record_data import to_data


def sync_records(db: Database, project: Project) -> None:
    """Look at every record file, and read those that changed."""
    origins = project.origins()
    found = {path: seen for origin in origins for path, seen in _scan(project, origin)}
    # History files are only ever replaced, so an unchanged folder means unchanged files.
    histories = repr([signature_of(origin.store / "history") for origin in origins])
    if differences(db, found, records=True) or histories != db.meta("histories"):
        with db.transaction():
            paths = {*differences(db, found, records=True), *_with_new_history(db)}
            index_record_files(db, project, sorted(paths))
            db.set_meta("histories", histories)


def _scan(project: Project, origin: Origin) -> Iterator[tuple[str, Seen]]:
    store = str(origin.store)
    folders = [origin.store / name for name in RECORD_FOLDERS if not (origin.store / name).is_symlink()]
    while folders:
        shown = project.show(folder := folders.pop())
        try:
            items = list(os.scandir(folder))
        except OSError:
            continue
        for item in items:
            name = item.name
            if name.startswith(".") or not storable(name):
                continue
            if item.is_dir(follow_symlinks=False):
                folders.append(folder / name)
            elif name[-3:].lower() == ".md":
                try:
                    yield (f"{shown}/{name}", Seen(store, origin.name, signature(item.stat(follow_symlinks=False))))
                except FileNotFoundError:
                    continue


def _with_new_history(db: Database) -> list[str]:
    rows = db.rows("SELECT r.id, r.history_signature, f.source, f.path FROM records r JOIN files f ON f.id = r.file")
    return [path for key, known, store, path in rows if signature_of(f"{store}/{history_name(key)}") != known]


def index_record_files(db: Database, project: Project, paths: list[str]) -> None:
    """Read these files as they are now. The caller holds a write transaction."""
    origins = project.origins()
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
