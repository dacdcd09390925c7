"""A private store outlasts what git does to work trees, and an older one gets there whole."""

import itertools
import os
import shutil
import sys
from pathlib import Path

import pytest

from lorebook import Lorebook
from lorebook.model.filter import EVERY_STATUS
from tests.store.helpers import events_of, named, problems_of, selected
from tests.support import commit_all, git, run, run_json, store, write

VERSION_1 = Path(__file__).parents[1] / "formats/v1/store"
OLD_RULE = "# lorebook: '.lorebook'\n/.lorebook/\n# end of lorebook: '.lorebook'\n"


def titles(root):
    with Lorebook(root) as book:
        return sorted(stored.record.title for stored in selected(book))


def everything(root):
    with Lorebook(root) as book:
        assert problems_of(book) == []
        found = selected(book, statuses=EVERY_STATUS)
        return {stored.record.id: (stored.record, events_of(book, stored)) for stored in found}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def add(root, title):
    with Lorebook(root) as book:
        return store(book, {"title": title})[0]


def store_faults(root, *options):
    from lorebook.admin.doctor import examine

    with Lorebook(root, off="vector, rescore") as book:
        return next(found.faults for found in examine(book, fix=bool(options)).findings if found.check == "store")


@pytest.fixture
def old(repo):
    """A private store as the first release laid it out."""
    commit_all(repo)
    write(repo / ".git/info/exclude", OLD_RULE)
    shutil.copytree(VERSION_1, repo / ".lorebook")
    write(repo / ".lorebook/memories/windows.md", b"\xef\xbb\xbf# Saved on Windows\r\n\r\nIt has no date.\r\n")
    os.utime(repo / ".lorebook/memories/windows.md", (1e9, 1e9))
    return repo


@pytest.fixture
def bare(repo, tmp_path):
    """Two worktrees of a bare repository."""
    commit_all(repo)
    git(tmp_path, "clone", "-q", "--bare", repo, "bare.git")
    for name in ("one", "two"):
        git(tmp_path / "bare.git", "worktree", "add", "-q", tmp_path / name)
    return tmp_path / "one", tmp_path / "two"


def test_git_clean_and_a_move_lose_nothing(repo, tmp_path):
    run(repo, "init", "--private")
    add(repo, "Mine alone")
    git(repo, "clean", "-ffdxq")
    assert titles(repo.rename(tmp_path / "moved")) == ["Mine alone"]


def test_worktrees_of_a_bare_repository_share_it_and_can_go(bare):
    one, two = bare
    run(one, "init", "--private")
    add(one, "From one"), add(two, "From two")
    git(two, "worktree", "remove", "--force", one)
    assert titles(two) == ["From one", "From two"]


def test_a_project_in_a_subfolder_is_still_found_from_inside_it(repo, monkeypatch):
    (inner := repo / "service/src").mkdir(parents=True)
    run(repo / "service", "init", "--private")
    add(repo / "service", "Of the service")
    monkeypatch.chdir(inner)
    assert (titles(None), titles(repo)) == (["Of the service"], [])


def test_no_read_starts_the_move(old):
    plan = write(old / "plan.md", "- [ ] Add the route\n")
    before = contents(old)
    reads = ["search tea", "context tea", "list", "status", "board", "board next --peek", "export", "sources list"]
    for command in reads:
        run(old, *command.split())
    run(old, "board", "ingest", plan, "--preview")
    assert "git clean" in store_faults(old)[0].problem
    assert {name: text for name, text in contents(old).items() if name.parts[:2] != (".git", "lorebook")} == before
    assert not (old / ".git/lorebook/store").exists()


def test_an_older_store_that_was_only_read_outlasts_git_clean(old):
    records = everything(old)
    git(old, "clean", "-fdxq")
    assert "doctor --fix" in run(old, "search", "tea", "--text").output
    assert store_faults(old, "--fix") == [] and everything(old) == records
    assert not list(old.glob(".git/lorebook/copy-*"))


