"""Long text cut into passages that the model reads whole."""

import math
import re

from lorebook.text.terms import UNSPACED, WORD, split_humps

PASSAGE_CHARACTERS = 1100
OPENING_CHARACTERS = 300
"""How much of a commit's body is embedded."""
_CODE_WORDS = 72
_UNSPACED_WEIGHT = 4  # One such character is a token, as about four others are.
_UNSPACED = re.compile(f"[{UNSPACED}]")
_BREAKS = ("\n\n", ". ", "。", "\n", " ")
_SYNTAX = frozenset(
    """self this def func fn fun function var let const val public private protected static final void return if else
    elif end do then nil null none true false new int str string bool pub mut import param returns err async await
    export class struct assert expect""".split()  # noqa: SIM905
)


def passage_spans(text: str) -> list[tuple[int, int]]:
    """Spans of about equal length that cover the text, cut at the strongest break nearby."""
    weight = len(text)
    if not text.isascii():
        weight += (_UNSPACED_WEIGHT - 1) * len(_UNSPACED.findall(text))
    spans, start = [], 0
    for remaining in range(math.ceil(weight / PASSAGE_CHARACTERS), 1, -1):
        size = (len(text) - start) // remaining
        end = _break_near(text, start + size, size // 4)
        spans.append((start, end))
        start = end
    return [*spans, (start, len(text))]


def _break_near(text: str, ideal: int, slack: int) -> int:
    for mark in _BREAKS:
        found = [text.rfind(mark, ideal - slack, ideal), text.find(mark, ideal, ideal + slack)]
        if places := [at + len(mark) for at in found if at >= 0]:
            return min(places, key=lambda at: abs(at - ideal))
    return ideal


def passage_texts(title: str, context: str, body: str) -> list[str]:
    """What the model reads for each passage of an entry: its headings, then its text."""
    heading = " › ".join(filter(None, (context, title)))[:400]
    return [f"{heading}\n{body[start:end]}".strip() for start, end in passage_spans(body)]


def code_passage(path: str, symbol: str, code: str) -> str:
    """What the model reads for a piece of code: its names and comments as plain words, each once.

    Brackets, keywords and repeats make up most of code's tokens, and say nothing to a model of English.
    """
    place = _spoken(" ".join(path.rpartition(".")[0].split("/")[-2:]))
    name = _spoken(symbol)
    said = dict.fromkeys(word for word in _spoken(code[:3000]) if word not in _SYNTAX and word not in name)
    return f"{' '.join(dict.fromkeys([*place, *name]))}: {' '.join(list(said)[:_CODE_WORDS])}"


def _spoken(text: str) -> list[str]:
    parts = " ".join(split_humps(word) or word for word in WORD.findall(text)).lower().split()
    return [part for part in parts if 1 < len(part) < 25 and not part.isdigit()]
