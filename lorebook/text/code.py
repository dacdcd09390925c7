"""A source file cut into pieces at its definitions, with a card that says in a few words what the file is."""

import posixpath
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lorebook.errors import InvalidInput
from lorebook.text import definitions
from lorebook.text.definitions import Definition, Import
from lorebook.text.display import one_line
from lorebook.text.file_rules import is_test_path
from lorebook.text.languages import TYPES, UNNAMED, language_of
from lorebook.text.terms import WORD, split_humps

DEFINITION_LINES = 100
STATEMENT_LINES = 40
PIECE_CHARACTERS = 6_000
"""A piece is longer only when it is a single line."""
CARD_TOKENS = 128

_GROUPED = frozenset({"variable", "constant", "property", "type", "macro", "declaration"})
"""A small definition of these kinds shares a piece with its neighbours."""
_FILLER = re.compile(r"(?:[\s{}()\[\];,:]|\b(?:end|public|private|protected)\b|#\s*(?:endif|else|endregion).*)*+")
_COMMENT_MARKS = re.compile(r"^[ \t]*(?:/\*+!?|\*+/?|//[/!]*|#+:?|--+|;+|%+)|(?:\*/|///)[ \t]*$", re.MULTILINE)
_DOC_REFERENCE = re.compile(r"\{@\w+ #?([^{}]*)\}|<(?:see|\w*ref) \w+=\"([^\"]*)\" ?/>|:\w+:(?=`)|</?\w+>|[@\\]brief ")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?](?=\s|$)|。")
_PLAIN_FOLDERS = frozenset({"src", "lib", "main", "java", "kotlin", "com", "org", "pkg", "packages", "sources"})


@dataclass(frozen=True)
class Symbol:
    name: str
    """With the names around it: `Cart.total`. The titles of nested tests are joined by ` > `."""
    kind: str
    """`function`, `method`, `class`, `struct`, `interface`, `constant`, `test` and so on."""
    start: int
    """The first line of the whole definition, with the comment above it. Lines count from 1."""
    end: int
    line: int
    """The line that holds the name."""
    doc: str
    """The first sentence of its docstring or comment."""
    is_test: bool


@dataclass(frozen=True)
class Piece:
    symbol: str
    """The definition that this is, or is part of. Empty for statements at the top level."""
    kind: str
    """The symbol's kind, or `statements`."""
    start: int
    end: int
    text: str
    defines: tuple[str, ...]
    """Bare names: `total`."""
    doc: str
    is_test: bool


@dataclass(frozen=True)
class Outline:
    language: str
    """Empty for a language without a grammar."""
    pieces: tuple[Piece, ...]
    """In order. Each line that is not blank is in exactly one."""
    symbols: tuple[Symbol, ...]
    imports: tuple[Import, ...]
    is_test: bool
    """Whether the whole file is a test. A test module inside another file marks only its own pieces."""
    card: str

    def find(self, name: str) -> list[Symbol]:
        """The symbols that `total`, `Cart.total` or `Cart::total` means. Overloads share a name."""
        name = re.sub(r"::|(?<=\w)#", ".", name) if " " not in name else name
        found = [symbol for symbol in self.symbols if symbol.name == name] or [
            symbol for symbol in self.symbols if symbol.name.endswith((f".{name}", f" > {name}"))
        ]
        return [symbol for symbol in found if symbol.kind != "impl"] or found

    def one(self, name: str, path: str) -> list[Symbol]:
        """The one symbol that a name means, with its overloads. Raises `InvalidInput`, which lists the candidates."""
        found = self.find(name)
        if len(names := list(dict.fromkeys(symbol.name for symbol in found))) == 1:
            return found
        asked, file = repr(one_line(name, 80)), one_line(path, 200)
        if names:
            choices = one_line(", ".join(names), 400)
            raise InvalidInput(f"{asked} names several symbols in {file}: {choices}. Give one of those.")
        if not self.symbols:
            raise InvalidInput(f"{file} defines no symbols that Lorebook can read; give lines instead")
        from difflib import SequenceMatcher

        def likeness(symbol: Symbol) -> float:
            spellings = (symbol.name, _bare(symbol))
            return max(SequenceMatcher(None, name[:80].lower(), it[:80].lower()).ratio() for it in spellings)

        nearest = dict.fromkeys(symbol.name for symbol in sorted(self.symbols, key=likeness, reverse=True)[:5])
        raise InvalidInput(f"{file} defines no {asked}. The nearest names: {one_line(', '.join(nearest), 400)}")

    def runs(self, symbols: list[Symbol]) -> list[tuple[Symbol, Symbol]]:
        """The first and the last of each run of overloads with no other definition between them."""
        runs: list[tuple[Symbol, Symbol]] = []
        for symbol in symbols:
            joins = runs and not any(runs[-1][1].end < other.line < symbol.start for other in self.symbols)
            runs.append((runs.pop()[0] if joins else symbol, symbol))
        return runs


