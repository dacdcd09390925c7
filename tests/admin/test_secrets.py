"""A credential does not spread to file names and histories, and `doctor` finds one that is already stored."""

import json

import pytest

from tests.store.helpers import named
from tests.support import run, write

SECRET = "zq7x" + "k2mv9p"


def traces(repo):
    files = [path for path in (repo / ".lorebook").rglob("*") if path.is_file()]
    return [path for path in files if SECRET in f"{path.name} {path.read_text()}".lower()]


def leaked(repo, *, title="Database", text="Ask the team.", was="Database", status="active"):
    """A record as it could be before labelled values were masked. Its file is named after its first title."""
    name = was.lower().replace(": ", "-")
    write(repo / f".lorebook/memories/{name}-a1.md", f"---\nid: a1\ntitle: '{title}'\nstatus: {status}\n---\n{text}\n")
    changes = {"title": {"from": was, "to": title}, "statement": {"from": "None yet.", "to": text}}
    event = {"at": "2026-01-05T10:00:00Z", "action": "update", "changes": changes}
    write(repo / ".lorebook/history/a1.jsonl", json.dumps(event) + "\n")


@pytest.mark.parametrize(
    "text", [f"DB_PASSWORD={SECRET} on staging", f"password: {SECRET}", f"{SECRET} opens it\npassword: {SECRET}"]
)
def test_an_untitled_memory_is_not_named_after_its_secret(repo, text):
    run(repo, "create", "--type", "note", "--statement", text)
    run(repo, "learn", text)
    run(repo, "board", "add", text)
    assert traces(repo) == []


def test_a_secret_that_an_update_removes_leaves_the_history_and_the_file_name(book, repo):
    leaked(repo, title=f"password: {SECRET}", was=f"password: {SECRET}", text=f"DB_PASSWORD={SECRET}")
    run(repo, "update", "a1", "--title", "Database", "--statement", "It is in the vault.")
    assert traces(repo) == []
    assert [path.name for path in (repo / ".lorebook/memories").iterdir()] == ["database-a1.md"]
    run(repo, "undo", "a1")
    assert "DB_PASSWORD=[masked-password]" in run(repo, "get", "a1").stdout


@pytest.mark.parametrize(
    ("fields", "where"),
    [
        ({"text": f"DB_PASSWORD={SECRET}"}, "text and history"),
        ({"text": f"DB_PASSWORD={SECRET}", "status": "deleted"}, "text and history"),
        ({"was": f"password: {SECRET}"}, "history and file name"),
    ],
)
def test_doctor_names_a_stored_secret_without_showing_it_and_masks_it(book, repo, fields, where):
    leaked(repo, **fields)
    said = run(repo, "doctor", "--text", ok=False).stdout
    assert f"a1 has a credential in its {where} (password)" in said and "lorebook purge a1" in said
    assert SECRET not in said and traces(repo)
    run(repo, "doctor", "--fix")
    assert traces(repo) == []
    assert named(book, "a1").record.title == "Database"


def test_a_link_whose_kind_reads_like_a_label_keeps_its_target(book):
    target = book.memories.create("note", "Signing", "Keys are rotated monthly").id
    made = book.memories.create("note", "Rotation", "Run the script", links=f"rotates_key:{target}")
    assert [link.to for link in named(book, made.id).record.links] == [target]
