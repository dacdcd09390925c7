"""What ingesting a plan did, or would do."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from lorebook.board.report import bounded, some, words
from lorebook.board.task import Task, plan_source
from lorebook.store.record import Record
from lorebook.text.display import counted, one_line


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
