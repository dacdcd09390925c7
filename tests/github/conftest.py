import os
from contextlib import closing

import pytest

from tests.github.server import FakeGitHub
from tests.support import git


@pytest.fixture
def hub(monkeypatch, repo):
    """The server, named in the environment with a token, and a clone whose remote names its repository."""
    for name in [name for name in os.environ if name.startswith(("GH_", "GITHUB_"))]:
        monkeypatch.delenv(name)
    git(repo, "remote", "add", "origin", "git@github.com:Acme/Shop.git")
    with closing(FakeGitHub()) as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GH_TOKEN", "the-users-token")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
