"""What a process holds in memory of an SQLite index agrees with the index, however it came by it."""

import random
from contextlib import ExitStack, closing

import pytest

from lorebook.caching import Recent
from lorebook.index.sqlite import keywords, snapshot
from lorebook.index.sqlite.index import SqliteIndex
from lorebook.model.filter import Filter
from lorebook.store.project import Folders, Project
from tests.index.test_contract import AXES, corpus, day, embed, row

WORDS = ["cache", "retried", "retries", "payment", "parcel", "agreed", "basket", "注文", "rare"]


@pytest.fixture
def process(repo):
    with ExitStack() as opened:
        yield lambda: opened.enter_context(closing(SqliteIndex(Project.open(repo, Folders.default()))))


def some_rows(chance, name, count):
    def text(most):
        return " ".join(chance.choices([*WORDS, "filler"], [*range(len(WORDS), 0, -1), 90], k=chance.randrange(most)))

    # Lengths past 127 and 16,383 take more bytes in FTS5's table of sizes.
    return [row(f"{name}-{n}", text(chance.choice([9, 9, 30, 300])), text(4), time=day(n)) for n in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_scores_are_those_of_fts5_through_any_changes(process, seed, monkeypatch):
    monkeypatch.setattr(keywords, "_LONG", 20)
    chance, writer, reader = random.Random(seed), process(), process()
    corpus(writer, row("long", "cache " + "filler " * 17_000), path="long")
    for step in range(25):
        if chance.random() < 0.4:
            writer.remove([str(chance.randrange(step + 1))], records=False)
        else:
            corpus(writer, *some_rows(chance, step, chance.choice([1, 5, 40])), path=str(step))
        words = chance.sample([*WORDS, "注", "absent"], 3)
        match = " OR ".join(f'"{word}"' + "*" * (word == "注") for word in words)
        expected = dict(writer.db.rows("SELECT rowid, -bm25(keywords, 3) FROM keywords(?)", match))
        holders = writer.db.value("SELECT count(*) FROM keywords('cache')")
        for asking in chance.sample([reader, process()], 2):
            found, counted = asking.read(lambda r, words=words: (r.keyword(words, 10_000), r.frequency("cach")))
            assert (dict(found), counted) == (pytest.approx(expected, rel=1e-5), holders)
    assert writer.db.value("SELECT count(*) FROM postings")


def seen(index):
    def ask(reader):
        late = reader.within(Filter(since=day(3)))
        return reader.numbers(), late.numbers(), reader.keyword(WORDS, 50), reader.nearest(AXES[1], 5)

    return index.read(ask, "m")


@pytest.mark.parametrize("gone", [3, 700])
def test_a_new_process_starts_from_the_saved_copy_and_follows_what_came_since(process, monkeypatch, gone):
    chance, first = random.Random(0), process()
    corpus(first, *some_rows(chance, "a", gone), path="a")
    corpus(first, *some_rows(chance, "b", 2000), path="b")
    embed(first, **{"a-0": [1], "b-0": [2, 3]})
    seen(first)
    first.remove(["a"], records=False)
    corpus(first, *some_rows(chance, "c", 5), path="c")
    embed(first, **{"c-1": [1]})

    read, lengths_of = [], snapshot.lengths_of
    monkeypatch.setattr(snapshot, "lengths_of", lambda db, a, b: read.append(b - a + 1) or lengths_of(db, a, b))
    restored = seen(process())
    assert read == [5]
    first.db.rows("DELETE FROM meta WHERE key = 'snapshot'")
    assert restored == seen(process()) == seen(first)
    assert read == [5, gone + 2005, 5]


def test_the_saved_copy_is_dropped_with_the_vectors_of_another_model(process):
    first = process()
    corpus(first, *some_rows(random.Random(0), "a", 2100))
    embed(first, **{"a-0": [1]})
    assert seen(first)[-1]
    assert process().read(lambda reader: reader.nearest(AXES[1], 5), "other") == []


@pytest.mark.parametrize("sql", ["UPDATE snapshot SET data = x'00'", "DELETE FROM snapshot WHERE name = 'signs 0'"])
def test_a_damaged_copy_is_noticed(process, sql):
    first = process()
    corpus(first, *some_rows(random.Random(0), "a", 2100))
    embed(first, **{"a-0": [1]})
    seen(first)
    before = first.generation()
    first.db.rows(sql)
    assert seen(second := process()) == ([], [], [], [])
    assert second.generation() != before


def test_recent_values_push_out_those_that_were_used_longest_ago():
    recent = Recent(10)
    for key in "abc":
        recent.put(key, key.upper(), 3)
    recent.get("a")
    recent.put("c", "again", 3)
    recent.put("d", "D", 4)
    assert [recent.get(key) for key in "abcd"] == ["A", None, "again", "D"]
    recent.put("huge", "H", 11)
    assert recent.get("huge") is None
