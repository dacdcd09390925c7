import json
import shutil
from dataclasses import replace

import pytest

from lorebook import Lorebook
from lorebook.admin.purge import purge
from lorebook.errors import NotFound, StoreError
from lorebook.store.history import Event
from tests.store.helpers import events_of, named
from tests.support import agent, commit_all, git, new_repository, run, run_json, store, write

# Made-up words that no stemmer changes, so that any file which keeps one has these bytes.
TITLE, OLD, NEW = "The zyqwox vault", "Its nickname is qixjolv, says Ops.", "The passphrase became vruxkaz in May."
WORDS = ("zyqwox", "qixjolv", "vruxkaz")


def files_with(book, *needles, also=()):
    """Every file under the cache, the home folder, the clone's state and the stores that has any of these bytes."""
    project = book.project
    folders = {project.folders.cache, project.folders.home, project.state, *(o.store for o in project.origins()), *also}
    needles = [needle.encode() if isinstance(needle, str) else needle for needle in needles]
    paths = (path for folder in folders for path in folder.rglob("*"))
    return sorted(
        path.name
        for path in paths
        if any(needle in bytes(path) for needle in needles)
        or (path.is_file() and any(needle in path.read_bytes() for needle in needles))
    )


def vectors_of(book, record_id):
    """The bytes that stand for the record in the vector cache."""
    book.index()
    sql = "SELECT vector FROM passages JOIN entries e ON e.id = entry WHERE key = ?"
    with book.views.open() as view:
        cache, (vector,) = view.index.vectors(view.model().profile.space), view.index.db.column(sql, record_id)
    return [
        cache.db.value("SELECT pooled FROM vectors WHERE id = ?", vector)[:48],
        cache.tokens([vector])[vector][:48],
    ]


def leak(book, **options):
    """A record that was edited, searched for and checked for conflicts. Returns its id and its vectors."""
    record_id = book.memories.create("gotcha", TITLE, OLD, tags=["ops"], **options).stored.record.id
    vectors = vectors_of(book, record_id)
    with book.views.open() as view, view.change() as change:
        stored = named(book, record_id)
        change.update(stored, replace(stored.record, statement=NEW), Event("update"))
    vectors += vectors_of(book, record_id)
    assert book.search("zyqwox passphrase", log_as="cli")[0].id == record_id
    book.conflicts.open()
    return record_id, vectors


def test_no_byte_is_left_and_the_rest_is_unharmed(book, repo, monkeypatch):
    write(repo / "README.md", "# Shop\n\nInvoices are sent nightly.\n")
    (kept,) = store(book, {"title": "Prices are in cents"})
    record_id, vectors = leak(book)
    write(repo / f".lorebook/.staging-{book.project.key}/0", OLD)
    write(book.project.state / "journal.new", OLD)
    path = named(book, record_id).path
    shutil.copy(path, f"{path}.unmerged")
    write(path.with_name(f"{path.name}~"), path.read_text().encode("utf-16"))
    assert all(files_with(book, needle) for needle in (*WORDS, *vectors))

    report = purge(book, record_id[:8])

    assert files_with(book, *WORDS, *vectors, record_id) == []
    assert (len(report.removed), report.quoted_in, report.in_git) == (4, [], False)
    with pytest.raises(NotFound):
        named(book, record_id)
    monkeypatch.setattr(
        "lorebook.index.sqlite.vectors.SqliteVectors.add", lambda *arguments: pytest.fail("a vector was lost")
    )
    assert book.index().pending == 0
    assert book.search("money amounts in cents")[0].id == kept.record.id


def test_other_records_lose_their_links_and_the_quotes_in_their_history(book):
    record_id, _ = leak(book)
    (other,) = store(book, {"title": "Vault access", "statement": f"Note: {OLD.upper()}", "links": [record_id]})
    with book.views.open() as view, view.change() as change:
        other = change.update(other, replace(other.record, statement="Ask Ops."), Event("update", "tidied the text"))
        other = change.log(other, Event("note", message=f"Copied from\n{NEW.replace(' ', '  ')} Done."))
        change.log(other, Event("resolve", "qixjolv is out of date", data={"between": [record_id], "rule": "title"}))

    report = purge(book, record_id)

    assert files_with(book, *WORDS, "QIXJOLV") == []
    after = named(book, other.record.id)
    assert (after.record.statement, after.record.links, len(report.edited)) == ("Ask Ops.", (), 2)
    _, update, note, resolve, unlink = events_of(book, after)
    assert (update.reason, update.changes["statement"]["from"]) == ("tidied the text", "Note: [purged].")
    assert (note.message, resolve.data["rule"], unlink.action) == ("Copied from\n[purged]. Done.", "title", "unlink")


