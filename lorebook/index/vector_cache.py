"""Vectors kept by model and content, for all worktrees of a clone and across rebuilds of their indexes."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path

import apsw
import numpy as np

from lorebook.embedding.embedder import Embedding, Floats
from lorebook.index import schema
from lorebook.index.database import IN_LIST, Database, listed
from lorebook.store.files import short_digest

_SPARE = 32


def quantised(vector: Floats) -> bytes:
    """One byte a dimension. A cosine ignores scale, so each vector uses the whole range."""
    return bytes(np.rint(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8))


def sign_bits(vector: bytes) -> bytes:
    """The signs of a quantised vector, padded to whole 64-bit words."""
    bits = np.packbits(np.frombuffer(vector, np.int8) > 0).tobytes()
    return bits + bytes(-len(bits) % 8)


def token_signs(tokens: Floats) -> bytes:
    """All that is stored of a passage's token vectors: a bit a dimension."""
    return np.packbits(tokens > 0).tobytes()


class VectorCache:
    def __init__(self, folder: Path, model: str) -> None:
        self.model = model
        self.db = Database(folder / f"{short_digest(model)}.vectors", schema.VECTORS, threading.RLock())

    @property
    def space(self) -> str:
        """Vector ids mean something only together with this."""
        return str(self.db.meta("generation"))

    def find(self, digests: Iterable[int]) -> dict[int, tuple[int, bytes]]:
        """The id and quantised vector of each passage that has been embedded."""
        rows = self.db.rows(f"SELECT digest, id, pooled FROM vectors WHERE digest {IN_LIST}", listed(digests))
        return {row[0]: row[1:] for row in rows}

    def add(self, embeddings: Mapping[int, Embedding]) -> None:
        with self.db.transaction():
            for digest, embedding in embeddings.items():
                sql = "INSERT OR IGNORE INTO vectors(digest, pooled) VALUES (?, ?) RETURNING id"
                added = self.db.value(sql, digest, quantised(embedding.vector))
                if added is not None and embedding.tokens is not None:
                    self.db.rows("INSERT INTO tokens VALUES (?, ?)", added, token_signs(embedding.tokens))

    def cosines(self, ids: list[int], query: bytes) -> dict[int, float]:
        """Of the stored vectors with a quantised one. Ids that have no vector are left out."""
        sql = """SELECT vectors.id, CAST(pooled AS BLOB)
            FROM json_each(?) wanted CROSS JOIN vectors ON vectors.id = wanted.value"""
        found = dict(self.db.rows(sql, listed(ids)))
        if any(len(pooled) != len(query) for pooled in found.values()):
            raise apsw.CorruptError("a stored vector has the wrong size")
        stored = np.frombuffer(b"".join(found.values()), np.int8).reshape(-1, len(query)).astype(np.float32)
        asked = np.frombuffer(query, np.int8).astype(np.float32)
        # Unlike a matrix product, einsum starts no BLAS threads.
        lengths = np.sqrt(np.einsum("ij,ij->i", stored, stored) * np.square(asked).sum()).clip(1)
        return dict(zip(found, (np.einsum("ij,j->i", stored, asked) / lengths).tolist(), strict=True))

    def token_bits(self, ids: list[int]) -> dict[int, bytes]:
        return dict(self.db.rows(f"SELECT id, bits FROM tokens WHERE id {IN_LIST}", listed(ids)))

    def collect(self, *, thorough: bool = False) -> None:
        """Drop vectors that no index uses, once enough have been added. The latest stay, for switching back."""
        added, kept = self.db.last_id("vectors") - (self.db.meta("collected") or 0), self.db.meta("kept") or 0
        if not thorough and added < _SPARE + kept // 4:
            return
        with self.db.transaction():
            used = self._used()
            unused = [id_ for id_ in self.db.column("SELECT id FROM vectors ORDER BY id") if id_ not in used]
            doomed = listed(unused if thorough else unused[: -(_SPARE + len(used) // 4)])
            for table in ("vectors", "tokens"):
                self.db.rows(f"DELETE FROM {table} WHERE id {IN_LIST}", doomed)
            self.db.set_meta("collected", self.db.last_id("vectors"))
            self.db.set_meta("kept", len(used))

    def _used(self) -> set[int]:
        used: set[int] = set()
        sql = "SELECT vector FROM passages WHERE (SELECT value FROM meta WHERE key = 'space') = ?"
        for path in self.db.path.parent.glob("*.index"):
            with suppress(apsw.Error), closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)) as index:
                index.set_busy_timeout(5000)
                used.update(vector for (vector,) in index.execute(sql, (self.space,)))
        return used
