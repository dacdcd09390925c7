"""What counts besides closeness of text: literals, named tags, files, and the kind of entry."""

import re
from collections.abc import Iterable

from lorebook.retrieval.candidate import Candidate
from lorebook.retrieval.query import Query
from lorebook.store.entry import RECORD_KINDS
from lorebook.text.terms import WORD, normalised

_LITERAL = 2.0  # More than the rest of a score can differ by, so that a whole literal match comes first.
_SCOPE = 0.3
_NAMED_TAG = 0.08
_ANCHORED = 0.4
_RECORD = 0.1
_STUB = -0.3
_STUB_WORDS = 5
_LINK_TARGET = re.compile(r"\]\([^)]*\)")


def add_bonuses(candidates: Iterable[Candidate], query: Query, off: frozenset[str], *, mixed: bool) -> None:
    """`mixed` says that records compete with sources here."""
    said = f"-{'-'.join(WORD.findall(query.text.lower()))}-"
    for candidate in candidates:
        row, parts = candidate.row, candidate.parts
        if candidate.literal:
            # Steep, because a name that is only part of the query, as `p53` is of a claim, must not decide.
            parts["literal"] = _LITERAL * min(candidate.literal, 1.0) ** 4
        tags = row.tags.split("\n") if row.tags and "graph" not in off else []
        if not query.scopes.isdisjoint(tags):
            parts["scope"] = _SCOPE
        elif any(f"-{tag}-" in said for tag in tags):
            parts["tag"] = _NAMED_TAG
        if "files" in candidate.signals:
            parts["files"] = _ANCHORED
        if mixed and row.kind in RECORD_KINDS:
            parts["record"] = _RECORD
        if row.kind == "document" and _is_stub(row.body):
            parts["stub"] = _STUB


def _is_stub(body: str) -> bool:
    """A section such as "Status: accepted", or a lone picture, matches by the headings above it and answers nothing."""
    prose = _LINK_TARGET.sub("]", body) if len(body) < 200 else body
    return len(prose) < 40 and len(WORD.findall(normalised(prose))) < _STUB_WORDS
