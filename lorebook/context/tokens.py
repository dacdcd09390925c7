"""An estimate of how many tokens a text takes, which errs on the high side.

Counting characters cannot do both: prose has five characters a token, a hash barely one. So `pieces.json` lists the
most that several real tokenizers take for common words and characters, and the rest is priced near its worst case.
"""

import json
import math
import re
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

PIECES_FILE = Path(__file__).with_name("pieces.json")
PIECE = re.compile(r"(?<=\d)[a-f]| ?[A-Za-z]+| ?[!-/:-@\[-`{-~](?![!-/:-@\[-`{-~])| ?[^\0-\x7f]|.", re.DOTALL)
"""A digit of a hash; a word, a lone mark or a character beyond ASCII, with the space before it; or anything else."""
CHARACTERS_PER_TOKEN = 5
"""No text is taken to be denser than this, so a budget in tokens also bounds the characters."""
_HUMP = re.compile(r" ?(?:[A-Z]?[a-z]+|[A-Z]+(?![a-z]))")
_LONGEST_WORD = 20
_SHORT = 1000  # Longer texts are mostly whole answers, which do not come again.
_PER_LETTER, _PER_CAPITAL = 0.75, 0.85  # Random ones take about 0.6 and 0.7 tokens each.


def estimate_tokens(text: str) -> int:
    """Never more for a whole text than for its lines together, which lets the packer add lines up."""
    return _estimate_short(text) if len(text) <= _SHORT else _estimate(text)


def _estimate(text: str) -> int:
    return max(sum(map(_cost, PIECE.findall(text))), len(text) // CHARACTERS_PER_TOKEN + 1) if text else 0


_estimate_short = lru_cache(maxsize=2048)(_estimate)


@cache
def _groups() -> dict[str, list[tuple[int, str]]]:
    """By their start, the listed pieces of each cost, as `|one|other|`. As separate strings they would take 5 MB."""
    groups: dict[str, list[tuple[int, str]]] = {}
    for cost, pieces in json.loads(PIECES_FILE.read_text("utf-8"))["pieces"].items():
        for start, alike in groupby(pieces.split("|"), _start):
            groups.setdefault(start, []).append((int(cost), f"|{'|'.join(alike)}|"))
    return groups


def _start(piece: str) -> str:
    return piece[:3] if piece.isascii() else ""


def _listed(piece: str) -> int:
    """Its cost, or 0 if it is not listed."""
    return next((cost for cost, pieces in _groups().get(_start(piece), ()) if f"|{piece}|" in pieces), 0)


@lru_cache(maxsize=8192)
def _cost(piece: str) -> int:
    if cost := _listed(piece):
        return cost
    if not (piece.isascii() and piece[-1].isalpha()):
        return len(piece.encode(errors="surrogatepass"))  # No tokenizer splits a byte.
    humps = _HUMP.findall(piece)
    # A tokenizer that ignores case does not cut `getUserById` at its capitals, and needs more tokens for it.
    return min(len(piece), sum(map(_word_cost, humps)) + len(humps) - 1)


def _word_cost(word: str) -> int:
    """The price of the longest start that is known, and that of random letters for the rest."""
    start = next((size for size in range(min(len(word), _LONGEST_WORD), 1, -1) if _listed(word[:size])), 1)
    cost, rest = _listed(word[:start]) or 1, len(word) - start
    # A short ending often moves the cut as well: `Charged` is not `Charge` and `d`, but three tokens.
    return cost + (max(2, math.ceil(rest * (_PER_CAPITAL if word.isupper() else _PER_LETTER))) if rest else 0)
