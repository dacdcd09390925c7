import random

import pytest

from lorebook import Lorebook
from lorebook.errors import InvalidInput
from tests.support import commit_all, git, run, write

NOTES = {
    "Model the timetable": "Sailings repeat weekly, with exceptions for holidays.",
    "Sell tickets": "Cars and foot passengers pay different fares.\n**Depends:** Model the timetable",
    "Print passes": "One page, with a barcode.",
}


def ingest(book, tasks, name="plan.md", **options):
    text = "".join(f"## Task {n}: {title}\n{notes}\n\n" for n, (title, notes) in enumerate(tasks.items(), 1))
    return book.tasks.ingest(write(book.project.root / name, text), **options)


def board(book):
    return {task.name: (task.title, task.status) for task in book.tasks.list()}


def actions(result):
    return [step.action for step in result.steps]


def test_numbers_mean_the_plans_own_tasks_and_a_second_ingest_changes_nothing(book):
    book.tasks.add("Already here")
    tasks = {"First": "", "Second": "**Depends:** Task 1", "Third": "**Depends:** item-001"}
    ingest(book, tasks)
    before = {path: path.read_bytes() for path in book.project.store.rglob("*.*") if path.is_file()}
    assert actions(ingest(book, tasks)) == ["unchanged"] * 3
    assert {path: path.read_bytes() for path in book.project.store.rglob("*.*") if path.is_file()} == before
    assert [book.tasks.get(name).needs[0].name for name in ("item-003", "item-004")] == ["item-002", "item-001"]


def test_a_preview_and_a_refused_plan_write_nothing(book):
    assert actions(ingest(book, NOTES, preview=True)) == ["added"] * 3
    with pytest.raises(InvalidInput, match="Task 1 -> Task 2 -> Task 1"):
        ingest(book, {"a": "**Depends:** Task 2", "b": "**Depends:** Task 1"})
    assert not book.project.store.exists()


def test_tasks_follow_insertion_reordering_and_retitling(book):
    ingest(book, NOTES)
    book.tasks.finish("item-001")
    book.tasks.next(agent="ann")
    edited = {
        "Pick a database": "",
        "Print the passes": "A single sheet.",
        "Model the timetable.": NOTES["Model the timetable"],
        "Sell tickets": "**Depends:** Task 3, Task 1",
    }
    assert actions(ingest(book, edited)) == ["added", "updated", "updated", "updated"]
    assert board(book) == {
        "item-001": ("Model the timetable.", "done"),
        "item-002": ("Sell tickets", "pending"),
        "item-003": ("Print the passes", "in_progress"),
        "item-004": ("Pick a database", "pending"),
    }
    assert [need.name for need in book.tasks.get("item-002").needs] == ["item-001", "item-004"]


def test_new_work_under_an_old_number_does_not_inherit_done(book):
    ingest(book, NOTES)
    book.tasks.finish("item-001")
    ingest(book, {"Paint the hull": "Two coats of red.", "Hire a cook": ""})
    assert [task.title for task in book.tasks.list(statuses="pending")] == ["Paint the hull", "Hire a cook"]
    assert board(book)["item-001"] == ("Model the timetable", "done")


def test_a_removed_task_is_cancelled_unless_begun_and_returns_with_its_line(book):
    ingest(book, NOTES)
    book.tasks.next()
    assert actions(ingest(book, {"Sell tickets": ""})) == ["updated", "kept", "cancelled"]
    assert book.tasks.get("item-002").needs == ()
    ingest(book, NOTES)
    assert [status for _, status in board(book).values()] == ["in_progress", "pending", "pending"]


def test_edits_on_the_board_survive(book):
    ingest(book, NOTES)
    book.tasks.add("By hand")
    book.tasks.update("item-003", title="Print", priority="high", depends_on="item-004")
    ingest(book, NOTES | {"Print passes": "Two pages.\n**Depends:** Task 1"})
    task = book.tasks.get("item-003")
    assert (task.title, task.record.priority, task.record.statement) == ("Print", "high", "Two pages.")
    assert [need.name for need in task.needs] == ["item-001", "item-004"]


def test_ticks_finish_tasks_once(book):
    text = "# Kiln\n## 1. A\n- [x] 1.1 Run tests\n## 2. B\n- [ ] 2.1 Run tests\n- [ ] 2.2 Load it\n"
    book.tasks.ingest(text=text)
    book.tasks.update("item-001", status="reopen")
    book.tasks.ingest(text=text.replace("[ ] 2.1", "[x] 2.1").replace("Load it", "Load it fully"))
    assert board(book) == {
        "item-001": ("Run tests", "pending"),
        "item-002": ("Run tests", "done"),
        "item-003": ("Load it fully", "pending"),
    }


