import errno
import os
import random
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from lorebook import Lorebook
from lorebook.errors import StoreError
from lorebook.model.filter import Filter
from lorebook.store.history import Event
from tests.support import agent, commit_all, run_process, store, write

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX limits, permissions or deletion of open files")


@pytest.fixture
def filled(book, repo):
    write(repo / "ops.md", "# Backups\n\nSnapshots are taken nightly.\n")
    store(book, {"id": "tokens", "title": "Login tokens expire"}, *({"title": f"Shelf {n}"} for n in range(30)))
    book.index()
    commit_all(repo)
    return book


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_disk_that_fills_at_any_step_leaves_a_change_whole_or_absent(filled, monkeypatch):
    countdown = [0]

    def failing(real):
        def call(*arguments, **options):
            countdown[0] -= 1
            if countdown[0] == 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments, **options)

        return call

    for owner, name in ((Path, "write_text"), (Path, "replace"), (Path, "mkdir"), (os, "fsync")):
        monkeypatch.setattr(owner, name, failing(getattr(owner, name)))
    outcomes = set()
    for step in range(1, 45):
        countdown[0], said = step, "done"
        try:
            with filled.views.open() as view, view.change() as change:
                old = view.record("tokens")
                change.update(old, replace(old.record, statement=str(step)), Event("update"))
                change.add(replace(old.record, id=f"copy{step}x"))
        except StoreError as error:
            assert "No space left" in str(error)
            assert "nothing was changed" in str(error)
            said = "absent"
        countdown[0] = 0
        with filled.views.open() as view:
            applied = (view.record("tokens").record.statement == str(step), bool(view.by_id([f"copy{step}x"])))
        assert applied == (said != "absent",) * 2
        outcomes.add(said)
    assert outcomes == {"absent", "done"}


@posix_only
@pytest.mark.parametrize("size", [0, 100, 20_000])
def test_when_files_cannot_grow_the_error_is_clear_and_no_record_is_harmed(filled, repo, size):
    def limit():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    before = files_of(repo / ".lorebook")
    filled.close()
    no_bytecode = {"PYTHONDONTWRITEBYTECODE": "1"}  # The limit would truncate it.
    done = run_process(repo, "update", "tokens", "--statement", "Hourly. " * 5000, preexec_fn=limit, env=no_bytecode)
    assert done.returncode == 1 and done.stderr.startswith("Error: ") and "Traceback" not in done.stderr
    assert files_of(repo / ".lorebook") == before
    assert filled.search("authentication")[0].id == "tokens"


@posix_only
def test_a_search_answers_though_the_disk_has_no_room_for_what_it_would_save(book, repo):
    def limit():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (33_000, 33_000))

    write(repo / ".lorebook/config.yaml", "stages: {vector: off, rescore: off}\n")
    write(repo / "stock.md", "".join(f"# Shelf {n}\n\nIt holds boxes.\n\n" for n in range(2500)))
    book.index()
    book.close()
    done = run_process(repo, "search", "shelf 1234 boxes", preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert done.returncode == 0, done.stderr
    assert "Shelf 1234" in done.stdout


@posix_only
def test_a_read_only_checkout_is_searched_and_refuses_writes_clearly(filled, repo):
    # Root may write anywhere, unless it gives that up.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if prefix and not shutil.which("setpriv"):
        pytest.skip("root ignores permissions")

    def lorebook(*arguments):
        command = [*prefix, sys.executable, "-m", "lorebook", *arguments]
        return subprocess.run(command, cwd=repo, capture_output=True, text=True)

    filled.sources.forget()
    subprocess.run(["chmod", "-R", "a-w", repo], check=True)
    try:
        assert "Login tokens expire" in lorebook("search", "authentication").stdout
        refused = lorebook("update", "tokens", "--title", "Other")
        assert refused.returncode == 1 and "Permission denied" in refused.stderr and "Traceback" not in refused.stderr
    finally:
        subprocess.run(["chmod", "-R", "u+w", repo], check=True)


DAMAGES = {
    "emptied": lambda data, chance: b"",
    "truncated": lambda data, chance: data[: chance.randrange(1, len(data))],
    "garbage": lambda data, chance: chance.randbytes(len(data)),
    "bad pages": lambda data, chance: b"".join(
        chance.randbytes(4096) if at and chance.random() < 0.2 else data[at : at + 4096]
        for at in range(0, len(data), 4096)
    ),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("suffix", ["index", "vectors"])
def test_a_damaged_index_repairs_itself(filled, repo, long, damage, suffix):
    expected = [(hit.id, hit.score) for hit in filled.search("when do logins expire?", now="2030-01-01")]
    filled.close()
    before, chance = files_of(repo / ".lorebook"), random.Random(damage)
    for _ in range(40 if long else 2):
        (path,) = filled.project.cache.glob(f"*.{suffix}")
        path.write_bytes(DAMAGES[damage](path.read_bytes(), chance))
        with Lorebook(repo) as book:
            assert [(hit.id, hit.score) for hit in book.search("when do logins expire?", now="2030-01-01")] == expected
            with book.views.open() as view:
                assert len(view.select(Filter())) == 31
    assert files_of(repo / ".lorebook") == before


@posix_only
def test_an_index_deleted_under_a_running_server_comes_back(filled, repo):
    with agent(repo) as client:
        first = client.call("search", query="authentication")
        for doomed in ("*.index", "*.vectors", "*"):
            for path in filled.project.cache.glob(doomed):
                path.unlink(missing_ok=True)
            assert client.call("search", query="authentication") == first
        shutil.rmtree(filled.project.folders.cache, ignore_errors=True)
        store(filled, {"title": "Invoices go out monthly"})
        assert "Invoices" in client.call("search", query="billing")
