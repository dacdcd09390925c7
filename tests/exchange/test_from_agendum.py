import pytest

from lorebook.errors import InvalidFile, NotFound
from tests.support import write

STORE = {
    "projects/radio/spec.md": "# radio\n\nA podcast player\n\n## Requirements\n\n## Design\n",
    "projects/radio/plan.md": "# radio\n\n_No tasks yet._\n",
    "projects/radio/board/item-001.md": """---
acceptance_criteria:
- Feeds load, even large ones
created: '2026-04-01T10:00:00+00:00'
id: item-001
key_files: feed.py
owner: audio
priority: high
status: done
tags: [Feeds]
title: no
updated: '2026-04-02T10:00:00+00:00'
verified: true
---

## Notes
Stream the XML.

## Decisions
are listed below.

## Progress
- **[2026-04-01T11:00:00+00:00] agent** — Blocked: No sample feed
- **[2026-04-02T10:00:00+00:00] agent** — Verified. Files: (auto-extracted from latest commit)
feed.py | 9 +
 1 file changed. Notes: Parse feeds.

## Decisions
- Keep GUIDs, not URLs, as keys
""",
    "projects/radio/board/item-002.md": "---\ntitle: Play\ndepends_on: [item-001]\n---\n",
    "projects/radio/learnings/learning-001.md": "---\ntopics: [rss, dates]\nevent_at: last spring\n---\nDates vary",
    "projects/radio/learnings/learning-002.md": "---\ntopics: [rss, dates]\nevent_at: '2026-03-05'\n---\nZones too",
    "projects/Web Site/board/item-001.md": "---\ntitle: Landing page\nstatus: someday\ndepends_on: item-009\n---\n",
    "learnings/learning-001.md": "---\nsuperseded: true\nsuperseded_by: learning-002\n---\nPoll hourly",
    "learnings/learning-002.md": "---\nsource_project: radio\n---\nPoll daily</parameter>",
    "memory/decisions.md": "\n- [2026-04-02T10:00Z] (agent) Keep GUIDs, not URLs, as keys\n"
    "\n- [2026-04-02T10:00Z] No accounts\n- not even optional ones\n\n- [2026-04-02T10:00Z] Ads stay out\n",
    "memory/project.md": "# Radio\n\nPlays podcasts.\n\n- Offline first\n\n```\n- not an item\n```\n",
}


@pytest.fixture
def old(tmp_path):
    for name, text in STORE.items():
        write(tmp_path / "old/.agendum" / name, text)
    return tmp_path / "old/.agendum"


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["clean", "windows"])
def test_every_item_progress_line_learning_and_memory_line_arrives(book, old, saved):
    for name, text in STORE.items():
        write(old / name, saved(text))
    report = book.exchange.import_(old.parent)
    assert (report.tasks, report.memories) == (3, 9)
    assert book.tasks.boards.get("radio").description == "A podcast player"

    done = book.tasks.get("radio/item-001")
    assert (done.title, done.status, done.record.extra) == ("no", "done", {"owner": "audio"})
    assert done.record.criteria == ("Feeds load, even large ones",)
    assert done.record.statement == "Stream the XML.\n\n## Decisions\nare listed below."
    assert (done.outcome.verified, done.outcome.files, done.outcome.summary) == (True, ("feed.py",), "Parse feeds.")
    blocked, finished = book.tasks.progress(done)
    assert (blocked.message, blocked.at.hour, blocked.agent) == ("Blocked: No sample feed", 11, "agent")
    assert finished.message.endswith("feed.py | 9 +\n 1 file changed. Notes: Parse feeds.")
    assert [task.id for task in book.tasks.dependencies(book.tasks.next("radio").task)] == [done.id]

    first, second = (stored.record for stored in book.learnings.list("radio"))
    assert (second.event_at.day, second.linked("related")) == (5, [first.id])
    assert first.extra == {"imported_event_at": "last spring"}
    replaced, replacement = (book.learnings.get(f"learning-00{number}").record for number in (1, 2))
    assert (replaced.status, replaced.linked("superseded_by")) == ("superseded", [replacement.id])
    assert [step.stored.record.links for step in book.upkeep.undo(replaced.id, dry_run=True).reverted] == [(), ()]

    assert book.learnings.read("decisions") == (
        "- [2026-04-02T10:00Z] (agent) Keep GUIDs, not URLs, as keys\n"
        "- [2026-04-02T10:00Z] No accounts\n  - not even optional ones\n"
        "- [2026-04-02T10:00Z] Ads stay out"
    )
    assert book.learnings.read("project").startswith("# Radio\n\nPlays podcasts.\n\n```\n- not an item\n```\n\n- [")
    assert len(book.learnings.write("decisions", "Start over").replaced) == 2, "the task's decision stays"
    assert book.upkeep.pending() == 1


