import shutil
import time
from itertools import cycle

import pytest

from lorebook import Lorebook, LorebookError
from tests.support import agent_in_process, commit_all, git, new_repository, run, run_json, store, write


@pytest.fixture
def other(book, tmp_path):
    """A second project, which knows about webhooks. The first has only a loose match."""
    store(book, {"title": "Sign the release notes", "statement": "The maintainer signs them."})
    store(book, {"title": "Webhooks need a public address", "statement": "Use a tunnel."}, user=True)
    root = new_repository(tmp_path / "payments")
    write(root / "docs/fees.md", "# Fees\n\nRefunds return the processing fee.\n")
    with Lorebook(root) as payments:
        store(payments, {"title": "Webhooks are signed with HMAC", "statement": "We sign each body with a shared key."})
        payments.tasks.add("Rotate the signing key")
    commit_all(root)
    return root


def test_without_all_nothing_of_one_project_shows_in_another(book, other):
    assert "HMAC" not in " ".join(hit.title for hit in book.search("how do we sign webhooks?"))
    assert "Rotate" not in book.tasks.status().text()


def test_all_ranks_across_projects_and_names_each_repository(book, repo, other):
    hits = book.all_projects.search("how do we sign webhooks?")
    assert (hits[0].title, hits[0].repository) == ("Webhooks are signed with HMAC", str(other))
    assert [hit.repository for hit in hits if hit.origin == "user"] == [""]
    assert str(repo) in {hit.repository for hit in hits}
    assert all(sum(hit.parts.values()) == pytest.approx(hit.score) for hit in hits)
    assert book.all_projects.search("refund fee", kinds="document")[0].location == "docs/fees.md:1-3"
    assert "Nothing relevant" in book.all_projects.search("purple giraffe sonata").notices[0]
    assert git(other, "status", "--porcelain", "--ignored") == ""


def test_the_command_and_the_tools_span_projects(repo, other):
    assert run_json(repo, "search", "--all", "hmac")[0]["repository"] == str(other)
    assert "Rotate the signing key" in run(repo, "status", "--all", "--text").stdout
    with agent_in_process(repo) as client:
        assert f"in {other})" in client.call("search", query="hmac", all=True)
        assert str(other) in client.call("status", all=True)


def test_a_project_that_is_broken_is_named_and_one_that_is_gone_is_passed_over(book, other):
    write(other / ".lorebook/config.yaml", "format: 9\n")
    assert f"Left out {other}" in book.all_projects.search("sign").notices[-1]
    shutil.rmtree(other)
    assert book.all_projects.status().problems == []


def test_a_shared_book_has_no_other_projects(repo, other):
    with Lorebook(repo, user_store=False) as shared, pytest.raises(LorebookError, match="not served"):
        shared.all_projects.search("hmac")


_SUBJECTS = """bread cheese violins glaciers tulips chess bicycles comets pottery whales castles coffee knitting deserts
    trains spiders operas sailing mushrooms volcanoes stamps wrestling perfume bridges owls cameras""".split()  # noqa: SIM905
_QUESTION = "how do we sign webhooks?"
_ANSWER = "Webhooks are signed with HMAC"


@pytest.fixture
def many(book, tmp_path):
    """More projects than a search opens, each with a sketch. All but the last say something on the question."""
    roots = [new_repository(tmp_path / subject) for subject in _SUBJECTS]
    for root in roots:
        write(root / "docs/notes.md", f"# {root.name}\n\nAll about {root.name}.\n")
        with Lorebook(root) as other:
            store(other, {"title": f"Notes on {root.name}", "statement": f"Most people like {root.name}."})
            if root != roots[-1]:
                store(other, {"title": "Signing", "statement": f"We sign the webhooks of {root.name} by hand."})
            commit_all(root)
            other.index()
    time.sleep(2.1)  # Only a project that has been quiet for a moment is sketched.
    book.all_projects.search(_QUESTION)
    assert len(list(book.project.folders.indexes.glob("*/*.sketch"))) == len(roots)
    return roots


