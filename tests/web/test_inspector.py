"""The inspector in Chromium."""

import re
from pathlib import Path

from playwright.sync_api import expect

import lorebook
from lorebook.retrieval.ranker import shipped_weights
from tests.support import git, store
from tests.web.serving import serving


def show(page, served, address):
    """Not `goto`, which in Firefox waits for a load that a new fragment never brings."""
    page.evaluate("url => void location.assign(url)", f"{served.url}/#/{address}")


def case(page, text):
    return page.locator(".case", has_text=text)


def test_search_follows_typing_filters_and_explains(ids, book, page):
    page.select_option("[name=kinds]", "memory")
    page.locator("[name=query]").press_sequentially("two buyers race for a seat")
    first = page.locator(".hit").first
    expect(first).to_contain_text("Seats are locked in order")
    expect(first.locator("mark").first).to_have_text("Two")
    page.wait_for_selector("[aria-busy]", state="detached")
    first.locator(".score").click()
    expect(first.locator(".pair", has_text="buyers ~ buyers")).to_be_visible()
    *parts, total = (float(text.replace("−", "-")) for text in first.locator("td.mono").all_inner_texts())
    assert abs(sum(parts) - total) < 0.01 and first.locator(".bar i").count() == len(parts)
    assert book.queries.recent() == []

    page.fill("[name=query]", "waiting room")
    page.select_option("[name=kinds]", "document")
    expect(page.locator(".hit .type")).to_have_text(["document"])
    page.reload()
    page.click(".hit .title")
    expect(page.locator("aside")).to_contain_text("Open the queue an hour before")


def test_a_task_hit_shows_its_status_and_a_commit_its_hash(ids, book, page):
    book.index(git_log=True)
    page.fill("[name=query]", "timer on kiosks")
    expect(page.locator(".hit", has_text="Show the timer on kiosks").locator(".type")).to_have_text(["task", "blocked"])
    page.fill("[name=query]", "work")
    page.select_option("[name=kinds]", "commit")
    commit = git(book.project.root, "rev-parse", "HEAD")
    expect(page.locator(".hit .meta")).to_have_text([re.compile(commit[:10])])
    page.click(".hit .title")
    expect(page.locator("aside")).to_contain_text(commit)


def test_the_score_bar_names_each_part_that_a_score_can_have():
    package = Path(lorebook.__file__).parent
    produced = {name.partition(".")[0] for table in shipped_weights().values() for name in table}
    script = (package / "server/inspector/parts/score.js").read_text("utf-8")
    assert set(re.findall(r'^  (\w+): \["', script, re.MULTILINE)) == produced | {"newer"}  # That one has no weight.


def test_switching_stages_off_changes_the_ranking(ids, page):
    page.select_option("[name=kinds]", "memory")
    page.fill("[name=query]", "getting my money back")
    expect(page.locator(".hit").first).to_contain_text("Refunds close")
    for stage in ("vector", "rescore"):
        page.get_by_role("checkbox", name=stage).uncheck()
    expect(page.locator(".hit", has_text="Refunds close")).to_have_count(0)
    assert "off=vector%2Crescore" in page.url


def test_times_are_on_the_readers_clock(browser, served):
    served.call("GET", "/search", query="new year", now="2026-12-31T20:30:00Z")
    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        (page := context.new_page()).goto(served.link())
        expect(page.locator("time")).to_have_text("2027-01-01 05:30")


def test_days_are_the_readers_and_a_date_alone_stays(browser, book, served):
    for when in ("2026-05-10", "2026-05-10T17:00-07:00", "2026-05-10T22:00-07:00"):
        book.memories.create("note", "Outage", f"The gateway was down ({len(book.memories.list())}).", event_at=when)
    with browser.new_context(timezone_id="America/Los_Angeles") as context:
        (page := context.new_page()).goto(served.link())
        page.fill("[name=query]", "gateway outage")
        expect(page.locator(".hit .meta")).to_contain_text(["2026-05-10"] * 3)


