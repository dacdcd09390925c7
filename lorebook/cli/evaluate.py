"""`eval` and `fit`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lorebook.cli.common import chosen, emit, names_option, progress_bars, shared_options, warn
from lorebook.store.files import replace_text
from lorebook.text.display import counted

if TYPE_CHECKING:
    from lorebook.evals import Evaluation

_repositories_option = click.option(
    "--repositories", type=click.Path(exists=True, file_okay=False), metavar="DIR", help="A folder of clones to ask."
)


@click.command("eval")
@click.argument("folders", nargs=-1, type=click.Path(), metavar="[SET]...")
@_repositories_option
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
    repositories: str | None,
    ablate: bool,
    off: list[str] | None,
    model: str | None,
    worst: int,
    runs: Path | None,
    fail_under: float | None,
) -> None:
    """Measure how well search answers labelled questions.

    A SET is a JSONL file of questions about a repository, or a folder in BEIR layout. A folder without a corpus,
    such as .lorebook/evals, is run against your project. With no SET, the fixtures that ship with Lorebook are run,
    and contexts are scored as well. A JSONL file of aged memories measures how well the current truth is served.
    """
    from lorebook.evals import Setup, evaluate
    from lorebook.evals.aged import is_aged, score_aged
    from lorebook.evals.context import score_context
    from lorebook.evals.report import report_data, report_text, write_runs

    setup = Setup(chosen("project"), bool(chosen("home")), off, model, repositories)
    if any(is_aged(Path(name)) for name in folders):
        if len(folders) > 1 or ablate or runs or fail_under is not None:
            raise click.UsageError("a file of aged memories is run alone, and takes only --off and --model")
        score = score_aged(Path(folders[0]), setup)
        emit(score.to_json, score.text)
        return
    with progress_bars() as progress:
        evaluation = evaluate(folders, setup, ablate=ablate, progress=progress)
    context = None if folders else score_context(setup)
    warn(evaluation.warnings)
    emit(lambda: report_data(evaluation, worst, context), lambda: report_text(evaluation, worst, context))
    if runs:
        warn([f"Wrote {counted(len(write_runs(evaluation, runs)), 'run file')} in {runs}."])
    if fail_under is not None:
        _require(evaluation, fail_under)


@click.command("fit")
@click.argument("folders", nargs=-1, required=True, type=click.Path(), metavar="SET...")
@_repositories_option
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Write the weights.")
@click.option("--ablate", is_flag=True, help="Also fit without each kind of edge in the graph, and compare.")
@shared_options
def fit_command(folders: tuple[str, ...], repositories: str | None, output: Path | None, ablate: bool) -> None:
    """Fit the ranker to labelled sets.

    Each SET is as for `lorebook eval`. The report scores each query under weights that were fitted without its
    repository or set. The file has the weights fitted to all, in the format of lorebook/retrieval/weights.json.
    """
    from lorebook.evals import Setup
    from lorebook.evals.report import report_data, report_text
    from lorebook.evals.training import train

    with progress_bars() as progress:
        fitted = train(folders, Setup(chosen("project"), repositories=repositories), ablate=ablate, progress=progress)
    warn(fitted.held_out.warnings)
    emit(lambda: report_data(fitted.held_out, 0), lambda: report_text(fitted.held_out, 0))
    if output:
        replace_text(output, json.dumps(fitted.weights, indent=1, sort_keys=True) + "\n")


def _require(evaluation: Evaluation, floor: float) -> None:
    if (scores := evaluation.run.summary().scores) is None:
        raise click.ClickException("--fail-under needs queries with answers in qrels/test.tsv")
    if not scores.ndcg >= floor:  # Also for a floor of nan.
        raise click.ClickException(f"nDCG@10 is {scores.ndcg:.4f}, under {floor}")
