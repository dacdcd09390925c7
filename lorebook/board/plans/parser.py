"""Finding a plan's tasks. They are headings or checkboxes, whichever the plan numbers or describes."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lorebook.board.plans.fields import NOTHING, Body, field_name, listed_paths, mentioned_paths, read_body
from lorebook.board.plans.labels import GROUP, read_label
from lorebook.board.plans.outline import Heading, Item, Outline
from lorebook.board.task import TYPES
from lorebook.store.record import PRIORITIES
from lorebook.store.values import as_names, as_word
from lorebook.text.display import one_line

PART_OF = "Part of: "
_TITLE_WIDTH = 200
_EXPLAINING = re.compile(
    r"(?:(?:implementation|technical|design|key|open|additional|execution|testing|project|file) )?"
    r"(?:overview|summary|introduction|background|context|goals?|non-goals|objectives?|purpose|motivation|why|problem"
    r"|(?:out of )?scope|approach|architecture|tech stack|notes?|risks?(?: and mitigations?)?|assumptions|questions"
    r"|references|links|resources|appendix|glossary|decisions|structure|map|timeline|strategy|order|conventions"
    r"|(?:table of )?contents|tasks|task list|plan|steps|future work|next steps|self-review|handoff|requirements)"
    r"|(?:dependencies|parallel|format|appendix)\W.*",
    re.I,
)
_FINISHED = re.compile(r"^\[[xX]\]|[✅✔✓]\ufe0f?(?:\s*(?i:done|completed?)\b)?|[(\[](?i:done|completed?)[)\]]$")
_MARKS = re.compile(r"(?:\s*[*`]{0,2}\[[\w ,/?-]{1,20}\](?!\()[*`]{0,2})*")
_INLINE_CRITERION = re.compile(r"\*\*(?:acceptance(?: criteria)?|done when)(?::\*\*|\*\*:)(.+?)(?=\*\*|$)", re.I)
_COMPANIONS = re.compile(r"(?:spec|plan|tasks|research|data-model|quickstart|design|proposal)\.md|contracts/.*\.md")
_NEEDS_REMARK = re.compile(r"\s*\((?:depends on|blocked by)[^()]{0,200}\)", re.I)


@dataclass(eq=False)
class Planned:
    """A task as the plan has it."""

    title: str
    label: str
    line: int
    body: Body
    groups: tuple[str, ...]
    """The headings above it, but the plan's title."""
    done: bool
    prose: str = ""
    """A checkbox's own sentence."""
    tags: tuple[str, ...] = ()
    parts: list["Planned"] = field(default_factory=list)
    """The tasks that are nested in it, for which it waits."""
    needs: list["Planned | str"] = field(default_factory=list)
    """Tasks of the plan, or names of tasks that are already on a board."""

    @cached_property
    def values(self) -> dict[str, Any]:
        """The fields of its record."""
        fields = self.body.fields
        sentence = self.prose if self.prose and _plain(_NEEDS_REMARK.sub("", self.prose)) != self.title else ""
        place = f"{PART_OF}{' > '.join(self.groups)}" if self.prose and self.groups else ""
        return {
            "title": self.title,
            "notes": "\n\n".join(filter(None, (sentence, self.body.notes, place))),
            "files": list(dict.fromkeys(listed_paths(fields.get("files", []))))
            or _distinct(mentioned_paths(self.prose)),
            "tags": [*self.tags, *(tag.strip("`#") for value in fields.get("tags", ()) for tag in as_names(value))],
            "priority": self._choice("priority", PRIORITIES),
            "type": self._choice("type", TYPES),
            **{key: [v for v in fields.get(key, ()) if not _is_none(v)] for key in ("criteria", "constraints")},
        }

    def _choice(self, name: str, choices: Sequence[str]) -> str | None:
        words = re.findall(r"[a-z]+", " ".join(self.body.fields.get(name, ())).lower())
        return next((word for word in words[:2] if word in choices), None)


def find_tasks(outline: Outline) -> list[Planned]:
    """The tasks in the plan's order, without their dependencies."""
    labelled = [h for h in outline.headings if _heading_label(h) in ("worded", "coded")]
    boxes = [(box, label.style) for box in outline.boxes if (label := read_label(box.text))]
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


def _heading_label(heading: Heading) -> str:
    label = read_label(_unmarked(heading.text))
    return label.style if label else ""


def _unmarked(text: str) -> str:
    return _FINISHED.sub("", text.removeprefix("[ ]")).strip()


def _explains(heading: Heading) -> bool:
    label = read_label(heading.text)
    text = _plain(label.rest if label else heading.text)
    return bool(field_name(text) or _EXPLAINING.fullmatch(re.sub(r"^\W+|\W+$", "", text[:100])))


def _own_body(outline: Outline, heading: Heading) -> Body:
    """Its text, with subsections such as `### Files` but no others."""
    end = next((child.start for child in heading.children if not field_name(child.text)), heading.end)
    return read_body(outline, heading.body, end)


