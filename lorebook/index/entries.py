"""Writing entries into the index, and taking them out.

Each batch is a transaction of its own, unless the caller holds one, so that a large source lets other writers in.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from lorebook.index.database import IN_LIST, Database, listed
from lorebook.store.entry import RECORD_KINDS, Entry
from lorebook.store.files import digest
from lorebook.text.terms import identifiers, searchable, spellings

FILE_TOPIC = "file:"
_BATCH = 2000
_REMOVALS_KEPT = 500
_NAMES_PER_ENTRY = 8
_CODE_SPAN = re.compile(r"`([^`\n]{3,80})`")


_Placed = tuple[int, int, tuple[int | None, int, int, int], Entry]


def replace_entries(db: Database, files: Iterable[tuple[int, Iterable[Entry]]]) -> int:
    """Make these the entries of their files, touching only those that differ. Returns how many were written."""
    gone: list[int] = []
    moved: list[tuple[int | None, ...]] = []
    written = _insert_all(db, (row for file, entries in files for row in _differing(db, file, entries, gone, moved)))
    with db.transaction():
        db.run_many("UPDATE entries SET (thread, position, line, body_line) = (?,?,?,?) WHERE id = ?", moved)
    remove_entries(db, gone)
    return written


def _differing(
    db: Database, file: int, entries: Iterable[Entry], gone: list[int], moved: list[tuple[int | None, ...]]
) -> Iterator[_Placed]:
    sql = "SELECT key, digest, id, thread, position, line, body_line FROM entries WHERE file = ?"
    known = {row[:2]: row[2:] for row in db.rows(sql, file)}
    positions: Counter[str] = Counter()
    for entry in entries:
        positions[entry.thread] += bool(entry.thread)
        thread = digest(f"{file} {entry.thread}") if entry.thread else None
        place, content = (thread, positions[entry.thread], entry.line, entry.body_line), _digest(entry)
        if (old := known.pop((entry.key, content), None)) is None:
            yield file, content, place, entry
        elif old[1:] != place:
            moved.append((*place, old[0]))
    gone += [old[0] for old in known.values()]


def _digest(e: Entry) -> int:
    about = (e.kind, e.type, e.status, e.board, e.tags, e.topics, e.files, e.links, e.time and e.time.timestamp())
    return digest(f"{e.title}\0{e.context}\0{e.body}\0{about}")


def append_entries(db: Database, file: int, entries: Iterable[Entry]) -> int:
    """Add entries that never change, and so need no comparing."""
    return _insert_all(db, ((file, 0, (None, 0, 0, 0), entry) for entry in entries))


def _insert_all(db: Database, rows: Iterator[_Placed]) -> int:
    written = 0
    while batch := list(islice(rows, _BATCH)):
        with db.transaction():
            _insert(db, batch)
        written += len(batch)
    return written


def _insert(db: Database, batch: Iterable[_Placed]) -> None:
    entries, texts, topics, links = [], [], [], []
    for number, (file, content, place, entry) in enumerate(batch, db.last_id("entries") + 1):
        time = entry.time.timestamp() if entry.time else None
        entries.append(
            (number, file, entry.key, content, entry.kind, entry.type, entry.status, entry.board, time, *place)
        )
        names = _topics(entry)
        texts.append((number, "\n".join(entry.tags), "\n".join(names), entry.title, entry.context, entry.body))
        topics += [(name, number, name in entry.tags) for name in names]
        links += [(number, link.to, link.kind) for link in entry.links]
    db.run_many("INSERT INTO entries VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)", entries)
    db.run_many("INSERT INTO texts VALUES (?,?,?,?,?,?)", texts)
    db.run_many("INSERT INTO topics VALUES (?,?,?)", sorted(topics))
    db.run_many("INSERT OR IGNORE INTO links VALUES (?,?,?)", links)
    db.run_many("INSERT INTO pending VALUES (?,?)", ((row[0], row[4] in RECORD_KINDS) for row in entries))
    _add_keywords(db, texts)


def _add_keywords(db: Database, texts: Iterable[tuple[Any, ...]]) -> None:
    """Make rows of the `texts` table searchable, and their words known to spelling correction."""
    columns = [_keyword_row(*row) for row in texts]
    db.run_many("INSERT INTO keywords(rowid, title, body, labels) VALUES (?,?,?,?)", columns)
    words = spellings(" ".join(text for row in columns for text in row[1:]))
    sql = "INSERT OR IGNORE INTO spellings SELECT substr(value, 1, 1), length(value), value FROM json_each(?)"
    db.rows(sql, listed(sorted(words)))


def _topics(entry: Entry) -> list[str]:
    """What an entry is about: its tags, topics and files, and the identifiers that it puts on show."""
    shown = " ".join([entry.title, *_CODE_SPAN.findall(entry.body)]) if "`" in entry.body else entry.title
    names = [name.lower() for name in identifiers(shown)[:_NAMES_PER_ENTRY]]
    files = [FILE_TOPIC + " ".join(path.split("\n")) for path in entry.files]
    return list(dict.fromkeys((*entry.tags, *entry.topics, *files, *names)))


def _keyword_row(number: int, tags: str, topics: str, title: str, context: str, body: str) -> tuple[Any, ...]:
    """FTS5 keeps no copy of the text, so removing a row takes exactly the values that added it."""
    said = f"{title}\n{body}".lower()
    labels = [name.removeprefix(FILE_TOPIC) for name in topics.split("\n") if name not in said]
    return number, searchable(title), searchable(body), searchable(" ".join([context, *labels]))


def remove_entries(db: Database, ids: list[int]) -> None:
    for start in range(0, len(ids), _BATCH):
        with db.transaction():
            _remove(db, listed(sorted(ids[start : start + _BATCH])))


def _remove(db: Database, batch: str) -> None:
    texts = db.rows(f"SELECT * FROM texts WHERE entry {IN_LIST}", batch)
    sql = "INSERT INTO keywords(keywords, rowid, title, body, labels) VALUES ('delete',?,?,?,?)"
    db.run_many(sql, (_keyword_row(*row) for row in texts))
    topics = ((name, row[0]) for row in texts for name in row[2].split("\n"))
    db.run_many("DELETE FROM topics WHERE topic = ? AND entry = ?", topics)
    for table in ("texts", "links", "pending", "passages"):
        db.rows(f"DELETE FROM {table} WHERE entry {IN_LIST}", batch)
    db.rows(f"DELETE FROM entries WHERE id {IN_LIST}", batch)
    db.rows("INSERT INTO removals(entry) SELECT value FROM json_each(?)", batch)
    db.rows("DELETE FROM removals WHERE id <= ?", db.last_id("removals") - _REMOVALS_KEPT)


def entries_of(db: Database, files: Iterable[int]) -> list[int]:
    return db.column(f"SELECT id FROM entries WHERE file {IN_LIST}", listed(files))
