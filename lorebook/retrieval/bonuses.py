"""What counts besides closeness of text: literals, named tags, files, and the kind of entry."""

from collections.abc import Iterable

from lorebook.retrieval.candidate import Candidate
from lorebook.retrieval.query import Query
from lorebook.store.entry import RECORD_KINDS
from lorebook.text.terms import WORD

_LITERAL = 2.0  # More than the rest of a score can differ by, so that a whole literal match comes first.
_SCOPE = 0.3
_NAMED_TAG = 0.08
_ANCHORED = 0.4
_RECORD = 0.1
_STUB = -0.3
_STUB_WORDS = 5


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
        # A section such as "Status: accepted" matches by the headings above it, and answers nothing.
        if row.kind == "document" and len(row.body) < 30 and len(row.body.split()) < _STUB_WORDS:
            parts["stub"] = _STUB
