"""Each client finds the server, the instructions and the skill after `init`, and `doctor` notices when it would not."""

import json
import os
import shutil
import subprocess
import sysconfig
import tomllib
from pathlib import Path

import pytest
from mcp import StdioServerParameters

import lorebook
from lorebook import Lorebook
from tests.admin.files import actions, config, faults, tree
from tests.support import COMMAND, connect, run, run_json, store, write

SKILL = ".agents/skills/lorebook/SKILL.md"
ALL = ("claude-code", "codex", "copilot", "cursor", "gemini", "opencode")
VSCODE_ENTRY = {"type": "stdio", "command": "lorebook", "args": ["serve", "--project", "${workspaceFolder}"]}
posix = pytest.mark.skipif(os.name == "nt", reason="needs links, shell scripts or a pseudo-terminal")
pytestmark = pytest.mark.usefixtures("no_handshake")

TOML = {
    "empty": "",
    "no last line end": 'model = "a"  # Ours.',
    "only a comment": "# Nothing yet.\n\n\n",
    "other servers": '[mcp_servers.a]\ncommand = "é"\n\n# Look.\n[tui]\nx = 1\n\n[mcp_servers.b]\nurl = "u"\n',
    "a parent table": '[mcp_servers]\na = { command = "a" }\n',
    "dotted keys": 'mcp_servers.a.command = "a"\n',
    "inline": 'mcp_servers = { a = { command = "a" } }  # Ours.\n',
    "empty inline": "mcp_servers = {}\n",
    "header in a string": 'developer_instructions = """\n[mcp_servers.lorebook]\n"""\n',
    "windows": '\ufeff# Ours.\r\n[mcp_servers.a]\r\ncommand = "a"\r\n',
}


@pytest.mark.parametrize("text", TOML.values(), ids=TOML)
def test_codexs_config_keeps_what_was_there_and_undo_restores_every_byte(repo, text):
    path = write(repo / ".codex/config.toml", text)
    before = tree(repo)
    for _ in range(2):
        run(repo, "init", "codex", "--hooks")
    data, expected = (tomllib.loads(given.removeprefix("\ufeff")) for given in (path.read_text("utf-8"), text))
    assert data["mcp_servers"].pop("lorebook")["args"] == ["serve"]
    assert data == {"mcp_servers": {}} | expected
    rest = iter(after := path.read_bytes())
    assert all(byte in rest for byte in text.encode())
    assert after.count(b"\r") == (after.count(b"\n") if "\r" in text else 0)
    run(repo, "init", "--undo")
    assert tree(repo) == before


@pytest.mark.parametrize("later", ["\n# The look.\n[tui]\nx = 1\n", '\n# Ours.\n[mcp_servers.b]\nurl = "u"\n'])
def test_undo_keeps_what_was_written_below_codexs_entry(repo, later):
    path = write(repo / ".codex/config.toml", first := '[mcp_servers.a]\nurl = "u"\n\n[history]\nx = 1\n')
    run(repo, "init", "codex")
    write(path, path.read_text() + later)
    run(repo, "init", "--undo", "codex")
    assert path.read_text() == first + later


@pytest.mark.parametrize("names", [("LOREBOOK_HOME", "LOREBOOK_CACHE"), ("XDG_DATA_HOME", "XDG_CACHE_HOME")])
def test_codexs_server_finds_the_users_store(repo, tmp_path, monkeypatch, names):
    monkeypatch.delenv("LOREBOOK_HOME")
    for name in names:
        monkeypatch.setenv(name, str(tmp_path / name))
    with Lorebook(repo) as book:
        store(book, {"title": "Tabs are four spaces wide"}, user=True)
    run(repo, "init", "codex")
    entry = tomllib.loads((repo / ".codex/config.toml").read_text())["mcp_servers"]["lorebook"]
    passed = {name: os.environ[name] for name in entry["env_vars"] if name in os.environ}
    with connect(StdioServerParameters(command=entry["command"], args=entry["args"], cwd=repo, env=passed)) as agent:
        assert "four spaces" in agent.call("search", query="tabs")
    write(repo / ".codex/config.toml", '[mcp_servers.lorebook]\ncommand = "lorebook"\nargs = ["serve"]\n')
    assert [problem for problem in faults(repo) if "Codex hides" in problem and names[0] in problem]


