"""Bringing the index into step with the sources."""

import os
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from lorebook.errors import InvalidFile, LorebookError
from lorebook.index.database import Database
from lorebook.index.entries import append_entries, entries_of, remove_entries, replace_entries
from lorebook.index.files import Problem, Seen, differences, forget_files, note_file, settled_signature, storable
from lorebook.store.commits import commit_ids, read_commits
from lorebook.store.files import digest, signature, signature_of
from lorebook.store.git import head_commit
from lorebook.store.project import Project
from lorebook.store.settings import Settings
from lorebook.store.sources import GIT_LOG, configured_sources, read_entries, source_files

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, how much of it is done, and its size."""

_LOG = "<git log>"
_LISTING_SECONDS = 0.9


@dataclass
class Listing:
    """The files that the sources cover. Making it runs git, so it is kept while no folder of theirs changes."""

    settings: Settings
    files: dict[str, tuple[str, str, str]] = field(default_factory=dict)
    """For each file as it is shown: its path, source and origin."""
    head: str = ""
    problems: list[Problem] = field(default_factory=list)
    watched: dict[str, int | None] = field(default_factory=dict)
    made: float = field(default_factory=time.monotonic)

    def holds(self, settings: Settings) -> bool:
        return (
            settings == self.settings
            and time.monotonic() - self.made < _LISTING_SECONDS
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


def sync_sources(db: Database, project: Project, listing: Listing, progress: Progress | None = None) -> int:
    """Read the files that changed. Returns how many entries were written."""
    found = {_LOG: Seen(GIT_LOG, project.origin.name, digest(listing.head))} if listing.head else {}
    for name, (path, source, origin) in listing.files.items():
        try:
            status = os.lstat(path)
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode):
            found[name] = Seen(source, origin, signature(status))
    names, written = differences(db, found, records=False), 0
    done = 0
    while done < len(names):  # Short transactions let other writers in, and keep what Ctrl-C interrupts.
        with db.transaction():
            until = time.monotonic() + 0.5
            while done < len(names) and time.monotonic() < until:
                if progress:
                    progress("Reading", done, len(names))
                written += _sync_file(db, project, names[done], found.get(names[done]))
                done += 1
    if progress and names:
        progress("Reading", done, len(names))
    return written


def _sync_file(db: Database, project: Project, name: str, seen: Seen | None) -> int:
    path = project.root / name
    if seen and name != _LOG:
        now = settled_signature(path)
        seen = None if now is None else seen._replace(signature=now)
    if seen is None:
        forget_files(db, [name], records=False)
        return 0
    if db.rows("SELECT source, origin, signature FROM files WHERE is_record = 0 AND path = ?", name) == [seen]:
        return 0  # Another process got here first.
    file = note_file(db, name, seen, is_record=False)
    if name == _LOG:
        return _sync_commits(db, file, project.root)
    try:
        with db.transaction():
            return replace_entries(db, [(file, read_entries(path, name))])
    except InvalidFile as error:
        remove_entries(db, entries_of(db, [file]))
        note_file(db, name, seen, is_record=False, error=error)
        return 0


def _sync_commits(db: Database, file: int, root: Path) -> int:
    known = dict(db.rows("SELECT key, id FROM entries WHERE file = ?", file))
    commits = commit_ids(root)
    remove_entries(db, [known[key] for key in known.keys() - set(commits)])
    return append_entries(db, file, read_commits(root, [key for key in commits if key not in known]))


def source_sizes(db: Database) -> dict[str, tuple[int, int]]:
    """For each source, how many files and entries it has."""
    sql = """SELECT source, count(*), sum((SELECT count(*) FROM entries WHERE file = files.id))
        FROM files WHERE is_record = 0 GROUP BY source"""
    return {source: (files, entries) for source, files, entries in db.rows(sql)}


def forget_source(db: Database, name: str) -> None:
    with db.transaction():
        forget_files(db, db.column("SELECT path FROM files WHERE is_record = 0 AND source = ?", name), records=False)
