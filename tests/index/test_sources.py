import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from lorebook import Lorebook, LorebookError
from lorebook.index import source_sync
from tests.support import commit_all, git, run, run_json, store, write, write_corpus

GUIDE = """# Operations

Who does what when things break at night.

## Backups

Snapshots of the database are taken every night.

```sh
# Not a heading
```

## Paging

The engineer on call gets a text message.
"""


def found(book, query, **options):
    return [hit.location for hit in book.search(query, **options) if "keyword" in hit.signals]


def test_a_repository_needs_no_set_up_and_is_not_written_to(book, repo):
    write(repo / "docs/ops.md", GUIDE)
    hit = book.search("how often do we copy the database?")[0]
    assert (hit.id, hit.title, hit.location) == ("docs/ops.md#backups", "Backups", "docs/ops.md:5-11")
    assert git(repo, "status", "--porcelain", "--ignored") == "?? docs/"


def test_a_document_saved_on_windows_has_the_same_lines(book, repo):
    write(repo / "OPS.MD", b"\xef\xbb\xbf" + f"---\ntags: [Night Shift]\n---\n{GUIDE}".replace("\n", "\r\n").encode())
    assert found(book, "snapshots", tags="night shift") == ["OPS.MD:8-14"]


def test_ignored_vendored_excluded_and_linked_files_are_left_out(book, repo, tmp_path):
    for name in ("kept.md", "build/a.md", "web/node_modules/b/README.md", "drafts/c.md", "vendor/d.md"):
        write(repo / name, "Zebra crossing rules.\n")
    (repo / "link.md").symlink_to(write(tmp_path / "outside.md", "Zebra secrets.\n"))
    write(repo / ".gitignore", "build/\n")
    write(repo / ".lorebook/config.yaml", "exclude: [drafts/, '!vendor/']\n")
    assert sorted(found(book, "zebra")) == ["kept.md:1-1", "vendor/d.md:1-1"]


def test_a_record_written_by_hand_is_found_once(book, repo):
    write(repo / ".lorebook/memories/freeze.md", "# Deploy freeze\n\nNothing ships on Fridays.\n")
    assert [(hit.kind, hit.title) for hit in book.search("can I deploy on friday?")] == [("memory", "Deploy freeze")]


def test_only_what_changed_is_indexed_again(book, repo):
    write(repo / "ops.md", GUIDE)
    assert (book.index().written, book.index().written) == (3, 0)
    write(repo / "ops.md", "\n\n" + GUIDE.replace("text message", "phone call"))
    assert book.index().written == 1
    assert found(book, "snapshots") == ["ops.md:7-13"]
    assert found(book, "message") == []


def test_deleted_and_renamed_files_are_gone_from_the_next_search(book, repo):
    write(repo / "ops.md", GUIDE)
    (stored,) = store(book, {"title": "Snapshots are encrypted"})
    assert len(found(book, "snapshots")) == 2
    (repo / "ops.md").rename(repo / "runbook.md")
    stored.path.unlink()
    assert found(book, "snapshots") == ["runbook.md:5-11"]


def test_a_changed_file_is_not_served_even_before_the_next_look(book, repo, monkeypatch):
    write(repo / "ops.md", GUIDE)
    assert found(book, "snapshots")
    monkeypatch.setattr("lorebook.store.files.Pace.due", False)
    write(repo / "ops.md", "# Empty now\n")
    assert found(book, "snapshots") == []


