"""A task as its plan has it, and the fields that its text gives: criteria, files, notes and the rest."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from lorebook.board.plans.outline import BULLET, Heading, Item, Outline
from lorebook.board.task import TYPES
from lorebook.caching import cached_property
from lorebook.model.record import PRIORITIES
from lorebook.model.values import as_names

PART_OF = "Part of: "
TITLE_WIDTH = 200
_NONE = re.compile(r"\W*(?:(?:none|n/?a|nothing|no)(?: yet)?\W*)?", re.I)
_COMPANIONS = re.compile(r"(?:spec|plan|tasks|research|data-model|quickstart|design|proposal)\.md|contracts/.*\.md")
_NEEDS_REMARK = re.compile(r"\s*\((?:depends on|blocked by)[^()]{0,200}\)", re.I)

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
_STEP = re.compile(r"[\W_]*Step\b", re.I)
_RULE = re.compile(r"\s*([-*_])\1{2,}\s*")
NOTHING = re.compile(r"\W*(?:(?:none|n/?a|nothing|no)(?![\w./-]*\w).*)?", re.I | re.S)

_LABEL = r"\s*(?:[-*+] +)?\*{{0,2}}{}\*{{0,2}}[:：]\*{{0,2}}\s*(.*)"
_RUN = re.compile(_LABEL.format("run"), re.I)
_EXPECTED = re.compile(_LABEL.format("expected(?: output| result)?"), re.I)
# A test that is written first must fail first, which says nothing of the finished task.
_FAILS = re.compile(r"(?<!\b0 )(?<!\bno )(?<!without )(?<!\bzero )(?:\bfail|\berror|\bred\b|失败)", re.I)
_MOST_EXPECTATIONS = 10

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
_REMARK = re.compile(r"(?<=\s)\([^()]*\)|\s[—–-]\s.*")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()\s]*\)")


@dataclass(frozen=True)
class Body:
    fields: dict[str, list[str]]
    """For each field, the text after its label and then each item of its list."""
    notes: str
    """All else, as it was written."""

    @property
    def describes_work(self) -> bool:
        return bool(self.fields.keys() & {"criteria", "files", "depends"})


@dataclass(eq=False)
class Planned:
    title: str
    label: str
    block: Heading | Item
    end: int
    """The line after its text, counting from 0."""
    body: Body
    groups: tuple[str, ...]
    """The headings above it, but the plan's title."""
    done: bool
    subject: str = ""
    """The plan's title, with its goal if the title says nothing."""
    captions: tuple[str, ...] = ()
    """What else says what it belongs to: lines such as `**Users**` above its list, and the outer items around it."""
    shared: Sequence[str] = ()
    """The constraints that hold for every task."""
    prose: str = ""
    """A checkbox's own sentence."""
    tags: tuple[str, ...] = ()
    parts: list["Planned"] = field(default_factory=list)
    """The tasks that are nested in it, for which it waits."""
    needs: list["Planned | str"] = field(default_factory=list)
    """Tasks of the plan, or names of tasks that are already on a board."""

    @property
    def line(self) -> int:
        return self.block.start + 1

    @cached_property
    def values(self) -> dict[str, Any]:
        """The fields of its record."""
        fields = self.body.fields
        listed = list(dict.fromkeys(_listed_paths(fields.get("files", []))))
        return {
            "title": self.title,
            "notes": self._notes(),
            "files": listed or _distinct(_mentioned_paths(self.prose)),
            "tags": [*self.tags, *(tag.strip("`#") for value in fields.get("tags", ()) for tag in as_names(value))],
            "priority": self._choice("priority", PRIORITIES),
            "type": self._choice("type", TYPES),
            "criteria": self._sentences("criteria"),
            "constraints": [*self.constraints, *(value for value in self.shared if not _NONE.fullmatch(value))],
        }

    @property
    def constraints(self) -> list[str]:
        """Its own."""
        return self._sentences("constraints")

    def _notes(self) -> str:
        if not self.prose:
            return self.body.notes
        sentence = self.prose if title_in(self.prose) != self.title else ""
        place = f"{PART_OF}{' > '.join(self.groups)}" if self.groups else ""
        return "\n\n".join(filter(None, (sentence, self.body.notes, place)))

    def _sentences(self, name: str) -> list[str]:
        return [value for value in self.body.fields.get(name, ()) if not _NONE.fullmatch(value)]

    def _choice(self, name: str, choices: Sequence[str]) -> str | None:
        words = re.findall(r"[a-z]+", " ".join(self.body.fields.get(name, ())).lower())
        return next((word for word in words[:2] if word in choices), None)


