"""The vector signal: a scan of sign bits narrows the passages, and what is left is scored in full."""

from concurrent.futures import Executor, Future

from lorebook.embedding.embedder import Embedding
from lorebook.index.reader import Reader
from lorebook.index.snapshot import Mask
from lorebook.index.vector_cache import VectorCache, quantised, sign_bits
from lorebook.retrieval.candidate import Ranking

_NARROWING = 3


class VectorSearch:
    """One query's comparisons with stored vectors. Each passage is scored once."""

    def __init__(self, reader: Reader, cache: VectorCache, embedding: Future[Embedding], worker: Executor) -> None:
        self.cache = cache
        self._reader, self._embedding, self._worker = reader, embedding, worker
        self._cosines: dict[int, float] = {}
        self.lost: list[int] = []
        """Entries whose vectors have gone from the cache."""

    @property
    def embedding(self) -> Embedding:
        return self._embedding.result()

    def start_ranking(self, allowed: Mask, depth: int) -> Future[Ranking]:
        """On the worker's thread, which may use the snapshot and the cache but not the index."""
        return self._worker.submit(self.ranking, allowed, depth)

    def ranking(self, allowed: Mask, depth: int) -> Ranking:
        entries, vectors = self._reader.snapshot.nearest(
            sign_bits(quantised(self.embedding.vector)), allowed, depth * _NARROWING
        )
        best: dict[int, float] = {}
        for entry, cosine in zip(entries, self._scored(vectors), strict=True):
            if cosine is not None and cosine > best.get(entry, -1):
                best[entry] = cosine
        return sorted(best.items(), key=lambda pair: -pair[1])[:depth]

    def passages(self, entries: list[int]) -> dict[int, list[tuple[float, int, int]]]:
        """For each entry with vectors, the cosine, number and vector id of its passages, closest first."""
        rows = self._reader.passages(entries)
        found: dict[int, list[tuple[float, int, int]]] = {}
        for (entry, number, vector), cosine in zip(rows, self._scored([row[2] for row in rows]), strict=True):
            if cosine is None:
                self.lost.append(entry)
            else:
                found.setdefault(entry, []).append((cosine, number, vector))
        return {entry: sorted(passages, reverse=True) for entry, passages in found.items()}

    def _scored(self, vectors: list[int]) -> list[float | None]:
        if new := [vector for vector in vectors if vector not in self._cosines]:
            self._cosines |= self.cache.cosines(new, quantised(self.embedding.vector))
        return [self._cosines.get(vector) for vector in vectors]
