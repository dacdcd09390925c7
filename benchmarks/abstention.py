"""How often a set's queries get nothing from an unrelated index, and how rarely from their own."""

from collections import defaultdict
from statistics import fmean

from benchmarks.stores import Bench
from benchmarks.timing import table
from lorebook.evals.runner import Setup


def run(bench: Bench) -> None:
    abstained: dict[tuple[str, str], list[bool]] = defaultdict(list)
    unanswered: list[bool] = []
    for indexed in bench.labelled:
        with Setup().open(indexed) as book:
            book.index(*filter(None, [indexed.corpus]))
            unanswered += [not book.search(query.text, now=query.asked_at) for query in indexed.queries]
            for other in (other for other in bench.labelled if other.family != indexed.family):
                found = (book.search(query.text, now=query.asked_at) for query in other.queries)
                abstained[indexed.family, other.family] += [all(hit.weak for hit in hits) for hits in found]
    names = list(dict.fromkeys(dataset.family for dataset in bench.labelled))
    rows = ([a, *(f"{fmean(abstained[a, b]):.1%}" if a != b else None for b in names)] for a in names)
    table("Queries of another set that get no hits, or only weak ones", ("Index", *names), rows)
    pooled = [outcome for outcomes in abstained.values() for outcome in outcomes]
    print(f"\nPooled: {fmean(pooled):.1%} of {len(pooled):,} (≥ 95%)")
    print(f"\nAnswerable queries with no hits: {fmean(unanswered):.1%} of {len(unanswered):,} (< 1%)")
