"""A credential is masked, and the caller told, even where its text is then divided or cut."""

import pytest

from lorebook.errors import InvalidInput
from lorebook.server.tool_sets import tools_in
from tests.support import commit_all, run, write

TOOLS = tools_in(["native", "agendum"])
PIECE = "zq7xzq7x"
TOKEN = f"ghp_{PIECE * 5}"
KEY = "\n".join(("-----BEGIN RSA " + "PRIVATE KEY-----", PIECE * 8, PIECE * 8, "-----END RSA " + "PRIVATE KEY-----"))
URL = f"postgres://ann:{PIECE * 2}@db/shop"


def assert_masked(book, said):
    files = [path for folder in (book.project.store, book.project.state) for path in folder.rglob("*")]
    assert not [path for path in files if path.is_file() and PIECE.encode() in path.read_bytes()]
    assert "Masked before storing" in said


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("add_task", {"title": "Pay", "criteria": KEY, "constraints": KEY, "tags": KEY, "files": URL}),
        ("finish_task", {"id": "item-001", "decisions": KEY, "patterns": KEY, "learnings": KEY, "files": URL}),
        ("next_task", {"agent": "a" * 70 + TOKEN}),
        ("ingest_plan", {"text": f"- [ ] {'x' * 170}={TOKEN}\n  Criteria:\n{KEY}"}),
        ("ingest_plan", {"text": f"## Task 1: {'x' * 170}={URL}\n" + "\nDepends: the other big thing\n" * 40}),
        ("pm_add", {"project": "default", "title": "Pay", "acceptance_criteria": KEY}),
        ("pm_done", {"project": "default", "item_id": "item-001", "decisions": KEY}),
        ("pm_project", {"action": "create", "name": "shop", "description": TOKEN}),
    ],
)
def test_through_a_tool(book, tool, arguments):
    book.tasks.add("Cart")
    assert_masked(book, TOOLS[tool].answer(book, arguments, "mcp"))


def test_in_an_edit(book):
    book.tasks.add("Cart")
    assert_masked(book, book.tasks.update("item-001", criteria=KEY).text())


def test_in_the_subject_of_a_commit(book, repo):
    book.tasks.add("Cart")
    book.tasks.next()
    write(repo / "cart.py", "1\n")
    commit_all(repo, f"{'x' * 470}={TOKEN}")
    assert_masked(book, book.tasks.finish("item-001").text())


def test_in_a_board(book, repo):
    with pytest.raises(InvalidInput, match="cannot hold a credential"):
        book.tasks.boards.create(TOKEN)
    assert_masked(book, run(repo, "board", "create", "shop", "-d", TOKEN).output)
