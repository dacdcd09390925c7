"""`purge`: removing a record from every file, index and log that Lorebook keeps.

The files go first, in one changeset that also leaves a marker. The marker goes once the caches are clean, so a purge
that was cut short is finished by running it again, or by `doctor --fix`.
"""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lorebook.admin.caches import cache_folders, live_projects
from lorebook.admin.erase import StoreFiles, erase_notes
from lorebook.admin.git_traces import git_traces
from lorebook.admin.purge_report import PurgeReport
from lorebook.admin.quotes import Quotes
from lorebook.catalog import Catalog
from lorebook.errors import LorebookError, NotFound, StoreError
from lorebook.index.sqlite.caches import holds_record, scrub_cache
from lorebook.model.filter import Filter
from lorebook.model.record import Stored, short_id
from lorebook.names import next_handles
from lorebook.replacing import remove_file
from lorebook.store import journal
from lorebook.store.changeset import Changeset
from lorebook.store.git import GitError
from lorebook.store.history import read_history
from lorebook.store.private import clear_leftovers
from lorebook.store.project import STORE, Origin, Project

if TYPE_CHECKING:
    from lorebook import Lorebook

_MARKERS = "purging"
_USER = "user\n"


def purge(book: Lorebook, name: str) -> PurgeReport:
    """Erase the record with this id, prefix or handle, whatever its status. There is no undoing it."""
    project = book.project
    with book.catalog.change(user=project.reads_user_store) as change:
        record_id, stored = identify(book, name)
        file = stored.path.relative_to(stored.store).as_posix() if stored else ""
        stores = [StoreFiles(origin, record_id).look(file) for origin in _holders(project)]
        history = [event for files in stores for event in read_history(files.origin.store, record_id)]
        quotes = Quotes([copy for files in stores for copy in files.copies.values()], history)
        marker = f"{_MARKERS}/{record_id}"
        is_users = change.read(project.state, marker) == _USER or any(s.own for s in stores if s.origin.name == "user")
        report = _erase_here(book.catalog, change, record_id, stores, quotes)
        change.write(project.state, marker, _USER if is_users else "")
    others = _other_projects(project) if is_users else []
    for other in others:
        _erase_in(other, quotes, report)
    report.caches = _scrub_caches(book, others, record_id)
    remove_file(project.state / marker)
    book.catalog.refresh(sources=True, force=True)
    report.quoted_in += [project.show(path) for files in stores for path in files.quoting(quotes)]
    report.quoted_in += sorted(
        {
            e.path
            for e in book.views.index.entries(Filter())
            if not e.is_record and quotes.found_in(f"{e.title}\n{e.body}")
        }
    )
    names = [path.relative_to(files.origin.store).as_posix() for files in stores for path in files.copies]
    # A private store's records may have been committed before it became private, so git is asked about the project.
    places = [o.store for o in project.origins() if o.store != project.private_store and (is_users or o.name != "user")]
    try:
        report.git = git_traces(dict.fromkeys([*places, project.root / STORE]), record_id, names)
    except GitError as error:
        report.warnings.append(f"Whether git still has it is unknown: {error}")
    return report


def unfinished_purges(project: Project) -> list[str]:
    return sorted(path.name for path in (project.state / _MARKERS).glob("*"))


def identify(book: Lorebook, name: str) -> tuple[str, Stored | None]:
    """The whole id, and the record. One whose file is broken or gone has only the id."""
    book.catalog.refresh()
    try:
        stored = book.catalog.get(name)
    except NotFound:
        histories = (path for origin in _holders(book.project) for path in origin.store.glob("history/*.jsonl"))
        known = {*unfinished_purges(book.project), *(path.stem for path in histories)}
        wanted = name.strip().lower()
        ids = [key for key in known if key.startswith(wanted) and len(wanted) >= len(short_id(key))]
        if len(ids) != 1 or book.catalog.by_id(ids):
            raise
        return ids[0], None
    return stored.record.id, stored


