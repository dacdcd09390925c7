import subprocess
import sys
from dataclasses import replace

import pytest

from lorebook.store.history import Event
from lorebook.text.secrets import mask_secrets
from tests.support import agent_in_process, commit_all, run, store, write

# Put together here, so that no scanner takes this file for a leak.
FILL = "Zq7x" * 12
KEY = "PRIVATE " + "KEY-----"
SECRETS = [
    f"-----BEGIN RSA {KEY}\n{FILL}\n{FILL}\n-----END RSA {KEY}",
    f"-----BEGIN OPENSSH {KEY}\n{FILL}\n",
    f'"private_key": "-----BEGIN {KEY}\\n{FILL}\\n-----END {KEY}\\n"',
    *(
        prefix + FILL
        for prefix in ("ghp_", "github_pat_", "glpat-", "xoxb-1", "sk_live_", "sk-ant-", "sk-", "npm_", "hf_")
    ),
    f"AIza{FILL[:35]}",
    f"aws_secret_access_key = {FILL[:40]}",
    f"eyJ{FILL}.eyJ{FILL}.{FILL}",
    f"curl -H 'Authorization: Bearer {FILL}'",
    f"postgres://app:{FILL[:8]}@db.example.org/shop",
    *(f"{before}{start}{FILL}" for before in ("\x1b[32m", "ok\\n", "key%3D", "TOKEN_") for start in ("ghp_", "sk-")),
    f"postgres://app:${FILL[:8]}@db/shop",
    f"postgres://app:ab/{FILL[:8]}@db/shop",
    f"> -----BEGIN RSA {KEY}\n> Proc-Type: 4,ENCRYPTED\n>\n> {FILL}\n",
    f"redis://:p@{FILL[:8]}@localhost:6379",
]
INNOCENT = [
    "postgres://app:${PASSWORD}@db/shop",
    "https://example.org:8080/a?mail=user@example.org",
    '{"url":"http://localhost:8080","user":"user@example.org"}',
    "http://localhost:8080?mail=user@example.org and docker://node:20-slim@sha256:abcd",
    "disk_test_configurationforeverything",
    "git@example.org:team/repo.git",
    "Authorization: Bearer YOUR_ACCESS_TOKEN_HERE",
    "sk-learn and the task-specific-configuration-of-everything",
    f"Keys start with -----BEGIN {KEY} and are never committed.",
    "daa4e71e316d19214c86bdb979e997ba735bc8b1479ab5f746c584fde92bc316",
]


def everything_under(*folders):
    return b"".join(path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:14])
def test_a_secret_is_masked_before_it_reaches_any_file(book, repo, secret):
    (stored,) = store(book, {"title": secret, "statement": f"Run {secret} first.", "metadata": {"log": [secret]}})
    with book.views.open() as view, view.change() as change:
        change.update(stored, replace(stored.record, details=secret), Event("update", reason=secret, message=secret))
    book.search(secret, log_as="cli", off="vector,rescore")
    assert change.warnings[0].startswith("Masked before storing")
    assert "[masked-" in stored.record.statement and stored.record.statement.endswith(" first.")
    assert b"zq7xzq7x" not in everything_under(repo, book.project.folders.cache).lower()


@pytest.mark.parametrize("text", INNOCENT)
def test_what_only_looks_like_a_secret_stays(text):
    assert mask_secrets(text, set()) == text


def test_a_token_in_a_tag_or_an_old_value_is_masked_too(book, repo):
    path = write(repo / ".lorebook/memories/a.md", f"---\nid: a1\n---\nghp_{FILL}\n")
    with book.views.open() as view, view.change() as change:
        old = view.record("a1")
        change.update(
            old, replace(old.record, statement="Gone.", tags=(f"cmd:login AIza{FILL[:35]}",)), Event("update")
        )
    assert b"zq7xzq7x" not in everything_under(path.parents[1]).lower()


def test_stored_text_cannot_drive_a_terminal(book, repo):
    hostile = "Deploy \x1b]0;title\x07 \x1b[2J \x9b31m \u202e notes"
    fields = {"title": hostile, "statement": hostile, "tags": [hostile], "topics": [hostile]}
    store(book, {"id": "memory", **fields}, {"id": "task", "kind": "task", "handle": "item-001", **fields})
    write(repo / "a.md", f"# {hostile}\n\n{hostile}\n")
    write(repo / ".lorebook/memories/broken.md", '---\nstatus: "\\e[2J"\n---\n')
    commands = ["search deploy --explain", "get memory", "get task", "list", "history memory", "context deploy"]
    commands += ["status", "board", "board next --peek", "topics", "export", "queries", "index"]
    shown = [run(repo, *command.split(), form).output for command in commands for form in ("--text", "--json")]
    with agent_in_process(repo) as client:
        shown += [client.call("search", query="deploy"), client.call("get", id="memory")]
    assert not set("".join(shown)) & set("\x1b\x07\x9b\u202e")


def test_stored_text_gives_no_options_to_git(book, repo):
    commit_all(repo)
    option = f"--output={repo / 'written'}"
    evidence = [{"path": path, "start": 1, "hash": "0" * 64, "commit": option} for path in (option, "gone.py")]
    done = {"claim": {"commit": option, "branch": option}, "outcome": {"commits": [option], "branch": option}}
    store(
        book,
        {"title": "Cited", "evidence": evidence, "verified_commit": option},
        {"id": "before", "kind": "task", "title": "Before", "status": "done", "metadata": done},
        {"id": "held", "kind": "task", "title": "Held", "status": "in_progress", "metadata": done},
        {"id": "after", "kind": "task", "title": "After", "links": [{"depends_on": "before"}]},
    )
    assert "Cited" in run(repo, "check", ok=False).output
    run(repo, "board", "next")
    run(repo, "board", "done", "held")
    assert sorted(path.name for path in repo.iterdir()) == [".git", ".lorebook"]


def test_nothing_but_the_download_uses_the_network(repo):
    script = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("NETWORK", event, arguments)
        raise SystemExit(3)
sys.addaudithook(refuse)
from lorebook.cli.main import cli
for command in sys.argv[1:]:
    cli(command.split(), standalone_mode=False)
"""
    commands = ["create --type gotcha --title Cache --statement Expires", "index", "search cache", "context cache"]
    commands += ["board add Task", "board next", "status", "consolidate", "export"]
    done = subprocess.run([sys.executable, "-c", script, *commands], cwd=repo, capture_output=True, text=True)
    assert (done.returncode, "NETWORK" in done.stdout) == (0, False), done.stderr


def test_a_secret_that_only_its_key_names_is_masked(book):
    (stored,) = store(
        book, {"title": "Call", "metadata": {"Authorization": f"Bearer {FILL}", "secretAccessKey": FILL[:40]}}
    )
    assert list(stored.record.metadata.values()) == ["Bearer [masked-authorization-header]", "[masked-aws-secret-key]"]
