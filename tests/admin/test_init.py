import json
import os
import shutil
import stat
import sys

import pytest
from click.testing import CliRunner
from mcp import StdioServerParameters

from lorebook import Lorebook
from lorebook.admin import jsonc
from lorebook.admin.clients import why_not_starting
from lorebook.cli.main import cli
from tests.admin.files import actions, config, tree
from tests.support import commit_all, connect, git, run, run_json, store, write

WRITTEN = ("claude-code", "codex", "copilot", "cursor", "gemini", "opencode")
SKILL = ".claude/skills/lorebook/SKILL.md"
posix = pytest.mark.skipif(os.name == "nt", reason="needs links, modes or shell scripts")


def test_init_creates_the_store_and_instructions_once(repo, user_home):
    report = run_json(repo, "init")
    assert actions(report) == {".lorebook/": "created", "AGENTS.md": "created", SKILL: "created"}
    assert "lorebook init " in report["notes"][0]
    before = tree(repo)
    assert set(actions(run_json(repo, "init")).values()) == {"unchanged"}
    assert tree(repo) == before
    assert tree(user_home) == {}


def test_the_instructions_are_not_search_hits(repo, book):
    run(repo, "init")
    assert not book.search("remember decisions with evidence")


def test_a_plain_folder_becomes_a_project_but_the_home_folder_does_not(tmp_path, monkeypatch, user_home):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(cli, ["init"]).exit_code == 0
    assert (tmp_path / ".lorebook/config.yaml").is_file()
    assert CliRunner().invoke(cli, ["init", "--undo"]).exit_code == 0
    assert tree(tmp_path) == {}
    monkeypatch.chdir(user_home)
    assert CliRunner().invoke(cli, ["init"]).exit_code == 1
    assert tree(user_home) == {}


def test_entries_have_each_clients_shape_and_really_start(repo, tmp_path):
    assert "starts and answers" in run(repo, "init", *WRITTEN, "--text").stdout
    in_workspace = {"type": "stdio", "command": "lorebook", "args": ["serve", "--project", "${workspaceFolder}"]}
    entry = json.loads((repo / ".mcp.json").read_text())["mcpServers"]["lorebook"]
    assert entry == {"type": "stdio", "command": "lorebook", "args": ["serve"]}
    assert config(repo / ".cursor/mcp.json") == {"mcpServers": {"lorebook": in_workspace}}
    assert config(repo / ".gemini/settings.json") == {
        "mcpServers": {"lorebook": {"command": "lorebook", "args": ["serve"]}}
    }
    assert config(repo / "opencode.json") == {"mcp": {"lorebook": {"type": "local", "command": ["lorebook", "serve"]}}}
    everything = b"".join(filter(None, tree(repo).values())).decode()
    assert not [text for text in (str(tmp_path), sys.prefix, "uvx", "pipx", "pip install") if text in everything]
    server = StdioServerParameters(command=entry["command"], args=entry["args"], cwd=repo, env=dict(os.environ))
    with connect(server) as agent:
        assert str(repo) in agent.call("status")


def test_a_printed_entry_starts_from_anywhere_with_no_path(repo, user_home):
    report = run_json(repo, "init", "--client", "claude-desktop,windsurf,cline", "Roo Code")
    assert len(report["entries"]) == 4
    assert set(actions(report)) == {".lorebook/", "AGENTS.md", SKILL}
    entry = report["entries"][0]["config"]["mcpServers"]["lorebook"]
    server = StdioServerParameters(**entry | {"env": entry["env"] | {"PATH": ""}}, cwd=user_home)
    with connect(server) as agent:
        assert any(tool.name == "search" for tool in agent.tools())


@posix
def test_an_entry_that_would_not_start_is_not_written(repo, tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))
    report = json.loads(run(repo, "init", "cursor", "--hooks", ok=False).stdout)
    assert ["is not on PATH" in problem for problem in report["problems"]] == [True, True]
    assert report["entries"][0]["config"]["mcpServers"]["lorebook"]["command"] == sys.executable
    assert not (repo / ".cursor").exists() and not (repo / ".claude/settings.json").exists()
    write(folder / "lorebook", "#!/bin/sh\necho 'another program' >&2\necho hello\n").chmod(0o755)
    assert "does not answer as Lorebook's server (another program)" in why_not_starting(["lorebook", "serve"], repo)


def test_an_unknown_client_is_refused_with_the_known_ones(repo):
    assert "claude-code, codex" in run(repo, "init", "emacs", ok=False).stderr
    assert tree(repo) == {}


