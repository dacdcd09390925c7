"""The masked text of a clone's conversations, in the user's folder. It outlasts the clients' transcripts."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lorebook.errors import InvalidFile, StoreError
from lorebook.model.values import as_declared
from lorebook.sources.conversations.conversation import NAME, Conversation
from lorebook.store.files import read_if_there, replace_text
from lorebook.store.project import Folders

_FORMAT = 1
_BEGINNINGS = "beginnings.json"


class Archive:
    """A JSON file for each conversation. Whoever changes one holds the lock, since all worktrees share them."""

    def __init__(self, folders: Folders, key: str) -> None:
        self.folder = folders.conversations(key)

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.json") if NAME.fullmatch(path.stem))

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock

        try:
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not (rules := self.folder.parent / ".gitignore").exists():
                replace_text(rules, "*\n")  # Some keep their user store in git.
            with FileLock(self.folder.with_suffix(".lock"), poll_interval=0.01):
                yield
        except OSError as error:
            raise InvalidFile(self.folder, f"conversations cannot be kept ({error.strerror})") from error

    def load(self, name: str) -> Conversation:
        """An empty conversation if there is none of this name."""
        if (text := read_if_there(path := self.file(name))) is None:
            return Conversation()
        try:
            data = json.loads(text)
            if data.pop("format") != _FORMAT:
                raise InvalidFile(path, "a later version kept this conversation; upgrade Lorebook")
            return as_declared(Conversation, data)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise InvalidFile(path, f"its text is damaged; delete {path} to read the transcript again") from None

    def save(self, name: str, conversation: Conversation) -> None:
        self._write(self.file(name), json.dumps({"format": _FORMAT} | vars(conversation), default=vars))

    def beginnings(self) -> dict[str, str]:
        """The folder in which each transcript began, so that no listing has to open them all again."""
        with suppress(InvalidFile, ValueError, TypeError, RecursionError):
            return as_declared(dict[str, str], json.loads(read_if_there(self.folder / _BEGINNINGS) or "{}"))
        return {}

    def save_beginnings(self, folders: dict[str, str]) -> None:
        self._write(self.folder / _BEGINNINGS, json.dumps(folders))

    def _write(self, path: Path, text: str) -> None:
        if read_if_there(path) != text:
            replace_text(path, text)

    def passages(self) -> Iterator[str]:
        """Every text that is embedded for these conversations."""
        for name in self.names():
            with suppress(InvalidFile):
                yield from (text for entry in self.load(name).entries(name) for text in entry.passages())

    def redact(self, redacted: Callable[[str], str]) -> list[str]:
        """Pass every text through a function. Returns the names of the conversations that changed."""
        changed = []
        for name in self.names():
            with self.locked():
                try:
                    conversation = self.load(name)
                except InvalidFile:
                    continue  # `purge` names each file that still has the text.
                before = [conversation.title, *(message.text for message in conversation.messages)]
                conversation.title, *texts = after = list(map(redacted, before))
                conversation.title_purged |= after[0] != before[0]
                for message, text in zip(conversation.messages, texts, strict=True):
                    message.text, message.purged = text, message.purged or text != message.text
                if after != before:
                    self.save(name, conversation)
                    changed.append(name)
        return changed

    def erase(self, name: str) -> None:
        """Leave only a note that the conversation is not to be read again."""
        with self.locked():
            self.save(name, Conversation(closed=True))

    def erase_all(self) -> None:
        with self.locked():
            try:
                with suppress(FileNotFoundError):
                    shutil.rmtree(self.folder)
            except OSError as error:
                raise StoreError(f"{self.folder} cannot be erased ({error.strerror})") from error
