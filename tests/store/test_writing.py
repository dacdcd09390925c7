"""Writes beside editors and other programs, and what they cost."""

import errno
import json
import os
import random
import threading
import time
from pathlib import Path

import pytest

from lorebook import Lorebook
from lorebook.store import journal
from tests.store.helpers import named
from tests.support import run, run_json, store, write

EDIT = {"memory": ["update"], "task": ["board", "edit"]}


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def history_of(stored):
    return stored.store / f"history/{stored.record.id}.jsonl"


@pytest.mark.parametrize("so_far", ["moved away", "", "--", "---\nformat: 1\n", "half of the body"])
@pytest.mark.parametrize("kind", ["memory", "task"])
def test_an_update_waits_for_an_editor_to_finish_saving(book, repo, kind, so_far):
    (stored,) = store(book, {"kind": kind, "title": "Cache", "statement": "Ten seconds, then it expires."})
    saved = stored.path.read_text().replace("Ten", "Twenty")
    if so_far == "moved away":
        stored.path.unlink()
        editor = threading.Timer(0.1, write, (stored.path, saved))
    else:
        cut = saved.index(", then") if so_far.startswith("half") else len(so_far)
        file = stored.path.open("wb", buffering=0)
        file.write(saved[:cut].encode())
        editor = threading.Timer(0.1, lambda: (file.write(saved[cut:].encode()), file.close()))
    editor.start()
    run(repo, *EDIT[kind], stored.record.id, "--title", "Cache age")
    editor.join()
    record = named(book, stored.record.id).record
    assert (record.title, record.statement) == ("Cache age", "Twenty seconds, then it expires.")


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be replaced there")
def test_a_save_that_straddles_the_rename_is_kept(book, monkeypatch):
    (stored,) = store(book, {"title": "Cache", "statement": "Ten seconds."})
    saves, rename_over = [stored.path.read_text().replace("Ten", "Twenty")], journal._rename_over

    def truncate_first(staged, path, expected):
        if path == stored.path and saves:
            file, text = path.open("w"), saves.pop()
            threading.Timer(0.1, lambda: (file.write(text), file.close())).start()
        return rename_over(staged, path, expected)

    monkeypatch.setattr(journal, "_rename_over", truncate_first)
    book.memories.update(stored.record.id, title="Cache age")
    record = book.memories.get(stored.record.id).record
    assert (record.title, record.statement) == ("Cache age", "Twenty seconds.")


def bytes_moved(work):
    def counters():
        return [int(line.split()[1]) for line in Path("/proc/self/io").read_text().splitlines()[:2]]

    before = counters()
    work()
    return [now - then for then, now in zip(before, counters(), strict=True)]


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's count of the bytes that a process moves")
@pytest.mark.parametrize("kind", ["memory", "task", "claimed task"])
def test_an_update_costs_the_same_after_5000_others(book, repo, kind):
    (stored,) = store(book, {"kind": kind.split()[-1], "title": "Cache", "statement": "Ten seconds."})
    command = EDIT[kind.split()[-1]]
    if kind == "claimed task":
        run(repo, "board", "next")

    def cost(name):
        run(repo, *command, stored.record.id, "--title", f"Warm {name}")
        return bytes_moved(lambda: run(repo, *command, stored.record.id, "--title", f"Cache {name}"))

    early = cost("a")
    text = history_of(stored).read_text()
    last = text.splitlines(keepends=True)[-1]
    write(history_of(stored), text + "".join(last.replace("Cache a", f"Cache {n}") for n in range(5000)))
    late = cost("b")
    print(kind, early, late, history_of(stored).stat().st_size)
    assert history_of(stored).stat().st_size > 500_000
    assert all(after < before + 60_000 for before, after in zip(early, late, strict=True)), (early, late)


def test_the_time_of_an_update_is_the_same_in_a_rebuilt_index(book):
    (stored,) = store(book, {"title": "Cache"})
    chance, lines = random.Random(1), []
    for _ in range(60):
        line = json.dumps({"at": f"20{chance.randrange(30, 99)}-01-01T00:00:00Z", "action": "x", "reason": "y" * 300})
        lines.insert(chance.choice([len(lines), chance.randint(0, len(lines))]), line)
        if chance.random() < 0.3 and len(lines) > 1:
            lines.remove(max(lines))
        history_of(stored).unlink()
        write(history_of(stored), "\n".join(lines) + chance.choice(["\n", "\n", ""]))
        time.sleep(0.005)
        assert named(book, stored.record.id).updated.year == int(max(lines)[8:12])


