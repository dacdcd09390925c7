"""Keeping the user's own sources, conversations and server token with a project whose folder is moved or renamed.

Those files are in the user's folder, under a key that comes from the project's path. So the project also gets a
random mark, and the user's folder notes where each mark was last seen.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from lorebook.errors import InvalidFile
from lorebook.replacing import replace_file
from lorebook.store.files import is_plain_path, read_text, replace_text, short_digest
from lorebook.store.project import Project
from lorebook.store.settings import edited_config, user_file

_MARK = "mark"


def mark_clone(project: Project) -> None:
    """For commands that write. A copy of a folder starts with its original's mark, and gets its own here."""
    if project.is_user_store or not (project.checkout or project.store.is_dir()):
        return
    mark = _mark(project.state)
    if mark and _last_seen(project, mark) == project.state:
        return
    with suppress(OSError, UnicodeError):  # In a read-only place, only the following of a move is lost.
        if is_plain_path(project.state.parent, project.state / _MARK):
            replace_text(_sighting(project, mark := os.urandom(16).hex()), str(project.state))
            replace_text(project.state / _MARK, mark)


def follow_move(project: Project) -> None:
    """If the project's mark has left the place where it was last seen, bring its files along.

    This writes only in the user's folder, so a read may do it.
    """
    mark = _mark(project.state)
    old = _last_seen(project, mark) if mark else None
    if old is None or _mark(old) == mark:
        return
    folders, old_key = project.folders, short_digest(str(old))
    with suppress(OSError, InvalidFile):  # The next command tries again.
        if (note := folders.projects / f"{old_key}.yaml").exists():
            replace_text(note, edited_config(note, {"root": str(project.main_root)}))
            replace_file(note, user_file(project))
        if (kept := folders.conversations(old_key)).is_dir():
            folders.conversations(project.key).mkdir(exist_ok=True)
            for file in list(kept.iterdir()):
                replace_file(file, folders.conversations(project.key) / file.name)
        if (token := folders.token(old_key)).exists():
            replace_file(token, folders.token(project.key))
        replace_text(_sighting(project, mark), str(project.state))


def _mark(state: Path) -> str:
    text = _text(state / _MARK)
    return text if re.fullmatch("[0-9a-f]{32}", text) else ""


def _sighting(project: Project, mark: str) -> Path:
    return project.folders.projects / f"{mark}.place"


def _last_seen(project: Project, mark: str) -> Path | None:
    return Path(text) if (text := _text(_sighting(project, mark))) else None


def _text(path: Path) -> str:
    with suppress(InvalidFile, OSError):
        return read_text(path, 10_000) if path.is_file() else ""
    return ""
