"""Every kind of source."""

from lorebook.model.entry import RECORD_KINDS
from lorebook.sources.corpus import Corpus
from lorebook.sources.documents import Documents, NamedDocuments
from lorebook.sources.git_log import GitLog
from lorebook.sources.source import Source
from lorebook.store.project import Project
from lorebook.store.settings import Settings

SOURCES: tuple[type[Source], ...] = (NamedDocuments, Corpus, Documents, GitLog)
"""Where two sources cover a file, it belongs to the earlier."""
KINDS = tuple(dict.fromkeys((*RECORD_KINDS, *(source.kind for source in SOURCES))))
"""The kinds of entry."""


def configured_sources(project: Project, settings: Settings) -> list[Source]:
    return [source for kind in SOURCES for source in kind.configured(project, settings)]
