"""What a brief is about: the file, folder, lines or symbol that a name stands for."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from lorebook import limits
from lorebook.errors import InvalidInput, NotFound
from lorebook.model.entry import CARD, NAME_TOPIC
from lorebook.model.filter import Filter
from lorebook.store.access import glob_rules, open_paths, relative_name
from lorebook.store.project import STORE
from lorebook.text.code import Outline, Symbol, outline
from lorebook.text.display import one_line
from lorebook.text.file_rules import HEAD_BYTES, is_side_path, is_test_path, judge, judge_path
from lorebook.text.secrets import mask_secrets
from lorebook.view import View

_LINES = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:[-–,]L?(\d{1,9}))?")
_WITH_COLUMN = re.compile(r"(.+):(\d{1,9})():\d+")
_SYMBOL = re.compile(r"[\w$]+(?:(?:\.|::|#)[\w$]+)*[?!=]?")
_CHOICES = 10
_MOST_FILES = 40


class Unknown(NotFound):
    """A name that is neither a path nor a symbol."""


@dataclass(frozen=True)
class Subject:
    path: str
    """From the project's root, which is `.`."""
    is_folder: bool = False
    exists: bool = True
    spans: tuple[tuple[int, int], ...] = ()
    """The first and last line that were asked about. A symbol with overloads has several; a whole file has none."""
    symbols: tuple[Symbol, ...] = ()
    """The definitions that were named, or that the lines lie in."""
    outline: Outline | None = None
    length: int = 0
    left_out: str = ""
    """Why searches leave the file out, such as `generated`."""
    notes: tuple[str, ...] = ()

    @property
    def location(self) -> str:
        if self.is_folder:
            return f"{self.path}/"
        spans = ",".join(f"{first}-{last}" if last > first else str(first) for first, last in self.spans)
        return f"{self.path}:{spans}" if spans else self.path

    def holds(self, path: str) -> bool:
        return path == self.path or (self.is_folder and (self.path == "." or path.startswith(f"{self.path}/")))

    def overlaps(self, first: int, last: int) -> bool:
        return any(first <= end and start <= last for start, end in self.spans)


def showable(view: View, paths: Iterable[str]) -> set[str]:
    """Those that are inside the project and are neither ignored, excluded, nor a place for credentials."""
    excluded, root = glob_rules([*view.settings.exclude, f"{STORE}/"]), view.project.root

    def is_hidden(name: str) -> bool:
        return judge_path(name).reason == "secret" or excluded.match_file(name + "/" * os.path.isdir(root / name))  # noqa: PTH112

    places = open_paths(view.project, paths).items()
    return {name for name, place in places if not is_hidden(name) and not is_hidden(place.relative_to(root).as_posix())}


def subject_at(view: View, path: str, lines: tuple[int, int] | None = None, symbol: str = "") -> Subject:
    """The file need not exist. Raises `InvalidInput` for one that may not be shown, or lines that it does not have."""
    path = relative_name(view.project, path) or "."
    shown, place = one_line(path, 200), view.project.root / path
    if path != "." and not showable(view, [path]):
        raise InvalidInput(f"{shown} is not shown: it is outside the project, ignored, excluded or holds credentials")
    if os.path.isdir(place):  # noqa: PTH112 (pathlib raises on an overlong name)
        if lines or symbol:
            raise InvalidInput(f"{shown} is a folder; lines and symbols go with a file")
        return Subject(path, is_folder=True)
    if not os.path.isfile(place):  # noqa: PTH113
        return Subject(path, exists=False)
    subject = _file(view, place.resolve().relative_to(view.project.root).as_posix())
    if (lines or symbol) and subject.outline is None and not subject.length:
        raise InvalidInput(f"{shown} has no lines of text; ask about the whole file")
    if symbol:
        return _with_symbol(subject, symbol)
    return _with_lines(subject, *lines) if lines else subject


def _file(view: View, path: str) -> Subject:
    try:
        with (place := view.project.root / path).open("rb") as file:
            verdict = judge(path, file.read(HEAD_BYTES), place.stat().st_size)
    except OSError as error:
        raise InvalidInput(f"{one_line(path, 200)} cannot be read ({error.strerror})") from error
    if verdict.reason == "secret":
        raise InvalidInput(f"{one_line(path, 200)} is not shown: it holds credentials")
    text = "" if verdict.reason == "binary" else "".join(view.tree.lines(path) or ())
    is_code = verdict.kind == "code" or verdict.reason in ("generated", "vendored")
    found = outline(path, mask_secrets(text, set())) if text and is_code else None
    length = text.count("\n") + (not text.endswith("\n")) if text else 0
    return Subject(path, outline=found, length=length, left_out=verdict.reason or "")


def _with_lines(subject: Subject, first: int, last: int) -> Subject:
    if not 1 <= first <= last:
        raise InvalidInput(f"{first}-{last} is not a range of lines; they count from 1")
    if first > subject.length:
        raise InvalidInput(f"{one_line(subject.path, 200)} ends at line {subject.length}, before line {first}")
    last = min(last, subject.length)
    touched = [s for s in (subject.outline.symbols if subject.outline else ()) if s.start <= last and first <= s.end]
    whole = [s for s in touched if first <= s.line and s.end <= last]
    outermost = [s for s in whole if not any(_encloses(other, s) for other in whole)]
    partly = [s for s in touched if s not in whole and not any(_encloses(s, other) for other in touched)]
    symbols = sorted([*outermost, *partly], key=lambda symbol: symbol.start)
    return replace(subject, spans=((first, last),), symbols=tuple(symbols))


