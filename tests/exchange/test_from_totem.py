import hashlib
import json
import shutil
from contextlib import closing

import apsw
import pytest

from lorebook import limits
from lorebook.errors import InvalidFile, InvalidInput
from tests.support import write

CODE = "RETRIES = 3\nDELAY = 5\n"
WHEN = "2026-04-01T10:00:00+00:00"


def item(key, title="Queue", statement="Use Redis", **more):
    times = {"createdAt": WHEN, "updatedAt": WHEN}
    return {"id": key, "type": "decision", "title": title, "statement": statement, "details": None, **times, **more}


def cites(code, line, **more):
    digest = hashlib.sha256(code.encode()).hexdigest()
    return [{"path": "jobs.py", "startLine": line, "endLine": line, "contentHash": digest, **more}]


def stored(book, name):
    with book.views.open() as view:
        return view.record(name)


def history(book, found):
    with book.views.open() as view:
        return view.history(found)


def test_both_versions_import_and_only_changed_code_is_stale(book, repo):
    write(repo / "jobs.py", CODE)
    items = [
        item("a1", "Retries", evidence=cites("RETRIES = 3\n", 1, kind="configuration"), status="potentially_stale"),
        item("b2", "Delay", evidence=cites("DELAY = 9\n", 2, kind="doc", symbol="DELAY"), assertedBy="user"),
        {"id": "c3", "type": "gotcha", "title": "Snake", "related_memory_ids": ["a1"], "updated_at": "2026-05-01"},
    ]
    assert book.exchange.import_({"schema_version": 3, "items": items}).imported == 3
    assert list(book.memories.stale_ids()) == ["b2"]
    first, second, third = (stored(book, key) for key in ("a1", "b2", "c3"))
    assert (first.record.evidence[0].kind, first.updated.isoformat()) == ("config", WHEN)
    assert (second.record.extra, second.record.evidence[0].extra) == ({"assertedBy": "user"}, {"symbol": "DELAY"})
    assert (third.record.linked("related"), third.updated.month) == (["a1"], 5)


def test_relations_and_resolutions_come_along(book):
    items = [item("a1"), item("b2", statement="Use SQL"), item("c3", "Old", status="superseded")]
    relations = [{"from_id": "a1", "to_id": "c3", "kind": "supersedes"}]
    conflicts = [{"itemA": "b2", "itemB": "a1", "resolution": "Both are in use", "resolvedAt": "2026-05-01"}]
    book.exchange.import_({"format_version": 1, "items": items, "relations": relations, "conflicts": conflicts})
    assert stored(book, "c3").record.linked("superseded_by") == ["a1"]
    assert book.conflicts.count() == 0
    assert [conflict.resolution.text for conflict in book.conflicts.resolved()] == ["Both are in use"]


def test_known_and_repeated_ids_are_skipped(book):
    book.exchange.import_({"items": [item("a1")]})
    report = book.exchange.import_({"items": [item("a1", "Changed"), item("b2", "New"), item("b2", "Again")]})
    assert (report.imported, report.skipped) == (1, 2)
    assert [stored(book, key).record.title for key in ("a1", "b2")] == ["Queue", "New"]


