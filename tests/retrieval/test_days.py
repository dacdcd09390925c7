"""Days are the user's days, and a date alone is the same day everywhere."""

import time

import pytest

from tests.support import commit_all, run, run_json, write

pytestmark = pytest.mark.skipif(not hasattr(time, "tzset"), reason="a process cannot change its zone here")
ZONES = {"Asia/Tokyo": "+09:00", "America/Los_Angeles": "-07:00", "Pacific/Kiritimati": "+14:00", "UTC": "Z"}


@pytest.fixture(params=ZONES)
def zone(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield request.param
    time.tzset()


def happened(book, when):
    return book.memories.create("note", f"Outage {when}", "The gateway was down.", event_at=when).id


def test_a_day_holds_what_happened_on_the_users_clock(zone, book, repo, monkeypatch):
    offset = ZONES[zone]
    clocks = ["", f"T00:00{offset}", f"T07:30{offset}", f"T09:00{offset}", f"T17:00{offset}", " 00:10", " 23:59"]
    inside = {happened(book, f"2026-05-10{clock}") for clock in clocks}
    for when in ("2026-05-09", "2026-05-11", f"2026-05-09T23:59{offset}", "2026-05-11 00:00"):
        happened(book, when)
    stored = "---\nid: stored\nevent_at: '2026-05-10T00:00:00Z'\n---\nAn outage.\n"
    write(repo / ".lorebook/memories/stored.md", stored)
    write(repo / "report.md", "Date: 10 May 2026\n\nAn outage.\n")
    monkeypatch.setenv("GIT_AUTHOR_DATE", f"2026-05-10T17:00:00{offset}")
    commit_all(repo, "End the outage")
    run(repo, "index", "--git-log")
    inside |= {"stored", "report.md", book.search("outage", kinds="commit")[0].id}

    for day in ("2026-05-10", "today"):
        assert {hit.id for hit in book.search("outage", 50, "2026-05-10 06:00", since=day, until=day)} == inside
    for query, now in (("today", "2026-05-10"), ("yesterday", "2026-05-11 23:00"), ("on 10 May 2026", None)):
        hits = book.search(f"outage {query}", 50, now)
        assert {hit.id for hit in hits if hit.parts.get("time")} == inside
    shown = run(repo, "search", "outage", "-n", 50, "--since", "2026-05-10", "--until", "2026-05-10", "--text").stdout
    assert "2026-05-09" not in shown
    assert "2026-05-11" not in shown
    assert {hit["id"] for hit in run_json(repo, "search", "--last", "-n", 50)} == inside
    for name in inside:
        text = run(repo, "get", name, "--text").stdout
        assert "Happened: 2026-05-10" in text or ", 2026-05-10]" in text


def test_history_is_on_the_users_clock(zone, book, repo):
    write(repo / ".lorebook/memories/a.md", "---\nid: abc\n---\nText.\n")
    write(repo / ".lorebook/history/abc.jsonl", f'{{"at": "2026-05-10T07:30{ZONES[zone]}", "action": "create"}}\n')
    assert run(repo, "history", "abc", "--text").stdout == "1. 2026-05-10 07:30 create\n"


def test_days_stay_whole_across_a_change_of_clocks(zone, book):
    inside = {happened(book, f"2026-01-{when}") for when in ("01 00:10", "31 23:50")}
    for when in ("2025-12-31 23:50", "2026-02-01 00:10"):
        happened(book, when)
    assert {hit.id for hit in book.search("outage", now="2026-07-01", since="January", until="January")} == inside


def test_the_first_and_last_dates_can_be_shown(zone, book, repo):
    for day in ("0001-01-01", "9999-12-31"):
        assert f"Happened: {day}" in run(repo, "get", happened(book, day), "--text").stdout
    assert len(book.search("outage", since="0001-01-01", until="9999-12-31")) == 2
