"""Which texts say what another says. Dropping distinct advice costs more than a repeat, so both tests are strict."""

from collections.abc import Collection
from dataclasses import dataclass
from difflib import SequenceMatcher

from lorebook.caching import cached_property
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

    def departs_from(self, other: "Wording") -> bool:
        """Whether it has a number that the other lacks, denies the other, or is about a sibling of its subject."""
        lacking = self._content - other.distinct
        if any(map(str.isdigit, lacking)):
            return True
        if len(lacking) <= 1 and self.distinct.isdisjoint(_TELLING) != other.distinct.isdisjoint(_TELLING):
            return True
        # "Access tokens expire ..." and "Refresh tokens expire ..."
        if self.words[1:2] == other.words[1:2] and lacking.intersection(self.words[:1]):
            return True
        # Sentences from one mould, such as those about staging and production, differ in what matters.
        return SequenceMatcher(None, self.words, other.words).ratio() >= _ONE_MOULD

    def is_covered_by(self, other: "Wording", asked: Collection[str]) -> bool:
        """Whether the other has its identifiers, many of its words, and nearly all that were `asked` about."""
        lacking = self._content - other.distinct
        if len(lacking) > _LACKING * len(self._content) or len(lacking & set(asked)) > 1:
            return False
        return all(name in other.text for name in identifiers(self.text))

    @cached_property
    def _content(self) -> frozenset[str]:
        return self.distinct - STOP_WORDS - _TELLING
