"""Edits to files that belong to the user: planned first, then written, and reversible to the byte."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lorebook import limits
from lorebook.admin.jsonc import BadConfig, newline_of
from lorebook.errors import InvalidFile, StoreError
from lorebook.replacing import remove_file
from lorebook.store.files import is_plain_path, read_if_there, read_text, replace_text, short_digest
from lorebook.store.project import Project
from lorebook.text.wording import shared_start

_BOM = "\ufeff"
_OWN_FILE = "Written by `lorebook init`."


class LeavesProject(InvalidFile):
    """A cloned repository's link could point at any file of the user's."""


@dataclass(frozen=True)
class Part:
    """Something that `init` puts in one file. Both functions take the file's text, which is empty for no file."""

    path: Path
    what: str
    add: Callable[[str], str]
    remove: Callable[[str], str]
    """Gives an empty text where nothing but the part was in the file."""


@dataclass(frozen=True)
class Edit:
    part: Part
    before: str | None
    after: str | None
    """None is no file."""

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "unchanged"
        if self.before is None:
            return "created"
        return "removed" if self.after is None else "updated"


def shipped_text(name: str) -> str:
    return (Path(__file__).parent / "texts" / name).read_text("utf-8")


def own_file_part(path: Path, what: str, source: str) -> Part:
    """A copy of a shipped text. It is Lorebook's to rewrite and remove while it has the line that says so."""

    def add(text: str) -> str:
        return shipped_text(source).replace("\n", newline_of(text)) if _OWN_FILE in text or not text.strip() else text

    return Part(path, what, add, lambda text: "" if _OWN_FILE in text else text)


def one_per_file(parts: Iterable[Part]) -> list[Part]:
    """Join the parts that share a file, since each edit is planned from the file as it is now."""
    files: dict[Path, Part] = {}
    for part in parts:
        files[part.path] = _joined(files[part.path], part) if part.path in files else part
    return list(files.values())


def _joined(first: Part, second: Part) -> Part:
    return Part(
        first.path,
        first.what if second.what in first.what else f"{first.what}, {second.what}",
        lambda text: second.add(first.add(text)),
        lambda text: first.remove(second.remove(text)),
    )


def real_path(project: Project, name: str) -> Path:
    """Where a file of the project really is. Links are followed, but never out of it."""
    path = Path(os.path.realpath(project.root / name))
    if not is_plain_path(project.root, path):
        raise LeavesProject(name, "is reached through a link that leaves the project, so Lorebook does not touch it")
    return path


def read_exactly(path: Path) -> str | None:
    """The text with its BOM and line ends."""
    if not path.exists():
        return None
    read_text(path, limits.DOCUMENT_BYTES)  # Says why, if it is too large, unreadable or not UTF-8.
    return path.read_bytes().decode()


