"""Memories through the command line and the native tools."""

import json
import re
import subprocess
import sys

import pytest

from tests.support import agent_in_process, commit_all, run, run_json, write, write_corpus


@pytest.fixture
def tools(repo):
    with agent_in_process(repo) as agent:
        yield agent


def short(text):
    return re.search(r"\b[0-9a-f]{8}\b", text)[0]


def create(repo, title, statement, *more):
    return run_json(repo, "create", "--type", "decision", "--title", title, "--statement", statement, *more)


def test_a_memorys_life_on_the_command_line(repo):
    made = create(repo, "Cents", "Money is cents.", "--tags", "Money Rules,cart", "--importance", "0.9")
    key = made["id"]
    assert (made["status"], made["warnings"], made["conflicts"]) == ("active", None, None)
    assert made["path"].startswith(str(repo / ".lorebook"))
    assert run_json(repo, "update", key, "--title", "Whole cents", "--reason", "clearer")["tags"] == [
        "money-rules",
        "cart",
    ]
    assert run_json(repo, "delete", key, "--reason", "oops")["status"] == "deleted"
    assert run_json(repo, "list") == []
    assert run_json(repo, "restore", key)["status"] == "active"
    assert "title: Cents → Whole cents" in run(repo, "history", key, "--text").stdout
    assert [event["action"] for event in run_json(repo, "get", key)["history"]] == [
        "create",
        "update",
        "delete",
        "restore",
    ]
    newer = create(repo, "Decimals", "Prices are decimal.", "--related", key)["id"]
    assert run_json(repo, "get", newer)["relatedMemoryIds"] == [key]
    assert run_json(repo, "supersede", key, "--by", newer)["status"] == "superseded"
    assert "nope" in run(repo, "delete", "nope", "--reason", "x", ok=False).stderr


def test_history_is_numbered_as_undo_counts_it(repo):
    key = create(repo, "Cents", "Money is cents.")["id"]
    run(repo, "update", key, "--title", "Whole cents")
    run(repo, "update", key, "--tags", "money")
    assert re.findall(r"^(\d)\. ", run(repo, "history", key, "--text").stdout, re.MULTILINE) == ["1", "2", "3"]
    assert run_json(repo, "history", key)[1]["reason"] == "maintenance"
    (number,) = (event["number"] for event in run_json(repo, "history", key) if "title" in event.get("changes", ()))
    run(repo, "undo", key, "--change", str(number))
    after = run_json(repo, "get", key)
    assert (after["title"], after["tags"]) == ("Cents", ["money"])


def test_ids_may_keep_the_brackets_of_a_context(tools, repo):
    kept = create(repo, "Mail", "Mail goes through Postmark.")["id"][:8]
    conflict = create(repo, "Mail", "Mail goes through our relay.")["conflicts"][0]["id"]
    assert tools.call("get", id=f"[{conflict}]") == tools.call("get", id=conflict[:7])
    assert f"Kept {kept}" in tools.call("resolve", id=f"[{conflict}]", keep=f"[{kept}]")


def test_check_fails_until_all_is_settled(repo):
    write(repo / "a.py", "LIMIT = 20\n")
    key = create(repo, "Limit", "Carts are small.", "--evidence", '[{"path": "a.py", "startLine": 1, "endLine": 1}]')[
        "id"
    ]
    assert run_json(repo, "check")["ok"]
    write(repo / "a.py", "LIMIT = 500\n")
    conflict = create(repo, "Limit", "Anything goes.")["conflicts"][0]["id"]
    assert all(
        part in run(repo, "check", "--text", ok=False).stdout for part in (key[:8], "a.py:1 has changed", conflict)
    )
    assert run_json(repo, "get", key)["warnings"] == ["The code at a.py:1 has changed."]
    assert run_json(repo, "get", key, "--no-evidence")["status"] == "active"
    run(repo, "update", key, "--confirm")
    run(repo, "resolve", conflict, "--keep", "both")
    assert run_json(repo, "check")["ok"]
    assert [found["id"] for found in run_json(repo, "conflicts", "--resolved")] == [conflict]
    run(repo, "resolve", conflict, "--undo")
    assert [found["id"] for found in run_json(repo, "conflicts")] == [conflict]


