"""Text as vectors: one for the whole text and, if the model's profile says so, one for each token."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from lorebook.embedding.profiles import Profile, Release

Floats = NDArray[np.float32]

_MAX_TOKENS = 512
_FEW_TOKENS = 64


@dataclass(frozen=True)
class Embedding:
    vector: Floats
    """Of unit length."""
    tokens: Floats | None = None
    """One row for each distinct token, punctuation aside."""
    words: tuple[str, ...] = ()
    """For each row of `tokens`, the word that the token is part of."""


class Embedder(Protocol):
    profile: Profile

    def embed(self, text: str, *, query: bool = False) -> Embedding: ...

    def knows(self, word: str) -> bool:
        """Whether the word is common enough to be in the model's vocabulary."""


class ForOneCall:
    """A model for the length of one call, which may search several times for one query and embeds it once."""

    def __init__(self, model: Embedder, queries: dict[tuple[str, str], Embedding]) -> None:
        self.profile, self._model, self._queries = model.profile, model, queries

    def embed(self, text: str, *, query: bool = False) -> Embedding:
        if not query:
            return self._model.embed(text)
        if (key := (self.profile.name, text)) not in self._queries:
            self._queries[key] = self._model.embed(text, query=True)
        return self._queries[key]

    def knows(self, word: str) -> bool:
        return self._model.knows(word)


class OnnxModel:
    """A BERT-like model, run on onnxruntime directly: fastembed hides the token vectors and is slow to import."""

    def __init__(self, profile: Profile, release: Release, folder: Path, cache: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        from onnxruntime import RunOptions
        from tokenizers import Tokenizer

        from lorebook.embedding.prepared import open_session

        self.profile = profile
        self._tokenizer = Tokenizer.from_file(str(folder / release.tokenizer.path)).compile()
        self._session = open_session(folder / release.weights.path, release.weights.sha256, cache)
        # Long passages take tens of megabytes to work in. The next passage uses them again, and a query frees them.
        self._has_grown, self._freeing = False, RunOptions()
        self._freeing.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")

    def embed(self, text: str, *, query: bool = False) -> Embedding:
        # One text a call: a quantized model's output depends on the rest of its batch.
        ids = self._encode(self.profile.prefixed(text, query=query))
        row = np.array([ids], dtype=np.int64)
        inputs = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}
        frees = query and self._has_grown
        self._has_grown = (self._has_grown and not frees) or len(ids) > _FEW_TOKENS
        tokens = self._session.run(None, inputs, self._freeing if frees else None)[0][0]
        kept = self._distinct_tokens(ids)
        return Embedding(_unit(tokens.mean(axis=0)), tokens[list(kept)], tuple(kept.values()))

    def knows(self, word: str) -> bool:
        return self._tokenizer.token_to_id(word) is not None

    def _encode(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, encode_special_tokens=True, padding=None, truncation=None).ids
        return ids if len(ids) <= _MAX_TOKENS else [*ids[: _MAX_TOKENS - 1], ids[-1]]

    def _distinct_tokens(self, ids: list[int]) -> dict[int, str]:
        """The position and whole word of each token's first use. Repeats double the index and rank no better."""
        words: list[tuple[str, list[int]]] = []
        for position in range(1, len(ids) - 1):
            piece = self._tokenizer.id_to_token(ids[position]) or ""
            if piece.startswith("##") and words:
                words[-1] = (words[-1][0] + piece[2:], [*words[-1][1], position])
            else:
                words.append((piece, [position]))
        first: dict[int, tuple[int, str]] = {}
        for word, places in words:
            for position in places if word.isalnum() else ():
                first.setdefault(ids[position], (position, word))
        return dict(first.values()) or {0: ""}


class FastembedModel:
    """Any model that fastembed lists. It gives no token vectors, so there is no late interaction."""

    def __init__(self, profile: Profile, cache: Path, folder: Path | None, *, download: bool) -> None:
        from fastembed import TextEmbedding
        from loguru import logger  # fastembed logs through it, and so installs it.

        logger.disable("fastembed")
        self.profile = profile
        self._model = TextEmbedding(
            profile.name,
            cache_dir=str(cache),
            threads=1,
            specific_model_path=str(folder) if folder else None,
            local_files_only=not download,
        )

    def embed(self, text: str, *, query: bool = False) -> Embedding:
        text = self.profile.prefixed(text, query=query)
        vectors = self._model.query_embed([text]) if query else self._model.passage_embed([text])
        return Embedding(_unit(np.asarray(next(iter(vectors)), dtype=np.float32)))

    def knows(self, word: str) -> bool:
        return False


def _unit(vector: Floats) -> Floats:
    return vector / np.float32(np.linalg.norm(vector) or 1)
