"""Bringing the index into step with the sources."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from lorebook.errors import InvalidFile, LorebookError
from lorebook.index.database import Database
from lorebook.index.entries import append_entries, entries_of, remove_entries, replace_entries
from lorebook.index.files import (
    UNFINISHED,
    Problem,
    Seen,
    differences,
    forget_files,
    note_file,
    settled_signature,
    storable,
)
from lorebook.store.commits import commit_ids, read_commits
from lorebook.store.corpus import CORPUS, count_rows, read_corpus
from lorebook.store.documents import read_document
from lorebook.store.files import FRESH_SECONDS, digest, signature, signature_of
from lorebook.store.git import GitError, head_commit
from lorebook.store.project import Project
from lorebook.store.settings import Settings
from lorebook.store.sources import GIT_LOG, configured_sources, source_files

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, how much of it is done, and its size."""

_LOG = "<git log>"
_PATIENCE = 3
T = TypeVar("T")


@dataclass
class Listing:
    """The files that the sources cover. Making it runs git, so it is kept while no folder of theirs changes."""

    settings: Settings
    files: dict[str, tuple[str, str, str]] = field(default_factory=dict)
    """For each file as it is shown: its path, source and origin."""
    head: str = ""
    problems: list[Problem] = field(default_factory=list)
    watched: dict[str, int | None] = field(default_factory=dict)
    busy: bool = False
    """Whether the last sync gave way to another process."""
    made: float = field(default_factory=time.monotonic)

    def holds(self, settings: Settings) -> bool:
        return (
            settings == self.settings
            and time.monotonic() - self.made < FRESH_SECONDS
            and all(signature_of(path) == known for path, known in self.watched.items())
        )


def list_sources(project: Project, settings: Settings) -> Listing:
    listing = Listing(settings)
    watched = {project.root, project.root / ".gitignore"}
    for source in configured_sources(project, settings):
        try:
            if source.kind == GIT_LOG:
                listing.head = head_commit(project.root)
                watched.update([project.checkout.git_dir / "logs/HEAD"] if project.checkout else [])
                continue
            origin = project.origin.name if source.path.is_relative_to(project.root) else f"source:{source.name}"
            files = source_files(project, source, settings.exclude)
        except LorebookError as error:
            listing.problems.append(Problem(source.name, f": {getattr(error, 'cause', error)}", is_record=False))
            continue
        for path in files:
            if storable(name := project.show(path)):
                listing.files.setdefault(name, (str(path), source.name, origin))
        watched.update({path.parent for path in files} if source.path.is_dir() else ())
    listing.watched = {str(path): signature_of(path) for path in watched}
    return listing


def sync_sources(db: Database, project: Project, listing: Listing, progress: Progress | None, *, wait: bool) -> int:
    """Read the files that changed. Returns how many entries were written."""
    listing.busy = False
    found = {_LOG: Seen(GIT_LOG, project.origin.name, digest(listing.head))} if listing.head else {}
    for name, (path, source, origin) in listing.files.items():
        try:
            status = os.lstat(path)
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode):
            found[name] = Seen(source, origin, signature(status))
    if not differences(db, found, records=False):
        return 0
    from filelock import FileLock, Timeout

    try:
        # One process at a time reads sources. A search waits a little for it, and `index` to the end.
        with FileLock(db.path.with_suffix(".reading"), timeout=-1 if wait else _PATIENCE, poll_interval=0.01):
            return _Reading(db, project, progress).run(found)
    except Timeout:
        listing.busy = True
        return 0


def _is_large(name: str) -> bool:
    """The git log and corpora are read in batches; a document is read whole."""
    return name == _LOG or name.lower().endswith(CORPUS)


class _Reading:
    def __init__(self, db: Database, project: Project, progress: Progress | None) -> None:
        self._db, self._root, self._progress = db, project.root, progress

    def run(self, found: dict[str, Seen]) -> int:
        names = differences(self._db, found, records=False)
        forget_files(self._db, [name for name in names if name not in found], records=False)
        large = [name for name in names if name in found and _is_large(name)]
        documents = [name for name in names if name in found and not _is_large(name)]
        written = sum(self._read(name, found[name]) for name in self._counted("Reading", documents, len(documents)))
        return written + sum(self._read(name, found[name]) for name in large)

    def _counted(self, stage: str, items: Iterable[T], total: int) -> Iterator[T]:
        for done, item in enumerate(items, 1):
            yield item
            if self._progress and (done == total or done % (total // 200 + 1) == 0):
                self._progress(stage, done, total)

    def _read(self, name: str, seen: Seen) -> int:
        db, path = self._db, self._root / name
        if name != _LOG:
            if (settled := settled_signature(path)) is None:
                return 0  # It has just gone, which the next look will see.
            seen = seen._replace(signature=settled)
        try:
            if _is_large(name):
                return self._read_in_batches(name, seen)
            entries = read_document(path, name)
            with db.transaction():
                return replace_entries(db, [(note_file(db, name, seen, is_record=False), entries)])
        except (InvalidFile, GitError) as cause:
            error = cause if isinstance(cause, InvalidFile) else InvalidFile(name, str(cause))
            with db.transaction():
                remove_entries(db, entries_of(db, [note_file(db, name, seen, is_record=False, error=error)]))
            return 0

    def _read_in_batches(self, name: str, seen: Seen) -> int:
        """What is done survives Ctrl-C. A file's former rows are not served meanwhile: its signature is withheld."""
        db, path = self._db, self._root / name
        known = db.value("SELECT 1 FROM files WHERE is_record = 0 AND path = ?", name)
        meanwhile = seen._replace(signature=0) if known else seen
        file = note_file(db, name, meanwhile, is_record=False, error=InvalidFile(name, UNFINISHED))
        if name == _LOG:
            written = self._read_commits(file)
        else:
            rows = self._counted(f"Reading {path.name}", read_corpus(path), count_rows(path) if self._progress else 0)
            written = replace_entries(db, [(file, rows)])
        note_file(db, name, seen, is_record=False)
        return written

    def _read_commits(self, file: int) -> int:
        known = dict(self._db.rows("SELECT key, id FROM entries WHERE file = ?", file))
        commits = commit_ids(self._root)
        remove_entries(self._db, [known[key] for key in known.keys() - set(commits)])
        new = [key for key in commits if key not in known]
        return append_entries(self._db, file, self._counted("Reading commits", read_commits(self._root, new), len(new)))


def source_sizes(db: Database) -> dict[str, tuple[int, int]]:
    """For each source, how many files and entries it has."""
    sql = """SELECT source, count(*), sum((SELECT count(*) FROM entries WHERE file = files.id))
        FROM files WHERE is_record = 0 GROUP BY source"""
    return {source: (files, entries) for source, files, entries in db.rows(sql)}


def forget_source(db: Database, name: str) -> None:
    with db.transaction():
        forget_files(db, db.column("SELECT path FROM files WHERE is_record = 0 AND source = ?", name), records=False)
