"""Which tasks a plan means by `T002-T007`, `Phase 2`, `all user stories` or a title."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from lorebook.board.plans.fields import Planned
from lorebook.board.plans.outline import (
    GROUP,
    REFERENCES,
    Heading,
    Item,
    Outline,
    label_key,
    label_order,
    read_label,
    references,
)
from lorebook.board.plans.statements import (
    unmarked,
)

_NUMBER = r"(?:\d{1,3}(?:\.\d{1,2})?|(?-i:[A-Z]))\b"
_NUMBERS = rf"\s*({_NUMBER}(?:\s*(?:[-–,&/+]|, and|and|to|through)\s*{_NUMBER}){{0,20}})(\+(?! ?\w))?"
_PHASES = re.compile(rf"\b(?:phase|stage|chunk|part|milestone|sprint|wave|section|group)s?{_NUMBERS}", re.I)
_STORIES = re.compile(rf"\b(?:(?:user[ -])?stor(?:y|ies)|US-?){_NUMBERS}", re.I)
_ALL_STORIES = re.compile(
    r"\buser[ -]stor(?:ies|y phases?)\b(?!\s*\d)"
    r"|\b(?:all|every|the) (?:[\w-]+ ){0,2}stor(?:ies|y)\b(?!\s*\d)",
    re.I,
)
_STEM = 7  # `Foundation` names the phase `Foundational`.


@dataclass
class Named:
    """The tasks that some words name."""

    tasks: list[Planned] = field(default_factory=list)
    is_group: bool = False
    unknown: bool = False
    """Whether they also name a task that the plan does not have."""


class Names:
    """All that a plan's text can call its tasks: labels, titles, phases and user stories."""

    def __init__(self, outline: Outline, tasks: list[Planned]) -> None:
        self._tasks = tasks
        self._by_label: dict[str, list[Planned]] = defaultdict(list)
        labelled = any(task.label for task in tasks)
        for number, task in enumerate(tasks, 1):
            self._by_label[label_key(task.label) if labelled else str(number)].append(task)
        self._keys = sorted(filter(None, self._by_label), key=label_order)
        self._orders = [label_order(key) for key in self._keys]
        self._by_title = {_title_key(task.title): [task] for task in tasks}
        self._inner: dict[Planned, list[Planned]] = defaultdict(list)
        self.groups: dict[Heading | Item, list[Planned]] = {}
        """The headings and list items that hold tasks and are not tasks themselves."""
        self._by_number: dict[str, list[Planned]] = defaultdict(list)
        self._by_phase: dict[str, list[Planned]] = defaultdict(list)
        self._by_story: dict[str, list[Planned]] = defaultdict(list)
        self._by_word: dict[str, list[list[Planned]]] = defaultdict(list)
        starts, own = [task.block.start for task in tasks], {task.block: task for task in tasks}
        blocks: list[Heading | Item] = [*outline.headings, *outline.items.values()]
        for block in blocks:
            members = tasks[bisect_right(starts, block.start) : bisect_left(starts, block.end)]
            if block in own:
                self._inner[own[block]] += members
            elif members:
                self._add_group(block, members)
        for task in tasks:  # `2.1` is part of `2`, even if it is not indented.
            stem = task.label.rpartition(".")[0]
            if stem and len(above := self._by_label.get(label_key(stem), [])) == 1:
                self._inner[above[0]].append(task)

    def _add_group(self, block: Heading | Item, members: list[Planned]) -> None:
        self.groups[block] = members
        text = unmarked(block.text)
        phase, label = GROUP.match(text), read_label(text)
        if label:
            self._by_number[label_key(label.text)] += members
        elif phase and (number := _PHASES.match(phase[1])):
            self._by_phase[number[1].lower()] += members
        if isinstance(block, Heading) and block.level == 1 and not phase:
            return
        if (story := _STORIES.search(text)) and story[1].isdecimal():
            self._by_story[story[1]] += members
        name = label.rest if label else text[phase.end() :] if phase else text
        self._by_title.setdefault(_title_key(name), members)
        if word := re.search(r"[^\W\d]{3,}", name):
            self._by_word[word[0].lower()[:_STEM]].append(members)

    def family(self, task: Planned) -> list[Planned]:
        """The task, and then the tasks inside it."""
        return [task, *self._inner.get(task, ())]

    def titled(self, text: str) -> list[Planned]:
        return self._by_title.get(key, []) if (key := _title_key(text)) else []

    def numbered(self, first: str, last: str, seen_from: int) -> list[Planned]:
        """The tasks with a label, or in a range of labels."""
        keys = [label_key(first)]
        if last:
            low, high = label_order(keys[0]), label_order(label_key(last))
            keys = self._keys[bisect_left(self._orders, low) : bisect_left(self._orders, [*high, (10**9, "")])]
        found = []
        for key in keys:
            if same := self._by_label.get(key):
                # Where each chunk counts from 1 again, the nearest task above is meant.
                found.append(same[max(bisect_left(same, seen_from, key=lambda task: task.line) - 1, 0)])
            else:
                found += self._by_number.get(key, ())
        return found

    def listed(self, text: str, seen_from: int = 0) -> Named:
        found = [self.numbered(first, last, seen_from) for first, last in references(text)]
        return Named([task for tasks in found for task in tasks], unknown=not all(found))

    def phases(self, text: str) -> list[Planned]:
        """The tasks of the phases and user stories that the text names by number, or of all stories."""
        found = [task for match in _STORIES.finditer(text) for task in _in_range(self._by_story, match)]
        stories = [task for tasks in self._by_story.values() for task in tasks] if _ALL_STORIES.search(text) else []
        for match in _PHASES.finditer(text):
            if not (stories and match[2]):  # `User Stories (Phase 3+)` stops short of the phases after the stories.
                found += _in_range(self._by_phase or self._by_number, match)
        return found or stories

    def find(self, text: str, owner: Named | None = None, seen_from: int = 0, *, by_word: bool = True) -> Named:
        """What the text names. Where it has several lines, the first one that names anything counts."""
        for words in map(unmarked, text.split("\n")):
            if by_word and (titled := self.titled(words)):
                return Named(titled, is_group=len(titled) > 1)
            rest = _STORIES.sub("", _PHASES.sub("", words))
            named = self.listed(", ".join(self._references(rest)), seen_from)
            groups = self.phases(words) or (self._called(rest) if by_word else [])
            if owner and re.search(r"\bthis (?:phase|section|group|task)\b", words, re.I):
                return owner
            # In `Setup (T001, T002)` or `the US1 parser (T018)`, the labels say exactly what is meant.
            if groups and set(groups).isdisjoint(named.tasks):
                named.tasks, named.is_group = sorted({*groups, *named.tasks}, key=lambda task: task.line), True
            if named.tasks or named.unknown:
                return named
        return Named()

    def _references(self, text: str) -> Iterator[str]:
        """The labels in prose. A bare number counts only where it cannot be a quantity or a version."""
        text = re.sub(r"\bt(?=\d)", "T", text)
        for match in re.finditer(rf"(?<![\w.-]){REFERENCES}", text, re.I):
            before, after = text[: match.start()].strip(" :"), text[match.end() :]
            opens = not before or re.search(
                r"(?:[(,&+]|\b(?:steps?|and|both|of|complete|finish|do))$", before[-12:], re.I
            )
            alone = "." in match[0] or re.match(r"\s*(?:$|[^\w\s]|(?:must|should|can|is|are|has|have|first)\b)", after)
            if re.match(r"task|T-?\d", match[0], re.I) or (opens and alone and self.listed(match[0]).tasks):
                yield match[0]

    def _called(self, text: str) -> list[Planned]:
        """The tasks that a list names by their titles, or by the first words of their phases."""
        found: list[Planned] = []
        for part in re.split(r"[,+&]|\band\b", text):
            stems = [word[:_STEM] for word in re.findall(r"\w+", part.lower())[:3]]
            phases = [self._by_word[stem][0] for stem in stems if len(self._by_word.get(stem, ())) == 1]
            title = re.sub(r"\b(?:must|should|has to|needs to|comes?)\b.*", "", part)
            found += self.titled(title) or (phases[0] if phases else [])
        return found

    def in_turn(self, text: str) -> list[list[Planned]]:
        """The stages of a line such as `T001-T004 run in sequence` or `Complete the phases in order`."""
        if len(tasks := self.listed(", ".join(self._references(_PHASES.sub("", text)))).tasks) > 1:
            return [[task] for task in tasks] if len(set(tasks)) == len(tasks) else []
        chosen = set(self.phases(text))
        if re.search(r"\b(?:phases|sections|groups|stories)\b", text, re.I) and not re.search("within", text, re.I):
            return [tasks for tasks in (self._by_phase or self._by_number).values() if not chosen or tasks[0] in chosen]
        whole = re.match(r"(?:(?:all|the|do|complete|execute|run) )*tasks (?!within|in (?:each|the same))", text, re.I)
        return [[task] for task in self._tasks if not task.parts and (task in chosen or (whole and not chosen))]

    def implementations_and_tests(self) -> Iterator[tuple[list[Planned], list[Planned]]]:
        """The tasks of each `Implementation` subsection, with those of the `Tests` subsection above it."""
        for first, second in pairwise(group for group in self.groups if isinstance(group, Heading)):
            if first.parent is second.parent and re.match(
                r"\W*tests?\b.*\n\W*implementation", f"{first.text}\n{second.text}", re.I
            ):
                yield self.groups[second], self.groups[first]


def _title_key(text: str) -> str:
    return unmarked(text).lower().strip(" .:\"'“”")


def _in_range(groups: dict[str, list[Planned]], match: re.Match[str]) -> Iterator[Planned]:
    """The tasks of the groups in a list of numbers such as `1, 3-5` or `3+`."""
    for first, last in re.findall(rf"({_NUMBER})(?:\s*(?:[-–]|to|through)\s*({_NUMBER}))?", match[1]):
        if last or match[2]:
            low, high = label_order(first.lower()), label_order(last.lower() or "999")
            yield from (task for key, tasks in groups.items() if low <= label_order(key) <= high for task in tasks)
        else:
            yield from groups.get(first.lower(), ())
