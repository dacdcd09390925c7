"""The queue of repositories to sync, and the work of bringing one's index up to its default branch."""

import json
import time
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lorebook import __version__
from lorebook.board.state import BoardState
from lorebook.embedding.embedder import Embedder
from lorebook.embedding.models import load_model
from lorebook.errors import DatabaseError, LorebookError
from lorebook.hub.database import Database
from lorebook.hub.mirrors import HubFolders, Mirror, mirrors_folder, prune_mirrors
from lorebook.hub.repositories import COLUMNS, Repositories, Repository, without_credentials
from lorebook.index.interface import Change, Unit
from lorebook.index.postgres.index import PostgresIndex
from lorebook.index.sqlite import schema
from lorebook.index.vector_sync import fill_vectors
from lorebook.model.filter import Filter
from lorebook.store.files import short_digest, signature_of
from lorebook.store.project import Project
from lorebook.store.settings import load_settings
from lorebook.text import dates
from lorebook.text.display import counted, one_line
from lorebook.view import Options, View, Views

_REVISION = f"{__version__} {short_digest(schema.INDEX)}"
"""Changes with the way in which text becomes entries, for both back ends."""
_POLL_SECONDS = 1
_DUE = f"""SELECT {COLUMNS} FROM sync_jobs JOIN repositories ON id = repository WHERE due <= now() ORDER BY due, id"""
# A job goes to the back of the queue as it is taken, so one that kills its worker does not hold up the rest.
_TAKE = "UPDATE sync_jobs SET due = now() WHERE repository = %s AND due <= now() RETURNING requests"
_FAILED = """UPDATE sync_jobs SET failures = failures + 1,
    due = now() + least(5 * 2 ^ least(failures, 10), 900) * interval '1 second'
    WHERE repository = %s AND requests = %s"""


@dataclass(frozen=True)
class Synced:
    """How a job ended."""

    name: str
    commit: str
    """The one that searches show now."""
    entries: int = 0
    embedded: int = 0
    """How many passages went through the model."""
    problem: str = ""

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"commit": self.commit or None, "problem": self.problem or None}

    def text(self) -> str:
        sizes = f"{counted(self.entries, 'entry', 'entries')}, {counted(self.embedded, 'passage')} embedded"
        return f"{self.name}: " + (f"not synced: {self.problem}" if self.problem else f"at {self.commit[:10]}, {sizes}")


def enqueue(database: Database, names: Collection[str] | None = None) -> list[str]:
    """Ask for a sync of these repositories, or of all, and return their names. It waits for no worker.

    Requests that are made before a job starts are one job. One that is made while it runs has it run again.
    """
    repositories = Repositories(database)
    chosen = repositories.all() if names is None else repositories.named(names)
    sql = """INSERT INTO sync_jobs(repository) SELECT id FROM repositories WHERE id = ANY(%s::int[]) ORDER BY id
        ON CONFLICT (repository) DO UPDATE SET requests = sync_jobs.requests + 1, due = least(sync_jobs.due, now())"""
    database.rows(sql, [repository.id for repository in chosen])
    return [repository.name for repository in chosen]


def hub_project() -> Project:
    """A project with no files, whose settings are the hub's own: those of the environment."""
    folder = mirrors_folder() / "none"
    return Project(folder, folder / "store", folder / "state", None, HubFolders.at(folder / "home"), False)


