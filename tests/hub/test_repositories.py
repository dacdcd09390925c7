import pytest

from tests.support import run, run_json

pytestmark = pytest.mark.usefixtures("database_url")


def test_adding_listing_and_removing(repo):
    assert run_json(repo, "hub", "add", repo)["name"] == "repo"
    assert "already has" in run(repo, "hub", "add", repo / ".git", ok=False).stderr
    assert run_json(repo, "hub", "add", "git@example.org:team/Shop.git")["name"] == "shop"
    assert "as 'shop'" in run(repo, "hub", "add", "https://example.org/team/shop", "--name", "b", ok=False).stderr
    assert "--name" in run(repo, "hub", "add", repo, "--name", "../up", ok=False).stderr
    assert [found["name"] for found in run_json(repo, "hub", "list")] == ["repo", "shop"]
    assert run_json(repo, "hub", "remove", "SHOP") == {"removed": "shop"}
    assert "no repository named 'shop'" in run(repo, "hub", "remove", "shop", ok=False).stderr


def test_credentials_are_never_printed(repo):
    for name, user in {"a": "me:hunter2", "b": "hunter2", "c": "me:x@hunter2"}.items():
        assert "hunter2" not in run(repo, "hub", "add", f"https://{user}@example.org/{name}.git").output
    assert [found["url"] for found in run_json(repo, "hub", "list")] == [f"https://example.org/{n}.git" for n in "abc"]
    assert "hunter2" not in run(repo, "hub", "list", "--text").output


def test_an_address_that_could_run_something_or_hide_credentials_is_refused(repo, tmp_path):
    commands = ["ext::sh -c true", "fd::3", "--upload-pack=true", "ssh://-oProxyCommand=true/a", "host:-a", "s3://a/b"]
    secrets = ["https://me:hunter2/x@example.org/a", "https://example.org/a?token=hunter2", "me:hunter2@example.org:a"]
    for url in (*commands, *secrets, "ssh://%2Do@example.org/a", "https://example.org/a\nb", "", "absent", tmp_path):
        assert "hunter2" not in run(repo, "hub", "add", "--name", "a", "--", url, ok=False).output
    assert run_json(repo, "hub", "list") == []
