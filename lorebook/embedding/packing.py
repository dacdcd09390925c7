"""Vectors in the small forms in which they are stored."""

import math

import numpy as np

from lorebook.embedding.embedder import Floats


def quantised(vector: Floats) -> bytes:
    """One byte a dimension. A cosine ignores scale, so each vector uses the whole range."""
    return bytes(np.rint(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8))


def restored(vector: bytes) -> Floats:
    """A quantised vector, at unit length again."""
    values = np.frombuffer(vector, np.int8).astype(np.float32)
    return values / np.float32(math.sqrt(np.vecdot(values, values)) or 1)


def sign_bits(vector: bytes) -> bytes:
    """The signs of a quantised vector, padded to whole 64-bit words."""
    bits = np.packbits(np.frombuffer(vector, np.int8) > 0).tobytes()
    return bits + bytes(-len(bits) % 8)


def token_signs(tokens: Floats) -> bytes:
    """All that is stored of a passage's token vectors: a bit a dimension."""
    return np.packbits(tokens > 0).tobytes()


def cosines(vectors: bytes, query: bytes) -> list[float]:
    """Of quantised vectors, one after the other, with another."""
    stored = np.frombuffer(vectors, np.int8).reshape(-1, len(query)).astype(np.float32)
    asked = np.frombuffer(query, np.int8).astype(np.float32)
    # Unlike a matrix product, vecdot starts no BLAS threads.
    lengths = np.maximum(np.sqrt(np.vecdot(stored, stored) * np.vecdot(asked, asked)), 1)
    found: list[float] = (np.vecdot(stored, asked) / lengths).tolist()
    return found
