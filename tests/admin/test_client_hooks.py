"""The hooks that `init` writes, run as each client runs them and with the event that it sends."""

import json
import os
import re
import shutil
import subprocess
import sysconfig

import pytest

from tests.admin.files import actions, config, faults, tree
from tests.support import commit_all, run, run_json, write

pytestmark = [pytest.mark.usefixtures("no_handshake"), pytest.mark.skipif(os.name == "nt", reason="uses /bin/sh")]
QUESTION = "why are prices stored in cents and not as floats?"
PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n-a\n+b\n*** End Patch"
# The file; the events for the start, a prompt, a file, a compaction and a stop; and a tool with its arguments.
CLIENTS = {
    "claude-code": (
        ".claude/settings.json",
        "SessionStart UserPromptSubmit PreToolUse PreCompact Stop",
        "Edit",
        {"file_path": "cart.py"},
    ),
    "codex": (
        ".codex/hooks.json",
        "SessionStart UserPromptSubmit PreToolUse PreCompact Stop",
        "apply_patch",
        {"command": PATCH},
    ),
    "gemini": (
        ".gemini/settings.json",
        "SessionStart BeforeAgent AfterTool PreCompress AfterAgent",
        "read_file",
        {"file_path": "cart.py"},
    ),
    "copilot": (
        ".github/hooks/lorebook.json",
        "sessionStart - postToolUse preCompact agentStop",
        "view",
        {"path": "cart.py"},
    ),
}


@pytest.fixture
def shop(book, repo, tmp_path, monkeypatch):
    """A memory in a file and a claimed task; and a `lorebook` whose hooks wait for a busy machine."""
    write(repo / "src/cart.py", "PRICE_CENTS = 100\n")
    commit_all(repo)
    book.remember("gotcha", "Prices are stored in cents, because floats lost a cent.", evidence=["src/cart.py:1"])
    book.tasks.add("Add refunds")
    book.tasks.next(agent="first")
    write(repo / "src/refund.py", "def refund(): ...\n")
    patient = f'#!/bin/sh\nexec "{sysconfig.get_path("scripts")}/lorebook" "$@" --seconds 90\n'
    write(tmp_path / "bin/lorebook", patient).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return book


@pytest.mark.parametrize("client", CLIENTS)
def test_every_hook_answers_its_clients_event_in_a_subfolder(shop, repo, client):
    file, events, tool, arguments = CLIENTS[client]
    run(repo, "init", client, "--hooks")
    hooks = config(repo / file)["hooks"]

    def fire(name, **fields):
        (item,) = hooks[name]
        assert re.fullmatch(item.get("matcher", ".*"), tool)
        if client == "copilot":
            command, event = item["bash"], {"sessionId": "s", "toolName": tool, "toolArgs": json.dumps(arguments)}
        else:
            command = item["hooks"][0]["command"]
            event = {"session_id": "s", "hook_event_name": name, "tool_name": tool, "tool_input": arguments}
        options = {"input": json.dumps(event | fields | {"cwd": str(repo / "src")}), "capture_output": True}
        missing = subprocess.run(["/bin/sh", "-c", command], env={"PATH": str(repo)}, text=True, check=True, **options)
        assert missing.stdout == ""
        if not (
            stdout := subprocess.run(command, shell=True, cwd=repo / "src", text=True, check=True, **options).stdout
        ):
            return ""
        output = json.loads(stdout) if client == "copilot" else json.loads(stdout)["hookSpecificOutput"]
        assert client == "copilot" or output["hookEventName"] == name
        return output["additionalContext"]

    start, prompt, reading, compaction, stop = events.split()
    assert "Add refunds" in fire(start)
    assert "floats lost" in fire(reading) and fire(reading) == ""
    assert fire(stop) == "" and "src/refund.py" in shop.tasks.status().text()
    assert fire(compaction, trigger="manual") == "" and "floats lost" in fire(reading)
    assert prompt == "-" or "floats lost" in fire(prompt, prompt=QUESTION)


