"""Ignore rules, removals and moved folders."""

import shutil

import pytest

from lorebook import Lorebook
from lorebook.server.web.credentials import load_token
from tests.support import commit_all, git, new_repository, run, store, write


def committed(repo):
    commit_all(repo)
    return set(git(repo, "ls-files", ".lorebook").splitlines())


def on_disk(repo):
    return {path.relative_to(repo).as_posix() for path in (repo / ".lorebook").rglob("*") if path.is_file()}


@pytest.mark.parametrize("rule", ["*.jsonl", "history/", "**/history/**", "config.yaml", "*.txt\n*.tsv", "evals"])
@pytest.mark.parametrize("existing", [False, True])
def test_a_general_rule_hides_no_part_of_the_store(repo, book, rule, existing):
    write(repo / ".gitignore", f"{rule}\n")
    if existing:
        write(repo / ".lorebook/.gitignore", ".staging-*/\n.state/\n")
    (stored,) = store(book, {"title": "Webhooks repeat"})
    run(repo, "board", "create", "shop")
    book.expect("webhooks", [stored.record.id])
    assert committed(repo) == on_disk(repo)


def test_a_rule_that_comes_later_hides_no_history(repo, book):
    store(book, {"title": "Webhooks repeat"})
    write(repo / ".gitignore", "*.jsonl\n")
    assert committed(repo) == on_disk(repo)


@pytest.mark.parametrize("rule", [".lorebook/history/", ".lorebook/**/*.jsonl", ".lorebook/*", "*\n!*/\n!*.py", ".*"])
def test_history_that_is_meant_to_be_ignored_stays_so(repo, book, rule):
    write(repo / ".gitignore", f"{rule}\n")
    store(book, {"title": "One"}), store(book, {"title": "Two"})
    assert not [name for name in committed(repo) if "history" in name]


def test_the_stores_own_rule_has_the_last_word(repo, book):
    write(repo / ".gitignore", "*.jsonl\n")
    store(book, {"title": "One"})
    write(rules := repo / ".lorebook/.gitignore", rules.read_text() + "history/\n")
    store(book, {"title": "Two"})
    assert not [name for name in committed(repo) if "history" in name]


def found(book):
    return sorted(hit.title for hit in book.search("webhooks", kinds="memory"))


def test_a_removed_memory_is_not_found_in_an_older_worktree(repo, book, tmp_path):
    (stored,) = store(book, {"title": "Webhooks repeat"})
    commit_all(repo)
    git(repo, "worktree", "add", "-q", tmp_path / "older")
    with Lorebook(tmp_path / "older") as older:
        store(older, {"title": "Webhooks are signed"})
        assert len(found(book)) == 2
        git(repo, "rm", "-q", stored.path)
        assert found(book) == ["Webhooks are signed"]
        commit_all(repo)
        book.sources.forget()
        assert found(book) == ["Webhooks are signed"]
        assert found(older) == ["Webhooks are signed", "Webhooks repeat"]
    git(repo, "revert", "--no-edit", "HEAD")
    assert found(book) == ["Webhooks are signed", "Webhooks repeat"]


def test_a_memory_that_was_squashed_in_and_removed_is_gone_too(repo, book, tmp_path):
    commit_all(repo)
    git(repo, "worktree", "add", "-q", feature := tmp_path / "feature")
    with Lorebook(feature) as other:
        (stored,) = store(other, {"title": "Webhooks repeat"})
    commit_all(feature)
    git(repo, "worktree", "add", "-q", upstream := tmp_path / "upstream")
    git(upstream, "merge", "-q", "--squash", "feature")
    commit_all(upstream, "squashed")
    git(upstream, "rm", "-q", stored.path.relative_to(feature))
    commit_all(upstream)
    assert found(book) == ["Webhooks repeat"]
    git(repo, "merge", "-q", "upstream")
    assert found(book) == []


def test_a_name_that_is_used_again_after_a_removal_is_found(repo, book, tmp_path):
    path = write(repo / ".lorebook/memories/note.md", "# Webhooks repeat\n")
    commit_all(repo)
    path.unlink()
    commit_all(repo)
    git(repo, "worktree", "add", "-q", tmp_path / "newer")
    write(tmp_path / "newer/.lorebook/memories/note.md", "# Webhooks are signed\n")
    assert found(book) == ["Webhooks are signed"]


def personal(root):
    with Lorebook(root) as book:
        return [source.name for source in book.sources.all() if source.saved_in == "user"], load_token(book.project)


@pytest.mark.parametrize("with_git", [True, False])
def test_personal_sources_and_the_token_follow_a_move_but_not_a_copy(tmp_path, with_git):
    first = tmp_path / "first"
    if with_git:
        new_repository(first)
    else:
        (first / ".lorebook").mkdir(parents=True)
    run(first, "index", write(tmp_path / "notes/a.md", "# Notes\n").parent)
    sources, token = before = personal(first)
    assert sources
    moved = first.rename(tmp_path / "second").rename(tmp_path / "third")
    assert personal(moved) == before
    for other in (shutil.copytree(moved, tmp_path / "copy"), new_repository(first)):
        assert personal(other)[0] == [] and personal(other)[1] != token
    assert personal(moved.rename(tmp_path / "fourth")) == before
    assert "fourth" in run(first, "status", "--all", "--text").stdout
