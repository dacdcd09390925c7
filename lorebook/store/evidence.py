"""Evidence checked against the working tree: lines that moved are followed, lines that changed are stale."""

import hashlib
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher, unified_diff
from functools import cache, lru_cache
from itertools import accumulate, islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from lorebook import limits
from lorebook.caching import cached_property
from lorebook.errors import InvalidInput, LorebookError, StoreError
from lorebook.model.record import Evidence, Record
from lorebook.store.access import open_paths, relative_name, walk_files
from lorebook.store.files import FRESH_SECONDS, short_digest, signature_of
from lorebook.store.git import COMMIT, Checkout, GitError, absent_submodules, head_commit, run_git, visible_files
from lorebook.store.project import STORE, Project
from lorebook.text.dates import now
from lorebook.text.display import one_line

if TYPE_CHECKING:
    from lorebook.text.code import Outline

_HASHED_BYTES = 50_000_000  # The most that one search through one file may hash.
_BOM = "\ufeff".encode()
_SEARCHED = 200
_OUTSIDE_STORE = ("--", ".", f":(exclude){STORE}")
_TELLING_BYTES = 16  # Shorter code, found in a file of another name, is a coincidence.
_REMEMBERED = 50_000
_TROUBLES = {"changed": "has changed", "missing": "is gone", "forbidden": "is ignored or outside the project"}
STALE_STATES = tuple(_TROUBLES)
_DIFF_LINES = 40
_AROUND = 3
_COMMENTS = re.compile(r"(?>\s*(?:/\*.*?\*/|(?:#(?!\[)|//)[^\n]*))*\s*\n", re.DOTALL)


