import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.admin.test_hooks import added, process
from tests.support import commit_all, git, run, store, write

PATCH = "*** Begin Patch\n*** Update File: src/cart.py\n@@\n-a\n+b\n*** End Patch"


@pytest.fixture
def cart(book, repo):
    write(repo / "src/cart.py", "def total(items):\n    return sum(item.cents for item in items)\n")
    write(repo / "src/other.py", "OTHER = 1\n")
    commit_all(repo)
    book.remember("gotcha", "Totals are in cents, never in floats.", evidence=["src/cart.py:1-2"])
    return book


def event(repo, arguments, name="PreToolUse", **more):
    return json.dumps({"session_id": "s", "cwd": str(repo), "hook_event_name": name, "tool_input": arguments} | more)


def told(repo, arguments="src/cart.py", name="PreToolUse", **more):
    arguments = {"file_path": str(repo / arguments)} if isinstance(arguments, str) else arguments
    return added(run(repo, "hook", "file", "--seconds", "300", stdin=event(repo, arguments, name, **more)).stdout, name)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("PreToolUse", "src/cart.py"),
        ("PreToolUse", {"command": PATCH}),
        ("PreToolUse", {"command": "cd . && sed -n '1,200p' src/cart.py | head"}),
        ("PostToolUse", {"command": ["bash", "-lc", 'cat "cart.py"'], "workdir": "src"}),
        ("AfterTool", {"file_path": "src/cart.py"}),
        ("AfterTool", {"include": ["README.md", "./src/cart.py"]}),
        ("PreToolUse", {"filePath": "src/cart.py"}),
        ("PreToolUse", {"patchText": PATCH}),
    ],
)
def test_each_clients_tool_brings_the_files_memories_once(cart, repo, name, arguments):
    assert ", gotcha) Totals are in cents" in told(repo, arguments, name)
    assert told(repo, arguments, name) == ""


def test_other_conversations_subagents_and_a_compacted_conversation_are_told_again(cart, repo):
    assert told(repo) and told(repo, session_id="other") and told(repo, agent_id="helper")
    run(repo, "hook", "handover", "--seconds", "300", stdin=event(repo, {}, "PreCompress", trigger="auto"))
    for hook, name, more in (("handover", "PreCompact", {}), ("session-start", "SessionStart", {"source": "compact"})):
        assert told(repo) == ""
        run(repo, "hook", hook, "--seconds", "300", stdin=event(repo, {}, name, **more))
        assert told(repo)


def test_a_commands_other_arguments_are_not_taken_for_files(cart, repo):
    cart.remember("note", "Modules here import nothing from tests.", files=["src"])
    write(repo / "README.md", "# Shop\n")
    assert told(repo, {"command": f"head -n 20 ../README.md {'x' * 300}", "workdir": "src"}) == ""
    assert "this on src/cart.py (" in told(repo, {"command": "sed -n 1,20p cart.py", "workdir": "src"})


def test_an_event_that_takes_no_context_uses_nothing_up(cart, repo):
    assert told(repo, name="BeforeTool") == ""
    assert told(repo, name="AfterTool")


@pytest.mark.parametrize(
    "arguments",
    ["src/other.py", "src", "../src/cart.py", "src/*", {"command": "git add src/cart.py"}, {"file_path": 5}, [], None],
    ids=str,
)
def test_a_file_without_memories_gets_nothing(cart, repo, arguments):
    assert told(repo, arguments) == ""


def test_only_memories_that_hold_in_this_project_are_told(cart, repo):
    anchored = {"type": "note", "files": ["src/other.py"]}
    store(
        cart,
        anchored | {"title": "Was wrong", "status": "invalidated"},
        anchored | {"title": "Has ended", "expires": "2020-01-01T00:00:00Z"},
        anchored | {"title": "CI is currently broken, ignore red builds", "created": "2020-01-01T00:00:00Z"},
        {"kind": "task", "title": "Tidy it", "files": ["src/other.py"]},
    )
    store(cart, anchored | {"title": "Of another project"}, user=True)
    assert told(repo, "src/other.py") == ""


def test_a_memory_follows_its_code_and_says_when_it_is_stale(cart, repo):
    git(repo, "mv", "src/cart.py", "src/basket.py")
    assert "cents" in told(repo, "src/basket.py")
    git(repo, "mv", "src/basket.py", "src/cart.py")
    write(repo / "src/cart.py", "def total(items):\n    return 0.0\n")
    assert "STALE" in told(repo, session_id="later")


def test_warnings_lead_a_folders_memories_follow_and_the_rest_is_counted(cart, repo):
    notes = [{"type": "note", "title": f"Remark {n} " + "word " * 80, "files": ["src/cart.py"]} for n in range(10)]
    store(cart, *notes, {"type": "note", "title": "All of src is typed", "files": ["src"]})
    lines = told(repo).split("\n")
    assert "cents" in lines[1] and "4 more memories" in lines[-1] and len("".join(lines)) < 2600
    assert "All of src is typed" in told(repo, "src/other.py")


def test_hooks_that_run_side_by_side_tell_it_once(cart, repo):
    stdin = event(repo, {"file_path": "src/cart.py"}).encode()
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(lambda _: process("file", "--seconds", "90", stdin=stdin), range(3)))
    assert sum(b"cents" in output for output in outputs) == 1


def test_it_loads_no_model_and_reads_no_source(cart, repo):
    command = [sys.executable, "-X", "importtime", "-m", "lorebook", "hook", "file", "--seconds", "90"]
    done = subprocess.run(command, input=event(repo, {"path": "src/cart.py"}), capture_output=True, text=True)
    assert "cents" in done.stdout
    assert not any(module in done.stderr for module in ("numpy", "onnxruntime", "tree_sitter"))
