"""Every expected failure. Each message names the cause and, where there is one, the next step.

LorebookError
├── InvalidInput        an argument or a value that cannot be used
│   └── InvalidFile     the same, in a file, with its line
├── NotFound            an id that names nothing, or several things
├── NoProject           a project is needed and there is none
├── StoreError          the files could not be read or written; nothing was changed
│   ├── EditConflict    a file changed while Lorebook was editing it
│   │   └── Outdated    a change was based on a revision that is no longer the current one
│   ├── HubError        the hub that the user has joined cannot be reached or used
│   └── DatabaseError   the hub's PostgreSQL cannot be reached or used
└── ModelUnavailable    the embedding model cannot be downloaded or loaded
"""

from os import PathLike


class LorebookError(Exception):
    """The base of every failure that Lorebook expects."""


class InvalidInput(LorebookError):
    """An argument or a value that cannot be used."""


class InvalidFile(InvalidInput):
    """A file whose content cannot be used."""

    def __init__(self, path: str | PathLike[str], cause: str, line: int | None = None) -> None:
        super().__init__(f"{path}:{line}: {cause}" if line else f"{path}: {cause}")
        self.cause = cause
        self.line = line


class NotFound(LorebookError):
    """An id that names nothing, or several things."""


class NoProject(LorebookError):
    """A project is needed and there is none."""


class StoreError(LorebookError):
    """The files could not be read or written."""


class EditConflict(StoreError):
    """A file changed between Lorebook's read and its write."""


class Outdated(EditConflict):
    """A change was based on a revision that is no longer the current one."""

    def __init__(self, message: str, current: list[object]) -> None:
        super().__init__(message)
        self.current = current
        """The records that have changed, as JSON."""


class HubError(StoreError):
    """The hub that the user has joined cannot be reached or used."""


class DatabaseError(StoreError):
    """The hub's PostgreSQL cannot be reached or used."""


class ModelUnavailable(LorebookError):
    """The embedding model cannot be downloaded or loaded."""
