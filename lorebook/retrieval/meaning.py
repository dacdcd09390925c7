"""A query's vectors, and how close entries come to them: by cosine, and token by token."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lorebook.embedding.embedder import Embedder, Embedding, Floats
from lorebook.embedding.packing import token_signs
from lorebook.index.interface import Passage, Ranking, Reader
from lorebook.retrieval.late import QueryTokens
from lorebook.retrieval.query import idf
from lorebook.text.passages import passage_count
from lorebook.text.terms import STOP_WORDS, stem

Column = NDArray[np.float64]
"""A value for each candidate."""
_PASSAGES = 3
_DROWNED = 0.4  # A passage has drowned a sentence if it gets less than this share of the sentence's cosine.
_QUERY_TOKENS = 32
_STOP_WORD_IDF = 0.5
# The model and SQLite both let go of the GIL, so vectors and keywords are worked on side by side.
_WORKERS = ThreadPoolExecutor(thread_name_prefix="lorebook-vectors")


@dataclass(frozen=True)
class Closeness:
    """Of the candidates, in their order. NaN stands where an entry has no vectors yet."""

    cosine: Column
    late: Column
    """Late interaction: each of the query's tokens against its best match in a passage, weighted by rarity."""
    passages: list[int | None]
    """The number of each entry's passage that fits best."""
    tokens: Floats
    """A row for each candidate, with its best cosine for each of the query's tokens."""
    weights: Floats
    """Of those tokens. They add up to 1."""

    @classmethod
    def unknown(cls, count: int) -> "Closeness":
        nothing = np.zeros((count, 0), np.float32)
        return cls(np.full(count, np.nan), np.full(count, np.nan), [None] * count, nothing, nothing.sum(axis=0))

    @property
    def confidence(self) -> Column:
        """How close each is in meaning, on a scale that does not depend on the other candidates."""
        return (self.cosine + self.late) / 2


class Meaning:
    """Starts to embed its text at once, on another thread."""

    def __init__(self, model: Embedder, text: str) -> None:
        self.model, self.text = model, text
        self._embedding = _WORKERS.submit(model.embed, text, query=True)
        self._scans: list[Future[list[Ranking]]] = []

    @property
    def embedding(self) -> Embedding:
        return self._embedding.result()

    @property
    def vector(self) -> Floats:
        return self.embedding.vector

    def start_nearest(self, readers: Sequence[Reader], limit: int) -> Future[list[Ranking]]:
        self._scans.append(_WORKERS.submit(lambda: [reader.nearest(self.vector, limit) for reader in readers]))
        return self._scans[-1]

    def finish(self) -> None:
        """Wait for the other thread, which must be done before the index is repaired or closed."""
        wait(self._scans)

    def compare(self, reader: Reader, entries: Sequence[int], bodies: Sequence[str] = ()) -> Closeness:
        """The entries' `bodies` tell which of their passages are asides. Of one with an empty body, all count alike."""
        found, unknown = reader.passages(entries, self.vector), Closeness.unknown(len(entries))
        cosine, late, best = unknown.cosine, unknown.late, unknown.passages
        tried = []
        for at, entry in enumerate(entries):
            if passages := found.get(entry):
                passages = _that_count(passages, bodies[at]) if bodies and bodies[at] and passages[1:] else passages
                cosine[at], best[at] = passages[0].cosine, passages[0].number
                tried += [(at, passage) for passage in passages[:_PASSAGES]]
        bits = reader.tokens([passage.vector for _, passage in tried])
        if (asked := self.embedding.tokens) is None or not (tried := [t for t in tried if t[1].vector in bits]):
            return unknown
        weights = _token_weights(self.embedding.words, reader)
        heaviest = np.argsort(-weights, kind="stable")[:_QUERY_TOKENS]
        weights = weights[heaviest] / weights[heaviest].sum()
        matches = QueryTokens(asked[heaviest]).best_matches([bits[passage.vector] for _, passage in tried])
        scores, rows = (matches @ weights).tolist(), {}
        for row in sorted(range(len(tried)), key=lambda row: (scores[row], -row)):
            at, passage = tried[row]
            late[at], best[at], rows[at] = scores[row], passage.number, row
        tokens = np.zeros((len(entries), len(weights)), np.float32)
        tokens[list(rows)] = matches[list(rows.values())]
        return Closeness(cosine, late, best, tokens, weights)

    def pairs(self, passage: str) -> tuple[tuple[str, str, float], ...]:
        """Each word of the query, the passage's word that matches it best, and their cosine."""
        ours, theirs = self.embedding, self.model.embed(passage)
        if ours.tokens is None or theirs.tokens is None:
            return ()
        similarities = QueryTokens(ours.tokens).similarities(token_signs(theirs.tokens))
        best: dict[str, tuple[str, str, float]] = {}
        for word, column in zip(ours.words, similarities.T, strict=True):
            if word not in best or column.max() > best[word][2]:
                best[word] = (word, theirs.words[column.argmax()], float(column.max()))
        return tuple(pair for word, pair in best.items() if word not in STOP_WORDS)


def cosines_with(model: Embedder, query: str, texts: Sequence[str]) -> list[float]:
    """For a few texts that no index holds. They are embedded side by side."""
    embeddings, asked = _WORKERS.map(model.embed, texts), model.embed(query, query=True).vector
    return [float(embedding.vector @ asked) for embedding in embeddings]


def _that_count(passages: list[Passage], body: str) -> list[Passage]:
    """A lone sentence comes closer to a query by chance than a passage does, so an aside must lead by far."""
    count = passage_count(body)
    if len(passages) == count:
        return passages
    whole = max((passage.cosine for passage in passages if passage.number < count), default=0.0)
    return [passage for passage in passages if passage.number < count or whole < _DROWNED * passage.cosine] or passages


def _token_weights(words: Sequence[str], reader: Reader) -> Floats:
    """For each of the query's tokens, its word's rarity, split between the word's pieces."""
    # A stop word may be rare in an index, as "how" is in code, and still says little.
    rarity = {w: _STOP_WORD_IDF if w in STOP_WORDS else idf(reader, reader.frequency(stem(w))) for w in words}
    pieces = Counter(words)
    return np.array([rarity[word] / pieces[word] for word in words], np.float32)
