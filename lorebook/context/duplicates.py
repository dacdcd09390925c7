"""Texts that say the same thing. Dropping distinct advice costs more than a repeat, so the test is strict."""

from typing import Generic, TypeVar

from lorebook.text.terms import WORD, normalised, stem
from lorebook.text.wording import differ_in_case

T = TypeVar("T")
_SHARED = 0.8
_FILLERS = frozenset(("a", "an", "the", "is", "are", "be", "we", "our", "that", "it", "its"))
_TELLING = frozenset(map(stem, ("no", "not", "t", "never", "cannot", "without", "avoid", "except", "unless", "only")))


class Duplicates(Generic[T]):
    """A text repeats another if it has the same words in the same order, give or take a few that change nothing."""

    def __init__(self) -> None:
        self._seen: list[tuple[T, str, list[str], frozenset[str]]] = []

    def add(self, owner: T, text: str) -> T | None:
        """The owner of an earlier text that this one repeats. If there is none, the text is remembered."""
        words = [stem(word) for word in WORD.findall(normalised(text).lower()) if word not in _FILLERS]
        distinct = frozenset(words)
        for other, their_text, theirs, their_distinct in self._seen:
            nested = distinct <= their_distinct or distinct >= their_distinct
            if nested and _repeats(words, theirs) and not differ_in_case(text, their_text):
                return other
        self._seen.append((owner, text, words, distinct))
        return None


def _repeats(one: list[str], other: list[str]) -> bool:
    shorter, longer = sorted((one, other), key=len)
    if not shorter or len(shorter) < _SHARED * len(longer):
        return False
    matched = 0
    for word in longer:
        if matched < len(shorter) and word == shorter[matched]:
            matched += 1
        elif word in _TELLING or not word.isalpha():
            return False
    return matched == len(shorter)
