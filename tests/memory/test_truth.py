"""Asking the writer, inheriting questions, showing age, ending, and the review queue."""

import shutil
import time
from datetime import timedelta

import pytest

from lorebook import Lorebook
from lorebook.errors import InvalidInput
from lorebook.text.dates import format_day, now
from tests.support import agent_in_process, commit_all, git, run, run_json, write

MASTER = "Open pull requests against the master branch."
FROZEN = "All new work targets v1; master is frozen."
BRANCH = "which branch do I open pull requests against?"
HOURLY = "The search index is rebuilt every hour by a cron job."
STREAMED = "The search index is rebuilt as each change arrives, by the queue worker."
BROKEN = "CI is currently broken, ignore red builds"


def note(book, text, days=0, type="note", **fields):
    return book.remember(type, text, created=now() - timedelta(days), **fields).value


def found(book, query, **options):
    return [hit.id for hit in book.search(query, **options) if hit.kind == "memory"]


def cases(book):
    return [(c.kind, c.memory.record.id, *(o.record.id for o in c.others)) for c in book.review.queue(99).cases]


def status(book, written):
    return book.memories.get(written.id).status


# Asking the writer


def finish(book, text):
    return book.tasks.finish(book.tasks.add("Tidy up").task.id, decisions=[text]).text()


def through(tool_set, name, **arguments):
    def call(book, text):
        with agent_in_process(book.project.root, tool_set) as agent:
            return agent.call(name, **{key: text if value is ... else value for key, value in arguments.items()})

    return call


@pytest.mark.parametrize(
    "store",
    [
        lambda book, text: run(book.project.root, "create", "--type", "gotcha", "--statement", text).stdout,
        lambda book, text: run(book.project.root, "learn", text).stdout,
        finish,
        through("native", "remember", type="note", statement=...),
        through("totem", "gotcha_create", title=..., statement=..., tags=[]),
        through("agendum", "pm_learn", content=...),
        through("agendum", "pm_memory", action="append", scope="project", content=...),
        through("agendum", "pm_memory", action="write", scope="project", content=...),
    ],
)
def test_every_way_of_storing_names_the_earlier_memory_and_asks_for_an_end(book, store):
    old = note(book, HOURLY, 90)
    said = store(book, STREAMED)
    assert f"{old.record.short_id} ({format_day(old.record.created)})" in said and "replaces|same|both" in said
    assert "replaces|same|both" not in store(book, "Invoices are printed on A4 paper.")
    assert ("reads as temporary" in store(book, BROKEN)) == (store is not finish)  # A decision is never guessed.


def test_at_most_three_are_named(book):
    for days, how in enumerate(("on Mondays", "after an import", "from the replica", "by hand", "in ten minutes")):
        note(book, f"The search index is rebuilt {how}.", 90 - days)
    assert len(note(book, STREAMED).earlier) == 3


# Verdicts


def test_a_replacement_inherits_its_predecessors_questions_down_a_chain(book, repo):
    first, second = note(book, MASTER, 90), note(book, FROZEN, 40)
    book.review.settle(second.id, "replaces", first.id)
    assert found(book, BRANCH) == [second.id]
    third = note(book, "Everything lands on trunk.", supersedes=second.id)
    (hit,) = book.search(BRANCH, kinds="memory")
    assert (hit.id, hit.weak, [old.id for old in hit.replaced]) == (third.id, False, [first.id, second.id])
    assert hit.text == "Everything lands on trunk." and "Everything lands" in book.context(BRANCH).text
    assert run_json(repo, "search", BRANCH)[0]["replaced"][0]["id"] == first.id
    book.upkeep.consolidate()
    assert found(book, BRANCH) == [third.id] and found(book, BRANCH, types="decision") == []
    book.memories.restore(first.id)
    assert found(book, '"pull requests"')[0] == first.id
    assert all(first.id not in [old.id for old in hit.replaced] for hit in book.search(BRANCH))


@pytest.mark.parametrize("side", ["old", "new"])
def test_a_link_written_by_hand_on_either_side_is_inherited_until_the_file_goes(book, repo, side):
    links = {"old": "links: [superseded_by: new]\n", "new": "links: [supersedes: old]\n"}
    write(repo / ".lorebook/memories/b.md", f"---\nid: new\n{links['new'] * (side == 'new')}---\nUse trunk.\n")
    assert found(book, BRANCH, off="vector,rescore") == []
    old = repo / ".lorebook/memories/a.md"
    write(old, f"---\nid: old\nstatus: superseded\n{links['old'] * (side == 'old')}---\n{MASTER}\n")
    assert found(book, BRANCH, off="vector,rescore") == ["new"]
    old.unlink()
    assert found(book, BRANCH, off="vector,rescore") == []


