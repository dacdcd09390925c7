"""The labelled parts of a task's text, such as `**Files:**`, and the paths that its prose mentions."""

import re
import textwrap
from collections import defaultdict
from dataclasses import dataclass

from lorebook.board.plans.outline import BULLET, Outline

_NAMES = {
    "criteria": r"(?:acceptance|exit|success)[ -]criteria|acceptance|criteria|done when|definition of done",
    "files": r"(?:key |affected |relevant )?(?:files?|file\(s\))(?: to [a-z/ ]{1,30}| changed| touched| affected)?",
    "depends": r"depends(?:[ _]on)?|blocked by",
    "mentions": r"dependenc(?:y|ies)|prerequisites?|requires",
    "constraints": r"constraints?",
    "priority": r"priority",
    "type": r"type",
    "tags": r"tags",
    "status": r"status",
}
_NAME = "|".join(f"(?P<{key}>{pattern})" for key, pattern in _NAMES.items())
_FIELD = re.compile(
    rf"\s*(?:[-*+] +|#{{1,6}} +)?[*_]{{0,2}}(?:{_NAME})(?:[:：][*_]{{0,2}}|[*_]{{1,2}} ?[:：]|[*_]{{0,2}}\s*$)", re.I
)
_OTHER_LABEL = re.compile(r"\s*(?:\*\*[^*]{1,80}(?::\*\*|\*\*:)|\*\*Step\b)")
_STEP = re.compile(r"[*_]{0,2}Step\b", re.I)
_RULE = re.compile(r"\s*([-*_])\1{2,}\s*")
NOTHING = re.compile(r"\W*(?:(?:none|n/?a|nothing|no)(?![\w./-]*\w).*)?", re.I | re.S)


@dataclass(frozen=True)
class Body:
    fields: dict[str, list[str]]
    """For each field, the text after its label and then each item of its list."""
    notes: str
    """All else, as it was written."""

    @property
    def describes_work(self) -> bool:
        return bool(self.fields.keys() & {"criteria", "files", "depends"})


def field_name(line: str) -> str | None:
    return match.lastgroup if (match := _FIELD.match(line)) else None


def read_body(outline: Outline, start: int, end: int, skipped: frozenset[int] = frozenset()) -> Body:
    fields: dict[str, list[str]] = defaultdict(list)
    notes: list[str] = []
    while start < end:
        line, following = outline.lines[start], start + 1
        if start not in outline.quoted and start not in skipped and (match := _FIELD.match(line)):
            name = str(match.lastgroup)
            values, following = _values(outline, start, end, name, line[match.end() :].strip())
            fields[name] += values
            # What may not be usable, or says more than the paths, stays in the notes as well.
            if not values or name in ("mentions", "status", "type", "priority") or _annotated(name, values):
                notes += outline.lines[start:following]
        elif start not in skipped:
            notes.append(line)
        start = following
    while notes and (not notes[-1].strip() or _RULE.fullmatch(notes[-1])):
        notes.pop()
    return Body(dict(fields), textwrap.dedent("\n".join(notes)).strip("\n"))


def _annotated(name: str, values: list[str]) -> bool:
    return name == "files" and any(" " in part.strip() for value in values for part in value.split(","))


def _values(outline: Outline, at: int, end: int, name: str, inline: str) -> tuple[list[str], int]:
    """The field's values, and the line after them."""
    lines, owner = outline.lines, outline.items.get(at)
    end, after, parts = min(end, owner.end) if owner else end, at + 1, [inline]
    while after < end and _continues(outline, after) and _wraps(name, parts[-1], lines[after].strip()):
        parts.append(lines[after].strip())
        after += 1
    inline = " ".join(parts).strip()
    if inline and (owner is None or after >= end):
        return [inline], after
    values, boxed = [inline] if inline else [], None
    while (at := next((n for n in range(after, end) if lines[n].strip()), end)) < end:
        item = outline.items.get(at)
        if item is None or (field_name(lines[at]) and values and _OTHER_LABEL.match(item.text)):
            break
        if _STEP.match(item.text) or (boxed is False and item.ticked is not None):
            break  # Markdown joins the steps that follow to the same list.
        boxed = item.ticked is not None
        stop = min(item.end, end)
        after = next((n for n in range(at + 1, stop) if _interrupts(outline, n)), stop)
        first = re.sub(r"^\[.?\]\s+", "", BULLET.sub("", lines[at], 1))
        values.append(" ".join(" ".join((first, *lines[at + 1 : after])).split()))
    return values, after


def _wraps(name: str, before: str, line: str) -> bool:
    """Whether a field's value goes on in the next line."""
    if not before or before.endswith(","):
        return True
    return name in ("criteria", "constraints") and (line[0].islower() or line[0] == "`")


def _continues(outline: Outline, number: int) -> bool:
    line = outline.lines[number].strip()
    plain = number not in outline.items and number not in outline.quoted and not line.startswith("#")
    return bool(line) and plain and not _interrupts(outline, number) and not _RULE.fullmatch(line)


def _interrupts(outline: Outline, number: int) -> bool:
    """A label right under a list, which Markdown takes for more of the last item."""
    line = outline.lines[number]
    plain = number not in outline.quoted and number not in outline.items
    return plain and bool(field_name(line) or _OTHER_LABEL.match(line))
