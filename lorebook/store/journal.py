"""Several files changed as one: stage them, sync a journal, rename. Recovery rolls forward.

No file is put in place at the cost of an edit that a person makes at the same moment.
"""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from lorebook.caching import cached_property
from lorebook.errors import EditConflict, InvalidFile, StoreError
from lorebook.replacing import SAVE_SECONDS, Patience, remove_file, replace_file
from lorebook.store.files import age, is_plain_path, read_if_there
from lorebook.store.project import Project

_MANY_FILES = 20
_THREADS = 32
_QUIET_SECONDS = 0.05
"""How long a file that looks whole must have been left alone."""
_LOCK_SECONDS = 120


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

    @cached_property
    def path(self) -> Path:
        return self.root / self.name

    def reversed(self) -> "FileChange":
        """The change that takes this one back, once it is in place."""
        if self.after is None:
            return FileChange(self.root, self.name, self.text, self.base)
        text = read_if_there(self.path)
        return FileChange(self.root, self.name, text, (text or "").removesuffix(self.text or "") or None)


_Numbered = dict[int, FileChange]
"""Changes, by the number that names their staged file."""


@contextmanager
def locked(project: Project, *, wait: bool = True) -> Iterator[None]:
    """Hold the clone's write lock, after finishing whatever a dead writer left. The system frees it on exit."""
    from filelock import FileLock, Timeout

    lock = FileLock(project.state / "lock", poll_interval=0.002)
    try:
        check_inside(project.state.parent, lock.lock_file)
        project.state.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=_LOCK_SECONDS if wait else 0)
    except Timeout:
        raise StoreError(f"another process has been writing to {project.store} for too long; try again") from None
    except OSError as error:
        raise _cannot_write(project.state, error) from error
    try:
        _recover(project)
        yield
    finally:
        lock.release()


def finish_interrupted(project: Project) -> None:
    """For readers, who never wait: roll a journal forward unless its writer is still at work."""
    if (project.state / "journal").exists():
        with suppress(StoreError), locked(project, wait=False):
            pass


def read_stamp(project: Project) -> str:
    """A token that every changeset in the clone changes, so that each worktree's index learns of it."""
    try:
        with (project.state / "stamp").open("rb") as file:
            return file.read(32).hex()
    except OSError:
        return ""


def commit(project: Project, changes: list[FileChange]) -> None:
    """Apply all the changes or none. The caller holds the lock."""
    numbered, placed = dict(enumerate(changes)), list[FileChange]()
    try:
        _clear_staging(project, changes)
        _write_journal(project, numbered)
    except OSError as error:
        remove_file(project.state / "journal")
        _clear_staging(project, changes)
        raise _cannot_write(error.filename2 or error.filename or project.store, error) from error
    try:
        aside = _roll_forward(project, numbered, placed)
    except OSError as error:
        path = error.filename2 or error.filename or project.store
        if _take_back(project, changes, placed):
            raise _cannot_write(path, error) from error
        cause = f"a write to {path} was interrupted ({error.strerror})"
        raise StoreError(f"{cause}; the next command finishes it, so do not repeat it") from error
    with suppress(OSError):  # The write is done. Whoever next takes the lock removes a journal that is left.
        remove_file(project.state / "journal")
    _clear_staging(project, changes)
    if aside:
        cause = f"a file in {aside[0].parent} was edited at the same moment, and the two versions cannot be merged"
        raise EditConflict(f"{cause}; the other one is saved beside it as {aside[0].name}")


def _write_journal(project: Project, changes: _Numbered) -> None:
    for root, folder in dict.fromkeys((change.root, change.path.parent) for change in changes.values()):
        _make_writable(root, folder)
        _make_writable(root, staging_folder(project, root))
    staged = [_stage(changes[number], path) for number, path in _staged_paths(project, changes).items()]
    rows = [[str(c.root), c.name, c.base, c.text is None, c.after, number] for number, c in changes.items()]
    draft = _write_new(project.state / "journal.new", json.dumps(rows))
    sync_all([*staged, draft])
    replace_file(draft, project.state / "journal")
    sync(project.state)


def _take_back(project: Project, changes: list[FileChange], placed: list[FileChange]) -> bool:
    """Undo a write that stopped halfway, so that its error is the truth. Returns whether the undoing will hold.

    The reverse changes take the journal's place, so a kill at any step still leaves the write whole or absent.
    """
    journal = project.state / "journal"
    try:
        reverse = dict(enumerate((change.reversed() for change in placed), len(changes)))
        if reverse:
            _write_journal(project, reverse)
        else:
            remove_file(journal)
    except (OSError, InvalidFile):
        return False
    with suppress(OSError):
        _roll_forward(project, reverse, [])
        remove_file(journal)
        _clear_staging(project, changes)
    return True


def staging_folder(project: Project, root: Path) -> Path:
    return root / f".staging-{project.key}"  # Several clones write to the user store.


