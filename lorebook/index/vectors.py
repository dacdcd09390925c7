"""Giving entries their vectors: records first, resumably, and outside the store's lock."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from lorebook.embedding.embedder import Embedder, Embedding
from lorebook.embedding.models import load_model
from lorebook.errors import ModelUnavailable
from lorebook.index.catalog import Catalog
from lorebook.index.database import IN_LIST, listed
from lorebook.index.source_sync import Progress
from lorebook.index.vector_cache import VectorCache, sign_bits
from lorebook.store.files import digest
from lorebook.text.passages import passage_texts

_BATCH = 64
_THREADS = min(8, os.cpu_count() or 1)


class Vectors:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._db = catalog.db
        self._cache: VectorCache | None = None

    def model(self, *, retry: bool = False, download: bool = True) -> Embedder:
        """Raises `ModelUnavailable`."""
        settings = self.catalog.settings
        return load_model(
            settings.model, self.catalog.project.folders.models, settings.model_path, retry=retry, download=download
        )

    def model_if_available(self) -> Embedder | None:
        with suppress(ModelUnavailable):
            return self.model()
        return None

    def cache(self, model: Embedder) -> VectorCache:
        """The model's vectors. If the index points at any others, all its entries are queued again."""
        with self.catalog.lock:
            if self._cache is None or self._cache.model != model.profile.space:
                for former in self.catalog.databases[1:]:
                    former.close()
                self._cache = VectorCache(self.catalog.project.cache, model.profile.space)
                self.catalog.databases[1:] = [self._cache.db]
            if self._db.meta("space") != self._cache.space:
                with self._db.transaction():
                    if self._db.meta("space") != self._cache.space:
                        self.requeue(self._db.column("SELECT DISTINCT entry FROM passages"))
                        self._db.set_meta("space", self._cache.space)
            return self._cache

    def requeue(self, entries: list[int]) -> None:
        with self._db.transaction():
            self._db.rows(f"DELETE FROM passages WHERE entry {IN_LIST}", listed(entries))
            sql = f"INSERT OR IGNORE INTO pending SELECT id, kind IN ('memory', 'task') FROM entries WHERE id {IN_LIST}"
            self._db.rows(sql, listed(entries))
            self._db.set_meta("requeued", os.urandom(8).hex())

    def pending(self) -> int:
        return int(self.catalog.guarded(lambda: self._db.value("SELECT count(*) FROM pending")))

    def fill(
        self,
        model: Embedder,
        *,
        stop: Callable[[], bool] = lambda: False,
        wait: bool = False,
        progress: Progress | None = None,
    ) -> int:
        """Embed pending entries until `stop` says so. Returns how many remain.

        One process at a time works through a backlog. With `wait`, this one sees the other's work through.
        """
        self.catalog.guarded(lambda: self.cache(model))
        total = remaining = self.pending()
        while remaining and not stop():
            if progress:
                progress("Embedding", max(total - remaining, 0), total)
            with self._turn(needed=remaining > _BATCH) as ours:
                if ours:
                    self.embed(model, self.catalog.guarded(self._next_batch), stop)
                elif wait:
                    time.sleep(0.2)
                else:
                    break
            remaining = self.pending()
        if progress and total:
            progress("Embedding", max(total - remaining, 0), total)
        if total and not remaining:
            self.catalog.guarded(lambda: self.cache(model).collect())
        return remaining

    def embed(self, model: Embedder, entries: Iterable[int], stop: Callable[[], bool] = lambda: False) -> None:
        """Embed those of the entries that are pending. Only passages with new text reach the model."""
        guarded, wanted = self.catalog.guarded, listed(entries)
        sql = """SELECT entry, title, context, body FROM json_each(?) wanted
            CROSS JOIN pending ON entry = wanted.value CROSS JOIN texts USING (entry)"""
        generation, rows = guarded(lambda: (self._db.meta("generation"), self._db.rows(sql, wanted)))
        passages = {row[0]: [(digest(text), text) for text in passage_texts(*row[1:])] for row in rows}
        if passages:
            self.embed_texts(model, dict(pair for pairs in passages.values() for pair in pairs), stop)
            guarded(lambda: self._attach(self.cache(model), generation, passages))

    def embed_texts(self, model: Embedder, texts: dict[int, str], stop: Callable[[], bool] = lambda: False) -> None:
        """See that the cache holds these texts, given by digest."""
        known = self.catalog.guarded(lambda: self.cache(model).find(texts))
        missing = [(key, text) for key, text in texts.items() if key not in known]
        for start in range(0, len(missing), 2 * _BATCH):
            if done := _embed_all(model, missing[start : start + 2 * _BATCH], stop):
                self.catalog.guarded(lambda: self.cache(model).add(done))

    def _next_batch(self) -> list[int]:
        records = self._db.column("SELECT entry FROM pending WHERE is_record LIMIT ?", _BATCH)
        return records or self._db.column("SELECT entry FROM pending LIMIT ?", _BATCH)

    def _attach(self, cache: VectorCache, generation: str, passages: dict[int, list[tuple[int, str]]]) -> None:
        found = cache.find(key for pairs in passages.values() for key, _ in pairs)
        whole = [entry for entry, pairs in passages.items() if all(key in found for key, _ in pairs)]
        with self._db.transaction():
            if (self._db.meta("generation"), self._db.meta("space")) != (generation, cache.space):
                return  # The index was rebuilt, or given another model, meanwhile.
            for entry in self._db.column(f"DELETE FROM pending WHERE entry {IN_LIST} RETURNING entry", listed(whole)):
                rows = [
                    (entry, n, found[key][0], sign_bits(found[key][1])) for n, (key, _) in enumerate(passages[entry])
                ]
                self._db.run_many("INSERT INTO passages(entry, number, vector, signs) VALUES (?,?,?,?)", rows)

    @contextmanager
    def _turn(self, *, needed: bool) -> Iterator[bool]:
        if not needed:
            yield True
            return
        from filelock import FileLock, Timeout

        try:
            held = FileLock(self.catalog.project.cache / "embedding.lock").acquire(timeout=0)
        except Timeout:
            yield False
        else:
            with held:
                yield True


def _embed_all(model: Embedder, texts: list[tuple[int, str]], stop: Callable[[], bool]) -> dict[int, Embedding]:
    def embed(text: str) -> Embedding | None:
        return None if stop() else model.embed(text)

    if len(texts) == 1:
        results = [embed(texts[0][1])]
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_THREADS) as pool:
            results = list(pool.map(embed, (text for _, text in texts)))
    return {key: embedding for (key, _), embedding in zip(texts, results, strict=True) if embedding}
