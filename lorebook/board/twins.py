"""Twins: one task of a plan, twice on a board. Ingesting a plan on two branches and merging them makes these."""

from dataclasses import replace

from lorebook.board.edits import with_needs
from lorebook.board.moves import Mover
from lorebook.board.task import Task
from lorebook.board.view import View
from lorebook.index.catalog import Catalog
from lorebook.store.history import Event
from lorebook.store.record import Record
from lorebook.text.display import counted

_FURTHEST = ("done", "review", "in_progress", "blocked", "pending")


def fold_twins(catalog: Catalog) -> list[str]:
    """Keep the twin that got furthest, cancel those that were not begun, and say so. Call it after a refresh."""
    view = View(catalog)
    if not _keepers(view):
        return []
    with catalog.change() as change:
        view = View(catalog)
        keepers, mover = _keepers(view), Mover(catalog.project, change)
        twins = view.load(keepers)
        for task in {other.id: other for twin in twins for other in view.dependents(twin)}.values():
            if task.id not in keepers:
                needs = (keepers[need.id].id if need.id in keepers else need.id for need in task.needs)
                record = with_needs(task.stored.record, (key for key in needs if key != task.id))
                change.update(task.stored, record, Event("update", reason="a dependency was a duplicate"))
        for twin in twins:
            mover.move(twin, "cancel", f"a duplicate of {keepers[twin.id].record.short_id}", edited=_unplanned(twin))
    return [f"A merge doubled a plan's tasks, so {counted(len(twins), 'duplicate was', 'duplicates were')} cancelled."]


def _keepers(view: View) -> dict[str, Task]:
    """For each twin that can go, the one that stays."""
    keepers: dict[str, Task] = {}
    for ids in view.index.twins():
        alive = [task for task in view.load(ids) if task.status in _FURTHEST]
        alive.sort(key=lambda task: (_FURTHEST.index(task.status), task.record.created, task.id))
        keepers |= {task.id: alive[0] for task in alive[1:] if task.status == "pending"}
    return keepers


def _unplanned(task: Task) -> Record:
    record = task.stored.record
    return replace(record, metadata={key: value for key, value in record.metadata.items() if key != "plan"})
