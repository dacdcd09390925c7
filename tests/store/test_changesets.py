import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

import pytest

from lorebook import Lorebook, LorebookError
from lorebook.errors import EditConflict, NotFound, StoreError
from lorebook.store import journal
from lorebook.store.history import Event
from tests.store.helpers import events_of, named, problems_of, selected
from tests.support import commit_all, git, new_repository, store, write


def update(book, stored, **fields):
    with book.views.open() as view, view.change() as change:
        return change.update(stored, replace(stored.record, **fields), Event("update"))


def titles(book):
    return sorted(stored.record.title for stored in selected(book))


def test_a_block_that_fails_writes_nothing(book, repo):
    with pytest.raises(LorebookError, match="title"):
        store(book, {"title": "Fine"}, {"title": " "})
    assert titles(book) == []
    assert not (repo / ".lorebook").exists()


def test_history_notes_each_change_and_stays_out_of_the_file(book):
    (stored,) = store(book, {"title": "Cache", "statement": "Ten seconds."})
    before = stored.path.read_text()
    update(book, stored, statement="One minute.")
    assert stored.path.read_text() == before.replace("Ten seconds.", "One minute.")
    created, updated = events_of(book, stored)
    assert updated.changes == {"statement": {"from": "Ten seconds.", "to": "One minute."}}
    assert created.at < updated.at == named(book, stored.record.id).updated


def test_an_update_keeps_an_edit_made_since_the_record_was_read(book):
    (stored,) = store(book, {"title": "Cache", "statement": "Ten seconds."})
    write(stored.path, stored.path.read_text().replace("Ten", "Twenty"))
    update(book, stored, title="Cache lifetime")
    record = named(book, stored.record.id).record
    assert (record.title, record.statement) == ("Cache lifetime", "Twenty seconds.")
    with pytest.raises(EditConflict, match="statement"):
        update(book, stored, statement="One minute.")
    assert "Twenty seconds." in stored.path.read_text()


