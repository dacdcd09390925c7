"""A changeset: records, their history and other files, written together or not at all, and without credentials."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lorebook import limits
from lorebook.errors import EditConflict, InvalidFile, InvalidInput, StoreError
from lorebook.model.record import FORMAT, Record, Stored
from lorebook.model.record_data import from_data, to_data
from lorebook.store.files import read_if_there
from lorebook.store.history import Event, changes_between, history_name
from lorebook.store.journal import FileChange, check_inside, wait_for_save
from lorebook.store.merge import merge_records
from lorebook.store.project import CONFIG, Origin, Project
from lorebook.store.record_file import file_name, parse_record, render_record, slug_of
from lorebook.text.dates import now
from lorebook.text.markdown import split_front_matter
from lorebook.text.secrets import mask_secrets

_NEW_STORE = {
    CONFIG: f"format: {FORMAT}\n",
    ".gitattributes": "history/*.jsonl merge=union\n",
    ".gitignore": ".staging-*/\n.state/\n",
}
_TIMES = ("created", "event_at", "expires", "verified_at")


class Changeset:
    """Collects changes under the store's lock. `View.change` makes one and commits it."""

    def __init__(
        self,
        project: Project,
        lock_user_store: Callable[[], None] = lambda: None,
        masked: set[str] | None = None,
        author: str = "",
    ) -> None:
        self._author = author
        self._project, self._lock_user_store = project, lock_user_store
        self._files: dict[Path, FileChange] = {}
        self._added: dict[Path, FileChange] = {}
        self._records: dict[str, Stored] = {}
        self.masked = set() if masked is None else masked
        """The kinds of credential that were masked."""
        self.dry_run = False
        self.notices: list[str] = []
        self.before_commit: list[Callable[[], None]] = []
        """Last steps, any of which can raise and so stop the commit."""

    @property
    def warnings(self) -> list[str]:
        """What the caller must be told."""
        masked = [f"Masked before storing: {', '.join(sorted(self.masked))}."] if self.masked else []
        return masked + self.notices

    @property
    def files(self) -> list[FileChange]:
        return [change for change in self._files.values() if change.base != change.text] + [*self._added.values()]

    @property
    def records(self) -> list[Stored]:
        return list(self._records.values())

    def cleaned(self, record: Record) -> Record:
        """The record as it would be stored: checked, normalised and with credentials masked."""
        data = to_data(checked := from_data(to_data(record)))
        if len(json.dumps(data, ensure_ascii=False).encode()) > limits.RECORD_BYTES:
            raise _too_large()
        # A link's kind is no label for its target, although it may read like one: `rotates_key`.
        links = [dict(mask_secrets(list(link.items()), self.masked)) for link in data.get("links", [])]
        said = {name: value for name, value in data.items() if name not in (*_TIMES, "links")}
        masked = data | mask_secrets(said, self.masked) | ({"links": links} if links else {})
        return checked if masked == data else from_data(masked)

    def add(self, record: Record, history: Iterable[Event] | None = None, *, user: bool = False) -> Stored:
        """Store a new record, in the user store if asked. Its history starts with a `create` event by default."""
        if user and not self._project.reads_user_store:
            raise InvalidInput("the user store is not in use here")
        origin = Origin("user", self._project.folders.home) if user else self._project.origin
        events = [Event("create")] if history is None else list(history)
        record = self.cleaned(replace(record, created=record.created or (events[0].at if events else now())))
        name = file_name(record)
        if self.read(origin.store, name) is not None:
            name = name.replace(f"{record.short_id}.md", f"{record.id}.md")
            if self.read(origin.store, name) is not None:
                raise StoreError(f"{origin.store / name} already exists, and is not overwritten")
        self.create_store(origin.store)
        stored = Stored(record, origin.name, origin.store, origin.store / name, record.created or now())
        return self._put(stored, render_record(record, stored.path), events)

    def update(self, stored: Stored, record: Record, event: Event) -> Stored:
        """Change a record where it lives, and note what changed. Edits made since it was read are kept."""
        name = stored.path.relative_to(stored.store).as_posix()
        if not stored.path.exists() and (moved := self._project.private_store / name).exists():
            stored = replace(stored, origin="project", store=self._project.private_store, path=moved)
        if stored.path not in self._files:
            wait_for_save(stored.path)
        if (text := self.read(stored.store, name)) is None:
            raise EditConflict(f"{stored.path} was removed meanwhile; nothing was changed")
        current = parse_record(text, stored.store, stored.path)
        # The index dates a record that has no `created` by its file's time.
        dated = replace(current, created=current.created or stored.record.created)
        merged, clashes = merge_records(stored.record, record, dated)
        if clashes:
            raise EditConflict(f"{', '.join(clashes)} of {stored.path} changed meanwhile; read it, and try again")
        record = self.cleaned(merged)
        if changes := changes_between(dated, record):
            text = render_record(record, stored.path, (text, current))
        text = masked_comments(text, self.masked)
        stored = self._put(replace(stored, record=record), text, [replace(event, changes=changes)])
        return self.mask_traces(stored, current.title) if self.masked else stored

    def mask_traces(self, stored: Stored, old_title: str) -> Stored:
        """Mask the credentials in a record's history, and rename its file if that was named after one."""
        store, name = stored.store, history_name(stored.record.id)
        history = ""
        with suppress(InvalidFile):  # A damaged history stops no update, and `doctor` goes on naming it.
            if history := self.read(store, name) or "":
                self.write(store, name, masked_history(history, self.masked))
        if name_holds_secret(stored.path.name, old_title, history):
            path = stored.path.with_name(Path(file_name(stored.record)).name)
            old, new = (each.relative_to(store).as_posix() for each in (stored.path, path))
            if self.read(store, new) is None:
                self.write(store, new, self.read(store, old))
                self.write(store, old, None)
                stored = self._records[stored.record.id] = replace(stored, path=path)
        return stored

    def log(self, stored: Stored, event: Event) -> Stored:
        """Add to a record's history without changing the record."""
        return self.update(stored, stored.record, event)

    def create_store(self, store: Path) -> None:
        if store / CONFIG not in self._files:
            for name, text in _NEW_STORE.items():
                if not (store / name).is_symlink() and self.read(store, name) is None:
                    self.write(store, name, text)

    def read(self, root: Path, name: str) -> str | None:
        """A file of a store or of the clone's state folder, as this changeset would leave it."""
        if (path := root / name) not in self._files:
            self._enter(root, path)
            text = read_if_there(path)
            added = self._added.pop(path, None)
            self._files[path] = FileChange(root, name, text, _with_lines(text, added.text or "") if added else text)
        return self._files[path].text

    def write(self, root: Path, name: str, text: str | None) -> None:
        """Set such a file's text, or remove the file."""
        if (path := root / name) not in self._files:
            self.read(root, name)
        self._files[path] = FileChange(root, name, self._files[path].base, text)

    def _append(self, root: Path, name: str, lines: str) -> None:
        """Add lines to a file without reading it, so that the cost does not grow with its length."""
        if (path := root / name) in self._files or not path.is_file():
            self.write(root, name, _with_lines(self.read(root, name), lines))
            return
        self._enter(root, path)
        added = self._added.get(path) or FileChange(root, name, None, "", path.stat().st_size)
        self._added[path] = replace(added, text=f"{added.text}{lines}")

    def _enter(self, root: Path, path: Path) -> None:
        check_inside(root, path)
        if root == self._project.folders.home:
            self._lock_user_store()  # Every project writes there.

    def _put(self, stored: Stored, text: str, events: list[Event]) -> Stored:
        if len(text.encode()) > limits.RECORD_BYTES:
            raise _too_large()
        self.write(stored.store, stored.path.relative_to(stored.store).as_posix(), text)
        if events:
            lines = "".join(f"{self._line(event)}\n" for event in events)
            self._append(stored.store, history_name(stored.record.id), lines)
            stored = replace(stored, updated=max(event.at for event in events))
        self._records[stored.record.id] = stored
        return stored

    def _line(self, event: Event) -> str:
        if len(event.reason) + len(event.message) + len(event.agent) > limits.RECORD_BYTES:
            raise _too_large()
        if self._author:
            event = replace(event, data=event.data | {"author": self._author})
        data = Event.from_data(event.to_data()).to_data()
        return json.dumps({"at": data.pop("at")} | mask_secrets(data, self.masked), ensure_ascii=False)


