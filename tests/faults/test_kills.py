import json
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from lorebook import Lorebook
from lorebook.model.filter import Filter
from tests.support import new_repository, store

KILLS_PER_STORE = 20


def kill_at_random(repo, work, name, chance):
    """What the process acknowledged before it died."""
    command = [sys.executable, Path(__file__).with_name("victim.py"), repo, work, name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as victim:
        assert victim.stdout.readline() == "ready\n"
        time.sleep(chance.uniform(0, 0.5))
        assert victim.poll() is None
        victim.kill()
        return victim.stdout.read().split()


def groups_of(book):
    with book.views.open() as view:
        assert view.problems() == []
        records = [stored.record for stored in view.select(Filter()) if stored.record.id != "counter"]
    histories = list(book.project.store.glob("history/*.jsonl"))
    assert len(list(book.project.store.glob("memories/*"))) == len(histories) == len(records) + 1
    assert all(json.loads(line) for path in histories for line in path.read_text().splitlines())
    return Counter(record.id.rpartition("-")[0] for record in records)


def check_write(book, acknowledged):
    groups, counter = groups_of(book), book.memories.get("counter")
    assert set(acknowledged) <= groups.keys() and set(groups.values()) <= {2}
    assert int(counter.record.statement) == len(groups) == len(book.memories.history("counter")) - 1


def check_import(book, acknowledged):
    groups = groups_of(book)
    assert set(acknowledged) <= groups.keys() and set(groups.values()) <= {10}


def check_index(book, acknowledged):
    corpus = book.project.root / "rows.jsonl"
    if corpus.exists():
        report = book.index(corpus)
        assert (report.entries, report.pending, report.problems) == (81, 0, ())
        rows = {row["_id"]: row["text"] for row in map(json.loads, corpus.read_text().splitlines())}
        hits = book.search("row", 100, kinds="row")
        assert {hit.id: hit.text for hit in hits if hit.confidence is not None} == rows


@pytest.mark.parametrize(
    ("work", "check", "kills"),
    [("write", check_write, 240), ("import_batches", check_import, 160), ("index", check_index, 100)],
)
def test_a_process_killed_at_random_loses_and_tears_nothing(tmp_path, long, work, check, kills):
    chance, journals = random.Random(work), 0
    for kill in range(kills if long else 4):
        if kill % KILLS_PER_STORE == 0:
            repo, acknowledged = new_repository(tmp_path / str(kill)), []
            with Lorebook(repo) as book:
                store(book, {"id": "counter", "title": "Counter", "statement": "0"})
        acknowledged += kill_at_random(repo, work, f"k{kill}", chance)
        with Lorebook(repo) as book:
            journals += (book.project.state / "journal").exists()
            check(book, acknowledged)
            with book.views.open() as view, view.change():  # No lock is stuck.
                pass
    print(f"{work}: {kill + 1} kills, of which {journals} left a journal")
