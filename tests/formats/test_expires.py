"""`v1-expires/` is a store in format 1 with its later, optional parts: `expires` and verdicts. Never edit it."""

import json
import shutil

import pytest

from tests.formats.test_version_1 import V1, contents
from tests.support import commit_all, git

STORE = V1.with_name("v1-expires")


@pytest.fixture
def opened(book, repo):
    shutil.copytree(STORE, repo, dirs_exist_ok=True, ignore=shutil.ignore_patterns("expected.json"))
    (repo / "store").rename(repo / ".lorebook")
    commit_all(repo)
    return book


def test_every_record_and_event_is_read(opened):
    assert contents(opened) == json.loads((STORE / "expected.json").read_text("utf-8"))


def test_ends_and_verdicts_still_count(opened, repo):
    expired = {memory.record.title for memory in opened.memories.list(statuses="expired")}
    assert expired == {"The sale banner shows until the end of June.", "CI is broken today."}
    assert [case.memory.record.title for case in opened.review.queue().cases] == ["Staging is down for a few hours."]
    assert opened.search("where do I open pull requests?")[0].title == "All new work targets trunk."
    assert git(repo, "status", "--porcelain") == ""
    opened.review.undo(opened.search("phone numbers")[0].id)
    assert len(opened.memories.list(statuses="active", tags="phones")) == 1
    assert len(opened.memories.list(statuses="superseded")) == 1
