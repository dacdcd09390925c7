"""Markdown split at its headings."""

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from lorebook import limits

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock

_FRONT_MATTER = re.compile(r"(?:[ \t]*\n)*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_KEY_FIRST = re.compile(r"(?:(?:#.*|[ \t]*)\n)*+[\"']?[\w-]+[\"']?:\s")
_QUOTE_WITHOUT_PROSE = re.compile(r"[>\s]++(?:$|#+\s|```|~~~)")
_LIST_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)])(?:\s|$)")

Heading = tuple[int, str, int, int]
"""Its level, its title, its first row and the row after its last. Rows count from 0."""


@dataclass(frozen=True)
class Section:
    heading: str
    parents: tuple[str, ...]
    """The headings above this one, outermost first."""
    body: str
    start: int
    """The heading's line. Lines count from 1."""
    body_start: int


def split_front_matter(text: str) -> tuple[str | None, int, str]:
    """The front matter, the line it starts on, and the rest of the text."""
    match = _FRONT_MATTER.match(text)
    if match is None:
        return None, 0, text
    return match[1], text.count("\n", 0, match.start(1)) + 1, text[match.end() :]


@cache
def _block_parser() -> "MarkdownIt":
    """It reads quotes and inner lists as paragraphs, since no heading in them cuts a document.

    The library's own rules take quadratic time on some quotes, and read no further after a list that is ten deep.
    """
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import paragraph

    def as_paragraph(state: "StateBlock", row: int, end: int, only_asking: bool) -> bool:
        line = state.src[state.bMarks[row] + state.tShift[row] : state.eMarks[row]]
        is_quote = line.startswith(">") and not state.is_code_block(row)
        if only_asking:
            return is_quote
        if is_quote and _QUOTE_WITHOUT_PROSE.match(line):
            state.line = row + 1
            return True
        is_inner_list = state.level > 0 and _LIST_ITEM.match(line) is not None
        return (is_quote or is_inner_list) and paragraph(state, row, end, False)

    parser = MarkdownIt("commonmark").disable("inline")
    parser.block.ruler.at("blockquote", as_paragraph, {"alt": ["paragraph", "reference", "list"]})
    return parser


def sections(text: str) -> list[Section]:
    """Every heading with the text under it, after any text above the first. Front matter is left out."""
    header, _, rest = split_front_matter(text)
    if header and not _KEY_FIRST.match(header):
        rest = text  # It only opens with a rule, as slides do.
    text = "\n" * text.count("\n", 0, len(text) - len(rest)) + rest
    tokens = _block_parser().parse(text)
    headings = [
        (int(token.tag[1]), " ".join(tokens[at + 1].content.split()), token.map[0], token.map[1])
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    return cut_sections(text.split("\n"), headings)


def cut_sections(lines: list[str], headings: list[Heading], label: re.Pattern[str] | None = None) -> list[Section]:
    """The text under each heading. A `label` line at a section's end names the next section, and is left out."""
    ends = [start for _, _, start, _ in headings] + [len(lines)]
    found: list[Section] = []
    trail: dict[int, str] = {}
    for (level, heading, start, first), end in zip([(0, "", 0, 0), *headings], ends, strict=True):
        if sum(map(len, lines[start:first])) > limits.TITLE_CHARACTERS:
            first = start  # Such as a paragraph with a rule right under it. A title would not hold it all.
        while first < end and not lines[first].strip():
            first += 1
        while first < end and (not lines[end - 1].strip() or (label and label.fullmatch(lines[end - 1]))):
            end -= 1
        body = "\n".join(lines[first:end]).rstrip()
        trail = {above: name for above, name in trail.items() if above < level}
        if level or body:
            found.append(Section(heading, tuple(trail.values()), body, (start if level else first) + 1, first + 1))
        if heading:
            trail[level] = heading
    return found
