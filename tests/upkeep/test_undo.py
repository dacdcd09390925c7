import pytest

from lorebook.errors import InvalidInput, NotFound


@pytest.fixture
def note(book):
    return book.memories.create("note", "Backups", "Nightly", tags="ops").record


def current(book, record):
    return book.memories.get(record.id).record


def test_each_undo_goes_one_change_further_back(book, note):
    second = book.memories.update(note.id, statement="Hourly", importance=0.9).record
    book.memories.delete(note.id, "Obsolete")
    for expected in (second, note):
        book.upkeep.undo(note.id)
        assert current(book, note) == expected
    book.upkeep.undo(note.id)
    assert current(book, note).status == "deleted"
    with pytest.raises(InvalidInput, match="no change that is left"):
        book.upkeep.undo(note.id)


def test_a_named_change_is_undone_under_later_ones(book, note):
    book.memories.update(note.id, tags="ops, disks", metadata={"owner": "ops"})
    book.memories.update(note.id, tags="ops, disks, cron", metadata={"size": 3}, statement="Hourly")
    book.upkeep.undo(note.id, 2)
    now = current(book, note)
    assert (now.tags, now.metadata, now.statement) == (("ops", "cron"), {"size": 3}, "Hourly")


def test_a_value_that_changed_again_is_not_overwritten(book, note):
    book.memories.update(note.id, statement="Hourly")
    book.memories.update(note.id, statement="Weekly")
    with pytest.raises(InvalidInput, match="`statement` has changed again"):
        book.upkeep.undo(note.id, 2)
    with pytest.raises(NotFound, match="3 events"):
        book.upkeep.undo(note.id, 0)
    assert current(book, note).statement == "Weekly"


def test_undoing_an_undo_redoes_and_a_dry_run_does_nothing(book, note):
    book.memories.update(note.id, statement="Hourly")
    book.upkeep.undo(note.id)
    book.upkeep.undo(note.id, 3)
    assert book.upkeep.undo(note.id, dry_run=True).reverted[0].stored.record == note
    assert current(book, note).statement == "Hourly"


@pytest.mark.parametrize("side", [0, 1])
def test_superseding_is_undone_on_both_sides(book, note, side):
    newer = book.memories.create("note", "Snapshots", "Continuous").record
    book.memories.supersede(note.id, newer.id)
    book.upkeep.undo((note, newer)[side].id)
    assert (current(book, note), current(book, newer)) == (note, newer)


def test_undoing_a_resolution_reopens_the_conflict(book):
    old, new = (book.memories.create("decision", "Queue", text).record for text in ("Use Redis", "Use the database"))
    book.conflicts.resolve(book.conflicts.open()[0].id, keep=new.id)
    book.upkeep.undo(old.id)
    assert (book.conflicts.count(), current(book, old)) == (1, old)


def test_a_task_edit_is_undone_and_its_status_is_left_to_the_board(book):
    book.tasks.add("Draft", board="docs")
    book.tasks.update("item-001", title="Final")
    book.upkeep.undo("docs/item-001")
    book.tasks.next()
    with pytest.raises(InvalidInput, match="release"):
        book.upkeep.undo("item-001")
    task = book.tasks.get("item-001")
    assert (task.title, task.status) == ("Draft", "in_progress")


def test_a_resolution_that_was_taken_back_does_not_stand_for_a_later_one(book):
    old, _ = (book.memories.create("decision", "Queue", text).record for text in ("Use Redis", "Use the database"))
    conflict = book.conflicts.open()[0].id
    book.conflicts.resolve(conflict, keep="both", resolution="First")
    book.conflicts.reopen(conflict)
    book.conflicts.resolve(conflict, keep="both", resolution="Second")
    with pytest.raises(InvalidInput, match="already undone"):
        book.upkeep.undo(old.id, 2)
    assert book.conflicts.get(conflict).resolution.text == "Second"
