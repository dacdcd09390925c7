"""What is taken from each client's files, and what is left out."""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebook import Lorebook, limits
from tests.conversations.clients import (
    Claude,
    append,
    claude_folder,
    codex,
    codex_item,
    codex_says,
    gemini,
    gemini_folder,
    gemini_says,
    passages,
    said,
)
from tests.support import commit_all, git, new_repository, write

ASKED = "Why do refunds get sent twice?"
FOUND = "The webhook is retried after a timeout, and the handler has no idempotency key."


def test_claude_code_gives_what_was_asked_and_concluded(following, repo):
    talk = Claude(repo, "fix-refunds")
    talk.user("Rules that the client injected here", isMeta=True)
    talk.user("<command-name>/model</command-name>\n<command-args></command-args>")
    talk.user("<local-command-stdout>Set the model to something else</local-command-stdout>")
    talk.user([{"type": "text", "text": f"<system-reminder>Keep a list of tasks.</system-reminder>\n{ASKED}"}])
    talk.line("assistant", [{"type": "thinking", "thinking": "A private chain of thought."}])
    talk.agent("Let me look at the handler first.").tool("Bash", "a long listing of files", command="git commit -m x")
    talk.tool("Edit", file_path=str(repo / "src/refunds.py")).tool("Write", file_path="/etc/hosts")
    talk.agent("A subagent's musings on the matter.", isSidechain=True).agent(FOUND)
    talk.user("[Request interrupted by user]").user("A summary of all the above.", isCompactSummary=True).user("yes")
    append(talk.path, {"type": "custom-title", "customTitle": "Double payouts"}, {"type": "a-later-kind"})
    asked, found = passages(following)
    assert [(p.type, p.body) for p in (asked, found)] == [("user", ASKED), ("agent", FOUND)]
    assert (found.title, found.context, found.files) == (ASKED, "Claude Code on fix-refunds", ("src/refunds.py",))
    assert (found.time.isoformat(), found.thread) == ("2026-03-04T10:15:00+00:00", asked.thread)
    assert {hit.id for hit in following.search("double payouts")} == {asked.key, found.key}


def test_words_typed_in_other_places_count_once(following, repo):
    talk = Claude(repo).user("<command-name>/review</command-name><command-args>mind the rounding rule</command-args>")
    refusal = "The user doesn't want to proceed with this tool use. To go on, the user said:\nnever edit the lock file"
    talk.tool("Edit", refusal).tool("ExitPlanMode", plan="First add the column, then backfill it.")
    for text in ("also cover the empty cart", "and then update the manual"):
        append(talk.path, {"type": "queue-operation", "operation": "enqueue", "content": text})
    talk.user("and then update the manual").user("what is a <system-reminder> tag for?")
    assert said(following) == [
        *("mind the rounding rule", "never edit the lock file", "First add the column, then backfill it."),
        *("also cover the empty cart", "and then update the manual", "what is a <system-reminder> tag for?"),
    ]


def test_a_rewind_drops_the_abandoned_branch_and_keeps_ids(following, repo):
    talk = Claude(repo).user(ASKED).agent(FOUND)
    fork = talk.last
    talk.user("Switch the retries off then.").agent("Retries are off now, everywhere.")
    before = [p.key for p in passages(following)]
    talk.last = fork
    talk.user("Add an idempotency key instead.")
    assert said(following) == [ASKED, FOUND, "Add an idempotency key instead."]
    assert [p.key in before for p in passages(following)] == [True, True, False]


def test_codex(following, repo):
    patch = "*** Begin Patch\n*** Update File: refunds.py\n@@\n+x\n*** End Patch"
    call = json.dumps({"command": ["apply_patch", patch.replace("refunds", "new")]})
    codex(
        repo / "src",
        codex_says("developer", "Instructions about the sandbox."),
        codex_says("user", "# AGENTS.md instructions for it\n\nRun the tests."),
        codex_says("user", "<environment_context>\n<cwd>somewhere</cwd>\n</environment_context>"),
        codex_says("user", f"# Context from my IDE setup:\nopen tabs\n## My request for Codex:\n{ASKED}"),
        {"type": "event_msg", "payload": {"type": "user_message", "message": ASKED}},
        codex_item("custom_tool_call", name="apply_patch", input=patch),
        codex_item("function_call", name="shell", arguments=call),
        codex_item("function_call_output", output="a long listing of files"),
        codex_says("assistant", FOUND),
        codex_says("user", "Switch the retries off then."),
        {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}},
    )
    codex(repo, codex_says("user", "A prompt that an agent wrote."), source={"subagent": "review"})
    assert said(following) == [ASKED, FOUND]
    assert {(p.context, p.files) for p in passages(following)} == {
        ("Codex on exports", ("src/refunds.py", "src/new.py"))
    }


