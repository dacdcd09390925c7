"""Putting a plan on a board, and bringing its tasks up to date when it has been edited.

Each task keeps a digest of every field as the plan last had it. Only a field that changed in the plan is written
again, so edits on the board survive.
"""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lorebook.board.display import bounded, some, words
from lorebook.board.edits import refuse_cycles, with_fields, with_needs
from lorebook.board.moves import Mover, cancel_twins, without_blanks
from lorebook.board.plans.fields import PART_OF, Planned
from lorebook.board.plans.matching import Sketch, is_specific, match, same_subject, same_work
from lorebook.board.plans.plan import Plan
from lorebook.board.state import BoardState, handle_order
from lorebook.board.task import OPEN, Task, plan_source
from lorebook.errors import InvalidFile, InvalidInput, NotFound
from lorebook.model.record import TASK_STATUSES, Record, new_id
from lorebook.names import next_handles
from lorebook.store.files import short_digest
from lorebook.store.history import Event
from lorebook.text.display import counted, one_line
from lorebook.view import View

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset

_DROPPED = "removed from its plan"
_OUTDATED = " (an earlier plan)"
_TEXTS = ("notes", "criteria", "files")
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

    def to_json(self) -> dict[str, Any]:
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


def ingest(view: View, plan: Plan, board: str, *, preview: bool) -> Ingested:
    if preview:
        comparison = _Comparison(view, plan, board)
        steps, written = comparison.steps(), []
    else:
        folded = cancel_twins(view)
        with view.change() as change:
            comparison = _Comparison(view, plan, board)
            steps = _apply(view, change, board, comparison)
        written = [*change.warnings, *folded]
    warnings = (*comparison.warnings(), *written, *plan.warnings)
    return Ingested(plan.name, board, str(view.project.store), preview, tuple(steps), warnings)


class _Comparison:
    """A plan against the board as it is."""

    def __init__(self, view: View, plan: Plan, board: str) -> None:
        self._project, self._state, self._plan, self._board = view.project, BoardState(view), plan, board
        rows = sorted(self._state.rows(board, TASK_STATUSES), key=handle_order)
        by_plan: dict[str, list[Task]] = defaultdict(list)
        for task in self._state.load(row.id for row in rows):
            by_plan[str(plan_source(task.record).get("file", ""))].append(task)
        unplanned = {task.title: task for task in by_plan.pop("", []) if task.status not in ("deleted", "cancelled")}
        self._shared_titles = len(unplanned.keys() & {planned.title for planned in plan.tasks})
        self._sketches = _sketches(plan.tasks)
        self._earlier = self._earlier_version(by_plan)
        old = {_task_sketch(task): task for task in self._earlier}
        matches = match(list(old), list(self._sketches.values()))
        self._before = {
            planned: old[matches.pairs[sketch]] if sketch in matches.pairs else self._take_over(unplanned, sketch)
            for planned, sketch in self._sketches.items()
        }
        self._is_another_plan = matches.is_another_plan
        self._ids = {planned: task.id if task else new_id() for planned, task in self._before.items()}
        self._seen: Counter[tuple[str, ...]] = Counter()
        self._planned = {*self._ids.values(), *(task.id for task in self._earlier)}

    def _earlier_version(self, by_plan: dict[str, list[Task]]) -> list[Task]:
        """The tasks that this plan gave before, even if it has been moved or copied since."""
        if self._plan.name in by_plan and self._plan.name != "text:":
            return by_plan[self._plan.name]
        titles, subject = {sketch.fingerprint for sketch in self._sketches.values()}, self._plan.tasks[0].subject
        for name, tasks in by_plan.items():
            known = [sketch for sketch in map(_task_sketch, tasks) if not sketch.left]
            shared = sum(sketch.fingerprint in titles for sketch in known)
            if name.endswith(_OUTDATED) or shared * 2 <= len(known) or shared * 2 < len(titles):
                continue
            moved = not os.path.lexists(self._project.root / name)
            # Two files made from one template are two plans, unless their title says that they are one.
            copied = shared == len(known) and (is_specific(subject) or self._plan.name.startswith("text:"))
            if (moved or copied) and any(same_subject(sketch.headings[0], subject) for sketch in known):
                return tasks
        return []

    def _take_over(self, unplanned: dict[str, Task], sketch: Sketch) -> Task | None:
        """The task that was added by hand or imported under the same title."""
        if (task := unplanned.get(sketch.title)) is None:
            return None
        # A short title such as `Run the tests` comes back in every plan, so by itself it proves nothing.
        by_chance = len(sketch.words) < 3 and self._shared_titles == 1
        inherits = task.status in ("done", "review") and not sketch.ticked
        if inherits and (by_chance or not same_work(_task_sketch(task), sketch)):
            return None
        return unplanned.pop(sketch.title)

    def leaving(self) -> list[tuple[Task, Record]]:
        """The begun tasks that are no longer in the plan, each with a record that says so.

        A finished task of another plan never comes back. Any other does if its line returns unchanged.
        """
        found, staying = [], set(self._ids.values())
        for task in self._earlier:
            begun = task.status not in ("pending", "deleted") and not task.cancelled_for(_DROPPED)
            if begun and task.id not in staying:
                record, source = task.stored.record, plan_source(task.stored.record) | {"left": True}
                if self._is_another_plan and task.status == "done" and not plan_source(record).get("left"):
                    source["file"] = f"{source.get('file')}{_OUTDATED}"
                if source != plan_source(record):
                    found.append((task, replace(record, metadata=record.metadata | {"plan": source})))
        return found

    def warnings(self) -> list[str]:
        finished = [task.name for task, _ in self.leaving() if task.status == "done"]
        if not finished or all(self._before.values()):
            return []
        return [
            f"Finished, but no longer in the plan as written: {some(finished, 5)}. "
            "Tasks that took their place count as new work; tick any that is already done."
        ]

    def steps(self) -> list[Step]:
        steps = [self._step(planned) for planned in self._plan.tasks]
        names = {key: _plan_name(planned) for planned, key in self._ids.items()}
        refuse_cycles(self._state, {step.record.id: step.record.linked("depends_on") for step in steps}, names)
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
        if before and before.cancelled_for(_DROPPED):
            status = "pending"
        if planned.done and "done" in changed and status in OPEN:
            status = "done"
        action = "added"
        if before:
            action = "unchanged" if record == start and status == before.status else "updated"
        repeat = self._seen[line := (planned.label, digests["title"], digests["group"])]  # Tells it from a twin.
        self._seen[line] += 1
        sketch = self._sketches[planned]
        source = without_blanks(
            file=self._plan.name,
            label=planned.label,
            repeat=repeat,
            digests=" ".join(digests.values()),
            under=sketch.headings if any(sketch.headings) else None,
            after=sketch.after,
        )
        record = replace(record, status=status, metadata=record.metadata | {"plan": source})
        names = tuple(need if isinstance(need, str) else _plan_name(need) for need in planned.needs)
        return Step(action, record, before, names)

    def _need(self, planned: Planned, need: Planned | str) -> str:
        try:
            return self._state.dependency(need, self._board).id if isinstance(need, str) else self._ids[need]
        except (NotFound, InvalidInput) as error:
            raise InvalidFile(self._plan.name, f"{_plan_name(planned)} -> {need}: {error}", planned.line) from None


