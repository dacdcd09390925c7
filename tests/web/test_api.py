"""The JSON API and MCP over HTTP, as their users call them."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook.server.api import ROUTED
from tests.support import agent_in_process, run, run_json


@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}])
def test_what_one_client_stores_another_finds(served, options):
    with served.agent(**options) as writer, served.agent(**options) as reader:
        writer.call("remember", type="note", statement="Redis was replaced by Postgres queues: naïve → 日本")
        assert "naïve → 日本" in reader.call("search", query="why did we stop using redis?")
        assert "`tag`" in reader.error("search", query="x", tag="a")
    assert "naïve → 日本" in served.call("GET", "/search", query="redis")["hits"][0]["snippet"]


def test_a_record_from_creation_to_deletion(served):
    key = served.call("POST", "/records", type="note", statement="Deploys run on Tuesdays", tags="ops, ci")["id"]
    assert served.call("PATCH", f"/records/{key[:8]}", importance=0.9)["importance"] == 0.9
    assert served.call("GET", f"/records/{key}")["tags"] == ["ops", "ci"]
    assert [item["id"] for item in served.call("GET", "/records", tags=["other", "ci"])] == [key]
    assert served.call("GET", "/context", task="when do we deploy", budget=300)["selectedIds"] == [key]
    served.call("PATCH", f"/records/{key}", status="deleted", reason="No longer so")
    assert served.call("GET", "/search", query="deploys")["hits"] == []


def test_the_brief_on_a_folder(served):
    key = served.call("POST", "/records", type="note", statement="Deploys run on Tuesdays")["id"]
    served.call("PATCH", f"/records/{key}", files=["ops/deploy.sh"])
    assert [memory["id"] for memory in served.call("GET", "/about", name=".")["memories"]] == [key]


def test_empty_arguments_count_as_not_given(served):
    key = served.call("POST", "/board/tasks", title="Refunds", priority="", criteria=["It works"])["id"]
    assert served.call("PATCH", f"/records/{key}", note="hi", criteria=[], title="")["changed"] == []
    assert served.call("GET", "/board", limit="", board="")["total"] == 1
    assert served.call("PATCH", f"/records/{key}", clear=["criteria"])["changed"] == ["criteria"]


def test_search_explains_switches_stages_and_logs(ids, served):
    hit = served.call("GET", "/search", query="race for a seat", explain=True, off="vector,rescore,graph")["hits"][0]
    assert hit["id"] == ids["locks"] and "vector" not in hit["explanation"]["signals"]
    assert sum(hit["explanation"]["parts"].values()) == pytest.approx(hit["score"])
    served.call("GET", "/search", query="unlogged", log=False)
    assert [asked["query"] for asked in served.call("GET", "/inspector/latest")["queries"]] == ["race for a seat"]


def test_the_page_lists_what_an_agent_on_stdio_asked_and_what_was_asked_in_a_shell(ids, repo, served):
    with agent_in_process(repo) as agent:
        agent.call("search", query="race for a seat")
    run(repo, "search", "my own question")
    served.call("GET", "/search", query="refunds")
    asked = served.call("GET", "/inspector/latest")["queries"]
    assert [(each["query"], each["by"]) for each in asked] == [
        ("refunds", "http"),
        ("my own question", "cli"),
        ("race for a seat", "mcp"),
    ]


def test_a_task_from_adding_to_finishing(served):
    served.call("POST", "/board/tasks", title="First")
    served.call("POST", "/board/tasks", title="Second", depends_on=["item-001"], criteria=["It works"])
    assert "It works" in served.call("GET", "/board/tasks/item-002/package")["package"]
    assert served.call("POST", "/board/next", agent="a")["task"]["title"] == "First"
    assert served.call("POST", "/board/next", agent="b")["task"] is None
    assert (
        served.call("POST", "/board/tasks/item-001/finish", decisions=["Keep it small"])["ready"][0]["title"]
        == "Second"
    )
    board = served.call("GET", "/board", limit=1)
    assert ([task["title"] for task in board["tasks"]], board["total"]) == (["Second"], 2)


def test_errors_are_json_with_the_cause(served):
    for method, path, body, status, cause in (
        ("GET", "/api/search", None, 400, "needs `query`"),
        ("GET", "/api/search?query=x&tag=a", None, 400, "Did you mean `tags`"),
        ("GET", "/api/search?query=x&limit=many", None, 400, "integer"),
        ("GET", "/api/records/nothing", None, 404, "nothing"),
        ("GET", "/api/nothing", None, 404, "GET /api/records/{id},"),
        ("PUT", "/api/records", None, 405, "Method"),
        ("POST", "/api/records", b"{", 400, "not JSON"),
        ("POST", "/api/records", b"\xff", 400, "not JSON"),
        ("POST", "/api/records", b"[" * 100_000, 400, "not JSON"),
        ("POST", "/api/records", b"[]", 400, "JSON object"),
    ):
        response = served.http.request(method, path, content=body)
        assert response.status_code == status and cause in response.json()["error"], (path, response.text)


def test_no_argument_makes_the_server_fail(ids, served):
    words = st.sampled_from(["note", "task", "item-002", "a.py:1", "../x", "", "\0", "-1", "true", "[1]", "2026-01-01"])
    plain = words | st.text(max_size=8) | st.integers() | st.booleans() | st.none()
    values = plain | st.lists(plain, max_size=2) | st.dictionaries(words, plain, max_size=2)

    @given(st.data())
    def call_each(data):
        for endpoint in data.draw(st.lists(st.sampled_from(ROUTED), min_size=3, max_size=6)):
            body = dict.fromkeys(endpoint.required, "note")
            body |= data.draw(st.dictionaries(st.sampled_from(["project", *endpoint.arguments]), values, max_size=2))
            method, path = re.sub(
                r"\{.*?\}", data.draw(st.sampled_from([ids["timer"], ids["locks"], "%00"])), endpoint.route
            ).split()
            assert served.http.request(method, path, json=body).status_code < 500

    call_each()


def test_every_public_endpoint_is_documented():
    manual = (Path(__file__).parents[2] / "docs/reference.md").read_text("utf-8")
    public = {operation.route.replace(":path", "") for operation in ROUTED if "/api/inspector/" not in operation.route}
    assert public == set(re.findall(r"\| `(\w+ /api/\S+)`", manual))


def test_a_hit_has_one_shape_everywhere(ids, repo, served):
    over_http = served.call("GET", "/search", query="race for a seat", kinds="memory")["hits"][0]
    printed = run_json(repo, "search", "race for a seat", "--kind", "memory")[0]
    with served.agent() as agent:
        as_totem = json.loads(agent.call("memory_search_tool", query="race for a seat"))[0]
    assert over_http["id"] == ids["locks"] and {"statement", "snippet", "status"} <= over_http.keys()
    assert over_http.keys() == printed.keys() == as_totem.keys()


def test_review_lists_settles_and_undoes(served):
    texts = ("Deploys run on Tuesdays.", "Deploys run whenever a change is merged.")
    old, new = (served.call("POST", "/records", type="note", statement=text) for text in texts)
    assert [earlier["id"] for earlier in new["earlier"]] == [old["id"]]
    assert [case["id"] for case in served.call("GET", "/review")["cases"]] == [new["id"]]
    served.call("POST", "/review", id=new["id"], verdict="replaces", other=old["id"])
    assert served.call("GET", "/review")["cases"] == []
    served.call("POST", "/review", id=new["id"], verdict="undo")
    assert served.call("GET", f"/records/{old['id']}")["status"] == "active"
