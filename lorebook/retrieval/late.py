"""Late interaction: each token of the query against its best match among a passage's tokens."""

import numpy as np
from numpy.typing import NDArray

from lorebook.text.embedder import Floats

_ONE = 2**14  # A cosine of 1 in 16-bit fixed point.
_COLUMNS = 16  # numpy gathers and adds rows of this many fastest.
_SIGNS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32) * 2 - 1


def token_similarities(query_tokens: Floats, bits: bytes) -> Floats:
    """Cosines of stored tokens (rows), of which only signs are kept, with the query's tokens (columns)."""
    return _as_cosines(_products(query_tokens, bits), query_tokens)


def best_matches(query_tokens: Floats, passages: list[bytes]) -> Floats:
    """For each passage (rows), its best cosine with each of the query's tokens (columns)."""
    starts = np.cumsum([0, *map(len, passages[:-1])]) // (query_tokens.shape[1] // 8)
    return _as_cosines(np.maximum.reduceat(_products(query_tokens, b"".join(passages)), starts), query_tokens)


def _products(query_tokens: Floats, bits: bytes) -> NDArray[np.int16]:
    """Looks up what each stored byte adds: several times quicker than a matrix product, and starts no BLAS threads."""
    count, dimensions = query_tokens.shape
    scaled = np.zeros((dimensions, count + -count % _COLUMNS), np.float32)
    scaled[:, :count] = query_tokens.T * (_ONE / dimensions**0.5 / np.linalg.norm(query_tokens, axis=1))
    tables = (_SIGNS @ scaled.reshape(dimensions // 8, 8, -1)).astype(np.int16)
    stored = np.frombuffer(bits, np.uint8).reshape(-1, dimensions // 8)
    products = np.zeros((len(stored), scaled.shape[1]), np.int16)
    added = np.empty_like(products)
    for table, column in zip(tables, np.ascontiguousarray(stored.T, np.intp), strict=True):
        products += table.take(column, axis=0, out=added, mode="wrap")
    return products


def _as_cosines(products: NDArray[np.int16], query_tokens: Floats) -> Floats:
    return np.divide(products[:, : len(query_tokens)], _ONE, dtype=np.float32)
