import time
from datetime import UTC, datetime

import pytest

from lorebook import Lorebook
from lorebook.errors import LorebookError, NotFound
from lorebook.evals.dataset import fixture_folders, read_datasets
from lorebook.index.postgres import reader
from lorebook.text import dates
from tests.support import commit_all, git, run, write

NOW = "2030-01-01"
CART = 'def cart_total(items):\n    """Add up the prices."""\n    return sum(item.price for item in items)\n'
SHOP = {
    "src/cart.py": CART,
    "src/checkout.py": "from cart import cart_total\n\ndef checkOut(items):\n    return cart_total(items)\n",
    "README.md": "# Shop\n\nSells parcels.\n\n## Refunds\n\nA refund takes five days. 退款需要五天。\n",
}
RETRY = {"id": "aaaa1111", "title": "Retry payments", "statement": "Payments are retried thrice.", "tags": ["billing"]}
SECRET = {
    "id": "bbbb2222",
    "title": "Project zanzibarite",
    "statement": "Payments for zanzibarite are retried never.",
    "tags": ["billing"],
    "links": ["aaaa1111"],
}


def outline(results):
    hits = [(hit.id, round(hit.score, 4), hit.via, hit.stale, hit.weak) for hit in results]
    return hits, results.query.terms, results.query.corrections, results.notices, results.why_not


def test_a_repository_answers_as_its_clone_does(added, shelf):
    root = added("shop", SHOP, [RETRY, {"kind": "task", "title": "Refund by card", "handle": "item-001"}])
    run(root, "hub", "sync")
    questions = ["cart_total", "check out", '"five days"', "paymnets retried", "退", "what changed in cart.py", "a\0'%"]
    with Lorebook(root, user_store=False) as clone, shelf.open("shop") as book:
        clone.index()
        for question in questions:
            for options in ({}, {"kinds": "code"}, {"paths": "src"}, {"tags": "billing", "why_not": "README.md"}):
                expected = outline(clone.search(question, 10, NOW, **options))
                assert outline(shelf.search(["shop"], question, now=NOW, **options)) == expected, (question, options)
                assert outline(book.search(question, 10, NOW, **options)) == expected


@pytest.mark.parametrize("most_scanned", [10**6, 0], ids=["scanned", "through HNSW"])
def test_a_corpus_ranks_as_it_does_locally(added, shelf, monkeypatch, most_scanned):
    monkeypatch.setattr(reader, "_MOST_SCANNED", most_scanned)
    dataset = read_datasets(fixture_folders())[0]
    root = added("rows", {"rows.jsonl": dataset.corpus.read_bytes(), ".lorebook/config.yaml": "sources: [rows.jsonl]"})
    run(root, "hub", "sync")
    with Lorebook(root, user_store=False) as clone:
        clone.index()
        for query in dataset.queries[:15]:
            theirs = [hit.id for hit in clone.search(query.text, 3, query.asked_at)]
            assert [hit.id for hit in shelf.search(["rows"], query.text, 3, now=query.asked_at)] == theirs


def test_nothing_of_another_repository_shows(added, shelf):
    root = added("shop", SHOP, [RETRY])
    run(root, "hub", "sync")

    def answers():
        questions = ("payments retried", "zanzibarite", "zanzibarte", "cart_total")
        names = (None, "bbbb2222", "plans.md", "broken")
        return [outline(shelf.search(["shop"], q, now=NOW, why_not=name)) for q in questions for name in names]

    alone = answers()
    added("vault", SHOP | {"plans.md": "# Payments", ".lorebook/memories/broken.md": "---\n: ["}, [SECRET])
    run(root, "hub", "sync")
    assert answers() == alone
    with shelf.open("shop") as book, pytest.raises(NotFound, match="`list` and `search` show ids"):
        book.get("bbbb2222")
    assert not shelf.search([], "payments")
    with pytest.raises(NotFound, match=r"^the hub has no repository named 'absent'$"):
        shelf.search(["shop", "absent"], "payments")
    both = shelf.search(["shop", "vault"], "payments for zanzibarte", kinds="memory")
    assert [(hit.repository, hit.id) for hit in both] == [("vault", "bbbb2222"), ("shop", "aaaa1111")]
    assert both.query.corrections == {"zanzibarte": "zanzibarite"}
    assert both.notices[0].startswith("Not searched: vault: .lorebook/memories/broken.md")


def test_files_with_one_path_in_several_repositories_are_separate_hits(added, shelf):
    for name in "abc":
        root = added(name, {"README.md": "# Refunds\n\nA refund takes five days.\n"})
    run(root, "hub", "sync", "a", "b")
    assert "Not synced yet: c." in shelf.search("abc", "refund").notices
    with pytest.raises(NotFound, match="not been synced"), shelf.open("c"):
        pass
    run(root, "hub", "sync")
    assert sorted(hit.repository for hit in shelf.search("abc", "refund", kinds="document")) == ["a", "b", "c"]


def test_evidence_is_checked_against_the_default_branch(added, shelf):
    root = added("shop", SHOP)
    with Lorebook(root) as clone:
        key = clone.remember("gotcha", "Totals leave out the tax.", evidence=["src/cart.py:1-3"]).value.id
    commit_all(root)
    git(root, "mv", "src/cart.py", "src/basket.py")
    commit_all(root)
    run(root, "hub", "sync")
    assert [(h.id, h.stale) for h in shelf.search(["shop"], "tax", kinds="memory", paths="src/basket.py")] == [
        (key, False)
    ]
    write(root / "src/basket.py", CART.replace("item.price", "item.gross"))
    commit_all(root)
    run(root, "hub", "sync")
    assert shelf.search(["shop"], "tax", kinds="memory")[0].stale
    with shelf.open("shop") as book:
        assert not book.check().to_json()["ok"]


def test_one_repository_is_read_at_one_commit_and_never_written(added, shelf):
    twins = [{"title": "Request timeout", "statement": f"The request timeout is {n} seconds."} for n in (5, 30)]
    root = added("shop", SHOP, [RETRY, *twins, {"kind": "task", "title": "Refund by card", "handle": "item-001"}])
    run(root, "hub", "sync")
    with shelf.open("shop") as book:
        write(root / "README.md", "# Shop\n\nSells kites.\n")
        commit_all(root)
        run(root, "hub", "sync")
        assert "parcels" in book.get("README.md").text() and "parcels" in (book.project.root / "README.md").read_text()
        assert "thrice" in book.get("aaaa").text() and "thrice" in book.context("retry a payment").text
        assert "Refund by card" in book.list("task").text() and len(book.conflicts.open()) == 1
        assert "cart_total" in book.about("src/cart.py").text() and book.tasks.status().next
        with pytest.raises(LorebookError, match="read-only"):
            book.remember("note", "Anything.")
    with shelf.open("shop") as book:
        assert "kites" in book.get("README.md").text() and "kites" in (book.project.root / "README.md").read_text()


def test_a_memory_expires_without_a_new_commit(added, shelf, monkeypatch):
    root = added("shop", records=[RETRY | {"expires": "2999-01-01"}])
    run(root, "hub", "sync")
    assert shelf.search(["shop"], "payments", kinds="memory")
    later = datetime(2999, 6, 1, tzinfo=UTC)
    monkeypatch.setattr(dates, "now", lambda: later)
    monkeypatch.setattr(time, "time", later.timestamp)
    run(root, "hub", "sync")
    assert not shelf.search(["shop"], "payments", kinds="memory")
