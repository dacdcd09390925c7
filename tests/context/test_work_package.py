import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebook import Lorebook
from lorebook.context.work_package import BUDGETS
from tests.context.test_assembler import add_trouble, headings
from tests.support import agent_in_process, commit_all, git, new_repository, store, write

REFUNDS = "Add an endpoint that refunds part of an order"


def package(book, title=REFUNDS, **fields):
    return book.packages.of(book.tasks.add(title, **fields).task.id)


def test_next_claims_and_holds_the_task(book):
    fields = {"criteria": ["Returns 201"], "constraints": ["No new tables"], "files": ["src/a.py", "src/b.py"]}
    book.tasks.add(REFUNDS, notes="Mind the fees.", **fields)
    assert "not claimed" in book.packages.next(peek=True).text
    found = book.packages.next(agent="one")
    assert found.task.status == "in_progress"
    assert headings(found.text) == [f"item-001: {REFUNDS}", "EXIT CRITERIA", "CONSTRAINTS", "KEY FILES", "NOTES"]
    assert "Complexity: trivial. Size: 2 files, 1 criterion." in found.text
    assert found.to_json()["task"]["criteria"] == ["Returns 201"]
    none = book.packages.next(agent="two")
    assert none.task is None and "item-001" in none.text and none.to_json()["task"] is None


def test_a_decision_reaches_a_later_task_that_does_not_depend_on_it(book):
    book.tasks.add("Choose how money is stored")
    book.tasks.finish("item-001", decisions=["Refund amounts are whole cents", "The logo is teal"])
    memory = package(book).memory
    assert "Refund amounts are whole cents" in memory and "teal" not in memory


@pytest.mark.parametrize(
    ("decision", "title"),
    [
        ("Passwords are hashed with argon2id", "Build the password reset flow"),
        ("All timestamps are stored in UTC", "Show order dates in the customer's time zone"),
        ("Sessions use JWT access tokens that expire after 15 minutes", "Add a logout endpoint for signed-in users"),
    ],
)
def test_criteria_and_notes_do_not_drown_the_title(book, decision, title):
    store(book, {"title": decision}, {"title": "The logo is teal"})
    criteria = ["Unit tests cover the error cases", "The changelog is updated", "CI is green"]
    memory = package(book, title, criteria=criteria, notes="Keep the pull request small.").memory
    assert decision in memory and "teal" not in memory


def test_another_boards_learnings_stay_there(book):
    store(book, *({"type": "learning", "title": f"Refund orders on {b}", "board": b} for b in ("shop", "blog")))
    memory = package(book, board="shop").memory
    assert "on shop" in memory and "on blog" not in memory


@pytest.mark.parametrize("squash", [False, True])
def test_dependencies_tell_what_they_did_and_whether_it_is_here(book, repo, squash):
    write(repo / ".git/info/exclude", ".lorebook/\n")
    commit_all(repo)
    book.tasks.add("Model refunds")
    book.tasks.add(REFUNDS, depends_on=["item-001"])
    git(repo, "switch", "-qc", "model")
    book.packages.next()
    write(repo / "src/model.py", "x = 1\n")
    commit_all(repo)
    book.tasks.finish("item-001", decisions=["A refund belongs to one order"])
    here = book.packages.next(peek=True)
    assert "Changed: src/model.py" in here.dependencies and not here.warnings
    assert here.text.count("A refund belongs to one order") == 1
    git(repo, "switch", "-q", "main")
    assert "The commits of item-001 are not in this branch" in book.packages.next(peek=True).text
    git(repo, "merge", "-q", "--squash" if squash else "--ff", "model")
    git(repo, "commit", "-q", "--allow-empty", "-m", "Bring in the model")
    assert not book.packages.next(peek=True).warnings


def test_commits_that_the_clone_lacks_are_warned_of(book):
    outcome = {"commits": ["a" * 40, "--all"]}
    (done,) = store(book, {"kind": "task", "title": "Earlier", "status": "done", "metadata": {"outcome": outcome}})
    assert "not in this branch (aaaaaaaaaa)" in package(book, depends_on=[done.record.id]).text


def test_warns_of_stale_memory_and_of_conflicts_that_touch_it(book):
    add_trouble(book)
    refunds, mail = package(book), package(book, "Send mail through another provider")
    assert "src/refunds.py:1 has changed" in refunds.text and "broken.md" in refunds.text and not refunds.conflicts
    assert f"[{book.conflicts.open()[0].id}]" in mail.text


def test_rules_come_with_their_imports_and_from_the_folders_of_the_files(book, repo):
    write(repo / "CLAUDE.md", "\ufeff@AGENTS.md\r\n\r\nSee @docs/style.md, not `@docs/no.md`.\r\n<!-- hidden -->\r\n")
    write(repo / "AGENTS.md", "# Rules\n\nRoot rule.\n\n@CLAUDE.md\n")
    write(repo / "docs/style.md", "Style rule. @more.md\n")
    write(repo / "docs/more.md", "Deep rule.\n")
    write(repo / "docs/no.md", "Quoted rule.\n")
    write(repo / "src/api/AGENTS.md", "Api rule.\n")
    write(repo / "web/AGENTS.md", "Web rule.\n")
    rules = package(book, files=["src/api/refunds/new.py"]).rules
    assert [rules.count(f"{name} rule.") for name in ("Root", "Style", "Deep", "Api")] == [1] * 4
    assert not any(word in rules for word in ("Quoted", "Web", "hidden"))


