"""Handing out the next task, or saying why there is none."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace

from lorebook.board.ledger import OPEN
from lorebook.board.moves import Mover, agent_name, claim_place
from lorebook.board.state import View
from lorebook.board.task import Next, Task
from lorebook.board.twins import fold_twins
from lorebook.catalog import Catalog
from lorebook.store.journal import read_stamp

_WAITING_SHOWN = 40
releases: ContextVar[list[Callable[[], None]] | None] = ContextVar("releases", default=None)
"""A server sets a list here for one call. Each claim adds its own undoing, in case the answer is never delivered."""


def hand_out(catalog: Catalog, board: str, agent: str, stamp: str, *, peek: bool) -> Next:
    """Call it after a refresh. `stamp` is the store's from before that, and shows whether others wrote since."""
    warnings = [] if peek else fold_twins(catalog)
    found = _offer(View(catalog), board, agent)
    if found.task and not (peek or found.resumed):
        found = _claim(catalog, board, agent, stamp, found)
    if not found.task:
        found = _why_none(catalog, board)
    return replace(found, warnings=(*warnings, *found.warnings))


def _offer(view: View, board: str, agent: str) -> Next:
    if name := agent_name(agent, set()):
        for task in view.load(row.id for row in view.active(board) if view.status(row) == "in_progress"):
            if task.holder == name:
                return Next(task, claimed=True, resumed=True)
    return Next(next(view.ready(board), None))


def _claim(catalog: Catalog, board: str, agent: str, stamp: str, found: Next) -> Next:
    place = claim_place(catalog.project)
    with catalog.change() as change:
        if read_stamp(catalog.project) != stamp:  # Others may have claimed meanwhile.
            found = _offer(View(catalog), board, agent)
        if found.task is None or found.resumed:
            return found
        Mover(catalog.project, change, agent).claim(found.task, place)
    task = View(catalog).get(found.task.id)
    if (undoings := releases.get()) is not None:
        undoings.append(lambda: _release(catalog, task))
    lapse = [f"{task.name} is handed out again. It was {found.task.lapse}."] if found.task.lapse else []
    return Next(task, claimed=True, warnings=(*change.warnings, *lapse))


def _release(catalog: Catalog, claimed: Task) -> None:
    with catalog.change() as change:
        for task in View(catalog).load([claimed.id]):
            if task.status == "in_progress" and task.claim == claimed.claim:
                Mover(catalog.project, change, task.holder).move(task, "release", "its agent never got the answer")


def _why_none(catalog: Catalog, board: str) -> Next:
    view = View(catalog)
    rows, cycle = view.rows(board, OPEN), []
    if rows and rows[0].status != "in_progress":  # Nothing will move by itself.
        from lorebook.board.cycles import find_cycle

        needs, names = view.graph(row.id for row in rows)
        cycle = [names[key] for key in find_cycle(needs, through=[row.id for row in rows])]
    waiting = view.load(row.id for row in rows[:_WAITING_SHOWN])
    unread = [f"Unreadable: {problem}" for problem in catalog.problems() if problem.is_record]
    return Next(None, waiting=tuple(waiting), unfinished=len(rows), cycle=tuple(cycle), warnings=tuple(unread[:3]))
