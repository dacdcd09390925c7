"""The copy of the model that processes share gives the original's vectors, whatever has happened to it."""

import shutil

import pytest

from lorebook.embedding import DEFAULT_MODEL
from lorebook.embedding.models import load_model
from tests.support import write

TEXTS = ["tokens", "Why did we stop using Redis for sessions?", "A long passage about seats and refunds. " * 90]


@pytest.fixture
def vectors(tmp_path, model_path):
    """Loads the model afresh on each call, as a new process would."""
    copies = (shutil.copytree(model_path, tmp_path / f"copy{number}") for number in range(9))

    def embed(cache):
        model = load_model(DEFAULT_MODEL, cache, next(copies))
        made = [model.embed(text, query=query) for text in TEXTS for query in (False, True)]
        return [(embedding.vector.tobytes(), embedding.tokens.tobytes()) for embedding in made]

    return embed


def test_the_vectors_are_the_originals_to_the_bit_and_damage_is_mended(vectors, tmp_path):
    original = vectors(write(tmp_path / "a file, in which nothing can be cached", ""))
    cache = tmp_path / "cache"
    assert vectors(cache) == original
    [weights] = cache.rglob("weights")
    made = weights.stat()
    assert vectors(cache) == original and weights.stat().st_mtime_ns == made.st_mtime_ns

    damaged = shutil.copytree(cache, tmp_path / "damaged")
    [weights] = damaged.rglob("weights")
    weights.write_bytes(bytes(made.st_size))
    assert vectors(damaged) == original and any(weights.read_bytes())
