"""A view: the project as one read or one write sees it.

Opening a view takes in what changed on disk, once. All that is asked of records, names and the index goes through it.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from lorebook import names
from lorebook.caching import cached_property
from lorebook.errors import InvalidInput, ModelUnavailable, NotFound
from lorebook.index.changes import Problem
from lorebook.index.interface import Anchors, Index, Order, Pairs
from lorebook.index.sqlite.index import SqliteIndex
from lorebook.index.sync import Sync
from lorebook.model.entry import FILE_TOPIC, Entry
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record import Record, Stored
from lorebook.store import journal
from lorebook.store.files import signature_of
from lorebook.store.history import Event, read_history
from lorebook.store.moved_clone import follow_move
from lorebook.store.project import STORE, Project
from lorebook.store.settings import Settings, load_settings, needs_model, settings_files
from lorebook.text.display import one_line

if TYPE_CHECKING:
    from lorebook.embedding.embedder import Embedder, Embedding
    from lorebook.index.source_sync import Progress
    from lorebook.index.sqlite.anchors import SqliteAnchors
    from lorebook.index.sqlite.sketch import SketchFile
    from lorebook.store.changeset import Changeset
    from lorebook.store.evidence import Sighting, WorkingTree

T = TypeVar("T")
_LOST = ": its records were removed, as by `git clean`; `lorebook doctor --fix` restores them from a copy"


@dataclass(frozen=True)
class Options:
    """How a project was opened."""

    off: frozenset[str] = frozenset()
    model: str | None = None
    read_only: bool = False
    background: bool = False
    """Something else fills in vectors, so a search embeds only its own best keyword matches."""
    embedding_seconds: float = 2.5
    """The most that one search spends on pending vectors."""
    visiting: bool = False
    """It is read on behalf of another project."""


class TaskStatuses(Protocol):
    """The board's word on which tasks have another status than their files say."""

    def basis(self) -> str:
        """Stands for all that the corrections rest on, apart from the store."""

    def corrections(self) -> Mapping[str, str]: ...


class Views:
    """Opens views on one project, and keeps what they share. Safe to share between threads."""

    def __init__(
        self,
        project: Project,
        options: Options,
        task_statuses: Callable[[View], TaskStatuses],
        index: Index | None = None,
    ) -> None:
        """`index` takes the place of the one in the cache. It has no `anchors` and no `pairs`."""
        follow_move(project)
        self.project, self.options, self.task_statuses = project, options, task_statuses
        self.cached = SqliteIndex(project, refill=lambda: self.sync.refill())
        self.index: Index = index or self.cached
        self.sync: Sync = Sync(self.index, project)
        self._settings_files = settings_files(project)
        self._settings: tuple[list[int | None], Settings] | None = None
        self._thread = threading.local()
        self.hub_ledger: dict[str, Any] | None = None
        """In a hub, the repository's ledger. A clone has a copy of it in its cache instead."""

    def close(self) -> None:
        self.index.close()

    def rest(self) -> None:
        """Free the memory in which the index keeps what it last read."""
        self.cached.guard.forget_pages()

    @contextmanager
    def open(self, *, force: bool = False) -> Iterator[View]:
        """Inside another view on the same thread, this is that view, so nested calls refresh nothing.

        A large store is looked at once a second, unless Lorebook wrote to it. `force` looks in any case.
        """
        if view := getattr(self._thread, "view", None):
            if force:
                view.look_again()
            yield view
            return
        self._thread.view = view = self.new_view()  # Reading the settings refuses a newer format.
        try:
            self.sync.records(force=force)
            yield view
        finally:
            self._thread.view = None

    def new_view(self) -> View:
        return View(self, self.settings)

    @property
    def settings(self) -> Settings:
        signatures = [signature_of(path) for path in self._settings_files]
        if self._settings is None or self._settings[0] != signatures:
            settings, options = load_settings(self.project), self.options
            if options.model and options.model != settings.model:
                settings = replace(settings, model=options.model, model_path=None)
            self._settings = (signatures, replace(settings, off=settings.off | options.off))
        return self._settings[1]

    @cached_property
    def tree(self) -> WorkingTree:
        from lorebook.store.evidence import WorkingTree

        return WorkingTree(self.project)

    @cached_property
    def anchors(self) -> SqliteAnchors:
        from lorebook.index.sqlite.anchors import SqliteAnchors

        return SqliteAnchors(self.cached, self.tree)

    @cached_property
    def pairs(self) -> Pairs:
        from lorebook.index.sqlite.pairs import SqlitePairs

        return SqlitePairs(self.cached, self.anchors)


