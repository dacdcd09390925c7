"""Warm searches in one process, beside LanceDB's."""

from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks import peer
from benchmarks.stores import Bench, read_through
from benchmarks.timing import in_turns, ratio, table, timed, times
from lorebook import Lorebook
from lorebook.embedding.embedder import Floats
from lorebook.evals.metrics import percentile

TARGETS = {1000: 0.75, 10_000: 0.75, 75_000: 0.9}
"""For each size, against LanceDB with HNSW."""


def real_vectors(bench: Bench, count: int) -> Floats:
    """Speed does not depend on the vectors' last bits, so LanceDB gets those that Lorebook made."""
    with Lorebook(bench.rows(count)) as book, book.views.open() as view:
        stored = view.index.vectors(view.model().profile.space)
        return np.array(list(stored.of([row["_id"] for row in bench.pile(count)]).values()))


def lance_table(bench: Bench, count: int, *, hnsw: bool = False) -> Any:
    folder = bench.work / "lance" / f"pile-{count}{'-hnsw' * hnsw}"
    if (folder / "ready").exists():
        return peer.open_table(folder)
    return peer.make_table(folder, bench.pile(count), real_vectors(bench, count), hnsw=hnsw)


def run(bench: Bench) -> None:
    header = ("Store", "Lorebook", "95th percentile", "÷ median", "LanceDB", "LanceDB HNSW", "Ours ÷ HNSW")
    cases = [("rows", count) for count in TARGETS] + [("records", 1000), ("records", 10_000)]
    table("Warm search, median ms", header, (_warm(bench, *case) for case in cases))
    header = ("Records", "Warm search", "First search after a write", "÷ warm", "Creating a memory")
    rows = [_writes(bench, count) for count in (100, 1000, 10_000)]
    table("Writes, median ms", header, rows)
    print(f"\nCreating at 10,000 records ÷ at 100: {ratio(rows[2][4], rows[0][4], 2)}")


def _warm(bench: Bench, form: str, count: int) -> list[object]:
    tables = [lance_table(bench, count, hnsw=hnsw) for hnsw in (False, True)]
    with Lorebook(getattr(bench, form)(count)) as book:
        for lance in tables:
            times(partial(peer.search, lance), bench.other_queries)
        for name in (f"pile-{count}", f"pile-{count}-hnsw"):
            read_through(bench.work / "lance" / name)
        bench.warm(book)
        searches = [book.search, *(partial(peer.search, lance) for lance in tables)]
        ours, plain, hnsw = in_turns(searches, bench.foreign_queries)
    middle, tail = median(ours), percentile(ours, 0.95)
    versus = ratio(middle, median(hnsw), TARGETS[count])
    return [f"{count:,} {form}", middle, tail, ratio(tail, middle, 2.5), median(plain), median(hnsw), versus]


def _writes(bench: Bench, count: int) -> list[Any]:
    new = bench.pile(10_060)[10_000:]
    with Lorebook(bench.records(count)) as book:
        book.memories.create("note", "Warm up", "The first write prepares the tables of duplicates.")
        bench.warm(book)
        warm = times(book.search, bench.queries[: len(new) * 2])
        creating, first = [], []
        for row, query in zip(new, bench.queries[len(new) * 2 :], strict=False):
            creating.append(timed(partial(book.memories.create, "decision", row["title"], row["text"] or "Empty.")))
            first.append(timed(partial(book.search, query)))
    return [count, median(warm), median(first), ratio(median(first), median(warm), 1.5), median(creating)]
