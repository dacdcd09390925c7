"""Which task of an edited plan is which task on the board.

A wrong match is worse than none, because new work would inherit `done`. So a finished task is matched only where it
and the headings above it are worded as before, apart from layout and numbering. A task that is not finished may
change more. Numbers and positions never make a match.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from lorebook.board.plans.fields import PART_OF, field_name
from lorebook.board.plans.outline import GROUP, REFERENCES, read_label
from lorebook.caching import cached_property

Words = tuple[str, ...]

_NEARBY = 100
_WORD = re.compile(
    r"[\u3040-\u9fff]|(?<![\w-])--?\w[\w-]*|[^\W_](?:\w|[./](?=\w))*[+#]*|[<>=!]=|[<>=%$]|(?<!\S)-(?=\d)"
)
_ARTICLES = frozenset(("the", "a", "an"))
_REMARK = re.compile(
    rf"\((?:depends? on|blocked by|after|before|blocks|requires|needs):? (?=T|\d+\.\d|\d+\)){REFERENCES}\)"
    rf"|\b(?:(?:depends? on|blocked by):? |(?:after|before|blocks|requires|needs):? (?=T)){REFERENCES}"
    r"|\((?:priority: )?P\d\)|[(\[](?:done|completed?|wip|in progress|blocked|optional)[)\]]"
    r"|[—–✅-] (?:done|completed?)$",
    re.I,
)
_NUMBERING = re.compile(r"\b(?:task|requirements?:)[ -]?\d[\d., ]*|\bT\d{3,}|^\W*step \d+", re.I | re.M)
_LAYOUT = re.compile(
    r"^[ \t]*(?:(?:[-*+]|\d+[.)]|#+) +)?(?:\[[ xX]?\] )?|`|(?<!/)\*\*(?!/)|[✅✔✓🎯🚧\ufe0f]|(?<!\.)\.(?=\s*\Z)", re.M
)
# Words that do not tell one plan or section from another.
_FILLER = re.compile("plan|tasks?|list|implementation|todo|to|do|done|project|feature|for|of|and|mvp|draft|final|wip")
_SCHEDULE = re.compile(r"(?i)\W*(?:now|next|later|backlog|doing|in progress|completed?|finished)\W*")
# A title with no other words, such as `Write the tests`, is about the work above it.
_ROUTINE = re.compile(
    "add|all|and|build|changelog|changes|check|clean|cleanup|code|commit|create|deploy|docs|document|documentation|e2e"
    r"|failing|final|fix|full|implement|implementation|integration|it|lint|linter|merge|open|pass|pr|production|pull"
    r"|push|readme(?:\.md)?|refactor|release|request|review|run|ship|staging|suite|tests?|to|unit|up|update|verify|write"
)
_MAKING = frozenset(("add", "create", "implement", "build", "write", "make"))
# Real words that are a slip of the finger apart. A change from one of them to another is no typo.
_LOOKALIKE_TEXT = """
able affect angel angle back band bank bard basket batch bath batter better bitter black blank block board brand broad
bucket butter caching cart case cash casual catch causal cause cease chain chart chin choose chose claim clam clause
clock cloud coaching coast code coder cold complement compliment contact contract cost could count country county
crash daft data date diner dinner draft drift effect even event evict exist exists exit exits expert export feed field
file filed files filled filter fitter font form freed from front header herder hoist host insert ladder lander last
later latter lead leader least letter list litter live liver loader locker locking logic login logon looking loose
lose lost manager massage master match math medal message metal modal mode model moment mount muster node pacing
packet paint pairing parsing patch path pause person picket pint placing plain plan plane plant plus pocket point
police policy polling pooling pose post poster print pulse quiet quite rack rate read reader ready recent render
resent reset rest root route router sack sage sale scale score seating seed setting shore short shot side sight sign
signed sing singed site sitting slack slate slide slit slot snack sore sort sped speed spit split sport spot sprint
stack stage stale staring starting state steam sting store stream string suit suite super supper table tack tale test
tests text them theme thread threat ticker tier timing timings tire tracer tracing track tracker tracking trail tread
treat trial trucking unit unite united unity untied vendor word world
"""
_LOOKALIKES = frozenset(_LOOKALIKE_TEXT.split())


@dataclass(frozen=True, eq=False)
class Sketch:
    """What matching knows of a task, in a plan or on the board."""

    title: str
    fingerprint: str
    """Of the title as the plan had it, which an edit on the board does not change."""
    texts: tuple[tuple[str, str], ...]
    """Its notes, criteria and files, each with the digest that it had in the plan."""
    headings: tuple[str, ...]
    """The plan's title, or "", and then the headings and boxes above the task."""
    after: str
    """The fingerprint of the task above it. It tells apart tasks that read the same."""
    ticked: bool
    status: str = "pending"
    left: bool = False
    """Whether an earlier edit took it out of the plan."""
    constraints: tuple[str, ...] = ()
    """In a plan, only its own. On the board, also those that hold for every task."""
    constraints_digest: str = ""

    @cached_property
    def words(self) -> Words:
        return _words(_REMARK.sub("", self.title))

    @cached_property
    def text(self) -> Words:
        return tuple(word for _, text in self.texts for word in _text_words(text))

    @cached_property
    def place(self) -> tuple[Words, ...]:
        return tuple(_heading_words(text, is_title=at == 0) for at, text in enumerate(self.headings))

    @cached_property
    def exact_place(self) -> tuple[Words, ...]:
        """The wording of the headings that say what the work is about."""
        names = (self.headings[0], *(_unnumbered(text) for text in self.headings[1:] if not _SCHEDULE.fullmatch(text)))
        words = (tuple(w for w in _wording(name) if not _FILLER.fullmatch(w.lower()) and w != ":") for name in names)
        return tuple(filter(None, words))

    @property
    def reading(self) -> Hashable:
        """Equal for tasks that read the same, under the same headings."""
        return self.fingerprint, self.place, self.text


