"""A million rows beside LanceDB with HNSW: `python -m benchmarks.large DATA`. Its first run takes about an hour.

The rows are those of `pile`, repeated. Embedding them all would take hours, so their vectors are stand-ins.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import click
import numpy as np

from benchmarks.stores import Bench, Row, commit_all, read_through
from benchmarks.timing import LOREBOOK, in_turns, process_time, ratio, table, times
from lorebook import Lorebook
from lorebook.embedding.embedder import Embedding, OnnxModel
from lorebook.store.files import digest

PARTS = 100
_RUNS = 11
_NOISE = 0.02  # In each dimension. It leaves a cosine of about 0.93 with the real vector.


def rows_of(bench: Bench, count: int) -> Iterator[Row]:
    """The number makes each text new, and so gives it a vector of its own."""
    rows = bench.pile(count)
    return ((row := rows[at % len(rows)]) | {"_id": str(at), "title": f"{row['title']} {at}"} for at in range(count))


def parts_of(bench: Bench, count: int) -> list[Path]:
    """The rows as a hundred repositories. The user's store indexes them all."""
    folders = [bench.work / f"large-{count}/part-{number}" for number in range(PARTS)]
    if not (folders[-1] / ".git").exists():
        rows = rows_of(bench, count)
        for folder in folders:
            (folder / ".lorebook").mkdir(parents=True, exist_ok=True)
            (folder / ".lorebook/config.yaml").write_text("git_log: false\nsources: [rows.jsonl]\n")
            (folder / "rows.jsonl").write_text("".join(f"{json.dumps(next(rows))}\n" for _ in range(count // PARTS)))
            commit_all(folder)
    with stand_in_vectors(), Lorebook(home=True) as book:
        book.index(*(folder / "rows.jsonl" for folder in folders))
    return folders


def stand_in_vectors() -> AbstractContextManager[object]:
    def embed(model: OnnxModel, text: str, *, query: bool = False) -> Embedding:
        tokens = np.random.default_rng(abs(digest(text))).random((16, 384), np.float32) - 0.5
        return Embedding(tokens[0], tokens)

    return patch.object(OnnxModel, "embed", embed)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--work", type=click.Path(resolve_path=True, path_type=Path), default=".bench")
@click.option("--rows", "count", type=click.IntRange(PARTS), default=1_000_000, show_default=True)
def main(data: Path, work: Path, count: int) -> None:
    """Measure on the sets in DATA."""
    small, large = Bench(data, work), Bench(data, work / "large")
    small.use_own_folders()  # LanceDB reads its settings when it is imported.
    from benchmarks import peer
    from benchmarks.search import real_vectors

    if not ((folder := work / f"lance/large-{count}") / "ready").exists():
        # A scan takes as long on any vectors, but HNSW is slower on random ones. So LanceDB gets real ones with noise.
        vectors = np.resize(real_vectors(small, min(count, 75_000)), (count, 384))
        vectors += np.random.default_rng(0).standard_normal(vectors.shape, np.float32) * np.float32(_NOISE)
        peer.make_table(folder, list(rows_of(small, count)), vectors, hnsw=True)
    lance = partial(peer.search, peer.open_table(folder))
    read_through(folder)
    times(lance, small.other_queries)
    commands = [[LOREBOOK, "search", "--query", query] for query in small.foreign_queries[:_RUNS]]
    at_10_000 = process_time(small.rows(10_000), commands)

    large.use_own_folders()
    parts_of(large, count)
    with Lorebook(home=True) as book:
        large.warm(book)
        ours, theirs = map(median, in_turns([book.search, lance], small.foreign_queries))
    commands = [[LOREBOOK, "--home", *command[1:]] for command in commands]
    one_shot, memory = process_time(work, commands), median(map(_peak_megabytes, commands))
    lines = [
        ["Warm search, median ms", ours, "LanceDB with HNSW", theirs, ratio(ours, theirs, 1)],
        ["One-shot search, median ms", one_shot, "the same at 10,000 rows", at_10_000, ratio(one_shot, at_10_000, 3)],
        ["Its peak memory, MB", memory, "the target", 350, ratio(memory, 350, 1)],
    ]
    table(f"{count:,} rows", ("What", "Lorebook", "Beside", "That", "Ratio"), lines)


def _peak_megabytes(command: list[str]) -> float:
    """Through a small process, since a child's peak starts at the size of its parent."""
    measure = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)"""
    return float(subprocess.check_output([sys.executable, "-c", measure, *command]))


if __name__ == "__main__":
    main()
