"""Taking a record out of the files of a store: its copies, its history, and what other files quote of it."""

import glob
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lorebook import limits
from lorebook.board.ledger import HANDOVERS
from lorebook.errors import InvalidFile
from lorebook.model.record import Record, Stored, short_id
from lorebook.model.record_data import to_data
from lorebook.model.values import map_texts, texts_in
from lorebook.replacing import remove_file
from lorebook.store.changeset import Changeset
from lorebook.store.files import is_plain_path, read_text
from lorebook.store.history import Event, history_name
from lorebook.store.project import RECORD_FOLDERS, Origin
from lorebook.store.record_file import parse_record, render_record
from lorebook.text import dates

PURGED = "[purged]"
PROSE = ("title", "statement", "details", "criteria", "constraints", "metadata")
"""The fields of a record that hold text, as opposed to ids, paths and labels."""
_SHORTEST = 12  # Anything shorter turns up in unrelated text by chance.
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s+|(?<=[。！？])")
_WORD = re.compile(r"\w+")


class Quotes:
    """Each text that the record has or once had, and each of their sentences, in any letter case and spacing."""

    def __init__(self, copies: Iterable[Record], history: Iterable[Event]) -> None:
        versions = [(name, value) for copy in copies for name, value in to_data(copy).items()]
        versions += [(name, value) for e in history for name, change in e.changes.items() for value in change.values()]
        texts = {
            text
            for name, value in versions
            for text in texts_in(value)
            if name in PROSE and (name != "metadata" or " " in text)  # A lone word there is a path, a date or a label.
        }
        pieces = {_plain(piece).strip(".!?。！？…") for text in texts for piece in (text, *_SENTENCE_END.split(text))}
        # Filed under a word that any quotation has whole, so that a text is compared with only a few of them.
        self._by_word: dict[str, list[str]] = defaultdict(list)
        for piece in pieces:
            if len(piece) >= _SHORTEST and _WORD.search(piece):
                self._by_word[max(_WORD.findall(piece)[1:-1], key=len, default="")].append(piece)

    def found_in(self, text: str) -> list[str]:
        """Longest first."""
        plain = _plain(text)
        likely = (piece for word in {"", *_WORD.findall(plain)} for piece in self._by_word.get(word, ()))
        return sorted((piece for piece in likely if piece in plain), key=len, reverse=True)

    def redacted(self, text: str) -> str:
        for piece in self.found_in(text):
            pattern = r"\s+".join(map(re.escape, piece.split()))
            text = re.sub(pattern, PURGED, text, flags=re.IGNORECASE)
        return PURGED if self.found_in(text) else text  # A few letters lower their case in ways that `re` does not.


def _plain(text: str) -> str:
    return " ".join(text.lower().split())