def test_what_is_doubtful_is_reported(book, old):
    write(old / "projects/radio/board/item-003.md", "---\ntitle: Loop\nblocks: item-002\ndepends_on: item-002\n---\n")
    text = book.exchange.import_(old).text()
    for said in ("'someday' is unknown", "waits for item-009", "'last spring' is not a date", "wait for each other"):
        assert said in text
    assert book.tasks.next("web-site").task is None


def test_a_second_import_adds_only_what_is_new_and_the_original_stays(book, old):
    before = snapshot(old)
    first = book.exchange.import_(old)
    assert snapshot(old) == before
    write(old / "memory/decisions.md", STORE["memory/decisions.md"] + "\n- [2026-05-01T08:00Z] Cap downloads\n")
    second = book.exchange.import_(old)
    assert (second.imported, second.skipped, second.renumbered) == (1, first.imported, {})


def test_one_board_brings_what_is_tied_to_it(book, old):
    report = book.exchange.import_(old, board="Radio")
    assert (report.tasks, report.memories, report.boards) == (2, 4, ["radio"])
    assert "Left out 5 shared memories" in report.text()
    assert book.exchange.import_(old).skipped == 6
    with pytest.raises(NotFound, match="it has: radio, web-site"):
        book.exchange.import_(old, board="tv")


def test_taken_handles_keep_their_meaning(book, old):
    book.tasks.add("Mine", board="radio")
    book.learnings.add("My lesson")
    assert book.exchange.import_(old).renumbered == {"radio/item-001": "item-003", "learning-001": "learning-003"}
    assert book.tasks.get("radio/item-001").title == "Mine"
    assert [need.name for need in book.tasks.get("radio/item-002").needs] == ["item-003"]
    assert book.exchange.import_(old).imported == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\ntitle: A\ntags: [\n---\n", r"item-007\.md:\d: bad YAML"),
        ("---\ntitle: A\n", r"item-007\.md:1: .*no closing"),
        ("---\ntitle: A\ncreated: soon\n---\n", r"item-007\.md: 'soon' is not a date"),
        ("Just words", "no front matter"),
    ],
)
def test_one_broken_file_stops_all_and_is_named(book, old, text, cause):
    write(old / "projects/radio/board/item-007.md", text)
    with pytest.raises(InvalidFile, match=cause):
        book.exchange.import_(old)
    assert not book.project.store.exists()


def test_links_and_other_folders_are_refused(book, old, tmp_path):
    (old / "memory/patterns.md").symlink_to(write(tmp_path / "elsewhere/notes.md", "- Not part of it"))
    with pytest.raises(InvalidFile, match="is a link"):
        book.exchange.import_(old)
    with pytest.raises(InvalidFile, match="not an agendum store"):
        book.exchange.import_(tmp_path / "elsewhere")


def test_lines_that_an_editor_respaced_are_still_known(book, old):
    text = "- [2026-04-02T10:00Z] (ops) Name by feed\n\n- [2026 plan] Stay small\n"
    write(old / "memory/patterns.md", text)
    book.exchange.import_(old)
    assert {m.record.statement for m in book.memories.list(types="pattern")} == {
        "Name by feed",
        "[2026 plan] Stay small",
    }
    write(old / "memory/patterns.md", text.replace(" ", "\xa0").replace("\n", " \n"))
    assert book.exchange.import_(old).imported == 0


def test_no_break_spaces_do_not_hide_a_summary(book, tmp_path):
    log = "- **[2026-04-01T10:00Z] agent** — Done. Notes: All green".replace(" ", "\xa0")
    write(
        tmp_path / "old/projects/shop/board/item-001.md", f"---\ntitle: Ship\nstatus: done\n---\n## Progress\n{log}\n"
    )
    book.exchange.import_(tmp_path / "old")
    assert book.tasks.get("item-001").outcome.summary == "All green"