class FileLines:
    """Lines with their ends. As in totem, CRLF reads as LF, and a BOM is part of the first line."""

    def __init__(self, text: str) -> None:
        self.lines = text.replace("\r\n", "\n").replace("\r", "\n").splitlines(keepends=True)
        self._outlines: dict[str, Outline] = {}

    @cached_property
    def digest(self) -> str:
        return short_digest("".join(self.lines))

    @cached_property
    def ends(self) -> list[int]:
        """For each line number of a parser or an editor, the number of the line here with which that one ends.

        They end lines at newlines alone, and evidence also at form feeds and the like.
        """
        return [0, *(number for number, line in enumerate(self.lines, 1) if line.endswith("\n")), len(self.lines)]

    def text(self, start: int, end: int) -> str:
        return "".join(self.lines[start - 1 : end])

    def fingerprint(self, start: int, end: int) -> tuple[str, dict[str, int]]:
        """The hash of these lines, and what helps to find them again: their size, and how often they occur."""
        code = self.text(start, end).encode()
        evidence = Evidence("", start, end, _hash(code), extra={"bytes": len(code)})
        copies = sum(1 for _ in self._runs(evidence))
        return evidence.hash, evidence.extra | ({"copies": copies} if copies > 1 else {})

    def find(self, evidence: Evidence) -> int | None:
        """The first line of the nearest run with this hash.

        If the file had several such runs and now has fewer, the cited one may be the one that changed.
        """
        in_place = _hash(self.text(evidence.start, evidence.end).encode()) == evidence.hash
        if in_place and evidence.end <= len(self.lines):
            return evidence.start
        copies = max(1, min(noted(evidence, "copies"), len(self.lines) + 1))
        runs = list(islice(self._runs(evidence), copies))
        return runs[0] if len(runs) == copies else None

    def surroundings(self, start: int, end: int, above: int = _AROUND) -> str:
        """A short hash of the lines around a range, by which its place is known after it has changed."""
        around = (self.text(max(start - above, 1), start - 1), self.text(end + 1, end + _AROUND))
        return "h" + short_digest(repr([text.removeprefix("\ufeff").removesuffix("\n") for text in around]))

    def place_of(self, evidence: Evidence) -> int | None:
        """The first line of the one range that is as long as the cited one was, and has the same lines around it."""
        more, above = evidence.end - evidence.start, min(_AROUND, evidence.start - 1)
        starts = range(above + 1, len(self.lines) - more + 1)[: None if above else 1]
        found = [at for at in starts if self.surroundings(at, at + more, above) == evidence.extra.get("around")]
        return found[0] if len(found) == 1 else None

    def outline(self, path: str) -> "Outline":
        from lorebook.text.code import outline

        if path not in self._outlines:
            self._outlines[path] = outline(path, "".join(self.lines))
        return self._outlines[path]

    def definitions(self, path: str, evidence: Evidence) -> list[tuple[int, int]]:
        """The lines of the evidence's symbol, without the comment above it. Overloads that lie apart give several."""
        contents = self.outline(path)
        # Lorebook writes a symbol's whole name. By hand, its end will do while that is unambiguous.
        found = [it for it in contents.find(evidence.symbol) if it.name == evidence.symbol or not evidence.hash]
        if len({symbol.name for symbol in found}) > 1:
            return []
        ends, spans = self.ends, []
        for first, last in contents.runs(found):
            start = ends[first.start - 1] + 1
            comments = _COMMENTS.match(self.text(start, ends[first.line - 1]).removeprefix("\ufeff"))
            spans.append((start + (len(comments[0].splitlines()) if comments else 0), ends[last.end]))
        return spans

    def has_hash(self, start: int, end: int, digest: str) -> bool:
        """Code that moves to or from an end of its file gains or loses a final newline or a BOM."""
        code = self.text(start, end).encode().removeprefix(_BOM).removesuffix(b"\n")
        return any(_hash(mark + code + ending) == digest for mark in (b"", _BOM) for ending in (b"\n", b""))

    @cached_property
    def _encoded(self) -> tuple[bytes, list[int]]:
        lines = [line.encode() for line in self.lines]
        return b"".join(lines), [0, *accumulate(map(len, lines))]

    def _runs(self, evidence: Evidence) -> Iterator[int]:
        (data, offsets), count, size = self._encoded, evidence.end - evidence.start + 1, noted(evidence, "bytes")
        spans = enumerate(zip(offsets, offsets[count:], strict=False), 1)
        fitting = [(line, span) for line, span in spans if not size or abs(span[1] - span[0] - size) <= len(_BOM) + 1]
        # Code that moves to or from an end of its file gains or loses a final newline or a BOM.
        marks = (b"", _BOM) if evidence.start == 1 else (b"",)
        hashed = 0
        for line, (first, last) in sorted(fitting, key=lambda run: abs(run[0] - evidence.start)):
            code = data[first:last].removeprefix(_BOM).removesuffix(b"\n")
            if any(_hash(mark + code + end) == evidence.hash for mark in marks for end in (b"\n", b"")):
                yield line
            if (hashed := hashed + len(code)) > _HASHED_BYTES:
                return


def noted(evidence: Evidence, key: str) -> int:
    """A number from `FileLines.fingerprint`; 0 for evidence that came from elsewhere."""
    number = evidence.extra.get(key)
    return number if isinstance(number, int) else 0


@lru_cache(maxsize=256)
def _read_code(path: Path, signature: int | None) -> FileLines | None:
    """None for what is not a UTF-8 file of a workable size. The signature only keys the cache."""
    try:
        if path.is_file() and path.stat().st_size <= limits.DOCUMENT_BYTES:
            return FileLines(path.read_bytes().decode())
    except (OSError, UnicodeDecodeError):
        pass
    return None


def _hash(code: bytes) -> str:
    return hashlib.sha256(code).hexdigest()


