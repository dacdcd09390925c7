"""What every source provides, and what those that are made of files have in common."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

from lorebook.errors import InvalidFile
from lorebook.model.entry import Entry
from lorebook.store.access import folder_files, glob_rules, open_paths
from lorebook.store.files import is_plain_path, signature, signature_of
from lorebook.store.project import STORE, Project
from lorebook.store.settings import Settings


class Listing(NamedTuple):
    units: Sequence[str]
    """The names of what is read as a whole, such as files."""
    watched: Iterable[Path] = ()
    """The listing is made again when one of these changes, and otherwise after a second."""


class Content(NamedTuple):
    entries: Iterable[Entry]
    """They may be read lazily. An `InvalidFile` on the way marks the unit as unreadable."""
    kept: Collection[str] = ()
    """The keys of indexed entries that still hold, and were not read again."""


@dataclass
class Source(ABC):
    kind: ClassVar[str]
    """The kind of its entries."""
    setting: ClassVar[str] = ""
    """For a source that every repository has, the setting that switches it on and off."""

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

    @abstractmethod
    def listing(self) -> Listing: ...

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

    def version(self, unit: str) -> int | None:
        try:
            status = os.lstat(os.path.join(self.project.root, unit))  # noqa: PTH118 (a hot path)
        except OSError:
            return None
        return signature(status) if stat.S_ISREG(status.st_mode) else None

    def files_in(self, folder: Path, suffixes: tuple[str, ...]) -> Listing:
        """Those that are neither ignored nor excluded, nor reached through a link."""
        project, shown = self.project, self.project.show(folder)
        prefix = "" if folder == project.root else f"{shown}/"
        if not (names := folder_files(folder, suffixes)):
            return Listing([], [folder])
        excluded = glob_rules([*self.settings.exclude, f"{STORE}/", "**/skills/lorebook/"])
        # Globs are written from the project's root, unless they would hide the very folder that was named.
        start = prefix if folder.is_relative_to(project.root) and not excluded.match_file(prefix) else ""
        names = [name for name in names if not excluded.match_file(start + name)]
        parents = {name.rpartition("/")[0] for name in names}
        plain = {parent for parent in parents if self._is_open(folder, folder / parent)}
        units = [prefix + name for name in names if name.rpartition("/")[0] in plain]
        if not (self.saved_in == "user" or project.checkout):
            units = list(open_paths(project, units))  # Rules above the folder count too.
        return Listing(units, [folder, *(folder / parent for parent in plain)])

    def _is_open(self, top: Path, folder: Path) -> bool:
        project = self.project
        return is_plain_path(top, folder) and (project.is_user_store or not folder.is_relative_to(project.folders.home))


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

    def listing(self) -> Listing:
        return Listing([self.project.show(self.place())])