def test_codexs_entry_for_the_user_store_is_printed_as_toml(repo):
    text = run(repo, "init", "--home", "codex", "--text").stdout
    assert tomllib.loads(text[text.index("[mcp_servers") :])["mcp_servers"]["lorebook"]["args"][-1] == "--home"


@pytest.mark.parametrize("name", ["CLAUDE.local.md", "../CLAUDE.md", "../CLAUDE.local.md", "../.claude/CLAUDE.md"])
def test_a_file_that_hides_agents_md_from_claude_code_is_noticed_and_mended(repo, name):
    run(repo, "init")
    theirs = write(repo / name, "Mine.\n")
    assert faults(repo) == ["Claude Code does not read AGENTS.md here without a CLAUDE.md that imports it"]
    run(repo, "init")
    assert "\n@./AGENTS.md\n" in (repo / "CLAUDE.md").read_text() and faults(repo) == []
    assert set(actions(run_json(repo, "init")).values()) == {"unchanged"}
    run(repo, "init", "--undo")
    assert not (repo / "CLAUDE.md").exists() and theirs.read_text() == "Mine.\n"


def test_the_users_own_claude_md_hides_nothing(user_home):
    write(user_home / ".claude/CLAUDE.md", "Mine.\n")
    (project := user_home / "shop").mkdir()
    assert "CLAUDE.md" not in actions(run_json(project, "init"))


@pytest.mark.parametrize(
    ("client", "name", "text", "file", "wanted"),
    [
        ("gemini", "README.md", "", "GEMINI.md", "\n@./AGENTS.md\n"),
        ("gemini", "GEMINI.md", "Ours.\n", "GEMINI.md", "## Project memory"),
        ("gemini", "GEMINI.md", "@AGENTS.md\n", "GEMINI.md", None),
        ("gemini", ".gemini/settings.json", '{"context": {"fileName": ["AGENTS.md"]}}', "GEMINI.md", None),
        ("codex", "AGENTS.override.md", "Ours.\n", "AGENTS.override.md", "## Project memory"),
        ("codex", "AGENTS.override.md", "\n", "AGENTS.override.md", None),
    ],
)
def test_codex_and_gemini_get_the_instructions_once_and_the_skill(repo, client, name, text, file, wanted):
    write(repo / name, text)
    before = tree(repo)
    changed = actions(run_json(repo, "init", client, "--hooks"))
    assert wanted in (repo / file).read_text() if wanted else file not in changed
    assert (repo / SKILL).read_text().startswith("---\nname: lorebook\n") and faults(repo) == []
    run(repo, "init", "--undo")
    assert tree(repo) == before


def test_doctor_misses_geminis_files_and_plain_init_brings_them_back(repo):
    run(repo, "init", "gemini")
    for name in ("GEMINI.md", SKILL):
        (repo / name).unlink()
    first, second = faults(repo)
    assert "Gemini CLI does not read AGENTS.md" in first and SKILL in second
    run(repo, "init")
    assert faults(repo) == []


def test_a_bom_that_stops_gemini_is_kept_and_named_until_doctor_fixes_it(repo):
    path = write(repo / ".gemini/settings.json", '\ufeff// Ours.\r\n{"ui": {}}\r\n')
    assert "byte order mark" in run(repo, "init", "gemini").stdout
    assert (written := path.read_bytes()).startswith("\ufeff// Ours.\r\n".encode())
    assert "byte order mark" in faults(repo)[0]
    run(repo, "doctor", "--fix")
    assert path.read_bytes() == written[3:]


