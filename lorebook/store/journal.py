"""Several files changed as one: stage them, sync a journal, rename. Recovery rolls forward."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lorebook.errors import EditConflict, InvalidFile, StoreError
from lorebook.replacing import remove_file, replace_file
from lorebook.store.files import is_plain_path, read_if_there
from lorebook.store.placing import FileChange, put_in_place, sync, sync_all, write_new
from lorebook.store.project import Project

_LOCK_SECONDS = 120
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
    staged = [_stage(project, number, change) for number, change in changes.items()]
    rows = [[str(c.root), c.name, c.base, c.text is None, c.after, number] for number, c in changes.items()]
    draft = write_new(project.state / "journal.new", json.dumps(rows))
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


def _staging(project: Project, root: Path) -> Path:
    return root / f".staging-{project.key}"  # Several clones write to the user store.


def _clear_staging(project: Project, changes: list[FileChange]) -> None:
    for root in {change.root for change in changes}:
        shutil.rmtree(_staging(project, root), ignore_errors=True)


def _stage(project: Project, number: int, change: FileChange) -> Path:
    check_inside(change.root, change.path)
    staged = _staging(project, change.root) / str(number)
    check_inside(change.root, staged)
    for folder in (staged.parent, change.path.parent):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(change.path.parent, os.W_OK):
        raise PermissionError(13, "Permission denied", str(change.path.parent))
    crlf = change.base is not None and change.path.read_bytes().partition(b"\n")[0].endswith(b"\r")
    write_new(staged, change.text or "", "\r\n" if crlf else "\n")
    if change.base is not None:
        shutil.copymode(change.path, staged)
    # Backdated, so that an edit within the same tick of the clock still changes the file's signature.
    os.utime(staged, ns=(moment := time.time_ns() - 50_000_000, moment))
    return staged


def _roll_forward(project: Project, changes: _Numbered, placed: list[FileChange]) -> list[Path]:
    """Notes each change in `placed`. Returns the files kept aside, because a person's edit could not be merged."""
    aside = []
    for number, change in changes.items():
        if (staged := _staging(project, change.root) / str(number)).exists():
            aside.append(put_in_place(change, staged))
            placed.append(change)
    for folder in {change.path.parent for change in changes.values()}:
        sync(folder)
    _write_stamp(project.state / "stamp")
    return [path for path in aside if path]


def _write_stamp(path: Path) -> None:
    """In place, because every reader opens this file, and Windows does not replace one that is open."""
    if path.is_symlink():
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
            staged = _staging(project, root) / str(number)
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
        raise StoreError(f"{path} is reached through a link or lies outside the store; nothing was written")


def _cannot_write(path: str | Path, error: OSError) -> StoreError:
    return StoreError(f"cannot write to {path} ({error.strerror}); nothing was changed")
