"""Codex's transcripts, which it calls rollouts."""

import re
from collections.abc import Iterator
from pathlib import Path

from lorebook.sources.conversations.client import (
    Client,
    Line,
    client_folder,
    object_of,
    opening_lines,
    parts_of,
    text_of,
    without_elements,
)
from lorebook.sources.conversations.conversation import AGENT, USER, Recorder
from lorebook.sources.conversations.places import Places
from lorebook.store.files import short_digest

_INJECTED = (
    r"\w{1,40}_(?:context|instructions|notification)|turn_aborted|user_shell_command|user_action|hook_prompt|skill"
    r"|recommended_plugins|image"
)
_NOT_TYPED = ("# AGENTS.md instructions", "Warning: apply_patch was requested", "Another language model started")
_REQUEST = "## My request for Codex:"  # An editor puts its open files and its selection before this.
# A patch comes as plain text, or inside the JSON of a call's arguments.
_PATCHED = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.{1,1000}?)(?:\r?\n|\\n[-+@* ]|$)")


class Codex(Client):
    """A message is written both as an item and as an event. The items are read, since every version has them."""

    name = "Codex"

    def transcripts(self, places: Places) -> Iterator[Path]:
        for folder in ("sessions", "archived_sessions"):
            found = client_folder("CODEX_HOME", "~/.codex").glob(f"{folder}/**/rollout-*")
            yield from (path for path in found if path.name.endswith((".jsonl", ".jsonl.zst")))

    def folder(self, path: Path, places: Places) -> str | None:
        for line in opening_lines(path):
            if folder := text_of(about := object_of(line, "payload"), "cwd"):
                return "" if "subagent" in object_of(about, "source") else folder
        return None

    def take(self, line: Line, recorder: Recorder) -> None:
        kind, payload, conversation = line.get("type"), object_of(line, "payload"), recorder.conversation
        if kind in ("session_meta", "turn_context"):
            recorder.on_branch(text_of(payload.get("git"), "branch"))
            conversation.folder = text_of(payload, "cwd") or conversation.folder
        elif kind == "response_item" and payload.get("type") == "message":
            texts = [text_of(part, "text") for part in parts_of(payload.get("content"))]
            if role := {"user": USER, "assistant": AGENT}.get(text_of(payload, "role")):
                text = "\n\n".join(filter(None, map(_typed, texts) if role == USER else texts))
                recorder.say(role, short_digest(f"{recorder.time} {role} {text}"), text)
        elif kind == "response_item" and payload.get("type") in ("custom_tool_call", "function_call"):
            for path in _PATCHED.findall(text_of(payload, "input") or text_of(payload, "arguments")):
                recorder.edited(path.strip())
        elif payload.get("type") == "thread_rolled_back" and isinstance(turns := payload.get("num_turns"), int):
            prompts = [message for message in conversation.messages if message.role == USER and not message.undone]
            if prompts and turns > 0:
                recorder.go_back(prompts[-turns:][0].id)


def _typed(text: str) -> str:
    return "" if text.lstrip().startswith(_NOT_TYPED) else without_elements(text.rpartition(_REQUEST)[2], _INJECTED)
