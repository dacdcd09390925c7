"""Stored text stays text, and the sign-in serves this page alone."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support import commit_all, write
from tests.web.test_inspector import show


@pytest.fixture
def neighbour():
    """Another server on this machine, which notes what it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.headers)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def test_stored_html_runs_and_loads_nothing(book, repo, served, neighbour, page):
    html = f'<img src="{neighbour.url}" onerror="window.ran=1"><script>window.ran=1</script> ![a]({neighbour.url}) trap'
    write(
        repo / "page.md",
        f"# Trap\n\n{html} [a](javascript:ran=1) [b](/api/x) [c](data:text/html,x)\n\n```html\n{html}\n```\n",
    )
    write(repo / "code.js", f"{html}\nold\n")
    commit_all(repo)
    fields = {"tags": ["<img/src=x>"], "details": html, "evidence": ["code.js:1-2"]}
    memory, _ = (book.memories.create("note", html, f"{html} waits {n} seconds", **fields) for n in (5, 9))
    book.memories.update(memory.id, scope=html, reason=html)
    task = book.tasks.add(html, notes=html, criteria=[html]).task
    book.tasks.update(task.id, status="block", reason=html, agent="<img src=x>")
    book.search(html, log_as="mcp")
    write(repo / "code.js", f"{html}\nnew\n")

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.reload()
    for address, place in (
        ("search", ".line"),
        ("search?query=trap", ".hit"),
        (f"search?record={memory.id}", "aside .evidence"),
        (f"board?record={task.id}", "aside .packed"),
        ("board?as=graph", ".independent"),
        ("context?task=trap", ".preview"),
        ("review", ".case"),
        ("activity", ".change"),
        ("search?record=page.md", "aside .prose"),
        ("search?record=code.js", "aside .code"),
    ):
        show(page, served, address)
        expect(page.locator(place, has_text="<script>").first).to_be_visible()
        assert (
            page.locator(".panes :is(img, script, iframe, a:not([href^='#/'], .prose [href^='http://']))").count() == 0
        )
    assert page.evaluate("window.ran") is None and neighbour.seen == []
    assert all(
        url.startswith((f"{served.url}/#", f"{served.url}/api/", f"{served.url}/inspector/")) or url == f"{served.url}/"
        for url in requests
    )


def test_the_token_never_reaches_the_browser(served, page):
    assert page.url == f"{served.url}/"
    held = str(page.context.storage_state()) + page.content()
    assert "api-key" in held and served.token not in held
    second = page.context.new_page()
    second.goto(served.url)
    expect(second.locator("main")).to_contain_text("No records yet")


def test_a_page_on_another_port_cannot_use_the_sign_in(book, served, neighbour, page):
    other = page.context.new_page()
    other.goto(neighbour.url)
    attempts = """url => Promise.allSettled([
        fetch(`${url}/api/records`, {credentials: "include"}),
        fetch(`${url}/api/board/tasks?title=x`, {method: "POST", mode: "no-cors", credentials: "include"}),
    ]).then(([read]) => [read.status, localStorage.length, document.cookie])"""
    assert other.evaluate(attempts, served.url) == ["rejected", 0, ""]
    assert book.tasks.list() == []
    assert served.stranger.get("/api/records", headers={"Cookie": neighbour.seen[0]["Cookie"]}).status_code == 401


def test_without_a_link_the_page_says_how_to_get_one(served, tab):
    assert tab.goto(served.url).status == 401
    expect(tab.locator("body")).to_contain_text("lorebook ui")
