"""Every other feature, through the library, the command line and MCP: on 1,000 and 10,000 records, and on real code."""

import asyncio
import itertools
import json
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.stores import Bench, git
from benchmarks.timing import LOREBOOK, Call, over_mcp, process_time, ratio, table, timed, times, tool_times
from lorebook import Lorebook, examine
from lorebook.model.filter import Filter
from lorebook.store.git import run_git
from lorebook.text.file_rules import is_source_path

SIZES = (1000, 10_000)
_SERVER = [LOREBOOK, "serve", "--tools", "native", "--tools", "totem", "--tools", "agendum"]
_WAYS = ("Library", "CLI", "MCP")
_PROCESSES = 3
_MEMORIES, _TASKS = 200, 60
"""How many are added to a real repository."""


@dataclass(frozen=True)
class Feature:
    """On every run, `given` makes an input of a new number. That is not timed."""

    given: Callable[[int], Any]
    library: Callable[[Any], object]
    command: Callable[[Any], list[str]] | None = None
    tool: Callable[[Any], Call] | None = None
    runs: int = 21


@dataclass(frozen=True)
class Sample:
    """A project that is free to be changed, with things to ask about it."""

    folder: Path
    queries: list[str]
    files: list[str]

    def query(self, number: int) -> str:
        return self.queries[number % len(self.queries)]

    def file(self, number: int) -> str:
        return self.files[number % len(self.files)]


def run(bench: Bench) -> None:
    samples = {
        f"{count:,}": Sample(bench.records(count), bench.queries, [f"src/m{n}.py" for n in range(100)])
        for count in SIZES
    }
    measured = {name: _measure(bench, sample) | _checkout(sample.folder) for name, sample in samples.items()}
    _report("Features, median ms", measured)
    if bench.repositories:
        measured = {path.name: _measure(bench, _real(bench, path)) for path in bench.repositories}
        _report(f"Features in real repositories with {_MEMORIES} memories and {_TASKS} tasks, median ms", measured)


def _report(title: str, measured: dict[str, dict[str, list[Any]]]) -> None:
    header, columns = [f"{way}, {name}" for name in measured for way in _WAYS], list(measured.values())
    table(title, ["Feature", *header], ([name, *(t for found in columns for t in found[name])] for name in columns[0]))
    for name in ("context", "next", "next, only looking"):
        ratios = (ratio(found[name][0], found["search"][0], 3) for found in columns)
        print(f"\n`{name}` ÷ a search, in the library: {' and '.join(ratios)}")


def _measure(bench: Bench, sample: Sample) -> dict[str, list[Any]]:
    """One way after another, so that the server starts once, and is gone while the others are timed."""
    numbers = itertools.count()

    def inputs(feature: Feature, most: int = 100) -> Iterator[Any]:
        return map(feature.given, itertools.islice(numbers, min(feature.runs, most)))

    def as_process(feature: Feature) -> float | None:
        if not (command := feature.command):
            return None
        commands = ([LOREBOOK, *command(given)] for given in inputs(feature, _PROCESSES))
        return process_time(sample.folder, commands, ok=(0, 1) if command in (_check, _doctor) else (0,))

    async def served(client: Any) -> dict[str, float]:
        await tool_times(client, [("search", {"query": query}) for query in bench.other_queries[:100]])
        return {n: median(await tool_times(client, map(f.tool, inputs(f)))) for n, f in features.items() if f.tool}

    with Lorebook(sample.folder) as book:
        features = _reading(book, sample) | _writing(book, sample, bench.work) | _upkeep(book, bench.work)
        bench.warm(book)
        library = {name: median(times(feature.library, inputs(feature))) for name, feature in features.items()}
        book.index()
        processes = {name: as_process(feature) for name, feature in features.items()}
        book.index()
        tools = over_mcp(sample.folder, _SERVER, served)
    return {name: [library[name], processes[name], tools.get(name)] for name in features}


