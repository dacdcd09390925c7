"""Plans whose tasks are checkboxes."""

import re
from collections import defaultdict

from lorebook import limits
from lorebook.board.plans.fields import field_name, read_body
from lorebook.board.plans.headings import label_style
from lorebook.board.plans.labels import read_label
from lorebook.board.plans.outline import Item, Outline
from lorebook.board.plans.planned import TITLE_WIDTH, Planned, group_names, plain, title_in
from lorebook.text.display import one_line

_MARKS = re.compile(r"(?:\s*[*`]{0,2}\[[\w ,/?-]{1,20}\](?!\()[*`]{0,2})*")
_INLINE_CRITERION = re.compile(r"\*\*(?:acceptance(?: criteria)?|done when)(?::\*\*|\*\*:)(.+?)(?=\*\*|$)", re.I)
_FIRST_CLAUSE = re.compile(rf"(.{{30,{TITLE_WIDTH}}}?)(?<!e\.g)(?<!i\.e)(?:[.:;] | — )")


def from_boxes(outline: Outline) -> list[Planned]:
    chosen = _task_boxes(outline)
    inner: dict[Item | None, list[Item]] = defaultdict(list)
    for box in chosen:
        inner[_above(box, chosen)].append(box)
    tasks = {box: _task(outline, box, inner[box]) for box in chosen}
    for box, task in tasks.items():
        task.parts = [tasks[child] for child in inner[box]]
    return list(tasks.values())


def _task_boxes(outline: Outline) -> dict[Item, None]:
    """Those that are tasks, and not groups of tasks, steps of one, or a checklist beside them."""
    labels = {box: label for box in outline.boxes if (label := read_label(box.text))}
    if sum(label.style == "coded" for label in labels.values()) > len(labels) / 2:
        labels = {box: label for box, label in labels.items() if label.style == "coded"}
    parents = {box.parent for box in labels}
    # A box such as `2.` or `Phase 2` above numbered ones only groups them.
    grouping = {b for b in parents if b and (b not in labels or re.fullmatch(r"\d+(\.0)?", labels[b].text))}
    sections = {box.heading for box in labels}
    chosen: dict[Item, None] = {}
    for box in outline.boxes:
        counts = not labels or box.heading in sections or (box.heading and label_style(box.heading) == "numbered")
        if box.text and box not in grouping and (box in labels or (counts and not _above(box, chosen))):
            chosen[box] = None
    return chosen


def _above(box: Item, chosen: dict[Item, None]) -> Item | None:
    parent = box.parent
    while parent and parent not in chosen:
        parent = parent.parent
    return parent


def _task(outline: Outline, box: Item, inner: list[Item]) -> Planned:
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
        line=box.start + 1,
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
