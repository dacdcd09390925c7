"""Reading a plan and finding its tasks. They are headings or checkboxes, whichever the plan numbers or describes."""

import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeVar

from lorebook import limits
from lorebook.board.plans.fields import (
    TITLE_WIDTH,
    Body,
    Planned,
    expectations,
    field_name,
    group_names,
    plain,
    read_body,
    title_in,
)
from lorebook.board.plans.matching import is_specific
from lorebook.board.plans.order import Order
from lorebook.board.plans.outline import GROUP, Heading, Item, Label, Outline, label_key, read_label
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.model.values import as_text, as_word
from lorebook.store.access import open_paths, relative_name
from lorebook.store.files import read_text, user_path
from lorebook.store.project import Project
from lorebook.text.display import counted, one_line

_GOAL = re.compile(r"\W{0,4}(?:goal|feature|input|spec|(?:feature )?branch)\**:\**(.*)", re.I)
_FOR_ALL = re.compile(r"\W*global constraints\W*", re.I)
_FOR_ALL_CHARACTERS = 2_000  # A work package never cuts constraints, so longer ones would crowd out all else.

# A line that works as a heading: all of it is stressed, it ends in a colon, or it is a few words and no sentence.
_CAPTION = re.compile(r"[> ]*(?:[*_]{1,3}[^*_].*[*_]:?|.*:|(?![|<]|!\[)(?:\S+ ){0,5}\S*[^\s.!?,;]|<summary>.*)")
_BOOKKEEPING = re.compile(
    r"\W*(?:(?:last )?(?:updated?|modified)|created|date|due|progress|owner|author|assignee|estimate)\b[*_]*:|\W*$",
    re.I,
)
_MOST_CAPTIONS = 5

_EXPLAINING = re.compile(
    r"(?:(?:implementation|technical|design|key|open|additional|execution|testing|project|file) )?"
    r"(?:overview|summary|introduction|background|context|goals?|non-goals|objectives?|purpose|motivation|why|problem"
    r"|(?:out of )?scope|approach|architecture|tech stack|notes?|risks?(?: and mitigations?)?|assumptions|questions"
    r"|references|links|resources|appendix|glossary|decisions|structure|map|timeline|strategy|order|conventions"
    r"|(?:table of )?contents|tasks|task list|plan|steps|future work|next steps|self-review|handoff|requirements)"
    r"|global constraints|(?:task )?dependenc(?:y|ies)(?: graph)?|critical path"
    r"|(?:dependencies|parallel|format|appendix)\W.*",
    re.I,
)
_FINISHED = re.compile(r"^\[[xX]\]|[✅✔✓]\ufe0f?(?:\s*(?i:done|completed?)\b)?|[(\[](?i:done|completed?)[)\]]$")

_RECAP = re.compile(
    r"parallel (?:exec|example|opp|task|work|group|batch)|paralleli[sz]|(?:execution|implementation) (?:order|strategy)"
    r"|^\W*(?:\w+ )?(?:parallel|examples?|summary|overview|progress|status|tracking|checklist|notes|critical path)\W*$"
    r"|^\W*(?:task )?dependenc|\bmvp (?:scope|first)",
    re.I,
)
_CHECKLIST = re.compile(r"checklist|criteria|definition of done|checkpoint|independent test|done when", re.I)
_B = TypeVar("_B", Heading, Item)
_MARKS = re.compile(r"(?:\s*[*`]{0,2}\[[\w ,/?-]{1,20}\](?!\()[*`]{0,2})*")
_INLINE_CRITERION = re.compile(r"\*\*(?:acceptance(?: criteria)?|done when)(?::\*\*|\*\*:)(.+?)(?=\*\*|$)", re.I)
_FIRST_CLAUSE = re.compile(rf"(.{{30,{TITLE_WIDTH}}}?)(?<!e\.g)(?<!i\.e)(?:[.:;] | — )")


@dataclass(frozen=True)
class Plan:
    name: str
    """Its path as records store it; for a plan given as text, `text:` and its title."""
    tasks: list[Planned]
    warnings: list[str]


