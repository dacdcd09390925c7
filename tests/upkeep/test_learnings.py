from datetime import UTC, datetime

import pytest

from lorebook.errors import InvalidInput, NotFound
from lorebook.memory.writing import MOST_LINKS
from tests.support import run, run_json


def found(results):
    return [hit.record.statement for hit in results]


def test_global_and_board_learnings_are_numbered_apart(book):
    added = [book.learnings.add(f"Lesson {board}{n}", board=board) for board, n in (("", 1), ("api", 1), ("", 2))]
    assert [(a.stored.record.board, a.stored.record.handle, a.stored.origin) for a in added] == [
        ("", "learning-001", "project"),
        ("api", "learning-001", "project"),
        ("", "learning-002", "project"),
    ]
    assert book.learnings.get("learning-001").record.statement == "Lesson 1"
    assert book.learnings.get("api/learning-001").record.statement == "Lesson api1"
    assert [stored.record.statement for stored in book.learnings.list("api")] == ["Lesson api1"]
    with pytest.raises(NotFound, match="learning-002"):
        book.learnings.get("learning-002", "api")


def test_a_personal_learning_leaves_no_trace_in_the_project(book):
    own = book.learnings.add("I prefer short commits", topics="git, style", user=True)
    assert own.stored.origin == "user"
    assert not book.project.store.exists()
    assert book.learnings.add("Squash before merging", topics="git, style").linked == ()
    assert "short commits" not in book.learnings.read("learnings")


def test_the_same_text_again_adds_its_labels_to_the_first(book):
    first = book.learnings.add("Pin the base image", tags="ci", event_at="3 March 2026")
    again = book.learnings.add("pin the base image.</parameter>", tags="docker")
    assert (again.created, again.stored.record.id) == (False, first.stored.record.id)
    assert again.stored.record.tags == ("ci", "docker")
    assert again.stored.record.event_at == datetime(2026, 3, 3, tzinfo=UTC)
    assert "markup was stripped" in again.warnings[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"content": " "}, "is empty"),
        ({"content": "</invoke>"}, "nothing but tool-call markup"),
        ({"content": "x" * 1_000_001}, "limit"),
        ({"content": "A", "event_at": "soon"}, "not a date"),
        ({"content": "A", "board": "../x"}, "cannot name a board"),
        ({"content": "A", "board": "api", "user": True}, "either"),
    ],
)
def test_bad_input_stores_nothing(book, arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        book.learnings.add(**arguments)
    assert not book.project.store.exists()


def test_a_credential_does_not_survive_in_the_shortened_title(book):
    learned = book.learnings.add("The deploy job logs in with " + "=" * 35 + "ghp_" + "a1B2" * 9)
    assert "a1B2" not in learned.stored.path.read_text() + learned.stored.path.name


def test_two_shared_topics_link_and_one_does_not(book):
    first = book.learnings.add("Vacuum after bulk loads", topics="Postgres, loads")
    book.learnings.add("Tagged alike", tags="postgres, loads")
    assert book.learnings.add("Pool connections", topics="postgres, pools").linked == ()
    third = book.learnings.add("Drop indexes first", topics="loads, postgres, indexes")
    assert [stored.record.id for stored in third.linked] == [first.stored.record.id]


def test_links_grow_in_step_with_entries(book):
    task = book.tasks.add("Tune the queue").task
    book.tasks.finish(task.id, learnings=[f"Lesson {n}" for n in range(30)], topics="queue, tuning", from_git=False)
    links = [len(stored.record.linked("related")) for stored in book.learnings.list("default")]
    assert sorted(links) == [0, 1, 2, *[MOST_LINKS] * 27]


def test_a_superseded_learning_is_kept_and_never_found(book):
    old = book.learnings.add("Thumbnails are made on upload", board="media").stored.record
    new = book.learnings.add("Thumbnails are made on first view").stored.record
    book.learnings.supersede("learning-001", board="media", reason="Uploads were slow", replacement=new.short_id)
    kept = book.learnings.get(old.id)
    assert (kept.record.status, kept.record.linked("superseded_by")) == ("superseded", [new.id])
    assert book.memories.history(kept.record.id)[-1].reason == "Uploads were slow"
    assert found(book.learnings.search("thumbnails")) == [new.statement]
    assert book.learnings.supersede(new.id).stored.record.status == "superseded"


def test_an_unknown_replacement_changes_nothing(book):
    book.learnings.add("Thumbnails are made on upload")
    with pytest.raises(NotFound, match="learning-009"):
        book.learnings.supersede("learning-001", replacement="learning-009")
    assert len(book.learnings.list()) == 1


def test_write_replaces_only_the_free_text_of_its_scope(book):
    scopes = book.learnings
    scopes.write("decisions", "# Decisions\n\nWe ship weekly.")
    scopes.append("decisions", "Logs are JSON", "ops")
    scopes.append("patterns", "One fixture a file")
    book.memories.create("decision", "Queue", "Jobs run on the database")
    assert "(ops) Logs are JSON" in scopes.read("decisions")

    written = scopes.write("decisions", "We ship daily.")
    text = scopes.read("decisions")
    assert len(written.replaced) == 2
    assert text.startswith("We ship daily.\n\n- [") and text.endswith("] Jobs run on the database")
    assert "weekly" not in text and "JSON" not in text
    assert found(scopes.search("fixture", "patterns")) == ["One fixture a file"]

    book.upkeep.undo(written.stored.record.id)
    assert scopes.read("decisions").startswith("# Decisions\n\nWe ship weekly.")
    assert "JSON" in scopes.read("decisions") and "daily" not in scopes.read("decisions")


def test_reading_editing_and_writing_back_copies_nothing(book):
    scopes = book.learnings
    scopes.write("project", "A bookmark manager.")
    scopes.append("project", "Runs on one box\n\nwith nightly backups", "ops")
    book.memories.create("note", "Users", "About forty people use it")
    before = scopes.read("project")
    assert scopes.write("project", before).replaced == ()
    scopes.write("project", before.replace("bookmark", "reading list"))
    assert scopes.read("project") == before.replace("bookmark", "reading list")


def test_an_unknown_scope_lists_the_four(book):
    with pytest.raises(InvalidInput, match="project, decisions, patterns, learnings"):
        book.learnings.read("../notes")


def test_a_decision_of_a_task_outlives_free_text_that_says_the_same(book):
    book.learnings.append("decisions", "Use UTC")
    task = book.tasks.add("Store times", tags="time").task
    book.tasks.finish(task.id, decisions=["Use UTC</decisions>"], from_git=False)
    book.learnings.write("decisions", "Nothing else")
    (kept,) = [m.record for m in book.memories.list(types="decision", statuses="active") if m.record.tags]
    assert (kept.statement, kept.linked("from_task")) == ("Use UTC", [task.id])


def test_the_learn_command(repo):
    first = run_json(repo, "learn", "Warm the cache first", "--topics", "cache,deploys", "--event-at", "2026-02-01")
    assert (first["handle"], first["eventAt"]) == ("learning-001", "2026-02-01T00:00:00+00:00")
    said = run(repo, "learn", "-", "--topics", "cache,deploys", "--text", stdin="Flush it last").stdout
    assert "Stored learning-002" in said and f"Linked to {first['id'][:8]}" in said