@dataclass(frozen=True)
class Matches:
    pairs: dict[Sketch, Sketch]
    """For each task of the plan that is on the board, that task."""
    is_another_plan: bool


def match(old: Sequence[Sketch], new: Sequence[Sketch]) -> Matches:
    pairs = _Matcher(old, new, another_plan=False).pairs()
    present, taken = [task for task in old if not task.left], set(pairs.values())
    done = [task for task in present if task.status == "done"]
    gone = [task for task in done if task not in taken]
    replaced = min(len(gone), len(new) - len(pairs))
    mostly_new = len(pairs) * 2 < min(len(present), len(new)) and len(gone) * 2 > len(done)
    cleared = any(before.ticked and not after.ticked for after, before in pairs.items())
    # A title that says what the plan is for, and stays, speaks for one plan.
    share = 2 if is_specific(new[0].headings[0]) else 3
    # One template serves many features. What they share, such as `Run the tests`, must be done again for each.
    if mostly_new or (replaced >= 2 and replaced * share >= len(present)) or (replaced and cleared):
        return Matches(_Matcher(old, new, another_plan=True).pairs(), is_another_plan=True)
    if replaced:
        follows_new_work = False
        for task in new:
            if not all(map(_ROUTINE.fullmatch, task.words)):
                follows_new_work = task not in pairs
            elif follows_new_work and task in pairs and pairs[task].status == "done" and not task.ticked:
                del pairs[task]
    return Matches(pairs, is_another_plan=False)


def same_subject(before: str, after: str) -> bool:
    """Whether two plans' titles could be of one feature."""
    first, second = (_heading_words(title, is_title=True) for title in (before, after))
    return not (first and second) or _same_words(first, second)


def is_specific(plan_title: str) -> bool:
    """Whether it says more than `Tasks` or `Implementation Plan`."""
    return bool(_heading_words(plan_title, is_title=True))


def same_work(before: Sketch, after: Sketch) -> bool:
    """Whether the whole text is the same, but for layout and numbering. Any word, even a typo, could be new work."""
    if before.fingerprint != after.fingerprint and _wording(before.title) != _wording(after.title):
        return False
    added = set(map(_wording, after.constraints)) - set(map(_wording, before.constraints))
    return (before.constraints_digest == after.constraints_digest or not added) and all(
        old_digest == new_digest or _wording(_work_text(old)) == _wording(_work_text(new))
        for (old_digest, old), (new_digest, new) in zip(before.texts, after.texts, strict=True)
    )


