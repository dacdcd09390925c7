"""Every kind of source."""

from lorebook.model.entry import RECORD_KINDS
from lorebook.sources.conversations.source import Conversations
from lorebook.sources.corpus import Corpus
from lorebook.sources.files import Code, Documents, NamedFiles
from lorebook.sources.git_log import GitLog
from lorebook.sources.github.source import GitHub
from lorebook.sources.source import Source
from lorebook.store.project import Project
from lorebook.store.settings import Settings

SOURCES: tuple[type[Source], ...] = (NamedFiles, Corpus, Documents, Code, GitLog, Conversations, GitHub)
"""Where two sources cover a file, it belongs to the earlier."""
KINDS = tuple(dict.fromkeys((*RECORD_KINDS, *(kind for source in SOURCES for kind in source.kinds))))
"""The kinds of entry."""


def configured_sources(project: Project, settings: Settings) -> list[Source]:
    return [source for kind in SOURCES for source in kind.configured(project, settings)]
