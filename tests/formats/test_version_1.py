"""`v1/` is a store as format version 1 wrote it. Every later release must open it whole. Never edit it."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record_data import to_data
from tests.support import commit_all, git, run_json, write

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


def test_what_the_clone_and_the_user_kept_beside_the_store_still_counts(opened, repo, tmp_path):
    """These files are as version 1 wrote them."""
    state, at = repo / ".git/lorebook", "2027-01-02T15:27:23.424769"
    claim = {"agent": "ann", "at": f"{at}Z", "worktree": repo.name, "branch": "main"}
    claim["commit"] = git(repo, "rev-parse", "HEAD")
    notes = {
        "claims/7fea7f24-0260-4b4f-abf4-3e7f39e1b8d9": {"status": "in_progress", "claim": claim},
        "completions/a9a635d7-2045-4087-b189-da2fb20202e5": {"status": "cancelled", "reason": "not now"},
    }
    git(repo, "worktree", "add", "-q", "-b", "side", tmp_path / "side")
    (file,) = tmp_path.glob("side/.lorebook/boards/default/*-a9a635d7.md")
    write(file, file.read_text("utf-8").replace("status: review", "status: cancelled"))
    (history,) = tmp_path.glob("side/.lorebook/history/a9a635d7-*")
    write(history, history.read_text("utf-8") + json.dumps({"at": f"{at}Z", "action": "cancel"}) + "\n")
    for name, note in notes.items():
        write(state / name, json.dumps(note | {"at": f"{at}+00:00"}))
    write(state / "handles/item-eec1ce19687d", "9\n")
    outside = write(tmp_path / "outside/rent.md", "The landlord is paid monthly.\n")
    key = hashlib.sha256(str(state).encode()).hexdigest()[4:16]
    write(Path(os.environ["LOREBOOK_HOME"], f"projects/{key}.yaml"), f"root: {repo}\nsources: [{outside.parent}]\n")

    claimed, cancelled = run_json(repo, "get", "7fea7f24"), run_json(repo, "get", "a9a635d7")
    assert (claimed["status"], claimed["claim"]["agent"], cancelled["status"]) == ("in_progress", "ann", "cancelled")
    assert opened.tasks.add("One more").task.record.handle == "item-010"
    assert Path(run_json(repo, "search", "landlord")[0]["id"]) == outside


def test_the_same_plan_is_not_logged_as_a_changed_one(opened, repo):
    opened.tasks.ingest(repo / "plan.txt", "checkout")
    assert "its plan changed" not in str(contents(opened))


def test_work_goes_on(opened, repo):
    opened.tasks.ingest(repo / "plan.txt", "checkout")
    assert opened.tasks.add("Send the receipt", board="checkout").task.record.handle == "item-003"
    assert (
        opened.memories.restore(opened.memories.list(statuses="deleted")[0].stored.record.id).record.status == "active"
    )