class _Renames:
    """Which files a missing one may have become. Git's answers are kept for a moment, or until `forget`."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._since: dict[str, dict[str, str]] = {}
        self._untracked: list[str] | None = None
        self._absent: list[str] | None = None
        self._asked = 0.0

    def forget(self) -> None:
        self._since, self._untracked, self._absent = {}, None, None

    def in_absent_submodule(self, path: str) -> bool:
        """Then the file has not moved anywhere."""
        if self._absent is None:
            checkout = self._project.checkout
            has_any = checkout and (checkout.root / ".gitmodules").is_file()
            self._absent = absent_submodules(self._project.root) if has_any else []
        return any(path.startswith(f"{name}/") for name in self._absent)

    def last_commits(self, paths: list[str]) -> dict[str, str]:
        """For each of the files or folders that are gone, the last commit that had it; nothing if none did."""
        root, found = self._project.root, dict.fromkeys(paths, "")
        if not (paths and self._project.checkout and (head := head_commit(root))):
            return found
        options = ("-z", "--name-only", "--relative", "--no-renames", "--diff-filter=D")
        listed = "".join(f":(literal){path}\n" for path in paths if "\n" not in path)
        log = run_git(root, "log", *options, "--format=%x01%P", "--stdin", stdin=f"{head}\n--\n{listed}")
        removals = [f"{head}\0{run_git(root, 'diff-index', *options, head)}", *log.split("\x01")[1:]]
        for parents, *names in (removal.split("\0") for removal in reversed(removals)):
            gone = {str(it) for name in names for it in (name.strip("\n"), *PurePosixPath(name.strip("\n")).parents)}
            found |= {path: parents.partition(" ")[0] for path in paths if path.rstrip("/") in gone}
        return found

    def seen_by_git(self, path: str, commit: str) -> str | None:
        """The name that git gives the file now, if it sees a rename since that commit."""
        return next((name for name, former in self._new_files(commit).items() if former == path), None)

    def guesses(self, path: str, commit: str) -> list[str]:
        """The file that git names; else new files of its kind, those whose paths are most like its own first."""
        old = PurePosixPath(path)
        new = {name: former for name, former in self._new_files(commit).items() if not name.startswith(STORE)}
        if renamed := [name for name, former in new.items() if former == path]:
            return renamed
        names = [name for name in new if name.endswith(old.suffix)]
        namesakes = [name for name in new if name.rpartition("/")[2].startswith(f"{old.stem}.")]
        folder = "".join(f"{part}/" for part in old.parent.parts)
        names.sort(key=lambda name: not name.startswith(folder))
        return list(dict.fromkeys((*namesakes, *names)))[:_SEARCHED]

    def untracked(self) -> list[str]:
        """The files that git does not know and does not ignore; outside git, all."""
        root = self._project.root
        if self._untracked is None and self._project.checkout:
            listed = run_git(root, "ls-files", "-z", "--others", "--exclude-standard", *_OUTSIDE_STORE)
            self._untracked = listed.split("\0")[:-1]
        elif self._untracked is None:
            self._untracked = walk_files(root)
        return self._untracked

    def _new_files(self, commit: str) -> dict[str, str]:
        """Files that the commit did not have, each with its former name if git sees a rename."""
        if time.monotonic() - self._asked > FRESH_SECONDS:
            self.forget()
        if commit not in self._since:
            self._since[commit] = self._list(commit)
            self._asked = time.monotonic()
        return self._since[commit]

    def _list(self, commit: str) -> dict[str, str]:
        root = self._project.root
        if not self._project.checkout:
            return dict.fromkeys(self.untracked(), "")
        if not COMMIT.fullmatch(commit):
            return dict.fromkeys(visible_files(root), "")
        options = ("-z", "--name-status", "--relative", "--find-renames", "--diff-filter=AR")
        try:
            fields = iter(run_git(root, "diff-index", *options, commit, *_OUTSIDE_STORE).split("\0")[:-1])
        except GitError:  # This clone does not have the commit.
            return self._new_files("")
        files = dict.fromkeys(self.untracked(), "")
        for status in fields:
            former = next(fields) if status.startswith("R") else ""
            files[next(fields)] = former
        return files


@dataclass(frozen=True)
class Sighting:
    """Where a piece of evidence is today."""

    evidence: Evidence
    state: str
    """`fresh`, `moved` or `unchecked`; or, when stale, `changed`, `missing` or `forbidden` (ignored, or outside)."""
    path: str
    start: int
    end: int
    cause: str = ""
    """Why it is `unchecked`, such as that git refuses to say whether the file may be read."""
    in_absent_submodule: bool = False
    digest: str = ""
    """Of its file as it is today, if the cited code has changed."""

    @property
    def stale(self) -> bool:
        return self.state in _TROUBLES

    @property
    def trouble(self) -> str:
        """Why it is stale, as a phrase that starts with its location."""
        if self.in_absent_submodule:
            return f"{self.location} is in a submodule that is not checked out"
        place = f"{self.path}::{self.evidence.symbol}" if self.evidence.symbol else self.location
        return f"{place} {_TROUBLES[self.state]}"

    @property
    def location(self) -> str:
        if self.evidence.is_whole_file:
            return self.path
        if self.evidence.symbol and self.state in ("missing", "forbidden", "unchecked"):
            return f"{self.path}::{self.evidence.symbol}"
        return f"{self.path}:{self.start}" + (f"-{self.end}" if self.end != self.start else "")

    @property
    def today(self) -> Evidence:
        return replace(self.evidence, path=self.path, start=self.start, end=self.end)


def whole_files(record: Record) -> list[Evidence]:
    """A memory's `files`, to be checked like evidence. Globs name no one file, and cited files are checked anyway."""
    cited = {evidence.path for evidence in record.evidence}
    paths = (path for path in record.files if path not in cited and "*" not in path and "?" not in path)
    return [Evidence(path, 0, 0) for path in paths] if record.kind == "memory" else []


