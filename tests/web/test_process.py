"""`serve --http` and `ui` as processes."""

import os
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import load
from lorebook.server.web.credentials import load_token
from lorebook.server.web.service import running_server
from lorebook.store import journal
from tests.support import run, write
from tests.web.serving import client, process

posix_only = pytest.mark.skipif(os.name != "posix", reason="signals and shell scripts")


def address_of(server):
    return next(found[1] for line in server.stderr if (found := re.search(r"(http://\S+)/mcp", line)))


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_a_write_finish_and_ends_quietly(book, repo, stop):
    with process(repo, "serve", "--http", "--port", 0) as server, ThreadPoolExecutor() as pool:
        http = client(url := address_of(server), load_token(book.project))
        assert url.startswith("http://127.0.0.1:") and http.get("/health").is_success
        with journal.locked(book.project):
            write_call = pool.submit(http.post, "/api/board/tasks", json={"title": "Under way"})
            time.sleep(0.5)
            assert http.get("/api/records").json() == []  # Readers do not wait for it.
            server.send_signal(stop)
            time.sleep(0.3)
        assert write_call.result().status_code == 200
        assert (server.wait(60), server.stderr.read()) == (0, "")
    assert book.tasks.get("item-001").title == "Under way"
    assert running_server(book.project) is None


@posix_only
def test_ui_starts_a_server_and_hands_the_browser_only_a_ticket(book, repo, tmp_path):
    opened = tmp_path / "opened"
    write(tmp_path / "browser", f'#!/bin/sh\necho "$@" > "{opened}.new"; mv "{opened}.new" "{opened}"\n').chmod(0o755)
    with process(repo, "ui", env=os.environ | {"BROWSER": str(tmp_path / "browser")}) as ui:
        link = ui.stdout.readline().strip()
        assert client("").get(link).status_code == 200
        for _ in range(200):
            if not opened.exists():
                time.sleep(0.05)
        assert opened.read_text().strip() == link and load_token(book.project) not in link
        assert running_server(book.project).url in link
    assert running_server(book.project) is None  # It was killed, so the port may be anyone's by now.


def test_ui_opens_no_browser_that_came_with_the_clone(repo, tmp_path):
    opened = tmp_path / "opened"
    for folder in (repo, tmp_path / "bin"):
        script = f'#!/bin/sh\necho {folder.name} > "{opened}.new"; mv "{opened}.new" "{opened}"\n'
        write(folder / "browser", script).chmod(0o755)
    environment = os.environ | {"BROWSER": "browser", "PATH": f".:{tmp_path / 'bin'}:{os.environ['PATH']}"}
    with process(repo, "ui", env=environment, cwd=repo) as ui:
        ui.stdout.readline()
        for _ in range(200):
            if not opened.exists():
                time.sleep(0.05)
        assert opened.read_text() == "bin\n"


def test_ui_uses_the_running_server_unless_it_must_be_read_only(repo, served):
    served.http.get("/health")
    link = run(repo, "ui", "--no-browser").stdout.strip()
    assert link.startswith(served.url) and served.stranger.get(link).status_code == 200
    with process(repo, "ui", "--no-browser", "--read-only") as ui:
        url = ui.stdout.readline().partition("/?")[0]
        assert client(url, served.token).post("/api/board/next").status_code == 403


def test_a_server_that_cannot_start_says_why(repo):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "choose another --port" in run(repo, "serve", "--http", "--port", taken.getsockname()[1], ok=False).stderr
        )
    assert "--read-only needs --http" in run(repo, "serve", "--read-only", ok=False).stderr


def test_sixteen_clients_lose_no_write(tmp_path, capsys):
    plan = load.Plan(calls=12, memories=20, seconds=600)
    outcome = load.run(plan, tmp_path)
    writes = [mark for n in range(plan.clients) for tool, _, mark in load.steps(plan, n) if tool != "search"]
    assert (outcome.errors, outcome.lost) == ([], [])
    assert writes and sorted(outcome.acknowledged) == sorted(writes)
    load.report(plan, load.OURS, outcome)
    assert "| all | 192 |" in capsys.readouterr().out