def _encloses(outer: Symbol, inner: Symbol) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end and len(outer.name) < len(inner.name)


def _with_symbol(subject: Subject, name: str) -> Subject:
    contents = subject.outline or outline(subject.path, "")
    found = contents.one(name, subject.path)
    spans = tuple((first.start, last.end) for first, last in contents.runs(found))
    return replace(subject, spans=spans, symbols=tuple(found))


def subject_named(view: View, name: str) -> Subject:
    """By a path, `path:lines`, `path::symbol`, the end of a path, or a symbol's name. A file's own name goes first."""
    if len(name) > limits.PATH_CHARACTERS:
        raise InvalidInput(f"a path is limited to {limits.PATH_CHARACTERS:,} characters")
    if not (name := name.strip()) or "\0" in name:
        raise InvalidInput("give a path, path:lines, path::symbol or a symbol's name")
    if _exists(view, name):
        return subject_at(view, name)
    if name.startswith("[") and name.endswith("]"):
        name = name[1:-1].strip() or name
    path, lines, symbol = name, None, ""
    located = _LINES.fullmatch(name)
    if located and not _exists(view, located[1]):
        located = _WITH_COLUMN.fullmatch(name) or located
    if located:
        path, lines = located[1], (int(located[2]), int(located[3] or located[2]))
    elif "::" in name:
        path, _, symbol = name.partition("::")
        symbol = re.sub(r"~\d+$|\(\)$", "", symbol.strip())
    is_file = _exists(view, path) and not (symbol and (view.project.root / path).is_dir())
    if not is_file and (whole := _ending_in(view, path)):
        path = whole
    elif not is_file and _SYMBOL.fullmatch(bare := name.removesuffix("()")) and (found := _defined(view, bare)):
        return found
    return subject_at(view, path, lines, symbol)


def _exists(view: View, path: str) -> bool:
    return os.path.lexists(view.project.root / relative_name(view.project, path))


def _ending_in(view: View, path: str) -> str | None:
    """The one indexed file whose path ends so, in any letter case."""
    end = "/" + path.replace("\\", "/").lower()
    cards = view.index.entries(Filter(kinds=[CARD], topics=[NAME_TOPIC + end.rpartition("/")[2]]))
    paths = sorted(card.path for card in cards if f"/{card.path.lower()}".endswith(end))
    if len(paths) > 1:
        raise _ambiguous(path, "files", paths)
    return paths[0] if paths else None


def _defined(view: View, name: str) -> Subject | None:
    """The product's definition goes before those in tests and examples, and a type before its members."""
    *outer, last = re.split(r"\.|::|#", name)
    pieces = view.index.entries(Filter(kinds=["code"], topics=[last.lower()]), 1000)
    pieces = [piece for piece in pieces if last in piece.body]
    owner = outer[-1].lower() if outer else ""
    paths = {
        p.path: None for p in sorted(pieces, key=lambda p: (is_test_path(p.path), p.path)) if owner in p.key.lower()
    }
    found: dict[tuple[str, str], Symbol] = {}
    for path in list(paths)[:_MOST_FILES]:
        contents = outline(path, "".join(view.tree.lines(path) or ()))
        for symbol in _meant(contents, path, outer, last):
            found.setdefault((path, symbol.name), symbol)
    best = list(found)
    for prefer in (
        lambda key: not (found[key].is_test or is_side_path(key[0])),
        lambda key: found[key].kind not in ("declaration", "impl"),
        lambda key: key[1] == ".".join((*outer, last)),
    ):
        best = list(filter(prefer, best)) or best
    if len(best) > 1:
        raise _ambiguous(name, "symbols", [f"{path}::{symbol}" for path, symbol in best])
    if not best:
        return None
    others = [f"{path}::{symbol}" for path, symbol in found if (path, symbol) != best[0] and path != best[0][0]]
    notes = (f"Others of that name: {_listed(others, 3)}.",) if others else ()
    return replace(subject_at(view, best[0][0], symbol=best[0][1]), notes=notes)


def _meant(contents: Outline, path: str, outer: list[str], last: str) -> list[Symbol]:
    """The first parts of a dotted name may be the file's module and folders: `shop.cart.Cart.total`."""
    folders = {part.lower() for part in posixpath.splitext(path)[0].split("/")}
    for skipped in range(len(outer) + 1):
        if found := contents.find(".".join((*outer[skipped:], last))):
            return found
        if skipped < len(outer) and outer[skipped].lower() not in folders:
            break
    return []


def _listed(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(one_line(name, 200) for name in names[:most]) + more


def _ambiguous(name: str, what: str, choices: Sequence[str]) -> NotFound:
    return NotFound(f"{one_line(name, 80)!r} names several {what}: {_listed(choices, _CHOICES)}. Give one of those.")
