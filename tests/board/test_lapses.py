"""A task is done for as long as git has its work."""

import shutil
import subprocess

import pytest

from lorebook import Lorebook
from tests.support import commit_all, git, run, write

BASE = "".join(f"line_{n} = {n}\n" for n in range(20))
CART = BASE.replace("line_2 = 2\n", "def cart():\n    return total(items)\n")


@pytest.fixture(params=["committed", "ignored"])
def board(request, book, repo):
    """`Cart` and its dependent `Pay`, in a store that git holds or ignores."""
    write(repo / "app.py", BASE)
    write(repo / ".gitignore", ".lorebook/\n" if request.param == "ignored" else "")
    book.tasks.add("Cart")
    book.tasks.add("Pay", depends_on="item-001")
    commit_all(repo, "Start")
    return book


committed = pytest.mark.parametrize("board", ["committed"], indirect=True)


def commit_code(folder, message):
    git(folder, "add", "-A")
    git(folder, "reset", "-q", "--", ".lorebook")
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


def work(folder, style="apart"):
    """Do `Cart`. Its code is committed `apart` from its file, `together` with it, or `never`. Returns the commit."""
    with Lorebook(folder) as book:
        assert book.tasks.next().task.title == "Cart"
        write(folder / "app.py", CART)
        write(folder / "cart.py", "items = []\n")
        code = commit_code(folder, "Add the cart") if style == "apart" else None
        book.tasks.finish("item-001")
        if style != "never":
            commit_all(folder, "Finish the cart")
        assert_done(book)
    return code or git(folder, "rev-parse", "HEAD")


def assert_done(book):
    assert (book.tasks.get("item-001").status, book.tasks.next(peek=True).task.title) == ("done", "Pay")


def assert_gone(book, why):
    task, status = book.tasks.get("item-001"), book.tasks.status()
    assert (task.status, why in task.reason) == ("pending", True), task.reason
    assert (status.counts, status.next.title, task.reason in status.text()) == ({"pending": 2}, "Cart", True)
    assert [need.name for need in book.tasks.get("item-002").waits_for] == ["item-001"]
    assert [task.title for task in book.tasks.list(statuses="pending")] == ["Cart", "Pay"]


def move_on(repo, text=None):
    write(repo / "app.py", text or (repo / "app.py").read_text().replace("line_18 = 18", "line_18 = 'other'"))
    commit_code(repo, "Other work")


styles = pytest.mark.parametrize("style", ["apart", "together"])


@styles
def test_a_deleted_branch_and_its_return(board, repo, style):
    git(repo, "switch", "-qc", "cart")
    work(repo, style)
    tip = git(repo, "rev-parse", "HEAD")
    git(repo, "switch", "-q", "main")
    assert_done(board)
    git(repo, "branch", "-D", "cart")
    move_on(repo)
    assert_gone(board, "the branch cart was deleted")
    assert "the branch cart was deleted" in run(repo, "board").stdout
    assert board.search("Cart", kinds="task")[0].entry.status == "pending"
    assert git(repo, "status", "--porcelain") == ""
    git(repo, "branch", "rescued", tip)
    assert_done(board)
    assert board.search("Cart", kinds="task")[0].entry.status == "done"


@styles
def test_a_revert_and_the_revert_of_that(board, repo, style):
    git(repo, "revert", "--no-edit", work(repo, style))
    assert_gone(board, f"reverted by {git(repo, 'rev-parse', 'HEAD')[:10]}")
    git(repo, "revert", "--no-edit", "HEAD")
    assert_done(board)


@pytest.mark.parametrize("message", ["Roll back the cart (#12)", "Not now"])
def test_a_revert_under_another_name(board, repo, message):
    git(repo, "revert", "--no-commit", work(repo))
    git(repo, "commit", "-qm", message)
    assert_gone(board, "reverted")


@pytest.mark.parametrize("how", ["--squash", "--no-ff"])
def test_a_reverted_merge_counts_though_the_branch_is_still_there(board, repo, how):
    git(repo, "switch", "-qc", "cart")
    work(repo)
    git(repo, "switch", "-q", "main")
    git(repo, "merge", how, "--no-commit", "cart")
    git(repo, "commit", "-qm", "Cart (#1)")
    git(repo, "revert", "--no-edit", "-m", "1", "HEAD")
    assert_gone(board, "reverted")