class View:
    def __init__(self, views: Views, settings: Settings) -> None:
        self.views, self.project, self.options, self.settings = views, views.project, views.options, settings
        self.index: Index = views.index
        self._has_sources = False
        self.embedded_queries: dict[tuple[str, str], Embedding] = {}
        self._masked: set[str] = set()
        self.author = ""
        """Who the histories say made this view's changes."""
        self.precondition: Callable[[Collection[str]], None] = lambda written: None
        """Runs under the lock before each change, and may raise. It gets the ids that this view has written."""
        self._written: set[str] = set()

    @property
    def shows_conversations(self) -> bool:
        """What was said with agents is for the user alone, and only in the project where it was said."""
        return self.project.reads_conversations and not self.options.visiting

    @property
    def tree(self) -> WorkingTree:
        """The files that evidence cites."""
        return self.views.tree

    @property
    def anchors(self) -> Anchors:
        """Where the evidence of every memory is today."""
        return self.views.anchors

    @property
    def pairs(self) -> Pairs:
        """Which memories repeat or contradict each other."""
        return self.views.pairs

    # Keeping up

    def include_sources(self, *, tasks: bool = False) -> None:
        """Take in the sources too, which a call about records alone can do without.

        With `tasks`, their entries get the statuses that the board shows.
        """
        if not self._has_sources:
            self.views.sync.sources(self.settings)
            self._has_sources = True
        if tasks and self.index.summaries(Filter(kinds=["task"], statuses=EVERY_STATUS), limit=1):
            statuses = self.views.task_statuses(self)
            self.views.sync.show_statuses(statuses.basis(), statuses.corrections)

    def look_again(self, *, sources: bool = False, wait: bool = False, progress: Progress | None = None) -> int:
        """For a caller that has changed files outside a changeset, or has found one out of date.

        Returns how many entries of sources were written. `wait` sees another process's reading of them through.
        """
        self.settings = self.views.settings
        self.views.sync.records(force=True)
        self._has_sources |= sources
        return self.views.sync.sources(self.settings, force=True, wait=wait, progress=progress) if sources else 0

    def save_sketch(self, file: SketchFile) -> None:
        """A project with a problem gets none, so that it is opened and the problem is told."""
        if (sources := self.views.sync.watched_sources()) is not None and not self.problems():
            file.save(self.views.cached, sources)

    def is_current(self, entry: Entry) -> bool:
        return self.views.sync.is_current(entry)

    def problems(self) -> list[Problem]:
        """What cannot be read, records first."""
        from lorebook.store.copies import lost_copies

        found = self.views.sync.problems() + ([Problem(f"{STORE}/", _LOST, True)] if lost_copies(self.project) else [])
        return sorted(found, key=lambda problem: not problem.is_record)

    def model(self, *, retry: bool = False, download: bool = True) -> Embedder:
        """Raises `ModelUnavailable`."""
        from lorebook.embedding.embedder import ForOneCall
        from lorebook.embedding.models import load_model

        settings, cache = self.settings, self.project.folders.models
        model = load_model(settings.model, cache, settings.model_path, retry=retry, download=download)
        return ForOneCall(model, self.embedded_queries)

    def model_if_available(self, *, download: bool = True) -> Embedder | None:
        """None if it is switched off, or cannot be had."""
        with suppress(ModelUnavailable):
            return self.model(download=download) if needs_model(self.settings.off) else None
        return None

    # Records

    def select(self, wanted: Filter, order: Order = "updated", limit: int | None = None) -> list[Stored]:
        """Never from a file that has changed since it was read."""
        found = self.index.records(wanted, order, limit)
        if any(signature_of(stored.path) != version for stored, version in found):
            self.look_again()
            found = self.index.records(wanted, order, limit)
        return [stored for stored, _ in found]

    def count(self, wanted: Filter) -> int:
        return int(self.index.count(wanted)[0][0])

    def by_id(self, ids: Collection[str]) -> dict[str, Stored]:
        """Those of the whole ids that exist, whatever their status."""
        return {s.record.id: s for s in self.select(Filter(ids=ids, statuses=EVERY_STATUS))} if ids else {}

    def history(self, stored: Stored) -> list[Event]:
        return read_history(stored.store, stored.record.id)

    def sightings(self, records: Sequence[Record]) -> list[tuple[Sighting, ...]]:
        """For each record, where its evidence is today, and then those of its `files` that are gone."""
        if not any(record.evidence or record.files for record in records):
            return [()] * len(records)
        from lorebook.store.evidence import whole_files

        cited = [(*record.evidence, *whole_files(record)) for record in records]
        seen = iter(self.tree.check(evidence for items in cited for evidence in items))
        return [
            tuple(s for s in islice(seen, len(items)) if s.stale or not s.evidence.is_whole_file) for items in cited
        ]

    def with_former_names(self, paths: Collection[str]) -> tuple[str, ...]:
        """The paths, and the names under which memories cite code that is in them now."""
        return (*paths, *self.anchors.former_names(paths)) if paths else ()

    def anchors_over(self, paths: Collection[str]) -> list[str]:
        """The topics of the folders above the paths, and of the globs that match one. `*` crosses folders."""
        places = {*paths, *(str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1])}
        over = [f"{FILE_TOPIC}{folder}{end}" for folder in places.difference(paths) for end in ("", "/")]
        # Up to its first wildcard, a glob that matches is the start of the path.
        starts = {f"{FILE_TOPIC}{path[:end]}{mark}" for path in paths for end in range(len(path) + 1) for mark in "*?"}
        for topic in self.index.topics_starting(starts):
            # Brackets are part of real names, such as `app/[id]/page.tsx`.
            glob = topic.removeprefix(FILE_TOPIC).rstrip("/").replace("**/", "*").replace("[", "[[]")
            over += [topic] * any(fnmatchcase(place, glob) for place in places)
        return over

    # Names. Whatever Lorebook prints for a record or an entry names it here.

    def record(self, name: str, board: str | None = None, *, kind: str = "") -> Stored:
        """The one record with this name. `board` narrows a handle, and `kind` refuses a record of the other."""
        found = list(self.by_id(names.record_ids(self, name, board)).values())
        if len(found) != 1:
            raise names.not_one_record(name, board, found, self.problems())
        if kind and found[0].record.kind != kind:
            raise InvalidInput(f"{one_line(name, 80)} is a {found[0].record.kind}, not a {kind}")
        return found[0]

    def entries(self, name: str) -> list[Entry]:
        """The entries with this name. A file's path names all of its entries, in their order."""
        self.include_sources()
        return names.entries(self, name)

    def lookup(self, name: str) -> Stored | Entry:
        """The one record, or else the one entry of a source. A file's path gives its first."""
        if not names.is_key_of_source(self, name):
            try:
                return self.record(name)
            except NotFound:
                if names.record_ids(self, name) or not self.entries(name):
                    raise
        entry = names.one_entry(name, self.entries(name))
        return self.record(entry.key) if entry.is_record else entry

    # Writing

    def masked(self, value: T) -> T:
        """Callers' input without credentials. Do this first: once cut or lower-cased, one would not be recognised.

        The next changeset's warnings name what was masked.
        """
        from lorebook.text.secrets import mask_secrets

        result: Any = mask_secrets(value, self._masked)
        return result  # type: ignore[no-any-return]

    @contextmanager
    def change(self, *, user: bool = False, dry_run: bool = False) -> Iterator[Changeset]:
        """Lock the store, and commit the changeset if the block ends well. Changes do not nest.

        Pass `user` where the block reads the user store to decide what to write to it, as in numbering.
        A dry run checks everything and commits nothing.
        """
        from lorebook.store.changeset import Changeset
        from lorebook.store.copies import adopt_snapshots
        from lorebook.store.private import gather

        project, masked, self._masked = self.project, self._masked, set()
        if dry_run:
            changeset = Changeset(project, masked=masked)
            changeset.dry_run = True
            yield changeset
            return
        if self.options.read_only:
            raise InvalidInput("the store is open read-only here; nothing was changed")
        with ExitStack() as locks:
            locks.enter_context(journal.locked(project))

            @cache
            def lock_user_store() -> None:
                if not project.is_user_store:
                    locks.enter_context(journal.locked(Project.user_store(project.folders)))

            if user:
                lock_user_store()
            adopt_snapshots(project)
            if gather(project) or user:
                self.look_again()
            else:
                self.views.sync.follow_other_writers()
            self.precondition(self._written)
            self._masked = masked
            changeset = Changeset(project, lock_user_store, masked, self.author)
            try:
                yield changeset
            finally:
                self._masked = set()
            for step in changeset.before_commit:
                step()
            if changeset.files:
                self.views.sync.commit(changeset)
                self._written |= {stored.record.id for stored in changeset.records}
