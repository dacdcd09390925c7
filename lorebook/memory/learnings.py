"""Learnings, what a finished task taught, and the four scopes of free-text memory.

A scope shows the memories of one type as a Markdown list. Text that came in through a scope is *free text*, and only
free text is replaced when the scope is written again.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from lorebook import limits
from lorebook.errors import InvalidInput
from lorebook.memory.comparison import catch_up
from lorebook.memory.fields import plain_memory, with_expiry
from lorebook.memory.fragments import strip_fragments
from lorebook.memory.memories import Memories
from lorebook.memory.results import Written
from lorebook.memory.types import BLOCK, FREE_TEXT, LINE
from lorebook.memory.undo import TOGETHER
from lorebook.memory.writing import add_new, store, with_related
from lorebook.model.filter import Filter
from lorebook.model.record import (
    LIVE,
    Link,
    Record,
    Stored,
    board_name,
)
from lorebook.model.values import Names, as_choice, as_names, as_text
from lorebook.names import record_ids
from lorebook.store.history import Event
from lorebook.text.dates import now, parse_time
from lorebook.text.display import one_line
from lorebook.view import View, Views

if TYPE_CHECKING:
    from lorebook.retrieval.results import Results
    from lorebook.store.changeset import Changeset


SCOPES = {"project": "note", "decisions": "decision", "patterns": "pattern", "learnings": "learning"}
"""Each scope with the type of its memories."""


class Learnings:
    """A learning is global, or belongs to a board. Global learnings and each board's are numbered apart."""

    def __init__(self, views: Views) -> None:
        self._views = views

    def add(
        self,
        content: str,
        *,
        tags: Names = None,
        topics: Names = None,
        board: str | None = "",
        source_board: str | None = "",
        event_at: datetime | str | None = None,
        author: str | None = "",
        user: bool = False,
        expires: datetime | str | None = None,
    ) -> Written:
        """`event_at` is when it happened, if not now. `user` keeps it in the user store, for every project."""
        with self._views.open() as view:
            if user and board:
                raise InvalidInput("a learning belongs either to a board or to the user store; leave one of them out")
            draft = plain_memory("learning", _checked(view, content), author or "", tags=as_names(tags))
            draft = replace(draft, board=board or "", topics=as_names(topics), event_at=_event_time(event_at))
            if source_board:
                draft = replace(draft, metadata=draft.metadata | {"sourceBoard": source_board})
            return _add(view, with_expiry(draft, expires or ""), content, user=user)

    def get(self, name: str, board: str | None = "") -> Stored:
        """A bare handle names the global learning, or else the only one that has it."""
        with self._views.open() as view:
            return view.record(name, board and board_name(board), kind="memory")

    def list(self, board: str | None = "") -> Sequence[Stored]:
        """A board's learnings, or the global ones, oldest first."""
        with self._views.open() as view:
            boards = [board_name(board) if board else ""]
            return view.select(Filter(types=["learning"], statuses=LIVE, boards=boards), "oldest")

    def supersede(self, name: str, *, board: str | None = "", reason: str = "", replacement: str = "") -> Written:
        """Keep a learning, but out of every search. The replacement is looked for on its board first."""
        with self._views.open() as view:
            old, new = self.get(name, board).record, None
            if replacement:
                new = self.get(replacement, old.board if record_ids(view, replacement, old.board) else "")
            reason = strip_fragments(reason or ("" if new else "No longer holds."))
            done = Memories(self._views).supersede(old.id, new.record.id if new else None, reason)
            return replace(done, linked=(new,) if new else ())

    def record_outcome(
        self,
        change: Changeset,
        task: Record,
        *,
        decisions: Iterable[str] = (),
        patterns: Iterable[str] = (),
        learnings: Iterable[str] = (),
        files: Iterable[str] = (),
        topics: Names = None,
        event_at: datetime | str | None = None,
        agent: str = "",
        verified: bool = False,
        commit: str = "",
    ) -> Sequence[Stored]:
        """Store what a task taught, as part of the change that finishes it. The topics and time are the learnings'."""
        shared: dict[str, Any] = {"board": task.board, "tags": task.tags, "files": tuple(files) or task.files}
        shared |= {"verified_at": now(), "verified_commit": commit} if verified else {}
        learned: dict[str, Any] = {"topics": as_names(topics), "event_at": _event_time(event_at)}
        shared["links"] = (Link(task.id, "from_task"),)
        taught = {"decision": decisions, "pattern": patterns, "learning": learnings}
        with self._views.open() as view:
            drafts = [
                plain_memory(name, view.masked(text), agent, **shared, **(learned if name == "learning" else {}))
                for name, texts in taught.items()
                for text in _distinct(texts)
            ]
            return [store(view, change, _with_masked_labels(view, draft)).stored for draft in drafts]

    def read(self, scope: str) -> str:
        """The scope as Markdown. Empty if it holds nothing."""
        with self._views.open() as view:
            return scope_text(stored.record for stored in _in_scope(view, scope))

    def append(self, scope: str, content: str, author: str | None = "") -> Written:
        with self._views.open() as view:
            return _add(view, plain_memory(scope_type(scope), _checked(view, content), author or "", LINE), content)

    def write(self, scope: str, content: str, author: str | None = "") -> Written:
        """Supersede the scope's free text with this. Memories that were stored in other ways stay."""
        with self._views.open() as view:
            text = _checked(view, content)
            with view.change() as change:
                earlier = {stored.record.id: stored for stored in _in_scope(view, scope)}
                text, kept = without_echoes(text, (stored.record for stored in earlier.values()))
                block = (
                    change.cleaned(plain_memory(scope_type(scope), text, author or "", BLOCK)) if text.strip() else None
                )
                free = [s for key, s in earlier.items() if FREE_TEXT in s.record.metadata and key not in kept]
                same = next((s for s in free if block and s.record.statement == block.statement), None)
                old = [stored for stored in free if stored is not same]
                if block and not same:
                    together: dict[str, Any] = {TOGETHER: [s.record.id for s in old]} if old else {}
                    new = add_new(view, change, block, **together)
                else:
                    new = same or earlier[min(kept)]
                event = Event("supersede", f"The {scope} scope was written anew.", data={TOGETHER: [new.record.id]})
                replaced = tuple(change.update(s, replace(s.record, status="superseded"), event) for s in old)
            written = Written(new, duplicate=new.record.id in earlier, replaced=replaced)
            return with_related(view, replace(written, warnings=_warnings(change, content)))

    def search(self, query: str, scope: str | None = "", limit: int = 10) -> Results:
        """Search one scope, or all four."""
        from lorebook.retrieval.search import search

        types = [scope_type(scope)] if scope else [*SCOPES.values()]
        with self._views.open() as view:
            return search(view, query, limit=limit, kinds="memory", types=types)


