import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from lorebook.errors import DatabaseError
from lorebook.hub import migrations, open_database
from lorebook.hub.migrations import migrate
from tests.support import run

FILES = sorted(Path(migrations.__file__).parent.glob("*.sql"))


def test_many_that_start_at_once_apply_each_migration_once(database_url):
    def start(_):
        with psycopg.connect(database_url, autocommit=True) as connection:
            return migrate(connection)

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(start, range(6))) == [[]] * 5 + [[path.stem for path in FILES]]


def test_each_version_leads_to_the_next_and_keeps_what_is_stored(database_url, tmp_path):
    with psycopg.connect(database_url, autocommit=True) as connection:
        for path in FILES:
            shutil.copy(path, tmp_path)
            assert migrate(connection, tmp_path) == [path.stem]
            connection.execute("INSERT INTO repositories(name, url) VALUES (%s, '/a')", [path.stem])
        assert connection.execute("SELECT count(*) FROM repositories").fetchone() == (len(FILES),)


def test_a_migration_that_fails_changes_nothing(database_url, tmp_path):
    (tmp_path / "1_good.sql").write_text("CREATE TABLE a(b int)")
    (tmp_path / "2_bad.sql").write_text("CREATE EXTENSION absent")
    with psycopg.connect(database_url, autocommit=True) as connection:
        with pytest.raises(DatabaseError, match=r"2_bad.*absent"):
            migrate(connection, tmp_path)
        assert connection.execute("SELECT to_regclass('a')").fetchone() == (None,)


def test_a_newer_database_is_refused(database):
    database.rows("INSERT INTO migrations VALUES (9999, '9999_future')")
    with pytest.raises(DatabaseError, match="newer Lorebook"):
        open_database()


def test_the_pool_outlives_a_restart(postgres, database):
    with ExitStack() as held:
        for _ in range(8):
            held.enter_context(database.connection())
    postgres.restart()
    assert database.rows("SELECT 1") == [(1,)]
    postgres.stop()
    try:
        with pytest.raises(DatabaseError, match="down"):
            database.rows("SELECT 1")
    finally:
        postgres.start()
    assert database.rows("SELECT 2") == [(2,)]


def test_a_missing_or_bad_address_is_explained_without_its_password(repo, postgres, monkeypatch):
    assert "set LOREBOOK_DATABASE" in run(repo, "hub", "list", ok=False).stderr
    place = f"127.0.0.1:{postgres.port}/absent"
    for url in ("hunter2", f"postgresql://u:hunter2%zz@{place}", f"postgresql://u:hunter2@{place}"):
        monkeypatch.setenv("LOREBOOK_DATABASE", url)
        error = run(repo, "hub", "list", ok=False).stderr
        assert "database" in error.lower() and "hunter2" not in error


def test_without_the_extra_only_the_hub_is_missing(repo):
    def without_extra(*arguments):
        program = "import sys; sys.modules['psycopg'] = None; from lorebook.cli import main; main()"
        return subprocess.run([sys.executable, "-c", program, *arguments], cwd=repo, capture_output=True, text=True)

    assert [without_extra(*call).returncode for call in (["--help"], ["search", "anything"])] == [0, 0]
    assert "install `lorebook[hub]`" in without_extra("hub", "list").stderr
