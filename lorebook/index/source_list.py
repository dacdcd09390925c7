"""Adding, listing, removing and rebuilding sources."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lorebook.errors import InvalidFile, InvalidInput, NotFound
from lorebook.index.catalog import Catalog
from lorebook.index.source_sync import Progress, forget_source, source_sizes
from lorebook.store.access import open_paths
from lorebook.store.documents import TEXT
from lorebook.store.files import replace_text
from lorebook.store.project import CONFIG
from lorebook.store.settings import edited_config, user_file
from lorebook.store.sources import DOCUMENTS, GIT_LOG, Source, configured_sources, source_files


@dataclass(frozen=True)
class SourceInfo:
    name: str
    saved_in: str
    """`project` (committed), `user` (this machine only) or `default`."""
    files: int
    entries: int


class SourceList:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._project = catalog.project

    def all(self) -> list[SourceInfo]:
        self._catalog.refresh(sources=True, force=True)
        sizes = self._catalog.guarded(lambda: source_sizes(self._catalog.db))
        return [
            SourceInfo(
                s.name,
                "user" if s.trusted else "default" if s.kind == DOCUMENTS else "project",
                *sizes.get(s.name, (0, 0)),
            )
            for s in configured_sources(self._project, self._catalog.settings)
        ]

    def add(self, paths: Iterable[Path], *, git_log: bool = False, progress: Progress | None = None) -> int:
        """Add and read the paths, and whatever else has changed. Returns how many entries were written."""
        names = list(dict.fromkeys(self._checked(path) for path in paths))
        if git_log and not self._project.checkout:
            raise InvalidInput(f"{self._project.root} is not in a git repository, so it has no log")
        before = self._catalog.settings
        new = [name for name in names if name not in (*before.sources, *before.user_sources)]
        # What a clone would not have, or may not read, is remembered for this user alone.
        shared = {} if self._project.is_user_store else open_paths(self._project, new)
        own = [name for name in new if name not in shared]
        self._save(
            {"git_log": True} if git_log and not before.git_log else {},
            (*before.sources, *shared),
            (*before.user_sources, *own),
        )
        written = self._catalog.refresh(sources=True, force=True, progress=progress)
        for problem in self._catalog.problems():
            if problem.path in names:
                self._save({}, before.sources, before.user_sources)
                raise InvalidInput(str(problem))
        return written

    def remove(self, name: str) -> None:
        source, settings = self._named(name), self._catalog.settings
        if source.kind == "path":
            self._save(
                {},
                *(tuple(n for n in names if n != source.name) for names in (settings.sources, settings.user_sources)),
            )
        else:
            self._save(
                {"documents" if source.kind == DOCUMENTS else "git_log": False}, settings.sources, settings.user_sources
            )
        self._catalog.refresh(sources=True, force=True)

    def forget(self, name: str | None = None) -> None:
        """Drop what is indexed of a source, or the whole index, so that it is read again."""
        if name is None:
            self._catalog.guarded(self._catalog.discard)
        else:
            source = self._named(name)
            self._catalog.guarded(lambda: forget_source(self._catalog.db, source.name))

    def _named(self, name: str) -> Source:
        sources = configured_sources(self._project, self._catalog.settings)
        for wanted in (name, self._name(Path(name))):
            if source := next((source for source in sources if source.name == wanted), None):
                return source
        raise NotFound(f"no source is named {name!r}; there are: {', '.join(s.name for s in sources) or 'none'}")

    def _name(self, path: Path) -> str:
        """A relative path is taken from the working directory, or else from the project."""
        path = path.expanduser()
        path = (
            path if path.exists() or not (self._project.root / path).exists() else self._project.root / path
        ).resolve()
        name = "." if path == self._project.root else self._project.show(path)
        return f"./{name}" if name in (DOCUMENTS, GIT_LOG) else name

    def _checked(self, given: Path) -> str:
        path = self._project.root / (name := self._name(given))
        if not (path.is_file() or path.is_dir()):
            raise InvalidFile(given, "no such file or folder")
        if not source_files(self._project, Source(name, path, "path", trusted=True), self._catalog.settings.exclude):
            raise InvalidFile(
                given, f"has no {', '.join(TEXT)} file that is not ignored or excluded; name a JSONL file itself"
            )
        return name

    def _save(self, changes: dict[str, Any], shared: tuple[str, ...], own: tuple[str, ...]) -> None:
        settings, project = self._catalog.settings, self._project
        if shared != settings.sources:
            changes = changes | {"sources": list(shared) or None}
        if changes:
            with self._catalog.change() as change:
                change.create_store(project.store)
                change.write(project.store, CONFIG, edited_config(project.store / CONFIG, changes))
        if own != settings.user_sources:
            path = user_file(project)
            try:
                replace_text(path, edited_config(path, {"root": str(project.main_root), "sources": list(own) or None}))
            except OSError as error:
                raise InvalidFile(path, f"cannot be written ({error.strerror})") from error
