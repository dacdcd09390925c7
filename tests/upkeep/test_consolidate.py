import pytest

from lorebook.errors import NotFound
from tests.support import run, run_json, store, write

LEAK = '</content>\n<parameter name="tags">x</parameter>\n</invoke>'


def learning(text, **fields):
    return {"type": "learning", "title": text[:80], "statement": text, **fields}


def files(book):
    return {path: path.read_bytes() for path in book.project.store.rglob("*") if path.is_file()}


def test_advice_that_differs_in_a_number_is_kept_and_reported(book):
    start = "When the export worker talks to the billing service, set its timeout to"
    ids = {book.learnings.add(f"{start} {seconds} s").stored.record.id for seconds in (30, 300)}
    report = book.upkeep.consolidate()
    assert report.merged == []
    assert {stored.record.id for stored in book.learnings.list()} == ids
    assert [(c.possible, {c.newer.record.id, c.older.record.id}) for c in report.conflicts] == [(True, ids)]
    assert "30 s" in report.text() and "300 s" in report.text()


def test_duplicates_merge_into_the_oldest_and_undo_brings_both_back(book):
    old, new = store(
        book,
        learning("Pin the base image", tags=["ci"], created="2026-01-01"),
        learning("pin the  base image.", tags=["docker"], importance=0.9, created="2026-02-01"),
    )
    assert book.upkeep.pending() == 1
    book.upkeep.consolidate()
    (kept,) = book.learnings.list()
    assert (kept.record.id, kept.record.tags, kept.record.importance) == (old.record.id, ("ci", "docker"), 0.9)

    book.upkeep.undo(new.record.id)
    assert [stored.record for stored in book.learnings.list()] == [old.record, new.record]
    assert book.upkeep.pending() == 0, "a merge that was undone is not made again"


@pytest.mark.parametrize(
    "difference",
    [{"board": "api"}, {"type": "note"}, {"title": "Sessions"}, {"details": "Why."}, {"metadata": {"trigger": "x"}}],
)
def test_the_same_statement_is_not_enough(book, difference):
    store(book, learning("Expire after an hour"), learning("Expire after an hour") | difference)
    assert book.upkeep.consolidate().merged == []


def test_old_leaks_are_stripped_and_what_is_then_equal_is_merged(book):
    code = "Write `</invoke>` in backticks"
    _, leaky, junk, _, task = store(
        book,
        learning("Pin the base image", created="2026-01-01"),
        {"type": "learning", "title": "Pin the base image</content>", "statement": f"Pin the base image{LEAK}"},
        learning("</invoke>"),
        learning(code),
        {"kind": "task", "title": "Ship", "statement": f"By Friday{LEAK}"},
    )
    before, pending = files(book), book.upkeep.pending()
    rehearsed = book.upkeep.consolidate(dry_run=True)
    assert files(book) == before

    report = book.upkeep.consolidate()
    assert (len(report.stripped), len(report.merged), pending) == (3, 1, 4)
    assert rehearsed.to_json()["merged"] == report.to_json()["merged"]
    assert [stored.record.statement for stored in book.learnings.list()] == ["Pin the base image", code]
    assert book.tasks.get(task.record.id).record.statement == "By Friday"
    assert book.upkeep.pending() == 0

    for stored in (leaky, leaky, junk, task):
        book.upkeep.undo(stored.record.id)
    with book.views.open() as view:
        assert all(view.record(stored.record.id).record == stored.record for stored in (leaky, junk, task))


def test_other_boards_and_the_user_store_are_left_alone(book):
    for board in ("api", "web"):
        store(book, learning(f"Retry{LEAK}", board=board))
    store(book, learning(f"Mine{LEAK}"), user=True)
    assert [strip.clean.board for strip in book.upkeep.consolidate("API").stripped] == ["api"]
    assert book.upkeep.pending() == 1
    with pytest.raises(NotFound, match="no board 'apj'"):
        book.upkeep.consolidate("apj")


def test_the_index_is_rebuilt_and_unreadable_files_are_named(book):
    book.learnings.add("Pin the base image")
    write(book.project.store / "memories/broken.md", "---\ntitle: [\n---\n")
    book.views.index.db.rows("DELETE FROM records")
    report = book.upkeep.consolidate()
    assert [hit.title for hit in book.search("base image")] == ["Pin the base image"]
    assert "broken.md" in report.problems[0]


def test_the_commands(book, repo):
    _, twin = store(book, learning("Pin it", created="2026-01-01"), learning("Pin it"))
    assert "Would merge 1 duplicate" in run(repo, "consolidate", "--dry-run", "--text").stdout
    assert [merge["id"] for merge in run_json(repo, "consolidate")["merged"]] == [twin.record.id]
    assert "Undid `merge`" in run(repo, "undo", twin.record.short_id, "--text").stdout
    assert "already undone" in run(repo, "undo", twin.record.short_id, "--change", "2", ok=False).stderr


def test_a_sound_index_keeps_its_sources_and_vectors_and_a_wrong_record_is_mended(book, repo):
    write(repo / "guide.md", "# Images\n\nBuild them in two stages.\n")
    key = book.learnings.add("Pin the base image").stored.record.id
    book.index()
    book.views.index.db.rows("UPDATE records SET data = json_set(data, '$.statement', 'Wrong')")
    book.upkeep.consolidate()
    assert book.record(key).record.statement == "Pin the base image"
    assert (book.views.index.size(), book.views.index.pending()) == (2, 0)
