"""Starting a server as a client would, to see that it answers."""

import json
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from lorebook import __version__
from lorebook.store.programs import find_program
from lorebook.text.display import one_line

_SECONDS = 30
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "lorebook", "version": __version__},
}


def why_not_starting(command: list[str], folder: Path) -> str | None:
    """None if the command answers `initialize` as Lorebook, and then lists its tools."""
    if (program := find_program(command[0], folder)) is None:
        return f"`{command[0]}` is not on PATH"
    with tempfile.TemporaryFile() as errors:
        try:
            pipe = subprocess.PIPE
            server = subprocess.Popen([program, *command[1:]], cwd=folder, stdin=pipe, stdout=pipe, stderr=errors)
        except OSError as error:
            return f"{program} cannot be run ({error.strerror})"
        watchdog = threading.Timer(_SECONDS, server.kill)
        watchdog.start()
        answered = False
        with suppress(OSError, ValueError, LookupError, TypeError), server:
            assert server.stdin and server.stdout
            answered = _is_lorebook(server.stdin, server.stdout)
        watchdog.cancel()
        errors.seek(0)
        said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    return None if answered else f"{program} does not answer as Lorebook's server ({one_line(said, 200) or 'no reply'})"


def _is_lorebook(requests: IO[bytes], replies: IO[bytes]) -> bool:
    def send(**message: Any) -> None:
        requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        requests.flush()

    send(id=1, method="initialize", params=_HELLO)
    if json.loads(replies.readline())["result"]["serverInfo"]["name"] != "lorebook":
        return False
    send(method="notifications/initialized")
    send(id=2, method="tools/list")
    return bool(json.loads(replies.readline())["result"]["tools"])
