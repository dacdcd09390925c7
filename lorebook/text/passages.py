"""Long text cut into passages that the model reads whole."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from lorebook.text.regex import lazy_regex
from lorebook.text.terms import STOP_WORDS, UNSPACED, WORD, split_humps

PASSAGE_CHARACTERS = 1100
OPENING_CHARACTERS = 300
"""How much of a commit's body is embedded."""
_CODE_WORDS = 72
_UNSPACED_WEIGHT = 4  # One such character is a token, as about four others are.
_UNSPACED = lazy_regex(f"[{UNSPACED}]")
_BREAKS = ("\n\n", ". ", "。", "\n", " ")
_DROWNS_IN = 300  # In a passage of fewer characters, each sentence still shows in the vector.
_ASIDE_WORDS = 3
_ASIDE_SHARED = 0.25
_PLAIN_WORD = lazy_regex(r"(?<![\w./`-])[a-z]{3,}(?![\w/`(-])")
_CODE_MARKS = lazy_regex(r'[={}]|"""|\w\(|^\s*:\w', re.MULTILINE)
_BLOCK_START = lazy_regex(r"\s*(?:[-*+>]|\d+[.)]|#+|\.\.)\s")
_SENTENCE_END = lazy_regex(
    r"""[.!?](?<!\b[A-Za-z]\.)(?<!^\d\.)(?<!\bvs\.)(?<!\betc\.)["'”)*]*(?=\s+[^\sa-z])|[。！？]""", re.MULTILINE
)
_SYNTAX = frozenset(
    """self this def func fn fun function var let const val public private protected static final void return if else
    elif end do then nil null none true false new int str string bool pub mut import param returns err async await
    export class struct assert expect""".split()  # noqa: SIM905
)


def passage_count(text: str) -> int:
    weight = len(text)
    if not text.isascii():
        weight += (_UNSPACED_WEIGHT - 1) * len(_UNSPACED.findall(text))
    return math.ceil(weight / PASSAGE_CHARACTERS) or 1


def passage_spans(text: str) -> list[tuple[int, int]]:
    """Spans of about equal length that cover the text, cut at the strongest break nearby."""
    spans, start = [], 0
    for remaining in range(passage_count(text), 1, -1):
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


class Sentence(NamedTuple):
    start: int
    end: int
    verbatim: bool
    """It is a line of code or a table's row."""


def sentences(text: str, start: int, end: int) -> Iterator[Sentence]:
    """Those in a stretch of the text. One may be wrapped over lines, and ends with its paragraph or list item."""
    for first, last, verbatim in _blocks(text, start, end):
        for cut in (*(() if verbatim else (mark.end() for mark in _SENTENCE_END.finditer(text, first, last))), last):
            if said := text[first:cut].strip():
                yield Sentence(first if verbatim else text.index(said[0], first), cut, verbatim)
            first = cut


def _blocks(text: str, start: int, end: int) -> list[Sentence]:
    """Paragraphs, list items and verbatim lines."""
    fenced, in_paragraph = text.count("```", 0, start) % 2 == 1, False
    blocks: list[Sentence] = []
    for line in text[start:end].split("\n"):
        last, bare, opens = start + len(line.rstrip()), line.strip(), _BLOCK_START.match(line)
        if bare.startswith("```") and "`" not in bare.lstrip("`"):
            fenced, in_paragraph = not fenced, False
        elif fenced or bare.startswith("|") or (line.startswith(("    ", "\t")) and not (in_paragraph or opens)):
            blocks.append(Sentence(start, last, True))
            in_paragraph = False
        elif bare:
            blocks.append(Sentence(blocks.pop().start if in_paragraph and not opens else start, last, False))
            in_paragraph = True
        else:
            in_paragraph = False
        start += len(line) + 1
    return blocks


def aside_spans(text: str) -> list[tuple[int, int]]:
    """The sentences that have next to no word in common with their passage, whose vector therefore misses them."""
    asides = []
    for start, end in passage_spans(text):
        if end - start < _DROWNS_IN:
            continue
        prose = [(first, last) for first, last, verbatim in sentences(text, start, end) if not verbatim]
        subjects = [_subjects(text[first:last]) for first, last in prose]
        uses = Counter(word for own in subjects for word in own)
        for (first, last), own in zip(prose, subjects, strict=True):
            apart = len(own) >= _ASIDE_WORDS and sum(uses[word] > 1 for word in own) <= _ASIDE_SHARED * len(own)
            if apart and 3 * (last - first) < end - start and not _CODE_MARKS.search(text, first, last):
                asides.append((first, last))
    return asides


def _subjects(sentence: str) -> set[str]:
    """The first letters of its words, which stand in for their stems."""
    return {word[:5] for word in _PLAIN_WORD.findall(sentence.lower()) if word not in STOP_WORDS}


def passage_texts(title: str, context: str, body: str) -> Iterator[str]:
    """What the model reads for each passage of an entry: its headings, then its text. The asides follow, alone."""
    heading = " › ".join(filter(None, (context, title)))[:400]
    yield from (f"{heading}\n{body[start:end]}".strip() for start, end in passage_spans(body))
    yield from (body[start:end] for start, end in aside_spans(body))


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
