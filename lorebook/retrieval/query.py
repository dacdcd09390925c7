"""How a query is read: its terms, literals, misspellings and time phrase. Any text is a valid query."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from lorebook.caching import cached_property
from lorebook.index.interface import Reader
from lorebook.model.entry import Entry
from lorebook.retrieval.intents import files_in, form_of, intent_of, symbols_in
from lorebook.retrieval.periods import Period, find_period
from lorebook.text.terms import STOP_WORDS, WORD, folded, identifiers, is_latin, is_unspaced, normalised, stem, words

_MOST_TERMS = 24
_MOST_WEIGHED = 200
_MOST_LITERALS = 8
_MOST_CORRECTIONS = 6
_LONG_WORD = 9
_BROAD = 50  # A tag on so many entries divides an index, as speakers do a conversation or projects a tracker.
_QUOTED = re.compile(r'(?<!\w)(?:"([^"]{2,200})"|“([^”]{2,200})”|`([^`]{2,200})`)')
_RELEASE = re.compile(r"\b(?:release|version|changelog)", re.IGNORECASE)
_RELEASE_WORDS = """release version changelog notes latest newest last recent recently current new changed added fixed
    shipped happened contains includes show list summarise summarize""".split()  # noqa: SIM905
_PLAIN_WORD = re.compile(r"(?<![\w./-])[A-Za-z][a-z]{3,23}(?![\w/-]|\.\w)")


@dataclass(frozen=True)
class Term:
    word: str
    stem: str
    entries: int
    """How many entries hold it."""
    idf: float


@dataclass(frozen=True)
class Literal:
    """A quoted phrase or an identifier, which is looked for exactly as it is written."""

    text: str
    quoted: bool

    @cached_property
    def words(self) -> list[str]:
        found = WORD.findall(normalised(self.text).lower())
        return found[:-1] if len(found) > 1 and is_unspaced(found[-1]) else found

    def may_be_in(self, lowered: str) -> bool:
        """Whether its letters and digits are in a text that is ASCII and in lower case."""
        return all(run in lowered for run in self._runs)

    @cached_property
    def _runs(self) -> list[str]:
        return WORD.findall(" ".join(self._parts))

    def is_in(self, lowered: str) -> bool:
        """Whether it is in a text that is folded and in lower case."""
        return self._parts[0] in lowered and self._pattern.search(lowered) is not None

    @cached_property
    def _parts(self) -> list[str]:
        return folded(self.text).lower().split()

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        spaced = r"\s+".join(map(re.escape, self._parts))
        return re.compile(rf"(?<![a-z0-9_]){spaced}(?![a-z0-9_+#]|\.\d)" if self.text.isascii() else spaced)


@dataclass(frozen=True)
class Query:
    text: str
    meaning: str
    """What is embedded: the text, corrected and without its time phrase and scopes."""
    terms: tuple[Term, ...]
    literals: tuple[Literal, ...]
    corrections: dict[str, str]
    period: Period | None
    now: datetime
    scopes: frozenset[str]
    """Broad tags that it calls by name, such as a person's. They say where to look, not what for."""
    first_line: str = ""
    """Of a long text, such as a bug report. It says what the rest is about."""

    @cached_property
    def headline(self) -> tuple[str, ...]:
        """The words of that line."""
        return tuple(dict.fromkeys(_content_words(self.first_line)))

    @cached_property
    def form(self) -> str:
        return form_of(self.text)

    @cached_property
    def intent(self) -> str:
        return intent_of(self.text)

    @cached_property
    def asks_for_release(self) -> bool:
        """Whether it is about a release of the project, and has no other subject."""
        return bool(_RELEASE.search(self.text)) and self.stems <= set(map(stem, _RELEASE_WORDS))

    @cached_property
    def symbols(self) -> dict[str, bool]:
        return symbols_in(self.text)

    @cached_property
    def files(self) -> list[str]:
        return files_in(self.text)

    @cached_property
    def is_latin(self) -> bool:
        """Whether most of its words are in Latin letters, the only ones that a model of English can read."""
        written = [word for word in self.words if not word.isdigit()]
        return not written or 2 * sum(map(is_latin, written)) > len(written)

    @property
    def words(self) -> list[str]:
        return [term.word for term in self.terms]

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(term.stem for term in self.terms)

    def literal_share(self, entry: Entry) -> float:
        """1 if the entry has every quoted phrase; for identifiers, their share of the query's weight."""
        text = "\n".join((entry.title, entry.body, entry.context, *entry.tags, entry.data or ""))
        lowered = text.lower()
        if text.isascii() and not any(literal.may_be_in(lowered) for literal in self.literals):
            return 0.0  # Folding is slow, and most entries have no literal.
        lowered = folded(text).lower()
        held = [literal for literal in self.literals if literal.is_in(lowered)]
        if phrases := sum(literal.quoted for literal in self.literals):
            return sum(literal.quoted for literal in held) / phrases
        covered = {stem(word) for literal in held for word in words(literal.text)}
        known = sum(term.idf for term in self.terms if term.entries)
        return sum(term.idf for term in self.terms if term.stem in covered) / (known or 1)