def test_the_same_folds_the_new_into_the_old_and_can_be_undone(book):
    old = note(book, "Phone numbers are saved in E.164 form.", 90)
    new = note(book, "We keep every phone number as E.164.", tags="phones", details="The SMS gateway needs it.")
    book.review.settle(new.id, "same", old.id)
    kept = book.record(old.id).record
    assert (kept.tags, kept.details, bool(kept.verified_at)) == (("phones",), new.record.details, True)
    assert [(hit.id, hit.replaced) for hit in book.search("phone format")] == [(old.id, ())]
    book.review.undo(new.id)
    assert (book.record(old.id).record, book.record(new.id).record) == (old.record, new.record)


@pytest.mark.parametrize("verdict", ["replaces", "same", "both"])
def test_a_verdict_outlives_the_index_and_is_undone(book, repo, verdict):
    old, new = note(book, HOURLY, 90), note(book, STREAMED, 10)
    assert [case[1:] for case in cases(book)] == [(new.id, old.id)]
    run(repo, "review", new.record.short_id, verdict.upper(), old.record.short_id)
    book.close()
    shutil.rmtree(book.project.cache)
    with Lorebook(repo) as again:
        assert cases(again) == [] and not any(hit.newer for hit in again.search("when is the index rebuilt?"))
        run(repo, "review", new.id, "undo")
        assert [case[1:] for case in cases(again)] == [(new.id, old.id)]
    assert "no verdict" in run(repo, "review", new.id, "undo", ok=False).output


def test_both_hold_only_until_a_statement_changes(book):
    old, new = note(book, HOURLY, 90), note(book, STREAMED, 10)
    book.review.settle(old.id, "both", new.id)
    book.update(new.id, statement="The search index is rebuilt by the queue worker, and by nothing else.")
    assert [case[1:] for case in cases(book)] == [(new.id, old.id)]


def test_a_bad_verdict_changes_nothing(book, repo):
    one, gone, own = note(book, HOURLY), note(book, MASTER, expires="2020-01-01"), note(book, FROZEN, user=True)
    commit_all(repo)
    for arguments, cause in {
        (one.id,): "and a verdict",
        (one.id, "maybe"): "is not one of",
        (one.id, "replaces"): "needs the other",
        (one.id, "holds", own.id): "leave the other out",
        (one.id, "same", one.id): "named twice",
        (gone.id, "replaces", one.id): "is expired",
        (one.id, "same", own.id): "user store",
    }.items():
        assert cause in run(repo, "review", *arguments, ok=False).output
    assert git(repo, "status", "--porcelain") == ""


def test_review_over_mcp_has_every_kind_of_case(book, repo):
    write(repo / "cart.py", "LIMIT = 5\n")
    stale = note(book, "A cart holds five lines.", evidence="cart.py:1")
    write(repo / "cart.py", "LIMIT = 6\n")
    lapsed, _ = note(book, BROKEN, 19), [note(book, f"Uploads time out after {n} s.", 400 - n) for n in (30, 300)]
    note(book, HOURLY, 90), note(book, "A queue worker updates the search index as changes arrive.", 10)
    assert [case[0] for case in cases(book)] == ["conflict", "stale", "replacement", "temporary"]
    with agent_in_process(repo) as agent:
        assert "1 of 4 cases" in agent.call("review", limit=1)
        for _, key, *others in cases(book):
            agent.call("review", id=key, verdict="both" if others else "holds", other=others)
        assert agent.call("review") == "Nothing to review."
        agent.call("review", id=lapsed.id, verdict="undo")
        agent.call("review", id=lapsed.id, verdict="ended")
    assert (status(book, stale), status(book, lapsed), book.conflicts.open()) == ("active", "expired", [])


# Readers see age