class Worker:
    """Any number share the queue. A job stays in it until it is done, and is locked only while its worker lives."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def once(self, names: Collection[str] | None = None) -> Iterator[Synced]:
        """Sync these repositories, or all. Where another worker is at one, wait for it."""
        enqueue(self._database, names)
        repositories = Repositories(self._database)
        prune_mirrors(everything := repositories.all())
        for repository in everything if names is None else repositories.named(names):
            with self._index(repository).exclusively("sync", -1):
                taken = self._database.rows(_TAKE, repository.id)
                yield self._do(repository, taken[0][0] if taken else 0)

    def run(self, every: float) -> Iterator[Synced | DatabaseError]:
        """Work without end, and look at each repository every so many seconds. It outlasts the database."""
        sql = """INSERT INTO sync_jobs(repository) SELECT id FROM repositories
            WHERE synced IS NULL OR synced < now() - %s * interval '1 second' ORDER BY id ON CONFLICT DO NOTHING"""
        while True:
            try:
                self._database.rows(sql, every)
                if done := self.next():
                    yield done
                    continue
                prune_mirrors(Repositories(self._database).all())
            except DatabaseError as error:
                yield error
            time.sleep(_POLL_SECONDS)

    def next(self) -> Synced | None:
        """Do the job that has waited longest, of those that no other worker has."""
        for repository in (Repository(*row) for row in self._database.rows(_DUE)):
            with self._index(repository).exclusively("sync", 0) as ours:
                if ours and (taken := self._database.rows(_TAKE, repository.id)):
                    return self._do(repository, taken[0][0])
        return None

    def _index(self, repository: Repository, root: Path = Path()) -> PostgresIndex:
        return PostgresIndex(self._database.connection, {repository.id: ""}, root)

    def _do(self, repository: Repository, requests: int) -> Synced:
        mirror = Mirror(repository, "sync")
        try:
            done = _sync(repository, mirror, self._index(repository, mirror.root))
        except Exception as error:  # Whatever one repository holds, the others must still be synced.
            cause = str(error) if isinstance(error, LorebookError) else f"{type(error).__name__}: {error}"
            problem = one_line(without_credentials(cause.replace(f"{mirror.root}/", ""), repository.url), 500)
            self._database.rows("UPDATE repositories SET problem = %s WHERE id = %s", problem, repository.id)
            self._database.rows(_FAILED, repository.id, requests)
            return Synced(repository.name, repository.commit, problem=problem)
        self._database.rows("DELETE FROM sync_jobs WHERE repository = %s AND requests = %s", repository.id, requests)
        return done


def _sync(repository: Repository, mirror: Mirror, index: PostgresIndex) -> Synced:
    """In one transaction, so that readers see the new commit whole, with its vectors, or not at all."""
    settings = load_settings(project := hub_project())
    model = load_model(settings.model, project.folders.models, settings.model_path, retry=True)
    with mirror.latest() as commit, index.writing() as db:
        if index.cursor("revision") != _REVISION:
            index.discard()
            index.set_cursor("revision", _REVISION)
        # The day counts too, since memories expire.
        state, embedded = [commit, model.profile.space, dates.now().date().isoformat()], 0
        if state != (before := json.loads(index.cursor("synced") or "[]")):
            if before:
                _follow_other_workers(index, mirror, mirror.unchanged(before[0], commit))
            embedded = read_project(index, mirror.project, model)
            index.set_cursor("synced", json.dumps(state))
        sql = "UPDATE repositories SET (commit, synced, problem) = (%s, clock_timestamp(), '') WHERE id = %s"
        db.rows(sql, commit, repository.id)
        return Synced(repository.name, commit, index.size(), embedded)


def _follow_other_workers(index: PostgresIndex, mirror: Mirror, unchanged: list[str]) -> None:
    """Files have other signatures in each mirror. Those that git says are the same need not be read again."""
    known = index.versions(records=True) | index.versions(records=False)
    here = {path: signature_of(mirror.root / path) for path in unchanged if path in known}
    index.restamp({path: own for path, own in here.items() if own is not None and own != known[path][2]})


def read_project(index: PostgresIndex, project: Project, model: Embedder) -> int:
    """With the same sync as a clone's. Returns how many passages were embedded."""
    with closing(Views(project, Options(read_only=True), BoardState, index)) as views, views.open(force=True) as view:
        view.look_again(sources=True, wait=True)
        view.include_sources(tasks=True)
        # Readers have only the index, so it gets a unit for each source that could not be listed.
        known = {unit.path for unit in index.problems()}
        unlisted = {f"<{problem.path}>": problem.cause for problem in view.problems() if problem.path not in known}
        index.apply([Change(Unit(name, name, "project", 0, problem=cause)) for name, cause in unlisted.items()])
        _note_sightings(index, view)
    vectors = index.vectors(model.profile.space)
    last = vectors.latest()
    fill_vectors(index, model, wait=True)
    return vectors.count_after(last)


def _note_sightings(index: PostgresIndex, view: View) -> None:
    """Where evidence has moved or changed, for searches that have no files to look at."""
    records = [stored.record for stored, _ in index.records(Filter(files=["."]))]
    notes = {
        record.id: [(s.evidence.path, s.state, s.path, s.start, s.end) for s in seen if s.state != "fresh"]
        for record, seen in zip(records, view.sightings(records), strict=True)
    }
    index.note_sightings({key: json.dumps(note) for key, note in notes.items() if note})