@posix
@pytest.mark.parametrize("target", ["../outside.md", "docs/rules.md", "GEMINI.md"])
def test_gemini_gets_the_block_once_wherever_agents_md_leads(repo, target):
    write(repo / target, "Ours.\n")
    (repo / "AGENTS.md").symlink_to(target)
    run(repo, "init", "gemini")
    assert ("@./AGENTS.md" if target == "docs/rules.md" else "## Project memory") in (repo / "GEMINI.md").read_text()
    assert set(actions(run_json(repo, "init", "gemini")).values()) == {"unchanged"}
    run(repo, "init", "--undo")
    assert (repo / target).read_text() == "Ours.\n"


def test_undoing_one_client_leaves_what_another_needs(repo):
    run(repo, "init", "codex", "--hooks")
    before = tree(repo)
    run(repo, "init", "gemini", "--hooks")
    run(repo, "init", "--undo", "gemini", "--hooks")
    assert tree(repo) == before
    run(repo, "init", "--undo", "codex", "--hooks")
    assert not (repo / ".agents").exists() and not (repo / ".codex").exists() and (repo / "AGENTS.md").exists()


def test_parts_added_to_one_file_in_turn_are_undone_to_the_byte(repo):
    write(repo / ".gemini/settings.json", "{ }")
    before = tree(repo)
    run(repo, "init", "gemini")
    run(repo, "init", "--hooks")
    assert list(config(repo / ".gemini/settings.json")) == ["mcpServers", "hooks"]
    run(repo, "init", "--undo")
    assert tree(repo) == before


def test_vs_code_copilot_and_claude_code_share_one_entry(repo):
    assert list(actions(run_json(repo, "init", "vscode", "copilot", "claude-code")))[3:] == [".mcp.json"]
    assert list(config(repo / ".mcp.json")["mcpServers"]) == ["lorebook"]


@pytest.mark.parametrize("command", [["init"], ["init", "vscode"], ["init", "claude-code"], ["doctor", "--fix"]])
def test_the_first_versions_vs_code_entry_moves_once(repo, command):
    run(repo, "init")
    former = write(
        repo / ".vscode/mcp.json", "// Ours.\n" + json.dumps({"servers": {"a": {}, "lorebook": VSCODE_ENTRY}})
    )
    assert "belongs in .mcp.json" in faults(repo)[0]
    run(repo, *command)
    assert former.read_text() == '// Ours.\n{"servers": {"a": {}}}'
    assert config(repo / ".mcp.json")["mcpServers"]["lorebook"]["args"] == ["serve"]
    assert set(actions(run_json(repo, "init")).values()) == {"unchanged"} and faults(repo) == []


def test_the_former_entry_stays_while_it_cannot_move_and_undo_removes_it(repo):
    former = write(repo / ".vscode/mcp.json", json.dumps({"servers": {"lorebook": VSCODE_ENTRY}}))
    write(repo / ".mcp.json", "{,}")
    assert ".mcp.json:1: not valid JSON" in run(repo, "init", ok=False).stdout and former.exists()
    run(repo, "init", "--undo", "vscode")
    assert not former.exists()


def test_an_own_entry_for_vs_code_gets_no_twin(repo):
    write(repo / ".vscode/mcp.json", '{"servers": {"lorebook": {"command": "lorebook", "args": ["--home", "serve"]}}}')
    assert "of your own" in run(repo, "init", "copilot").stdout
    assert not (repo / ".mcp.json").exists()


