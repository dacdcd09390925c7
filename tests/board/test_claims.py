"""No stash, checkout, worktree or second process hands a task out twice."""

import json
import subprocess
import sys
from datetime import timedelta

import anyio
import pytest

from lorebook import Lorebook
from lorebook.errors import NotFound
from lorebook.store.history import Event
from lorebook.store.journal import locked
from lorebook.text import dates
from tests.support import agent, commit_all, git, run_json, write

WORKER = """
import json, sys, time
from lorebook import Lorebook

with Lorebook(sys.argv[1]) as book:
    while (found := book.tasks.next(agent=sys.argv[2])).task or found.unfinished:
        if found.task is None:
            time.sleep(0.05)
            continue
        print(json.dumps(found.task.id))
        if sys.argv[3] == "once":
            break
        book.tasks.finish(found.task.id, from_git=False)
"""


def workers(folders, mode, first=0):
    commands = ([sys.executable, "-c", WORKER, folder, f"agent-{n}", mode] for n, folder in enumerate(folders, first))
    started = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    claimed = [json.loads(line) for worker in started for line in worker.communicate(timeout=600)[0].splitlines()]
    assert [worker.returncode for worker in started] == [0] * len(started)
    return claimed


def planned(book, count):
    book.tasks.ingest(text="".join(f"## Task {n}: Job {n}\n" for n in range(1, count + 1)))
    commit_all(book.project.root)


def worktree(repo, name):
    git(repo, "worktree", "add", "-q", "-b", name, repo.parent / name)
    return repo.parent / name


def claim(folder, **options):
    with Lorebook(folder) as book:
        task = book.tasks.next(**options).task
    return task and task.title


def test_eight_processes_drain_two_hundred_tasks(book, repo):
    steps = (f"- [ ] T{n} Job {n}" + (f" (depends on T{n // 2}, T{n - 9})" if n > 10 else "") for n in range(1, 201))
    book.tasks.ingest(text="\n".join(steps))
    claimed = workers([repo] * 8, "drain")
    assert len(claimed) == len(set(claimed)) == 200
    tasks = book.tasks.list()
    logs = {task.id: book.tasks.progress(task) for task in tasks}
    assert sum(len(task.needs) for task in tasks) > 370
    for task in tasks:
        assert [event.action for event in logs[task.id]] == ["claim", "finish"]
        assert all(logs[need.id][1].at <= logs[task.id][0].at for need in task.needs)


def test_eight_processes_in_three_worktrees_with_a_stash_between(book, repo):
    planned(book, 10)
    folders = [repo, worktree(repo, "left"), worktree(repo, "right"), repo]
    claimed = workers(folders, "once")
    for folder in folders[:3]:
        git(folder, "stash", "-q")
    assert len({*claimed, *workers(folders, "once", first=4)}) == 8
    assert book.tasks.status().counts == {"in_progress": 8, "pending": 2}


def test_work_done_on_another_branch_counts(book, repo):
    book.tasks.add("base")
    book.tasks.add("top", depends_on="item-001")
    commit_all(repo)
    git(repo, "checkout", "-q", "-b", "feature")
    book.tasks.next()
    write(repo / "base.py", "x = 1\n")
    commit_all(repo)
    book.tasks.finish("item-001", decisions="Use one module")
    commit_all(repo)
    git(repo, "checkout", "-q", "main")
    with Lorebook(repo) as main:
        base = main.tasks.get("item-001")
        assert (base.stored.record.status, base.status) == ("pending", "done")
        assert (base.outcome.decisions, base.outcome.files) == (("Use one module",), ("base.py",))
        assert [task.title for task in main.tasks.list(statuses="done")] == ["base"]
    assert [claim(repo), claim(repo)] == ["top", None]


def test_a_release_in_one_worktree_shows_in_the_other(book, repo):
    planned(book, 1)
    other = worktree(repo, "other")
    assert claim(other, agent="ann") == "Job 1"
    assert (claim(repo), claim(repo, agent="ann")) == (None, "Job 1")
    book.tasks.update("item-001", status="release")
    assert claim(other, agent="bob") == "Job 1"
    assert (claim(repo), book.tasks.get("item-001").claim.agent) == (None, "bob")
    book.tasks.finish("item-001")
    with Lorebook(other) as there:
        assert there.tasks.get("item-001").status == "done"
        there.tasks.update("item-001", status="reopen")
    assert claim(other) == "Job 1"


