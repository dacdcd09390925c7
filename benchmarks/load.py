"""Many clients on one `lorebook serve --http`, mixing searches and writes over /mcp and /api.

    python -m benchmarks.load [--clients 16] [--seconds 15] [--rounds 3] [--against PYTHON]

Each round makes its own project and server in a temporary folder. Afterwards it reads the store's files afresh, and
exits with 1 if any call failed or any write that was acknowledged is missing. `--against` names the Python of another
release, whose server then takes turns with this one, under the same calls.
"""

import argparse
import asyncio
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import httpx2
import psutil
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from benchmarks.timing import ratio, table
from lorebook import Lorebook
from lorebook.embedding import DEFAULT_MODEL
from lorebook.embedding.models import load_model, model_folder
from lorebook.evals.dataset import FIXTURES
from lorebook.model.filter import Filter
from lorebook.model.record import new_id
from lorebook.model.record_data import from_data
from lorebook.sources.corpus import read_jsonl
from lorebook.store.project import Folders

Call = Callable[[str, dict[str, Any]], Awaitable[None]]
"""Makes one call, named as its tool is, and raises if it fails."""

MIX = {"search": 80, "remember": 12, "add_task": 4, "update": 4}
"""Every `update` adds a note to the same task, where a lost write would show first."""
ROUTES = {
    "search": ("GET", "/api/search"),
    "remember": ("POST", "/api/records"),
    "add_task": ("POST", "/api/board/tasks"),
    "update": ("PATCH", "/api/records/item-001"),
}
OURS, OTHER = "This release", "The other release"
MARK = re.compile(r"\bw\d+x\d+\b")


@dataclass(frozen=True)
class Plan:
    clients: int = 16
    seconds: float = 15
    calls: int = 5000
    """The most that one client makes."""
    memories: int = 300
    seed: int = 0


@dataclass
class Outcome:
    latencies: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    acknowledged: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    """Acknowledged writes that the store does not hold exactly once."""
    seconds: float = 0
    processor_seconds: float = 0
    """What the server used while the clients called."""

    @property
    def calls(self) -> int:
        return sum(map(len, self.latencies.values()))


def fixture(name: str) -> list[dict[str, Any]]:
    return [row for _, row in read_jsonl(FIXTURES / "ticketing" / name)]


def steps(plan: Plan, client: int) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each call's tool, its arguments, and the mark that a write leaves."""
    chance, queries, rows = random.Random(f"{plan.seed} {client}"), fixture("queries.jsonl"), fixture("corpus.jsonl")
    for number in range(plan.calls):
        tool, mark = chance.choices(list(MIX), list(MIX.values()))[0], f"w{client}x{number}"
        words = " ".join(chance.choice(chance.choice(rows)["text"].split()) for _ in range(25))
        arguments = {
            "search": {"query": chance.choice(queries)["text"]},
            "remember": {"type": "note", "title": f"{words[:40]} {mark}", "statement": words},
            "add_task": {"title": f"{words[:40]} {mark}"},
            "update": {"id": "item-001", "note": mark},
        }
        yield tool, arguments[tool], mark


@asynccontextmanager
async def over_api(http: httpx2.AsyncClient) -> AsyncIterator[Call]:
    async def call(tool: str, arguments: dict[str, Any]) -> None:
        method, path = ROUTES[tool]
        given: dict[str, Any] = {"params" if method == "GET" else "json": arguments}
        if (response := await http.request(method, path, **given)).status_code != 200:
            raise RuntimeError(f"{response.status_code} {response.text}")

    yield call


@asynccontextmanager
async def over_mcp(http: httpx2.AsyncClient) -> AsyncIterator[Call]:
    async with Client(streamable_http_client(str(http.base_url.join("/mcp")), http_client=http)) as client:

        async def call(tool: str, arguments: dict[str, Any]) -> None:
            if (result := await client.call_tool(tool, arguments)).is_error:
                raise RuntimeError(result.content)

        yield call


def processor_seconds(server: psutil.Process) -> float:
    return sum(sum(process.cpu_times()) for process in (server, *server.children()))


def settle(url: str, token: str) -> None:
    """Wait until the server has its vectors, and has worked out the conflicts that a first write looks at."""
    with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False) as http:
        http.post(
            "/api/records", json={"type": "note", "statement": "The server is ready.", "title": "Ready"}
        ).raise_for_status()
        while "pending" in str(http.get("/api/search", params={"query": "seats"}).json()["notices"]):
            time.sleep(0.2)


async def drive(plan: Plan, url: str, token: str, process: psutil.Process, outcome: Outcome) -> None:
    """Half of the clients speak MCP. All connect and search once, and then call without a pause."""
    connected, starts, used = asyncio.Barrier(plan.clients), [], []

    async def work(client: int) -> None:
        name, connect = (("mcp", over_mcp), ("api", over_api))[client % 2]
        headers = {"Authorization": f"Bearer {token}"}
        http = httpx2.AsyncClient(base_url=url, headers=headers, timeout=60, trust_env=False)
        async with http, connect(http) as call:
            await call("search", {"query": "seats"})
            await connected.wait()
            starts.append(time.perf_counter())
            used.append(processor_seconds(process))
            for tool, arguments, mark in steps(plan, client):
                if (start := time.perf_counter()) > starts[0] + plan.seconds:
                    break
                try:
                    await call(tool, arguments)
                except Exception as error:
                    outcome.errors.append(f"{tool} over {name}: {error!r}")
                    continue
                outcome.seconds = (end := time.perf_counter()) - starts[0]
                outcome.latencies[f"{'search' if tool == 'search' else 'write'} over {name}"].append(end - start)
                if tool != "search":
                    outcome.acknowledged.append(mark)

    await asyncio.gather(*map(work, range(plan.clients)))
    outcome.processor_seconds = processor_seconds(process) - used[0]