def read_body(path: Path) -> str:
    return (read_exactly(path) or "").removeprefix(_BOM)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Give a fault in a config its file."""
    try:
        yield
    except BadConfig as error:
        raise InvalidFile(path, str(error), error.line) from None


def plan_adding(part: Part) -> Edit:
    before = read_exactly(part.path)
    return Edit(part, before, _applied(part.path, part.add, before))


def plan_removing(project: Project, part: Part) -> Edit:
    before = read_exactly(part.path)
    after = _applied(part.path, part.remove, before)
    receipt = _receipts(project).get(str(part.path))
    if after != before and receipt and receipt["digest"] == short_digest(after or ""):
        after = (after or "")[: receipt["from"]] + receipt["text"] + (after or "")[receipt["to"] :]
    return Edit(part, before, after)


def is_installed(part: Part) -> bool:
    text = read_exactly(part.path)
    return _applied(part.path, part.remove, text) != text


def write_edits(project: Project, edits: Iterable[Edit]) -> None:
    """Write all of them, or put back those already written."""
    done: list[Edit] = []
    try:
        for edit in edits:
            if edit.before != edit.after:
                _write(project, edit.part.path, edit.after)
                done.append(edit)
    except OSError as error:
        for written in done:
            with suppress(OSError):
                _write(project, written.part.path, written.before)
        raise StoreError(f"cannot write {edit.part.path} ({error.strerror}); nothing was changed") from error


def keep_receipts(project: Project, edits: Iterable[Edit]) -> None:
    """Note where taking a part out would not give back the file as it was, as when it held only `{}`.

    Only the difference is noted, since a client's config may hold credentials.
    """
    old = _receipts(project)
    new = dict(old)
    for edit in edits:
        part, before = edit.part, edit.before
        if before == edit.after or _applied(part.path, part.remove, before) != before:
            continue  # The part was there already.
        if str(part.path) in old and "lorebook" in (before or ""):
            continue  # Another part came first, and its receipt tells how the file began.
        new.pop(str(part.path), None)
        if before is not None and (undone := _applied(part.path, part.remove, edit.after)) != before:
            new[str(part.path)] = _difference(undone or "", before)
    if new != old and is_plain_path(project.state.parent, project.state):
        with suppress(OSError):  # Undoing works without, and only tidies more.
            replace_text(project.state / "init.json", json.dumps(new))


def _difference(text: str, wanted: str) -> dict[str, Any]:
    start = shared_start(text, wanted)
    tail = shared_start(text[start:][::-1], wanted[start:][::-1])
    lost = wanted[start : len(wanted) - tail]
    return {"digest": short_digest(text), "from": start, "to": len(text) - tail, "text": lost}


def _receipts(project: Project) -> dict[str, Any]:
    with suppress(InvalidFile, ValueError):
        return dict(json.loads(read_if_there(project.state / "init.json") or "{}"))
    return {}


def _applied(path: Path, change: Callable[[str], str], text: str | None) -> str | None:
    body = (text or "").removeprefix(_BOM)
    with naming(path):
        changed = change(body)
    if changed == body:
        return text
    if not changed:
        return None
    return _BOM + changed if text and text.startswith(_BOM) else changed


def _write(project: Project, path: Path, text: str | None) -> None:
    if text is None:
        remove_file(path)
        with suppress(OSError):
            for folder in path.parents:
                if folder == project.root or not is_plain_path(project.root, folder):
                    break
                folder.rmdir()
        return
    replace_text(path, text)


@dataclass(frozen=True)
class MarkedBlock:
    """Lines between two markers."""

    path: Path
    start: str
    end: str
    body: str

    def part(self, what: str) -> Part:
        return Part(self.path, what, self.add, self.remove)

    def add(self, text: str) -> str:
        """Bring the block up to date where it is, or else put it at the end."""
        newline = newline_of(text)
        block = f"{self.start}\n{self.body.strip()}\n{self.end}".replace("\n", newline)
        if span := self._span(text):
            return text[: span[0]] + block + text[span[1] :]
        if not text:
            return block + newline
        gap = newline if text.endswith("\n") else 2 * newline
        return text + gap + block + newline

    def remove(self, text: str) -> str:
        if (span := self._span(text)) is None:
            return text
        above = re.sub(r"(?<=\n)\r?\n\Z", "", text[: span[0]])
        return above + re.sub(r"\A[ \t]*\r?\n", "", text[span[1] :])

    def _span(self, text: str) -> tuple[int, int] | None:
        starts, ends = (
            list(re.finditer(rf"^{re.escape(marker)}(?=[ \t]*\r?$)", text, re.MULTILINE))
            for marker in (self.start, self.end)
        )
        if not starts and not ends:
            return None
        if len(starts) != 1 or len(ends) != 1 or ends[0].start() < starts[0].start():
            line = text.count("\n", 0, (starts or ends)[-1].start()) + 1
            cause = f"needs one `{self.start}` line and one `{self.end}` line after it; mend or remove the block"
            raise InvalidFile(self.path, cause, line)
        return starts[0].start(), ends[0].end()
