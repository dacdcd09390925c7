"""Pieces of tool-call markup that a model leaks into an argument. Code and real XML are left alone."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from lorebook.text.regex import lazy_regex

_CALLS = frozenset({"function_calls", "function_results", "invoke", "tool_call", "tool_calls", "tool_use"})
# The arguments of tools that store text. A leak tends to close one of them, or to open the next.
_ARGUMENTS = frozenset(
    """acceptance_criteria action author auto_extract constraints content criteria decisions details event_at
    files_changed item_id key_files learnings notes patterns project reason scope source_project statement tags title
    topics verification_notes verified""".split()  # noqa: SIM905
)
_FENCE = lazy_regex(r"^[ \t]*(`{3,}(?=[^`\n]*$)|~{3,}).*?(?:^[ \t]*\1|\Z)", re.DOTALL | re.MULTILINE)
_INLINE_CODE = lazy_regex(r"``[^\n]{1,1000}?``|`[^`\n]+`")
_TAG = lazy_regex(r"<(/?)(?:([A-Za-z]\w{0,30}):)?([A-Za-z_][\w.-]{0,60})((?:[\s=][^<>]{0,300})?/?)>")
_NAME = lazy_regex(r"""\s+name\s*=\s*["']([\w.:-]+)["']\s*|=([\w.-]+)""")
_LINE_END = lazy_regex(r"[ \t\"']*(?:\n|\Z|</?[A-Za-z])")
_BLANK = lazy_regex(r"\s*")
_REST_OF_LINE = lazy_regex(r"[^\n]*")


@dataclass
class _Element:
    """A pair of tags with what is between them, or a tag that has no partner."""

    name: str
    named: str
    """The value of its only attribute, `name`."""
    start: int
    end: int
    opened: bool
    closed: bool


def names_a_call(text: str) -> bool:
    """Whether any tag has the name of a tool call or of an argument. Without one, there is nothing to strip."""
    names = re.findall(r"</?(?:\w{1,31}:)?(\w{1,60})", text)
    return any(name in _CALLS or name in _ARGUMENTS or name in ("parameter", "function") for name in names)


def strip_fragments(text: str) -> str:
    """The text without leaked fragments. Text that has none comes back unchanged."""
    if "<" not in text or not (spans := list(_leaks(_without_code(text)))):
        return text
    starts, ends = [0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)]
    kept = [text[start:end].rstrip() for start, end in zip(starts, ends, strict=True)]
    return "".join(part if part[:1].isspace() else f" {part}" for part in kept if part).strip()


def _without_code(text: str) -> str:
    """The same length of text, with code blanked out."""
    for pattern in (_FENCE, _INLINE_CODE):
        text = pattern.sub(lambda match: "x" * len(match[0]), text)
    return text


def _outermost(text: str) -> list[_Element]:
    found: list[_Element] = []
    waiting: dict[str, list[_Element]] = defaultdict(list)
    for tag in _TAG.finditer(text):
        closes, name, named = bool(tag[1]), tag[3], _NAME.fullmatch(tag[4])
        if closes and waiting[name]:
            element = waiting[name].pop()
            while (inner := found.pop()) is not element:
                if not inner.closed:
                    waiting[inner.name].pop()
            element.end, element.closed = tag.end(), True
        else:
            value = named[1] or named[2] if named else ""
            element = _Element(name, value, *tag.span(), not closes, closes or tag[4].endswith("/"))
            if not element.closed:
                waiting[name].append(element)
        found.append(element)
    return found


def _leaks(text: str) -> Iterator[tuple[int, int]]:
    """Each run of touching elements that holds a sure leak, less the real XML at its ends."""
    for run in _runs(text):
        sure = [at for at, element in enumerate(run) if _is_leak(element, text)]
        if not sure:
            continue
        first, last = sure[0], sure[-1]
        while first and _may_leak(run[first - 1]):
            first -= 1
        while last + 1 < len(run) and _may_leak(run[last + 1]):
            last += 1
        yield run[first].start, _reach(run[last], text)


def _runs(text: str) -> Iterator[list[_Element]]:
    run: list[_Element] = []
    reached = 0
    for element in _outermost(text):
        if run and element.start > reached:
            yield run
            run = []
        run.append(element)
        if element.end > reached:
            reached = _skip(_BLANK, text, _reach(element, text))
    yield run


def _reach(element: _Element, text: str) -> int:
    """An argument that is never closed takes the rest of its line."""
    is_open_argument = element.name == "parameter" and element.named and not element.closed
    return _skip(_REST_OF_LINE, text, element.end) if is_open_argument else element.end


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at


def _may_leak(element: _Element) -> bool:
    return not element.opened or element.name in _CALLS or element.name in _ARGUMENTS or element.name == "parameter"


def _is_leak(element: _Element, text: str) -> bool:
    """A tag that a sentence merely mentions is no leak."""
    ends_line = _LINE_END.match(text, element.end) is not None
    before = text[max(0, element.start - 2) : element.start]
    in_sentence = len(before) == 2 and before[1] == " " and (before[0].isalnum() or before[0] == ",")
    if not element.opened:
        if element.name in _CALLS or element.name == "parameter":
            return ends_line or not in_sentence
        return element.name in _ARGUMENTS and ends_line and not in_sentence
    if element.name == "parameter":
        return bool(element.named) and not in_sentence and (element.named in _ARGUMENTS or not element.closed)
    if element.name == "function":
        is_call = text.startswith("<function=", element.start)
    elif element.name == "invoke":
        is_call = bool(element.named)
    else:
        is_call = element.name in _CALLS
    return is_call and (not in_sentence or (ends_line and element.closed))