def _dropped(task: Task) -> Step:
    if task.status == "pending":
        return Step("cancelled", replace(task.record, status="cancelled"), task)
    return Step("kept", task.record, task)


def _apply(view: View, change: Changeset, board: str, comparison: _Comparison) -> list[Step]:
    steps = comparison.steps()
    for task, record in comparison.leaving():
        change.update(task.stored, record, Event("update", reason="it is no longer in its plan"))
    handles = iter(next_handles(view, change, "item", board, sum(step.before is None for step in steps)))
    mover, done = Mover(view, change), []
    for step in steps:
        before, record = step.before, step.record
        if before is None:
            events = [Event("create", message="Done: ticked in its plan" if record.status == "done" else "")]
            record = change.add(replace(record, handle=next(handles)), events).record
        elif step.action == "cancelled":
            mover.move(before, "cancel", _DROPPED)
        elif step.action != "kept" and before.status != "deleted":
            _update(change, mover, before, record)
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
        is_same_work = replace(edited, metadata=task.stored.record.metadata) == task.stored.record
        reason = "its place in its plan was noted" if is_same_work else "its plan changed"
        change.update(task.stored, edited, Event("update", reason=reason))


def _digest(value: object) -> str:
    return short_digest(json.dumps(value))[:8]


def _digests(values: dict[str, object]) -> dict[str, str]:
    return {name: _digest(values[name]) for name in _FIELDS}


def _known_digests(record: Record) -> dict[str, str]:
    return dict(zip(_FIELDS, str(plan_source(record).get("digests", "")).split(), strict=False))


def _sketches(tasks: list[Planned]) -> dict[Planned, Sketch]:
    sketches, after = {}, _digest("")
    for planned in tasks:
        values, fingerprint = planned.values, _digest(planned.title)
        texts = (values["notes"], "\n".join(values["criteria"]), "\n".join(values["files"]))
        digested = tuple(zip((_digest(values[name]) for name in _TEXTS), texts, strict=True))
        headings = (planned.subject, *(one_line(group, 100) for group in (*planned.groups, *planned.captions)))
        sketches[planned] = Sketch(
            planned.title,
            fingerprint,
            digested,
            headings,
            after,
            planned.done,
            constraints=tuple(planned.constraints),
            constraints_digest=_digest(values["constraints"]),
        )
        after = fingerprint
    return sketches


def _task_sketch(task: Task) -> Sketch:
    record, known, source = task.record, _known_digests(task.record), plan_source(task.record)
    texts = (record.statement, "\n".join(record.criteria), "\n".join(record.files))
    # Where a record does not store its headings, its notes may end with them.
    noted = record.statement.rpartition(PART_OF)[2].split(" > ") if PART_OF in record.statement else []
    under = source.get("under")
    # A task that has lapsed is done again when its work returns, so it may change no more than a finished one.
    status = "done" if task.lapse.startswith("no longer done") else task.status
    return Sketch(
        record.title,
        known.get("title", ""),
        tuple(zip((known.get(name, "") for name in _TEXTS), texts, strict=True)),
        tuple(map(str, under)) if isinstance(under, list) and under else ("", *noted),
        str(source.get("after", "")),
        ticked=known.get("done") == _digest(True),
        status="pending" if task.cancelled_for(_DROPPED) else status,
        left=task.cancelled_for(_DROPPED) or bool(source.get("left")),
        constraints=tuple(record.constraints),
        constraints_digest=known.get("constraints", ""),
    )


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
