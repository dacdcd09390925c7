import json
import re
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from lorebook.hub import open_database
from lorebook.hub.mirrors import mirrors_folder
from lorebook.hub.search import Shelf
from lorebook.hub.sync import Worker, enqueue
from lorebook.sources.files import Files
from tests.support import COMMAND, commit_all, git, new_repository, run, run_json, write

NOTES = {f"docs/{word}.md": f"# {word}\n\nAll about the {word}.\n" for word in ("parcel", "basket", "refund")}


def paths(shelf, word, name="shop"):
    return [hit.path for hit in shelf.search([name], word, kinds="document", off="vector,rescore,graph,spelling")]


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_only_what_changed_is_read_and_embedded_whichever_worker_does_it(added, shelf, monkeypatch, tmp_path):
    root = added("shop", NOTES, [{"title": "Tax", "statement": "Totals leave out the tax."}])
    assert [run_json(root, "hub", "sync")[0]["embedded"] for _ in range(2)] == [8, 0]
    write(root / "docs/parcel.md", "# parcel\n\nNow with kites.\n")
    (root / "docs/refund.md").unlink()
    commit_all(root, "Start")
    read, original = [], Files.read
    monkeypatch.setattr(Files, "read", lambda self, unit, known: read.append(unit) or original(self, unit, known))
    monkeypatch.setenv("LOREBOOK_CACHE", str(tmp_path / "another machine"))
    (done,) = run_json(root, "hub", "sync")
    assert (read, done["commit"]) == (["docs/parcel.md"], git(root, "rev-parse", "HEAD")) and done["embedded"] in (1, 2)
    assert (paths(shelf, "kites"), paths(shelf, "refund")) == (["docs/parcel.md"], [])
    assert shelf.search(["shop"], "tax")[0].title == "Tax"


def test_only_the_default_branch_counts_also_when_it_is_rewritten(added, shelf):
    root = added("shop", NOTES)
    run(root, "hub", "sync")
    git(root, "checkout", "-qb", "draft")
    write(root / "kites.md", "# Kites")
    commit_all(root)
    git(root, "checkout", "-q", "main")
    git(root, "rm", "-q", "docs/parcel.md")
    git(root, "commit", "-q", "--amend", "-m", "Begin")
    write(root / "unsaved.md", "# Kites")
    with shelf.open("shop") as book:
        assert "All about" in book.get("docs/parcel.md").text()
    run(root, "hub", "sync")
    assert paths(shelf, "kites parcel") == []
    assert [hit.title for hit in shelf.search(["shop"], "start begin", kinds="commit")] == ["Begin"]


def test_a_killed_workers_commit_never_shows_and_its_job_is_taken_up(added, shelf, database):
    root = added("shop", NOTES)
    run(root, "hub", "sync")
    write(root / "docs/parcel.md", "# Kites")
    commit_all(root)
    enqueue(database, ["shop"])
    with database.transaction() as blocker:
        blocker.execute("LOCK token_vectors IN SHARE MODE")
        with subprocess.Popen([*COMMAND, "hub", "sync", "--worker"]) as worker:
            try:
                until(lambda: database.rows("SELECT 1 FROM pg_locks WHERE NOT granted"))
                assert (paths(shelf, "kites"), Worker(database).next()) == ([], None)
            finally:
                worker.kill()
    assert (paths(shelf, "kites"), paths(shelf, "parcel")) == ([], ["docs/parcel.md"])
    until(Worker(database).next)
    assert (paths(shelf, "kites"), Worker(database).next()) == (["docs/parcel.md"], None)


def test_a_worker_outlives_a_restart_of_the_database(added, shelf, database, postgres):
    root = added("shop", NOTES)
    with subprocess.Popen([*COMMAND, "hub", "sync", "--worker"], stdout=subprocess.PIPE) as worker:
        try:
            assert json.loads(worker.stdout.readline())["name"] == "shop"
            postgres.restart()
            write(root / "kites.md", "# Kites")
            commit_all(root)
            enqueue(database)
            until(lambda: paths(shelf, "kites"))
        finally:
            worker.terminate()
    assert worker.returncode == 0


def test_workers_share_the_queue(added, database):
    for name in "abcde":
        added(name, NOTES)
    enqueue(database)
    with ThreadPoolExecutor(3) as pool:
        done = pool.map(lambda _: list(iter(Worker(database).next, None)), range(3))
    assert sorted((job.name, job.problem) for jobs in done for job in jobs) == [(name, "") for name in "abcde"]