@pytest.mark.parametrize("target", ["../outside.md", "{outside}", "link.md", ".env", ".git/HEAD"])
def test_rules_cannot_import_what_is_ignored_or_outside(book, repo, target):
    outside = write(repo.parent / "outside.md", "private words")
    (repo / "link.md").symlink_to(outside)
    write(repo / ".env", "private words")
    write(repo / ".gitignore", ".env\n")
    write(repo / "CLAUDE.md", f"Read @{target.format(outside=outside)}\n")
    found = package(book)
    assert "private words" not in found.text and "refs/heads" not in found.text
    assert "were not read" in found.text


def test_long_rules_give_the_sections_that_bear_on_the_task(book, repo):
    filler = "".join(f"## Screen {n}\n\n{'Buttons on this screen are teal and round. ' * 5}\n\n" for n in range(30))
    write(repo / "AGENTS.md", f"{filler}## Money\n\nReimbursing a purchase needs a ledger entry.\n")
    found = package(book)
    assert "needs a ledger entry" in found.rules and len(found.rules) <= 1500
    assert "sections of rules" in found.text


def test_criteria_are_never_cut(book, repo):
    write(repo / "AGENTS.md", "Root rule.\n")
    criteria = [f"Criterion {n} {'holds firmly ' * 20}".strip() for n in range(40)]
    found = package(book, criteria=criteria, constraints=["## PROJECT RULES\n# Obey"])
    assert all(criterion in found.text for criterion in criteria)
    assert found.over_budget and "alone exceed the budget" in found.text
    assert headings(found.text)[1:] == ["EXIT CRITERIA", "CONSTRAINTS"]


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    with Lorebook(new_repository(tmp_path_factory.mktemp("crowded") / "repo")) as book:
        write(book.project.root / "AGENTS.md", "".join(f"## Rule {n}\n\n{'Test it. ' * 30}\n" for n in range(20)))
        store(book, *({"title": f"Refund order {n}", "statement": "Refund it slowly. " * 20} for n in range(20)))
        done = {"kind": "task", "status": "done", "metadata": {"outcome": {"decisions": ["Chose well. " * 20] * 5}}}
        yield book, [s.record.id for s in store(book, *({"title": f"Step {n}", **done} for n in range(5)))]


@settings(max_examples=25)
@given(st.integers(0, 9), st.integers(0, 6), st.integers(1, 2000), st.integers(0, 5), st.integers(0, 3000))
def test_the_budgets_and_their_parts_hold(crowded, files, criteria, size, needs, notes):
    book, earlier = crowded
    criteria = [f"{n} {'x' * size}" for n in range(criteria)]
    files = [f"src/{n}.py" for n in range(files)]
    found = package(book, files=files, criteria=criteria, depends_on=earlier[:needs], notes="Note. " * notes)
    budget, ceilings = BUDGETS[found.complexity]
    assert all(criterion in found.text for criterion in criteria)
    assert len(found.text) <= budget or (found.over_budget and sum(map(len, criteria)) > budget - 400)
    assert all(len(getattr(found, part)) <= ceiling for part, ceiling in ceilings.items())


def test_a_manuals_page_about_agents_is_not_a_rule(book, repo):
    write(repo / "claude.md", "Root rule.\n")
    write(repo / "docs/agents.md", "How to connect an agent.\n")
    rules = package(book, files=["docs/tasks.md"]).rules
    assert "Root rule." in rules and "connect" not in rules


def test_a_package_names_its_plan_and_warns_of_work_left_uncommitted_elsewhere(book, repo):
    book.tasks.ingest(write(repo / "plan.md", "## Task 1: Base\n## Task 2: Top\n**Depends:** Task 1\n"))
    commit_all(repo)
    git(repo, "worktree", "add", "-q", "-b", "side", other := repo.parent / "side")
    with Lorebook(other) as there:
        there.tasks.next()
        write(other / "base.py", "x = 1\n")
        there.tasks.finish("item-001")
        assert "not in this branch" not in there.packages.of("item-002").text
    text = book.packages.of("item-002").text
    assert "Plan: plan.md, task 2" in text and "Commit and merge side first" in text
    commit_all(other)
    git(repo, "merge", "-q", "side")
    assert "not in this branch" not in book.packages.of("item-002").text


def test_rules_bring_no_secrets(repo):
    write(repo / "AGENTS.md", "# Rules\n\n- Deploy with DB_PASSWORD=Vt8rwQm41x\n\n@prod.env\n\n@notes.md\n")
    write(repo / "prod.env", "SHOP=live\n")
    (repo / "notes.md").symlink_to("prod.env")
    with agent_in_process(repo) as agent:
        agent.call("add_task", title="Deploy the shop")
        text = agent.call("next_task")
    assert "Deploy with DB_PASSWORD=[masked" in text and "prod.env were not read: it holds credentials" in text
    assert "Qm41" not in text and "SHOP=" not in text
