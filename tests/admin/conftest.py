import os
import sysconfig

import pytest


@pytest.fixture(autouse=True)
def user_home(monkeypatch, tmp_path_factory):
    """An empty home folder, and this installation on PATH."""
    home = tmp_path_factory.mktemp("person")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for name in ("VIRTUAL_ENV", "CLAUDE_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
    return home


@pytest.fixture
def no_handshake(monkeypatch):
    """For tests of the files alone: each real handshake takes a second."""
    for module in ("setup", "setup_checks"):
        monkeypatch.setattr(f"lorebook.admin.{module}.why_not_starting", lambda command, folder: None)
