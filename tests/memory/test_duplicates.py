"""What counts as the same advice."""

import pytest

from tests.support import store, write

DIFFERENT = [
    ("Remove it with git branch -D", "Remove it with git branch -d"),
    ("The link carries 100 Mb/s.", "The link carries 100 MB/s."),
    ("The buffer is 4 Mb.", "The buffer is 4 MB."),
    ("The timeout is 5m.", "The timeout is 5M."),
    ("Send userId in the body.", "Send userID in the body."),
    ("set PATH first", "set path first"),
    ("Set debug to True.", "Set debug to true."),
    ("Format it with %m", "Format it with %M"),
    ("press G to jump", "press g to jump"),
    ("edit src/Cart.py", "edit src/cart.py"),
    ("call `Close` last", "call `close` last"),
    ("Then run git add .", "Then run git add"),
    ("Indent with `\tmake`", "Indent with `  make`"),
    ("Die Maße zählen.", "Die Masse zählen."),
]
SAME = [
    ("Use Postgres for the queue.", "use  postgres for the\tqueue\r\n"),
    ("Use Postgres for the queue.", "USE POSTGRES FOR THE QUEUE"),
    ("Run git branch -D. Then push.", "run git branch -D. then push"),
    ("A cart holds 50 items.", "a cart holds 50 items"),
]


@pytest.mark.parametrize(("one", "other", "same"), [(*p, False) for p in DIFFERENT] + [(*p, True) for p in SAME])
def test_only_the_same_advice_is_stored_once(book, one, other, same):
    book.memories.create("decision", "Advice", one)
    assert book.memories.create("decision", "Advice", other).duplicate == same
    book.learnings.add(one)
    assert book.learnings.add(other).created != same
    store(book, *({"title": "By hand", "statement": text} for text in (one, other)))
    book.upkeep.consolidate()
    assert len(book.memories.list(statuses="active")) == (3 if same else 6)


def test_advice_that_differs_in_a_flag_conflicts_and_both_are_shown(book):
    for flag in "Dd":
        written = book.memories.create("decision", "Removing branches", f"Remove old branches with git branch -{flag}")
        book.memories.create("gotcha", f"Listing {flag}", f"List the hidden files of a folder with ls -{flag}")
    assert [conflict.rule for conflict in written.conflicts] == ["title"]
    text = book.context("list hidden files").report()
    assert "ls -D" in text
    assert "ls -d" in text


def test_a_repeat_adds_what_the_first_lacked_and_replaces_nothing(book, repo):
    write(repo / "cart.py", "total = 0\n")
    book.memories.create("decision", "Cents", "Use cents.", tags="money", metadata={"rationale": "Exact"})
    more = {"tags": "cart", "details": "Floats drift.", "evidence": "cart.py:1"}
    metadata = {"rationale": "Fast", "alternatives": ["Decimal"]}
    again = book.memories.create("decision", "Cents", "Use cents.", metadata=metadata, **more)
    (record,) = (memory.record for memory in book.memories.list())
    assert (record.tags, record.details, len(record.evidence)) == (("money", "cart"), "Floats drift.", 1)
    assert record.metadata == {"rationale": "Exact", "alternatives": ["Decimal"]}
    assert again.warnings[1:] == (
        "It gained: tags, evidence, metadata, details.",
        "It differs in: metadata. Use `update` to change that.",
    )
    book.memories.create("decision", "Cents", "Use cents.", **more)
    assert len(book.memories.history(record.id)) == 2
