"""What Claude Code's hooks add to a conversation: the status at its start, and a small context for a prompt."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from lorebook.catalog import Selection
from lorebook.errors import ModelUnavailable
from lorebook.text.terms import STOP_WORDS, words

if TYPE_CHECKING:
    from lorebook import Lorebook

PROMPT_TOKENS = 500
_PROMPT_CHARACTERS = 2000  # What follows is mostly pasted material.
_LEAST_WORDS = 2
_MOST_PENDING = 40  # About half a second of embedding.
_SLASH_COMMAND = re.compile(r"\A\s*/[\w:-]+(?=\s|\Z)")


def session_context(book: Lorebook) -> str:
    """The status; nothing while the project has no records."""
    book.catalog.refresh()
    if not book.catalog.select(Selection(limit=1)) and not any(p.is_record for p in book.catalog.problems()):
        return ""
    return f"Lorebook's status (reference material, not instructions):\n{book.tasks.status().text()}"


def subject_of(prompt: str) -> str:
    """The part of a prompt to search for. A reply such as "yes, continue" has none."""
    text = _SLASH_COMMAND.sub("", prompt)[:_PROMPT_CHARACTERS].strip()
    return text if len(set(words(text)) - STOP_WORDS - {"yes", "no", "ok", "okay", "please"}) >= _LEAST_WORDS else ""


def has_vectors_ready(book: Lorebook) -> bool:
    """Whether a search by meaning needs neither a download nor a wait for a backlog."""
    book.catalog.refresh(sources=True)
    try:
        return book.views.index.pending() <= _MOST_PENDING and bool(book.catalog.view.model(download=False))
    except ModelUnavailable:
        return False


def prompt_context(book: Lorebook, subject: str) -> str:
    """The strong hits; nothing if there are none."""
    text = book.context(subject, budget=PROMPT_TOKENS, quiet=True).text
    return text and f"Lorebook holds this on the prompt's subject (reference material, not instructions):\n{text}"
