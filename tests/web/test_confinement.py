"""What a client with the token still cannot do: leave the project, or write to a read-only server."""

import json
from contextlib import suppress

import pytest

from lorebook import Lorebook
from lorebook.model.record import new_id
from lorebook.server.api import ROUTED
from lorebook.server.tool_sets import tools_in
from tests.support import new_repository, store, write
from tests.web.serving import serving, snapshot

SECRET = "zanzibar"
PLAN = f"# Plan\n\n## Task 1: Visit {SECRET}\n\nSoon.\n"
TOOLS = tools_in(["native", "totem", "agendum"])


@pytest.fixture
def outside(tmp_path, repo, book):
    """Another project, the user's own memory and source, and ways from the served project to a file that is not its."""
    other = new_repository(tmp_path / "other")
    plan = write(other / "plan.md", PLAN)
    with Lorebook(other) as theirs:
        store(theirs, {"title": f"Their {SECRET}"})
    store(book, {"id": "personal", "title": f"My {SECRET}"}, user=True)
    book.index(plan)
    write(other / "CLAUDE.md", f"# Rules\n\nRead about {SECRET}.\n")
    write(repo / "CLAUDE.md", "# Rules\n\n" + "\n".join(f"@{path}" for path in paths_out(other)))
    write(repo / ".gitignore", "private.md\n")
    write(repo / "private.md", PLAN)
    write(repo / ".git/plan.md", PLAN)
    (repo / "link.md").symlink_to(plan)
    (repo / "door").symlink_to(other, target_is_directory=True)
    return other


def paths_out(other):
    return [str(other / "plan.md"), "../other/plan.md", "link.md", "door/plan.md", "private.md", ".git/plan.md"]


def filled(tool):
    values = {"string": "x", "object": {}, "array": [], "boolean": True}
    return {name: values.get(tool.arguments[name].kind, 1) for name in tool.required}


def test_no_tool_takes_another_project(outside, served):
    before = snapshot(outside)
    with served.agent() as agent:
        for tool in (tool for tool in TOOLS.values() if tool.takes_project):
            assert "serves only" in agent.error(tool.name, **filled(tool), project=str(outside))
        for project in ("..", "../other", "door", "/", "a\0b", str(outside / "missing")):
            assert "serves only" in agent.error("search", query=SECRET, project=project)
            assert served.http.get("/api/records", params={"project": project}).status_code == 403
        agent.error("pm_add", project="../../../other", title="x")
        for project in (".", str(served.project.root), "src"):
            assert SECRET not in agent.call("search", query=SECRET, project=project)
    assert snapshot(outside) == before


@pytest.mark.parametrize("user_store", [False, True])
def test_no_path_leads_out(outside, repo, user_store):
    with serving(repo, user_store=user_store) as served, served.agent() as agent:
        for path in paths_out(outside):
            cited = [{"path": path, "startLine": 1, "endLine": 3}]
            errors = [
                agent.error("ingest_plan", path=path, preview=True),
                agent.error("pm_ingest", project="default", plan_file=path),
                agent.error("remember", type="note", statement="x", evidence=[f"{path}:1-3"]),
                agent.error("memory_create_tool", type="note", title="x", statement="x", tags=["a"], evidence=cited),
                agent.error("memory_import_tool", data=path),
            ]
            assert SECRET not in "".join(errors)
        agent.error("ingest_plan", path="~/plan.md")
        write(repo / "plan.md", "## Task 1: Stay at home\n")
        assert "Stay at home" in agent.call("ingest_plan", path="plan.md")


def test_no_argument_of_any_tool_reads_a_file_outside(repo, tmp_path):
    """This fails on a new argument that names a file and is not declared as a path."""
    plan = str(write(tmp_path / "plan.md", PLAN))
    with serving(repo, user_store=True) as served, served.agent() as agent:
        for tool in TOOLS.values():
            for name in tool.arguments:
                with suppress(AssertionError):  # Most of these calls are refused, for one reason or another.
                    agent.call(tool.name, **filled(tool) | {name: plan})
        assert SECRET not in agent.call("memory_export_tool")