def test_other_text_that_repeats_it_is_named_and_left(book, repo):
    record_id, _ = leak(book)
    (twin,) = store(book, {"title": "Twin", "statement": f"Mind this. {NEW}"})
    write(repo / "docs/ops.md", f"# Ops\n\n{OLD}\n")
    report = purge(book, record_id)
    assert report.quoted_in == [book.project.show(twin.path), "docs/ops.md"]
    assert NEW in twin.path.read_text() and "docs/ops.md" in report.text()


def test_copies_in_sibling_worktrees_go_and_git_is_reported(book, repo, tmp_path):
    record_id, vectors = leak(book)
    commit_all(repo)
    git(repo, "worktree", "add", "-q", linked := tmp_path / "linked")
    with Lorebook(linked) as there:
        assert there.search("zyqwox", log_as="cli")
        report = run_json(repo, "purge", record_id)
        assert files_with(book, *WORDS, *vectors) == []
        assert not there.search("zyqwox vault")
    assert report["inGit"] and report["git"]["commits"] == [git(repo, "rev-parse", "--short", "HEAD")]
    assert len(report["git"]["staged"]) == len(report["git"]["paths"]) == 2


@pytest.mark.parametrize("where", ["stash", "reflog", "branch"])
def test_git_is_searched_beyond_the_current_branch(book, repo, where):
    commit_all(repo)
    record_id, _ = leak(book)
    if where == "stash":
        git(repo, "stash", "-u")
        git(repo, "stash", "apply")
    else:
        commit_all(repo)
        if where == "branch":
            git(repo, "branch", "old")
        git(repo, "reset", "-q", "HEAD~")
    assert "git still has it in 1 commit" in run(repo, "purge", record_id, "--text").stdout


def test_a_users_record_leaves_every_project(book, repo, tmp_path):
    record_id, vectors = leak(book, user=True)
    second_root = new_repository(tmp_path / "second")
    with Lorebook(second_root) as second, Lorebook(home=True) as home:
        (other,) = store(second, {"title": "Vault access"})
        with second.views.open() as view, view.change() as change:
            change.log(other, Event("note", NEW))
        for reader in (second, home):
            assert reader.search("zyqwox", log_as="cli")
        report = purge(book, record_id)
        assert files_with(second, *WORDS, *vectors, also=[book.project.state]) == []
        assert [hit.title for hit in second.search("zyqwox vault")] == ["Vault access"]
    assert report.caches == 3


def test_a_projects_record_leaves_other_projects_caches_alone_but_not_its_own_old_one(repo, tmp_path):
    with Lorebook(repo) as book:
        record_id, vectors = leak(book)
    with Lorebook(new_repository(tmp_path / "second")) as second, Lorebook(repo.rename(tmp_path / "moved")) as moved:
        second.search("anything", log_as="cli")
        purge(moved, record_id)
        assert files_with(moved, *WORDS, *vectors) == []
        assert len(second.queries.recent()) == 1


def test_under_a_running_server(book, repo):
    store(book, {"title": "Prices are in cents"})
    record_id, vectors = leak(book)
    book.close()
    with agent(repo) as server:
        assert "vruxkaz" in server.call("search", query="zyqwox passphrase")
        run(repo, "purge", record_id)
        assert files_with(book, *WORDS, *vectors) == []
        assert "vruxkaz" not in server.call("search", query="vault passphrase")
        assert "cents" in server.call("search", query="prices")
        server.call("remember", type="note", statement="The server still writes.")
    assert files_with(book, *WORDS, *vectors) == []


def test_a_task_loses_its_claim_and_its_handle_is_not_given_out_again(book, repo):
    store(book, {"kind": "task", "title": TITLE, "handle": "item-007"})
    book.packages.next(agent="a")
    book.tasks.update("item-007", status="blocked", reason=OLD)
    purge(book, "item-007")
    assert files_with(book, *WORDS) == []
    assert book.tasks.add("Another").task.record.handle == "item-008"


