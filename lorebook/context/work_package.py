"""The work-package enricher: a task with the rules, earlier work and memory that it needs, within a budget."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from lorebook.board.display import handover_text, label, needs_text, next_json, waiting_text, words
from lorebook.board.task import Next, Task
from lorebook.board.tasks import Tasks
from lorebook.context import alerts, sections
from lorebook.context.candidates import LAPSED, judge, select
from lorebook.context.dependencies import dependency_forms, missing_work
from lorebook.context.files import LikelyFile, likely_files
from lorebook.context.forms import bullet, lines, quoted, shrinking
from lorebook.context.packer import Group, Item, Need, Packer, Section
from lorebook.context.rules import Rules
from lorebook.memory.conflicts import Conflicts
from lorebook.model.record import Record
from lorebook.retrieval.search import search
from lorebook.text.display import counted, one_line
from lorebook.view import View, Views

BUDGETS = {
    "trivial": (4_000, {"rules": 1_500, "dependencies": 1_000, "memory": 1_000}),
    "small": (6_000, {"rules": 2_000, "dependencies": 1_500, "memory": 1_500}),
    "medium": (8_000, {"rules": 2_500, "dependencies": 2_000, "memory": 2_000}),
    "large": (10_000, {"rules": 3_000, "dependencies": 2_500, "memory": 2_500}),
}
"""For each complexity, the characters of the whole package and the ceilings of its parts."""

_FILES, _NOTES = Section("KEY FILES"), Section("NOTES")
_DEPENDENCIES = Section("DEPENDENCIES", "dependencies")
_RULES = Section("PROJECT RULES", "rules")
_MEMORY = Section("MEMORY", "memory")
_SECTIONS = (
    *(_FILES, _NOTES, alerts.NOTICES, alerts.CONFLICTS),
    *(_DEPENDENCIES, _RULES, _MEMORY, sections.FILES, alerts.STALE_WARNINGS),
)
_MORE_RULES = Group("section of rules", "see CLAUDE.md and AGENTS.md", "sections of rules")
_MORE_MEMORY = Group("memory", "`context`", "memories")
_NOTES_SHARES = (0.7, 0.4, 0.15)  # Of the room that the criteria and constraints leave.
_QUERY_CHARACTERS = 1000
_HITS = 25
_ENOUGH = 4
_CHARACTERS_PER_MEMORY = 250  # One memory for so many gets its statement.
_CHARACTERS_PER_FILE = 2000
_ALERTS = 10


@dataclass(frozen=True)
class WorkPackage:
    found: Next
    task: Task
    text: str
    budget: int
    """In characters."""
    over_budget: bool
    """The task's own criteria and constraints, which are never cut, exceed the budget."""
    rules: str
    dependencies: str
    memory: str
    """These three are parts of the text."""
    memory_ids: tuple[str, ...]
    conflicts: tuple[dict[str, Any], ...]
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        return self.text

    @property
    def complexity(self) -> str:
        return self.task.complexity

    def to_json(self) -> dict[str, Any]:
        return next_json(self.found) | {
            "package": self.text,
            "complexity": self.complexity,
            "scope": _size(self.task),
            "budget": self.budget,
            "overBudget": self.over_budget,
            "projectRules": self.rules,
            "dependencyContext": self.dependencies,
            "memoryContext": self.memory,
            "memoryIds": list(self.memory_ids),
            "conflicts": list(self.conflicts),
            "warnings": list(self.warnings),
        }


@dataclass(frozen=True)
class NoTask:
    """Why no task is ready."""

    found: Next
    task: None = None

    def __str__(self) -> str:
        return self.text

    @property
    def text(self) -> str:
        return waiting_text(self.found)

    def to_json(self) -> dict[str, Any]:
        return next_json(self.found) | {"message": self.text, "warnings": list(self.found.warnings)}


