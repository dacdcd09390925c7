"""What every source provides, and what those that are made of files have in common."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

from lorebook.caching import cached_property
from lorebook.errors import InvalidFile
from lorebook.model.entry import Entry
from lorebook.store.access import open_paths
from lorebook.store.files import signature, signature_of
from lorebook.store.project import Project
from lorebook.store.settings import Settings
from lorebook.text.display import counted


class Listing(NamedTuple):
    units: Sequence[str]
    """The names of what is read as a whole, such as files."""
    watched: Iterable[Path] = ()
    """The listing is made again when one of these changes, and otherwise after a second."""
    beyond: str = ""
    """What a limit leaves out, as a phrase."""
    follows: Path | None = None
    """A folder whose `files_in`, with the settings, decide the listing. It is then kept for as long as they stay.

    Other processes use it too, so the source must be able to read its units without having listed them.
    """


FilesIn = Callable[[Path], list[str]]
"""Lists the files of a folder that git does not ignore. Sources that are listed together share its answers."""


class Content(NamedTuple):
    entries: Iterable[Entry]
    """They may be read lazily. An `InvalidFile` on the way marks the unit as unreadable."""
    kept: Collection[str] = ()
    """The keys of indexed entries that still hold, and were not read again."""
    beyond: str = ""
    """What a limit leaves out of the unit, as a phrase."""


@dataclass
class Source(ABC):
    kinds: ClassVar[tuple[str, ...]]
    """Of its entries."""
    setting: ClassVar[str] = ""
    """For a source that every repository has, the setting that switches it on and off."""
    reads_apart: ClassVar[bool] = False
    """Whether a new instance in another process can read a unit, without `known`. Many units are then read at once."""

    project: Project
    settings: Settings
    name: str
    saved_in: str = "default"
    """`default`; `project`, if the committed config names it; or `user`, if only this user's does."""

    @classmethod
    def configured(cls, project: Project, settings: Settings) -> Iterator[Self]:
        """The sources of this kind that a project has."""
        if project.checkout and getattr(settings, cls.setting):
            yield cls(project, settings, cls.setting.replace("_", "-"))

    @property
    def origin(self) -> str:
        return self.project.origin.name

    def size_text(self, units: int, entries: int) -> str:
        """How much it holds, in the words that suit it."""
        return f"{counted(units, 'file')}, {counted(entries, 'entry', 'entries')}"

    @abstractmethod
    def listing(self, files_in: FilesIn) -> Listing: ...

    @abstractmethod
    def version(self, unit: str) -> int | None:
        """A number that changes whenever the unit does; None if it is gone. It is asked often, so it is cheap."""

    @abstractmethod
    def read(self, unit: str, known: Collection[str]) -> Content:
        """`known` has the keys of the unit's entries in the index."""

    def size(self, unit: str, known: Collection[str]) -> int:
        """How many entries a large unit will give, for a progress bar. 0 for a unit that is read in a moment."""
        return 0


class FileSource(Source):
    """Each of its files is a unit, named as the project shows it."""

    @cached_property
    def _root(self) -> str:
        return f"{self.project.root}{os.sep}"

    def version(self, unit: str) -> int | None:
        try:
            status = os.lstat(unit if os.path.isabs(unit) else self._root + unit)  # noqa: PTH117 (a hot path)
        except OSError:
            return None
        return signature(status) if stat.S_ISREG(status.st_mode) else None


class NamedSource(FileSource):
    """A file or a folder that a config names."""

    @classmethod
    @abstractmethod
    def takes(cls, name: str) -> bool:
        """Whether a path of this name is a source of this kind."""

    @classmethod
    def configured(cls, project: Project, settings: Settings) -> Iterator[Self]:
        named = {"project": settings.sources, "user": settings.user_sources if project.reads_user_store else ()}
        for saved_in, names in named.items():
            yield from (cls(project, settings, name, saved_in) for name in names if cls.takes(name))

    @property
    def origin(self) -> str:
        inside = (self.project.root / self.name).is_relative_to(self.project.root)
        return self.project.origin.name if inside else f"source:{self.name}"

    def place(self) -> Path:
        """Where it is. A name from the project's config came with the repository, and is not trusted."""
        path = self.project.root / self.name
        if self.saved_in != "user" and path != self.project.root:
            if self.name not in (allowed := open_paths(self.project, [self.name])):
                raise InvalidFile(self.name, "a project's config cannot name a source that is ignored or outside it")
            path = allowed[self.name]
        if signature_of(path) is None:
            raise InvalidFile(self.name, "this source is gone; restore it, or run `lorebook sources remove` on it")
        return path

    def listing(self, files_in: FilesIn) -> Listing:
        return Listing([self.project.show(self.place())])
