"""Where the evidence of every memory is today, kept so that only code that has changed is read again."""

import json
import time
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from lorebook.index.catalog import Catalog, Pace
from lorebook.index.database import IN_LIST, listed
from lorebook.index.derived import Changed, Derived
from lorebook.store.evidence import WorkingTree
from lorebook.store.files import signature_of
from lorebook.store.record import Evidence

_SCHEMA = """
-- `cited` is the path as written. `path`, `first` and `last` are today's. `family` is the type and whose it is.
CREATE TABLE anchors_1(
    record TEXT NOT NULL, family TEXT NOT NULL, evidence TEXT NOT NULL, cited TEXT NOT NULL,
    state TEXT NOT NULL, path TEXT NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL
);
CREATE INDEX anchors_1_by_record ON anchors_1(record);
CREATE INDEX anchors_1_by_cited ON anchors_1(cited);
CREATE INDEX anchors_1_by_path ON anchors_1(path);
CREATE INDEX anchors_1_by_state ON anchors_1(state);
CREATE TABLE watched_1(path TEXT PRIMARY KEY, signature INTEGER) WITHOUT ROWID;
CREATE TABLE marked_stale_1(record TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE overlaps_1(path TEXT NOT NULL, a TEXT NOT NULL, b TEXT NOT NULL, place TEXT NOT NULL);
CREATE INDEX overlaps_1_by_path ON overlaps_1(path);
CREATE INDEX overlaps_1_by_a ON overlaps_1(a);
CREATE INDEX overlaps_1_by_b ON overlaps_1(b);
"""
_NEIGHBOURS = 8  # Where very many memories cite the same lines, each is paired with only this many.
_Anchor = tuple[str, str, Evidence]


