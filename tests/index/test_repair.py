"""The SQLite index is rebuilt when it is damaged, and only then. Threads and interruptions leave it whole."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest

from lorebook import Lorebook
from lorebook.model.filter import Filter
from tests.support import store, write, write_corpus

WORDS_ONLY = "vector,rescore"


def found(book, query, limit=10):
    return sorted(hit.id for hit in book.search(query, limit, off=WORDS_ONLY))


@pytest.fixture
def filled(book, repo):
    store(book, {"id": "tokens", "title": "Tokens expire"})
    book.sources.add([write_corpus(repo / "rows.jsonl", [("row", "Tokens rotate")])])
    return book


@pytest.mark.parametrize("sql", ["SELEKT 1", "SELECT absent FROM entries", "INSERT INTO units(path) VALUES (NULL)"])
def test_a_mistake_in_a_statement_is_raised_and_rebuilds_nothing(filled, sql):
    index = filled.views.index
    before = index.generation()
    with pytest.raises((apsw.SQLError, apsw.ConstraintError)):
        index.repairing(lambda: index.db.rows(sql))
    assert (index.generation(), index.size(), index.damage()) == (before, 2, [])


@pytest.mark.parametrize(
    "sql",
    [
        "DROP TABLE texts",
        "DROP INDEX units_with_problems",
        "UPDATE keywords_data SET block = x'ffffffffffffffff'",
        "UPDATE records SET data = substr(data, 1, 20)",
    ],
)
def test_damage_is_repaired_within_the_call_that_meets_it(filled, repo, sql):
    before = filled.views.index.generation()
    filled.close()
    with closing(apsw.Connection(str(filled.views.index.db.path))) as connection:
        connection.execute(sql)
    with Lorebook(repo) as book, book.views.open() as view:
        assert [stored.record.title for stored in view.select(Filter())] == ["Tokens expire"]
        assert found(book, "tokens") == ["row", "tokens"]
        assert view.index.generation() != before and view.index.damage() == []


def test_threads_write_and_search_while_the_index_is_thrown_away(filled):
    def work(number):
        store(filled, {"id": f"r{number}x", "title": f"Cache {number}"})
        if number % 4 == 0:
            filled.sources.forget()
        return filled.memories.get(f"r{number}x").record.title, found(filled, "expire")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40))) == [(f"Cache {number}", ["tokens"]) for number in range(40)]


def test_a_call_that_is_under_way_still_finds_its_records_after_a_rebuild_begins(filled):
    with filled.views.open() as view, ThreadPoolExecutor(1) as pool:
        pool.submit(filled.sources.forget).result()
        assert view.record("tokens").record.title == "Tokens expire"


def rows(word):
    return [(f"r{number}", f"{word} n{number}") for number in range(2500)]


@pytest.mark.parametrize("then", ["old", "new"])
def test_a_corpus_interrupted_halfway_is_finished_by_the_next_search(book, repo, then):
    def interrupt(stage, done, total):
        if done > 2200:
            raise KeyboardInterrupt

    book.sources.add([write_corpus(repo / "rows.jsonl", rows("old"))])
    write_corpus(repo / "rows.jsonl", rows("new"))
    with pytest.raises(KeyboardInterrupt):
        book.sources.add([], progress=interrupt)
    if then == "old":
        write_corpus(repo / "rows.jsonl", rows("old"))
    assert [hit.text for hit in book.search("n7", off=WORDS_ONLY)] == [f"{then} n7"]
    with book.views.open() as view:
        assert (view.index.size(), view.problems()) == (2500, [])


def test_a_corpus_that_is_broken_near_its_end_serves_nothing_until_it_is_mended(book, repo):
    path = write_corpus(repo / "rows.jsonl", rows("old"))
    book.sources.add([path])
    write(path, write_corpus(path, rows("new")).read_text() + "{broken\n")
    results = book.search("n7", off=WORDS_ONLY)
    assert not list(results) and "rows.jsonl:2501: not JSON" in " ".join(results.notices)
    write_corpus(path, rows("new"))
    assert found(book, "n7") == ["r7"]
