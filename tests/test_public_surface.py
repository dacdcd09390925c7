"""What programs may rely on. Names, arguments and JSON keys may be added, but none of the recorded ones may go.

`public_surface.json` was recorded from version 0.1.0 with the functions below. Add to it by hand; never record it anew.
"""

import inspect
import json
from operator import attrgetter
from pathlib import Path

import click
import pytest

import lorebook
from lorebook import Lorebook, LorebookError
from lorebook.cli.main import cli
from tests.support import agent, run, run_json, write
from tests.web import sample
from tests.web.serving import serving

RECORDED = json.loads(Path(__file__).with_name("public_surface.json").read_text("utf-8"))
# The keys inside these are data, such as the names of ranking stages, and not part of a shape.
OPEN_MAPPINGS = {"timings", "parts", "signals", "metadata", "changes", "data"}
PLAN = "## Task 1: Print tickets\n\n## Task 2: Scan tickets\n"


def lost(section, found):
    """The recorded names that are missing, by what they belong to."""
    missing = {owner: set(names.split()) - set(found[owner]) for owner, names in RECORDED[section].items()}
    return {owner: names for owner, names in missing.items() if names}


def keys(value, prefix=""):
    """The dotted path of every key in a JSON value. The items of a list count together."""
    if isinstance(value, list):
        return {path for item in value for path in keys(item, f"{prefix}[].")}
    if not isinstance(value, dict):
        return set()
    inner = (keys(item, f"{prefix}{key}.") for key, item in value.items() if key not in OPEN_MAPPINGS)
    return {prefix + key for key in value}.union(*inner)


def flags(command=cli, name="lorebook"):
    context = click.Context(command)
    found = {name: {flag for param in command.params for flag in param.opts + param.secondary_opts if flag[0] == "-"}}
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        found |= flags(command.get_command(context, child), f"{name} {child}")
    return found


def tool_schemas(repo):
    with agent(repo, "--tools", "native", "--tools", "totem", "--tools", "agendum") as client:
        return {tool.name: tool.input_schema for tool in client.tools()}


def arguments(function):
    """Those that can be given by position, in order; and the names of all."""
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind < p.KEYWORD_ONLY], [p.name for p in parameters]


def command_answers(book, ids):
    root = book.project.root
    write(root / "plan.md", PLAN)
    conflict = run_json(root, "conflicts")[0]["id"]
    commands = {
        "index": ["index"],
        "search": ["search", "seats waiting room timer"],
        "search --explain": ["search", "seats locked in May 2026", "--explain", "--why-not", ids["old"]],
        "search --all": ["search", "seats, A basket has", "--all"],
        "queries": ["queries"],
        "context": ["context", "kiosk idle timeout and refunds"],
        "context --explain": ["context", "lock seats", "--explain"],
        "sources list": ["sources", "list"],
        "topics": ["topics"],
        "topics TOPIC": ["topics", "inventory"],
        "get MEMORY": ["get", ids["locks"]],
        "get TASK": ["get", ids["timer"]],
        "get CONFLICT": ["get", conflict],
        "get SECTION": ["get", book.search("waiting room", kinds="document")[0].id],
        "list": ["list"],
        "list --kind task": ["list", "--kind", "task"],
        "recent": ["recent"],
        "history": ["history", ids["locks"]],
        "conflicts": ["conflicts"],
        "status": ["status"],
        "status --all": ["status", "--all"],
        "board list": ["board", "list"],
        "board boards": ["board", "boards"],
        "board show": ["board", "show", ids["extend"]],
        "board show --package": ["board", "show", ids["timer"], "--package"],
        "export": ["export"],
        "create": ["create", "--type", "note", "--title", "Deploys", "--statement", "Deploys run on Tuesdays."],
        "learn": ["learn", "Scanners need a night to charge."],
        "update": ["update", ids["order"], "--importance", "0.9"],
        "undo": ["undo", ids["order"]],
        "delete": ["delete", ids["order"], "--reason", "Outdated"],
        "restore": ["restore", ids["order"]],
        "supersede": ["supersede", ids["order"], "--by", ids["locks"]],
        "resolve": ["resolve", conflict, "--keep", ids["new"]],
        "board add": ["board", "add", "Order paper"],
        "board next": ["board", "next"],
        "board note": ["board", "note", ids["timer"], "Half done"],
        "board done": ["board", "done", ids["timer"], "--decisions", "The warning is a banner"],
        "board block": ["board", "block", ids["button"], "Needs a design"],
        "board ingest": ["board", "ingest", root / "plan.md"],
        "consolidate": ["consolidate", "--dry-run"],
    }
    answers = {"check": json.loads(run(root, "check", ok=False).stdout)}
    answers |= {name: run_json(root, *command) for name, command in commands.items()}
    write(root / "backup.json", json.dumps(answers["export"]))
    return answers | {"import": run_json(root, "import", root / "backup.json")}


