"""What a client tells a hook, read alike from Claude Code, Codex, Gemini CLI, Copilot and the plugin for opencode.

They share most fields. They differ in the names of events, and in how a tool's arguments name a file.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lorebook import limits
from lorebook.model.values import from_json

_PATH_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "path", "paths", "include")
_COMMAND_KEYS = ("command", "cmd", "patchText", "patch", "input")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Update|Add|Delete) File|Move to): (.+)$", re.MULTILINE)
_READING = re.compile(r"(?:^|[;&|\n('\"]|-l?c) *(?:cat|sed|nl|head|tail|less|bat|type|Get-Content) ([^;&|\n]*)")
_ARGUMENT = re.compile(r"""'([^']+)'|"([^"]+)"|([^\s'"<>()]+)""")
_COPILOT_KEYS = {"session_id": "sessionId", "transcript_path": "transcriptPath"}
_MOST_FILES = 50
_TRANSCRIPT_BYTES = 20_000_000


@dataclass(frozen=True)
class HookEvent:
    fields: dict[str, Any]

    def text(self, key: str) -> str:
        value = self.fields.get(key) or self.fields.get(_COPILOT_KEYS.get(key, key))
        return value if isinstance(value, str) else ""

    @property
    def is_from_copilot(self) -> bool:
        """Copilot CLI spells its keys in camel case, and reads `additionalContext` at the top of an answer."""
        return "sessionId" in self.fields and not self.name

    @property
    def name(self) -> str:
        return self.text("hook_event_name")

    @property
    def folder(self) -> Path:
        return Path(self.text("cwd") or Path.cwd())

    @property
    def conversation(self) -> str:
        """Empty if the client names none. A subagent knows nothing of what its parent was told."""
        return " ".join(filter(None, (self.text("session_id"), self.text("agent_id"))))

    def files(self) -> list[Path]:
        """The files that a tool reads or edits."""
        arguments = self.fields.get("tool_input") or from_json(self.fields.get("toolArgs"))
        arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
        names = [name for key in _PATH_KEYS for name in _texts(arguments.get(key))]
        folder = self.folder / next(iter(_texts(arguments.get("workdir"))), "")
        for key in _COMMAND_KEYS:
            names += _files_in(" ".join(_texts(arguments.get(key))), folder)
        usable = (name for name in dict.fromkeys(names) if len(name) <= limits.PATH_CHARACTERS and "\0" not in name)
        return [folder / name for name in usable][:_MOST_FILES]

    def transcript(self) -> bytes:
        """The end of the conversation's file, or nothing."""
        with suppress(OSError, ValueError):
            if (path := Path(self.text("transcript_path"))).is_file():
                with path.open("rb") as file:
                    file.seek(max(file.seek(0, os.SEEK_END) - _TRANSCRIPT_BYTES, 0))
                    return file.read()
        return b""

    def last_step(self, transcript: bytes) -> str:
        """What the agent said last. An event for a stop has it; before a compaction it is in the transcript."""
        if said := self.text("last_assistant_message") or self.text("prompt_response"):
            return said
        for line in reversed(transcript.split(b"\n")):
            with suppress(ValueError, RecursionError):
                if said := _said_by_agent(json.loads(line)):
                    return said
        return ""


def _texts(value: Any) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if item and isinstance(item, str)]


def _files_in(command: str, folder: Path) -> Iterator[str]:
    """Codex edits through patches, and reads through the shell. Of a command's arguments, only files count."""
    if patched := _PATCHED.findall(command):
        yield from (name.strip() for name in patched)
        return
    for arguments in _READING.findall(command[: limits.QUERY_CHARACTERS]):
        names = map("".join, _ARGUMENT.findall(arguments))
        yield from (name for name in names if os.path.isfile(folder / name))  # noqa: PTH113 (it never raises)


def _said_by_agent(line: Any) -> str:
    if not isinstance(line, dict) or line.get("isSidechain"):
        return ""
    message = line.get("message") or line.get("payload") or line
    if not isinstance(message, dict) or not (message.get("role") == "assistant" or message.get("type") == "gemini"):
        return ""
    content = message.get("content")
    if isinstance(content, list):
        content = [part.get("text") for part in content if isinstance(part, dict) and not part.get("thought")]
    return "\n".join(_texts(content)).strip()
