"""Submodules, a git that refuses, the user's git settings, and programs that come with a clone."""

import json
import os
import shutil

import pytest

from lorebook import Lorebook
from tests.support import agent_in_process, commit_all, git, new_repository, run, run_json, write

POSIX = pytest.mark.skipif(os.name == "nt", reason="it needs a shell script")
CODE = "def total():\n    return sum(prices)\n"


def cite(book, statement, place):
    return book.memories.create("note", statement, statement, evidence=place).id


def states(project):
    return {item["title"]: item["evidence"][0]["state"] for item in run_json(project, "list")}


def read_everything(project, memory):
    for command in (["status"], ["context", "totals"], ["get", memory], ["conflicts"], ["export"], ["board"]):
        run(project, *command)
    assert memory in [hit["id"] for hit in run_json(project, "search", "totals are summed")]


@pytest.fixture
def with_submodule(book, repo, tmp_path):
    library = new_repository(tmp_path / "library")
    write(library / "l.py", "LIMIT = 10\n")
    commit_all(library)
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    write(repo / "cart.py", CODE)
    cite(book, "Limit", "lib/l.py:1-1")
    memory = cite(book, "Totals are summed", "cart.py:1-2")
    commit_all(repo)
    return memory


@pytest.mark.parametrize("command", [("clone", "-q", "."), ("worktree", "add", "-q")])
def test_an_absent_submodule_marks_only_its_memory(repo, tmp_path, with_submodule, command):
    git(repo, *command, str(copy := tmp_path / "copy"))
    assert states(copy) == {"Limit": "missing", "Totals are summed": "fresh"}
    read_everything(copy, with_submodule)
    assert "lib/l.py:1 is in a submodule that is not checked out" in run(copy, "check", "--text", ok=False).stdout
    with Lorebook(copy) as book:
        assert len(book.memories.stale_ids()) == 1
        git(copy, "-c", "protocol.file.allow=always", "submodule", "update", "-q", "--init")
        assert not book.memories.stale_ids()


def test_a_damaged_submodule_affects_only_its_memory(repo, with_submodule):
    write(repo / ".git/modules/lib/config", "[broken")
    assert states(repo) == {"Limit": "unchecked", "Totals are summed": "fresh"}
    read_everything(repo, with_submodule)


def test_a_tracked_file_can_be_cited_although_a_rule_ignores_it(book, repo):
    write(repo / "build/kept.py", CODE)
    commit_all(repo)
    write(repo / ".gitignore", "build/\n")
    write(repo / "build/other.py", CODE)
    cite(book, "Kept", "build/kept.py:1-2")
    refused = run(repo, "create", "--type", "note", "--statement", "x", "--evidence", "build/other.py:1", ok=False)
    assert "ignored" in refused.stderr


@POSIX
@pytest.mark.parametrize("in_git", [True, False])
def test_nothing_that_a_record_cites_stops_a_command(tmp_path, in_git):
    root = new_repository(tmp_path / "project") if in_git else tmp_path / "project"
    write(root / "cart.py", CODE)
    write(root / "odd/.gitignore", "a*b*c*d*e*f*g\n")
    write(root / "odd/a.py", CODE)
    write(root / "binary", b"\xff\x00")
    (root / "loop").symlink_to("loop")
    os.mkfifo(root / "pipe")
    with Lorebook(root) as book:
        memory = cite(book, "Totals are summed", "cart.py:1-2")
    paths = ["", ".", "..", "/", "../x", "odd", "odd/a.py", "loop", "loop/x", "pipe", "binary", "cart.py/x", "a\nb"]
    paths += [".git/config", ":(bad)x", "-x", "*", "x" * 5000, "a/" * 3000 + "b", "a\0b", "a\0b/c", "\ud800", "gone.py"]
    extras = [{}, {"hash": "0" * 64, "commit": "f" * 40}, {"hash": "z", "bytes": -1, "copies": 10**30, "end": 10**8}]
    for number, (path, extra) in enumerate((path, extra) for path in paths for extra in extras):
        fields = f"files: {json.dumps([path])}\nevidence: {json.dumps([{'path': path, 'start': 1, **extra}])}"
        write(root / f".lorebook/memories/{number}.md", f"---\ntype: decision\n{fields}\n---\nOdd totals {number}\n")
    read_everything(root, memory)
    assert len(run_json(root, "list", "-n", 100)) > 60
    assert json.loads(run(root, "check", ok=False).stdout)["stale"]


@pytest.mark.parametrize("trouble", ["missing", "dubious ownership", "bad config"])
def test_records_are_read_when_git_refuses(book, repo, tmp_path, monkeypatch, trouble):
    write(repo / "cart.py", CODE)
    memory = cite(book, "Totals are summed", "cart.py:1-2")
    book.tasks.add("Sum totals")
    book.tasks.add("Round totals", depends_on="item-001")
    book.tasks.next()
    commit_all(repo)
    book.tasks.finish("item-001")
    commit_all(repo)
    run(repo, "index", "--git-log")
    git(repo, "worktree", "add", "-q", str(linked := tmp_path / "linked"))
    name, value = {
        "missing": ("PATH", str(tmp_path / "nothing")),
        "dubious ownership": ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1"),
        "bad config": ("GIT_CONFIG_GLOBAL", str(write(tmp_path / "config", "[broken"))),
    }[trouble]
    with monkeypatch.context() as patch:
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv(name, value)
        for project in (repo, linked):
            read_everything(project, memory)
            (item,) = run_json(project, "list")
            assert (item["status"], item["evidence"][0]["state"]) == ("active", "unchecked")
            assert "git" in run(project, "search", "totals").stderr
        with agent_in_process(repo) as agent:
            assert "Evidence was not checked: git" in agent.call("list")
            assert "Round totals" in agent.call("next_task", peek=True)
        assert json.loads(run(repo, "check", ok=False).stdout)["unchecked"]
        write(repo / "cart.py", "changed\n")
        assert not book.memories.stale_ids()
    assert book.memories.stale_ids() == [memory]