def test_a_moved_plan_keeps_its_tasks_and_another_plan_gets_its_own(book, repo):
    ingest(book, NOTES)
    (repo / "plan.md").unlink()
    assert actions(ingest(book, NOTES | {"Refund": ""}, "archive/plan.md")) == ["unchanged"] * 3 + ["added"]
    assert actions(ingest(book, {"Print passes": "For the buses."}, "buses.md")) == ["added"]


def test_a_shared_server_reads_only_the_projects_visible_files(repo):
    outside = write(repo.parent / "outside.md", "## Task 1: a\n")
    write(repo / ".gitignore", "private.md\n")
    for name in ("private.md", "plan.md"):
        write(repo / name, "## Task 1: a\n")
    with Lorebook(repo, user_store=False) as shared:
        for path in (outside, "../outside.md", "private.md", ".git/HEAD"):
            with pytest.raises(InvalidInput, match="reads only files in the project"):
                shared.tasks.ingest(path)
        assert actions(shared.tasks.ingest("plan.md")) == ["added"]


def test_another_plan_in_the_same_file_does_not_inherit_done(book):
    for subject in ("kiln", "ferry", "tide"):
        tasks = {subject: "", f"{subject}s": "", "Run the tests": ""}
        assert actions(ingest(book, tasks)) == ["added"] * 3
        assert actions(ingest(book, tasks)) == ["unchanged"] * 3
        for title in tasks:
            task = book.tasks.next().task
            assert task.title == title
            book.tasks.finish(task.id)


def test_planning_the_rest_anew_keeps_what_is_done(book):
    ingest(book, NOTES)
    book.tasks.finish("item-001")
    tasks = {"Model the timetable": NOTES["Model the timetable"], "Paint the hull": "Red.", "Hire a cook": "Soon."}
    assert actions(ingest(book, tasks)) == ["unchanged", "added", "added", "cancelled", "cancelled"]


def finish_all(book):
    for task in book.tasks.list(statuses="pending"):
        book.tasks.finish(task.id, from_git=False)


def pending(book):
    return [task.title for task in book.tasks.list(statuses="pending")]


REST = "- [ ] Paint the hull\n- [ ] Hire a cook\n- [ ] Buy rope\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Migrate the users table", "Migrate the orders table"),
        ("Show the cart", "Show the card"),
        ("Set the limit to 10 Mb", "Set the limit to 10 MB"),
        ("Run variant A", "Run variant"),
        ("Build the compiler", "Build the complier"),
        ("Return a + b", "Return a * b"),
        ("Drop versions before 3.11", "Drop versions before 3.12"),
        ("Migrate\n  - Move users.", "Migrate\n  - Move users. Also move orders."),
        ("Migrate\n  - Move users.\n  - Only the idle ones.", "Migrate\n  - Move users."),
        ("Migrate\n  - Read row[0]", "Migrate\n  - Read row[1]"),
        ("Migrate\n  - Requires: redis", "Migrate\n  - Requires: valkey"),
        ("Migrate", "Migrate\n  - Constraints: take no lock"),
        ("Add the shopping page", "Add the shipping page"),
        ("Add the tracer", "Add the tracker"),
        ("Migrate\n  - Drop the old table", "Migrate\n  - Do not drop the old table"),
        ("Show the cart", "Show the chart"),
        ("Add the contact page", "Add the contract page"),
        ("Add a sync client", "Add an async client"),
        ("Support Python 3.11", "Support Python 3.12"),
        ("Port it to C++", "Port it to C#"),
        ("Copy staging to production", "Copy production to staging"),
        ("Add tests", "Add tests for refunds"),
        ("Enable the cache", "Do not enable the cache"),
        ("Edit src/user.py", "Edit src/users.py"),
        ("迁移用户表", "迁移订单表"),
        ("Migrate\n  - Files: users.sql", "Migrate\n  - Files: orders.sql"),
        ("Migrate\n  - Copy all rows of users", "Migrate\n  - Copy all rows of orders"),
        ("Migrate\n  - [ ] Copy", "Migrate\n  - [ ] Copy\n  - [ ] Verify"),
    ],
)
def test_other_work_on_a_finished_line_is_a_new_task(book, before, after):
    book.tasks.ingest(text=f"# Ferry\n- [ ] {before}\n{REST}")
    finish_all(book)
    finished = book.tasks.get("item-001").record
    result = book.tasks.ingest(text=f"# Ferry\n- [ ] {after}\n{REST}")
    assert "no longer in the plan as written: item-001" in result.warnings[0]
    assert book.tasks.next().task.name == "item-005"
    now = book.tasks.get("item-001")
    assert (now.title, now.record.statement, now.status) == (finished.title, finished.statement, "done")
    assert actions(book.tasks.ingest(text=f"# Ferry\n- [ ] {after}\n{REST}")) == ["unchanged"] * 4
    book.tasks.ingest(text=f"# Ferry\n- [ ] {before}\n{REST}")
    assert len(board(book)) == 5