class Anchors:
    def __init__(self, catalog: Catalog, tree: WorkingTree) -> None:
        self._catalog, self._db, self._tree = catalog, catalog.db, tree
        self._derived = Derived(catalog.db, "anchors_1", _SCHEMA)
        self._pace = Pace()

    def catch_up(self) -> None:
        """Call it inside `Catalog.guarded`, together with what reads the tables."""
        self._derived.catch_up(self._redo)
        if self._pace.due:
            self._follow_code()

    def stale(self) -> list[str]:
        """The ids of memories whose code has changed, or that were marked stale by hand."""
        self._catalog.guarded(self._look_for_missing)
        sql = """SELECT record FROM anchors_1 WHERE state IN ('changed', 'missing', 'forbidden')
            UNION SELECT record FROM marked_stale_1"""
        return self._current(sql)

    def former_names(self, paths: Iterable[str]) -> list[str]:
        """The names under which memories cite code that is now in these files or folders."""
        sql = """SELECT DISTINCT cited FROM json_each(?) JOIN anchors_1 a
            ON a.path = value OR a.path BETWEEN value || '/' AND value || '0' WHERE cited != a.path"""
        return self._current(sql, listed(paths))

    def _current(self, sql: str, *values: str) -> list[str]:
        def read() -> list[str]:
            self.catch_up()
            return self._db.column(sql, *values)

        return self._catalog.guarded(read)

    def _redo(self, ids: list[str], changed: list[Changed]) -> None:
        self._db.rows(f"DELETE FROM marked_stale_1 WHERE record {IN_LIST}", listed(ids))
        marked = [(c.record.id,) for c in changed if c.record.status == "potentially_stale"]
        self._db.run_many("INSERT INTO marked_stale_1 VALUES (?)", marked)
        left = self._db.column(f"DELETE FROM anchors_1 WHERE record {IN_LIST} RETURNING path", listed(ids))
        live = [c for c in changed if c.record.status in ("active", "potentially_stale")]
        anchors = [(c.record.id, f"{c.record.type} {c.origin == 'user'}", e) for c in live for e in c.record.evidence]
        self._place(anchors, left)

    def _follow_code(self) -> None:
        self._pace.looked(self._db.value("SELECT count(*) FROM watched_1"), time.monotonic())
        edited, listing = self._edited(), self._tree.listing_stamp()
        unchecked = self._db.value("SELECT 1 FROM anchors_1 WHERE state = 'unchecked'")
        if not (edited or unchecked) and listing == self._db.meta("anchors_1 listing"):
            return
        with self._db.transaction():
            names = listed(self._edited())
            self._db.rows(f"DELETE FROM watched_1 WHERE path {IN_LIST}", names)
            # Code that was gone may have turned up in a new file.
            lost = ["missing", "forbidden"] if listing != self._db.meta("anchors_1 listing") else []
            states = listed([*lost, "unchecked"])
            self._place_again(f"cited {IN_LIST} OR path {IN_LIST} OR state {IN_LIST}", names, names, states)
            self._db.set_meta("anchors_1 listing", listing)

    def _look_for_missing(self) -> None:
        """Among the files that git does not know yet, which `listing_stamp` cannot see."""
        self.catch_up()
        if not self._db.value("SELECT 1 FROM anchors_1 WHERE state = 'missing'"):
            return
        if (stamp := self._tree.untracked_stamp()) != self._db.meta("anchors_1 untracked"):
            with self._db.transaction():
                self._place_again("state = 'missing'")
                self._db.set_meta("anchors_1 untracked", stamp)

    def _place_again(self, where: str, *values: str) -> None:
        rows = self._db.rows(f"DELETE FROM anchors_1 WHERE {where} RETURNING record, family, evidence, path", *values)
        self._place([(key, family, _evidence(data)) for key, family, data, _ in rows], [row[3] for row in rows])

    def _edited(self) -> list[str]:
        return [path for path, known in self._db.rows("SELECT * FROM watched_1") if self._signature(path) != known]

    def _signature(self, path: str) -> int | None:
        return None if "\0" in path else signature_of(f"{self._catalog.project.root}/{path}")

    def _place(self, anchors: list[_Anchor], left: list[str]) -> None:
        """Look these up in the working tree, and pair anew in every file that gained or lost an anchor."""
        self._watch({evidence.path for _, _, evidence in anchors})  # First, so that an edit meanwhile is not missed.
        seen = self._tree.check(evidence for _, _, evidence in anchors)
        self._watch({s.path for s in seen if s.path != s.evidence.path})
        rows = (
            (key, family, _data(evidence), evidence.path, s.state, s.path, s.start, s.end)
            for (key, family, evidence), s in zip(anchors, seen, strict=True)
        )
        self._db.run_many("INSERT INTO anchors_1 VALUES (?,?,?,?,?,?,?,?)", rows)
        paths = listed({*left, *(s.path for s in seen)})
        self._db.rows(f"DELETE FROM overlaps_1 WHERE path {IN_LIST}", paths)
        sql = f"SELECT path, family, first, last, record FROM anchors_1 WHERE path {IN_LIST} ORDER BY 1, 2, 3, 4, 5"
        self._db.run_many("INSERT INTO overlaps_1 VALUES (?,?,?,?)", list(_overlaps(self._db.rows(sql, paths))))

    def _watch(self, paths: set[str]) -> None:
        self._db.run_many("INSERT OR IGNORE INTO watched_1 VALUES (?,?)", [(p, self._signature(p)) for p in paths])


def _overlaps(rows: list[Any]) -> Iterator[tuple[str, str, str, str]]:
    for (path, _), group in groupby(rows, key=lambda row: row[:2]):
        ranges = [row[2:] for row in group]
        for at, (_, end, one) in enumerate(ranges, 1):
            for start, other_end, other in ranges[at : at + _NEIGHBOURS]:
                if start <= end and one != other:
                    last = min(end, other_end)
                    place = f"{path}:{start}-{last}" if last > start else f"{path}:{start}"
                    yield path, min(one, other), max(one, other), place


def _data(e: Evidence) -> str:
    return json.dumps([e.path, e.start, e.end, e.hash, e.kind, e.commit, None, e.extra])


def _evidence(data: str) -> Evidence:
    return Evidence(*json.loads(data))
