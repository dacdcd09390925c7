"""The labelled parts of a task's text, such as `**Files:**`, and the paths that its prose mentions."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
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
_SUFFIXES = (
    "c|cc|cfg|cjs|cpp|cs|csproj|css|csv|dart|ex|exs|go|gradle|graphql|h|hpp|html|ini|java|js|json|jsx|kt|lock|lua|md|"
    "mdx|mjs|php|prisma|proto|py|rb|rs|rst|scala|scss|sh|sql|svelte|swift|tf|toml|ts|tsx|txt|vue|xml|yaml|yml"
)
_TOKEN = re.compile(r"[A-Za-z0-9_./@\[\]*:#\\-]+")
_PATH = re.compile(
    rf"(?:\.?[\w@\[\]*-][\w.@\[\]*-]*/)+(?:[\w.\[\]*-]*\w\.[A-Za-z]\w{{0,9}}|\.[a-z]{{6,}}|[A-Z][a-z]+file)?"
    rf"|(?![A-Z][a-z]+\.js$)\w[\w.-]*\.(?:{_SUFFIXES})|[A-Z][a-z]+file|\.[a-z]+(?:ignore|rc)|\.env(?:\.\w+)?"
)
_VERB = re.compile(r"[*_]{0,2}[A-Za-z][A-Za-z /()-]{1,30}[*_]{0,2}:[*_]{0,2}\s+")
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
            values, following = _values(outline, start, end, line[match.end() :].strip())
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


def _values(outline: Outline, at: int, end: int, inline: str) -> tuple[list[str], int]:
    """The field's values, and the line after them."""
    lines, owner = outline.lines, outline.items.get(at)
    end, after = min(end, owner.end) if owner else end, at + 1
    while after < end and (not inline or inline.endswith(",")) and _continues(outline, after):
        inline, after = f"{inline} {lines[after].strip()}".strip(), after + 1
    if inline and (owner is None or after >= end):
        return [inline], after
    values, boxed = [inline] if inline else [], None
    while (at := next((n for n in range(after, end) if lines[n].strip()), end)) < end:
        item = outline.items.get(at)
        if item is None or (field_name(lines[at]) and len(values) and _OTHER_LABEL.match(item.text)):
            break
        if _STEP.match(item.text) or (boxed is False and item.ticked is not None):
            break  # Markdown joins the steps that follow to the same list.
        boxed = item.ticked is not None
        stop = min(item.end, end)
        after = next((n for n in range(at + 1, stop) if _interrupts(outline, n)), stop)
        first = re.sub(r"^\[.?\]\s+", "", BULLET.sub("", lines[at], 1))
        values.append(" ".join(" ".join((first, *lines[at + 1 : after])).split()))
    return values, after


def _continues(outline: Outline, number: int) -> bool:
    line = outline.lines[number].strip()
    plain = number not in outline.items and number not in outline.quoted and not line.startswith("#")
    return bool(line) and plain and not _interrupts(outline, number) and not _RULE.fullmatch(line)


def _interrupts(outline: Outline, number: int) -> bool:
    """A label right under a list, which Markdown takes for more of the last item."""
    line = outline.lines[number]
    plain = number not in outline.quoted and number not in outline.items
    return plain and bool(field_name(line) or _OTHER_LABEL.match(line))


def listed_paths(values: list[str]) -> Iterator[str]:
    """The paths of a `Files` field, without verbs, line numbers and remarks."""
    for value in values:
        value = value[verb.end() :] if (verb := _VERB.match(value)) else value
        if NOTHING.fullmatch(value):
            continue
        if quoted := re.findall(r"`([^`]+)`", value):
            leading = [_bare(quoted[0])] if value.startswith("`") else []
            listed = re.sub(r"(?<=\s)\([^()]*\)|\s[—–-]\s.*", "", value)
            yield from leading
            yield from mentioned_paths(listed if leading else value)
        else:
            for part in re.split(r"[,;]", re.sub(r"(?<=\s)\([^()]*\)|\s[—–-]\s.*", "", value)):
                yield from mentioned_paths(part) if " " in part.strip() else filter(None, [_bare(part.strip())])


def mentioned_paths(text: str) -> Iterator[str]:
    for at, part in enumerate(re.sub(r"\[([^\[\]]*)\]\([^()\s]*\)", r"\1", text).split("`")):
        for token in part.split() if at % 2 else _TOKEN.findall(part):
            path = _bare(token.removeprefix("**").removesuffix("**") if not at % 2 else token)
            # Route groups such as `(auth)` are folders.
            if len(path) < 300 and _PATH.fullmatch(re.sub(r"\(([\w-]+)\)/", r"\1/", path)):
                yield path


def _bare(path: str) -> str:
    return re.sub(r"(?:::|:~?\d|#).*", "", path).rstrip(".:,").replace("\\", "/").removeprefix("./")
