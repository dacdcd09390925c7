"""One-shot commands and hooks, beside another release: on 10,000 records, and in real repositories."""

import json
import shutil
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks.releases import Release, releases
from benchmarks.stores import Bench, git
from benchmarks.timing import ratio, table
from lorebook import Lorebook

_RUNS = 5
_LATER = ("about", "hook file", "hook handover")
"""What the first release lacks."""


def run(bench: Bench) -> None:
    if not (records := bench.work / "records-10000").exists():
        bench.records(10_000)
    places = {"10,000 records": (_clone(bench, records), "src/m1.py")}
    for source in bench.repositories:
        places[source.name] = (clone := _clone(bench, source)), next(clone.glob("[Rr][Ee][Aa][Dd][Mm][Ee]*")).name
    for name, (folder, file) in places.items():
        header = ("What", "Lorebook", "The other release", "Ratio")
        table(f"Commands in {name}, median ms", header, _rows(releases(bench), folder, file, bench.queries))


def _clone(bench: Bench, source: Path) -> Path:
    """It is kept between runs, without the memories that they made. It starts with the source's vectors."""
    if not (folder := bench.work / "commands" / source.name).exists():
        git(bench.work, "clone", "-q", str(source), str(folder))
        with Lorebook(source) as lender, Lorebook(folder) as book:
            book.project.cache.mkdir(parents=True, exist_ok=True)
            for path in lender.project.cache.glob("*.vectors"):
                shutil.copy(path, book.project.cache)
    git(folder, "clean", "-qfd")
    return folder


def _rows(both: list[Release], folder: Path, file: str, queries: list[str]) -> Iterator[list[object]]:
    for release in both:
        release.index([folder])
    memory = json.loads(both[0].run(folder, [both[0].command, *_create("Releases are tagged", file)]))["id"]
    # Both get the same input, except to `create`: the second would only find that the memory exists.
    inputs = (_commands(query, file, memory) for query in cycle(queries))
    rounds = [[next(inputs) for _ in both] for _ in range(_RUNS + 1)]
    for name in rounds[0][0]:
        timed = both[:1] if name in _LATER else both
        # The releases take turns. The first round warms up.
        found = [
            [release.time(folder, *given[at * (name == "create")][name]) for at, release in enumerate(timed)]
            for given in rounds
        ][1:]
        ours, *theirs = map(median, zip(*found, strict=True))
        yield [f"`{name}`", ours, *([theirs[0], ratio(ours, theirs[0], 1)] if theirs else [None, None])]


def _commands(query: str, file: str, memory: str) -> dict[str, tuple[list[str], str]]:
    """Each with its arguments and its input."""
    return {
        "search": (["search", "--query", query], ""),
        "context": (["context", "--task", query], ""),
        "about": (["about", file], ""),
        "get": (["get", memory], ""),
        "list": (["list"], ""),
        "status": (["status"], ""),
        "hook session-start": (["hook", "session-start"], "{}"),
        "hook prompt": (["hook", "prompt"], json.dumps({"prompt": query})),
        "hook file": (["hook", "file"], json.dumps({"tool_input": {"file_path": file}})),
        "hook handover": (["hook", "handover"], "{}"),
        "create": (_create(query, file), ""),
    }


def _create(statement: str, file: str) -> list[str]:
    return ["create", "--type=note", f"--statement={statement}", f"--files={file}"]
