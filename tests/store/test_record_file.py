from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook.errors import InvalidFile
from lorebook.model.record import Link
from lorebook.model.record_data import from_data
from lorebook.store.record_file import parse_record, render_record

STORE = Path("/store")
PATH = STORE / "memories/note.md"
CLEAN = "---\ntype: gotcha\ntitle: Retry storms\ntags: [queue, retry]\ncreated: 2026-03-01\n---\n\nBack off.\n"

AWKWARD = ["no", "1.10", "2024-01-01", "fix #12", "null", "~", "true", "a: b", "- x", "---", "*a", "1e3", "0123", "''"]
texts = st.one_of(st.sampled_from(AWKWARD), st.text(max_size=30), st.text(" \n\t#:-'\"\\a\u2028\x85", max_size=12))
bodies = st.lists(st.one_of(texts, st.sampled_from(["<!-- details -->", "\\<!-- details -->", "<<<<<<< a"]))).map(
    "\n".join
)
numbers = st.one_of(st.integers(-(10**12), 10**12), st.floats(allow_nan=False, allow_infinity=False))
values = st.recursive(
    st.one_of(st.none(), st.booleans(), numbers, texts),
    lambda inner: st.one_of(st.lists(inner, max_size=3), st.dictionaries(texts, inner, max_size=3)),
    max_leaves=6,
)
records = st.fixed_dictionaries(
    {"id": st.just("a1"), "title": texts.filter(str.strip)},
    optional={
        "statement": bodies,
        "details": bodies,
        "scope": texts,
        "tags": st.lists(texts, max_size=3),
        "criteria": st.lists(texts, max_size=3),
        "importance": st.floats(0, 1),
        "metadata": st.dictionaries(texts, values, max_size=3),
        "extra": st.dictionaries(st.sampled_from(["owner", "x-ticket"]), values),
    },
).map(from_data)


def parse(text, path=PATH):
    return parse_record(text, STORE, path)


@given(records)
def test_a_record_comes_back_from_its_file(record):
    assert parse(render_record(record, PATH)) == record


@given(records, records)
def test_a_record_comes_back_from_a_rewritten_file(old, new):
    assert parse(render_record(new, PATH, (render_record(old, PATH), old))) == new


@pytest.mark.parametrize("title", ["no", "1.10", "2024-01-01", "fix #12", "null", "12:30"])
def test_an_unquoted_title_is_text(title):
    assert parse(f"---\ntitle: {title}\n---\n").title == title


@pytest.mark.parametrize(
    "text",
    [
        "\n\n" + CLEAN + "\n\n",
        CLEAN.replace("type: gotcha", "Type: Gotcha"),
        CLEAN.replace("[queue, retry]", "Queue, Retry"),
        CLEAN.replace("[queue, retry]", "\n  - queue\n\n  - retry"),
        CLEAN.replace("2026-03-01", "March 1st, 2026"),
        CLEAN.replace("2026-03-01", "1 Mar 2026"),
        CLEAN.replace("2026-03-01", "2026/03/01"),
        CLEAN.replace("created: 2026-03-01", "created_at: 2026-03-01"),
        CLEAN.replace("---\n", "---  \n"),
        CLEAN.replace("storms", "storms  # a comment"),
        CLEAN.replace("type:", "status:\nscope: null\ntype:"),
    ],
)
def test_a_file_as_people_write_it_reads_like_a_clean_one(text):
    assert parse(text) == parse(CLEAN)
    assert parse(text).created == datetime(2026, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (CLEAN.replace("2026-03-01", "01/03/2026"), 5, "day or the month first"),
        (CLEAN.replace("2026-03-01", "2026-13-01"), 5, "not a date"),
        (CLEAN.replace("type: gotcha", "status: maybe"), 2, "not one of active"),
        (CLEAN.replace("type: gotcha", "importance: 7"), 2, "from 0 to 1"),
        (CLEAN.replace("type: gotcha", "title: Twice"), 3, "given twice"),
        (CLEAN.replace("Retry storms", "Retry: storms"), 3, "needs quotes"),
        (CLEAN.replace("type: gotcha", "id: ../../x"), 2, "cannot be an id"),
        (CLEAN.replace("type: gotcha", "format: 2"), 2, "upgrade"),
        (CLEAN.replace("type: gotcha", "a: *x"), 2, "needs quotes"),
        (CLEAN.replace("type: gotcha", "a: " + "[" * 21 + "]" * 21), 2, "nested deeper"),
        (CLEAN.replace("type: gotcha", "a: " + "[" * 100_000), 2, "nest"),
        (CLEAN + "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n", 9, "merge markers"),
        (CLEAN.replace("[queue, retry]", "\n\t- queue"), 5, "not tabs"),
        (CLEAN.replace("title: ", "title:\xa0"), 3, "non-breaking space"),
        ("---\ntitle: Open\n", 1, "no closing"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(text, line, cause):
    with pytest.raises(InvalidFile, match=cause) as caught:
        parse(text)
    assert str(caught.value).startswith(f"{PATH}:{line}: ")


def test_plain_markdown_is_a_note_and_a_file_on_a_board_is_a_task():
    note = parse("# Deploys freeze on Fridays\n\nAsk first.\n")
    assert (note.kind, note.type, note.title) == ("memory", "note", "Deploys freeze on Fridays")
    task = parse("---\nstatus: In Progress\ndepends_on: item-001\n---\n", STORE / "boards/Shop/add-login.md")
    assert (task.kind, task.board, task.title, task.status) == ("task", "shop", "add login", "in_progress")
    assert task.links == (Link("item-001", "depends_on"),)


def test_a_rewrite_keeps_comments_spelling_and_unknown_keys():
    text = "---\n# Reviewed.\nTitle: Old\nowner: no  # ask\nversion: 1.10\ntags:\n  - a\n\n# Last.\n---\nBody\n"
    old = parse(text)
    rewritten = render_record(replace(old, title="New", tags=("b",)), PATH, (text, old))
    assert rewritten.startswith("---\n# Reviewed.\nTitle: New\nowner: no  # ask\nversion: 1.10\ntags: [b]\n\n# Last.\n")
    assert parse(rewritten, STORE / "memories/renamed.md").id == old.id


@pytest.mark.parametrize(
    "header", ["{title: Old, owner: me}", "  title: Old\n  owner: me", "\u2028title: Old\nowner: me"]
)
def test_front_matter_whose_keys_share_lines_is_rewritten_whole(header):
    old = parse(text := f"---\n{header}\n---\n")
    assert parse(render_record(replace(old, title="New"), PATH, (text, old))) == replace(old, title="New")


def test_an_alias_is_read_and_outlives_a_change_to_its_anchor():
    old = parse(text := "---\ntitle: Queue\ntags: &shared [a, b]\ntopics: *shared\n---\n")
    new = parse(render_record(replace(old, tags=("c",)), PATH, (text, old)))
    assert (new.tags, new.topics) == (("c",), ("a", "b"))


def test_a_time_with_a_zone_is_the_same_instant_in_utc():
    zoned, utc = (CLEAN.replace("2026-03-01", at) for at in ("2026-03-01 01:00:00+01:00", "2026-03-01T00:00:00+00:00"))
    assert parse(zoned.replace("01:00:00", "09:30:00")) == parse(utc.replace("00:00:00", "08:30:00"))
