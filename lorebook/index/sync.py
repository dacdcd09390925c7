"""Keeping an index in step with the files: when to look, and the cursors that say how far it has come."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from lorebook.errors import StoreError
from lorebook.index.changes import BEYOND, Problem, differences, record_change
from lorebook.index.interface import Index
from lorebook.model.entry import Entry
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.store import journal
from lorebook.store.files import Pace, short_digest, signature_of
from lorebook.store.moved_clone import mark_clone
from lorebook.store.project import Origin, Project
from lorebook.store.scan import RECORD_ENDINGS, Folder, heads_stamp, history_stamp, record_folders, without_removed
from lorebook.store.settings import Settings, register_project
from lorebook.text.display import is_unicode

if TYPE_CHECKING:
    from lorebook.index.record_sync import RecordFiles
    from lorebook.index.source_sync import Progress, SourceSync
    from lorebook.store.changeset import Changeset

# The cursors. Each is the value that something had when the index last agreed with it.
_STAMP = "stamp"  # The clone's last changeset.
_FILES = "files"  # The signatures of all record files.
_HISTORIES = "histories"  # The signatures of the folders of histories.
_STATUSES = "statuses"  # What the board's corrections rest on, with the ids of the tasks that were corrected.


class Sync:
    def __init__(self, index: Index, project: Project) -> None:
        self._index, self._project = index, project
        self._records_pace, self._sources_pace, self._copies_pace = Pace(), Pace(), Pace()
        self._sources: SourceSync | None = None
        self._generation = ""

    def records(self, *, force: bool = False) -> None:
        self._index.repairing(lambda: self._records(force or self._records_pace.due))

    def follow_other_writers(self) -> None:
        """Look at the files only if Lorebook has written to the clone since the last look."""
        self._index.repairing(lambda: self._records(look=False))

    def start_afresh(self) -> None:
        """Throw the index away. No other thread gets a turn until the records are back, or it would find none."""

        def run() -> None:
            self._index.discard()
            self._records(look=True)

        self._index.repairing(run)

    def mend(self) -> None:
        """Make the index agree with every record file. Only a damaged index is thrown away, sources and all."""

        def run() -> None:
            with self._index.transaction():
                self._record_files().mend()
                self._index.set_cursor(_FILES, None)
            self._records(look=True)

        if self._index.damage():
            self.start_afresh()
        else:
            self._index.repairing(run)

    def refill(self) -> None:
        """Read again all that has been read, into an index that was thrown away."""
        self._records(look=True)
        if self._sources:
            self._sources.run(force=True)

    def _records(self, look: bool) -> None:
        index, project = self._index, self._project
        if self._generation != (generation := index.generation()):
            self._generation, self._sources_pace, look = generation, Pace(), True
            register_project(project)
            if index.cursor("root") != str(project.root):
                index.set_cursor("root", str(project.root))
        journal.finish_interrupted(project)
        stamp = journal.read_stamp(project)
        if (behind := stamp != index.cursor(_STAMP)) or look:
            self._records_pace.looked(at=time.monotonic(), files=self._scan())
            if behind:
                index.set_cursor(_STAMP, stamp)
        if ended := [summary.id for summary in index.summaries(Filter(ends_by=time.time()))]:
            with index.transaction():
                self._record_files().read({unit.path for unit in index.units(holding=ended)})

    def _record_files(self) -> RecordFiles:
        """Most commands find that nothing has changed, and so never import what reads and writes records."""
        from lorebook.index.record_sync import RecordFiles

        return RecordFiles(self._index, self._project)

    def _scan(self) -> int:
        """Look at every record file, and read those that changed. Returns how many there are."""
        index, project, origins = self._index, self._project, self._project.origins()
        folders = [(origin, folder) for origin in origins for folder in record_folders(origin.store)]
        histories = history_stamp(origins)
        signatures = hash(tuple((folder.signature, *folder.files.values()) for _, folder in folders))
        if (seen := repr([histories, origins, heads_stamp(project, origins), signatures])) != index.cursor(_FILES):
            found = self._versions(kept := without_removed(project, folders))
            if histories == index.cursor(_HISTORIES) and not differences(index.versions(records=True), found):
                index.set_cursor(_FILES, seen)  # Noting that they agree is no reason to wait for a writer.
            else:
                from lorebook.index.record_sync import with_new_history
                from lorebook.store.copies import take_snapshot

                with index.transaction():
                    paths = set(differences(index.versions(records=True), found))
                    paths |= with_new_history(index) if histories != index.cursor(_HISTORIES) else set()
                    left_out = () if kept == folders else self._versions(folders).keys() - found.keys()
                    self._record_files().read(paths, left_out)
                    index.set_cursor(_HISTORIES, histories)
                    index.set_cursor(_FILES, seen)
                take_snapshot(project)
        return sum(len(folder.files) for _, folder in folders)

    def _versions(self, folders: Iterable[tuple[Origin, Folder]]) -> dict[str, tuple[str, str, int]]:
        found: dict[str, tuple[str, str, int]] = {}
        for origin, folder in folders:
            shown, place = self._project.show(folder.path), (str(origin.store), origin.name)
            found |= {f"{shown}/{n}": (*place, s) for n, s in folder.files.items() if is_unicode(shown + n)}
        return found

    def sources(
        self, settings: Settings, *, force: bool = False, wait: bool = False, progress: Progress | None = None
    ) -> int:
        """Returns how many entries were written."""
        from lorebook.index.source_sync import SourceSync

        def run() -> int:
            if self._sources is None or self._sources.settings != settings:
                self._sources, self._sources_pace = SourceSync(self._index, self._project, settings), Pace()
            if not (force or self._sources_pace.due):
                return 0
            start = time.monotonic()
            written = self._sources.run(force=force, wait=wait, progress=progress)
            self._sources_pace.looked(self._sources.size, start)
            return written

        return self._index.repairing(run)

    def commit(self, changeset: Changeset) -> None:
        """Write a changeset, under the store's lock, and index what it wrote."""
        from lorebook.store.ignore_rules import share_whole_store

        index, project = self._index, self._project
        share_whole_store(project, changeset)
        histories = history_stamp(project.origins())
        journal.commit(project, changeset.files)
        self._safeguard(changeset)
        paths = [change.path for change in changeset.files if change.name.lower().endswith(RECORD_ENDINGS)]
        paths += [stored.path for stored in changeset.records]

        def follow() -> None:
            with index.transaction():
                self._record_files().read(set(map(project.show, paths)))
                index.set_cursor(_FILES, None)
                index.set_cursor(_STAMP, journal.read_stamp(project))
                if index.cursor(_HISTORIES) == histories:  # Then the next look need not check every history.
                    index.set_cursor(_HISTORIES, history_stamp(project.origins()))

        # The write has succeeded. An index that cannot follow now catches up at its next use.
        with suppress(StoreError):
            index.repairing(follow)

    def _safeguard(self, changeset: Changeset) -> None:
        """After a write, prepare for a `git clean` or a move of the folder. `doctor` reports a copy that failed."""
        from lorebook.store.copies import keep_copies

        mark_clone(self._project)
        with suppress(StoreError):
            if self._copies_pace.due:
                self._copies_pace.looked(files=keep_copies(self._project), at=time.monotonic())
            else:
                keep_copies(self._project, only=[change.path for change in changeset.files])

    def show_statuses(self, basis: str, corrections: Callable[[], Mapping[str, str]]) -> None:
        """Give tasks' entries the statuses that the board shows, so that a search agrees with it.

        `corrections` is called only if the tasks, the store or `basis` have changed.
        """
        index = self._index

        def show() -> None:
            state = f"{journal.read_stamp(self._project)} {index.cursor(_FILES)} {short_digest(basis)}"
            known, before = json.loads(index.cursor(_STATUSES) or '["", []]')
            if known == state:
                return
            if (wanted := corrections()) or before:
                with index.transaction():
                    tasks = index.records(Filter(ids={*wanted, *before}, statuses=EVERY_STATUS))
                    units = {unit.path: unit for unit in index.units(holding=[s.record.id for s, _ in tasks])}
                    for stored, _ in tasks:
                        shown = replace(stored.record, status=wanted.get(stored.record.id, stored.record.status))
                        index.apply([record_change(index, units[self._project.show(stored.path)], stored, shown)])
            index.set_cursor(_STATUSES, json.dumps([state, list(wanted)]))

        index.repairing(show)

    def records_state(self) -> str:
        """Changes whenever the index has taken in a change to the records, by Lorebook or by hand."""
        return f"{self._index.cursor(_STAMP)} {self._index.cursor(_FILES)}"

    def watched_sources(self) -> list[str] | None:
        """The paths of which one changes whenever a source does, if they are known."""
        return self._sources.watched() if self._sources else None

    def is_current(self, entry: Entry) -> bool:
        """Whether what an entry was read from is still as it was."""
        if entry.is_record:
            return signature_of(os.path.join(self._project.root, entry.path)) == entry.version  # noqa: PTH118
        return self._sources is not None and self._sources.is_current(entry)

    def problems(self) -> list[Problem]:
        units = ((unit.path, unit.problem or "", bool(unit.is_record)) for unit in self._index.problems())
        found = [Problem(path, cause, is_record, not cause.startswith(BEYOND)) for path, cause, is_record in units]
        return found + (self._sources.problems if self._sources else [])
