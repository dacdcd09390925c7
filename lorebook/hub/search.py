"""Reading what the hub has indexed: one search over several repositories, or one repository as a `Lorebook`."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

from lorebook.board.state import BoardState
from lorebook.book import Lorebook
from lorebook.caching import cached_property
from lorebook.embedding.profiles import profile_of
from lorebook.errors import NotFound
from lorebook.hub.database import Database
from lorebook.hub.mirrors import Mirror, prune_mirrors
from lorebook.hub.repositories import Repositories, Repository
from lorebook.hub.sync import hub_project
from lorebook.index.interface import Order, Pairs
from lorebook.index.postgres.index import PostgresIndex
from lorebook.index.sqlite.anchors import SqliteAnchors
from lorebook.index.sync import Sync
from lorebook.model.entry import Entry
from lorebook.model.filter import Filter
from lorebook.model.record import Evidence, Record, Stored
from lorebook.retrieval.results import Results
from lorebook.retrieval.search import search
from lorebook.store.evidence import Sighting
from lorebook.store.project import Project
from lorebook.store.settings import Settings
from lorebook.view import Options, View, Views

_OPTIONS = Options(read_only=True, background=True, embedding_seconds=0)
_KEPT_OPEN = 32
_NAMED = 5


class Shelf:
    """The hub's repositories, for reading. A process needs one, which is safe to share between threads.

    It checks no permissions: the caller names only the repositories that its user may see.
    """

    def __init__(self, database: Database) -> None:
        self._database, self._repositories = database, Repositories(database)
        self._together = lru_cache(_KEPT_OPEN)(self._views_of)
        self._index = lru_cache(_KEPT_OPEN)(self._index_of)
        self._book = lru_cache(_KEPT_OPEN)(self._book_of)

    def search(self, names: Collection[str], query: str, limit: int = 10, **options: Any) -> Results:
        """As `Lorebook.search`, over these repositories as one index. Each hit's `repository` is one of the names.

        Nothing of another repository bears on the answer. An unknown name raises `NotFound`.
        """
        chosen = self._repositories.named(names)
        views = self._together(tuple((repository.id, repository.name) for repository in chosen))
        with views.shared.one_moment(), views.open() as view:
            results = search(view, query, limit=limit, **options)
            models, space = views.shared.models(), profile_of(view.settings.model).space
        unsynced = [repository.name for repository in chosen if not repository.commit]
        foreign = [r.name for r in chosen if r.commit and models.get(r.id) != space]
        notices = _notice("Not synced yet", unsynced) + _notice("Synced with another model, found by keyword", foreign)
        return replace(results, notices=(*results.notices, *notices))

    @contextmanager
    def open(self, name: str) -> Iterator[Lorebook]:
        """One repository, read-only and at its synced commit throughout the block, for `get`, `list` and contexts.

        Open it for each request, and use it on the thread that opened it. `book.views.open()` gives its `View`.
        The first time for each commit, this fetches it into a mirror.
        """
        repository = self._repositories.get(name)
        mirror = Mirror(repository, "read")
        index = self._index(replace(repository, commit="", synced=None, problem=""))
        with index.one_moment() as db:
            if not (commit := db.value("SELECT commit FROM repositories WHERE id = %s", repository.id)):
                raise NotFound(f"{repository.name} has not been synced yet")
            with mirror.at(commit):
                yield self._book(index, mirror.project, commit)

    def _index_of(self, repository: Repository) -> PostgresIndex:
        prune_mirrors(self._repositories.all())  # A replica has no other occasion to.
        root = Mirror(repository, "read").root
        return PostgresIndex(self._database.connection, {repository.id: ""}, root, read_only=True)

    def _book_of(self, index: PostgresIndex, project: Project, commit: str) -> Lorebook:
        """`commit` only tells the cache when to forget what was seen of the files."""
        return Lorebook.on(_MirrorViews(project, index))

    def _views_of(self, names: tuple[tuple[int, str], ...]) -> "_SharedViews":
        project = hub_project()
        return _SharedViews(
            project, PostgresIndex(self._database.connection, dict(names), project.root, read_only=True)
        )


class _LeftToWorkers(Sync):
    """A reader takes the index as it is."""

    def records(self, *, force: bool = False) -> None:
        pass

    def sources(self, settings: Settings, **options: Any) -> int:
        return 0

    def is_current(self, entry: Entry) -> bool:
        return True


class _SyncedView(View):
    def include_sources(self, *, tasks: bool = False) -> None:
        pass

    def select(self, wanted: Filter, order: Order = "updated", limit: int | None = None) -> list[Stored]:
        return [stored for stored, _ in self.index.records(wanted, order, limit)]


class _SyncedViews(Views):
    def __init__(self, project: Project, index: PostgresIndex) -> None:
        super().__init__(project, _OPTIONS, BoardState, index)
        self.shared, self.sync = index, _LeftToWorkers(index, project)

    def new_view(self) -> View:
        return _SyncedView(self, self.settings)

    @property
    def settings(self) -> Settings:
        """One user's queries are not for the next to read."""
        return replace(super().settings, query_log=False)


class _MirrorViews(_SyncedViews):
    """One repository, with its files. Conflicts and stale memories are worked out from those, as in a clone."""

    @cached_property
    def _clone(self) -> Views:
        with (views := Views(self.project, _OPTIONS, BoardState)).open(force=True):
            return views

    @cached_property
    def anchors(self) -> SqliteAnchors:
        return self._clone.anchors

    @cached_property
    def pairs(self) -> Pairs:
        return self._clone.pairs


class _SharedViews(_SyncedViews):
    """Several repositories, without their files."""

    def new_view(self) -> View:
        return _SharedView(self, self.settings)


class _SharedView(_SyncedView):
    """It knows of the files what the last sync noted."""

    views: _SharedViews

    def sightings(self, records: Sequence[Record]) -> list[tuple[Sighting, ...]]:
        notes = self.views.shared.sightings([record.id for record in records]) if records else {}
        return [_sightings(notes.get(record.id, "[]")) for record in records]

    def with_former_names(self, paths: Collection[str]) -> tuple[str, ...]:
        noted = (s for note in self.views.shared.sightings().values() for s in _sightings(note)) if paths else ()
        folders = tuple(f"{path}/" for path in paths)
        return tuple(dict.fromkeys((*paths, *(s.evidence.path for s in noted if f"{s.path}/".startswith(folders)))))


def _notice(cause: str, names: list[str]) -> list[str]:
    return [f"{cause}: {', '.join(names[:_NAMED])}{' and more' * bool(names[_NAMED:])}."] if names else []


def _sightings(note: str) -> tuple[Sighting, ...]:
    return tuple(Sighting(Evidence(cited, *rest[2:]), *rest) for cited, *rest in json.loads(note))
