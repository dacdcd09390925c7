"""A project's records, read through an index that keeps itself in step, and written through changesets."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import apsw

from lorebook.errors import InvalidInput, NotFound, StoreError
from lorebook.index import files, records, schema
from lorebook.index.database import DAMAGE, Database
from lorebook.index.files import Problem
from lorebook.index.record_sync import history_stamp, index_record_files, sync_records
from lorebook.index.records import Selection
from lorebook.store import journal
from lorebook.store.files import FRESH_SECONDS, signature_of
from lorebook.store.history import Event, read_history
from lorebook.store.moved_clone import follow_move, mark_clone
from lorebook.store.project import STORE, Project
from lorebook.store.record import MEMORY_STATUSES, TASK_STATUSES, Stored
from lorebook.store.scan import RECORD_ENDINGS
from lorebook.store.settings import Settings, load_settings, register_project, settings_files
from lorebook.store.spare_copies import keep_copies, lost_copies
from lorebook.text.display import one_line

if TYPE_CHECKING:
    from lorebook.index.source_sync import Listing, Progress
    from lorebook.store.changeset import Changeset

T = TypeVar("T")
EVERY_STATUS = tuple(dict.fromkeys((*MEMORY_STATUSES, *TASK_STATUSES)))
_FEW_FILES = 200


class Pace:
    """When to look at the files again: always while that is cheap, and at least once a second."""

    def __init__(self) -> None:
        self.next = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self.next

    def looked(self, files: int, at: float) -> None:
        self.next = at + FRESH_SECONDS if files > _FEW_FILES else 0


class Catalog:
    """Safe to share between threads. Callers `refresh` before reading; `change` does so itself."""

    def __init__(self, project: Project, overrides: Callable[[Settings], Settings] | None = None) -> None:
        self.project = project
        follow_move(project)
        self.lock = threading.RLock()
        self.db = Database(project.cache / f"{project.worktree_key}.index", schema.INDEX, self.lock)
        self.databases = [self.db]
        """All that is discarded when one is found damaged."""
        self.read_only = False
        """Whether `change` is refused."""
        self._overrides = overrides or (lambda settings: settings)
        self._settings_files = [str(path) for path in settings_files(project)]
        self._settings: tuple[list[int | None], Settings] | None = None
        self._records_pace, self._sources_pace, self._copies_pace = Pace(), Pace(), Pace()
        self._listing: Listing | None = None
        self._generation = None

    def twin(self) -> "Catalog":
        """The same index through another connection, for long work that must not hold this one's lock."""
        return Catalog(self.project, self._overrides)

    def close(self) -> None:
        for database in self.databases:
            database.close()

    @property
    def settings(self) -> Settings:
        signatures = [signature_of(path) for path in self._settings_files]
        if self._settings is None or self._settings[0] != signatures:
            self._settings = (signatures, self._overrides(load_settings(self.project)))
        return self._settings[1]

    def guarded(self, work: Callable[[], T]) -> T:
        """Do something with the index. If it turns out damaged, rebuild it from the files and try again."""
        with self.lock:
            try:
                try:
                    return work()
                except DAMAGE:
                    if self.db.in_transaction:
                        raise  # The outer call repairs.
                    self.discard()
                    self._refresh(sources=self._listing is not None, force=True)
                    return work()
            except apsw.BusyError as error:
                raise StoreError("another process has held the index for too long; try again") from error
            except (apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError) as error:
                for database in self.databases:
                    database.close()
                cause = f"the index in {self.project.cache} cannot be used ({error})"
                raise StoreError(f"{cause}; free some space, or set LOREBOOK_CACHE to a writable folder") from error

    def discard(self) -> None:
        """Throw the index away, with any other database that is damaged."""
        for database in self.databases:
            if database is self.db or not database.is_sound():
                database.discard()

    def refresh(
        self, *, sources: bool = False, force: bool = False, wait: bool = False, progress: "Progress | None" = None
    ) -> int:
        """Take in edits from outside. Returns how many entries of sources were written.

        With `wait`, another process that is reading the sources is waited for to the end.
        """
        return self.guarded(lambda: self._refresh(sources=sources, force=force, wait=wait, progress=progress))

    def _refresh(self, *, sources: bool, force: bool, wait: bool = False, progress: "Progress | None" = None) -> int:
        settings = self.settings  # Refuses a store in a newer format.
        for database in self.databases:
            database.follow_file()
        journal.finish_interrupted(self.project)
        stamp = journal.read_stamp(self.project)
        if self._generation != (generation := self.db.meta("generation")):
            self._generation, self._records_pace.next, self._sources_pace.next = generation, 0, 0
            register_project(self.project)
            if self.db.meta("root") != str(self.project.root):
                self.db.set_meta("root", str(self.project.root))
        behind = stamp != self.db.meta("stamp")
        if force or behind or self._records_pace.due:
            self._records_pace.looked(at=time.monotonic(), files=sync_records(self.db, self.project))
            if behind:
                self.db.set_meta_if_free("stamp", stamp)
        if not sources:
            return 0
        from lorebook.index.source_sync import list_sources, sync_sources

        if not (force or self._sources_pace.due) and self._listing and self._listing.settings == settings:
            return 0
        if force or not (self._listing and self._listing.holds(settings)):
            self._listing = list_sources(self.project, settings)
        written = sync_sources(self.db, self.project, self._listing, progress, wait=wait)
        self._sources_pace.looked(len(self._listing.files), self._listing.made)
        return written

    @contextmanager
    def change(self, *, user: bool = False) -> Iterator["Changeset"]:
        """Lock the store, and commit the changeset if the block ends well. Changes do not nest.

        Pass `user` where the block reads the user store to decide what to write to it, as in numbering.
        """
        from lorebook.store.changeset import Changeset
        from lorebook.store.private import gather
        from lorebook.store.sharing import share_whole_store

        if self.read_only:
            raise InvalidInput("the store is open read-only here; nothing was changed")
        with ExitStack() as locks:
            locks.enter_context(journal.locked(self.project))

            @cache
            def lock_user_store() -> None:
                if not self.project.is_user_store:
                    locks.enter_context(journal.locked(Project.user_store(self.project.folders)))

            if user:
                lock_user_store()
            self.settings  # noqa: B018 (a store in a newer format is refused before it is moved)
            self.refresh(force=gather(self.project) or user)
            changeset = Changeset(self.project, lock_user_store)
            yield changeset
            if changeset.files:
                share_whole_store(self.project, changeset)
                histories = history_stamp(self.project.origins())
                journal.commit(self.project, changeset.files)
                self._safeguard(changeset)
                # The write has succeeded. An index that cannot follow now catches up at its next use.
                with suppress(StoreError):
                    self.guarded(lambda: self._follow(changeset, histories))

    def _safeguard(self, changeset: "Changeset") -> None:
        """After a write, prepare for a `git clean` or a move of the folder. `doctor` reports a copy that failed."""
        mark_clone(self.project)
        with suppress(StoreError):
            if self._copies_pace.due:
                self._copies_pace.looked(files=keep_copies(self.project), at=time.monotonic())
            else:
                keep_copies(self.project, only=[change.path for change in changeset.files])

    def _follow(self, changeset: "Changeset", histories_before: str) -> None:
        paths = [change.path for change in changeset.files if change.name.lower().endswith(RECORD_ENDINGS)]
        paths += [stored.path for stored in changeset.records]
        with self.db.transaction():
            index_record_files(self.db, self.project, sorted({self.project.show(path) for path in paths}))
            self.db.set_meta("stamp", journal.read_stamp(self.project))
            if self.db.meta("histories") == histories_before:  # Then the next look need not check every history.
                self.db.set_meta("histories", history_stamp(self.project.origins()))

    def select(self, selection: Selection) -> list[Stored]:
        """The chosen records, never from a file that has changed since it was read."""

        def read() -> list[tuple[Stored, int]]:
            return records.select_records(self.db, self.project.root, selection)

        rows = self.guarded(read)
        if any(signature_of(stored.path) != known for stored, known in rows) and not self.db.in_transaction:
            self.refresh(force=True)
            rows = self.guarded(read)
        return [stored for stored, _ in rows]

    def count(self, selection: Selection, by: Sequence[str] = ()) -> list[tuple[Any, ...]]:
        return self.guarded(lambda: records.count_records(self.db, selection, by))

    def size(self) -> int:
        """How many entries a search can find."""
        return int(self.guarded(lambda: self.db.value("SELECT count(*) FROM entries")))

    def by_id(self, ids: Sequence[str]) -> dict[str, Stored]:
        """Those of the whole ids that exist, whatever their status."""
        return {stored.record.id: stored for stored in self.select(Selection(ids=ids, statuses=EVERY_STATUS))}

    def get(self, name: str, *, board: str | None = None) -> Stored:
        """The record with this id, unique prefix of an id, or handle. `board` narrows a handle."""
        if not (wanted := one_line(name).lower()):
            raise InvalidInput("give a record's id")
        by_handle = Selection(handle=wanted, statuses=EVERY_STATUS, order="oldest")
        found = self.select(by_handle if board is None else replace(by_handle, boards=[board]))
        if not found:
            ids = self.guarded(lambda: records.ids_starting(self.db, wanted))
            found = list(self.by_id([wanted] if wanted in ids else ids).values())
        if len(found) > 1:
            choices = "; ".join(_describe(stored) for stored in found[:10])
            raise NotFound(f"{wanted!r} names several records: {choices}. Use one of those ids.")
        if not found:
            where = f" on the board {board!r}" if board else ""
            unread = [problem for problem in self.problems() if problem.is_record]
            hint = (
                f"It may be in a file that cannot be read: {unread[0]}" if unread else "`list` and `search` show ids."
            )
            raise NotFound(f"no record has the id {one_line(name, 80)!r}{where}. {hint}")
        return found[0]

    def history(self, stored: Stored) -> list[Event]:
        return read_history(stored.store, stored.record.id)

    def problems(self) -> list[Problem]:
        """Files that cannot be read, records first."""
        found = self.guarded(lambda: files.problems(self.db)) + (self._listing.problems if self._listing else [])
        if self._listing and self._listing.busy:
            found.append(Problem("the latest changes to sources", ": another process is reading them", is_record=False))
        if lost_copies(self.project):
            cause = ": its records were removed, as by `git clean`; `lorebook doctor --fix` restores them from a copy"
            found.append(Problem(f"{STORE}/", cause, is_record=True))
        return sorted(found, key=lambda problem: not problem.is_record)


def _describe(stored: Stored) -> str:
    record = stored.record
    place = ", ".join(filter(None, (record.board, stored.origin if stored.origin != "project" else "")))
    return f"{record.short_id} {one_line(record.title, 50)}" + (f" ({place})" if place else "")