def is_stale(record: Record, sightings: Iterable[Sighting]) -> bool:
    """Whether a memory was marked stale by hand, or cites code that has changed. The second is never stored."""
    return record.status == "potentially_stale" or any(sighting.stale for sighting in sightings)


class WorkingTree:
    """The caller's files, with what is known about each kept for as long as it does not change."""

    def __init__(self, project: Project) -> None:
        self._project, self.root = project, project.root
        self._places: dict[str, tuple[int | None, Path | None]] = {}
        self._refusals: dict[str, str] = {}
        self._starts: dict[tuple[object, ...], int | None] = {}
        self._last_commits: dict[str, str] = {}
        self._renames = _Renames(project)
        self._stamp = ""
        self._lock = threading.RLock()

    def capture(self, wanted: Iterable[Evidence]) -> tuple[Evidence, ...]:
        """The same ranges, with the hash that they have now and the commit that is checked out."""
        captured = []
        for evidence in wanted:
            name = relative_name(self._project, evidence.path)
            if self._place(name) is None:
                if cause := self._refusals.get(name):
                    raise StoreError(f"evidence in {name} cannot be checked: {cause}")
                raise InvalidInput(f"evidence cannot be in {name}, which is ignored by git or outside the project")
            if (code := self.code(name)) is None:
                raise InvalidInput(f"evidence: there is no UTF-8 text file {name} in {self._project.root}")
            if evidence.symbol:
                evidence = _at_symbol(code, name, evidence)
            if evidence.end > len(code.lines):
                raise InvalidInput(f"evidence: {name} ends at line {len(code.lines)}, before line {evidence.end}")
            digest, aids = code.fingerprint(evidence.start, evidence.end)
            extra = {key: value for key, value in evidence.extra.items() if key != "copies"} | aids
            if not evidence.symbol:
                extra["around"] = code.surroundings(evidence.start, evidence.end)
            captured.append(replace(evidence, path=name, hash=digest, captured=now(), extra=extra))
        commit = head_commit(self._project.root) if captured and self._project.checkout else ""
        return tuple(replace(evidence, commit=commit) for evidence in captured)

    def check(self, evidence: Iterable[Evidence]) -> list[Sighting]:
        """Pass all that is to be checked at once: git is then asked about their files in one go."""
        if not (evidence := list(evidence)):
            return []
        with self._lock:
            if self._stamp != (stamp := self.listing_stamp()):
                self._stamp, self._places, self._last_commits = stamp, {}, {}
            files = {item.path for item in evidence if item.is_whole_file}
            gone = {path for path in files if "\0" not in path and signature_of(f"{self.root}/{path}") is None}
            self._look_up(gone | {item.path for item in evidence if not item.is_whole_file})
            if new := [p for p in gone - self._last_commits.keys() if self._places.get(p, (None, None))[1]]:
                with suppress(LorebookError):  # Then nothing says that they ever existed.
                    self._last_commits |= self._renames.last_commits(new)
            seen = [self._sight_file(it, it.path in gone) if it.is_whole_file else self._sight(it) for it in evidence]
            return [replace(s, digest=self._digest(s.path)) if s.state == "changed" else s for s in seen]

    def _digest(self, name: str) -> str:
        return code.digest if (code := self.code(name)) else ""

    def listing_stamp(self) -> str:
        """Changes when git learns of new files or the ignore rules change; outside git, with the root folder."""
        root, checkout = self._project.root, self._project.checkout
        return f"{signature_of(checkout.git_dir / 'index' if checkout else root)} {signature_of(root / '.gitignore')}"

    def untracked_stamp(self) -> str:
        """Changes with any file that git does not know yet. It asks git, so it costs more than `listing_stamp`."""
        with self._lock:
            self._renames.forget()
            try:
                names = self._renames.untracked()
            except LorebookError as error:
                return str(error)
            return short_digest(repr([signature_of(self._project.root / name) for name in names]))

    def code(self, name: str) -> FileLines | None:
        """None if the file may not or cannot be read."""
        path = self._place(name)
        return _read_code(path, signature_of(path)) if path else None

    def lines(self, name: str) -> list[str] | None:
        """A file's lines as evidence counts them, with their ends."""
        return code.lines if (code := self.code(name)) else None

    def committed(self, evidence: Evidence) -> FileLines | None:
        """The evidence's file as it is in the evidence's commit."""
        if not (self._project.checkout and COMMIT.fullmatch(evidence.commit) and self._place(evidence.path)):
            return None
        return FileLines(
            run_git(self._project.root, "cat-file", "blob", f"{evidence.commit}:./{evidence.path}", ok=(0, 128))
        )

    def _look_up(self, names: set[str]) -> None:
        signatures = {name: signature_of(f"{self._project.root}/{name}") for name in names if "\0" not in name}
        if new := [name for name, now in signatures.items() if self._places.get(name, (0,))[0] != now]:
            allowed = self._allowed(new)
            self._places.update({n: (signatures[n], allowed.get(n)) for n in new if n not in self._refusals})
            if any(signatures[name] is None for name in new):
                self._renames.forget()

    def _allowed(self, names: list[str]) -> dict[str, Path]:
        """Those that may be read. Where git refuses, only the files of that checkout are affected."""
        groups: dict[Checkout | None, list[str]] = {}
        around = cache(Checkout.around)
        for name in names:
            self._places.pop(name, None)
            self._refusals.pop(name, None)
            groups.setdefault(around((self._project.root / name).parent), []).append(name)
        allowed: dict[str, Path] = {}
        for group in groups.values():
            try:
                allowed |= open_paths(self._project, group)
            except LorebookError as error:
                self._refusals |= dict.fromkeys(group, one_line(str(error), 400))
        return allowed

    def _place(self, name: str) -> Path | None:
        with self._lock:
            self._look_up({name})
            return self._places.get(name, (None, None))[1]

    def _sight_file(self, file: Evidence, is_gone: bool) -> Sighting:
        """A file that git never had may be one that is yet to be written."""
        if not (commit := is_gone and self._last_commits.get(file.path)):
            return Sighting(file, "fresh", file.path, 0, 0)
        then = replace(file, commit=commit)
        with suppress(LorebookError):
            if (code := self.committed(then)) and code.lines:
                digest, aids = code.fingerprint(1, len(code.lines))
                then = replace(then, start=1, end=len(code.lines), hash=digest, extra=aids)
        found = self._sight(then)
        return replace(found, evidence=file, state="missing" if found.path == file.path else "moved", start=0, end=0)

    def _sight(self, evidence: Evidence) -> Sighting:
        signature, path = self._places.get(evidence.path, (None, None))
        lost = Sighting(evidence, "changed" if signature else "missing", evidence.path, evidence.start, evidence.end)
        if cause := self._refusals.get(evidence.path):
            return replace(lost, state="unchecked", cause=cause)
        if path is None:
            return replace(lost, state="forbidden")
        if signature is not None:
            return self._within(evidence, evidence.path) or lost
        try:
            return self._renamed(lost)
        except LorebookError:  # New files cannot be listed, but this one is gone all the same.
            return lost

    def _renamed(self, lost: Sighting) -> Sighting:
        evidence = lost.evidence
        if self._renames.in_absent_submodule(evidence.path):
            return replace(lost, in_absent_submodule=True)
        # A candidate that has gone as well makes `_look_up` drop the listing, so that the next one is fresh.
        self._look_up(set(self._renames.guesses(evidence.path, evidence.commit)))
        if (name := self._renames.seen_by_git(evidence.path, evidence.commit)) and self._place(name):
            return self._within(evidence, name) or replace(lost, state="changed", path=name)
        return (self._elsewhere(evidence) if evidence.hash else None) or lost

    def _within(self, evidence: Evidence, name: str) -> Sighting | None:
        path = self._places.get(name, (None, None))[1]
        if evidence.symbol and path:
            return _sight_symbol(_read_code(path, signature_of(path)), name, evidence)
        if not (start := path and self._start(evidence, path)):
            return None
        state = "fresh" if (name, start) == (evidence.path, evidence.start) else "moved"
        return Sighting(evidence, state, name, start, start + evidence.end - evidence.start)

    def _start(self, evidence: Evidence, path: Path) -> int | None:
        signature = signature_of(path)
        key = (path, signature, evidence.hash, evidence.start, evidence.end, noted(evidence, "copies"))
        if key not in self._starts:
            if len(self._starts) > _REMEMBERED:
                self._starts.clear()
            if (code := _read_code(path, signature)) and not evidence.hash:
                # Written by hand: all that can be checked is that the lines exist.
                self._starts[key] = evidence.start if evidence.end <= len(code.lines) else None
            else:
                self._starts[key] = code.find(evidence) if code else None
        return self._starts[key]

    def _elsewhere(self, evidence: Evidence) -> Sighting | None:
        """The one new file that holds the code. Among several, only the one with the old file's name counts."""
        names = self._renames.guesses(evidence.path, evidence.commit)
        self._look_up(set(names))
        found = [sighting for name in names if (sighting := self._within(evidence, name)) and not sighting.stale]
        if len(found) > 1 or 0 < noted(evidence, "bytes") < _TELLING_BYTES:
            same_name = [s for s in found if PurePosixPath(s.path).name == PurePosixPath(evidence.path).name]
            found = same_name or [s for s in found if s.start == evidence.start]
        return found[0] if len(found) == 1 else None