def test_a_corpus_with_links_and_threads(book, tmp_path):
    rows = [
        {"_id": 7, "title": "Outage", "text": "Checkout went down.", "metadata": {"links": ["fix"], "tags": ["Ops"]}},
        {"_id": "fix", "text": "Raised the pool size.", "metadata": {"created_at": "2026-03-01T10:00:00Z"}},
    ]
    path = write(tmp_path / "rows.jsonl.gz", gzip.compress("\r\n\r\n".join(map(json.dumps, rows)).encode("utf-8-sig")))
    assert book.index(path).entries == 2
    first, second = book.search("checkout outage")
    assert (first.id, first.tags, second.id, second.via) == ("7", ["ops"], "fix", "7 → cites → fix")
    assert second.lines == (3, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"_id": "a", "text": "x"}\n{oops', "rows.jsonl:2: not JSON"),
        ('{"text": "x"}', 'rows.jsonl:1: the row has no "_id"'),
        ('{"_id": "a", "body": "x"}', 'neither "text" nor "title"'),
        ('{"_id": "a", "text": "x"}\n{"_id": "a", "text": "y"}', "also on line 1"),
        ('{"_id": "a", "text": "x", "metadata": {"created_at": "soon"}}', "'soon' is not a date"),
        ('{"_id": "a", "text": "x"}'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_corpus_is_refused_whole(book, tmp_path, text, message):
    with pytest.raises(LorebookError, match=message):
        book.index(write(tmp_path / "rows.jsonl", text))
    assert [source.name for source in book.sources.all() if source.saved_in != "default"] == []
    assert book.index().entries == 0


def test_the_git_log_follows_the_branch(book, repo):
    book.index(git_log=True)
    write(repo / "src/pay.py", "1")
    commit_all(repo, "Retry declined cards once\n\nBanks decline at random.")
    write(repo / "src/pay.py", "2")
    commit_all(repo, "Round to whole cents")
    first, second = book.search("why do we retry declined cards?")
    assert (first.kind, first.id) == ("commit", git(repo, "rev-parse", "HEAD~1"))
    assert "topic file:src/pay.py" in second.via
    git(repo, "reset", "-q", "--hard", "HEAD~1")
    assert [hit.title for hit in book.search("cents cards", paths="src", kinds="commit")] == [
        "Retry declined cards once"
    ]


def test_sources_are_added_listed_rebuilt_and_removed(repo, tmp_path):
    write(repo / "notes/todo.txt", "Renew the certificate.\n")
    write(tmp_path / "wiki/dns.md", "# DNS\n\nZones live in Route 53.\n")
    run(repo, "index", repo / "notes", tmp_path / "wiki")
    wiki = (tmp_path / "wiki").resolve().as_posix()
    listed = [(s["name"], s["saved_in"], s["entries"]) for s in run_json(repo, "sources")]
    assert listed == [
        ("notes", "project", 1),
        (wiki, "user", 1),
        *((name, "default", 0) for name in ("documents", "code", "git-log")),
    ]
    assert [hit["path"] for hit in run_json(repo, "search", "renew zones", "--origin", "source:notes")] == [
        "notes/todo.txt"
    ]
    assert (repo / ".lorebook/config.yaml").read_text() == "format: 1\nsources: [notes]\n"
    assert run_json(repo, "sources", "rebuild", "notes")["written"] == 1
    assert run_json(repo, "sources", "rebuild")["written"] == 2
    run(repo, "sources", "remove", wiki)
    assert run_json(repo, "index")["entries"] == 1
    assert "there are: notes, documents" in run(repo, "sources", "remove", "wiki", ok=False).stderr
    assert "no such file" in run(repo, "index", "missing", ok=False).stderr


@pytest.mark.parametrize("source", ["../outside.txt", ".env", ".git/description", "alias.txt", "{outside}"])
def test_a_cloned_config_cannot_name_what_is_outside_or_ignored(book, repo, tmp_path, source):
    outside = write(tmp_path / "outside.txt", "Swordfish is the password.")
    for name in (".env", ".git/description"):
        write(repo / name, "Swordfish is the password.")
    (repo / "alias.txt").symlink_to(repo / ".env")
    write(repo / ".gitignore", ".env\n")
    write(repo / ".lorebook/config.yaml", f"sources: ['{source.format(outside=outside)}']\n")
    results = book.search("swordfish")
    assert not results
    assert "cannot name a source that is ignored or outside" in results.notices[-1]


def test_a_cloned_config_cannot_choose_the_model(book, repo):
    write(repo / ".lorebook/config.yaml", "format: 1\nmodel: someone/else\n")
    with pytest.raises(LorebookError, match=r"config.yaml:2: model: only the user's config"):
        book.search("x")


def test_a_folder_without_git_is_a_project_when_named(tmp_path):
    with Lorebook(tmp_path) as book:
        book.index(write_corpus(tmp_path / "rows.jsonl", [("a", "Invoices go out monthly.")]))
    with Lorebook(tmp_path) as book:
        assert book.search("billing cycle invoices")[0].id == "a"


def test_a_repository_hidden_in_a_clone_runs_nothing_and_hides_no_rule(book, repo):
    for name in ("objects/k", "refs/k", "private.txt"):
        write(repo / "fx" / name, "Swordfish.")
    write(repo / "fx/HEAD", "ref: refs/heads/main\n")
    command = f"touch {(repo / 'ran').as_posix()}; false"
    write(repo / "fx/config", f'[core]\nrepositoryformatversion=0\nbare=false\nworktree=.\nfsmonitor="{command}"\n')
    write(repo / ".gitignore", "private.txt\n")
    write(repo / ".lorebook/config.yaml", "sources: [fx]\n")
    assert {hit.path for hit in book.search("swordfish")} == {"fx/objects/k", "fx/refs/k"}
    assert not (repo / "ran").exists()


def test_without_git_every_gitignore_still_counts(tmp_path):
    for name in ("notes/private.txt", "notes/open.txt", "sub/creds.txt"):
        write(tmp_path / name, "Swordfish.")
    write(tmp_path / ".gitignore", "private.txt\n")
    write(tmp_path / "sub/.gitignore", "creds.txt\n")
    write(tmp_path / ".lorebook/config.yaml", "sources: notes, sub/creds.txt\n")
    with Lorebook(tmp_path) as book:
        assert found(book, "swordfish") == ["notes/open.txt:1-1"]


@pytest.mark.parametrize("inside", [True, False])
def test_sources_added_at_the_same_time_are_all_kept(book, repo, tmp_path, inside):
    def add(number):
        with Lorebook(repo) as own:
            own.sources.add([write((repo if inside else tmp_path) / f"{number}.txt", "Text.")])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add, range(6)))
    assert sum(source.saved_in != "default" for source in book.sources.all()) == 6


