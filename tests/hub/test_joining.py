"""Clones that have joined a hub: their claims, handles and searches."""

import json
import subprocess
import sys
from datetime import timedelta

import pytest
from starlette.responses import RedirectResponse, Response

from lorebook import Lorebook
from lorebook.store import hub_client
from lorebook.store.project import Folders, Project
from lorebook.store.remotes import address_of
from lorebook.text import dates
from tests.hub.service import new_token, replica
from tests.support import agent_in_process, commit_all, git, run, run_json, store, write


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(hub_client, "_PAUSES", (0, 0, 0))


class Clone:
    def __init__(self, root, token, patch):
        self.root, self.token, self._patch = root, token, patch

    def __call__(self, *arguments, ok=True):
        self._patch.setenv("LOREBOOK_HUB_TOKEN", self.token)
        result = run(self.root, *arguments, ok=ok)
        return json.loads(result.stdout) if ok else result.output

    def next(self, *options):
        return (self("board", "next", *options)["task"] or {}).get("title")


@pytest.fixture
def clones(added, hub, tmp_path, monkeypatch):
    """Ann's and Bob's, of a repository whose second task depends on its first."""
    origin = added("shop", {"cart.py": "total = 0\n"})
    with Lorebook(origin) as book:
        for title, needs in (("Cart", None), ("Checkout", "item-001"), ("Docs", None)):
            book.tasks.add(title, depends_on=needs)
    commit_all(origin)
    monkeypatch.setenv("LOREBOOK_HUB", hub.url)
    git(tmp_path, "clone", "-q", origin, "ann")
    git(tmp_path, "clone", "-q", f"file://{origin}/.git/", "bob")
    return [Clone(tmp_path / name, new_token(name, "shop"), monkeypatch) for name in ("ann", "bob")]


def test_a_task_goes_to_one_clone_and_frees_others_only_through_git(clones):
    ann, bob = clones
    assert (ann.next("--agent", "coder"), bob.next("--agent", "coder")) == ("Cart", "Docs")
    assert "held by coder (ann)" in bob("board", "claim", "item-001", ok=False)
    assert "another clone" in bob("board", "done", "item-001", ok=False)
    write(ann.root / "cart.py", "total = 1\n")
    ann("board", "done", "item-001")
    assert bob.next() is None
    assert "item-001 (done elsewhere)" in run(bob.root, "board", "next", "--text").output
    assert "already done" in bob("board", "done", "item-001", ok=False)
    assert "pull" in bob("board", "claim", "item-002", ok=False)
    commit_all(ann.root)
    git(bob.root, "pull", "-q", ann.root, "main")
    assert (bob.next(), ann.next()) == ("Checkout", None)
    ann("board", "reopen", "item-001")
    assert (bob.next(), ann.next()) == ("Cart", None)


def test_an_abandoned_claim_can_be_released(clones):
    ann, bob = clones
    assert ann("board", "next")["task"]["claim"]["agent"] == "ann"
    bob("board", "release", "item-001")
    assert bob.next() == "Cart"
    assert "held by bob" in ann("board", "done", "item-001", ok=False)
    bob("board", "release", "item-001")
    assert (ann.next(), bob.next()) == ("Cart", "Docs")


def test_a_quiet_claim_can_be_taken_over_and_progress_keeps_one_alive(clones, monkeypatch):
    ann, bob = clones
    assert (ann.next(), ann.next()) == ("Cart", "Docs")
    later = dates.now() + timedelta(hours=5)
    monkeypatch.setattr(dates, "now", lambda: later)
    ann("board", "note", "item-001", "Half way.")
    assert "only a quiet claim" in bob("update", "item-001", "--status", "take_over", ok=False)
    bob("update", "item-003", "--status", "take_over")
    assert "held by bob" in ann("board", "done", "item-003", ok=False)


