"""Prose in which a comma may separate items, as agendum's tools allow, or may only be a comma.

Splitting a sentence stores fragments that mislead, while a list left whole loses nothing. So a line is split only
if every part could be a sentence.
"""

import re
from itertools import pairwise

from lorebook.board.edits import as_sentences

_COMMA = re.compile(r"`[^`]*`|\"[^\"]*\"|\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|\d,\d|(,)")
_DEPENDENT = re.compile(
    r"(?:and|or|but|nor|not|so|yet|then|else|otherwise|rather|instead|because|since|although|though|while|whereas|if"
    r"|unless|when|whenever|where|which|who|whose|that|once|until|after|before|as|for|with|without|in|on|at|by|to|from"
    r"|of|under|during|via|per|like|such|including|except|especially|given|even|e\.g|i\.e|etc|it|they|this|these)\b",
    re.I,
)
_ORDERS = re.compile(
    r"(?:add|allow|always|avoid|build|cache|call|check|create|delete|do|document|don't|drop|ensure|handle|hash|keep"
    r"|log|make|must|never|no|pin|prefer|put|reject|remove|require|retry|return|run|send|set|store|support|test|treat"
    r"|update|use|validate|wrap|write|chose|used|added|kept) ",
    re.I,
)
_VERBS = re.compile(
    r" (?:is|are|was|were|has|have|can|cannot|must|should|will|do|does|pass(?:es)?|fails?|works?|exists?|returns?|uses?"
    r"|stays?|expires?|needs?|shows?|runs?|loads?|succeeds?|compiles?|renders?|[a-z]{2,}ed)\b"
)


def split_prose(text: str) -> tuple[str, ...]:
    """An item for each line. A single line is split at its commas where each part clearly stands alone."""
    lines = as_sentences(text)
    return lines if len(lines) != 1 else tuple(_parts(lines[0]))


def _parts(line: str) -> list[str]:
    cuts = [-1, *(match.start() for match in _COMMA.finditer(line) if match[1]), len(line)]
    parts = [part for start, end in pairwise(cuts) if (part := line[start + 1 : end].strip())]
    # A capital at the start and none after a comma is how one sentence is written.
    alike = len({part[0].islower() for part in parts}) == 1
    return parts if len(parts) > 1 and alike and all(map(_stands_alone, parts)) else [line]


def _stands_alone(part: str) -> bool:
    words = part.split()
    if len(words) < (3 if words[0].lower() in ("no", "never", "always") else 2) or _DEPENDENT.match(part):
        return False
    long_enough = part[0].isupper() and sum(word.islower() and word not in ("and", "or") for word in words) >= 3
    return bool(_ORDERS.match(part) or _VERBS.search(part)) or long_enough
