"""One staged file put in place for good, without losing an edit that a person makes at the same moment."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from lorebook.errors import InvalidFile
from lorebook.store.files import read_if_there
from lorebook.store.merge import merged_text

_MANY_FILES = 20
_TRIES, _PAUSE = 10, 0.01


@dataclass(frozen=True)
class FileChange:
    root: Path
    """A store, or the clone's state folder."""
    name: str
    base: str | None
    """The text that was read; None where there was no file."""
    text: str | None
    """None removes the file."""

    @property
    def path(self) -> Path:
        return self.root / self.name


def put_in_place(change: FileChange, staged: Path) -> Path | None:
    """If the two versions cannot be merged, one of them is kept beside the file. Returns where."""
    if change.text is None:
        change.path.unlink(missing_ok=True)
        return None
    change.path.parent.mkdir(parents=True, exist_ok=True)
    aside = Path(f"{change.path}.unmerged")
    base, text, failures, rescued = change.base, change.text, 0, False
    while failures < _TRIES:
        try:
            if (current := read_if_there(change.path)) is not None and current != base:
                base, text = current, merged_text(change.root, change.path, base, text, current)
            elif (last_moment := _rename_over(staged, change.path)) and last_moment != base:
                rescued = True
                write_new(aside, last_moment)  # It is nowhere else now.
                base, text = text, merged_text(change.root, change.path, base, text, last_moment)
            else:
                if rescued:
                    aside.unlink()
                return None
            sync(staged := write_new(staged.with_suffix(".merged"), text))
        except InvalidFile:
            if not staged.exists():
                return aside
            failures += 1
            time.sleep(_PAUSE)  # An editor may be halfway through saving.
    return staged.replace(aside)


def _rename_over(staged: Path, path: Path) -> str | None:
    """Returns the replaced file's last text. On Windows an open file cannot be replaced, so there is none to see."""
    if os.name == "nt" or not path.exists():
        staged.replace(path)
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as replaced:
        staged.replace(path)
        return replaced.read()


def write_new(path: Path, text: str, newline: str = "\n") -> Path:
    path.unlink(missing_ok=True)  # Never write through a link.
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
