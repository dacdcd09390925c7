"""Units, records and entries written as rows, and read back. The caller holds the transaction."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from lorebook.index.interface import Change, Changed
from lorebook.index.sqlite.database import IN_LIST, Database, listed
from lorebook.model.entry import CARD, CONVERSATION, FILE_TOPIC, Entry
from lorebook.model.record import EXPIRED, LIVE, Stored
from lorebook.model.record_data import from_checked_data, to_data
from lorebook.store.files import digest
from lorebook.store.history import HistoryOutline, events_in
from lorebook.text.dates import last_moment
from lorebook.text.terms import searchable, spellings

_REMOVALS_KEPT = 500
_BATCH = 2000
_PUT_UNIT = """INSERT INTO units(path, source, origin, version, is_record, record, history, outline, problem)
    VALUES (?,?,?,?,?,?,?,?,?) ON CONFLICT DO UPDATE
    SET (source, origin, version, record, history, outline, problem) = (?2, ?3, ?4, ?6, ?7, ?8, ?9) RETURNING id"""
_ENTRIES = """SELECT key, e.kind, title, body, context, e.type, e.status, e.board, tags, topics, time, thread, line,
        body_line, labels, '', position, digest, e.id, path, source, u.origin, version, data, has_evidence
    FROM entries e CROSS JOIN units u ON u.id = e.unit CROSS JOIN texts ON texts.entry = e.id
    LEFT JOIN records r ON u.is_record AND r.unit = u.id"""


def read_entries(db: Database, where: str, *values: Any) -> list[Entry]:
    """`where` may name the entry as `e` and its unit as `u`, and may end in an order and a limit."""
    return list(map(entry_from_row, db.rows(f"{_ENTRIES} WHERE {where}", *values)))


def entry_from_row(row: tuple[Any, ...]) -> Entry:
    """The columns are in the order of the entry's fields."""
    tags, topics, time, thread = row[8:12]
    names = topics.split("\n") if topics else []
    files = [name[len(FILE_TOPIC) :] for name in names if name.startswith(FILE_TOPIC)] if FILE_TOPIC in topics else ()
    moment = None if time is None else datetime.fromtimestamp(time, UTC)
    read = (tuple(tags.split("\n")) if tags else (), tuple(names), tuple(files), (), moment, str(thread or ""))
    return Entry(*row[:8] + read + row[12:])


def apply_changes(db: Database, changes: Sequence[Change]) -> None:
    units = [(db.value(_PUT_UNIT, *change.unit), change) for change in changes]
    _remove_entries(db, [number for change in changes for number in change.removed])
    if held := [unit for unit, change in units if change.unit.is_record]:
        db.rows(f"DELETE FROM records WHERE unit {IN_LIST}", listed(held))
        rows = [_record_row(unit, change.stored, change.expired) for unit, change in units if change.stored]
        db.run_many("INSERT OR REPLACE INTO records VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", rows)
    moved = [(entry.position, entry.line, entry.body_line, entry.number) for c in changes for entry in c.moved]
    db.run_many("UPDATE entries SET (position, line, body_line) = (?,?,?) WHERE id = ?", moved)
    if added := [(unit, entry) for unit, change in units for entry in change.added]:
        _add_entries(db, added)


def remove_units(db: Database, paths: Collection[str], *, records: bool) -> None:
    sql = f"DELETE FROM units WHERE is_record = ? AND path {IN_LIST} RETURNING id"
    units = listed(db.column(sql, records, listed(paths)))
    db.rows(f"DELETE FROM records WHERE unit {IN_LIST}", units)
    _remove_entries(db, db.column(f"SELECT id FROM entries WHERE unit {IN_LIST}", units))


def _record_row(unit: int, stored: Stored, expired: bool) -> tuple[Any, ...]:
    record, data = stored.record, to_data(stored.record)
    times = (record.created or stored.updated).timestamp(), stored.updated.timestamp()
    status = EXPIRED if expired else record.status
    ends = last_moment(record.expires) if record.expires and status in LIVE else None
    return (
        *(record.id, unit, record.handle, record.kind, record.type, status, record.board, record.scope),
        *(stored.origin, record.importance, *times, record.turn, bool(record.evidence), ends),
        *(json.dumps(data["links"]) if record.links else None, json.dumps(data)),
    )


