"""Whole commands and the stdio server: start-up, the cost of the protocol, memory and disk."""

import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks import peer
from benchmarks.search import lance_table
from benchmarks.stores import Bench
from benchmarks.timing import LOREBOOK, over_mcp, process_time, ratio, table, times, tool_times
from lorebook import Lorebook

_RUNS = 11
_EMPTY_SERVER = [sys.executable, "-c", "from mcp.server import MCPServer; MCPServer('empty').run()"]


def run(bench: Bench) -> None:
    table("Processes at 10,000 records, median ms", ("What", "Lorebook", "Beside", "ms", "Ratio"), _processes(bench))
    header = ("Rows", "Library, ms", "Over MCP stdio, ms", "Ratio", "Server's peak memory, MB", "Index, KB a row")
    table("The server", header, (_server(bench, count) for count in (10_000, 75_000)))


def _processes(bench: Bench) -> Iterator[list[object]]:
    folder, queries = bench.records(10_000), bench.queries[:_RUNS]
    lance_table(bench, 10_000)
    script = [sys.executable, peer.__file__, str(bench.work / "lance/pile-10000")]
    theirs = process_time(folder, ([*script, query] for query in queries))
    search = process_time(folder, ([LOREBOOK, "search", "--query", query] for query in queries))
    yield ["`search`", search, "a LanceDB script", theirs, ratio(search, theirs, 0.5)]
    for command in ("--help", "get item-001", "list", "status"):
        ours = process_time(folder, [[LOREBOOK, *command.split()]] * _RUNS)
        yield [f"`{command.split()[0]}`", ours, "`search`", search, ratio(ours, search, 0.3)]
    pairs = [[_handshake(folder, server) for server in ([LOREBOOK, "serve"], _EMPTY_SERVER)] for _ in range(_RUNS)]
    ours, empty = map(median, zip(*pairs, strict=True))
    yield ["MCP handshake", ours, "an empty server", empty, ratio(ours, empty, 1.25)]


def _handshake(folder: Path, command: Sequence[str]) -> float:
    async def listed(client: Any) -> float:
        await client.list_tools()
        return (time.perf_counter() - start) * 1000

    start = time.perf_counter()
    return over_mcp(folder, command, listed)


def _server(bench: Bench, count: int) -> list[object]:
    folder = bench.rows(count)
    with Lorebook(folder) as book:
        bench.warm(book)
        library = median(times(book.search, bench.queries))
    size = sum(path.stat().st_size for path in book.project.cache.iterdir()) / count / 1000

    async def searched(client: Any) -> tuple[float, float]:
        (server,) = (child for child in psutil.Process().children() if "serve" in child.cmdline())
        found, peak = [], 0
        await tool_times(client, (("search", {"query": query}) for query in bench.other_queries))
        for query in bench.queries:
            found += await tool_times(client, [("search", {"query": query, "limit": 10})])
            peak = max(peak, server.memory_info().rss)
        return median(found), peak / 1e6

    served, memory = over_mcp(folder, [LOREBOOK, "--project", str(folder), "serve"], searched)
    most = 300 if count <= 10_000 else 450
    return [count, library, served, ratio(served, library, 1.5), f"{memory:.0f} (≤ {most})", f"{size:.1f} (≤ 8)"]
