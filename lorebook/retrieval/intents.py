"""What a question is after, and which symbols and files it names. The ranker has weights for each intent."""

import re
from itertools import pairwise

from lorebook.text.regex import lazy_regex
from lorebook.text.terms import STOP_WORDS

_INTENTS = {
    "tests": r"\b(?:which|what|any|the|find|show|unit|integration) (?:tests?|specs?)\b"
    r"|\btests? (?:for|of|that|covers?|checks?)\b|\b(?:is|are|where)\b.*\btested\b",
    "change": r"\bwhat(?:'s| is| has| was)? (?:changed|new|happened)\b|^(?:since )?when (?:did|was|were)\b"
    r"|^since when\b|\bwhat went into\b"
    r"|\b(?:which|what) (?:commit|release|version)\b.*(?:ed|did)\b|\bhistory of\b|^who \w+ed\b"
    r"|\b(?:recent|latest|last|newest)(?: \w+)? (?:changes|commits)\b",
    "reason": r"^why\b|\b(?:reason|rationale|motivation) (?:for|behind)\b|, why\b",
    "place": r"^where\b(?! and)|^(?:in )?(?:which|what) (?:function|method|class|file|module|code|part)\b"
    r"|\b(?:implemented|defined|implementation)\b",
    "rule": r"\b(?:can|may|should|must|do|am) (?:I|we)\b|\b(?:allowed|supposed) to\b|\bis it (?:ok|okay|safe|fine)\b"
    r"|\b(?:conventions?|guidelines?|policy|pull request)\b",
    "fact": r"^(?:is|are|does|do|has|have)\b|^(?:what|which)\b.*\b(?:is|are|does)\b|\b(?:still|currently)\b",
}
"""The first that fits counts."""
_PATTERNS = {intent: re.compile(pattern, re.IGNORECASE) for intent, pattern in _INTENTS.items()}
_NAME = lazy_regex(r"[A-Za-z_$][\w$]*[?!]?", re.ASCII)
_FILE = lazy_regex(r"(?<![\w/.-])[\w./-]{1,200}\.[A-Za-z]\w{0,7}\b(?![/(]|\.\w)", re.ASCII)
_LONG_WORDS = 30
_MOST = 60


def form_of(text: str) -> str:
    """`name` for one word, `long` for something like a bug report, `question`, or else `phrase`."""
    words = len(text.split())
    if words == 1 or words > _LONG_WORDS:
        return "name" if words == 1 else "long"
    return "question" if text.endswith("?") or intent_of(text) in ("change", "reason", "rule") else "phrase"


def intent_of(text: str) -> str:
    """One of `tests`, `change`, `reason`, `place`, `rule` and `fact`, or nothing."""
    if len(text.split()) > _LONG_WORDS:
        return ""
    return next((intent for intent, pattern in _PATTERNS.items() if pattern.search(text)), "")


def symbols_in(text: str) -> dict[str, bool]:
    """The words that code might define, in lower case, each with whether it is written as a name.

    Two words in a row may be one name too: `rate limiter` for `RateLimiter` or `rate_limiter`.
    """
    found: dict[str, bool] = {}
    matches = list(_NAME.finditer(text))
    for match in matches:
        word, before, after = match[0].rstrip("?!"), text[match.start() - 1 : match.start()], text[match.end() :][:2]
        shaped = "_" in word or not word[1:].islower() or (word.istitle() and match.start() > 0) or len(matches) == 1
        marked = before in ("`", ".", ":", "#") or after[:1] in ("(", "`") or re.match(r"\.\w|::", after) is not None
        if len(word) > 1 and word.lower() not in STOP_WORDS:
            found[word.lower()] = found.get(word.lower(), False) or shaped or marked
    if len(matches) > _LONG_WORDS:
        return dict.fromkeys([name for name, written in found.items() if written][:_MOST], True)
    pairs = pairwise(match[0].rstrip("?!").lower() for match in matches)
    return {glue.join(pair): False for pair in pairs if STOP_WORDS.isdisjoint(pair) for glue in ("", "_")} | found


def files_in(text: str) -> list[str]:
    """What looks like the path of a file, or the end of one."""
    return list(dict.fromkeys(path.removeprefix("./") for path in _FILE.findall(text.replace("\\", "/"))))[:_MOST]
