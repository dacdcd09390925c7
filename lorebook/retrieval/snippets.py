"""The part of an entry that is shown with a hit."""

from collections.abc import Collection
from dataclasses import dataclass

from lorebook.text.display import one_line
from lorebook.text.terms import WORD, is_unspaced, split_humps, stem

WIDTH = 240


@dataclass(frozen=True)
class Snippet:
    text: str
    """One printable line."""
    highlights: tuple[tuple[int, int], ...]


def matching_spans(text: str, stems: Collection[str]) -> list[tuple[int, int, str]]:
    """Where the text has one of the query's terms, and which."""
    unspaced = [term for term in stems if is_unspaced(term)]
    spans = []
    for match in WORD.finditer(text):
        word = match[0]
        if term := next((s for part in (word, *split_humps(word).split()) if (s := stem(part)) in stems), None):
            spans.append((*match.span(), term))
        elif not word.isascii():
            places = ((at, term) for term in unspaced if (at := text.find(term, *match.span())) >= 0)
            spans += sorted((at, at + len(term), term) for at, term in places)
    return spans


def make_snippet(passage: str, stems: Collection[str], *, from_end: bool = False) -> Snippet:
    """The stretch of the passage with the most distinct terms; without any, its start or its end."""
    text = one_line(passage)
    spans = matching_spans(text, stems)[:200]
    start = max(len(text) - WIDTH, 0) if from_end and not spans else 0
    if len(text) > WIDTH and spans:
        start = max(spans, key=lambda a: len({b[2] for b in spans if a[0] <= b[0] < a[0] + WIDTH - 60}))[0]
        sentence = text.rfind(". ", max(start - 60, 0), start)
        start = min(sentence + 2 if sentence >= 0 else max(start - 60, 0), len(text) - WIDTH)
    if start and text[start - 1] != " " and (space := text.find(" ", start, start + 20)) > 0:
        start = space + 1
    shown = ("…" if start else "") + one_line(text[start:], WIDTH)
    highlights: list[tuple[int, int]] = []
    for begin, end, _ in matching_spans(shown, stems):
        if highlights and begin <= highlights[-1][1]:
            begin = highlights.pop()[0]
        highlights.append((begin, end))
    return Snippet(shown, tuple(highlights))
