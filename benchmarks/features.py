"""Every other feature, through the library, the command line and MCP, at 1,000 and 10,000 records."""

import asyncio
import itertools
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.stores import Bench, git
from benchmarks.timing import LOREBOOK, Call, over_mcp, process_time, ratio, table, timed, times, tool_times
from lorebook import Lorebook

SIZES = (1000, 10_000)
_SERVER = [LOREBOOK, "serve", "--tools", "native", "--tools", "totem", "--tools", "agendum"]


@dataclass(frozen=True)
class Feature:
    """Each way in is given a new number on every run."""

    library: Callable[[Lorebook, int], object]
    command: Callable[[int], list[str]]
    tool: Callable[[int], Call] | None
    runs: int = 51


def _search(text: Callable[[int], str], **filters: str) -> Feature:
    options = [f"--{name}={value}" for name, value in filters.items()]
    return Feature(
        lambda book, n: book.search(text(n), **filters),
        lambda n: ["search", "--query", text(n), *options],
        lambda n: ("search", {"query": text(n), **filters}),
    )


def _features(bench: Bench, folder: Path) -> dict[str, Feature]:
    def query(n: int) -> str:
        return bench.queries[n % len(bench.queries)]

    def plan(n: int) -> str:
        path = bench.work / "plan.md"
        path.write_text("".join(f"## Task {i}: {query(i)}\n\n**Files:** src/m{i}.py\n\n" for i in range(1, 51)))
        return str(path)

    def empty_project(n: int) -> str:
        return tempfile.mkdtemp(dir=bench.work / "imports")

    def import_into(project: str) -> None:
        with Lorebook(project) as book:
            book.exchange.import_(exported)

    shutil.rmtree(bench.work / "imports", ignore_errors=True)
    (bench.work / "imports").mkdir()
    exported = bench.work / "export.json"
    with Lorebook(folder) as book:
        exported.write_text(json.dumps(book.exchange.export()))
    return {
        "search": _search(query),
        "search with filters": _search(query, tags="git", types="decision", since="2010-01-01"),
        "search, 200 words": _search(lambda n: " ".join(map(query, range(n, n + 25)))),
        "search, CJK": _search(lambda n: f"为什么我们选择了这个数据库作为主存储 {query(n).split()[-1]}"),
        "context": Feature(
            lambda book, n: book.context(query(n)),
            lambda n: ["context", "--task", query(n)],
            lambda n: ("context", {"task": query(n)}),
        ),
        "next": Feature(
            lambda book, n: book.packages.next(), lambda n: ["board", "next"], lambda n: ("next_task", {}), runs=15
        ),
        "next, only looking": Feature(
            lambda book, n: book.packages.next(peek=True),
            lambda n: ["board", "next", "--peek"],
            lambda n: ("next_task", {"peek": True}),
        ),
        "get": Feature(
            lambda book, n: book.get("item-002"),
            lambda n: ["get", "item-002"],
            lambda n: ("get", {"id": "item-002"}),
        ),
        "list": Feature(lambda book, n: book.memories.list(), lambda n: ["list"], lambda n: ("list", {})),
        "status": Feature(lambda book, n: book.tasks.status(), lambda n: ["status"], lambda n: ("status", {})),
        "create": Feature(
            lambda book, n: book.memories.create("note", f"Note {n}", query(n)),
            lambda n: ["create", "--type=note", f"--title=Note {n}", f"--statement={query(n)}"],
            lambda n: ("remember", {"type": "note", "title": f"Note {n}", "statement": query(n)}),
        ),
        "check": Feature(lambda book, n: book.check(), lambda n: ["check"], None, runs=3),
        "export": Feature(
            lambda book, n: book.exchange.export(), lambda n: ["export"], lambda n: ("memory_export_tool", {}), runs=3
        ),
        "import": Feature(
            lambda book, n: import_into(empty_project(n)),
            lambda n: ["import", str(exported), "--project", empty_project(n)],
            lambda n: ("memory_import_tool", {"data": json.loads(exported.read_text()), "project": empty_project(n)}),
            runs=1,
        ),
        "consolidate": Feature(
            lambda book, n: book.upkeep.consolidate(), lambda n: ["consolidate"], lambda n: ("pm_consolidate", {}), 3
        ),
        "ingest 50 tasks": Feature(
            lambda book, n: book.tasks.ingest(plan(n), f"b{n}"),
            lambda n: ["board", "ingest", plan(n), "--board", f"b{n}"],
            lambda n: ("ingest_plan", {"path": plan(n), "board": f"b{n}"}),
            runs=3,
        ),
    }


def run(bench: Bench) -> None:
    measured = [_measure(bench, bench.records(count)) for count in SIZES]
    header = ["Feature", *(f"{way}, {count:,}" for count in SIZES for way in ("Library", "CLI", "MCP"))]
    table("Features, median ms", header, ([name, *(t for m in measured for t in m[name])] for name in measured[0]))
    for name in ("context", "next", "next, only looking"):
        ratios = (ratio(found[name][0], found["search"][0], 3) for found in measured)
        print(f"\n`{name}` ÷ a search, in the library: {' and '.join(ratios)}")


def _measure(bench: Bench, folder: Path) -> dict[str, list[Any]]:
    numbers, found = itertools.count(), {}
    for name, feature in _features(bench, folder).items():
        with Lorebook(folder) as book:
            book.index()
            bench.warm(book)
            library = median(times(partial(feature.library, book), itertools.islice(numbers, feature.runs)))
        commands = ([LOREBOOK, *feature.command(n)] for n in itertools.islice(numbers, min(feature.runs, 5)))
        found[name] = [library, process_time(folder, commands, ok=(0, 1) if name == "check" else (0,)), None]
        if feature.tool:
            calls = map(feature.tool, itertools.islice(numbers, feature.runs))
            warming = [("search", {"query": query}) for query in bench.other_queries[:100]]
            warmed = itertools.chain(warming, calls)
            found[name][2] = median(over_mcp(folder, _SERVER, partial(tool_times, calls=warmed))[len(warming) :])
    return found | {"search after a checkout of 1,000 changed records": _checkout(folder)}


def _checkout(folder: Path) -> list[float]:
    """The records differ in a tag, so this times their reading and not the model."""
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Before")
    git(folder, "checkout", "-qb", "other")
    for path in sorted(folder.glob(".lorebook/**/*.md"))[:1000]:
        path.write_text(path.read_text("utf-8").replace("\ntitle:", "\ntopics: [edited]\ntitle:", 1), "utf-8")
    git(folder, "commit", "-qam", "Edit")

    async def served(client: Any) -> float:
        await tool_times(client, [("search", {"query": "warm up"})])
        git(folder, "checkout", "-q", "-")
        await asyncio.sleep(1)
        return (await tool_times(client, [("search", {"query": "edited"})]))[0]

    with Lorebook(folder) as book:
        book.index()
        book.search("warm up")
        git(folder, "checkout", "-q", "-")
        time.sleep(1)
        library = timed(lambda: book.search("edited"))
    git(folder, "checkout", "-q", "-")
    return [library, process_time(folder, [[LOREBOOK, "search", "edited"]]), over_mcp(folder, _SERVER, served)]
