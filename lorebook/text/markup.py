"""A document in Markdown, MDX, reStructuredText, AsciiDoc or plain text, read as sections with clean titles."""

import html
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lorebook import limits
from lorebook.text import markdown
from lorebook.text.blobs import without_blobs
from lorebook.text.changelog import is_changelog, opens_release
from lorebook.text.file_rules import ASCIIDOC, MARKDOWN, RST
from lorebook.text.markdown import Heading, Section, cut_sections, split_front_matter


@dataclass(frozen=True)
class Document:
    title: str
    """The title in its front matter, if any. So are the description and the aliases."""
    description: str
    aliases: tuple[str, ...]
    sections: tuple[Section, ...]


def read_markup(path: str, text: str) -> Document:
    """Read any text in the markup that its path suggests. Lines keep their numbers, and blobs are left out."""
    text = without_blobs(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    suffix = posixpath.splitext(path)[1].lower()
    if suffix in RST:
        header, found = _FIELD.sub(r"\1:", "\n".join(_RST_META.findall(text[:5000]))), rst_sections(text)
    elif suffix in ASCIIDOC:
        header, found = _FIELD.sub(r"\1:", text.lstrip().partition("\n\n")[0]), asciidoc_sections(text)
    elif toml := _TOML_FRONT_MATTER.match(text):
        header, found = toml[1], _markdown_sections(_blank(toml) + text[toml.end() :])
    else:
        header = split_front_matter(text)[0] or ""
        if suffix in MARKDOWN or header or (_HASH_HEADING.match(text) and suffix != ".txt"):
            found = _markdown_sections(_without_jsx(text) if suffix == ".mdx" else text)
        else:
            found = _plain_sections(path, text)
    aliases = _list(_value(header, "aliases") or _value(header, "alias"))
    return Document(_scalar(_value(header, "title")), _scalar(_value(header, "description")), aliases, tuple(found))


def _blank(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


# Front matter. It is read key by key and not as YAML, because rule files hold lines such as `globs: *.ts` that are
# not YAML, and one such line must not hide the others.

_TOML_FRONT_MATTER = re.compile(r"\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^[ \t]*:(\w+):", re.MULTILINE)
_RST_META = re.compile(r"^[ \t]*:description:.*(?:\n {4,}[^\s:].*)*", re.MULTILINE)
_ITEM = re.compile(r"\"(?:[^\"\\]|\\.)*+\"|'(?:[^']|'')*+'|[^,\s][^,]*")


def _value(header: str, key: str) -> str:
    """What stands after a key, with the lines that continue it."""
    pattern = rf"^[\"']?{key}[\"']?[ \t]*[:=](.*(?:\n+[ \t\]-].*)*)"
    match = re.search(pattern, header[: limits.FRONT_MATTER_CHARACTERS], re.IGNORECASE | re.MULTILINE)
    return match[1].strip() if match else ""


def _scalar(value: str) -> str:
    value = " ".join(re.sub(r"\A[|>][-+\d]*\s*\n", "", value).split())
    if quoted := re.fullmatch(r"([\"'])(.*)\1(?: #.*)?", value):
        return quoted[2].replace("''", "'") if quoted[1] == "'" else re.sub(r"\\([\"\\])", r"\1", quoted[2])
    return "" if value in ("null", "~") else value


def _list(value: str) -> tuple[str, ...]:
    if value.startswith("-"):
        items = re.findall(r"^[ \t]*-(.*)", value, re.MULTILINE)
    else:
        items = _ITEM.findall(value[1:].rpartition("]")[0] if value.startswith("[") else value)
    return tuple(dict.fromkeys(filter(None, map(_scalar, items))))


# Markdown and MDX

_HASH_HEADING = re.compile(r"\s*#{1,6} \S")
_CODE_SPAN = re.compile(r"(?<!`)(`++)(.+?)(?<!`)\1(?!`)|\\([^\w\s])")
_EMPHASIS = (
    (re.compile(r"(?<![\w*])(\*{1,3}|~~)(?=[^\s*])(.+?)(?<=[^\s*])\1(?![\w*])"), r"\2"),
    (re.compile(r"(?<!\w)(?!__[a-z_]+__)(_{1,3})(?=[^\s_])(.+?)(?<=[^\s_])\1(?!\w)"), r"\2"),
)
_HTML_TAGS = "a|b|i|em|strong|code|kbd|span|small|su[bp]|img|br|div|p|tt|u|s|del|ins|mark|font|picture|source|Badge"
_MARKDOWN_TITLE = (
    (re.compile(r"\{:? ?[#.][^{}]*\}\s*$|\[#[a-z][\w-]*\]\s*$|<!--.*?-->|\{/\*.*?\*/\}"), ""),
    (re.compile(r"!\[[^\[\]]*\](?:\([^()]*\)|\[[^\[\]]*\])"), ""),
    (re.compile(r"\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]"), r"\1"),
    (re.compile(r"\[([^\[\]]*)\](?:\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\])"), r"\1"),
    (re.compile(rf"</?(?:{_HTML_TAGS})(?:\s[^<>]*)?/?>|\{{[\w:]+\}}(?=\0)"), ""),
    *_EMPHASIS,
)
_FENCE = re.compile(r"[ \t]*(`{3,}(?=[^`]*$)|~{3,})")
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_JSX = re.compile(
    r"(?P<code>`[^`\n]*+`)"
    r"|(?:\A|(?<=\n\n)|(?<=---\n))(?:import (?=[{*\"']|\w+(?:,| from ))|export (?=const |default |function |\{))"
    r".*(?:\n.+)*+"
    r"|\{/\*(?:(?!\{/\*)[\s\S])*?\*/\}"
    rf"|(?P<tag></?[A-Za-z][\w.]*+(?:\s(?:[^<>\"'{{}}]|\"[^\"]*+\"|'[^']*+'|{_BRACES})*+|/)?>|</?>)"
)
_SHOWN_ATTRIBUTE = re.compile(r"\b(?:title|label|description|caption|alt)=\"([^\"\n]*)\"")


def _clean(title: str, code: re.Pattern[str], rules: tuple[tuple[re.Pattern[str], str], ...]) -> str:
    """Apply the rules to all of a title but its code, which is kept as it is written."""
    kept: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        kept.append(match[match.lastindex or 0])
        return f"\0{len(kept) - 1}\1"

    title = code.sub(set_aside, re.sub("[\0\1]", "", title[: limits.TITLE_CHARACTERS]))
    for pattern, replacement in rules:
        title = pattern.sub(replacement, title)
    title = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), title)
    return " ".join(re.sub("\0(\\d+)\1", lambda mark: kept[int(mark[1])], title).split())


