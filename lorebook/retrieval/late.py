"""Late interaction: each token of the query against its best match among a passage's tokens."""

import numpy as np
from numpy.typing import NDArray

from lorebook.embedding.embedder import Floats

_ONE = 2**14  # A cosine of 1 in 16-bit fixed point.
_COLUMNS = 16  # numpy gathers and adds rows of this many fastest.
_SIGNS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32) * 2 - 1


class QueryTokens:
    """Stored tokens keep only their signs, so what each stored byte adds to a cosine can be worked out ahead.

    Looking that up is several times quicker than a matrix product, and starts no BLAS threads.
    """

    def __init__(self, tokens: Floats) -> None:
        self._count, dimensions = tokens.shape
        scaled = np.zeros((dimensions, self._count + -self._count % _COLUMNS), np.float32)
        scaled[:, : self._count] = tokens.T * (_ONE / dimensions**0.5 / np.linalg.norm(tokens, axis=1))
        self._tables = (_SIGNS @ scaled.reshape(dimensions // 8, 8, -1)).astype(np.int16)

    def similarities(self, bits: bytes) -> Floats:
        """Cosines of stored tokens (rows) with the query's tokens (columns)."""
        return self._as_cosines(self._products(bits))

    def best_matches(self, passages: list[bytes]) -> Floats:
        """For each passage (rows), its best cosine with each of the query's tokens (columns)."""
        starts = np.cumsum([0, *map(len, passages[:-1])]) // len(self._tables)
        return self._as_cosines(np.maximum.reduceat(self._products(b"".join(passages)), starts))

    def _products(self, bits: bytes) -> NDArray[np.int16]:
        stored = np.frombuffer(bits, np.uint8).reshape(-1, len(self._tables))
        products = np.zeros((len(stored), self._tables.shape[2]), np.int16)
        added = np.empty_like(products)
        for table, column in zip(self._tables, stored.T, strict=True):
            products += table.take(column, axis=0, out=added, mode="wrap")
        return products

    def _as_cosines(self, products: NDArray[np.int16]) -> Floats:
        return np.divide(products[:, : self._count], _ONE, dtype=np.float32)
