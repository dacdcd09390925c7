"""Vectors kept by repository, model and content."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from lorebook.embedding.embedder import Embedding, Floats
from lorebook.embedding.packing import quantised, restored, sign_bits, token_signs
from lorebook.index.postgres.rows import Scope, read_entries
from lorebook.index.postgres.session import Connect, Session, begin, integers
from lorebook.model.entry import Entry
from lorebook.store.files import digest

_SPARE = 32
_WITH_DIGESTS = "FROM vectors WHERE digest = ANY(%s::bigint[]) AND repository = ANY(%s::int[]) AND model = %s"


def bit_string(pooled: bytes) -> str:
    """The signs of a quantised vector, as PostgreSQL reads a string of bits."""
    return f"x{sign_bits(pooled).hex()}"


def drop_vectors(db: Session, which: str, *values: object) -> None:
    gone = f"DELETE FROM vectors WHERE {which} RETURNING id"
    sql = f"WITH gone AS ({gone}) DELETE FROM token_vectors WHERE vector = ANY(ARRAY(SELECT id FROM gone))"
    db.rows(sql, *values)


@dataclass
class PostgresVectors:
    connect: Connect
    reading: Callable[[], AbstractContextManager[Session]]
    writing: Callable[[], AbstractContextManager[Session]]
    scope: Scope
    model: str

    def take_over(self) -> None:
        """If the index has the passages of another model, queue all its entries again."""
        ids, sql = self.scope.ids, "SELECT 1 FROM indexes WHERE repository = ANY(%s::int[]) AND model != %s"
        with self.reading() as db:
            if not db.value(sql, ids, self.model):
                return
        with self.writing() as db:
            if db.value(sql, ids, self.model):
                db.rows("UPDATE indexes SET model = %s WHERE repository = ANY(%s::int[])", self.model, ids)
                had = set(db.column("DELETE FROM passages WHERE repository = ANY(%s::int[]) RETURNING entry", ids))
                (repository,) = self.scope.names
                db.copy("pending", [(e.number, repository, e.urgency) for e in read_entries(db, self.scope, had)])

    def pending(self, limit: int, among: Iterable[int] | None = None) -> list[Entry]:
        if among is None:
            which, chosen = "repository = ANY(%s::int[]) ORDER BY repository, urgency, entry", self.scope.ids
        else:
            which, chosen = "entry = ANY(%s::bigint[]) ORDER BY urgency, entry", integers(self.scope.own(list(among)))
        with self.reading() as db:
            return read_entries(
                db, self.scope, db.column(f"SELECT entry FROM pending WHERE {which} LIMIT %s", chosen, limit)
            )

    def known(self, digests: Iterable[int]) -> set[int]:
        with self.reading() as db:
            return set(db.column(f"SELECT digest {_WITH_DIGESTS}", integers(digests), self.scope.ids, self.model))

    def add(self, embeddings: Mapping[int, Embedding]) -> None:
        """In a transaction of its own, so that a sync which is cut short need not embed the same text again."""
        (repository,) = self.scope.names
        sql = """INSERT INTO vectors(digest, pooled, repository, model)
            SELECT given.*, r, m FROM unnest(%s::bigint[], %b::bytea[]) given, CAST(%s AS int) r, CAST(%s AS text) m
            ON CONFLICT DO NOTHING RETURNING digest, id"""
        rows = [(key, quantised(embeddings[key].vector)) for key in sorted(embeddings)]
        with begin(self.connect, write=True) as db:
            added = (
                (vector, embeddings[key].tokens) for key, vector in db.by_columns(sql, rows, repository, self.model)
            )
            db.copy("token_vectors", [(vector, token_signs(tokens)) for vector, tokens in added if tokens is not None])

    def attach(self, passages: Sequence[tuple[Entry, list[int]]]) -> None:
        (repository,) = self.scope.names
        wanted = integers(key for _, digests in passages for key in digests)
        with self.writing() as db:
            self.take_over()
            rows = db.rows(f"SELECT digest, id, pooled {_WITH_DIGESTS}", wanted, self.scope.ids, self.model)
            found = {key: (vector, bit_string(pooled)) for key, vector, pooled in rows}
            ready = {entry.number: (entry.kind, keys) for entry, keys in passages if found.keys() >= set(keys)}
            sql = "DELETE FROM pending WHERE entry = ANY(%s::bigint[]) RETURNING entry"
            own = [
                (entry, number, repository, ready[entry][0], *found[key])
                for entry in db.column(sql, integers(self.scope.own(ready)))
                for number, key in enumerate(ready[entry][1])
            ]
            db.copy("passages", own)

    def of(self, keys: Collection[str]) -> dict[str, Floats]:
        sql = """SELECT e.name, pooled FROM entries e JOIN passages p ON p.entry = e.id
            JOIN vectors v ON v.id = p.vector WHERE e.name = ANY(%s::bigint[]) AND p.number = 0
            AND e.repository + 0 = ANY(%s::int[]) AND v.model = %s"""
        with self.reading() as db:
            pooled = dict(db.rows(sql, integers(map(digest, keys)), self.scope.ids, self.model))
        return {key: restored(pooled[digest(key)]) for key in keys if digest(key) in pooled}

    def latest(self) -> int:
        """The id of the last vector that was added."""
        with self.reading() as db:
            return int(db.value("SELECT max(id) FROM vectors") or 0)

    def count_after(self, latest: int) -> int:
        sql = "SELECT count(*) FROM vectors WHERE id > %s AND repository = ANY(%s::int[])"
        with self.reading() as db:
            return int(db.value(sql, latest, self.scope.ids))

    def collect(self) -> None:
        """The latest unused vectors stay, for a change that is taken back."""
        with self.writing() as db:
            used = set(db.column("SELECT vector FROM passages WHERE repository = ANY(%s::int[])", self.scope.ids))
            kept = db.column("SELECT id FROM vectors WHERE repository = ANY(%s::int[])", self.scope.ids)
            unused = sorted(set(kept) - used)[: -(_SPARE + len(used) // 4)]
            drop_vectors(db, "id = ANY(%s::bigint[])", integers(unused))