def test_a_rollout_that_is_archived_and_compressed_stays_one_conversation(following, repo):
    zstd = pytest.importorskip("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    path = codex(repo, codex_says("user", ASKED))
    assert said(following) == [ASKED]
    append(path, codex_says("assistant", FOUND))
    packed = Path(os.environ["CODEX_HOME"], "archived_sessions", f"{path.name}.zst")
    write(packed, zstd.compress(path.read_bytes()))
    path.unlink()
    assert said(following) == [ASKED, FOUND]
    write(packed, b"not compressed at all")
    assert said(following) == [ASKED, FOUND]
    assert "cannot be read" in " ".join(following.index().problems)


def test_gemini_is_replayed(following, repo):
    edit = {"name": "replace", "args": {"file_path": "src/refunds.py"}, "result": "a long listing of files"}
    path = gemini(
        repo,
        gemini_says("0", "user", [{"text": "<session_context>The folder has these files.</session_context>"}]),
        gemini_says("1", "user", [{"text": ASKED}, {"text": "\n--- Content from referenced files ---\nimport os"}]),
        gemini_says("2", "gemini", "The webhook is retried after"),
        gemini_says("3", "info", "An update is available for you."),
    )
    assert len(said(following)) == 2
    append(path, gemini_says("2", "gemini", FOUND, toolCalls=[edit], thoughts=[{"subject": "A private thought."}]))
    append(path, gemini_says("4", "user", "Switch the retries off then."), {"$rewindTo": "4"}, {"$set": {"a": 1}})
    gemini(repo, gemini_says("1", "user", "A prompt that an agent wrote."), kind="subagent")
    assert [(p.body, p.files) for p in passages(following)] == [(t, ("src/refunds.py",)) for t in (ASKED, FOUND)]


@pytest.mark.parametrize("hashed", [True, False])
def test_older_gemini_sessions(following, repo, hashed):
    folder = gemini_folder(hashlib.sha256(str(repo).encode()).hexdigest() if hashed else "shop")
    write(folder.parents[1] / "projects.json", json.dumps({"projects": {str(repo): "shop"}}))
    session = {"messages": [gemini_says("1", "user", ASKED), gemini_says("2", "gemini", FOUND)]}
    write(folder / "chats/session-1.json", json.dumps(session, indent=2))
    assert said(following) == [ASKED, FOUND]


def test_auto_memory_follows_its_notes(following, repo):
    text = "---\nname: Refund retries\ndescription: Why payouts double\nmetadata:\n  type: project\n---\n"
    note = write(claude_folder(repo) / "memory/refunds.md", text + FOUND)
    [found] = passages(following)
    assert (found.type, found.title, found.body) == ("note", "Refund retries", f"Why payouts double\n\n{FOUND}")
    write(note, "The handler has an idempotency key now.")
    assert said(following) == ["The handler has an idempotency key now."]
    note.unlink()
    assert said(following) == []


def test_every_worktree_counts_and_no_other_project(following, repo, tmp_path):
    commit_all(repo)
    git(repo, "worktree", "add", "-q", tree := tmp_path.resolve() / "tree")
    Claude(tree).user(ASKED).tool("Edit", file_path=str(tree / "a.py")).agent(f"The fault is in {tree / 'a.py'}.")
    for other in (new_repository(Path(f"{repo}-2")), new_repository(repo / "nested"), tmp_path):
        Claude(other).user("A question about another project.")
        codex(other, codex_says("user", "A question about another project."))
        gemini(other, gemini_says("1", "user", "A question about another project."))
    write(claude_folder(f"{repo}-2") / "memory/a.md", "A note about another project.")
    expected = [(ASKED, ("a.py",)), ("The fault is in a.py.", ("a.py",))]
    with Lorebook(tree) as there:
        assert [(p.body, p.files) for p in passages(there)] == expected
    git(repo, "worktree", "remove", "--force", tree)
    assert [(p.body, p.files) for p in passages(following)] == expected


def test_a_long_path_is_matched_by_its_start(tmp_path):
    root = new_repository(tmp_path / ("a" * 100) / ("b" * 100))
    (talk := Claude(root.parent / "c")).root = root
    talk.path = talk.path.parents[1] / f"{claude_folder(root).name[:200]}-1x9z" / talk.path.name
    talk.user(ASKED)
    write(talk.path.parent / "memory/a.md", FOUND)
    with Lorebook(root) as book:
        book.sources.follow_conversations()
        assert set(said(book)) == {ASKED, FOUND}


def test_a_growing_transcript_is_read_from_where_it_stopped(following, repo):
    talk = Claude(repo).user(ASKED).tool("Bash", "x" * 2000)
    assert said(following) == [ASKED]
    whole = talk.agent(FOUND).path.read_bytes().replace(b"refunds", b"UNREAD!")
    write(talk.path, whole[:-30])
    assert said(following) == [ASKED]
    write(talk.path, whole)
    assert said(following) == [ASKED, FOUND]


def test_text_outlasts_its_transcript_the_index_and_a_move(repo):
    talk = Claude(repo).user(ASKED).agent(FOUND)
    with Lorebook(repo) as book:
        book.index(conversations=True)
        write(talk.path, "")
        talk.user("A transcript that starts afresh.")
        assert said(book) == [ASKED, FOUND, "A transcript that starts afresh."]
    talk.path.unlink()
    shutil.rmtree(os.environ["LOREBOOK_CACHE"])
    with Lorebook(repo.rename(repo.with_name("moved"))) as book:
        assert book.search("idempotency key")[0].text == FOUND


def test_a_bom_crlf_and_broken_lines_read_like_a_clean_file(following, repo):
    path = Claude(repo).user(ASKED).agent(FOUND).path
    first, second = path.read_bytes().splitlines()
    write(path, b"\r\n".join([b"\xef\xbb\xbf" + first, b"", b"\xff{", b"[" * 100_000, b"[1]", second]))
    assert said(following) == [ASKED, FOUND]


def test_limits_are_named_and_the_rest_is_read(following, repo, monkeypatch):
    monkeypatch.setattr(limits, "TRANSCRIPT_LINE_BYTES", 100_000)
    Claude(repo).user(ASKED).tool("Read", "x" * 250_000).agent(FOUND).user("word " * 15_000)
    texts = said(following)
    assert texts[:2] == [ASKED, FOUND] and texts[-1].endswith("[cut at 50,000 characters]")
    assert "longer than 100,000 bytes" in " ".join(following.index().problems)


KEYS = """type message content text uuid parentUuid cwd gitBranch timestamp name input file_path plan payload role git
    branch arguments num_turns source id $set $rewindTo messages toolCalls args customTitle summary operation""".split()  # noqa: SIM905
WORDS = """user assistant gemini text tool_result Edit replace response_item message session_meta function_call
    thread_rolled_back queue-operation enqueue <system-reminder> 0001-01-01T00:00:00+23:00 ../.. /""".split()  # noqa: SIM905
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from([*WORDS, "a\0b c d", "\ud800 x y z"]) | st.text(max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=6,
)


def _spots(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from _spots(item)


@settings(max_examples=max(settings.default.max_examples, 100))
@given(data=st.data())
def test_no_damaged_line_stops_the_reading(following, repo, data):
    talk = Claude(repo).user("A first question.").tool("Edit", file_path="a.py").agent("A first answer.")
    patch = codex_item("custom_tool_call", input="*** Add File: a.py\n")
    edit = gemini_says("1", "gemini", [{"text": "An answer."}], toolCalls=[{"name": "replace", "args": {"a": 1}}])
    paths = [talk.path, codex(repo, codex_says("user", "A first question."), patch), gemini(repo, edit)]
    for path in paths:
        lines = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
        for _ in range(4):
            holder, key = data.draw(st.sampled_from(list(_spots(lines))))
            holder[key] = data.draw(VALUES)
        append(path, *lines)
    talk.user(last := f"The end of {talk.path.stem[:8]}.")
    append(paths[1], codex_says("user", last))
    append(paths[2], gemini_says("last", "user", last))
    assert said(following).count(last) == 3
    assert following.problems() == []
    for path in (*paths, *following.project.folders.home.glob("conversations/*/*.json")):
        path.unlink()