def test_a_long_title_and_keys_that_look_like_ours_lose_nothing(book):
    book.exchange.import_({"items": [item("a1", "word " * 200, format=9, kind="task")]})
    record = stored(book, "a1").record
    assert (record.details, record.extra) == (("word " * 200).strip(), {"imported_format": 9, "kind": "task"})


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (item("../x"), "cannot be an id"),
        (item("b2", title=""), "title: must not be empty"),
        (item("b2", type="rumour"), "'rumour' is not one of"),
        (item("b2", importance=7), "importance"),
        (item("b2", createdAt="01/02/2026"), "day or the month"),
        (item("b2", evidence=[{"path": "a.py"}]), "evidence"),
        (item("b2", metadata={"x": float("nan")}), "metadata"),
        (item("b2", history=[{"action": "create"}]), r"history\[0\]"),
        (item("b2", statement="x" * 1_000_001), "limited to"),
        ("text", "expected an object"),
    ],
)
@pytest.mark.parametrize("dry_run", [False, True])
def test_one_bad_item_stops_all_and_is_named(book, tmp_path, bad, cause, dry_run):
    path = write(tmp_path / "old.json", json.dumps({"items": [item("a1"), bad]}))
    with pytest.raises(InvalidFile, match=rf"old\.json: items\[1\]: .*{cause}"):
        book.exchange.import_(path, dry_run=dry_run)
    assert not book.project.store.exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"items": [\n{', r"old\.json:2: not JSON"),
        ("", "not JSON"),
        ("[]", "no `items`"),
        ('{"items": {}}', "must be a list"),
        ('{"items": [], "lorebook_format": 2}', "upgrade"),
        ("[" * 200_000, "nested deeper"),
        (b'{"items": ["caf\xe9"]}', "UTF-8"),
        (b"SQLite format 3\0 and no more", "not a readable totem database"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_export_says_why(book, tmp_path, content, cause):
    with pytest.raises(InvalidFile, match=cause):
        book.exchange.import_(write(tmp_path / "old.json", content))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_as_windows_saves_it(book, tmp_path, encoding):
    text = json.dumps({"items": [item("a1", "Größe")]}, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    book.exchange.import_(write(tmp_path / "old.json", text.encode(encoding)))
    assert stored(book, "a1").record.title == "Größe"


def test_the_limits(book, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "IMPORT_BYTES", 10)
    with pytest.raises(InvalidFile, match="limit of 10 bytes"):
        book.exchange.import_(write(tmp_path / "old.json", '{"items": []}'))
    with pytest.raises(InvalidFile, match="limit for one import"):
        book.exchange.import_({"items": [{}] * (limits.IMPORT_RECORDS + 1)})


def totem_database(folder):
    """As totem leaves it: the rows are still in the log, and one index is of a kind that SQLite cannot parse."""
    (scratch := folder / "open").mkdir(parents=True)
    with closing(apsw.Connection(str(scratch / "totem.db"))) as db:
        db.pragma("journal_mode", "wal")
        db.execute(f"""
            CREATE TABLE memory_items(status, title, id, type, statement, tags, metadata, created_at, updated_at);
            CREATE TABLE memory_history(id, item_id, event, field, old_value, reason, timestamp);
            INSERT INTO memory_items VALUES
                ('active', 'Queue', 'a1', 'decision', 'Use SQL', '["jobs"]', '{{"rationale": "Simple"}}', '{WHEN}', ''),
                ('deleted', 'Cron', 'b2', 'gotcha', 'Runs twice', '[]', NULL, '{WHEN}', '2026-05-01');
            INSERT INTO memory_history VALUES ('h', 'b2', 'deleted', NULL, NULL, 'Fixed', '2026-05-01');
            PRAGMA writable_schema = ON;
            INSERT INTO sqlite_schema
                VALUES ('index', 'words', 'memory_items', 0, 'CREATE INDEX words ON memory_items USING fts (title)');
        """)
        for name in ("totem.db", "totem.db-wal"):
            shutil.copy(scratch / name, folder)
    shutil.rmtree(scratch)
    return folder / "totem.db"


def test_a_database_imports_with_its_log_and_stays_untouched(book, tmp_path):
    folder = totem_database(tmp_path / "old/.totem").parent
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert book.exchange.import_(tmp_path / "old").imported == 2
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    kept, deleted = stored(book, "a1").record, stored(book, "b2")
    assert (kept.tags, kept.metadata, deleted.record.status) == (("jobs",), {"rationale": "Simple"}, "deleted")
    assert [(e.action, e.reason) for e in history(book, deleted)] == [("create", ""), ("delete", "Fixed")]
    with pytest.raises(InvalidInput, match="no change that is left"):
        book.upkeep.undo("b2")


def test_a_database_without_its_log_says_so(book, tmp_path):
    path = totem_database(tmp_path / "old")
    path.with_name("totem.db-wal").unlink()
    with pytest.raises(InvalidFile, match=r"totem\.db-wal"):
        book.exchange.import_(path)


def test_the_users_database_goes_to_the_user_store(book, tmp_path):
    report = book.exchange.import_(totem_database(tmp_path / ".local/share/totem"))
    assert (report.store, stored(book, "a1").origin) == (str(book.project.folders.home), "user")
    assert not book.project.store.exists()


def test_a_second_record_with_the_same_id_is_named(book):
    report = book.exchange.import_({"items": [item("a1", "First"), item("a1", "Second")]})
    assert report.warnings == ["the data: items[1] was left out: it has the same id as the data: items[0]."]
    assert stored(book, "a1").record.title == "First"


def test_a_path_in_the_home_of_nobody(book):
    with pytest.raises(InvalidFile, match="cannot be read"):
        book.exchange.import_("~no-such-user/old.json")
