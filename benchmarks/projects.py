"""`--all` over 100 repositories of 500 records."""

import json
import os
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from benchmarks.releases import Release, releases
from benchmarks.stores import Bench
from benchmarks.timing import over_mcp, ratio, table, tool_times

_REPOSITORIES, _RECORDS, _RUNS = 100, 500, 5
_PAUSE = 1.0  # Before each call, so that no look at the files is still trusted.
_TARGETS = {("search", "library"): 0.2, ("search", "MCP"): 0.2}
_IN_LIBRARY = """
import json, sys, time
from lorebook import Lorebook

command, pause, queries = json.load(sys.stdin)
found = []
with Lorebook() as book:
    for query in queries:
        time.sleep(pause)
        start = time.perf_counter()
        book.all_projects.search(query) if command == "search" else book.all_projects.status()
        found.append(1000 * (time.perf_counter() - start))
print(json.dumps(found))
"""


def run(bench: Bench) -> None:
    donor, rows = bench.rows(1000), bench.pile(1000)
    folders = [bench.work / "many" / f"repo-{number}" for number in range(_REPOSITORIES)]
    # A user of its own, who has used no other project. The repositories overlap, so that little is embedded.
    with patch.dict(os.environ, LOREBOOK_HOME=str(bench.work / "many/home")):
        for number, folder in enumerate(folders):
            if not folder.exists():
                bench.repository(folder, rows[number * 5 :][:_RECORDS], vectors_from=donor)
        ours, *beside = (_times(release, folders, bench.queries[: _RUNS + 2]) for release in releases(bench))

    def row(command: str, way: str) -> list[object]:
        own, theirs = ours[command, way], beside[0][command, way] if beside else None
        return [
            f"`{command} --all`, {way}",
            own,
            theirs,
            theirs and ratio(own, theirs, _TARGETS.get((command, way), 1)),
        ]

    title = f"{_REPOSITORIES} repositories of {_RECORDS} records, median ms"
    table(title, ("", "Lorebook", "The other release", "Ratio"), (row(*key) for key in ours))


def _times(release: Release, folders: list[Path], queries: list[str]) -> dict[tuple[str, str], float]:
    """The first two calls of each kind warm up."""
    release.index(folders)
    here, found = folders[0], {}
    for command in ("search", "status"):
        asked: list[dict[str, Any]] = [{"query": query} if command == "search" else {} for query in queries]
        found[command, "library"] = json.loads(release.script(_IN_LIBRARY, here, [command, _PAUSE, queries]))
        found[command, "CLI"] = [
            release.time(here, [command, "--all", *(f"--{name}={value}" for name, value in given.items())])
            for given in asked
        ]
        with patch.dict(os.environ, release.environment):
            found[command, "MCP"] = over_mcp(here, [release.command, "serve"], partial(_served, command, asked))
    return {key: median(each[2:]) for key, each in found.items()}


async def _served(tool: str, asked: list[dict[str, Any]], client: Any) -> list[float]:
    found = []
    for given in asked:
        time.sleep(_PAUSE)
        found += await tool_times(client, [(tool, given | {"all": True})])
    return found