def _reading(book: Lorebook, sample: Sample) -> dict[str, Feature]:
    def search(text: Callable[[int], str], **filters: Any) -> Feature:
        options = [f"--{name}={value}" for name, value in filters.items()]
        return Feature(
            text,
            partial(book.search, **filters),
            lambda query: ["search", "--query", query, *options],
            lambda query: ("search", {"query": query, **filters}),
        )

    def about(name: Callable[[int], str]) -> Feature:
        return Feature(name, book.about, lambda name: ["about", name], lambda name: ("get", {"id": name}), runs=9)

    query, memory = sample.query, _memories(book)
    return {
        "search": search(query),
        "search with filters": search(query, tags="git", types="decision", since="2010-01-01"),
        "search, 200 words": search(lambda n: " ".join(map(query, range(n, n + 25)))),
        "search, CJK": search(lambda n: f"为什么我们选择了这个数据库作为主存储 {query(n).split()[-1]}"),
        "context": Feature(query, book.context, lambda q: ["context", "--task", q], lambda q: ("context", {"task": q})),
        "about a file": about(sample.file),
        "about lines": about(lambda n: f"{sample.file(n)}:10-40"),
        "get": Feature(memory, book.get, lambda key: ["get", key], lambda key: ("get", {"id": key})),
        "list": Feature(int, lambda _: book.memories.list(), lambda _: ["list"], lambda _: ("list", {})),
        "status": Feature(int, lambda _: book.tasks.status(), lambda _: ["status"], lambda _: ("status", {})),
        "topics": Feature(int, lambda _: book.topics(), lambda _: ["topics"], runs=3),
        "inspector: pulse": Feature(int, lambda _: book.inspection.pulse()),
        "inspector: record": Feature(memory, book.inspection.record),
        "inspector: board": Feature(int, lambda _: book.inspection.board(), runs=3),
        "inspector: activity": Feature(int, lambda _: book.inspection.activity()),
    }


def _writing(book: Lorebook, sample: Sample, work: Path) -> dict[str, Feature]:
    def plan(number: int) -> tuple[str, str]:
        path, tasks = work / "plan.md", range(1, 51)
        path.write_text("".join(f"## Task {n}: {sample.query(n)}\n\n**Files:** {sample.file(n)}\n\n" for n in tasks))
        return str(path), f"b{number}"

    def worked_on(number: int) -> tuple[str, str]:
        """A claimed task for which a commit has been made, and what it taught."""
        with (sample.folder / sample.file(number)).open("a") as file:
            file.write(f"\nadded_{number} = {number}\n")
        git(sample.folder, "commit", "-qm", f"Change {number}", "--", sample.file(number))
        return book.tasks.list(statuses="in_progress")[-1].id, sample.query(number)

    memory = _memories(book)
    return {
        "next, only looking": Feature(
            int,
            lambda _: book.packages.next(peek=True),
            lambda _: ["board", "next", "--peek"],
            lambda _: ("next_task", {"peek": True}),
        ),
        "next": Feature(
            int, lambda _: book.packages.next(), lambda _: ["board", "next"], lambda _: ("next_task", {}), 9
        ),
        "done": Feature(
            worked_on,
            lambda it: book.tasks.finish(it[0], decisions=it[1]),
            lambda it: ["board", "done", it[0], f"--decision={it[1]}"],
            lambda it: ("finish_task", {"id": it[0], "decisions": [it[1]]}),
            runs=9,
        ),
        "create": Feature(
            lambda n: {"type": "note", "title": f"Note {n}", "statement": sample.query(n)},
            lambda fields: book.memories.create(**fields),
            lambda fields: ["create", *(f"--{name}={value}" for name, value in fields.items())],
            lambda fields: ("remember", fields),
        ),
        "update": Feature(
            lambda n: (memory(n), sample.query(n)),
            lambda it: book.update(it[0], details=it[1]),
            lambda it: ["update", it[0], f"--details={it[1]}"],
            lambda it: ("update", {"id": it[0], "details": it[1]}),
        ),
        "ingest 50 tasks": Feature(
            plan,
            lambda it: book.tasks.ingest(*it),
            lambda it: ["board", "ingest", it[0], "--board", it[1]],
            lambda it: ("ingest_plan", {"path": it[0], "board": it[1]}),
            runs=3,
        ),
    }


