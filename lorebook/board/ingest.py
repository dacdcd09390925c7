"""Putting a plan on a board, and bringing its tasks up to date when it has been edited.

Each task keeps a digest of every field as the plan last had it. Only a field that changed in the plan is written
again, so edits on the board survive.
"""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lorebook.board.edits import refuse_cycles, with_fields, with_needs
from lorebook.board.moves import Mover, without_blanks
from lorebook.board.plans.fields import PART_OF, Planned
from lorebook.board.plans.matching import Sketch, match
from lorebook.board.plans.plan import Plan
from lorebook.board.report import bounded, some, words
from lorebook.board.task import Task, plan_source
from lorebook.board.twins import fold_twins
from lorebook.board.view import View, handle_order
from lorebook.errors import InvalidFile, InvalidInput, NotFound
from lorebook.index.catalog import Catalog
from lorebook.index.handles import next_handles
from lorebook.store.files import short_digest
from lorebook.store.history import Event
from lorebook.store.ledger import OPEN
from lorebook.store.record import TASK_STATUSES, Record, new_id
from lorebook.text.display import counted, one_line

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset

_DROPPED = "removed from its plan"
_OUTDATED = " (an earlier plan)"
_FIELDS = ("title", "notes", "files", "tags", "priority", "type", "criteria", "constraints", "needs", "done", "group")


@dataclass(frozen=True)
class Step:
    """What ingesting does with one task."""

    action: str
    """`added`, `updated` or `unchanged`. A task that left the plan is `cancelled`, or `kept` if work on it began."""
    record: Record
    before: Task | None = None
    needs: tuple[str, ...] = ()
    """Its dependencies, as the plan numbers them."""


@dataclass(frozen=True)
class Ingested:
    plan: str
    board: str
    store: str
    preview: bool
    steps: tuple[Step, ...]
    warnings: tuple[str, ...]

    def data(self) -> dict[str, Any]:
        counts = Counter(step.action for step in self.steps)
        return {
            **{key: getattr(self, key) for key in ("plan", "board", "store", "preview")},
            **{action: counts[action] for action in ("added", "updated", "unchanged", "cancelled", "kept")},
            "tasks": [_step_json(step, self.preview) for step in self.steps],
            "warnings": list(self.warnings),
        }

    def text(self) -> str:
        counts = ", ".join(f"{n:,} {action}" for action, n in Counter(step.action for step in self.steps).items())
        total = counted(sum(step.action not in ("cancelled", "kept") for step in self.steps), "task")
        place = "This is a preview; nothing was written." if self.preview else f"Stored in {self.store}."
        lines = bounded([_step_line(step) for step in self.steps if step.action != "unchanged"], 7000)
        head = f"{self.plan}: {total} on the board {self.board} ({counts}). {place}"
        return "\n".join((head, *lines, *bounded(self.warnings, 1500)))


def ingest(catalog: Catalog, plan: Plan, board: str, *, preview: bool) -> Ingested:
    warnings = list(plan.warnings)
    catalog.refresh()
    if preview:
        steps = _Comparison(catalog, plan, board).steps()
    else:
        warnings += fold_twins(catalog)
        with catalog.change() as change:
            change.masked |= plan.masked
            steps = _apply(catalog, change, board, _Comparison(catalog, plan, board))
        warnings = [*change.warnings, *warnings]
    return Ingested(plan.name, board, str(catalog.project.store), preview, tuple(steps), tuple(warnings))