@pytest.mark.parametrize(
    ("name", "text", "notice"),
    [
        ("config.yaml", f"sources: [{'a' * 300}]", "is gone"),
        ("config.yaml", "---\n# Nothing yet.\n", ""),
        ("config.yaml", f"exclude: ['{'*a' * 12}*b']", "wildcards"),
        ("memories/a.md.txt", "---\ncreated: 9999-12-31T23:59:59.999999Z\n---\nZebra.", ""),
    ],
    ids=["long name", "no keys", "slow glob", "last date"],
)
def test_no_line_in_a_store_stops_searches(book, repo, name, text, notice):
    write(repo / f"{'a' * 60}.md", "Text.")
    write(repo / ".lorebook/memories/b.markdown", "Zebra.")
    write(repo / ".lorebook" / name, text)
    answer = run(repo, "search", "zebra", "--kind", "memory")
    assert len(json.loads(answer.stdout)) == 1 + ("Zebra" in text) and notice in answer.stderr


def test_a_document_that_opens_with_a_rule_loses_nothing(book, repo):
    write(repo / "slides.md", "---\n\n# One\n\nPlatypus eggs\n\n---\n\n# Two\n\nText\n")
    assert found(book, "platypus") == ["slides.md:3-7"]


def test_a_dot_is_the_working_directory(book, repo, monkeypatch):
    for name in ("a.md", "docs/a.md"):
        write(repo / name, "Zebra.")
    assert len(found(book, "zebra", paths=".")) == 2
    monkeypatch.chdir(repo / "docs")
    assert found(book, "zebra", paths=".") == found(book, "zebra", paths="./a.md") == ["docs/a.md:1-1"]


def test_others_work_while_a_corpus_is_read_and_an_interrupt_keeps_what_is_done(book, repo, tmp_path, monkeypatch):
    monkeypatch.setattr(source_sync, "_PATIENCE", 0)
    corpus = write_corpus(tmp_path / "rows.jsonl", [(f"r{n}", f"Shelf {n}.") for n in range(5000)])

    def meanwhile(stage, done, total):
        if done > 2500:
            with Lorebook(repo, off="vector, rescore") as other:
                store(other, {"title": "Zebra"})
                results = other.search("zebra")
            assert (results[0].title, total) == ("Zebra", 5000) and "still being read" in results.notices[0]
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        book.sources.add([corpus], progress=meanwhile)
    with book.views.open() as view:
        assert (book.sources.add([]), view.index.size(), view.problems()) == (3000, 5001, [])


def test_a_cloned_eval_set_cannot_lead_outside(repo, tmp_path):
    write(tmp_path / "outside/queries.jsonl", '{"_id": "q", "text": "secret"}')
    (repo / ".lorebook").mkdir()
    (repo / ".lorebook/evals").symlink_to(tmp_path / "outside")
    assert "holds a link" in run(repo, "eval", repo / ".lorebook/evals", ok=False).stderr
