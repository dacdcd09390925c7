"""Text that is cut, split or lower-cased on its way in is masked first, and every kind of write says so."""

import json
import re

import pytest

from tests.faults.test_leaks import FILL, SECRETS, everything_under
from tests.support import run, write

PRIVATE_KEY = SECRETS[0]
PASSWORD = "Tr0ub" + "4dor-x9Kq"
TOKENS = [f"eyJ{FILL}.eyJ{FILL}.{FILL}", f"curl -H 'Authorization: Bearer {FILL}'", f"glpat-{FILL}"]


def assert_masked(repo, *arguments, stdin=None):
    assert "Masked before storing" in run(repo, *arguments, stdin=stdin).stdout
    assert b"zq7xzq7x" not in everything_under(repo / ".lorebook").lower()


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:5])
def test_labels_and_text_that_is_cut(book, repo, token):
    note = book.memories.create("note", "Login", "Needs a token").id
    for labels in ("--tags", "--topics"):
        assert_masked(repo, "create", "--type", "note", "--statement", labels, labels, f"cmd:{token}")
        assert_masked(repo, "update", note, labels, f"cmd:{token}")
        assert_masked(repo, "learn", f"About {labels}", labels, token)
    assert_masked(repo, "create", "--type", "note", "--statement", "Linked", "--link", f"{token}:{note}")
    assert_masked(repo, "learn", "By someone", "--author", f"{'a' * 78}={token}")
    assert_masked(repo, "create", "--type", "note", "--statement", f"{'b' * 60}={token}")
    assert_masked(repo, "learn", f"{'c' * 60}={token}")
    for key, fields in (("a1", {"tags": [token]}), ("a2", {"title": f"{'a' * 476}={token}"})):
        export = {"items": [{"id": key, "type": "gotcha", "title": key} | fields]}
        assert_masked(repo, "import", "-", stdin=json.dumps(export))


def test_a_key_that_starts_in_an_item_of_an_agendum_memory_file(repo, tmp_path):
    write(tmp_path / "old/memory/project.md", f"- Deploy with {PRIVATE_KEY}\n")
    assert_masked(repo, "import", tmp_path / "old")


@pytest.mark.parametrize("form", ["--text", "--json"])
def test_the_reason_for_resolving_reopening_or_undoing(book, repo, form):
    old, _ = (book.memories.create("decision", "Queue", text).id for text in ("Use Redis", "Use the database"))
    conflict = book.conflicts.open()[0].id
    resolve = ("resolve", conflict, "--keep", "both")
    for command in (resolve, ("resolve", conflict, "--undo"), resolve, ("undo", old), ("undo", old)):
        assert_masked(repo, *command, "--reason", TOKENS[0], form)


@pytest.mark.parametrize(
    "form",
    [
        '\x1b[34m"password"\x1b[0m: \x1b[32m"¤"\x1b[0m',
        "&quot;password&quot;:&quot;¤&quot;",
        r"password\u003d¤",
        r"db.password\=¤",
        'password = """¤"""',
        'password <- "¤"',
        "password: !!str ¤",
        "passwords:\n  - ¤",
        "TOTP_SEED=¤",
        "net user bob ¤ /add",
        r"net use Z: \\files\share ¤ /user:bob",
        "rabbitmqctl add_user app ¤",
        "SET PASSWORD FOR 'app'@'%' = '¤';",
    ],
)
def test_escaped_and_less_common_spellings(book, form):
    written = book.memories.create("note", "Setup", f"Use this:\n{form.replace('¤', PASSWORD)}")
    assert re.sub(r"\[masked-[\w-]+\]", "¤", book.record(written.id).record.statement) == f"Use this:\n{form}"


@pytest.mark.parametrize(
    "fields",
    [
        {"metadata": {"db": {"password": [PASSWORD]}}},
        {"metadata": {"env": [{"name": "DB_PASSWORD", "value": PASSWORD}]}},
        {"title": "Staging database password", "statement": PASSWORD},
        {"files": [f"https://bob:{PASSWORD}@example.org/x"]},
    ],
)
def test_a_label_and_its_value_in_separate_fields(book, repo, fields):
    assert "Masked before storing" in book.remember("note", **{"statement": "For staging"} | fields).words
    assert PASSWORD.encode() not in everything_under(repo / ".lorebook")


def test_lists_of_names_and_plain_statements_stay(book):
    for title, statement in (("Compose", "secrets:\n  - tls_cert_2031"), ("Signing key", "ed25519")):
        assert book.record(book.memories.create("note", title, statement).id).record.statement == statement


def test_doctor_masks_a_comment_in_front_matter(book, repo):
    book.create_store()
    path = repo / ".lorebook/memories/db.md"
    write(path, f"\ufeff---\r\ntitle: Database\r\n# password: {PASSWORD}\r\n---\r\nIt is shared.\r\n")
    run(repo, "doctor", "--fix")
    assert "# password: [masked-password]" in path.read_text()
    assert PASSWORD.encode() not in everything_under(repo / ".lorebook")
