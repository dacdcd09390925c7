"""The packer: items go in by score, come out in section order, and never take more than the budget."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from lorebook.text.display import counted
from lorebook.text.terms import WORD, normalised, stem
from lorebook.text.wording import differ_in_case

_ALWAYS_SHARE = 1 / 2  # Of the room: a hundred conflicts must not crowd out what the task needs.
_WHOLE = ""
_SHARED = 0.8
_FILLERS = frozenset(("a", "an", "the", "is", "are", "be", "we", "our", "that", "it", "its"))
_TELLING = frozenset(map(stem, ("no", "not", "t", "never", "cannot", "without", "avoid", "except", "unless", "only")))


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
    """Gets only room that nothing else has a use for."""


@dataclass(frozen=True, eq=False)
class Item:
    key: str
    section: Section
    forms: tuple[str, ...]
    """The ways to show it, longest first."""
    group: Group
    score: float = 0.0
    need: Need = Need.WANTED
    relevant: bool = True
    """Whether an item that always shows also competes with the wanted ones."""
    gist: str = ""
    """What it says. Of several items that say nearly the same, only the best is shown."""


@dataclass(frozen=True)
class Packed:
    text: str
    shown: dict[Item, str]
    """The form that each item took, in the order of the text."""
    duplicates: dict[Item, Item]
    """Items that were dropped, each with the one that says the same."""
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
    leaders: int = 0
    """How many of the best wanted items get more than a line before the others get theirs."""
    calls: Mapping[str, str] = field(default_factory=dict)
    """By a group's noun, the call to name in place of its own."""

    def pack(self, items: Sequence[Item], unlisted: Mapping[Group, int] | None = None) -> Packed:
        """Within a section, items are printed in the order given. `unlisted` ones are only counted."""
        ranked = sorted(items, key=lambda item: (item.need is Need.SPARE, -item.score))
        duplicates = _duplicates(ranked)
        ranked = [item for item in ranked if item not in duplicates]
        missing = Counter(item.group for item in ranked) + Counter(unlisted or {})
        page = _Page(self, Counter(dict(sorted(missing.items(), key=lambda pair: not pair[0].urgent))))
        page.fill(ranked)
        shown = {item: page.forms[item] for item in items if item in page.forms}
        shown = dict(sorted(shown.items(), key=lambda pair: self.sections.index(pair[0].section)))
        bodies: dict[Section, str] = {}
        for item, form in shown.items():
            bodies[item.section] = f"{bodies.get(item.section, '')}{form}\n"
        text = self.head + "".join(_heading(section) + body for section, body in bodies.items()) + page.footer()
        return Packed(text.strip("\n"), shown, duplicates, bodies)


def _heading(section: Section) -> str:
    return f"\n## {section.heading}\n"


def _duplicates(ranked: Iterable[Item]) -> dict[Item, Item]:
    """Of two that say the same, one that always shows is the one to stay."""
    seen = Duplicates()
    in_turn = sorted((item for item in ranked if item.gist), key=lambda item: item.need is not Need.ALWAYS)
    return {item: twin for item in in_turn if (twin := seen.add(item, item.gist))}


class _Page:
    """What has been placed so far. The counts of what has not are paid for from the start."""

    def __init__(self, packer: Packer, missing: Counter[Group]) -> None:
        self.forms: dict[Item, str] = {}
        self._measure, self._missing = packer.measure, missing
        self._leaders, self._calls = packer.leaders, packer.calls
        self._limits = {**packer.ceilings, _WHOLE: packer.budget}
        self._used = dict.fromkeys(self._limits, 0)
        self._room = packer.budget - self._measure(packer.head)
        self._sizes: dict[str, int] = {}
        self._opened: set[Section] = set()
        notes = sum(self._size(self._note(group, number)) for group, number in missing.items())
        self._used[_WHOLE] = self._measure(packer.head) + self._size("\n") + notes

    def fill(self, ranked: list[Item]) -> None:
        """Apart from the leaders, everything that is wanted gets a line before anything gets more."""
        first, always, spare = ([i for i in ranked if i.need is need] for need in (Need.FIRST, Need.ALWAYS, Need.SPARE))
        wanted = [item for item in ranked if item.need is Need.WANTED or (item.need is Need.ALWAYS and item.relevant)]
        self._start(first, self._limits)
        self._grow(first)
        share = self._share(_ALWAYS_SHARE)
        best_of_group = {item.group: item for item in reversed(always)}
        self._start([item for item in always if item is best_of_group[item.group]], self._limits)
        self._start(always, share)
        leaders = [item for item in wanted if item.gist][: self._leaders]
        self._start(leaders, self._limits)
        for item in leaders:
            self._lengthen(item)
        self._start([*wanted, *always], self._limits)
        self._grow(wanted)
        self._start(spare, self._limits)
        self._grow([*always, *spare])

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


class Duplicates:
    """A text repeats another if it has the same words in the same order, give or take a few that change nothing.

    Dropping distinct advice costs more than a repeat, so the test is strict.
    """

    def __init__(self) -> None:
        self._seen: list[tuple[Item, str, list[str], frozenset[str]]] = []

    def add(self, owner: Item, text: str) -> Item | None:
        """The owner of an earlier text that this one repeats. If there is none, the text is remembered."""
        words = [stem(word) for word in WORD.findall(normalised(text).lower()) if word not in _FILLERS]
        distinct = frozenset(words)
        for other, their_text, theirs, their_distinct in self._seen:
            nested = distinct <= their_distinct or distinct >= their_distinct
            if nested and _repeats(words, theirs) and not differ_in_case(text, their_text):
                return other
        self._seen.append((owner, text, words, distinct))
        return None


def _repeats(one: list[str], other: list[str]) -> bool:
    shorter, longer = sorted((one, other), key=len)
    if not shorter or len(shorter) < _SHARED * len(longer):
        return False
    matched = 0
    for word in longer:
        if matched < len(shorter) and word == shorter[matched]:
            matched += 1
        elif word in _TELLING or not word.isalpha():
            return False
    return matched == len(shorter)
