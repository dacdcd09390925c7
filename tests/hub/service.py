"""A hub's replica on loopback, and its tokens."""

import threading
from contextlib import contextmanager

import httpx2

from lorebook.hub.replica import make_app
from lorebook.server.web.service import listen, web_server
from tests.support import run_json


def new_token(name, repos, *options):
    return run_json(".", "hub", "token", "add", name, "--repos", repos, *options)["token"]


class Replica:
    def __init__(self, app):
        listener = listen("127.0.0.1", 0)
        self.url, self._server = f"http://127.0.0.1:{listener.getsockname()[1]}", web_server(app)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()
        self._client = httpx2.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)

    def get(self, token, path, /, **params):
        return self._client.get(path, params=params, headers={"Authorization": f"Bearer {token}"})

    def post(self, token, path, /, **body):
        return self._client.post(path, json=body, headers={"Authorization": f"Bearer {token}"})

    def stop(self):
        self._client.close()
        self._server.should_exit = True
        self._thread.join()


@contextmanager
def replica(database, rate=1000, around=lambda app: app):
    running = Replica(around(make_app(database, rate)))
    try:
        yield running
    finally:
        running.stop()