@pytest.mark.parametrize(
    ("client", "name", "spoil", "message"),
    [
        ("claude-code", ".mcp.json", "// Ours.\n{}", ":1: a comment"),
        ("copilot", ".mcp.json", '{"a": "//", \n/* Ours. */ "b": 1}', ":2: a comment"),
        ("claude-code", ".mcp.json", '{"a": [1,]}', ":1: a trailing comma"),
        ("claude-code", ".claude/settings.json", "// Ours.\n{}", ":1: a comment"),
        ("codex", ".codex/hooks.json", "// Ours.\n{}", ":1: a comment"),
        ("copilot", ".github/hooks/lorebook.json", '{"version": 1,}', ":1: a trailing comma"),
        ("gemini", ".gemini/settings.json", '// Ours.\n{"ui": {},}', ":2: a trailing comma"),
    ],
)
def test_a_config_that_the_client_rejects_is_named_by_init_and_doctor(repo, client, name, spoil, message):
    path = write(repo / name, spoil)
    before = tree(repo)
    assert name + message in run(repo, "init", client, "--hooks", ok=False).stderr
    assert tree(repo) == before
    path.unlink()
    run(repo, "init", client, "--hooks")
    write(path, path.read_text().rstrip()[:-1] + (",}" if "comma" in message else "/* Ours. */}"))
    (problem,) = faults(repo)
    assert name in problem and message.partition(": ")[2] in problem
    run(repo, "init", "--undo")
    assert not path.exists() or "lorebook" not in path.read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = 1\nb = = 2\n", "config.toml:2: not valid TOML"),
        ("a = 1\na = 2\n", "not valid TOML"),
        ("mcp_servers = 3\n", "must be a table"),
    ],
)
def test_broken_toml_is_named_and_nothing_is_written(repo, text, message):
    write(repo / ".codex/config.toml", text)
    before = tree(repo)
    assert message in run(repo, "init", *ALL, ok=False).stderr
    assert tree(repo) == before


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A PATH on which Codex and Gemini CLI are the only clients. They fail if they are run."""
    for name in ("codex", "gemini"):
        write(tmp_path / "bin" / name, "#!/bin/sh\nexit 9\n").chmod(0o755)
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{sysconfig.get_path('scripts')}")


@posix
def test_plain_init_offers_the_clients_that_it_finds(repo, installed):
    write(repo / ".cursorrules", "")
    report = run_json(repo, "init")
    assert (
        report["offered"] == ["codex", "cursor", "gemini"] and "lorebook init codex cursor gemini" in report["notes"][0]
    )
    assert not (repo / ".codex").exists()
    run(repo, "init", "codex")
    assert run_json(repo, "init")["offered"] == ["cursor", "gemini"]


@posix
def test_a_terminal_is_asked_about_each(repo, installed):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"n\ny\n")
    subprocess.run(
        [*COMMAND, "init"], cwd=repo, stdin=terminal, stdout=terminal, stderr=terminal, check=True, timeout=100
    )
    for end in (keyboard, terminal):
        os.close(end)
    assert (repo / ".gemini/settings.json").exists() and not (repo / ".codex").exists()


def test_the_library_sets_up_examines_and_undoes(book, repo):
    assert lorebook.set_up(book, ALL, hooks=True).problems == []
    (found,) = (finding for finding in lorebook.examine(book).findings if finding.check == "agents")
    assert found.faults == [] and found.summary.count("hooks for") == 5
    assert lorebook.undo_set_up(book, "cursor").changes[0].path == ".cursor/mcp.json"
    lorebook.undo_set_up(book)
    assert tree(repo) == {}


def test_the_plugin_brings_what_init_writes_for_claude_code(repo):
    root = Path(__file__).parents[2]
    plugin, market = (config(root / f".claude-plugin/{name}.json") for name in ("plugin", "marketplace"))
    run(repo, "init", "claude-code", "--hooks")
    assert plugin["mcpServers"] == config(repo / ".mcp.json")["mcpServers"]
    assert plugin["hooks"] == config(repo / ".claude/settings.json")["hooks"]
    assert tree(root / plugin["skills"]) == tree(repo / ".claude/skills")
    assert (plugin["version"], market["plugins"][0]["name"]) == (lorebook.__version__, plugin["name"])