def read_plan(project: Project, path: str) -> tuple[str, str]:
    """The text of a plan file, and its path as records store it."""
    if "\0" in path:
        raise InvalidInput(f"{path!r} is not a path")
    name = relative_name(project, str(user_path(path)) if path.startswith("~") else path)
    file = project.root / name if project.reads_user_store else open_paths(project, [name]).get(name)
    if file is None:
        raise InvalidInput(f"this server reads only files in the project that git does not ignore, not {path}")
    if not os.path.isfile(file):  # noqa: PTH113 (pathlib raises on an overlong name)
        raise InvalidInput(f"there is no plan file {one_line(name, 200)}; give its path from {project.root}")
    return read_text(file, limits.DOCUMENT_BYTES), name


def parse_plan(text: str, name: str = "", masked: Callable[[str], str] = str) -> Plan:
    """`masked` takes the credentials out of the text, once that is known to be within the limits."""
    if len(text) > limits.DOCUMENT_BYTES:
        raise InvalidInput(f"a plan is limited to {limits.DOCUMENT_BYTES:,} bytes")
    if (text := as_text(text)).count("\n") > limits.PLAN_LINES:
        raise InvalidInput(f"a plan is limited to {limits.PLAN_LINES:,} lines")
    outline = Outline(masked(text.removeprefix("\ufeff")))
    title = next((heading.text for heading in outline.headings if heading.level == 1), "")
    name, tasks = name or f"text:{one_line(title, 100)}", _find_tasks(outline)
    if not tasks:
        raise InvalidFile(
            name, "holds no tasks; write each as a heading (`## Task 1: ...`) or a checkbox (`- [ ] ...`)"
        )
    if len(tasks) > limits.PLAN_TASKS:
        raise InvalidFile(name, f"holds {len(tasks):,} tasks, and a plan is limited to {limits.PLAN_TASKS:,}")
    goal = next((found[1] for line in outline.lines[: tasks[0].block.start] if (found := _GOAL.match(line))), "")
    goal = goal or _front_matter_title(outline.front_matter)
    for task in tasks:
        above = task.block if isinstance(task.block, Heading) else task.block.heading
        top = above.trail[0].text if above and above.trail[0].level == 1 else ""
        task.subject = one_line(plain(top if is_specific(top) else f"{top} {goal}"), TITLE_WIDTH)
    shared = _global_constraints(outline)
    for task in tasks:
        task.shared = shared
    _add_captions(outline, tasks)
    warnings = [*_swallowed(outline, tasks), *_stray_boxes(outline, tasks), *Order(name, outline, tasks).wire()]
    return Plan(name, tasks, warnings)


def _add_captions(outline: Outline, tasks: list[Planned]) -> None:
    """A caption holds for the tasks after it in its section, until another follows them."""
    blocks = [item for item in outline.items.values() if not item.parent]
    taken = {line for block in blocks for line in range(block.start, block.end)} | outline.quoted
    taken.update(line for task in tasks if isinstance(task.block, Heading) for line in range(task.line, task.end))
    headings, starts = {h.start: h for h in outline.headings}, {task.block.start: task for task in tasks}
    captions: dict[Heading | None, tuple[str, ...]] = defaultdict(tuple)
    section, used = None, False
    for number, line in enumerate(map(str.strip, outline.lines)):
        section = headings.get(number, section)
        if task := starts.get(number):
            block, used = task.block, True
            if isinstance(block, Heading):
                task.captions = captions[block.parent]
            else:
                task.captions = (*captions[section], *_outer_items(block))
        elif number not in taken and number not in headings and _is_caption(line):
            earlier, used = () if used else captions[section], False
            captions[section] = (*earlier, plain(line).strip("*_>: "))[-_MOST_CAPTIONS:]


def _is_caption(line: str) -> bool:
    return (
        len(line) <= TITLE_WIDTH
        and bool(_CAPTION.fullmatch(line))
        and not (_BOOKKEEPING.match(line) or field_name(line))
    )


