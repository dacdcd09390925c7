"""Conversations are the user's alone, and can be erased."""

import json
import os
import re
import subprocess
from pathlib import Path

import apsw
import httpx2
import pytest

from lorebook import Lorebook
from lorebook.admin.purge import purge
from lorebook.errors import InvalidInput, LorebookError, NotFound
from tests.conversations.clients import Claude, passages, said
from tests.support import COMMAND, agent_in_process, commit_all, git, new_repository, run, run_json, write

ASKED = "Why did the quokkaville import fail?"
FOUND = "The quokkaville export has semicolons, so the parser saw one column."
KEPT = "Invoices are numbered without gaps."


def holding(text, *folders):
    files = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]


def ours():
    return os.environ["LOREBOOK_HOME"], os.environ["LOREBOOK_CACHE"]


def vectors(book):
    [path] = book.project.cache.glob("*.vectors")
    [(count,)] = (connection := apsw.Connection(str(path))).execute("SELECT count(*) FROM vectors")
    connection.close()
    return count


@pytest.fixture
def talk(repo):
    return Claude(repo).user(ASKED).agent(FOUND)


def test_only_the_user_switches_them_on(book, repo, talk):
    assert said(book) == []
    config = write(repo / ".lorebook/config.yaml", "conversations: true\n")
    with pytest.raises(LorebookError, match="conversations"):
        book.search("quokkaville")
    write(config, "sources: [conversations]\n")
    write(repo / "conversations/a.md", KEPT)
    assert said(book) == [] and holding("quokkaville", *ours()) == []
    run(repo, "index", "--conversations")
    assert said(book) == [ASKED, FOUND] and book.search("invoices numbered")[0].kind == "document"


def test_nothing_reaches_the_repository_an_export_or_a_quiet_context(book, repo, talk):
    book.remember("note", KEPT)
    commit_all(repo)
    run(repo, "index", "--conversations")
    assert ("conversations", "user") in [(s["name"], s["saved_in"]) for s in run_json(repo, "sources")]
    assert git(repo, "status", "--porcelain") == "" and holding("quokkaville", repo) == []
    for command in (["export"], ["--home", "export"], ["context", "--quiet", "fix the quokkaville import"]):
        assert "semicolons" not in run(repo, *command).stdout


def test_credentials_are_masked_before_they_are_kept(following, repo):
    Claude(repo).user("Log in with DB_PASSWORD=xK9mQ2vL8pR4wZ7n please").agent(FOUND)
    assert "[masked-" in said(following)[0] and holding("xK9mQ2vL8pR4wZ7n", *ours()) == []


@pytest.mark.parametrize("options", [{"user_store": False}, {"conversations": False}])
def test_a_shared_book_shows_no_trace(book, repo, talk, options):
    book.remember("note", KEPT)
    book.index(conversations=True)
    key = passages(book)[0].key
    assert book.search("quokkavile").query.corrections == {"quokkavile": "quokkaville"}
    with Lorebook(repo, **options) as shared:
        assert "semicolons" not in shared.context("fix the quokkaville import").text
        assert shared.search("quokkavile").query.corrections == {}
        assert [term.entries for term in shared.search("quokkaville").query.terms] == [0]
        assert "import fail" not in shared.search("invoices", why_not=key).why_not
        assert shared.index().entries == 1 and "conversations" not in [s.name for s in shared.sources.all()]
        for call in (lambda: shared.get(key), lambda: shared.remember("note", cites=key)):
            with pytest.raises(NotFound):
                call()
        for call in (lambda: shared.index(conversations=True), lambda: shared.sources.remove("conversations")):
            with pytest.raises(InvalidInput):
                call()
    assert said(book) == [ASKED, FOUND]


def test_a_context_quotes_a_strong_match_last_with_its_date_and_a_label(book, talk):
    book.remember("note", "The quokkaville import runs nightly.")
    book.index(conversations=True)
    text = book.context("fix the quokkaville import").text
    assert text.index("runs nightly") < text.index("FROM EARLIER CONVERSATIONS") < text.index("semicolons")
    assert "(2026-03-04, a transcript, not a decision)" in text
    assert "semicolons" not in book.context("import the customers from the old billing system").text


@pytest.mark.parametrize(("command", "shown"), [(["serve", "--http"], False), (["ui", "--no-browser"], True)])
def test_only_the_inspector_serves_them(following, repo, talk, command, shown):
    token = run(repo, "serve", "--print-token").stdout.strip()
    arguments = [*COMMAND, "--project", str(repo), *command, "--user-store", "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http://127.0.0.1:\d+", line)))
            headers = {"Authorization": f"Bearer {token}"}
            answer = httpx2.get(f"{url}/api/search?query=quokkaville", headers=headers, trust_env=False, timeout=60)
            assert (answer.status_code, "semicolons" in answer.text) == (200, shown)
        finally:
            server.terminate()


@pytest.mark.parametrize("command", [["sources", "remove"], ["purge"]])
def test_removing_the_source_erases_text_indexes_and_vectors(book, repo, talk, tmp_path, command):
    book.remember("note", KEPT)
    commit_all(repo)
    git(repo, "worktree", "add", "-q", tmp_path / "tree")
    book.index()
    before = vectors(book)
    for root in (repo, tmp_path / "tree"):
        run(root, "index", "--conversations")
    assert vectors(book) == before + 2
    book.close()
    run(repo, *command, "conversations")
    assert holding("quokkavill", *ours()) == [] and vectors(book) == before
    assert said(book) == [] and talk.path.exists()