def test_edits_by_hand_count_except_pending(book, repo):
    planned(book, 1)
    path = book.tasks.next().task.stored.path
    text = path.read_text()
    for written, holds in [("blocked", "blocked"), ("done", "done"), ("pending", "in_progress")]:
        write(path, text.replace("in_progress", written))
        assert book.tasks.get("item-001").status == holds
    book.tasks.update("item-001", status="pending")
    assert claim(repo) == "Job 1"


def test_a_task_reopened_in_another_clone_is_handed_out_again(book, repo):
    planned(book, 1)
    book.tasks.finish("item-001")
    commit_all(repo)
    git(repo.parent, "clone", "-q", repo, "clone")
    with Lorebook(clone := repo.parent / "clone") as theirs:
        theirs.tasks.update("item-001", status="reopen")
    commit_all(clone)
    git(repo, "pull", "-q", clone)
    assert [claim(repo), claim(repo)] == ["Job 1", None]


def test_tasks_added_on_two_branches_merge(book, repo):
    planned(book, 1)
    for branch in ("left", "right"):
        git(repo, "checkout", "-q", "-b", branch, "main")
        with Lorebook(repo) as there:
            there.tasks.finish(there.tasks.add(branch, depends_on="item-001").task.id, decisions=f"Go {branch}")
        commit_all(repo)
    git(repo, "merge", "-q", "--no-edit", "left")
    with Lorebook(repo) as merged:
        tasks = {task.title: task for task in merged.tasks.list(statuses="done")}
        assert {title: task.name for title, task in tasks.items()} == {"left": "item-002", "right": "item-003"}
        links = {memory.record.title: memory.record.linked("from_task") for memory in merged.memories.list()}
        assert links == {f"Go {title}": [task.id] for title, task in tasks.items()}


def test_one_handle_from_two_clones_is_an_error_and_links_stay_right(book, repo):
    planned(book, 1)
    git(repo.parent, "clone", "-q", repo, "clone")
    for folder in (repo, repo.parent / "clone"):
        with Lorebook(folder) as there:
            there.tasks.add(f"base {folder.name}")
            there.tasks.add(f"top {folder.name}", depends_on="item-002")
        commit_all(folder)
    git(repo, "pull", "-q", "--no-rebase", "--no-edit", repo.parent / "clone")
    with Lorebook(repo) as merged:
        with pytest.raises(NotFound, match="several records"):
            merged.tasks.finish("item-002")
        pairs = {(task.title, need.title) for task in merged.tasks.list() for need in merged.tasks.dependencies(task)}
        assert pairs == {("top repo", "base repo"), ("top clone", "base clone")}


def test_a_handle_is_never_used_again(book):
    book.tasks.add("gone").task.stored.path.unlink()
    assert book.tasks.add("new").task.name == "item-002"


@pytest.mark.parametrize("ingests_again", [False, True])
def test_one_plan_ingested_on_two_branches_is_worked_once(repo, ingests_again):
    write(repo / "plan.md", "## Task 1: Base\n## Task 2: Top\n**Depends:** Task 1\n## Task 3: Side\n")
    commit_all(repo)
    for branch in ("left", "right"):
        git(repo, "checkout", "-q", "-b", branch, "main")
        with Lorebook(repo) as there:
            there.tasks.ingest("plan.md")
            if branch == "right":
                there.tasks.finish(there.tasks.next().task.id)
        commit_all(repo)
    git(repo, "merge", "-q", "--no-edit", "left")
    with Lorebook(repo) as merged:
        first = merged.tasks.ingest("plan.md") if ingests_again else merged.tasks.next()
        assert "3 duplicates were cancelled" in first.warnings[0]
        assert [step.action for step in merged.tasks.ingest("plan.md").steps] == ["unchanged"] * 3
        while merged.tasks.next().task:
            pass
        live = merged.tasks.list(statuses="pending, in_progress, done")
    assert {task.title: task.status for task in live} == {"Base": "done", "Top": "in_progress", "Side": "in_progress"}
    assert len(live) == 3


