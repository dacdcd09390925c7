"""A project to look at: some memories and their code, a board, a conflict and a stale memory."""

from tests.support import commit_all, write

HOLDS = """\
from datetime import timedelta

HOLD_TIME = timedelta(minutes=10)


def hold_seats(basket, seats, now):
    \"\"\"Hold all of the seats, or none.\"\"\"
    with transaction():
        rows = lock_seats(sorted(seats), skip_locked=True)
        if len(rows) < len(seats):
            raise SeatsTaken(seats)
        return Hold(basket, rows, expires=now + HOLD_TIME)
"""
REFUNDS = """\
def refundable(order, now):
    if order.performance.cancelled:
        return True
    return order.performance.starts - now > timedelta(hours=48)
"""


def add_cases(book):
    """Returns the ids of what tests look for."""
    root, create = book.project.root, book.memories.create
    write(root / "boxoffice/inventory/holds.py", HOLDS)
    write(root / "boxoffice/orders/refunds.py", REFUNDS)
    write(
        root / "docs/on-sale.md",
        "# On-sale day\n\n## Waiting room\n\nOpen the queue an hour before tickets go on sale.\n",
    )
    commit_all(root)
    order = create(
        "note", "Deadlocks come from lock order", "Two baskets took the same rows in turn.", tags="inventory"
    )
    locks = create(
        "decision",
        "Seats are locked in order, and a taken seat fails the hold at once",
        "Two buyers who race for one seat must not wait for each other. The second skips the locked row and is "
        "offered other seats.",
        tags="inventory, concurrency",
        evidence=["boxoffice/inventory/holds.py:8-12"],
        links=[order.id],
    )
    book.memories.update(locks.id, importance=0.8, reason="Came up again in the on-sale review")
    refunds = create(
        "note",
        "Refunds close two days before the show",
        "A buyer can cancel until 48 hours before the performance starts.",
        tags="refunds",
        evidence=["boxoffice/orders/refunds.py:1-4"],
    )
    write(root / "boxoffice/orders/refunds.py", REFUNDS.replace("48", "24"))
    old, new = (
        create(
            "note", "Kiosk idle timeout", f"A kiosk returns to its start screen after {n} seconds idle.", tags="kiosk"
        )
        for n in (45, 90)
    )
    return {"locks": locks.id, "order": order.id, "refunds": refunds.id, "old": old.id, "new": new.id}


def add_board(book):
    def add(title, *needs, **fields):
        return book.tasks.add(title, depends_on=needs, **fields).task.id

    expiry = add("Store each hold's expiry on the basket")
    extend = add("Add an endpoint that extends a hold once", expiry, priority="high")
    timer = add(
        "Warn buyers before the basket timer runs out",
        expiry,
        criteria=["The warning shows two minutes before expiry", "Screen readers announce it"],
        files="boxoffice/inventory/holds.py",
        tags="checkout",
    )
    button = add("Offer more time from the warning", extend, timer)
    kiosk = add("Show the timer on kiosks", expiry)
    add("Load-test extensions during an on-sale", button)
    add("Document the hold rules for venues", button, kiosk, type="docs")
    book.tasks.finish(expiry, decisions=["A basket has one expiry, shared by all of its holds"])
    book.tasks.update(extend, status="claim", agent="backend")
    book.tasks.update(kiosk, status="block", reason="Needs the new kiosk firmware")
    return {"timer": timer, "extend": extend, "button": button}