def test_a_purged_conversation_is_not_read_again(following, repo, talk):
    Claude(repo).user(KEPT)
    following.index()
    report = purge(following, following.search("semicolons")[0].id)
    assert report.id.startswith("conv-") and vectors(following) == 1
    talk.user("More on the quokkaville import.")
    following.sources.forget()
    assert said(following) == [KEPT] and holding("quokkavill", *ours()) == []
    with pytest.raises(NotFound):
        purge(following, "conv-000000000000")


def test_purging_a_memory_redacts_it_in_conversations(following, repo):
    talk = Claude(repo).user("Why did the import fail?").agent(f"I found the cause. {FOUND}")
    purge(following, following.remember("note", FOUND).value.id)
    write(talk.path, b"\n" + talk.path.read_bytes())  # Rewritten, and so read from its start.
    assert said(following)[1] == "I found the cause. [purged]."
    assert holding("quokkavill", *ours()) == []


def test_a_passage_becomes_a_memory_that_cites_it(following, repo):
    write(repo / "parser.py", "pass\n")
    talk = Claude(repo, "imports").user(ASKED).tool("Edit", file_path=str(repo / "parser.py"))
    talk.agent(f"{FOUND} See {Path.home() / 'clients/acme/a.csv'}, /Users/kim/b.csv, C:\\Users\\kim and {repo}.")
    key = passages(following)[1].key
    record = following.remember("note", cites=key).value.record
    assert record.statement == f"{FOUND} See …/a.csv, …/b.csv, ~ and .."
    assert record.metadata["conversation"].startswith(f"{key}, Claude Code on imports, 2026-03-0")
    assert (record.files, record.event_at.month) == (("parser.py",), 3)
    run(repo, "create", "--type", "note", "--cites", passages(following)[0].key)
    with agent_in_process(repo) as agent:
        assert key in agent.call("search", query="semicolons", kinds=["conversation"])
        assert FOUND in agent.call("get", id=key)
        rationale = json.dumps({"rationale": "One column"})
        agent.call("remember", type="decision", statement="Sniff the delimiter.", metadata=rationale, cites=key)
        assert "not a passage" in agent.error("remember", type="note", statement="Another.", cites=record.id)
    assert len(holding(key.partition(".")[0], repo / ".lorebook/memories")) == 3
    assert holding(str(repo.parent), repo / ".lorebook") == holding(talk.path.stem, repo / ".lorebook") == []


def test_they_rank_below_memories_and_code(following, repo):
    fact = "The retry delay doubles after each failed delivery."
    write(repo / "retry.py", f'def retry_delay(failures):\n    """{fact}"""\n    return 2**failures\n')
    following.remember("note", fact)
    Claude(repo).user("How long is the retry delay after a failed delivery?").agent(fact)
    following.index()
    hits = following.search("retry delay after a failed delivery")
    assert {hit.kind for hit in hits[:2]} == {"memory", "code"} and hits[2].parts["hearsay"] < 0
    assert "hearsay" in run(repo, "--text", "search", "retry delay", "--explain").stdout


def test_a_conversation_is_listed_once_with_its_further_matches(following, repo, talk):
    Claude(repo).user("Is the quokkaville import quick enough?")
    following.index()
    hits = following.search("quokkaville import")
    [(first, second)] = [(hit, *hit.also) for hit in hits if hit.also]
    assert len(hits) == 2 and {first.text, second.text} == {ASKED, FOUND}
    assert f"also in this conversation: {second.id}" in run(repo, "--text", "search", "quokkaville import").stdout
    assert run_json(repo, "get", second.id)["type"] == second.type


def test_a_search_of_all_projects_has_only_this_projects_conversations(following, tmp_path, talk):
    following.remember("note", KEPT)
    following.index()
    assert following.all_projects.search("quokkaville")[0].kind == "conversation"
    for shown in (True, False):
        with Lorebook(new_repository(tmp_path / str(shown)), conversations=shown) as other:
            assert [hit.kind for hit in other.all_projects.search("quokkaville invoices")] == ["memory"]
            assert not other.all_projects.search("quokkaville", kinds="conversation")


def test_they_change_no_other_hit(following, repo):
    for fact in (KEPT, "The import runs at night.", "Invoices that fail are retried.", "The parser reads CSV."):
        following.remember("note", fact)

    def scores():
        hits = following.search("why did the invoice import fail", now="2030-01-01", kinds=["memory", "conversation"])
        return [(hit.id, hit.score, hit.weak) for hit in hits if hit.kind == "memory"]

    before = scores()
    for number in range(3):
        Claude(repo).user(f"The import failed again, for time number {number}.").agent(FOUND)
    assert len(passages(following)) == 6 and len(before) > 1 and scores() == before
    assert following.search("semicolons in the quokkaville export")[0].text == FOUND
    assert "among themselves" in following.search("import", why_not=passages(following)[0].key).why_not
