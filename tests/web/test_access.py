"""Who gets in: the token, Host and Origin, the sign-in of the page, and the size of a request."""

import asyncio
import os
import re
import time

import httpx2
import pytest
from starlette.responses import Response

from lorebook import Lorebook, limits
from lorebook.errors import InvalidFile
from lorebook.server.api import ROUTED
from lorebook.server.web.credentials import TICKET_SECONDS, Credentials, load_token, new_ticket, token_file
from lorebook.server.web.guard import Guard
from lorebook.server.web.page import page_routes
from tests.support import new_repository, run
from tests.web.serving import serving

ROUTES = [
    *(re.sub(r"\{.*?\}", "x", operation.route).split() for operation in ROUTED),
    *(("GET", route.path) for route in page_routes()),
    *((method, "/mcp") for method in ("GET", "POST", "DELETE", "OPTIONS")),
    *(("GET", path) for path in ("/nothing", "/health/", "/api", "/?ticket=", "/?ticket=1.é")),
]


def test_every_route_but_health_needs_the_token(served):
    wrong = ("", "Bearer", "Bearer wrong", f"Basic {served.token}", f"Bearer {served.token[:-1]}", "Bearer é".encode())
    for method, path in ROUTES:
        for header in wrong:
            response = served.stranger.request(method, path, headers={"Authorization": header})
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer"), (method, path)
    assert served.stranger.get("/api/records", params={"token": served.token}).status_code == 401
    assert served.stranger.get("/health").json() == {"status": "ok"}
    assert served.http.get("/api/records").json() == []


def test_the_token_is_private_stable_and_the_projects_own(book, repo, tmp_path):
    token = run(repo, "serve", "--print-token").stdout.strip()
    assert token == load_token(book.project) == token_file(book.project).read_text().strip()
    assert os.name != "posix" or token_file(book.project).stat().st_mode & 0o777 == 0o600
    assert not token_file(book.project).is_relative_to(repo)
    with Lorebook(new_repository(tmp_path / "other")) as other:
        assert load_token(other.project) != token


@pytest.mark.parametrize("text", ["", "\n", "short", "two words " * 8])
def test_a_damaged_token_never_opens_the_server(book, text):
    load_token(book.project)
    token_file(book.project).write_text(text)
    with pytest.raises(InvalidFile, match="remove the file"):
        load_token(book.project)


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_a_token_that_others_can_read_is_refused(book):
    load_token(book.project)
    token_file(book.project).chmod(0o644)
    with pytest.raises(InvalidFile, match="other users can read"):
        load_token(book.project)


def test_host_and_origin_are_checked_even_with_the_token(repo):
    with serving(repo, names=["Lore.test"]) as served:
        port = served.address.port
        for method, path in (("GET", "/health"), ("GET", "/"), ("GET", "/api/records"), ("POST", "/mcp")):
            for host in ("other.test", f"localhost.other.test:{port}", "127.0.0.1.other.test", "192.0.2.1", "[", ""):
                assert served.http.request(method, path, headers={"Host": host}).status_code == 403
            for origin in ("null", "http://other.test", f"http://127.0.0.1:{port + 1}", "http://127.0.0.1", ""):
                response = served.http.request(method, path, headers={"Origin": origin})
                assert response.status_code == 403
                assert "access-control-allow-origin" not in response.headers
        for host in (f"localhost:{port}", "LOCALHOST:1", f"[::1]:{port}", "lore.test"):
            assert served.http.get("/api/records", headers={"Host": host, "Origin": f"http://{host}"}).is_success


def test_a_server_on_every_address_answers_to_addresses_and_to_no_unknown_name():
    transport = httpx2.ASGITransport(Guard(Response("ok"), Credentials("t" * 40, 1), ["0.0.0.0"]))

    async def status(host):
        return (await httpx2.AsyncClient(transport=transport).get(f"http://{host}/health")).status_code

    assert [asyncio.run(status(host)) for host in ("192.0.2.1:5673", "other.test")] == [200, 403]


def test_a_link_signs_in_once_and_gives_away_no_token(served):
    link = served.link()
    page = served.stranger.get(link)
    key = re.search(r'name="api-key" content="(.+?)"', page.text)[1]
    assert served.token not in link + page.text + str(page.headers)
    assert {"HttpOnly", "SameSite=strict"} <= set(page.headers["set-cookie"].split("; "))
    assert "script-src 'self';" in page.headers["content-security-policy"]

    # Other ports of this host are sent the cookie, so it must open nothing but the page's files.
    assert served.stranger.get("/inspector/main.js").headers["content-type"].startswith("text/javascript")
    assert key not in served.stranger.get("/").text + served.stranger.get(link).text
    cookie = {"Authorization": f"Bearer {page.cookies[f'lorebook-{served.address.port}']}"}
    assert served.stranger.get("/api/records", headers=cookie).status_code == 401

    served.stranger.cookies.clear()
    assert served.stranger.get(link).status_code == 401
    assert served.stranger.get("/api/records", headers={"Authorization": f"Bearer {key}"}).status_code == 200
    assert served.stranger.post("/mcp", headers={"Authorization": f"Bearer {key}"}).status_code == 401


def test_a_ticket_is_for_one_server_and_a_short_time(monkeypatch):
    clock = [10**18]
    monkeypatch.setattr(time, "time_ns", lambda: clock.__setitem__(0, clock[0] + 1) or clock[0])
    before_start, server = new_ticket("token", 1), Credentials("token", 1)
    assert not any(map(server.redeem, (before_start, new_ticket("token", 2), new_ticket("other", 1), "", ".")))
    prompt, late = new_ticket("token", 1), new_ticket("token", 1)
    assert server.redeem(prompt)
    clock[0] += TICKET_SECONDS * 10**9
    assert not server.redeem(late)


@pytest.mark.parametrize("path", ["/api/records", "/mcp"])
def test_a_large_request_is_refused_whether_or_not_it_says_its_size(served, path):
    body, headers = b" " * (limits.REQUEST_BYTES + 1), {"Content-Type": "application/json"}
    for content in (body, iter([body[:100], body[100:]])):
        assert served.http.post(path, content=content, headers=headers).status_code == 413
    assert served.http.get("/api/records").json() == []


def test_no_file_but_the_pages_own_is_served(served):
    for path in ("/inspector/..%2fbooks.py", "/inspector/%2e%2e/books.py", "/inspector/", "/inspector/parts"):
        assert served.http.get(path).status_code == 404
