"""Whether two texts say the same. Letter case and spacing count wherever they can change the meaning."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lorebook.text.regex import lazy_regex

# Code keeps its spacing. Any other token ends at a space.
_TOKEN = lazy_regex(r"```.{1,5000}?```|`[^`\n]{1,500}`|\S+", re.DOTALL)
_FULL_STOP = lazy_regex(r"(?<=[^\s./])\.$")  # Not the folder in `git add .` or `cd ..`.
_WORD = lazy_regex(r"\(?([^\W\d_]+(?:['’-][^\W\d_]+)*)[.,;:!?)]*")
_CHANGE = lazy_regex(
    r"\b(no longer|any ?more|replace[ds]|switched|moved|migrated|removed|retired|deprecated|raised|lowered|"
    r"the (old|former|previous)|used to be|(is|are) gone|from now on)\b",
    re.IGNORECASE,
)


class _Token(NamedTuple):
    text: str
    is_literal: bool
    """It is code, a flag, a path, a unit or the like, and no ordinary word."""
    opens_sentence: bool


def plain(text: str) -> str:
    """Without letter case, spacing or a final full stop."""
    return " ".join(text.casefold().split()).removesuffix(".")


def shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    """How many characters, or parts of a list, the two start with alike."""
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def same_wording(one: str, other: str) -> bool:
    """Whether they differ only in spacing, a final full stop, or capitals that tell nothing.

    A capital inside a sentence tells something, as in `True` and `true`, unless one text is all in one case.
    """
    ours, theirs = _tokens(one), _tokens(other)
    one_case = any(text.islower() or text.isupper() or text.istitle() for text in (one, other))
    return len(ours) == len(theirs) and all(
        a.text == b.text
        or (a.text.lower() == b.text.lower() and not (a.is_literal or b.is_literal) and (one_case or a.opens_sentence))
        for a, b in zip(ours, theirs, strict=True)
    )


def says_change(text: str) -> bool:
    """Whether it speaks of something that used to be otherwise."""
    return _CHANGE.search(text) is not None


def literals(text: str) -> list[str]:
    """The parts of a text that must be copied exactly, such as `-D`, `Mb/s` and `userId`."""
    return [token.text for token in _tokens(text) if token.is_literal]


def differ_in_case(one: str, other: str) -> bool:
    """Whether one has a literal that the other has only with other capitals."""
    ours, theirs = ({part.strip("`.,;:()") for part in literals(text)} for text in (one, other))
    return not {part.lower() for part in ours - theirs}.isdisjoint(part.lower() for part in theirs - ours)


def _tokens(text: str) -> list[_Token]:
    parts, shouted = _TOKEN.findall(_FULL_STOP.sub("", text.strip())), text.isupper()
    return [
        _Token(part, _is_literal(part, before, shouted), before[-1] in ".!?")
        for before, part in zip([".", *parts], parts, strict=False)
    ]


def _is_literal(part: str, before: str, shouted: bool) -> bool:
    if not (match := _WORD.fullmatch(part)):
        return True
    word = match[1]
    is_unit = before[-1].isdigit() and len(word) <= 3
    is_key = len(word) == 1 and word not in "aAiI"
    return is_unit or is_key or not (shouted or word.istitle() or word[1:] == word[1:].lower())
