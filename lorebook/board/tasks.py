"""Tasks on boards: the calls that the command line, the tools and the work packages use.

A task is a record in `boards/<board>/`. A board's description is the plain text of `boards/<board>/about.txt`.
A task's progress log is those of its history events that have a message. Its `metadata` holds, where they apply:

    claim:    {agent, at, worktree, branch, commit, member}     while it is held; `member` names a hub's token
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
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lorebook.board import moves
from lorebook.board.boards import Boards
from lorebook.board.display import change_text
from lorebook.board.edits import Sentences, as_paths, as_sentences, refuse_cycles, with_fields, with_needs
from lorebook.board.state import BoardState
from lorebook.board.task import STATUSES, TYPES, Changed, Next, Task
from lorebook.board.team import Team
from lorebook.errors import InvalidInput
from lorebook.model.record import DEFAULT_BOARD, TASK_STATUSES, Record, board_name, new_id, normalise_tag
from lorebook.model.values import as_choice, as_names, as_text, as_word
from lorebook.names import next_handles
from lorebook.store.history import Event
from lorebook.view import View, Views

if TYPE_CHECKING:
    from lorebook.board.finishing import Finished
    from lorebook.board.ingest import Ingested
    from lorebook.board.status import Status
    from lorebook.model.values import AnyPath, Names


class Tasks:
    """A task is named by its id, a unique prefix of that, its handle, `board/handle`, or its file's path.

    Where no board is given, `add` and `ingest` use the default one, and all else covers every board.
    """

    def __init__(self, views: Views) -> None:
        self._views, self.boards = views, Boards(views)

    def get(self, name: str, board: str | None = None) -> Task:
        with self._views.open() as view:
            return BoardState(view).get(name, board)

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
        if limit is not None and limit < 0:
            raise InvalidInput(f"limit cannot be negative, as {limit} is")
        with self._views.open() as view:
            Team(view).catch_up(needed=False)
            state = BoardState(view)
            rows = state.rows(
                self.boards.existing(state, board),
                [as_choice(status, TASK_STATUSES) for status in as_names(statuses)] or STATUSES,
                [as_choice(kind, TYPES) for kind in as_names(types)],
                [normalise_tag(tag) for tag in as_names(tags)],
            )
            return state.load(row.id for row in rows[:limit])

    def progress(self, task: Task) -> Sequence[Event]:
        """The progress log, oldest first."""
        with self._views.open() as view:
            return BoardState(view).progress(task)

    def dependencies(self, task: Task) -> Sequence[Task]:
        with self._views.open() as view:
            return BoardState(view).load(need.id for need in task.needs)

    def dependents(self, task: Task) -> Sequence[Task]:
        """The tasks that this one blocks."""
        with self._views.open() as view:
            return BoardState(view).dependents(task)

    def add(self, title: str, *, board: str | None = None, depends_on: Names = None, **fields: Any) -> Changed:
        """`fields` are notes, type, priority, tags, criteria, files and constraints."""
        board = board_name(board or DEFAULT_BOARD)
        with self._views.open() as view:
            fields = view.masked({"title": title, **fields})
            with view.change() as change:
                state, handle = BoardState(view), next_handles(view, change, "item", board)[0]
                new = Record(
                    id=new_id(), kind="task", handle=handle, type="dev", title="", status="pending", board=board
                )
                needs = (state.dependency(name, board).id for name in as_names(depends_on))
                change.add(with_needs(with_fields(view.project, new, fields), needs))
            return _changed(view, new.id, "Added", change.warnings)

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

        `status` is a status, or an action: claim, take_over, block, unblock, review, cancel, release, reopen or delete.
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
        with self._views.open() as view:
            fields = view.masked(fields)
            place = moves.claim_place(view.project) if wanted in ("in_progress", "claim", "take_over") else {}
            folded = [*Team(view).catch_up(), *moves.cancel_twins(view)] if wanted else []
            with view.change() as change:
                state, mover = BoardState(view), moves.Mover(view, change, agent or "")
                task = state.get(name, board)
                record = _edited(state, task, depends_on, fields)
                if not wanted or (edits and wanted == task.status and wanted != "blocked"):
                    event = Event("update" if edits else "note", message=said, agent=mover.agent)
                    change.update(task.stored, record, event)
                    word = "Updated" if edits else "Noted progress on"
                else:
                    action = wanted if wanted in moves.ACTIONS else moves.action_for(task, wanted)
                    word = moves.ACTIONS[action].word
                    if action == "claim":
                        moves.check_ready(state.tasks([replace(task.stored, record=record)])[0])
                        mover.claim(task, place, said, record)
                    elif action == "take_over":
                        mover.take_over(task, place, said, record)
                    else:
                        mover.move(task, action, said, edited=record)
            if not wanted:
                Team(view).keep_alive(task)
            return _changed(view, task.id, word, [*change.warnings, *folded])

    def next(self, board: str | None = None, *, agent: str | None = None, peek: bool = False) -> Next:
        """Claim the next task that is ready, or with `peek` only name it. A named agent gets its open task back."""
        with self._views.open() as view:
            return moves.hand_out(view, self.boards.existing(BoardState(view), board), agent or "", peek=peek)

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
        from lorebook.board.finishing import Report, finish

        with self._views.open() as view:
            report = Report(
                decisions=as_sentences(view.masked(decisions)),
                patterns=as_sentences(view.masked(patterns)),
                learnings=as_sentences(view.masked(learnings)),
                notes=as_text(notes or "").strip(),
                files=as_paths(view.project, view.masked(files)),
                verified=verified,
                verification=as_text(verification or "").strip(),
                topics=as_names(view.masked(topics)),
                event_at=event_at,
            )
            notices = Team(view).catch_up()
            done = finish(view, BoardState(view).get(name, board), report, agent or "", from_git=from_git)
            return replace(done, warnings=(*done.warnings, *notices))

    def ingest(
        self, path: AnyPath | None = None, board: str | None = None, *, text: str | None = None, preview: bool = False
    ) -> Ingested:
        """Turn a Markdown plan, in a file or given as `text`, into tasks; or bring its tasks up to date."""
        from lorebook.board.ingest import ingest
        from lorebook.board.plans.plan import parse_plan, read_plan

        if bool(path) == bool(text):
            raise InvalidInput("give either the plan's path or its text")
        with self._views.open() as view:
            Team(view).catch_up(needed=False)
            text, name = read_plan(view.project, os.fspath(path)) if path else (text or "", "")
            return ingest(
                view, parse_plan(text, name, view.masked), board_name(board or DEFAULT_BOARD), preview=preview
            )

    def status(self, board: str | None = None) -> Status:
        """All that is needed to resume work."""
        from lorebook.board.status import read_status

        with self._views.open() as view:
            Team(view).catch_up(needed=False)
            return read_status(view, board)


def _edited(state: BoardState, task: Task, depends_on: Names, fields: dict[str, Any]) -> Record:
    record = with_fields(state.view.project, task.stored.record, fields)
    if depends_on is None:
        return record
    ids = [state.dependency(name, task.board).id for name in as_names(depends_on)]
    refuse_cycles(state, {task.id: ids}, {task.id: task.name})
    return with_needs(record, ids)


def _changed(view: View, task_id: str, word: str, warnings: Sequence[str]) -> Changed:
    task = BoardState(view).get(task_id)
    return Changed(task, change_text(word, task), tuple(warnings))