def _outer_items(box: Item) -> list[str]:
    """The items around the one that holds the box, outermost first."""
    outer = box.parent and box.parent.parent
    return [*_outer_items(box.parent), plain(outer.text[:TITLE_WIDTH])] if box.parent and outer else []


def _front_matter_title(front_matter: str) -> str:
    found = re.search(r"(?im)^(?:title|name|feature|goal):(.*)", front_matter)
    return found[1].strip(" \r\"'") if found else ""


def _global_constraints(outline: Outline) -> list[str]:
    """The items under a heading of that name, which hold for every task."""
    headings = {heading for heading in outline.headings if _FOR_ALL.fullmatch(heading.text)}
    found = [plain(item.text) for item in outline.items.values() if item.heading in headings and item.text]
    return found if sum(map(len, found)) <= _FOR_ALL_CHARACTERS else ["Keep to the Global Constraints of the plan."]


def _swallowed(outline: Outline, tasks: list[Planned]) -> list[str]:
    """A warning where the next task in sequence sits in a code block, as after a fence that was never closed."""
    numbers = {int(task.label) for task in tasks if task.label.isdecimal()}
    for line in sorted(outline.quoted):
        label = read_label(text) if (text := outline.lines[line]).startswith("##") else None
        if label and label.text.isdecimal() and int(label.text) not in numbers and int(label.text) - 1 in numbers:
            return [f"Line {line + 1}: {one_line(text, 60)!r} is in a code block or a comment, so it is not a task."]
    return []


def _stray_boxes(outline: Outline, tasks: list[Planned]) -> list[str]:
    """A warning about the open boxes that are no task, no part of one, no group of tasks and no repeat."""
    starts = [task.block.start for task in tasks]
    owned = {line for task in tasks for line in range(task.block.start, task.end)}
    known = {name for task in tasks for name in (task.title, task.label)}
    stray = [
        box
        for box in outline.boxes
        if box.text
        and not box.ticked
        and box.start not in owned
        and bisect_left(starts, box.start) == bisect_left(starts, box.end)
        and (label.text if (label := read_label(box.text)) else title_in(box.text)) not in known
    ]
    if not stray:
        return []
    boxes = counted(len(stray), "box is", "boxes are")
    first = one_line(stray[0].text, 60)
    return [f"Line {stray[0].start + 1}: {boxes} outside the plan's tasks and left out, from {first!r} on."]


def _without_repeats(blocks: Sequence[_B]) -> list[_B]:
    """Without those that only list a task again, as a summary or an example of parallel work does."""
    seen: set[tuple[str, ...]] = set()
    repeats = set()
    for block in sorted(blocks, key=_in_recap):
        label = read_label(block.text)
        words = " ".join(re.findall(r"\w+", _MARKS.sub("", label.rest if label else block.text).lower()))
        name: tuple[str, str] = ("label", label_key(label.text)) if label else ("text", words)
        # An id such as T001 is for the whole plan. Other numbers may start again in each section.
        coded = label is not None and label.style == "coded"
        if name in seen and (_in_recap(block) or (coded and (not words or (*name, words) in seen))):
            repeats.add(block)
        seen |= {name, (*name, words), ("text", words)}
    return [block for block in blocks if block not in repeats]


def _in_recap(block: Heading | Item) -> bool:
    above = block.parent if isinstance(block, Heading) else block.heading
    texts = [heading.text for heading in above.trail if heading.level > 1] if above else []
    return any(
        _RECAP.search(text) for text in takewhile(lambda text: not (GROUP.match(text) or read_label(text)), texts)
    )


