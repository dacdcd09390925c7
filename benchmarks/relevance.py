"""Relevance and latency of both products on every labelled set, and the chart of one against the other."""

import time
from pathlib import Path

from benchmarks import peer
from benchmarks.stores import Bench
from benchmarks.timing import table
from lorebook.evals import evaluate
from lorebook.evals.dataset import Dataset
from lorebook.evals.metrics import DEPTH
from lorebook.evals.results import Found, Outcome, Run, Summary
from lorebook.sources.corpus import read_jsonl

PRODUCTS = ("Lorebook", "LanceDB", "LanceDB HNSW")


def run(bench: Bench) -> None:
    families: dict[str, dict[str, list[Outcome]]] = {}
    for dataset in bench.labelled:
        family = families.setdefault(dataset.family, {name: [] for name in PRODUCTS})
        for name, outcomes in zip(
            PRODUCTS, (evaluate([dataset.folder]).run.outcomes, *_peer(bench, dataset)), strict=True
        ):
            family[name] += outcomes
    summaries = {name: [Run(found).summary() for found in family.values()] for name, family in families.items()}
    header = ("Set", *(f"{name}: nDCG@10 / recall@10 / ms" for name in PRODUCTS), "Misses, ours ÷ theirs")
    table("Relevance", header, (_row(name, found) for name, found in summaries.items()))
    _chart(summaries, bench.work / "relevance.svg")


def _peer(bench: Bench, dataset: Dataset) -> list[list[Outcome]]:
    assert dataset.corpus
    rows = [row for _, row in read_jsonl(dataset.corpus)]
    plain = peer.make_table(bench.work / "lance" / dataset.name, rows)
    vectors = plain.to_arrow()["vector"].to_pylist()
    runs = []
    for lance in (plain, peer.make_table(bench.work / "lance" / f"{dataset.name}-hnsw", rows, vectors, hnsw=True)):
        peer.search(lance, "warm up")
        runs.append(outcomes := [])
        for query in dataset.queries:
            start = time.perf_counter()
            ids = peer.search(lance, query.text, DEPTH + len(query.exclude))
            hits = [Found(key, "", weak=False) for key in ids if key not in query.exclude]
            outcomes.append(Outcome(dataset.name, query, hits, (time.perf_counter() - start) * 1000))
    return runs


def _row(name: str, summaries: list[Summary]) -> list[str]:
    scored = [(summary.scores, summary.median_ms) for summary in summaries if summary.scores]
    ours, *theirs = (1 - scores.recall for scores, _ in scored)
    return [name, *(f"{s.ndcg:.3f} / {s.recall:.3f} / {ms:.1f}" for s, ms in scored), f"{ours / min(theirs):.2f}"]


def _chart(summaries: dict[str, list[Summary]], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for number, (name, found) in enumerate(summaries.items()):
        points = [(summary.median_ms, summary.scores.ndcg) for summary in found if summary.scores]
        axes.plot(*zip(*sorted(points), strict=True), color="0.8", zorder=1)
        axes.annotate(name, points[0], xytext=(-8, -3), textcoords="offset points", ha="right")
        for product, point, marker, colour in zip(PRODUCTS, points, "os^", ("C0", "C1", "C3"), strict=True):
            axes.scatter(*point, marker=marker, color=colour, label=None if number else product, zorder=2)
    axes.set(xlabel="Median milliseconds a query", ylabel="nDCG@10", xlim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower left")
    figure.savefig(path, metadata={"Date": None})
    print(f"\nChart: {path}")
