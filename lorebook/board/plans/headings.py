"""Plans whose tasks are headings. Checkboxes under one are its steps."""

import re
from bisect import bisect_left

from lorebook.board.plans.expectations import expectations
from lorebook.board.plans.fields import Body, field_name, read_body
from lorebook.board.plans.labels import GROUP, Label, read_label
from lorebook.board.plans.outline import Heading, Outline
from lorebook.board.plans.planned import TITLE_WIDTH, Planned, group_names, plain
from lorebook.store.values import as_word
from lorebook.text.display import one_line

_EXPLAINING = re.compile(
    r"(?:(?:implementation|technical|design|key|open|additional|execution|testing|project|file) )?"
    r"(?:overview|summary|introduction|background|context|goals?|non-goals|objectives?|purpose|motivation|why|problem"
    r"|(?:out of )?scope|approach|architecture|tech stack|notes?|risks?(?: and mitigations?)?|assumptions|questions"
    r"|references|links|resources|appendix|glossary|decisions|structure|map|timeline|strategy|order|conventions"
    r"|(?:table of )?contents|tasks|task list|plan|steps|future work|next steps|self-review|handoff|requirements)"
    r"|global constraints"
    r"|(?:dependencies|parallel|format|appendix)\W.*",
    re.I,
)
_FINISHED = re.compile(r"^\[[xX]\]|[✅✔✓]\ufe0f?(?:\s*(?i:done|completed?)\b)?|[(\[](?i:done|completed?)[)\]]$")


def from_headings(outline: Outline, labelled: list[Heading]) -> list[Planned]:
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
        tasks.append(_task(outline, heading, end, ticked=bool(steps) and all(step.ticked for step in steps)))
    return tasks


def _task(outline: Outline, heading: Heading, end: int, *, ticked: bool) -> Planned:
    body, label = read_body(outline, heading.body, end), _label(heading)
    if "criteria" not in body.fields:
        body.fields["criteria"] = expectations(outline, heading.body, end)
    title = label.rest if label and label.rest else _unmarked(heading.text)
    return Planned(
        title=one_line(plain(title), TITLE_WIDTH),
        label=label.text if label else "",
        line=heading.start + 1,
        body=body,
        groups=group_names(heading.parent),
        done=ticked or bool(_FINISHED.search(heading.text)) or _says_done(body),
    )


def _is_task(
    outline: Outline, heading: Heading, labelled: set[Heading], holding: set[Heading], chosen: dict[Heading, None]
) -> bool:
    if heading in labelled:
        return not _is_divided(heading, labelled) or own_body(outline, heading).describes_work
    if heading.level not in (2, 3) or heading in holding or explains(heading) or not heading.text:
        return False
    described = own_body(outline, heading).describes_work
    if labelled:
        return described and not any(above in chosen for above in heading.trail)
    if described:
        return not (heading.children and GROUP.match(heading.text))
    parent = heading.parent
    if parent and (parent in chosen or (parent.level > 1 and explains(parent) and not _lists_tasks(parent))):
        return False
    return not any(child.level == 3 and not explains(child) for child in heading.children)


def _lists_tasks(heading: Heading) -> bool:
    return bool(re.search(r"task|plan|steps", heading.text, re.I))


def _is_divided(heading: Heading, labelled: set[Heading]) -> bool:
    """As `Task 2` is by `Task 2.1` or `Task 2a`."""
    if (label := _label(heading)) is None:
        return False
    parts = (_label(child) for child in heading.children if child in labelled)
    return any(part and re.match(rf"{re.escape(label.text)}[.a-z]", part.text) for part in parts)


def label_style(heading: Heading) -> str:
    return label.style if (label := _label(heading)) else ""


def _label(heading: Heading) -> Label | None:
    return read_label(_unmarked(heading.text))


def _unmarked(text: str) -> str:
    return _FINISHED.sub("", text.removeprefix("[ ]")).strip()


def explains(heading: Heading) -> bool:
    label = read_label(heading.text)
    text = plain(label.rest if label else heading.text)
    return bool(field_name(text) or _EXPLAINING.fullmatch(re.sub(r"^\W+|\W+$", "", text[:100])))


def own_body(outline: Outline, heading: Heading) -> Body:
    """Its text, with subsections such as `### Files` but no others."""
    end = next((child.start for child in heading.children if not field_name(child.text)), heading.end)
    return read_body(outline, heading.body, end)


def _says_done(body: Body) -> bool:
    said = as_word(re.sub(r"[^\w\s]", " ", " ".join(body.fields.get("status", ()))))
    return said.split("_")[0] in ("done", "complete", "completed")
