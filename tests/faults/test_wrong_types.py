"""A JSON field of the wrong type, at any depth, spoils no more than its own line or file."""

import json
import random
from contextlib import suppress

import pytest

from lorebook import LorebookError
from lorebook.admin.hook_event import HookEvent
from lorebook.errors import NotFound
from tests.conversations.clients import Claude, append, codex, codex_item, codex_says, gemini, gemini_says, said
from tests.github.conftest import hub  # noqa: F401 (a fixture)
from tests.support import write

WRONG = (None, True, -1, 10**30, 1e999, "", "~a\0\ud800", "/" + "x" * 300, "0001-01-01T00:00:00+09:00")
WRONG += ([], [None], [[]], {}, {"a": {}})


def damaged(value):
    """Every copy of the value with one part of it replaced."""
    yield from WRONG
    if isinstance(value, dict):
        yield from (value | {key: other} for key, item in value.items() for other in damaged(item))
    elif isinstance(value, list):
        yield from ([*value[:at], other, *value[at + 1 :]] for at, item in enumerate(value) for other in damaged(item))


@pytest.fixture
def some(long):
    """A seeded choice of the damaged copies."""

    def copies(value, count):
        every = list(damaged(value))
        return random.Random(0).sample(every, min(count * (20 if long else 1), len(every)))

    return copies


@pytest.fixture
def following(book):
    book.sources.follow_conversations()
    return book


def lines_of(path):
    lines = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    path.unlink()
    return lines


def test_in_a_transcript(following, repo, some):
    talk = Claude(repo).user("A first question.").tool("Edit", file_path="a.py").agent("A first answer.")
    append(talk.path, {"type": "queue-operation", "operation": "enqueue", "content": "Later."}, {"aiTitle": "A title"})
    undo = {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}
    patch = codex_item("custom_tool_call", input="*** Add File: a.py\n")
    edit = gemini_says("1", "gemini", [{"text": "Done."}], toolCalls=[{"name": "replace", "args": {"file_path": "a"}}])
    clients = [
        (lines_of(talk.path), lambda line, last: append((it := Claude(repo).user("Hi")).path, line) and it.user(last)),
        (
            lines_of(codex(repo, codex_says("user", "A first question."), patch, undo)),
            lambda line, last: codex(repo, codex_says("user", "Hi"), line, codex_says("user", last)),
        ),
        (
            lines_of(gemini(repo, edit, {"$set": {"summary": "A title", "messages": [edit]}}, {"$rewindTo": "1"})),
            lambda line, last: gemini(repo, line, gemini_says("last", "user", last)),
        ),
    ]
    cases = [(hold, other) for lines, hold in clients for line in lines for other in some(line, 8)]
    for hold, line in cases:
        hold(line, "The very last words.")
    assert said(following).count("The very last words.") == len(cases)
    assert following.problems() == []


def test_a_session_that_is_no_object_is_named(following, repo):
    write(gemini(repo).with_name("session-older.json"), '{"messages": [],}')
    assert "session-older.json: holds no session" in " ".join(following.index().problems)


def test_in_a_clients_settings(following, repo, some):
    talk = Claude(repo).user("The very last words.")
    chats = gemini(repo).parents[1]
    (chats / ".project_root").unlink()
    files = {
        talk.path.parents[2] / "settings.json": {"autoMemoryDirectory": "~/notes"},
        chats.parents[1] / "projects.json": {"projects": {str(repo): chats.name}},
    }
    for path, data in files.items():
        for other in some(data, 50):
            write(path, json.dumps(other))
            assert said(following) == ["The very last words."]


def test_in_a_kept_conversation(following, repo, some):
    talk = Claude(repo).user("A first question.").tool("Edit", file_path="a.py")
    said(following)
    (path,) = following.project.folders.home.glob("conversations/*/conv-*.json")
    kept, text = json.loads(path.read_text("utf-8")), talk.path.read_text("utf-8")
    Claude(repo).user("The very last words.")
    for other in some(kept, 40):
        write(path, json.dumps(other))
        write(talk.path, text)
        assert "The very last words." in said(following)
        talk.path.unlink()
        assert "The very last words." in said(following)


@pytest.fixture
def fetched(book, hub):  # noqa: F811
    number = hub.pull("Limit carts", "Fixes #2.", ["a.py"], [("a" * 40, "Limit", "2026-01-01T00:00:00Z")], "b" * 40)
    hub.comment(number, "Why fifty?")
    hub.line_comment(number, "a.py", 3, "The gateway allows no more.")
    hub.review(number, "Looks right.")
    hub.issues[number]["labels"] = [{"name": "bug"}]
    write(book.project.root / "good.md", "The needle is here.\n")
    book.index(github=True)
    return hub


def test_in_a_kept_thread(book, fetched, some):
    for path in sorted(book.project.state.glob("github/*/*.json")):
        kept = json.loads(path.read_text("utf-8"))
        for other in some(kept, 25):
            write(path, json.dumps(other))
            assert book.search("needle", 1)[0].id == "good.md"
        write(path, json.dumps(kept))


def test_in_an_answer_from_github(book, fetched, some):
    """The fetch may stop, with the cause. It keeps nothing that the next one cannot put right."""
    answers = {path.partition("?")[0]: fetched._answer(path)[2] for path, _ in fetched.requests}
    for asked, answer in answers.items():
        for other in some(answer, 2):
            with suppress(NotFound):
                book.sources.remove("github")
            fetched.before = lambda path, asked=asked, other=other: path.startswith(f"{asked}?") and (200, {}, other)
            with suppress(LorebookError):
                book.index(github=True)
            assert book.search("needle", 1)[0].id == "good.md"
            assert book.problems() == []


def test_in_a_hooks_event(repo, some):
    arguments = {"file_path": "a.py", "paths": ["b.py"], "command": ["cat", "c.py"], "workdir": "src"}
    event = {"hook_event_name": "Stop", "cwd": str(repo), "session_id": "s", "transcript_path": "t"}
    for fields in some(event | {"tool_input": arguments, "toolArgs": "{}", "last_assistant_message": "Done."}, 300):
        if isinstance(fields, dict):
            read = HookEvent(fields)
            assert read.transcript() == b"" and isinstance(read.last_step(b"") + read.conversation + read.name, str)
            assert "a.py" in [file.name for file in read.files()] or fields.get("tool_input") != arguments
    line = {"message": {"role": "assistant", "content": [{"text": "Later."}]}}
    for other in some(line, 100):
        assert HookEvent({}).last_step(f"{json.dumps(line)}\n{json.dumps(other)}".encode())
