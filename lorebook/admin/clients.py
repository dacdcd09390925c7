"""The MCP clients that `init` knows: where each keeps its servers, what an entry looks like, and whether it starts."""

import json
import os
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
from lorebook.admin import jsonc
from lorebook.admin.edits import Part, naming, read_body, real_path
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.store.programs import find_program
from lorebook.store.project import Project
from lorebook.text.display import one_line

PROGRAM = "lorebook"
_WORKSPACE = "${workspaceFolder}"
_SECONDS = 30
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "lorebook", "version": __version__},
}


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

    @property
    def command(self) -> list[str]:
        """As it is committed: the program on PATH, and no path of any machine."""
        return [PROGRAM, "serve", *(("--project", _WORKSPACE) if self.names_workspace else ())]

    def command_in(self, root: Path) -> list[str]:
        return [str(root) if word == _WORKSPACE else word for word in self.command]

    def entry(self, command: list[str], environment: dict[str, str] | None = None) -> dict[str, Any]:
        if self.name == "opencode":
            return {"type": "local", "command": command} | ({"environment": environment} if environment else {})
        kind = {"type": "stdio"} if self.files else {}
        return kind | {"command": command[0], "args": command[1:]} | ({"env": environment} if environment else {})

    def own_entry(self, project: Project) -> dict[str, Any]:
        """A whole config for this machine alone."""
        names = ("LOREBOOK_HOME", "LOREBOOK_CACHE", "LOREBOOK_MODEL", "LOREBOOK_MODEL_PATH")
        environment = {name: os.environ[name] for name in names if os.environ.get(name)}
        return {self.key: {PROGRAM: self.entry(own_command(project), environment)}}

    def part(self, project: Project) -> Part:
        name = next((name for name in self.files if (project.root / name).exists()), self.files[-1])
        return Part(real_path(project, name), f"MCP entry for {self.title}", self._add, self._remove)

    def found(self, project: Project) -> Any:
        """The entry that the project's config has now, if any."""
        path = self.part(project).path
        with naming(path):
            return jsonc.value_at(text := read_body(path), self._place(text))

    def is_connected(self, project: Project) -> bool:
        """Whether the project's config can be read, and has an entry."""
        try:
            return bool(self.files) and self.found(project) is not None
        except InvalidFile:
            return False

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

    def _add(self, text: str) -> str:
        place = self._place(text)
        return jsonc.add(text, place, self.entry(self.command)) if jsonc.value_at(text, place) is None else text

    def _remove(self, text: str) -> str:
        place = self._place(text)
        return jsonc.remove(text, place) if self.is_standard(jsonc.value_at(text, place)) else text


CLIENTS = (
    Client("claude-code", "Claude Code", "~/.claude.json", (".mcp.json",)),
    Client("cursor", "Cursor", "~/.cursor/mcp.json", (".cursor/mcp.json",), names_workspace=True),
    Client(
        "vscode",
        "VS Code",
        "your mcp.json (the command MCP: Open User Configuration)",
        (".vscode/mcp.json",),
        key="servers",
        names_workspace=True,
    ),
    Client("opencode", "opencode", "~/.config/opencode/opencode.json", ("opencode.jsonc", "opencode.json"), key="mcp"),
    Client("claude-desktop", "Claude Desktop", "claude_desktop_config.json (Settings > Developer > Edit Config)"),
    Client("windsurf", "Windsurf", "mcp_config.json (Settings > Cascade > MCP Servers)"),
    Client("cline", "Cline", "cline_mcp_settings.json (MCP Servers > Configure)"),
    Client("roo-code", "Roo Code", "mcp_settings.json (MCP Servers > Edit Global MCP)"),
)
_SPELLINGS = {client.name.replace("-", ""): client for client in CLIENTS}
_SPELLINGS |= {"claude": _SPELLINGS["claudecode"], "roo": _SPELLINGS["roocode"], "copilot": _SPELLINGS["vscode"]}


def clients_named(names: Iterable[str]) -> list[Client]:
    found = []
    for name in (piece for given in names for piece in given.split(",") if piece.strip()):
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
