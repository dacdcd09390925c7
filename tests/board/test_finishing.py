import time

import pytest

from lorebook import Lorebook
from lorebook.errors import InvalidInput
from tests.support import commit_all, git, write


def test_files_and_commits_are_counted_from_the_claim(book, repo):
    for name in ("old.py", "edited.py", "removed.py"):
        write(repo / name, "0\n")
    book.tasks.add("Cart")
    commit_all(repo, "Before")
    write(repo / "scratch.txt", "someone else's\n")
    time.sleep(0.05)
    book.tasks.next()
    for name in ("src/naïve cart.py", "src/total.py"):
        write(repo / name, "1\n")
        git(repo, "add", name, ".lorebook")
        git(repo, "commit", "-qm", f"Add {name[4:9]}")
    write(repo / "edited.py", "2\n")
    write(repo / "new.py", "3\n")
    (repo / "removed.py").unlink()
    outcome = book.tasks.finish("item-001", verified=True, verification="12 tests pass").task.outcome
    assert outcome.files == ("edited.py", "new.py", "removed.py", "src/naïve cart.py", "src/total.py")
    assert outcome.commits == (git(repo, "rev-parse", "HEAD~1"), git(repo, "rev-parse", "HEAD"))
    assert (outcome.summary, outcome.verified, outcome.verification) == ("Add naïve; Add total", True, "12 tests pass")


def test_a_claim_before_the_first_commit(book, repo):
    book.tasks.add("Start")
    book.tasks.next()
    write(repo / "a.py", "1\n")
    commit_all(repo)
    assert book.tasks.finish("item-001").task.outcome.files == ("a.py",)


def test_what_a_merge_brings_is_not_the_tasks_work(book, repo):
    book.tasks.add("Cart")
    commit_all(repo)
    git(repo, "worktree", "add", "-q", "-b", "other", other := repo.parent / "other")
    book.tasks.next()
    for folder in (repo, other):
        write(folder / f"{folder.name}.py", "1\n")
        commit_all(folder)
    git(repo, "merge", "-q", "--no-edit", "other")
    assert book.tasks.finish("item-001").task.outcome.files == ("repo.py",)


def test_a_folder_without_git(tmp_path):
    with Lorebook(tmp_path) as book:
        book.tasks.add("Cart")
        assert book.tasks.finish(book.tasks.next().task.id, files="a.py").task.outcome.files == ("a.py",)


def test_what_a_task_taught_becomes_memories(book):
    task = book.tasks.add("Billing store", files="src/db.py", tags="billing").task
    said = {"patterns": ["Wrap writes in a transaction"], "learnings": "Vacuum locks the table\nIndexes bloat"}
    done = book.tasks.finish(task.id, decisions="Use Postgres, not MySQL, for billing", verified=True, **said)
    records = [stored.record for stored in done.memories]
    assert [record.type for record in records] == ["decision", "pattern", "learning", "learning"]
    assert records[0].statement == "Use Postgres, not MySQL, for billing"
    assert all(r.linked("from_task") == [task.id] and r.files == ("src/db.py",) and r.verified_at for r in records)
    assert book.search("billing store", kinds="task")[0].id == task.id


def test_finishing_names_the_tasks_that_became_ready(book):
    for title, needs in [("a", ""), ("b", ""), ("c", "item-001"), ("d", "item-001,item-002"), ("e", "item-001")]:
        book.tasks.add(title, depends_on=needs)
    book.tasks.update("item-005", status="blocked", reason="needs a")
    done = book.tasks.finish("item-001")
    assert [(task.title, task.status) for task in done.ready] == [("c", "pending"), ("e", "pending")]
    assert "item-005 was unblocked" in done.text()


def test_a_failed_finish_leaves_nothing(book):
    book.tasks.add("Cart")
    with pytest.raises(InvalidInput, match="not a date"):
        book.tasks.finish("item-001", decisions="Use cents", learnings="Floats drift", event_at="someday")
    assert (book.tasks.get("item-001").status, list(book.memories.list())) == ("pending", [])


def test_finishing_twice_needs_a_reopening_and_keeps_both_outcomes(book):
    book.tasks.add("Cart")
    book.tasks.finish("item-001", decisions="Use cents")
    with pytest.raises(InvalidInput, match="already done; reopen"):
        book.tasks.finish("item-001")
    book.tasks.update("item-001", status="pending")
    assert book.tasks.finish("item-001", decisions="Round up").task.outcome.decisions == ("Use cents", "Round up")


@pytest.mark.parametrize("author", ["Test <test@example.org>", "Mate <mate@example.org>"])
@pytest.mark.parametrize("how", ["pull --rebase", "pull --no-rebase --no-edit", "rebase", "pull first", "pull only"])
def test_a_teammates_commits_are_not_the_tasks_work(book, repo, how, author):
    book.tasks.add("Cart")
    commit_all(repo)
    git(repo.parent, "clone", "-q", repo, theirs := repo.parent / "theirs")
    git(repo, "switch", "-qc", "cart")
    book.tasks.next()
    if how == "rebase":  # Their commits are made in this very worktree.
        commit_all(theirs := repo)
        git(repo, "switch", "-q", "main")
    for number in range(30):
        git(theirs, "add", write(theirs / f"theirs{number}.py", "1\n"))
        git(theirs, "commit", "-qm", f"Theirs {number}", "--author", author)
    git(repo, "switch", "-q", "cart")
    if how in ("pull first", "pull only"):
        git(repo, "pull", "-q", theirs, "main")
    if how != "pull only":
        write(repo / "cart.py", "1\n")
        commit_all(repo, "Add the cart")
    if how.startswith("pull --"):
        git(repo, *how.split(), theirs, "main")
    elif how == "rebase":
        git(repo, "rebase", "main")
    outcome = book.tasks.finish("item-001").task.outcome
    expected = ((), 0, "") if how == "pull only" else (("cart.py",), 1, "Add the cart")
    assert (outcome.files, len(outcome.commits), outcome.summary) == expected


def test_work_merged_from_another_worktree_is_the_tasks(book, repo):
    book.tasks.add("Cart")
    commit_all(repo)
    book.tasks.next()
    git(repo, "worktree", "add", "-q", "-b", "cart", other := repo.parent / "other")
    write(other / "cart.py", "1\n")
    commit_all(other)
    git(repo, "merge", "-q", "cart")
    assert book.tasks.finish("item-001").task.outcome.commits == (git(other, "rev-parse", "HEAD"),)


def test_a_control_character_in_a_commit_subject(book, repo):
    book.tasks.add("Cart")
    commit_all(repo, "Before")
    book.tasks.next()
    write(repo / "cart.py", "items = []\n")
    commit_all(repo, "Add \x01 the cart")
    assert book.tasks.finish("item-001").task.outcome.commits == (git(repo, "rev-parse", "HEAD"),)
