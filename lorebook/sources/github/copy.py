"""The masked copy of one repository's threads. It lies in the clone's git folder, which all worktrees share."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from lorebook.errors import InvalidFile, NotFound, StoreError
from lorebook.model.entry import Entry
from lorebook.model.values import as_declared
from lorebook.sources.github.thread import Thread
from lorebook.store.files import read_if_there, replace_text
from lorebook.store.project import Project

_FORMAT = 1
_THREADS_A_FILE = 100


@dataclass
class Bookmark:
    """Where the copy is from, and how far fetching has come."""

    api: str = ""
    is_own: bool = True
    """Whether it is this project's repository, whose paths and numbers mean something here."""
    since: dict[str, str] = field(default_factory=dict)
    """For each list, the time up to which it was read."""
    pulls_next: str = ""
    pulls_top: str = ""
    """The list of pull requests is read backwards: the page to go on with, and the time at which it started."""


class Copy:
    """A file for each hundred threads, so that a search has few to check. Whoever changes one holds the lock."""

    def __init__(self, project: Project, repository: str) -> None:
        self._project, self.repository = project, repository
        self.folder = project.state / "github" / repository.replace("/", "+")
        self._changing: dict[str, dict[int, Thread]] = {}

    @classmethod
    def all_of(cls, project: Project) -> list["Copy"]:
        """Also those that the settings no longer name."""
        folders = sorted((project.state / "github").glob("*+*")) if project.checkout else []
        return [cls(project, folder.name.replace("+", "/")) for folder in folders if folder.is_dir()]

    def parts(self) -> list[str]:
        return sorted((path.stem for path in self.folder.glob("*.json") if path.stem.isdecimal()), key=int)

    def file(self, part: str) -> Path:
        return self.folder / f"{part}.json"

    def threads(self, part: str) -> dict[int, Thread]:
        with self._reading(path := self.file(part)):
            data = json.loads(read_if_there(path) or "{}")
            if data.get("format", _FORMAT) != _FORMAT:
                raise InvalidFile(path, "a later version fetched this; upgrade Lorebook")
            return {int(number): as_declared(Thread, fields) for number, fields in data.get("threads", {}).items()}

    def bookmark(self) -> Bookmark:
        with self._reading(path := self.file("bookmark")):
            return as_declared(Bookmark, json.loads(read_if_there(path) or "{}"))

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
            again = f"run `lorebook sources remove github:{self.repository}`, and fetch it again"
            raise InvalidFile(path, f"the copy is damaged; {again}") from None

    def entries(self, part: str) -> list[Entry]:
        project = self._project
        steps = project.root.relative_to(project.checkout.root).parts if project.checkout else ()
        folder = "".join(f"{step}/" for step in steps) if self.bookmark().is_own else None
        with self._reading(self.file(part)):
            threads = sorted(self.threads(part).items())
            return [e for number, thread in threads for e in thread.entries(f"{self.repository}#{number}", folder)]

    def passages(self) -> Iterator[str]:
        """Every text that is embedded for it."""
        for part in self.parts():
            with suppress(InvalidFile):
                yield from (text for entry in self.entries(part) for text in entry.passages())

    # Changing it

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{self.folder}.lock", timeout=5):
                yield
        except Timeout:
            raise StoreError(f"another process is fetching {self.repository}; try again when it has ended") from None
        except OSError as error:
            raise StoreError(f"{self.folder} cannot be written ({error.strerror})") from error

    def thread(self, number: int) -> Thread:
        """To change, and then `save`. What is done to a purged thread is lost."""
        if (part := str(number // _THREADS_A_FILE)) not in self._changing:
            self._changing[part] = self.threads(part)
        thread = self._changing[part].setdefault(number, Thread())
        return Thread(purged=True) if thread.purged else thread

    def save(self, bookmark: Bookmark | None = None) -> None:
        """The bookmark goes last, so that it never runs ahead of the threads."""
        changed, self._changing = self._changing, {}
        for part, threads in changed.items():
            self._write(part, {"format": _FORMAT, "threads": threads})
        if bookmark:
            self._write("bookmark", bookmark)

    def _write(self, part: str, data: object) -> None:
        if read_if_there(self.file(part)) != (text := json.dumps(data, default=vars)):
            replace_text(self.file(part), text)

    def redact(self, redacted: Callable[[str], str]) -> list[str]:
        """Pass every text through a function. Returns the keys of the threads that changed."""
        changed = []
        with self.locked():
            for part in self.parts():
                try:
                    self._changing[part] = self.threads(part)
                except InvalidFile:
                    continue  # Every search names a damaged file, and says how to be rid of it.
                for number, thread in self._changing[part].items():
                    before = repr(thread)
                    thread.title, thread.body = redacted(thread.title), redacted(thread.body)
                    for remark in thread.remarks.values():
                        remark.text = redacted(remark.text)
                    changed += [f"{self.repository}#{number}"] * (repr(thread) != before)
                self.save()
        return changed

    def erase(self, number: int) -> None:
        """Leave only a note that the thread is not to be kept again."""
        with self.locked():
            if number not in self.threads(str(number // _THREADS_A_FILE)):
                raise NotFound(f"{self.repository}#{number} was never fetched; `search` shows ids")
            vars(self.thread(number)).update(vars(Thread(purged=True)))
            self.save()

    def erase_all(self) -> None:
        with self.locked(), suppress(FileNotFoundError):
            shutil.rmtree(self.folder)
