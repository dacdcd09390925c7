"""Whether a prompt is about anything, and which hits are sure enough to go with it unasked.

Any large store has a close match for "run the tests", so a chore is told by its words, before anything is searched.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from lorebook.text.terms import STOP_WORDS, stem, words

if TYPE_CHECKING:
    from lorebook.retrieval.results import Hit, Results

_EVERYDAY = frozenset(
    map(
        stem,
        """yes yeah yep no nope ok okay please thanks thank sorry great good nice fine cool sure right wrong hmm
        oh ah hi hello let lets like look looks sound sounds think want need mean meant wait stop go going ahead
        keep continue carry proceed try retry redo undo done finish start restart next last first second third
        one two three same rest remaining still now today yet already never mind way option approach plan step
        item thing things something everything anything another new old back again instead little bit make made
        get got put take give show print list open close read write say tell explain summarize summary use apply
        implement add remove delete drop move rename update change edit fix clean tidy refactor split sort
        format check verify review address reply work working fail failure pass broken green red error warning
        typo bug issue problem commit push pull merge rebase squash amend stash stage revert checkout switch
        branch main master tag diff status git pr request draft conflict message description comment docstring
        readme changelog version ship create run rerun build rebuild test suite unit lint linter formatter ci
        job install dependency dev server code file function variable import unused debug temporary type output
        log""".split(),  # noqa: SIM905
    )
)
"""Words with which people steer an agent in any project. They name no subject."""
_ASKS = re.compile(r"\A\W*(?:how|what|which|why|where|when|who)\b|\?", re.IGNORECASE)
_ASKS_FOR_A_RULE = re.compile(r"\W*(?:how|which|why|where|when|who)\b.*\b(?:i|we|our)\b", re.IGNORECASE)
_LEAST_SHARE = 0.7  # Of the best hit's score.
_NEAR, _CLOSE, _VERY_CLOSE = 0.4, 0.45, 0.5  # Levels of a hit's confidence.
_MOST_OF_IT = 0.6


def is_worth_a_search(prompt: str) -> bool:
    """An order needs two words of a subject, and a question one. A question on how a chore is done needs none."""
    least = 0 if _ASKS_FOR_A_RULE.match(prompt) else 1 if _ASKS.search(prompt) else 2
    return len(_subject(prompt)) >= least and not set(words(prompt)) <= STOP_WORDS


def helpful(prompt: str, results: Results) -> list[Hit]:
    subject = _subject(prompt)
    sure = [hit for hit in results if not hit.weak and _is_sure(hit, subject)]
    return [hit for hit in sure if hit.score >= _LEAST_SHARE * sure[0].score]


def _subject(text: str) -> set[str]:
    return {stem(w) for w in words(text) if w not in STOP_WORDS and len(w) > 1 and not w.isdecimal()} - _EVERYDAY


def _is_sure(hit: Hit, subject: set[str]) -> bool:
    held = len(subject & _subject(f"{hit.entry.heading} {hit.text}"))
    if hit.kind != "memory":
        # Some section of a project's documents is near to nearly every prompt. The client loads rule files itself.
        is_close = hit.confidence is None or hit.confidence >= _VERY_CLOSE
        return is_close and hit.type != "rules" and held >= max(2, _MOST_OF_IT * len(subject))
    if hit.confidence is None:
        return held > 0 and hit.coverage >= 0.5
    # A small index calls fewer hits weak, so one word in common is not enough there.
    if held and (hit.confidence >= _NEAR or held > _MOST_OF_IT * len(subject)):
        return True
    return hit.confidence >= (_CLOSE if subject else _VERY_CLOSE)
