"""Clones drain a board through two replicas, while a replica and a worker are killed and PostgreSQL crashes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from lorebook import Lorebook
from tests.hub.service import new_token
from tests.support import COMMAND, commit_all, git, new_repository, run, run_json, write

# It prints what was acknowledged. When its replica fails it turns to the other, as a load balancer would.
AGENT = """
import os, sys, time
from lorebook import Lorebook
from lorebook.errors import HubError

def patiently(call):
    while True:
        os.environ["LOREBOOK_HUB"] = replicas[0]
        try:
            return call()
        except HubError:
            replicas.reverse()
            time.sleep(0.1)

replicas, tasks = sys.argv[1:], Lorebook(off="vector,rescore").tasks
while task := patiently(tasks.next).task:
    print("claimed", task.id, flush=True)
    patiently(lambda: tasks.finish(task.id, from_git=False))
    print("done", task.id, flush=True)
"""


def wait_until(condition):
    deadline = time.monotonic() + 900
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def start(tmp_path):
    """Starts a process whose output goes to `NAME.log`, and kills it at the end of the test."""
    with ExitStack() as stack:

        def start(name, command, cwd=tmp_path, **variables):
            log = stack.enter_context((tmp_path / f"{name}.log").open("a"))
            process = subprocess.Popen(command, cwd=cwd, env=os.environ | variables, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def test_no_task_is_claimed_twice_and_nothing_acknowledged_is_lost(database, postgres, start, tmp_path, long):
    clone_count, task_count = (16, 200) if long else (3, 24)
    origin = new_repository(tmp_path / "shop")
    with Lorebook(origin, off="vector,rescore") as book:
        book.tasks.ingest(text="".join(f"- [ ] Chore {number}\n" for number in range(task_count)))
        ids = sorted(task.id for task in book.tasks.list())
    commit_all(origin)
    run(".", "hub", "add", origin)

    def log(name):
        return (tmp_path / f"{name}.log").read_text()

    def acknowledged(word):
        # The last line may be half written.
        lines = (line.split() for name in names for line in log(name).split("\n")[:-1])
        return sorted(line[1] for line in lines if line[:1] == [word])

    ports, names = [free_port(), free_port()], [f"clone{number}" for number in range(clone_count)]
    replicas = [start(port, [*COMMAND, "hub", "serve", "--port", str(port)]) for port in ports]
    workers = [start("worker", [*COMMAND, "hub", "sync", "--worker", "--every", "1"]) for _ in range(2)]
    tokens = {name: new_token(name, "shop") for name in names}
    for name in names:
        git(tmp_path, "clone", "-q", origin, name)
    wait_until(lambda: all("listening" in log(port) for port in ports))
    urls = [f"http://127.0.0.1:{port}" for port in ports]
    agents = [
        start(
            name, [sys.executable, "-c", AGENT, *urls[:: (-1) ** n]], tmp_path / name, LOREBOOK_HUB_TOKEN=tokens[name]
        )
        for n, name in enumerate(names)
    ]

    def progress(share):
        wait_until(lambda: len(acknowledged("done")) >= task_count * share or any(a.poll() for a in agents))

    progress(1 / 8)
    write(origin / "NEWS.md", "# News\nThe chores have begun.\n")
    commit_all(origin)
    for process in (replicas[0], workers[0]):
        os.kill(process.pid, signal.SIGKILL)
    progress(1 / 3)
    postgres.stop()
    assert len(acknowledged("done")) < task_count
    postgres.start()

    assert [agent.wait(900) for agent in agents] == [0] * clone_count, "".join(map(log, names))
    assert acknowledged("claimed") == acknowledged("done") == ids
    noted = {
        (task, by, json.loads(note)["status"])
        for task, by, note in database.rows("SELECT task, member, note FROM notes")
    }
    assert noted == {(line.split()[1], name, "done") for name in names for line in log(name).splitlines()}
    head = git(origin, "rev-parse", "HEAD")
    wait_until(lambda: run_json(".", "hub", "list")[0]["commit"] == head)

    variables = {"LOREBOOK_HUB": urls[1], "LOREBOOK_HUB_TOKEN": tokens[names[0]]}
    assert start("search", [*COMMAND, "search", "--all", "begun"], tmp_path / names[0], **variables).wait() == 0
    assert "The chores have begun" in log("search")
    replicas[1].terminate()
    assert replicas[1].wait() == 0
    events = [json.loads(line) for line in log(ports[1]).splitlines()]
    assert {"/api/hub/ledger", "/api/hub/search"} <= {event.get("route") for event in events}
    assert not any(secret in log(ports[1]) for secret in ("begun", *tokens.values()))
