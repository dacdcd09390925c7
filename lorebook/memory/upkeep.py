"""Consolidating a store, and undoing changes."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from lorebook.catalog import Selection
from lorebook.errors import InvalidInput, NotFound
from lorebook.memory.conflicts import Conflicts
from lorebook.memory.consolidation import Consolidation, merged
from lorebook.memory.rehearsal import change_or_rehearsal
from lorebook.memory.undo import TOGETHER, Reverted, is_change, revert, standing
from lorebook.memory.upkeep_report import Consolidated, Undone
from lorebook.model.filter import EVERY_STATUS
from lorebook.model.record import DEFAULT_BOARD, Link, Stored, board_name
from lorebook.store.history import Event
from lorebook.text.display import counted
from lorebook.view import Views
from lorebook.workspace import Workspace

if TYPE_CHECKING:
    from lorebook.memory.conflicts import Conflict
    from lorebook.store.changeset import Changeset


class Upkeep:
    def __init__(self, views: Views) -> None:
        workspace = Workspace(views)
        conflicts = Conflicts(views)
        self._workspace, self._catalog, self._conflicts = workspace, workspace.catalog, conflicts

    def pending(self, board: str | None = "") -> int:
        """How many changes `consolidate` would make. It loads neither the model nor records that need none."""
        self._catalog.refresh()
        plan = Consolidation(self._workspace, board or "")
        return len(plan.strips) + len(plan.merges)

    def consolidate(self, board: str | None = "", *, dry_run: bool = False) -> Consolidated:
        """Rebuild the index, strip leaked markup, merge true duplicates and list conflicts."""
        board = self._known(board) if board else ""
        if not dry_run and not self._catalog.read_only:
            self._catalog.discard()
        self._conflicts.count()  # Catches up before the lock is taken.
        with change_or_rehearsal(self._catalog, dry_run=dry_run) as change:
            plan = Consolidation(self._workspace, board)
            _apply(plan, change)
        gone = {merge.duplicate.record.id for merge in plan.merges}
        conflicts = [conflict for conflict in self._conflicts.open() if _remains(conflict, gone, board)]
        problems = [str(problem) for problem in self._catalog.problems() if problem.is_record]
        return Consolidated(dry_run, plan.strips, plan.merges, conflicts, problems, change.warnings)

    def undo(self, name: str, number: int | None = None, *, reason: str = "", dry_run: bool = False) -> Undone:
        """Take back a record's last change, or the one with this number in its history, counted from 1.

        Undoing again goes further back. Undoing a creation deletes the memory, and naming an undo redoes the change.
        """
        with change_or_rehearsal(self._catalog, dry_run=dry_run) as change:
            board, _, handle = name.rpartition("/")
            stored = self._catalog.get(handle, board=board_name(board) if board else None)
            event = self._last_change(stored) if number is None else self._numbered_change(stored, number)
            if event.action != "resolve":
                reverted = revert(self._catalog, change, stored, event, reason)
                return Undone(dry_run, reverted, change.warnings)
        conflict = str(event.data.get("conflict"))
        found = self._conflicts.get(conflict) if dry_run else self._conflicts.reopen(conflict, reason)
        sides = self._catalog.by_id([found.newer.record.id, found.older.record.id]).values()
        return Undone(dry_run, [Reverted(side, event) for side in sides], found.warnings)

    def _last_change(self, stored: Stored) -> Event:
        events = standing(self._catalog.history(stored))
        # Imported history does not say what changed. Deleting the record is not what its user would mean.
        imported = any(event.action in ("update", "delete", "link") and not event.changes for event in events)
        for event in reversed(events):
            if event.action == "resolve":
                if self._still_resolves(event):
                    return event
            elif is_change(event) and event.action != "undo" and not (imported and event.action == "create"):
                return event
        raise InvalidInput(f"the history of {stored.record.short_id} holds no change that is left to undo")

    def _numbered_change(self, stored: Stored, number: int) -> Event:
        history, name = self._catalog.history(stored), stored.record.short_id
        if not 1 <= number <= len(history):
            raise NotFound(f"{name} has {counted(len(history), 'event')}, so no number {number}; see `history {name}`")
        if not is_change(event := history[number - 1]):
            raise InvalidInput(f"event {number} of {name} ({event.action}) changed no field, so it cannot be undone")
        if event not in standing(history) or (event.action == "resolve" and not self._still_resolves(event)):
            raise InvalidInput(f"event {number} of {name} ({event.action}) is already undone")
        return event

    def _still_resolves(self, event: Event) -> bool:
        """The conflict may have been reopened since, and resolved again in another way."""
        resolved = {c.id: c.resolution.at for c in self._conflicts.resolved() if c.resolution}
        return resolved.get(str(event.data.get("conflict"))) == event.at

    def _known(self, name: str) -> str:
        self._catalog.refresh()
        board, store = board_name(name), self._catalog.project.store
        in_use = self._catalog.count(Selection(boards=[board], statuses=EVERY_STATUS))[0][0]
        if not (in_use or board == DEFAULT_BOARD or (store / "boards" / board).is_dir()):
            raise NotFound(f"there is no board {board!r}; leave it out to consolidate the whole store")
        return board


def _apply(plan: Consolidation, change: Changeset) -> None:
    latest: dict[str, Stored] = {}
    for strip in plan.strips:
        event = Event("strip", "Tool-call markup had leaked into the text.")
        latest[strip.clean.id] = change.update(strip.stored, strip.clean, event)
    for merge in plan.merges:
        duplicate, keeper = (latest.get(stored.record.id, stored) for stored in (merge.duplicate, merge.into))
        old, kept = duplicate.record, keeper.record
        retired = replace(old, status="superseded", links=(*old.links, Link(kept.id, "superseded_by")))
        event = Event("merge", f"A duplicate of {kept.short_id}.", data={TOGETHER: [kept.id]})
        change.update(duplicate, retired, event)
        if (richer := change.cleaned(merged(kept, old))) != kept:
            event = Event("absorb", f"Took over from its duplicate {old.short_id}.", data={TOGETHER: [old.id]})
            latest[kept.id] = change.update(keeper, richer, event)


def _remains(conflict: Conflict, merged_away: set[str], board: str) -> bool:
    sides = (conflict.newer.record, conflict.older.record)
    return any(board in ("", side.board) for side in sides) and not any(side.id in merged_away for side in sides)
