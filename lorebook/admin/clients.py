"""The MCP clients that `init` knows: where each keeps its servers, what an entry looks like, and whether it starts."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from lorebook import __version__
from lorebook.admin import client_hooks, jsonc, tomlfile
from lorebook.admin.client_hooks import HookPlugin, HookSettings
from lorebook.admin.edits import Part, naming, read_body, read_exactly, real_path
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.store.programs import find_program, safe_path
from lorebook.store.project import Project
from lorebook.text.display import json_text, one_line

PROGRAM = "lorebook"
_WORKSPACE = "${workspaceFolder}"
_SECONDS = 30
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "lorebook", "version": __version__},
}


OWN_VARIABLES = ("LOREBOOK_HOME", "LOREBOOK_CACHE", "LOREBOOK_MODEL", "LOREBOOK_MODEL_PATH", "LOREBOOK_OFF")
FOLDER_VARIABLES = ("XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
_PASSED_ON = (
    *OWN_VARIABLES,
    *FOLDER_VARIABLES,
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"),
    *("HF_ENDPOINT", "HF_HUB_OFFLINE", "SSL_CERT_FILE"),
    *("HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "https_proxy", "all_proxy", "no_proxy"),
)
"""Codex gives a server only the variables that its entry names. These find the user's data and fetch the model."""


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    own_config: str
    """Where its user's own servers go, which may name this machine's paths."""
    files: tuple[str, ...] = ()
    """Its config in a project: the first that exists, else the last. With none, the entry is printed."""
    key: str = "mcpServers"
    names_workspace: bool = False
    """Whether it fills in `${workspaceFolder}`. The others start a server in the project."""
    dialect: jsonc.Dialect = "jsonc"
    reads_bom: bool = True
    hooks: HookSettings | HookPlugin | None = None
    programs: tuple[str, ...] = ()
    """Its commands. One of these on PATH, or one of its `signs` in a project, shows that it is in use."""
    signs: tuple[str, ...] = ()
    first_run: str = ""
    """What its user must do before it reads the project's files."""

    @property
    def command(self) -> list[str]:
        """As it is committed: the program on PATH, and no path of any machine."""
        return [PROGRAM, "serve", *(("--project", _WORKSPACE) if self.names_workspace else ())]

    def command_in(self, root: Path) -> list[str]:
        return [str(root) if word == _WORKSPACE else word for word in self.command]

    def entry(self, command: list[str], environment: dict[str, str] | None = None) -> dict[str, Any]:
        if self.name == "opencode":
            return {"type": "local", "command": command} | ({"environment": environment} if environment else {})
        entry = {"command": command[0], "args": command[1:]} | ({"env": environment} if environment else {})
        if self.name == "codex":
            return entry | {"env_vars": list(_PASSED_ON)}
        return ({"type": "stdio"} if self.files and self.name != "gemini" else {}) | entry

    def own_entry(self, project: Project) -> dict[str, Any]:
        """A whole config for this machine alone."""
        environment = {name: os.environ[name] for name in (*OWN_VARIABLES, *FOLDER_VARIABLES) if os.environ.get(name)}
        return {self.key: {PROGRAM: self.entry(own_command(project), environment)}}

    def part(self, project: Project) -> Part:
        name = next((name for name in self.files if (project.root / name).exists()), self.files[-1])
        titles = " and ".join(client.title for client in self.sharing or [self])
        return Part(real_path(project, name), f"MCP entry for {titles}", self._add, self._remove)

    def hooks_part(self, project: Project) -> Part:
        assert self.hooks
        return self.hooks.part(project, self.title)

    @property
    def sharing(self) -> list["Client"]:
        """The clients that read its config, itself among them."""
        return [client for client in CLIENTS if client.files == self.files]

    def found(self, project: Project) -> Any:
        """The entry that the project's config has now, if any."""
        path = self.part(project).path
        with naming(path):
            return self._entry_in(read_body(path))

    def check(self, project: Project) -> None:
        """Raise `InvalidFile` for a config that can be read here, but that the client rejects."""
        path = self.part(project).path
        with naming(path):
            jsonc.check(read_body(path), self.dialect)

    def bom_fault(self, project: Project) -> str:
        """Empty, unless its config starts with a byte order mark that it cannot read."""
        if self.reads_bom or read_body(path := self.part(project).path) == (read_exactly(path) or ""):
            return ""
        return f"{project.show(path)} starts with a byte order mark (BOM), so {self.title} does not start here"

    def is_connected(self, project: Project) -> bool:
        """Whether the project's config can be read, and has an entry."""
        try:
            return bool(self.files) and self.found(project) is not None
        except InvalidFile:
            return False

    def is_in_use(self, project: Project) -> bool:
        """Nothing is run, and nothing of the user's is read."""
        on_path = any(shutil.which(program, path=safe_path(project.root)) for program in self.programs)
        return on_path or any((project.root / sign).exists() for sign in self.signs)

    def kept_note(self, project: Project) -> str:
        return f"{project.show(self.part(project).path)} has a `{PROGRAM}` entry of your own, which stays as it is."

    def is_standard(self, entry: Any) -> bool:
        return bool(entry == self.entry(self.command))

    def _place(self, text: str) -> list[str]:
        """opencode 2 keeps servers under `mcp.servers`. Both versions read them straight under `mcp`."""
        if self.name == "opencode" and jsonc.value_at(text, [self.key, PROGRAM]) is None:
            servers = jsonc.value_at(text, [self.key, "servers"])
            if isinstance(servers, dict) and all(isinstance(server, dict) for server in servers.values()):
                return [self.key, "servers", PROGRAM]
        return [self.key, PROGRAM]

    def _entry_in(self, text: str) -> Any:
        return (tomlfile.value_at if _is_toml(self.own_config) else jsonc.value_at)(text, self._place(text))

    def _add(self, text: str) -> str:
        jsonc.check(text, self.dialect)
        if self._entry_in(text) is not None:
            return text
        add = tomlfile.add if _is_toml(self.own_config) else jsonc.add
        return add(text, self._place(text), self.entry(self.command))

    def _remove(self, text: str) -> str:
        if not self.is_standard(self._entry_in(text)):
            return text
        return (tomlfile.remove if _is_toml(self.own_config) else jsonc.remove)(text, self._place(text))


