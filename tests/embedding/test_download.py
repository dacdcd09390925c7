"""The default model's download, against a model hub and a SOCKS proxy that run on loopback."""

import hashlib
import os
import select
import shutil
import socket
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from lorebook import Lorebook
from lorebook.embedding.profiles import DEFAULT_RELEASE
from tests.support import run, run_process, write

TOKENIZER, WEIGHTS = "tokenizer.json", "onnx/model_quantized.onnx"


class Hub(BaseHTTPRequestHandler):
    """Serves `server.revisions`, which holds the files of each branch and commit."""

    def do_HEAD(self):
        revision, _, path = self.path.partition("/resolve/")[2].partition("/")
        data = self.server.revisions.get(revision, {}).get(path, b"")
        self.send_response(200 if data else 404)
        self.send_header("X-Repo-Commit", revision if len(revision) == 40 else "1" * 40)
        self.send_header("ETag", f'"{hashlib.sha256(data).hexdigest()}"')
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


class Socks(StreamRequestHandler):
    """SOCKS 5 without a password. It connects to `server.hub`, and to nothing else."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\x05\x00")
        asked = self.rfile.read(10)
        host, port = self.server.hub
        if asked != b"\x05\x01\x00\x01" + socket.inet_aton(host) + port.to_bytes(2):
            return
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(self.server.hub) as hub:
            other = {hub: self.connection, self.connection: hub}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                self.server.relayed += len(data)
                other[ready].sendall(data)


@contextmanager
def running(server):
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def files(model_path):
    return {path: (model_path / path).read_bytes() for path in (TOKENIZER, WEIGHTS)}


@pytest.fixture
def changed(files):
    """A later release, which loads as well as the pinned one."""
    return files | {TOKENIZER: files[TOKENIZER] + b" "}


@pytest.fixture
def hub(monkeypatch, repo, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))  # A file that is there would not be asked for.
    write(repo / "login.md", "# Login\n\nLogin tokens expire hourly.\n")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("LOREBOOK_MODEL_PATH")
    with running(ThreadingHTTPServer(("127.0.0.1", 0), Hub)) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        yield server


def search_by_meaning(repo, **env):
    return run_process(repo, "search", "authentication", "--text", env=env).stdout


def test_the_pinned_commit_is_fetched_after_main_has_moved(hub, repo, files, changed):
    hub.revisions = {DEFAULT_RELEASE.commit: files, "main": changed}
    assert "1. Login" in search_by_meaning(repo)


def test_a_mirror_with_only_a_main_branch_will_do(hub, repo, files):
    hub.revisions = {"main": files, "1" * 40: files}
    assert "1. Login" in search_by_meaning(repo)


@pytest.mark.parametrize("path", [TOKENIZER, WEIGHTS])
def test_a_file_with_another_hash_is_refused_and_not_kept(hub, repo, book, files, path):
    hub.revisions = {DEFAULT_RELEASE.commit: files | {path: files[path] + b" "}}
    assert f"{path} does not have the expected SHA-256" in search_by_meaning(repo)
    assert not list(book.project.folders.models.rglob(path))


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_the_download_goes_through_a_socks_proxy(hub, repo, files, scheme):
    hub.revisions = {DEFAULT_RELEASE.commit: files}
    with running(ThreadingTCPServer(("127.0.0.1", 0), Socks)) as proxy:
        proxy.hub, proxy.relayed = hub.server_address, 0
        assert "1. Login" in search_by_meaning(repo, ALL_PROXY=f"{scheme}://127.0.0.1:{proxy.server_address[1]}")
    assert proxy.relayed > len(files[WEIGHTS])


@pytest.mark.parametrize(("line_end", "accepted"), [(b"\r\n", True), (b" \n", False)])
def test_a_local_copy_is_checked_too(repo, tmp_path, monkeypatch, model_path, files, line_end, accepted):
    copy = shutil.copytree(model_path, tmp_path / "copy")
    write(copy / TOKENIZER, files[TOKENIZER].replace(b"\n", line_end))
    monkeypatch.setenv("LOREBOOK_MODEL_PATH", str(copy))
    with Lorebook(repo) as book:
        assert ("expected SHA-256" not in "".join(book.index().problems)) == accepted


def test_a_python_without_onnxruntime_searches_by_keyword_and_says_why(repo, tmp_path, monkeypatch, model_path):
    write(repo / "login.md", "# Login\n\nLogin tokens expire hourly.\n")
    monkeypatch.setenv("LOREBOOK_MODEL_PATH", str(shutil.copytree(model_path, tmp_path / "not-loaded-yet")))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with Lorebook(repo) as book:
        results = book.search("tokens")
    assert results[0].title == "Login" and "install Lorebook again on Python" in results.notices[0]
    assert "install Lorebook again on Python" in run(repo, "doctor", ok=False).stdout
