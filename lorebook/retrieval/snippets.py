"""The part of an entry that is shown with a hit."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from lorebook.text.display import one_line
from lorebook.text.terms import WORD, is_unspaced, split_humps, stem

WIDTH = 240
_ACCENTED = re.compile("[^\x00-\xbf\u2010-\u206f]")


@dataclass(frozen=True)
class Snippet:
    text: str
    """One printable line."""
    highlights: tuple[tuple[int, int], ...]


def matching_spans(text: str, stems: Collection[str]) -> list[tuple[int, int, str]]:
    """Where the text has one of the query's terms, and which."""
    unspaced = [term for term in stems if is_unspaced(term)]
    spans = []
    for match in _likely_words(text, stems):
        word = match[0]
        if term := next((s for part in (word, *split_humps(word).split()) if (s := stem(part)) in stems), None):
            spans.append((*match.span(), term))
        elif not word.isascii():
            places = ((at, term) for term in unspaced if (at := text.find(term, *match.span())) >= 0)
            spans += sorted((at, at + len(term), term) for at, term in places)
    return spans


def _likely_words(text: str, stems: Collection[str]) -> Iterable[re.Match[str]]:
    """Stemming every word would cost more than the search. In plain text, a word holds all but the end of its stem."""
    if _ACCENTED.search(text):
        return WORD.finditer(text)
    lowered, starts = text.lower(), set()
    for beginning in {term[:-1] if len(term) > 2 else term for term in stems}:
        at = -1
        while (at := lowered.find(beginning, at + 1)) >= 0:
            start = at
            while start and lowered[start - 1].isalnum():
                start -= 1
            starts.add(start)
            at = match.end() if (match := WORD.match(text, at)) else at
    return filter(None, (WORD.match(text, start) for start in sorted(starts)))


def make_snippet(passage: str, stems: Collection[str], *, from_end: bool = False) -> Snippet:
    """The stretch of the passage with the most distinct terms; without any, its start or its end."""
    text = one_line(passage)
    spans = matching_spans(text, stems)[:200]
    start = max(len(text) - WIDTH, 0) if from_end and not spans else 0
    if len(text) > WIDTH and spans:
        places, terms = [span[0] for span in spans], [span[2] for span in spans]
        held = [len(set(terms[at : bisect_left(places, place + WIDTH - 60)])) for at, place in enumerate(places)]
        start = places[held.index(max(held))]
        sentence = text.rfind(". ", max(start - 60, 0), start)
        start = min(sentence + 2 if sentence >= 0 else max(start - 60, 0), len(text) - WIDTH)
    if start and text[start - 1] != " " and (space := text.find(" ", start, start + 20)) > 0:
        start = space + 1
    start += text.startswith(" ", start)
    shown = ("…" if start else "") + one_line(text[start:], WIDTH)
    highlights: list[tuple[int, int]] = []
    shift = bool(start) - start
    for begin, end in ((a + shift, b + shift) for a, b, _ in spans if a >= start and b + shift <= len(shown)):
        if highlights and begin <= highlights[-1][1]:
            begin = highlights.pop()[0]
        highlights.append((begin, end))
    return Snippet(shown, tuple(highlights))
