import subprocess
import sys

import pytest

from lorebook.board.edits import split_prose
from tests.support import agent, agent_in_process, commit_all, run, run_json, write

PLAN = """\
## Task 1: Model the fare table
**Acceptance Criteria:**
- Every route has a fare

## Task 2: Draw the harbour map

## Task 3: Refund the fare of a cancelled sailing
Work out the amount of money to pay back.
**Depends:** Task 2
"""
DECISION = "Store fares and other amounts of money as whole cents, not floats"
NATIVE = {
    "ingest": ("ingest_plan", {"path": "plan.md"}),
    "next": ("next_task", {}),
    "status": ("status", {}),
    "done": lambda item, **more: ("finish_task", {"id": item, **more}),
}
AGENDUM = {
    "ingest": ("pm_ingest", {"project": "ferry", "plan_file": "plan.md"}),
    "next": ("pm_next", {"project": "ferry"}),
    "status": ("pm_status", {"project": "ferry"}),
    "done": lambda item, **more: ("pm_done", {"project": "ferry", "item_id": item, **more}),
}


def call(client, tool):
    return client.call(tool[0], **tool[1])


@pytest.mark.parametrize(("tools", "options"), [(NATIVE, ()), (AGENDUM, ("--tools", "agendum"))])
def test_plan_ingest_scope_execute_report_resume(repo, tools, options):
    write(repo / "plan.md", PLAN)
    commit_all(repo)
    with agent(repo, *options) as client:
        assert "3 tasks" in call(client, tools["ingest"])
        assert "Every route has a fare" in call(client, tools["next"])
        write(repo / "fares.py", "FARES = {}\n")
        commit_all(repo, "Add fares")
        assert "Changed: fares.py (1 commit)" in call(client, tools["done"]("item-001", decisions=DECISION))
    with agent(repo, *options) as client:
        status = call(client, tools["status"])
        assert all(said in status for said in ("2 pending, 1 done", DECISION, "Draw the harbour map"))
        assert "harbour map" in call(client, tools["next"])
        assert "Refund the fare" in call(client, tools["done"]("item-002"))
        assert DECISION in call(client, tools["next"])


def test_native_tools_on_tasks(repo):
    with agent_in_process(repo) as client:
        assert "item-001" in client.call("add_task", title="Paint", criteria='["Dry, even", "Red"]', tags="a, b")
        assert "- Dry, even\n- Red" in client.call("next_task", agent="ann")
        assert "Blocked" in client.call("update", id="item-001", status="blocked", reason="no paint")
        assert "no paint" in client.call("get", id="item-001")
        client.call("add_task", title="Dock", board="ops")
        assert "Cancelled: ops/item-001" in client.call("update", id="ops/item-001", status="cancelled")
        assert "Dock" in client.call("list", kind="task", board="ops")
        assert "item-999" in client.error("finish_task", id="item-999")
        assert "nothing was written" in client.call("ingest_plan", text="- [ ] Sand", preview=True)


def test_agendums_board_tools(repo, book):
    with agent_in_process(repo, "agendum") as client:
        assert len(client.tools()) == 14
        assert ".lorebook" in client.call("pm_init")
        client.call("pm_project", action="create", name="ferry", description="Island line")
        assert "Island line" in client.call("pm_project", action="get", name="ferry")
        assert "ferry: no tasks" in client.call("pm_project", action="list")
        lists = {"tags": "a, b", "key_files": "x.py,y.py", "acceptance_criteria": "Tests pass, Docs are updated"}
        client.call("pm_add", project="ferry", title="Paint", constraints="Use red, not blue, paint", **lists)
        client.call("pm_add", project="ferry", title="Launch", depends_on="item-001", type="", notes="")
        client.call("pm_block", project="ferry", item_id="item-001", reason="no paint")
        assert client.call("pm_board", project="ferry", status="blocked").endswith("[blocked] Paint — no paint")
        assert "waits for item-001 (blocked)" in client.call("pm_next", project="ferry")
        assert "item-999" in client.error("pm_done", project="ferry", item_id="item-999")
        assert "cannot name a board" in client.error("pm_add", project="../x", title="Escape")
    record = book.tasks.get("item-001").record
    assert (record.tags, record.files) == (("a", "b"), ("x.py", "y.py"))
    assert (record.criteria, record.constraints) == (("Tests pass", "Docs are updated"), ("Use red, not blue, paint",))