def test_reverted_work_is_handed_out_once_and_can_be_done_again(board, repo):
    git(repo, "revert", "--no-edit", work(repo))
    git(repo, "worktree", "add", "-q", "-b", "again", other := repo.parent / "again")
    with Lorebook(other) as there:
        assert "reverted" in there.packages.next().text
        assert (board.tasks.next().task, board.tasks.get("item-001").status) == (None, "in_progress")
        write(other / "app.py", CART)
        again = commit_code(other, "Add the cart again")
        assert there.tasks.finish("item-001").task.outcome.commits == (again,)
    assert_done(board)


@committed
@styles
def test_another_clone_sees_a_revert(board, repo, style):
    code = work(repo, style)
    git(repo.parent, "clone", "-q", repo, clone := repo.parent / "clone")
    with Lorebook(clone) as theirs:
        assert_done(theirs)
        git(clone, "revert", "--no-edit", code)
        assert theirs.tasks.next().task.title == "Cart"
        theirs.tasks.finish("item-001")
        assert_done(theirs)


@styles
def test_a_reset(board, repo, style):
    start = git(repo, "rev-parse", "HEAD")
    work(repo, style)
    git(repo, "reset", "-q", "--mixed", start)
    assert_done(board)
    git(repo, "reset", "-q", "--hard")
    git(repo, "clean", "-fdq")
    assert_gone(board, "dropped from main" if style == "apart" else "discarded")


def test_uncommitted_work_lasts_in_a_stash_and_no_longer(board, repo):
    work(repo, "never")
    git(repo, "stash", "-qu")
    assert_done(board)
    git(repo, "stash", "drop")
    assert_gone(board, "discarded")


def test_code_that_is_discarded_while_the_tasks_file_stays(board, repo):
    work(repo, "never")
    git(repo, "checkout", "app.py")
    (repo / "cart.py").unlink()
    assert_gone(board, "discarded")
    write(repo / "app.py", BASE + "unrelated = 1\n")
    commit_all(repo)
    assert_gone(board, "discarded")


def test_work_that_is_polished_after_the_finish(board, repo):
    work(repo, "never")
    write(repo / "app.py", CART.replace("total(items)", "sum(items)"))
    (repo / "cart.py").rename(repo / "basket.py")
    assert_done(board)
    commit_all(repo)
    assert_done(board)


@committed
def test_work_that_is_rewritten_before_it_is_committed_with_its_task(board, repo):
    work(repo, "never")
    write(repo / "app.py", CART.replace("def cart():\n    return total(items)", "cart = Cart()"))
    (repo / "cart.py").rename(repo / "basket.py")
    assert_done(board)
    commit_all(repo)
    assert_done(board)


def test_a_worktree_that_is_removed_by_force(board, repo):
    git(repo, "worktree", "add", "-q", "-b", "cart", other := repo.parent / "other")
    work(other, "never")
    assert_done(board)
    git(repo, "worktree", "remove", "--force", other)
    assert_gone(board, "discarded")


def test_a_claim_ends_with_its_worktree(board, repo):
    git(repo, "worktree", "add", "-q", "-b", "cart", other := repo.parent / "other")
    with Lorebook(other) as there:
        there.tasks.next(agent="ann")
    assert board.tasks.next(peek=True).task is None
    git(repo, "worktree", "remove", "--force", other)
    assert_gone(board, "the worktree other was removed")


@committed
@pytest.mark.parametrize("status", ["claim", "done", "cancel"])
def test_a_change_of_status_without_code_goes_with_its_branch(board, repo, status):
    git(repo, "switch", "-qc", "cart")
    changed = board.tasks.update("item-001", status=status).task.status
    commit_all(repo)
    git(repo, "switch", "-q", "main")
    assert board.tasks.get("item-001").status == changed
    git(repo, "branch", "-D", "cart")
    assert_gone(board, "no longer")


@styles
@pytest.mark.parametrize("how", ["merge", "squash", "rebase", "cherry-pick", "push"])
def test_work_that_arrives_under_other_hashes_stays_done(board, repo, style, how):
    git(repo, "switch", "-qc", "cart")
    code = work(repo, style)
    git(repo, "switch", "-q", "main")
    move_on(repo)
    git(repo.parent, "init", "-q", "--bare", "hub")
    git(repo, "remote", "add", "origin", repo.parent / "hub")
    steps = {
        "merge": ["merge --no-edit cart"],
        "squash": ["merge --squash cart", "commit -m Squashed"],
        "rebase": ["rebase main cart", "switch main", "merge cart"],
        "cherry-pick": [f"cherry-pick {code}"],
        "push": ["push origin cart"],
    }
    for step in (*steps[how], "branch -D cart", "reflog expire --expire=now --all", "gc -q --prune=now"):
        git(repo, *step.split())
    assert_done(board)
    write(repo / "cart.py", "rewritten = True\n")
    move_on(repo, "rewritten = True\n")
    assert_done(board)
    shutil.rmtree(board.project.cache)
    with Lorebook(repo) as fresh:
        assert_done(fresh)