@pytest.mark.parametrize(
    "after",
    [
        "- [ ] Migrate the users table\n",
        "- [ ] migrate  the `users`\n  table.\n",
        "- [ ] 7.2 **Migrate the users table** (after 7.1)\n- [x] 7.1 Plan\n",
        "- [x] Migrate the users table (see the pull request)\n",
        "- [ ] Migrate the users table ✅\n  - Priority: high\n",
        "## Later\n- [ ] Migrate the users table\n",
    ],
)
def test_a_harmless_edit_keeps_a_finished_task(book, after):
    book.tasks.ingest(text=f"# Ferry\n## Now\n- [ ] Migrate the users table\n{REST}")
    finish_all(book)
    result = book.tasks.ingest(text=f"# Ferry plan\n## Now\n{REST}{after}")
    assert (result.steps[3].record.handle, pending(book)) == ("item-001", [])


@pytest.mark.parametrize(
    "template",
    [
        "# Tasks: {0}\n- [ ] T1 Write the tests\n- [ ] T2 Update README.md\n",
        "# Implementation Plan\n**Goal:** Export {0}\n## Task 1: Write the tests\n## Task 2: Ship\n",
        "## Phase 1: {0}\n### Tests\n- [ ] T1 Write the tests\n- [ ] T2 Ship\n",
        *(
            f"# Shop\n{caption}\n- [ ] Write the model\n- [ ] Write the view\n"
            for caption in ("**{0}**", "_{0}_", "For the {0}:", "{0}\n-----", "**Table:** {0}", "> **{0}**")
        ),
        "- {0}\n  - API\n    - [ ] Write the model\n    - [ ] Write the view\n",
        "- [ ] Export {0}\n- [ ] Write the tests\n- [ ] Update the docs\n",
        "- [ ] Model {0}\n- [ ] Serve {0}\n- [ ] Write the tests\n- [ ] Lint\n- [ ] Ship\n",
        "## Task 1: Model\nFiles: {0}.py\n## Task 2: Test\nFiles: test_{0}.py\n## Task 3: Ship\n",
    ],
)
@pytest.mark.parametrize("second", ["plan.md", "next.md"])
def test_a_template_used_for_another_feature_inherits_nothing(book, repo, template, second):
    count = len(book.tasks.ingest(write(repo / "plan.md", template.format("users"))).steps)
    finish_all(book)
    (repo / "plan.md").unlink()
    for expected in ("added", "unchanged"):
        assert actions(book.tasks.ingest(write(repo / second, template.format("orders")))) == [expected] * count
    assert len(pending(book)) == count


def test_a_copy_of_a_nameless_plan_and_a_finished_namesake_pass_nothing_on(book):
    book.tasks.add("Run the tests")
    for name in ("a.md", "b.md"):
        finish_all(book)
        assert actions(ingest(book, {"Run the tests": "", "Ship": ""}, name)) == ["added"] * 2


def test_a_plan_from_another_branch_is_no_twin_of_a_finished_one(book, repo):
    write(repo / "README.md", "A shop.\n")
    commit_all(repo)
    for branch in ("users", "orders"):
        git(repo, "checkout", "-q", "-b", branch, "main")
        book.tasks.ingest(write(repo / "plan.md", f"# Export {branch}\n- [ ] T1 Write the tests\n"))
        if branch == "users":
            finish_all(book)
        (repo / "plan.md").unlink()
        commit_all(repo)
    git(repo, "merge", "-q", "--no-edit", "users")
    assert book.tasks.next().task.title == "Write the tests"


def test_a_claimed_task_does_not_become_other_work(book):
    ingest(book, {"Migrate the users table": "Keep the old columns for a week."})
    book.tasks.next()
    assert actions(ingest(book, {"Migrate the users table": "Drop the old columns."})) == ["updated"]
    assert actions(ingest(book, {"Migrate the orders table": "Drop the old columns."})) == ["added", "kept"]


def test_a_pending_task_may_be_reworded(book):
    ingest(book, NOTES)
    reworded = {"Describe sailings": NOTES["Model the timetable"], "Sell return tickets": "", "Print passes": ""}
    assert actions(ingest(book, reworded)) == ["updated"] * 3


def test_tasks_that_read_the_same_keep_their_own_status(book):
    book.tasks.ingest(text="# Kiln\n- [ ] Load\n- [ ] Check\n- [ ] Fire\n- [ ] Check\n")
    book.tasks.finish("item-002")
    result = book.tasks.ingest(text="# Kiln\n- [ ] Glaze\n- [ ] Check\n- [ ] Load\n- [ ] Fire\n- [ ] Check\n")
    assert [step.record.status for step in result.steps] == ["pending"] * 5


