"""What finds duplicates and conflicts without comparing every memory with every other.

A memory's claims are filed in buckets, and only claims that share a bucket are compared. A bucket's pairs depend
on its members alone, so the order in which memories arrive decides nothing.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from lorebook.index.database import IN_LIST, Database, listed
from lorebook.index.derived import Changed, Derived

_SCHEMA = """
CREATE TABLE profiles_1(
    record TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, wording TEXT NOT NULL, literals TEXT NOT NULL,
    exclusive INTEGER NOT NULL, title TEXT NOT NULL, backwards TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX profiles_1_by_fingerprint ON profiles_1(fingerprint);
CREATE INDEX profiles_1_by_title ON profiles_1(title);
CREATE INDEX profiles_1_by_backwards ON profiles_1(backwards);
CREATE TABLE claims_1(id INTEGER PRIMARY KEY, record TEXT NOT NULL, buckets TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX claims_1_by_record ON claims_1(record);
CREATE TABLE buckets_1(bucket INTEGER, claim INTEGER, PRIMARY KEY(bucket, claim)) WITHOUT ROWID;
CREATE TABLE pairs_1(bucket INTEGER NOT NULL, a TEXT NOT NULL, b TEXT NOT NULL, rule TEXT NOT NULL, why TEXT NOT NULL);
CREATE INDEX pairs_1_by_bucket ON pairs_1(bucket);
CREATE INDEX pairs_1_by_a ON pairs_1(a);
CREATE INDEX pairs_1_by_b ON pairs_1(b);
-- `kept` is the wording of both memories when both were kept.
CREATE TABLE resolutions_1(a TEXT, b TEXT, kept TEXT, event TEXT NOT NULL, PRIMARY KEY(a, b)) WITHOUT ROWID;
"""
_RANKS = {"evidence": 0, "title": 1}


class Pair(NamedTuple):
    a: str
    b: str
    """The greater id."""
    rule: str
    condition: str


class Profile(NamedTuple):
    record: str
    fingerprint: str
    wording: str
    literals: str
    exclusive: bool
    title: str


Filed = tuple[str, list[int], str]
"""A claim: its memory's id, its buckets and its data."""


class Pairs:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._derived = Derived(db, "pairs_1", _SCHEMA)

    def catch_up(self, redo: Callable[[list[str], list[Changed]], None]) -> None:
        """`redo` writes through the four methods that follow."""
        self._derived.catch_up(redo)

    def refile(self, ids: list[str], profiles: Iterable[Profile], claims: Iterable[Filed]) -> set[int]:
        """Replace what is filed for these memories. Returns the buckets that changed."""
        db, keys = self._db, listed(ids)
        db.rows(f"DELETE FROM profiles_1 WHERE record {IN_LIST}", keys)
        db.run_many("INSERT INTO profiles_1 VALUES (?,?,?,?,?,?,?)", [(*p, p.title[::-1]) for p in profiles])
        old = db.rows(f"DELETE FROM claims_1 WHERE record {IN_LIST} RETURNING id, buckets", keys)
        gone = [(bucket, claim) for claim, buckets in old for bucket in json.loads(buckets)]
        db.run_many("DELETE FROM buckets_1 WHERE bucket = ? AND claim = ?", gone)
        new = list(enumerate(claims, (db.value("SELECT max(id) FROM claims_1") or 0) + 1))
        db.run_many("INSERT INTO claims_1 VALUES (?,?,?,?)", [(n, key, listed(b), data) for n, (key, b, data) in new])
        added = sorted((bucket, number) for number, (_, buckets, _) in new for bucket in buckets)
        db.run_many("INSERT OR IGNORE INTO buckets_1 VALUES (?,?)", added)
        return {bucket for bucket, _ in (*gone, *added)}

    def members(self, buckets: Iterable[int], most: int) -> list[tuple[int, str, str]]:
        """The bucket, memory and data of each claim in those of the buckets that hold from two to `most`."""
        sql = """SELECT value, record, data FROM json_each(?1)
            CROSS JOIN buckets_1 ON bucket = value CROSS JOIN claims_1 c ON c.id = claim
            WHERE (SELECT count(*) FROM (SELECT 1 FROM buckets_1 WHERE bucket = value LIMIT ?2 + 1)) BETWEEN 2 AND ?2"""
        return sorted(self._db.rows(sql, listed(sorted(buckets)), most))

    def replace_pairs(self, buckets: Iterable[int], pairs: Iterable[tuple[int, str, str, str, str]]) -> None:
        self._db.rows(f"DELETE FROM pairs_1 WHERE bucket {IN_LIST}", listed(buckets))
        self._db.run_many("INSERT INTO pairs_1 VALUES (?,?,?,?,?)", list(pairs))

    def note_resolutions(self, ids: list[str], rows: Iterable[tuple[str, str, str | None, str]]) -> None:
        self._db.rows(f"DELETE FROM resolutions_1 WHERE a {IN_LIST}", listed(ids))
        self._db.run_many("INSERT INTO resolutions_1 VALUES (?,?,?,?)", list(rows))

    def open(self, about: Sequence[str] | None) -> list[Pair]:
        """One pair for any two memories that conflict and were not both kept. `Anchors` must have caught up."""
        among = "" if about is None else f"WHERE a {IN_LIST} OR b {IN_LIST}".replace("?", "?1")
        sql = f"""SELECT a, b, rule, why FROM (
                SELECT a, b, 'evidence' AS rule, 'both cite ' || place AS why FROM overlaps_1 {among}
                UNION SELECT a, b, rule, why FROM pairs_1 {among}) p
            CROSS JOIN profiles_1 x ON x.record = a CROSS JOIN profiles_1 y ON y.record = b
            WHERE (x.wording, x.literals) != (y.wording, y.literals)
            AND (x.exclusive OR rule != 'evidence') AND NOT EXISTS (
                SELECT 1 FROM resolutions_1 r WHERE r.a = p.a AND r.b = p.b AND kept = x.wording || y.wording)"""
        rows = self._db.rows(sql, *(() if about is None else (listed(about),)))
        first: dict[tuple[str, str], Pair] = {}
        for row in sorted(rows, key=lambda row: (_RANKS.get(row[2], len(_RANKS)), row)):
            first.setdefault(row[:2], Pair(*row))
        return list(first.values())

    def resolutions(self) -> list[tuple[tuple[str, str], dict[str, Any]]]:
        return [((a, b), json.loads(event)) for a, b, event in self._db.rows("SELECT a, b, event FROM resolutions_1")]

    def with_fingerprint(self, fingerprint: str) -> list[str]:
        return self._db.column("SELECT record FROM profiles_1 WHERE fingerprint = ?", fingerprint)

    def titles_near(self, title: str, each_way: int) -> dict[str, str]:
        """The titles that sort next to this one, read forwards or backwards: a small edit leaves one end intact."""
        parts = (
            f"SELECT * FROM (SELECT record, title FROM profiles_1 WHERE {column} {side} {value} "
            f"ORDER BY {column} {order} LIMIT ?3)"
            for column, value in (("title", "?1"), ("backwards", "?2"))
            for side, order in ((">=", "ASC"), ("<", "DESC"))
        )
        return dict(self._db.rows(" UNION ".join(parts), title, title[::-1], each_way))
