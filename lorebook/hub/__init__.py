"""The hub: one service for a team's repositories, on PostgreSQL. Importing this file needs no extra."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from lorebook.errors import DatabaseError

if TYPE_CHECKING:
    from lorebook.hub.database import Database


def open_database() -> Database:
    """The database that `LOREBOOK_DATABASE` names, with its tables up to date. Call it before importing the rest."""
    if os.name == "nt":
        raise DatabaseError("a hub runs on Linux or macOS; on Windows, run it in a container")
    try:
        from lorebook.hub.database import Database
    except ImportError as error:
        raise DatabaseError(f"the hub needs its extra: install `lorebook[hub]` ({error})") from error
    if not (url := os.environ.get("LOREBOOK_DATABASE", "").strip()):
        raise DatabaseError("set LOREBOOK_DATABASE to the hub's PostgreSQL, as in postgresql://USER@HOST/NAME")
    return Database(url)
