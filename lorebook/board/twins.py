"""Twins: one task of a plan, twice on a board. Ingesting a plan on two branches and merging them makes these."""

from dataclasses import replace

from lorebook.board.edits import with_needs
from lorebook.board.moves import Mover
from lorebook.board.state import DUPLICATE, View
from lorebook.board.task import Task
from lorebook.catalog import Catalog
from lorebook.model.record import Record, short_id
from lorebook.store.history import Event
from lorebook.text.display import counted


def fold_twins(catalog: Catalog) -> list[str]:
    """Write down what the board already shows: spare twins are cancelled, and their dependents move over.

    Call it after a refresh. It returns what the caller must be told.
    """
    if not _spare(catalog)[0]:
        return []
    with catalog.change() as change:
        twins, keepers = _spare(catalog)
        view, mover = View(catalog, with_twins=True), Mover(catalog.project, change)
        for task in {other.id: other for twin in twins for other in view.dependents(twin)}.values():
            if task.id not in keepers:
                needs = (keepers.get(need.id, need.id) for need in task.needs)
                record = with_needs(task.stored.record, (key for key in needs if key != task.id))
                change.update(task.stored, record, Event("update", reason="a dependency was a duplicate"))
        for twin in twins:
            mover.move(twin, "cancel", DUPLICATE + short_id(keepers[twin.id]), edited=_unplanned(twin))
    return [f"A merge doubled a plan's tasks, so {counted(len(twins), 'duplicate was', 'duplicates were')} cancelled."]


def _spare(catalog: Catalog) -> tuple[list[Task], dict[str, str]]:
    """The twins that are still to be cancelled, and the keeper of each."""
    keepers = View(catalog).keepers()
    twins = View(catalog, with_twins=True).load(keepers) if keepers else []
    return [task for task in twins if task.status == "pending"], keepers


def _unplanned(task: Task) -> Record:
    record = task.stored.record
    return replace(record, metadata={key: value for key, value in record.metadata.items() if key != "plan"})