def test_a_squash_keeps_work_that_the_next_task_rewrote(board, repo):
    git(repo, "switch", "-qc", "cart")
    work(repo)
    board.tasks.next()
    write(repo / "app.py", BASE + "pay = True\n")
    (repo / "cart.py").unlink()
    commit_code(repo, "Pay")
    board.tasks.finish("item-002")
    commit_all(repo)
    for step in ("switch main", "merge --squash cart", "commit -m Squashed", "branch -D cart"):
        git(repo, *step.split())
    assert board.tasks.status().counts == {"done": 2}


def test_a_task_that_removes_what_another_added_is_no_revert(board, repo):
    code = work(repo)
    board.tasks.next()
    git(repo, "revert", "--no-commit", code)
    git(repo, "commit", "-qm", "Remove the scaffolding")
    board.tasks.finish("item-002")
    assert board.tasks.status().counts == {"done": 2}


@pytest.mark.parametrize(("name", "data"), [("logo.png", b"\0\1"), ("é x.py", b"a\r\nb\r\n"), ("empty", b"")])
def test_any_kind_of_file_is_followed(board, repo, name, data):
    board.tasks.next()
    write(repo / name, data)
    board.tasks.finish("item-001")
    assert_done(board)
    code = commit_code(repo, "Add it")
    assert_done(board)
    commit_all(repo)
    git(repo, "revert", "--no-edit", code)
    assert_gone(board, "reverted")


@committed
def test_git_runs_only_after_a_change_and_not_for_each_task(board, repo, monkeypatch):
    started, real = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *given, **more: started.append(given) or real(*given, **more))

    def processes():
        started.clear()
        board.tasks.status()
        return len(started)

    counts = []
    for number in range(6):
        task = board.tasks.add(f"Job {number}").task
        write(repo / f"job{number}.py", "x = 1\n")
        board.tasks.finish(task.id)
        commit_all(repo)
        counts.append((processes(), processes()))
    assert set(counts) == {(counts[0][0], 0)}


def test_a_claim_outlasts_a_switch_of_branch_and_a_moved_folder(board, repo):
    board.tasks.next()
    git(repo, "switch", "-qc", "cart")
    assert board.tasks.get("item-001").status == "in_progress"
    git(repo, "switch", "-q", "main")
    with Lorebook(repo.rename(repo.parent / "moved")) as moved:
        assert moved.tasks.get("item-001").status == "in_progress"


@committed
def test_another_edit_of_the_same_line_does_not_bring_discarded_work_back(board, repo):
    work(repo, "never")
    git(repo, "reset", "-q", "--hard")
    git(repo, "clean", "-fdq")
    move_on(repo, BASE.replace("line_2 = 2", "line_2 = 'two'"))
    assert_gone(board, "discarded")


@committed
def test_work_whose_every_line_a_conflict_changed_stays_done(board, repo):
    git(repo, "switch", "-qc", "cart")
    board.tasks.next()
    write(repo / "app.py", BASE.replace("line_2 = 2", "line_2 = 'ours'"))
    commit_code(repo, "Add the cart")
    board.tasks.finish("item-001")
    commit_all(repo)
    git(repo, "switch", "-q", "main")
    move_on(repo, BASE.replace("line_2 = 2", "line_2 = 'theirs'"))
    with pytest.raises(subprocess.CalledProcessError):
        git(repo, "rebase", "main", "cart")
    git(repo, "add", write(repo / "app.py", BASE.replace("line_2 = 2", "line_2 = 'both'")))
    assert_done(board)
    git(repo, "-c", "core.editor=true", "rebase", "--continue")
    assert_done(board)
    for step in ("switch main", "merge --squash cart", "commit --no-edit", "branch -D cart"):
        git(repo, *step.split())
    assert_done(board)


@committed
def test_a_damaged_cache_is_worked_out_again(board, repo):
    git(repo, "revert", "--no-edit", work(repo))
    assert_gone(board, "reverted")
    for path in (*board.project.cache.glob("*.lapses"), *board.project.cache.glob("*.effects")):
        write(path, "{")
    assert_gone(board, "reverted")


