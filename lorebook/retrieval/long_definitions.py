"""A long definition is indexed in several pieces. A hit on one of them stands for the whole."""

import re
from collections.abc import Sequence
from dataclasses import replace

from lorebook.index.interface import Index
from lorebook.model.entry import Entry
from lorebook.model.filter import Filter
from lorebook.retrieval.results import Hit
from lorebook.retrieval.snippets import signature
from lorebook.text.languages import UNNAMED

_BLANK_LINES = 3


def with_definitions(index: Index, hits: Sequence[Hit]) -> tuple[Hit, ...]:
    """The pieces of a symbol have the ids `path::name`, `path::name~2` and so on, and so have its overloads."""
    names = {hit.id: re.sub(r"~\d+$", "", hit.id) for hit in hits if hit.symbol}
    seconds = index.entries(Filter(ids=[f"{name}~2" for name in names.values()])) if names else []
    named = {
        name: index.entries(Filter(ids=[name])) + index.entries(Filter(id_prefix=f"{name}~"))
        for name in {second.key.removesuffix("~2") for second in seconds}
    }
    whole: dict[int, Hit] = {}
    for hit in hits:
        pieces = _run_around(hit.entry, named.get(names.get(hit.id, ""), []))
        whole.setdefault((pieces or [hit.entry])[0].number, replace(hit, pieces=pieces) if pieces else hit)
    return tuple(whole.values())


def _run_around(entry: Entry, named: list[Entry]) -> tuple[Entry, ...]:
    run: list[Entry] = []
    for piece in sorted((it for it in named if it.repository == entry.repository), key=lambda it: it.line):
        if run and not _continues(run[-1], piece):
            if piece.line > entry.line:
                break
            run = []
        run.append(piece)
    return tuple(run)


def _continues(before: Entry, piece: Entry) -> bool:
    """An overload defines the name again, and a class's members lie between its own pieces."""
    defines = piece.title.rpartition(".")[2].lower() in piece.topics
    opens = defines or (piece.type in UNNAMED and signature(piece.body, piece.title)[:1] == [0])
    return not opens and piece.line - before.line - before.body.count("\n") - 1 <= _BLANK_LINES
