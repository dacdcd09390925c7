import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from filelock import FileLock
from mcp import MCPError, types

from tests.support import COMMAND, agent, agent_in_process, store, write, write_corpus

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "ascii"}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_search_follows_edits_while_the_server_runs(repo, mode):
    note = write(repo / "docs/cache.md", "# Cache\n\nWe replaced Redis with an in-process cache.\n")
    with agent(repo, mode=mode) as client:
        assert "Search it in plain words" in client.client.instructions
        answer = client.call("search", query="why did we stop using redis?")
        assert answer.startswith("1. Cache\n   docs/cache.md:1-3 (document) score ")
        assert "signals: keyword #1" in client.call("search", query="redis", explain=True)
        write(note, "# Cache\n\nMemcached serves sessions.\n")
        write(repo / ".lorebook/memories/a.md", "# Sessions expire\n")
        assert "Redis" not in client.call("search", query="redis cache")
        assert "Sessions expire" in client.call("search", query="sessions")
        shutil.rmtree(repo / ".lorebook")
        assert "Sessions expire" not in client.call("search", query="sessions")


def test_the_handshake_waits_for_neither_the_model_nor_the_index(book, repo, tmp_path):
    book.project.cache.mkdir(parents=True)
    with FileLock(book.views.index.db.path.with_suffix(".lock")):  # No index can be made while this is held.
        with agent(repo, env={"LOREBOOK_MODEL_PATH": str(tmp_path)}) as client:
            assert "search" in [tool.name for tool in client.tools()]
        assert not book.views.index.db.path.exists()


def test_the_server_fills_vectors_in_the_background(book, repo, tmp_path):
    book.sources.add([write_corpus(tmp_path / "rows.jsonl", [(f"r{n}", f"Shelf {n}.") for n in range(100)])])
    with agent(repo):
        for _ in range(600):
            if not book.views.index.pending():
                break
            time.sleep(0.1)
    assert book.views.index.pending() == 0


def test_stdout_has_only_the_protocol_even_during_a_download_in_an_ascii_locale(book, repo):
    store(book, {"title": "naïve → 日本"})
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "search", "arguments": {"query": "日本"}}},
    ]
    environment = os.environ | ASCII_LOCALE | {"LOREBOOK_MODEL_PATH": ""}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "serve"], cwd=repo, env=environment, encoding="utf-8", **pipes) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False), file=server.stdin, flush=True)
        replies = [json.loads(server.stdout.readline()) for _ in range(2)]
        assert server.communicate()[0] == ""
    assert replies[1]["result"]["content"][0]["text"].startswith("1. naïve → 日本\n")
    assert (server.returncode, len(list(book.project.folders.models.rglob("*.onnx")))) == (0, 1)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_started_in_the_wrong_folder_the_clients_root_decides(book, repo, mode):
    store(book, {"title": "Tokens expire"})

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=repo.as_uri())])

    with agent(Path(repo.anchor), mode=mode, list_roots_callback=roots) as client:
        assert "Tokens expire" in client.call("search", query="tokens")


def test_started_in_the_wrong_folder_the_argument_decides_or_the_error_has_the_fix(book, repo):
    store(book, {"title": "Tokens expire"})
    with agent(Path(repo.anchor)) as client:
        assert "Name one with the `project` argument" in client.error("search", query="tokens")
        assert "Tokens expire" in client.call("search", query="tokens", project=str(repo))
        assert "Tokens expire" in client.call("search", query="tokens", project=str(repo / ".lorebook/memories"))
        assert "is not a folder" in client.error("search", query="tokens", project="a\0b")
        assert "is not a folder" in client.error("search", query="tokens", project=str(repo / "missing"))


def test_arguments_are_checked_and_converted(book, repo):
    store(book, *({"title": f"Queue {tag}", "tags": [tag]} for tag in "abc"))
    with agent_in_process(repo) as client:
        for tags in (["a", "b"], '["a","b"]', "a, b"):
            answer = client.call("search", query="queue", tags=tags, limit="5", explain="False", since=None)
            assert ("Queue a" in answer, "Queue b" in answer, "Queue c" in answer) == (True, True, False)
        assert "no argument `tag`. Did you mean `tags`?" in client.error("search", query="queue", tag="a")
        assert "needs `query`" in client.error("search")
        assert "`limit` must be of type integer" in client.error("search", query="queue", limit="many")
        assert "kinds: 'memo' is not one of" in client.error("search", query="queue", kinds="memo")


def test_no_tool_needs_approval_by_its_annotations_or_has_an_object_without_properties(repo):
    def bare_objects(schema):
        inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
        return (schema.get("type") == "object" and not schema.get("properties")) + sum(map(bare_objects, inner))

    with agent_in_process(repo, "native", "totem", "agendum") as client:
        tools = client.tools()
    assert [tool.name for tool in tools if bare_objects(tool.input_schema)] == []
    writing = [tool.annotations for tool in tools if not tool.annotations.read_only_hint]
    assert {(hints.destructive_hint, hints.open_world_hint) for hints in writing} == {(False, False)}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_unknown_tool_is_a_protocol_error(repo, mode):
    with agent_in_process(repo, mode=mode) as client:
        with pytest.raises(MCPError, match="there are: search") as raised:
            client.call("serch", query="redis")
        assert raised.value.code == types.INVALID_PARAMS
        assert str(repo) in client.call("status")


def test_the_native_tools_are_few_and_short(repo):
    with agent_in_process(repo) as client:
        tools = client.tools()
    assert sorted(tool.name for tool in tools) == [
        *("add_task", "context", "finish_task", "get", "ingest_plan", "list"),
        *("next_task", "remember", "resolve", "review", "search", "status", "update"),
    ]
    assert all("project" in tool.input_schema["properties"] for tool in tools)
    assert len(json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools])) < 10_000
    read_only = {tool.name for tool in tools if tool.annotations and tool.annotations.read_only_hint}
    assert read_only == {"search", "context", "get", "list", "status"}