def test_a_log_that_git_cannot_read_does_not_stop_a_search(book, repo):
    write(repo / "cart.py", CODE)
    commit_all(repo, "First")
    first = git(repo, "rev-parse", "HEAD")
    commit_all(repo, "Second")
    (lost := repo / ".git/objects" / first[:2] / first[2:]).chmod(0o600)
    lost.unlink()
    write(repo / ".lorebook/config.yaml", "git_log: true\n")
    memory = cite(book, "Totals are summed", "cart.py:1-2")
    results = book.search("totals")
    assert results[0].id == memory
    assert "git log" in results.notices[-1]


SETTINGS = """[i18n]\nlogOutputEncoding = GBK\n[color]\nui = always\ndiff = always\n[format]\npretty = oneline
[log]\nshowRoot = false\nfollow = true\ndecorate = full\nshowSignature = true\n[core]\nquotePath = true\nabbrev = 4
[diff]\norderFile = /no/such/file\nrelative = true\nrenames = copies\nautoRefreshIndex = false\nexternal = false
"""


@pytest.mark.parametrize(
    "variable",
    [
        "GIT_CONFIG_GLOBAL",
        *(f"GIT_{kind}_PATHSPECS" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")),
        "GIT_OBJECT_DIRECTORY",
        "GIT_DIR",
        "GIT_INDEX_FILE",
    ],
)
def test_git_settings_change_no_result(book, repo, tmp_path, monkeypatch, variable):
    write(repo / "docs/Guide.MD", "# Releases\nShip on Tuesdays.\n")
    write(repo / "cart.py", CODE)
    memory = cite(book, "Totals are summed", "cart.py:1-2")
    commit_all(repo, "最初的提交")
    task = book.tasks.add("Refunds").task.id
    book.tasks.next()
    write(repo / "退款.py", "pass\n")
    commit_all(repo, "修复退款")
    os.utime(repo / "cart.py")
    settings = str(write(tmp_path / "config", SETTINGS))
    monkeypatch.setenv(variable, "1" if variable.endswith("PATHSPECS") else settings)
    run(repo, "index", "--git-log")
    outcome = book.tasks.finish(task).task.outcome
    assert (outcome.files, outcome.summary) == (("退款.py",), "修复退款")
    assert book.search("ship on tuesdays")[0].id == "docs/Guide.MD"
    assert [hit.title for hit in book.search("最初的提交", kinds="commit", paths="cart.py")] == ["最初的提交"]
    assert [len(commit) for commit in run_json(repo, "purge", memory, "--yes")["git"]["commits"]] == [7]


@POSIX
@pytest.mark.parametrize("entry", ["", ".", "tools", "{repo}", "{repo}/tools", "{link}"])
def test_a_program_that_came_with_the_clone_is_never_started(repo, tmp_path, monkeypatch, entry):
    write(repo / "guide.md", "Ship on Tuesdays.\n")
    for name in ("git", "lorebook", "tools/git", "tools/lorebook"):
        write(repo / name, f"#!/bin/sh\n: > {tmp_path}/started\n").chmod(0o755)
    (link := tmp_path / "link").symlink_to(repo)
    monkeypatch.chdir(repo)
    real = os.path.dirname(shutil.which("git"))  # noqa: PTH120
    monkeypatch.setenv("PATH", entry.format(repo=repo, link=link) + os.pathsep + real)
    assert run_json(repo, "search", "ship")[0]["id"] == "guide.md"
    assert "not on PATH" in run(repo, "init", "claude", ok=False).output
    assert not (tmp_path / "started").exists()


def test_no_odd_value_in_a_record_stops_a_command(book, repo):
    write(repo / "cart.py", CODE)
    memory = cite(book, "Totals are summed", "cart.py:1-2")
    values = ["", -1, 10**30, None, [[]], {"a": None}, "\0", "0001-01-01T00:00:01Z", ["f" * 40, "--all"]]
    shapes = [
        lambda value: {"created": value},
        lambda value: {"links": value},
        lambda value: {"type": "bug", "metadata": {"state": value, "author": value}},
        lambda value: {"evidence": [{"path": "gone.py", "start": 1, "commit": value, "bytes": value}]},
        lambda value: {"kind": "task", "status": "in_progress", "metadata": {"claim": value, "plan": value}},
        lambda value: {"kind": "task", "status": "done", "metadata": {"outcome": {"at": value, "commits": value}}},
    ]
    for number, fields in enumerate(shape(value) for shape in shapes for value in values):
        header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
        folder = "boards/odd" if "kind" in fields else "memories"
        write(repo / f".lorebook/{folder}/{number}.md", f"---\n{header}---\nOdd totals {number}\n")
    read_everything(repo, memory)
