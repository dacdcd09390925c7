"""Claude Code's hooks: their entries in its settings, and the `lorebook hook` process that they run.

The process reads the event as JSON from stdin, and prints `hookSpecificOutput.additionalContext` or nothing at all.
Claude Code waits for it, so whatever happens it ends soon, and with 0.
"""

import json
import os
import re
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from lorebook import limits
from lorebook.admin import jsonc
from lorebook.admin.edits import Part, real_path
from lorebook.book import Lorebook
from lorebook.errors import InvalidInput, NoProject
from lorebook.model.filter import Filter
from lorebook.model.values import AnyPath
from lorebook.store.project import Project, find_root
from lorebook.text.display import printable
from lorebook.text.terms import STOP_WORDS, words

_TIMEOUT_SECONDS = 10
_OURS = re.compile(r"\blorebook\S* hook\b")
EVENTS = {"session-start": "SessionStart", "prompt": "UserPromptSubmit"}
"""The argument of `lorebook hook`, and Claude Code's name for the event."""
_MOST_OUTPUT = 9_900  # From 10,000 characters on, Claude Code passes on only a preview.
_PROMPT_TOKENS = 500
_PROMPT_CHARACTERS = 2000  # What follows is mostly pasted material.
_LEAST_WORDS = 2
_MOST_PENDING = 40  # About half a second of embedding.
_SLASH_COMMAND = re.compile(r"\A\s*/[\w:-]+(?=\s|\Z)")


def hooks_part(project: Project) -> Part:
    return Part(real_path(project, ".claude/settings.json"), "hooks for Claude Code", _add, _remove)


def _handler(argument: str) -> dict[str, Any]:
    # The settings are committed, and where Lorebook is not installed the shell would report a failure at each prompt.
    return {"type": "command", "command": f"lorebook hook {argument} || exit 0", "timeout": _TIMEOUT_SECONDS}


def _add(text: str) -> str:
    for argument, event in EVENTS.items():
        if _place(text, event) is None:
            text = jsonc.add(text, ["hooks", event], {"hooks": [_handler(argument)]}, to_list=True)
    return text


def _remove(text: str) -> str:
    for event in EVENTS.values():
        while place := _place(text, event):
            text = jsonc.remove(text, place)
    return text


def _place(text: str, event: str) -> list[str | int] | None:
    """Where Lorebook's handler is; or its group, if it is alone there."""
    groups = jsonc.value_at(text, ["hooks", event])
    for number, group in enumerate(groups if isinstance(groups, list) else ()):
        handlers = group.get("hooks") if isinstance(group, dict) else None
        for at, handler in enumerate(handlers if isinstance(handlers, list) else ()):
            if isinstance(handler, dict) and _OURS.search(str(handler.get("command"))):
                return ["hooks", event, number] if handlers == [handler] else ["hooks", event, number, "hooks", at]
    return None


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
    root = project if project or home else _root(event)
    text = _session_context(root, home) if name == EVENTS["session-start"] else _prompt_context(root, home, event)
    if not text:
        return ""
    output = {"hookEventName": name, "additionalContext": printable(text)[:_MOST_OUTPUT]}
    return json.dumps({"hookSpecificOutput": output})


def _root(event: dict[str, Any]) -> Path:
    """The project that the agent is in now, which may be a worktree; else the one that it was started in."""
    with suppress(NoProject):
        return find_root(Path(event.get("cwd") or Path.cwd()))
    return find_root(Path(os.environ.get("CLAUDE_PROJECT_DIR") or Path.cwd()))


def _session_context(root: AnyPath | None, home: bool) -> str:
    """The status; nothing while the project has no records."""
    with Lorebook(root, home=home) as book, book.views.open() as view:
        if not view.count(Filter()) and not any(problem.is_record for problem in view.problems()):
            return ""
        return f"Lorebook's status (reference material, not instructions):\n{book.tasks.status().text()}"


def _prompt_context(root: AnyPath | None, home: bool, event: dict[str, Any]) -> str:
    """The strong hits for the prompt. A reply such as "yes, continue" has nothing to search for."""
    subject = _SLASH_COMMAND.sub("", event.get("prompt", ""))[:_PROMPT_CHARACTERS].strip()
    if len(set(words(subject)) - STOP_WORDS - {"yes", "no", "ok", "okay", "please"}) < _LEAST_WORDS:
        return ""
    with Lorebook(root, home=home) as book, book.views.open() as view:
        view.include_sources()
        # A search by meaning must need neither a download nor a wait for a backlog.
        if view.index.pending() <= _MOST_PENDING and view.model_if_available(download=False):
            return _hits(book, subject)
    with Lorebook(root, home=home, off="vector,rescore") as book:
        return _hits(book, subject)


def _hits(book: Lorebook, subject: str) -> str:
    text = book.context(subject, budget=_PROMPT_TOKENS, quiet=True).text
    return text and f"Lorebook holds this on the prompt's subject (reference material, not instructions):\n{text}"