def _upkeep(book: Lorebook, work: Path) -> dict[str, Feature]:
    """Each of these goes through the whole store. Consolidating is last, since it leaves a new index behind."""

    def empty_project(_: int) -> str:
        return tempfile.mkdtemp(dir=work / "imports")

    def import_into(project: str) -> None:
        with Lorebook(project) as other:
            other.exchange.import_(exported)

    shutil.rmtree(work / "imports", ignore_errors=True)
    (work / "imports").mkdir()
    exported, data = work / "export.json", book.exchange.export()
    exported.write_text(json.dumps(data))
    once = partial(Feature, int, runs=1)
    return {
        "check": Feature(int, lambda _: book.check(), _check, runs=3),
        "review": once(lambda _: book.review.queue(), lambda _: ["review"], lambda _: ("review", {})),
        "doctor": once(lambda _: examine(book), _doctor),
        "export": once(lambda _: book.exchange.export(), lambda _: ["export"], lambda _: ("memory_export_tool", {})),
        "import": Feature(
            empty_project,
            import_into,
            lambda project: ["import", str(exported), "--project", project],
            lambda project: ("memory_import_tool", {"data": data, "project": project}),
            runs=1,
        ),
        "consolidate": once(
            lambda _: book.upkeep.consolidate(), lambda _: ["consolidate"], lambda _: ("pm_consolidate", {})
        ),
    }


def _check(_: object) -> list[str]:
    return ["check"]


def _doctor(_: object) -> list[str]:
    return ["doctor"]


def _memories(book: Lorebook) -> Callable[[int], str]:
    """Gives the id of a memory for each number."""
    ids = [row.id for row in book.views.index.summaries(Filter(kinds=["memory"]), "oldest", _MEMORIES)]
    return lambda number: ids[number % len(ids)]


def _real(bench: Bench, repository: Path) -> Sample:
    """A clone with memories and tasks that are made of its latest commits. Its vectors are kept for the next run."""
    folder = bench.work / f"real-{repository.name}"
    shutil.rmtree(folder, ignore_errors=True)
    git(bench.work, "clone", "-q", str(repository), str(folder))
    subjects = run_git(folder, "log", "--no-merges", "-1000", "--format=%s").splitlines()
    changed = Counter(run_git(folder, "log", "-1000", "--format=", "--name-only").splitlines())
    code = (folder / name for name, _ in changed.most_common() if is_source_path(name))
    long = (path for path in code if path.is_file() and path.read_bytes().count(b"\n") >= 100)
    sample = Sample(folder, subjects, [path.relative_to(folder).as_posix() for path in itertools.islice(long, 40)])
    with Lorebook(folder) as book:
        book.index()
        for n in range(_MEMORIES):
            cited = f"{sample.file(n)}:{n % 80 + 1}-{n % 80 + 20}"
            book.remember("note", sample.query(-1 - n), evidence=[cited] * (n % 2))
        for n in range(_TASKS):
            book.tasks.add(sample.query(-1 - _MEMORIES - n), files=[sample.file(n)] * (n % 2))
        git(folder, "add", "-A")
        git(folder, "commit", "-qm", "Add records")
        book.index()
    return sample


def _checkout(folder: Path) -> dict[str, list[Any]]:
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
    found = [library, process_time(folder, [[LOREBOOK, "search", "edited"]]), over_mcp(folder, _SERVER, served)]
    return {"search after a checkout of 1,000 changed records": found}