def _holders(project: Project) -> list[Origin]:
    """Every folder that may hold a record: the stores that are read, and the spare copies of ignored ones."""
    return [*project.origins(), *(Origin("copy", copy) for copy in project.spare_copies())]


def _erase_here(
    catalog: Catalog, change: Changeset, record_id: str, stores: list[StoreFiles], quotes: Quotes
) -> PurgeReport:
    project = catalog.project
    removed = [path for files in stores for path in files.own]
    tasks = {key for files in stores for copy in files.copies.values() for key in copy.linked("from_task")}
    edited = []
    for files in stores:
        _retire_handles(catalog, change, files)
        files.remove_own(change)
        edited += files.redact_outcomes(change, quotes, tasks)
    edited += _erase_mentions(project, change, stores, quotes)
    erase_notes(change, project.state, record_id, quotes, tasks)
    return PurgeReport(record_id, list(map(project.show, removed)), list(map(project.show, dict.fromkeys(edited))))


def _retire_handles(catalog: Catalog, change: Changeset, files: StoreFiles) -> None:
    """So that the handle never comes to mean another record."""
    for copy in files.copies.values():
        if (prefix := copy.handle.rpartition("-")[0]).isalnum():
            next_handles(catalog.view, change, prefix, copy.board, 0, user=files.origin.name == "user")


def _erase_mentions(project: Project, change: Changeset, stores: list[StoreFiles], quotes: Quotes) -> list[Path]:
    """The caller holds the lock, so whatever is staged was left by a writer that died."""
    for root in (project.state, *(origin.store for origin in _holders(project))):
        shutil.rmtree(root / f".staging-{project.key}", ignore_errors=True)
    remove_file(project.state / "journal.new")
    clear_leftovers(project)
    edited = []
    for files in stores:
        edited += files.redact_histories(change, quotes) + files.unlink_others(change) + files.drop_cases(change)
    return edited


def _other_projects(project: Project) -> list[Project]:
    everywhere = [*live_projects(project.folders), Project.user_store(project.folders)]
    return [other for other in everywhere if other.key != project.key]


def _erase_in(other: Project, quotes: Quotes, report: PurgeReport) -> None:
    """What another project says of a record of the user's."""
    if not other.state.is_dir():
        return  # Nothing was ever written from there.
    try:
        with journal.locked(other):
            stores = [StoreFiles(o, report.id).look("") for o in _holders(other) if o.name != "user"]
            report.edited += map(str, _erase_mentions(other, change := Changeset(other), stores, quotes))
            if change.files:
                journal.commit(other, change.files)
        report.quoted_in += [str(path) for files in stores for path in files.quoting(quotes)]
    except LorebookError as error:
        report.warnings.append(f"The histories of {other.root} were not checked: {error}")


def _scrub_caches(book: Lorebook, others: list[Project], record_id: str) -> int:
    """This clone's cache, those of `others`, and any that a project which has moved or gone left with the record."""
    project = book.project
    live = {other.cache for other in _other_projects(project)} | {project.cache}
    orphans = [f for f in cache_folders(project.folders) if f not in live and holds_record(f, record_id)]
    used = [other for other in others if other.cache.is_dir()]
    # The vectors that are kept are those of indexed text, so each index must be whole first.
    book.catalog.refresh(sources=True, force=True)
    for other in used:
        with suppress(LorebookError), type(book)(other.root, home=other.is_user_store, folders=other.folders) as theirs:
            theirs.catalog.refresh(sources=True, force=True)
    folders = [project.cache, *(other.cache for other in used), *orphans]
    try:
        book.close()
        for folder in folders:
            scrub_cache(folder, record_id)
    except StoreError as error:
        again = f"stop running servers, and run `lorebook purge {record_id}` again"
        raise StoreError(f"the record's files are gone, but {error}; {again}") from error
    return len(folders)
