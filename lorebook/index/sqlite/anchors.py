"""Where the evidence of every memory is today, kept so that only code that has changed is read again."""

import json
import time
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from lorebook.index.interface import Changed
from lorebook.index.sqlite.database import IN_LIST, guarded, listed
from lorebook.index.sqlite.index import SqliteIndex
from lorebook.index.sqlite.rows import follow_queue
from lorebook.model.record import LIVE, Evidence
from lorebook.store.evidence import STALE_STATES, WorkingTree, whole_files
from lorebook.store.files import Pace, signature_of

_NEIGHBOURS = 8  # Where very many memories cite the same lines, each is paired with only this many.
_Anchor = tuple[str, str, Evidence]


class SqliteAnchors:
    def __init__(self, index: SqliteIndex, tree: WorkingTree) -> None:
        self.guard, self._db, self._tree = index.guard, index.db, tree
        self._pace = Pace()

    @guarded
    def catch_up(self) -> None:
        follow_queue(self._db, "anchors", self._redo)
        if self._pace.due:
            self._follow_code()

    @guarded
    def stale(self) -> list[str]:
        self.catch_up()
        self._look_for_missing()
        sql = f"SELECT record FROM anchors WHERE state {IN_LIST} UNION SELECT record FROM marked_stale"
        return self._db.column(sql, listed(STALE_STATES))

    @guarded
    def former_names(self, paths: Iterable[str]) -> list[str]:
        self.catch_up()
        sql = """SELECT DISTINCT cited FROM json_each(?) JOIN anchors a
            ON a.path = value OR a.path BETWEEN value || '/' AND value || '0' WHERE cited != a.path"""
        return self._db.column(sql, listed(paths))

    def _redo(self, ids: list[str], changed: list[Changed]) -> None:
        self._db.rows(f"DELETE FROM marked_stale WHERE record {IN_LIST}", listed(ids))
        marked = [(c.record.id,) for c in changed if c.record.current_status == "potentially_stale"]
        self._db.run_many("INSERT INTO marked_stale VALUES (?)", marked)
        left = self._db.column(f"DELETE FROM anchors WHERE record {IN_LIST} RETURNING path", listed(ids))
        live = [c for c in changed if c.record.current_status in LIVE]
        cited = ((c, evidence) for c in live for evidence in (*c.record.evidence, *whole_files(c.record)))
        anchors = [(c.record.id, f"{c.record.type} {c.origin == 'user'}", evidence) for c, evidence in cited]
        self._place(anchors, left)

    def _follow_code(self) -> None:
        self._pace.looked(self._db.value("SELECT count(*) FROM watched"), time.monotonic())
        edited, listing = self._edited(), self._tree.listing_stamp()
        unchecked = self._db.value("SELECT 1 FROM anchors WHERE state = 'unchecked'")
        if not (edited or unchecked) and listing == self._db.meta("anchors listing"):
            return
        with self._db.transaction():
            names = listed(self._edited())
            self._db.rows(f"DELETE FROM watched WHERE path {IN_LIST}", names)
            # Code that was gone may have turned up in a new file.
            lost = ["missing", "forbidden"] if listing != self._db.meta("anchors listing") else []
            states = listed([*lost, "unchecked"])
            self._place_again(f"cited {IN_LIST} OR path {IN_LIST} OR state {IN_LIST}", names, names, states)
            self._db.set_meta("anchors listing", listing)

    def _look_for_missing(self) -> None:
        """Among the files that git does not know yet, which `listing_stamp` cannot see."""
        if not self._db.value("SELECT 1 FROM anchors WHERE state = 'missing'"):
            return
        if (stamp := self._tree.untracked_stamp()) != self._db.meta("anchors untracked"):
            with self._db.transaction():
                self._place_again("state = 'missing'")
                self._db.set_meta("anchors untracked", stamp)

    def _place_again(self, where: str, *values: str) -> None:
        rows = self._db.rows(f"DELETE FROM anchors WHERE {where} RETURNING record, family, evidence, path", *values)
        self._place([(key, family, _evidence(data)) for key, family, data, _ in rows], [row[3] for row in rows])

    def _edited(self) -> list[str]:
        return [path for path, known in self._db.rows("SELECT * FROM watched") if self._signature(path) != known]

    def _signature(self, path: str) -> int | None:
        return None if "\0" in path else signature_of(f"{self._tree.root}/{path}")

    def _place(self, anchors: list[_Anchor], left: list[str]) -> None:
        """Look these up in the working tree, and pair anew in every file that gained or lost an anchor."""
        self._watch({evidence.path for _, _, evidence in anchors})  # First, so that an edit meanwhile is not missed.
        seen = self._tree.check(evidence for _, _, evidence in anchors)
        self._watch({s.path for s in seen if s.path != s.evidence.path})
        rows = (
            (key, family, _data(evidence), evidence.path, s.state, s.path, s.start, s.end)
            for (key, family, evidence), s in zip(anchors, seen, strict=True)
        )
        self._db.run_many("INSERT INTO anchors VALUES (?,?,?,?,?,?,?,?)", rows)
        paths = listed({*left, *(s.path for s in seen)})
        self._db.rows(f"DELETE FROM overlaps WHERE path {IN_LIST}", paths)
        sql = f"""SELECT path, family, first, last, record FROM anchors WHERE path {IN_LIST} AND first > 0
            ORDER BY 1, 2, 3, 4, 5"""
        self._db.run_many("INSERT INTO overlaps VALUES (?,?,?,?)", list(_overlaps(self._db.rows(sql, paths))))

    def _watch(self, paths: set[str]) -> None:
        self._db.run_many("INSERT OR IGNORE INTO watched VALUES (?,?)", [(p, self._signature(p)) for p in paths])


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
