"""Gemini CLI's transcripts: a log to replay, or from older versions one JSON object."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lorebook import limits
from lorebook.errors import InvalidFile
from lorebook.sources.conversations.client import (
    Client,
    Line,
    client_folder,
    object_of,
    parsed,
    parts_of,
    text_of,
    whole_file,
    without_elements,
)
from lorebook.sources.conversations.conversation import AGENT, USER, Recorder
from lorebook.sources.conversations.places import Places
from lorebook.store.files import read_text, short_digest

_INJECTED = r"\w{1,40}_context|state_snapshot"
_NOT_TYPED = ("This is the Gemini CLI. We are setting up", "System: Please continue", "I ran the following shell")
_ATTACHED = "--- Content from referenced files ---"
_EDITS = ("write_file", "replace")


def _home() -> Path:
    return client_folder("GEMINI_CLI_HOME", "~") / ".gemini"


class GeminiCli(Client):
    """Subagents' files lie a folder deeper, and are not read."""

    name = "Gemini CLI"

    def transcripts(self, places: Places) -> Iterator[Path]:
        for folder in _home().glob("tmp/*"):
            if places.holds(_root(folder, places) or ""):
                yield from (path for path in folder.glob("chats/session-*") if path.suffix in (".json", ".jsonl"))

    def folder(self, path: Path, places: Places) -> str | None:
        return _root(path.parents[1], places)

    def read(self, path: Path, recorder: Recorder) -> None:
        if path.suffix != ".json":
            super().read(path, recorder)
        elif session := parsed(whole_file(path, limits.TRANSCRIPT_LINE_BYTES)):
            self.take(session, recorder)
        else:
            raise InvalidFile(path, "holds no session in JSON")

    def take(self, line: Line, recorder: Recorder) -> None:
        conversation, about = recorder.conversation, object_of(line, "$set") or line
        if about.get("kind") == "subagent":
            conversation.closed = True
        elif target := text_of(line, "$rewindTo"):
            recorder.go_back(short_digest(target))
        elif not conversation.closed:
            recorder.name(text_of(about, "summary"))
            for message in parts_of(about.get("messages", line)):
                _take_message(message, recorder)


def _root(folder: Path, places: Places) -> str | None:
    """The project that a folder of chats is for. Older versions named the folder by a hash of its path."""
    with suppress(InvalidFile):
        return read_text(folder / ".project_root", limits.RECORD_BYTES).strip()
    named = {hashlib.sha256(root.encode(errors="replace")).hexdigest(): root for root in places.roots}
    with suppress(InvalidFile):
        listed = object_of(parsed(whole_file(_home() / "projects.json", limits.RECORD_BYTES)), "projects")
        named |= {text_of(listed, root): root for root in listed}
    return named.get(folder.name)


def _take_message(message: Line, recorder: Recorder) -> None:
    if not (role := {"user": USER, "gemini": AGENT}.get(text_of(message, "type"))):
        return
    parts = parts_of(message.get("displayContent") or message.get("content"))
    text = "".join(text_of(part, "text") for part in parts if not part.get("thought"))
    if role == USER:
        text = "" if text.startswith(_NOT_TYPED) else without_elements(text.partition(_ATTACHED)[0], _INJECTED)
    recorder.time = text_of(message, "timestamp") or recorder.time
    # A message without text is noted too, since a rewind may name it.
    own = short_digest(text_of(message, "id") or recorder.time + text)
    recorder.say(role if text else AGENT, own, text, blank=True)
    for call in parts_of(message.get("toolCalls")):
        if call.get("name") in _EDITS and call.get("status") not in ("error", "cancelled"):
            recorder.edited(text_of(call.get("args"), "file_path"))
