"""Handles such as `item-007`: numbered on each board, and never given out twice in a clone.

The index knows the handles that are checked out now. A counter in the clone's state folder remembers those that
are on another branch, in a stash or gone.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from lorebook.store.files import short_digest

if TYPE_CHECKING:
    from lorebook.index.catalog import Catalog
    from lorebook.store.changeset import Changeset

_HIGHEST = """SELECT max(CAST(substr(handle, length(?1) + 1) AS INTEGER)) FROM records INDEXED BY records_by_handle
    WHERE handle != '' AND handle >= ?1 || '0' AND handle < ?1 || ':' AND length(handle) < length(?1) + 10
    AND board = ?2"""


def next_handles(
    catalog: Catalog, change: Changeset, prefix: str, board: str = "", count: int = 1, *, user: bool = False
) -> list[str]:
    """The next free handles, which are taken when the changeset commits.

    `user` numbers records of the user store; open the changeset with `change(user=True)` then.
    """
    project = catalog.project
    root, folder = (project.folders.home, ".state/handles") if user else (project.state, "handles")
    name = f"{folder}/{prefix}-{short_digest(board)}"
    counted = (change.read(root, name) or "").strip()
    added = [s.record.handle.removeprefix(f"{prefix}-") for s in change.records if s.record.board == board]
    last = max(
        catalog.guarded(lambda: catalog.db.value(_HIGHEST, f"{prefix}-", board)) or 0,
        *(int(number) if number.isdecimal() and len(number) < 10 else 0 for number in (counted, *added)),
    )
    change.write(root, name, f"{last + count}\n")
    return [f"{prefix}-{number:03}" for number in range(last + 1, last + count + 1)]
