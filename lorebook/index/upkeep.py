"""What learnings, consolidation and import ask of the index, without loading whole records."""

from collections.abc import Sequence

from lorebook.index.database import IN_LIST, Database, listed
from lorebook.index.schema import HAS_MARKUP

_LIVE = "r.kind = 'memory' AND r.status IN ('active', 'potentially_stale')"


def ids_with_twins(db: Database) -> list[str]:
    """Live memories that share their fingerprint with another. `Pairs` must have caught up."""
    shared = "SELECT fingerprint FROM profiles_1 GROUP BY fingerprint HAVING count(*) > 1"
    return db.column(f"SELECT record FROM profiles_1 WHERE fingerprint IN ({shared})")


def records_with_markup(db: Database) -> list[tuple[str, str]]:
    """The id and JSON of each record that holds something like a tag."""
    return db.rows(f"SELECT id, data FROM records INDEXED BY records_with_markup WHERE {HAS_MARKUP}")


def handles_in_use(db: Database, *, user: bool) -> set[tuple[str, str]]:
    """The board and handle of each record in the user store, or outside it."""
    return set(db.rows("SELECT board, handle FROM records WHERE handle != '' AND (origin = 'user') = ?", user))


def sharing_topics(db: Database, topics: Sequence[str], limit: int, *, user: bool) -> list[tuple[str, int]]:
    """Ids of live memories that have at least two of the topics, with how many: the most first, then the newest."""
    sql = f"""SELECT r.id, (SELECT count(*) FROM json_each(r.data, '$.topics') WHERE value {IN_LIST}) AS shared
        FROM (SELECT entry FROM topics WHERE topic {IN_LIST} GROUP BY entry HAVING count(*) >= 2) t
        CROSS JOIN entries e ON e.id = t.entry CROSS JOIN records r ON r.id = e.key
        WHERE {_LIVE} AND (r.origin = 'user') = ? AND shared >= 2 ORDER BY shared DESC, r.created DESC LIMIT ?"""
    return db.rows(sql, listed(topics), listed(topics), user, limit)
