"""How each client is told to run `lorebook hook`: entries in its settings, or for opencode a plugin."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from lorebook.admin import jsonc
from lorebook.admin.edits import Part, own_file_part, read_body, real_path
from lorebook.store.project import Project

_OURS = re.compile(r"\blorebook\S* hook\b")
# Hooks are committed, and for someone without Lorebook a failure would be reported at each prompt, or block a tool.
# This ending means the same to POSIX shells and to every PowerShell. The first version wrote the other.
_ENDING, _FORMER_ENDING = "; exit 0", " || exit 0"
_SECONDS = 10

Place = list[str | int]


@dataclass(frozen=True, eq=False)
class HookSettings:
    """Hooks in a JSON file, in Claude Code's layout: each event has groups, and each group has handlers."""

    file: str
    events: Mapping[str, str]
    """The client's name for an event, and the argument of `lorebook hook` that answers it."""
    file_tools: str
    """Matches the names of the tools that read or change a file."""
    dialect: jsonc.Dialect = "json"
    timeout: int = _SECONDS
    windows_key: str = ""
    """The key of a command for Windows alone, where the client may give it to cmd.exe."""
    off_switches: Mapping[tuple[str, ...], bool] = field(default_factory=dict)
    """The settings in the same file that stop every hook, each with the value that does so."""

    def part(self, project: Project, title: str) -> Part:
        return Part(real_path(project, self.file), f"hooks for {title}", self.add, self.remove)

    def is_outdated(self, project: Project) -> bool:
        return any(self._former_commands(read_body(real_path(project, self.file))))

    def add(self, text: str) -> str:
        jsonc.check(text, self.dialect)
        for place, command in list(self._former_commands(text)):
            text = jsonc.replace(text, place, command.removesuffix(_FORMER_ENDING) + _ENDING)
        for event, argument in self.events.items():
            if not any(self._places(text, event)):
                text = jsonc.add(text, ["hooks", event], self._item(argument), to_list=True)
        return text

    def remove(self, text: str) -> str:
        for event in self.events:
            while place := next(self._places(text, event), None):
                alone = len(place) > 3 and len(jsonc.value_at(text, place[:-1])) == 1
                text = jsonc.remove(text, place[:3] if alone else place)
        return text

    def _item(self, argument: str) -> dict[str, Any]:
        command = f"lorebook hook {argument}"
        handler = {"type": "command", "command": command + _ENDING, "timeout": self.timeout}
        if self.windows_key:
            handler[self.windows_key] = command
        return self._matcher(argument) | {"hooks": [handler]}

    def _matcher(self, argument: str) -> dict[str, Any]:
        return {"matcher": self.file_tools} if argument == "file" else {}

    def _places(self, text: str, event: str) -> Iterator[Place]:
        """Where Lorebook's handlers of an event are."""
        for number, group in _objects(text, ["hooks", event]):
            if _OURS.search(str(group.get("bash"))):
                yield ["hooks", event, number]
            for at, handler in _objects(text, ["hooks", event, number, "hooks"]):
                if _OURS.search(str(handler.get("command"))):
                    yield ["hooks", event, number, "hooks", at]

    def _former_commands(self, text: str) -> Iterator[tuple[Place, str]]:
        for place in (place for event in self.events for place in self._places(text, event)):
            command = jsonc.value_at(text, [*place, "command"])
            if isinstance(command, str) and command.endswith(_FORMER_ENDING):
                yield [*place, "command"], command


class CopilotHookSettings(HookSettings):
    """Copilot's file has a version and no groups, and a handler has a command for each shell."""

    def add(self, text: str) -> str:
        return super().add(jsonc.add(text, ["version"], 1) if jsonc.value_at(text, ["version"]) is None else text)

    def remove(self, text: str) -> str:
        rest = super().remove(text)
        return jsonc.remove(rest, ["version"]) if rest != text and jsonc.value_at(rest, []) == {"version": 1} else rest

    def _item(self, argument: str) -> dict[str, Any]:
        commands = dict.fromkeys(("bash", "powershell"), f"lorebook hook {argument}{_ENDING}")
        return {"type": "command"} | self._matcher(argument) | commands | {"timeoutSec": self.timeout}


@dataclass(frozen=True)
class HookPlugin:
    """A script that the client loads, and that calls the hook commands."""

    file: str
    source: str
    """Its name in `texts/`."""

    def part(self, project: Project, title: str) -> Part:
        return own_file_part(real_path(project, self.file), f"hooks for {title}", self.source)

    def is_outdated(self, project: Project) -> bool:
        part = self.part(project, "")
        return bool(text := read_body(part.path)) and part.add(text) != text


def _objects(text: str, place: Place) -> list[tuple[int, dict[str, Any]]]:
    """The objects in the list at `place`, with their positions."""
    items = jsonc.value_at(text, place)
    return [(at, item) for at, item in enumerate(items if isinstance(items, list) else ()) if isinstance(item, dict)]


_EVENTS = {
    "SessionStart": "session-start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "file",
    "PreCompact": "handover",
    "Stop": "handover",
}
CLAUDE_CODE = HookSettings(
    ".claude/settings.json",
    _EVENTS,
    "Read|Edit|MultiEdit|Write|NotebookEdit",
    off_switches={("disableAllHooks",): True},
)
# Codex reads files through the shell.
CODEX = HookSettings(".codex/hooks.json", _EVENTS, "Bash|apply_patch", windows_key="commandWindows")
# Gemini CLI and Copilot take added context after a tool has run, not before. Copilot takes none for a prompt.
GEMINI = HookSettings(
    ".gemini/settings.json",
    {
        "SessionStart": "session-start",
        "BeforeAgent": "prompt",
        "AfterTool": "file",
        "PreCompress": "handover",
        "AfterAgent": "handover",
    },
    "^(read_file|write_file|replace)$",
    dialect="comments",
    timeout=_SECONDS * 1000,
    off_switches={("hooksConfig", "enabled"): False},
)
COPILOT = CopilotHookSettings(
    ".github/hooks/lorebook.json",
    {"sessionStart": "session-start", "postToolUse": "file", "preCompact": "handover", "agentStop": "handover"},
    "view|edit|create|apply_patch",
    off_switches={("disableAllHooks",): True},
)
OPENCODE = HookPlugin(".opencode/plugins/lorebook.js", "opencode.js")