def test_an_older_store_moves_to_the_byte_and_back(old):
    records, files = everything(old), contents(old / ".lorebook")
    run(old, "init")
    assert not (old / ".lorebook").exists() and contents(old / ".git/lorebook/store") == files
    git(old, "clean", "-fdxq")
    assert everything(old) == records
    run(old, "init", "--undo", "--private")
    assert contents(old / ".lorebook") == files and everything(old) == records
    assert git(old, "status", "--porcelain") == "?? .lorebook/"
    assert add(old, "Public").store == old / ".lorebook"


@pytest.mark.parametrize(
    "command",
    [
        "learn Retries",
        "update 7f4d8682 --title Tea",
        "delete 7f4d8682 --reason old",
        "board add Another",
        "board create other",
        "board claim 517e8a16",
        "search tea --expect 7f4d8682",
        "sources remove code",
        "purge 7f4d8682",
    ],
)
def test_any_write_moves_it_and_takes_effect(old, command):
    files = contents(old / ".lorebook")
    run(old, *command.split())
    assert not (old / ".lorebook").exists()
    assert contents(old / ".git/lorebook/store") != files


def test_each_worktrees_older_store_is_merged(bare, tmp_path):
    write(tmp_path / "bare.git/info/exclude", OLD_RULE)
    for root, setting in zip(bare, ("exclude: [a/]\ngit_log: true", "exclude: [b/]"), strict=True):
        write(root / ".lorebook/config.yaml", f"format: 1\n{setting}\n")
        write(root / f".lorebook/memories/{root.name}.md", f"# From {root.name}\n")
    add(bare[0], "New")
    assert not any((root / ".lorebook").exists() for root in bare)
    assert titles(bare[1]) == ["From one", "From two", "New"]
    with Lorebook(bare[1]) as book:
        assert book.views.settings.git_log and {"a/", "b/"} <= set(book.views.settings.exclude)


_steps_left = []


def _die_on_cue(event, arguments):
    if _steps_left and event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "shutil.copyfile"):
        _steps_left[0] -= 1
        if _steps_left[0] < 0:
            os._exit(9)


def dies_at(step, work):
    """Work in a process that ends, with no clean-up, before its nth change to the disk. False if it got through."""
    if not (child := os.fork()):
        try:
            sys.addaudithook(_die_on_cue)
            _steps_left.append(step)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, 9)
    return code == 9


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("undo", [False, True])
def test_a_kill_at_any_step_of_a_move_loses_nothing(repo, tmp_path, undo):
    add(repo, "Stored")
    write(repo / ".lorebook/memories/by-hand.md", "# By hand\n")
    write(repo / ".git/info/exclude", OLD_RULE)
    records, files = everything(repo), contents(repo / ".lorebook")
    run(repo, "init", *(["--private"] if undo else ["--undo"]))
    command, place = (("init", "--undo", "--private"), ".lorebook") if undo else (("init",), ".git/lorebook/store")
    for step in itertools.count():
        clone = shutil.copytree(repo, tmp_path / str(step))
        if not dies_at(step, lambda clone=clone: run(clone, *command)):
            break
        assert everything(clone) == records
        run(clone, *command)
        assert contents(clone / place) == files and everything(clone) == records
    assert step > 15


def test_a_move_that_cannot_finish_says_why_and_loses_nothing(old):
    records = everything(old)
    blocker = write(old / ".git/lorebook/store/memories", "")
    assert "nothing is lost" in run(old, "learn", "Retries", ok=False).stderr
    assert everything(old) == records
    blocker.unlink()
    assert store_faults(old, "--fix") == [] and everything(old) == records


def test_an_open_project_follows_the_store_both_ways(old):
    with Lorebook(old) as server:
        assert server.search("tea")
        run(old, "init")
        assert store(server, {"title": "Private"})[0].store == old / ".git/lorebook/store"
        run(old, "init", "--undo", "--private")
        assert store(server, {"title": "Public"})[0].store == old / ".lorebook"
        assert named(server, "7f4d8682").store == old / ".lorebook"