def test_among_many_projects_every_kind_of_change_is_seen_at_once(book, many, tmp_path):
    def first(query, **options):
        hit = book.all_projects.search(query, **options)[0]
        return hit.title, hit.repository

    def note(root):
        return next((root / ".lorebook/memories").glob("notes-on-*.md"))

    with Lorebook(many[-1]) as other:
        store(other, {"title": _ANSWER, "statement": "We sign webhooks with a shared key."})
    assert _ANSWER in [hit.title for hit in book.all_projects.search(_QUESTION)]

    for root, word in zip(many[:4], ("zorblatt", "quixmire", "vandrell", "plimbus"), strict=True):
        note(root).write_text(note(root).read_text() + f"\nThe {word} lease is renewed.\n")
        assert first(f"{word} lease") == (f"Notes on {root.name}", str(root))
    write(many[4] / "docs/notes.md", "# Throttling\n\nRequests are throttled with a token bucket.\n")
    assert first("token bucket") == ("Throttling", str(many[4]))
    write(many[5] / "docs/new/queue.md", "# Dead letters\n\nFailed jobs go to a dead letter queue.\n")
    assert first("dead letter queue") == ("Dead letters", str(many[5]))
    git(many[6], "commit", "--allow-empty", "-m", "Rotate the TLS certificates")
    assert first("tls certificates") == ("Rotate the TLS certificates", str(many[6]))
    git(many[7], "worktree", "add", "-q", str(tmp_path / "sibling"))
    write(tmp_path / "sibling/.lorebook/memories/cron.md", "---\ntitle: Cron runs in UTC\n---\nSchedules use UTC.\n")
    assert first("cron time zone") == ("Cron runs in UTC", str(many[7]))
    note(many[8]).unlink()
    assert f"Notes on {many[8].name}" not in [hit.title for hit in book.all_projects.search(many[8].name)]
    write(many[9] / ".lorebook/config.yaml", "format: 9\n")
    assert f"Left out {many[9]}" in book.all_projects.search("glaciers").notices[-1]


def test_among_many_projects_the_right_one_is_found_whatever_its_sketch_holds(book, many):
    for root in many[::5]:
        assert book.all_projects.search(f"who likes {root.name}?")[0].repository == str(root)
    documents = book.all_projects.search("cameras, and how we sign webhooks", kinds="document")
    assert {hit.kind for hit in documents} == {"document"}
    assert documents[0].repository == str(many[-1])
    assert len({hit.repository for hit in book.all_projects.search(_QUESTION, 25)}) > 20
    sketches = sorted(book.project.folders.indexes.glob("*/*.sketch"))
    for sketch, damaged in zip(sketches, cycle([b"", b"[]", b'{"basis": 1}', b"\xff{"])):
        sketch.write_bytes(damaged)
    assert book.all_projects.search("owls")[0].repository == str(many[-2])
    with Lorebook(many[0]) as other:
        run(many[0], "purge", other.search("Notes on bread", kinds="memory")[0].id, "--yes")
        assert not list(other.project.cache.glob("*.sketch"))


def test_among_many_projects_a_name_is_found_though_the_others_have_all_its_words(book, many):
    names = ("max_retry_count", "getUserById", "E4012", "retry.count.max")
    for root in many[:-1]:
        with Lorebook(root) as other:
            store(other, {"title": "Max retry count", "statement": "Error E4011 is retried up to the max count."})
            store(other, {"title": "Get a user by id", "statement": "The id of a user gets the user."})
            other.index()
    with Lorebook(many[-1]) as other:
        statement = "Film is developed in a dark room, and then dried. " * 6 + f"See «{'», «'.join(names)}»."
        store(other, {"title": "Darkrooms", "statement": statement})
        other.index()
    book.all_projects.search(_QUESTION)
    for name in names:
        for query in (name, f"what does the error about {name} mean?"):
            assert book.all_projects.search(query)[0].title == "Darkrooms", query
