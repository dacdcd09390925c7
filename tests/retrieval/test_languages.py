"""Other scripts, other spellings, and a fact among other matters."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook.text.passages import aside_spans, sentences
from lorebook.text.terms import stem, words
from tests.support import write

OTHERS = [
    ("cache", "The cache is flushed whenever a price changes."),
    ("login", "Sessions expire after thirty idle minutes."),
    ("cars", "Company cars are serviced every spring."),
    ("hotel", "Book hotels through the travel desk."),
]
NOTES = {
    "backup": "数据库每天凌晨备份。",
    "review": "合并之前必须经过评审。",
    "logs": "Журналы хранятся тридцать дней.",
    "keys": "Ключи меняет дежурный инженер по понедельникам.",
    "tests": "テストは毎晩実行されます。",
    "bills": "Τα τιμολόγια εκδίδονται κάθε μήνα.",
}


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("评审", "review"),
        ("数据库什么时候备份", "backup"),
        ("сколько дней хранятся журналы", "logs"),
        ("ключ дежурного", "keys"),
        ("кто меняет ключи", "keys"),
        ("毎晩", "tests"),
        ("ΤΙΜΟΛΟΓΙΑ", "bills"),
    ],
)
def test_in_a_script_that_the_model_cannot_read_the_words_decide(book, repo, query, answer):
    for name, text in (*NOTES.items(), *OTHERS):
        write(repo / f"{name}.md", text)
    best, *rest = book.search(query)
    assert (best.id, best.weak) == (f"{answer}.md", False)
    assert all(hit.weak for hit in rest)


@pytest.mark.parametrize("query", ["фиолетовый жираф танцует", "жираф скачет по луне", "紫色长颈鹿", "μωβ καμήλα"])
def test_nonsense_in_such_a_script_finds_nothing_strong(indexed, query):
    assert [hit.id for hit in indexed(*NOTES.items()).search(query) if not hit.weak] == []


SPELLINGS = [
    ("v2.14.1", "2.14.1"),
    ("Maßstab", "MASSSTAB"),
    ("Счёт", "счет"),
    ("Kırmızı", "KIRMIZI"),
    ("İzmir", "izmir"),
    ("Łódź", "lodz"),
    ("cœur", "coeur"),
    ("Københavns", "kobenhavns"),
    ("cafe\u0301s", "cafés"),
    ("Daten\xadbank", "Datenbank"),
    ("مُحَمَّد", "محمد"),
]


@pytest.mark.parametrize("side", [0, 1])
def test_either_spelling_finds_the_other_by_keyword(indexed, side):
    rows = [(str(n), f"It concerns {pair[side]} alone.") for n, pair in enumerate(SPELLINGS)]
    book = indexed(*rows, ("near", "It concerns 2.1.14 and v14.2.1 alone."))
    for number, pair in enumerate(SPELLINGS):
        for query in (pair[1 - side], f'"{pair[1 - side]}"'):
            best = book.search(query, off="vector,rescore,spelling")[0]
            assert (best.id, best.weak, "keyword" in best.signals) == (str(number), False, True), query


def test_a_major_version_finds_its_releases(indexed):
    assert indexed(*OTHERS, ("release", "Shipped in v4.2.0.")).search("v4", off="vector,rescore")[0].id == "release"


@given(st.text("абвёЁйыьамиßıİςάv1. ", max_size=30))
def test_a_word_of_a_query_has_one_stem_however_often_it_is_read(text):
    assert all(stem(again) == stem(word) for word in words(text) for again in words(word))


REPEATED = " ".join(f"Invoice batch {n} was reconciled against the ledger by the finance team." for n in range(12))
VARIED = """The quarterly budget was approved without changes. Marketing will redesign the newsletter in autumn.
Two printers on the third floor need new toner. The auditors asked for last year's receipts. Our lease runs
until the end of the decade. Payroll moves to a different provider soon. Nobody objected to the revised holiday
calendar. The kitchen tap has been repaired."""


@pytest.mark.parametrize("filler", [REPEATED, VARIED, REPEATED * 5], ids=["repeated", "varied", "long"])
@pytest.mark.parametrize("layout", ["{filler} {fact}", "{fact}\n\n{filler}", "{filler}\n- {fact}\n\n{filler}"])
@pytest.mark.parametrize(
    ("fact", "query"),
    [
        ("Dogs are welcome on the roof terrace during lunch.", "can I bring my puppy"),
        ("Staff who feel unwell should phone the nurse.", "whom to call when sick"),
    ],
)
def test_a_short_fact_among_other_matters_is_found_as_it_is_alone(book, repo, filler, layout, fact, query):
    for name, text in OTHERS:
        write(repo / f"{name}.md", text)
    write(repo / "minutes.md", fact)
    alone = book.search(query)[0]
    write(repo / "minutes.md", layout.format(filler=filler, fact=fact))
    best = book.search(query)[0]
    assert alone.id == best.id == "minutes.md"
    assert best.weak <= alone.weak and fact in best.text


@given(st.lists(st.sampled_from(["One fine day.", "e.g. this", "\n", "\n\n", " ", "```", "    ", "- ", "|", "好。"])))
def test_sentences_are_in_order_and_none_is_blank(parts):
    text = "".join(parts) * 9
    spans = [(start, end) for start, end, _ in sentences(text, 0, len(text))]
    places = [place for span in spans for place in span]
    assert places == sorted(places) and all(text[start:end].strip() for start, end in spans + aside_spans(text))