def idf(reader: Reader, entries: int) -> float:
    return math.log(1 + (max(reader.size - entries, 0) + 0.5) / (entries + 0.5))


def analyse(
    text: str, now: datetime, reader: Reader, off: frozenset[str], is_word: Callable[[str], bool] | None
) -> Query:
    """`is_word` tells a real word, which is never corrected even if no entry holds it."""
    first_line = text.strip().partition("\n")[0][:300] if form_of(text) == "long" else ""
    meaning = text = " ".join(text.split())
    quoted = [next(filter(None, groups)) for groups in _QUOTED.findall(text)]
    unquoted = _QUOTED.sub(" ", text)
    period = None if "time" in off else find_period(unquoted, now)
    # Where nothing is dated in the period, its phrase may be the subject: "get today's date".
    if period and reader.within(period.filter).count() and _content_words(rest := text.replace(period.phrase, " ", 1)):
        meaning, unquoted = " ".join(rest.split()), unquoted.replace(period.phrase, " ", 1)
    scopes, meaning = (frozenset(), meaning) if "graph" in off else _without_scopes(meaning, reader)
    literals = [Literal(phrase, True) for phrase in quoted] + [Literal(name, False) for name in identifiers(unquoted)]
    corrections = (
        {} if "spelling" in off else _corrections(_PLAIN_WORD.findall(unquoted), reader, is_word or (lambda _: False))
    )
    if corrections:
        meaning = _PLAIN_WORD.sub(lambda match: corrections.get(match[0].lower(), match[0]), meaning)
    # A date may also be written in an entry's text, so its words still count as keywords.
    dated = period.phrase if period and any(map(str.isdigit, period.phrase)) and " ago" not in period.phrase else ""
    terms = _terms(_content_words(f"{meaning} {dated}") or words(meaning), _content_words(first_line), reader)
    usable = tuple(literal for literal in literals if literal.words)[:_MOST_LITERALS]
    return Query(text, meaning, terms, usable, corrections, period, now, scopes, first_line)


def _without_scopes(text: str, reader: Reader) -> tuple[frozenset[str], str]:
    """The broad tags that the text writes as names, and the rest of it. `api` or `test` in passing is no name."""
    scopes = set()
    for tag in reader.tags(max(_BROAD, reader.size // 20), reader.size * 3 // 4):
        name = r"[ -]".join(re.escape(word.capitalize()) for word in tag.split("-"))
        rest, count = re.subn(rf"(?<![\w./-]){name}(?:['’]s)?(?![\w/-]|\.\w)", "", text)
        if count and _content_words(rest):
            scopes.add(tag)
            text = " ".join(rest.split())
    return frozenset(scopes), text


def _content_words(text: str) -> list[str]:
    found = [word for word in words(text) if word not in STOP_WORDS]
    # The lone last character of an unspaced run adds nothing to the pair before it.
    pairs = {word[1] for word in found if len(word) == 2 and is_unspaced(word)}
    return [word for word in found if word not in pairs]


def _terms(content: list[str], headline: Sequence[str], reader: Reader) -> tuple[Term, ...]:
    """Of a long text, those that say most: rare in the index, and in its first line, repeated or early."""
    said = Counter(map(stem, content))
    by_stem = {stem(word): word for word in reversed(content)}
    counts = {key: reader.frequency(key) for key in islice(said, _MOST_WEIGHED)}
    terms = [Term(by_stem[key], key, count, idf(reader, count)) for key, count in counts.items()]
    if len(terms) <= _MOST_TERMS:
        return tuple(terms)
    said.update({stem(word): 4 for word in headline})
    # Words with digits are mostly versions, addresses and hashes from a pasted log.
    worth = {
        term: term.idf * math.log1p(said[term.stem]) / (1 + at / 40) / (1 if term.word.isalpha() else 3)
        for at, term in enumerate(terms)
        if term.entries
    }
    return tuple(sorted(terms, key=lambda term: -worth.get(term, 0))[:_MOST_TERMS])


def _corrections(candidates: Iterable[str], reader: Reader, is_word: Callable[[str], bool]) -> dict[str, str]:
    lowered = [word for word in dict.fromkeys(map(str.lower, candidates)) if word not in STOP_WORDS]
    unknown = [word for word in lowered[:_MOST_TERMS] if not is_word(word) and not reader.spells(word)]
    return {word: fixed for word in unknown[:_MOST_CORRECTIONS] if (fixed := _closest(word, reader))}


def _is_slip(word: str, choice: str, edits: int) -> bool:
    """Whether a word that has an indexed stem is misspelt all the same, as "reconcilation" is."""
    return edits == 1 and len(word) >= _LONG_WORD and choice[-2:] == word[-2:]


def _closest(word: str, reader: Reader) -> str | None:
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    edits = 1 if len(word) < _LONG_WORD else 2
    choices = reader.spellings(word[:2], len(word) - edits, len(word) + edits)
    near = process.extract(word, choices, scorer=OSA.distance, score_cutoff=edits, limit=None)
    found = reader.frequency(stem(word))
    ranked = [
        (distance, -count, choice)
        for choice, distance, _ in near
        if (count := reader.frequency(stem(choice))) and (not found or _is_slip(word, choice, distance))
    ]
    return min(ranked)[2] if ranked else None