def test_a_decision_leaves_the_outcome_of_the_task_that_made_it(book):
    book.tasks.add("Open the safe")
    book.packages.next(agent="a")
    book.tasks.finish("item-001", decisions=[OLD + " It is long." * 30, "Keep the door shut."], notes="All went well.")
    report = purge(book, book.search("qixjolv", kinds="memory")[0].id)
    assert files_with(book, *WORDS) == report.quoted_in == []
    task = book.tasks.get("item-001")
    assert (task.status, task.record.metadata["outcome"]["decisions"][1]) == ("done", "Keep the door shut.")


def test_a_merged_duplicate_leaves_the_history_of_the_one_that_was_kept(book):
    twins = store(book, *({"type": "learning", "title": TITLE, "statement": OLD} for _ in range(2)))
    book.upkeep.consolidate()
    first, second = (twin.record.id for twin in twins)
    assert purge(book, first).quoted_in == [book.project.show(twins[1].path)]
    purge(book, second)
    assert files_with(book, *WORDS) == []


def test_saved_eval_cases_go_with_it(book):
    record_id, _ = leak(book)
    (kept,) = store(book, {"title": "Prices are in cents"})
    book.expect("what is the zyqwox passphrase?", [record_id])
    cases = book.expect("how are prices kept?", [kept.record.id])
    purge(book, record_id)
    assert files_with(book, *WORDS) == []
    assert json.loads((cases / "queries.jsonl").read_text())["text"] == "how are prices kept?"


@pytest.mark.parametrize("state", ["deleted", "broken", "gone"])
def test_a_record_in_any_state_can_be_purged(book, repo, state):
    record_id, vectors = leak(book)
    path = named(book, record_id).path
    if state == "deleted":
        run(repo, "delete", record_id, "--reason", "leaked")
    elif state == "broken":
        write(path, "<<<<<<< HEAD\n" + path.read_text())
    else:
        path.unlink()
    purge(book, record_id[:8])
    assert files_with(book, *WORDS, *vectors) == []


@pytest.mark.parametrize("broken", [False, True])
@pytest.mark.parametrize("form", ["[{short}]", "{path}", "{path}:3"])
def test_a_record_is_purged_by_any_name_that_is_printed(book, form, broken):
    kept, doomed = store(book, {"title": "Prices are in cents"}, {"title": TITLE})
    if broken:
        write(doomed.path, "<<<<<<< HEAD\n" + doomed.path.read_text())
    purge(book, form.format(short=doomed.record.short_id, path=book.project.show(doomed.path)))
    assert files_with(book, *WORDS) == [] and kept.path.exists()


def test_a_handle_is_purged_on_its_own_board(book):
    tasks = [{"title": TITLE, "type": "task", "board": board, "handle": "item-001"} for board in ("media", "shop")]
    doomed, kept = store(book, *tasks)
    assert purge(book, "media/item-001").id == doomed.record.id and kept.path.exists()


def test_a_hand_written_record_in_a_plain_folder(tmp_path):
    write(tmp_path / ".lorebook/memories/note.md", f"# {TITLE}\n\n{OLD}\n")
    with Lorebook(tmp_path) as book:
        purge(book, book.search("zyqwox")[0].id)
        assert files_with(book, *WORDS) == []


def test_a_purge_that_was_cut_short_is_finished_by_doctor(book, repo, monkeypatch):
    record_id, vectors = leak(book)

    def fail(*arguments):
        raise StoreError("the cache is in use")

    with monkeypatch.context() as patch, pytest.raises(StoreError, match=f"lorebook purge {record_id}"):
        patch.setattr("lorebook.admin.purge.scrub_cache", fail)
        purge(book, record_id)
    assert files_with(book, *WORDS)
    assert "cut short" in run(repo, "doctor", ok=False).stdout
    run(repo, "doctor", "--fix")
    assert files_with(book, *WORDS, *vectors) == []


def test_an_unknown_id_is_an_error_and_changes_nothing(book, repo):
    record_id, _ = leak(book)
    for name in ("item-999", "../x", "*", "00000000-0000-4000-8000-000000000000"):
        assert "no record has the id" in run(repo, "purge", name, ok=False).stderr
    assert named(book, record_id) and book.queries.recent()
