"""Time phrases, and what dates do to a ranking."""

from datetime import UTC, datetime

import pytest

from lorebook.retrieval.periods import asks_when, find_period

NOW = datetime(2026, 9, 16, 12, tzinfo=UTC)  # A Wednesday.


def on(day):
    return {"created_at": day}


@pytest.mark.parametrize(
    ("phrase", "start", "end"),
    [
        ("in May 2026", "2026-05-01", "2026-06-01"),
        ("in December", "2025-12-01", "2026-01-01"),
        ("on 3 June, 2023", "2023-06-03", "2023-06-04"),
        ("on October 13, 2023", "2023-10-13", "2023-10-14"),
        ("2026-02", "2026-02-01", "2026-03-01"),
        ("in 2024", "2024-01-01", "2025-01-01"),
        ("yesterday", "2026-09-15", "2026-09-16"),
        ("last week", "2026-09-07", "2026-09-16"),
        ("last month", "2026-08-01", "2026-09-01"),
        ("last Friday", "2026-09-11", "2026-09-12"),
        ("3 days ago", "2026-09-13", "2026-09-14"),
        ("in the past two weeks", "2026-09-02", "2026-09-16"),
        ("since March", "2026-03-01", None),
        ("before 2025", None, "2025-01-01"),
        ("latest", None, None),
    ],
)
def test_a_phrase_is_read_as_a_period(phrase, start, end):
    period = find_period(f"outages {phrase} please", NOW)
    assert period.phrase == phrase
    assert [bound and f"{bound:%F}" for bound in (period.start, period.end)] == [start, end]


@pytest.mark.parametrize("text", ["we may retry", "port 2020", "python 3.11", "CVE-2021-44228", "last day of a month"])
def test_ordinary_text_holds_no_period(text):
    assert find_period(text, NOW) is None


def test_an_old_exact_answer_beats_fresh_loose_ones(indexed):
    loose = [(f"new{n}", f"The session page got a new banner, take {n}.", on("2026-09-15")) for n in range(10)]
    book = indexed(("old", "The session timeout is twenty minutes.", on("2024-09-01")), *loose)
    for query in ("session timeout", "latest session timeout"):
        assert book.search(query, now=NOW)[0].id == "old"


@pytest.mark.parametrize(
    ("query", "now", "answer"),
    [
        ("session timeout", NOW, "new"),
        ("session timeout in March 2025", NOW, "old"),
        ("session timeout", "2025-04-01", "old"),
    ],
)
def test_time_chooses_between_two_versions_of_a_fact(indexed, query, now, answer):
    book = indexed(
        ("old", "The session timeout is 20 minutes.", on("2025-03-10")),
        ("new", "The session timeout is 30 minutes.", on("2026-08-10")),
    )
    assert book.search(query, now=now)[0].id == answer


def test_a_phrase_stays_in_the_query_where_nothing_is_dated_in_its_period(indexed):
    book = indexed(("today", "def today(): return date.today()"), ("parse", "def parse(date): ..."))
    results = book.search("date today")
    assert (results.query.meaning, results[0].id) == ("date today", "today")


def test_a_question_about_when_favours_an_entry_that_says_when(indexed):
    book = indexed(("bare", "We moved to Postgres."), ("dated", "We moved to Postgres last Tuesday, at long last."))
    assert book.search("When did we move to Postgres?")[0].id == "dated"
    assert not asks_when("When the disk is full, writes hang")