def test_agendums_memory_tools(repo):
    with agent_in_process(repo, "agendum") as client:
        client.call("pm_memory", action="append", scope="decisions", content="Tides come from the harbour feed")
        assert "harbour feed" in client.call("pm_memory", action="read", scope="decisions")
        assert "harbour feed" in client.call("pm_memory", action="search", query="tides")
        assert "learning-001" in client.call("pm_learn", content="Tides lag in spring", topics="tide, feed")
        assert "Linked to learning-001" in client.call("pm_learn", content="The feed drops", topics="tide, feed")
        client.call("pm_add", project="ferry", title="Chart the tides")
        found = {kind: client.call("pm_search", query="tides", source_type=kind) for kind in ("memory", "board_item")}
        assert ["Chart" in text for text in found.values()] == [False, True]
        assert "spring" not in found["memory"] + client.call("pm_search", query="tides", project="ferry")
        client.call("pm_supersede", entry_id="learning-001", reason="fixed", replacement_id="learning-002")
        replaced = client.call("pm_search", query="tides lag", source_type="learning")
        assert replaced.startswith("1. The feed drops") and "\n2. " not in replaced and "lag in spring" in replaced
        assert client.call("pm_consolidate")
        assert "read, write, append, search" in client.error("pm_memory", action="erase")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Use Postgres, not MySQL, for billing", 1),
        ("use bcrypt, never md5", 1),
        ("If the cache is down, Redis is skipped", 1),
        ("We accept Visa, American Express, Diners Club", 1),
        ("Validate the input, return 400 on failure", 1),
        ("A cart can add, change and remove a line", 1),
        ("Keep 10,000 rows at most", 1),
        ("Call it as `f(Use a, Use b)`", 1),
        ("Store money as cents, Keep one currency per cart", 2),
        ("use JWT for auth, store tokens in cookies", 2),
        ("Tests pass,Docs updated,No new warnings", 3),
        ("- Use red, Use blue\n- Sand first", 2),
    ],
)
def test_commas_split_only_what_stands_alone(text, parts):
    assert len(split_prose(text)) == parts


def test_the_command_line(repo):
    assert "No tasks yet" in run(repo, "board", "--text").stdout
    assert run_json(repo, "board", "ingest", write(repo / "plan.md", PLAN))["added"] == 3
    added = run_json(repo, "board", "-b", "ops", "add", "Dock", "--criterion", "Ropes, fenders", "-p", "low")
    assert (added["board"], added["criteria"]) == ("ops", ["Ropes, fenders"])
    assert run_json(repo, "board", "next", "--agent", "ann")["task"]["claim"]["agent"] == "ann"
    assert run_json(repo, "board", "block", "item-002", "no", "charts")["reason"] == "no charts"
    table = run(repo, "board", "--text", "--board", "default").stdout.splitlines()
    assert [line.split()[:2] for line in table[1:]] == [
        ["item-001", "in"],
        ["item-002", "blocked"],
        ["item-003", "pending"],
    ]
    assert run_json(repo, "board", "edit", "item-003", "--depends", "", "--tag", "x")["dependsOn"] != []
    run(repo, "update", "item-003", "--clear", "depends_on")
    run(repo, "board", "note", "default/item-001", "Half way")
    assert (
        run_json(repo, "board", "done", "default/item-001", "--decision", DECISION)["memories"][0]["type"] == "decision"
    )
    assert len(run_json(repo, "board", "show", "default/item-001")["progress"]) == 3
    assert run_json(repo, "status")["counts"]["done"] == 1
    assert [board["name"] for board in run_json(repo, "board", "boards")] == ["default", "ops"]
    assert "item-999" in run(repo, "board", "done", "item-999", ok=False).stderr


@pytest.mark.parametrize("command", ["status", "board"])
def test_reading_the_board_loads_nothing_heavy(book, repo, command):
    book.tasks.ingest(text=PLAN)
    book.tasks.finish("item-001", decisions=DECISION)
    arguments = [sys.executable, "-X", "importtime", "-m", "lorebook", command]
    imports = subprocess.run(arguments, cwd=repo, capture_output=True, text=True, check=True).stderr
    assert not {line.split()[-1] for line in imports.splitlines()} & {"numpy", "networkx", "onnxruntime", "markdown_it"}