def _clear_staging(project: Project, changes: list[FileChange]) -> None:
    for root in {change.root for change in changes}:
        shutil.rmtree(staging_folder(project, root), ignore_errors=True)


def _staged_paths(project: Project, changes: _Numbered) -> dict[int, Path]:
    folders = {root: staging_folder(project, root) for root in {change.root for change in changes.values()}}
    return {number: folders[change.root] / str(number) for number, change in changes.items()}


def _make_writable(root: Path, folder: Path) -> None:
    check_inside(root, folder)
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(13, "Permission denied", str(folder))


def _stage(change: FileChange, staged: Path) -> Path:
    """Both their folders have been checked."""
    if change.path.is_symlink():
        raise _outside(change.path)
    crlf = change.base is not None and change.path.read_bytes().partition(b"\n")[0].endswith(b"\r")
    _write_new(staged, change.text or "", "\r\n" if crlf else "\n")
    if change.base is not None:
        shutil.copymode(change.path, staged)
    # Backdated, so that an edit within the same tick of the clock still changes the file's signature.
    os.utime(staged, ns=(moment := time.time_ns() - 50_000_000, moment))
    return staged


def _roll_forward(project: Project, changes: _Numbered, placed: list[FileChange]) -> list[Path]:
    """Notes each change in `placed`. Returns the files kept aside, because a person's edit could not be merged."""
    aside = []
    for number, staged in _staged_paths(project, changes).items():
        if staged.exists():
            aside.append(_put_in_place(changes[number], staged))
            placed.append(changes[number])
    for folder in {change.path.parent for change in changes.values()}:
        sync(folder)
    write_stamp(project)
    return [path for path in aside if path]


def write_stamp(project: Project) -> None:
    """Have every running process look at the files again.

    It is written in place, because every reader opens this file, and Windows does not replace one that is open.
    """
    if (path := project.state / "stamp").is_symlink():
        remove_file(path)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "w", encoding="ascii") as file:
        file.write(os.urandom(8).hex())


def _recover(project: Project) -> None:
    journal = project.state / "journal"
    if (text := read_if_there(journal)) is None:
        return
    roots = {project.state, project.folders.home, *project.spare_copies(), *(o.store for o in project.origins())}
    changes: _Numbered = {}
    try:
        for place, (root, name, base, removed, *rest) in enumerate(json.loads(text)):
            after, number = rest or (None, place)  # An earlier release wrote only the first four.
            after, number = None if after is None else abs(int(after)), int(number)
            # A store without git holds its own journal, which may have come from anywhere.
            if (root := Path(root)) not in roots:
                root = project.state if root.name == project.state.name else project.store  # Or it moved.
            staged = staging_folder(project, root) / str(number)
            check_inside(root, root / name)
            check_inside(root, staged)
            changes[number] = FileChange(root, name, base, None if removed else read_if_there(staged) or "", after)
    except (ValueError, TypeError):
        raise StoreError(f"{journal} is damaged; check the records with `git status`, then remove it") from None
    try:
        _roll_forward(project, changes, [])
        remove_file(journal)
    except OSError as error:
        cause = f"an earlier write to {error.filename2 or error.filename} cannot be finished ({error.strerror})"
        raise StoreError(f"{cause}; it is safe in the journal, and this command changed nothing") from error
    _clear_staging(project, list(changes.values()))


def check_inside(root: Path, path: str | Path) -> None:
    if not is_plain_path(root, Path(path)):
        raise _outside(path)


def _outside(path: str | Path) -> StoreError:
    return StoreError(f"{path} is reached through a link or lies outside the store; nothing was written")


def _cannot_write(path: str | Path, error: OSError) -> StoreError:
    return StoreError(f"cannot write to {path} ({error.strerror}); nothing was changed")


def _put_in_place(change: FileChange, staged: Path) -> Path | None:
    """If the two versions cannot be merged, one of them is kept beside the file. Returns where."""
    from lorebook.store.merge import merged_text  # Readers import this module, and need no YAML.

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
                _write_new(aside, last_moment)  # It is nowhere else now.
                base, text = text, merged_text(change.root, change.path, base, text, last_moment)
            else:
                if rescued:
                    remove_file(aside)
                return None
            sync(staged := _write_new(staged.with_suffix(".merged"), text))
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


def _write_new(path: Path, text: str, newline: str = "\n") -> Path:
    remove_file(path)  # Never write through a link.
    path.write_text(text, "utf-8", newline=newline)
    return path


def sync_all(paths: list[Path]) -> None:
    if len(paths) < _MANY_FILES:
        _sync_each(paths)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_THREADS) as pool:  # The file system serves syncs that wait together with one flush.
        list(pool.map(_sync_each, (paths[start::_THREADS] for start in range(_THREADS))))


def _sync_each(paths: list[Path]) -> None:
    for path in paths:
        sync(path)


def sync(path: Path) -> None:
    is_folder = path.is_dir()
    if is_folder and os.name == "nt":
        return  # Windows cannot open a folder.
    descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