def _with_lines(text: str | None, lines: str) -> str:
    return f"{text}\n{lines}" if text and not text.endswith("\n") else f"{text or ''}{lines}"


def _too_large() -> InvalidInput:
    return InvalidInput(f"a record is limited to {limits.RECORD_BYTES:,} bytes; index long text as a source instead")


def masked_comments(text: str, found: set[str]) -> str:
    """A record file's text with credentials masked in the comments of its front matter, which no field holds."""
    if not (header := split_front_matter(text)[0]) or "#" not in header:
        return text
    return text.replace(header, re.sub(r"(?<!\S)#.*", lambda comment: mask_secrets(comment[0], found), header), 1)


def masked_history(text: str, found: set[str]) -> str:
    """A history's text with credentials masked. Lines that hold none stay as they are, for git to merge."""
    return "\n".join(_masked_line(line, found) for line in text.split("\n"))


def name_holds_secret(name: str, title: str, history: str) -> bool:
    """Whether a record's file was named after a title, its present one or an earlier one, that held a credential."""
    titles = [title]
    for line in history.split("\n"):
        with suppress(ValueError, RecursionError, LookupError, TypeError):
            titles.append(str(json.loads(line)["changes"]["title"]["from"]))
    slugs = ((slug_of(title), slug_of(mask_secrets(title, set()))) for title in titles)
    return any(plain in name and masked not in name for plain, masked in slugs if plain != masked)


def _masked_line(line: str, found: set[str]) -> str:
    try:
        event: Any = json.loads(line)
        masked = mask_secrets(event, found)
    except (ValueError, RecursionError):
        return str(mask_secrets(line, found))
    return line if masked == event else json.dumps(masked, ensure_ascii=False)
