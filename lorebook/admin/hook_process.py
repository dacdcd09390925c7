"""The `lorebook hook` process, which a client runs at fixed points of a conversation.

It reads the event as JSON from stdin, and prints `hookSpecificOutput.additionalContext` or nothing at all.
The client waits for it, so whatever happens it ends soon, and with 0.
"""

import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from lorebook import limits
from lorebook.admin.hook_event import HookEvent
from lorebook.book import Lorebook
from lorebook.errors import InvalidInput, NoProject
from lorebook.model.filter import Filter
from lorebook.store.project import find_root
from lorebook.text.display import printable

_MOST_OUTPUT = 9_900  # From 10,000 characters on, Claude Code passes on only a preview.
_EMBEDDING_SECONDS = 0.5
_COMPACTING = ("PreCompact", "PreCompress")


def _session_start(book: Lorebook, event: HookEvent) -> str:
    """The status; nothing while the project has no records."""
    if event.text("source") in ("compact", "clear"):
        book.hints.forget(event.conversation)
    with book.views.open() as view:
        if not view.count(Filter()) and not any(problem.is_record for problem in view.problems()):
            return ""
        return f"Lorebook's status (reference material, not instructions):\n{book.tasks.status().text()}"


def _prompt(book: Lorebook, event: HookEvent) -> str:
    return book.hints.for_prompt(event.text("prompt"))


def _file(book: Lorebook, event: HookEvent) -> str:
    if event.name == "BeforeTool":
        raise InvalidInput("Gemini CLI takes no context before a tool; run this hook on AfterTool")
    return book.hints.for_files(event.files(), event.conversation)


def _handover(book: Lorebook, event: HookEvent) -> str:
    """It prints nothing: a client could take any answer to a stop as a reason to go on."""
    from lorebook.board.handover import note_handover, tasks_held_here

    # Gemini CLI also sends its event each time that it only considers a compaction.
    is_only_considered = event.name == "PreCompress" and event.text("trigger") == "auto"
    if (event.name in _COMPACTING or (event.is_from_copilot and event.text("trigger"))) and not is_only_considered:
        book.hints.forget(event.conversation)
    with book.views.open() as view:
        if not (held := tasks_held_here(view)):
            raise InvalidInput("no task is claimed in this worktree")
        transcript = event.transcript()
        note_handover(view, held, event.last_step(transcript), event.conversation, transcript)
    return ""


class Hook(NamedTuple):
    answer: Callable[[Lorebook, HookEvent], str]
    events: tuple[str, ...]
    """The clients' names for the events that it answers, Claude Code's first."""


HOOKS = {
    "session-start": Hook(_session_start, ("SessionStart",)),
    "prompt": Hook(_prompt, ("UserPromptSubmit", "BeforeAgent")),
    "file": Hook(_file, ("PreToolUse", "PostToolUse", "AfterTool")),
    "handover": Hook(_handover, ("Stop", "AfterAgent", "SessionEnd", *_COMPACTING)),
}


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
    given = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(limits.HOOK_EVENT_BYTES)
    event = HookEvent(json.loads(given.strip() or "{}"))
    wanted = argument or event.name
    if (hook := next((h for name, h in HOOKS.items() if wanted in (name, *h.events)), None)) is None:
        raise InvalidInput(f"name the hook: {', '.join(HOOKS)}")
    root = project if project or home else _root(event)
    with Lorebook(root, home=home, background=True, embedding_seconds=_EMBEDDING_SECONDS) as book:
        text = hook.answer(book, event)
    name = event.name if event.name in hook.events else hook.events[0]
    output = {"hookEventName": name, "additionalContext": printable(text)[:_MOST_OUTPUT]}
    answer = (
        {"additionalContext": output["additionalContext"]} if event.is_from_copilot else {"hookSpecificOutput": output}
    )
    return json.dumps(answer) if text else ""


def _root(event: HookEvent) -> Path:
    """The project that the agent is in now, which may be a worktree; else the one that it was started in."""
    with suppress(NoProject):
        return find_root(event.folder)
    started_in = os.environ.get("CLAUDE_PROJECT_DIR") or os.environ.get("GEMINI_PROJECT_DIR")
    return find_root(Path(started_in or Path.cwd()))