@pytest.mark.parametrize("fate", ["deleted", "reverted", "squashed"])
def test_work_that_was_committed_without_a_claim_is_followed(board, repo, fate):
    git(repo, "switch", "-qc", "cart")
    write(repo / "app.py", CART)
    code = commit_code(repo, "Add the cart")
    board.tasks.finish("item-001")
    assert_done(board)
    if fate == "reverted":
        git(repo, "revert", "--no-edit", code)
    else:
        git(repo, "switch", "-q", "-")
        if fate == "squashed":
            git(repo, "merge", "--squash", "cart")
            commit_code(repo, "Carts")
        git(repo, "branch", "-D", "cart")
    if fate == "squashed":
        assert_done(board)
    else:
        assert_gone(board, fate)


def test_a_revert_of_several_commits_under_another_name(board, repo):
    code = work(repo)
    write(repo / "other.py", "other = 1\n")
    git(repo, "revert", "--no-commit", commit_code(repo, "Other work"), code)
    commit_code(repo, "Take out the broken features")
    assert_gone(board, "reverted")


@committed
def test_work_that_was_committed_before_its_claim_is_followed(board, repo):
    git(repo, "switch", "-qc", "cart")
    write(repo / "app.py", CART)
    commit_code(repo, "Add the cart")
    board.tasks.next()
    board.tasks.finish("item-001")
    git(repo, "switch", "-q", "main")
    assert_done(board)
    git(repo, "branch", "-D", "cart")
    assert_gone(board, "deleted")


@pytest.mark.parametrize("squashed_first", [False, True])
def test_a_merge_that_takes_nothing_keeps_nothing(board, repo, squashed_first):
    git(repo, "switch", "-qc", "cart")
    work(repo, "together")
    squash = ("merge --squash cart", "commit -m Squashed") * squashed_first
    for step in ("switch main", *squash, "merge -s ours --no-edit cart", "branch -d cart"):
        git(repo, *step.split())
    if squashed_first:
        assert_done(board)
    else:
        assert_gone(board, "deleted")


@committed
@pytest.mark.parametrize("steps", [["revert -n HEAD~1"], ["checkout HEAD~2 -- app.py", "rm cart.py"]])
def test_a_revert_that_is_only_staged(board, repo, steps):
    work(repo)
    for step in steps:
        git(repo, *step.split())
    assert_gone(board, "staged")
    git(repo, "reset", "-q", "--hard")
    assert_done(board)


@committed
def test_another_clone_sees_the_revert_of_a_squash_without_the_tasks_file(board, repo):
    git(repo, "switch", "-qc", "cart")
    work(repo)
    git(repo, "switch", "-q", "main")
    for paths in (["app.py", "cart.py"], [".lorebook"]):
        git(repo, "checkout", "cart", "--", *paths)
        git(repo, "commit", "-qm", "Squashed")
    git(repo, "branch", "-D", "cart")
    git(repo.parent, "clone", "-q", "--no-local", repo, clone := repo.parent / "clone")
    with Lorebook(clone) as theirs:
        assert_done(theirs)
        git(clone, "revert", "-n", "HEAD~1")
        assert_gone(theirs, "staged")
        git(clone, "commit", "-q", "--no-edit")
        assert_gone(theirs, "reverted")
        git(clone, "revert", "--no-edit", "HEAD")
        assert_done(theirs)


def test_a_new_file_that_is_renamed_before_it_is_committed(board, repo):
    board.tasks.next()
    write(repo / "cart.py", CART)
    board.tasks.finish("item-001")
    (repo / "cart.py").unlink()
    write(repo / "basket.py", f"{CART}touched = True\n")
    assert_done(board)
    write(repo / "basket.py", "unrelated = True\n")
    assert_gone(board, "discarded")
    write(repo / "basket.py", CART)
    code = commit_code(repo, "Add the basket")
    assert_done(board)
    git(repo, "revert", "--no-edit", code)
    assert_gone(board, "reverted")


@committed
@pytest.mark.parametrize("name", ["debug.out", "listed.py"])
def test_an_untracked_file_may_be_scratch_unless_the_task_lists_it(board, repo, name):
    board.tasks.update("item-001", files="listed.py")
    board.tasks.next()
    write(repo / "app.py", CART)
    code = commit_code(repo, "Add the cart")
    write(repo / name, BASE)
    board.tasks.finish("item-001")
    (repo / name).unlink()
    commit_all(repo)
    if name == "debug.out":
        assert_done(board)
        git(repo, "revert", "--no-edit", code)
    assert_gone(board, "no longer done")


@committed
def test_a_backdated_commit_counts(board, repo, monkeypatch):
    work(repo, "never")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00")
    code = commit_code(repo, "Add the cart")
    assert_done(board)
    git(repo, "revert", "--no-edit", code)
    assert_gone(board, "reverted")