def test_a_failure_keeps_the_last_commit_and_holds_up_no_other(added, shelf, database, tmp_path):
    root = added("shop", NOTES)
    run(root, "hub", "sync")
    write(root / ".lorebook/config.yaml", "model_path: /elsewhere\n")
    commit_all(root)
    run(root, "hub", "add", new_repository(tmp_path / "empty"))
    added("tools", NOTES)
    problems = [job["problem"] for job in json.loads(run(root, "hub", "sync", ok=False).stdout)]
    assert "has no commit" in problems[0] and problems[1].startswith(".lorebook/config.yaml:1: model_path: only")
    assert [found["problem"] for found in run_json(root, "hub", "list")] == [*problems[:2], None]
    assert paths(shelf, "parcel") == paths(shelf, "parcel", "tools") == ["docs/parcel.md"]
    assert len(database.rows("SELECT 1 FROM sync_jobs WHERE failures = 1")) == 2


def test_a_mirror_runs_nothing_and_reads_nothing_outside(added, shelf, tmp_path, monkeypatch):
    outside, ran = write(tmp_path / "outside/secret.md", "# Zanzibarite"), tmp_path / "ran"
    config = f"sources: [{outside}, ../../../outside, folder, link.md]\n"
    root = added("shop", NOTES | {".gitattributes": "* filter=own\n", ".lorebook/config.yaml": config})
    (root / "link.md").symlink_to(outside)
    (root / "folder").symlink_to(outside.parent)
    (root / ".lorebook/memories").symlink_to(outside.parent)
    commit_all(root)
    write(tmp_path / "hooks/post-checkout", f"#!/bin/sh\ntouch {ran}\n").chmod(0o755)
    settings = f'[core]\nhooksPath = {tmp_path}/hooks\n[filter "own"]\nsmudge = touch {ran}\n'
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(write(tmp_path / "gitconfig", settings)))
    run(root, "hub", "sync")
    assert paths(shelf, "zanzibarite secret outside") == [] and not ran.exists()
    assert any("cannot name a source" in notice for notice in shelf.search(["shop"], "parcel").notices)


@pytest.mark.parametrize("lost", [".git/objects", ".git/index", "."])
def test_a_damaged_mirror_is_made_again(added, shelf, lost):
    root = added("shop", NOTES)
    run(root, "hub", "sync")
    (path,) = (mirror / lost for mirror in mirrors_folder().glob("*/shop"))
    shutil.rmtree(path) if path.is_dir() else path.write_text("garbage")
    write(root / "kites.md", "# Kites")
    commit_all(root)
    run(root, "hub", "sync")
    assert paths(shelf, "kites") == ["kites.md"]


def test_a_refused_fetch_does_not_print_its_credentials(database, repo, monkeypatch):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, user in {"a": "me:hunter2", "b": "hunter2"}.items():
            run(repo, "hub", "add", f"http://{user}@127.0.0.1:{server.server_port}/{name}.git")
        said = run(repo, "hub", "sync", ok=False).stdout + run(repo, "hub", "list").stdout
        server.shutdown()
    assert "403" in said and "hunter2" not in said


def test_any_text_can_be_stored(added, shelf):
    long = "".join(f"{number * 7919:x}" for number in range(2000))
    rows = [{"_id": long[:450], "text": f"kite \0 \ud800 {long}", "metadata": {"tags": ["a\0b", long[:90]]}}]
    files = {"rows.jsonl": "\n".join(map(json.dumps, rows)), ".lorebook/config.yaml": "sources: [rows.jsonl]"}
    root = added("shop", files | {"a 'b' \\ %s.md": "# Kite"})
    run(root, "hub", "sync")
    assert {hit.kind for hit in shelf.search(["shop"], "kite")} >= {"row", "document"}


def test_removing_a_repository_leaves_nothing_of_it(added, shelf, database):
    root = added("shop", NOTES, [{"title": "Tax", "tags": ["money"], "links": ["aaaa1111"]}])
    run(root, "hub", "sync")
    with shelf.open("shop") as book:
        book.conflicts.open()
    run(root, "hub", "remove", "shop")
    tables = database.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename != 'migrations'")
    assert [table for (table,) in tables if database.rows(f"SELECT 1 FROM {table}")] == []
    assert list(mirrors_folder().iterdir()) == []


@pytest.mark.parametrize("small", [False, True])
def test_the_manuals_backups_are_restored(added, postgres, database_url, tmp_path, monkeypatch, small):
    root = added("shop", NOTES)
    run(root, "hub", "sync")
    manual = (Path(__file__).parents[2] / "docs/hub.md").read_text("utf-8")
    without = [re.search(r"--exclude-table-data='.*'", manual)[0].replace("'", "")] * small
    dump = [postgres.programs() / "pg_dump", "--format=custom", f"--file={tmp_path}/dump", *without, database_url]
    subprocess.run(dump, check=True)
    with postgres.database() as url:
        subprocess.run([postgres.programs() / "pg_restore", f"--dbname={url}", tmp_path / "dump"], check=True)
        monkeypatch.setenv("LOREBOOK_DATABASE", url)
        assert run_json(root, "hub", "sync")[0]["embedded"] == (7 if small else 0)
        with open_database() as restored:
            assert paths(Shelf(restored), "parcel") == ["docs/parcel.md"]
