"""The real clients connect after `init`. To run: `pytest tests/admin/test_real_clients.py --clients FOLDER`.

FOLDER has the commands `claude`, `codex`, `gemini` and `opencode`. They get an empty home folder and no login, and
are asked only to list their servers or to validate the plugin. This puts them in ../clients/node_modules/.bin:

    npm install --prefix ../clients @anthropic-ai/claude-code @openai/codex @google/gemini-cli opencode-ai
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import tomlkit

from tests.support import connect, run, write

ROOT = Path(__file__).parents[2]
QUIET = (
    *(
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_AUTOUPDATER",
    ),
    *("OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_DEFAULT_PLUGINS"),
    *("OPENCODE_DISABLE_LSP_DOWNLOAD", "OPENCODE_DISABLE_SHARE", "DO_NOT_TRACK", "NO_COLOR"),
)
# A config of the user's own, which `init` adds to.
THEIRS = {
    "claude-code": (".mcp.json", '{\r\n  "mcpServers": {}\r\n}\r\n'),
    "codex": (".codex/config.toml", '# Ours.\r\nmodel_reasoning_effort = "low"  # Quick.\r\n'),
    "gemini": (".gemini/settings.json", '// Ours.\r\n{\r\n  "ui": {"hideBanner": true}\r\n}\r\n'),
    "opencode": ("opencode.jsonc", '// Ours.\r\n{\r\n  "share": "disabled",\r\n}\r\n'),
}


@pytest.fixture
def client(pytestconfig, repo, user_home):
    """Runs a client's command in the project, which its user trusts, and gives all that it printed."""
    if not (folder := pytestconfig.getoption("clients")):
        pytest.skip("needs --clients")
    approved = {"hasTrustDialogAccepted": True, "enabledMcpjsonServers": ["lorebook"]}
    write(user_home / ".claude/.claude.json", json.dumps({"projects": {str(repo): approved}}))
    codex = {"check_for_update_on_startup": False, "analytics": {"enabled": False}, "feedback": {"enabled": False}}
    write(
        user_home / ".codex/config.toml", tomlkit.dumps(codex | {"projects": {str(repo): {"trust_level": "trusted"}}})
    )
    gemini = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    write(user_home / ".gemini/settings.json", json.dumps(gemini))
    write(user_home / ".gemini/trustedFolders.json", json.dumps({str(repo): "TRUST_FOLDER"}))
    homes = {"HOME": "", "GEMINI_CLI_HOME": "", "CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex"}
    homes |= {f"XDG_{kind}_HOME": kind.lower() for kind in ("CONFIG", "DATA", "CACHE", "STATE")}
    environment = {name: value for name, value in os.environ.items() if name == "PATH" or name.startswith("LOREBOOK_")}
    environment |= {name: str(user_home / place) for name, place in homes.items()} | dict.fromkeys(QUIET, "1")
    environment["npm_config_offline"] = "true"  # opencode would fetch the types for plugins.

    def start(program, *arguments):
        command = [Path(pytestconfig.invocation_params.dir, folder, program), *arguments]
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, cwd=repo, env=environment, text=True, timeout=240, **options)
        assert done.returncode == 0, done.stdout
        return re.sub(r"\x1b\[[\d;]*m", "", done.stdout)

    return start


@pytest.mark.parametrize(("name", "program"), [("claude-code", "claude"), ("gemini",) * 2, ("opencode",) * 2])
def test_the_client_connects(client, repo, name, program):
    write(repo / THEIRS[name][0], THEIRS[name][1])
    run(repo, "init", name, "--hooks")
    listing = client(program, "mcp", "list")
    assert re.search(r"lorebook.*(?<!not) connected", listing, re.IGNORECASE), listing
    assert not re.search("invalid|error|warning", listing, re.IGNORECASE), listing


def test_codex_reads_an_entry_that_starts(client, repo):
    """Its list starts no server, so the test starts what Codex read, with only the variables that it would pass."""
    from mcp import StdioServerParameters

    write(repo / THEIRS["codex"][0], THEIRS["codex"][1])
    run(repo, "init", "codex", "--hooks")
    listing = client("codex", "mcp", "list", "--json")
    (server,) = json.loads(listing[listing.index("[\n") :])
    entry = server["transport"]
    assert (server["name"], server["enabled"]) == ("lorebook", True)
    passed = {name: os.environ[name] for name in entry["env_vars"] if name in os.environ}
    with connect(StdioServerParameters(command=entry["command"], args=entry["args"], cwd=repo, env=passed)) as agent:
        assert str(repo) in agent.call("status")


def test_claude_code_accepts_the_plugin(client):
    plugin, market = (
        client("claude", "plugin", "validate", ROOT / f".claude-plugin/{name}.json")
        for name in ("plugin", "marketplace")
    )
    assert "Validation passed" in plugin and "Validation passed" in market
    assert "skills: lorebook" in plugin and "lorebook hook file" in plugin


def test_claude_code_connects_through_the_plugin(client):
    assert re.search(r"plugin:lorebook.* Connected", client("claude", "--plugin-dir", ROOT, "mcp", "list"))
