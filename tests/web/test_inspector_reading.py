"""Repeating queries, filtering, and reading sources in the inspector."""

import re

from playwright.sync_api import expect

from tests.conversations.clients import Claude
from tests.github.conftest import hub  # noqa: F401
from tests.support import commit_all, run, store, write
from tests.web.serving import serving
from tests.web.test_inspector import show


def test_a_repeated_query_gives_the_agents_own_hits(ids, book, repo, page, served):
    book.index()
    asked = {"query": "seat holds", "kinds": ["memory", "code"], "paths": ["boxoffice/inventory"], "limit": 2}
    with served.agent() as agent:
        answer = agent.call("search", **asked, off=["graph"])
    run(repo, "search", "from a shell")
    expect(page.locator(".asked .item")).to_have_text(["from a shell", "seat holds"])
    page.get_by_role("link", name="seat holds", exact=True).click()
    expect(page.locator(".hit")).to_have_count(2)
    shown = [link.get_attribute("data-record") for link in page.locator(".hit .title").all()]
    assert shown == [hit.id for hit in book.search(**asked, off="graph")]
    assert all(hit.title in answer for hit in book.search(**asked, off="graph"))
    expect(page.locator(".applied")).to_contain_text("paths: boxoffice/inventory")
    expect(page.get_by_role("checkbox", name="graph")).not_to_be_checked()
    assert "query=seat+holds" in page.locator(".hit .title").first.get_attribute("href")


def test_what_is_shown_is_what_applies(ids, book, repo, page, served):
    store(book, {"title": "An old outage", "event_at": "2020-03-04"})
    lines = page.locator(".results .item")
    page.fill("[name=query]", "#refunds")
    expect(lines).to_have_text(["Refunds close two days before the show"])
    show(page, served, "search?until=2021-01-01")
    expect(lines).to_have_text(["An old outage"])
    lines.click()
    expect(page.locator("aside .meta").first).to_contain_text("2020-03-04")
    page.get_by_role("button", name="Remove until").click()
    expect(lines.nth(5)).to_be_visible()
    show(page, served, "search?paths=docs")
    expect(lines.last).to_contain_text("On-sale day")
    expect(lines.filter(has_text="Kiosk")).to_have_count(0)
    show(page, served, f"search?record={ids['order']}")
    page.locator("a.hub", has_text="inventory").click()
    expect(lines).to_have_count(2)
    config = repo / ".lorebook/config.yaml"
    write(config, config.read_text() + "stages: {rescore: false}\n")
    expect(page.get_by_role("checkbox", name="rescore")).not_to_be_checked()


def test_a_hit_opens_at_its_passage_in_its_file(ids, repo, page, served):
    filler = "".join(f"Paragraph {n} is about the seating plan of hall {n}.\n\n" for n in range(120))
    passage = "Zeppelins are moored\non the *roof*, see [the map](https://example.org/map).\n\n"
    write(repo / "docs/halls.md", f"# Halls\n\n{filler}{passage}## Cellar\n\nIt floods.\n")
    commit_all(repo)
    show(page, served, "search?query=zeppelins+moored&kinds=document")
    page.get_by_role("link", name="Halls", exact=True).click()
    found = page.locator("aside .passage", has_text="Zeppelins")
    expect(found).to_have_text("Zeppelins are moored on the roof, see the map.")
    expect(found).to_be_in_viewport()
    expect(page.locator("aside .prose h1")).not_to_be_in_viewport()
    expect(found.get_by_role("link")).to_have_attribute("href", "https://example.org/map")
    expect(page.locator("aside .prose")).to_contain_text("It floods.")

    show(page, served, "search?query=hold_seats&kinds=code")
    page.locator(".hit .title", has_text="hold_seats").click()
    expect(page.locator("aside .passage .hljs-keyword").first).to_have_text("def")
    expect(page.locator("aside .code")).to_contain_text("HOLD_TIME = timedelta(minutes=10)")
    expect(page.locator(".about")).to_contain_text("Seats are locked in order")
    page.get_by_role("button", name="Remember about these lines").click()
    expect(page.locator(".editor .chip")).to_contain_text("holds.py:6-12")


def test_a_hit_opens_inside_its_pull_request(book, repo, hub, tab):  # noqa: F811
    number = hub.pull("Limit carts", "Receipts must stay **short**.")
    hub.comment(number, "The zanzibar gateway <b>times out</b>.")
    book.index(github=True)
    with serving(repo, user_store=True) as served:
        tab.goto(f"{served.link()}#/search?query=zanzibar&kinds=issue")
        tab.locator(".hit .title").first.click()
        expect(tab.locator(".thread .passage")).to_contain_text("gateway <b>times out</b>")
        expect(tab.locator(".thread strong")).to_have_text("short")
        expect(tab.locator("aside .flag")).to_have_text("untrusted")


def test_a_hit_opens_inside_its_conversation(book, repo, tab):
    talk = Claude(repo)
    for hall in range(30):
        talk.user(f"How many seats has hall {hall}?").agent(f"Hall {hall} has {hall}0 seats, counting the boxes.")
    talk.user("Why did the import fail?").agent("The quokkaville export has semicolons, so it read as one column.")
    book.index(conversations=True)
    with serving(repo, user_store=True) as served:
        tab.goto(f"{served.link()}#/search?query=quokkaville")
        tab.locator(".hit .title").first.click()
        expect(tab.locator(".thread .passage", has_text="semicolons")).to_be_in_viewport()
        expect(tab.locator(".thread")).to_contain_text("How many seats has hall 3?")


def test_review_lists_unreadable_records_and_context_says_what_decided(ids, repo, page, served):
    write(repo / ".lorebook/memories/broken.md", "---\ntitle: [\n---\n")
    show(page, served, "review")
    expect(page.locator(".review .error")).to_contain_text("broken.md")
    show(page, served, "context?task=open+the+waiting+room+queue+when+buyers+race+for+a+seat")
    expect(page.locator(".chosen", has_text="Waiting room")).to_contain_text("docs/on-sale.md")
    expect(page.locator(".chosen", has_text="Seats are locked")).to_contain_text(
        re.compile("needs \\d+%|near the best")
    )
