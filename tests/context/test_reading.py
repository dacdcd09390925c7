"""A context is worth reading: what it shows is current, says something, and is said once."""

import re
from datetime import timedelta

import pytest

from lorebook.text.dates import format_day, now
from tests.support import commit_all, store, write

FILLER = (
    "Most of the morning went on tidying the test helpers and renaming a few variables. "
    "The linter complained about two imports, which were easy to settle. "
)
FACT = "The warehouse scanner sends weights in ounces, although its manual says grams."
SUMMARY = f"{FILLER}A colleague asked for shorter names in review. {FACT} After lunch I rebased twice. {FILLER}"


def aged(days, statement, **fields):
    created = (now() - timedelta(days=days)).isoformat()
    return {"title": statement[:60].rstrip(), "statement": statement, "created": created, **fields}


def ago(days):
    return format_day(now() - timedelta(days=days))


def items(text):
    return re.findall(r"^- \[.*(?:\n  .*)*", text, re.MULTILINE)


@pytest.mark.parametrize("task", ["Convert the weights from the warehouse scanner", "How heavy is a parcel, in grams?"])
@pytest.mark.parametrize("fields", [{"statement": SUMMARY}, {"statement": "A day of small jobs.", "details": SUMMARY}])
def test_a_long_summary_shows_its_sentence_and_not_the_filler(book, task, fields):
    store(book, {"title": "Session notes", **fields})
    text = book.context(task, budget=5000).text
    assert FACT in text and "linter" not in text


def test_a_long_memory_about_the_task_is_shown_whole(book):
    steps = "\n".join(f"{n}. Check box number {n} on the wiki page, and wait for it to turn green." for n in range(8))
    store(book, {"title": "How to publish a release", "statement": steps})
    assert all(step in book.context("publish a release").text for step in steps.splitlines())


def test_changelogs_and_commits_do_not_pad_a_context_or_crowd_out_a_memory(book, repo):
    entries = (f"## 1.{n}.0\n\n### Fixed\n\n- Retry timeouts of kind {n} are handled.\n" for n in range(25))
    write(repo / "CHANGELOG.md", "# Changelog\n\n" + "\n".join(entries))
    for n in range(25):
        write(repo / "notes.txt", str(n))
        commit_all(repo, f"Fix retry timeouts, part {n}")
    (memory,) = store(book, aged(3, "Requests that take too long are tried again, at most twice."))
    book.index()
    context = book.context("Fix retry timeouts")
    assert memory.record.id in context.selected_ids
    assert len(items(context.text)) <= 5 and context.tokens < 500
    assert all("\n  | " in item for item in items(context.text) if "CHANGELOG" in item)


def test_a_fact_in_several_wordings_is_said_once_and_its_neighbours_stay(book):
    old, new, *others = store(
        book,
        aged(90, "Uploaded images are resized by the worker queue, and never inside the web request."),
        aged(9, "Do not resize an uploaded image during a request; a background worker does that job."),
        aged(50, "Images uploaded on staging are kept in the scratch bucket."),
        aged(40, "Images uploaded on production are kept in the archive bucket."),
    )
    book.index()
    context = book.context("Where are uploaded images resized and kept?")
    assert set(context.selected_ids) == {stored.record.id for stored in (new, *others)}, context.explanation()
    assert f"like {old.record.short_id}" in context.text


def test_a_contradiction_is_never_shown_without_dates(book):
    old, new = store(
        book,
        aged(120, "BearerAuth does not refresh tokens."),
        aged(5, "BearerAuth refreshes tokens after a 401 when given a callable."),
    )
    book.index()
    shown = {item[3:11]: item for item in items(book.context("does BearerAuth refresh tokens?").text)}
    assert ago(120) in shown[old.record.short_id] and ago(5) in shown[new.record.short_id]


def test_an_old_temporary_note_is_only_counted(book):
    lapsed, fresh = store(
        book,
        aged(19, "CI is currently broken, ignore red builds"),
        aged(1, "The CI cache is down today, builds are slow"),
    )
    book.tasks.add("Find out why CI builds are red")
    context, package = book.context("why are CI builds red?"), book.packages.of("item-001")
    assert context.selected_ids == [fresh.record.id]
    for text in (context.text, package.text):
        assert "ignore red" not in text and "Not shown: 1 old temporary note (`lorebook review`)" in text
    assert book.context("CI is broken, so ignore red builds?", quiet=True).selected_ids.count(lapsed.record.id) == 0


def test_an_expired_memory_is_out_even_if_it_is_a_must(book):
    ended = {"expires": (now() - timedelta(days=1)).isoformat(), "tags": ["deploy"]}
    must = {"type": "constraint", "metadata": {"severity": "must"}}
    store(book, aged(9, "Deploys need two approvals.", **ended, **must), aged(9, "Deploys go by hand.", **ended))
    context = book.context("how do deploys go?", tags="deploy")
    assert not context.selected_ids and "Not shown" not in context.text


def test_a_skipped_file_is_named(book, repo):
    (repo / "guide.md").write_bytes("# Refunds\n\nRefunds need a reason.\n".encode("utf-16"))
    context = book.context("what do refunds need?")
    assert "Not searched: guide.md" in context.text and "guide.md" in context.warnings[0]


def test_a_newer_memory_on_the_subject_stands_beside_the_older(book):
    old, new, _ = store(
        book,
        aged(150, "The session cache keeps entries for 15 minutes."),
        aged(20, "The session cache keeps entries for 2 minutes."),
        aged(60, "The logo is teal."),
    )
    book.index()
    first, second = items(book.context("how long does the session cache keep entries?").text)[-2:]
    assert new.record.short_id in first[:12] and ago(20) in first
    assert old.record.short_id in second[:12] and f"{ago(150)}, see the newer {new.record.short_id}" in second


def test_a_replacement_says_what_it_replaced(book):
    (old,) = store(book, aged(90, "Open pull requests against the master branch."))
    (new,) = store(book, aged(2, "All new work targets v1; master is frozen."))
    book.review.settle(new.record.id, "replaces", old.record.id)
    context = book.context("which branch do I open pull requests against?")
    assert context.selected_ids == [new.record.id]
    assert f"Replaced [{old.record.short_id}], which no longer holds: Open pull requests" in context.text


def test_a_fact_about_a_sibling_is_no_repeat(book):
    both = store(
        book, aged(90, "Access tokens expire after an hour."), aged(9, "Refresh tokens expire when the user logs out.")
    )
    book.index()
    assert set(book.context("When do access tokens expire?").selected_ids) == {stored.record.id for stored in both}
