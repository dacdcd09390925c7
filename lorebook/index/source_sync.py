"""Bringing the index into step with the sources."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TypeVar

from lorebook.errors import InvalidFile
from lorebook.index.changes import BEYOND, Problem, differences, differing, settle
from lorebook.index.interface import Change, Index, Unit
from lorebook.index.listings import Listings
from lorebook.model.entry import CARD, Entry
from lorebook.sources.registry import configured_sources
from lorebook.sources.source import Content, Source
from lorebook.store.git import GitError
from lorebook.store.project import Project
from lorebook.store.settings import Settings

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, how much of it is done, and its size."""

T = TypeVar("T")
_PATIENCE = 3
_BATCH = 2000
_JOB = 16
_UNFINISHED = ": is still being read, so only a part of it can be found"
_BUSY = Problem("the latest changes to sources", ": another process is reading them", is_record=False)


class SourceSync:
    """For one state of the settings."""

    def __init__(self, index: Index, project: Project, settings: Settings) -> None:
        self._index, self.settings = index, settings
        self._sources = configured_sources(project, settings)
        self._listings = Listings(index, self._sources)
        self._origins = {source.name: source.origin for source in reversed(self._sources)}
        self._is_busy = False

    @property
    def size(self) -> int:
        return len(self._listings.owners)

    @property
    def problems(self) -> list[Problem]:
        """Of whole sources. The index has those of single units."""
        return self._listings.problems + [_BUSY] * self._is_busy

    def watched(self) -> list[str] | None:
        return self._listings.watched()

    def is_current(self, entry: Entry) -> bool:
        source = self._listings.owners.get(entry.path)
        return source is not None and source.version(entry.path) == entry.version

    def run(self, *, force: bool = False, wait: bool = False, progress: Progress | None = None) -> int:
        """Read the units that changed. Returns how many entries were written.

        One process at a time reads sources. A search waits a little for another, and with `wait` to the end.
        """
        self._listings.refresh(force=force)
        owners, self._is_busy = self._listings.owners, False
        found = {
            path: (source.name, self._origins[source.name], version)
            for path, source in owners.items()
            if (version := source.version(path)) is not None
        }
        if not self._behind(found):
            return 0
        with self._index.exclusively("reading", -1 if wait else _PATIENCE) as ours:
            if not ours:
                self._is_busy = True
                return 0
            paths = self._behind(found)
            self._index.remove([path for path in paths if path not in found], records=False)
            units = [Unit(path, *found[path]) for path in paths if path in found]
            return _Reading(self._index, progress).run([(owners[unit.path], unit) for unit in units])

    def _behind(self, found: dict[str, tuple[str, str, int]]) -> list[str]:
        unfinished = (unit.path for unit in self._index.problems() if unit.problem == _UNFINISHED)
        return list(dict.fromkeys((*differences(self._index.versions(records=False), found), *unfinished)))


def _content(source: Source, unit: str, known: Collection[str]) -> Content:
    settle(source.project.root / unit)
    return source.read(unit, known)


def _job(units: Sequence[tuple[Source, str]]) -> list[tuple[Source, str]]:
    """With new instances of the sources, which are quick to send."""
    new = {source.name: replace(source) for source, _ in units}
    return [(new[source.name], unit) for source, unit in units]


def _read_apart(job: Sequence[tuple[Source, str]]) -> list[Content | None]:
    """None for a unit that cannot be read. It is tried again in its turn."""
    contents: list[Content | None] = []
    for source, unit in job:
        try:
            content = _content(source, unit, ())
            contents.append(content._replace(entries=list(content.entries)))
        except InvalidFile:
            contents.append(None)
    return contents


@dataclass
class _Reading:
    """Writes in batches, so that a large source lets other writers in, and what is done survives Ctrl-C."""

    index: Index
    progress: Progress | None
    waiting: list[Change] = field(default_factory=list)
    size: int = 0
    """Of what is waiting."""
    written: int = 0

    def run(self, units: Sequence[tuple[Source, Unit]]) -> int:
        from lorebook.workers import spread

        units = sorted(units, key=lambda pair: not pair[0].reads_apart)
        apart = [(source, unit.path) for source, unit in units if source.reads_apart]
        jobs = [_job(apart[start : start + _JOB]) for start in range(0, len(apart), _JOB)]
        with closing(spread(_read_apart, jobs)) as done:
            contents = chain.from_iterable(done)
            for source, unit in self._counted("Reading", units, len(units) if len(units) > 1 else 0):
                try:
                    self._read(source, unit, next(contents, None))
                except (InvalidFile, GitError) as error:
                    self._flush()
                    removed = [known.number for known in self.index.known(unit)]
                    self.waiting.append(Change(unit._replace(problem=Problem.of(error)), removed=removed))
        self._flush()
        return self.written

    def _read(self, source: Source, unit: Unit, content: Content | None) -> None:
        """`content` is there if the unit has been read ahead."""
        known = self.index.known(unit)
        keys = {old.key for old in known}
        content = content or _content(source, unit.path, keys)
        size = source.size(unit.path, keys) if self.progress else 0
        entries = self._counted(f"Reading {unit.path.rpartition('/')[2].strip('<>')}", content.entries, size)
        change = Change(unit._replace(problem=BEYOND + content.beyond) if content.beyond else unit)
        # Until it is read to its end, a unit's former entries are not served: its version is withheld.
        meanwhile = unit._replace(problem=_UNFINISHED, version=0 if known and not content.kept else unit.version)
        for entry in differing(entries, [old for old in known if old.key not in content.kept], change):
            change.added.append(entry)
            if len(change.added) >= _BATCH:
                self.waiting.append(Change(meanwhile, change.added))
                change.added = []
                self._flush()
        self.waiting.append(change)
        self.size += len(change.added) + 1
        if self.size >= _BATCH:
            self._flush()

    def _flush(self) -> None:
        if self.waiting:
            self.index.apply(self.waiting)
            self.written += sum(entry.kind != CARD for change in self.waiting for entry in change.added)
            self.waiting, self.size = [], 0

    def _counted(self, stage: str, items: Iterable[T], total: int) -> Iterator[T]:
        for done, item in enumerate(items, 1):
            yield item
            if self.progress and total and (done == total or done % (total // 200 + 1) == 0):
                self.progress(stage, done, total)
