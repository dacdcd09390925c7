import json
import shutil

from lorebook import Lorebook
from lorebook.admin.doctor import CHECKS
from lorebook.model.record import new_id
from tests.support import commit_all, git, new_repository, run, store, write


def doctor(repo, *options, ok=False):
    return json.loads(run(repo, "doctor", *options, ok=ok).stdout)["checks"]


def faults(checks):
    return {name: [f["problem"] for f in check["faults"]] for name, check in checks.items() if check["faults"]}


def test_an_unused_project_is_healthy_and_gets_no_store(repo):
    text = run(repo, "doctor", "--text").stdout
    assert [line.split()[0] for line in text.splitlines()] == ["ok"] * len(CHECKS)
    assert not (repo / ".lorebook").exists()


def test_a_backlog_of_vectors_is_filled_only_with_fix(book, repo):
    store(book, {"title": "Prices are in cents"})
    doctor(repo, ok=True)
    store(book, *({"title": f"Note {n}"} for n in range(59)))
    assert "`lorebook doctor --fix` mends 1" in run(repo, "doctor", "--text", ok=False).stdout
    assert book.views.index.pending() == 60
    assert doctor(repo, "--fix", ok=True)["index"]["fixed"] == ["60 entries have no vectors yet"]
    assert book.views.index.pending() == 0


def test_a_missing_model_is_named_without_a_download(book, repo, monkeypatch, tmp_path):
    monkeypatch.delenv("LOREBOOK_MODEL_PATH")
    (fault,) = doctor(repo)["model"]["faults"]
    assert fault["safe"] and not book.project.folders.models.exists()
    monkeypatch.setenv("LOREBOOK_MODEL_PATH", str(tmp_path / "nothing"))
    (fault,) = doctor(repo, "--fix")["model"]["faults"]
    assert "cannot be loaded" in fault["problem"] and not fault["safe"]


def test_a_fix_that_fails_is_not_called_fixed(repo, monkeypatch):
    def offline(*arguments):
        raise OSError("no network")

    monkeypatch.delenv("LOREBOOK_MODEL_PATH")
    monkeypatch.setattr("lorebook.embedding.models._fetch", offline)
    check = doctor(repo, "--fix")["model"]
    assert check["fixed"] == [] and "no network" in check["faults"][0]["fix"]


def test_damage_that_no_query_has_met_yet_is_found_and_repaired(book, repo):
    store(book, {"title": "Prices are in cents"})
    book.index()
    db = book.views.index.db
    page, size = db.value("SELECT rootpage FROM sqlite_schema WHERE name = 'spellings'"), db.value("PRAGMA page_size")
    book.close()
    with db.path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    assert "failed SQLite's check" in faults(doctor(repo))["index"][0]
    doctor(repo, "--fix", ok=True)
    assert book.search("prcies in cents")


def test_what_needs_a_person_is_named_and_never_changed(book, repo):
    missing = new_id()
    task = {"kind": "task", "handle": "item-001"}
    _, _, waiting, linking = store(
        book,
        task | {"title": "Older", "created": "2026-01-01"},
        task | {"title": "Newer", "created": "2026-02-01"},
        task | {"title": "Waits for either", "handle": "item-002", "links": [{"depends_on": "item-001"}]},
        {"title": "Links away", "links": [missing]},
    )
    write(repo / ".lorebook/memories/broken.md", "<<<<<<< HEAD\n")
    write(repo / ".lorebook/memories/x.md.unmerged", "An edit")
    before = {path: path.read_bytes() for path in repo.glob(".lorebook/**/*.*")}
    checks = doctor(repo, "--fix")
    found = faults(checks)
    assert {name: len(problems) for name, problems in found.items()} == {"files": 2, "handles": 1, "links": 1}
    assert "broken.md:1: holds merge markers" in found["files"][0]
    assert waiting.path.name in checks["handles"]["faults"][0]["fix"]
    assert any(missing in f["problem"] and linking.path.name in f["fix"] for f in checks["links"]["faults"])
    assert {path: path.read_bytes() for path in before} == before


def test_a_broken_config_is_a_fault_with_its_line(repo):
    write(repo / ".lorebook/config.yaml", "format: 1\ncolour: red\n")
    assert "config.yaml:2" in faults(doctor(repo))["store"][0]


def test_only_the_indexes_of_what_is_gone_are_removed(repo, tmp_path):
    commit_all(repo)
    git(repo, "worktree", "add", "-q", linked := tmp_path / "linked")
    indexes = {}
    for root in (linked, repo, new_repository(tmp_path / "gone"), new_repository(tmp_path / "kept")):
        with Lorebook(root) as book:
            book.search("anything", log_as="cli")
            indexes[root.name] = book.views.index.db.path
    git(repo, "worktree", "remove", linked)
    shutil.move(tmp_path / "gone", tmp_path / "elsewhere")
    assert len(faults(doctor(repo))["caches"]) == 2
    assert all(path.exists() for path in indexes.values())
    doctor(repo, "--fix", ok=True)
    assert [name for name, path in indexes.items() if path.with_suffix(".queries").exists()] == ["repo", "kept"]
    assert [name for name, path in indexes.items() if path.exists()] == ["repo", "kept"]
