"""Every test gets its own user folders and git settings, and shares one copy of the real model."""

import os
import shutil

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from lorebook import Lorebook
from lorebook.embedding import DEFAULT_MODEL
from lorebook.embedding.models import load_model, model_folder
from lorebook.store.project import Folders
from tests.postgres import Postgres
from tests.support import new_repository

settings.register_profile(
    "quick", max_examples=50, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=5000)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="Run the fault and property tests at full length.")
    parser.addoption("--clients", metavar="FOLDER", help="Also test with the real clients whose commands are there.")


def pytest_configure(config):
    settings.load_profile("long" if config.getoption("long") else "quick")


@pytest.fixture(scope="session")
def long(pytestconfig):
    return pytestconfig.getoption("long")


@pytest.fixture(scope="session")
def model_path():
    models = Folders.default().models
    models.mkdir(parents=True, exist_ok=True)
    with FileLock(models / "tests.lock"):
        load_model(DEFAULT_MODEL, models, retry=True)
    return model_folder(DEFAULT_MODEL, models)


def isolate(patch, folder, model_path):
    for name in [name for name in os.environ if name.startswith(("LOREBOOK_", "GIT_"))]:
        patch.delenv(name)
    patch.setenv("LOREBOOK_HOME", str(folder / "home"))
    patch.setenv("LOREBOOK_CACHE", str(folder / "cache"))
    patch.setenv("LOREBOOK_MODEL_PATH", str(model_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):  # No test reads a developer's conversations.
        patch.setenv(name, str(folder / name.lower()))
    patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        patch.setenv(f"GIT_{role}_NAME", "Test")
        patch.setenv(f"GIT_{role}_EMAIL", "test@example.org")
    patch.chdir(folder)


@pytest.fixture(scope="session", autouse=True)
def _isolated_run(tmp_path_factory, model_path):
    """Covers fixtures that outlive a test."""
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, tmp_path_factory.mktemp("run"), model_path)
        yield


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory, model_path):
    isolate(monkeypatch, folder := tmp_path_factory.mktemp("user"), model_path)
    yield
    shutil.rmtree(folder / "cache/models/prepared", ignore_errors=True)  # Or a run would leave gigabytes behind.


@pytest.fixture
def repo(tmp_path):
    """An empty git repository."""
    return new_repository(tmp_path / "repo")


@pytest.fixture
def book(repo):
    with Lorebook(repo) as opened:
        yield opened


@pytest.fixture(scope="session")
def postgres():
    """A real server on loopback, for the whole run."""
    if not Postgres.programs():
        pytest.skip("needs PostgreSQL with pgvector; set POSTGRES_BIN to the folder of its programs")
    with Postgres.running() as server:
        yield server


@pytest.fixture
def database_url(postgres, monkeypatch):
    """An empty database, which `LOREBOOK_DATABASE` names."""
    with postgres.database() as url:
        monkeypatch.setenv("LOREBOOK_DATABASE", url)
        yield url


@pytest.fixture
def database(database_url):
    """The same, open and with the hub's tables."""
    from lorebook.hub import open_database

    with open_database() as opened:
        yield opened