def test_reading_loads_neither_numpy_nor_the_model(repo):
    key = create(repo, "Cents", "Money is cents.")["id"]
    script = f"""import sys
from lorebook.cli.main import cli
for command in (["get", {key!r}], ["list"], ["conflicts"]):
    cli(command, standalone_mode=False)
print(sorted({{"numpy", "onnxruntime", "networkx"}} & set(sys.modules)))"""
    done = subprocess.run([sys.executable, "-c", script], cwd=repo, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "[]"


@pytest.mark.parametrize("tags", ['["a","b"]', "a, b", ["A", " b"]])
def test_a_list_may_come_as_a_string(tools, tags):
    said = tools.call("remember", type="decision", statement="Use Postgres, not MySQL, for billing", tags=tags)
    shown = tools.call("get", id=short(said))
    assert "Tags: a, b\n" in shown
    assert shown.count("Use Postgres, not MySQL, for billing\n") == 1


def test_wrong_arguments_are_named(tools):
    assert "`tag`" in tools.error("remember", type="note", statement="x", tag="a")
    assert "`reasonRejected`" in tools.error("remember", type="rejected_idea", statement="x")
    assert "item-999" in tools.error("update", id="item-999", status="done")
    key = short(tools.call("remember", type="note", statement="x"))
    assert "`note` is for tasks" in tools.error("update", id=key, note="hello")
    assert "nothing to change" in tools.error("update", id=key)
    assert "`tags` does not apply" in tools.error("list", kind="conflict", tags="a")


def test_the_tools_stay_small(tools):
    sizes = {tool.name: len(tool.model_dump_json(by_alias=True, exclude_none=True)) for tool in tools.tools()}
    assert sizes["remember"] <= 1900
    assert sum(sizes[name] for name in ("remember", "get", "update", "list", "resolve")) < 4600


def test_every_write_says_where_it_went(tools, book):
    said = tools.call("remember", type="note", statement="I like short names.", user=True)
    assert str(book.project.folders.home) in said
    assert not book.project.store.exists()
    assert str(book.project.folders.home) in tools.call("update", id=short(said), status="delete", reason="no")
    assert "Restored" in tools.call("update", id=short(said), status="restore")
    assert str(book.project.store) in tools.call("remember", type="note", statement="Tabs are banned.")


def test_learnings_get_handles_and_conflicts(tools):
    assert "learning-001" in tools.call("remember", type="learning", statement="The deploy timeout is 30 s.")
    said = tools.call("remember", type="learning", statement="The deploy timeout is 300 s.", title="Deploys")
    conflict = re.search(r"Possible conflict (\S+):", said)[1]
    assert all(
        conflict in tools.call(*call[:1], **call[1])
        for call in (("list", {"kind": "conflict"}), ("get", {"id": "learning-001"}))
    )
    assert "superseded" in tools.call("resolve", id=conflict, keep="learning-002")
    assert "Reopened" in tools.call("resolve", id=conflict, undo=True)


def test_update_get_and_list_serve_tasks(tools, book):
    book.tasks.add("Add login")
    for action, status in (
        ("block", "blocked"),
        ("unblock", "pending"),
        ("in_progress", "in_progress"),
        ("release", "pending"),
        ("review", "review"),
        ("cancel", "cancelled"),
        ("reopen", "pending"),
        ("delete", "deleted"),
        ("restore", "pending"),
    ):
        tools.call("update", id="item-001", status=action, reason="because")
        assert book.tasks.get("item-001").status == status
    tools.call("update", id="default/item-001", note="Halfway", priority="high")
    assert "Halfway" in tools.call("get", id="item-001")
    assert "Add login" in tools.call("list", kind="task") == tools.call("list", status="pending")


def test_get_shows_whatever_search_found(book, repo):
    write(repo / "docs/ops.md", "# Ops\nIntro.\n\n## Backups\nPelican backups run nightly.\n\n## Alerts\nNone.\n")
    commit_all(repo, "Move pelican backups to tape")
    write_corpus(repo / "rows.jsonl", [("r1", "A pelican row about backups")])
    book.index(repo / "docs", repo / "rows.jsonl", git_log=True)
    book.memories.create("note", "Pelican", "Pelican backups are encrypted.")
    hits = book.search("pelican")
    assert {hit.kind for hit in hits} == {"memory", "document", "commit", "row"}
    for hit in hits:
        for name in filter(None, (hit.id, hit.short_id, hit.location)):
            assert json.loads(run(repo, "get", name).stdout)["id"] == hit.id
            assert hit.text in run(repo, "get", name, "--text").stdout
