"""Which texts say what another says. Dropping distinct advice costs more than a repeat, so both tests are strict."""

from collections.abc import Collection
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from lorebook.text.terms import STOP_WORDS, WORD, identifiers, normalised, stem
from lorebook.text.wording import differ_in_case

_SHARED = 0.8
_LACKING, _ONE_MOULD = 0.6, 0.5
_FILLERS = frozenset(("a", "an", "the", "is", "are", "be", "we", "our", "that", "it", "its"))
_TELLING = frozenset(map(stem, ("no", "not", "t", "never", "cannot", "without", "avoid", "except", "unless", "only")))


@dataclass(frozen=True)
class Wording:
    text: str

    @cached_property
    def words(self) -> list[str]:
        return [stem(word) for word in WORD.findall(normalised(self.text).lower()) if word not in _FILLERS]

    @cached_property
    def distinct(self) -> frozenset[str]:
        return frozenset(self.words)

    def repeats(self, other: "Wording") -> bool:
        """The same words in the same order, give or take a few that change nothing."""
        if not (self.distinct <= other.distinct or self.distinct >= other.distinct):
            return False
        shorter, longer = sorted((self.words, other.words), key=len)
        if not shorter or len(shorter) < _SHARED * len(longer):
            return False
        matched = 0
        for word in longer:
            if matched < len(shorter) and word == shorter[matched]:
                matched += 1
            elif word in _TELLING or not word.isalpha():
                return False
        return matched == len(shorter) and not differ_in_case(self.text, other.text)

    def rewords(self, other: "Wording", asked: Collection[str]) -> bool:
        """For two texts with nearly one meaning: whether a reader of the other can do without this one.

        The other must have its numbers, its identifiers, many of its words, and nearly all that were `asked` about.
        """
        ours = self.distinct - STOP_WORDS - _TELLING
        lacking = ours - other.distinct
        if len(lacking) > _LACKING * len(ours) or any(map(str.isdigit, lacking)) or len(lacking & set(asked)) > 1:
            return False
        if len(lacking) <= 1 and self.distinct.isdisjoint(_TELLING) != other.distinct.isdisjoint(_TELLING):
            return False  # One denies what the other says.
        # Sentences from one mould, such as those about staging and production, differ in what matters.
        one_mould = SequenceMatcher(None, self.words, other.words).ratio() >= _ONE_MOULD
        return not one_mould and all(name in other.text for name in identifiers(self.text))
