"""Late interaction: each token of the query against its best match among a passage's tokens."""

import numpy as np

from lorebook.text.embedder import Floats


def token_similarities(query_tokens: Floats, bits: bytes) -> Floats:
    """Cosines of stored tokens (rows), of which only signs are kept, with the query's tokens (columns)."""
    dimensions = query_tokens.shape[1]
    unit = query_tokens / (np.linalg.norm(query_tokens, axis=1, keepdims=True) * np.float32(dimensions**0.5))
    ones = np.unpackbits(np.frombuffer(bits, np.uint8)).reshape(-1, dimensions).astype(np.float32)
    similarities: Floats = ones @ (2 * unit.T) - unit.sum(axis=1)  # The same as a product with ±1.
    return similarities


def best_matches(query_tokens: Floats, passages: list[bytes]) -> Floats:
    """For each passage (rows), its best cosine with each of the query's tokens (columns)."""
    starts = np.cumsum([0, *(len(bits) * 8 // query_tokens.shape[1] for bits in passages[:-1])])
    return np.maximum.reduceat(token_similarities(query_tokens, b"".join(passages)), starts)
