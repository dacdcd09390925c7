"""BM25 as FTS5 computes it, for back ends that score posting lists themselves."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lorebook.text.terms import is_unspaced

TITLE_WEIGHT = 3
"""A term in a title counts as so many in the text."""
_K1, _B = 1.2, 0.75


def bm25(counts: NDArray[Any], lengths: NDArray[Any], holders: int, entries: int, terms: int) -> NDArray[np.float32]:
    """What a term adds to the score of entries that hold it so often, and have so many terms.

    It is held by `holders` of the index's `entries`, which have so many `terms` in all.
    """
    idf = max(math.log((entries - holders + 0.5) / (holders + 0.5)), 1e-6)
    uses = counts.astype(np.float32)
    damping = lengths.astype(np.float32) * (_K1 * _B * entries / max(terms, 1)) + _K1 * (1 - _B)
    return np.asarray(uses * (idf * (_K1 + 1)) / (uses + damping), np.float32)


def size_of(arrays: Iterable[NDArray[Any]]) -> int:
    """The bytes that a posting list takes, with the objects around it."""
    return 600 + sum(array.nbytes for array in arrays)


def is_prefix(word: str) -> bool:
    """An unspaced script is indexed in pairs, so one character stands for all the terms that start with it."""
    return len(word) == 1 and is_unspaced(word)


def starting_with(character: str) -> str:
    """The term that stands for those."""
    return f"{character}*"
