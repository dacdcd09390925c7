"""Replacing and deleting files that another program may have open."""

import time
from collections.abc import Callable
from pathlib import Path

SAVE_SECONDS = 1.0
"""How long an editor may take to save a file, or another program may hold it open, before Lorebook stops waiting."""
_PAUSE = 0.01


class Patience:
    """Short pauses that end `SAVE_SECONDS` after the first."""

    def __init__(self) -> None:
        self._end: float | None = None

    def wait(self) -> bool:
        """Pause for a moment. Returns False, at once, when the time is up."""
        self._end = self._end or time.monotonic() + SAVE_SECONDS
        if time.monotonic() >= self._end:
            return False
        time.sleep(_PAUSE)
        return True


def replace_file(new: Path, path: Path) -> None:
    """Rename `new` over `path` in one step. Every file that Lorebook replaces goes through here."""
    _when_closed(lambda: new.replace(path))


def remove_file(path: Path) -> None:
    _when_closed(lambda: path.unlink(missing_ok=True))


def _when_closed(step: Callable[[], object]) -> None:
    """Windows refuses to replace or delete a file while a reader or a virus scanner has it open, so try for a while."""
    patience = Patience()
    while True:
        try:
            step()
        except PermissionError:
            if not patience.wait():
                raise
        else:
            return
