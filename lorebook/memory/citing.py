"""A memory that cites a passage of a conversation. It is committed, so it says nothing of the user's machine."""

import re
from pathlib import Path
from typing import Any

from lorebook.errors import InvalidInput
from lorebook.memory.types import CITES, read_metadata
from lorebook.model.entry import CONVERSATION, Entry
from lorebook.store.access import open_paths
from lorebook.text.dates import format_day
from lorebook.text.display import one_line
from lorebook.view import View

_MOST_FILES = 5  # An exchange that changed more files than this is about none of them.
_USERS_FOLDER = re.compile(
    r"(?:file://|(?<![\w.~]))(?:~|/(?:home|Users|root|private|var/folders|tmp|mnt|media|Volumes)|[A-Za-z]:)"
    r"[/\\][^\s`'\"<>()]+"
)


def citing(view: View, name: str, statement: str, fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The statement and fields of a memory that cites the passage. Without a statement, the passage is one."""
    passage = view.lookup(name)
    if not isinstance(passage, Entry) or passage.kind != CONVERSATION:
        raise InvalidInput(f"cites: {one_line(name, 80)} is not a passage of a conversation; use `links` or `evidence`")
    said = ", ".join(filter(None, (passage.key, passage.context, format_day(passage.time) if passage.time else "")))
    added: dict[str, Any] = {"event_at": passage.time}
    if not fields.get("user") and len(passage.files) <= _MOST_FILES:
        added["files"] = [file for file, path in open_paths(view.project, passage.files).items() if path.is_file()]
    metadata = read_metadata(None, fields.get("metadata")) | {CITES: said}
    fields = {key: value for key, value in added.items() if value} | fields | {"metadata": metadata}
    return statement if statement.strip() else _without_folders(passage.body, view.project.main_root), fields


def _without_folders(text: str, root: Path) -> str:
    """Of a path in the user's own folders, only the file's name stays."""

    def last_part(path: re.Match[str]) -> str:
        parts = re.split(r"[/\\]+", path[0].rstrip("/\\"))
        return f"…/{parts[-1]}" if parts[-2:-1] not in (["home"], ["Users"]) else "~"

    for folder, short in ((root, "."), (Path.home(), "~")):
        if folder.name:
            text = re.sub(rf"{re.escape(str(folder))}(?![\w-])", short, text)
    return _USERS_FOLDER.sub(last_part, text)
