"""Reads overlap with each other and with a write's waits, and a reader's process answers as the server's own does."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from lorebook import Lorebook
from lorebook.retrieval import search
from lorebook.server import books
from tests.support import store, write
from tests.web.serving import serving


@contextmanager
def held_at(module, name):
    """Whoever calls this function in the test's process waits until the block ends. Yields the event of an arrival."""
    arrived, released, function = threading.Event(), threading.Event(), getattr(module, name)

    def held(*arguments, **named):
        arrived.set()
        released.wait()
        return function(*arguments, **named)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, name, held)
        try:
            yield arrived
        finally:
            released.set()


def titles(served, query):
    return [hit["title"] for hit in served.call("GET", "/search", query=query)["hits"]]


def readers():
    running = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in running if "lorebook.workers" in str(child.cmdline())]


@contextmanager
def one_search_under_way(served):
    """It stands still in the server's own process, with the index open, so other reads can only go to a reader."""
    with ThreadPoolExecutor() as pool:
        with held_at(search, "rank") as arrived:
            first = pool.submit(titles, served, "tokens")
            assert arrived.wait(60)
            yield
            assert not first.done()
        assert "Tokens expire" in first.result()


@pytest.fixture(autouse=True)
def _tokens(book):
    store(book, {"id": "tokens", "title": "Tokens expire"})


def test_reads_are_answered_while_another_stands_still(book, served):
    alone = served.call("GET", "/records/tokens")
    assert titles(served, "tokens") == ["Tokens expire"] and readers() == []
    with one_search_under_way(served), served.agent() as agent:
        assert served.call("GET", "/records/tokens") == alone
        assert agent.call("search", query="tokens").startswith("1. Tokens expire")
        book.remember("note", "Sessions last a week.")
        assert titles(served, "sessions")[0].startswith("Sessions last a week")


def test_reads_are_answered_while_a_write_waits_for_the_disk(served):
    served.call("POST", "/board/tasks", title="Make the store")
    with ThreadPoolExecutor() as pool:
        with held_at(os, "fsync") as arrived:
            writing = pool.submit(served.call, "POST", "/board/tasks", title="Rotate the tokens")
            assert arrived.wait(60)
            assert titles(served, "tokens")[0] == "Tokens expire" and not writing.done()
        writing.result()
    assert "Rotate the tokens" in titles(served, "tokens")


def test_a_reader_sees_no_more_than_the_server_and_runs_nothing_of_the_project(repo, monkeypatch):
    with Lorebook(home=True) as own:
        own.remember("note", "Tokens of my own are in the drawer.")
    write(repo / "pickle.py", "open('ran', 'w')")
    monkeypatch.chdir(repo)
    with serving(repo) as served, one_search_under_way(served):
        assert "Tokens expire" in (found := titles(served, "tokens")) and "drawer" not in str(found)
    assert not (repo / "ran").exists() and readers() == []


def test_errors_are_the_same_from_a_reader_and_its_death_loses_no_call(served):
    with ThreadPoolExecutor() as pool:
        with one_search_under_way(served):
            assert titles(served, "tokens") == ["Tokens expire"]
            [reader] = readers()
            reader.kill()
            after_death = pool.submit(titles, served, "tokens")
        assert after_death.result() == ["Tokens expire"]
        answers = list(pool.map(lambda _: served.http.get("/api/records/absent"), range(20)))
    assert {(answer.status_code, answer.text) for answer in answers} == {(404, answers[0].text)}


def test_a_reader_rebuilds_an_index_that_was_deleted(book, served):
    with one_search_under_way(served):
        assert titles(served, "tokens") == ["Tokens expire"]
        book.close()
        book.views.index.db.path.unlink()
        assert titles(served, "tokens") == ["Tokens expire"]


def test_readers_end_once_the_server_is_idle(served, monkeypatch):
    with one_search_under_way(served):
        titles(served, "tokens")
    started = readers()
    monkeypatch.setattr(books, "_IDLE_AFTER", 0)
    assert started and psutil.wait_procs(started, timeout=60)[1] == []
    assert titles(served, "tokens") == ["Tokens expire"]
