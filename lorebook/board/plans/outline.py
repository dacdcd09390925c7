"""The blocks of a plan (headings, list items and quoted lines), and the labels such as `T003` that number them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote
from markdown_it.token import Token

from lorebook import limits
from lorebook.text.markdown import split_front_matter

_FENCE = re.compile(r"\s*(`{3,})([^`]*)")
# Tools mark a box with all sorts of signs. A letter or a digit in brackets, as in `[P]` or `[1]`, is something else.
_BOX = re.compile(
    r"(\*\*)?\[ {0,2}(|[xo_]|[^\w\s\[\]]{1,2}|todo|wip|doing|in[ -]progress|blocked|done) {0,2}\]"
    r"(?!\()(?:\\?\*(?!\S))?\s*",
    re.I,
)
_TICKS = ("x", "✓", "✔", "✅", "☑", "done")
_LOOSE_BOX = re.compile(r"^(\s*)[-*+]?(?=\[[ xX]\] )")
_QUOTE = re.compile(r"^(\s*)(?:> ?)+")
_LISTED_BOX = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)]) +\[.?\] ")
_BOLD_LINE = re.compile(r"(\*\*|__)[^*_]+\1:?\s*")
BULLET = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])\s+")

_TASK = r"(?:tasks?|tarea|tarefa|tâche|aufgabe|задача|任务|任務|タスク)"
_NUMBER = r"\d{1,6}[a-z]?(?:\.\d{1,6}[a-z]?){0,4}"
_CODE = rf"(?-i:[A-Z]{{1,2}}-?)?{_NUMBER}"
_AFTER = r"(?![\w/%]|[.-]\w)"
_END = rf"{_AFTER}[*_\]`]*\s*(?:[:：.)—–-](?!\w[./]))?[*_]*\s*"
_ASIDE = r"(?:\s*[(\[][^()\[\]]{1,30}[)\]](?=\s*[:：]))?"
_WORDED = re.compile(rf"[^\w]*{_TASK}[\s#-]*({_CODE}|(?-i:[A-Z])(?=\s*[:.—–-]\s)){_ASIDE}{_END}", re.I)
_CODED = re.compile(
    rf"[*_\[`~]*(T-?{_NUMBER.replace('[a-z]', '[A-Za-z]')}(?:[-_](?![T\d])[A-Za-z]\w{{0,9}}|-\d\b)?){_END}"
)
_NUMBERED = re.compile(rf"[*_\[`~]*(\d{{1,3}}[a-z]?(?:\.\d{{1,4}}[a-z]?){{1,4}}|\d{{1,3}}(?=[.)](?:\s|\*))){_END}")
GROUP = re.compile(
    r"\W*((?:phase|chunk|part|stage|milestone|sprint|wave|section)\s*(?:\d[\d.]{0,8}|[A-Z]\b)|final phase\b)", re.I
)
_ONE = rf"(?:{_TASK}[\s-]*)?#?{_CODE}"
_REFERENCE = re.compile(
    rf"(?<![\w.-])(?:{_TASK}[\s-]*)?#?({_CODE})(?:\s*(?:[-–—~]|\.\.|to|through)\s*(?:{_TASK}[\s-]*)?({_CODE}))?{_AFTER}",
    re.I,
)
REFERENCES = rf"{_ONE}(?>\s*(?:(?:, )?and|[-–—~,&+/]|\.\.|to|through)\s*{_ONE}){{0,200}}{_AFTER}"
"""A pattern for one or more references in a row."""


@dataclass(eq=False)
class Heading:
    level: int
    text: str
    start: int
    body: int
    """The first line under it. Lines count from 0."""
    parent: "Heading | None"
    end: int
    """Where its section ends, subsections included."""
    children: list["Heading"] = field(default_factory=list)

    @property
    def trail(self) -> list["Heading"]:
        """It and the headings above it, outermost first."""
        return [*(self.parent.trail if self.parent else []), self]


@dataclass(eq=False)
class Item:
    start: int
    end: int
    parent: "Item | None"
    heading: Heading | None
    text: str = ""
    """Its first paragraph, without the checkbox."""
    body: int = 0
    ticked: bool | None = None
    """None where it has no checkbox."""


@dataclass(frozen=True)
class Block:
    """A paragraph or a code block."""

    start: int
    text: str
    is_code: bool
    item: Item | None
    heading: Heading | None


class Outline:
    def __init__(self, text: str) -> None:
        rest = split_front_matter(text)[2]
        self.front_matter = text[: len(text) - len(rest)]
        self.lines = ("\n" * text.count("\n", 0, len(text) - len(rest)) + rest).replace("\0", " ").split("\n")
        self.headings: list[Heading] = []
        self.items: dict[int, Item] = {}
        """By first line."""
        self.blocks: list[Block] = []
        self.quoted: set[int] = set()
        """Lines of code blocks and comments."""
        self.fences: dict[int, str] = {}
        """The text of each code block, by its first line."""
        # Without HTML blocks, a list right under `<details>` is still a list.
        parser = MarkdownIt("commonmark").disable(["inline", "html_block", "code", "lheading"])
        parser.block.ruler.at("blockquote", _short_quote, {"alt": ["paragraph", "reference", "blockquote", "list"]})
        self._read(parser.parse("\n".join(self._visible_lines())))

    @property
    def boxes(self) -> list[Item]:
        return [item for item in self.items.values() if item.ticked is not None]

    def _read(self, tokens: list[Token]) -> None:
        items: list[Item] = []
        quotes = 0
        for at, token in enumerate(tokens):
            start, end = token.map or (0, 0)
            heading = self.headings[-1] if self.headings else None
            if token.type in ("fence", "paragraph_open"):
                is_code = token.type == "fence"
                text = (token if is_code else tokens[at + 1]).content
                self.blocks.append(Block(start, text, is_code, items[-1] if items else None, heading))
            if token.type.startswith("blockquote"):
                quotes += token.nesting
            elif token.type == "fence":
                self.fences[start] = token.content
                self.quoted.update(range(start, end))
            elif quotes:
                continue
            elif token.type == "heading_open" and not items and not self.lines[start].startswith(("    ", "\t")):
                self._add_heading(int(token.tag[1]), tokens[at + 1].content, start, end)
            elif token.type == "list_item_open":
                item = Item(start, end, items[-1] if items else None, heading)
                if tokens[at + 1].type == "paragraph_open" and (span := tokens[at + 1].map):
                    text = " ".join(tokens[at + 2].content.split())
                    box = _BOX.match(text)
                    item.text, item.body = (box[1] or "") + text[box.end() :] if box else text, span[1]
                    item.ticked = box[2].lower().rstrip("\ufe0f") in _TICKS if box else None
                items.append(item)
                self.items[start] = item
            elif token.type == "list_item_close":
                items.pop()

    def _add_heading(self, level: int, text: str, start: int, body: int) -> None:
        parent = self.headings[-1] if self.headings else None
        while parent and parent.level >= level:
            parent.end, parent = start, parent.parent
        text = " ".join(text.split())[: limits.TITLE_CHARACTERS]  # Every task under it repeats it.
        self.headings.append(heading := Heading(level, text, start, body, parent, len(self.lines)))
        if parent:
            parent.children.append(heading)

    def _visible_lines(self) -> list[str]:
        """The lines without comments, with a bullet before each box, and with nested fences made valid.

        Plans often quote Markdown that holds fences of the same length. Read strictly, the inner closing fence
        ends the quotation, and the outer one opens a block that swallows the next task.
        """
        lines = [line.replace("\u00a0", " ") for line in self.lines]
        opened: list[tuple[int, re.Match[str]]] = []
        in_comment = nested = False
        for number, line in enumerate(lines):
            if not (opened or in_comment) and _QUOTE.match(line) and not (number and _QUOTE.match(lines[number - 1])):
                self._unquote_boxes(lines, number)
                line = lines[number]
            if in_comment or (not opened and line.lstrip().startswith("<!--")):
                in_comment, lines[number] = "-->" not in line, ""
                self.quoted.add(number)
            elif (fence := _FENCE.fullmatch(line)) and (not opened or len(fence[1]) >= len(opened[-1][1][1])):
                if not opened or fence[2].strip() or _opens_inside(opened[-1][1], lines[number - 1 : number + 2]):
                    nested = bool(opened)
                    opened.append((number, fence))
                    continue
                first, _ = opened.pop()
                if nested and not opened:
                    for edge in (first, number):
                        lines[edge] = lines[edge].replace("```", "`" * 12, 1)
            elif not opened and _heads_a_list(lines, number):
                lines[number] = "***"  # Markdown would take it for more of the item above.
            elif not opened:
                lines[number] = _LOOSE_BOX.sub(r"\1- ", line)
        return lines

    def _unquote_boxes(self, lines: list[str], start: int) -> None:
        """From its first box on, a block quote is read like any other text."""
        fenced = found = False
        for number in takewhile(lambda number: _QUOTE.match(lines[number]), range(start, len(lines))):
            bare = _QUOTE.sub(r"\1", lines[number])
            fenced ^= bool(_FENCE.fullmatch(bare))
            if found := found or (not fenced and bool(_LISTED_BOX.match(bare))):
                lines[number] = self.lines[number] = bare


def _short_quote(state: StateBlock, start: int, end: int, only_asking: bool) -> bool:
    """A long quote is read as several. The library looks ahead from each quote, which can take quadratic time."""
    return blockquote(state, start, min(end, start + 100), only_asking)


def _heads_a_list(lines: list[str], number: int) -> bool:
    """Whether it is a bold line between two boxes."""
    if not (number and _BOLD_LINE.fullmatch(lines[number]) and _LISTED_BOX.match(lines[number - 1])):
        return False
    following = "".join(lines[number + 1 : number + 3])
    return bool(_LISTED_BOX.match(following)) and not following[0].isspace()


def _opens_inside(outer: re.Match[str], around: list[str]) -> bool:
    """Whether a bare fence in quoted Markdown opens a block: it follows a gap or a colon, and text follows it."""
    before, after = around[0].strip(), "".join(around[2:]).strip()
    return outer[2].strip() in ("markdown", "md") and (not before or before.endswith((":", ":**"))) and bool(after)


@dataclass(frozen=True)
class Label:
    text: str
    """As the plan writes it: `3`, `T003` or `1.2`."""
    style: str
    """`worded`, `coded` or `numbered`."""
    rest: str


def read_label(text: str) -> Label | None:
    for style, pattern in (("worded", _WORDED), ("coded", _CODED), ("numbered", _NUMBERED)):
        if match := pattern.match(text):
            return Label(match[1], style, text[match.end() :])
    return None


def label_key(text: str) -> str:
    """`T003`, `T3` and `3` are one label."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"^t-?(?=\d)", "", text.lower()))


def label_order(key: str) -> list[tuple[int, str]]:
    return [(int(number or 0), letters) for number, letters in re.findall(r"(\d*)([a-z]*)", key) if number or letters]


def references(text: str) -> Iterator[tuple[str, str]]:
    """Each reference, with the end of its range or ""."""
    return ((match[1], match[2] or "") for match in _REFERENCE.finditer(text.replace("/", ",")))
