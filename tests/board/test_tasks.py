import json
from datetime import timedelta

import pytest

from lorebook.errors import InvalidInput, NotFound
from lorebook.text import dates
from tests.support import store, write


def add(book, title, **fields):
    return book.tasks.add(title, **fields).task


def drain(book, board=None):
    titles = []
    while task := book.tasks.next(board).task:
        titles.append(book.tasks.finish(task.id, from_git=False).task.title)
    return titles


def test_a_task_keeps_every_field(book):
    fields = {"notes": "a\n---\n## History", "type": "Docs", "priority": "HIGH", "tags": "Pay Day, api"}
    task = add(book, "1.10", criteria="Rounds up, not down\nno", files="./src/a.py, b.py", constraints=["x"], **fields)
    record = book.tasks.get("item-001").record
    assert record == task.record
    assert (record.title, record.statement, record.type, record.priority) == ("1.10", fields["notes"], "docs", "high")
    assert (record.tags, record.files) == (("pay-day", "api"), ("src/a.py", "b.py"))
    assert (record.criteria, record.constraints) == (("Rounds up, not down", "no"), ("x",))


@pytest.mark.parametrize(
    "fields", [{"type": "chore"}, {"priority": "urgent"}, {"board": "../x"}, {"board": "a/b"}, {"colour": "red"}]
)
def test_a_bad_value_is_refused_and_nothing_is_written(book, fields):
    with pytest.raises(InvalidInput):
        add(book, "Ship", **fields)
    assert not book.project.store.exists()


def test_order_is_priority_then_fewest_dependencies_then_handle(book):
    add(book, "base", priority="critical")
    add(book, "needs one", depends_on="item-001")
    add(book, "low", priority="low")
    add(book, "plain")
    add(book, "high", priority="high", depends_on="item-004")
    assert drain(book) == ["base", "plain", "high", "needs one", "low"]


@pytest.mark.parametrize(
    ("files", "criteria", "needs", "expected"),
    [(0, 0, 0, "trivial"), (2, 2, 1, "small"), (4, 2, 0, "small"), (4, 3, 2, "medium"), (3, 4, 3, "large")],
)
def test_complexity(book, files, criteria, needs, expected):
    ids = [add(book, f"need {n}").id for n in range(needs)]
    task = add(book, "t", files=[f"{n}.py" for n in range(files)], criteria=[*"abcd"[:criteria]], depends_on=ids)
    assert task.complexity == expected


def test_every_move_is_logged(book):
    add(book, "Ship")
    moves = ["in_progress", "blocked", "pending", "claim", "review", "release", "cancelled", "reopen", "done"]
    seen = [book.tasks.update("item-001", status=move, reason="why").task.status for move in moves]
    assert seen[3:] == ["in_progress", "review", "pending", "cancelled", "pending", "done"]
    actions = [event.action for event in book.tasks.progress(book.tasks.get("item-001"))]
    assert actions == ["claim", "block", "unblock", "claim", "review", "release", "cancel", "reopen", "finish"]


