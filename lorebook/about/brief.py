"""A brief: the memories, rules, commits, tests, users and companions of a file, a folder, some lines or a symbol."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass, replace

from lorebook.about.discussions import discussions_of
from lorebook.about.history import History, commits_to, history_of
from lorebook.about.rules import AgentRule, rules_for
from lorebook.about.subject import Subject, Unknown, showable, subject_at, subject_named
from lorebook.about.users import User, users_of
from lorebook.caching import cached_property
from lorebook.graph.repository import votes
from lorebook.memory.results import Memory, sighted
from lorebook.model.entry import FILE_TOPIC, Entry
from lorebook.model.filter import Filter
from lorebook.model.record import LIVE, Evidence
from lorebook.text.display import one_line
from lorebook.text.secrets import mask_secrets
from lorebook.view import View

_NEARNESS = ("lines", "name", "file", "folder")
_MOST_MEMORIES = 200
_COMPANIONS = 8
_LEAST_SHARE = 0.1


@dataclass(frozen=True)
class Anchored:
    memory: Memory
    by: str
    """It cites the subject's `lines`, has its `name`, or is anchored in its `file` or to a `folder` or glob over it."""


@dataclass(frozen=True)
class Companion:
    """A file that has changed with the subject's."""

    path: str
    together: int
    commits: int
    """Out of so many of the latest commits to the subject's file."""


class Brief:
    """Each part is worked out when it is first read, so read them while the view is open, and only those needed.

    `memories`, `rules` and `companions` cost a query or two. `users` and `tests` share a search. `history` runs git.
    """

    def __init__(self, view: View, subject: Subject) -> None:
        self._view, self.subject = view, subject

    @cached_property
    def memories(self) -> list[Anchored]:
        """The nearest first, and then the most important."""
        view, subject = self._view, self.subject
        above = [*view.anchors_over([subject.path]), f"{FILE_TOPIC}.", f"{FILE_TOPIC}./"]
        names = [name.lower() for s in subject.symbols for name in (s.name, s.name.rpartition(".")[2])]
        wanted = Filter(kinds=["memory"], statuses=LIVE)
        found: dict[str, Anchored] = {}
        for by, narrowed in (
            ("folder", replace(wanted, topics=above)),
            ("file", replace(wanted, files=view.with_former_names([subject.path]))),
            ("name", replace(wanted, topics=names or [FILE_TOPIC])),
        ):
            for memory in sighted(view, view.select(narrowed, "importance", _MOST_MEMORIES)):
                if by != "name" or self._is_named_in(memory):
                    cites = any(subject.holds(s.path) and subject.overlaps(s.start, s.end) for s in memory.sightings)
                    found[memory.record.id] = Anchored(_masked(memory), "lines" if cites else by)
        live = (anchored for anchored in found.values() if anchored.memory.record.current_status in LIVE)
        return sorted(live, key=lambda it: (_NEARNESS.index(it.by), -it.memory.record.importance))

    def _is_named_in(self, memory: Memory) -> bool:
        """A tag such as `total` is no mention of the function."""
        said = f"{memory.record.title} {memory.record.statement}"
        names = {name for s in self.subject.symbols for name in (s.name, s.name.rpartition(".")[2])}
        return any((f"`{name}" if name.isalpha() and name.islower() else name) in said for name in names)

    @cached_property
    def rules(self) -> list[AgentRule]:
        return rules_for(self._view, self.subject)

    @cached_property
    def history(self) -> History:
        return history_of(self._view, self.subject)

    @cached_property
    def discussions(self) -> list[Entry]:
        """Pull requests, issues and reviews, those behind its commits first. Their text is not to be trusted."""
        return discussions_of(self._view, self.subject, [it for it in self.history.commits if not it.is_routine])

    @property
    def is_indexed(self) -> bool:
        """Users and tests are looked for in the index."""
        return bool(self._view.index.entries_in(self.subject.path, None, 1))

    @cached_property
    def _all_users(self) -> list[User]:
        return users_of(self._view, self.subject)

    @property
    def tests(self) -> list[User]:
        return [user for user in self._all_users if user.is_test]

    @property
    def users(self) -> list[User]:
        return [user for user in self._all_users if not user.is_test]

    @cached_property
    def companions(self) -> list[Companion]:
        """Those that changed with it at least twice, and in a tenth of its commits."""
        view, commits = self._view, commits_to(self._view, self.subject)
        counts = Counter(path for commit in commits for path in commit.files if not self.subject.holds(path))
        often = [path for path, count in counts.items() if count >= max(2, _LEAST_SHARE * len(commits))]
        weights = votes((commit, 1.0) for commit in commits)
        shown = showable(view, [path for path in often if os.path.lexists(view.project.root / path)])
        best = sorted(shown, key=lambda path: (-weights[path], path))[:_COMPANIONS]
        return [Companion(path, counts[path], len(commits)) for path in sorted(best, key=lambda path: -counts[path])]


def _masked(memory: Memory) -> Memory:
    """A record that was written by hand has not been masked."""
    texts = {name: mask_secrets(getattr(memory.record, name), set()) for name in ("title", "statement", "details")}
    return replace(memory, stored=replace(memory.stored, record=replace(memory.record, **texts)))


def brief(view: View, path: str, lines: tuple[int, int] | None = None, symbol: str = "") -> Brief:
    """For a file, which need not exist, or a folder. Raises `InvalidInput` for one that may not be shown."""
    view.include_sources()
    return Brief(view, subject_at(view, path, lines, symbol))


def brief_named(view: View, name: str) -> Brief:
    """For a name as a user gives it. A file that was renamed is followed."""
    view.include_sources()
    subject = subject_named(view, name)
    named = [] if subject.exists else view.entries(name)
    if len(named) == 1 and named[0].kind == "document":
        subject = subject_at(view, named[0].path, named[0].lines())
    if not subject.exists:
        (seen,) = view.tree.check([Evidence(subject.path, 0, 0)])
        if seen.state == "moved" and showable(view, [seen.path]):
            renamed = subject_at(view, seen.path)
            if symbol := name.partition("::")[2]:
                renamed = subject_at(view, seen.path, symbol=symbol)
            subject = replace(renamed, notes=(f"{one_line(subject.path)} was renamed to this.",))
    found = Brief(view, subject)
    if not subject.exists and not found.history.commits and all(it.by == "folder" for it in found.memories):
        if named:
            raise Unknown(f"{one_line(name, 80)!r} is no file or symbol; `get` shows that {named[0].kind}")
        raise Unknown(f"no file, folder or symbol is named {one_line(name, 80)!r}; `search` finds what is like it")
    return found
