import json
from datetime import timedelta

import pytest

from lorebook import Lorebook
from lorebook.errors import InvalidInput
from lorebook.text import dates
from tests.support import agent_in_process, commit_all, git, new_repository, run, write

SAID = "The route is in; the refund test still fails."
TRANSCRIPTS = {
    "claude": {"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": SAID}]}},
    "codex": {
        "type": "response_item",
        "payload": {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": SAID}]},
    },
    "gemini": {"id": "1", "type": "gemini", "content": SAID},
}


@pytest.fixture
def claimed(book, repo):
    commit_all(repo)
    book.tasks.add("Add refunds")
    task = book.tasks.next(agent="first").task
    write(repo / "src/route.py", "ROUTE = '/refunds'\n")
    commit_all(repo)
    write(repo / "src/refund.py", "def refund(): ...\n")
    return task


@pytest.fixture
def hours_pass(monkeypatch):
    def wait():
        later = dates.now() + timedelta(hours=5)
        monkeypatch.setattr(dates, "now", lambda: later)

    return wait


def stop(repo, name="Stop", session="s", **fields):
    stdin = json.dumps({"session_id": session, "cwd": str(repo), "hook_event_name": name} | fields)
    assert run(repo, "hook", "handover", "--seconds", "300", stdin=stdin).output == ""


@pytest.mark.parametrize(("name", "key"), [("Stop", "last_assistant_message"), ("AfterAgent", "prompt_response")])
def test_a_stop_leaves_one_note_outside_the_working_tree(book, repo, claimed, name, key):
    before = git(repo, "status", "--porcelain")
    stop(repo, name, **{key: "An earlier step."})
    stop(repo, name, **{key: SAID})
    status = book.tasks.status()
    assert f"changed 2 files: src/refund.py, src/route.py; last step: {SAID}" in status.text()
    assert status.to_json()["handovers"][0]["step"] == SAID and "earlier" not in status.text()
    assert git(repo, "status", "--porcelain") == before
    assert [path.name for path in (repo / ".git/lorebook/handovers").iterdir()] == [claimed.id]


@pytest.mark.parametrize("client", TRANSCRIPTS)
def test_before_a_compaction_the_last_step_comes_from_the_transcript(book, repo, claimed, tmp_path, client):
    after = {"type": "user", "message": {"role": "user", "content": "go on"}}
    path = write(tmp_path / "t.jsonl", f'{json.dumps(TRANSCRIPTS[client])}\n{json.dumps(after)}\n[1]\n{{"half')
    stop(repo, "PreCompact", transcript_path=str(path))
    assert book.tasks.get(claimed.id).handover.step == SAID


def test_the_note_is_masked_and_purged(book, repo, claimed):
    memory = book.remember("note", "The vendor's name is Quillfeather Holdings.").value
    stop(repo, last_assistant_message="Set DB_PASSWORD=hunter2hunter2 now. The vendor's name is Quillfeather Holdings.")
    note = repo / ".git/lorebook/handovers" / claimed.id
    assert "hunter2" not in note.read_text() and "Quillfeather" in note.read_text()
    run(repo, "purge", memory.id, "--yes")
    assert "Quillfeather" not in note.read_text()


def test_what_the_agent_said_reaches_no_server_and_no_other_project(book, repo, claimed, tmp_path):
    stop(repo, last_assistant_message=SAID)
    assert SAID in book.tasks.status().text()
    for options in ({"user_store": False}, {"conversations": False}):
        with Lorebook(repo, **options) as served:
            text = served.tasks.status().text()
            assert "src/refund.py" in text and SAID not in text
    text = run(new_repository(tmp_path / "other"), "status", "--all").stdout
    assert "src/refund.py" in text and SAID not in text


def test_the_next_holder_gets_the_note_and_finishing_drops_it(book, repo, claimed):
    stop(repo, last_assistant_message=SAID)
    book.tasks.update(claimed.id, status="release")
    assert SAID in book.packages.next(agent="second").text
    book.tasks.finish(claimed.id)
    stop(repo, last_assistant_message="Done.")
    assert not list((repo / ".git/lorebook/handovers").iterdir())


def test_a_conversation_about_something_else_leaves_the_note(book, repo, claimed, hours_pass):
    hours_pass()
    stop(repo, last_assistant_message=SAID)
    stop(repo, session="other", last_assistant_message="Paris is the capital.")
    assert book.tasks.get(claimed.id).handover.step == SAID


def test_agents_that_share_a_worktree_note_their_own_tasks(book, repo, claimed, tmp_path):
    book.tasks.add("Add invoices")
    package = book.packages.next(agent="second")
    stop(repo, last_assistant_message="Nobody's.")
    stop(repo, last_assistant_message=SAID, transcript_path=str(write(tmp_path / "t", json.dumps(package.text))))
    assert book.tasks.get(claimed.id).handover is None
    assert book.tasks.get(package.task.id).handover.step == SAID


def test_next_task_names_a_quiet_claim_and_the_call_takes_it_over(book, repo, claimed, hours_pass):
    with pytest.raises(InvalidInput, match="only a quiet claim"):
        book.tasks.update("item-001", status="take_over")
    assert "take_over" not in book.packages.next().text
    book.tasks.add("Add invoices")
    hours_pass()
    with agent_in_process(repo) as agent:
        for _ in ("with a task", "with none"):
            assert "`update item-001 --status take_over`" in agent.call("next_task")
        assert "already in progress" in agent.error("update", id="item-001", status="in_progress")
        assert "Taken over" in agent.call("update", id="item-001", status="take_over", agent="second")
        assert "only a quiet claim" in agent.error("update", id="item-001", status="take_over")
    assert book.tasks.get("item-001").holder == "second"
    assert "src/route.py" in book.tasks.finish("item-001").task.outcome.files


def test_the_call_works_in_the_shell_and_a_note_keeps_a_claim_active(book, repo, claimed, hours_pass):
    hours_pass()
    stop(repo, last_assistant_message=SAID)
    assert not book.tasks.get(claimed.id).quiet
    hours_pass()
    assert "Taken over" in run(repo, "update", "item-001", "--status", "take_over", "--text").stdout
