"""`--all` over 100 repositories of 500 records."""

import os
from functools import partial
from statistics import median
from unittest.mock import patch

from benchmarks.stores import Bench
from benchmarks.timing import LOREBOOK, over_mcp, process_time, table, times, tool_times
from lorebook import Lorebook

_REPOSITORIES, _RECORDS, _RUNS = 100, 500, 5


def run(bench: Bench) -> None:
    donor, rows = bench.rows(1000), bench.pile(1000)
    folders = [bench.work / "many" / f"repo-{number}" for number in range(_REPOSITORIES)]
    # A user of its own, who has used no other project. The repositories overlap, so that little is embedded.
    with patch.dict(os.environ, LOREBOOK_HOME=str(bench.work / "many/home")):
        for number, folder in enumerate(folders):
            if not folder.exists():
                bench.repository(folder, rows[number * 5 :][:_RECORDS], vectors_from=donor)
        here, queries = folders[0], bench.queries[:_RUNS]
        with Lorebook(here) as book:
            search = [median(times(book.all_projects.search, queries))]
            status = [median(times(lambda _: book.all_projects.status(), queries))]
        search.append(process_time(here, ([LOREBOOK, "search", "--all", "--query", query] for query in queries)))
        status.append(process_time(here, [[LOREBOOK, "status", "--all"]] * _RUNS))
        calls = [("search", {"query": query, "all": True}) for query in queries] + [("status", {"all": True})] * _RUNS
        served = over_mcp(here, [LOREBOOK, "serve"], partial(tool_times, calls=calls))
    found = [["`search --all`", *search, median(served[:_RUNS])], ["`status --all`", *status, median(served[_RUNS:])]]
    table(f"{_REPOSITORIES} repositories of {_RECORDS} records, median ms", ("", "Library", "CLI", "MCP"), found)