def _markdown_sections(text: str) -> list[Section]:
    found = markdown.sections(text)
    clean = {part.heading: _clean(part.heading, _CODE_SPAN, _MARKDOWN_TITLE) for part in found}
    return [
        replace(part, heading=clean[part.heading], parents=tuple(filter(None, map(clean.get, part.parents))))
        for part in found
    ]


def _without_jsx(text: str) -> str:
    """MDX without its imports, exports, comments and tags. What a reader sees, and fenced code, stay."""

    def shown(match: re.Match[str]) -> str:
        return match["code"] or "".join(f"{it} " for it in _SHOWN_ATTRIBUTE.findall(match["tag"] or "")) + _blank(match)

    # An import runs to the next empty line, which may have spaces on it.
    runs = _fenced_runs("\n".join(map(str.rstrip, text.split("\n"))))
    return "\n".join(run if is_code else _JSX.sub(shown, run) for is_code, run in runs)


def _fenced_runs(text: str) -> Iterator[tuple[bool, str]]:
    """Runs of lines, each with whether it is fenced code."""
    run: list[str] = []
    fence = ""
    for line in text.split("\n"):
        mark = _FENCE.match(line)
        if mark and not fence:
            if run:
                yield False, "\n".join(run)
            fence, run = mark[1], [line]
            continue
        run.append(line)
        if mark and mark[1].startswith(fence) and line.strip() == mark[1]:
            yield True, "\n".join(run)
            fence, run = "", []
    if run:
        yield bool(fence), "\n".join(run)


# reStructuredText

_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1+")
_RST_LABEL = re.compile(r"\.\. (?:_.*:|(?:index|currentmodule|highlight)::.*)\s*")
_RST_CODE = re.compile(r"``(.+?)``|\\([^\w\s]|_)")
_RST_TITLE = (
    (re.compile(r"(?::[\w:+.-]+:)?`([^`<]+?)\s*<[^`<>]*>`_{0,2}"), r"\1"),
    (re.compile(r":[\w:+.-]+:`~(?:\w+\.)*([^`]+)`"), r"\1"),
    (re.compile(r"(?::[\w:+.-]+:)?`!?([^`]+)`_{0,2}"), r"\1"),
    (re.compile(r"\|(\w[\w -]*)\|_{0,2}"), r"\1"),
    (re.compile(r" \[(?:#\w*|\d+|\*)\]_|\\ "), ""),
    _EMPHASIS[0],
)


