"""The one way in which a memory is stored: `store` under the lock, then `with_related` to answer the writer."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lorebook.embedding.profiles import profile_of
from lorebook.errors import StoreError
from lorebook.memory.comparison import fingerprint, identical, is_personal, says_the_same, similar
from lorebook.memory.conflicts import Conflicts
from lorebook.memory.results import Written, similar_note
from lorebook.memory.subjects import MOST_EARLIER, WORTH_NAMING, earlier_than
from lorebook.memory.types import FREE_TEXT, PROVENANCE
from lorebook.model.filter import Filter
from lorebook.model.record import (
    LIVE,
    RETIRED,
    Link,
    Record,
    Stored,
)
from lorebook.model.temporary import has_lapsed
from lorebook.names import next_handles
from lorebook.store.history import Event, changes_between
from lorebook.text.dates import now
from lorebook.view import View

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset


MOST_LINKS = 3
_REMEMBERED = 100
_WORTH_ASKING = 0.12


def store(view: View, change: Changeset, draft: Record, *, user: bool = False) -> Written:
    """Add a memory to an open changeset. If it is stored already, that memory gains what only the draft has."""
    record = change.cleaned(draft)
    wanted = fingerprint(record, personal=user or view.project.is_user_store)
    for known in {stored.record.id: stored for stored in (*identical(view, wanted), *change.records)}.values():
        if fingerprint(known.record, personal=is_personal(known)) == wanted and _stands_in(known.record, record):
            filled = change.cleaned(_filled_from(known.record, record))
            if gained := tuple(changes_between(known.record, filled)):
                known = change.update(known, filled, Event("update", "stored again with more"))
            return Written(known, duplicate=True, gained=gained)
    return Written(add_new(view, change, record, user=user))


def add_new(view: View, change: Changeset, record: Record, *, user: bool = False, **event_data: Any) -> Stored:
    """Add a memory that is known to be no repeat. A learning gets a handle, and links to what shares its topics."""
    if record.type == "learning":
        personal = user or view.project.is_user_store
        handle = record.handle or next_handles(view, change, "learning", record.board, user=personal)[0]
        record = TopicLinks().link(replace(record, handle=handle), _sharing_topics(view, change, record, personal))
    author = record.metadata.get("author")
    event = Event("create", agent=author if isinstance(author, str) else "", data=event_data)
    return change.add(record, [event], user=user)


def with_related(view: View, written: Written, *, look_alikes: bool = True) -> Written:
    """The answer to a committed write, with the earlier memories that it conflicts with or resembles."""
    try:
        conflicts = tuple(Conflicts(view.views).open(about=[written.id], limit=10))
        written = replace(written, conflicts=conflicts, sightings=view.sightings([written.record])[0])
        alike, earlier = _close_to(view, [written])[0] if look_alikes and written.created else ([], ())
    except StoreError as error:  # The write has succeeded, and must not be reported as a failure.
        return replace(written, warnings=(*written.warnings, f"Not checked for conflicts: {error}"))
    rivals = {side.record.id for c in conflicts if c.possible for side in (c.newer, c.older)}
    alike = [other for other in alike if other.record.id not in rivals]
    warnings = (*written.warnings, *map(similar_note, alike))
    return replace(written, similar=tuple(alike), earlier=earlier, is_new=look_alikes, warnings=warnings)


def with_questions(view: View, memories: Sequence[Stored]) -> list[Written]:
    """For memories that one committed change stored together, what their writer is asked about each."""
    written = [Written(stored, is_new=True) for stored in memories]
    with suppress(StoreError):
        return [replace(w, earlier=earlier) for w, (_, earlier) in zip(written, _close_to(view, written), strict=True)]
    return written


def _close_to(view: View, batch: Sequence[Written]) -> list[tuple[list[Stored], tuple[Stored, ...]]]:
    """For each memory, its look-alikes, and the few earlier memories outside the batch that are on its subject."""
    ids, found = [written.id for written in batch], []
    nearest = earlier_than(view, ids)
    scale = profile_of(view.settings.model).calibration
    close = min(scale.same_subject, scale.same_meaning)
    for written in batch:
        near = nearest.get(written.id, [])
        alike = similar(view, written.stored, {other.id: other.cosine for other in near})
        same_store = [other.record.id for other in alike if is_personal(other) == is_personal(written.stored)]
        near = [other for other in near if other.id not in ids and other.promise >= WORTH_NAMING]
        # In a small store even unrelated memories stand out, so one must also be close in itself.
        asked = near if any(other.promise >= _WORTH_ASKING and other.cosine >= close for other in near) else []
        keys = dict.fromkeys([*same_store, *(other.id for other in asked)])
        known = view.by_id(wanted := [key for key in keys if key not in ids][:MOST_EARLIER])
        found.append((alike, tuple(known[key] for key in wanted if key in known)))
    return found


def _stands_in(known: Record, record: Record) -> bool:
    """Free text goes when its scope is next written, so it cannot stand in for a memory that must stay."""
    lasts = FREE_TEXT in record.metadata or FREE_TEXT not in known.metadata
    return lasts and known.kind == "memory" and known.current_status in LIVE and says_the_same(known, record)


def with_labels_of(record: Record, other: Record) -> Record:
    """The record with the other's tags, topics, files and links as well."""
    return replace(
        record,
        tags=(*record.tags, *other.tags),
        topics=(*record.topics, *other.topics),
        files=(*record.files, *other.files),
        links=(*record.links, *(link for link in other.links if link.to != record.id)),
        event_at=record.event_at or other.event_at,
    )


def _filled_from(record: Record, repeat: Record) -> Record:
    """A memory that was stored again, with whatever only the repeat had. Only its end can be replaced."""
    more = {key: value for key, value in repeat.metadata.items() if key not in (*record.metadata, *PROVENANCE)}
    return replace(
        with_labels_of(record, repeat),
        details=record.details or repeat.details,
        evidence=record.evidence or repeat.evidence,
        metadata=record.metadata | more,
        expires=repeat.expires or record.expires,
        verified_at=now() if has_lapsed(record) and not repeat.created else record.verified_at,
    )


def _sharing_topics(view: View, change: Changeset, record: Record, personal: bool) -> list[tuple[str, int]]:
    """The latest memories in its store, each with the number of topics that it shares with the record."""
    if len(record.topics) < 2:
        return []
    origins = ["user"] if personal else ["project", "worktree"]
    sharing = Filter(kinds=["memory"], statuses=LIVE, origins=origins, topics=record.topics)
    latest = (s.record for s in (*reversed(change.records), *view.select(sharing, "created", _REMEMBERED)))
    return [(r.id, len({*record.topics} & {*r.topics})) for r in latest if r.kind == "memory" and r.status in LIVE]


class TopicLinks:
    """Links the records of one batch, oldest first, that share two topics. Each gets only a few links."""

    def __init__(self) -> None:
        self._latest: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))

    def link(self, record: Record, stored: Iterable[tuple[str, int]] = ()) -> Record:
        """`stored` offers ids from outside the batch, each with the number of topics that it shares."""
        if record.status in RETIRED or len(record.topics) < 2:
            return record
        shared = Counter(key for topic in record.topics for key in reversed(self._latest[topic]))
        shared.update(dict(stored))
        for topic in record.topics:
            self._latest[topic].append(record.id)
        links = (Link(key) for key, count in shared.most_common(MOST_LINKS) if count >= 2)
        return replace(record, links=(*record.links, *links))