def test_a_line_that_a_plan_repeats_is_no_duplicate(book, repo):
    book.tasks.ingest(write(repo / "plan.md", "- [ ] Run the tests\n- [ ] Run the tests\n"))
    assert [claim(repo), claim(repo)] == ["Run the tests"] * 2


def test_progress_in_another_worktree_shows_and_keeps_a_claim_alive(book, repo, monkeypatch):
    planned(book, 2)
    with Lorebook(worktree(repo, "other")) as there:
        there.tasks.finish(there.tasks.next().task.id, notes="All in")
        there.tasks.next(agent="ann")
        later = dates.now() + timedelta(hours=5)
        monkeypatch.setattr(dates, "now", lambda: later)
        assert book.tasks.get("item-002").quiet
        with there.views.open() as view, view.change() as change:
            change.log(there.tasks.get("item-002").stored, Event("note", message="Halfway", at=later))
    assert not book.tasks.get("item-002").quiet
    assert [event.message for _, event in book.tasks.status().progress] == ["Halfway", "Done: All in. Not verified"]


def test_search_shows_the_noted_status(book, repo):
    planned(book, 1)

    def found(status):
        return [hit.entry.status for hit in book.search("Job 1", statuses=status, kinds="task")]

    with Lorebook(worktree(repo, "other")) as there:
        assert found("pending") == ["pending"]
        there.tasks.next()
        assert (found("pending"), found("in_progress")) == ([], ["in_progress"])
        there.tasks.update("item-001", status="release")
        assert (found("pending"), found("in_progress")) == (["pending"], [])


@pytest.mark.parametrize("command", [["status"], ["pack-refs", "--all"], ["checkout", "--detach"]])
def test_a_claim_notes_the_commit_however_git_keeps_it(book, repo, command):
    planned(book, 1)
    git(repo, *command)
    assert book.tasks.next().task.claim.commit == git(repo, "rev-parse", "HEAD")


def test_twins_count_once_from_the_merge_on_and_the_live_one_has_the_handle(repo):
    write(repo / "plan.md", "## Task 1: Base\n## Task 2: Top\n**Depends:** Task 1\n")
    commit_all(repo)
    git(repo.parent, "clone", "-q", repo, clone := repo.parent / "clone")
    for folder in (repo, clone):
        with Lorebook(folder) as there:
            there.tasks.ingest("plan.md")
            if folder == clone:
                there.tasks.finish("item-001")
        commit_all(folder)
    git(repo, "pull", "-q", "--no-rebase", "--no-edit", clone)
    with Lorebook(repo) as merged:
        for _ in ("before the duplicates' files are written", "and after"):
            status = merged.tasks.status()
            assert (status.counts, status.next.title) == ({"pending": 1, "done": 1, "cancelled": 2}, "Top")
            assert [merged.tasks.get(name).status for name in ("item-001", "item-002")] == ["done", "pending"]
            assert run_json(repo, "get", "item-001")["status"] == "done"
            assert len(merged.search("Top", kinds="task", statuses="pending")) == 1
            merged.tasks.ingest("plan.md")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_cancelled_call_leaves_no_claim(book, repo, mode):
    task = book.tasks.add("Cart").task

    async def cancel_while_it_waits_for_the_lock(client):
        with locked(book.project):
            with anyio.move_on_after(1) as waited:
                await client.call_tool("next_task", {"agent": "ann"})
            await client.list_tools()  # Answered only after the server has read the cancellation.
        assert waited.cancelled_caught
        with anyio.fail_after(60):
            while len(book.tasks.progress(task)) < 2:
                await anyio.sleep(0.05)

    with agent(repo, mode=mode) as client:
        client.call("status")
        client._portal.call(cancel_while_it_waits_for_the_lock, client.client)
        assert [event.action for event in book.tasks.progress(task)] == ["claim", "release"]
        assert "Cart" in client.call("next_task", agent="bob")
    assert book.tasks.get("item-001").holder == "bob"
