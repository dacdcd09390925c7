"""`eval`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from lorebook.cli.common import chosen, emit, names_option, progress_bars, shared_options, warn
from lorebook.text.display import counted

if TYPE_CHECKING:
    from lorebook.evals import Evaluation


@click.command("eval")
@click.argument("folders", nargs=-1, type=click.Path(), metavar="[DIR]...")
@click.option("--ablate", is_flag=True, help="Also run without each stage, and compare on the same queries.")
@names_option("--off", help="Stages to switch off throughout.")
@click.option("--model", metavar="NAME", help="Embed with this fastembed model.")
@click.option("--worst", type=click.IntRange(0), default=5, metavar="N", help="List the N worst queries. Default: 5.")
@click.option(
    "--runs", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Write TREC run files here."
)
@click.option("--fail-under", type=click.FloatRange(0, 1), metavar="NDCG", help="Fail if pooled nDCG@10 is lower.")
@shared_options
def eval_command(
    folders: tuple[str, ...],
    ablate: bool,
    off: list[str] | None,
    model: str | None,
    worst: int,
    runs: Path | None,
    fail_under: float | None,
) -> None:
    """Measure how well search answers labelled questions.

    Each DIR is in BEIR layout: corpus.jsonl, queries.jsonl and qrels/test.tsv. One without a corpus, such as
    .lorebook/evals, is run against your project. With no DIR, the fixtures that ship with Lorebook are run,
    and contexts are scored as well.
    """
    from lorebook.evals import Setup, evaluate
    from lorebook.evals.context import score_context
    from lorebook.evals.report import report_data, report_text, write_runs

    setup = Setup(chosen("project"), bool(chosen("home")), off, model)
    with progress_bars() as progress:
        evaluation = evaluate(folders, setup, ablate=ablate, progress=progress)
    context = None if folders else score_context(setup)
    warn(evaluation.warnings)
    emit(lambda: report_data(evaluation, worst, context), lambda: report_text(evaluation, worst, context))
    if runs:
        warn([f"Wrote {counted(len(write_runs(evaluation, runs)), 'run file')} in {runs}."])
    if fail_under is not None:
        _require(evaluation, fail_under)


def _require(evaluation: Evaluation, floor: float) -> None:
    if (scores := evaluation.run.summary().scores) is None:
        raise click.ClickException("--fail-under needs queries with answers in qrels/test.tsv")
    if not scores.ndcg >= floor:  # Also for a floor of nan.
        raise click.ClickException(f"nDCG@10 is {scores.ndcg:.4f}, under {floor}")
