"""Counting the entries of topics, and the topics that they share."""

from typing import Any

from lorebook.index.database import IN_LIST, Database, listed


class TopicCounts:
    """Over records, or with `sources` over every entry."""

    def __init__(self, db: Database, *, sources: bool) -> None:
        self._db = db
        self._counted = "1" if sources else "e.kind IN ('memory', 'task')"

    def sizes(self) -> dict[str, int]:
        sql = f"SELECT topic, count(*) FROM topics JOIN entries e ON e.id = entry WHERE {self._counted} GROUP BY topic"
        return dict(self._db.rows(sql))

    def memberships(self, topics: list[str]) -> list[tuple[str, str]]:
        """For each entry of each of these topics, that topic and all the entry's own, one a line."""
        sql = f"""SELECT topic, topics FROM topics t CROSS JOIN entries e ON e.id = t.entry
            CROSS JOIN texts ON texts.entry = e.id WHERE topic {IN_LIST} AND {self._counted}"""
        return self._db.rows(sql, listed(topics))

    def members(self, topic: str, limit: int) -> list[Any]:
        """The id, type and title of its newest entries."""
        sql = f"""SELECT key, iif(e.kind = 'memory', type, e.kind), title
            FROM topics t CROSS JOIN entries e ON e.id = t.entry CROSS JOIN texts ON texts.entry = e.id
            WHERE topic = ? AND {self._counted} ORDER BY time DESC, key LIMIT ?"""
        return self._db.rows(sql, topic, min(limit, 2**31))