def _find_tasks(outline: Outline) -> list[Planned]:
    """The tasks in the plan's order, without their dependencies."""
    labelled = _without_repeats([h for h in outline.headings if _label_style(h) in ("worded", "coded")])
    boxes = [(box, label.style) for box in _without_repeats(outline.boxes) if (label := read_label(box.text))]
    inside = set(labelled)
    loose = [box for box, style in boxes if style == "coded" or not (box.heading and inside & {*box.heading.trail})]
    if labelled and len(labelled) >= len(loose):
        return _from_headings(outline, labelled)
    unlabelled = [h for h in outline.headings if h.level in (2, 3) and not _explains(h)]
    described = any(_own_body(outline, heading).describes_work for heading in unlabelled)
    stepped = any(re.match(r"\W*Step \d", box.text, re.I) for box in outline.boxes)
    if any(style != "numbered" or re.match(r"\W*\d+\.\d", box.text) for box, style in boxes):
        return _from_boxes(outline)
    if unlabelled and (described or stepped or not outline.boxes):
        return _from_headings(outline, [])
    return _from_boxes(outline)


def _from_headings(outline: Outline, labelled: list[Heading]) -> list[Planned]:
    """`labelled` are the headings that call themselves tasks, if any do."""
    marked = set(labelled)
    holding = {above for heading in labelled for above in heading.trail[:-1]}
    chosen: dict[Heading, None] = {}
    for heading in outline.headings:
        if _is_task(outline, heading, marked, holding, chosen):
            chosen[heading] = None
    boxes = outline.boxes
    box_lines = [box.start for box in boxes]
    ends = [*(heading.start for heading in chosen), len(outline.lines)][1:]
    tasks = []
    for heading, following in zip(chosen, ends, strict=True):
        end = min(heading.end, following)
        steps = boxes[bisect_left(box_lines, heading.start) : bisect_left(box_lines, end)]
        tasks.append(_heading_task(outline, heading, end, ticked=bool(steps) and all(step.ticked for step in steps)))
    return tasks


def _heading_task(outline: Outline, heading: Heading, end: int, *, ticked: bool) -> Planned:
    body, label = read_body(outline, heading.body, end), _label(heading)
    if "criteria" not in body.fields:
        body.fields["criteria"] = expectations(outline, heading.body, end)
    title = label.rest if label and label.rest else _unmarked(heading.text)
    return Planned(
        title=one_line(plain(title), TITLE_WIDTH),
        label=label.text if label else "",
        block=heading,
        end=end,
        body=body,
        groups=group_names(heading.parent),
        done=ticked or bool(_FINISHED.search(heading.text)) or _says_done(body),
    )


def _is_task(
    outline: Outline, heading: Heading, labelled: set[Heading], holding: set[Heading], chosen: dict[Heading, None]
) -> bool:
    if heading in labelled:
        return not _is_divided(heading, labelled) or _own_body(outline, heading).describes_work
    if heading.level not in (2, 3) or heading in holding or _explains(heading) or not heading.text:
        return False
    described = _own_body(outline, heading).describes_work
    if labelled:
        return described and not any(above in chosen for above in heading.trail)
    if described:
        return not (heading.children and GROUP.match(heading.text))
    parent = heading.parent
    if parent and (parent in chosen or (parent.level > 1 and _explains(parent) and not _lists_tasks(parent))):
        return False
    return not any(child.level == 3 and not _explains(child) for child in heading.children)


def _lists_tasks(heading: Heading) -> bool:
    return bool(re.search(r"task|plan|steps", heading.text, re.I))


def _is_divided(heading: Heading, labelled: set[Heading]) -> bool:
    """As `Task 2` is by `Task 2.1` or `Task 2a`."""
    if (label := _label(heading)) is None:
        return False
    parts = (_label(child) for child in heading.children if child in labelled)
    return any(part and re.match(rf"{re.escape(label.text)}[.a-z]", part.text) for part in parts)


def _label_style(heading: Heading) -> str:
    return label.style if (label := _label(heading)) else ""


def _label(heading: Heading) -> Label | None:
    return read_label(_unmarked(heading.text))


def _unmarked(text: str) -> str:
    return _FINISHED.sub("", text.removeprefix("[ ]")).strip()


def _explains(heading: Heading) -> bool:
    label = read_label(heading.text)
    text = plain(label.rest if label else heading.text)
    return bool(field_name(text) or _EXPLAINING.fullmatch(re.sub(r"^\W+|\W+$", "", text[:100])))


