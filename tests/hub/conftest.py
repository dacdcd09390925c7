import os

import pytest

from lorebook import Lorebook
from tests.hub.service import replica
from tests.support import commit_all, new_repository, run, store, write

collect_ignore_glob = ["*"] if os.name == "nt" else []  # A hub does not run on Windows.


@pytest.fixture
def shelf(database):
    from lorebook.hub.search import Shelf

    return Shelf(database)


@pytest.fixture
def hub(database):
    """A replica in this process."""
    with replica(database) as running:
        yield running


@pytest.fixture
def added(database, tmp_path):
    """Makes a repository with some files and records, commits them, and adds it to the hub."""

    def added(name, files=None, records=()):
        root = new_repository(tmp_path / name)
        for path, text in (files or {}).items():
            write(root / path, text)
        if records:
            with Lorebook(root) as book:
                store(book, *records)
        commit_all(root, "Start")
        run(root, "hub", "add", root)
        return root

    return added
