"""Kinds of query that search engines get wrong, each on a store where the right answer is plain."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook import Lorebook
from lorebook.embedding.embedder import Embedding, OnnxModel
from lorebook.retrieval import abstain
from lorebook.text.terms import searchable
from tests.support import store, write, write_corpus

SHOP = {
    "ticket": "PAY-1042 made the checkout charge some cards twice.",
    "other-ticket": "PAY-1043 is about how we pay 1042 suppliers.",
    "redis": "We replaced Redis with Postgres advisory locks, because it lost keys on failover.",
    "camel": "getUserById returns None for a deleted account.",
    "sharp": "The desktop client is written in C#.",
    "plus": "The codec is written in C++.",
    "plain": "The bootloader is written in C.",
    "chinese": "我们选择了这个数据库作为主存储",
    "japanese": "認証トークンは一時間で失効します",
    "phrase": "The importer reports: connection reset by peer.",
    "shuffled": "Reset the peer connection by hand after a peer is reset.",
    "nightly": "Nightly reconciliation compares our ledger with the bank's.",
}
BILLING = {
    "tokens": "Login tokens expire after one hour and are refreshed silently.",
    "numbers": "Invoices are numbered per country without gaps.",
    "cents": "Amounts are stored as integer cents.",
    "vat": "VAT is rounded per line, not per invoice.",
    "dunning": "A failed payment is retried after three and seven days.",
    "refunds": "Refunds go back to the original card.",
    "pdf": "Invoice PDFs are rendered by a background worker.",
    "trial": "A trial lasts fourteen days.",
    "proration": "Upgrades are prorated by the day.",
    "currency": "Exchange rates are fixed when the invoice is issued.",
}


def ids(results):
    return [hit.id for hit in results]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    books = {}
    for name, rows in {"shop": SHOP, "billing": BILLING}.items():
        folder = tmp_path_factory.mktemp(name)
        books[name] = Lorebook(folder)
        books[name].index(write_corpus(folder / "rows.jsonl", rows.items()))
    yield books
    for book in books.values():
        book.close()


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("PAY-1042", "ticket"),
        ("what went wrong in PAY-1042?", "ticket"),
        ("why did we stop using redis?", "redis"),
        ("user", "camel"),
        ("getUserById", "camel"),
        ("C#", "sharp"),
        ("C++", "plus"),
        ("数据库", "chinese"),
        ("库", "chinese"),
        ("トークン", "japanese"),
        ('"connection reset by peer"', "phrase"),
        ("bootlaoder", "plain"),
        ("reconcilation", "nightly"),
    ],
)
def test_the_answer_comes_first(opened, query, answer):
    assert opened["shop"].search(query)[0].id == answer


@pytest.mark.parametrize("query", ["what's \"new?", "a AND", "-x", "col:val", "*", "NEAR(", "^", '""', "", "the", "\0"])
def test_punctuation_is_only_text(opened, query):
    assert set(ids(opened["shop"].search(query))) <= set(SHOP)


@given(st.text(max_size=60))
def test_any_text_is_a_query_and_the_parts_add_up(opened, query):
    results = opened["shop"].search(query, explain=True)
    assert [hit.score for hit in results] == pytest.approx([sum(hit.parts.values()) for hit in results])
    assert [hit.score for hit in results] == pytest.approx(
        sorted((hit.score for hit in results), reverse=True), abs=1e-5
    )


def test_a_long_query_is_answered(opened):
    padding = " ".join(f"remark{number}" for number in range(150))
    assert "redis" in ids(opened["shop"].search(f"Redis lost keys on failover {padding}"))[:2]


def test_only_a_misspelt_word_is_corrected(opened):
    query = opened["shop"].search("postgers failovers locus").query
    assert (query.corrections, query.meaning) == ({"postgers": "postgres"}, "postgres failovers locus")
    assert not opened["shop"].search("postgers", off=["spelling"]).query.corrections


def test_nonsense_gets_no_hits_and_a_message(opened):
    results = opened["billing"].search("purple giraffe sonata")
    assert (ids(results), results.notices) == ([], ("Nothing relevant is stored.",))
    assert opened["billing"].search("purple giraffe sonata", off=["abstain"])


def test_an_off_topic_question_that_shares_a_word_gets_only_weak_hits(opened):
    results = opened["billing"].search("how many days does a giraffe sleep in the savanna")
    assert results
    assert all(hit.weak for hit in results)
    assert "Only weak matches" in results.notices[0]


@pytest.mark.parametrize(("query", "answer"), [("auth", "tokens"), ("tax", "vat"), ("forex", "currency")])
def test_a_short_query_is_not_taken_for_nonsense(opened, query, answer):
    assert opened["billing"].search(query)[0].id == answer


@pytest.mark.parametrize("off", [(), ("keyword",), ("vector",), ("graph",), ("rescore",), ("vector", "rescore")])
def test_a_good_hit_scores_about_one_or_half_with_any_stage_off(opened, off):
    best = opened["billing"].search("when do login tokens expire", off=off)[0]
    assert (best.id, best.weak) == ("tokens", False)
    assert 0.5 <= best.score <= 1.1
    assert not set(off) & {*best.parts, *best.signals}


def test_a_filter_applies_before_the_best_are_chosen(indexed):
    close = [(f"a{n}", f"Refund policy {n}", {"tags": ["a"]}) for n in range(500)]
    book = indexed(*close, ("b", "The canteen will refund a cold lunch if you ask nicely.", {"tags": ["b"]}))
    for off in ((), ("keyword",), ("vector",)):
        assert ids(book.search("refund policy", tags=["b"], off=off)) == ["b"]


def test_documents_do_not_bury_a_memory(book, repo):
    # Texts repeat, so that 20,000 sections need only 300 vectors.
    sections = "".join(
        f"## 1.{n}\n\nFixed the retry of webhook {n} after a timeout in its delivery.\n" for n in range(250)
    )
    for number in range(80):
        write(repo / f"packages/p{number}/CHANGELOG.md", sections)
    store(book, *({"title": "Shelves are counted weekly", "statement": f"Aisle {n % 50} too."} for n in range(299)))
    statement = "Give up on a webhook after five attempts, since endless retries once flooded a customer."
    (memory,) = store(book, {"type": "decision", "title": "Limit on redelivery", "statement": statement})
    book.index()
    assert memory.record.id in ids(book.search("how often do we retry a webhook"))[:3]


def test_the_last_line_of_a_long_text_is_found_by_a_paraphrase(indexed):
    filler = " ".join(f"Item {n} of the agenda concerned office furniture and parking." for n in range(500))
    book = indexed(*BILLING.items(), ("minutes", f"{filler}\nThe physician advised him to quit smoking cigarettes."))
    best = book.search("doctor says stop using tobacco")[0]
    assert best.id == "minutes"
    assert "quit smoking" in best.snippet.text


def test_a_passage_that_holds_every_word_is_not_weak(indexed, monkeypatch):
    book = indexed(*BILLING.items())
    monkeypatch.setattr(abstain, "levels", lambda *_: abstain.Levels(weak=1.0, nothing=0.0, floor=0.0))
    assert [hit.id for hit in book.search("invoice gaps") if not hit.weak] == ["numbers"]


def test_without_token_vectors_hits_are_weak_where_no_entry_has_a_word(indexed, monkeypatch):
    embed = OnnxModel.embed
    monkeypatch.setattr(OnnxModel, "embed", lambda model, text, **_: Embedding(embed(model, text).vector))
    book = indexed(*BILLING.items())
    assert {hit.weak for hit in book.search("purple giraffe sonata")} == {True}
    assert [(hit.id, hit.weak) for hit in book.search("login tokens", limit=1)] == [("tokens", False)]


@pytest.mark.parametrize("garbage", ["UPDATE passages SET signs = x'01'", "UPDATE entries SET time = 'noon'"])
def test_garbage_in_the_index_is_repaired(indexed, repo, garbage):
    indexed(*BILLING.items()).views.index.db.rows(garbage)
    with Lorebook(repo) as reopened:
        assert reopened.search("auth")[0].id == "tokens"


def test_identifiers_are_indexed_whole_and_in_parts():
    text = "Für getUser, HTTPServer.parseÜrlNow and S3A"
    assert searchable(text) == f"{text} get User HTTP Server parseÜrl Now"


def test_a_section_that_only_points_elsewhere_comes_after_one_that_says_something(book, repo):
    status = "## Status\n\nSuperseded by [DNS zones](0015-dns-zones.md)\n\n## Diagram\n\n![DNS](dns.png)\n"
    write(repo / "dns.md", f"# DNS\n\n{status}\n## Decision\n\nEach environment gets a private zone of its own.\n")
    assert book.search("dns")[0].title == "Decision"
