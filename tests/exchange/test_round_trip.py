import json
from datetime import UTC, datetime
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebook import Lorebook
from lorebook.errors import NotFound
from lorebook.memory.types import TYPES
from lorebook.model.record import EVIDENCE_KINDS, MEMORY_STATUSES, PRIORITIES, TASK_STATUSES
from lorebook.model.record_data import from_data
from lorebook.store.history import Event
from tests.support import commit_all, git, new_repository, run, run_json, store, write

AWKWARD = [
    "no",
    "1.10",
    "2024-01-01",
    "fix #12",
    "---",
    "## History",
    "naïve → 日本",
    "a: b",
    "null",
    "<!-- details -->",
]
TEXT = st.sampled_from(AWKWARD) | st.text(max_size=30)
WORD = st.text("abcé日", min_size=1, max_size=5)
TIME = st.datetimes(datetime(2000, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC))
VALUE = st.recursive(
    st.none() | st.booleans() | st.integers(-999, 999) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORD, inner, max_size=2),
    max_leaves=4,
)
MAPPING = st.dictionaries(WORD, VALUE, max_size=2)
ID = st.uuids().map(str)
EVIDENCE = st.fixed_dictionaries(
    {"path": WORD, "start": st.integers(1, 5), "end": st.integers(5, 9), "kind": st.sampled_from(EVIDENCE_KINDS)},
    optional={"hash": st.just("ab12"), "captured": TIME.map(datetime.isoformat), "symbol": WORD},
)
COMMON = {
    **dict.fromkeys(("statement", "details"), TEXT),
    **dict.fromkeys(("tags", "topics", "files"), st.lists(WORD, max_size=3)),
    **dict.fromkeys(("criteria", "constraints"), st.lists(TEXT, max_size=2)),
    **dict.fromkeys(("created", "event_at", "verified_at"), TIME),
    **dict.fromkeys(("importance", "confidence"), st.floats(0, 1)),
    **dict.fromkeys(("metadata", "extra"), MAPPING),
    **dict.fromkeys(("board", "scope", "verified_commit"), WORD),
    "handle": st.sampled_from(["item-001", "learning-002"]),
    "priority": st.sampled_from(PRIORITIES),
    "evidence": st.lists(EVIDENCE, max_size=2),
    "links": st.lists(st.dictionaries(st.sampled_from(["related", "depends_on", "refines"]), ID), max_size=2),
}
NAMED = {"id": ID, "title": TEXT.filter(str.split)}
MEMORY = NAMED | {"type": st.sampled_from(list(TYPES)), "status": st.sampled_from(MEMORY_STATUSES)}
TASK = NAMED | {"kind": st.just("task"), "status": st.sampled_from(TASK_STATUSES)}
RECORD = (st.fixed_dictionaries(MEMORY, optional=COMMON) | st.fixed_dictionaries(TASK, optional=COMMON)).map(from_data)
HISTORY = st.lists(st.builds(Event, WORD, TEXT, TEXT, WORD, data=MAPPING, at=TIME), max_size=3)


def exported(book):
    return json.loads(json.dumps(book.exchange.export() | {"exported_at": None}))


def everything(book, records):
    with book.views.open() as view:
        return {key: (s.record, view.history(s)) for key, s in view.by_id([r.id for r in records]).items()}


@settings(max_examples=30)
@given(st.lists(st.tuples(RECORD, HISTORY), max_size=5))
def test_export_import_and_export_give_the_same_data(records):
    with TemporaryDirectory() as one, TemporaryDirectory() as two, Lorebook(one) as first, Lorebook(two) as second:
        with first.views.open() as view, view.change() as change:
            kept = [change.add(record, history).record for record, history in records]
        data = exported(first)
        assert second.exchange.import_(data).imported == len(records)
        assert exported(second) == data
        assert everything(second, kept) == everything(first, kept)


@pytest.fixture
def other(tmp_path):
    with Lorebook(new_repository(tmp_path / "other")) as opened:
        yield opened


def test_a_store_in_use_survives_with_its_resolutions_boards_and_undo(book, other):
    old, new = (book.memories.create("decision", "Queue", text).record for text in ("Use Redis", "Use the database"))
    book.conflicts.resolve(book.conflicts.open()[0].id, keep=new.id)
    book.memories.delete(book.memories.create("note", "Old", "Gone").id, "Wrong")
    book.tasks.boards.create("api", "The public API")
    book.tasks.add("Design", board="api")
    book.tasks.add("Build", board="api", depends_on="item-001")
    book.tasks.finish("item-001", decisions=["Version by path"], from_git=False)
    data = exported(book)
    assert data["conflicts"][0]["winner"] == new.id
    assert [(r["from_id"], r["kind"], r["to_id"]) for r in data["relations"]] == [(new.id, "supersedes", old.id)]

    other.exchange.import_(data)
    assert exported(other) == data
    assert other.tasks.next().task.title == "Build"
    assert other.tasks.add("Ship", board="api").task.name == "item-003"
    other.upkeep.undo(old.id)
    assert other.conflicts.count() == 1


def test_a_claim_that_was_stashed_away_is_exported(book, repo):
    book.tasks.add("Design")
    commit_all(repo)
    book.tasks.next()
    git(repo, "stash")
    assert [task["status"] for task in book.exchange.export()["tasks"]] == ["in_progress"]


def test_the_user_store_is_exported_only_by_itself(book, repo):
    book.learnings.add("My private habit", user=True)
    write(book.project.folders.home / "memories/private-broken.md", "---\n[\n---\n")
    write(book.project.store / "memories/broken.md", "---\n[\n---\n")
    result = run(repo, "export")
    assert "private" not in result.output and "Not exported: .lorebook/memories/broken.md" in result.stderr
    assert [item["statement"] for item in run_json(repo, "--home", "export")["items"]] == ["My private habit"]


def test_taken_handles_are_renumbered_and_dependencies_follow(book, other):
    first = {"kind": "task", "title": "First", "handle": "item-001"}
    store(book, first, {"kind": "task", "title": "Second", "handle": "item-002", "links": {"depends_on": "item-001"}})
    other.tasks.add("Already here")
    assert other.exchange.import_(exported(book)).renumbered == {"default/item-001": "item-003"}
    assert other.tasks.get("item-001").title == "Already here"
    assert [task.title for task in other.tasks.dependencies(other.tasks.get("item-002"))] == ["First"]


def test_one_board_of_an_export(book, other):
    for board in ("api", "web"):
        book.tasks.add(f"Start {board}", board=board)
    other.exchange.import_(exported(book), board="web")
    assert [task.title for task in other.tasks.list()] == ["Start web"]
    with pytest.raises(NotFound, match="no board 'app'"):
        other.exchange.import_(exported(book), board="app")


def test_the_commands(book, repo, other, tmp_path):
    book.learnings.add("Pin the base image")
    file, target = tmp_path / "backup.json", other.project.root
    assert "Exported 1 memory and 0 tasks" in run(repo, "export", "-o", file, "--text").stdout
    assert "Would import 1 memory" in run(target, "import", file, "--dry-run", "--text").stdout
    assert not other.project.store.exists()
    assert json.loads(run(target, "import", "-", stdin=file.read_bytes()).stdout)["imported"] == 1
    again = run_json(target, "import", file)
    assert (again["imported"], again["skipped"], again["total_items"]) == (0, 1, 1)
    assert "cannot write" in run(repo, "export", "-o", file / "inside.json", ok=False).stderr
