"""Consolidating a store: stripping leaked fragments, merging true duplicates, and reporting both."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lorebook.errors import NotFound
from lorebook.memory.comparison import ask_pairs, catch_up, fingerprint, identical, is_personal, says_the_same
from lorebook.memory.conflicts import Conflict, Conflicts
from lorebook.memory.fields import title_of
from lorebook.memory.fragments import names_a_call, strip_fragments
from lorebook.memory.types import FREE_TEXT, PROVENANCE
from lorebook.memory.undo import TOGETHER, Undone, named, standing, undo
from lorebook.memory.writing import with_labels_of
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record import (
    DEFAULT_BOARD,
    LIVE,
    RETIRED,
    Link,
    Record,
    Stored,
    board_name,
)
from lorebook.model.record_data import to_data
from lorebook.model.values import map_texts
from lorebook.store.history import Event
from lorebook.text.display import counted, one_line
from lorebook.view import View, Views

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset

_SHOWN = 20


@dataclass(frozen=True)
class Strip:
    stored: Stored
    clean: Record


@dataclass(frozen=True)
class Merge:
    duplicate: Stored
    into: Stored


@dataclass(frozen=True)
class Consolidated:
    dry_run: bool
    stripped: Sequence[Strip]
    merged: Sequence[Merge]
    conflicts: Sequence[Conflict]
    problems: Sequence[str]
    """Files that cannot be read."""
    warnings: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "dry_run": self.dry_run,
            "stripped": [{"id": strip.clean.id, "title": strip.clean.title} for strip in self.stripped],
            "merged": [
                {"id": merge.duplicate.record.id, "into": merge.into.record.id, "title": merge.into.record.title}
                for merge in self.merged
            ],
            "conflicts": [conflict.to_json() for conflict in self.conflicts],
            "index_rebuilt": not self.dry_run,
            "problems": list(self.problems),
            "warnings": list(self.warnings),
        }

    def text(self) -> str:
        strip, merge = ("Would strip", "Would merge") if self.dry_run else ("Stripped", "Merged")
        lines = _section(
            f"{strip} tool-call markup from {counted(len(self.stripped), 'record')}",
            [_strip_line(change.clean) for change in self.stripped],
        )
        lines += _section(
            f"{merge} {counted(len(self.merged), 'duplicate')}",
            [f"{m.duplicate.record.short_id} into {named(m.into.record)}" for m in self.merged],
        )
        if not lines:
            lines = ["No markup to strip and no duplicates to merge."]
        elif not self.dry_run:
            lines.append("`lorebook undo ID` takes any of these back.")
        lines += _section(
            f"{counted(len(self.conflicts), 'possible conflict')}; both sides are kept until you `resolve`",
            [f"{c.id} {c.condition}\n    {_said(c.older.record)}\n    {_said(c.newer.record)}" for c in self.conflicts],
        )
        lines += _section(f"{counted(len(self.problems), 'file')} cannot be read", self.problems)
        ending = "Dry run: nothing was changed." if self.dry_run else "The index was brought in line with the files."
        return "\n".join([*lines, *self.warnings, ending])


class Upkeep:
    def __init__(self, views: Views) -> None:
        self._views = views

    def pending(self, board: str | None = "") -> int:
        """How many changes `consolidate` would make. It loads neither the model nor records that need none."""
        with self._views.open() as view:
            strips, merges = _plan(view, board or "")
        return len(strips) + len(merges)

    def consolidate(self, board: str | None = "", *, dry_run: bool = False) -> Consolidated:
        """Repair the index, strip leaked markup, merge true duplicates and list conflicts."""
        with self._views.open() as view:
            board, conflicts = _known_board(view, board) if board else "", Conflicts(self._views)
            if not dry_run and not view.options.read_only:
                self._views.sync.mend()
            catch_up(view)
            with view.change(dry_run=dry_run) as change:
                strips, merges = _plan(view, board)
                _apply(change, strips, merges)
            gone = {merge.duplicate.record.id for merge in merges}
            left = [conflict for conflict in conflicts.open() if _remains(conflict, gone, board)]
            problems = [str(problem) for problem in view.problems() if problem.is_record]
        return Consolidated(dry_run, strips, merges, left, problems, change.warnings)

    def undo(self, name: str, number: int | None = None, *, reason: str = "", dry_run: bool = False) -> Undone:
        """Take back a record's last change, or the one with this number in its history, counted from 1.

        Undoing again goes further back. Undoing a creation deletes the memory, and naming an undo redoes the change.
        """
        with self._views.open() as view:
            return undo(view, name, number, reason, dry_run=dry_run)


def _known_board(view: View, name: str) -> str:
    board, store = board_name(name), view.project.store
    in_use = view.count(Filter(boards=[board], statuses=EVERY_STATUS))
    if not (in_use or board == DEFAULT_BOARD or (store / "boards" / board).is_dir()):
        raise NotFound(f"there is no board {board!r}; leave it out to consolidate the whole store")
    return board


def _plan(view: View, board: str) -> tuple[list[Strip], list[Merge]]:
    """Covers the store in use, and no sibling worktree's or the user's. A change that was undone is not made again."""
    strips = list(_strips(view, board))
    return strips, list(_merges(view, board, strips))


def _eligible(view: View, board: str, records: Iterable[Stored]) -> list[Stored]:
    own = (s for s in records if s.store == view.project.store and board in ("", s.record.board))
    return sorted(own, key=lambda stored: (stored.record.created or stored.updated, stored.record.id))


def _declined(view: View, stored: Stored, action: str) -> bool:
    events = standing(view.history(stored))
    return any(str(event.data.get("undoes")).startswith(f"{action} ") for event in events)


def _strips(view: View, board: str) -> Iterator[Strip]:
    marked = view.select(Filter(with_markup=True))
    for stored in _eligible(view, board, (s for s in marked if names_a_call(json.dumps(to_data(s.record))))):
        if stored.record.status in RETIRED:
            continue
        if (clean := _stripped(stored.record)) != stored.record and not _declined(view, stored, "strip"):
            yield Strip(stored, clean)


def _merges(view: View, board: str, strips: list[Strip]) -> Iterator[Merge]:
    found = view.by_id(ask_pairs(view, lambda pairs: pairs.with_twins()))
    cleaned = {strip.clean.id: replace(strip.stored, record=strip.clean) for strip in strips}
    for wanted in {_fingerprint(stored) for stored in cleaned.values()}:
        found |= {stored.record.id: stored for stored in identical(view, wanted)}
    groups: dict[str, list[Stored]] = defaultdict(list)
    for stored in _eligible(view, board, (found | cleaned).values()):
        if stored.record.kind == "memory" and stored.record.current_status in LIVE:
            groups[_fingerprint(stored) + _substance(stored.record)].append(stored)
    for group in (same for alike in groups.values() for same in _saying_the_same(alike)):
        keeper = next((stored for stored in group if FREE_TEXT not in stored.record.metadata), group[0])
        others = (stored for stored in group if stored is not keeper)
        yield from (Merge(stored, keeper) for stored in others if not _declined(view, stored, "merge"))


def _apply(change: Changeset, strips: list[Strip], merges: list[Merge]) -> None:
    latest: dict[str, Stored] = {}
    for strip in strips:
        event = Event("strip", "Tool-call markup had leaked into the text.")
        latest[strip.clean.id] = change.update(strip.stored, strip.clean, event)
    for merge in merges:
        duplicate, keeper = (latest.get(stored.record.id, stored) for stored in (merge.duplicate, merge.into))
        latest[keeper.record.id] = fold(change, duplicate, keeper, merged(keeper.record, duplicate.record))


def fold(
    change: Changeset, duplicate: Stored, keeper: Stored, kept: Record, reason: str = "", data: Mapping[str, Any] = {}
) -> Stored:
    """Retire a duplicate, and make `kept` of the memory that stays. Undoing either change undoes both."""
    old = duplicate.record
    retired = replace(old, status="superseded", links=(*old.links, Link(kept.id, "superseded_by")))
    event = Event("merge", reason or f"A duplicate of {kept.short_id}.", data={TOGETHER: [kept.id], **data})
    change.update(duplicate, retired, event)
    if (kept := change.cleaned(kept)) == keeper.record:
        return keeper
    event = Event("absorb", f"Took over from its duplicate {old.short_id}.", data={TOGETHER: [old.id], **data})
    return change.update(keeper, kept, event)


def _remains(conflict: Conflict, merged_away: set[str], board: str) -> bool:
    sides = (conflict.newer.record, conflict.older.record)
    return any(board in ("", side.board) for side in sides) and not any(side.id in merged_away for side in sides)


def _saying_the_same(alike: list[Stored]) -> list[list[Stored]]:
    groups: list[list[Stored]] = []
    for stored in alike:
        if group := next((g for g in groups if says_the_same(g[0].record, stored.record)), None):
            group.append(stored)
        else:
            groups.append([stored])
    return groups


def merged(keeper: Record, duplicate: Record) -> Record:
    """The memory that stays, with whatever only its duplicate had."""
    cited = {(evidence.path, evidence.hash) for evidence in keeper.evidence}
    return replace(
        with_labels_of(keeper, duplicate),
        evidence=(*keeper.evidence, *(e for e in duplicate.evidence if (e.path, e.hash) not in cited)),
        importance=max(keeper.importance, duplicate.importance),
    )


def _fingerprint(stored: Stored) -> str:
    return fingerprint(stored.record, personal=is_personal(stored))


def _substance(record: Record) -> str:
    """What must also be equal, since a merge would lose it."""
    metadata = sorted((key, repr(value)) for key, value in record.metadata.items() if key not in PROVENANCE)
    return repr((record.details.split(), metadata, record.extra, record.expires, record.criteria, record.constraints))


def _stripped(record: Record) -> Record:
    statement = strip_fragments(record.statement)
    if record.kind == "memory" and record.statement and not (statement or record.details):
        return replace(record, status="deleted")
    made_from_text = statement and record.title == title_of(record.statement)
    return replace(
        record,
        title=title_of(statement) if made_from_text else strip_fragments(record.title) or record.title,
        statement=statement,
        details=strip_fragments(record.details),
        criteria=tuple(filter(None, map(strip_fragments, record.criteria))),
        constraints=tuple(filter(None, map(strip_fragments, record.constraints))),
        metadata=map_texts(record.metadata, strip_fragments),
    )


def _section(heading: str, rows: Sequence[str]) -> list[str]:
    more = [f"  and {len(rows) - _SHOWN:,} more"] if len(rows) > _SHOWN else []
    return [f"{heading}:", *(f"  {row}" for row in rows[:_SHOWN]), *more] if rows else []


def _strip_line(record: Record) -> str:
    return f"{named(record)} (nothing else: deleted)" if record.status == "deleted" else named(record)


def _said(record: Record) -> str:
    return f"{record.short_id} {one_line(record.statement or record.title, 200)}"
