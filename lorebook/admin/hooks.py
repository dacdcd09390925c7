"""The entries of Lorebook's hooks in Claude Code's settings. `hook_process.py` is what they run."""

import re
from typing import Any

from lorebook.admin import jsonc
from lorebook.admin.edits import Part, real_path
from lorebook.store.project import Project

_TIMEOUT_SECONDS = 10
_OURS = re.compile(r"\blorebook\S* hook\b")
EVENTS = {"session-start": "SessionStart", "prompt": "UserPromptSubmit"}
"""The argument of `lorebook hook`, and Claude Code's name for the event."""


def hooks_part(project: Project) -> Part:
    return Part(real_path(project, ".claude/settings.json"), "hooks for Claude Code", _add, _remove)


def _handler(argument: str) -> dict[str, Any]:
    # The settings are committed, and where Lorebook is not installed the shell would report a failure at each prompt.
    return {"type": "command", "command": f"lorebook hook {argument} || exit 0", "timeout": _TIMEOUT_SECONDS}


def _add(text: str) -> str:
    for argument, event in EVENTS.items():
        if _place(text, event) is None:
            text = jsonc.add(text, ["hooks", event], {"hooks": [_handler(argument)]}, to_list=True)
    return text


def _remove(text: str) -> str:
    for event in EVENTS.values():
        while place := _place(text, event):
            text = jsonc.remove(text, place)
    return text


def _place(text: str, event: str) -> list[str | int] | None:
    """Where Lorebook's handler is; or its group, if it is alone there."""
    groups = jsonc.value_at(text, ["hooks", event])
    for number, group in enumerate(groups if isinstance(groups, list) else ()):
        handlers = group.get("hooks") if isinstance(group, dict) else None
        for at, handler in enumerate(handlers if isinstance(handlers, list) else ()):
            if isinstance(handler, dict) and _OURS.search(str(handler.get("command"))):
                return ["hooks", event, number] if handlers == [handler] else ["hooks", event, number, "hooks", at]
    return None