def test_a_record_can_be_written_by_hand_and_saved_again(repo):
    run(repo, "init", "--private")
    path = write(repo / ".lorebook/memories/note.md", "# First draft\n")
    os.utime(path, (1e9, 1e9))
    assert titles(repo) == ["First draft"] and ".lorebook" not in git(repo, "status", "--porcelain")
    add(repo, "Other")
    write(path, "# Second draft\n")
    assert titles(repo) == ["Other", "Second draft"]
    run(repo, "init")
    git(repo, "clean", "-fdxq")
    assert titles(repo) == ["Other", "Second draft"]
    assert (repo / ".git/lorebook/store/memories/note.md.unmerged").read_text() == "# First draft\n"


@pytest.mark.parametrize("kind", ["private", "ignored"])
def test_records_written_by_hand_and_only_read_outlast_git_clean(repo, kind):
    if kind == "private":
        run(repo, "init", "--private")
    else:
        write(repo / ".git/info/exclude", ".lorebook/\n")
    add(repo, "Stored")
    for name, title in (("one", "Draft"), ("one", "Edited"), ("two", "Second")):
        write(repo / f".lorebook/memories/{name}.md", f"# {title}\n")
        assert title in titles(repo) and "doctor --fix" not in run(repo, "status", "--text").output
    git(repo, "clean", "-fdxq")
    assert "doctor --fix" in run(repo, "search", "second", "--text").output
    assert store_faults(repo, "--fix") == [] and titles(repo) == ["Edited", "Second", "Stored"]
    assert len(list(repo.glob(".git/lorebook/copy-*"))) == (kind == "ignored")


def test_what_git_tracks_stays_until_it_is_untracked(repo):
    shared = add(repo, "The team's")
    write(repo / ".lorebook/config.yaml", "git_log: true\n")
    commit_all(repo)
    run(repo, "init", "--private")
    add(repo, "Mine")
    assert titles(repo) == ["Mine", "The team's"] and ".lorebook" not in git(repo, "status", "--porcelain")
    with Lorebook(repo) as book:
        assert book.views.settings.git_log
    git(repo, "rm", "-rq", "--cached", ".lorebook")
    run(repo, "init")
    git(repo, "clean", "-fdxq")
    assert titles(repo) == ["Mine", "The team's"]
    assert run_json(repo, "purge", shared.record.id)["inGit"]


def test_a_plain_folders_store_moves_once_there_is_a_repository(tmp_path):
    run(tmp_path, "init", "--private")
    add(tmp_path, "Before")
    git(tmp_path, "init", "-q")
    add(tmp_path, "After")
    git(tmp_path, "clean", "-fdxq")
    assert titles(tmp_path) == ["After", "Before"]
    write(tmp_path / ".lorebook/memories/note.md", "# By hand\n")
    assert ".lorebook" not in git(tmp_path, "status", "--porcelain")
    run(tmp_path, "init", "--undo", "--private")
    assert "memories/after" in git(tmp_path, "status", "--porcelain", "-uall")


def test_a_source_of_a_tracked_config_can_be_removed_privately(repo):
    write(repo / "notes/a.txt", "Notes\n")
    write(repo / ".lorebook/config.yaml", "sources: [notes]\n")
    commit_all(repo)
    run(repo, "init", "--private")
    run(repo, "sources", "remove", "notes")
    assert "notes" not in run(repo, "sources", "list").stdout
    assert ".lorebook" not in git(repo, "status", "--porcelain")


def test_saved_cases_run_under_their_usual_name(repo):
    run(repo, "init", "--private")
    run(repo, "search", "webhooks", "--expect", add(repo, "Webhooks repeat").record.id)
    run(repo, "eval", repo / ".lorebook/evals", "--fail-under", "0.9")


@pytest.fixture
def ignoring(repo):
    write(repo / ".gitignore", ".lorebook/\n")
    commit_all(repo)
    return repo


