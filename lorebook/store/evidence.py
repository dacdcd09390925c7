"""Evidence checked against the working tree: lines that moved are followed, lines that changed are stale."""

import hashlib
import re
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

from lorebook import limits
from lorebook.errors import InvalidInput
from lorebook.store.access import open_paths, relative_name
from lorebook.store.files import signature_of
from lorebook.store.git import GitError, head_commit, run_git, visible_files
from lorebook.store.project import STORE, Project
from lorebook.store.record import Evidence
from lorebook.store.sources import walk_files
from lorebook.text.dates import now

_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_HASHED_BYTES = 50_000_000  # The most that one search through one file may hash.
_TELLING_BYTES = 16  # Shorter code, found in another file, is a coincidence.
_LISTING_SECONDS = 0.9


@dataclass(frozen=True)
class Sighting:
    """Where a piece of evidence is today."""

    evidence: Evidence
    state: str
    """`fresh` or `moved`; or, when stale, `changed`, `missing` or `forbidden` (ignored, or outside the project)."""
    path: str
    start: int
    end: int

    @property
    def stale(self) -> bool:
        return self.state not in ("fresh", "moved")

    @property
    def location(self) -> str:
        return f"{self.path}:{self.start}" + (f"-{self.end}" if self.end != self.start else "")


