"""The ledger across clones: what the hub has noted of other clones' work, and telling it of this one's.

The clone's own ledger stays the word on its own changes. So a claim that reached the hub, but whose answer was lost,
keeps other clones away and is handed out here again.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lorebook.board.ledger import Ledger, Note, finished_at
from lorebook.board.task import OPEN, Task
from lorebook.caching import cached_property
from lorebook.errors import EditConflict, HubError, InvalidInput
from lorebook.store.files import read_if_there
from lorebook.store.history import read_history
from lorebook.store.hub_client import SharedLedger, has_joined, working_locally
from lorebook.text import dates
from lorebook.text.display import one_line
from lorebook.view import View

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset

_UNSENT = "unsent"
_NOTE_CHARACTERS = 300


class Overtaken(EditConflict):
    """Another clone changed a task's status first."""


class Team:
    """Without a hub it knows nothing and does nothing."""

    def __init__(self, view: View) -> None:
        self._view, self._project = view, view.project
        self._joined = bool(view.views.hub_ledger or (view.project.checkout and has_joined(view.project.folders)))
        self._moves: dict[str, dict[str, Any]] = {}

    @cached_property
    def _copy(self) -> dict[str, Any]:
        return self._view.views.hub_ledger or (SharedLedger(self._project).copy() if self._joined else {})

    @property
    def member(self) -> str:
        """The name of the token that this clone uses."""
        return str(self._copy.get("member", ""))

    @property
    def version(self) -> int:
        return int(self._copy.get("version", 0))

    # Reading

    @cached_property
    def statuses(self) -> dict[str, str]:
        """By id, the status of each task that another clone changed last."""
        notes = self._copy.get("notes", {})
        answered = {move["task"] for move in self._unsent() if move["seen"] == self._seen(move["task"])}
        return {key: n["note"]["status"] for key, n in notes.items() if not n.get("own") and key not in answered}

    def _seen(self, task_id: str) -> int:
        return int(self._copy.get("notes", {}).get(task_id, {}).get("version", 0))

    def noted(self, task: Task) -> Task:
        """The task as another clone has left it, unless git has brought that change here already."""
        if not self._joined:
            return task
        task = replace(task, seen=self._seen(task.id))
        if task.id not in self.statuses or not (note := Note.from_data(self._copy["notes"][task.id]["note"])):
            return task
        member = self._copy["notes"][task.id]["member"]
        is_held = note.status == "in_progress" and (task.status == "in_progress" or task.lapse)
        if task.status not in OPEN:
            if task.status != "done" or finished_at(task.record.metadata) not in note.voids:
                return task
        elif not is_held and any(event.at == note.at for event in read_history(task.stored.store, task.id)):
            return task
        heard = [task.updated, note.at]
        if isinstance(claim := note.state.get("claim"), dict):
            with suppress(InvalidInput):
                heard.append(dates.parse_time(str(claim.get("heard", ""))))
            agent = claim.get("agent") or member
            named = claim | {"agent": agent if agent == member else f"{agent} ({member})"}
            note = replace(note, state=note.state | {"claim": named})
        return replace(task, record=note.shown(task.record), updated=max(heard), lapse="", away=member)

    # Writing

    def catch_up(self, *, needed: bool = True) -> list[str]:
        """Fetch the others' changes, and send those that were made locally. Returns what the caller must be told.

        Unless the hub is `needed`, the last copy does when it is down.
        """
        if not self._joined or self._view.options.read_only:
            return []
        if working_locally.get():
            return ["This was done without the hub, which hears of it when it is next reached."] if needed else []
        try:
            copy = SharedLedger(self._project).exchange([], patient=needed)
        except HubError:
            if needed:
                raise
            return ["The hub did not answer, so other clones' claims may be out of date."]
        if not copy["repository"]:
            has_remote = needed and len(copy["addresses"]) > 1
            return ["The hub shows your token no repository with this remote, so claims are local."] * has_remote
        if not needed:
            return []
        self._send_earlier_claims(copy["notes"])
        return self._send_unsent() if self._unsent() else []

    def keep_alive(self, task: Task) -> None:
        """Progress was noted on a task that this clone holds, so others must not take its claim for quiet."""
        known = self._copy.get("notes", {}).get(task.id, {})
        if known.get("own") and task.claim and (claim := known["note"].get("claim")) and not working_locally.get():
            note = known["note"] | {"claim": claim | {"heard": dates.format_time(dates.now())}}
            move = {"task": task.id, "seen": known["version"], "note": note}
            with suppress(HubError):
                SharedLedger(self._project).exchange([move], patient=False)

    def _send_earlier_claims(self, known: dict[str, Any]) -> None:
        """Those from before the clone joined, or that the hub lost when a backup was restored."""
        ledger = Ledger(self._project)
        for key, stored in self._view.by_id([key for key in ledger.open_ids() if key not in known]).items():
            if (note := ledger.get(key)) and note.status == ledger.noted(stored).status == "in_progress":
                SharedLedger(self._project).exchange([self._move(key, 0, note)])

    def tell(self, change: Changeset, task: Task, note: Note) -> None:
        """The hub gets all the changeset's moves just before it commits. If it refuses one, nothing is written."""
        if not self._joined or self._copy.get("repository", "") is None:
            return
        move = self._move(task.id, task.seen, note)
        local = working_locally.get()
        change.write(self._project.state, f"{_UNSENT}/{task.id}", json.dumps(move) if local else None)
        if not local:
            if not self._moves:
                change.before_commit.append(self._send)
            self._moves[task.id] = move

    def _move(self, task_id: str, seen: int, note: Note) -> dict[str, Any]:
        """Others need the claim and the reason, and of an outcome only when and where it was."""
        state = {key: value for key, value in note.state.items() if key == "claim"}
        if reason := note.state.get("reason"):
            state["reason"] = one_line(str(reason), _NOTE_CHARACTERS)
        if isinstance(outcome := note.state.get("outcome"), dict):
            state["outcome"] = {key: outcome[key] for key in ("at", "branch") if key in outcome}
        earlier = self._copy.get("notes", {}).get(task_id, {}).get("note", {}).get("voids", ())
        shared = Note(note.status, note.at, state, voids=tuple(dict.fromkeys((*earlier, *note.voids))))
        return {"task": task_id, "seen": seen, "note": shared.to_data()}

    def _send(self) -> None:
        if SharedLedger(self._project).exchange(list(self._moves.values()))["refused"]:
            raise Overtaken("another clone has just changed that task's status; nothing was changed here")

    def _unsent(self) -> list[dict[str, Any]]:
        moves = []
        for path in sorted((self._project.state / _UNSENT).glob("[!.]*")) if self._joined else ():
            with suppress(ValueError):
                moves.append(json.loads(read_if_there(path) or ""))
        return moves

    def _send_unsent(self) -> list[str]:
        warnings, shared = [], SharedLedger(self._project)
        with self._view.change() as change:
            for move in self._unsent():
                known = shared.copy().get("notes", {}).get(key := move["task"], {})
                answer = shared.exchange([move | {"seen": known["version"]} if known.get("own") else move])
                if answer["refused"] and (stored := self._view.by_id([key]).get(key)):
                    member = answer["notes"].get(key, {}).get("member", "another clone")
                    warnings.append(f"{stored.record.handle} was changed here without the hub, and by {member} too.")
                change.write(self._project.state, f"{_UNSENT}/{key}", None)
        return warnings
