"""The memories whose vectors lie closest to one memory's."""

from lorebook.embedding.embedder import Embedder
from lorebook.index.catalog import Catalog
from lorebook.index.database import IN_LIST, listed
from lorebook.index.snapshot import Snapshot
from lorebook.index.vectors import Vectors

_CANDIDATES = 24
_BACKLOG = 32  # With more records than this to embed, a write does not wait for them.


class Neighbours:
    def __init__(self, catalog: Catalog, vectors: Vectors) -> None:
        self._catalog, self._db, self._vectors = catalog, catalog.db, vectors
        self._snapshot = Snapshot()

    def of(self, key: str, model: Embedder) -> dict[str, float]:
        """Ids with their cosines. The memory itself is embedded first if need be."""
        self._vectors.embed(model, self._catalog.guarded(lambda: self._to_embed(key, model)))
        return self._catalog.guarded(lambda: self._nearest(key, model))

    def _to_embed(self, key: str, model: Embedder) -> list[int]:
        self._vectors.cache(model)
        waiting = self._db.column("SELECT entry FROM pending WHERE is_record LIMIT ?", _BACKLOG + 1)
        return waiting if len(waiting) <= _BACKLOG else self._db.column("SELECT id FROM entries WHERE key = ?", key)

    def _nearest(self, key: str, model: Embedder) -> dict[str, float]:
        cache = self._vectors.cache(model)
        with self._db.transaction(write=False):
            sql = "SELECT vector, signs FROM entries e JOIN passages ON entry = e.id WHERE key = ? AND number = 0"
            own = self._db.rows(sql, key)
            if not (pooled := own and cache.db.value("SELECT pooled FROM vectors WHERE id = ?", own[0][0])):
                return {}
            self._snapshot.update(self._db)
            entries, vectors = self._snapshot.nearest(own[0][1], self._snapshot.is_record, _CANDIDATES)
            cosines = cache.cosines(vectors, pooled)
            sql = f"SELECT id, key FROM entries WHERE id {IN_LIST} AND kind = 'memory'"
            keys = dict(self._db.rows(sql, listed(entries)))
        scored = sorted((cosines.get(vector, 0), entry) for entry, vector in zip(entries, vectors, strict=True))
        return {keys[entry]: cosine for cosine, entry in scored if entry in keys}
