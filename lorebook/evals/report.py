"""An evaluation as text for people, as data for programs, and as TREC runs for trec_eval, ir-measures or ranx."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lorebook.errors import StoreError
from lorebook.evals.context import ContextScore
from lorebook.evals.metrics import DEPTH, Difference, Scores
from lorebook.evals.results import Abstention, Evaluation, Outcome, Run
from lorebook.store.files import replace_text
from lorebook.text.display import one_line

_MEASURES = (f"nDCG@{DEPTH}", f"Recall@{DEPTH}", f"MRR@{DEPTH}")
_POOLED = "(pooled)"


def report_data(evaluation: Evaluation, worst: int, context: ContextScore | None = None) -> dict[str, Any]:
    run = evaluation.run
    return {
        **_groups_data(run, None),
        "ablations": {name: _groups_data(other, run) for name, other in evaluation.ablations.items()},
        "context": context and asdict(context),
        "worst": [_outcome_data(outcome) for outcome in run.worst(worst)],
        "warnings": list(evaluation.warnings),
    }


def _groups_data(run: Run, baseline: Run | None) -> dict[str, Any]:
    sets, categories = (baseline.by_dataset(), baseline.by_category()) if baseline else ({}, {})
    return {
        "pooled": _run_data(run, baseline),
        "sets": {name: _run_data(part, sets.get(name)) for name, part in run.by_dataset().items()},
        "categories": {name: _run_data(part, categories.get(name)) for name, part in run.by_category().items()},
    }


def _run_data(run: Run, baseline: Run | None) -> dict[str, Any]:
    data = asdict(run.summary())
    if baseline:
        change = run.change_from(baseline)
        data["ndcg_change"] = change and asdict(change) | {"significant": change.significant}
    return data


def _outcome_data(outcome: Outcome) -> dict[str, Any]:
    return {
        "set": outcome.dataset,
        "id": outcome.query.id,
        "text": outcome.query.text,
        "category": outcome.query.category,
        "scores": asdict(outcome.scores),
        "relevant": dict(outcome.query.relevant),
        "hits": [asdict(hit) for hit in outcome.hits],
    }


def report_text(evaluation: Evaluation, worst: int, context: ContextScore | None = None) -> str:
    run = evaluation.run
    sets = _with_pooled(run)
    categories = {name: part for name, part in run.by_category().items() if part.answerable}
    sections = [
        _scores_table("Set", sets),
        _scores_table("Category", categories),
        _answers_table(run.by_dataset()),
        _abstention_table(sets),
        _context_table(context) if context else "",
        _ablation_text(evaluation),
        _worst_text(run.worst(worst)),
    ]
    return "\n\n".join(filter(None, sections))


def _with_pooled(run: Run) -> dict[str, Run]:
    sets = run.by_dataset()
    return sets | {_POOLED: run} if len(sets) > 1 else sets


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Names to the left and figures to the right. With no rows, nothing."""
    lines = [[one_line(name, 40), *cells] for name, *cells in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    text = ("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines)
    return "\n".join(map(str.rstrip, text)) if rows else ""


def _score_cells(scores: Scores | None) -> list[str]:
    return [f"{value:.3f}" for value in asdict(scores).values()] if scores else ["-"] * len(_MEASURES)


def _scores_table(heading: str, runs: Mapping[str, Run]) -> str:
    rows = []
    for name, run in runs.items():
        summary = run.summary()
        times = (f"{spent:.1f}" if spent else "-" for spent in (summary.median_ms, summary.p95_ms))
        rows.append([name, f"{summary.queries:,}", *_score_cells(summary.scores), *times])
    return _table([heading, "Queries", *_MEASURES, "Median ms", "p95 ms"], rows)


def _answers_table(runs: Mapping[str, Run]) -> str:
    rows = []
    for name, run in runs.items():
        if answers := run.summary().answers:
            rule = "all files in the top 5" if run.outcomes[0].query.asks_for == "files" else "an answer in the top 3"
            misled = f"{answers.obsolete_first} of {answers.with_obsolete}" if answers.with_obsolete else "-"
            rows.append([name, rule, f"{answers.right / answers.questions:.3f}", misled])
    return _table(["Set", "Right with", "Right", "Obsolete first"], rows)


def _abstention_table(runs: Mapping[str, Run]) -> str:
    def cells(counts: Abstention) -> Iterator[str]:
        return (f"{count:,}" for count in asdict(counts).values())

    summaries = {name: run.summary() for name, run in runs.items()}
    rows = [
        [name, *cells(summary.answerable), *cells(summary.unanswerable)]
        for name, summary in summaries.items()
        if summary.answerable.queries or summary.unanswerable.queries
    ]
    counts = ("no hits", "only weak")
    return _table(["Abstention", "Answerable", *counts, "Unanswerable", *counts], rows)


def _context_table(score: ContextScore) -> str:
    row = ["Lorebook", f"{score.readable:.1%}", f"{score.held:.1%}", f"{score.noise:.1%}", f"{score.tokens:,.0f}"]
    header = [f"Context of {score.budget:,} tokens", "Readable", "Held", "Noise", "Tokens"]
    legend = f"Of the {score.needed} memories that {score.tasks} tasks need, in a store of {score.memories}."
    return f"{_table(header, [row])}\n{legend}"


def _ablation_text(evaluation: Evaluation) -> str:
    if not (evaluation.ablations and evaluation.run.answerable):
        return ""
    names = [name for name, run in _with_pooled(evaluation.run).items() if run.answerable]
    legend = "Change is in nDCG, over the same queries. * marks an interval that excludes zero."
    return "\n\n".join([*(_ablation_table(evaluation, name) for name in names), legend])


def _ablation_table(evaluation: Evaluation, name: str) -> str:
    baseline, rows = _with_pooled(evaluation.run)[name], []
    for configuration, pooled in evaluation.ablations.items():
        run = _with_pooled(pooled)[name]
        summary = run.summary()
        scores = _score_cells(summary.scores)[:2]
        rows.append([configuration, *scores, *_change_cells(run.change_from(baseline)), f"{summary.median_ms:.1f}"])
    return _table([f"Ablation: {name}", *_MEASURES[:2], "Change", "95% interval", "Better/worse", "Median ms"], rows)


def _change_cells(change: Difference | None) -> list[str]:
    if change is None:
        return ["-"] * 3
    interval = "{:+.3f} to {:+.3f}".format(*change.interval) if change.interval else "too few queries"
    return [
        f"{'*' if change.significant else ''}{change.mean:+.3f}",
        interval,
        f"{change.better}/{change.worse}",
    ]


def _worst_text(outcomes: Sequence[Outcome]) -> str:
    lines = []
    for outcome in outcomes:
        query, hits = outcome.query, outcome.hits
        ranks = {hit.id: f"rank {rank}" for rank, hit in enumerate(hits, 1)}
        answers = sorted(query.relevant, key=lambda entry: -query.relevant[entry])
        wanted = ", ".join(f"{entry} ({ranks.get(entry, 'missed')})" for entry in answers)
        lines += [
            f"{outcome.scores.ndcg:.3f}  {one_line(f'{outcome.dataset} {query.id}: {query.text}', 100)}",
            f"       wanted  {one_line(wanted, 92)}",
            f"       first   {one_line(f'{hits[0].id} {hits[0].title}', 92) if hits else 'no hits'}",
        ]
    return "\n".join([f"Worst queries, by {_MEASURES[0]}", *lines]) if lines else ""


def write_runs(evaluation: Evaluation, folder: Path) -> list[Path]:
    """Write `SET.trec` for each set, and `SET.CONFIGURATION.trec` for each ablation."""
    files = {}
    for configuration, run in {"": evaluation.run, **evaluation.ablations}.items():
        suffix = f".{configuration}" if configuration else ""
        for name, part in run.by_dataset().items():
            files[folder / f"{name}{suffix}.trec"] = _run_text(part, f"lorebook{suffix}")
    try:
        for path, text in files.items():
            replace_text(path, text)
    except OSError as error:
        raise StoreError(f"cannot write run files in {folder} ({error.strerror}); name another folder") from error
    return list(files)


def _run_text(run: Run, tag: str) -> str:
    # TREC tools order by score and break ties by id, so only a score made from the rank keeps our order.
    return "".join(
        f"{_column(outcome.query.id)} Q0 {_column(hit.id)} {rank} {DEPTH + 1 - rank} {tag}\n"
        for outcome in run.outcomes
        for rank, hit in enumerate(outcome.hits, 1)
    )


def _column(text: str) -> str:
    return re.sub(r"\s", lambda space: quote(space[0]), text)
