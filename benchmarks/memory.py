"""The memory of `lorebook serve` on stdio: with eight agents at once, and over a long life.

    python -m benchmarks.memory [--agents 8] [--calls 20000] [--against PYTHON]

RSS counts a page in full for every process that has it. PSS divides it among them, and so adds up to what the machine
spends; only Linux has it. USS is what ending one process would free. `--against` names the Python of another release.
"""

import argparse
import asyncio
import os
import random
import string
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count, islice
from pathlib import Path
from statistics import mean

import psutil
from mcp import Client, StdioServerParameters

from benchmarks.load import OTHER, OURS, fill, fixture
from benchmarks.timing import Call, ratio, table, tool_times
from lorebook import Lorebook
from lorebook.embedding import DEFAULT_MODEL
from lorebook.embedding.models import load_model, model_folder
from lorebook.store.project import Folders

KINDS = ("rss", "pss", "uss")
CALLS_OF_EACH_AGENT = 40
STEPS = 10


def calls(seed: int) -> Iterator[Call]:
    """No two are alike: each has some words of a stored text, and a name that was never seen. A tenth are contexts."""
    chance, rows = random.Random(seed), fixture("corpus.jsonl")
    for number in count():
        words = chance.choice(rows)["text"].split()
        name = "".join(chance.choices(string.ascii_lowercase, k=8))
        text = " ".join([*chance.sample(words, min(len(words), chance.randint(2, 12))), name])
        yield ("search", {"query": text}) if number % 10 else ("context", {"task": text})


def megabytes(process: psutil.Process) -> list[float]:
    memory = process.memory_full_info()
    return [getattr(memory, kind, float("nan")) / 2**20 for kind in KINDS]


@asynccontextmanager
async def agent(command: list[str]) -> AsyncIterator[Client]:
    server = StdioServerParameters(command=command[0], args=[*command[1:], "serve"], env=dict(os.environ))
    async with Client(server) as client:
        yield client


async def together(command: list[str], agents: int) -> list[float]:
    async with AsyncExitStack() as running:
        for seed in range(agents):
            client = await running.enter_async_context(agent(command))
            await tool_times(client, islice(calls(seed), CALLS_OF_EACH_AGENT))
        return [mean(sizes) for sizes in zip(*map(megabytes, psutil.Process().children()), strict=True)]


async def long_life(command: list[str], total: int) -> dict[int, list[float]]:
    sizes, stream, step = {}, calls(0), total // STEPS
    async with agent(command) as client:
        for done in range(step, total + 1, step):
            await tool_times(client, islice(stream, step))
            sizes[done] = megabytes(psutil.Process().children()[0])
    return sizes


def indexed_project(python: str, root: Path) -> list[str]:
    """300 memories. Returns the command that runs this release in it."""
    root.mkdir()
    with Lorebook(
        root, user_store=False, folders=Folders(root.with_suffix(".home"), root.with_suffix(".cache"))
    ) as book:
        fill(book, 300)
    command = [python, "-P", "-m", "lorebook", "--project", str(root)]
    subprocess.run([*command, "index"], check=True, capture_output=True)
    return command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--agents", type=int, default=8, help="default: 8")
    parser.add_argument("--calls", type=int, default=20_000, help="of the long life; default: 20000")
    parser.add_argument("--against", metavar="PYTHON", help="the Python of another release")
    options, models = parser.parse_args(), Folders.default().models
    load_model(DEFAULT_MODEL, models, retry=True)
    os.environ["LOREBOOK_MODEL_PATH"] = str(model_folder(DEFAULT_MODEL, models))
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(LOREBOOK_HOME=f"{folder}/home", LOREBOOK_CACHE=f"{folder}/cache")
        commands = {OURS: indexed_project(sys.executable, Path(folder, "ours"))}
        if options.against:
            commands[OTHER] = indexed_project(options.against, Path(folder, "theirs"))
        sizes = {name: asyncio.run(together(command, options.agents)) for name, command in commands.items()}
        rows: list[list[object]] = [[name, *found] for name, found in sizes.items()]
        if OTHER in sizes:
            rows.append(["Ours ÷ theirs", *(ratio(*pair, 0.75) for pair in zip(*sizes.values(), strict=True))])
        table(f"Each of {options.agents} servers, MB", ["Server", *map(str.upper, KINDS)], rows)
        if options.calls >= STEPS:
            life = asyncio.run(long_life(commands[OURS], options.calls))
            table("One server, MB", ["After calls", *map(str.upper, KINDS)], ([n, *mb] for n, mb in life.items()))
            rss = [found[0] for found in life.values()]
            print(f"\nRSS at the end ÷ halfway: {ratio(rss[-1], rss[STEPS // 2 - 1], 1.01)}")


if __name__ == "__main__":
    main()