class WorkingTree:
    """The caller's files, with what is known about each kept for as long as it does not change."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._places: dict[str, tuple[int | None, Path | None]] = {}
        self._newer: dict[str, tuple[float, dict[str, str]]] = {}
        self._lock = threading.RLock()

    def capture(self, wanted: Iterable[Evidence]) -> tuple[Evidence, ...]:
        """The same ranges, with the hash that they have now and the commit that is checked out."""
        captured = []
        for evidence in wanted:
            name = relative_name(self._project, evidence.path)
            if self._place(name) is None:
                raise InvalidInput(f"evidence cannot be in {name}, which git ignores or lies outside the project")
            if (lines := self.lines(name)) is None:
                raise InvalidInput(f"evidence: there is no UTF-8 text file {name} in {self._project.root}")
            if evidence.end > len(lines):
                raise InvalidInput(f"evidence: {name} has {len(lines)} lines, so it has no line {evidence.end}")
            code = "".join(lines[evidence.start - 1 : evidence.end]).encode()
            extra = evidence.extra | {"bytes": len(code)}
            captured.append(replace(evidence, path=name, hash=_hash(code), captured=now(), extra=extra))
        commit = head_commit(self._project.root) if captured and self._project.checkout else ""
        return tuple(replace(evidence, commit=commit) for evidence in captured)

    def check(self, evidence: Iterable[Evidence]) -> list[Sighting]:
        """Pass all that is to be checked at once: git is then asked about their files in one go."""
        evidence = list(evidence)
        with self._lock:
            self._look_up({item.path for item in evidence})
            return [self._sight(item) for item in evidence]

    def lines(self, name: str) -> list[str] | None:
        """A file's lines as evidence counts them, with their ends; None if it may not or cannot be read."""
        path = self._place(name)
        return _lines(path, signature_of(path)) if path else None

    def original(self, evidence: Evidence) -> str | None:
        """The code as it was when captured, if its commit still has it."""
        if not (self._project.checkout and _COMMIT.fullmatch(evidence.commit) and self._place(evidence.path)):
            return None
        text = run_git(self._project.root, "cat-file", "blob", f"{evidence.commit}:./{evidence.path}", ok=(0, 128))
        lines = text.replace("\r\n", "\n").splitlines(keepends=True)
        start = _find(lines, evidence.hash, evidence.start, evidence.end - evidence.start + 1, _size(evidence))
        return "".join(lines[start - 1 : start + evidence.end - evidence.start]) if start else None

    def _look_up(self, names: set[str]) -> None:
        signatures = {name: signature_of(f"{self._project.root}/{name}") for name in names if "\0" not in name}
        new = [name for name, now in signatures.items() if self._places.get(name, (0,))[0] != now]
        allowed = open_paths(self._project, new)
        self._places.update({name: (signatures[name], allowed.get(name)) for name in new})

    def _place(self, name: str) -> Path | None:
        with self._lock:
            self._look_up({name})
            return self._places.get(name, (None, None))[1]

    def _sight(self, evidence: Evidence) -> Sighting:
        as_written = Sighting(evidence, "fresh", evidence.path, evidence.start, evidence.end)
        signature, path = self._places.get(evidence.path, (None, None))
        if path is None:
            return replace(as_written, state="forbidden")
        if not evidence.hash:  # Written by hand: all that can be checked is that the lines exist.
            fits = len(self.lines(evidence.path) or ()) >= evidence.end
            return as_written if fits else replace(as_written, state="changed" if signature else "missing")
        found = self._renamed(evidence) if signature is None else self._within(evidence, evidence.path)
        return found or replace(as_written, state="changed" if signature else "missing")

    def _within(self, evidence: Evidence, name: str) -> Sighting | None:
        path, count = self._places[name][1], evidence.end - evidence.start + 1
        start = path and _find_in(path, signature_of(path), evidence.hash, evidence.start, count, _size(evidence))
        if not start:
            return None
        state = "fresh" if (name, start) == (evidence.path, evidence.start) else "moved"
        return Sighting(evidence, state, name, start, start + count - 1)

    def _renamed(self, evidence: Evidence) -> Sighting | None:
        newer = self._files_since(evidence.commit)
        names = [name for name, former in newer.items() if former == evidence.path]
        if not names and (_size(evidence) or _TELLING_BYTES) >= _TELLING_BYTES:
            suffix = Path(evidence.path).suffix
            names = [name for name in newer if name.endswith(suffix) and not name.startswith(STORE)][:2000]
        self._look_up(set(names))
        found = [sighting for name in names if (sighting := self._within(evidence, name))]
        if len(found) > 1:
            found = [sighting for sighting in found if Path(sighting.path).name == Path(evidence.path).name]
        return found[0] if len(found) == 1 else None

    def _files_since(self, commit: str) -> dict[str, str]:
        """Files that the commit did not have, each with its former name if git sees a rename."""
        listed, files = self._newer.get(commit, (0.0, {}))
        if time.monotonic() - listed > _LISTING_SECONDS:
            files = self._list_files_since(commit)
            self._newer[commit] = (time.monotonic(), files)
        return files

    def _list_files_since(self, commit: str) -> dict[str, str]:
        root = self._project.root
        if not self._project.checkout:
            return dict.fromkeys(walk_files(root, ("",)), "")
        try:
            if not _COMMIT.fullmatch(commit):
                raise GitError(commit)
            options = ("-z", "--name-status", "--relative", "--find-renames", "--diff-filter=AR")
            fields = iter(run_git(root, "diff-index", *options, commit, "--").split("\0")[:-1])
        except GitError:  # No commit was noted, or this clone does not have it.
            return dict.fromkeys(visible_files(root, [""]), "")
        files = dict.fromkeys(run_git(root, "ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1], "")
        for status in fields:
            former = next(fields) if status.startswith("R") else ""
            files[next(fields)] = former
        return files


def _hash(code: bytes) -> str:
    return hashlib.sha256(code).hexdigest()


def _size(evidence: Evidence) -> int:
    size = evidence.extra.get("bytes")
    return size if isinstance(size, int) else 0


@lru_cache(maxsize=64)
def _lines(path: Path, signature: int | None) -> list[str] | None:
    try:
        if path.is_file() and path.stat().st_size <= limits.DOCUMENT_BYTES:
            return path.read_text("utf-8").splitlines(keepends=True)  # totem's hash includes a BOM.
    except (OSError, UnicodeDecodeError):
        pass
    return None


@lru_cache(maxsize=50_000)
def _find_in(path: Path, signature: int | None, wanted: str, near: int, count: int, size: int) -> int | None:
    return _find(_lines(path, signature) or [], wanted, near, count, size)


def _find(lines: list[str], wanted: str, near: int, count: int, size: int) -> int | None:
    """The first line of the nearest run of `count` lines with this hash."""
    if _hash("".join(lines[near - 1 : near - 1 + count]).encode()) == wanted and near - 1 + count <= len(lines):
        return near
    data = "".join(lines).encode()
    offsets = [0, *accumulate(len(line.encode()) for line in lines)]
    starts = [
        at for at in range(len(lines) - count + 1) if not size or abs(offsets[at + count] - offsets[at] - size) < 5
    ]
    hashed = 0
    for at in sorted(starts, key=lambda at: abs(at + 1 - near)):
        code = data[offsets[at] : offsets[at + count]].removeprefix(b"\xef\xbb\xbf").removesuffix(b"\n")
        # Code that moves to or from an end of its file gains or loses a final newline or a BOM.
        marks = (b"", b"\xef\xbb\xbf") if near == 1 else (b"",)
        if any(_hash(mark + code + end) == wanted for mark in marks for end in (b"\n", b"")):
            return at + 1
        if (hashed := hashed + len(code)) > _HASHED_BYTES:
            break
    return None
