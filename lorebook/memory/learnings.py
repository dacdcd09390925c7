"""Learnings, what a finished task taught, and the four scopes of free-text memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from lorebook import limits
from lorebook.catalog import Selection
from lorebook.errors import InvalidInput, NotFound
from lorebook.memory.edits import with_labels_of
from lorebook.memory.fields import masked_early
from lorebook.memory.fragments import strip_fragments
from lorebook.memory.lifecycle import LIVE
from lorebook.memory.likeness import Likeness, fingerprint, says_the_same
from lorebook.memory.memories import Memories
from lorebook.memory.scopes import BLOCK, FREE_TEXT, LINE, SCOPES, plain_memory, scope_text, scope_type, without_echoes
from lorebook.memory.topic_links import TopicLinks
from lorebook.memory.undo import TOGETHER
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record import Link, Record, Stored, board_name
from lorebook.model.values import as_names, as_text
from lorebook.names import next_handles
from lorebook.store.history import Event
from lorebook.text import dates
from lorebook.view import Views
from lorebook.workspace import Workspace

if TYPE_CHECKING:
    from lorebook.model.values import Names
    from lorebook.retrieval.results import Results
    from lorebook.store.changeset import Changeset


@dataclass(frozen=True)
class Learned:
    stored: Stored
    created: bool = False
    """False where the same text was already stored."""
    linked: tuple[Stored, ...] = ()
    """The entries that it is linked to."""
    replaced: tuple[Stored, ...] = ()
    """The free text that a `write` superseded."""
    warnings: tuple[str, ...] = ()


class Learnings:
    """A learning is global, or belongs to a board. Global learnings and each board's are numbered apart."""

    def __init__(self, views: Views) -> None:
        workspace = Workspace(views)
        memories = Memories(views)
        self._workspace, self._memories = workspace, memories
        self._catalog, self._likeness = workspace.catalog, Likeness(workspace)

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
    ) -> Learned:
        """`event_at` is when it happened, if not now. `user` keeps it in the user store, for every project."""
        if user and board:
            raise InvalidInput("a learning belongs either to a board or to the user store; leave one of them out")
        draft = plain_memory("learning", _checked(content), author or "", tags=as_names(tags))
        draft = replace(draft, board=board or "", topics=as_names(topics), event_at=_event_time(event_at))
        if source_board:
            draft = replace(draft, metadata=draft.metadata | {"sourceBoard": source_board})
        return self._add(draft, content, user=user)

    def get(self, name: str, board: str | None = "") -> Stored:
        """A bare handle names the global learning, or else the only one that has it. `board/handle` also works."""
        self._catalog.refresh()
        place, _, name = as_text(name).strip().rpartition("/")
        board = board_name(wanted) if (wanted := place or board) else ""
        found = self._catalog.select(Selection(handle=name.lower(), boards=[board], statuses=EVERY_STATUS))
        found = [stored for stored in found if stored.origin != "user"] or found
        stored = found[0] if name and len(found) == 1 else self._catalog.get(name, board=board or None)
        if stored.record.kind != "memory":
            raise NotFound(f"{name!r} is a task, not a learning")
        return stored

    def list(self, board: str | None = "") -> Sequence[Stored]:
        """A board's learnings, or the global ones, oldest first."""
        self._catalog.refresh()
        boards = [board_name(board) if board else ""]
        return self._catalog.select(Selection(types=["learning"], statuses=LIVE, boards=boards, order="oldest"))

    def supersede(self, name: str, *, board: str | None = "", reason: str = "", replacement: str = "") -> Learned:
        """Keep a learning, but out of every search."""
        old = self.get(name, board)
        reason = reason or ("" if replacement else "No longer holds.")
        new = self._replacement(replacement, old.record.board) if replacement else None
        done = self._memories.supersede(old.record.id, new.record.id if new else None, reason=strip_fragments(reason))
        return Learned(self.get(old.record.id), linked=(new,) if new else (), warnings=tuple(done.warnings))

    def _replacement(self, name: str, board: str) -> Stored:
        """On the same board if it has that handle."""
        try:
            return self.get(name, board)
        except NotFound:
            return self.get(name)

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
        shared |= {"verified_at": dates.now(), "verified_commit": commit} if verified else {}
        learned: dict[str, Any] = {"topics": as_names(topics), "event_at": _event_time(event_at)}
        shared["links"] = (Link(task.id, "from_task"),)
        drafts = [
            *(plain_memory("decision", text, agent, **shared) for text in _distinct(decisions)),
            *(plain_memory("pattern", text, agent, **shared) for text in _distinct(patterns)),
            *(plain_memory("learning", text, agent, **shared, **learned) for text in _distinct(learnings)),
        ]
        links = TopicLinks()
        return [self.put(change, draft, links)[0] for draft in drafts]

    def read(self, scope: str) -> str:
        """The scope as Markdown. Empty if it holds nothing."""
        self._catalog.refresh()
        return scope_text(stored.record for stored in self._in_scope(scope))

    def append(self, scope: str, content: str, author: str | None = "") -> Learned:
        return self._add(plain_memory(scope_type(scope), _checked(content), author or "", LINE), content)

    def write(self, scope: str, content: str, author: str | None = "") -> Learned:
        """Supersede the scope's free text with this. Memories that were stored in other ways stay."""
        text = _checked(content)
        with self._catalog.change() as change:
            earlier = {stored.record.id: stored for stored in self._in_scope(scope)}
            text, kept = without_echoes(text, (stored.record for stored in earlier.values()))
            block = change.cleaned(plain_memory(scope_type(scope), text, author or "", BLOCK)) if text.strip() else None
            free = [s for key, s in earlier.items() if FREE_TEXT in s.record.metadata and key not in kept]
            same = next((s for s in free if block and s.record.statement == block.statement), None)
            old = [stored for stored in free if stored is not same]
            if block and not same:
                new = self._create(change, block, TopicLinks(), {TOGETHER: [s.record.id for s in old]} if old else {})
            else:
                new = same or earlier[min(kept)]
            event = Event("supersede", f"The {scope} scope was written anew.", data={TOGETHER: [new.record.id]})
            replaced = tuple(change.update(s, replace(s.record, status="superseded"), event) for s in old)
        return Learned(new, new.record.id not in earlier, replaced=replaced, warnings=_warnings(change, content))

    def search(self, query: str, scope: str | None = "", limit: int = 10) -> Results:
        """Search one scope, or all four."""
        types = [scope_type(scope)] if scope else [*SCOPES.values()]
        return self._workspace.search(query, limit, kinds="memory", types=types)

    def _in_scope(self, scope: str) -> Sequence[Stored]:
        origins = [self._catalog.project.origin.name, "worktree"]
        return self._catalog.select(
            Selection(kind="memory", types=[scope_type(scope)], statuses=LIVE, origins=origins, order="oldest")
        )

    def _add(self, draft: Record, given: str, *, user: bool = False) -> Learned:
        self._catalog.refresh()
        self._likeness.catch_up()  # What a large pull left to do should not happen under the lock.
        with self._catalog.change(user=user) as change:
            stored, created = self.put(change, draft, user=user)
        linked = self._catalog.by_id(stored.record.linked("related")).values()
        return Learned(stored, created, tuple(linked), warnings=_warnings(change, given))

    def put(
        self, change: Changeset, draft: Record, links: TopicLinks | None = None, *, user: bool = False
    ) -> tuple[Stored, bool]:
        """Add the memory with a handle and topic links, and say whether it is new.

        If its text is stored already, that memory gains its labels and links instead.
        """
        labels = masked_early({"tags": draft.tags, "topics": draft.topics}, change.masked)
        record = change.cleaned(replace(draft, **labels))
        for known in self._likeness.identical(fingerprint(record, personal=self._is_personal(user))):
            if not says_the_same(known.record, record):
                continue
            # Free text goes with the next `write`, so it cannot stand in for a memory that must stay.
            if FREE_TEXT in record.metadata or FREE_TEXT not in known.record.metadata:
                merged = change.cleaned(with_labels_of(known.record, record))
                if merged != known.record:
                    known = change.update(known, merged, Event("update"))
                return known, False
        return self._create(change, record, links or TopicLinks(), {}, user=user), True

    def _create(
        self, change: Changeset, record: Record, links: TopicLinks, data: dict[str, Any], *, user: bool = False
    ) -> Stored:
        catalog, personal = self._catalog, self._is_personal(user)
        if record.type == "learning":
            record = replace(
                record, handle=next_handles(catalog.view, change, "learning", record.board, user=personal)[0]
            )
        origins = ["user"] if personal else ["project", "worktree"]
        sharing = Filter(kinds=["memory"], statuses=LIVE, origins=origins, topics=record.topics)
        latest = catalog.view.select(sharing, "created", 100) if len(record.topics) >= 2 else []
        near = [(s.record.id, len(set(record.topics) & set(s.record.topics))) for s in latest]
        event = Event("create", agent=record.metadata.get("author", ""), data=data)
        return change.add(links.link(record, near), [event], user=user)

    def _is_personal(self, user: bool) -> bool:
        return user or self._catalog.project.is_user_store


def _checked(content: str) -> str:
    if len(text := as_text(content)) > limits.RECORD_BYTES:
        raise InvalidInput(f"the text is over the limit of {limits.RECORD_BYTES:,} bytes; index it as a source instead")
    if not (stripped := strip_fragments(text)).strip():
        cause = "holds nothing but tool-call markup" if text.strip() else "is empty"
        raise InvalidInput(f"the text {cause}; nothing was stored")
    return stripped


def _distinct(texts: Iterable[str]) -> list[str]:
    stripped = (strip_fragments(text).strip() for text in texts)
    return list(dict.fromkeys(filter(None, stripped)))


def _event_time(value: datetime | str | None) -> datetime | None:
    return dates.parse_time(value, typed=True) if value else None


def _warnings(change: Changeset, given: str) -> tuple[str, ...]:
    leaked = strip_fragments(text := as_text(given)) != text
    return (*change.warnings, *(["Tool-call markup was stripped from the text."] if leaked else []))
