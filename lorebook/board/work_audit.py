"""Looking in git for the work of tasks, by the rules in `lapses.py`."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from lorebook.board.commits import (
    Branches,
    Change,
    Commit,
    committed_changes,
    new_files,
    opposite,
    staged_change,
    uncommitted_change,
)
from lorebook.board.ledger import Ledger, finished_at
from lorebook.board.task import OPEN, Task
from lorebook.board.work import MOST_READ, Effect, Trace
from lorebook.store.files import read_cache, signature_of, write_cache
from lorebook.store.git import Checkout
from lorebook.store.history import event_times, history_name
from lorebook.store.project import STORE, Project
from lorebook.text import dates
from lorebook.text.display import one_line
from lorebook.view import View

_STAGED = "no longer done: a revert of its work is staged"
_CLOCK_SLACK = 24 * 3600  # A commit from a machine with a slow clock must not hide those before it.


@dataclass(frozen=True)
class _Subject:
    """A task whose work is looked for."""

    task: Task
    event: str
    """The time of the noted change of status. Empty if another clone finished the task."""
    trace: Trace

    @property
    def key(self) -> str:
        return f"{self.task.id} {self.event}"


def subjects_of(view: View, ledger: Ledger, ids: Iterable[str]) -> list[_Subject]:
    subjects = []
    for stored in view.by_id(list(ids)).values():
        task, note = ledger.noted(stored), ledger.get(stored.record.id)
        if note and note.status == task.status and finished_at(note.state) == finished_at(task.record.metadata):
            trace = Trace.from_data(note.trace)
            only_noted = task.status not in ("pending", stored.record.status)
            if trace or task.claim or only_noted:
                subjects.append(_Subject(task, dates.format_time(note.at), trace or Trace(int(note.at.timestamp()))))
                continue
        if task.status == "done" and task.outcome.commits and task.outcome.at:
            marks = str(task.record.metadata["outcome"].get("marks", "")).split()
            subjects.append(_Subject(task, "", Trace(int(task.outcome.at.timestamp()), marks)))
    return subjects


class Audit:
    def __init__(
        self, project: Project, checkouts: list[Checkout], roots: list[Path], subjects: list[_Subject]
    ) -> None:
        self._project, self._roots, self._subjects = project, roots, subjects
        traces = sorted((subject.trace for subject in subjects), key=lambda trace: trace.since)
        finishes = {trace.head: trace.since for trace in traces if trace.head}
        self._branches = Branches(checkouts, max(traces[0].since - _CLOCK_SLACK, 0), finishes)
        self._is_reverting = (checkouts[0].git_dir / "REVERT_HEAD").exists()
        self._task_files = {name for trace in traces for name in trace.files}
        self._effects = self._read_commits([subject for subject in subjects if subject.event])
        self.watched: dict[str, int | None] = {}
        """The files whose uncommitted state the answer rests on, with their signatures."""

    def lapses(self) -> dict[str, str]:
        here = self._branches.heads[0]
        staged = staged_change(self._project.root) if here else Change()
        noted = [subject for subject in self._subjects if subject.event]
        lapses = self._foreign_reverts(here, staged) | self._staged_reverts(noted, here, staged)
        doubtful = [s for s in noted if not self._stands(s, *self._at(s, here))]
        files = {name for subject in doubtful for name in subject.trace.files}
        for root in self._roots:
            names = (*files, *(f"{STORE}/{history_name(subject.task.id)}" for subject in doubtful))
            self.watched |= {f"{root}/{name}": signature_of(root / name) for name in names}
        dirty = [self._uncommitted(root, doubtful, files) if root.is_dir() else set() for root in self._roots]
        # The latest first, because a task's work can vouch for the earlier work that it rewrote.
        doubts = {subject.key: subject.trace for subject in doubtful}
        rewritten: set[str] = set()
        undone = {mark for trace in doubts.values() for mark in opposite([*trace.marks, *trace.replaced])}
        for subject in sorted(noted, key=lambda subject: subject.event, reverse=True):
            if subject.key in doubts and (why := self._why(subject, dirty, rewritten, undone)):
                lapses[subject.task.id] = why
            elif doubts:
                rewritten |= opposite(subject.trace.replaced)
        return lapses

    def _uncommitted(self, root: Path, subjects: list[_Subject], files: set[str]) -> set[str]:
        """The marks in a working tree, with those of the subjects' new files that have been renamed."""
        marks = uncommitted_change(root, files).marks()
        if lacking := [s.trace for s in subjects if not all(marks.issuperset(own) for _, own in s.trace.created)]:
            others = [name for name in new_files(root) if name not in self._task_files][:MOST_READ]
            for name, content in uncommitted_change(root, others).contents().items():
                if found := {mark for trace in lacking for mark in trace.renamed([content])}:
                    self.watched[f"{root}/{name}"] = signature_of(root / name)
                    marks |= found
        return marks

    def _staged_reverts(self, subjects: list[_Subject], here: str, staged: Change) -> dict[str, str]:
        """The lapses that committing what is staged would bring."""
        commit = Commit("", [here], sys.maxsize, "", "Revert" if self._is_reverting else "")
        marks = staged.marks()
        effects = [(s, e) for s in subjects if marks and (e := s.trace.effect(commit, staged, marks, s.event))]
        is_a_job = any(effect.brings for _, effect in effects)
        return {
            subject.task.id: _STAGED
            for subject, effect in effects
            if effect.takes and not (effect.silent and is_a_job) and subject.task.status == "done"
            if subject.trace.is_kept(have := self._at(subject, here)[0])
            if not subject.trace.is_mostly(have.difference(effect.takes))
        }

    def _why(self, subject: _Subject, dirty: list[set[str]], rewritten: set[str], undone: set[str]) -> str:
        """Why it has lapsed, or nothing if it has not.

        A squash shows neither the lines that a later task has `rewritten`, nor that task's marks for it (`undone`).
        """
        task, trace, branches = subject.task, subject.trace, self._branches
        if (claim := task.claim) and claim.branch in branches.checked_out:
            return ""
        if claim and branches.named.get(claim.branch) == claim.commit:  # Nothing of it was ever committed.
            return self._loss(subject)
        trees = []
        for root, head, marks in zip(self._roots, branches.heads, dirty, strict=True):
            have, revert = self._at(subject, head)
            recorded = self._is_recorded(subject, root / STORE)
            vouched = recorded or self._is_recorded(subject, self._project.store)
            uncommitted = {*trace.brought_by(marks, vouched=vouched), *([subject.event] if recorded else [])}
            trees.append(self._stands(subject, have | uncommitted, "" if trace.is_mostly(uncommitted) else revert))
        if trees[0]:
            return ""
        tips = [self._at(subject, tip) for tip in branches.tips]
        if task.status == "done" and (revert := next((revert for _, revert in tips if revert), "")):
            return f"no longer done: its work was reverted by {revert[:10]}"
        if any(trees) or any(self._stands(subject, have, revert) for have, revert in tips):
            return ""
        if trace.marks and any(
            trace.is_mostly(have | rewritten | (undone if have - {subject.event} else set())) for have, _ in tips
        ):
            return ""
        return self._loss(subject)

    def _loss(self, subject: _Subject) -> str:
        task, names = subject.task, (*self._branches.named, *self._branches.checked_out)
        if claim := task.claim:
            if claim.worktree not in (root.name for root in self._roots):
                return f"no longer claimed: the worktree {one_line(claim.worktree, 60)} was removed"
            gone = claim.branch not in (*names, claim.worktree)
            return f"no longer claimed: the branch {one_line(claim.branch, 60)} was deleted" if gone else ""
        if task.status != "done":
            return "" if task.status in OPEN else f"no longer {task.status}: that change was discarded"
        branch = one_line(task.outcome.branch, 60)
        if branch and task.outcome.branch not in names:
            return f"no longer done: its work went when the branch {branch} was deleted"
        if subject.trace.commits:
            return f"no longer done: its commits were dropped from {branch}"
        return "no longer done: its changes were discarded" + (f" on {branch}" if branch else "")

    def _is_recorded(self, subject: _Subject, store: Path) -> bool:
        return subject.event in map(dates.format_time, event_times(store, subject.task.id))

    def _stands(self, subject: _Subject, have: set[str], revert: str) -> bool:
        return not revert and (subject.trace.is_kept(have) if subject.trace.marks else subject.event in have)

    def _at(self, subject: _Subject, tip: str) -> tuple[set[str], str]:
        """The marks of the work that a tip has, and the commit that reverted it there, if one did."""
        have: set[str] = set()
        ever: set[str] = set()
        of_work = of_record = ""
        reverted = self._branches.reverted(tip)
        for key, effect in self._effects[subject.key]:
            if not self._branches.has(tip, key):
                continue
            ever.update(effect.brings)
            if key in reverted:
                of_work = reverted[key].id if effect.brings else of_work
            else:
                have = (have - set(effect.takes)) | set(effect.brings)
                of_work = key if effect.takes else of_work
            if effect.record:
                of_record = key if effect.record < 0 else ""
                have = have - {subject.event} if of_record else have | {subject.event}
        enough = subject.trace.is_mostly if subject.trace.is_mostly(ever) else subject.trace.is_kept
        undone = enough(ever) and not enough(have)
        return have, (of_work if undone else "") or of_record

    def _foreign_reverts(self, here: str, staged: Change) -> dict[str, str]:
        """The lapses of tasks that another clone finished."""
        subjects, reverted = [s for s in self._subjects if not s.event], self._branches.reverted(here)
        reverts = {revert.id: revert for revert in reverted.values()}
        unread = {key: revert.parents[0] for key, revert in reverts.items() if subjects and revert.parents}
        taken = {key: opposite(change.marks()) for key, change in committed_changes(self._project.root, unread)}
        taking = opposite(staged.marks()) if self._is_reverting else set()
        lapses = {}
        for subject in subjects:
            commits, trace = subject.task.outcome.commits, subject.trace
            later = {key for key, revert in reverts.items() if revert.time >= trace.since and key not in commits}
            named = [reverted[key].id for key in commits if key in reverted and reverted[key].id in later]
            found = named if len(named) * 2 >= len(commits) else []
            if found := found or [key for key, marks in taken.items() if key in later and trace.is_mostly(marks)]:
                lapses[subject.task.id] = f"no longer done: its work was reverted by {found[0][:10]}"
            elif trace.is_mostly(taking):
                lapses[subject.task.id] = _STAGED
        return lapses

    def _read_commits(self, subjects: list[_Subject]) -> dict[str, list[tuple[str, Effect]]]:
        """For each subject, the commits that bear on it, oldest first."""
        cache, commits = self._project.cache / f"{self._project.worktree_key}.effects", self._branches.commits
        known = read_cache(cache)
        effects: dict[str, dict[str, Any]] = {s.key: known.get("effects", {}).get(s.key, {}) for s in subjects}
        earliest = min((s.trace.since for s in subjects), default=float("inf"))
        newly = min((s.trace.since for s in subjects if s.key not in known.get("effects", {})), default=float("inf"))
        seen = set(known.get("seen", []))
        unread = {
            commit.id: commit.parents[0] if commit.parents else ""
            for commit in commits.values()
            if commit.time >= (newly if commit.id in seen else earliest)
            if len(commit.parents) < 2 or commit.id in self._branches.stashes
        }
        about: dict[str, list[_Subject]] = defaultdict(list)
        for subject in subjects:
            samples = (mark for sample, _ in subject.trace.created for mark in sample)
            for name in (*subject.trace.files, subject.event, *samples):
                about[name].append(subject)
        for key, change in committed_changes(self._project.root, unread):
            marks, commit = change.marks(), commits[key]
            contents = [content for name, content in change.contents().items() if name not in self._task_files]
            names = chain(change.files, change.events, *contents)
            for subject in {s.key: s for name in names for s in about.get(name, [])}.values():
                renamed = subject.trace.renamed(contents)
                if effect := subject.trace.effect(commit, change, marks | renamed if renamed else marks, subject.event):
                    effects[subject.key][key] = effect
        if unread or effects.keys() != known.get("effects", {}).keys():
            write_cache(cache, {"seen": list(commits), "effects": effects})
        age = {key: number for number, key in enumerate(reversed(commits))}
        found = {
            name: [(key, Effect(*listed[key])) for key in sorted(listed.keys() & age.keys(), key=age.__getitem__)]
            for name, listed in effects.items()
        }
        # A task whose job was to remove what an earlier one added does not revert it.
        jobs = {key for listed in found.values() for key, effect in listed if effect.brings}
        return {name: [(k, e) for k, e in listed if not (e.silent and k in jobs)] for name, listed in found.items()}