def test_moves_that_make_no_sense_are_refused(book):
    add(book, "one")
    add(book, "two", depends_on="item-001")
    book.tasks.next(agent="ann")
    for name, change, cause in [
        ("item-001", {"status": "in_progress", "agent": "bob"}, "held by ann"),
        ("item-001", {"status": "blocked"}, "give a reason"),
        ("item-002", {"status": "claim"}, "waits for item-001"),
        ("item-002", {"status": "release"}, "already pending"),
        ("item-002", {"status": "finished"}, "not one of"),
        ("item-002", {}, "nothing to change"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            book.tasks.update(name, **change)


def test_an_unknown_id_is_an_error_that_names_it(book):
    add(book, "one")
    for call in (
        lambda: book.tasks.finish("item-999"),
        lambda: book.tasks.update("item-999", status="blocked", reason="x"),
        lambda: add(book, "two", depends_on="item-001, item-999"),
    ):
        with pytest.raises(NotFound, match="item-999"):
            call()
    assert add(book, "two").name == "item-002"


def test_a_cycle_is_refused_with_its_path(book):
    add(book, "one")
    add(book, "two", depends_on="item-001")
    add(book, "three", depends_on="item-002")
    with pytest.raises(InvalidInput, match="item-001 -> item-003 -> item-002 -> item-001"):
        book.tasks.update("item-001", title="changed", depends_on="item-003")
    with pytest.raises(InvalidInput, match="item-001 -> item-001"):
        book.tasks.update("item-001", depends_on="item-001")
    assert book.tasks.get("item-001").title == "one"


def test_next_says_what_each_task_waits_for(book):
    for title in ("held", "stuck", "dropped"):
        add(book, title)
    add(book, "last", depends_on="item-001, item-003")
    book.tasks.next(agent="ann")
    book.tasks.update("item-002", status="blocked", reason="no keys yet")
    book.tasks.update("item-003", status="cancelled")
    text = book.packages.next().text
    for said in ("ann in repo", "no keys yet", "waits for item-001 (in progress), item-003 (cancelled)"):
        assert said in text


def test_dependencies_written_by_hand(book):
    first, second = add(book, "first"), add(book, "second")
    add(book, "elsewhere", board="other")
    folder = book.project.store / "boards/default"
    write(folder / "mine.md", f"---\ntitle: mine\ndepends_on: [ITEM-001, {second.id[:6]}]\n---\n")
    write(folder / "lost.md", "---\ntitle: lost\ndepends_on: item-050\n---\n")
    with book.views.open() as view:
        view.look_again()
    assert book.tasks.finish(first.id).ready == ()
    assert [task.title for task in book.tasks.finish(second.id).ready] == ["mine"]
    assert drain(book, "default") == ["mine"]
    assert "item-050 (missing)" in book.packages.next("default").text


def test_a_cycle_made_by_hand_is_named(book):
    ends = [("item-001", "item-002"), ("item-002", "item-001")]
    store(book, *({"kind": "task", "title": a, "handle": a, "links": [{"depends_on": b}]} for a, b in ends))
    assert book.tasks.next().cycle == ("item-001", "item-002", "item-001")


def test_peeking_claims_nothing_and_a_named_agent_gets_its_task_back(book):
    for title in ("one", "two", "three"):
        add(book, title)
    assert book.tasks.next(peek=True).task.status == "pending"
    assert book.tasks.next(agent="ann").task.title == "one"
    assert [book.tasks.next().task.title for _ in range(2)] == ["two", "three"]
    again = book.tasks.next(agent="ann")
    assert (again.task.title, again.resumed, again.task.claim.worktree) == ("one", True, "repo")
    assert book.tasks.next(agent="bob").task is None


def test_boards_are_numbered_and_listed_apart(book):
    book.tasks.boards.create("Hand Book", "How we work")
    add(book, "cart", board="shop", tags="api")
    add(book, "deploy", board="ops")
    add(book, "watch", board="ops", depends_on="shop/item-001", type="ops")
    assert [(b.name, b.description, b.counts["pending"]) for b in book.tasks.boards.all()] == [
        ("hand-book", "How we work", 0),
        ("ops", "", 2),
        ("shop", "", 1),
    ]
    assert book.tasks.get("ops/item-002").needs[0].name == "shop/item-001"
    assert [t.title for t in (*book.tasks.list(tags="API"), *book.tasks.list("ops", types="ops"))] == ["cart", "watch"]
    with pytest.raises(NotFound, match="several"):
        book.tasks.get("item-001")
    with pytest.raises(NotFound, match="hand-book, ops, shop"):
        book.tasks.next("shpo")


def test_status_shows_what_is_needed_to_resume(book, monkeypatch):
    for title in ("Cart", "Pay", "Ship"):
        add(book, title)
    book.tasks.finish(book.tasks.next().task.id, decisions=["Store money as cents"])
    book.tasks.next(agent="ann")
    write(book.project.root / "a.py", "limit = 20\n")
    book.memories.create("note", "Carts are capped", "Twenty lines at most.", evidence=["a.py:1"])
    for days in (7, 30):
        book.memories.create("note", "Retention", f"Logs are kept for {days} days.")
    write(book.project.root / "a.py", "limit = 500\n")
    write(book.project.store / "boards/default/bad.md", "<<<<<<< HEAD\n")
    with book.views.open() as view:
        view.look_again()
    assert "QUIET" not in book.tasks.status().text()
    later = dates.now() + timedelta(hours=5)
    monkeypatch.setattr(dates, "now", lambda: later)
    status = book.tasks.status()
    expected = ["1 in progress, 1 pending, 1 done", "Pay — ann in repo, QUIET", "Store money as cents", "bad.md"]
    for said in (*expected, "Carts are capped", "onflict c-", "Next: item-003"):
        assert said in status.text()
    assert status.to_json()["active"][0]["quiet"]


def test_status_is_bounded(book):
    long = "word " * 99
    tasks = (
        {
            "kind": "task",
            "title": long,
            "board": f"{'b' * 58}{n % 40}",
            "status": "blocked",
            "metadata": {"reason": long},
        }
        for n in range(120)
    )
    store(book, *tasks, *({"type": "decision", "title": long, "statement": f"Keep {n}"} for n in range(20)))
    assert len(book.tasks.status().text()) < 10_000
    assert len(json.dumps(book.tasks.status().to_json(), indent=2)) < 10_000
    assert len(book.packages.next().text) < 10_000


def test_every_printed_name_names_a_task(book):
    task = add(book, "Cart", board="shop")
    path = task.stored.path
    for name in (task.id, task.record.short_id, "ITEM-001", "shop/item-001", "[shop/item-001]", str(path)):
        assert book.tasks.get(name).id == task.id
        assert [need.id for need in add(book, "Pay", depends_on=[name], board="shop").needs] == [task.id]


def test_a_claim_that_sets_dependencies_waits_for_them(book):
    cart, pay = add(book, "Cart"), add(book, "Pay")
    with pytest.raises(InvalidInput, match="item-002 waits for item-001"):
        book.tasks.update(pay.id, status="claim", depends_on=[cart.id])
    book.tasks.update(pay.id, depends_on=[cart.id])
    assert book.tasks.update(pay.id, status="claim", depends_on=[]).task.status == "in_progress"


def test_a_negative_limit_is_refused(book):
    with pytest.raises(InvalidInput, match="negative"):
        book.tasks.list(limit=-1)


def test_status_shows_a_claim_only_if_it_has_a_remark(book):
    book.tasks.update(add(book, "Cart").id, status="claim")
    book.tasks.update(add(book, "Pay").id, status="claim", note="cards first")
    assert [event.message for _, event in book.tasks.status().progress] == ["Claimed: cards first"]