def test_a_claim_from_before_joining_reaches_the_hub_and_its_board(clones, hub, monkeypatch):
    ann, bob = clones
    with monkeypatch.context() as unjoined:
        unjoined.delenv("LOREBOOK_HUB")
        assert ann.next() == "Cart"
    assert (ann.next(), bob.next()) == ("Docs", None)
    run(".", "hub", "sync")
    tasks = hub.get(bob.token, "/api/board").json()["tasks"]
    assert [(task["claim"] or {}).get("agent") for task in tasks] == ["ann", "ann", None]


def test_handles_are_exclusive(clones):
    ann, bob = clones
    assert [clone("board", "add", "More")["handle"] for clone in (ann, bob, ann)] == [
        "item-004",
        "item-005",
        "item-006",
    ]


@pytest.mark.parametrize("lost", [1, 4], ids=["retried", "given up"])
def test_a_lost_answer_neither_doubles_nor_strands_a_claim(clones, database, monkeypatch, lost):
    ann, bob = clones
    left = [lost]

    def losing(app):
        async def answer(scope, receive, send):
            async def sending(message):
                if message["type"] == "http.response.start" and left[0] and database.rows("SELECT 1 FROM notes"):
                    left[0] -= 1
                    message["status"] = 502
                await send(message)

            await app(scope, receive, sending)

        return answer

    with replica(database, around=losing) as unreliable:
        monkeypatch.setenv("LOREBOOK_HUB", unreliable.url)
        if lost == 4:
            assert "502" in ann("board", "next", ok=False)
            assert (bob.next(), ann.next()) == ("Docs", "Cart")
        else:
            assert (ann.next(), bob.next()) == ("Cart", "Docs")
        assert (left, ann.next(), bob.next()) == ([0], None, None)


def test_without_the_hub_a_claim_fails_unless_it_is_local(clones, hub, database, monkeypatch, book):
    ann, bob = clones
    hub.stop()
    for command in (["next"], ["claim", "item-001"], ["add", "More"]):
        assert "cannot be reached" in (said := ann("board", *command, ok=False)) and "--local" in said
    assert git(ann.root, "status", "--porcelain") == ""
    searched = run(ann.root, "search", "--all", "cart")
    assert "Only this machine" in searched.stderr and "Cart" in searched.stdout
    assert book.tasks.add("Mine") and book.tasks.next().claimed  # It has no remote.
    assert ann.next("--local") == "Cart"
    with agent_in_process(ann.root) as agent:
        assert "Done" in agent.call("finish_task", id="item-001", local=True)
        assert "hub gave no handle" in agent.call("remember", type="learning", statement="Carts are slow.")
    with replica(database) as back:
        monkeypatch.setenv("LOREBOOK_HUB", back.url)
        assert (ann.next(), ann.next(), bob.next()) == ("Docs", "Checkout", None)


def test_a_read_only_token_claims_nothing(clones):
    ann, _ = clones
    ann.token = new_token("viewer", "shop", "--read-only")
    assert ann.next("--peek") == "Cart"
    assert "read-only" in ann("board", "next", ok=False)
    assert git(ann.root, "status", "--porcelain") == ""


def test_search_all_covers_the_team_and_needs_no_extra(clones, added, hub, monkeypatch):
    ann, _ = clones
    memory = {"id": "cccc3333", "title": "A cart expires in a day", "statement": "So stock is freed."}
    with monkeypatch.context() as unjoined:
        unjoined.delenv("LOREBOOK_HUB")
        added("stock", {"cart.md": "# Cart holds\nA cart holds stock.\n"}, [memory])
    run(".", "hub", "sync")
    monkeypatch.delenv("LOREBOOK_HUB")
    run(".", "hub", "join", f"{hub.url}/", stdin=new_token("eve", "*") + "\n")
    program = "import sys; sys.modules['psycopg'] = None; from lorebook.cli import main; main()"
    command = [sys.executable, "-c", program, "--project", ann.root, "search", "--all", "cart"]
    done = subprocess.run(command, capture_output=True, check=True, text=True)
    assert done.stderr == ""
    hits = json.loads(done.stdout)
    found = [(hit["title"], hit["repository"]) for hit in hits]
    assert {("A cart expires in a day", "stock"), ("Cart holds", "stock"), ("Cart", str(ann.root))} <= set(found)
    assert len({hit["id"] for hit in hits}) == len(hits)
    assert "in stock" in run(ann.root, "search", "--all", "cart", "--text", "--explain").output
    assert run_json(".", "hub", "leave") == {"left": True}