class _Matcher:
    def __init__(self, old: Sequence[Sketch], new: Sequence[Sketch], *, another_plan: bool) -> None:
        self._old, self._new, self._another_plan = sorted(old, key=lambda task: task.left), new, another_plan
        present = [task for task in old if not task.left]
        self._old_headings, self._new_headings = ({h for t in side for h in t.place} for side in (present, new))
        self._old_titles, self._new_titles = (Counter(task.fingerprint for task in side) for side in (present, new))
        self._old_copies, self._new_copies = (Counter(task.reading for task in side) for side in (present, new))
        self._pairs: dict[Sketch, Sketch] = {}

    def pairs(self) -> dict[Sketch, Sketch]:
        # Strictest first, so that tasks with one title keep their own records.
        self._pair_by(lambda task: (task.reading, task.after))
        self._pair_by(lambda task: task.reading)
        self._pair_by(lambda task: (task.fingerprint, task.place))
        self._pair_by(lambda task: (task.fingerprint, task.text))
        self._pair_by(lambda task: task.fingerprint)
        self._pair_by(
            lambda task: re.sub(r"(?<!\d) | (?!\d)", "", " ".join(task.words)) or task.title
        )  # `log in`, `login`
        self._pair_nearby(lambda before, after: _same_words(before.words, after.words))
        self._pair_nearby(self._is_reworded)
        return self._pairs

    def _unpaired(self) -> tuple[list[Sketch], list[Sketch]]:
        taken = set(self._pairs.values())
        return [task for task in self._old if task not in taken], [t for t in self._new if t not in self._pairs]

    def _pair_by(self, key: Callable[[Sketch], Hashable]) -> None:
        old, new = self._unpaired()
        free: dict[Hashable, list[Sketch]] = defaultdict(list)
        for task in old:
            free[key(task)].append(task)
        for after in new:
            same = free[key(after)]
            if before := next((task for task in same[:_NEARBY] if self._may_become(task, after)), None):
                self._pairs[after] = before
                same.remove(before)

    def _pair_nearby(self, alike: Callable[[Sketch, Sketch], bool]) -> None:
        """Pair edited tasks, where each is like the other and like no third."""
        old, new = self._unpaired()
        found = [
            (before, after)
            for rank, after in enumerate(new)
            for before in old[max(rank - _NEARBY, 0) : rank + _NEARBY]
            if not before.left and alike(before, after) and self._may_become(before, after)
        ]
        counts = Counter(task for pair in found for task in pair)
        self._pairs |= {after: before for before, after in found if counts[before] == counts[after] == 1}

    def _may_become(self, before: Sketch, after: Sketch) -> bool:
        """For two tasks with one title: whether all else allows that they are one."""
        if before.status == "done" and after.ticked:
            return True  # The plan itself says that it is done.
        if before.status == "pending":
            return same_subject(before.headings[0], after.headings[0])
        if self._another_plan or not self._same_place(before, after):
            return False
        if before.status in ("in_progress", "blocked"):
            return True
        # A record without `after` does not store all its headings either.
        return (not before.after or before.exact_place == after.exact_place) and same_work(before, after)

    def _same_place(self, before: Sketch, after: Sketch) -> bool:
        """A task may move. But under `Orders` in place of `Users`, `Write the tests` is other work."""
        gone, came = (
            [heading for heading in one.place if heading and not any(_same_words(heading, h) for h in other.place)]
            for one, other in ((before, after), (after, before))
        )
        only_one = max(self._old_titles[before.fingerprint], self._new_titles[after.fingerprint]) <= 1
        if gone and came:
            replaced = not self._new_headings.issuperset(gone) and not self._old_headings.issuperset(came)
            return only_one and not replaced and not before.left
        if only_one and not (before.left and self._old_titles[before.fingerprint]):
            return True
        old, new = self._old_copies[before.reading], self._new_copies[after.reading]
        # Where tasks that read the same came or went, only the task above says which one this is.
        return before.after == after.after or (old == new and not (gone or came) and (old == 1 or not before.after))

    def _is_reworded(self, before: Sketch, after: Sketch) -> bool:
        """A new title is allowed only where nothing is inherited: work has not begun, or the plan ticks it."""
        first, second = before.words, after.words
        if before.status != "pending":
            return before.status == "done" and after.ticked and _same_words(first, second[: len(first)])
        if first and second and first[0] in _MAKING and second[0] in _MAKING:
            first, second = first[1:], second[1:]
        shorter, longer = sorted((first, second), key=len)
        if len(shorter) * 2 >= len(longer) and _is_within(shorter, longer):
            return True
        # With the same text, a wholly new title is a better name. A title with one word swapped is a sibling task.
        same_text = len(before.text) >= 5 and before.text == after.text
        return same_text and SequenceMatcher(None, first, second).ratio() < 0.5


