"""The source of conversations. Only the user's own settings switch it on, and only the user's own index has it."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from lorebook import limits
from lorebook.caching import cached_property
from lorebook.errors import InvalidFile
from lorebook.model.entry import CONVERSATION
from lorebook.sources.source import Content, FilesIn, Listing, Source
from lorebook.store.files import age, short_digest, signature_of
from lorebook.store.project import Project
from lorebook.store.settings import Settings, load_settings
from lorebook.text.display import counted

if TYPE_CHECKING:
    from lorebook.sources.conversations.archive import Archive
    from lorebook.sources.conversations.client import Client


class Conversations(Source):
    """Each conversation is a unit. What its transcript adds goes to the archive, and the archive is what is indexed."""

    kinds, setting = (CONVERSATION,), "conversations"

    @classmethod
    def configured(cls, project: Project, settings: Settings) -> Iterator[Self]:
        if settings.conversations and project.reads_conversations:
            yield cls(project, settings, cls.name_in(settings), "user")

    @classmethod
    def name_in(cls, settings: Settings) -> str:
        """A config may name a folder that is called `conversations`."""
        return "past-conversations" if cls.setting in (*settings.sources, *settings.user_sources) else cls.setting

    @property
    def origin(self) -> str:
        return f"source:{self.name}"

    def size_text(self, units: int, entries: int) -> str:
        return f"{counted(units, 'conversation')}, {counted(entries, 'entry', 'entries')}"

    def listing(self, files_in: FilesIn) -> Listing:
        from lorebook.sources.conversations.places import Places

        self._places = Places(self.project)
        found = sorted(self._transcripts(), key=lambda pair: age(pair[1]))
        most = limits.TRANSCRIPTS
        # Of two files for one conversation, the later counts.
        self._files = {
            f"conv-{short_digest(f'{client.name} {client.identity(path)}')}": (client, path)
            for client, path in reversed(found[:most])
        }
        beyond = f"transcripts before the newest {most:,} are past the limit" if found[most:] else ""
        watched = {path.parent for _, path in found}
        return Listing(list(dict.fromkeys((*self._files, *self._archive.names()))), watched, beyond)

    def version(self, unit: str) -> int | None:
        transcript = signature_of(self._files[unit][1]) if unit in self._files else None
        return transcript or signature_of(self._archive.file(unit))

    def read(self, unit: str, known: Collection[str]) -> Content:
        from lorebook.sources.conversations.conversation import Recorder

        with self._archive.locked():
            conversation = self._archive.load(unit)
            client, path = self._files.get(unit, (None, Path()))
            if client and path.exists() and not conversation.closed and self._is_on():
                conversation.client, conversation.transcript = client.name, str(path)
                conversation.folder = conversation.folder or self._beginnings.get(str(path), "")
                try:
                    client.read(path, Recorder(conversation, self._places))
                except InvalidFile as error:  # What has been kept of it is still served.
                    return Content(conversation.entries(unit), beyond=f"{path}: {error.cause}")
                self._archive.save(unit, conversation)
            elif _is_withdrawn(conversation.client, Path(conversation.transcript)):
                conversation.messages, conversation.title = [], ""
                self._archive.save(unit, conversation)
        return Content(conversation.entries(unit), beyond=conversation.beyond)

    def _transcripts(self) -> list[tuple["Client", Path]]:
        known, self._beginnings = self._archive.beginnings(), dict[str, str]()
        files = [(client, path) for client in _clients() for path in client.transcripts(self._places)]
        for client, path in files:
            with suppress(InvalidFile):
                if (folder := known.get(str(path))) is None and path.is_file():
                    folder = client.folder(path, self._places)
                if folder is not None:
                    self._beginnings[str(path)] = folder
        if self._beginnings != known:
            with self._archive.locked():
                if self._is_on():
                    self._archive.save_beginnings(self._beginnings)
        ours = set(filter(self._places.holds, set(self._beginnings.values())))
        return [(client, path) for client, path in files if self._beginnings.get(str(path)) in ours]

    def _is_on(self) -> bool:
        """Another process may have removed the source, and erased the archive, since this one read its settings."""
        return self._archive.folder.is_dir() or load_settings(self.project).conversations

    @cached_property
    def _archive(self) -> "Archive":
        from lorebook.sources.conversations.archive import Archive

        return Archive(self.project.folders, self.project.key)


def _is_withdrawn(name: str, path: Path) -> bool:
    return any(client.name == name and client.is_withdrawn(path) for client in _clients())


def _clients() -> tuple["Client", ...]:
    from lorebook.sources.conversations.claude import ClaudeCode, ClaudeMemory
    from lorebook.sources.conversations.codex import Codex
    from lorebook.sources.conversations.gemini import GeminiCli

    return ClaudeCode(), ClaudeMemory(), Codex(), GeminiCli()