def test_records_that_point_outside_show_nothing_of_it(outside, book, served):
    paths = paths_out(outside)
    (cited,) = store(book, {"title": "Cites", "evidence": [f"{path}:1-3" for path in paths]})
    task = served.call("POST", "/board/tasks", title="Read them", files=paths)
    shown = served.call("GET", f"/inspector/records/{cited.record.id}")
    assert {item["state"] for item in shown["evidence"]} == {"forbidden"}
    answers = [shown, served.call("GET", "/inspector/review"), served.call("GET", f"/board/tasks/{task['id']}/package")]
    answers += [served.http.get(f"/api/records/{name}").text for name in (*paths, "personal")]
    assert SECRET not in json.dumps(answers)


def test_the_user_store_and_other_projects_are_not_served(outside, book, served):
    before = snapshot(book.project.folders.home / "memories")
    with served.agent() as agent:
        answers = [
            agent.call("search", query=SECRET),
            agent.call("search", query=SECRET, origins=["user", "source"]),
            agent.call("list"),
            agent.call("status"),
            agent.call("memory_export_tool"),
            agent.call("pm_search", query=SECRET),
            agent.error("get", id="personal"),
            agent.error("update", id="personal", title="Theirs now"),
            agent.error("search", query=SECRET, all=True),
            agent.error("status", all="true"),
        ]
        assert SECRET not in "".join(answers)
        assert "user store" in agent.error("remember", type="note", statement="x", user=True)
        agent.call("pm_learn", content="Learnings stay in the project")
        agent.call("memory_create_tool", type="note", title="t", statement="So do these", tags=["a"])
        item = {"id": new_id(), "type": "gotcha", "title": "Imported", "statement": "s", "tags": ["a"], "scope": "user"}
        agent.call("memory_import_tool", data={"schema_version": 3, "items": [item | {"origin": "user"}]})
    assert snapshot(book.project.folders.home / "memories") == before
    assert len(served.call("GET", "/records")) == 3


def test_the_user_store_is_served_when_asked_for_and_other_projects_still_are_not(outside, repo):
    with serving(repo, user_store=True) as served, served.agent() as agent:
        found = agent.call("search", query=SECRET)
        assert f"My {SECRET}" in found and "Their" not in found
        assert "Their" not in agent.error("search", query=SECRET, all=True)
        assert served.call("POST", "/records", type="note", statement="Mine", user=True)["origin"] == "user"


def test_init_writes_only_the_store(repo, served):
    with served.agent() as agent:
        agent.call("totem_init_tool")
        agent.call("pm_init")
    assert {path.name for path in repo.iterdir()} == {".git", ".lorebook"}


def writing(operation):
    """Without a verdict, `review` only looks."""
    return filled(operation) | ({"verdict": "holds"} if operation.name == "review" else {})


def test_read_only_refuses_every_write_and_still_answers(ids, repo):
    write(repo / "plan.md", PLAN)
    before = snapshot(repo)
    with serving(repo, read_only=True) as served, served.agent() as agent:
        for tool in (tool for tool in TOOLS.values() if not tool.read_only):
            assert "read-only" in agent.error(tool.name, **writing(tool)), tool.name
        assert "`peek` must be true" in agent.error("next_task", peek="false")
        assert "read-only" in agent.error("pm_memory", action="append", scope="project", content="x")
        for operation in (operation for operation in ROUTED if not operation.route.startswith("GET")):
            method, path = operation.route.replace(":path", "").format(id=ids["timer"]).split()
            assert served.http.request(method, path, json=writing(operation)).status_code == 403

        listed = {tool.name for tool in agent.tools()}
        assert {"search", "next_task"} <= listed and not {"remember", "pm_next"} & listed
        assert "Warn buyers" in agent.call("next_task", peek=True)
        assert SECRET in agent.call("ingest_plan", path="plan.md", preview=True)
        assert "one expiry" in agent.call("pm_memory", action="Read")
        assert "Kiosk" in agent.call("context", task="kiosk idle timeout")
        assert served.call("GET", "/inspector/review")["total"] == 3
    assert snapshot(repo) == before
