"""The numbers that a plan gives its tasks, and the references to them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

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
