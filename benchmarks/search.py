"""Warm searches in one process, beside LanceDB's."""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks import peer
from benchmarks.stores import Bench, read_through
from benchmarks.timing import ratio, table, timed, times
from lorebook import Lorebook
from lorebook.evals.metrics import percentile

# For each size: the target, and whether it is against the HNSW index.
TARGETS = {1000: (0.6, False), 10_000: (0.5, False), 75_000: (1.0, True)}
_BLOCK = 50


def lance_table(bench: Bench, count: int, *, hnsw: bool = False) -> Any:
    """Speed does not depend on the vectors' last bits, so those that Lorebook made are used again."""
    folder = bench.work / "lance" / f"pile-{count}{'-hnsw' * hnsw}"
    if (folder / "ready").exists():
        return peer.open_table(folder)
    rows = bench.pile(count)
    with Lorebook(bench.rows(count)) as book, book.views.open() as view:
        stored = view.index.vectors(view.model().profile.space)
        vectors = np.array([stored.of(row["_id"]) for row in rows], np.float32)
    return peer.make_table(folder, rows, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), hnsw=hnsw)


def run(bench: Bench) -> None:
    header = ("Store", "Lorebook", "95th percentile", "÷ median", "LanceDB", "LanceDB HNSW", "Ours ÷ theirs")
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
        ours, plain, hnsw = _in_turns([book.search, *(partial(peer.search, lance) for lance in tables)], bench.queries)
    target, against_hnsw = TARGETS[count]
    middle, tail = median(ours), percentile(ours, 0.95)
    versus = ratio(middle, median(hnsw if against_hnsw else plain), target) + " HNSW" * against_hnsw
    return [f"{count:,} {form}", middle, tail, ratio(tail, middle, 2.5), median(plain), median(hnsw), versus]


def _in_turns(searches: list[Callable[[str], object]], queries: list[str]) -> list[list[float]]:
    """Each query once for each product, in alternating blocks so that a slow minute hits them alike."""
    found: list[list[float]] = [[] for _ in searches]
    for start in range(0, len(queries), _BLOCK):
        for search, own in zip(searches, found, strict=True):
            times(search, ["warm up"] * 5)
            own += times(search, queries[start : start + _BLOCK])
    return found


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