def _at_symbol(code: FileLines, path: str, evidence: Evidence) -> Evidence:
    """The evidence with its symbol's whole name, and today's lines."""
    try:
        name = code.outline(path).one(evidence.symbol, path)[0].name
    except InvalidInput as error:
        raise InvalidInput(f"evidence: {error}") from None
    evidence = replace(evidence, extra=evidence.extra | {"symbol": name})
    spans = code.definitions(path, evidence)
    spans = [span for span in spans if code.has_hash(*span, evidence.hash)][:1] or spans
    if len(spans) > 1:
        places = one_line(", ".join(f"{path}:{start}-{end}" for start, end in spans), 600)
        raise InvalidInput(f"evidence: {one_line(name, 80)} is defined in several places; cite one of {places}")
    return replace(evidence, start=spans[0][0], end=spans[0][1])


def _sight_symbol(code: FileLines | None, path: str, evidence: Evidence) -> Sighting:
    if not (spans := code.definitions(path, evidence) if code else []) or not code:
        return Sighting(evidence, "missing", path, evidence.start, evidence.end)
    if not evidence.hash:  # Written by hand: all that can be checked is that the symbol exists.
        return Sighting(evidence, "fresh" if path == evidence.path else "moved", path, *spans[0])
    if span := next((span for span in spans if code.has_hash(*span, evidence.hash)), None):
        return Sighting(
            evidence, "fresh" if (path, span[0]) == (evidence.path, evidence.start) else "moved", path, *span
        )
    return Sighting(evidence, "changed", path, *min(spans, key=lambda span: abs(span[0] - evidence.start)))