CLAUDE_CODE = Client(
    "claude-code",
    "Claude Code",
    "~/.claude.json",
    (".mcp.json",),
    dialect="json",
    hooks=client_hooks.CLAUDE_CODE,
    programs=("claude",),
    signs=("CLAUDE.md", "CLAUDE.local.md", ".claude/settings.json", ".claude/settings.local.json"),
)
COPILOT = Client(
    "copilot",
    "Copilot",
    "~/.copilot/mcp-config.json",
    (".mcp.json",),
    dialect="json",
    hooks=client_hooks.COPILOT,
    programs=("copilot", "code"),
    signs=(".github/copilot-instructions.md", ".vscode/mcp.json"),
)
CLIENTS = (
    CLAUDE_CODE,
    Client(
        "codex",
        "Codex",
        "~/.codex/config.toml",
        (".codex/config.toml",),
        key="mcp_servers",
        hooks=client_hooks.CODEX,
        programs=("codex",),
        signs=(".codex",),
        first_run="Codex reads .codex/ once you trust the project, and runs hooks once you accept them in /hooks.",
    ),
    COPILOT,
    Client(
        "cursor",
        "Cursor",
        "~/.cursor/mcp.json",
        (".cursor/mcp.json",),
        names_workspace=True,
        programs=("cursor", "cursor-agent"),
        signs=(".cursor", ".cursorrules"),
    ),
    Client(
        "gemini",
        "Gemini CLI",
        "~/.gemini/settings.json",
        (".gemini/settings.json",),
        dialect="comments",
        reads_bom=False,
        hooks=client_hooks.GEMINI,
        programs=("gemini",),
        signs=(".gemini", "GEMINI.md"),
        first_run="Gemini CLI reads .gemini/ when it starts in this very folder, once you trust it.",
    ),
    Client(
        "opencode",
        "opencode",
        "~/.config/opencode/opencode.json",
        ("opencode.jsonc", "opencode.json"),
        key="mcp",
        hooks=client_hooks.OPENCODE,
        programs=("opencode",),
        signs=(".opencode", "opencode.json", "opencode.jsonc"),
    ),
    Client("claude-desktop", "Claude Desktop", "claude_desktop_config.json (Settings > Developer > Edit Config)"),
    Client("windsurf", "Windsurf", "mcp_config.json (Settings > Cascade > MCP Servers)"),
    Client("cline", "Cline", "cline_mcp_settings.json (MCP Servers > Configure)"),
    Client("roo-code", "Roo Code", "mcp_settings.json (MCP Servers > Edit Global MCP)"),
)
FORMER_VSCODE = Client("vscode", "VS Code", "", (".vscode/mcp.json",), key="servers", names_workspace=True)
"""Where the first version put VS Code's entry. VS Code now reads Copilot's file too, and would load both."""
_SPELLINGS = {client.name.replace("-", ""): client for client in CLIENTS}
_SPELLINGS |= {f"{name}cli": _SPELLINGS[name] for name in ("codex", "copilot", "gemini")}
_SPELLINGS |= {"claude": CLAUDE_CODE, "roo": _SPELLINGS["roocode"], "vscode": COPILOT, "githubcopilot": COPILOT}


