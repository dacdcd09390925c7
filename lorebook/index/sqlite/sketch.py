"""A sketch: a small file beside an index, which tells roughly what the index holds without opening it.

It has the signs of the passages' vectors, and a hash of each term and of each name with an underscore. It counts only
while every file that the index was read from is as it was, and that is checked on each reading.
"""

import os
import string
import time
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorebook import __version__
from lorebook.embedding.embedder import Floats
from lorebook.embedding.packing import quantised, sign_bits
from lorebook.index.sqlite.index import SqliteIndex
from lorebook.model.entry import CARD, CONVERSATION
from lorebook.store.files import read_cache, signature, write_cache
from lorebook.store.project import Project
from lorebook.store.scan import heads_stamp, record_folders
from lorebook.store.settings import settings_files

_MOST_ENTRIES = 20_000  # A larger index takes too long to sketch again after each change.
_SETTLED_SECONDS = 2  # A file that changed later than this before it was read may change again unnoticed.
_NEAREST = 8
_SIGNS_KEEP = (2 / np.pi) ** 0.5  # The cosine of a vector with its own signs.
_NAME_BYTES = bytes(b if chr(b) in f"{string.ascii_lowercase}{string.digits}_" else ord(" ") for b in range(256))


class Sketch(NamedTuple):
    signs: NDArray[np.uint64]
    """A column for each passage."""
    terms: NDArray[np.uint32]
    """In order."""
    names: NDArray[np.uint32]
    """In order. The keyword index has only the parts of `max_retry_count`, which most projects have."""

    def closeness(self, vector: Floats) -> float:
        """About the best cosine of a passage with a vector of length 1."""
        asked = np.frombuffer(sign_bits(quantised(vector)), np.uint64)
        distances = np.bitwise_count(self.signs ^ asked[:, None]).sum(axis=0, dtype=np.uint16)
        nearest = np.ascontiguousarray(self.signs.T[distances.argsort(kind="stable")[:_NEAREST]])
        positive = np.unpackbits(nearest.view(np.uint8), axis=1, count=len(vector))
        best = 2 * (positive * vector).sum(axis=1).max() - vector.sum()
        return float(best / len(vector) ** 0.5 / _SIGNS_KEEP)

    def holds(self, terms: Sequence[str]) -> NDArray[np.bool_]:
        return _among(self.terms, (term.encode(errors="replace") for term in terms))

    def may_hold(self, identifier: str, terms: Sequence[str]) -> bool:
        """False only if no entry has the identifier, which is made of these terms."""
        return bool(self.holds(terms).all() and _among(self.names, _names(identifier.encode(errors="replace"))).all())


class SketchFile:
    """Make it before the index is brought up to date: that is the moment which a saved sketch stands for."""

    def __init__(self, project: Project, space: str) -> None:
        self._project, self._made = project, time.time()
        self._path = project.cache / f"{project.worktree_key}.sketch"
        origins = [origin for origin in project.origins() if origin.name != "user"]
        folders = [folder for origin in origins for folder in record_folders(origin.store)]
        records = hash(tuple((folder.signature, *folder.files.values()) for folder in folders))
        self._basis = repr([__version__, space, origins, heads_stamp(project, origins), records])

    def read(self) -> Sketch | None:
        data = read_cache(self._path)
        with suppress(KeyError, TypeError, ValueError, AttributeError):
            if data["basis"] == self._basis and data["seen"] == _seen(_statuses(data["watched"].split("\0"))):
                signs = np.frombuffer(b64decode(data["signs"]), np.uint64).reshape(data["shape"])
                return Sketch(signs, *(np.frombuffer(b64decode(data[name]), np.uint32) for name in ("terms", "names")))
        return None

    def save(self, index: SqliteIndex, sources: Sequence[str]) -> None:
        """`sources` has the paths of which one changes whenever a source does."""
        project = self._project
        watched = [*map(str, (*settings_files(project), project.state / "journal")), *sources]
        statuses = _statuses(watched)
        changed = max((max(status.st_mtime, status.st_ctime) for status in statuses if status), default=0)
        if changed < self._made - _SETTLED_SECONDS and (sketch := index.repairing(lambda: _sketch_of(index))):
            data = {name: b64encode(array.tobytes()).decode() for name, array in sketch._asdict().items()}
            about = {"basis": self._basis, "watched": "\0".join(watched), "seen": _seen(statuses)}
            write_cache(self._path, about | {"shape": sketch.signs.shape} | data)


def _sketch_of(index: SqliteIndex) -> Sketch | None:
    """Without what another project is never shown."""
    shown = """JOIN entries e ON e.id = entry JOIN units u ON u.id = e.unit
        WHERE e.kind NOT IN (?, ?) AND u.origin != 'user'"""
    sql = f"SELECT signs FROM passages {shown}"
    with index.db.transaction(write=False):
        if index.pending() or index.size() > _MOST_ENTRIES or not (signs := index.db.column(sql, CARD, CONVERSATION)):
            return None
        terms = index.db.column("SELECT CAST(term AS BLOB) FROM keywords_counts")
        sql = f"SELECT CAST(concat_ws(' ', title, context, body, labels, tags) AS BLOB) FROM texts {shown}"
        names = _names(b" ".join(index.db.column(sql, CARD, CONVERSATION)))
    columns = np.frombuffer(b"".join(signs), np.uint64).reshape(len(signs), -1).T
    return Sketch(columns, *(np.sort(_hashes(words or [b""])) for words in (terms, names)))


def _names(text: bytes) -> list[bytes]:
    return [word for word in set(text.lower().translate(_NAME_BYTES).split()) if b"_" in word]


def _among(hashes: NDArray[np.uint32], words: Iterable[bytes]) -> NDArray[np.bool_]:
    asked = _hashes(words)
    return np.equal(hashes.take(hashes.searchsorted(asked), mode="clip"), asked)


def _hashes(terms: Iterable[bytes]) -> NDArray[np.uint32]:
    return np.fromiter(map(zlib.crc32, terms), np.uint32)


def _statuses(paths: Iterable[str]) -> list[os.stat_result | None]:
    found: list[os.stat_result | None] = []
    for path in paths:
        try:
            found.append(os.stat(path))  # noqa: PTH116 (a hot path)
        except OSError:
            found.append(None)
    return found


def _seen(statuses: Iterable[os.stat_result | None]) -> int:
    return hash(tuple(signature(status) if status else 0 for status in statuses))