def successor(tree: WorkingTree, sighting: Sighting) -> Evidence:
    """The range that stands today where the cited code stood. Raises `InvalidInput` if none does, or none is known."""
    evidence = sighting.evidence
    if not sighting.stale or (evidence.symbol and sighting.state == "changed"):
        return sighting.today
    code = None if evidence.symbol or evidence.is_whole_file else tree.code(sighting.path)
    old, (start, end) = _compared(tree, sighting) if code else (None, (1, 0))
    if code and old is None and evidence.hash:
        if not (start := code.place_of(evidence) or 0):
            raise InvalidInput(
                f"git does not have the lines cited at {sighting.location}, and it is unclear which took their place; "
                "give the memory new `evidence` along with `confirm`"
            )
        end = start + evidence.end - evidence.start
    if start > end:
        raise InvalidInput(f"the code at {sighting.location} is gone; give the memory new `evidence` instead")
    return replace(sighting.today, start=start, end=end)


def fit_to_show(tree: WorkingTree, path: str, lines: Sequence[str]) -> list[str]:
    """All of a file's lines with their secrets masked, which a few lines alone may not give away.

    A file of credentials, or a link to one, has none to show.
    """
    from lorebook.text.file_rules import HEAD_BYTES, judge
    from lorebook.text.secrets import mask_secrets

    text, real = "".join(lines), Path(os.path.realpath(tree.root / path))
    names = {path, real.relative_to(tree.root).as_posix() if real.is_relative_to(tree.root) else path}
    if any(judge(name, text[:HEAD_BYTES].encode(), len(text)).reason == "secret" for name in names):
        return []
    return FileLines(mask_secrets(text, set())).lines