@pytest.mark.parametrize("theirs", ["Twenty seconds.", "<<<<<<< HEAD"])
def test_an_edit_that_lands_during_the_commit_loses_neither(book, monkeypatch, theirs):
    (stored,) = store(book, {"title": "Cache", "statement": "Ten seconds."})
    roll_forward = journal._roll_forward

    def edit_first(*arguments):
        write(stored.path, stored.path.read_text().replace("Ten seconds.", theirs))
        return roll_forward(*arguments)

    monkeypatch.setattr(journal, "_roll_forward", edit_first)
    with pytest.raises(EditConflict, match="unmerged") if "HEAD" in theirs else nullcontext():
        update(book, stored, title="Cache lifetime")
    assert theirs in stored.path.read_text()
    assert any("title: Cache lifetime" in path.read_text() for path in stored.path.parent.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be replaced there")
def test_an_edit_between_the_last_look_and_the_rename_is_kept(book, monkeypatch):
    (stored,) = store(book, {"title": "Cache", "statement": "Ten seconds."})
    rename_over, edits = journal._rename_over, ["Or less.\n"]

    def edit_first(staged, path, expected):
        if path == stored.path and edits:
            write(path, path.read_text() + edits.pop())
        return rename_over(staged, path, expected)

    monkeypatch.setattr(journal, "_rename_over", edit_first)
    update(book, stored, title="Cache lifetime")
    record = named(book, stored.record.id).record
    assert (record.title, record.statement) == ("Cache lifetime", "Ten seconds.\nOr less.")
    assert list(stored.path.parent.iterdir()) == [stored.path]
    edits.append("<<<<<<< HEAD\n")
    with pytest.raises(EditConflict, match="unmerged"):
        update(book, named(book, record.id), title="Cache age")
    assert stored.path.with_suffix(".md.unmerged").read_text().endswith("<<<<<<< HEAD\n")


def test_a_broken_file_is_named_and_the_rest_works(book, repo):
    good, bad = store(book, {"title": "Queue retries"}, {"title": "Queue limits"})
    broken = write(bad.path, bad.path.read_text() + "<<<<<<< HEAD\n").read_text()
    results = book.search("queue")
    assert [hit.id for hit in results] == [good.record.id]
    assert f"{bad.path.name}:" in results.notices[-1] and "merge markers" in results.notices[-1]
    with pytest.raises(NotFound, match="cannot be read"):
        named(book, bad.record.id)
    with pytest.raises(LorebookError, match="merge markers"):
        update(book, bad, title="Overwritten")
    assert bad.path.read_text() == broken


def test_a_copied_file_is_reported_as_a_twin(book):
    (stored,) = store(book, {"title": "Original"})
    copy = write(stored.path.with_name(f"{stored.path.stem} copy.md"), stored.path.read_text())
    assert titles(book) == ["Original"]
    assert "has the same id" in str(problems_of(book)[0])
    stored.path.unlink()
    assert titles(book) == ["Original"]
    assert (named(book, stored.record.id).path, problems_of(book)) == (copy, [])


def test_eight_processes_write_fifty_records_each(book, repo):
    script = """
import sys
from lorebook import Lorebook
from lorebook.model.record_data import from_data
with Lorebook(sys.argv[1]) as book:
    for n in range(50):
        with book.views.open() as view, view.change() as change:
            change.add(from_data({"id": f"w{sys.argv[2]}-{n}", "title": "Note"}))
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, repo, str(n)]) for n in range(8)]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert len(titles(book)) == len(list(repo.glob(".lorebook/memories/*.md"))) == 400


def test_edits_on_two_branches_merge(book, repo):
    (stored,) = store(book, {"title": "Cache", "tags": ["a"], "statement": "Ten seconds."})
    commit_all(repo)
    git(repo, "checkout", "-qb", "other")
    update(book, stored, statement="One minute.")
    commit_all(repo)
    git(repo, "checkout", "-q", "main")
    update(book, named(book, stored.record.id), title="Cache lifetime")
    commit_all(repo)
    git(repo, "merge", "-q", "other")
    merged = named(book, stored.record.id)
    assert (merged.record.title, merged.record.statement) == ("Cache lifetime", "One minute.")
    assert [event.action for event in events_of(book, merged)] == ["create", "update", "update"]


def test_worktrees_share_their_records(book, repo, tmp_path):
    commit_all(repo)
    git(repo, "worktree", "add", "-qb", "feature", tmp_path / "linked")
    with Lorebook(tmp_path / "linked") as linked:
        (stored,) = store(linked, {"title": "Webhooks repeat"})
    assert [(hit.id, hit.origin) for hit in book.search("webhooks", kinds="memory")] == [
        (stored.record.id, "worktree:feature")
    ]
    assert update(book, named(book, stored.record.id), statement="Often.").path == stored.path
    commit_all(tmp_path / "linked")
    git(repo, "merge", "-q", "feature")
    assert [(hit.origin, hit.text) for hit in book.search("webhooks", kinds="memory")] == [("project", "Often.")]


def test_an_ignored_store_is_shared_by_all_worktrees(book, repo, tmp_path):
    write(repo / ".git/info/exclude", ".lorebook/\n")
    commit_all(repo)
    git(repo, "worktree", "add", "-qb", "feature", tmp_path / "linked")
    with Lorebook(tmp_path / "linked") as linked:
        (stored,) = store(linked, {"title": "Private note"})
    assert stored.store == repo / ".lorebook"
    assert titles(book) == ["Private note"]


def test_the_project_wins_a_tie_with_the_user_store(book, repo):
    store(book, {"title": "Tabs or spaces", "created": "2026-01-01"}, user=True)
    store(book, {"title": "Tabs or spaces", "created": "2026-01-01"})
    assert [hit.origin for hit in book.search("tabs")] == ["project", "user"]
    assert [hit.origin for hit in book.search("tabs", origins="user")] == ["user"]
    with Lorebook(repo, user_store=False) as shared, Lorebook(home=True) as home:
        assert [hit.origin for hit in shared.search("tabs")] == ["project"]
        assert [hit.origin for hit in home.search("tabs")] == ["user"]


def test_a_store_in_a_newer_format_is_refused(book, repo):
    write(repo / ".lorebook/config.yaml", "format: 2\nnew_setting: 1\n")
    for attempt in (lambda: book.search("x"), lambda: store(book, {"title": "x"})):
        with pytest.raises(LorebookError, match="format 2, and this Lorebook reads up to 1"):
            attempt()


@pytest.mark.parametrize("folder", ["memories", "history"])
def test_nothing_is_read_or_written_through_a_link(book, repo, tmp_path, folder):
    outside = write(tmp_path / "outside/secret.md", "# Launch codes\n").parent
    (repo / ".lorebook").mkdir()
    (repo / ".lorebook" / folder).symlink_to(outside)
    with pytest.raises(StoreError, match="link"):
        store(book, {"title": "Note"})
    assert titles(book) == []
    assert [path.name for path in outside.iterdir()] == ["secret.md"]


def test_a_file_saved_on_windows_keeps_its_line_ends(book, repo):
    path = write(repo / ".lorebook/memories/a.md", b"\xef\xbb\xbf---\r\nid: a1\r\ntitle: Old\r\n---\r\nOne\r\nTwo\r\n")
    assert update(book, named(book, "a1"), title="New").record.statement == "One\nTwo"
    assert path.read_bytes().count(b"\n") == path.read_bytes().count(b"\r\n")


def test_two_projects_that_update_one_user_record_lose_nothing(book, tmp_path):
    (stored,) = store(book, {"title": "Shared"}, user=True)

    def add_keys(name):
        with Lorebook(new_repository(tmp_path / name)) as own:
            for number in range(20):
                own.memories.update(stored.record.id, metadata={f"{name}{number}": 1})

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(add_keys, "ab"))
    assert len(named(book, stored.record.id).record.metadata) == 40
