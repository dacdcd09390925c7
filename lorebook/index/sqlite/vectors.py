"""Vectors kept by model and content, for all worktrees of a clone and across rebuilds of their indexes."""

import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence

import apsw

from lorebook.embedding.embedder import Embedding, Floats
from lorebook.embedding.packing import cosines, quantised, restored, sign_bits, token_signs
from lorebook.index.sqlite import schema
from lorebook.index.sqlite.caches import drop_vectors, used_vectors
from lorebook.index.sqlite.database import IN_LIST, Database, RepairGuard, guarded, listed
from lorebook.index.sqlite.rows import read_entries
from lorebook.model.entry import Entry
from lorebook.store.files import short_digest

_SPARE = 32


class SqliteVectors:
    """`db` holds the vectors. The index only points at them, from its table of passages."""

    def __init__(self, guard: RepairGuard, index: Database, model: str) -> None:
        self.guard, self._index, self.model = guard, index, model
        path = index.path.with_name(f"{short_digest(model)}.vectors")
        self.db = guard.add(Database(path, schema.VECTORS))

    def take_over(self) -> None:
        """If the index points into another file of vectors, queue all its entries again."""
        if self._index.meta("space") != (space := self.db.meta("generation")):
            with self._index.transaction():
                if self._index.meta("space") != space:
                    self.requeue(self._index.column("SELECT DISTINCT entry FROM passages"))
                    self._index.set_meta("space", space)

    def requeue(self, entries: list[int]) -> None:
        with self._index.transaction():
            self._index.rows(f"DELETE FROM passages WHERE entry {IN_LIST}", listed(entries))
            again = read_entries(self._index, f"e.id {IN_LIST}", listed(entries))
            self._index.run_many("INSERT OR IGNORE INTO pending VALUES (?,?)", [(e.number, e.urgency) for e in again])
            self._index.set_meta("requeued", os.urandom(8).hex())

    @guarded
    def pending(self, limit: int, among: Iterable[int] | None = None) -> list[Entry]:
        index = self._index
        if among is not None:
            numbers = index.column(f"SELECT entry FROM pending WHERE entry {IN_LIST} LIMIT ?", listed(among), limit)
        else:
            numbers = index.column("SELECT entry FROM pending ORDER BY urgency, entry LIMIT ?", limit)
        return sorted(read_entries(index, f"e.id {IN_LIST}", listed(numbers)), key=lambda entry: entry.urgency)

    @guarded
    def known(self, digests: Iterable[int]) -> set[int]:
        return set(self.db.column(f"SELECT digest FROM vectors WHERE digest {IN_LIST}", listed(digests)))

    @guarded
    def add(self, embeddings: Mapping[int, Embedding]) -> None:
        with self.db.transaction():
            for digest, embedding in embeddings.items():
                sql = "INSERT OR IGNORE INTO vectors(digest, pooled) VALUES (?, ?) RETURNING id"
                added = self.db.value(sql, digest, quantised(embedding.vector))
                if added is not None and embedding.tokens is not None:
                    self.db.rows("INSERT INTO tokens VALUES (?, ?)", added, token_signs(embedding.tokens))

    @guarded
    def attach(self, passages: Sequence[tuple[Entry, list[int]]]) -> None:
        wanted = listed(key for _, digests in passages for key in digests)
        rows = self.db.rows(f"SELECT digest, id, pooled FROM vectors WHERE digest {IN_LIST}", wanted)
        found = {digest: (vector, sign_bits(pooled)) for digest, vector, pooled in rows}
        # Had the index been rebuilt meanwhile, the number could name another entry, so the digest is compared too.
        take = "DELETE FROM pending WHERE entry = (SELECT id FROM entries WHERE id = ? AND digest = ?) RETURNING 1"
        with self._index.transaction():
            self.take_over()
            for entry, digests in passages:
                if found.keys() >= set(digests) and self._index.value(take, entry.number, entry.digest):
                    own = [(entry.number, number, *found[key]) for number, key in enumerate(digests)]
                    self._index.run_many("INSERT INTO passages(entry, number, vector, signs) VALUES (?,?,?,?)", own)

    @guarded
    def of(self, keys: Collection[str]) -> dict[str, Floats]:
        sql = f"SELECT key, vector FROM entries e JOIN passages ON entry = e.id WHERE key {IN_LIST} AND number = 0"
        ids = dict(self._index.rows(sql, listed(keys)))
        pooled = dict(self.db.rows(f"SELECT id, pooled FROM vectors WHERE id {IN_LIST}", listed(ids.values())))
        return {key: restored(pooled[ids[key]]) for key in keys if ids.get(key) in pooled}

    def cosines(self, ids: list[int], query: bytes) -> dict[int, float]:
        """Of the stored vectors with a quantised one. Ids that have no vector are left out."""
        sql = """SELECT json_group_array(vectors.id), CAST(coalesce(group_concat(pooled, ''), '') AS BLOB)
            FROM json_each(?) wanted CROSS JOIN vectors ON vectors.id = wanted.value"""
        [(listing, pooled)] = self.db.rows(sql, listed(ids))
        if len(pooled) != len(found := json.loads(listing)) * len(query):
            raise apsw.CorruptError("a stored vector has the wrong size")
        return dict(zip(found, cosines(pooled, query), strict=True))

    def tokens(self, ids: Sequence[int]) -> dict[int, bytes]:
        return dict(self.db.rows(f"SELECT id, bits FROM tokens WHERE id {IN_LIST}", listed(ids)))

    @guarded
    def collect(self) -> None:
        """The latest unused vectors stay, for switching back to a branch."""
        db = self.db
        if db.last_id("vectors") - (db.meta("collected") or 0) < _SPARE + (db.meta("kept") or 0) // 4:
            return
        with db.transaction():
            used = used_vectors(db)
            unused = [vector for vector in db.column("SELECT id FROM vectors ORDER BY id") if vector not in used]
            drop_vectors(db, unused[: -(_SPARE + len(used) // 4)])
            db.set_meta("collected", db.last_id("vectors"))
            db.set_meta("kept", len(used))
