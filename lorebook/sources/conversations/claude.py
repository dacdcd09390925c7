"""Claude Code's transcripts, and the notes of its auto-memory."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from lorebook import limits
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.sources.conversations.client import (
    Client,
    Line,
    client_folder,
    object_of,
    opening_lines,
    parsed,
    parts_of,
    text_of,
    whole_file,
    without_elements,
)
from lorebook.sources.conversations.conversation import AGENT, NOTE, USER, Recorder
from lorebook.sources.conversations.places import Places
from lorebook.store.files import age, read_text, short_digest, user_path
from lorebook.text.markdown import split_front_matter

_SLUG_CHARACTERS = 200  # A longer name is cut, and gets a hash that differs between builds.
_INJECTED = (
    r"system-reminder|(?:local-)?command-[\w-]+|bash-[\w-]+|ide_\w+|[\w-]{1,40}-(?:notification|hook)|teammate-message"
)
_NOT_TYPED = ("[Request interrupted", "Operation stopped by hook", "This session is being continued", "Caveat: The")
_NOT_SAID = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_ARGUMENTS = re.compile(r"<command-args>([^<]*)</command-args>")
_PLAN_FOOTER = "\nIf you need specific details from before exiting plan mode"
_REFUSED, _INSTEAD = "The user doesn't want to proceed", "the user said:\n"
_EDITS = ("Edit", "MultiEdit", "Write", "NotebookEdit")


def _home() -> Path:
    return client_folder("CLAUDE_CONFIG_DIR", "~/.claude")


def _slug(root: str) -> str:
    return re.sub(r"[^a-zA-Z0-9]", "-", unicodedata.normalize("NFC", root))


class ClaudeCode(Client):
    """Subagents have files of their own, which are not read: their prompts are an agent's, and their answers output."""

    name = "Claude Code"

    def transcripts(self, places: Places) -> Iterator[Path]:
        slugs = tuple(_slug(root)[:_SLUG_CHARACTERS].lower() for root in places.roots)
        for folder in _home().glob("projects/*"):
            if folder.name.lower().startswith(slugs):
                yield from folder.glob("*.jsonl")

    def folder(self, path: Path, places: Places) -> str | None:
        return next(filter(None, (text_of(line, "cwd") for line in opening_lines(path))), None)

    def take(self, line: Line, recorder: Recorder) -> None:
        kind = line.get("type")
        if kind in ("user", "assistant"):
            if not any(map(line.get, _NOT_SAID)):
                recorder.on_branch(text_of(line, "gitBranch"))
                (_take_prompt if kind == "user" else _take_answer)(line, recorder)
        elif kind == "queue-operation" and line.get("operation") == "enqueue":
            # What is typed while the agent works may get no line of its own later.
            text = _typed(text_of(line, "content"))
            recorder.say(USER, short_digest(text), text)
        elif title := text_of(line, "customTitle") or (not recorder.conversation.title and text_of(line, "aiTitle")):
            recorder.name(title)


def _id(line: Line, text: str) -> str:
    return short_digest(text_of(line, "uuid") or text_of(line, "timestamp") + text)


def _take_prompt(line: Line, recorder: Recorder) -> None:
    parts = parts_of(object_of(line, "message").get("content"))
    for result in (text_of(part, "content") for part in parts if part.get("type") == "tool_result"):
        if result.startswith(_REFUSED):  # The reason for refusing a tool is the user's own.
            recorder.say(USER, _id(line, result), _typed(result.partition(_INSTEAD)[2]))
    if text := "\n\n".join(filter(None, (_typed(text_of(p, "text")) for p in parts if p.get("type") == "text"))):
        own, follows = _id(line, text), text_of(line, "parentUuid")[:100]
        # Two prompts that follow the same line are a rewind: the second replaces the first, and all that came of it.
        if follows and (earlier := recorder.prompts_after.get(follows, own)) != own:
            recorder.go_back(earlier)
        recorder.withdraw(short_digest(text))
        recorder.say(USER, own, text, follows)


def _typed(text: str) -> str:
    """What the person typed of it. Of a slash command, that is its arguments."""
    arguments = _ARGUMENTS.findall(text) if text.startswith("<command-") else []
    text = without_elements(text, _INJECTED).partition(_PLAN_FOOTER)[0]
    return "" if text.startswith(_NOT_TYPED) else " ".join([*arguments, text]).strip()


def _take_answer(line: Line, recorder: Recorder) -> None:
    if (message := object_of(line, "message")).get("model") == "<synthetic>":
        return
    parts = parts_of(message.get("content"))
    said = [text_of(part, "text") for part in parts if part.get("type") == "text"]
    said += [text_of(part.get("input"), "plan") for part in parts if part.get("name") == "ExitPlanMode"]
    if text := "\n\n".join(said):
        recorder.say(AGENT, _id(line, text), text)
    for given in (part.get("input") for part in parts if part.get("name") in _EDITS):
        recorder.edited(text_of(given, "file_path") or text_of(given, "notebook_path"), text_of(line, "cwd"))


class ClaudeMemory(Client):
    """Each note is a conversation of one message."""

    name = "Claude Code's memory"

    def transcripts(self, places: Places) -> Iterator[Path]:
        for root in places.roots:
            if len(slug := _slug(root)) <= _SLUG_CHARACTERS:
                yield from _home().glob(f"projects/{slug}/memory/**/*.md")
                continue
            for folder in _home().glob(f"projects/{slug[:_SLUG_CHARACTERS]}*"):
                with suppress(InvalidFile):
                    if any(ClaudeCode().folder(path, places) == root for path in folder.glob("*.jsonl")):
                        yield from folder.glob("memory/**/*.md")
        # Only the user's own settings count: a cloned repository could name any folder.
        if (settings := _home() / "settings.json").is_file():
            with suppress(InvalidFile, OSError, ValueError):  # It may name what no folder can be called.
                if named := text_of(parsed(whole_file(settings, limits.RECORD_BYTES)), "autoMemoryDirectory"):
                    yield from user_path(named).glob("*.md") if user_path(named).is_absolute() else ()

    def folder(self, path: Path, places: Places) -> str | None:
        return places.main_root

    def identity(self, path: Path) -> str:
        return str(path)

    def is_withdrawn(self, path: Path) -> bool:
        return path.parent.is_dir() and not path.exists()

    def read(self, path: Path, recorder: Recorder) -> None:
        from lorebook.store.yaml_text import read_fields

        header, _, body = split_front_matter(text := read_text(path, limits.RECORD_BYTES))
        fields = {}
        with suppress(InvalidInput):
            fields = {key.lower(): field.value for key, field in read_fields(header or "", path).items()}
        conversation, own = recorder.conversation, short_digest(text)
        if own not in (message.id for message in conversation.messages):
            conversation.messages.clear()
            seconds = datetime.now(UTC).timestamp() - age(path)
            recorder.time = datetime.fromtimestamp(seconds, UTC).isoformat() if seconds > 0 else ""
            recorder.name(text_of(fields, "name") or path.stem)
            recorder.say(NOTE, own, f"{text_of(fields, 'description')}\n\n{body.strip()}")

    def take(self, line: Line, recorder: Recorder) -> None:
        """A note has no lines of JSON."""
