"""Which units the sources have. Listing runs git, so a listing is kept until something that it rests on changes."""

import json
import os
import stat
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lorebook import __version__
from lorebook.errors import LorebookError
from lorebook.index.changes import Problem
from lorebook.index.interface import Index
from lorebook.sources.files import Files
from lorebook.sources.source import FilesIn, FileSource, Listing, Source
from lorebook.store.access import deciding_paths, folder_files
from lorebook.store.files import FRESH_SECONDS, digest, signature
from lorebook.store.git import config_variables
from lorebook.text.display import is_unicode

_LASTING_SECONDS = 600  # A few file systems do not date a folder anew when it gains a file.
_TICK, _COARSE_TICK = 0.02, 2  # The second is for file systems that keep whole seconds.


class _Mark(NamedTuple):
    """How a path was found. Links are followed, as git's config files often are links."""

    signature: int | None
    names: int | None
    """A digest of the names in a folder. Saving a file by renaming changes only the folder's signature."""


class _Kept(NamedTuple):
    units: Sequence[str]
    beyond: str
    fault: str
    marks: dict[str, _Mark]
    made: float
    """In Unix time."""
    seconds: float
    """For how long it can hold."""


class Listings:
    """Where two sources list a unit, it belongs to the earlier. Lasting listings are shared with other processes."""

    def __init__(self, index: Index, sources: Sequence[Source]) -> None:
        self._index, self._sources = index, sources
        self._kept: list[_Kept | None] = [None] * len(sources)
        self.owners: dict[str, Source] = {}
        self.problems: list[Problem] = []

    def refresh(self, *, force: bool = False) -> None:
        look = _Look()
        kept = [self._current(source, old, look, force) for source, old in zip(self._sources, self._kept, strict=True)]
        before, self._kept = self._kept, [*kept]
        if all(old and old[:3] == new[:3] for old, new in zip(before, kept, strict=True)):
            return
        self.owners, self.problems = {}, []
        for source, listing in zip(self._sources, kept, strict=True):
            for unit in listing.units:
                self.owners.setdefault(unit, source)
            if cause := listing.fault or listing.beyond:
                self.problems.append(Problem(source.name, f": {cause}", is_record=False, is_fault=bool(listing.fault)))

    def watched(self) -> list[str] | None:
        """The paths of which one changes whenever a source does. None if files could come unnoticed."""
        paths = [os.path.join(it.project.root, unit) for unit, it in self.owners.items() if isinstance(it, FileSource)]  # noqa: PTH118
        for source, kept in zip(self._sources, self._kept, strict=True):
            if kept is None or (isinstance(source, Files) and kept.seconds != _LASTING_SECONDS):
                return None
            paths += kept.marks
        return list(dict.fromkeys(paths))

    def _current(self, source: Source, kept: _Kept | None, look: "_Look", force: bool) -> _Kept:
        if not force and (kept := kept or self._load(source)) and look.holds(kept):
            return kept
        kept = look.listed(source)
        if kept.seconds == _LASTING_SECONDS:
            self._index.set_cursor(f"listing {source.name}", json.dumps([_basis(source), *kept]))
        return kept

    def _load(self, source: Source) -> _Kept | None:
        basis, *fields = json.loads(self._index.cursor(f"listing {source.name}") or "[null]")
        return _Kept(*fields) if basis == _basis(source) else None


def _basis(source: Source) -> int:
    """Stands for what a listing rests on, apart from files."""
    settings = replace(source.settings, off=frozenset())
    return digest(repr((__version__, settings, source.project.root, source.project.folders, config_variables())))


class _Look:
    """One look at the disk, in which the sources share what is found."""

    def __init__(self) -> None:
        self._start = time.time()
        self._status, self._names = cache(_status), cache(_names)
        self._files_in: FilesIn = cache(folder_files)
        self._deciding: Callable[[Path], list[str] | None] = cache(lambda at: deciding_paths(at, self._files_in(at)))
        self._marked = cache(self._mark)

    def holds(self, kept: _Kept) -> bool:
        return 0 <= self._start - kept.made < kept.seconds and all(
            _signature(self._status(path)) == signed or (names is not None and self._names(path) == names)
            for path, (signed, names) in kept.marks.items()
        )

    def listed(self, source: Source) -> _Kept:
        try:
            listing, fault = source.listing(self._files_in), ""
            deciding = self._deciding(listing.follows) if listing.follows else None
        except LorebookError as error:
            listing, fault, deciding = Listing([]), str(getattr(error, "cause", error)), None
        root = source.project.root
        paths = [*map(str, (root, root / ".gitignore", *listing.watched)), *(deciding or ())]
        marked = {path: self._marked(path) for path in paths}
        lasts = deciding is not None and all(is_settled for _, is_settled in marked.values())
        marks = {path: mark for path, (mark, _) in marked.items()}
        units = list(filter(is_unicode, listing.units))
        return _Kept(units, listing.beyond, fault, marks, self._start, _LASTING_SECONDS if lasts else FRESH_SECONDS)

    def _mark(self, path: str) -> tuple[_Mark, bool]:
        """Also whether it last changed before this look began. If not, git may have seen it otherwise."""
        names, status = _names(path), _status(path)
        changed = max(status.st_mtime, status.st_ctime) if status else 0
        return _Mark(_signature(status), names), changed + (_TICK if changed % 1 else _COARSE_TICK) < self._start


def _status(path: str) -> os.stat_result | None:
    """None for what is neither a file nor a folder, such as a config that is the null device."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a hot path)
    except (OSError, ValueError):
        return None
    return status if stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode) else None


def _signature(status: os.stat_result | None) -> int | None:
    return signature(status) if status else None


def _names(folder: str) -> int | None:
    try:
        with os.scandir(folder) as items:
            return digest(repr(sorted((it.name, it.is_symlink(), it.is_dir(follow_symlinks=False)) for it in items)))
    except (OSError, ValueError):
        return None