def _add_entries(db: Database, added: Iterable[tuple[int, Entry]]) -> None:
    entries, texts, topics, links, pending, cards = [], [], [], [], [], []
    keywords: list[tuple[Any, ...]] = []
    spoken: list[tuple[Any, ...]] = []
    for number, (unit, e) in enumerate(added, db.last_id("entries") + 1):
        time = e.time.timestamp() if e.time else None
        place = digest(f"{unit} {e.thread}") if e.thread else None, e.position, e.line, e.body_line
        entries.append((number, unit, e.key, e.digest, e.kind, e.type, e.status, e.board, time, *place))
        subjects = e.subjects()
        texts.append((number, "\n".join(e.tags), "\n".join(subjects), e.title, e.context, e.body, e.labels))
        topics += [(name, number, name in e.tags) for name in subjects]
        links += [(number, link.to, link.kind) for link in e.links]
        pending.append((number, e.urgency))
        if e.kind == CARD:
            cards.append((number, searchable(e.labels), searchable(e.whole), searchable(e.title)))
        else:
            (spoken if e.kind == CONVERSATION else keywords).append(keyword_row(*texts[-1]))
    db.run_many("INSERT INTO entries VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)", entries)
    db.run_many("INSERT INTO texts VALUES (?,?,?,?,?,?,?)", texts)
    db.run_many("INSERT INTO topics VALUES (?,?,?)", sorted(topics))
    db.run_many("INSERT OR IGNORE INTO links VALUES (?,?,?)", links)
    db.run_many("INSERT INTO pending VALUES (?,?)", pending)
    db.run_many("INSERT INTO file_keywords(rowid, title, body, labels) VALUES (?,?,?,?)", cards)
    db.run_many("INSERT INTO keywords(rowid, title, body, labels) VALUES (?,?,?,?)", keywords)
    db.run_many("INSERT INTO spoken_keywords(rowid, title, body, labels) VALUES (?,?,?,?)", spoken)
    words = spellings(" ".join(text for row in (*keywords, *spoken) for text in row[1:]))
    sql = "INSERT OR IGNORE INTO spellings SELECT substr(value, 1, 1), length(value), value FROM json_each(?)"
    db.rows(sql, listed(sorted(words)))


def keyword_row(
    number: int, tags: str, topics: str, title: str, context: str, body: str, labels: str
) -> tuple[Any, ...]:
    """FTS5 keeps no copy of the text, so removing a row takes exactly the values that added it."""
    said = f"{title}\n{body}".lower()
    unsaid = [name.removeprefix(FILE_TOPIC) for name in topics.split("\n") if name not in said]
    return number, searchable(title), searchable(body), searchable(" ".join([context, labels, *unsaid]))


def _remove_entries(db: Database, numbers: list[int]) -> None:
    for start in range(0, len(numbers), _BATCH):
        batch = listed(sorted(numbers[start : start + _BATCH]))
        texts = db.rows(f"SELECT * FROM texts WHERE entry {IN_LIST}", batch)
        of_kind = f"SELECT id FROM entries WHERE id {IN_LIST} AND +kind = ?"
        cards, spoken = (set(db.column(of_kind, batch, kind)) for kind in (CARD, CONVERSATION))
        db.run_many("DELETE FROM file_keywords WHERE rowid = ?", ((card,) for card in cards))
        for words, held in (("keywords", {row[0] for row in texts} - cards - spoken), ("spoken_keywords", spoken)):
            sql = f"INSERT INTO {words}({words}, rowid, title, body, labels) VALUES ('delete',?,?,?,?)"
            db.run_many(sql, (keyword_row(*row) for row in texts if row[0] in held))
        topics = ((name, row[0]) for row in texts for name in row[2].split("\n"))
        db.run_many("DELETE FROM topics WHERE topic = ? AND entry = ?", topics)
        for table in ("texts", "links", "pending", "passages"):
            db.rows(f"DELETE FROM {table} WHERE entry {IN_LIST}", batch)
        db.rows(f"DELETE FROM entries WHERE id {IN_LIST}", batch)
        db.rows("INSERT INTO removals(entry) SELECT value FROM json_each(?)", batch)
        db.rows("DELETE FROM removals WHERE id <= ?", db.last_id("removals") - _REMOVALS_KEPT)


def follow_queue(db: Database, tables: str, redo: Callable[[list[str], list[Changed]], None]) -> None:
    """In one transaction, call `redo` with the ids that are queued for some tables, and with those that still exist."""
    if not db.value("SELECT 1 FROM queue WHERE tables = ? LIMIT 1", tables):
        return
    sql = """SELECT r.data, r.origin, outline FROM queue CROSS JOIN records r ON r.id = queue.record
        CROSS JOIN units u ON u.id = r.unit WHERE tables = ? AND +r.kind = 'memory'"""
    with db.transaction():
        changed = [
            Changed(
                from_checked_data(json.loads(data)), origin, events_in(HistoryOutline(*json.loads(outline)).verdicts)
            )
            for data, origin, outline in db.rows(sql, tables)
        ]
        redo(db.column("DELETE FROM queue WHERE tables = ? RETURNING record", tables), changed)