def test_an_ignored_store_stays_and_can_be_restored(ignoring):
    write(ignoring / ".lorebook/memories/by-hand.md", "# By hand\n")
    add(ignoring, "Removed on purpose").path.unlink()
    assert add(ignoring, "Before").store == ignoring / ".lorebook"
    records = everything(ignoring)
    git(ignoring, "clean", "-fdxq")
    assert "doctor --fix" in run(ignoring, "search", "before", "--text").output
    assert not (ignoring / ".lorebook").exists()
    add(ignoring, "Between")
    git(ignoring, "clean", "-fdxq")
    add(ignoring, "After")
    assert len(store_faults(ignoring)) == 2 and store_faults(ignoring, "--fix") == []
    assert titles(ignoring) == ["After", "Before", "Between", "By hand"]
    assert records.items() <= everything(ignoring).items()
    assert len(list(ignoring.glob(".git/lorebook/copy-*"))) == 1


def test_an_ignored_store_that_was_only_read_can_be_restored_beside_tracked_files(ignoring):
    write(ignoring / ".lorebook/config.yaml", "format: 1\n")
    git(ignoring, "add", "-f", ".lorebook/config.yaml")
    write(ignoring / ".lorebook/memories/by-hand.md", "# By hand\n")
    assert titles(ignoring) == ["By hand"] and store_faults(ignoring) == []
    git(ignoring, "clean", "-fdxq")
    add(ignoring, "After")
    assert store_faults(ignoring, "--fix") == [] and titles(ignoring) == ["After", "By hand"]
    assert len(list(ignoring.glob(".git/lorebook/copy-*"))) == 1


def test_edits_after_a_read_do_not_look_like_a_wipe(ignoring):
    write(ignoring / ".lorebook/memories/kept.md", "---\nid: kept\n---\n# Kept\n")
    removed = write(ignoring / ".lorebook/memories/removed.md", "# Removed\n")
    assert titles(ignoring) == ["Kept", "Removed"]
    removed.unlink()
    assert len(everything(ignoring)) == 1
    run(ignoring, "delete", "kept", "--reason", "outdated")
    assert len(everything(ignoring)) == 1 and store_faults(ignoring) == []
    assert len(list(ignoring.glob(".git/lorebook/copy-*"))) == 1


def test_an_ignored_store_outlasts_its_worktree(bare, tmp_path):
    write(tmp_path / "bare.git/info/exclude", ".lorebook\n")
    add(bare[0], "From one")
    git(bare[1], "worktree", "remove", bare[0])
    assert store_faults(bare[1], "--fix") == [] and titles(bare[1]) == ["From one"]


def test_a_large_ignored_store_is_copied_with_each_write(ignoring):
    with Lorebook(ignoring) as book:
        store(book, *({"title": f"Note {number}"} for number in range(120)))
        store(book, {"title": "Last"})
    git(ignoring, "clean", "-fdxq")
    assert store_faults(ignoring, "--fix") == [] and len(titles(ignoring)) == 121


@pytest.mark.parametrize("wiped", [False, True])
def test_purge_clears_the_spare_copy(ignoring, wiped):
    add(ignoring, "Kept")
    doomed = add(ignoring, "The zanzibar passphrase")
    if wiped:
        git(ignoring, "clean", "-fdxq")
    run(ignoring, "purge", doomed.record.id)
    assert not [name for name, text in contents(ignoring).items() if "zanzibar" in f"{name}{text}"]
    assert store_faults(ignoring, "--fix") == [] and titles(ignoring) == ["Kept"]


@pytest.mark.parametrize("private", [False, True])
def test_the_spare_copy_goes_when_the_store_is_safe(ignoring, private):
    add(ignoring, "First")
    if private:
        run(ignoring, "init", "--private")
    else:
        write(ignoring / ".gitignore", "")
    add(ignoring, "Second")
    assert not list(ignoring.glob(".git/lorebook/copy-*")) and titles(ignoring) == ["First", "Second"]
