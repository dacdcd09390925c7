"""A plan's dependencies: which task waits for which.

A task's own `Depends` field is binding: an unknown name or a cycle there refuses the plan. Order that is stated
anywhere else is prose, so what cannot be used is reported and the rest is wired.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from lorebook import limits
from lorebook.board.plans.fields import NOTHING, Planned, read_body
from lorebook.board.plans.names import Named, Names
from lorebook.board.plans.outline import (
    REFERENCES,
    Block,
    Heading,
    Item,
    Outline,
    references,
)
from lorebook.board.plans.statements import (
    SELF,
    Wait,
    is_free_of_order,
    lines_of,
    step_of,
    unmarked,
    unread_clauses,
    waits,
    waves,
)
from lorebook.errors import InvalidFile
from lorebook.text.display import one_line

_IN_PROSE = re.compile(
    rf"(?<!not )(?<!n't )\b(depends? on|depending on|blocked by|depends(?=:)|deps(?=:))[:*_\s]+({REFERENCES})"
    rf"|[(,;] ?(?:after|requires|needs):?\s+({REFERENCES})(?=\s*[),;])",
    re.I,
)
# In a task's own text, only a verb with a name right after it states an order.
_OWN_VERB = re.compile(
    r"(?:(?:^|[(\[,;.—–-])\s*(?:(?:this(?: task)?|it|must|should|can|only|be|is|do|done|run|start|completed?) ){0,4}"
    r"(?:after|before|requires|needs|blocks|blocked by|depends on|waits for|prerequisites?)|←):? ?"
    r"(?:(?:tasks?|phases?|T|US)[ -]?\d|\d+\.\d|\d+(?:[,)]|$| and \d))(?:[^().;]|\.\d){0,200}",
    re.I,
)
_EXISTING = re.compile(r"(?<![\w-])(?:[\w.-]{1,100}/)?item-\d+\b|\b(?=\d*[a-f])[0-9a-f]{8}(?:-[0-9a-f-]{27})?\b", re.I)
_EARLIER = re.compile(r"all (?:the )?(?:previous|prior|earlier|preceding|above|other)|all tasks|all$", re.I)
_PREVIOUS = re.compile(r"\W*(?:the )?(?:previous|preceding) (?:task|one)\b", re.I)
_ABOUT_ORDER = re.compile(r"depend|\border(?:ing)?\b|sequenc|critical path|\bwaves\b|依赖", re.I)
_IN_TURN = re.compile(r"\b(?:sequential(?:ly)?|in (?:\w+ )?(?:order|sequence)|one after)\b", re.I)
_ALL = re.compile(
    r"\W*(?:(?:all|any)(?: (?:\w+ ){0,2}(?:phases?|tasks?|work|others))?|everything(?: else)?)"
    r"(?:\W*$| (?:be|is|are|must|can|compl))",
    re.I,
)


class Order:
    def __init__(self, source: str, outline: Outline, tasks: list[Planned]) -> None:
        self._source, self._outline, self._tasks = source, outline, tasks
        self._names = Names(outline, tasks)
        self._between_tasks: list[tuple[int, list[Planned], list[Planned]]] = []
        self._between_groups: list[tuple[int, list[Planned], list[Planned]]] = []
        self._parents = {item.parent for item in outline.items.values() if item.parent}
        self._count = 0
        self._warnings: dict[int, str] = {}

    def wire(self) -> list[str]:
        """Fill in each task's `needs`, and return the warnings."""
        for task in self._tasks:
            self._read_task(task)
        for group, members in self._names.groups.items():
            self._read_group(group, members)
        self._read_sections()
        for task in self._tasks:
            task.needs += [part for part in task.parts if task not in part.needs]
        self._connect(self._task_edges())
        self._connect(self._group_edges())
        for task in self._tasks:
            task.needs = list(dict.fromkeys(task.needs))
        return [f"Line {line}: {text}" for line, text in sorted(self._warnings.items())]

    def _read_task(self, task: Planned) -> None:
        for name in ("depends", "mentions"):
            for value in task.body.fields.get(name, ()):
                self._read_field(task, unmarked(value), strict=name == "depends")
        said = f"{task.prose} {task.body.notes}" if task.prose else task.title
        for match in _IN_PROSE.finditer(unmarked(" ".join(said.split()))):
            # A bare number in a sentence may be a version, so only `T012` or `Task 12` must exist.
            certain = bool(match[2]) and (not match[2][0].isdigit() or match.string[match.end() :][:1] == ")")
            self._add(task, match[2] or match[3], strict=certain)
        notes = re.sub(r"(?ms)^\s*```.*?^\s*```", "", task.body.notes)
        lines = [task.prose or task.title, *notes.split("\n")]
        if task.prose:  # What was read above is not read twice.
            lines = [re.sub(rf"(?i)\(depends on {REFERENCES}\)", "", line) for line in lines]
        self._read_own_text(lines, Named([task]), task.line)

    def _read_own_text(self, lines: Iterable[str], owner: Named, line: int) -> None:
        for found in (found for text in lines for found in _OWN_VERB.findall(unmarked(text))):
            for wait in waits(found.lstrip("([,;.—–- "), SELF):
                self._state(wait, line, owner, by_word=False)

    def _read_field(self, task: Planned, value: str, *, strict: bool) -> None:
        if NOTHING.fullmatch(value):
            return
        if _EARLIER.match(value) or _PREVIOUS.match(value):
            above = [other for other in self._tasks if other.line < task.line and task not in other.parts]
            self._extend(task, above[-1:] if _PREVIOUS.match(value) else above)
            return
        whole = self._names.titled(value)
        bare = re.sub(r"\([^()]*\)|\s[—–]\s(?!(?:Task |T)?\d).*|\. .*", "", value)
        parts = [value] if whole else re.split(r"[,;]|\band\b(?=\s+(?:[Tt]ask|[Pp]hase|item-))", bare)
        for at, part in enumerate(part.strip(" .").removeprefix("and ") for part in parts):
            # After the first comma, a sentence may go on: `Task 1, which adds 2 tables`.
            listed = at == 0 or re.fullmatch(rf"{REFERENCES}|task.*|\S*\d", part, re.I)
            if part and (listed or not part[0].isdigit()):
                self._read_part(task, part, strict=strict and bool(listed))

    def _read_part(self, task: Planned, part: str, *, strict: bool) -> None:
        if titled := self._names.titled(part):
            task.needs += titled
        elif existing := _EXISTING.findall(part):
            task.needs += existing
        elif members := self._names.phases(part):
            self._extend(task, [member for member in members if member is not task])
        elif leading := re.match(REFERENCES, part, re.I) or re.search(rf"\b(?=task){REFERENCES}", part, re.I):
            self._add(task, leading[0], strict=strict or part.lower().startswith("task"))
        elif strict and " " not in part:
            raise self._unknown(task, part)
        elif strict:
            self._warnings[task.line] = f"the dependency {one_line(part, 80)!r} names no task of the plan."

    def _add(self, task: Planned, text: str, *, strict: bool) -> None:
        for first, last in references(text):
            found = self._names.numbered(first, last, task.line)
            if strict and not found:
                written = text if first == text.split()[-1] else first
                raise self._unknown(task, f"{first}-{last}" if last else written)
            self._extend(task, [other for other in found if other is not task or (strict and len(found) == 1)])

    def _read_group(self, group: Heading | Item, members: list[Planned]) -> None:
        """What a heading or a parent box waits for, all its tasks wait for."""
        if len(members) == len(self._tasks) and isinstance(group, Heading) and group.level == 1:
            return  # What the whole plan waits for lies outside it.
        owner, line = Named(members, is_group=True), group.start + 1
        if isinstance(group, Heading):
            end = min([members[0].line - 1, *(child.start for child in group.children if child in self._names.groups)])
            body = read_body(self._outline, group.body, end)
        else:
            inner = frozenset(n for task in members for n in range(task.block.start, task.block.end))
            body = read_body(self._outline, group.start + 1, group.end, inner)
        for name in ("depends", "mentions"):
            for value in body.fields.get(name, ()):
                stated = [self._state(wait, line, owner) for wait in waits(f"after {value}", SELF)]
                if not any(stated) and name == "depends" and not NOTHING.fullmatch(value):
                    self._report(line, f"depends on {value}")
        if early := re.search(r"(?i)\bmust (?:be )?completed? before (\S+(?: \d\S*)?)", group.text):
            self._state(Wait(re.sub(r"^(?=\d)", "Phase ", early[1]), SELF), line, owner)
        else:
            self._read_own_text([re.sub(r"(?i)\b(?=depends on|blocked by)", ", ", group.text)], owner, line)

    def _read_sections(self) -> None:
        """Read the text that belongs to no task. In a section about order, all that names tasks must be understood."""
        owned = {n for task in self._tasks for n in range(task.block.start, task.end)}
        steps: dict[Heading | None, list[tuple[int, str]]] = defaultdict(list)
        leads: dict[Heading | None, str] = {}
        for block in self._outline.blocks:
            if not (block.item or block.is_code):  # A label such as `**Order:**` also covers the list under it.
                leads[block.heading] = block.text[:30].rpartition(":")[0]
            if block.is_code and (stages := waves(block)) is not None:
                self._read_waves(stages, block.start + 1)
            elif block.is_code and re.match(r'\s*{\s*"waves"', block.text) and block.start not in owned:
                self._warnings[block.start + 1] = "the waves are not valid JSON with a list of `tasks` in each."
            elif block.start not in owned and block.item not in self._names.groups:
                trail = [h for h in (block.heading.trail if block.heading else ()) if h not in self._names.groups]
                above = block.heading.text if block.heading else ""
                titles = (*(heading.text for heading in trail), leads.get(block.heading, ""))
                about_order = any(map(_ABOUT_ORDER.search, titles))
                for line, text in lines_of(block) if about_order or not block.is_code else ():
                    if self._read_line(block, line, text, about_order=about_order) or not about_order:
                        continue
                    counted = block.item and self._outline.lines[block.item.start].lstrip()[0].isdigit()
                    if step := step_of(text) or (text if counted and _is_sequence(above, text) else ""):
                        steps[block.heading].append((line, step))
                    elif self._mentions(text, line) and not is_free_of_order(f"{text} {above}"):
                        self._report(line, text)
        for listed in steps.values():
            named = [(line, text) for line, text in listed if self._names.find(text).tasks]
            for (_, earlier), (line, later) in pairwise(named):
                if not self._state(Wait(later, earlier), line):
                    self._report(line, later)

    def _read_line(self, block: Block, line: int, text: str, *, about_order: bool) -> bool:
        """Whether the line stated an order."""
        heading, parent = block.heading, block.item.parent if block.item else None
        owner = Named(self._names.groups.get(heading, []), is_group=True) if heading and heading.level > 1 else None
        subject = unmarked(parent.text if parent else heading.text if heading else "").partition(":")[0]
        # Under `Within each story`, words such as `tests` and `integration` are not the names of phases.
        within = bool(heading and re.match(r"\W*within", heading.text, re.I))
        if within and re.match(r"\W*tests?\b.* before implementation", text, re.I):
            self._between_groups += [(line, *pair) for pair in self._names.implementations_and_tests()]
            return True
        if re.match(r"\W*(?:checkpoint|independent test|verif|expected)", text, re.I) and not about_order:
            return False
        found = [wait for wait in waits(text) if about_order or not wait.arrow]
        stated = False
        for wait in found:
            later, earlier = (
                f"{side}\n{SELF if owner and owner.tasks else subject}" if "\n" in side else side
                for side in (wait.later, wait.earlier)
            )
            if self._state(Wait(later, earlier, wait.arrow), line, owner, by_word=about_order and not within):
                stated = True
            elif about_order and all(self._mentions(side, line) for side in (later, earlier)):
                self._report(line, text)
        if not found and about_order and _IN_TURN.search(text) and not is_free_of_order(text):
            stages = self._names.in_turn(unmarked(text))
            self._between_groups += [(line, later, earlier) for earlier, later in pairwise(stages)]
            return len(stages) > 1
        for clause in unread_clauses(text) if about_order else ():
            self._report(line, clause)
        # A line may only introduce the list under it, or offer another way: `Or one by one`.
        introduces = text.rstrip("* ").endswith(":") or block.item in self._parents
        return stated or (introduces and not found) or bool(re.match(r"\W*or\b", text, re.I))

    def _read_waves(self, stages: list[Wait], line: int) -> None:
        for wait in stages:
            later, earlier = (self._names.listed(side) for side in (wait.later, wait.earlier))
            self._between_tasks.append((line, later.tasks, earlier.tasks))
            if later.unknown or earlier.unknown:
                self._warnings[line] = "the waves name a task that the plan does not have."
        # Kiro leaves its checkpoints out of the waves. Each checks the work above it.
        placed = {task for _, later, earlier in self._between_tasks for task in (*later, *earlier)}
        for at, task in enumerate(self._tasks):
            if task not in placed and re.match(r"(?:final )?checkpoint", task.title, re.I):
                self._between_groups.append((line, [task], self._tasks[:at]))

    def _state(self, wait: Wait, line: int, owner: Named | None = None, *, by_word: bool = True) -> bool:
        """Note the wait, if both its sides name tasks."""
        later, earlier = (self._names.find(side, owner, line, by_word=by_word) for side in (wait.later, wait.earlier))
        if (later.tasks and _ALL.match(wait.earlier)) or (_EARLIER.match(wait.earlier.strip(" :")) and later.tasks):
            earlier = Named([task for task in self._tasks if task.line < later.tasks[0].line], is_group=True)
        elif earlier.tasks and _ALL.match(wait.later) and "\n" not in wait.later:
            later = Named([task for task in self._tasks if task.line > earlier.tasks[-1].line], is_group=True)
        self._spend(len(later.tasks) + len(earlier.tasks), line)
        if not (later.tasks and earlier.tasks):
            return False
        if wait.arrow and (set(later.tasks) <= set(earlier.tasks)):
            return True  # A tree that lists what a phase holds.
        if wait.arrow and later.tasks[0].line < earlier.tasks[0].line and _is_unsure(self._outline.lines[line - 1]):
            return False
        if later.unknown or earlier.unknown:
            self._warnings[line] = "this names a task that the plan does not have."
        # Where one side holds the other, as in `T004 blocks Phase 2`, the part of it below or above is meant.
        waiting, awaited = later.tasks, earlier.tasks
        if set(awaited) < set(waiting):
            waiting = [task for task in waiting if task.line > awaited[-1].line]
        elif set(waiting) < set(awaited):
            awaited = [task for task in awaited if task.line < waiting[0].line]
        between = self._between_groups if later.is_group or earlier.is_group else self._between_tasks
        between.append((line, waiting, awaited))
        return True

    def _task_edges(self) -> Iterator[tuple[int, Planned, Planned | str]]:
        for task in self._tasks:
            family = self._names.family(task)
            inside = set(family)
            yield from ((task.line, part, need) for part in family[1:] for need in task.needs if need not in inside)
        for line, later, earlier in self._between_tasks:
            for task in later:
                family = self._names.family(task)
                yield from ((line, part, need) for need in earlier if need not in family for part in family)

    def _group_edges(self) -> Iterator[tuple[int, Planned, Planned | str]]:
        """Only the tasks that open a group wait, and only for those that close the other. The rest follows."""
        for line, later, earlier in self._between_groups:
            self._spend(len(later) + len(earlier), line)
            members = dict.fromkeys(part for task in later for part in self._names.family(task))
            # A ticked task waits for nothing, so it passes no order on.
            passing = {task for task in members if not task.done}
            implied = {need for task in earlier if not task.done for need in task.needs}
            closing = [task for task in earlier if task not in implied and task not in members]
            yield from ((line, task, need) for task in members if passing.isdisjoint(task.needs) for need in closing)

    def _connect(self, edges: Iterable[tuple[int, Planned, Planned | str]]) -> None:
        """Add the edges, but none that closes a circle. Those that go against the plan's own order give way first."""
        new: dict[tuple[Planned, Planned | str], int] = {}
        for line, task, need in edges:
            self._spend(1, line)
            new.setdefault((task, need), line)
        fixed = {(task, need) for task in self._tasks for need in task.needs}
        new = {edge: line for edge, line in new.items() if edge not in fixed}
        for only_upward in (True, False) if new and any(map(_is_upward, (*fixed, *new))) else ():
            from lorebook.board.cycles import edges_in_cycles

            for edge in edges_in_cycles([*fixed, *new]):
                if edge in new and (_is_upward(edge) or not only_upward):
                    self._warnings[new.pop(edge)] = (
                        "part of this order was left out, as tasks would wait for each other."
                    )
        for task, need in new:
            task.needs.append(need)

    def _extend(self, task: Planned, needs: list[Planned]) -> None:
        task.needs += needs
        self._spend(len(needs), task.line)

    def _spend(self, count: int, line: int) -> None:
        self._count += max(count, 1)  # Ranges also multiply references that lead nowhere.
        if self._count > limits.PLAN_DEPENDENCIES:
            raise InvalidFile(self._source, f"a plan is limited to {limits.PLAN_DEPENDENCIES:,} dependencies", line)

    def _mentions(self, text: str, line: int) -> bool:
        """Whether the text holds a label, or the number of a phase or a story."""
        named = self._names.find(text, by_word=False)
        self._spend(len(named.tasks), line)
        return bool(named.tasks or named.unknown)

    def _report(self, line: int, text: str) -> None:
        self._warnings[line] = (
            f"the order in {one_line(unmarked(text), 80)!r} was not understood; write it as `A depends on B`."
        )

    def _unknown(self, task: Planned, name: str) -> InvalidFile:
        path = f"{one_line(task.title, 60)} -> {one_line(name, 60)}"
        return InvalidFile(
            self._source, f"unknown dependency: {path}. The plan has no such task; nothing was changed.", task.line
        )


def _is_upward(edge: tuple[Planned | str, Planned | str]) -> bool:
    """Whether a task waits for one further down the plan."""
    task, need = edge
    return isinstance(task, Planned) and isinstance(need, Planned) and need.line > task.line


def _is_unsure(line: str) -> bool:
    """Whether an arrow up the plan may be misread: in a drawing, or in `deps: T008 → T004`, which points backwards."""
    return bool(re.search(r"(?i)\bdep|[─-╿]", line)) or not re.search("[→←>]", line)


def _is_sequence(above: str, text: str) -> bool:
    """Whether an item of a numbered list is a step in an order. `above` is its heading."""
    return bool(re.search(r"order|sequence|path", above, re.I)) and not re.search(r"independent|any ?time", text, re.I)
