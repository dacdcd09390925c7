"""The benchmark's command."""

import compileall
import os
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import click

import lorebook
from benchmarks.stores import Bench

PARTS = ("relevance", "abstention", "search", "commands", "processes", "indexing", "features", "projects")


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--work", type=click.Path(path_type=Path), default=".bench", help="Keeps stores and vectors between runs."
)
@click.option("--only", type=click.Choice(PARTS), multiple=True, help="Run only these parts.")
@click.option(
    "--repository",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    multiple=True,
    help="Also time the features in a clone of this git repository.",
)
@click.option(
    "--beside",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The Python of another release, whose commands and `--all` are timed too.",
)
def main(data: Path, work: Path, only: tuple[str, ...], repository: tuple[Path, ...], beside: Path | None) -> None:
    """Measure both products on the BEIR-layout folders in DATA. The one named `pile` is used for speed."""
    bench = Bench(data.resolve(), work.resolve(), repository, beside and beside.absolute())
    bench.use_own_folders()
    compileall.compile_dir(Path(lorebook.__file__).parent, quiet=1)  # As an install would.
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, LanceDB {version('lancedb')}")
    for part in only or PARTS:
        import_module(f"benchmarks.{part}").run(bench)


main()
