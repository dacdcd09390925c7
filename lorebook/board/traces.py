"""A trace: enough of a task's changes to know them again, in whatever commit or working tree they turn up."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lorebook.board.commits import Change, Commit, opposite
from lorebook.store.files import short_digest

_FILES, _MARKS_A_FILE, _REPLACED = 40, 12, 400
_TAKES_BACK = re.compile(r"(?i)(\w+(\(.*\))?: *)?(revert|undo|back(s|ed)? ?out|roll(s|ed)? ?back)|(?s:.*)This reverts")


class Effect(NamedTuple):
    """What one commit does to a task's work."""

    brings: list[str]
    takes: list[str]
    record: int
    """1 if it adds the task's change of status to the store, and -1 if it takes that back."""
    silent: bool
    """It is the exact reverse of the work, and its message does not call it a revert."""


@dataclass(frozen=True)
class Trace:
    since: int
    """When the work began, in seconds."""
    marks: list[str] = field(default_factory=list)
    """A sample of what it added to each file, or of what it removed where it added nothing."""
    replaced: list[str] = field(default_factory=list)
    """A sample of all that it removed."""
    files: list[str] = field(default_factory=list)
    digest: str = ""
    """Of all its marks."""
    head: str = ""
    """What was checked out when it was finished."""
    commits: dict[str, str] = field(default_factory=dict)
    """Its commits, each with its authorship."""
    subjects: list[str] = field(default_factory=list)
    """Digests of their subjects."""
    others: list[str] = field(default_factory=list)
    """The commits of the same time that it was built on."""

    @classmethod
    def of(cls, change: Change, since: int, head: str) -> "Trace | None":
        files = sorted((name for name in change.files if change.marks(name)), key=short_digest)[:_FILES]
        marks = []
        for name in files:
            found = sorted(change.marks(name))
            marks += ([mark for mark in found if mark[0] == "+"] or found)[:_MARKS_A_FILE]
        replaced = sorted(mark for mark in change.marks() if mark[0] == "-")[:_REPLACED]
        return cls(since, marks, replaced, files, digest_of(change.marks()), head) if marks else None

    @classmethod
    def from_data(cls, data: Any) -> "Trace | None":
        with suppress(TypeError):
            return cls(**data)
        return None

    def is_mostly(self, marks: Collection[str]) -> bool:
        return sum(mark in marks for mark in self.marks) * 2 > len(self.marks)

    def brought_by(self, marks: set[str], *, vouched: bool) -> list[str]:
        """Its marks among these. Where something else vouches for them, one is enough to stand for all."""
        if vouched and not marks.isdisjoint((*self.marks, *self.replaced)):
            return self.marks
        return [mark for mark in self.marks if mark in marks]

    def effect(self, commit: Commit, change: Change, marks: set[str], event: str) -> Effect | None:
        """`marks` are those of the commit's change. `event` is the time of the task's change of status."""
        if commit.time < self.since or commit.id in self.others:
            return None
        record = change.events[event]
        brings = self.brought_by(marks, vouched=record > 0)
        if brings and self.head in commit.parents:  # The next commit after the finish, perhaps with last touches.
            brings = self.marks
        if commit.id not in self.commits and not self.is_mostly(brings) and self._copies_it(commit, change, record):
            brings = self.marks
        said = bool(_TAKES_BACK.match(commit.message))
        takes = list(opposite(opposite(self.marks) & marks))
        # Later work may rewrite any line. Only a revert takes the work back.
        if takes and not said and digest_of(opposite(marks)) != self.digest:
            takes = []
        record = 1 if record > 0 else -1 if record and (said or not self.marks) else 0
        return Effect(brings, takes, record, bool(takes) and not said) if brings or takes or record else None

    def _copies_it(self, commit: Commit, change: Change, record: int) -> bool:
        """Whether it is all the task's commits rebased or squashed, though conflicts may have changed every line."""
        if not self.commits or change.files.keys().isdisjoint(self.files):
            return False
        # A squash lists the subjects of its commits, or has one as its own with a pull request's number.
        listed = [*commit.message.split("\n")[1:], *re.findall(r"^(.*) \(#\d+\)\n", commit.message)]
        if record > 0 and any(
            short_digest(line.strip().removeprefix("* ")) in self.subjects for line in listed if line
        ):
            return True
        return all(commit.authorship == own or f"\ncommit {key}" in commit.message for key, own in self.commits.items())


def digest_of(marks: Collection[str]) -> str:
    return short_digest(" ".join(sorted(marks)))
