"""`v1/` is a store as format version 1 wrote it. Every later release must open it whole. Never edit it."""

import json
import shutil
from pathlib import Path

import pytest

from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record_data import to_data
from tests.support import commit_all, git, run_json

V1 = Path(__file__).with_name("v1")


@pytest.fixture
def opened(book, repo):
    shutil.copytree(V1, repo, dirs_exist_ok=True, ignore=shutil.ignore_patterns("expected.json"))
    (repo / "store").rename(repo / ".lorebook")
    commit_all(repo)
    return book


def contents(book):
    with book.views.open() as view:
        assert view.problems() == []
        everything = view.select(Filter(statuses=EVERY_STATUS), "oldest")
        return [to_data(s.record) | {"history": [event.to_data() for event in view.history(s)]} for s in everything]


def test_every_record_and_event_is_read(opened):
    assert contents(opened) == json.loads((V1 / "expected.json").read_text("utf-8"))


def test_what_follows_from_the_records_still_does_and_reading_changes_nothing(opened, repo):
    assert [opened.memories.get(key).stored.record.title for key in opened.memories.stale_ids()] == ["Cart limit"]
    assert [conflict.newer.record.title for conflict in opened.conflicts.open()] == ["Cache"]
    assert sorted(conflict.newer.record.title for conflict in opened.conflicts.resolved()) == ["Queue", "Region"]
    assert "The shop sells tea." in opened.learnings.read("project")
    assert opened.tasks.get("checkout/item-001").outcome.verified
    assert "Keep one currency a cart" in opened.packages.next("checkout", peek=True).text
    assert "The checkout flow." in opened.tasks.status("checkout").text()
    assert "Money is cents" in [hit.title for hit in opened.search("how is money stored?", 3)]
    assert opened.views.settings.off == {"spelling"}
    assert run_json(repo, "eval", repo / ".lorebook/evals", "--fail-under", "0.5")
    assert git(repo, "status", "--porcelain") == ""


def test_work_goes_on(opened, repo):
    opened.tasks.ingest(repo / "plan.txt", "checkout")
    assert opened.tasks.add("Send the receipt", board="checkout").task.record.handle == "item-003"
    assert (
        opened.memories.restore(opened.memories.list(statuses="deleted")[0].stored.record.id).record.status == "active"
    )
