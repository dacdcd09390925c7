"""Whether a prompt is about anything, and which hits are sure enough to go with it unasked."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lorebook.text.terms import STOP_WORDS, words

if TYPE_CHECKING:
    from lorebook.retrieval.results import Hit, Results


def subject_of(prompt: str) -> set[str]:
    subject = set(words(prompt)) - STOP_WORDS - {"yes", "no", "ok", "okay", "please"}
    return subject if len(subject) > 1 else set()


def helpful(prompt: str, results: Results) -> list[Hit]:
    best = max((hit.score for hit in results), default=0.0)
    sure = (hit for hit in results if not hit.weak and (hit.confidence is not None or hit.coverage >= 0.5))
    return [hit for hit in sure if hit.score >= 0.7 * best]