@pytest.mark.parametrize("seed", range(12))
def test_rewritten_plans_never_pass_done_on_and_harmless_edits_add_nothing(book, seed):
    """Each line stands for one piece of work, whatever its number, place and layout."""
    chance = random.Random(seed)
    things = ("users", "orders", "cart", "card", "chart", "v1", "v2")
    spare = [(verb, thing) for verb in ("Migrate", "Document", "Remove") for thing in things]
    chance.shuffle(spare)
    lines = [spare.pop() for _ in range(6)]
    style = chance.choice(["- [ ] T{:03} {}\n", "- [ ] 1.{} {}\n", "### Task {}: {}\nKeep it small.\n"])
    ids, finished = {}, set()
    for _ in range(7):
        titles = [f"{verb} the {thing} {chance.choice(['table', '`table`', 'table.'])}" for verb, thing in lines]
        text = "".join(style.format(number, title) for number, title in enumerate(titles, chance.randint(1, 3)))
        steps = book.tasks.ingest(text=f"# Shop\n{text}").steps
        for work, step in zip(lines, steps, strict=False):
            assert ids.setdefault(work, step.record.id) == step.record.id
            assert (step.record.status == "done") == (work in finished)
        assert len(set(ids.values())) == len(ids)
        for verb, thing in finished:
            assert book.tasks.get(ids[verb, thing]).title.startswith(f"{verb} the {thing} ")
        if (work := chance.choice(lines)) not in finished:
            book.tasks.finish(ids[work], from_git=False)
            finished.add(work)
        at = chance.randrange(len(lines))
        lines[at : at + chance.randint(0, 1)] = [spare.pop() for _ in range(chance.choice([0, 1, 1, 2]))]
        if chance.random() < 0.5:
            chance.shuffle(lines)


def test_a_piped_plan_must_be_utf_8(repo):
    assert "Café" in run(repo, "board", "ingest", "-", stdin="\ufeff- [ ] Café\r\n".encode()).stdout
    assert "not UTF-8" in run(repo, "board", "ingest", "-", stdin="- [ ] Café".encode("cp1252"), ok=False).stderr


def test_the_words_of_a_block_do_not_finish_a_task(book, repo):
    write(repo / "plan.md", "- [ ] Build the cart\n- [ ] Take payments\n")
    book.tasks.ingest("plan.md")
    book.tasks.update("item-001", status="blocked", reason="removed from its plan")
    book.tasks.ingest("plan.md")
    assert book.tasks.get("item-001").status == "blocked"


def test_a_title_in_front_matter_tells_two_features_apart(book, repo):
    template = "---\ntitle: {}\n---\n- [ ] Write the model\n- [ ] Write the view\n"
    write(repo / "plan.md", template.format("Login"))
    book.tasks.ingest(repo / "plan.md")
    finish_all(book)
    write(repo / "plan.md", template.format("Billing"))
    book.tasks.ingest(repo / "plan.md")
    assert pending(book) == ["Write the model", "Write the view"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("**Users**\n- [ ] Model it\n", "**Orders**\n- [ ] Model it\n"),
        ("## Variant A\n- [ ] Model it\n", "## Variant\n- [ ] Model it\n"),
        ("## Users\n- [ ] Model it\n## Orders\n", "## Users\n## Orders\n- [ ] Model it\n"),
    ],
)
def test_a_finished_line_under_another_heading_is_a_new_task(book, before, after):
    book.tasks.ingest(text=f"# Ferry\n{REST}{before}")
    finish_all(book)
    book.tasks.ingest(text=f"# Ferry\n{REST}{after}")
    assert pending(book) == ["Model it"]


def test_prose_dates_and_global_constraints_reopen_nothing(book):
    plan = "# Ferry\nUpdated: {0}\n\nWe sail in {0}.\n\n**Boat**\n{1}## Global Constraints\n- Finish by {0}\n"
    book.tasks.ingest(text=plan.format("May", REST))
    finish_all(book)
    book.tasks.ingest(text=plan.format("June", REST))
    assert pending(book) == []


def test_a_box_in_a_block_quote_is_a_task(book):
    quote = "> Later:\n> ```\n> - [ ] An example\n> ```\n> - [ ] Paint\n>   - Files: hull.py\n> > - [x] Sand\n"
    steps = book.tasks.ingest(text=f"- [ ] Launch\n{quote}").steps
    assert [(s.record.title, s.record.status, tuple(s.record.files)) for s in steps] == [
        ("Launch", "pending", ()),
        ("Paint", "pending", ("hull.py",)),
        ("Sand", "done", ()),
    ]