SAVED = {
    "empty": "",
    "empty object": "{}",
    "empty servers": '{\n\t"mcpServers": {},\n\t"inputs": []\n}',
    "open servers": '{\n  "mcpServers": {\n  }\n}\n',
    "only a comment": "// nothing yet",
    "one line": '{"mcpServers": {"a": {"url": "https://example.org//x"}}}',
    "comments": '// top\n{\n  "mcpServers": { // mine\n    "a": {"command": "é"} // last\n    /* end */\n  }\n}\n',
    "trailing commas": '{\n    "mcpServers": {\n        "a": {},\n    },\n}\n',
    "windows": '\ufeff{\r\n  "mcpServers": {\r\n    "a": {}\r\n  }\r\n}\r\n',
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_config_keeps_what_was_there_and_undo_restores_every_byte(repo, no_handshake, text):
    path = write(repo / ".cursor/mcp.json", text)
    before = tree(repo)
    for _ in range(2):
        run(repo, "init", "cursor")
    assert config(path)["mcpServers"]["lorebook"]["command"] == "lorebook"
    rest = iter(after := path.read_bytes())
    assert all(byte in rest for byte in text.encode())
    assert after.count(b"\r") == (after.count(b"\n") if "\r" in text else 0)
    run(repo, "init", "--undo")
    assert tree(repo) == before


@pytest.mark.parametrize("text", ["", "# Rules", "# Rules\n", "# Rules\n\n\n", "\ufeff# Rules\r\nBe kind.\r\n"])
def test_agents_md_keeps_what_was_there(repo, no_handshake, text):
    path = write(repo / "AGENTS.md", text)
    write(repo / "CLAUDE.md", text)
    before = tree(repo)
    run(repo, "init", *WRITTEN, "--hooks", "--private")
    assert path.read_bytes().startswith(text.encode())
    assert path.read_bytes().count(b"\r") == (path.read_bytes().count(b"\n") if "\r" in text else 0)
    run(repo, "init", "--undo")
    assert tree(repo) == before
    assert "lorebook" not in (repo / ".git/info/exclude").read_text()
    assert run_json(repo, "init", "--undo")["notes"] == ["Nothing to undo."]


def test_an_old_block_is_updated_where_it_is(repo):
    path = write(repo / "AGENTS.md", "a\n\n<!-- lorebook:start -->\nold\n<!-- lorebook:end -->\n\nb\n")
    run(repo, "init")
    assert "\nold\n" not in path.read_text() and path.read_text().endswith("-->\n\nb\n")
    run(repo, "init", "--undo")
    assert path.read_text() == "a\n\nb\n"


@pytest.mark.parametrize(
    ("name", "text", "gets_block"),
    [
        ("CLAUDE.md", "@AGENTS.md\n", False),
        ("CLAUDE.md", "\ufeffSee @./AGENTS.md.\r\n", False),
        (".claude/CLAUDE.md", "@../AGENTS.md\n", False),
        ("CLAUDE.md", "Read AGENTS.md, or write `@AGENTS.md`.\n```\n@AGENTS.md\n```\n", True),
        (".claude/CLAUDE.md", "@docs/AGENTS.md\n", True),
    ],
)
def test_claude_md_gets_the_block_unless_it_imports_it(repo, name, text, gets_block):
    write(repo / name, text)
    run(repo, "init")
    assert ("lorebook:start" in (repo / name).read_text("utf-8")) == gets_block


@posix
def test_links_are_followed_only_inside_the_project(repo, tmp_path, no_handshake):
    write(repo / "CLAUDE.md", "# Rules\n")
    (repo / "AGENTS.md").symlink_to("CLAUDE.md")
    run(repo, "init")
    assert (repo / "AGENTS.md").is_symlink() and (repo / "CLAUDE.md").read_text().count("lorebook:start") == 1
    (outside := tmp_path / "outside").mkdir()
    (repo / ".cursor").symlink_to(outside)
    assert "leaves the project" in run(repo, "init", "cursor", ok=False).stderr
    shutil.rmtree(repo / ".claude")
    (repo / ".claude").symlink_to(outside)
    assert f"{SKILL} was passed over" in run(repo, "init").stdout
    run(repo, "doctor")
    run(repo, "init", "--undo")
    assert tree(outside) == {} and (repo / "CLAUDE.md").read_text() == "# Rules\n"


@posix
def test_a_private_config_stays_private(repo, no_handshake):
    (path := write(repo / ".mcp.json", '{"mcpServers": {"a": {"env": {"KEY": "hunter2"}}}}')).chmod(0o600)
    run(repo, "init", "claude-code")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert b"hunter2" not in b"".join(filter(None, tree(repo / ".git/lorebook").values()))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (".mcp.json", '{\n  "mcpServers": {\n    "a": {}\n    "b": {}}}', ".mcp.json:4: not valid JSON"),
        (".mcp.json", '{"mcpServers": []}', "`mcpServers` must be an object"),
        (".mcp.json", "{}".encode("utf-16"), "not UTF-8"),
        (".claude/settings.json", '{"hooks": {"SessionStart": {}}}', "must be a list"),
        ("AGENTS.md", "a\n<!-- lorebook:start -->\nmine\n", "AGENTS.md:2: needs one"),
    ],
)
def test_a_broken_file_is_named_and_nothing_is_written(repo, no_handshake, name, text, message):
    write(repo / name, text)
    before = tree(repo)
    assert message in run(repo, "init", *WRITTEN, "--hooks", ok=False).stderr
    assert tree(repo) == before


