"""The part of an entry that is shown with a hit: whole sentences of prose, or real lines of code."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from lorebook.text.display import one_line, printable
from lorebook.text.passages import Sentence, sentences
from lorebook.text.terms import WORD, is_unspaced, split_humps, stem

WIDTH = 240
"""Sentences are added to the best one while they fit in this."""
LONGEST = 600
"""A long sentence, or one with its reason, may take this much. Only a still longer one is cut."""
_CODE_LINES = 5
_SIGNATURE_LINES = 3
_LINE_WIDTH = 200
_ACCENTED = re.compile("[^\x00-\xbf\u2010-\u206f]")
_GOES_ON = re.compile(
    r"(?:because|since|otherwise|instead|so|(?:this|that|it)(?: is| was|['’]s) because|the reason|reason|why)\b",
    re.IGNORECASE,
)
# What is copied as one: code between backticks, or a word with the path, flag or call that it is part of.
_WHOLE = re.compile(r"(`+)[^`\n]+\1|[-./~$@]*+\w++(?:[^\s\w`—–|\[\]]++\w++)*+(?:\(\)|\+\+|#)?")
_LIST_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s")
_NO_STATEMENT = re.compile(r"\s*(?:#(?!\s*define)|//|/?\*|--|@|\[|$)")


@dataclass(frozen=True)
class Snippet:
    text: str
    """Printable. Each paragraph and list item is one line. Only code and rows of tables keep their indentation."""
    highlights: tuple[tuple[int, int], ...]
    numbers: tuple[int, ...] = ()
    """For a source file, the number that each line of the text has there."""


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


def prose_snippet(body: str, span: tuple[int, int], stems: Collection[str], *, from_end: bool = False) -> Snippet:
    """The span's sentence with the most distinct terms, and those around it. Without any, its first or its last."""
    around = list(sentences(body, max(span[0] - LONGEST, 0), span[1] + LONGEST))
    if not (inside := [at for at, part in enumerate(around) if part.start < span[1] and span[0] < part.end]):
        return Snippet("", ())
    offset = around[inside[0]].start
    found = matching_spans(body[offset : around[inside[-1]].end], stems)
    held = {
        at: len({term for start, _, term in found if around[at].start <= offset + start < around[at].end})
        for at in inside
    }
    best = inside[-1] if from_end and not any(held.values()) else max(inside, key=held.__getitem__)
    text, marks = "", []
    shown = _with_neighbours(body, around, best)
    for before, part in zip([None, *shown], shown, strict=False):
        text += _between(body, before, part) if before else ""
        said = body[part.start : part.end]
        if part.verbatim and len(said) <= LONGEST:
            text += printable(said)
        else:
            said = _cut_to_terms(one_line(said), stems)
            marks += [(len(text) + start, len(text) + end) for start, end in _highlights(said, stems)]
            text += said
    return Snippet(text, tuple(marks))


def _between(body: str, before: Sentence, part: Sentence) -> str:
    """A paragraph, a list item or a verbatim line starts a new line. Lines that were only wrapped are joined."""
    breaks = body.count("\n", before.end, part.start)
    is_apart = before.verbatim or part.verbatim or breaks > 1 or (breaks and _LIST_ITEM.match(body, part.start))
    return "\n" if is_apart else " "


def _with_neighbours(body: str, parts: list[Sentence], best: int) -> list[Sentence]:
    """What follows comes first, as an answer goes on. A reason, or what a colon leads to, gets more room."""

    def size(first: int, last: int) -> int:
        return parts[last].end - parts[first].start

    first = last = best
    while last + 1 < len(parts):
        needed = _GOES_ON.match(body, parts[last + 1].start) or body[parts[last].end - 1] in ":?"
        if size(first, last + 1) > (LONGEST if needed else WIDTH):
            break
        last += 1
    while first and size(first - 1, last) <= (LONGEST if _GOES_ON.match(body, parts[first].start) else WIDTH):
        first -= 1
    return parts[first : last + 1]


def _cut_to_terms(text: str, stems: Collection[str]) -> str:
    """Of a sentence that is too long, the stretch with the most distinct terms."""
    if len(text) <= LONGEST:
        return text
    spans = matching_spans(text, stems)[:200]
    places, terms = [span[0] for span in spans], [span[2] for span in spans]
    held = [len(set(terms[at : bisect_left(places, place + WIDTH - 60)])) for at, place in enumerate(places)]
    start = max(places[held.index(max(held))] - 60, 0) if spans else 0
    if start and (space := text.find(" ", start - 1, start + 60)) > 0:
        start = space + 1
    return ("…" if start else "") + one_line(text[start:], WIDTH)


def _highlights(text: str, stems: Collection[str]) -> list[tuple[int, int]]:
    """None begins or ends inside a word, a path or a piece of code."""
    spans = matching_spans(text, stems)
    wholes = [match.span() for match in _WHOLE.finditer(text)] if spans else []
    marks: list[tuple[int, int]] = []
    for start, end, term in spans:
        if not is_unspaced(term):
            start, end = next(((a, b) for a, b in wholes if a <= start < b), (start, end))
        if marks and start <= marks[-1][1]:
            start, end = marks[-1][0], max(marks.pop()[1], end)
        marks.append((start, end))
    return marks


def code_snippet(code: str, first_line: int, symbol: str, stems: Collection[str]) -> Snippet:
    """The signature, and then in their order the few lines that hold most of the terms."""
    lines = [line.rstrip() for line in code.split("\n")]
    terms: list[set[str]] = [set() for _ in lines]
    for start, _, term in matching_spans(visible := "\n".join(line[:_LINE_WIDTH] for line in lines), stems):
        terms[visible.count("\n", 0, start)].add(term)
    head = signature(code, symbol)
    seen, chosen = {term for at in head for term in terms[at]}, []
    anchor = head[0] if head else 0
    # Of the comment above a signature, only lines that add a term are worth showing out of their order.
    rest = [at for at, line in enumerate(lines) if line and at not in head and (at >= anchor or terms[at] - seen)]
    if len(rest) <= _CODE_LINES + 2:
        chosen, rest = rest, []
    rest = [at for at in rest if WORD.search(lines[at])]
    while rest and len(chosen) < _CODE_LINES - bool(head):
        # Lines without a term show how the best line goes on.
        best = max(rest, key=lambda at: (len(terms[at] - seen), len(terms[at]), at > anchor, -abs(at - anchor)))
        anchor = best if terms[best] and not chosen else anchor
        seen |= terms[best]
        chosen.append(rest.pop(rest.index(best)))
    shown = [*head, *sorted(chosen)]
    text = "\n".join(printable(lines[at][:_LINE_WIDTH]) + "…" * (len(lines[at]) > _LINE_WIDTH) for at in shown)
    return Snippet(text, (), tuple(first_line + at for at in shown))


def signature(code: str, symbol: str) -> list[int]:
    """The line that names the symbol, with those that close its brackets if they are few."""
    lines = code.split("\n")
    name = re.escape(symbol.rpartition(" > ")[2].rpartition(".")[2])
    names = re.compile(rf"(?<!\w){name}(?!\w)").search
    first = next((at for at, line in enumerate(lines) if names(line) and not _NO_STATEMENT.match(line)), None)
    if first is None or not name:
        return []
    depth = 0
    for at, line in enumerate(lines[first : first + _SIGNATURE_LINES], first):
        if (depth := depth + line.count("(") - line.count(")")) <= 0:
            return list(range(first, at + 1))
    return [first]
