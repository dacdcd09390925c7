"""Adding, listing, removing and rebuilding sources."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lorebook.errors import InvalidFile, InvalidInput, NotFound
from lorebook.index.catalog import Catalog
from lorebook.index.source_sync import Progress, forget_source, source_sizes
from lorebook.store.access import open_paths
from lorebook.store.documents import TEXT
from lorebook.store.files import replace_text, signature_of, user_path
from lorebook.store.journal import locked
from lorebook.store.moved_clone import mark_clone
from lorebook.store.project import CONFIG, Project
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
        self._edit_shared({"git_log": True} if git_log and not before.git_log else {}, add=list(shared))
        self._edit_own(add=[name for name in new if name not in shared])
        written = self._catalog.refresh(sources=True, force=True, wait=True, progress=progress)
        for problem in self._catalog.problems():
            if problem.path in names:
                self._drop(new)
                raise InvalidInput(str(problem))
        return written

    def remove(self, name: str) -> None:
        if (source := self._named(name)).kind == "path":
            self._drop([source.name])
        else:
            self._edit_shared({"documents" if source.kind == DOCUMENTS else "git_log": False})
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
        path = user_path(path)
        from_project = signature_of(path) is None and signature_of(self._project.root / path) is not None
        name = self._project.show(os.path.realpath(self._project.root / path if from_project else path))
        return f"./{name}" if name in (DOCUMENTS, GIT_LOG) else name

    def _checked(self, given: Path) -> str:
        path = self._project.root / (name := self._name(given))
        if signature_of(path) is None or not (path.is_file() or path.is_dir()):
            raise InvalidFile(given, "no such file or folder")
        if not source_files(self._project, Source(name, path, "path", trusted=True), self._catalog.settings.exclude):
            raise InvalidFile(
                given, f"has no {', '.join(TEXT)} file that is not ignored or excluded; name a JSONL file itself"
            )
        return name

    def _drop(self, names: list[str]) -> None:
        settings = self._catalog.settings
        self._edit_shared({}, drop=[name for name in names if name in settings.sources])
        self._edit_own(drop=[name for name in names if name in settings.user_sources])

    def _edit_shared(self, changes: dict[str, Any], add: Sequence[str] = (), drop: Sequence[str] = ()) -> None:
        if add or drop or changes:
            with self._catalog.change() as change:
                store = self._project.store
                changes |= _sources(self._catalog.settings.sources, add, drop) if add or drop else {}
                if self._project.is_private and changes.get("sources", ()) is None:
                    changes["sources"] = []  # Or those of a config that git tracks would show through.
                change.create_store(store)
                change.write(store, CONFIG, edited_config(store / CONFIG, changes))

    def _edit_own(self, add: Sequence[str] = (), drop: Sequence[str] = ()) -> None:
        if add or drop:
            path, root = user_file(self._project), {"root": str(self._project.main_root)}
            with locked(Project.user_store(self._project.folders)):
                text = edited_config(path, root | _sources(self._catalog.settings.user_sources, add, drop))
                try:
                    replace_text(path, text)
                except OSError as error:
                    raise InvalidFile(path, f"cannot be written ({error.strerror})") from error
            mark_clone(self._project)


def _sources(names: Sequence[str], add: Sequence[str], drop: Sequence[str]) -> dict[str, Any]:
    return {"sources": [name for name in dict.fromkeys((*names, *add)) if name not in drop] or None}
