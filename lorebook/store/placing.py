"""One staged file put in place for good, without losing an edit that a person makes at the same moment."""

import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from lorebook.errors import InvalidFile
from lorebook.replacing import SAVE_SECONDS, Patience, remove_file, replace_file
from lorebook.store.files import age, read_if_there
from lorebook.store.merge import merged_text

_MANY_FILES = 20
_QUIET_SECONDS = 0.05
"""How long a file that looks whole must have been left alone."""


@dataclass(frozen=True)
class FileChange:
    root: Path
    """A store, or the clone's state folder."""
    name: str
    base: str | None
    """The text that was read; None where there was no file, or it was not read."""
    text: str | None
    """None removes the file."""
    after: int | None = None
    """Set where `text` is lines to add: the size in bytes that the file had before."""

    @property
    def path(self) -> Path:
        return self.root / self.name

    def reversed(self) -> "FileChange":
        """The change that takes this one back, once it is in place."""
        if self.after is None:
            return FileChange(self.root, self.name, self.text, self.base)
        text = read_if_there(self.path)
        return FileChange(self.root, self.name, text, (text or "").removesuffix(self.text or "") or None)


def put_in_place(change: FileChange, staged: Path) -> Path | None:
    """If the two versions cannot be merged, one of them is kept beside the file. Returns where."""
    if change.text is None:
        remove_file(change.path)
        return None
    change.path.parent.mkdir(parents=True, exist_ok=True)
    if change.after is not None:
        _append(change.path, change.text, change.after)
        return None
    names = (Path(f"{change.path}{f'.{number}' if number > 1 else ''}.unmerged") for number in count(1))
    aside = next(name for name in names if not os.path.lexists(name))
    base, text, rescued, patience = change.base, change.text, False, Patience()
    while True:
        try:
            if (current := read_if_there(change.path)) is not None and current != base:
                wait_for_save(change.path)
                current = read_if_there(change.path) or ""
                base, text = current, merged_text(change.root, change.path, base, text, current)
            elif (last_moment := _rename_over(staged, change.path, base)) and last_moment != base:
                rescued = True
                write_new(aside, last_moment)  # It is nowhere else now.
                base, text = text, merged_text(change.root, change.path, base, text, last_moment)
            else:
                if rescued:
                    remove_file(aside)
                return None
            sync(staged := write_new(staged.with_suffix(".merged"), text))
        except InvalidFile:
            if not staged.exists():
                return aside
            if not patience.wait():  # Until then, an editor may be halfway through saving.
                aside = next(names) if rescued else aside
                replace_file(staged, aside)
                return aside


def wait_for_save(path: Path) -> None:
    """Return once no editor seems to be writing the file. One that stops short of a line's end gets longer."""
    patience = Patience()
    while _may_be_half_saved(path) and patience.wait():
        pass


def _may_be_half_saved(path: Path) -> bool:
    if (seconds := age(path)) >= SAVE_SECONDS:
        return False
    with suppress(OSError):
        return seconds < _QUIET_SECONDS or not path.read_bytes().endswith(b"\n")
    return True


def _rename_over(staged: Path, path: Path, expected: str | None) -> str | None:
    """Returns the replaced file's last text. On Windows an open file cannot be replaced, so there is none to see."""
    if os.name == "nt" or not path.exists():
        replace_file(staged, path)
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as replaced:
        replace_file(staged, path)
        text, patience = replaced.read(), Patience()
        # An editor that opened the file just before the rename is still writing to the replaced one.
        while text != expected and patience.wait():
            replaced.seek(0)
            earlier, text = text, replaced.read()
            if text == earlier and text.endswith("\n"):
                break
        return text


def _append(path: Path, text: str, after: int) -> None:
    """Add lines in place. Repeating it after a kill adds only what is missing."""
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        start = min(after, size)
        file.seek(max(start - 2, 0))
        ending, added = file.read(min(start, 2)), file.read()
        lines = text.replace("\n", "\r\n" if ending == b"\r\n" else "\n").encode()
        if ending and not ending.endswith(b"\n"):
            lines = b"\n" + lines
        # If git or a person has added something else since, the lines go after that.
        missing = lines[len(added) :] if lines.startswith(added) or added.startswith(lines) else b"\n" + lines
        try:
            while missing:
                missing = missing[file.write(missing) :]
            os.fsync(file.fileno())
            os.utime(path.parent)  # Indexes look at the files only when their folder has changed.
        except OSError:
            file.truncate(size)
            raise


def write_new(path: Path, text: str, newline: str = "\n") -> Path:
    remove_file(path)  # Never write through a link.
    path.write_text(text, "utf-8", newline=newline)
    return path


def sync_all(paths: list[Path]) -> None:
    if len(paths) < _MANY_FILES:
        for path in paths:
            sync(path)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(32) as pool:  # The file system serves syncs that wait together with one flush.
        list(pool.map(sync, paths))


def sync(path: Path) -> None:
    is_folder = path.is_dir()
    if is_folder and os.name == "nt":
        return  # Windows cannot open a folder.
    descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