@pytest.mark.parametrize("damage", [b"\r\n", b"", b"\n\xff\xfe\n", b'\n{"at": "20'])
def test_events_are_added_to_a_history_however_it_ends(book, damage):
    (stored,) = store(book, {"title": "Cache"})
    before = write(history_of(stored), history_of(stored).read_bytes().rstrip() + damage).read_bytes()
    book.memories.update(stored.record.id, title="Cache age")
    assert [event.action for event in book.memories.history(stored.record.id)] == ["create", "update"]
    assert history_of(stored).read_bytes().startswith(before)
    assert history_of(stored).read_bytes().endswith(b"\r\n") == (damage == b"\r\n")


@pytest.mark.parametrize("written", [0, 9, None])
def test_an_event_that_a_kill_cut_short_is_completed_once(book, repo, monkeypatch, written):
    (stored,) = store(book, {"title": "Cache"})

    def die(path, text, after):
        write(path, path.read_text() + text[:written])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(journal, "_append", die)
        book.memories.update(stored.record.id, title="Cache age")
    with Lorebook(repo) as later:
        assert later.memories.get(stored.record.id).record.title == "Cache age"
    assert [json.loads(line)["action"] for line in history_of(stored).read_text().splitlines()] == ["create", "update"]


def test_a_journal_of_the_first_release_is_finished(book):
    (stored,) = store(book, {"title": "Cache"})
    text, name = stored.path.read_text(), f"memories/{stored.path.name}"
    write(journal.staging_folder(book.project, stored.store) / "0", text.replace("Cache", "Cache age"))
    write(book.project.state / "journal", json.dumps([[str(stored.store), name, text, False]]))
    assert book.memories.get(stored.record.id).record.title == "Cache age"


@pytest.fixture
def hold_open(monkeypatch):
    """Refuses, as Windows does for an open file, to replace or delete the files that match, so many times each."""

    def hold(pattern, times):
        refused = {}

        def guarded(real):
            def call(*paths, **options):
                target = Path(paths[-1])
                if target.match(pattern) and target.exists() and refused.setdefault(target, 0) < times:
                    refused[target] += 1
                    raise PermissionError(errno.EACCES, "The file is in use", str(target))
                return real(*paths, **options)

            return call

        for name in ("replace", "unlink"):
            monkeypatch.setattr(Path, name, guarded(getattr(Path, name)))
        return refused

    return hold


def test_files_that_are_open_for_a_moment_stop_nothing(repo, hold_open):
    write(repo / "AGENTS.md", "# Rules\n")
    run(repo, "board", "add", "First")
    refused = hold_open("*", 3)
    for command in (["board", "add", "Second"], ["board", "next"], ["board", "done", "item-001"], ["init"]):
        run(repo, *command)
    assert {"journal", "AGENTS.md"} <= {path.name for path in refused}
    assert run_json(repo, "get", "item-001")["status"] == "done"


@pytest.mark.parametrize(
    ("held", "succeeds"), [("stamp", True), ("journal", True), ("boards/*/*.md", False), ("claims/*", False)]
)
def test_the_exit_code_is_true_when_a_file_stays_open(repo, hold_open, held, succeeds):
    run(repo, "board", "add", "First")
    run(repo, "board", "next")
    before = files_of(repo / ".lorebook")
    refused = hold_open(held, 10**6)
    result = run(repo, "board", "block", "item-001", "No key yet", ok=succeeds)
    refused.update(dict.fromkeys(refused, 10**6))  # The other program closes them.
    assert run_json(repo, "get", "item-001")["status"] == ("blocked" if succeeds else "in_progress")
    if not succeeds:
        assert "in use" in result.stderr and "nothing was changed" in result.stderr
        assert files_of(repo / ".lorebook") == before


def test_an_event_counts_however_its_json_is_laid_out(book):
    (stored,) = store(book, {"title": "Cache"})
    history = stored.store / f"history/{stored.record.id}.jsonl"
    line = '{ "action": "note", "at": "2099-01-01T02:00:00+02:00" }\n'
    text = history.read_text()
    history.unlink()  # As git replaces a file.
    write(history, text + line)
    assert named(book, stored.record.id).updated.year == 2099


def test_a_projects_config_cannot_name_a_root(repo):
    write(repo / ".lorebook/config.yaml", 'root: "/elsewhere"\n')
    assert "no such setting" in run(repo, "list", ok=False).stderr
