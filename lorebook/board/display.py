"""Tasks as JSON and as text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

from lorebook.board.task import STATUSES, Claim, Need, Next, Outcome, Task
from lorebook.model.record import DEFAULT_BOARD
from lorebook.store.history import Event
from lorebook.store.revisions import revision_of
from lorebook.text import dates
from lorebook.text.display import counted, one_line

if TYPE_CHECKING:
    from lorebook.board.boards import Board
    from lorebook.memory.conflicts import Conflict

_PROGRESS_SHOWN = 20


def task_json(
    task: Task, progress: Sequence[Event] | None = None, blocks: Sequence[Task] | None = None
) -> dict[str, Any]:
    """`progress` and `blocks` come from `Tasks.progress` and `Tasks.dependents`; listings leave them out."""
    record = task.record
    data = {
        "id": task.id,
        "kind": "task",
        "revision": revision_of(task.stored.record, task.status),
        **{key: getattr(record, key) for key in ("handle", "board", "title", "status", "type", "priority")},
        **{key: list(getattr(record, key)) for key in ("tags", "criteria", "constraints", "files")},
        "notes": "\n\n".join(filter(None, (record.statement, record.details))),
        "complexity": task.complexity,
        "dependsOn": [asdict(need) for need in task.needs],
        "waitingFor": [need.name for need in task.waits_for],
        "reason": task.reason or None,
        "claim": task.claim and _plain(task.claim) | {"quiet": task.quiet},
        "handover": handover_json(task),
        "outcome": _plain(task.outcome) if "outcome" in record.metadata else None,
        "origin": task.stored.origin,
        "path": str(task.stored.path),
        "createdAt": record.created and dates.format_time(record.created),
        "updatedAt": dates.format_time(task.updated),
    }
    if blocks is not None:
        data["blocks"] = [{"id": other.id, "name": other.name, "status": other.status} for other in blocks]
    return data if progress is None else data | {"progress": [progress_json(event) for event in progress]}


def progress_json(event: Event) -> dict[str, Any]:
    return {"at": dates.format_time(event.at), "agent": event.agent or None, "message": event.message}


def handover_json(task: Task) -> dict[str, Any] | None:
    if (note := task.handover) is None:
        return None
    return {
        "at": dates.format_time(note.at),
        "step": note.step,
        "files": list(note.files),
        "fileCount": note.file_count,
    }


def handover_text(task: Task, width: int = 600) -> str:
    """On one line. Empty for a task without a hand-over note."""
    if (note := task.handover) is None:
        return ""
    files = f"changed {counted(note.file_count, 'file')}: {one_line(', '.join(note.files), width)}"
    step = f"; last step: {one_line(note.step, width)}" if note.step else ""
    return f"{ago(note.at)}, {files if note.files else 'no file changed'}{step}"


def take_over_call(task: Task) -> str:
    return f"`update {label(task)} --status take_over`"


def _plain(part: Claim | Outcome) -> dict[str, Any]:
    data = {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(part).items()}
    return data | {"at": part.at and dates.format_time(part.at)}


def next_json(found: Next) -> dict[str, Any]:
    data = {"task": found.task and task_json(found.task), "claimed": found.claimed, "resumed": found.resumed}
    if found.task:
        return data
    waiting = [task_json(task) for task in found.waiting]
    return data | {"unfinished": found.unfinished, "waiting": waiting, "cycle": list(found.cycle)}


def label(task: Task) -> str:
    """What names the task among all boards."""
    return task.name if task.board == DEFAULT_BOARD else f"{task.board}/{task.name}"


def words(status: str) -> str:
    return status.replace("_", " ")


def counts_text(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[status]:,} {words(status)}" for status in STATUSES if counts.get(status)) or "no tasks"


def ago(moment: datetime) -> str:
    minutes = max(int((dates.now() - moment).total_seconds() // 60), 0)
    if minutes < 60:
        return f"{minutes} min ago" if minutes else "just now"
    return f"{minutes // 60} h ago" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days ago"


def some(names: Iterable[str], limit: int = 8) -> str:
    names = list(names)
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def needs_text(needs: Iterable[Need], limit: int = 8) -> str:
    return some((f"{need.name} ({words(need.status)})" for need in needs), limit)


def state_text(task: Task) -> str:
    """Who holds the task, or what holds it up. Empty for one that is ready or done."""
    if task.lapse and task.waits_for:
        return f"{task.lapse}; waits for {needs_text(task.waits_for, 4)}"
    if task.reason:
        return one_line(task.reason, 160)
    if task.status == "pending" and task.waits_for:
        return f"waits for {needs_text(task.waits_for, 4)}"
    if task.status != "in_progress":
        return ""
    claim = task.claim or Claim(None)
    holder = one_line(" in ".join(filter(None, (claim.agent, claim.worktree))), 80)
    return ", ".join(filter(None, (holder, f"{'QUIET, last heard' if task.quiet else 'active'} {ago(task.updated)}")))


def task_line(task: Task, *, marked: bool = True) -> str:
    priority = "" if task.record.priority == "medium" else f", {task.record.priority}"
    marks, state = f" [{words(task.status)}{priority}]" if marked else "", state_text(task)
    return f"{label(task)}{marks} {one_line(task.title, 100)}" + (f" — {state}" if state else "")


def change_text(word: str, task: Task) -> str:
    line = task_line(task, marked=word.lower() != task.status)
    return f"{word}: {line}\nid {task.record.short_id}, in {task.stored.path}"


def task_text(task: Task, progress: Sequence[Event] = (), blocks: Sequence[Task] = ()) -> str:
    record, outcome = task.record, task.outcome
    facts = {
        "Status": " — ".join(filter(None, (words(task.status), task.reason or state_text(task)))),
        "Kind": f"{record.type}, {record.priority} priority, {task.complexity}",
        "Plan": task.plan,
        "Tags": ", ".join(record.tags),
        "Files": ", ".join(record.files),
        "Depends on": needs_text(task.needs, 50),
        "Blocks": some(map(label, blocks), 50),
        "Hand-over": handover_text(task),
        "Changed": some(outcome.files, 50),
        "Commits": some((commit[:10] for commit in outcome.commits), 20),
        "Verified": _verdict(outcome) if task.status == "done" else "",
    }
    lines = [f"{label(task)} {task.title} (id {record.short_id})", *(f"{k}: {v}" for k, v in facts.items() if v)]
    if task.status != (in_file := task.stored.record.status) and not task.lapse:
        lines.append(f"Its file here says {words(in_file)}; the status that this clone noted counts.")
    earlier = [f"({len(progress) - _PROGRESS_SHOWN:,} earlier lines)"] if len(progress) > _PROGRESS_SHOWN else []
    lists = {
        "Criteria": record.criteria,
        "Constraints": record.constraints,
        "Decisions": outcome.decisions,
        "Progress": [*earlier, *map(_progress_line, progress[-_PROGRESS_SHOWN:])],
    }
    blocks_of_text = ["\n- ".join((f"{name}:", *items)) for name, items in lists.items() if items]
    return "\n\n".join(filter(None, ("\n".join(lines), record.statement, record.details, *blocks_of_text)))


def _verdict(outcome: Outcome) -> str:
    verdict = "yes" if outcome.verified else "no"
    return f"{verdict} — {outcome.verification}" if outcome.verification else verdict


def _progress_line(event: Event) -> str:
    who = f" {event.agent}" if event.agent else ""
    return f"{dates.format_minute(event.at)}{who}: {event.message}".replace("\n", "\n  ")


def waiting_text(found: Next) -> str:
    """Why no task is ready."""
    if not found.unfinished:
        return "\n".join(("No task is left to do.", *found.warnings))
    lines = [f"No task is ready. {counted(found.unfinished, 'task')} unfinished:"]
    lines += bounded([f"- {task_line(task)}" for task in found.waiting], 7000, found.unfinished)
    if found.cycle:
        lines.append(f"These wait for each other; drop one dependency: {one_line(' -> '.join(found.cycle), 500)}")
    if any(n.status not in STATUSES or n.status == "cancelled" for task in found.waiting for n in task.waits_for):
        lines.append("A dependency that is cancelled, deleted, missing or ambiguous never ends: edit `depends_on`.")
    return "\n".join((*lines, *found.warnings))


def board_json(board: Board) -> dict[str, Any]:
    return {"name": board.name, "description": board.description, "counts": dict(board.counts)}


def board_line(board: Board) -> str:
    about = f" — {one_line(board.description, 120)}" if board.description else ""
    return f"{board.name}: {counts_text(board.counts)}{about}"


def conflict_line(conflict: Conflict) -> str:
    sides = (f"{side.record.short_id} {one_line(side.record.title, 70)}" for side in (conflict.newer, conflict.older))
    return f"{'Possible conflict' if conflict.possible else 'Conflict'} {conflict.id}: {' / '.join(sides)}"


def bounded(lines: Sequence[str], characters: int, total: int | None = None) -> list[str]:
    """The first lines that fit, and a count of the others. `total` counts items that have no line as well."""
    kept = []
    for line in lines:
        if (characters := characters - len(line) - 1) < 0:
            break
        kept.append(line)
    rest = (len(lines) if total is None else total) - len(kept)
    return [*kept, f"… and {rest:,} more"] if rest > 0 else kept