def what_changed(tree: WorkingTree, sighting: Sighting) -> str:
    """The cited lines against today's, as a short diff. Empty if git no longer has, or never had, the cited ones."""
    cited, (start, end) = _compared(tree, sighting)
    if cited is None or not (then := tree.committed(sighting.evidence)):
        return ""
    first = (then.find(sighting.evidence) or 1) - 1
    old = fit_to_show(tree, sighting.evidence.path, then.lines)[first : first + len(cited)]
    new = fit_to_show(tree, sighting.path, tree.lines(sighting.path) or [])[start - 1 : end]
    lines = [line.rstrip("\n") for line in list(unified_diff(old, new, n=1))[3:]]
    lines = ["…" if line.startswith("@@") else line for line in lines]
    return "\n".join(lines[:_DIFF_LINES] + ["…"] * (len(lines) > _DIFF_LINES))


def _compared(tree: WorkingTree, sighting: Sighting) -> tuple[list[str] | None, tuple[int, int]]:
    """The cited lines, and the first and last line of today's range, which may be empty."""
    evidence, lines = sighting.evidence, tree.lines(sighting.path) or []
    if not (then := tree.committed(evidence)) or not (start := then.find(evidence)):
        return None, (sighting.start, min(sighting.end, len(lines)))
    first, last = start - 1, start + evidence.end - evidence.start
    if evidence.symbol:
        return then.lines[first:last], (sighting.start, sighting.end) if sighting.state == "changed" else (1, 0)
    covered: list[int] = []
    for tag, a, a_end, b, b_end in SequenceMatcher(None, then.lines, lines).get_opcodes():
        if tag in ("equal", "replace") and a < last and first < a_end:
            # Lines of the block that lie outside the cited range are left out on both sides.
            low, high = b + max(0, first - a), b_end - max(0, a_end - last)
            covered += [low, high] if low < high else [b, b_end]
    return then.lines[first:last], (min(covered) + 1, max(covered)) if covered else (1, 0)