OPENCODE = """
const { Lorebook } = await import(process.argv[1])
const hooks = await Lorebook({ directory: process.cwd() })
const parts = [{ id: "prt_1", type: "text", text: process.argv[2] }]
const result = { output: "The file." }
await hooks["tool.execute.after"]({ tool: "read", sessionID: "s", args: { filePath: "src/cart.py" } }, result)
await hooks["chat.message"]({ sessionID: "s" }, { message: { id: "msg_1" }, parts })
await hooks.event({ event: { type: "session.idle", properties: { sessionID: "s" } } })
console.log(JSON.stringify([parts.slice(1), result.output]))
"""


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_opencodes_plugin_calls_the_hooks_and_is_silent_without_lorebook(shop, repo, tmp_path):
    run(repo, "init", "opencode", "--hooks")
    plugin = write(tmp_path / "plugin.mjs", (repo / ".opencode/plugins/lorebook.js").read_text().replace("10000", "0"))
    command = [shutil.which("node"), "--input-type=module", "-e", OPENCODE, plugin, QUESTION]
    assert json.loads(subprocess.check_output(command, cwd=repo, env={"PATH": str(repo)})) == [[], "The file."]
    (part,), output = json.loads(subprocess.check_output(command, cwd=repo))
    assert "Add refunds" in part["text"] and "floats lost" in part["text"] and part["synthetic"]
    assert output.startswith("The file.\n\n") and "floats lost" in output
    assert "src/refund.py" in shop.tasks.status().text()


def test_no_command_has_an_operator_that_powershell_5_lacks(repo):
    run(repo, "init", *CLIENTS, "--hooks")
    commands = re.findall(r'"(lorebook hook [^"]*)"', "".join((repo / row[0]).read_text() for row in CLIENTS.values()))
    assert commands and all(re.fullmatch(r"[a-z -]+(; exit 0)?", command) for command in commands)


@pytest.mark.parametrize("command", [["init"], ["init", "--hooks"], ["doctor", "--fix"]])
def test_the_first_versions_hooks_are_upgraded_in_place_once(repo, command):
    def handler(argument, ending=" || exit 0"):
        return {"type": "command", "command": f"lorebook hook {argument}{ending}", "timeout": 10}

    theirs = {"type": "command", "command": "make notes || exit 0"}
    hooks = {
        "SessionStart": [{"hooks": [handler("session-start"), theirs]}],
        "UserPromptSubmit": [{"hooks": [handler("prompt --seconds 5")]}],
    }
    run(repo, "init")
    path = write(repo / ".claude/settings.json", json.dumps({"hooks": hooks}, indent=2))
    assert faults(repo) == [".claude/settings.json has hooks of another version"]
    run(repo, *command)
    after = config(path)["hooks"]
    assert after["SessionStart"] == [{"hooks": [handler("session-start", "; exit 0"), theirs]}]
    assert after["UserPromptSubmit"] == [{"hooks": [handler("prompt --seconds 5", "; exit 0")]}]
    assert [len(groups) for groups in after.values()] == [1] * 5
    del after["Stop"]  # A hook that the user takes out stays out.
    write(path, json.dumps({"hooks": after}))
    assert set(actions(run_json(repo, "init")).values()) == {"unchanged"} and faults(repo) == []


def test_a_plugin_of_another_version_is_upgraded_unless_the_user_made_it_their_own(repo):
    run(repo, "init", "opencode", "--hooks")
    before, path = tree(repo), repo / ".opencode/plugins/lorebook.js"
    write(path, path.read_text() + "// Older.\n")
    run(repo, "init")
    assert tree(repo) == before
    write(path, "// Mine.\n")
    for arguments in (["--hooks"], ["--undo"]):
        run(repo, "init", *arguments)
    assert path.read_text() == "// Mine.\n"


def test_doctor_says_why_hooks_do_not_run(repo, monkeypatch):
    run(repo, "init", "claude-code", "gemini", "--hooks")
    assert "subfolder" not in run(repo, "doctor").stdout
    (repo / "src").mkdir()
    monkeypatch.chdir(repo / "src")
    summary = run_json(repo, "doctor")["checks"]["agents"]["summary"]
    assert "Claude Code runs no hooks if it starts in this subfolder" in summary and "Gemini CLI loads no" in summary
    write(repo / ".claude/settings.local.json", '{"disableAllHooks": true}')
    assert faults(repo) == ["`disableAllHooks` in .claude/settings.local.json stops the hooks for Claude Code"]