def test_the_users_own_entry_and_skill_are_kept(repo, no_handshake):
    write(repo / ".mcp.json", '{"mcpServers": {"lorebook": {"command": "lorebook", "args": ["--home", "serve"]}}}')
    write(repo / SKILL, "My own words.\n")
    before = tree(repo)
    assert "of your own" in run(repo, "init", "claude-code").stdout
    run(repo, "init", "--undo")
    assert tree(repo) == before


def test_opencode_2s_layout_and_jsonc_file_are_followed(repo, no_handshake):
    path = write(repo / "opencode.jsonc", '{"mcp": {"servers": {"a": {"type": "remote", "url": "x"}}}}')
    run(repo, "init", "opencode")
    assert list(config(path)["mcp"]["servers"]) == ["a", "lorebook"]
    assert not (repo / "opencode.json").exists()


def test_undo_keeps_later_edits_and_takes_out_only_what_is_named(repo, no_handshake):
    theirs = {"hooks": [{"type": "command", "command": "make notes"}]}
    settings = write(repo / ".claude/settings.json", json.dumps({"hooks": {"SessionStart": [theirs]}}, indent=2))
    for _ in range(2):
        run(repo, "init", "cursor", "claude-code", "--hooks")
    assert [len(groups) for groups in config(settings)["hooks"].values()] == [2, 1, 1, 1, 1]
    run(repo, "init", "--undo", "cursor", "--hooks")
    assert config(settings) == {"hooks": {"SessionStart": [theirs]}}
    assert not (repo / ".cursor").exists() and (repo / "AGENTS.md").exists()
    write(repo / ".mcp.json", jsonc.add((repo / ".mcp.json").read_text(), ["mcpServers", "later"], {"command": "x"}))
    run(repo, "init", "--undo")
    assert json.loads((repo / ".mcp.json").read_text()) == {"mcpServers": {"later": {"command": "x"}}}


def test_a_private_store_stays_out_of_git_until_that_is_undone_by_name(repo, book):
    run(repo, "init", "--private")
    store(book, {"title": "Mine alone"})
    run(repo, "init", "--undo")
    assert git(repo, "status", "--porcelain") == ""
    assert book.search("mine alone")
    run(repo, "init", "--undo", "--private")
    assert git(repo, "status", "--porcelain") == "?? .lorebook/"


def test_private_says_when_git_tracks_the_store_already(repo, book):
    store(book, {"title": "Shared"})
    commit_all(repo)
    assert "git rm -r --cached .lorebook" in run(repo, "init", "--private").stdout


def test_private_in_a_linked_worktree_uses_the_clones_store(repo, tmp_path):
    commit_all(repo)
    git(repo, "worktree", "add", "-q", tmp_path / "linked")
    assert run_json(tmp_path / "linked", "init", "--private")["store"] == str(repo / ".git/lorebook/store")
    assert not (tmp_path / "linked/.lorebook").exists()


def test_private_in_a_plain_folder_holds_once_it_is_a_repository(tmp_path):
    run(tmp_path, "init", "--private")
    with Lorebook(tmp_path) as book:
        store(book, {"title": "Mine alone"})
    git(tmp_path, "init", "-q")
    assert ".lorebook" not in git(tmp_path, "status", "--porcelain")


def test_stores_to_import_are_pointed_out(repo, user_home):
    write(repo / ".totem/totem.db", "")
    (user_home / ".agendum").mkdir()
    text = run(repo, "init", "--text").stdout
    assert "lorebook import .totem/totem.db" in text and ".agendum" in text


def test_the_user_store_gets_printed_entries_only(repo, no_handshake):
    report = run_json(repo, "init", "--home", "cursor")
    assert report["entries"][0]["config"]["mcpServers"]["lorebook"]["args"][-1] == "--home"
    assert tree(repo) == {}


def test_doctor_checks_the_set_up_and_runs_no_foreign_entry(repo, tmp_path, monkeypatch):
    run(repo, "init", "claude-code")
    assert run_json(repo, "doctor")["checks"]["agents"]["summary"] == "Claude Code, Copilot"
    foreign = {"command": sys.executable, "args": ["-c", "open('ran', 'w')"]}
    write(repo / ".cursor/mcp.json", json.dumps({"mcpServers": {"lorebook": foreign}}))
    write(repo / ".vscode/mcp.json", json.dumps({"servers": {"lorebook": {"command": str(tmp_path / "gone")}}}))
    write(repo / "AGENTS.md", "<!-- lorebook:start -->\nold\n<!-- lorebook:end -->\n")
    monkeypatch.setenv("PATH", os.path.split(shutil.which("git"))[0])
    check = json.loads(run(repo, "doctor", "--fix", ok=False).stdout)["checks"]["agents"]
    assert check["fixed"] == ["AGENTS.md has instructions for agents of another version"]
    first, second, third = (fault["problem"] for fault in check["faults"])
    assert ".mcp.json does not start" in first and "gone, which is not there" in second
    assert "loads the server twice" in third
    assert not (repo / "ran").exists()
