"""Looking tasks up without reading their whole records."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from lorebook.index.catalog import Catalog
from lorebook.index.database import IN_LIST, listed
from lorebook.index.schema import TASK_ORDER
from lorebook.store.record import TASK_STATUSES


class TaskRow(NamedTuple):
    id: str
    handle: str
    board: str
    status: str
    """As the file has it."""
    updated: float


_ROW = "id, handle, board, status, updated"
_HERE = "(?1 = '' OR board = ?1) AND (origin != 'user' OR ?2)"
# A plan's `digests` start with that of the title, and end with that of the heading above the task.
_TWINS = """SELECT json_group_array(id) FROM (SELECT id, board, data -> '$.metadata.plan' AS plan FROM records
        WHERE kind = 'task' AND status NOT IN ('cancelled', 'deleted') AND (origin != 'user' OR ?))
    WHERE plan ->> 'file' != 'text:' AND plan ->> 'left' IS NULL
    GROUP BY board, plan ->> 'file', plan ->> 'label', plan ->> 'repeat', plan ->> 'under',
        substr(plan ->> 'digests', 1, 8), substr(plan ->> 'digests', -8) HAVING count(*) > 1"""


class TaskIndex:
    """A board of "" stands for all. The user store's tasks are listed only where it is the store in use."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._user = catalog, catalog.project.is_user_store

    def _query(self, sql: str, *values: Any) -> list[Any]:
        return self._catalog.guarded(lambda: self._catalog.db.rows(sql, *values))

    def _rows(self, where: str, *values: Any) -> list[TaskRow]:
        return list(map(TaskRow._make, self._query(f"SELECT {_ROW} FROM records WHERE {where}", *values)))

    def with_ids(self, ids: Iterable[str], statuses: Sequence[str] = TASK_STATUSES) -> list[TaskRow]:
        return self._rows(f"id {IN_LIST} AND +kind = 'task' AND +status {IN_LIST}", listed(ids), listed(statuses))

    def named(self, name: str) -> list[TaskRow]:
        """The tasks with this handle, or else those whose ids start so."""
        by_handle = self._rows("handle = ? AND handle != '' AND +kind = 'task'", name)
        return by_handle or self._rows("id BETWEEN ?1 AND ?1 || '~' AND +kind = 'task' LIMIT 2", name)

    def on(
        self, board: str, statuses: Sequence[str], types: Sequence[str] = (), tags: Sequence[str] = ()
    ) -> list[TaskRow]:
        where = f"""{_HERE} AND kind = 'task' AND status {IN_LIST} AND (? OR type {IN_LIST})
            AND (? OR EXISTS (SELECT 1 FROM json_each(data, '$.tags') WHERE value {IN_LIST}))"""
        return self._rows(where, board, self._user, listed(statuses), not types, listed(types), not tags, listed(tags))

    def pending(self, board: str, also: Iterable[str], limit: int, offset: int) -> list[TaskRow]:
        """Tasks whose files say `pending`, and those in `also`, in the order in which they are handed out."""
        pending = "kind = 'task' AND status = 'pending'"
        if also := list(also):
            where = f"{_HERE} AND ({pending} OR id {IN_LIST}) ORDER BY {TASK_ORDER} LIMIT ? OFFSET ?"
            return self._rows(where, board, self._user, listed(also), limit, offset)
        sql = f"""SELECT {_ROW} FROM records INDEXED BY pending_tasks WHERE {_HERE} AND {pending}
            ORDER BY {TASK_ORDER} LIMIT ? OFFSET ?"""
        return list(map(TaskRow._make, self._query(sql, board, self._user, limit, offset)))

    def counts(self, board: str) -> list[tuple[str, str, int]]:
        """Boards, the statuses in their files, and how many have each."""
        sql = f"SELECT board, status, count(*) FROM records WHERE {_HERE} AND kind = 'task' GROUP BY board, status"
        return self._query(sql, board, self._user)

    def summary(self, status: str) -> tuple[int, int]:
        """How many files have the status, and a number that changes along with their histories."""
        sql = "SELECT count(*), sum(CAST(updated * 1e6 AS INTEGER) % 1000000007) FROM records WHERE kind = 'task'"
        [(count, total)] = self._query(f"{sql} AND status = ?", status)
        return count, total or 0

    def has_board(self, board: str) -> bool:
        sql = "SELECT 1 FROM records WHERE kind = 'task' AND board = ? AND (origin != 'user' OR ?) LIMIT 1"
        return bool(self._query(sql, board, self._user))

    def latest(self, board: str, limit: int) -> list[TaskRow]:
        """Those that last changed, leaving out tasks to which nothing has happened yet."""
        where = f"{_HERE} AND +kind = 'task' AND updated > created"
        return self._rows(f"{where} ORDER BY updated DESC LIMIT ?", board, self._user, limit)

    def twins(self) -> list[list[str]]:
        """Groups of tasks that came from one line of a plan. After finding none, it waits for the count to change."""
        db = self._catalog.db
        [(count,)] = self._query("SELECT count(*) FROM records WHERE kind = 'task' AND status != 'cancelled'")
        if self._catalog.guarded(lambda: db.meta("tasks without twins")) == str(count):
            return []
        groups = [json.loads(ids) for (ids,) in self._query(_TWINS, self._user)]
        self._catalog.guarded(lambda: db.set_meta_if_free("tasks without twins", "" if groups else str(count)))
        return groups

    def needs(self, ids: Iterable[str]) -> dict[str, list[str]]:
        """Each task's dependencies, as its file names them."""
        rows = self._query(f"SELECT id, data -> '$.links' FROM records WHERE id {IN_LIST}", listed(ids))
        return {
            key: [link["depends_on"] for link in json.loads(links or "[]") if "depends_on" in link]
            for key, links in rows
        }

    def naming(self, names: Iterable[str]) -> list[TaskRow]:
        """The tasks with a dependency that is written as one of the names."""
        linking = f"SELECT e.key FROM links l JOIN entries e ON e.id = l.entry WHERE l.target {IN_LIST}"
        return self._rows(f"id IN ({linking} AND l.kind = 'depends_on') AND +kind = 'task'", listed(names))
