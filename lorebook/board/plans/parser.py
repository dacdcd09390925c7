"""Finding a plan's tasks. They are headings or checkboxes, whichever the plan numbers or describes."""

import re

from lorebook.board.plans.boxes import from_boxes
from lorebook.board.plans.headings import explains, from_headings, label_style, own_body
from lorebook.board.plans.labels import read_label
from lorebook.board.plans.outline import Outline
from lorebook.board.plans.planned import Planned


def find_tasks(outline: Outline) -> list[Planned]:
    """The tasks in the plan's order, without their dependencies."""
    labelled = [h for h in outline.headings if label_style(h) in ("worded", "coded")]
    boxes = [(box, label.style) for box in outline.boxes if (label := read_label(box.text))]
    inside = set(labelled)
    loose = [box for box, style in boxes if style == "coded" or not (box.heading and inside & {*box.heading.trail})]
    if labelled and len(labelled) >= len(loose):
        return from_headings(outline, labelled)
    unlabelled = [h for h in outline.headings if h.level in (2, 3) and not explains(h)]
    described = any(own_body(outline, heading).describes_work for heading in unlabelled)
    stepped = any(re.match(r"\W*Step \d", box.text, re.I) for box in outline.boxes)
    if any(style != "numbered" or re.match(r"\W*\d+\.\d", box.text) for box, style in boxes):
        return from_boxes(outline)
    if unlabelled and (described or stepped or not outline.boxes):
        return from_headings(outline, [])
    return from_boxes(outline)
