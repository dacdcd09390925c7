"""`purge`: removing a record from every file, index and log that Lorebook keeps.

The files go first, in one changeset that also leaves a marker. The marker goes once the caches are clean, so a purge
that was cut short is finished by running it again, or by `doctor --fix`.
"""

from __future__ import annotations

import shutil
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lorebook.care.caches import cache_folders, live_projects
from lorebook.care.erase import StoreFiles
from lorebook.care.git_traces import GitTraces, git_traces
from lorebook.care.quotes import Quotes
from lorebook.errors import LorebookError, NotFound, StoreError
from lorebook.index.catalog import Catalog
from lorebook.index.handles import next_handles
from lorebook.index.scrub import holds_record, scrub_cache, source_texts
from lorebook.store import journal
from lorebook.store.changeset import Changeset
from lorebook.store.history import read_history
from lorebook.store.project import Project
from lorebook.store.record import short_id
from lorebook.text.display import counted

if TYPE_CHECKING:
    from lorebook import Lorebook

_MARKERS = "purging"
_USER = "user\n"


@dataclass
class PurgeReport:
    id: str
    removed: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    """Files that linked to it, or quoted it in a history."""
    caches: int = 0
    quoted_in: list[str] = field(default_factory=list)
    """Other records and sources that have some of its text. They are the user's to edit."""
    git: GitTraces = field(default_factory=GitTraces)
    warnings: list[str] = field(default_factory=list)

    @property
    def in_git(self) -> bool:
        return bool(self.git.commits or self.git.staged)

    def to_data(self) -> dict[str, Any]:
        data = asdict(self)
        return data | {"quotedIn": data.pop("quoted_in"), "inGit": self.in_git}

    def text(self) -> str:
        lines = [f"Purged {short_id(self.id)}."]
        lines += [f"  removed  {name}" for name in self.removed] + [f"  edited   {name}" for name in self.edited]
        lines.append(f"  cleared  the indexes, vectors and query logs of {counted(self.caches, 'project')}")
        if self.quoted_in:
            lines += ["", "Some of its text is also in these, which were left as they are:"]
            lines += [f"  {name}" for name in self.quoted_in]
        return "\n".join([*lines, "", *self._about_git(), *self.warnings])

    def _about_git(self) -> list[str]:
        git = self.git
        lines = [f"git still has it staged in {root}; `git add` the removal there." for root in git.staged]
        if git.commits:
            shown = ", ".join(git.commits[:5]) + ", …" * (len(git.commits) > 5)
            lines += [f"git still has it in {counted(len(git.commits), 'commit')} ({shown}), as:"]
            lines += [f"  {path}" for path in git.paths]
            lines += ["Checking one out brings it back. Only rewriting history, as git filter-repo does, removes it."]
        if self.in_git:
            return [*lines, "If it held a credential, replace that credential."]
        return ["No commit, stash or staged file in git has it."]


def purge(book: Lorebook, name: str) -> PurgeReport:
    """Erase the record with this id, prefix or handle, whatever its status. There is no undoing it."""
    project = book.project
    with book.catalog.change(user=project.reads_user_store) as change:
        record_id, file = _identify(book, name)
        report = PurgeReport(record_id)
        stores = [StoreFiles(origin, record_id).look(file) for origin in project.origins()]
        history = [event for files in stores for event in read_history(files.origin.store, record_id)]
        quotes = Quotes([copy for files in stores for copy in files.copies.values()], history)
        marker = f"{_MARKERS}/{record_id}"
        is_users = change.read(project.state, marker) == _USER or any(s.own for s in stores if s.origin.name == "user")
        names = [path.relative_to(files.origin.store).as_posix() for files in stores for path in files.copies]
        report.removed = [project.show(path) for files in stores for path in files.own]
        for files in stores:
            _retire_handles(book.catalog, change, files)
            files.remove_own(change)
        report.edited = [project.show(path) for path in _erase_mentions(project, change, stores, quotes)]
        for note in project.state.glob(f"*/{record_id}"):  # A task's claim or completion.
            change.write(project.state, f"{note.parent.name}/{note.name}", None)
        change.write(project.state, marker, _USER if is_users else "")
    others = _other_projects(project) if is_users else []
    for other in others:
        _erase_in(other, quotes, report)
    report.caches = _scrub_caches(book, others, record_id)
    (project.state / marker).unlink(missing_ok=True)
    book.catalog.refresh(sources=True, force=True)
    report.quoted_in += [project.show(path) for files in stores for path in files.quoting(quotes)]
    report.quoted_in += sorted({path for path, text in source_texts(book.catalog.db.path) if quotes.found_in(text)})
    searched = [files.origin.store for files in stores if is_users or files.origin.name != "user"]
    report.git = git_traces(searched, record_id, names)
    return report


def unfinished_purges(project: Project) -> list[str]:
    return sorted(path.name for path in (project.state / _MARKERS).glob("*"))


def _identify(book: Lorebook, name: str) -> tuple[str, str]:
    """The whole id, and the file's name in its store. A record whose file is broken or gone has only the id."""
    try:
        stored = book.catalog.get(name)
    except NotFound:
        histories = (path for origin in book.project.origins() for path in origin.store.glob("history/*.jsonl"))
        known = {*unfinished_purges(book.project), *(path.stem for path in histories)}
        wanted = name.strip().lower()
        ids = [key for key in known if key.startswith(wanted) and len(wanted) >= len(short_id(key))]
        if len(ids) != 1 or book.catalog.by_id(ids):
            raise
        return ids[0], ""
    return stored.record.id, stored.path.relative_to(stored.store).as_posix()


def _retire_handles(catalog: Catalog, change: Changeset, files: StoreFiles) -> None:
    """So that the handle never comes to mean another record."""
    for copy in files.copies.values():
        if (prefix := copy.handle.rpartition("-")[0]).isalnum():
            next_handles(catalog, change, prefix, copy.board, 0, user=files.origin.name == "user")


def _erase_mentions(project: Project, change: Changeset, stores: list[StoreFiles], quotes: Quotes) -> list[Path]:
    """The caller holds the lock, so whatever is staged was left by a writer that died."""
    for root in (project.state, *(origin.store for origin in project.origins())):
        shutil.rmtree(root / f".staging-{project.key}", ignore_errors=True)
    (project.state / "journal.new").unlink(missing_ok=True)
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
            stores = [StoreFiles(o, report.id).look("") for o in other.origins() if o.name != "user"]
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
        with suppress(LorebookError), closing(Catalog(other)) as catalog:
            catalog.refresh(sources=True, force=True)
    folders = [project.cache, *(other.cache for other in used), *orphans]
    try:
        with book.catalog.lock:
            book.catalog.close()
            for folder in folders:
                scrub_cache(folder, record_id)
    except StoreError as error:
        again = f"stop running servers, and run `lorebook purge {record_id}` again"
        raise StoreError(f"the record's files are gone, but {error}; {again}") from error
    return len(folders)
