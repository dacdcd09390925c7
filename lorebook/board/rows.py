"""Looking tasks up in the index without reading their whole records."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from heapq import merge
from itertools import islice
from typing import Any

from lorebook.index.interface import Summary
from lorebook.model.filter import Filter
from lorebook.model.record import TASK_STATUSES
from lorebook.view import View

TaskRow = Summary
"""Its status is the one that the file has."""
_NO_TWINS = "tasks without twins"


class TaskIndex:
    """A board of "" stands for all. The user store's tasks are listed only where it is the store in use."""

    def __init__(self, view: View) -> None:
        self._index = view.index
        self._origins = () if view.project.is_user_store else ("project", "worktree")

    def _here(self, board: str, statuses: Collection[str] = TASK_STATUSES, **more: Any) -> Filter:
        return Filter(kinds=["task"], boards=[board] if board else [], origins=self._origins, statuses=statuses, **more)

    def _anywhere(
        self, statuses: Collection[str] = TASK_STATUSES, limit: int | None = None, **more: Any
    ) -> list[TaskRow]:
        return self._index.summaries(Filter(kinds=["task"], statuses=statuses, **more), limit=limit)

    def with_ids(self, ids: Iterable[str], statuses: Collection[str] = TASK_STATUSES) -> list[TaskRow]:
        return self._anywhere(statuses, ids=ids) if (ids := list(ids)) else []

    def named(self, name: str) -> list[TaskRow]:
        """The tasks with this handle, or else those whose ids start so."""
        return (self._anywhere(handle=name) or self._anywhere(id_prefix=name, limit=2)) if name else []

    def on(
        self, board: str, statuses: Collection[str], types: Collection[str] = (), tags: Collection[str] = ()
    ) -> list[TaskRow]:
        return self._index.summaries(self._here(board, statuses, types=types, tags=tags))

    def pending(self, board: str, also: Collection[str], limit: int, offset: int) -> list[TaskRow]:
        """Tasks whose files say `pending`, and those in `also`, in the order in which they are handed out."""
        rows = self._index.summaries(self._here(board, ["pending"]), "turn", offset + limit)
        others = self._index.summaries(self._here(board, ids=also), "turn") if also else []
        return list(islice(merge(rows, others, key=lambda row: (row.turn, row.id)), offset, offset + limit))

    def counts(self, board: str) -> list[tuple[Any, ...]]:
        """Boards, the statuses in their files, and how many have each."""
        return self._index.count(self._here(board), ["board", "status"])

    def summary(self, status: str) -> tuple[int, int]:
        """How many files have the status, and a number that changes along with their histories."""
        return self._index.checksum(Filter(kinds=["task"], statuses=[status]))

    def has_board(self, board: str) -> bool:
        return bool(self._index.summaries(self._here(board), limit=1))

    def latest(self, board: str, limit: int) -> list[TaskRow]:
        """Those that last changed, leaving out tasks to which nothing has happened yet."""
        return self._index.summaries(self._here(board, edited=True), "updated", limit)

    def twins(self) -> list[list[str]]:
        """Groups of tasks that came from one line of a plan. After finding none, it waits for the count to change."""
        wanted = self._here("", set(TASK_STATUSES) - {"cancelled", "deleted"})
        if self._index.cursor(_NO_TWINS) == (count := str(self._index.count(wanted)[0][0])):
            return []
        groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for key, board, plan in self._index.metadata(wanted, "plan"):
            if isinstance(plan, dict) and plan.get("file", "text:") != "text:" and plan.get("left") is None:
                # A plan's `digests` start with that of the title, and end with that of the heading above the task.
                *place, digests = (str(plan.get(part)) for part in ("file", "label", "repeat", "under", "digests"))
                groups[board, *place, digests[:8], digests[-8:]].append(key)
        twins = [ids for ids in groups.values() if len(ids) > 1]
        self._index.set_cursor(_NO_TWINS, None if twins else count)
        return twins

    def naming(self, names: Collection[str]) -> list[TaskRow]:
        """The tasks with a dependency that is written as one of the names."""
        return [row for row in self._anywhere(linked_to=names) if not set(names).isdisjoint(written_needs(row))]


def written_needs(row: TaskRow) -> list[str]:
    """A task's dependencies, as its file names them."""
    return [link["depends_on"] for link in json.loads(row.links or "[]") if "depends_on" in link]
