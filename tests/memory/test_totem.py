"""totem's tools and commands, as its users call them."""

import json
import shlex

import pytest

from lorebook.memory.types import TYPES
from lorebook.server.tool_sets import tools_in
from tests.support import agent_in_process, run, run_json, write

ITEM_KEYS = {
    *("id", "type", "title", "statement", "details", "tags", "status", "confidence", "importance", "scope"),
    *("evidence", "relatedMemoryIds", "createdAt", "updatedAt", "verifiedAt", "verifiedCommit", "schemaVersion"),
    "metadata",
}


@pytest.fixture
def call(repo):
    with agent_in_process(repo, "totem") as agent:
        yield lambda name, /, **arguments: json.loads(agent.call(name, **arguments))


def test_every_typed_tool_stores_each_of_its_parameters(call):
    tools = tools_in(["totem"])
    assert len(tools) == 29
    values = {"texts": ["a, b"], "objects": [{"id": "a"}], "flag": False, "fraction": 0.4, "line": 3}
    for name in [name for name in tools if name.endswith("_create")]:
        kind = TYPES[name.removesuffix("_create")]
        given = {f: values.get(f.kind, f.example) for f in kind.fields if f.parameter in tools[name].arguments}
        made = call(name, title=name, statement=name, tags=["T"], **{f.parameter: value for f, value in given.items()})
        item = call("memory_get_tool", id=made["id"])
        assert (item["type"], item["tags"]) == (kind.name, ["t"])
        assert item["metadata"].items() >= {field.key: value for field, value in given.items()}.items()
    made = call("flag_ambiguity", title="Start", question="From when?", tags=[], impact="high")
    assert call("memory_get_tool", id=made["id"])["statement"] == "From when?"


def test_a_session_over_totems_tools(call, repo, tmp_path):
    call("totem_init_tool")
    write(repo / "q.py", "QUEUE = 'sql'\n")
    fields = {"type": "decision", "title": "Queue", "tags": ["jobs"], "metadata": {"rationale": "Fewer parts"}}
    cited = [{"path": "q.py", "startLine": 1, "endLine": 1}]
    key = call("memory_create_tool", statement="Jobs wait in a table.", evidence=cited, **fields)["id"]
    rival = call("memory_create_tool", statement="A broker holds work.", related_memory_ids=[key], **fields)
    call("gotcha_create", title="make lint passes", statement="It needs node.", tags=["cmd:make lint", "task:ci"])
    assert call("memory_commands_tool") == call("memory_tasks_tool") == call("memory_recent_tool", limit=1)
    assert rival["conflicts"][0]["itemB"] == key
    assert (
        call("resolve_conflict_tool", conflict_id=rival["conflicts"][0]["id"], resolution="Keep existing")["winner"]
        == key
    )
    write(repo / "q.py", "QUEUE = 'other'\n")
    (found,) = call("memory_search_tool", query="where do jobs wait", types=["decision"])
    assert found.keys() >= ITEM_KEYS | {"warnings"}
    assert key in call("engineering_context_tool", tags=["Jobs"], task="Retry jobs", token_budget=500)["selectedIds"]
    updated = call("memory_update_tool", id=key, evidence=cited, metadata={"note": 1})
    assert (updated["status"], updated["metadata"]) == ("active", {"note": 1})
    assert call("memory_delete_tool", id=key, reason="done")["status"] == "deleted"
    assert [item["type"] for item in call("memory_list_tool", status="active", sort="importance")] == ["gotcha"]
    (tmp_path / "other").mkdir()
    assert call("memory_import_tool", data=call("memory_export_tool"), project=str(tmp_path / "other"))["imported"] == 3


def test_totems_commands_run_with_totems_flags(repo, monkeypatch):
    monkeypatch.chdir(repo)
    run(repo, "init")
    create = """create --type decision --title Queue --tags jobs,sql --confidence 0.8 --metadata '{"rationale": "x"}'"""
    key = run_json(repo, *shlex.split(create), "--statement", "Jobs wait in a table.")["id"]
    conflict = run_json(repo, *shlex.split(create), "--statement", "A broker holds work.")["conflicts"][0]["id"]
    run(repo, "resolve", conflict, "--resolution", "Kept existing: Queue")
    for command in (
        "search --query 'jobs table' --tags sql --types decision --include-stale --limit 3",
        "list --type decision --tags sql --status active --sort created_at --limit 3",
    ):
        (item,) = run_json(repo, *shlex.split(command))
        assert (item["id"], item.keys() >= ITEM_KEYS) == (key, True)
    assert run_json(repo, "tasks") == run_json(repo, "commands") == []
    context = "context --tags jobs --task 'Add retries' --current-task 'Jobs that fail' --budget 4096 --include-stale"
    assert run_json(repo, *shlex.split(context))["selectedIds"] == [key]
    run(repo, "export", "-o", "backup.json")
    assert run_json(repo, "import", "backup.json")["skipped"] == 2
