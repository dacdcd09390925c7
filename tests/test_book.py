"""The calls on `Lorebook` that take any record."""

import pytest

from lorebook import LorebookError
from tests.support import run_json


def test_a_memory_from_remembering_to_deleting(book, repo):
    key = book.remember("note", "Deploys run on Tuesdays.", tags="ops").value.id
    assert book.get(key[:8]).to_json() == run_json(repo, "get", key)
    assert book.update(key, importance=0.9).text().endswith("Changed: importance.")
    assert [memory.record.id for memory in book.list(tags="ops").value] == [key]
    assert [event["number"] for event in book.history(key).to_json()] == [1, 2]
    assert [member.id for member in book.topics("ops")[0].members] == [key]
    assert book.check().to_json()["ok"]
    book.update(key, status="delete", reason="No longer so")
    assert book.list().text() == "No memories."


def test_the_same_calls_serve_tasks(book):
    book.tasks.add("Order paper")
    book.update("default/item-001", status="block", reason="No budget")
    assert book.get("item-001").value.status == "blocked"
    assert [task.title for task in book.list(statuses="blocked").value] == ["Order paper"]
    with pytest.raises(LorebookError, match="item-002"):
        book.get("item-002")
