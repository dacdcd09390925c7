"""Files, git, the command line and the MCP client, as tests use them."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

from click.testing import CliRunner

from lorebook.cli.main import cli
from lorebook.model.record import new_id
from lorebook.model.record_data import from_data

COMMAND = [sys.executable, "-m", "lorebook"]


def git(folder, *arguments):
    command = ["git", "-c", "maintenance.auto=false", *arguments]  # Or every commit starts a second process.
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def new_repository(folder):
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main")
    return folder.resolve()


def commit_all(folder, message="work"):
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def write_corpus(path, rows):
    """Rows are `(id, text)` or `(id, text, metadata)`."""
    lines = (json.dumps({"_id": key, "text": text, "metadata": rest[0] if rest else {}}) for key, text, *rest in rows)
    return write(path, "\n".join(lines) + "\n")


def store(book, *records, user=False):
    """Store records, given as their fields, in one changeset and without any rule of memories or tasks."""
    with book.views.open() as view, view.change() as change:
        return [change.add(from_data({"id": new_id(), **fields}), user=user) for fields in records]


def run(project, *arguments, ok=True, stdin=None):
    """Run a command in this process. The result has `stdout`, `stderr` and `exit_code`."""
    result = CliRunner().invoke(cli, ["--project", *map(str, (project, *arguments))], stdin, catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    return result


def run_json(project, *arguments):
    return json.loads(run(project, *arguments).stdout)


class Agent:
    """A blocking face on the real MCP client."""

    def __init__(self, portal, client):
        self._portal, self.client = portal, client

    def tools(self):
        return self._portal.call(self.client.list_tools).tools

    def _call(self, name, arguments, *, fails):
        result = self._portal.call(self.client.call_tool, name, arguments)
        assert result.is_error == fails, result.content[0].text
        return result.content[0].text

    def call(self, name, /, **arguments):
        return self._call(name, arguments, fails=False)

    def error(self, name, /, **arguments):
        return self._call(name, arguments, fails=True)


@contextmanager
def connect(server, **options):
    from anyio.from_thread import start_blocking_portal
    from mcp import Client

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server, **options)) as client:
        yield Agent(portal, client)


def agent(cwd, *arguments, env=None, **options):
    """The real client, talking to a real `lorebook serve` process. It takes a second or two to start."""
    from mcp import StdioServerParameters

    args = [*COMMAND[1:], "serve", *map(str, arguments)]
    return connect(
        StdioServerParameters(command=COMMAND[0], args=args, cwd=cwd, env=os.environ | (env or {})), **options
    )


def agent_in_process(project, *tool_sets, **options):
    """The real client and server without a subprocess, which is quicker."""
    from lorebook.server.books import Books
    from lorebook.server.mcp_server import make_server
    from lorebook.server.tool_sets import tools_in

    return connect(make_server(Books(str(project)), tools_in(tool_sets or ["native"])), **options)


def run_process(project, *arguments, env=None, **options):
    """Run a command as a process of its own."""
    command = [*COMMAND, "--project", *map(str, (project, *arguments))]
    return subprocess.run(command, env=os.environ | (env or {}), capture_output=True, encoding="utf-8", **options)