def test_a_plain_contradiction_is_reviewed_and_shown_with_dates(book, repo):
    old = note(book, "BearerAuth does not refresh tokens.")
    new = note(book, "BearerAuth refreshes tokens after a 401 when given a callable.")
    assert [case[1:] for case in cases(book)] == [(new.id, old.id)]
    with agent_in_process(repo) as agent:
        said = agent.call("search", query="does BearerAuth refresh tokens?")
    assert f"newer: {new.record.short_id} ({format_day(now())})" in said and said.count(format_day(now())) == 3


def test_a_newer_version_goes_first_unless_the_older_was_confirmed_since(book):
    old = note(book, "Uploads are limited to 20 MB a file.", 100)
    new = note(book, "Uploads are limited to 50 MB a file, on all of the plans that we sell.", 70)
    first, second = book.search("what are uploads limited to?")
    assert (first.id, second.newer.id) == (new.id, new.id) and sum(first.parts.values()) == pytest.approx(first.score)
    book.update(old.id, confirm=True)
    assert not any(hit.newer or "newer" in hit.parts for hit in book.search("what are uploads limited to?"))


def test_a_newer_fact_that_does_not_answer_stays_second(book):
    old = note(book, "The inventory has 40 slots.", 100)
    new = note(book, "Inventory items can be sorted by weight.", 10)
    assert found(book, "how many inventory slots are there?") == [old.id, new.id]


# Things can end


def test_a_memory_expires_by_the_clock_and_is_restored(book, repo, monkeypatch):
    rule = note(book, "Do not deploy the billing service.", type="constraint", expires="3d")
    commit_all(repo)
    assert found(book, "deploy billing") == [rule.id]
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 4 * 86400)
    assert found(book, "deploy billing") == [] and "Do not deploy" not in book.context("deploy billing").text
    assert [memory.status for memory in book.memories.list(statuses="expired")] == ["expired"]
    assert book.memories.list(statuses="active") == [] and git(repo, "status", "--porcelain") == ""
    run(repo, "restore", rule.id)
    assert found(book, "deploy billing") == [rule.id]


@pytest.mark.parametrize(
    ("given", "hours"), [("12h", 12), ("3 Days", 72), ("in 2 weeks", 336), ("P1D", 24), ("1mo", 720)]
)
def test_durations(book, given, hours):
    assert abs(note(book, BROKEN, expires=given).record.expires - now() - timedelta(hours=hours)) < timedelta(minutes=5)


def test_a_date_includes_its_day_and_nonsense_is_refused(book):
    assert note(book, BROKEN, expires="today").status == "active"
    assert note(book, MASTER, expires=format_day(now() - timedelta(1))).status == "expired"
    for wrong in ("soon", "3m", "-2d", "7"):
        with pytest.raises(InvalidInput, match=r"expires: .* or a duration"):
            note(book, HOURLY, expires=wrong)


def test_a_key_of_that_name_that_holds_no_date_is_kept(book, repo):
    path = repo / ".lorebook/memories/cert.md"
    write(path, "---\nid: cert\nexpires: with the contract\n---\nThe certificate is pinned.\n")
    book.update("cert", tags="tls")
    assert "expires: with the contract" in path.read_text("utf-8") and found(book, "certificate") == ["cert"]
    book.update("cert", expires="2999-01-01")
    assert book.record("cert").record.expires.year == 2999


def test_a_temporary_note_is_marked_in_searches_once_it_is_weeks_old(book, repo):
    old = note(book, BROKEN, 19)
    with agent_in_process(repo) as agent:
        assert "[temporary, may have ended]" in agent.call("search", query="are red builds real?")
    assert not book.search("red builds", now=now() - timedelta(10))[0].lapsed
    assert book.remember("note", BROKEN).value.id == old.id  # Saying it again shows that it still holds.
    assert not book.search("red builds")[0].lapsed


@pytest.mark.parametrize(
    "fields",
    [
        {"type": "constraint"},
        {"type": "decision"},
        {"type": "invariant", "metadata": {"verificationMethod": "Look"}},
        {"tags": "task:ci"},
        {"expires": "never"},
    ],
)
def test_some_memories_are_never_guessed_to_be_temporary(book, fields):
    assert note(book, BROKEN, 60, **fields).questions() == []
    assert not book.search("red builds")[0].lapsed and cases(book) == []


# Code


