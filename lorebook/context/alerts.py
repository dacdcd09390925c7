"""Warnings that are never dropped: conflicts, stale memories and unreadable files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lorebook.context.candidates import Candidate
from lorebook.context.forms import claim_of, day, lines, quoted, reference, shrinking
from lorebook.context.packer import Group, Item, Need, Section
from lorebook.index.changes import Problem
from lorebook.memory.conflicts import Conflict, Conflicts
from lorebook.text.display import one_line

CONFLICTS, STALE_WARNINGS, NOTICES = Section("CONFLICTS"), Section("STALE WARNINGS"), Section("NOTICES")
_CONFLICT = Group("conflict", "`lorebook conflicts`", urgent=True)
_STALE = Group("stale warning", "`lorebook check`", urgent=True)
_UNREADABLE = Group("unreadable record", "`lorebook doctor`", urgent=True)
_SKIPPED = Group("skipped file", "`lorebook index`")
_NOTICE = Group("notice", "`lorebook doctor`")
_SKIPPED_NAMED = 3
URGENT = 2.0  # Above any score of totem's formula.


@dataclass
class Alerts:
    """Each kind takes turns with the others, so that many of one cannot push the first of another out."""

    most: int
    """How many of a kind could possibly fit. The rest are only counted."""
    items: list[Item] = field(default_factory=list)
    unlisted: Counter[Group] = field(default_factory=Counter)
    conflicts: list[dict[str, Any]] = field(default_factory=list)
    disputed: set[str] = field(default_factory=set)
    """The ids of the memories in those conflicts."""
    warnings: list[str] = field(default_factory=list)

    def add_conflicts(self, conflicts: Conflicts, ids: Sequence[str], *, others: bool) -> None:
        """Those that involve these memories, and after them, if wanted, the `others`."""
        if others:
            found, near, total = conflicts.around(ids, self.most)
        else:
            near = total = len(found := conflicts.open(about=ids))
            found = found[: self.most]
        self.unlisted[_CONFLICT] += total - len(found)
        for turn, conflict in enumerate(found):
            if turn >= near and conflict.possible:  # Doubtful and far from the task.
                self.unlisted[_CONFLICT] += 1
            else:
                self._add(CONFLICTS, _CONFLICT, turn, _conflict_forms(conflict))
            self.conflicts.append(conflict.to_json())
            self.disputed |= {conflict.newer.record.id, conflict.older.record.id}

    def add_stale(self, candidates: Sequence[Candidate]) -> None:
        for turn, candidate in enumerate(c for c in candidates if c.stale):
            changes = [s.trouble for s in candidate.sightings if s.stale]
            what = one_line("; ".join(changes), 160) or "marked as potentially stale"
            start = reference(candidate.record.short_id)
            forms = shrinking(f"{start} {one_line(candidate.record.title, 100)}: {what}", f"{start} {what}")
            self._add(STALE_WARNINGS, _STALE, turn, forms)
            self.warnings.append(f"Stale: {forms[0].removeprefix('- ')}")

    def add_unreadable(self, problems: Sequence[Problem]) -> None:
        records = [problem for problem in problems if problem.is_record]
        self.unlisted[_UNREADABLE] += len(records[self.most :])
        for turn, problem in enumerate(records[: self.most]):
            forms = shrinking(*(f"- Unreadable: {one_line(text, 400)}" for text in (str(problem), problem.path)))
            self._add(NOTICES, _UNREADABLE, turn - 0.5, forms)  # Half a turn ahead of the other kinds.
            self.warnings.append(forms[0].removeprefix("- "))

    def add_skipped(self, problems: Sequence[Problem]) -> None:
        """The files of sources that were not searched, any of which may hold what the task needs."""
        files = [problem for problem in problems if not problem.is_record]
        self.unlisted[_SKIPPED] += len(files[_SKIPPED_NAMED:])
        for turn, problem in enumerate(files[:_SKIPPED_NAMED]):
            forms = shrinking(*(f"- Not searched: {one_line(text, 200)}" for text in (str(problem), problem.path)))
            self._add(NOTICES, _SKIPPED, turn + 2, forms)
            self.warnings.append(forms[0].removeprefix("- "))

    def add_notices(self, notices: Sequence[str]) -> None:
        for turn, notice in enumerate(notices):
            self._add(NOTICES, _NOTICE, turn + 1, shrinking(*(f"- {one_line(notice, size)}" for size in (400, 100))))
            self.warnings.append(one_line(notice))

    def _add(self, section: Section, group: Group, turn: float, forms: tuple[str, ...]) -> None:
        self.items.append(Item("", section, forms, group, URGENT + 1 / (1 + turn), Need.ALWAYS))


def _conflict_forms(conflict: Conflict) -> tuple[str, ...]:
    a, b = conflict.newer.record, conflict.older.record
    doubt = "Possible: " if conflict.possible else ""
    start = f"{reference(conflict.id)} {doubt}{a.short_id} against the older {b.short_id}"
    claims = (quoted(f"{r.short_id} ({day(r.as_of)}): {one_line(claim_of(r), 200)}") for r in (a, b))
    return shrinking(
        lines(f"{start}: {one_line(conflict.condition, 120)}", *claims), f"{start}: {one_line(a.title, 50)}"
    )
