"""The `lorebook hook` process. Claude Code waits for it, so whatever happens it ends soon, and with 0.

It reads the event as JSON from stdin, and prints `hookSpecificOutput.additionalContext` or nothing at all.
"""

import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from lorebook import limits
from lorebook.errors import InvalidInput, NoProject
from lorebook.text.display import printable

EVENTS = {"session-start": "SessionStart", "prompt": "UserPromptSubmit"}
"""The argument of `lorebook hook`, and Claude Code's name for the event."""
_MOST_OUTPUT = 9_900  # From 10,000 characters on, Claude Code passes on only a preview.


def run_hook(argument: str | None, project: str | None, *, home: bool, seconds: float, verbose: bool) -> None:
    outcomes: SimpleQueue[str | Exception] = SimpleQueue()

    def work() -> None:
        try:
            outcomes.put(_answer(argument, project, home))
        except Exception as error:
            outcomes.put(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=seconds)
        if outcome and isinstance(outcome, str):
            print(outcome, flush=True)
        elif verbose:
            _explain(f"{type(outcome).__name__}: {outcome}" if outcome else "there is nothing worth adding")
    except (Empty, OSError):
        if verbose:
            _explain(f"no answer went out within {seconds:g} s")
        # The worker may be waiting in SQLite or on stdin, where nothing can stop it. Dying there harms no file.
        os._exit(0)


def _explain(why: str) -> None:
    with suppress(OSError):
        print(printable(f"Silent: {why}"), file=sys.stderr, flush=True)


def _answer(argument: str | None, project: str | None, home: bool) -> str:
    event = {} if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read(limits.HOOK_EVENT_BYTES) or "{}")
    name = EVENTS.get(argument, argument) if argument else str(event.get("hook_event_name"))
    if name not in EVENTS.values():
        raise InvalidInput(f"name the event: {' or '.join(EVENTS)}")
    where = {"project": project if project or home else _root(event), "home": home}
    if not (text := _context(name, event, where)):
        return ""
    output = {"hookEventName": name, "additionalContext": printable(text)[:_MOST_OUTPUT]}
    return json.dumps({"hookSpecificOutput": output})


def _root(event: dict[str, Any]) -> Path:
    """The project that the agent is in now, which may be a worktree; else the one that it was started in."""
    from lorebook.store.project import find_root

    with suppress(NoProject):
        return find_root(Path(event.get("cwd") or Path.cwd()))
    return find_root(Path(os.environ.get("CLAUDE_PROJECT_DIR") or Path.cwd()))


def _context(name: str, event: dict[str, Any], where: dict[str, Any]) -> str:
    from lorebook.admin import hooks
    from lorebook.book import Lorebook

    with Lorebook(**where) as book:
        if name == EVENTS["session-start"]:
            return hooks.session_context(book)
        if not (subject := hooks.subject_of(event.get("prompt", ""))):
            return ""
        if hooks.has_vectors_ready(book):
            return hooks.prompt_context(book, subject)
    with Lorebook(**where, off="vector,rescore") as book:
        return hooks.prompt_context(book, subject)
