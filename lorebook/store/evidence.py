"""Evidence checked against the working tree: lines that moved are followed, lines that changed are stale."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath

from lorebook.errors import InvalidInput, LorebookError, StoreError
from lorebook.model.record import Evidence, Record
from lorebook.store.access import open_paths, relative_name
from lorebook.store.code_lines import Code, noted, read_code
from lorebook.store.files import short_digest, signature_of
from lorebook.store.git import COMMIT, Checkout, head_commit, run_git
from lorebook.store.project import Project
from lorebook.store.renames import Renames
from lorebook.text.dates import now
from lorebook.text.display import one_line

_TELLING_BYTES = 16  # Shorter code, found in a file of another name, is a coincidence.
_REMEMBERED = 50_000
_TROUBLES = {"changed": "has changed", "missing": "is gone", "forbidden": "is ignored or outside the project"}
STALE_STATES = tuple(_TROUBLES)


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

    @property
    def stale(self) -> bool:
        return self.state in _TROUBLES

    @property
    def trouble(self) -> str:
        """Why it is stale, as a phrase that starts with its location."""
        if self.in_absent_submodule:
            return f"{self.location} is in a submodule that is not checked out"
        return f"{self.location} {_TROUBLES[self.state]}"

    @property
    def location(self) -> str:
        return f"{self.path}:{self.start}" + (f"-{self.end}" if self.end != self.start else "")

    @property
    def today(self) -> Evidence:
        return replace(self.evidence, path=self.path, start=self.start, end=self.end)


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
        self._renames = Renames(project)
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
            if evidence.end > len(code.lines):
                raise InvalidInput(f"evidence: {name} ends at line {len(code.lines)}, before line {evidence.end}")
            digest, aids = code.fingerprint(evidence.start, evidence.end)
            extra = {key: value for key, value in evidence.extra.items() if key != "copies"} | aids
            captured.append(replace(evidence, path=name, hash=digest, captured=now(), extra=extra))
        commit = head_commit(self._project.root) if captured and self._project.checkout else ""
        return tuple(replace(evidence, commit=commit) for evidence in captured)

    def check(self, evidence: Iterable[Evidence]) -> list[Sighting]:
        """Pass all that is to be checked at once: git is then asked about their files in one go."""
        if not (evidence := list(evidence)):
            return []
        with self._lock:
            if self._stamp != (stamp := self.listing_stamp()):
                self._stamp, self._places = stamp, {}
            self._look_up({item.path for item in evidence})
            return [self._sight(item) for item in evidence]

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

    def code(self, name: str) -> Code | None:
        """None if the file may not or cannot be read."""
        path = self._place(name)
        return read_code(path, signature_of(path)) if path else None

    def lines(self, name: str) -> list[str] | None:
        """A file's lines as evidence counts them, with their ends."""
        return code.lines if (code := self.code(name)) else None

    def committed(self, evidence: Evidence) -> Code | None:
        """The evidence's file as it is in the evidence's commit."""
        if not (self._project.checkout and COMMIT.fullmatch(evidence.commit) and self._place(evidence.path)):
            return None
        return Code(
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
            if (code := read_code(path, signature)) and not evidence.hash:
                # Written by hand: all that can be checked is that the lines exist.
                self._starts[key] = evidence.start if evidence.end <= len(code.lines) else None
            else:
                self._starts[key] = code.find(evidence) if code else None
        return self._starts[key]

    def _elsewhere(self, evidence: Evidence) -> Sighting | None:
        """The one new file that holds the code. Among several, only the one with the old file's name counts."""
        names = self._renames.guesses(evidence.path, evidence.commit)
        self._look_up(set(names))
        found = [sighting for name in names if (sighting := self._within(evidence, name))]
        if len(found) > 1 or 0 < noted(evidence, "bytes") < _TELLING_BYTES:
            same_name = [s for s in found if PurePosixPath(s.path).name == PurePosixPath(evidence.path).name]
            found = same_name or [s for s in found if s.start == evidence.start]
        return found[0] if len(found) == 1 else None
