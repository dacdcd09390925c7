"""Conflicts: the rules, however the memories arrived, and resolutions."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lorebook.evals
from lorebook import Lorebook
from lorebook.errors import InvalidInput, NotFound
from lorebook.memory import claims
from tests.support import commit_all, git, store, write

DISPUTES = [
    ("number", "The upload timeout is 30 s", "The upload timeout is 300 s"),
    ("number", "Timeout is 30s.", "The timeout is 5 minutes."),
    (
        "number",
        "When the payment gateway is slow under load, set the client timeout to 30 s",
        "When the payment gateway is slow under load, set the client timeout to 300 s",
    ),
    ("number", "Retry failed webhooks three times.", "Failed webhooks are retried 5 times."),
    ("number", "Access tokens expire after 15 minutes.", "Access tokens expire after 1 hour, because logins annoy."),
    ("number", "The API listens on port 8000.", "The API listens on port 8080 in development."),
    ("number", "We require Python 3.11.", "We require Python 3.12."),
    ("number", "A cart holds at most 20 lines. More are refused.", "A cart holds at most 50 lines."),
    ("number", "请求超时时间是30秒", "请求超时时间是300秒"),
    ("number", "`MAX_LINES` is 20", "`MAX_LINES` is 50"),
    ("number", "max_retries = 3", "max_retries = 5"),
    ("negation", "Caching is enabled for search results", "Search results are not cached"),
    ("name", "Use Postgres for billing", "Use MySQL for billing"),
    ("name", "use postgres for billing", "use mysql for billing"),
    ("name", "Use Postgres, not MySQL, for billing", "Use MySQL, not Postgres, for billing"),
    ("name", "Billing data is stored in Postgres.", "Billing data lives in MySQL."),
    ("name", "Postgres is the primary database.", "MySQL is the primary database."),
    ("name", "Passwords are hashed with bcrypt.", "Passwords are hashed with argon2."),
    ("name", "Use tabs for indentation.", "We use spaces for indentation."),
    ("name", "Session tokens are signed with HS256.", "Session tokens are signed with RS256."),
    ("negation", "Retry failed payments automatically.", "Never retry failed payments automatically."),
    ("negation", "The cache is thread-safe.", "The cache isn't thread-safe."),
    ("negation", "Migrations run inside a transaction.", "Migrations must not run inside a transaction."),
    ("negation", "Foreign keys are enabled in tests.", "Foreign keys are disabled in tests."),
    ("negation", "Always commit the lock file.", "Don't commit the lock file."),
]
AGREEMENTS = [
    ("The upload timeout is 30 s", "The search timeout is 5 s"),
    ("The upload timeout is 2 min", "The upload timeout is 120 seconds"),
    ("Uploads are limited to 10 MB.", "Uploads are limited to 30 seconds."),
    ("The timeout is 30 s in staging.", "The timeout is 300 s in production."),
    ("The read timeout is 30 s.", "The timeout is 300 s for nightly batch exports."),
    ("The Stripe timeout is 30 s.", "The PayPal timeout is 60 s."),
    ("Use Postgres for billing", "Use Redis for caching"),
    ("Use Postgres for billing", "Use PostgreSQL for billing"),
    ("Use Postgres, not MySQL, for billing", "Use Postgres for billing"),
    ("Do not use MySQL for billing", "Use Postgres for billing"),
    ("Never log passwords in Sentry.", "Never log passwords in Datadog."),
    ("Invoices are stored in S3.", "Receipts are stored in S3."),
    ("`get_user` returns None for a missing row.", "`get_order` returns None for a missing row."),
    ("`get_user` returns None for a missing row.", "`get_order` does not return None for a missing row."),
    ("Retry failed payments.", "Do not retry failed payments that were declined."),
    ("Worker 1 sends the mail.", "Worker 2 sends the mail."),
    ("The deploy failed on 2026-03-01 after 5 minutes.", "The deploy failed on 2026-04-02 after 9 minutes."),
    ("The flaky login test was fixed in PAY-1042.", "The flaky login test was fixed in PAY-1187."),
    ("Foreign keys are disabled in tests.", "Foreign keys are not enabled in tests."),
    ("The suite is slow on Windows.", "The suite is slow on Linux."),
    ("Input is validated in `api/users.py`.", "Input is validated in `api/orders.py`."),
    ("The API supports JSON.", "The API supports XML."),
    ("Finished task 12 with all tests passing", "Finished task 13 with all tests passing"),
    ("Note 1", "Note 2"),
    (
        "The payment worker retries failed jobs with exponential backoff and jitter up to 3 times before giving up.",
        "The email worker retries failed jobs with exponential backoff and jitter up to 5 times before giving up.",
    ),
]


def learnings(*statements):
    return [{"type": "learning", "title": text[:40], "statement": text} for text in statements]


@pytest.mark.parametrize(("rule", "one", "other"), DISPUTES)
def test_a_number_a_name_or_a_negation_is_a_possible_conflict(book, rule, one, other):
    store(book, *learnings(one, other))
    assert [(conflict.rule, conflict.possible) for conflict in book.conflicts.open()] == [(rule, True)]


@pytest.mark.parametrize(("one", "other"), AGREEMENTS)
def test_statements_that_can_both_hold_are_left_alone(one, other):
    assert claims.disagreement(claims.read_claim(one), claims.read_claim(other)) is None


def test_realistic_memories_raise_no_false_alarm(book):
    files = (Path(lorebook.evals.__file__).parent / "fixtures").glob("*/corpus.jsonl")
    rows = [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines()]
    store(book, *({"type": "decision", "title": row["title"], "statement": row["text"]} for row in rows))
    assert len(rows) > 300
    # The fixtures hold a few facts in an old and a new version, whose titles read nearly alike.
    found = [(c.older.record.title, c.newer.record.title) for c in book.conflicts.open()]
    assert 5 <= len(found) <= 12
    assert [pair for pair in found if pair[0].split()[:3] != pair[1].split()[:3]] == []


@pytest.fixture
def rivals(book):
    old = book.memories.create("decision", "Money", "Amounts are whole cents.")
    new = book.memories.create("decision", "Money", "A Decimal carries every price.")
    return old, new, new.conflicts[0].id


def test_one_title_with_two_statements_conflicts(book, rivals):
    old, new, key = rivals
    (conflict,) = book.conflicts.open()
    assert (conflict.id, conflict.rule, conflict.possible) == (key, "title", False)
    assert (conflict.older.record.id, conflict.newer.record.id) == (old.id, new.id)
    assert not book.memories.create("gotcha", "Money", "Rounding bites.").conflicts
    assert not book.memories.create("decision", "Money", "I like floats.", user=True).conflicts


def test_overlapping_evidence_conflicts_where_the_code_is_today(book, repo):
    code = "".join(f"line_{number} = {number}\n" for number in range(20))
    write(repo / "a.py", code)
    first = book.memories.create("decision", "First", "Sums are exact.", evidence="a.py:1-3")
    write(repo / "a.py", "new = 1\n" * 10 + code)
    assert not book.memories.create("decision", "Second", "Flags come first.", evidence="a.py:1-3").conflicts
    assert not book.memories.create("gotcha", "Third", "Mind the order.", evidence="a.py:12").conflicts
    assert not book.memories.create("gotcha", "Fourth", "It is slow.", evidence="a.py:12").conflicts
    (conflict,) = book.memories.create("decision", "Fifth", "Floats will do.", evidence="a.py:13-15").conflicts
    assert (conflict.older.record.id, conflict.condition) == (first.id, "both cite a.py:13")


def test_a_merge_and_a_hand_edit_bring_conflicts_to_light(book, repo):
    commit_all(repo)
    for branch, seconds in (("one", 30), ("two", 300)):
        git(repo, "switch", "-qc", branch, "main")
        made = book.memories.create("note", f"From {branch}", f"The upload timeout is {seconds} s.")
        assert not made.conflicts
        commit_all(repo)
    git(repo, "merge", "-q", "--no-edit", "one")
    with book.views.open() as view:
        view.look_again()
    assert [conflict.condition for conflict in book.conflicts.open()] == ["they differ in a number: 30 s or 300 s"]
    write(made.stored.path, made.stored.path.read_text().replace("is 300 s", "is 30 s"))
    with book.views.open() as view:
        view.look_again()
    assert book.conflicts.count() == 0


def test_the_winner_supersedes_the_loser_until_it_is_undone(book, rivals):
    old, new, key = rivals
    assert book.conflicts.resolve(key, keep=old.id[:8]).resolution.winner == old.id
    book.views.index.discard()
    assert (book.memories.get(new.id).status, book.conflicts.count()) == ("superseded", 0)
    with pytest.raises(InvalidInput, match="already resolved"):
        book.conflicts.resolve(key, keep="both")
    book.conflicts.reopen(key)
    assert [conflict.id for conflict in book.conflicts.open()] == [key]
    assert (book.memories.get(old.id).record.links, book.conflicts.resolved()) == ((), [])


def test_keeping_both_survives_a_clone_and_lasts_until_a_statement_changes(book, repo, rivals, tmp_path):
    _, new, key = rivals
    book.conflicts.resolve(key, keep="both", resolution="Cents in storage, Decimal in reports")
    book.memories.update(new.id, tags="money")
    commit_all(repo)
    git(tmp_path, "clone", "-q", repo, "clone")
    with Lorebook(tmp_path / "clone") as clone:
        assert clone.conflicts.count() == 0
        assert clone.conflicts.get(key).resolution.text == "Cents in storage, Decimal in reports"
        clone.conflicts.reopen(key)
        assert clone.conflicts.count() == 1
    book.memories.update(new.id, statement="Floats carry every price.")
    assert ([conflict.id for conflict in book.conflicts.open()], book.conflicts.resolved()) == ([key], [])


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        ("Kept existing: Money", ["active", "superseded"]),
        ("keep new", ["superseded", "active"]),
        ("Keep new and existing alike", ["active", "active"]),
    ],
)
def test_totems_resolution_text_picks_the_winner(book, rivals, text, statuses):
    book.conflicts.resolve(rivals[2], resolution=text)
    assert [book.memories.get(side.id).status for side in rivals[:2]] == statuses


def test_a_wrong_resolution_changes_nothing(book, rivals):
    with pytest.raises(NotFound, match="c-000"):
        book.conflicts.resolve("c-000", keep="both")
    with pytest.raises(InvalidInput, match="keep must be"):
        book.conflicts.resolve(rivals[2], keep="zzz")
    with pytest.raises(InvalidInput, match="no resolution to undo"):
        book.conflicts.reopen(rivals[2])
    assert book.conflicts.count() == 1


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_arrival_decides_nothing(book, seed):
    series = [f"The nightly import took {minutes} minutes." for minutes in range(1, 15)]
    pool = learnings(*series, *(text for _, *pair in DISPUTES[:6] for text in pair))
    pool += [{"type": "decision", "title": "Same", "statement": word} for word in ("Oak", "Elm", "Ash")]
    chance = random.Random(seed)
    chance.shuffle(pool)
    stored = []
    for record in pool:
        stored += store(book, record)
        book.conflicts.count()
    for gone in chance.sample(stored, 8):
        gone.path.unlink()
        with book.views.open() as view:
            view.look_again()
        book.conflicts.count()
    stepwise = [(conflict.id, conflict.condition) for conflict in book.conflicts.open()]
    book.views.index.discard()
    assert stepwise == [(conflict.id, conflict.condition) for conflict in book.conflicts.open()] != []


def test_a_series_in_one_mould_is_not_compared_pair_by_pair(book, monkeypatch):
    compared = []
    monkeypatch.setattr(claims, "disagreement", lambda *pair: compared.append(pair))
    store(book, *learnings(*(f"The nightly import took {minutes} minutes." for minutes in range(100))))
    assert (book.conflicts.count(), compared) == (0, [])


PIECES = st.sampled_from(
    ["use", "not", "Redis", "MySQL", "30", "5", "s", "cache", "jobs", "for", "`", "秒", "1,0.", "٣"]
)
SENTENCES = st.lists(PIECES | st.text(max_size=4), max_size=8).map(" ".join)


@given(SENTENCES, SENTENCES)
def test_any_text_compares_the_same_both_ways_and_agrees_with_itself(one, other):
    one, other = claims.read_claim(one), claims.read_claim(other)
    assert claims.disagreement(one, other) == claims.disagreement(other, one)
    assert claims.disagreement(one, one) is None


@pytest.mark.parametrize("table", ["pairs", "watched", "profiles", "queue"])
def test_a_damaged_index_gives_the_same_conflicts(book, rivals, table):
    book.views.index.db.rows(f"DROP TABLE {table}")
    assert ([conflict.id for conflict in book.conflicts.open()], book.memories.stale_ids()) == ([rivals[2]], [])