class _Comparison:
    """A plan against the board as it is."""

    def __init__(self, catalog: Catalog, plan: Plan, board: str) -> None:
        self._project, self._view, self._plan, self._board = catalog.project, View(catalog), plan, board
        rows = sorted(self._view.rows(board, TASK_STATUSES), key=handle_order)
        by_plan: dict[str, list[Task]] = defaultdict(list)
        for task in self._view.load(row.id for row in rows):
            by_plan[str(plan_source(task.record).get("file", ""))].append(task)
        unplanned = {task.title: task for task in by_plan.pop("", []) if task.status not in ("deleted", "cancelled")}
        self._earlier = self._earlier_version(by_plan)
        self.outdated: list[Task] = []
        """What was finished of another plan in the same file. Its `Run the tests` is not this plan's."""
        sketches = [_sketch(task) for task in plan.tasks]
        pairs = match([_task_sketch(task) for task in self._earlier], sketches)
        done = [task for task in self._earlier if task.status == "done"]
        still_there = sum(self._earlier[at].status == "done" for at in pairs.values())
        if len(pairs) * 2 < min(len(self._earlier), len(sketches)) and still_there * 2 < len(done):
            self.outdated = done
            self._earlier = [task for task in self._earlier if task.status != "done"]
            pairs = match([_task_sketch(task) for task in self._earlier], sketches)
        # A task that was added by hand or imported under the same title is taken over.
        self._before = {
            planned: self._earlier[pairs[at]] if at in pairs else unplanned.pop(planned.title, None)
            for at, planned in enumerate(plan.tasks)
        }
        self._ids = {planned: task.id if task else new_id() for planned, task in self._before.items()}
        self._seen: Counter[tuple[str, ...]] = Counter()
        self._planned = {*self._ids.values(), *(task.id for task in self._earlier)}

    def _earlier_version(self, by_plan: dict[str, list[Task]]) -> list[Task]:
        """The tasks that this plan gave before, even if it has been moved or copied since."""
        if self._plan.name in by_plan and self._plan.name != "text:":
            return by_plan[self._plan.name]
        now = {(sketch.fingerprint, sketch.text) for sketch in map(_sketch, self._plan.tasks)}
        titles = {title for title, _ in now}
        for name, tasks in by_plan.items():
            known = [_task_sketch(task) for task in tasks if task.reason != _DROPPED]
            copied = all((sketch.fingerprint, sketch.text) in now for sketch in known)
            alike = sum(sketch.fingerprint in titles for sketch in known) * 2 > len(known)
            if alike and not name.endswith(_OUTDATED) and (copied or not os.path.lexists(self._project.root / name)):
                return tasks
        return []

    def steps(self) -> list[Step]:
        steps = [self._step(planned) for planned in self._plan.tasks]
        names = {key: _plan_name(planned) for planned, key in self._ids.items()}
        refuse_cycles(self._view, {step.record.id: step.record.linked("depends_on") for step in steps}, names)
        for task in self._earlier:
            if task.id not in names and task.status in OPEN:
                steps.append(_dropped(task))
        return steps

    def _step(self, planned: Planned) -> Step:
        before, needs = self._before[planned], [self._need(planned, need) for need in planned.needs]
        values = planned.values
        digests = _digests(values | {"needs": needs, "done": planned.done, "group": planned.groups[-1:]})
        known = _known_digests(before.record) if before else {}
        changed = {name for name in _FIELDS if known.get(name) != digests[name]}
        new = Record(id=self._ids[planned], kind="task", type="dev", title="", status="pending", board=self._board)
        start = before.stored.record if before else new
        record = with_fields(self._project, start, {k: v for k, v in values.items() if k in changed and (v or known)})
        if "needs" in changed:
            own = [need.id for need in before.needs if not known or need.id not in self._planned] if before else []
            record = with_needs(record, [*needs, *own])
        status = before.status if before else "pending"
        if before and before.reason == _DROPPED:
            status = "pending"
        if planned.done and "done" in changed and status in OPEN:
            status = "done"
        action = "added"
        if before:
            action = "unchanged" if record == start and status == before.status else "updated"
        repeat = self._seen[line := (planned.label, digests["title"], digests["group"])]  # Tells it from a twin.
        self._seen[line] += 1
        source = without_blanks(
            file=self._plan.name, label=planned.label, repeat=repeat, digests=" ".join(digests.values())
        )
        record = replace(record, status=status, metadata=record.metadata | {"plan": source})
        names = tuple(need if isinstance(need, str) else _plan_name(need) for need in planned.needs)
        return Step(action, record, before, names)

    def _need(self, planned: Planned, need: Planned | str) -> str:
        try:
            return self._view.dependency(need, self._board).id if isinstance(need, str) else self._ids[need]
        except (NotFound, InvalidInput) as error:
            raise InvalidFile(self._plan.name, f"{_plan_name(planned)} -> {need}: {error}", planned.line) from None


def _dropped(task: Task) -> Step:
    if task.status == "pending":
        return Step("cancelled", replace(task.record, status="cancelled"), task)
    return Step("kept", task.record, task)