@contextmanager
def server(command: list[str], root: Path, outcome: Outcome) -> Iterator[tuple[str, psutil.Process]]:
    """A server's address and process. Whatever it prints after its address counts as an error."""
    log = root.parent / "server.log"
    with (
        log.open("w") as output,
        subprocess.Popen([*command, "serve", "--http", "--port", "0"], stderr=output) as process,
    ):
        try:
            while not (found := re.search(r"(http://\S+)/mcp.*\n", log.read_text("utf-8"))):
                if process.poll() is not None:
                    raise RuntimeError(f"the server did not start: {log.read_text('utf-8')}")
                time.sleep(0.05)
            yield found[1], psutil.Process(process.pid)
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()  # A server that hangs is a failure to report, and none to wait for.
    outcome.errors += log.read_text("utf-8")[found.end() :].splitlines()


def fill(book: Lorebook, memories: int) -> None:
    with book.views.open() as view, view.change() as change:
        for row in fixture("corpus.jsonl")[:memories]:
            fields = {"title": row["title"], "statement": row["text"], "tags": row["metadata"]["tags"]}
            change.add(from_data({"id": new_id(), **fields}))
    book.tasks.add("Take everyone's notes")


def stored_marks(root: Path) -> Counter[str]:
    """Read through an index of its own, so that only the files count."""
    with Lorebook(root, user_store=False, folders=replace(Folders.default(), cache=root.parent / "check")) as book:
        texts = [event.message for event in book.tasks.progress(book.tasks.get("item-001"))]
        with book.views.open() as view:
            texts += [stored.record.title for stored in view.select(Filter())]
    return Counter(MARK.findall(" ".join(texts)))


def run(plan: Plan, folder: Path, python: str = sys.executable) -> Outcome:
    root, outcome = folder / "project", Outcome()
    root.mkdir()
    with Lorebook(root, user_store=False, folders=replace(Folders.default(), cache=folder / "fill")) as book:
        fill(book, plan.memories)
    command = [python, "-P", "-m", "lorebook", "--project", str(root)]
    token = subprocess.check_output([*command, "serve", "--print-token"], text=True).strip()
    with server(command, root, outcome) as (url, process):
        settle(url, token)
        asyncio.run(drive(plan, url, token, process, outcome))
    marks = stored_marks(root)
    outcome.lost = [mark for mark in outcome.acknowledged if marks[mark] != 1]
    return outcome


def report(plan: Plan, name: str, outcome: Outcome) -> None:
    groups = dict(sorted(outcome.latencies.items())) | {"all": [t for ts in outcome.latencies.values() for t in ts]}
    table(
        f"{name}: {plan.clients} clients for {outcome.seconds:.0f} s, from {plan.memories} memories",
        ["Call", "Count", "A second", "Median, ms", "95th percentile, ms"],
        (
            (name, len(times), len(times) / outcome.seconds, 1000 * median(times), 1000 * quantiles(times, n=20)[-1])
            for name, times in groups.items()
            if len(times) > 1
        ),
    )
    verdict = f"{len(outcome.errors)} errors; {len(outcome.lost)} of {len(outcome.acknowledged):,} writes lost"
    print("", verdict, *outcome.errors[:20], sep="\n")


def compare(rounds: dict[str, list[Outcome]]) -> None:
    rates = {name: [outcome.calls / outcome.seconds for outcome in outcomes] for name, outcomes in rounds.items()}
    table(
        "Medians of the rounds",
        ["Server", "Calls a second", "In each round", "Server's processor time for a call, ms"],
        (
            (
                name,
                median(rates[name]),
                ", ".join(f"{rate:.0f}" for rate in rates[name]),
                median(1000 * outcome.processor_seconds / outcome.calls for outcome in outcomes),
            )
            for name, outcomes in rounds.items()
        ),
    )
    if OTHER in rates:
        print(
            f"\nCalls a second, ours ÷ theirs: {ratio(median(rates[OURS]), median(rates[OTHER]), 1.7, at_least=True)}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in vars(Plan()).items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    parser.add_argument("--against", metavar="PYTHON", help="the Python of another release")
    options, models = vars(parser.parse_args()), Folders.default().models
    pythons = {OURS: sys.executable} | ({OTHER: other} if (other := options.pop("against")) else {})
    turns, plan = list(pythons) * options.pop("rounds"), Plan(**options)
    load_model(DEFAULT_MODEL, models, retry=True)
    os.environ["LOREBOOK_MODEL_PATH"] = str(model_folder(DEFAULT_MODEL, models))
    rounds: dict[str, list[Outcome]] = defaultdict(list)
    for name in turns:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(LOREBOOK_HOME=f"{folder}/home", LOREBOOK_CACHE=f"{folder}/cache")
            rounds[name].append(run(plan, Path(folder), pythons[name]))
        report(plan, name, rounds[name][-1])
    compare(rounds)
    sys.exit(any(outcome.errors or outcome.lost for outcomes in rounds.values() for outcome in outcomes))


if __name__ == "__main__":
    main()
