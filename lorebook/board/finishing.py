"""Finishing a task: its outcome, the memories that it leaves, and the tasks that it frees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from lorebook.board.display import bounded, change_text, conflict_line, label, needs_text, some, task_json, task_line
from lorebook.board.ledger import Ledger
from lorebook.board.moves import Mover, cancel_twins, check_move, without_blanks
from lorebook.board.state import BoardState
from lorebook.board.task import Task
from lorebook.board.work import Trace, Work, last_commit_trace, work_since
from lorebook.memory.conflicts import Conflicts
from lorebook.memory.fragments import strip_fragments
from lorebook.memory.learnings import Learnings
from lorebook.memory.results import Written
from lorebook.memory.writing import with_questions
from lorebook.model.record import Stored
from lorebook.store.project import Project
from lorebook.text import dates
from lorebook.text.display import counted, one_line
from lorebook.view import View

_MOST_KEPT = 200
"""Of files and of commits. A task that reformats a repository must still fit in its record."""
_MOST_ANCHORS = 30
_MOST_ASKED = 20


@dataclass(frozen=True)
class Report:
    """What the caller says of the work, masked."""

    decisions: tuple[str, ...]
    patterns: tuple[str, ...]
    learnings: tuple[str, ...]
    notes: str
    files: tuple[str, ...]
    verified: bool
    verification: str
    topics: tuple[str, ...]
    event_at: str | None


@dataclass(frozen=True)
class Finished:
    task: Task
    memories: tuple[Stored, ...]
    ready: tuple[Task, ...]
    """The tasks that waited only for this one."""
    warnings: tuple[str, ...]
    written: tuple[Written, ...] = ()
    """The new memories again, with what their writer is asked."""

    @property
    def message(self) -> str:
        outcome = self.task.outcome
        proof = "Verified" if outcome.verified else "Not verified"
        commits = f" ({counted(len(outcome.commits), 'commit')})" if outcome.commits else ""
        stored = [f"- {s.record.type} {s.record.short_id}: {one_line(s.record.title, 80)}" for s in self.memories]
        ready = [f"- {task_line(task)}" for task in self.ready]
        lines = (
            change_text("Done", self.task),
            f"{proof}: {one_line(outcome.verification, 200)}" if outcome.verification else f"{proof}.",
            f"Changed: {one_line(some(outcome.files, 12), 1000)}{commits}" if outcome.files else "",
            *(["Remembered:", *bounded(stored, 2500)] if stored else []),
            *(["Now ready:", *bounded(ready, 2500)] if ready else ["No other task became ready."]),
        )
        return "\n".join(filter(None, lines))

    def text(self) -> str:
        questions = [line for written in self.written for line in written.questions()]
        return "\n".join((self.message, *self.warnings, *bounded(questions, 2500)))

    def to_json(self) -> dict[str, Any]:
        asked = {written.id: written.questions_json() for written in self.written}
        records = [stored.record for stored in self.memories]
        return task_json(self.task) | {
            "memories": [{"id": r.id, "type": r.type, "title": r.title} | asked.get(r.id, {}) for r in records],
            "ready": [task_json(task) for task in self.ready],
            "warnings": list(self.warnings),
        }


def finish(view: View, task: Task, report: Report, agent: str, *, from_git: bool) -> Finished:
    check_move(task, "finish")
    work = _work(view.project, task, report.files) if from_git else Work()
    files = report.files or work.files
    folded = cancel_twins(view)
    with view.change() as change:
        if not report.notes:
            work = replace(work, subjects=tuple(view.masked(work.subjects)))
        state = BoardState(view)
        task = state.get(task.id)
        mover = Mover(view, change, agent or task.holder)
        warnings = _cautions(task, mover.agent, files)
        outcome = _outcome(view.project, task, report, work, files)
        mover.move(task, "finish", _progress_line(outcome), {"outcome": outcome}, trace=work.trace)
        memories = Learnings(view.views).record_outcome(
            change,
            task.record,
            decisions=report.decisions,
            patterns=report.patterns,
            learnings=report.learnings,
            files=tuple(dict.fromkeys((*task.record.files, *files)))[:_MOST_ANCHORS],
            topics=report.topics,
            event_at=report.event_at,
            agent=mover.agent,
            verified=report.verified,
            commit=work.head,
        )
        freed = [other for other in state.dependents(task) if {need.id for need in other.waits_for} == {task.id}]
        for other in freed:
            if other.status == "blocked":
                mover.move(other, "unblock", f"{task.name} is done")
                warnings.append(f"{label(other)} was unblocked. It was blocked for: {one_line(other.reason, 200)}")
    state = BoardState(view)
    ready = state.load(other.id for other in freed if other.status in ("pending", "blocked"))
    clashes = Conflicts(view.views).open(about=[stored.record.id for stored in memories], limit=5) if memories else []
    warnings = [*change.warnings, *folded, *warnings, *map(conflict_line, clashes)]
    written = tuple(with_questions(view, memories[:_MOST_ASKED]))
    return Finished(state.get(task.id), tuple(memories), tuple(ready), tuple(bounded(warnings, 3000)), written)


def _work(project: Project, task: Task, named: tuple[str, ...]) -> Work:
    """Counted from the claim. A task that was never claimed has no commits that are known to be its own.

    A task that shows no work is followed by the commit just before its finish, though that is not credited to it.
    """
    start = task.record.created or task.updated
    if task.claim and task.claim.at:
        work = work_since(project, task.claim.at, task.claim.commit, named, task.record.files)
    else:
        work = work_since(project, start, None, named, task.record.files)
    if work.trace or not (trace := last_commit_trace(project, start)) or _is_taken(project, trace):
        return work
    return replace(work, trace=trace)


def _is_taken(project: Project, trace: Trace) -> bool:
    """Whether the commit has the work of another finished task."""
    ledger = Ledger(project)
    others = (Trace.from_data(note.trace) for key in ledger.closed_ids() if (note := ledger.get(key)))
    return any(other and not set(other.marks).isdisjoint(trace.marks) for other in others)


def _outcome(project: Project, task: Task, report: Report, work: Work, files: tuple[str, ...]) -> dict[str, Any]:
    """A task that was reopened adds to what it recorded before."""
    earlier, checkout = task.outcome, project.checkout
    decisions = (strip_fragments(text).strip() for text in (*earlier.decisions, *report.decisions))
    return without_blanks(
        at=dates.format_time(dates.now()),
        summary=strip_fragments(report.notes).strip() or one_line("; ".join(work.subjects), 500) or earlier.summary,
        decisions=tuple(dict.fromkeys(filter(None, decisions))),
        files=tuple(dict.fromkeys((*earlier.files, *files)))[:_MOST_KEPT],
        commits=tuple(dict.fromkeys((*earlier.commits, *work.commits)))[-_MOST_KEPT:],
        marks=" ".join(work.marks),
        branch=checkout.branch if checkout else "",
        verified=report.verified,
        verification=strip_fragments(report.verification).strip(),
    )


def _cautions(task: Task, agent: str, files: tuple[str, ...]) -> list[str]:
    cautions = []
    if task.waits_for:
        cautions.append(f"It still waited for {needs_text(task.waits_for)}.")
    if task.holder not in ("", agent):
        cautions.append(f"It was claimed by {task.holder}.")
    if len(files) > _MOST_KEPT:
        cautions.append(f"{len(files):,} files changed; the first {_MOST_KEPT} are recorded.")
    return cautions


def _progress_line(outcome: dict[str, Any]) -> str:
    proof = "Verified" if "verified" in outcome else "Not verified"
    proof += f" ({outcome['verification']})" if "verification" in outcome else ""
    files = f"Files: {some(outcome['files'])}" if "files" in outcome else ""
    return ". ".join(part.rstrip(".") for part in (outcome.get("summary"), proof, files) if part)
