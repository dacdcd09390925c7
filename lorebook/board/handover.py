"""Noting where the work on a claimed task stands, for whoever goes on after a compaction or a stop."""

from collections.abc import Sequence

from lorebook.board.ledger import Ledger
from lorebook.board.state import BoardState
from lorebook.board.task import Handover, Task
from lorebook.board.work import files_since
from lorebook.store.files import short_digest
from lorebook.store.git import head_commit
from lorebook.text import dates
from lorebook.text.display import one_line
from lorebook.view import View

_FILES, _STEP_CHARACTERS, _MASKED_CHARACTERS = 40, 600, 100_000


def tasks_held_here(view: View) -> list[Task]:
    """Those that are in progress under a claim from this worktree."""
    state = BoardState(view)
    tasks = state.load(row.id for row in state.begun("") if row.status == "in_progress")
    return [task for task in tasks if task.claim and task.claim.worktree == view.project.root.name]


def note_handover(view: View, held: Sequence[Task], step: str, conversation: str, transcript: bytes) -> None:
    """Overwrite the note of the task that this conversation works on, if that can be told."""
    from lorebook.text.secrets import mask_secrets

    author = short_digest(conversation)
    if (task := _task_of(held, author, transcript)) is None or not (task.claim and task.claim.at):
        return
    project, former = view.project, task.handover
    # A conversation about something else must not overwrite the note, nor make a quiet claim look active.
    is_stranger = former and former.author != author and _last_named(task, transcript) < 0
    if former and is_stranger and not files_since(project, former.at, former.commit):
        return
    files = files_since(project, task.claim.at, task.claim.commit)
    said = one_line(mask_secrets(step[:_MASKED_CHARACTERS], set()), _STEP_CHARACTERS) or (former.step if former else "")
    shown = tuple(mask_secrets(files[:_FILES], set()))
    head = head_commit(project.root) if project.checkout else ""
    Ledger(project).write_handover(task.id, Handover(dates.now(), said, shown, len(files), head, author))


def _task_of(held: Sequence[Task], author: str, transcript: bytes) -> Task | None:
    """Several agents may share a worktree, each with a task of its own."""
    named = [task for task in held if _last_named(task, transcript) >= 0]
    own = [task for task in held if task.handover and task.handover.author == author]
    if named:
        return max(named, key=lambda task: (task in own, _last_named(task, transcript)))
    return next(iter(own), held[0] if len(held) == 1 else None)


def _last_named(task: Task, transcript: bytes) -> int:
    """The answer to a claim gives the task's id, which the status does not."""
    return transcript.rfind(task.record.short_id.encode())
