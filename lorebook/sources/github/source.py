"""The source of issues and pull requests. It reads the local copy, and never the network."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Self

from lorebook.caching import cached_property
from lorebook.model.entry import ISSUE
from lorebook.sources.source import Content, FilesIn, Listing, Source
from lorebook.store.files import signature_of
from lorebook.store.project import Project
from lorebook.store.settings import Settings
from lorebook.text.display import counted

if TYPE_CHECKING:
    from lorebook.sources.github.copy import Copy

PREFIX = "github:"


def names_github(name: str) -> bool:
    """Whether it names all that was fetched, one repository or one thread."""
    from lorebook.sources.github.thread import KEY

    return (name := name.lower()) == "github" or name.startswith(PREFIX) or KEY.fullmatch(name) is not None


class GitHub(Source):
    """One repository. It was fetched with the user's login, so a server that others can reach does not have it."""

    kinds = (ISSUE,)

    @classmethod
    def configured(cls, project: Project, settings: Settings) -> Iterator[Self]:
        if project.checkout and project.reads_user_store:
            yield from (cls(project, settings, PREFIX + repository, "user") for repository in settings.github)

    @property
    def origin(self) -> str:
        return f"source:{self.name}"

    @cached_property
    def copy(self) -> "Copy":
        from lorebook.sources.github.copy import Copy

        return Copy(self.project, self.name.removeprefix(PREFIX))

    def size_text(self, units: int, entries: int) -> str:
        return counted(entries, "entry", "entries")

    def listing(self, files_in: FilesIn) -> Listing:
        self._is_own = self.copy.bookmark().is_own
        return Listing([f"{self.name}/{part}" for part in self.copy.parts()], [self.copy.folder])

    def version(self, unit: str) -> int | None:
        signature = signature_of(self.copy.file(unit.rpartition("/")[2]))
        return signature and signature ^ self._is_own

    def read(self, unit: str, known: Collection[str]) -> Content:
        return Content(self.copy.entries(unit.rpartition("/")[2]))
