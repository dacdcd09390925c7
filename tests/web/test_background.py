"""The thread that keeps a server's indexes current."""

import time
from queue import Queue

from lorebook import Lorebook
from lorebook.server import books
from tests.support import new_repository


def test_a_long_backlog_is_worked_through_in_turns(repo, tmp_path, monkeypatch):
    """Each turn starts by looking at the files, which is when a purged index is let go."""
    turns = Queue()

    def endless(book, stop):
        turns.put(book.project.root)
        while not stop():
            time.sleep(0.001)

    monkeypatch.setattr(Lorebook, "catch_up", endless)
    monkeypatch.setattr(books, "_TURN_SECONDS", 0.01)
    monkeypatch.setattr(books, "_BUSY_PAUSE", 3600)
    server, roots = books.Books(), [repo, new_repository(tmp_path / "other")]
    for root in roots:
        server.get(str(root))
    with server.kept_current():
        assert [turns.get(timeout=30) for _ in range(4)] == roots * 2