@pytest.mark.parametrize("kept", ["private", "ignored", "subfolder"])
def test_search_all_still_finds_records_that_git_never_brings_the_hub(clones, kept):
    ann, bob = clones
    run(".", "hub", "sync")
    root = bob.root / "service" if kept == "subfolder" else bob.root
    (root / ".lorebook").mkdir(parents=True, exist_ok=True)
    if kept == "private":
        Project.open(root, Folders.default()).private_store.mkdir(parents=True)
    elif kept == "ignored":
        git(root, "rm", "-rq", "--cached", ".lorebook")
        write(root / ".gitignore", ".lorebook/\n")
    with Lorebook(root) as book:
        store(book, {"id": "dddd4444", "title": "A cart holds nine things", "statement": "No more fit."})
    write(ann.root / "cart.py", "")  # So only the hub and the other clone have the text.
    hits = ann("search", "--all", "cart total", "--limit", "50")
    assert ("dddd4444", str(root)) in [(hit["id"], hit["repository"]) for hit in hits]
    if kept != "subfolder":
        assert [hit["repository"] for hit in hits if hit["path"] == "cart.py"] == [str(root)]


def test_search_all_gives_one_verdict(clones):
    ann, _ = clones
    run(".", "hub", "sync")
    ann("status")
    assert run(ann.root, "search", "--all", "zebra", "--tags", "absent", "--text").output.count("Nothing") == 1


def test_a_token_goes_only_where_the_user_sent_it(added, hub, database, monkeypatch):
    root, asked = added("shop"), []
    token = new_token("ann", "shop")

    def redirecting(app):
        async def answer(scope, receive, send):
            if scope["type"] == "http":
                asked.append(scope["path"])
                await (Response("{}") if asked[1:] else RedirectResponse("/moved"))(scope, receive, send)

        return answer

    with replica(database, around=redirecting) as other:
        assert "not followed" in run(".", "hub", "join", other.url, "--token", token, ok=False).output
        run(".", "hub", "join", hub.url, "--token", token)
        monkeypatch.setenv("LOREBOOK_HUB", other.url)
        assert "needs a token" in run(root, "search", "--all", "x").stderr
    assert asked == ["/api/hub/me"]
    write(root / ".lorebook/config.yaml", f"hub: {hub.url}\n")
    assert "no such setting" in run(root, "search", "--all", "x", ok=False).output


@pytest.mark.parametrize("url", ["http://hub.invalid", "http://127.0.0.1.invalid", "http://localhost@hub.invalid", "x"])
def test_plain_http_is_for_loopback(url):
    with pytest.raises(hub_client.HubError, match="https://"):
        hub_client.Hub.at(url, "token")  # It only checks the address.


def test_a_remote_is_known_however_it_is_spelt():
    spellings = ["git@example.org:Team/shop.git", "ssh://git@Example.org:2222/team/shop/", "example.org:/team/shop"]
    spellings += ["https://ann:secret@example.org/team/shop.git/", "git://www.example.org//team/shop"]
    assert set(map(address_of, spellings)) == {"example.org/team/shop"}
    assert address_of("git@ssh.example.org:v3/org/web/shop") == address_of("https://org@example.org/org/web/_git/shop")
    assert address_of("https://example.org/other/shop") != address_of(spellings[0])