def outline(path: str, text: str) -> Outline:
    """Cut any text. `path` is relative to the project and has forward slashes."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    language = language_of(path, text)
    contents = definitions.read(lines, language)
    cutter = _Cutter(lines, is_test_path(path))
    cutter.cut(contents.definitions, None, 1, len(lines))
    symbols = tuple(cutter.symbols)
    return Outline(
        language=language.name if language else "",
        pieces=cutter.pieces(),
        symbols=symbols,
        imports=tuple(contents.imports),
        is_test=cutter.is_test,
        card=_card(path, _first_sentence(contents.doc), symbols, lines, cutter.is_test),
    )


def _bare(symbol: Symbol) -> str:
    return symbol.name.rpartition(" > ")[2].rpartition(".")[2]


class _Cutter:
    """Gives each line to the innermost definition that gets a piece of its own."""

    def __init__(self, lines: list[str], is_test: bool) -> None:
        self.lines, self.is_test = lines, is_test
        self.symbols: list[Symbol] = []
        self.spans: list[tuple[Symbol | None, int, int]] = []

    def cut(self, members: list[Definition], owner: Symbol | None, start: int, end: int) -> None:
        """Share out the lines from `start` to `end`. With an empty range, the members are only named."""
        for member in members:
            symbol = self.name(member, owner)
            is_short = symbol.end - symbol.line < 4 and symbol.end - symbol.start < 8
            is_small = is_short and member.kind in _GROUPED and not member.members
            shares_a_line = symbol.start < start or (owner is not None and symbol.start <= owner.line <= symbol.end)
            if is_small or shares_a_line or symbol.end > end:
                self.cut(member.members, symbol, 1, 0)
            else:
                self.give(owner, start, symbol.start - 1)
                self.cut(member.members, symbol, symbol.start, symbol.end)
                start = symbol.end + 1
        self.give(owner, start, end)

    def name(self, found: Definition, owner: Symbol | None) -> Symbol:
        name, kind = found.name, found.kind
        if owner:
            name = f"{owner.name[-300:]}{' > ' if owner.kind in ('test', 'block') else '.'}{name}"
            if kind == "function" and owner.kind in TYPES and owner.kind != "module":
                kind = "method"
        if kind == "variable" and found.name.isupper():
            kind = "constant"
        is_test = self.is_test or found.is_test or kind == "test" or (owner is not None and owner.is_test)
        last = min(found.last + 1, len(self.lines))
        symbol = Symbol(name, kind, found.first + 1, last, found.row + 1, _first_sentence(found.doc), is_test)
        self.symbols.append(symbol)
        return symbol

    def give(self, owner: Symbol | None, start: int, end: int) -> None:
        for first, last in self.split(start, end, DEFINITION_LINES if owner else STATEMENT_LINES):
            opens = owner is not None and first <= owner.line <= last
            if self.spans and not opens and _FILLER.fullmatch(self.text(first, last)):
                # Closing brackets say nothing alone, so they join the piece before them if it has room.
                before, since, _ = self.spans[-1]
                if self.fits(since, last):
                    self.spans[-1] = (before, since, last)
                    continue
            if self.spans and owner and self.is_bare_opening(*self.spans[-1], owner):
                first = self.spans.pop()[1] if self.fits(self.spans[-1][1], last) else first
            self.spans.append((owner, first, last))

    def is_bare_opening(self, around: Symbol | None, start: int, end: int, inner: Symbol) -> bool:
        """Whether the lines are only a `describe(...)` or an `impl Cart {`, which join the first thing inside."""
        if around is None or around is inner or around.kind not in UNNAMED:
            return False
        return around.end >= inner.end and start <= around.line == end

    def fits(self, start: int, end: int) -> bool:
        return end - start < DEFINITION_LINES and len(self.text(start, end)) <= PIECE_CHARACTERS

    def split(self, start: int, end: int, most: int) -> Iterator[tuple[int, int]]:
        """Ranges within the size limits that neither open nor close with a blank line."""
        lines = self.lines
        while start <= end and not lines[end - 1].strip():
            end -= 1
        while start <= end:
            if not lines[start - 1].strip():
                start += 1
                continue
            stop, size = start, len(lines[start - 1])
            while stop < min(end, start + most - 1) and (size := size + len(lines[stop]) + 1) <= PIECE_CHARACTERS:
                stop += 1
            if stop < end:
                # Leave the rest a fair share, so that no piece is a stub.
                latest = max(start, min(stop, end - most // 4))
                stop = min(range(latest, start + (latest - start) // 3 - 1, -1), key=self.cost_of_cut)
            last = stop
            while not lines[last - 1].strip():
                last -= 1
            yield start, last
            start = stop + 1

    def cost_of_cut(self, after: int) -> tuple[bool, bool, int]:
        """The best cut is at a blank line, before a line that is little indented."""
        line = self.lines[after]
        stripped = line.lstrip()
        return not stripped or stripped[0] in ")]}", bool(self.lines[after - 1].strip()), len(line) - len(stripped)

    def text(self, start: int, end: int) -> str:
        return "\n".join(self.lines[start - 1 : end])

    def pieces(self) -> tuple[Piece, ...]:
        named = sorted((symbol for symbol in self.symbols if symbol.kind not in UNNAMED), key=lambda it: it.line)
        rows = [symbol.line for symbol in named]
        pieces = []
        for owner, start, end in self.spans:
            defines = tuple(dict.fromkeys(map(_bare, named[bisect_left(rows, start) : bisect_right(rows, end)])))
            piece = Piece("", "statements", start, end, self.text(start, end), defines, "", self.is_test)
            if owner:
                piece = replace(piece, symbol=owner.name, kind=owner.kind, doc=owner.doc, is_test=owner.is_test)
            pieces.append(piece)
        return tuple(pieces)


def _first_sentence(doc: str) -> str:
    """The opening of a comment or docstring, without comment marks and markup."""
    if not doc:
        return ""
    plain = _DOC_REFERENCE.sub(lambda match: match[1] or match[2] or "", _COMMENT_MARKS.sub("", doc[:1000]))
    opening: list[str] = []
    for line in map(str.strip, plain.split("\n")):
        if line.startswith(("@", ":param", "```")) or (opening and not WORD.search(line)):
            break
        if WORD.search(line):
            opening += line.replace("`", "").split()
    text = " ".join(opening).rstrip("/* ")
    return text[: end.end() if (end := _SENTENCE_END.search(text)) else None][:300]


def _words(text: str) -> list[str]:
    return [part for word in WORD.findall(text[:300]) for part in (split_humps(word) or word).lower().split()]


def _spoken(symbol: Symbol) -> str:
    """`get user` for `Store.getUser`."""
    return " ".join(_words(symbol.name.rpartition(" > ")[2] if symbol.kind in UNNAMED else _bare(symbol)))


def _tokens(word: str) -> int:
    """About how many tokens an English embedding model makes of a word."""
    return 1 + len(word) // 5 + sum(not letter.isalpha() for letter in word) if word.isascii() else len(word)


def _card(path: str, doc: str, symbols: tuple[Symbol, ...], lines: list[str], is_test: bool) -> str:
    """The path's words, the opening of the file and of its main types, and as many of its names as fit."""
    *folders, file = posixpath.splitext(path)[0].split("/")
    place = [word for folder in folders if folder.lower() not in _PLAIN_FOLDERS for word in _words(folder)]
    own = [symbol for symbol in symbols if is_test or not symbol.is_test]
    # The largest public definitions say most about a file.
    own.sort(key=lambda it: (_bare(it).startswith("_"), it.kind in _GROUPED, it.start - it.end))
    main = [it for it in own if it.kind in TYPES and it.kind != "impl" and (it.doc or it.kind != "module")]
    openings = [doc]
    for symbol in (main or [it for it in own if it.doc])[:3]:
        openings.append(f"{_spoken(symbol)}: {symbol.doc}" if symbol.doc else " ".join(_words(lines[symbol.line - 1])))
    names = dict.fromkeys(map(_spoken, own[:200]))
    if not names:
        # A file that defines nothing, such as a config file, is described by its first words.
        names = dict.fromkeys(word for line in lines[:100] for word in _words(line) if word.isalpha())
    parts = [
        (" ".join(dict.fromkeys([*place[-10:], *_words(file)])), CARD_TOKENS // 4),
        (" ".join(" ".join(opening.split()[:25]) for opening in openings), CARD_TOKENS // 2),
        ((", " if own else " ").join(filter(None, names)), CARD_TOKENS),
    ]
    card, left = [], CARD_TOKENS
    for part, share in parts:
        kept = []
        for word in part.split():
            if (cost := _tokens(word)) > min(left, share):
                break
            kept.append(word)
            left, share = left - cost, share - cost
        card.append(" ".join(kept).rstrip(","))
    return "\n".join(filter(None, card))
