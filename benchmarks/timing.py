"""Timing calls, processes and tools, and printing the figures as Markdown."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

LOREBOOK = str(Path(sys.executable).with_name("lorebook"))
Call = tuple[str, dict[str, Any]]
_BLOCK = 50


def timed(work: Callable[[], object]) -> float:
    """Milliseconds."""
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def times(work: Callable[[Any], object], inputs: Iterable[Any]) -> list[float]:
    return [timed(lambda: work(item)) for item in inputs]  # noqa: B023


def in_turns(searches: list[Callable[[str], object]], queries: list[str]) -> list[list[float]]:
    """Each query once for each product, in alternating blocks so that a slow minute hits them alike."""
    found: list[list[float]] = [[] for _ in searches]
    for start in range(0, len(queries), _BLOCK):
        for search, own in zip(searches, found, strict=True):
            times(search, ["warm up"] * 5)
            own += times(search, queries[start : start + _BLOCK])
    return found


def process_time(folder: Path, commands: Iterable[Sequence[str]], ok: tuple[int, ...] = (0,)) -> float:
    """The median time of these commands, each as a process."""

    def run(command: Sequence[str]) -> None:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode not in ok or "Traceback" in done.stderr:
            raise RuntimeError(done.stderr)

    return median(times(run, commands))


def over_mcp(folder: Path, command: Sequence[str], work: Callable[[Any], Any]) -> Any:
    """Start a server, and return what the coroutine `work` makes of the connected client."""
    from mcp import Client, StdioServerParameters

    async def connected() -> Any:
        server = StdioServerParameters(command=command[0], args=list(command[1:]), cwd=folder, env=dict(os.environ))
        async with Client(server) as client:
            return await work(client)

    return asyncio.run(connected())


async def tool_times(client: Any, calls: Iterable[Call]) -> list[float]:
    found = []
    for name, arguments in calls:
        start = time.perf_counter()
        result = await client.call_tool(name, arguments)
        found.append((time.perf_counter() - start) * 1000)
        if result.is_error:
            raise RuntimeError(result.content[0].text)
    return found


def ratio(ours: float, theirs: float, target: float, *, at_least: bool = False) -> str:
    met = ours / theirs >= target if at_least else ours / theirs <= target
    return f"{ours / theirs:.2f} ({'≥' if at_least else '≤'} {target:g}{'' if met else ', missed'})"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.1f}" if value < 100 else f"{value:,.0f}"
        return f"{value:,}" if isinstance(value, int) else "–" if value is None else str(value)

    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)
