"""A plan's dependencies: references by number, range, phase or title, resolved within the plan."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict

from lorebook import limits
from lorebook.board.plans.fields import NOTHING, Planned
from lorebook.board.plans.outline import GROUP, REFERENCES, Outline, label_key, label_order, read_label, references
from lorebook.board.plans.phases import phase_needs
from lorebook.errors import InvalidFile
from lorebook.text.display import one_line

_IN_PROSE = re.compile(
    rf"(?<!not )(?<!n't )\b(depends? on|depending on|blocked by|depends(?=:)|deps(?=:))[:*_\s]+({REFERENCES})"
    rf"|[(,;] ?(?:after|requires|needs):?\s+({REFERENCES})(?=\s*[),;])",
    re.I,
)
_REMARK = r"(?:\s*\([^()]{0,200}\))?"
_RULE = re.compile(rf"({REFERENCES}){_REMARK}:?\s+(depends? on|requires?|blocks?)\s+({REFERENCES})", re.I)
_EXISTING = re.compile(r"(?<![\w-])(?:[\w.-]{1,100}/)?item-\d+\b|\b(?=\d*[a-f])[0-9a-f]{8}(?:-[0-9a-f-]{27})?\b", re.I)
_EARLIER = re.compile(r"all (?:the )?(?:previous|prior|earlier|preceding|above|other)|all tasks|all$", re.I)


class Wiring:
    def __init__(self, source: str, tasks: list[Planned]) -> None:
        self._source, self._tasks = source, tasks
        self._by_name: dict[str, list[Planned]] = defaultdict(list)
        self._by_group: dict[str, list[Planned]] = defaultdict(list)
        numbered = any(task.label for task in tasks)
        for number, task in enumerate(tasks, 1):
            self._by_name[label_key(task.label) if numbered else str(number)].append(task)
            for group in task.groups:
                if label := read_label(group):
                    self._by_group[label_key(label.text)].append(task)
                elif phase := GROUP.match(group):
                    self._by_group[_phase_key(phase[1])].append(task)
        self._keys = sorted(filter(None, self._by_name), key=label_order)
        self._orders = [label_order(key) for key in self._keys]
        self._by_title = {task.title.lower().replace("`", ""): task for task in tasks}
        self._count = 0
        self.warnings: list[str] = []

    def wire(self, outline: Outline) -> None:
        """Fill in each task's `needs`."""
        for task in self._tasks:
            for name in ("depends", "mentions"):
                for value in task.body.fields.get(name, ()):
                    self._read_field(task, value, strict=name == "depends")
            said = f"{task.prose} {task.body.notes}" if task.prose else task.title
            for match in _IN_PROSE.finditer(" ".join(said.split())):
                # A bare number in a sentence may be a version, so only `T012` or `Task 12` must exist.
                certain = bool(match[2]) and (not match[2][0].isdigit() or match.string[match.end() :][:1] == ")")
                self._add(task, match[2] or match[3], strict=certain)
        for line in outline.dependency_lines:
            self._read_rule(line)
        for task in self._tasks:
            task.needs += [part for part in task.parts if task not in part.needs]
        for task, needs in phase_needs(outline, self._tasks):
            self._extend(task, needs)
        for task in self._tasks:
            task.needs = list(dict.fromkeys(task.needs))

    def _read_rule(self, text: str) -> None:
        """A line such as `T005 depends on T003` in a section about dependencies."""
        if rule := _RULE.match(text):
            later, earlier = (rule[3], rule[1]) if rule[2].lower().startswith("block") else (rule[1], rule[3])
            for first, last in references(later):
                for task in self._named(first, last, None):
                    self._add(task, earlier, strict=False)

    def _read_field(self, task: Planned, value: str, *, strict: bool) -> None:
        value = value.replace("*", "").replace("`", "").strip()
        if NOTHING.fullmatch(value):
            return
        if _EARLIER.match(value):
            self._extend(task, [other for other in self._tasks if other.line < task.line])
            return
        whole = value.lower().rstrip(".") in self._by_title
        parts = [value] if whole else re.split(r"[,;]|\band\b(?=\s+(?:[Tt]ask|[Pp]hase|item-))", _unremarked(value))
        for at, part in enumerate(part.strip(" .").removeprefix("and ") for part in parts):
            # After the first comma, a sentence may go on: `Task 1, which adds 2 tables`.
            listed = at == 0 or re.fullmatch(rf"{REFERENCES}|task.*|\S*\d", part, re.I)
            if part and (listed or not part[0].isdigit()):
                self._read_part(task, part, strict=strict and bool(listed))

    def _read_part(self, task: Planned, part: str, *, strict: bool) -> None:
        if titled := self._by_title.get(part.lower()):
            task.needs.append(titled)
        elif existing := _EXISTING.findall(part):
            task.needs += existing
        elif (phase := GROUP.match(part)) and (members := self._by_group.get(_phase_key(phase[1]))):
            self._extend(task, [member for member in members if member is not task])
        elif leading := re.match(REFERENCES, part, re.I) or re.search(rf"\b(?=task){REFERENCES}", part, re.I):
            self._add(task, leading[0], strict=strict or part.lower().startswith("task"))
        elif strict and " " not in part:
            raise self._unknown(task, part)
        elif strict:
            self.warnings.append(f"Line {task.line}: the dependency {one_line(part, 80)!r} names no task of the plan.")

    def _add(self, task: Planned, text: str, *, strict: bool) -> None:
        for first, last in references(text):
            found = self._named(first, last, task)
            if strict and not found:
                written = text if first == text.split()[-1] else first
                raise self._unknown(task, f"{first}-{last}" if last else written)
            self._extend(task, [other for other in found if other is not task or (strict and len(found) == 1)])

    def _extend(self, task: Planned, needs: list[Planned]) -> None:
        task.needs += needs
        self._count += max(len(needs), 1)  # Ranges also multiply references that lead nowhere.
        if self._count > limits.PLAN_DEPENDENCIES:
            raise InvalidFile(
                self._source, f"a plan is limited to {limits.PLAN_DEPENDENCIES:,} dependencies", task.line
            )

    def _named(self, first: str, last: str, seen_from: Planned | None) -> list[Planned]:
        keys = [label_key(first)]
        if last:
            low, high = label_order(keys[0]), label_order(label_key(last))
            keys = self._keys[bisect_left(self._orders, low) : bisect_right(self._orders, high)]
        found = []
        for key in keys:
            if same := self._by_name.get(key):
                # Where each chunk counts from 1 again, the nearest task above is meant.
                above = bisect_left(same, seen_from.line if seen_from else 0, key=lambda task: task.line)
                found.append(same[max(above - 1, 0)])
            else:
                found += self._by_group.get(key, ())
        return found

    def _unknown(self, task: Planned, name: str) -> InvalidFile:
        path = f"{one_line(task.title, 60)} -> {one_line(name, 60)}"
        return InvalidFile(
            self._source, f"unknown dependency: {path}. The plan has no such task; nothing was changed.", task.line
        )


def _unremarked(value: str) -> str:
    return re.sub(r"\([^()]*\)|\s[—–]\s(?!(?:Task |T)?\d).*|\. .*", "", value)


def _phase_key(name: str) -> str:
    return name.lower().replace(" ", "").rstrip(".")