def test_a_record_shows_its_code_history_and_neighbours(ids, book, page, served):
    book.index()
    show(page, served, f"search?record={ids['locks']}")
    record = page.locator("aside")
    expect(record.locator(".evidence")).to_contain_text("lock_seats(sorted(seats), skip_locked=True)")
    expect(record.locator(".history")).to_contain_text("Came up again in the on-sale review")
    expect(record.locator(".hub")).to_have_text(["related", "inventory2", "holds.py3"])
    expect(record.locator("path[d]")).to_have_count(7)
    record.locator(".leaf", has_text="Deadlocks").click()
    expect(record.locator("h2")).to_have_text("Deadlocks come from lock order")
    page.go_back()
    expect(record.locator("h2")).to_contain_text("Seats are locked")
    show(page, served, f"search?record={served.call('GET', '/records', kind='conflict')[0]['id']}")
    expect(record).to_contain_text("is a conflict; Review")


def test_the_board_in_columns_and_as_a_graph(ids, book, page, served):
    show(page, served, "board")
    columns = page.locator(".column h3")
    expect(columns).to_have_text(["waiting 3", "ready 1", "in progress 1", "review 0", "done 1", "blocked 1"])
    page.click(".card:has-text('Warn buyers')")
    expect(page.locator("aside .packed")).to_contain_text("A basket has one expiry")
    assert book.tasks.get(ids["timer"]).status == "pending"

    book.tasks.add("Its second dependency follows from its first", depends_on=[ids["button"], ids["timer"]])
    book.tasks.add("Stands alone", priority="low")
    book.tasks.next()
    expect(columns.nth(2)).to_have_text("in progress 2")
    page.get_by_text("Dependencies", exact=True).click()
    expect(page.locator(".dependencies path[d]")).to_have_count(9)
    expect(page.locator(".independent .title")).to_have_text(["Stands alone"])
    timer, button = (page.locator(f".card[data-record='{ids[name]}']").bounding_box() for name in ("timer", "button"))
    assert timer["x"] + timer["width"] < button["x"]


def test_the_slider_sets_the_budget_of_the_context(ids, book, page, served):
    show(page, served, "context?task=seat+holds+and+the+basket+timer")
    expect(page.locator(".packed")).to_contain_text("skips the locked row")
    page.get_by_role("slider").press("Home")
    expect(page.locator(".preview h3").first).to_contain_text("of 100 tokens")
    expected = book.context("seat holds and the basket timer", budget=100).text
    assert page.locator(".packed").text_content().strip() == expected.strip()


def test_a_conflict_is_settled_in_a_click_and_undone_in_another(ids, book, page, served):
    show(page, served, "review")
    expect(case(page, "Kiosk").locator("mark")).to_have_text(["45", "90"])
    case(page, "Kiosk").locator(".side", has_text="90 seconds").get_by_role("button").click()
    expect(page.locator("#to-review")).to_have_text("2")
    assert [book.memories.get(ids[name]).status for name in ("old", "new")] == ["superseded", "active"]
    page.get_by_role("button", name="Undo").click()
    case(page, "Kiosk").get_by_role("button", name="Keep both").click()
    expect(case(page, "Kiosk")).to_have_count(0)
    assert book.memories.get(ids["old"]).status == "active" and book.conflicts.count() == 0


def test_a_stale_memory_shows_what_changed_and_is_settled(ids, book, repo, page, served):
    (repo / "boxoffice/inventory/holds.py").unlink()
    show(page, served, "review")
    refunds = case(page, "Refunds close")
    expect(refunds.locator("del")).to_contain_text("hours=48")
    expect(refunds.locator("ins")).to_contain_text("hours=24")
    refunds.get_by_role("button", name="No longer true").click()
    expect(refunds).to_have_count(0)
    assert book.memories.get(ids["refunds"]).status == "invalidated"
    page.get_by_role("button", name="Undo").click()
    for stale in (refunds, case(page, "The file is gone")):
        stale.get_by_role("button", name="Still true").click()
        expect(stale).to_have_count(0)
    assert [book.memories.get(ids[name]).status for name in ("refunds", "locks")] == ["active", "active"]


