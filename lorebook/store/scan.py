"""The record files of a store, with their signatures. Every command starts with this, so it is kept lean."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from lorebook.store.files import signature, signature_of
from lorebook.store.project import RECORD_FOLDERS

RECORD_ENDINGS = (".md", ".markdown", ".md.txt")  # The last is how Notepad saves a new file.


class Folder(NamedTuple):
    path: Path
    signature: int
    """Changes when a file is added, removed or renamed."""
    files: dict[str, int]


def record_folders(store: Path) -> Iterator[Folder]:
    """Hidden names are passed over, and no link to a folder is followed."""
    waiting = [store / name for name in RECORD_FOLDERS if not (store / name).is_symlink()]
    while waiting:
        path = waiting.pop()
        folder = Folder(path, signature_of(path) or 0, {})
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError), _listed(path) as items:
            for item in items:
                if (name := item.name)[0] == ".":
                    continue
                if item.is_dir(follow_symlinks=False):
                    waiting.append(path / name)
                elif name[-3:] == ".md" or name.lower().endswith(RECORD_ENDINGS):
                    try:
                        folder.files[name] = signature(item.stat(follow_symlinks=False))
                    except FileNotFoundError:
                        continue
        yield folder


@contextmanager
def _listed(path: Path) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Through a descriptor where the system allows it, so that each file's whole path is not looked up again."""
    with ExitStack() as opened:
        place: Path | int = path
        if os.scandir in os.supports_fd:
            opened.callback(os.close, place := os.open(path, os.O_RDONLY | os.O_DIRECTORY))
        yield opened.enter_context(os.scandir(place))