def _is_within(shorter: Words, longer: Iterable[str]) -> bool:
    rest = iter(longer)
    return all(word in rest for word in shorter)


def _words(text: str) -> Words:
    """Without case, punctuation and articles. A command's flag keeps its case."""
    words = (word if word[0] == "-" else word.casefold() for word in _WORD.findall(text))
    return tuple(word for word in words if word not in _ARTICLES and word not in ("teh", "hte"))


def _wording(text: str) -> Words:
    """Every word and sign, in its case. Only layout, remarks on order and status, and an opening capital are lost."""
    bare = _REMARK.sub("", _LAYOUT.sub("", text)).strip().removesuffix(".")
    return tuple(re.findall(r"\w+|\S", re.sub(r"^[A-Z](?=[a-z]{2,}(?: |$))", lambda found: found[0].lower(), bare)))


def _work_text(text: str) -> str:
    """Without what renumbering or moving changes, and without fields such as the priority."""
    lines = (line for line in text.split("\n") if field_name(line) in (None, "files", "mentions"))
    return _NUMBERING.sub(" ", _REMARK.sub("", "\n".join(line for line in lines if not line.startswith(PART_OF))))


def _text_words(text: str) -> Words:
    return _words(_LAYOUT.sub("", _work_text(text)))


def _unnumbered(heading: str) -> str:
    """A heading that is only a number, such as `Phase 2`, keeps it."""
    label, phase = read_label(heading), GROUP.match(heading)
    name = label.rest if label else heading[phase.end() :] if phase else heading
    return re.sub(r"(?i)\b(?:user story|US) ?\d+", "", name if name.strip() else heading).lstrip(" :—–-")


def _heading_words(text: str, *, is_title: bool) -> Words:
    words = _words(_REMARK.sub("", text if is_title else _unnumbered(text)))
    return tuple(word for word in words if not _FILLER.fullmatch(word))


def _same_words(first: Words, second: Words) -> bool:
    """Whether they differ by two typos at most."""
    if len(first) != len(second) or not first:
        return False
    changed = [(a, b) for a, b in zip(first, second, strict=True) if a != b]
    return len(changed) <= 2 and all(_is_typo(a, b) for a, b in changed)


def _is_typo(first: str, second: str) -> bool:
    """Whether two letters were swapped, one was left out, or a long word has a wrong vowel. Paths have no typos."""
    short, long = sorted((first, second), key=len)
    if len(long) - len(short) > 1 or len(long) < 4 or not (short + long).isalpha():
        return False
    if all(word in _LOOKALIKES or word.removesuffix("s") in _LOOKALIKES for word in (short, long)):
        return False
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    if len(short) == len(long):
        if short[at:] == long[at + 1 : at + 2] + long[at : at + 1] + long[at + 2 :]:
            return True
        vowels = {*short[at : at + 1], *long[at : at + 1]} <= set("aeiou")
        is_later = bool(re.search("[aeiou][^aeiou]", long[:at]))  # The first vowel tells `shipping` from `shopping`.
        return len(long) >= 7 and is_later and at < len(long) - 1 and vowels and short[at + 1 :] == long[at + 1 :]
    # A letter at the start or one that makes an ending gives another word: `async`, `users`, `router`.
    if at == 0 or short[at:] != long[at + 1 :] or (at == len(short) and long[-1] in "sdry"):
        return False
    return len(long) >= 5 or long[at] == long[at - 1]