def _is_toml(file: str) -> bool:
    return file.endswith(".toml")


def config_text(file: str, config: dict[str, Any]) -> str:
    """A config as it is pasted into that file."""
    return tomlfile.dumps(config).rstrip() if _is_toml(file) else json_text(config, indent=2)


def clients_named(names: Iterable[str]) -> list[Client]:
    found = []
    for name in (
        piece for given in ([names] if isinstance(names, str) else names) for piece in given.split(",") if piece.strip()
    ):
        if (client := _SPELLINGS.get("".join(filter(str.isalnum, name.lower())))) is None:
            known = ", ".join(client.name for client in CLIENTS)
            raise InvalidInput(f"no client is named {one_line(name, 40)!r}; there are: {known}")
        found.append(client)
    return list(dict.fromkeys(found))


def own_command(project: Project) -> list[str]:
    """Starts this very installation from any folder and with any PATH, as desktop applications need."""
    where = ["--home"] if project.is_user_store else ["--project", str(project.root)]
    return [sys.executable, "-P", "-m", PROGRAM, "serve", *where]


def why_not_starting(command: list[str], folder: Path) -> str | None:
    """None if the command answers `initialize` as Lorebook, and then lists its tools."""
    if (program := find_program(command[0], folder)) is None:
        return f"`{command[0]}` is not on PATH"
    with tempfile.TemporaryFile() as errors:
        try:
            pipe = subprocess.PIPE
            server = subprocess.Popen([program, *command[1:]], cwd=folder, stdin=pipe, stdout=pipe, stderr=errors)
        except OSError as error:
            return f"{program} cannot be run ({error.strerror})"
        watchdog = threading.Timer(_SECONDS, server.kill)
        watchdog.start()
        answered = False
        with suppress(OSError, ValueError, LookupError, TypeError), server:
            assert server.stdin and server.stdout
            answered = _is_lorebook(server.stdin, server.stdout)
        watchdog.cancel()
        errors.seek(0)
        said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    return None if answered else f"{program} does not answer as Lorebook's server ({one_line(said, 200) or 'no reply'})"


def _is_lorebook(requests: IO[bytes], replies: IO[bytes]) -> bool:
    def send(**message: Any) -> None:
        requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        requests.flush()

    send(id=1, method="initialize", params=_HELLO)
    if json.loads(replies.readline())["result"]["serverInfo"]["name"] != "lorebook":
        return False
    send(method="notifications/initialized")
    send(id=2, method="tools/list")
    return bool(json.loads(replies.readline())["result"]["tools"])