class WorkPackages:
    def __init__(self, views: Views) -> None:
        self._views, self._tasks, self._conflicts = views, Tasks(views), Conflicts(views)

    def next(
        self,
        board: str | None = None,
        *,
        agent: str | None = None,
        peek: bool = False,
        files: bool = True,
        calls: Mapping[str, str] | None = None,
    ) -> WorkPackage | NoTask:
        """Claim the next task that is ready, or with `peek` only look at it, and enrich it.

        Without `files`, the code is not searched for the files that the task will probably touch.
        Counts of what is left out name commands; `calls` gives others by noun, such as a tool for "conflict".
        """
        with self._views.open() as view:
            found = self._tasks.next(board, agent=agent, peek=peek)
            return self._enrich(view, found, found.task, calls or {}, files=files) if found.task else NoTask(found)

    def of(self, name: str, board: str | None = None) -> WorkPackage:
        """The package of any task. Nothing is claimed."""
        with self._views.open() as view:
            task = self._tasks.get(name, board)
            return self._enrich(view, Next(task), task, {}, files=True)

    def _enrich(self, view: View, found: Next, task: Task, calls: Mapping[str, str], *, files: bool) -> WorkPackage:
        budget, ceilings = BUDGETS[task.complexity]
        head, query = _head(found, task), _query(task.record)
        if over_budget := len(head) > budget:
            head += f"\nThe task's criteria and constraints alone exceed the budget of {budget:,} characters.\n"
        notes = alerts.Alerts(_ALERTS)
        needed = self._tasks.dependencies(task) if task.needs else []
        rules = Rules(view)
        rules.read_for(task.record.files)
        notes.add_notices([*found.warnings, *missing_work(view.project, needed), *rules.warnings])
        likely = likely_files(view, query, task.record.files, budget // _CHARACTERS_PER_FILE) if files else []
        memories = self._memories(
            view, task, query, needed, likely, notes, ceilings["memory"] // _CHARACTERS_PER_MEMORY
        )
        rule_scores = rules.scores(query, ceilings["rules"] - len(f"\n## {_RULES.heading}\n"))
        more_needed = Group("dependency", f"`get {task.record.short_id}`", "dependencies")
        items = [
            *_own_items(task.record, budget - len(head)),
            *(Item(other.id, _DEPENDENCIES, dependency_forms(other), more_needed, 1.5) for other in needed),
            *(Item("", _RULES, (r.text,), _MORE_RULES, s) for r, s in zip(rules.found, rule_scores, strict=True)),
            *memories,
            *(file.item(told={rule.path for rule in rules.found}) for file in likely),
            *notes.items,
        ]
        packed = Packer(_SECTIONS, budget, len, ceilings, head, calls=calls).pack(items, notes.unlisted)
        return WorkPackage(
            found,
            task,
            packed.text,
            budget,
            over_budget,
            rules=packed.sections.get(_RULES, ""),
            dependencies=packed.sections.get(_DEPENDENCIES, ""),
            memory=packed.sections.get(_MEMORY, ""),
            memory_ids=tuple(item.key for item in packed.shown if item.section is _MEMORY),
            conflicts=tuple(notes.conflicts),
            warnings=tuple(notes.warnings),
        )

    def _memories(
        self,
        view: View,
        task: Task,
        query: str,
        needed: Sequence[Task],
        files: Sequence[LikelyFile],
        notes: alerts.Alerts,
        most: int,
    ) -> list[Item]:
        """Without other boards' own learnings, and without what the dependencies' part already says."""
        record = task.record
        ask = partial(search, view, limit=_HITS, kinds="memory", files=record.files[:_HITS], for_task=True)
        searches = [ask(query)]
        if query != _subject(record) and sum(not hit.weak for hit in searches[0]) < _ENOUGH:
            searches.append(ask(_subject(record)))  # Stock criteria such as "tests pass" can drown the title.
        told = {decision for other in needed for decision in other.outcome.decisions}
        hits = sorted((c for results in searches for c in judge(view, results)[0]), key=lambda c: -c.similarity)
        hits += [candidate for file in files for candidate in file.memories]
        ours = [c for c in hits if c.record.type != "learning" or c.record.board in ("", task.board)]
        chosen = select(view, ours, record.tags, most)
        notes.add_conflicts(self._conflicts, [c.id for c in chosen.chosen if c.id in chosen.leaders], others=False)
        notes.add_stale(chosen.chosen)
        notes.unlisted[LAPSED] += chosen.lapsed
        notes.add_unreadable(view.problems())
        # Documents that still wait for their vectors take nothing from these hits.
        last = searches[-1]
        if last.about_vectors and (not last.pending or any(hit.confidence is None for hit in last)):
            notes.add_notices([last.about_vectors])
        untold = (c for c in chosen.chosen if c.record.statement not in told)
        return [
            c.item(_MEMORY, _MORE_MEMORY, leads=c.id in chosen.leaders, disputed=c.id in notes.disputed | chosen.newer)
            for c in untold
        ]


def _subject(record: Record) -> str:
    return lines(record.title, " ".join(record.tags))[:_QUERY_CHARACTERS]


def _query(record: Record) -> str:
    said = (_subject(record), *record.criteria, *record.constraints, record.statement)
    return lines(*said)[:_QUERY_CHARACTERS]


def _size(task: Task) -> str:
    record = task.record
    sizes = (
        counted(len(record.files), "file"),
        counted(len(record.criteria), "criterion", "criteria"),
        counted(len(task.needs), "dependency", "dependencies"),
    )
    return ", ".join(size for size in sizes if not size.startswith("0 ")) or "not stated"


def _state(found: Next, task: Task) -> str:
    if found.resumed:
        return "yours already"
    if task.claim and not found.claimed:
        return f"{words(task.status)}, claimed" + (f" by {one_line(task.holder, 100)}" if task.holder else "")
    return "claimed" if found.claimed else f"{words(task.status)}, not claimed"


def _head(found: Next, task: Task) -> str:
    """What is never cut."""
    record, state = task.record, _state(found, task)
    tags = f" Tags: {one_line(', '.join(record.tags), 150)}." if record.tags else ""
    blocks = [
        f"# {label(task)}: {one_line(task.title)}",
        f"Task {record.short_id} ({state}): {one_line(record.type, 20)}, {record.priority} priority.{tags}",
        f"Complexity: {task.complexity}. Size: {_size(task)}.",
        *([f"Plan: {one_line(task.plan, 200)}"] if task.plan else []),
        *([f"Hand-over: {handover_text(task, 300)}"] if task.handover else []),
        *([f"Waits for {needs_text(task.waits_for, 4)}."] if task.waits_for else []),
    ]
    for heading, sentences in (("EXIT CRITERIA", record.criteria), ("CONSTRAINTS", record.constraints)):
        blocks += [f"\n## {heading}", *map(bullet, sentences)] if sentences else []
    return "\n".join(blocks) + "\n"


def _own_items(record: Record, room: int) -> Iterator[Item]:
    """The task's files and notes, which give way only to its criteria and constraints."""
    call = f"`get {record.short_id}`"
    if record.files:
        forms = shrinking(*(_file_list(record.files, most, call) for most in (40, 10, 3)))
        yield Item("", _FILES, forms, Group("list of files", call), 1, Need.FIRST)
    if notes := quoted(lines(record.statement, record.details)):
        sizes = [size for share in _NOTES_SHARES if 0 < (size := int(room * share)) < len(notes)]
        cut = [f"{notes[:size].rstrip()}… (the rest: {call})" for size in sizes]
        whole = [notes] if len(notes) <= room * _NOTES_SHARES[0] or not cut else []
        yield Item("", _NOTES, shrinking(*whole, *cut), Group("note", call), 0, Need.FIRST)


def _file_list(files: Sequence[str], most: int, call: str) -> str:
    more = f"- and {len(files) - most:,} more ({call})" if len(files) > most else ""
    return lines(*(bullet(one_line(file, 200)) for file in files[:most]), more)
