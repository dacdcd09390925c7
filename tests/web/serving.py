"""A real server on a free loopback port, and real clients for it."""

import os
import shutil
import subprocess
import threading
from contextlib import asynccontextmanager, contextmanager

import httpx2

from lorebook import Lorebook
from lorebook.server.books import SharedBook
from lorebook.server.web.credentials import load_token
from lorebook.server.web.service import Service
from tests.support import COMMAND, connect

# Without these, Chromium calls on its maker's servers.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def chromium_path():
    names = (os.environ.get("CHROMIUM") or "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def client(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=60)


class Served:
    def __init__(self, address, project):
        self.address, self.project, self.url, self.token = address, project, address.url, load_token(project)
        self.http, self.stranger = client(self.url, self.token), client(self.url)

    def link(self):
        return self.address.sign_in_link(self.project)

    def call(self, method, path, /, **arguments):
        given = {"params" if method == "GET" else "json": arguments}
        response = self.http.request(method, f"/api{path}", **given)
        assert response.status_code == 200, response.text
        return response.json()

    def agent(self, **options):
        from mcp.client.streamable_http import streamable_http_client

        @asynccontextmanager
        async def transport():
            async with (
                httpx2.AsyncClient(
                    headers={"Authorization": f"Bearer {self.token}"}, trust_env=False, timeout=60
                ) as http,
                streamable_http_client(f"{self.url}/mcp", http_client=http) as streams,
            ):
                yield streams

        return connect(transport(), **options)


@contextmanager
def serving(root, *, read_only=False, user_store=False, tools=("native", "totem", "agendum"), names=()):
    with Lorebook(root, user_store=user_store, read_only=read_only, background=True) as book:
        service = Service(SharedBook(book), "127.0.0.1", 0, tools, names)
        thread = threading.Thread(target=service.run)
        thread.start()
        served = Served(service.address, book.project)
        try:
            with served.http, served.stranger:
                yield served
        finally:
            service.stop()
            thread.join()


@contextmanager
def process(root, *arguments, **options):
    command = [*COMMAND, "--project", str(root), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as running:
        try:
            yield running
        finally:
            running.kill()


def snapshot(*folders):
    """Every file but git's own and the locks, with its bytes."""
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    ours = (path for path in files if ".git" not in path.parts or "lorebook" in path.parts[path.parts.index(".git") :])
    return {path: path.read_bytes() for path in ours if not path.name.endswith("lock")}