def rst_sections(text: str) -> list[Section]:
    """Every title with the text under it. A title's level is the order in which its style of ruling first appears."""
    lines = text.split("\n")
    bare = [*map(str.rstrip, lines), "", ""]
    styles: dict[tuple[str, bool], int] = {}
    headings: list[Heading] = []
    free = 0
    for row in range(len(lines)):
        if row < free or not bare[row] or not (row == free or not bare[row - 1] or bare[row - 1][:1] in " ."):
            continue
        is_overlined = _ADORNMENT.fullmatch(bare[row]) is not None
        title, rule = bare[row + is_overlined], bare[row + is_overlined + 1]
        if (
            _ADORNMENT.fullmatch(rule)
            and title
            and not _ADORNMENT.fullmatch(title)
            and len(rule) >= min(4, len(title.strip()))
            and (rule == bare[row] if is_overlined else not title.startswith((" ", "\t", ".. ")))
        ):
            free = row + is_overlined + 2
            level = styles.setdefault((rule[0], is_overlined), len(styles) + 1)
            headings.append((level, _clean(title, _RST_CODE, _RST_TITLE), row, free))
    return cut_sections(lines, headings, _RST_LABEL)


# AsciiDoc

_ASCIIDOC_HEADING = re.compile(r"(={1,6}|#{1,6})[ \t]+(\S.*)")
_DELIMITER = re.compile(r"([-.+/=*_])\1{3,}|[|,:]={3,}|```")
_UNDERLINES = "=-~^+"
_ATTRIBUTE = re.compile(r"^:([\w-]+):[ \t]+(.*)", re.MULTILINE)
_ASCIIDOC_LABEL = re.compile(r"\[(?:[^\[\]]*|\[[^\[\]]*\])\]\s*")
_ASCIIDOC_CODE = re.compile(r"`\+(.+?)\+`|`+([^`]+)`+|pass:\w*\[(.*?)\]")
_ASCIIDOC_TITLE = (
    (re.compile(r"\[\[[^\[\]]*\]\]|(?:image|icon|anchor|footnote):[^\s\[]*\[[^\]]*\]|\[[.#][\w.-]+\]| [=#]+$"), ""),
    (re.compile(r"(?:link:|xref:|kbd:|btn:|https?://)[^\s\[]*\[([^\]]+?)\^?\]"), r"\1"),
    (re.compile(r"<<(?:[^<>,]*,)?([^<>]*)>>"), r"\1"),
    (re.compile(r"(?<!\w)#(\w[^#]*)#(?!\w)"), r"\1"),
    *_EMPHASIS,
)


def asciidoc_sections(text: str) -> list[Section]:
    """Every title with the text under it. A title opens with `=` signs, or is underlined in the older style."""
    lines = text.split("\n")
    bare = [*map(str.rstrip, lines), ""]
    attributes = dict(_ATTRIBUTE.findall(text))
    headings: list[Heading] = []
    block, free = "", 0
    for row, line in enumerate(bare[:-1]):
        under = bare[row + 1]
        if row < free or block:
            block = "" if line == block else block
            continue
        if delimiter := _DELIMITER.fullmatch("```" if line.startswith("```") else line):
            block = delimiter[0]
            continue
        if marked := _ASCIIDOC_HEADING.fullmatch(line):
            level, title, free = len(marked[1]), marked[2], row + 1
        elif (
            line[:1].isalnum()
            and not line.endswith(":")
            and (row == free or not bare[row - 1] or _ASCIIDOC_LABEL.fullmatch(bare[row - 1]))
            and _ADORNMENT.fullmatch(under)
            and under[0] in _UNDERLINES
            and abs(len(under) - len(line)) <= 1
        ):
            level, title, free = _UNDERLINES.index(under[0]) + 1, line, row + 2
        else:
            continue
        title = re.sub(
            r"\{([\w-]+)\}", lambda name: attributes.get(name[1], name[0])[:200], title[: limits.TITLE_CHARACTERS]
        )
        headings.append((level, _clean(title, _ASCIIDOC_CODE, _ASCIIDOC_TITLE), row, free))
    return cut_sections(lines, headings, _ASCIIDOC_LABEL)


# Plain text

_VERSION_LINE = re.compile(r"(?!Released )\w.{0,80}\d")


def _plain_sections(path: str, text: str) -> list[Section]:
    """Plain text is cut at underlined titles, and a changelog at its releases if that finds more of them."""
    found = rst_sections(text)
    if not is_changelog(path):
        return found
    lines = text.split("\n")
    releases: list[Heading] = [
        (1, " ".join(line.split()), row, row + 1)
        for row, line in enumerate(lines)
        if _VERSION_LINE.match(line) and (row == 0 or not lines[row - 1].strip()) and opens_release(line)
    ]
    ways = (found, _markdown_sections(text), cut_sections(lines, releases))
    return max(ways, key=lambda way: sum(opens_release(part.heading) for part in way))
