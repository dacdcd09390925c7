"""Reading what the hub has indexed: one search over several repositories, or one repository as a `Lorebook`."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import Any

from lorebook.book import Lorebook
from lorebook.hub.database import Database
from lorebook.retrieval.results import Results


class Shelf:
    """The hub's repositories, for reading. A process needs one, which is safe to share between threads.

    It checks no permissions: the caller names only the repositories that its user may see.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def search(self, names: Collection[str], query: str, limit: int = 10, **options: Any) -> Results:
        """As `Lorebook.search`, over these repositories as one index. Each hit's `repository` is one of the names.

        Nothing of another repository bears on the answer. An unknown name raises `NotFound`.
        """
        raise NotImplementedError

    def open(self, name: str) -> AbstractContextManager[Lorebook]:
        """One repository, read-only and at its synced commit throughout the block, for `get`, `list` and contexts.

        Open it for each request, and use it on the thread that opened it. `book.views.open()` gives its `View`.
        """
        raise NotImplementedError