def _apply(catalog: Catalog, change: Changeset, board: str, comparison: _Comparison) -> list[Step]:
    steps = comparison.steps()
    for old in (task.stored for task in comparison.outdated):
        source = plan_source(old.record) | {"file": f"{plan_source(old.record).get('file')}{_OUTDATED}"}
        record = replace(old.record, metadata=old.record.metadata | {"plan": source})
        change.update(old, record, Event("update", reason="another plan took its plan's place"))
    handles = iter(next_handles(catalog, change, "item", board, sum(step.before is None for step in steps)))
    mover, done = Mover(catalog.project, change), []
    for step in steps:
        task, record = step.before, step.record
        if task is None:
            events = [Event("create", message="Done: ticked in its plan" if record.status == "done" else "")]
            record = change.add(replace(record, handle=next(handles)), events).record
        elif step.action == "cancelled":
            mover.move(task, "cancel", _DROPPED)
        elif step.action != "kept" and task.status != "deleted":
            _update(change, mover, task, record)
        done.append(replace(step, record=record))
    return done


def _update(change: Changeset, mover: Mover, task: Task, record: Record) -> None:
    edited = replace(record, status=task.stored.record.status)
    if record.status != task.status and task.status == "cancelled":
        stored = mover.move(task, "reopen", "back in its plan", edited=edited)
        task, edited = replace(task, record=stored.record, stored=stored), stored.record
    if record.status != task.status:
        mover.move(task, "finish", "ticked in its plan", edited=edited)
    elif edited != task.stored.record:
        change.update(task.stored, edited, Event("update", reason="its plan changed"))


def _digest(value: object) -> str:
    return short_digest(json.dumps(value))[:8]


def _digests(values: dict[str, object]) -> dict[str, str]:
    return {name: _digest(values[name]) for name in _FIELDS}


def _known_digests(record: Record) -> dict[str, str]:
    return dict(zip(_FIELDS, str(plan_source(record).get("digests", "")).split(), strict=False))


def _sketch(planned: Planned) -> Sketch:
    text = _own_text(*(planned.values[key] for key in ("title", "notes", "criteria", "files")))
    group = _digest(planned.groups[-1:])
    return Sketch(planned.title, _digest(planned.title), planned.label, group, text, planned.done)


def _task_sketch(task: Task) -> Sketch:
    record, known = task.record, _known_digests(task.record)
    text = _own_text(record.title, record.statement, record.criteria, record.files)
    label = str(plan_source(record).get("label", ""))
    return Sketch(record.title, known.get("title", ""), label, known.get("group", ""), text, task.status == "done")


def _own_text(title: str, notes: str, criteria: Sequence[str], files: Sequence[str]) -> str:
    """What tells a task from its neighbours, beyond its title."""
    said = (line for line in notes.split("\n") if not line.startswith(PART_OF))
    return one_line(" ".join((*said, *criteria, *(path for path in files if path not in title))))


def _plan_name(planned: Planned) -> str:
    return f"Task {planned.label}" if planned.label.isdecimal() else planned.label or one_line(planned.title, 40)


def _step_json(step: Step, preview: bool) -> dict[str, Any]:
    record = step.record
    return {
        "action": step.action,
        "id": None if preview and step.before is None else record.id,
        "handle": record.handle or None,
        "label": plan_source(record).get("label"),
        "title": record.title,
        "status": record.status,
        "notes": record.statement,
        **{key: list(getattr(record, key)) for key in ("criteria", "constraints", "files", "tags")},
        "dependsOn": list(step.needs),
    }


def _step_line(step: Step) -> str:
    record, before = step.record, step.before
    remarks = (
        words(record.status) if record.status not in ("pending", step.action) else "",
        f"was {one_line(before.title, 60)!r}" if before and before.title != record.title else "",
        f"after {some(step.needs, 5)}" if step.needs else "",
        "no longer in the plan" if step.action in ("cancelled", "kept") else "",
    )
    label, remark = plan_source(record).get("label"), "; ".join(filter(None, remarks))
    parts = (step.action, record.handle, label and f"[{label}]", one_line(record.title, 80), remark and f"({remark})")
    return "- " + " ".join(filter(None, parts))
