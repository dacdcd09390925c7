"""Adding, listing, removing and rebuilding sources, and finishing their vectors."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lorebook.errors import InvalidFile, InvalidInput, ModelUnavailable, NotFound
from lorebook.index.source_sync import Progress
from lorebook.sources.conversations.source import Conversations
from lorebook.sources.files import NamedFiles
from lorebook.sources.github.source import PREFIX, names_github
from lorebook.sources.registry import SOURCES, configured_sources
from lorebook.sources.source import Source
from lorebook.store.access import folder_files, open_paths
from lorebook.store.files import replace_text, signature_of, user_path
from lorebook.store.journal import locked
from lorebook.store.moved_clone import mark_clone
from lorebook.store.project import CONFIG, Project
from lorebook.store.settings import edited_config, user_file
from lorebook.view import View, Views


@dataclass(frozen=True)
class SourceInfo:
    name: str
    saved_in: str
    """`project` (committed), `user` (this machine only) or `default`."""
    files: int
    """Its units. The git log is one."""
    entries: int
    size: str
    """In words, such as `12 commits`."""


@dataclass(frozen=True)
class IndexReport:
    written: int
    """Entries of sources that were new or had changed."""
    entries: int
    pending: int
    problems: tuple[str, ...]
    unfetched: str = ""
    """Why fetching from GitHub stopped short, if it did. It is also the first of the problems."""


class Sources:
    def __init__(self, views: Views) -> None:
        self._views, self._project = views, views.project

    def all(self) -> list[SourceInfo]:
        with self._views.open() as view:
            view.look_again(sources=True)
            sizes = view.index.sizes()
            found = ((source, sizes.get(source.name, (0, 0))) for source in self._configured(view))
            return [SourceInfo(s.name, s.saved_in, *size, s.size_text(*size)) for s, size in found]

    def index(
        self,
        paths: Iterable[Path],
        *,
        git_log: bool = False,
        github: bool | str = False,
        progress: Progress | None = None,
    ) -> IndexReport:
        """`fetch_github` if that is asked for, `add`, and then every vector that is missing."""
        from lorebook.index.vector_sync import fill_vectors

        with self._views.open() as view:
            unfetched = "" if github is False else self.fetch_github("" if github is True else github, progress)
            written = self.add(paths, git_log=git_log, progress=progress)
            problems = [str(problem) for problem in view.problems()]
            try:
                fill_vectors(view.index, view.model(retry=True), wait=True, progress=progress)
            except ModelUnavailable as error:
                problems.insert(0, f"Vectors are missing: {error}")
            return IndexReport(
                written, view.index.size(), view.index.pending(), (*filter(None, [unfetched]), *problems), unfetched
            )

    def add(self, paths: Iterable[Path], *, git_log: bool = False, progress: Progress | None = None) -> int:
        """Add and read the paths, and whatever else has changed. Returns how many entries were written."""
        with self._views.open() as view:
            names = list(dict.fromkeys(self._checked(view, path) for path in paths))
            if git_log and not self._project.checkout:
                raise InvalidInput(f"{self._project.root} is not in a git repository, so it has no log")
            before = view.settings
            new = [name for name in names if name not in (*before.sources, *before.user_sources)]
            # What a clone would not have, or may not read, is remembered for this user alone.
            shared = {} if self._project.is_user_store else open_paths(self._project, new)
            self._edit_shared(view, {"git_log": True} if git_log and not before.git_log else {}, add=list(shared))
            self._edit_own(add=[name for name in new if name not in shared])
            written = view.look_again(sources=True, wait=True, progress=progress)
            for problem in view.problems():
                if problem.path in names:
                    self._drop(view, new)
                    raise InvalidInput(str(problem))
            return written

    def follow_conversations(self) -> None:
        """Switch on the user's past conversations in this clone. The next search or `index` reads them."""
        project = self._project
        if project.is_user_store:
            raise InvalidInput("conversations belong to a project; run this in one, without --home")
        if self._views.options.read_only or not project.reads_conversations:
            raise InvalidInput("conversations cannot be switched on here; run `lorebook index --conversations`")
        with self._views.open():
            project.cache.chmod(0o700)  # The index is about to hold them.
            self._write_own(lambda: {"conversations": True})

    def erase_conversations(self, name: str = "") -> None:
        """Erase one from the user's folder, the indexes and the vectors, for good; or all, and stop following them."""
        from lorebook.sources.conversations.archive import Archive

        project = self._project
        if self._views.options.read_only or not project.reads_conversations:
            raise InvalidInput("conversations cannot be erased here; nothing was changed")
        archive = Archive(project.folders, project.key)
        with self._views.open() as view:
            if name:
                view.look_again(sources=True, wait=True)
                if name not in archive.names():
                    raise NotFound(f"no conversation has the id {name!r}; `search` shows ids")
                archive.erase(name)
            else:
                self._write_own(lambda: {"conversations": None})
                archive.erase_all()
            self._scrub(view)

    def fetch_github(self, repository: str = "", progress: Progress | None = None) -> str:
        """Copy what changed in the issues and pull requests of `owner/repo`, or of the clone's remote.

        The next search or `index` reads the copy. Returns why it stopped short, as at a rate limit, or nothing.
        """
        from lorebook.sources.github.api import Interrupted, Server
        from lorebook.sources.github.copy import Copy
        from lorebook.sources.github.fetch import fetch, repository_named

        project = self._for_github()
        server = Server.from_environment()
        copy = Copy(project, repository_named(project, server, repository))
        with self._views.open():
            try:
                fetch(project, server, copy, progress)
            except Interrupted as error:
                if not copy.folder.is_dir():
                    raise
                return f"Not all of {copy.repository} was fetched: {error}. The same command resumes."
            finally:
                if copy.folder.is_dir() and copy.repository not in self._views.settings.github:
                    self._write_own(lambda: {"github": [*self._views.settings.github, copy.repository]})
        return ""

    def erase_github(self, name: str) -> None:
        """Erase `github:owner/repo`, or with `github` every repository; or the thread `owner/repo#12` for good."""
        from lorebook.sources.github.copy import Copy
        from lorebook.sources.github.thread import KEY

        project, name = self._for_github(), name.lower()
        with self._views.open() as view:
            known = dict.fromkeys((*view.settings.github, *(copy.repository for copy in Copy.all_of(project))))
            if thread := KEY.fullmatch(name):
                Copy(project, thread[1]).erase(int(thread[2]))
            elif gone := [repository for repository in known if name in ("github", PREFIX + repository)]:
                for repository in gone:
                    Copy(project, repository).erase_all()
                self._scrub(view)  # First, so that the same command finishes an erasing that was cut short.
                self._write_own(lambda: {"github": [r for r in self._views.settings.github if r not in gone] or None})
                return
            else:
                raise NotFound(f"no source is named {name!r}; fetched from GitHub: {', '.join(known) or 'nothing'}")
            self._scrub(view)

    def _for_github(self) -> Project:
        if not (project := self._project).checkout:
            raise InvalidInput(f"{project.root} is not in a git repository, so it has no issues or pull requests")
        if self._views.options.read_only or not project.reads_user_store:
            raise InvalidInput("issues cannot be fetched or erased here; nothing was changed")
        return project

    def _scrub(self, view: View) -> None:
        """Rid the indexes and the vectors of text that was erased."""
        from lorebook.index.sqlite.caches import scrub_cache

        view.look_again(sources=True, wait=True)  # The vectors that are kept are those of indexed text.
        self._views.close()
        scrub_cache(self._project.cache, spoken=kept_passages(self._project))
        view.look_again(sources=True)

    def remove(self, name: str) -> None:
        with self._views.open() as view:
            if name == Conversations.name_in(view.settings):
                self.erase_conversations()  # Also when they are off, which finishes an erasing that was cut short.
            elif names_github(name) and name not in (*view.settings.sources, *view.settings.user_sources):
                self.erase_github(name)
            elif (source := self._named(view, name)).setting:
                self._edit_shared(view, {source.setting: False})
            else:
                self._drop(view, [source.name])
            view.look_again(sources=True)

    def forget(self, name: str | None = None) -> None:
        """Drop what is indexed of a source, or the whole index, so that it is read again."""
        if name is None:
            self._views.sync.start_afresh()
            return
        with self._views.open() as view:
            wanted, units = self._named(view, name).name, view.index.versions(records=False)
            view.index.remove([path for path, (source, _, _) in units.items() if source == wanted], records=False)

    def _configured(self, view: View) -> list[Source]:
        return configured_sources(self._project, view.settings)

    def _named(self, view: View, name: str) -> Source:
        sources = self._configured(view)
        for wanted in (name, self._name(Path(name))):
            if source := next((source for source in sources if source.name == wanted), None):
                return source
        raise NotFound(f"no source is named {name!r}; there are: {', '.join(s.name for s in sources) or 'none'}")

    def _name(self, path: Path) -> str:
        """A relative path is taken from the working directory, or else from the project."""
        path = user_path(path)
        from_project = signature_of(path) is None and signature_of(self._project.root / path) is not None
        name = self._project.show(os.path.realpath(self._project.root / path if from_project else path))
        return f"./{name}" if name in (source.setting.replace("_", "-") for source in SOURCES) else name

    def _checked(self, view: View, given: Path) -> str:
        path = self._project.root / (name := self._name(given))
        if signature_of(path) is None or not (path.is_file() or path.is_dir()):
            raise InvalidFile(given, "no such file or folder")
        if not NamedFiles(self._project, view.settings, name, "user").listing(folder_files).units:
            raise InvalidFile(
                given, "has no document or code that is not ignored or excluded; name a JSONL file itself"
            )
        return name

    def _drop(self, view: View, names: list[str]) -> None:
        self._edit_shared(view, {}, drop=[name for name in names if name in view.settings.sources])
        self._edit_own(drop=[name for name in names if name in view.settings.user_sources])

    def _edit_shared(
        self, view: View, changes: dict[str, Any], add: Sequence[str] = (), drop: Sequence[str] = ()
    ) -> None:
        if add or drop or changes:
            with view.change() as change:
                store = self._project.store
                changes |= _sources(self._views.settings.sources, add, drop) if add or drop else {}
                if self._project.is_private and changes.get("sources", ()) is None:
                    changes["sources"] = []  # Or those of a config that git tracks would show through.
                change.create_store(store)
                change.write(store, CONFIG, edited_config(store / CONFIG, changes))

    def _edit_own(self, add: Sequence[str] = (), drop: Sequence[str] = ()) -> None:
        if add or drop:
            self._write_own(lambda: _sources(self._views.settings.user_sources, add, drop))

    def _write_own(self, changes: Callable[[], dict[str, Any]]) -> None:
        """Edit the user's own file for this project. `changes` is called under the lock."""
        path, root = user_file(self._project), {"root": str(self._project.main_root)}
        with locked(Project.user_store(self._project.folders)):
            try:
                replace_text(path, edited_config(path, root | changes()))
            except OSError as error:
                raise InvalidFile(path, f"cannot be written ({error.strerror})") from error
        mark_clone(self._project)


def kept_passages(project: Project) -> Iterator[str]:
    """Those of the text that Lorebook itself keeps: conversations, issues and pull requests."""
    from lorebook.sources.conversations.archive import Archive
    from lorebook.sources.github.copy import Copy

    yield from Archive(project.folders, project.key).passages()
    yield from (text for copy in Copy.all_of(project) for text in copy.passages())


def _sources(names: Sequence[str], add: Sequence[str], drop: Sequence[str]) -> dict[str, Any]:
    return {"sources": [name for name in dict.fromkeys((*names, *add)) if name not in drop] or None}
