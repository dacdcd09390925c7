"""Recognising a record's text where something else quotes it."""

import re
from collections import defaultdict
from collections.abc import Iterable

from lorebook.model.record import Record
from lorebook.model.record_data import to_data
from lorebook.model.values import texts_in
from lorebook.store.history import Event

PURGED = "[purged]"
PROSE = ("title", "statement", "details", "criteria", "constraints", "metadata")
"""The fields of a record that hold text, as opposed to ids, paths and labels."""
_SHORTEST = 12  # Anything shorter turns up in unrelated text by chance.
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s+|(?<=[。！？])")
_WORD = re.compile(r"\w+")


class Quotes:
    """Each text that the record has or once had, and each of their sentences, in any letter case and spacing."""

    def __init__(self, copies: Iterable[Record], history: Iterable[Event]) -> None:
        versions = [(name, value) for copy in copies for name, value in to_data(copy).items()]
        versions += [(name, value) for e in history for name, change in e.changes.items() for value in change.values()]
        texts = {
            text
            for name, value in versions
            for text in texts_in(value)
            if name in PROSE and (name != "metadata" or " " in text)  # A lone word there is a path, a date or a label.
        }
        pieces = {_plain(piece).strip(".!?。！？…") for text in texts for piece in (text, *_SENTENCE_END.split(text))}
        # Filed under a word that any quotation has whole, so that a text is compared with only a few of them.
        self._by_word: dict[str, list[str]] = defaultdict(list)
        for piece in pieces:
            if len(piece) >= _SHORTEST and _WORD.search(piece):
                self._by_word[max(_WORD.findall(piece)[1:-1], key=len, default="")].append(piece)

    def found_in(self, text: str) -> list[str]:
        """Longest first."""
        plain = _plain(text)
        likely = (piece for word in {"", *_WORD.findall(plain)} for piece in self._by_word.get(word, ()))
        return sorted((piece for piece in likely if piece in plain), key=len, reverse=True)

    def redacted(self, text: str) -> str:
        for piece in self.found_in(text):
            pattern = r"\s+".join(map(re.escape, piece.split()))
            text = re.sub(pattern, PURGED, text, flags=re.IGNORECASE)
        return PURGED if self.found_in(text) else text  # A few letters lower their case in ways that `re` does not.


def _plain(text: str) -> str:
    return " ".join(text.lower().split())
