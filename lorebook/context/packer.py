"""The packer: items go in by score, come out in section order, and never take more than the budget."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from lorebook.text.display import counted

_ALWAYS_SHARE = 1 / 2  # Of the room: a hundred conflicts must not crowd out what the task needs.
_WHOLE = ""


@dataclass(frozen=True)
class Group:
    """How items that are left out are counted, and the call that lists them. Without a noun they go uncounted."""

    noun: str
    call: str
    plural: str | None = None
    urgent: bool = False
    """Its count is among the last to go."""

    def note(self, number: int, call: str | None = None) -> str:
        if not (number and self.noun):
            return ""
        return f"Not shown: {counted(number, self.noun, self.plural)} ({call or self.call})\n"


UNCOUNTED = Group("", "")


@dataclass(frozen=True)
class Section:
    heading: str
    part: str = _WHOLE
    """Sections of one part share a ceiling."""


class Need(Enum):
    FIRST = auto()
    """Takes its room before anything else."""
    ALWAYS = auto()
    """Shrinks to a line, then to a count."""
    WANTED = auto()
    SPARE = auto()
    """Gets room only after every wanted item has some."""


@dataclass(frozen=True, eq=False)
class Item:
    key: str
    section: Section
    forms: tuple[str, ...]
    """The ways to show it, longest first."""
    group: Group
    score: float = 0.0
    need: Need = Need.WANTED
    relevant: bool = False
    """Whether an item that always shows also bears on the task, and so competes with the wanted ones."""


@dataclass(frozen=True)
class Packed:
    text: str
    shown: dict[Item, str]
    """The form that each item took, in the order of the text."""
    sections: dict[Section, str]
    """The text under each heading."""


@dataclass
class Packer:
    """Packs once. `measure` must not count a text higher than the sum of its lines."""

    sections: Sequence[Section]
    budget: int
    measure: Callable[[str], int]
    ceilings: Mapping[str, int] = field(default_factory=dict)
    head: str = ""
    """Whole lines that come first and are never cut, even if they exceed the budget."""
    calls: Mapping[str, str] = field(default_factory=dict)
    """By a group's noun, the call to name in place of its own."""

    def pack(self, items: Sequence[Item], unlisted: Mapping[Group, int] | None = None) -> Packed:
        """Within a section, items are printed in the order given. `unlisted` ones are only counted."""
        ranked = sorted(items, key=lambda item: (item.need is Need.SPARE, -item.score))
        missing = Counter(item.group for item in ranked) + Counter(unlisted or {})
        page = _Page(self, Counter(dict(sorted(missing.items(), key=lambda pair: not pair[0].urgent))))
        page.fill(ranked)
        shown = {item: page.forms[item] for item in items if item in page.forms}
        shown = dict(sorted(shown.items(), key=lambda pair: self.sections.index(pair[0].section)))
        bodies: dict[Section, str] = {}
        for item, form in shown.items():
            bodies[item.section] = f"{bodies.get(item.section, '')}{form}\n"
        text = self.head + "".join(_heading(section) + body for section, body in bodies.items()) + page.footer()
        return Packed(text.strip("\n"), shown, bodies)


def _heading(section: Section) -> str:
    return f"\n## {section.heading}\n"


class _Page:
    """What has been placed so far. The counts of what has not are paid for from the start."""

    def __init__(self, packer: Packer, missing: Counter[Group]) -> None:
        self.forms: dict[Item, str] = {}
        self._measure, self._missing = packer.measure, missing
        self._calls = packer.calls
        self._limits = {**packer.ceilings, _WHOLE: packer.budget}
        self._used = dict.fromkeys(self._limits, 0)
        self._room = packer.budget - self._measure(packer.head)
        self._sizes: dict[str, int] = {}
        self._opened: set[Section] = set()
        notes = sum(self._size(self._note(group, number)) for group, number in missing.items())
        self._used[_WHOLE] = self._measure(packer.head) + self._size("\n") + notes

    def fill(self, ranked: list[Item]) -> None:
        """Everything gets its shortest form before anything gets more."""
        first, always, spare = ([i for i in ranked if i.need is need] for need in (Need.FIRST, Need.ALWAYS, Need.SPARE))
        wanted = [item for item in ranked if item.need is Need.WANTED or (item.need is Need.ALWAYS and item.relevant)]
        self._start(first, self._limits)
        self._grow(first)
        share = self._share(_ALWAYS_SHARE)
        best_of_group = {item.group: item for item in reversed(always)}
        self._start([item for item in always if item is best_of_group[item.group]], self._limits)
        self._start(always, share)
        for item in wanted:
            self._start([item], self._limits)
            if item.need is Need.ALWAYS:
                self._lengthen(item)  # Its shortest form is a bare line, and the task needs to read it.
        self._start([*always, *spare], self._limits)
        self._grow(wanted)
        self._grow([*spare, *always])

    def footer(self) -> str:
        """The counts; where even those do not fit, as many as do, without their calls."""
        if self._used[_WHOLE] <= self._limits[_WHOLE]:
            return "\n" + "".join(self._note(group, number) for group, number in self._missing.items())
        counts = [counted(n, group.noun, group.plural) for group, n in self._missing.items() if group.note(n)]
        lines = (f"Not shown: {', '.join(counts[:size])}" for size in range(len(counts), 0, -1))
        return next((line for line in lines if self._measure(line) <= self._room), "")

    def _note(self, group: Group, number: int) -> str:
        return group.note(number, self._calls.get(group.noun))

    def _share(self, share: float) -> dict[str, int]:
        rooms = {part: max(limit - self._used[part], 0) for part, limit in self._limits.items()}
        return {part: limit - int((1 - share) * rooms[part]) for part, limit in self._limits.items()}

    def _start(self, items: list[Item], limits: Mapping[str, int]) -> None:
        """Give those that have no place yet their shortest form."""
        for item in items:
            if item not in self.forms:
                self._place(item, item.forms[-1], limits)

    def _grow(self, items: list[Item]) -> None:
        """Lengthen the items a step at a time, in turns, so that a long one does not starve the next."""
        while items := [item for item in items if self._lengthen(item)]:
            pass

    def _lengthen(self, item: Item) -> bool:
        step = item.forms.index(self.forms[item]) if item in self.forms else 0
        return step > 0 and self._place(item, item.forms[step - 1], self._limits)

    def _place(self, item: Item, form: str, limits: Mapping[str, int]) -> bool:
        old, group = self.forms.get(item), item.group
        cost = self._size(f"{form}\n") - (0 if old is None else self._size(f"{old}\n"))
        if item.section not in self._opened:
            cost += self._size(_heading(item.section))
        left = self._missing[group] - 1 if old is None else self._missing[group]
        costs = {item.section.part: cost}
        costs[_WHOLE] = cost
        if old is None:
            costs[_WHOLE] += self._size(self._note(group, left)) - self._size(self._note(group, left + 1))
        if any(self._used[part] + more > limits[part] for part, more in costs.items()):
            return False
        for part, more in costs.items():
            self._used[part] += more
        self.forms[item], self._missing[group] = form, left
        self._opened.add(item.section)
        return True

    def _size(self, text: str) -> int:
        if text not in self._sizes:
            self._sizes[text] = self._measure(text)
        return self._sizes[text]
