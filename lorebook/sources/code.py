"""A source file read as entries: one for each definition, and a card for the whole."""

import posixpath
import re
from collections import Counter

from lorebook import limits
from lorebook.model.entry import CARD, IMPORT_TOPIC, Entry
from lorebook.text.code import Outline, outline
from lorebook.text.file_rules import is_source_path

_MOST_NAMES = 50


def code_entries(name: str, text: str) -> list[Entry]:
    """A piece's id is its file and its symbol, `src/cart.py::Cart.total`. Its topics are the names that it defines."""
    found, seen = outline(name, text), Counter[str]()
    entries = []
    for piece in found.pieces:
        seen[piece.symbol] += 1
        repeat = f"~{seen[piece.symbol]}" if seen[piece.symbol] > 1 else ""
        entry = Entry(
            key=f"{name}::{piece.symbol}{repeat}",
            kind="code",
            title=(piece.symbol or posixpath.basename(name))[: limits.TITLE_CHARACTERS],
            body=piece.text,
            type="test" if piece.is_test else piece.kind if is_source_path(name) else "config",
            topics=tuple(dict.fromkeys(map(str.lower, piece.defines[:_MOST_NAMES]))),
            line=piece.start,
            body_line=piece.start,
            labels=name,
        )
        entries.append(entry)
    names = " ".join(dict.fromkeys(name for piece in found.pieces for name in piece.defines))
    card = Entry(f"{CARD}:{name}", CARD, names, found.card, topics=_imported(found), labels=name, whole=text)
    return [*entries, card] if entries else []


def _imported(found: Outline) -> tuple[str, ...]:
    """The last parts of the names that a file imports, one of which is the imported file's `module_name`."""
    parts = []
    for imported in found.imports:
        path = re.sub(r"\.(?:h|hpp|[cm]?[jt]sx?|rb|php)$", "", imported.module)
        parts += [*re.findall(r"[\w-]+", path)[-2:], *imported.names]
    return tuple(dict.fromkeys(IMPORT_TOPIC + part.lower() for part in parts))[: 4 * _MOST_NAMES]