def route_answers(book, ids):
    conflict = run_json(book.project.root, "conflicts")[0]["id"]
    requests = {
        "GET /search": ("/search", {"query": "seats waiting room timer", "explain": True}),
        "GET /context": ("/context", {"task": "kiosk idle timeout and refunds"}),
        "GET /records": ("/records", {}),
        "GET /records?kind=task": ("/records", {"kind": "task"}),
        "GET /records?kind=conflict": ("/records", {"kind": "conflict"}),
        "GET /records/MEMORY": (f"/records/{ids['locks']}", {}),
        "GET /records/TASK": (f"/records/{ids['timer']}", {}),
        "GET /records/CONFLICT": (f"/records/{conflict}", {}),
        "GET /board": ("/board", {}),
        "GET /board/tasks/ID/package": (f"/board/tasks/{ids['timer']}/package", {}),
        "POST /records": ("/records", {"type": "note", "statement": "Deploys run on Tuesdays."}),
        "PATCH /records/ID": (f"/records/{ids['order']}", {"importance": 0.9}),
        "POST /conflicts/ID": (f"/conflicts/{conflict}", {"keep": ids["new"]}),
        "POST /board/tasks": ("/board/tasks", {"title": "Order paper"}),
        "POST /board/next": ("/board/next", {}),
        "POST /board/tasks/ID/finish": (f"/board/tasks/{ids['timer']}/finish", {"decisions": ["It is a banner"]}),
    }
    with serving(book.project.root) as served:
        answers = {name: served.call(name.split()[0], path, **given) for name, (path, given) in requests.items()}
        assert served.stranger.get("/health").json() == {"status": "ok"}
        assert served.http.get("/").status_code == 200
        return answers | {"error": served.http.get("/api/records/nothing").json()}


def tool_answers(book, ids):
    """Only totem's tools answer in JSON. The others answer in text."""
    calls = {
        "memory_get_tool": {"id": ids["locks"]},
        "memory_list_tool": {},
        "memory_recent_tool": {},
        "memory_search_tool": {"query": "seats, A basket has"},
        "engineering_context_tool": {"tags": ["kiosk", "inventory"]},
        "memory_export_tool": {},
        "memory_create_tool": {"type": "gotcha", "title": "Deploys", "statement": "They are slow.", "tags": ["ops"]},
        "memory_update_tool": {"id": ids["order"], "title": "Lock order", "reason": "Shorter"},
        "memory_delete_tool": {"id": ids["order"], "reason": "Outdated"},
    }
    with serving(book.project.root) as served, served.agent() as client:
        return {name: json.loads(client.call(name, **given)) for name, given in calls.items()}


ANSWERS = {"command keys": command_answers, "route keys": route_answers, "tool keys": tool_answers}


@pytest.mark.parametrize("section", ANSWERS)
def test_json_keeps_its_keys(book, section):
    answers = ANSWERS[section](book, sample.add_cases(book) | sample.add_board(book))
    assert lost(section, {name: keys(answer) for name, answer in answers.items()}) == {}


def test_the_package_exports_its_names():
    from lorebook.evals import evaluate

    assert {"Hit", "Lorebook", "LorebookError", "Record", "Results"} <= set(lorebook.__all__)
    assert all(callable(getattr(lorebook, name)) for name in lorebook.__all__)
    assert callable(evaluate) and lorebook.__version__


def test_the_library_keeps_its_names_and_arguments(book):
    for name, recorded in RECORDED["library"].items():
        by_position, names = arguments(Lorebook if name == "Lorebook" else attrgetter(name)(book))
        positional, _, named = (part.split() for part in recorded.partition("*"))
        assert by_position[: len(positional)] == positional and set(named) <= set(names), name


def test_results_keep_their_attributes(book):
    sample.add_cases(book)
    results = book.search("seats are locked")
    things = {
        "results": results,
        "hit": results[0],
        "record": results[0].record,
        "index report": book.index(),
        "context": book.context("lock seats"),
    }
    assert isinstance(results, lorebook.Results) and isinstance(results[0], lorebook.Hit)
    assert isinstance(results[0].record, lorebook.Record)
    assert lost("attributes", {name: dir(thing) for name, thing in things.items()}) == {}


def test_commands_keep_their_flags():
    assert lost("flags", flags()) == {}


def test_tools_keep_their_arguments_and_require_no_more(repo):
    schemas = tool_schemas(repo)
    assert lost("tools", {name: schema["properties"] for name, schema in schemas.items()}) == {}
    for name, required in RECORDED["required by tools"].items():
        assert set(schemas[name].get("required", ())) <= set(required.split()), name


def test_settings_keep_their_names(repo, book, model_path, monkeypatch):
    shared = "exclude: [drafts/]\ndocuments: true\ngit_log: false\nquery_log: false\n"
    stages = "spelling: on, keyword: on, vector: on, graph: on, rescore: on, time: on, abstain: on"
    own = f"model: Xenova/all-MiniLM-L6-v2\nmodel_path: {json.dumps(str(model_path))}\nstages: {{{stages}}}\n"
    monkeypatch.delenv("LOREBOOK_MODEL_PATH")
    write(book.project.folders.home / "config.yaml", shared + own)
    write(repo / ".lorebook/config.yaml", f"format: 1\nsources: [notes.txt]\n{shared}")
    write(repo / "drafts/login.md", "Login tokens never expire.\n")
    write(repo / "notes.txt", "Login tokens expire hourly.\n")
    with Lorebook(repo) as opened:
        results = opened.search("login tokens")
    assert [(hit.path, "vector" in hit.signals) for hit in results] == [("notes.txt", True)] and not results.notices
    monkeypatch.setenv("LOREBOOK_OFF", "vector,rescore")
    with Lorebook(repo) as opened:
        assert "vector" not in opened.search("login tokens")[0].signals
    monkeypatch.setenv("LOREBOOK_OFF", "no-such-stage")
    with pytest.raises(LorebookError), Lorebook(repo) as opened:
        opened.search("login tokens")


def test_the_agent_is_named_by_the_environment(repo, monkeypatch):
    monkeypatch.setenv("LOREBOOK_AGENT", "night-shift")
    run(repo, "board", "add", "Order paper")
    assert "night-shift" in run(repo, "board", "next").stdout