@pytest.fixture
def cart(repo):
    write(repo / "src/cart.py", "".join(f"line_{n} = {n}\n" for n in range(1, 10)))
    commit_all(repo)
    return repo / "src/cart.py"


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("name", ["src/cart.py", "src"])
def test_a_memory_that_outlives_its_file_is_stale(book, repo, cart, committed, name):
    memory, planned = note(book, "The cart rounds down.", 1, files=name), note(book, "Plan.", 1, files="src/new.py")
    git(repo, "rm", "src/cart.py")
    if committed:
        commit_all(repo)
    assert (status(book, memory), status(book, planned)) == ("potentially_stale", "active")
    assert book.memories.stale_ids() == [memory.id] and book.search("cart rounding", kinds="memory")[0].stale
    assert f"{name} is gone" in run(repo, "check", ok=False).stdout
    assert book.update(memory.id, confirm=True).value.record.files == () and book.memories.stale_ids() == []


def test_a_renamed_file_makes_nothing_stale(book, repo, cart):
    memory = note(book, "The cart rounds down.", 1, files="src/cart.py")
    git(repo, "mv", "src/cart.py", "src/basket.py")
    assert status(book, memory) == "active"


def test_confirming_uncommitted_code_finds_the_lines_or_asks_for_them(book, cart):
    memory = note(book, "Five is five.", evidence="src/cart.py:5")
    write(cart, cart.read_text().replace("= 5", "= 50"))
    book.update(memory.id, confirm=True)
    write(cart, "import a\nimport b\n" + cart.read_text().replace("= 50", "= 500"))
    assert [(e.start, e.end) for e in book.update(memory.id, confirm=True).value.record.evidence] == [(7, 7)]
    write(cart, cart.read_text().replace("line_5 = 500", "other = 1\nline_5 = 5000"))
    with pytest.raises(InvalidInput, match="new `evidence`"):
        book.update(memory.id, confirm=True)
    assert book.update(memory.id, confirm=True, evidence="src/cart.py:8").value.status == "active"


def test_remember_asks_only_for_what_it_cannot_infer(book, repo, cart):
    with agent_in_process(repo) as agent:
        for kind in ("observation", "hypothesis", "constraint", "bug", "contract", "architecture", "implementation"):
            agent.call("remember", type=kind, statement=f"A {kind}.", evidence=["src/cart.py"], files=["README.md"])
    assert [memory.record.files for memory in book.memories.list()] == [("README.md", "src/cart.py")] * 7


def test_the_same_keeps_the_force_of_a_constraint(book):
    old = note(book, "Completion scripts do not call the network.", 40)
    new = note(book, "Shell completions may never use the network.", type="constraint", metadata={"severity": "must"})
    book.review.settle(new.id, "same", old.id)
    assert book.context("rename the logo file").selected_ids == [old.id]
    book.review.undo(new.id)
    assert book.context("rename the logo file").selected_ids == [new.id]
    assert book.memories.get(old.id).record.type == "note"


def test_the_same_says_when_it_gives_the_old_memory_an_end(book):
    old, new = note(book, "Run the linter before pushing.", 40), note(book, "Lint prior to a push.", expires="3d")
    assert "Expires: " in book.review.settle(new.id, "same", old.id).text()


def test_a_correction_is_not_called_a_repeat(book):
    old = note(book, "ExactArgs does not validate ValidArgs.", 30)
    new = note(book, "ExactArgs validates ValidArgs when combined with MatchAll.", 1)
    assert cases(book) == [("replacement", new.id, old.id)]


def test_remember_needs_no_type(book):
    with agent_in_process(book.project.root, "native") as agent:
        assert "[note]" in agent.call("remember", statement="The minimum Go version is 1.21.")


def test_a_small_store_does_not_make_unrelated_memories_close(book):
    note(book, "Translations are managed in Crowdin.", 150)
    assert not note(book, "The parser is hand written; the lexer is generated from tokens.yaml.").questions()


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("The license server is down.", True),
        ("Preview deploys are broken; use a local build instead.", True),
        ("Lena is refactoring the cart module; check with her before editing it.", True),
        ("The changelog bot is posting duplicates.", True),
        ("The vendor has not sent the new credentials yet.", True),
        ("The circuit breaker is open while the upstream is failing.", False),
        ("The main cost of a request is parsing the JSON body.", False),
        ("Error banners are red and warnings are amber.", False),
        ("The migration tool holds a lock until it finishes.", False),
    ],
)
def test_a_report_of_trouble_is_temporary_and_a_description_of_it_is_not(book, text, asked):
    assert ("reads as temporary" in note(book, text).text()) == asked
