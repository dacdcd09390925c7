import shutil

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
