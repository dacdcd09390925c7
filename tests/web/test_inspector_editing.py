"""Correcting memories and tasks in the inspector, while agents write too."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.support import store, write
from tests.web.sample import HOLDS, REFUNDS
from tests.web.test_inspector import case, show

PHONE, DESK = {"width": 375, "height": 700}, {"width": 1280, "height": 800}


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def save(page):
    press(page, "Save")
    expect(page.locator(".editor")).to_have_count(0)


def column(page, name):
    return page.get_by_role("region", name=name, exact=True)


@pytest.mark.parametrize("window", [DESK, PHONE], ids=["desk", "phone"])
def test_a_memory_from_creation_to_retirement_and_back(ids, book, page, window):
    page.set_viewport_size(window)
    panel = page.locator("aside")
    press(page, "New memory")
    panel.get_by_label("type", exact=True).select_option("invariant")
    panel.get_by_label("statement").fill("A hold lasts **ten** minutes.")
    panel.get_by_label("verification method").fill("A unit test")
    panel.get_by_label("tags").fill("holds, timing")
    panel.get_by_label("A file").fill("boxoffice/inventory/holds.py")
    press(panel, "Show the code")
    panel.locator(".gutter").nth(0).click()
    panel.locator(".gutter").nth(2).click(modifiers=["Shift"])
    press(panel, "Cite these lines")
    save(page)
    expect(panel.locator(".prose strong")).to_have_text("ten")
    (made,) = (memory.record for memory in book.memories.list(types="invariant"))
    assert (made.metadata, made.tags) == ({"verificationMethod": "A unit test"}, ("holds", "timing"))
    assert [(item.start, item.end) for item in made.evidence] == [(1, 3)]

    expect(page.locator("#toast")).to_contain_text("Stored.")
    press(panel, "Edit")
    expect(page.locator("#toast")).to_be_visible(visible=window == DESK)
    panel.get_by_label("title").fill("Hold time")
    panel.get_by_label("tags").fill("")
    save(page)
    expect(panel.locator("h2")).to_have_text("Hold time")
    assert (book.record(made.id).record.tags, book.record(made.id).record.evidence) == ((), made.evidence)

    press(panel, "Expire now")
    expect(panel.locator(".flag")).to_have_text("expired")
    press(panel, "Restore")
    press(panel, "Retire")
    panel.get_by_label("reason").fill("It was never so")
    save(page)
    expect(panel.locator(".flag")).to_have_text("invalidated")
    press(panel, "Restore")
    press(panel, "Supersede")
    panel.get_by_label("type", exact=True).select_option("note")
    panel.get_by_label("statement").fill("A hold lasts a quarter of an hour.")
    save(page)
    expect(panel.locator("h2")).to_contain_text("a quarter of an hour")
    assert book.memories.get(made.id).status == "superseded"


def test_a_form_shows_what_changed_meanwhile_and_keeps_what_was_typed(ids, book, page, served):
    show(page, served, f"search?record={ids['refunds']}&form=edit")
    page.get_by_label("statement").fill("My correction.")
    press(page, "Remove boxoffice/orders/refunds.py:1-4")
    page.get_by_label("Close the record").click()
    page.go_back()
    expect(page.get_by_label("statement")).to_have_value("My correction.")
    book.update(ids["refunds"], statement="Their correction.", title="Their title")
    press(page, "Save")
    expect(page.locator(".changed")).to_contain_text("Nothing was saved")
    expect(page.locator(".changed")).to_contain_text("Their correction.")
    expect(page.get_by_label("statement")).to_have_value("My correction.")
    assert book.record(ids["refunds"]).record.statement == "Their correction."
    save(page)
    saved = book.record(ids["refunds"]).record
    assert (saved.title, saved.statement, saved.evidence) == ("Their title", "My correction.", ())


@pytest.mark.parametrize("chosen_in", ["a new memory", "an edit", "an open file"])
def test_lines_are_not_cited_once_their_file_has_changed(ids, book, repo, page, served, chosen_in):
    path = "boxoffice/inventory/holds.py"
    if chosen_in == "an open file":
        show(page, served, f"search?record={path}:6-12")
        press(page, "Remember about these lines")
    else:
        show(page, served, f"search?record={ids['order']}&form={'edit' if chosen_in == 'an edit' else 'memory'}")
        page.get_by_label("A file").fill(f"{path}:6-12")
        press(page, "Show the code")
        press(page, "Cite these lines")
    page.get_by_label("statement").fill("All seats or none.")
    write(repo / path, HOLDS.replace("skip_locked=True", "nowait=True"))
    with page.expect_response(lambda response: response.status == 409):
        press(page, "Save")
    expect(page.locator(".changed .code")).to_contain_text("nowait=True")
    expect(page.get_by_label("statement")).to_have_value("All seats or none.")
    assert all(memory.record.statement != "All seats or none." for memory in book.memories.list())
    press(page, "Cite these lines")
    save(page)
    (saved,) = (memory for memory in book.memories.list() if memory.record.statement == "All seats or none.")
    (cited,) = saved.record.evidence
    assert (cited.start, cited.end, saved.status) == (6, 12, "active") and "fileRevision" not in cited.extra


def test_a_verdict_never_applies_to_unseen_content(ids, book, repo, page, served):
    show(page, served, "review")
    refunds, kiosk = case(page, "Refunds close"), case(page, "Kiosk")
    expect(refunds.locator("ins")).to_contain_text("hours=24")
    for hours, label in ((12, "Still true"), (6, "No longer true")):
        write(repo / "boxoffice/orders/refunds.py", REFUNDS.replace("48", str(hours)))
        with page.expect_response(lambda response: response.status == 409):
            press(refunds, label)
        expect(refunds.locator(".changed")).to_contain_text("Nothing was done")
        expect(refunds.locator("ins")).to_contain_text(f"hours={hours}")
        assert book.memories.get(ids["refunds"]).status == "potentially_stale"
    book.update(ids["old"], statement="A kiosk returns to its start screen after 30 seconds idle.")
    keep = kiosk.get_by_role("button", name="Keep this one").first
    keep.click()
    expect(kiosk.locator(".changed")).to_contain_text("Nothing was done")
    expect(kiosk.locator("mark")).to_have_text(["30", "90"])
    assert book.memories.get(ids["new"]).status == "active"
    keep.click()
    expect(kiosk).to_have_count(0)
    assert book.memories.get(ids["new"]).status == "superseded"


def test_a_task_is_added_edited_moved_by_key_and_released(ids, book, page, served):
    show(page, served, "board")
    press(page, "New task")
    page.get_by_label("title").fill("Print wristbands")
    page.get_by_label("criteria").fill("They scan, even when wet\nThey fit children")
    page.get_by_label("Add a dependency").select_option(ids["timer"])
    save(page)
    card = page.locator(".card", has_text="Print wristbands")
    expect(card).to_contain_text("after item-003")
    key = card.get_attribute("data-record")
    assert book.record(key).record.criteria == ("They scan, even when wet", "They fit children")
    press(page, "Edit")
    page.get_by_role("button", name="Remove item-003").click()
    page.get_by_label("notes").fill("Use the old printer.")
    save(page)
    expect(column(page, "ready")).to_contain_text("Print wristbands")
    card.focus()
    page.keyboard.press("+")
    expect(card.locator(".flag")).to_have_text("high")
    page.keyboard.press("Shift+ArrowRight")
    expect(column(page, "in progress").locator(":focus")).to_contain_text("Print wristbands")
    expect(page.locator("aside .packed")).to_contain_text("in progress, claimed")
    press(page, "Release the claim")
    expect(column(page, "ready")).to_contain_text("Print wristbands")
    task = book.tasks.get(key)
    assert (task.claim, task.record.priority, task.record.statement) == (None, "high", "Use the old printer.")


@pytest.mark.skipif(os.environ.get("TEST_BROWSER") == "firefox", reason="a simulated mouse drops nothing there")
def test_a_task_is_moved_by_drag(ids, book, page, served):
    show(page, served, "board")
    card = page.locator(".card", has_text="Warn buyers")
    card.drag_to(column(page, "review"))
    expect(column(page, "review")).to_contain_text("Warn buyers")
    card.drag_to(column(page, "blocked"))
    page.get_by_label("reason").fill("No design yet")
    save(page)
    expect(column(page, "blocked")).to_contain_text("No design yet")
    assert book.tasks.get(ids["timer"]).status == "blocked"


def test_a_refusal_stays_in_its_view_and_activity_words_a_confirmation(ids, book, page, served):
    book.update(ids["refunds"], confirm=True)
    show(page, served, "board")
    page.locator(".card", has_text="Offer more time").press("Shift+ArrowRight")
    expect(page.locator("#toast")).to_contain_text("waits for")
    page.keyboard.press("5")
    expect(page.locator("#toast")).to_be_empty()
    expect(page.get_by_text("verified at:")).to_have_text(re.compile(r": \d{4}-\d\d-\d\d \d\d:\d\d$"))


def test_the_board_names_holders_and_waits_that_will_not_end(ids, book, page, served):
    other = book.tasks.add("Order kiosks", board="venue").task
    book.tasks.add("Install kiosks", depends_on=[other.id])
    book.tasks.update(ids["timer"], status="cancel")
    show(page, served, "board?board=default")
    expect(page.locator(".card", has_text="Add an endpoint")).to_contain_text("backend, just now")
    expect(page.locator(".trouble")).to_have_text("after item-003, which is cancelled")
    show(page, served, "board?board=default&as=graph")
    expect(page.locator(".dependencies .card", has_text="Install kiosks")).to_contain_text("after venue/item-001")


def test_board_and_review_follow_an_agent_and_keep_their_place(ids, book, page, served):
    store(book, *({"kind": "task", "title": f"Chore {n}", "handle": f"item-{n}"} for n in range(100, 130)))
    show(page, served, f"board?record={ids['timer']}")
    page.wait_for_selector("aside .packed")
    page.locator(".card", has_text="Chore 125").focus()
    scrolled = page.locator("main").evaluate("main => main.scrollTop")
    with served.agent() as agent:
        agent.call("update", id=ids["timer"], status="claim", agent="frontend", title="Warn them early")
        agent.call("add_task", title="Order kiosks", board="venue", priority="low")
        expect(column(page, "in progress")).to_contain_text("frontend")
        expect(page.locator("aside h2")).to_have_text("Warn them early")
        expect(page.locator("[name=board] option")).to_have_text(["All boards", "default", "venue"])
        expect(page.locator(".card:focus")).to_contain_text("Chore 125")
        expect(page.locator(".card:focus")).to_be_in_viewport()
        assert scrolled > 500 and abs(page.locator("main").evaluate("main => main.scrollTop") - scrolled) < 100

        show(page, served, "review")
        case(page, "Refunds close").locator(".item").focus()
        for days in (3, 7):
            agent.call("remember", type="note", title="Payout delay", statement=f"Venues are paid after {days} days.")
        expect(case(page, "3 days or 7 days")).to_be_visible()
        expect(page.locator(".case").nth(1)).to_contain_text("Refunds close")
        expect(page.locator("#to-review")).to_have_text(str(sum(book.review.queue().counts.values())))
        expect(page.locator(".item:focus")).to_contain_text("Refunds close")
        agent.call("update", id=ids["refunds"], confirm=True)
        expect(case(page, "Refunds close")).to_have_count(0)
        expect(page.locator(".case :focus")).to_have_count(0)


def test_activity_says_who_changed_what_and_undoes_each(ids, book, page, served):
    show(page, served, "activity")
    with served.agent() as agent:
        agent.call("update", id=ids["order"], statement="Deadlocks are random.")
        agent.call("review", id=ids["new"], verdict="replaces", other=[ids["old"]])
        agent.call("update", id=ids["timer"], status="claim", agent="frontend")
    expect(page.locator(".change").first).to_contain_text("claim by frontend")
    page.reload()
    for text in ("update by an agent", "resolve by an agent", "claim by frontend"):
        row = page.locator(".change", has_text=text).first
        press(row, "Undo")
        expect(row.get_by_role("button")).to_have_count(0)
    assert book.record(ids["order"]).record.statement == "Two baskets took the same rows in turn."
    assert (book.memories.get(ids["old"]).status, book.tasks.get(ids["timer"]).status) == ("active", "pending")
