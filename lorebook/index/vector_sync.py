"""Giving entries their vectors: records first, resumably, and outside the store's lock."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from lorebook.embedding.embedder import Embedder, Embedding
from lorebook.index.interface import Index
from lorebook.index.source_sync import Progress
from lorebook.model.entry import Entry
from lorebook.store.files import digest

Stop = Callable[[], bool]
_BATCH = 64
_THREADS = min(8, os.cpu_count() or 1)


def never() -> bool:
    return False


def fill_vectors(
    index: Index, model: Embedder, *, stop: Stop = never, wait: bool = False, progress: Progress | None = None
) -> int:
    """Embed pending entries until `stop` says so. Returns how many remain.

    One process at a time works through a backlog. With `wait`, this one sees the other's work through.
    """
    index.vectors(model.profile.space)
    total = remaining = index.pending()
    while remaining and not stop():
        if progress:
            progress("Embedding", max(total - remaining, 0), total)
        with index.exclusively("embedding", 0.2 if wait else 0) if remaining > _BATCH else nullcontext(True) as ours:
            if ours:
                embed_entries(index, model, index.vectors(model.profile.space).pending(_BATCH), stop)
            elif not wait:
                break
        remaining = index.pending()
    if progress and total:
        progress("Embedding", max(total - remaining, 0), total)
    if total and not remaining:
        index.vectors(model.profile.space).collect()
    return remaining


def embed_entries(index: Index, model: Embedder, entries: Iterable[Entry], stop: Stop = never) -> None:
    """Only passages with new text reach the model."""

    def embed(text: str) -> Embedding | None:
        return None if stop() else model.embed(text)

    vectors = index.vectors(model.profile.space)
    passages = [(entry, [(digest(text), text) for text in entry.passages()]) for entry in entries]
    texts = dict(pair for _, pairs in passages for pair in pairs)
    known = vectors.known(texts)
    missing = [key for key in texts if key not in known]
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(missing), 2 * _BATCH):
            keys = missing[start : start + 2 * _BATCH]
            done = (pool.map if len(keys) > 1 else map)(embed, [texts[key] for key in keys])
            vectors.add({key: embedding for key, embedding in zip(keys, done, strict=True) if embedding})
    if passages:
        vectors.attach([(entry, [key for key, _ in pairs]) for entry, pairs in passages])
