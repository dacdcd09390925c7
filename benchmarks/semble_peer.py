"""semble on sets of questions about repositories, scored as `lorebook eval` scores Lorebook.

It needs an environment of its own, with this project, semble, and a tokenizers before 1.0, which semble's model needs.
"""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

import click
import numpy as np
from model2vec import StaticModel
from semble import ContentType, SembleIndex
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from lorebook.evals.clones import Clones
from lorebook.evals.dataset import Query, read_datasets
from lorebook.evals.report import report_text
from lorebook.evals.results import Evaluation, Found, Outcome, Run
from lorebook.evals.runner import distinct, label_at, options_for


@click.command()
@click.argument("clones", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sets", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--keywords-only", is_flag=True, help="Give its vectors no weight, where its model cannot be had.")
def main(clones: Path, sets: tuple[Path, ...], keywords_only: bool) -> None:
    outcomes = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SEMBLE_CACHE_LOCATION"] = scratch
        model = _blank_model(Path(scratch, "model")) if keywords_only else None
        for dataset in read_datasets(sets):
            content = [ContentType.CODE] if dataset.queries[0].asks_for == "files" else list(ContentType)
            for place, folder in Clones(Path.cwd(), clones, Path(scratch)).visit(q.place for q in dataset.queries):
                assert folder, f"no clone has {place}"
                index = SembleIndex.from_path(folder, content, model_path=model)
                for query in (query for query in dataset.queries if query.place == place):
                    start = time.perf_counter()
                    results = index.search(query.text, options_for(query)["limit"], 0.0 if keywords_only else None)
                    spent = (time.perf_counter() - start) * 1000
                    outcomes.append(
                        Outcome(dataset.name, query, distinct(_judged(r.chunk, query) for r in results), spent)
                    )
    print(report_text(Evaluation(Run(outcomes), {}, []), 0))


def _blank_model(folder: Path) -> str:
    """semble loads a model even if it is not to count."""
    tokenizer = Tokenizer(WordLevel({"[UNK]": 0, "[PAD]": 1}, "[UNK]"))
    StaticModel(np.ones((2, 8), np.float32), tokenizer).save_pretrained(folder)
    return str(folder)


def _judged(chunk: Any, query: Query) -> Found:
    place = chunk.file_path, (chunk.start_line, chunk.end_line)
    label = label_at(*place, query.relevant)
    name = label or (chunk.file_path if query.asks_for == "files" else chunk.location)
    return Found(name, "", False, not label and label_at(*place, query.obsolete) is not None)


main()