def title_in(prose: str) -> str:
    """A checkbox's sentence without its marks, and without a remark on what it depends on."""
    return plain(_NEEDS_REMARK.sub("", prose))


def group_names(heading: Heading | None) -> tuple[str, ...]:
    """The heading and those above it, but the plan's title."""
    return tuple(plain(above.text) for above in heading.trail if above.level > 1) if heading else ()


def plain(text: str) -> str:
    """Without bold and strike-through marks. Code keeps its own."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"(?<!/)\*\*(?!/)|~~", "", part) for part in parts[::2]]
    return "`".join(parts).strip()


def _distinct(paths: Iterable[str]) -> list[str]:
    """Without repeats, short names for a path that is also given whole, and the plan's documents that it only cites."""
    named = list(dict.fromkeys(paths))
    found = [path for path in named if not _COMPANIONS.fullmatch(path)] or named[:1]
    endings = {path.rpartition("/")[2] for path in found if "/" in path}
    return [path for path in found if path not in endings or "/" in path]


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


def expectations(outline: Outline, start: int, end: int) -> list[str]:
    """The last few outcomes that are expected of a command, given after `Run:` or in a code block of one line."""
    found, command = [], ""
    for number in range(start, end):
        line = outline.lines[number]
        if number in outline.quoted:
            if number in outline.fences:
                code = outline.fences[number].strip()
                command = f"`{code}`" if code and "\n" not in code else ""
        elif run := _RUN.match(line):
            command = run[1].strip()
        elif expected := _EXPECTED.match(line):
            if command and expected[1] and not _FAILS.search(expected[1]):
                found.append(f"{command}: {expected[1].strip()}")
            command = ""
        elif _STEP.match(line):
            command = ""
    return list(dict.fromkeys(found))[-_MOST_EXPECTATIONS:]


def _listed_paths(values: list[str]) -> Iterator[str]:
    """The paths of a `Files` field, without verbs, line numbers and remarks."""
    for value in values:
        value = value[verb.end() :] if (verb := _VERB.match(value)) else value
        if NOTHING.fullmatch(value):
            continue
        quoted = re.search(r"`([^`]+)`", value)
        if quoted and value.startswith("`"):
            yield _bare(quoted[1])
            yield from _mentioned_paths(_REMARK.sub("", value))
        elif quoted:
            yield from _mentioned_paths(value)
        else:
            yield from _unquoted_paths(value)


def _unquoted_paths(value: str) -> Iterator[str]:
    for part in map(str.strip, re.split(r"[,;]", _REMARK.sub("", value))):
        if " " in part:
            yield from _mentioned_paths(part)
        elif path := _bare(part):
            yield path


def _mentioned_paths(text: str) -> Iterator[str]:
    for at, part in enumerate(_LINK.sub(r"\1", text).split("`")):
        in_code = at % 2
        tokens = part.split() if in_code else [t.removeprefix("**").removesuffix("**") for t in _TOKEN.findall(part)]
        for path in map(_bare, tokens):
            # Route groups such as `(auth)` are folders.
            if len(path) < 300 and _PATH.fullmatch(re.sub(r"\(([\w-]+)\)/", r"\1/", path)):
                yield path


def _bare(path: str) -> str:
    return re.sub(r"(?:::|:~?\d|#).*", "", path).rstrip(".:,").replace("\\", "/").removeprefix("./")
