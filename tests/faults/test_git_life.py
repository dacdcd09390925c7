"""Random git life around a plan: no task is done, and no dependent is ready, on work that is gone.

Each attempt at a task writes one file that is like no other. So `git ls-tree` and a look at the working trees
tell where the work is, by another way than the board's.
"""

import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from lorebook import Lorebook
from tests.support import commit_all, git, new_repository, write

THINGS = ["users", "orders", "carts", "refunds", "coupons", "invoices", "seats", "venues"]
picks = st.integers(0, 100)
seen = Counter()


def succeeds(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True).returncode == 0


class GitLife(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.repo = new_repository(self.folder / "repo")
        self.book = Lorebook(self.repo)
        self.things, self.made, self.worktrees = THINGS[:6], 0, []
        self.finished = {}
        """By task id: its title then, and the file that its last attempt wrote."""
        self.reverted = set()

    def teardown(self):
        self.book.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def name(self, kind):
        self.made += 1
        return f"{kind}{self.made}"

    def ingest(self):
        lines = [f"- [ ] T{n} Migrate the {thing} table" for n, thing in enumerate(self.things, 1)]
        lines[2:] = [f"{line} (depends on T{n})" for n, line in enumerate(lines[2:], 1)]
        self.book.tasks.ingest(write(self.repo / "plan.md", "\n".join(lines)))
        commit_all(self.repo, self.name("Plan "))

    def branches(self):
        return git(self.repo, "for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def idle_branch(self, number):
        busy = {"main", git(self.repo, "branch", "--show-current"), *(path.name for path in self.worktrees)}
        idle = [name for name in self.branches() if name not in busy]
        return idle[number % len(idle)] if idle else None

    def settle(self):
        if git(self.repo, "status", "--porcelain"):
            commit_all(self.repo, self.name("Save "))

    @initialize(ignored=st.booleans())
    def start(self, ignored):
        write(self.repo / ".gitignore", ".lorebook/\n" if ignored else "")
        self.ingest()

    @rule(where=st.sampled_from(["here", "branch", "worktree"]), style=st.sampled_from(["apart", "together", "never"]))
    def work(self, where, style):
        folder = self.repo
        self.settle()
        if where == "branch":
            git(folder, "switch", "-qc", self.name("branch"))
        elif where == "worktree":
            self.worktrees.append(folder := self.folder / self.name("tree"))
            git(self.repo, "worktree", "add", "-q", "-b", folder.name, folder)
        with Lorebook(folder) as book:
            if task := book.tasks.next().task:
                file = write(folder / f"{self.name('job')}.py", f"def run():\n    return {self.made}\n").name
                if style == "apart":
                    git(folder, "add", file)
                    git(folder, "commit", "-qm", f"Add {file}")
                assert book.tasks.finish(task.id).task.outcome.files[-1] == file
                self.finished[task.id] = (task.title, file)
                if style != "never":
                    commit_all(folder, f"Finish {file}")

    @rule(number=picks, how=st.sampled_from(["merge", "squash", "rebase", "cherry-pick", "drop"]), keep=st.booleans())
    def end_a_branch(self, number, how, keep):
        self.settle()
        git(self.repo, "switch", "-q", "main")
        if not (branch := self.idle_branch(number)):
            return
        steps = {
            "merge": [f"merge --no-ff --no-edit {branch}"],
            "squash": [f"merge --squash {branch}", f"commit -m {self.name('Squash')}"],
            "rebase": [f"rebase -f main {branch}", "switch main", f"merge --ff-only {branch}"],
            "cherry-pick": [f"cherry-pick main..{branch}"],
            "drop": [],
        }
        if not all(succeeds(self.repo, *step.split()) for step in steps[how]):
            for step in ("rebase --abort", "cherry-pick --abort", "reset --hard", "switch main"):
                succeeds(self.repo, *step.split())
        elif not keep:
            git(self.repo, "branch", "-D", branch)

    @rule(number=picks)
    def revert(self, number):
        self.settle()
        commits = git(self.repo, "rev-list", "--first-parent", "HEAD", "--", "job*.py").split()
        if commits:
            commit, before = commits[number % len(commits)], self.jobs(self.repo)
            if not succeeds(self.repo, "revert", "--no-edit", "-m", "1", commit):
                succeeds(self.repo, "revert", "--abort")
            self.reverted |= before - self.jobs(self.repo)

    @rule(back=st.integers(0, 2))
    def discard(self, back):
        if int(git(self.repo, "rev-list", "--first-parent", "--count", "HEAD")) > back:
            git(self.repo, "reset", "-q", "--hard", f"HEAD~{back}")
            git(self.repo, "clean", "-fdq")

    @rule()
    def remove_a_worktree(self):
        if self.worktrees:
            git(self.repo, "worktree", "remove", "--force", self.worktrees.pop(0))

    @rule(number=picks)
    def rewrite_the_plan(self, number):
        self.settle()
        unused = [thing for thing in THINGS if thing not in self.things]
        self.things[number % len(self.things)] = unused[number % len(unused)]
        self.ingest()

    def jobs(self, folder):
        return {path.name for path in folder.glob("job*.py")}

    @invariant()
    def done_means_that_the_work_is_there(self):
        here = self.jobs(self.repo)
        anywhere = here.union(*map(self.jobs, self.worktrees))
        anywhere |= {name for tip in self.branches() for name in git(self.repo, "ls-tree", "--name-only", tip).split()}
        tasks = {task.id: task for task in self.book.tasks.list()}
        for task in tasks.values():
            title, file = self.finished.get(task.id, ("", ""))
            if task.status == "done":
                assert (task.title, file in anywhere) == (title, True)
            elif file in (here | anywhere) - self.reverted:
                assert task.status == "cancelled", task.reason
            seen["lapsed" if task.lapse else task.status] += 1
        status = self.book.tasks.status()
        assert status.counts == Counter(task.status for task in tasks.values())
        if status.next:
            assert all(self.finished[need.id][1] in anywhere for need in status.next.needs)


def test_no_dependent_becomes_ready_on_work_that_is_gone(long):
    run_state_machine_as_test(GitLife, settings=settings(max_examples=40 if long else 8, stateful_step_count=20))
    print(dict(seen))
    assert seen["done"] and seen["lapsed"]
