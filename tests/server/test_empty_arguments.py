"""An empty argument is one that was not given, and emptying a field takes `clear`."""

import json

import pytest

from lorebook.server.tool_sets import tools_in
from tests.support import agent_in_process, run, run_json, write

EMPTY = ["", "  ", [], [""], {}, None]
TOOLS = tools_in(["native", "totem", "agendum"])


@pytest.fixture
def agent(repo):
    with agent_in_process(repo, "native", "totem", "agendum") as connected:
        yield connected


@pytest.fixture
def task(book):
    book.tasks.add("First")
    return book.tasks.add("Second", criteria=["It works"], depends_on="item-001", tags="api", notes="Slowly").task.id


@pytest.fixture
def memory(book, repo):
    write(repo / "cart.py", "total = 0\n")
    other = book.memories.create("note", "Other", "Something else.").id
    fields = {"tags": "money", "details": "Exact.", "evidence": "cart.py:1", "links": other, "event_at": "2026-05-10"}
    return book.memories.create("decision", "Cents", "Use cents.", metadata={"rationale": "Sums"}, **fields).id


def filled(name, empty, **given):
    """A call from a client that fills in every argument."""
    return dict.fromkeys(TOOLS[name].schema["properties"], empty) | given


@pytest.mark.parametrize("empty", EMPTY, ids=repr)
def test_empty_arguments_change_nothing(agent, book, task, memory, empty):
    before = book.record(task).record, book.record(memory).record
    assert "Changed" not in agent.call("update", **filled("update", empty, id=task, note="hi"))
    assert "nothing to change" in agent.error("update", **filled("update", empty, id=memory))
    assert "nothing to change" in agent.error("memory_update_tool", **filled("memory_update_tool", empty, id=memory))
    if empty is not None:
        assert "Nothing changed" in agent.call("update", id=memory, metadata={"rationale": empty})
    assert (book.record(task).record, book.record(memory).record) == before
    calls = {
        "add_task": {"title": "Third"},
        "remember": {"type": "note", "statement": "Ship on Tuesdays."},
        "search": {"query": "cents"},
        "ingest_plan": {"text": "- [ ] Fourth"},
        "pm_add": {"project": "shop", "title": "Fifth"},
        "pm_search": {"query": "cents"},
        "memory_search_tool": {"query": "cents"},
        **{name: {} for name in ("list", "status", "context", "next_task", "memory_list_tool")},
        "finish_task": {"id": task},
    }
    for name, given in calls.items():
        assert agent.call(name, **filled(name, empty, **given))


def test_empty_json_in_a_string_and_required_lists(agent, task):
    assert "Changed" not in agent.call("update", id=task, note="hi", criteria="[]", depends_on="null", metadata="{}")
    assert json.loads(agent.call("memory_create_tool", type="note", title="T", statement="S", tags=[]))["id"]


def test_zero_is_a_value(agent, book, memory):
    assert agent.call("update", id=memory, importance=0).endswith("Changed: importance.")
    assert book.memories.get(memory).record.importance == 0


def test_clearing_is_explicit_and_named(agent, book, repo, task, memory):
    answer = agent.call("update", id=task, priority="high", clear=["criteria", "depends_on"])
    assert answer.endswith("Changed: priority, criteria (cleared), depends_on (cleared).")
    fields = ["tags", "event_at", "evidence", "links", "details"]
    assert run_json(repo, "update", memory, "--clear", ",".join(fields))["changed"] == fields
    record = book.memories.get(memory).record
    assert not any(getattr(record, field) for field in fields)
    assert "not one of" in agent.error("update", id=task, clear=["title"])
    assert "both given and cleared" in agent.error("update", id=task, tags=["a"], clear=["tags"])


def test_an_empty_option_of_a_command_is_left_out(book, repo, task):
    before = book.tasks.get(task).record
    empty = ["--criterion", "", "--tag", ",", "--depends=", "--notes", " ", "-p", ""]
    run(repo, "--project", "", "board", "-b", "", "edit", task, *empty, "--title", "Renamed")
    run(repo, "update", task, "--priority", "", "--statement", "", "--note", "Going well")
    after = book.tasks.get(task).record
    kept = ("criteria", "tags", "links", "statement", "priority")
    assert [after.title, *(getattr(after, name) for name in kept)] == ["Renamed", *(getattr(before, n) for n in kept)]
    assert len(run_json(repo, "board", "--limit", "")) == 2
    run(repo, "update", task, "--clear", "criteria")
    assert not book.tasks.get(task).record.criteria
