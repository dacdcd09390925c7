"""What finds duplicates and conflicts without comparing every memory with every other.

A memory's claims are filed in buckets, and only claims that share a bucket are compared. A bucket's pairs depend
on its members alone, so the order in which memories arrive decides nothing.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from lorebook.index.interface import Changed, Filed, Pair, Pairs, Profile
from lorebook.index.sqlite.anchors import SqliteAnchors
from lorebook.index.sqlite.database import IN_LIST, guarded, listed
from lorebook.index.sqlite.index import SqliteIndex
from lorebook.index.sqlite.rows import follow_queue

T = TypeVar("T")
_RANKS = {"evidence": 0, "title": 1}


class SqlitePairs:
    def __init__(self, index: SqliteIndex, anchors: SqliteAnchors) -> None:
        self.guard, self._db, self._index, self._anchors = index.guard, index.db, index, anchors
        self._all_open: tuple[object, list[Pair]] = (None, [])

    @guarded
    def read(self, redo: Callable[[list[str], list[Changed]], None], question: Callable[[Pairs], T]) -> T:
        follow_queue(self._db, "pairs", redo)
        return question(self)

    def refile(self, ids: list[str], profiles: Iterable[Profile], claims: Iterable[Filed]) -> set[int]:
        db, keys = self._db, listed(ids)
        db.rows(f"DELETE FROM profiles WHERE record {IN_LIST}", keys)
        db.run_many("INSERT INTO profiles VALUES (?,?,?,?,?,?,?)", [(*p, p.title[::-1]) for p in profiles])
        old = db.rows(f"DELETE FROM claims WHERE record {IN_LIST} RETURNING id, buckets", keys)
        gone = [(bucket, claim) for claim, buckets in old for bucket in json.loads(buckets)]
        db.run_many("DELETE FROM buckets WHERE bucket = ? AND claim = ?", gone)
        new = list(enumerate(claims, (db.value("SELECT max(id) FROM claims") or 0) + 1))
        db.run_many("INSERT INTO claims VALUES (?,?,?,?)", [(n, key, listed(b), data) for n, (key, b, data) in new])
        added = sorted((bucket, number) for number, (_, buckets, _) in new for bucket in buckets)
        db.run_many("INSERT OR IGNORE INTO buckets VALUES (?,?)", added)
        return {bucket for bucket, _ in (*gone, *added)}

    def members(self, buckets: Iterable[int], most: int) -> list[tuple[int, str, str]]:
        sql = """SELECT value, record, data FROM json_each(?1)
            CROSS JOIN buckets ON bucket = value CROSS JOIN claims c ON c.id = claim
            WHERE (SELECT count(*) FROM (SELECT 1 FROM buckets WHERE bucket = value LIMIT ?2 + 1)) BETWEEN 2 AND ?2"""
        return sorted(self._db.rows(sql, listed(sorted(buckets)), most))

    def replace_pairs(self, buckets: Iterable[int], pairs: Iterable[tuple[int, str, str, str, str]]) -> None:
        self._db.rows(f"DELETE FROM pairs WHERE bucket {IN_LIST}", listed(buckets))
        self._db.run_many("INSERT INTO pairs VALUES (?,?,?,?,?)", list(pairs))

    def note_resolutions(self, ids: list[str], rows: Iterable[tuple[str, str, str | None, str]]) -> None:
        self._db.rows(f"DELETE FROM resolutions WHERE a {IN_LIST}", listed(ids))
        self._db.run_many("INSERT INTO resolutions VALUES (?,?,?,?)", list(rows))

    def open(self, about: Sequence[str] | None) -> list[Pair]:
        self._anchors.catch_up()
        if about is not None:
            return self._open(about)
        if self._all_open[0] != (version := self._index.version()):
            self._all_open = (version, self._open(None))
        return self._all_open[1]

    def _open(self, about: Sequence[str] | None) -> list[Pair]:
        among = "" if about is None else f"WHERE a {IN_LIST} OR b {IN_LIST}".replace("?", "?1")
        sql = f"""SELECT a, b, rule, why FROM (
                SELECT a, b, 'evidence' AS rule, 'both cite ' || place AS why FROM overlaps {among}
                UNION SELECT a, b, rule, why FROM pairs {among}) p
            CROSS JOIN profiles x ON x.record = a CROSS JOIN profiles y ON y.record = b
            WHERE (x.wording, x.literals) != (y.wording, y.literals)
            AND (x.exclusive OR rule != 'evidence') AND NOT EXISTS (
                SELECT 1 FROM resolutions r WHERE r.a = p.a AND r.b = p.b AND kept = x.wording || y.wording)"""
        rows = self._db.rows(sql, *(() if about is None else (listed(about),)))
        first: dict[tuple[str, str], Pair] = {}
        for row in sorted(rows, key=lambda row: (_RANKS.get(row[2], len(_RANKS)), row)):
            first.setdefault(row[:2], Pair(*row))
        return list(first.values())

    def resolutions(self) -> list[tuple[tuple[str, str], dict[str, Any]]]:
        return [((a, b), json.loads(event)) for a, b, event in self._db.rows("SELECT a, b, event FROM resolutions")]

    def with_fingerprint(self, fingerprint: str) -> list[str]:
        return self._db.column("SELECT record FROM profiles WHERE fingerprint = ?", fingerprint)

    def with_twins(self) -> list[str]:
        shared = "SELECT fingerprint FROM profiles GROUP BY fingerprint HAVING count(*) > 1"
        return self._db.column(f"SELECT record FROM profiles WHERE fingerprint IN ({shared})")

    def titles_near(self, title: str, each_way: int) -> dict[str, str]:
        parts = (
            f"SELECT * FROM (SELECT record, title FROM profiles WHERE {column} {side} {value} "
            f"ORDER BY {column} {order} LIMIT ?3)"
            for column, value in (("title", "?1"), ("backwards", "?2"))
            for side, order in ((">=", "ASC"), ("<", "DESC"))
        )
        return dict(self._db.rows(" UNION ".join(parts), title, title[::-1], each_way))
