"""Long text cut into passages that the model reads whole."""

import math
import re

from lorebook.text.terms import UNSPACED

PASSAGE_CHARACTERS = 1100
_UNSPACED_WEIGHT = 4  # One such character is a token, as about four others are.
_UNSPACED = re.compile(f"[{UNSPACED}]")
_BREAKS = ("\n\n", ". ", "。", "\n", " ")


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