class StoreFiles:
    """One store's files, read from disk: the index knows neither every copy nor every broken file."""

    def __init__(self, origin: Origin, record_id: str, known_name: str = "") -> None:
        """`known_name` is the record's file in its own store, which need not spell out the id."""
        self.origin, self._store, self._id = origin, origin.store, record_id
        self.history = self._store / history_name(record_id)
        self.copies: dict[Path, Record] = {}
        self.strays: list[Path] = []
        """Copies that cannot be read, and those that an editor or a merge left beside the record."""
        self._linking: dict[Path, Record] = {}
        id_line = re.compile(rf"\bid: *[\"']?{re.escape(self._id)}(?![\w-])")
        for path in (path for folder in RECORD_FOLDERS for path in self._files(folder)):
            named = bool(known_name) and self._name(path).startswith(known_name)
            if self._id not in (text := _loosely(path)) and not named:
                continue
            record = self._record(path)
            if record and record.id == self._id:
                self.copies[path] = record
            elif record and any(link.to == self._id for link in record.links):
                self._linking[path] = record
            elif not record and (named or (short_id(self._id) in path.name and id_line.search(text))):
                self.strays.append(path)

    @property
    def own(self) -> list[Path]:
        """Every file that is the record's alone."""
        has_history = self.history.is_file() and is_plain_path(self._store, self.history)
        return [*self.copies, *self.strays, *([self.history] if has_history else [])]

    def remove_own(self, change: Changeset) -> None:
        for path in self.own:
            try:
                change.write(self._store, self._name(path), None)
            except InvalidFile:
                remove_file(path)  # A changeset holds only text.

    def redact_histories(self, change: Changeset, quotes: Quotes) -> list[Path]:
        redacted = []
        for path in self._files("history"):
            if path == self.history:
                continue
            with suppress(InvalidFile):
                lines = read_text(path).split("\n")
                if (cleaned := [self._redacted_line(line, quotes) for line in lines]) != lines:
                    change.write(self._store, self._name(path), "\n".join(cleaned))
                    redacted.append(path)
        return redacted

    def redact_outcomes(self, change: Changeset, quotes: Quotes, task_ids: set[str]) -> list[Path]:
        """Finishing a task copies each decision into its outcome. No event is added: it would keep the old text."""
        if not task_ids:
            return []
        redacted = []
        for path in self._files("boards"):
            if any(key in _loosely(path) for key in task_ids) and (task := self._record(path)) and task.id in task_ids:
                metadata = {k: map_texts(v, quotes.redacted) if k == "outcome" else v for k, v in task.metadata.items()}
                if metadata != task.metadata:
                    text = render_record(replace(task, metadata=metadata), path, (read_text(path), task))
                    change.write(self._store, self._name(path), text)
                    redacted.append(path)
        return redacted

    def unlink_others(self, change: Changeset) -> list[Path]:
        for path, record in self._linking.items():
            stored = Stored(record, self.origin.name, self._store, path, dates.now())
            links = tuple(link for link in record.links if link.to != self._id)
            change.update(stored, replace(record, links=links), Event("unlink", "a linked record was purged"))
        return list(self._linking)

    def drop_cases(self, change: Changeset) -> list[Path]:
        """Take it out of the saved evaluation cases, with each question that only it answered."""
        labels, queries = "evals/qrels/test.tsv", "evals/queries.jsonl"
        rows = [line.split("\t") for line in (change.read(self._store, labels) or "").split("\n")]
        if (kept := [row for row in rows if row[1:2] != [self._id]]) == rows:
            return []
        gone = {json.dumps(row[0]) for row in rows} - {json.dumps(row[0]) for row in kept}
        questions = (change.read(self._store, queries) or "").split("\n")
        change.write(self._store, labels, "\n".join("\t".join(row) for row in kept))
        change.write(self._store, queries, "\n".join(q for q in questions if not any(key in q for key in gone)))
        return [self._store / labels, self._store / queries]

    def quoting(self, quotes: Quotes) -> list[Path]:
        return [path for path in self._files("") if quotes.found_in(_loosely(path))]

    def _redacted_line(self, line: str, quotes: Quotes) -> str:
        try:
            event = dict(json.loads(line))
        except (ValueError, TypeError, RecursionError):
            return quotes.redacted(line)

        def commentary(text: str) -> str:
            # An event about the record may quote a scrap of it, or paraphrase it. Ids and labels have no spaces.
            return PURGED if about_it and " " in text else quotes.redacted(text)

        short, cleaned = short_id(self._id), dict(event)
        about_it = f'"{self._id}"' in line or (short != self._id and short in line)
        cleaned |= {key: map_texts(event[key], commentary) for key in ("reason", "message", "data") if key in event}
        if isinstance(changes := event.get("changes"), dict):
            cleaned["changes"] = {k: map_texts(v, quotes.redacted) if k in PROSE else v for k, v in changes.items()}
        return line if cleaned == event else json.dumps(cleaned, ensure_ascii=False)

    def _record(self, path: Path) -> Record | None:
        if path.suffix.lower() == ".md" and not path.name.startswith("."):
            with suppress(InvalidFile):
                return parse_record(read_text(path, limits.RECORD_BYTES), self._store, path)
        return None

    def _files(self, folder: str) -> Iterator[Path]:
        if is_plain_path(self._store, top := self._store / folder):
            for parent, children, names in os.walk(top):
                children[:] = [child for child in children if child.lower() != ".git"]
                paths = (Path(parent, name) for name in sorted(names))
                yield from (path for path in paths if not path.is_symlink() and path.is_file())

    def _name(self, path: Path) -> str:
        return path.relative_to(self._store).as_posix()


def erase_notes(change: Changeset, state: Path, record_id: str, quotes: Quotes, task_ids: set[str]) -> None:
    """The clone's notes of claims and completions: drop the record's own, and redact those that may quote it."""
    for key in {*task_ids, record_id, *(path.name for path in state.glob(f"{HANDOVERS}/[!.]*"))}:
        for path in state.glob(f"*/{glob.escape(key)}"):
            name, text = f"{path.parent.name}/{key}", None
            with suppress(ValueError):
                if key != record_id:
                    text = json.dumps(map_texts(json.loads(read_text(path)), quotes.redacted))
            change.write(state, name, text)


def _loosely(path: Path) -> str:
    """A file's text for searching, whatever its encoding. Its NULs go, so that UTF-16 reads as ASCII does."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(limits.DOCUMENT_BYTES).replace(b"\0", b"").decode(errors="replace")
    return ""
