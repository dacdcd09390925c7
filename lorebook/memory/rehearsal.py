"""Dry runs: a changeset that checks everything and is never committed."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lorebook.catalog import Catalog
    from lorebook.store.changeset import Changeset


def change_or_rehearsal(catalog: Catalog, *, dry_run: bool, user: bool = False) -> AbstractContextManager[Changeset]:
    from lorebook.store.changeset import Changeset

    if not dry_run:
        return catalog.change(user=user)
    catalog.refresh()
    return nullcontext(Changeset(catalog.project))
