"""Writing runs in TREC's format, for trec_eval, ir-measures or ranx."""

import re
from pathlib import Path
from urllib.parse import quote

from lorebook.errors import StoreError
from lorebook.evals.metrics import DEPTH
from lorebook.evals.results import Evaluation, Run
from lorebook.store.files import replace_text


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