def test_a_read_only_page_offers_no_way_to_change_anything(ids, repo, tab):
    with serving(repo, read_only=True) as served:
        tab.goto(f"{served.link()}#/review")
        for address, shown in (
            ("review", ".case"),
            ("activity", ".change"),
            (f"board?record={ids['extend']}&form=edit", "aside .packed"),
            ("board?record=boxoffice/inventory/holds.py", "aside .code"),
        ):
            show(tab, served, address)
            tab.wait_for_selector(shown)
            expect(tab.locator(".panes :is(button:not(.close), textarea, aside select)")).to_have_count(0)
    expect(tab.get_by_role("alert").first).to_contain_text("The server has stopped")


def test_by_keyboard_alone(ids, page):
    press, focused = page.keyboard.press, page.locator(":focus")
    page.keyboard.type("two buyers race for a seat")
    press("Enter")  # Before the results have arrived.
    expect(focused).to_contain_text("Seats are locked")
    press("e")
    expect(page.locator(".explanation").first).to_be_visible()
    press("Enter")
    expect(page.locator("aside:focus h2")).to_contain_text("Seats are locked")
    press("Escape")
    expect(page.locator(".title:focus")).to_contain_text("Seats are locked")
    press("2")
    page.wait_for_selector(".card")
    press("j")
    expect(focused).to_contain_text("Offer more time")
    press("4")
    page.wait_for_selector(".case")
    for key, following in (("j", "Kiosk"), ("r", "Refunds close"), ("y", "Deadlocks")):
        press(key)
        expect(page.locator(".item:focus")).to_contain_text(following)
    press("b")
    expect(case(page, "Seats are locked")).to_have_count(0)
    expect(page.locator("#toast")).to_contain_text("Kept both")
    press("u")
    expect(case(page, "Seats are locked")).to_be_visible()
    press("/")
    expect(page.locator("input:focus")).to_have_value("two buyers race for a seat")


def test_every_view_fits_a_narrow_window(ids, book, page, served):
    (long,) = store(book, {"title": "seat " + "x" * 300, "statement": "y" * 500, "tags": ["inventory", "z" * 90]})
    page.set_viewport_size({"width": 340, "height": 700})
    for address, shown in (
        ("search", ".line"),
        ("search?query=seat&paths=.", ".reading"),
        ("search?query=seat", ".hit"),
        (f"search?record={long.record.id}", "aside .hub"),
        ("board", ".column"),
        ("board?as=graph", ".dependencies"),
        ("context?task=seat", ".preview"),
        ("review", ".case"),
        ("activity", ".change"),
        (f"search?record={ids['locks']}&form=edit", ".editor"),
        ("search?record=boxoffice/inventory/holds.py", ".about"),
    ):
        show(page, served, address)
        page.wait_for_selector(shown)
        too_wide = "panes => panes.filter(pane => pane.scrollWidth > pane.clientWidth).map(pane => pane.tagName)"
        assert page.locator("html, .top, main, aside").evaluate_all(too_wide) == [], address


def test_light_and_dark_follow_the_system_until_switched(page):
    body, light, dark = page.locator("body"), "rgb(251, 251, 250)", "rgb(22, 24, 28)"
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.click("#theme")
    page.reload()
    expect(body).to_have_css("background-color", light)


def test_highlights_count_characters_as_the_server_does(book, page):
    store(book, {"title": "Launch", "statement": "🚀🚀 ships the parcel"})
    page.fill("[name=query]", "parcel")
    expect(page.locator(".hit mark")).to_have_text("parcel")


def test_an_empty_project_and_a_wrong_address_say_what_to_do(page, served):
    for address, message in (
        ("search", "No records yet"),
        ("board", "No tasks yet"),
        ("review", "Nothing to review"),
        ("search?query=x&since=2026-01-01&kinds=wrong", "is not one of"),
        ("search?record=nothing", "no record has the id"),
        ("constructor", "no such view"),
    ):
        show(page, served, address)
        expect(page.locator(".panes")).to_contain_text(message)
