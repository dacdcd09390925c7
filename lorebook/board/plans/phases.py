"""What a plan says of the order of its phases, as dependencies between their tasks."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from lorebook.board.plans.fields import NOTHING, Planned, read_body
from lorebook.board.plans.outline import GROUP, Heading, Outline, read_label

_MOST_PHASES = _MOST_RULES = 200
_STEM = 7  # `Foundation` names the phase `Foundational`.
_RULE = re.compile(
    r"([^:]{1,100}):\s*(?:(?:all|each|both) )?"
    r"(?:d[eé]pend\w*(?: on| de|:)|依赖|requires?|needs?|(?:can )?(?:start|begin)s? (?:\w+ )?after|after)\s*(.*)",
    re.I,
)
_REMARK = re.compile(r"\s[-—–]\s.*|[.;] .*|\b(?:but|not|no|may|independent)\b.*|\((?!phases? \d|US\d)[^()]*\)", re.I)
_NUMBERS = r"\s*(\d{1,3}(?:\s*(?:[-–,&/]|and|to)\s*\d{1,3}){0,20})(?!\.?\w)"
_BY_NUMBER = re.compile(rf"\b(?:phase|stage|chunk|part|milestone|wave|section|group)s?{_NUMBERS}", re.I)
_BY_STORY = re.compile(rf"\b(?:user[ -]stor(?:y|ies)|US){_NUMBERS}", re.I)
_ALL_STORIES = re.compile(r"\buser[ -]stor(?:ies|y phases)\b(?!\s*\d)", re.I)
_ALL_PHASES = re.compile(r"\ball (?:\w+ )?phases\b(?!\s*\d)", re.I)
_ARROW = re.compile(r"->|→")
_STAGE = re.compile(r"\s*(?:phase|user story|US) ?\d{1,3}\b", re.I)
_ONE_TASK = re.compile(r"\bT\d|\btasks? \d|\d\.\d", re.I)


@dataclass(eq=False)
class Phase:
    heading: Heading
    number: int | None
    name: str
    """The start of the first word after its number, such as `setup`."""
    story: int | None
    tasks: list[Planned]


def phase_needs(outline: Outline, tasks: list[Planned]) -> Iterator[tuple[Planned, list[Planned]]]:
    """The tasks that open a phase, each with those that close the phases that it is said to follow."""
    phases = list(islice(_phases(outline, tasks), _MOST_PHASES))
    follows: dict[Phase, set[Phase]] = defaultdict(set)
    for subjects, clause in islice(_statements(outline, phases), _MOST_RULES):
        clause = _REMARK.sub("", clause[:300])
        named = [] if _ONE_TASK.search(clause) or NOTHING.fullmatch(clause) else _named(phases, clause)
        for phase in subjects:
            follows[phase] |= {other for other in named if other.heading.end <= phase.heading.start}
    for phase in filter(follows.get, phases):
        # Where a task above waits for one of this phase or a later one, the order of phases would close a circle.
        above = (task for task in tasks if task.line <= phase.heading.start)
        if any(need.line > phase.heading.start for task in above for need in _planned_needs(task)):
            continue
        members = [task for other in phases if other in follows[phase] for task in other.tasks]
        implied = {need for task in members for need in _planned_needs(task)}
        closing, own = [task for task in members if task not in implied], set(phase.tasks)
        yield from ((task, closing) for task in phase.tasks if own.isdisjoint(_planned_needs(task)))


def _planned_needs(task: Planned) -> Iterator[Planned]:
    return (need for need in task.needs if isinstance(need, Planned))


def _phases(outline: Outline, tasks: list[Planned]) -> Iterator[Phase]:
    lines = [task.line - 1 for task in tasks]
    for heading in outline.headings:
        text = heading.text.replace("*", "")
        group, label = GROUP.match(text), read_label(text)
        members = tasks[bisect_left(lines, heading.body) : bisect_left(lines, heading.end)]
        if heading.level > 1 and members and (group or (label and label.text.isdecimal())):
            number = re.search(r"\d{1,3}(?:\.\d)?", group[1] if group else text)
            name, story = re.search(r"[^\W\d]+", text[group.end() if group else 0 :]), _BY_STORY.search(text)
            yield Phase(
                heading,
                int(number[0]) if number and number[0].isdecimal() else None,
                name[0].lower()[:_STEM] if name else "",
                min(_numbers(story[1]), default=None) if story else None,
                members,
            )


def _statements(outline: Outline, phases: list[Phase]) -> Iterator[tuple[list[Phase], str]]:
    """`**Depends on:** Phase 1` under a phase's heading, and `Polish: Depends on Phase 2` in a list of dependencies."""
    for phase in phases:
        fields = read_body(outline, phase.heading.body, phase.tasks[0].line - 1).fields
        yield from (([phase], value) for name in ("depends", "mentions") for value in fields.get(name, ()))
    for line in outline.dependency_lines:
        if rule := _RULE.match(line):
            yield _named(phases, rule[1]), rule[2]
        else:
            yield from ((_named(phases, later), earlier) for earlier, later in pairwise(_chain(line)))


def _chain(line: str) -> list[str]:
    """The stages of a line such as `Order: US1 (Log in) -> US2 (Buy)`."""
    stages = _ARROW.split(re.sub(r"^(?!Or\b)[A-Za-z ]{1,40}:", "", _REMARK.sub("", line[:1000])))
    return stages if all(map(_STAGE.match, stages)) else []


def _named(phases: list[Phase], text: str) -> list[Phase]:
    if _ALL_PHASES.search(text):
        return phases
    numbers, stories = ({n for found in by.findall(text) for n in _numbers(found)} for by in (_BY_NUMBER, _BY_STORY))
    if _ALL_STORIES.search(text) and (not numbers or "+" in text):
        stories = {phase.story for phase in phases if phase.story is not None}
    if numbers or stories:
        return [phase for phase in phases if phase.number in numbers or phase.story in stories]
    words = [word[:_STEM] for word in re.findall(r"\w+", text.lower())[:3]]
    names = [phase.name for phase in phases]
    return [phase for phase in phases if phase.name in words and names.count(phase.name) == 1]


def _numbers(text: str) -> Iterator[int]:
    for first, last in re.findall(r"(\d+)(?:\s*(?:[-–]|to)\s*(\d+))?", text):
        yield from range(int(first), int(last or first) + 1)
