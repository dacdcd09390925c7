import json
import subprocess
import sys

import pytest

from lorebook.retrieval import query_log
from tests.support import agent_in_process, commit_all, run, run_json, run_process, store, write


@pytest.fixture
def notes(book, repo):
    write(repo / "docs/pay.md", "---\ndate: 2026-01-10\n---\n# Payments\n\nCards are charged when the order ships.\n")
    return store(
        book,
        {"title": "Order ids are opaque", "type": "decision", "tags": ["api"], "created": "2026-03-01T15:00:00Z"},
        {
            "title": "Export each order",
            "kind": "task",
            "board": "shop",
            "files": ["src/csv.py"],
            "created": "2026-05-01",
        },
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--kind document", "Payments"),
        ("--type Decision", "Order ids are opaque"),
        ("--tag API", "Order ids are opaque"),
        ("--board shop", "Export each order"),
        ("--status pending", "Export each order"),
        ("--path docs", "Payments"),
        ("--path src/*.py", "Export each order"),
        ("--since 2026-04-01", "Export each order"),
        ("--until 2026-02-01", "Payments"),
        ("--since 2026-03-01 --until 2026-03-01", "Order ids are opaque"),
        ("--origin project --kind task,commit", "Export each order"),
    ],
)
def test_filters(repo, notes, options, expected):
    assert [hit["title"] for hit in run_json(repo, "search", "order", *options.split())] == [expected]


def test_text_highlights_matches_and_json_has_their_places(repo, notes):
    assert "«Cards» are «charged» when" in run(repo, "search", "card", "charge", "--text").stdout
    hit = run_json(repo, "search", "--query", "card charge")[0]
    assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == ["Cards", "charged"]
    assert (hit["path"], hit["startLine"], hit["endLine"]) == ("docs/pay.md", 4, 6)


def test_an_explanation_adds_up(repo, notes):
    answer = run_json(repo, "search", "order", "--explain")
    assert answer["query"]["terms"] == [{"word": "order", "stem": "order", "entries": 3}]
    assert {"keyword", "vector", "graph", "rescore"} <= answer["timings"].keys()
    assert all(sum(hit["explanation"]["parts"].values()) == pytest.approx(hit["score"]) for hit in answer["hits"])


def test_a_query_may_start_with_a_dash_but_a_wrong_option_is_an_error(repo, notes):
    assert run_json(repo, "search", "--json", "-x", "payments")[0]["title"] == "Payments"
    assert len(run_json(repo, "search", "order", "-n2")) == 2
    assert "--tga" in run(repo, "search", "payments", "--tga", "a", ok=False).stderr


def test_a_person_replays_the_agents_query_and_saves_it_as_a_case(repo, notes):
    with agent_in_process(repo) as client:
        client.call("search", query="when is the card charged?", kinds="document")
    assert [(q["by"], q["query"]) for q in run_json(repo, "queries")] == [("mcp", "when is the card charged?")]
    assert [hit["title"] for hit in run_json(repo, "search", "--last")] == ["Payments"]
    for _ in range(2):
        run(repo, "search", "--last", "--expect", "docs/pay.md", "--expect", notes[0].record.short_id)
    (case,) = map(json.loads, (repo / ".lorebook/evals/queries.jsonl").read_text().splitlines())
    labels = (repo / ".lorebook/evals/qrels/test.tsv").read_text().splitlines()[1:]
    assert labels == [f"{case['_id']}\t{answer}\t1" for answer in ("docs/pay.md", notes[0].record.id)]
    assert "no record has the id" in run(repo, "search", "--last", "--expect", "nothing", ok=False).stderr


def test_the_log_is_bounded_and_can_be_switched_off(book, repo, notes, monkeypatch):
    monkeypatch.setattr(query_log, "_MOST_BYTES", 1000)
    for n in range(40):
        book.search(f"order {n}", log_as="cli")
    assert book.queries.path.stat().st_size <= 1000
    write(repo / ".lorebook/config.yaml", "query_log: off\n")
    book.search("private", log_as="cli")
    assert book.queries.last().text == "order 39"


@pytest.mark.parametrize("place", ["config", "environment", "option"])
def test_a_stage_is_switched_off_by_a_setting(repo, notes, monkeypatch, place):
    write(repo / ".lorebook/config.yaml", "stages: {Vector: Off}\n" if place == "config" else "")
    monkeypatch.setenv("LOREBOOK_OFF", "vector" if place == "environment" else "")
    hits = run_json(repo, "search", "order", "--explain", *(["--off", "vector"] if place == "option" else []))["hits"]
    assert hits and not any("vector" in hit["explanation"]["signals"] for hit in hits)


def test_text_survives_an_ascii_console(book, repo):
    store(book, {"title": "naïve → 日本"})
    done = run_process(repo, "search", "日本", "--text", env={"LC_ALL": "C", "PYTHONIOENCODING": "ascii"})
    assert done.stdout.startswith("1. naïve → 日本\n")


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["status"], ["get", "item-001"]])
def test_quick_commands_import_nothing_heavy(book, repo, arguments):
    store(book, {"title": "Task", "kind": "task", "handle": "item-001"}, {"title": "Note"})
    script = "import sys; from lorebook.cli.main import cli; cli(standalone_mode=False); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=repo, capture_output=True, text=True, check=True
    )
    assert not {"numpy", "onnxruntime", "fastembed", "mcp", "networkx"} & set(done.stdout.splitlines()[-1].split())


def test_sources_counts_the_git_log_in_commits(repo):
    for name in ("a.md", "b.md"):
        write(repo / name, "Cards are charged when the order ships.")
        commit_all(repo, f"Describe payments in {name}")
    lines = run(repo, "sources", "--text").stdout.splitlines()
    assert {"documents  (default)  2 files, 2 entries", "git-log  (default)  2 commits"} <= set(lines)


@pytest.mark.parametrize("status", ["superseded", "invalidated"])
def test_list_marks_a_memory_that_no_longer_holds(book, repo, status):
    store(book, {"type": "note", "title": "Ship on Fridays", "status": status})
    assert f"[note, {status}] Ship on Fridays" in run(repo, "list", "--text").stdout
    assert run_json(repo, "list", "--status", "active") == []