def _add(view: View, draft: Record, given: str, *, user: bool = False) -> Written:
    catch_up(view)
    with view.change(user=user) as change:
        written = store(view, change, _with_masked_labels(view, draft), user=user)
    linked = tuple(view.by_id(written.record.linked("related")).values())
    return with_related(view, replace(written, linked=linked, warnings=_warnings(change, given)))


def _with_masked_labels(view: View, draft: Record) -> Record:
    return replace(draft, tags=view.masked(draft.tags), topics=view.masked(draft.topics))


def _in_scope(view: View, scope: str) -> list[Stored]:
    origins = [view.project.origin.name, "worktree"]
    return view.select(Filter(kinds=["memory"], types=[scope_type(scope)], statuses=LIVE, origins=origins), "oldest")


def _checked(view: View, content: str) -> str:
    """The text without leaked markup or credentials."""
    if len(text := as_text(content)) > limits.RECORD_BYTES:
        raise InvalidInput(f"the text is over the limit of {limits.RECORD_BYTES:,} bytes; index it as a source instead")
    if not (stripped := strip_fragments(text)).strip():
        cause = "holds nothing but tool-call markup" if text.strip() else "is empty"
        raise InvalidInput(f"the text {cause}; nothing was stored")
    return view.masked(stripped)


def _distinct(texts: Iterable[str]) -> list[str]:
    stripped = (strip_fragments(text).strip() for text in texts)
    return list(dict.fromkeys(filter(None, stripped)))


def _event_time(value: datetime | str | None) -> datetime | None:
    return parse_time(value, typed=True) if value else None


def _warnings(change: Changeset, given: str) -> tuple[str, ...]:
    leaked = strip_fragments(text := as_text(given)) != text
    return (*change.warnings, *(["Tool-call markup was stripped from the text."] if leaked else []))


def scope_type(scope: str) -> str:
    return SCOPES[as_choice(scope, tuple(SCOPES))]


def shown(record: Record) -> str:
    """A block as it was written; any other memory as one item of a list."""
    if record.metadata.get(FREE_TEXT) == BLOCK:
        return record.statement
    time = f"[{record.created:%Y-%m-%dT%H:%MZ}] " if record.created else ""
    author = f"({one_line(str(name), 100)}) " if (name := record.metadata.get("author")) else ""
    text = re.sub(r"\n(?=.)", "\n  ", record.statement or record.title)
    return f"- {time}{author}{text}"


def scope_text(records: Iterable[Record]) -> str:
    """The blocks, then the list."""
    blocks: list[str] = []
    lines: list[str] = []
    for record in records:
        (blocks if record.metadata.get(FREE_TEXT) == BLOCK else lines).append(shown(record))
    return "\n\n".join(filter(None, (*blocks, "\n".join(lines))))


def without_echoes(text: str, records: Iterable[Record]) -> tuple[str, set[str]]:
    """Take out of a scope's new text the items that `scope_text` showed. Returns the rest, and their ids.

    A caller that reads a scope, edits it and writes it back then copies nothing.
    """
    known: dict[str, list[str]] = {}
    for record in records:
        if record.metadata.get(FREE_TEXT) != BLOCK:
            known.setdefault(shown(record), []).append(record.id)
    rest, echoed = [], set()
    for part in re.split(r"\n(?=\S)", text):
        if ids := known.get(part.rstrip()):
            echoed.update(ids)
        else:
            rest.append(part)
    return "\n".join(rest).strip("\n"), echoed
