"""The first day in a real repository, and what a pause, an edit, a commit and a branch switch then cost a search.

Embedding a large repository takes minutes, so after the second search its other entries get random vectors.
"""

import compileall
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count, cycle
from pathlib import Path
from statistics import median

import click
import numpy as np

import lorebook
from benchmarks.stores import git
from benchmarks.timing import LOREBOOK, process_time, ratio, table, timed
from lorebook import Lorebook
from lorebook.embedding import DEFAULT_MODEL
from lorebook.embedding.embedder import Embedder, Embedding
from lorebook.embedding.models import model_folder
from lorebook.index.vector_sync import fill_vectors
from lorebook.store.project import Folders
from lorebook.text.file_rules import is_source_path

_QUESTIONS = (
    "how is the configuration loaded",
    "where are deprecation warnings raised",
    "what happens when an import fails",
    "how do I write a new test",
    "why are results cached",
)
_MIDDLE_SIZED = 25_000  # The first search has a target up to some 7,000 sections and definitions, with their log.
_ROUNDS = 5
_SWITCHES = (1, 10, 100)


class _RandomVectors:
    """Gives vectors of the size that a model gives."""

    def __init__(self, model: Embedder) -> None:
        self.profile, self.knows = model.profile, model.knows
        self._chance = np.random.default_rng(0)
        self._rows = self._chance.standard_normal((20_000, len(model.embed("a").vector)), np.float32)

    def embed(self, text: str, *, query: bool = False) -> Embedding:
        chosen = self._rows[self._chance.integers(len(self._rows), size=len(text) // 9 + 2)]
        return Embedding(chosen[0] / np.linalg.norm(chosen[0]), chosen)


@dataclass
class _Clone:
    folder: Path
    start: str
    """The commit that it is measured at."""
    _questions: "cycle[str]" = field(default_factory=lambda: cycle(_QUESTIONS))
    _edits: "count[int]" = field(default_factory=count)

    @classmethod
    def of(cls, original: Path, folder: Path) -> "_Clone":
        if not folder.exists():
            git(original, "clone", "-q", ".", str(folder))
        clone = cls(folder, git(original, "rev-parse", "HEAD").strip())
        clone.switch(0)
        return clone

    def sources(self) -> list[Path]:
        """Smallest first."""
        paths = [self.folder / name for name in git(self.folder, "ls-files", "-z").split("\0") if is_source_path(name)]
        return sorted(paths, key=lambda path: path.stat().st_size)

    def search(self, book: Lorebook | None = None) -> float:
        """In the library, or else as a process."""
        question = next(self._questions)
        if book:
            return timed(lambda: book.search(question))
        return process_time(self.folder, [(LOREBOOK, "search", question)], ok=(0, 1))

    def after(self, change: Callable[[], object], book: Lorebook | None = None) -> float:
        found = []
        for _ in range(_ROUNDS):
            change()
            time.sleep(1 if book else 0.05)
            found.append(self.search(book))
        return median(found)

    def edit(self) -> None:
        """Add a line to the source file of median size."""
        sources = self.sources()
        with sources[len(sources) // 2].open("a") as file:
            file.write(f"\nedited = {next(self._edits)}\n")

    def commit(self) -> None:
        git(self.folder, "commit", "--allow-empty", "-qm", f"Note change {next(self._edits)}")

    def switch(self, back: int) -> int:
        """Returns how many files differ from those at the start."""
        git(self.folder, "checkout", "-qf", "--detach", f"{self.start}~{back}")
        return len(git(self.folder, "diff", "--name-only", self.start).splitlines())


@dataclass
class _Report:
    semble: str | None
    day_one: list[list[object]] = field(default_factory=list)
    growth: list[list[object]] = field(default_factory=list)
    changes: list[list[object]] = field(default_factory=list)
    switches: list[list[object]] = field(default_factory=list)

    def measure(self, clone: _Clone) -> None:
        name, first, second = clone.folder.name, clone.search(), clone.search()
        with Lorebook(clone.folder) as book:
            with book.views.open() as view:
                fill_vectors(view.index, _RandomVectors(view.model()), wait=True)
                entries, units = view.index.size(), view.index.versions(records=False)
            size = sum(path.stat().st_size for unit in units if (path := clone.folder / unit).is_file()) / 1e6
            warm = median(clone.search() for _ in range(_ROUNDS))
            slower = ratio(first, warm, 12) if entries <= _MIDDLE_SIZED else f"{first / warm:.2f}"
            self.day_one.append([name, entries, warm, first, slower, second, ratio(second, warm, 2)])
            self.growth.append([name, size, first, first / size, *self._peer(clone, first)])
            in_library = median(clone.search(book) for _ in range(6 * _ROUNDS))
            for how, base, opened in (("library", in_library, book), ("process", warm, None)):
                paused = clone.after(lambda: None, opened) if opened else base
                edited, committed = clone.after(clone.edit, opened), clone.after(clone.commit, opened)
                self.changes.append([name, how, base, paused, edited, ratio(edited, base, 1.5), committed])
        for back in _SWITCHES:
            clone.switch(0)
            clone.search()
            files, spent = clone.switch(back), clone.search()
            self.switches.append([name, back, files, spent, (spent - warm) / max(files, 1), f"{spent / first:.2f}"])

    def _peer(self, clone: _Clone, ours: float) -> list[object]:
        if not self.semble:
            return [None, None]
        theirs = process_time(clone.folder, [(self.semble, "search", _QUESTIONS[0], ".", "--content", "all")])
        return [theirs, ratio(ours, theirs, 2)]

    def print(self) -> None:
        header = ("Repository", "Entries", "Warm", "First", "÷ warm", "Second", "÷ warm")
        table("Day one: `lorebook search` as a process, ms", header, self.day_one)
        header = ("Repository", "MB of files", "Lorebook", "For each MB (should not grow)", "semble", "Ratio")
        table("Cold index and first answer, ms", header, self.growth)
        header = ("Repository", "As", "Warm", "After a pause", "After an edit", "÷ warm", "After a commit")
        table("A search after a change, ms", header, self.changes)
        header = ("Repository", "Commits back", "Files changed", "Search", "Extra for each file", "÷ first search")
        table("A search after a branch switch, as a process, ms", header, self.switches)


@click.command()
@click.argument("clones", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--work", type=click.Path(path_type=Path), default=".bench/repositories", help="Keeps copies of them.")
@click.option("--semble", help="semble's command, from an environment of its own.")
def main(clones: Path, names: tuple[str, ...], work: Path, semble: str | None) -> None:
    """Measure in copies of the clones with these NAMES in the folder CLONES: by default flask, pytest and sympy."""
    work, report = work.resolve(), _Report(semble)
    os.environ.setdefault("LOREBOOK_MODEL_PATH", str(model_folder(DEFAULT_MODEL, Folders.default().models)))
    os.environ.update(LOREBOOK_HOME=str(work / "run/home"), LOREBOOK_CACHE=str(work / "run/cache"))
    os.environ.update(SEMBLE_CACHE_LOCATION=str(work / "run/semble"))
    shutil.rmtree(work / "run", ignore_errors=True)
    compileall.compile_dir(Path(lorebook.__file__).parent, quiet=1)  # As an install would.
    for name in names or ("flask", "pytest", "sympy"):
        report.measure(_Clone.of(clones / name, work / name))
    report.print()


if __name__ == "__main__":
    main()