def _own_body(outline: Outline, heading: Heading) -> Body:
    """Its text, with subsections such as `### Files` but no others."""
    end = next((child.start for child in heading.children if not field_name(child.text)), heading.end)
    return read_body(outline, heading.body, end)


def _says_done(body: Body) -> bool:
    said = as_word(re.sub(r"[^\w\s]", " ", " ".join(body.fields.get("status", ()))))
    return said.split("_")[0] in ("done", "complete", "completed")


def _from_boxes(outline: Outline) -> list[Planned]:
    chosen = _task_boxes(outline)
    inner: dict[Item | None, list[Item]] = defaultdict(list)
    for box in chosen:
        inner[_above(box, chosen)].append(box)
    tasks = {box: _box_task(outline, box, inner[box]) for box in chosen}
    for box, task in tasks.items():
        task.parts = [tasks[child] for child in inner[box]]
    return list(tasks.values())


def _task_boxes(outline: Outline) -> dict[Item, None]:
    """Those that are tasks, and not groups of tasks, steps of one, or a checklist beside them."""
    boxes = _without_repeats(outline.boxes)
    labels = {box: label for box in boxes if (label := read_label(box.text))}
    if sum(label.style == "coded" for label in labels.values()) > len(labels) / 2:
        labels = {box: label for box, label in labels.items() if label.style == "coded"}
    parents = {box.parent for box in labels}
    # A box such as `2.` or `Phase 2` above numbered ones only groups them.
    grouping = {b for b in parents if b and (b not in labels or re.fullmatch(r"\d+(\.0)?", labels[b].text))}
    sections = {box.heading for box in labels}
    chosen: dict[Item, None] = {}
    for box in boxes:
        counts = not labels or box.heading in sections or (box.heading is not None and _holds_work(box.heading))
        if box.text and box not in grouping and (box in labels or (counts and not _above(box, chosen))):
            chosen[box] = None
    return chosen


def _holds_work(heading: Heading) -> bool:
    """Whether it is a phase or a numbered section, so that a box under it is a task even without a number."""
    return _label_style(heading) == "numbered" or bool(
        GROUP.match(heading.text) and not _CHECKLIST.search(heading.text)
    )


def _above(box: Item, chosen: dict[Item, None]) -> Item | None:
    parent = box.parent
    while parent and parent not in chosen:
        parent = parent.parent
    return parent


def _box_task(outline: Outline, box: Item, inner: list[Item]) -> Planned:
    first_field = next((n for n in range(box.start + 1, box.body) if field_name(outline.lines[n])), box.body)
    fields_text = " ".join(" ".join(outline.lines[first_field : box.body]).split())
    text = box.text.removesuffix(fields_text).strip()
    if label := read_label(text):
        text = label.rest
    marks = found[0] if (found := _MARKS.match(text)) else ""
    prose = text.removeprefix(marks).strip(" :") or box.text
    skipped = frozenset(line for child in inner for line in range(child.start, child.end))
    body = read_body(outline, first_field, box.end, skipped)
    if criterion := _INLINE_CRITERION.search(prose):
        body.fields.setdefault("criteria", []).insert(0, criterion[1].strip())
    groups = group_names(box.heading)
    if box.parent:
        groups += (one_line(plain(box.parent.text[: limits.TITLE_CHARACTERS]), TITLE_WIDTH),)
    return Planned(
        title=_shortened(title_in(prose) or prose),
        label=label.text if label else "",
        block=box,
        end=box.end,
        body=body,
        groups=groups,
        done=bool(box.ticked),
        prose=prose,
        tags=tuple(tag.lower() for tag in re.findall(r"\bUS ?\d+\b", marks)),
    )


def _shortened(title: str) -> str:
    if len(title) <= TITLE_WIDTH:
        return title
    return clause[1] if (clause := _FIRST_CLAUSE.match(title)) else one_line(title, TITLE_WIDTH)
