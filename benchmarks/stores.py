"""The projects that are timed: the first rows of `pile` as a source, and the same rows as record files."""

import json
import os
import shutil
import subprocess
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from lorebook import Lorebook
from lorebook.evals.dataset import Dataset, read_dataset
from lorebook.model.record import Evidence
from lorebook.model.record_data import from_data
from lorebook.sources.corpus import read_jsonl

Row = dict[str, Any]
_TYPES = ("decision", "gotcha", "note", "pattern")
_CODE_FILES = 100


def git(folder: Path, *arguments: str) -> str:
    identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org", "-c", "gc.auto=0")
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit_all(folder: Path) -> None:
    """Make a folder a repository with one commit."""
    for command in (("init", "-q", "-b", "main"), ("add", "-A"), ("commit", "-qm", "Start")):
        git(folder, *command)


def read_through(folder: Path) -> None:
    """Bring a folder's files into the system's page cache."""
    for path in filter(Path.is_file, folder.rglob("*")):
        # In another process: closing a file in this one would drop SQLite's locks on it.
        subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)


@dataclass
class Bench:
    data: Path
    work: Path
    repositories: Sequence[Path] = ()
    beside: Path | None = None
    """The Python of another release."""

    def use_own_folders(self) -> None:
        """Keep this process and its children out of the user's store and cache."""
        os.environ.update(LOREBOOK_HOME=str(self.work / "home"), LOREBOOK_CACHE=str(self.work / "cache"))
        os.environ.setdefault("LANCEDB_LOG", "error")

    @cached_property
    def labelled(self) -> list[Dataset]:
        return [read_dataset(path.parents[1]) for path in sorted(self.data.glob("*/qrels/test.tsv"))]

    @cached_property
    def queries(self) -> list[str]:
        return [query.text for query in read_dataset(self.data / "pile").queries]

    @cached_property
    def foreign_queries(self) -> list[str]:
        """The titles of bug reports from a project that is not in `pile`."""
        corpus = read_dataset(self.data / "bugs-hadoop").corpus
        assert corpus
        return [row["title"] for _, row in islice(read_jsonl(corpus), 0, 2500, 5)]

    @cached_property
    def other_queries(self) -> list[str]:
        """For warming up, so that no timed query has been asked before."""
        return [row["title"] for row in self.pile(300)]

    def warm(self, book: Lorebook) -> None:
        read_through(book.project.cache)
        for query in self.other_queries:
            book.search(query)

    def pile(self, count: int) -> list[Row]:
        corpus = read_dataset(self.data / "pile").corpus
        assert corpus
        return [row for _, row in islice(read_jsonl(corpus), count)]

    def rows(self, count: int) -> Path:
        """A project whose one source is that many rows, all with vectors."""
        corpus = self.work / f"rows-{count}/corpus.jsonl"
        if not corpus.exists():
            corpus.parent.mkdir(parents=True, exist_ok=True)
            corpus.write_text("".join(f"{json.dumps(row)}\n" for row in self.pile(count)))
        with Lorebook(corpus.parent) as book:
            book.index(corpus)
        return corpus.parent

    def records(self, count: int) -> Path:
        """A fresh clone, free to be changed, of a repository with that many records."""
        original, clone = self.work / f"records-{count}", self.work / f"clone-{count}"
        if not original.exists():
            self.repository(original, self.pile(count), vectors_from=self.rows(max(count, 1000)))
        shutil.rmtree(clone, ignore_errors=True)
        git(self.work, "clone", "-q", str(original), str(clone))
        _index(clone, vectors_from=original)
        return clone

    def repository(self, folder: Path, rows: Sequence[Row], vectors_from: Path) -> None:
        """One record in ten is a task, and one in ten a memory that cites code."""
        (folder / "src").mkdir(parents=True)
        git(folder, "init", "-q", "-b", "main")
        for file in range(_CODE_FILES):
            (folder / f"src/m{file}.py").write_text("".join(f"value_{file}_{n} = {n}\n" for n in range(200)))
        with Lorebook(folder) as book, book.views.open() as view, view.change() as change:
            cited = iter(view.tree.capture(_evidence(n) for n in range(len(rows) // 10 + 1)))
            for number, row in enumerate(rows):
                record = from_data(record_of(number, row))
                change.add(replace(record, evidence=(next(cited),)) if number % 10 == 5 else record)
        git(folder, "add", "-A")
        git(folder, "commit", "-qm", "Add records")
        _index(folder, vectors_from)


def _evidence(number: int) -> Evidence:
    start = number // _CODE_FILES * 10 + 1
    return Evidence(f"src/m{number % _CODE_FILES}.py", start, start + 5)


def record_of(number: int, row: Row) -> Row:
    about = row["metadata"]
    task = {"kind": "task", "handle": f"item-{number // 10 + 1:03}", "status": "done" if number % 20 else "pending"}
    return {
        "id": str(uuid.uuid5(uuid.NAMESPACE_URL, row["_id"])),
        "title": row["title"][:500].strip() or row["_id"],
        "statement": row["text"],
        "tags": about.get("tags"),
        "created": about.get("created_at"),
        **(task if number % 10 == 0 else {"type": _TYPES[number % len(_TYPES)]}),
    }


def _index(folder: Path, vectors_from: Path) -> None:
    """Index a project afresh, with another's vectors so that the same text is not embedded again."""
    with Lorebook(vectors_from) as donor, Lorebook(folder) as book:
        shutil.rmtree(book.project.cache, ignore_errors=True)
        book.project.cache.mkdir(parents=True)
        for path in donor.project.cache.glob("*.vectors"):
            shutil.copy(path, book.project.cache)
        book.index()