def _from_headings(outline: Outline, labelled: list[Heading]) -> list[Planned]:
    marked = set(labelled)
    holding = {above for heading in labelled for above in heading.trail[:-1]}
    chosen: dict[Heading, None] = {}
    for heading in outline.headings:
        if _is_task(outline, heading, marked, holding, chosen):
            chosen[heading] = None
    ticks = [(box.start, bool(box.ticked)) for box in outline.boxes]
    ends = [*(heading.start for heading in chosen), len(outline.lines)][1:]
    tasks = []
    for heading, following in zip(chosen, ends, strict=False):
        end = min(heading.end, following)
        body, label = read_body(outline, heading.body, end), read_label(text := _unmarked(heading.text))
        steps = [tick for _, tick in ticks[bisect_left(ticks, (heading.start,)) : bisect_left(ticks, (end,))]]
        done = bool(_FINISHED.search(heading.text)) or _says_done(body) or (bool(steps) and all(steps))
        title = one_line(_plain((label.rest if label else "") or text), _TITLE_WIDTH)
        tasks.append(
            Planned(title, label.text if label else "", heading.start + 1, body, _groups(heading.parent), done)
        )
    return tasks


def _is_task(
    outline: Outline, heading: Heading, labelled: set[Heading], holding: set[Heading], chosen: dict[Heading, None]
) -> bool:
    if heading in labelled:
        label = read_label(_unmarked(heading.text))
        parts = (read_label(_unmarked(child.text)) for child in heading.children if child in labelled)
        divided = label and any(part and re.match(rf"{re.escape(label.text)}[.a-z]", part.text) for part in parts)
        return not divided or _own_body(outline, heading).describes_work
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


def _from_boxes(outline: Outline) -> list[Planned]:
    labels = {box: label for box in outline.boxes if (label := read_label(box.text))}
    if sum(label.style == "coded" for label in labels.values()) > len(labels) / 2:
        labels = {box: label for box, label in labels.items() if label.style == "coded"}
    parents = {box.parent for box in labels}
    # A box such as `2.` or `Phase 2` above numbered ones only groups them.
    grouping = {b for b in parents if b and (b not in labels or re.fullmatch(r"\d+(\.0)?", labels[b].text))}
    sections = {box.heading for box in labels}
    tasks: dict[Item, Planned] = {}
    chosen: dict[Item, None] = {}
    for box in outline.boxes:
        counts = not labels or box.heading in sections or (box.heading and _heading_label(box.heading) == "numbered")
        if box.text and box not in grouping and (box in labels or (counts and not _above(box, chosen))):
            chosen[box] = None
    inner: dict[Item | None, list[Item]] = defaultdict(list)
    for box in chosen:
        inner[_above(box, chosen)].append(box)
    for box in chosen:
        skipped = frozenset(line for child in inner[box] for line in range(child.start, child.end))
        tasks[box] = _box_task(outline, box, skipped)
    for box, task in tasks.items():
        task.parts = [tasks[child] for child in inner[box]]
    return list(tasks.values())


def _above(box: Item, chosen: dict[Item, None]) -> Item | None:
    parent = box.parent
    while parent and parent not in chosen:
        parent = parent.parent
    return parent


def _box_task(outline: Outline, box: Item, skipped: frozenset[int]) -> Planned:
    first = next((n for n in range(box.start + 1, box.body) if field_name(outline.lines[n])), box.body)
    rest = " ".join(" ".join(outline.lines[first : box.body]).split())
    text = box.text.removesuffix(rest).strip()
    label = read_label(text)
    text = label.rest if label else text
    marks = _MARKS.match(text)
    prose = (text[marks.end() :].strip(" :") if marks else text) or box.text
    tags = tuple(tag.lower() for tag in re.findall(r"\bUS ?\d+\b", marks[0] if marks else ""))
    title = _plain(_NEEDS_REMARK.sub("", prose)) or prose
    if len(title) > _TITLE_WIDTH:
        clause = re.match(rf"(.{{30,{_TITLE_WIDTH}}}?)(?<!e\.g)(?<!i\.e)(?:[.:;] | — )", title)
        title = clause[1] if clause else one_line(title, _TITLE_WIDTH)
    body = read_body(outline, first, box.end, skipped)
    if criterion := _INLINE_CRITERION.search(prose):
        body.fields.setdefault("criteria", []).insert(0, criterion[1].strip())
    groups = (*_groups(box.heading), *([one_line(_plain(box.parent.text), _TITLE_WIDTH)] if box.parent else []))
    return Planned(title, label.text if label else "", box.start + 1, body, groups, bool(box.ticked), prose, tags)


def _groups(heading: Heading | None) -> tuple[str, ...]:
    return tuple(_plain(above.text) for above in (heading.trail if heading else ()) if above.level > 1)


def _says_done(body: Body) -> bool:
    said = as_word(re.sub(r"[^\w\s]", " ", " ".join(body.fields.get("status", ()))))
    return said.split("_")[0] in ("done", "complete", "completed")


def _distinct(paths: Iterable[str]) -> list[str]:
    """Without repeats, short names for a path that is also given whole, and the plan's documents that it only cites."""
    named = list(dict.fromkeys(paths))
    found = [path for path in named if not _COMPANIONS.fullmatch(path)] or named[:1]
    endings = {path.rpartition("/")[2] for path in found if "/" in path}
    return [path for path in found if path not in endings or "/" in path]


def _is_none(value: str) -> bool:
    return len(value) < 9 and bool(NOTHING.fullmatch(value))


def _plain(text: str) -> str:
    """Without bold and strike-through marks. Code keeps its own."""
    parts = text.split("`")
    return "`".join(
        part if at % 2 else re.sub(r"(?<!/)\*\*(?!/)|~~", "", part) for at, part in enumerate(parts)
    ).strip()
