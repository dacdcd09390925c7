"""What is kept of a conversation, whichever client it was held in, and the entries that it gives."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from lorebook import limits
from lorebook.caching import cached_property
from lorebook.errors import InvalidInput
from lorebook.model.entry import CONVERSATION, Entry
from lorebook.sources.conversations.places import Places
from lorebook.text.dates import parse_time
from lorebook.text.display import one_line
from lorebook.text.passages import passage_spans

USER, AGENT, NOTE = "user", "agent", "note"
NAME = re.compile(r"(conv-[0-9a-f]{12})(?:\.\d+(?:-\d+)?)?")
"""A conversation's name, or the id of one of its passages."""
_NARRATION = 200  # What an agent says on its way, in fewer characters than this, only announces its next step.
_FEWEST_WORDS = 3
_MOST_FILES = 50
_SPANS = 2  # So many of the model's passages make one entry.
_TITLE_WIDTH = 100
_CONTROLS = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f\ufeff]")


@dataclass
class Message:
    id: str
    role: str
    text: str
    time: str = ""
    branch: str = ""
    files: list[str] = field(default_factory=list)
    """Those that were edited between this message and the next."""
    follows: str = ""
    """For a prompt, the client's id of what it replies to."""
    undone: bool = False
    """The user went back to before it. It stays in the list, so that later messages keep their numbers."""
    purged: bool = False
    """Some of its text was erased, which reading it again must not bring back."""


@dataclass
class Conversation:
    client: str = ""
    title: str = ""
    title_purged: bool = False
    branch: str = ""
    folder: str = ""
    """The latest branch and working folder."""
    messages: list[Message] = field(default_factory=list)
    transcript: str = ""
    offset: int = 0
    """How many of the transcript's bytes have been read."""
    ending: str = ""
    """A digest of the last of them, which tells a transcript that grew from one that was rewritten."""
    beyond: str = ""
    """What a limit left out, as a phrase."""
    closed: bool = False
    """Its transcript is not read again: it was purged, or no person took part in it."""

    def entries(self, name: str) -> Iterator[Entry]:
        """A passage's id is the conversation's name, its message's number and, in a long message, its own."""
        for exchange in self._exchanges():
            first = exchange[0][1]
            asked = first.text if first.role == USER and _says_something(first.text) else ""
            files = tuple(dict.fromkeys(file for _, message in exchange for file in message.files))[:_MOST_FILES]
            for number, message in _worth_finding(exchange):
                place = f"{self.client} on {message.branch}" if message.branch else self.client
                for part, text in enumerate(_parts(message.text), 1):
                    yield Entry(
                        key=f"{name}.{number}" + (f"-{part}" if part > 1 else ""),
                        kind=CONVERSATION,
                        title=one_line(asked or (self.title if message.role == NOTE else message.text), _TITLE_WIDTH),
                        body=text,
                        context=place,
                        type=message.role,
                        files=files,
                        time=_moment(message.time),
                        thread=name,
                        labels=self.title,
                    )

    def _exchanges(self) -> list[list[tuple[int, Message]]]:
        """Each prompt with what followed it, and the messages' numbers."""
        exchanges: list[list[tuple[int, Message]]] = []
        for number, message in enumerate(self.messages, 1):
            if not message.undone:
                if message.role != AGENT or not exchanges:
                    exchanges.append([])
                exchanges[-1].append((number, message))
        return exchanges


def _worth_finding(exchange: list[tuple[int, Message]]) -> Iterator[tuple[int, Message]]:
    last = max((number for number, message in exchange if message.text), default=0)
    for number, message in exchange:
        if message.role == AGENT and number != last and len(message.text) < _NARRATION:
            continue
        if _says_something(message.text):
            yield number, message


def _says_something(text: str) -> bool:
    """Unlike "yes" or "commit this". Not every script puts spaces between words."""
    return len(text) > 20 or len(text.split()) >= _FEWEST_WORDS or (len(text) > 4 and not text.isascii())


def _parts(text: str) -> list[str]:
    starts = [start for start, _ in passage_spans(text)[::_SPANS]]
    return [text[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _moment(time: str) -> datetime | None:
    with suppress(InvalidInput):
        return parse_time(time) if time else None
    return None


@dataclass
class Recorder:
    """Adds to a conversation what a client's reader finds. No text reaches the conversation unmasked."""

    conversation: Conversation
    places: Places
    time: str = ""
    """Of the line that is being read."""

    def say(self, role: str, id: str, text: str, follows: str = "", *, blank: bool = False) -> None:
        """A message whose id is known replaces that message's text. One without text counts only with `blank`."""
        if not ((text := self._cleaned(text, limits.MESSAGE_CHARACTERS)) or blank):
            return
        conversation, self.prompts_after[follows] = self.conversation, id
        if known := self._by_id.get(id):
            known.text, known.undone = known.text if known.purged else text, False
        elif len(conversation.messages) >= limits.CONVERSATION_MESSAGES:
            conversation.beyond = f"messages after the first {limits.CONVERSATION_MESSAGES:,} are past the limit"
        else:
            self._by_id[id] = message = Message(id, role, text, self.time[:40], conversation.branch, follows=follows)
            conversation.messages.append(message)

    def edited(self, path: str, folder: str = "") -> None:
        """Note a file that the agent changed, if it is the project's. A relative path counts from `folder`."""
        messages, folder = self.conversation.messages, folder or self.conversation.folder
        if path and messages and len(messages[-1].files) < _MOST_FILES and (name := self.places.name_of(path, folder)):
            messages[-1].files = list(dict.fromkeys((*messages[-1].files, self._cleaned(name, limits.PATH_CHARACTERS))))

    def name(self, title: str) -> None:
        if title and not self.conversation.title_purged:
            self.conversation.title = one_line(self._cleaned(title, limits.TITLE_CHARACTERS))

    def on_branch(self, branch: str) -> None:
        if branch and branch != self.conversation.branch:
            self.conversation.branch = "" if branch == "HEAD" else one_line(self._cleaned(branch, _TITLE_WIDTH))

    def withdraw(self, id: str) -> None:
        if known := self._by_id.get(id):
            known.undone = True

    def go_back(self, id: str) -> None:
        """Undo a message and all that came after it."""
        if (known := self._by_id.get(id)) and not known.undone:
            for message in reversed(self.conversation.messages):
                message.undone = True
                if message is known:
                    break

    @cached_property
    def prompts_after(self) -> dict[str, str]:
        """The id of the latest prompt that follows each line."""
        return {message.follows: message.id for message in self.conversation.messages}

    @cached_property
    def _by_id(self) -> dict[str, Message]:
        return {message.id: message for message in self.conversation.messages}

    def _cleaned(self, text: str, most: int) -> str:
        from lorebook.text.secrets import mask_secrets

        # It is cut in two steps, since a credential that the last cut halves would no longer be recognised.
        text = _CONTROLS.sub("", text[: most + 20_000].encode(errors="replace").decode())
        text = self.places.shortened(mask_secrets(text, set())).strip()
        return text if len(text) <= most else f"{text[:most]}… [cut at {most:,} characters]"
