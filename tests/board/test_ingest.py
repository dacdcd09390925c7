import pytest

from lorebook import Lorebook
from lorebook.errors import InvalidInput
from tests.support import run, write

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
        "Describe sailings": NOTES["Model the timetable"],
        "Sell tickets": "**Depends:** Task 3, Task 1",
    }
    assert actions(ingest(book, edited)) == ["added", "updated", "updated", "updated"]
    assert board(book) == {
        "item-001": ("Describe sailings", "done"),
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
    book.tasks.ingest(text=text.replace("[ ] 2.1", "[x] 2.1").replace("Load it", "Stack the shelves"))
    assert board(book) == {
        "item-001": ("Run tests", "pending"),
        "item-002": ("Run tests", "done"),
        "item-003": ("Stack the shelves", "pending"),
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


def test_a_piped_plan_must_be_utf_8(repo):
    assert "Café" in run(repo, "board", "ingest", "-", stdin="\ufeff- [ ] Café\r\n".encode()).stdout
    assert "not UTF-8" in run(repo, "board", "ingest", "-", stdin="- [ ] Café".encode("cp1252"), ok=False).stderr
