import json
import os
import subprocess

import pytest

from lorebook import Lorebook
from lorebook.store import journal
from tests.support import COMMAND, commit_all, git, run, store, write, write_corpus

QUESTION = "why did we stop using redis for sessions?"


@pytest.fixture
def known(book):
    store(
        book,
        {"type": "decision", "title": "Sessions moved from Redis to Postgres", "statement": "Redis lost sessions."},
        {"type": "constraint", "title": "Never log card numbers", "metadata": {"severity": "must"}},
        {"kind": "task", "title": "Add refunds", "handle": "item-001"},
    )
    return book


def event(folder, prompt=None):
    name = "SessionStart" if prompt is None else "UserPromptSubmit"
    own = {"source": "startup"} if prompt is None else {"prompt": prompt}
    return json.dumps({"session_id": "s", "transcript_path": "t", "cwd": str(folder), "hook_event_name": name} | own)


def added(stdout, name="UserPromptSubmit"):
    if not stdout:
        return ""
    (output,) = json.loads(stdout).values()
    assert output["hookEventName"] == name
    return output["additionalContext"]


def ask(folder, prompt):
    return added(run(folder, "hook", "prompt", "--seconds", "300", stdin=event(folder, prompt)).stdout)


def process(*arguments, stdin=b""):
    done = subprocess.run([*COMMAND, "hook", *arguments], input=stdin, capture_output=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def test_a_session_starts_with_the_status(known, repo):
    (repo / "src").mkdir()
    stdout = process("session-start", "--seconds", "90", stdin=event(repo / "src").encode())
    assert "Add refunds" in added(stdout, "SessionStart")


def test_a_project_without_records_adds_nothing_and_gets_no_store(repo):
    assert run(repo, "hook", "session-start", "--seconds", "300", stdin=event(repo)).stdout == ""
    assert ask(repo, QUESTION) == ""
    assert not (repo / ".lorebook").exists()


@pytest.mark.parametrize("prompt", [QUESTION, f"/debug {QUESTION}", f"{QUESTION}\n{' ' * 100_000}pasted"], ids=len)
def test_a_prompt_gets_its_strong_hits_alone(known, repo, prompt):
    text = ask(repo, prompt)
    assert "Redis lost sessions" in text and "card numbers" not in text
    assert known.queries.recent() == []


@pytest.mark.parametrize(
    "prompt", ["write a poem about purple giraffes", "make the logo bigger", "yes please", "/clear"]
)
def test_weak_hits_and_replies_get_silence(known, repo, prompt):
    assert ask(repo, prompt) == ""


def test_without_a_model_keywords_answer_and_nothing_is_downloaded(known, repo, monkeypatch):
    monkeypatch.delenv("LOREBOOK_MODEL_PATH")
    assert "Redis lost sessions" in ask(repo, QUESTION)
    assert ask(repo, "please move the purple giraffe picture to another page") == ""
    assert not known.project.folders.models.exists()


def test_a_backlog_of_vectors_is_not_waited_for(known, repo):
    corpus = write_corpus(repo / "rows.jsonl", [(f"r{n}", f"Release note {n} on billing") for n in range(2000)])
    known.sources.add([corpus])
    assert "Redis lost sessions" in ask(repo, QUESTION)
    assert known.views.index.pending() > 1500


def test_the_stores_lock_does_not_hold_a_hook_up(known, repo):
    with journal.locked(known.project):
        assert "Redis lost sessions" in ask(repo, QUESTION)


def test_a_hook_gives_up_on_a_locked_index(known, repo):
    write(repo / ".lorebook/memories/new.md", "A new note on Redis sessions.")
    with known.views.index.db.transaction():
        assert process("prompt", "--seconds", "1", stdin=event(repo, QUESTION).encode()) == b""


def test_a_hook_gives_up_on_a_stdin_that_never_closes():
    pipe = subprocess.PIPE
    with subprocess.Popen([*COMMAND, "hook", "prompt", "--seconds", "0.1"], stdin=pipe, stdout=pipe) as hook:
        assert (hook.wait(timeout=100), hook.stdout.read()) == (0, b"")


def test_a_broken_store_is_silent_and_verbose_says_why(known, repo):
    write(repo / ".lorebook/config.yaml", "format: 99\n")
    assert run(repo, "hook", "prompt", "--seconds", "300", stdin=event(repo, QUESTION)).output == ""
    assert "format 99" in run(repo, "hook", "session-start", "--seconds", "300", "--verbose", stdin=event(repo)).stderr


@pytest.mark.parametrize(
    "stdin",
    [b"", b"\xff\xfe\0", b"[1]", b"null", b'{"prompt": 5}', b"[" * 100_000, b'{"prompt": "\\ud800 \\u0000"}'],
    ids=len,
)
def test_garbage_on_stdin_is_silent(known, repo, stdin):
    assert run(repo, "hook", "prompt", "--seconds", "300", stdin=stdin).output == ""


def test_unknown_arguments_and_no_project_are_silent(tmp_path):
    assert process("later-event", "--new-flag", "x", stdin=b"{}") == b""
    assert process("prompt", stdin=event(tmp_path, QUESTION).encode()) == b""


def test_the_hook_follows_the_agent_into_a_worktree(known, repo, tmp_path, monkeypatch):
    commit_all(repo)
    git(repo, "worktree", "add", "-q", linked := tmp_path / "linked")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(repo))
    with Lorebook(linked) as there:
        assert str(there.project.root) in added(
            process("--seconds", "90", stdin=event(linked).encode()), "SessionStart"
        )
    assert str(repo) in added(process("--seconds", "90", stdin=event(tmp_path).encode()), "SessionStart")


@pytest.mark.skipif(os.name == "nt", reason="uses /bin/sh")
def test_the_installed_commands_run_and_pass_where_lorebook_is_missing(known, repo, no_handshake):
    run(repo, "init", "--hooks")
    hooks = json.loads((repo / ".claude/settings.json").read_text())["hooks"]
    commands = {name: groups[0]["hooks"][0]["command"] for name, groups in hooks.items()}
    for name, prompt in (("SessionStart", None), ("UserPromptSubmit", QUESTION)):
        shell = ["/bin/sh", "-c", commands[name].replace(";", " --seconds 90;")]
        options = {"input": event(repo, prompt).encode(), "capture_output": True, "check": True}
        assert "Redis" in added(subprocess.run(shell, **options).stdout, name)
        assert subprocess.run(shell, env={"PATH": str(repo)}, **options).stdout == b""
