"""Tasks on boards: the calls that the command line, the tools and the work packages use.

A task is a record in `boards/<board>/`. A board's description is the plain text of `boards/<board>/about.txt`.
A task's progress log is those of its history events that have a message. Its `metadata` holds, where they apply:

    claim:    {agent, at, worktree, branch, commit}     while it is held
    reason:   text                                      while it is blocked, in review or cancelled
    outcome:  {at, summary, decisions, files, commits, branch, verified, verification}     once it is finished
    plan:     {file, label, repeat, digests}            if it came from a plan

Any inner key may be missing; `Task.claim` and `Task.outcome` read them. The decisions, patterns and learnings of a
finished task are also memories, with its board, tags and files, and a link of kind `from_task` to it.

Callers' text is masked before it is divided or cut, since the pieces of a credential are not recognised.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lorebook.board import moves
from lorebook.board.boards import Boards
from lorebook.board.display import change_text
from lorebook.board.edits import Sentences, as_paths, as_sentences, refuse_cycles, with_fields, with_needs
from lorebook.board.handing_out import hand_out
from lorebook.board.state import View
from lorebook.board.task import STATUSES, TYPES, Changed, Next, Task
from lorebook.board.twins import fold_twins
from lorebook.errors import InvalidInput
from lorebook.memory.conflicts import Conflicts
from lorebook.memory.memories import Memories
from lorebook.model.record import DEFAULT_BOARD, TASK_STATUSES, Record, board_name, new_id, normalise_tag
from lorebook.model.values import as_choice, as_names, as_text, as_word
from lorebook.names import next_handles
from lorebook.store.history import Event
from lorebook.store.journal import read_stamp
from lorebook.text.secrets import mask_secrets
from lorebook.view import Views
from lorebook.workspace import Workspace

if TYPE_CHECKING:
    from lorebook.board.finishing import Finished
    from lorebook.board.ingest import Ingested
    from lorebook.board.status import Status
    from lorebook.model.values import AnyPath, Names


class Tasks:
    """A task is named by its id, a unique prefix of that, its handle, or `board/handle`.

    Where no board is given, `add` and `ingest` use the default one, and all else covers every board.
    """

    def __init__(self, views: Views) -> None:
        workspace = Workspace(views)
        memories = Memories(views)
        conflicts = Conflicts(views)
        self._workspace, self._memories, self._conflicts = workspace, memories, conflicts
        self._project, self._catalog = workspace.project, workspace.catalog
        self.boards = Boards(self._catalog)

    def _view(self) -> View:
        self._catalog.refresh()
        return View(self._catalog)

    def get(self, name: str, board: str | None = None) -> Task:
        return self._view().get(name, board or "")

    def list(
        self,
        board: str | None = None,
        *,
        statuses: Names = None,
        types: Names = None,
        tags: Names = None,
        limit: int | None = None,
    ) -> Sequence[Task]:
        """Work in progress first, finished tasks last."""
        view = self._view()
        rows = view.rows(
            self.boards.existing(view, board),
            [as_choice(status, TASK_STATUSES) for status in as_names(statuses)] or STATUSES,
            [as_choice(kind, TYPES) for kind in as_names(types)],
            [normalise_tag(tag) for tag in as_names(tags)],
        )
        return view.load(row.id for row in rows[:limit])

    def progress(self, task: Task) -> Sequence[Event]:
        """The progress log, oldest first."""
        return View(self._catalog).progress(task)

    def dependencies(self, task: Task) -> Sequence[Task]:
        return self._view().load(need.id for need in task.needs)

    def dependents(self, task: Task) -> Sequence[Task]:
        """The tasks that this one blocks."""
        return self._view().dependents(task)

    def add(self, title: str, *, board: str | None = None, depends_on: Names = None, **fields: Any) -> Changed:
        """`fields` are notes, type, priority, tags, criteria, files and constraints."""
        board = board_name(board or DEFAULT_BOARD)
        with self._catalog.change() as change:
            view, handle = View(self._catalog), next_handles(self._catalog.view, change, "item", board)[0]
            record = Record(
                id=new_id(), kind="task", handle=handle, type="dev", title="", status="pending", board=board
            )
            record = with_fields(self._project, record, mask_secrets({"title": title, **fields}, change.masked))
            stored = change.add(with_needs(record, (view.dependency(n, board).id for n in as_names(depends_on))))
        return self._changed(stored.record.id, "Added", change.warnings)

    def update(
        self,
        name: str,
        board: str | None = None,
        *,
        status: str | None = None,
        reason: str | None = None,
        note: str | None = None,
        agent: str | None = None,
        depends_on: Names = None,
        **fields: Any,
    ) -> Changed:
        """Edit the fields that `add` takes, add a `note` to the progress log, or change the status.

        `status` is a status, or an action: claim, block, unblock, review, cancel, release, reopen or delete.
        `pending` releases, unblocks or reopens, whichever applies.
        """
        wanted = as_word(status or "")
        if wanted and wanted not in moves.ACTIONS:
            as_choice(wanted, TASK_STATUSES)
        said = "\n".join(filter(None, (as_text(text or "").strip() for text in (reason, note))))
        edits = depends_on is not None or any(value is not None for value in fields.values())
        if wanted in ("done", "finish"):
            if edits:
                raise InvalidInput("edit the task first, and finish it in a call of its own")
            done = self.finish(name, board, notes=said, agent=agent)
            return Changed(done.task, done.message, done.warnings)
        if wanted in ("blocked", "block") and not said:
            raise InvalidInput("give a reason for the block, so that the next agent knows what to wait for")
        if not (wanted or edits or said):
            raise InvalidInput("nothing to change; give a field, a status or a note")
        place = moves.claim_place(self._project) if wanted in ("in_progress", "claim") else {}
        self._catalog.refresh()
        folded = fold_twins(self._catalog) if wanted else []
        with self._catalog.change() as change:
            view, mover = View(self._catalog), moves.Mover(self._project, change, agent or "")
            task = view.get(name, board or "")
            record = self._edited(view, task, depends_on, mask_secrets(fields, change.masked))
            if not wanted or (edits and wanted == task.status and wanted != "blocked"):
                event = Event("update" if edits else "note", message=said, agent=mover.agent)
                change.update(task.stored, record, event)
                word = "Updated" if edits else "Noted progress on"
            else:
                action = wanted if wanted in moves.ACTIONS else moves.action_for(task, wanted)
                word = moves.ACTIONS[action].word
                if action == "claim":
                    if depends_on is None:
                        moves.check_ready(task)
                    mover.claim(task, place, said, record)
                else:
                    mover.move(task, action, said, edited=record)
        return self._changed(task.id, word, [*change.warnings, *folded])

    def _edited(self, view: View, task: Task, depends_on: Names, fields: dict[str, Any]) -> Record:
        record = with_fields(self._project, task.stored.record, fields)
        if depends_on is None:
            return record
        ids = [view.dependency(name, task.board).id for name in as_names(depends_on)]
        refuse_cycles(view, {task.id: ids}, {task.id: task.name})
        return with_needs(record, ids)

    def _changed(self, task_id: str, word: str, warnings: Sequence[str]) -> Changed:
        task = View(self._catalog).get(task_id)
        return Changed(task, change_text(word, task), tuple(warnings))

    def next(self, board: str | None = None, *, agent: str | None = None, peek: bool = False) -> Next:
        """Claim the next task that is ready, or with `peek` only name it. A named agent gets its open task back."""
        stamp = read_stamp(self._project)
        board = self.boards.existing(self._view(), board)
        return hand_out(self._catalog, board, agent or "", stamp, peek=peek)

    def finish(
        self,
        name: str,
        board: str | None = None,
        *,
        decisions: Sentences = None,
        patterns: Sentences = None,
        learnings: Sentences = None,
        notes: str | None = None,
        files: Names = None,
        verified: bool = False,
        verification: str | None = None,
        from_git: bool = True,
        topics: Names = None,
        event_at: str | None = None,
        agent: str | None = None,
    ) -> Finished:
        """Mark a task done, and store what it taught. `topics` and `event_at` apply to the learnings.

        The commits, and the changed files unless `files` gives them, are taken from git, counted from the claim.
        """
        from lorebook.board.finishing import Finisher, Report

        masked: set[str] = set()
        report = Report(
            decisions=as_sentences(mask_secrets(decisions, masked)),
            patterns=as_sentences(mask_secrets(patterns, masked)),
            learnings=as_sentences(mask_secrets(learnings, masked)),
            notes=as_text(notes or "").strip(),
            files=as_paths(self._project, mask_secrets(files, masked)),
            verified=verified,
            verification=as_text(verification or "").strip(),
            topics=as_names(mask_secrets(topics, masked)),
            event_at=event_at,
            masked=masked,
        )
        finisher = Finisher(self._workspace, self._memories, self._conflicts)
        return finisher.finish(self.get(name, board), report, agent or "", from_git=from_git)

    def ingest(
        self, path: AnyPath | None = None, board: str | None = None, *, text: str | None = None, preview: bool = False
    ) -> Ingested:
        """Turn a Markdown plan, in a file or given as `text`, into tasks; or bring its tasks up to date."""
        from lorebook.board.ingest import ingest
        from lorebook.board.plans.plan import parse_plan, read_plan

        if bool(path) == bool(text):
            raise InvalidInput("give either the plan's path or its text")
        plan = read_plan(self._project, os.fspath(path)) if path else parse_plan(text or "")
        return ingest(self._catalog, plan, board_name(board or DEFAULT_BOARD), preview=preview)

    def status(self, board: str | None = None) -> Status:
        """All that is needed to resume work. The result has `.data()` and `.text()`."""
        from lorebook.board.survey import Survey

        view = self._view()
        board = self.boards.existing(view, board)
        return Survey(self._workspace, view, board).status(self.boards, self._memories, self._conflicts)
