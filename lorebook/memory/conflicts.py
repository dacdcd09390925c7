"""Conflicts between memories: listing them, resolving them, and taking a resolution back.

A conflict is never stored: it follows from two memories. Its resolution is an event in both their histories.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from lorebook.errors import InvalidInput, NotFound
from lorebook.index.interface import Pair
from lorebook.memory.comparison import ask_pairs
from lorebook.memory.lifecycle import set_status, status_before, supersede
from lorebook.model.record import (
    LIVE,
    Record,
    Stored,
)
from lorebook.names import record_ids
from lorebook.store.files import short_digest
from lorebook.store.history import Event, wording
from lorebook.text.dates import format_day
from lorebook.text.display import one_line
from lorebook.view import View, Views

_CERTAIN = ("evidence", "title")
_SIDES = {"new": "newer", "newer": "newer", "existing": "older", "old": "older", "older": "older"}


@dataclass(frozen=True)
class Resolution:
    text: str
    winner: str
    """The id of the memory that stayed. Empty if both did."""
    at: datetime


@dataclass(frozen=True)
class Conflict:
    id: str
    """The same for two memories wherever and whenever they meet."""
    newer: Stored
    older: Stored
    rule: str
    """`evidence` or `title`; for a possible conflict, `number`, `name` or `negation`.

    A verdict on two memories in which no rule had found a conflict has `subject`.
    """
    condition: str
    """Why they conflict, as a phrase."""
    resolution: Resolution | None = None
    warnings: tuple[str, ...] = ()
    """What the caller who has just resolved or reopened it must be told."""

    @property
    def possible(self) -> bool:
        return self.rule not in _CERTAIN

    def to_json(self) -> dict[str, Any]:
        new, old = self.newer.record, self.older.record
        resolution = self.resolution
        return {
            "id": self.id,
            "itemA": new.id,
            "itemB": old.id,
            "claimA": new.statement,
            "claimB": old.statement,
            "condition": self.condition,
            "resolutionOptions": [f"Keep new: {new.title}", f"Keep existing: {old.title}", "Keep both"],
            "recommended": "Check both against the code, then keep the one that holds",
            "rule": self.rule,
            "possible": self.possible,
            "resolvedAt": resolution.at.isoformat() if resolution else None,
            "resolution": resolution.text if resolution else None,
            "winner": (resolution.winner or None) if resolution else None,
        }

    def text(self) -> str:
        if self.resolution:
            kind, why = "Resolved conflict", self.resolution.text
        else:
            kind, why = "Possible conflict" if self.possible else "Conflict", self.condition
        lines = [f"{kind} {self.id}: {one_line(why)}"]
        for age, side in (("existing", self.older), ("new", self.newer)):
            marks = ", ".join((age, day_of(side), *unusual_marks(side, side.record.current_status)))
            lines.append(
                f"  {side.record.short_id} ({marks}) {one_line(side.record.statement or side.record.title, 200)}"
            )
        return "\n".join(lines)


def day_of(stored: Stored) -> str:
    return format_day(stored.record.event_at or stored.record.created or stored.updated)


def unusual_marks(stored: Stored, status: str) -> list[str]:
    """The status and the origin, unless they are the usual ones."""
    return [mark for mark in (status, stored.origin) if mark not in ("active", "project")]


def conflict_id(one: str, other: str) -> str:
    return f"c-{short_digest(' '.join(sorted((one, other))))[:10]}"


def resolution_event(
    one: Record, other: Record, text: str, *, winner: str = "", rule: str = "title", condition: str = ""
) -> Event:
    """Resolves their conflict when added to both histories. Keeping both holds until a statement changes."""
    first, second = sorted((one, other), key=lambda record: record.id)
    data = {"conflict": conflict_id(one.id, other.id), "between": [first.id, second.id], "rule": rule}
    said = {"condition": condition, "wording": wording(first) + wording(second), "winner": winner}
    return Event("resolve", text, data=data | said)


class Conflicts:
    def __init__(self, views: Views) -> None:
        self._views = views

    def open(self, *, about: Sequence[str] | None = None, limit: int | None = None) -> list[Conflict]:
        """Unresolved conflicts, certain ones first. `about` keeps those that involve one of these whole ids."""
        with self._views.open() as view:
            return _loaded(view, _open_pairs(view, about)[:limit])

    def around(self, ids: Sequence[str], limit: int) -> tuple[list[Conflict], int, int]:
        """Those that involve these ids, then others; how many in all involve the ids, and how many are open."""
        with self._views.open() as view:
            pairs, wanted = _open_pairs(view, None), set(ids)
            near = [pair for pair in pairs if pair.a in wanted or pair.b in wanted]
            return _loaded(view, list(dict.fromkeys([*near, *pairs[:limit]]))[:limit]), len(near), len(pairs)

    def count(self) -> int:
        """How many are open, without reading any record."""
        with self._views.open() as view:
            return len(_open_pairs(view, None))

    def resolved(self) -> list[Conflict]:
        """Conflicts whose resolution still stands, the latest first."""
        with self._views.open() as view:
            events = {ids: Event.from_data(data) for ids, data in ask_pairs(view, lambda pairs: pairs.resolutions())}
            pairs = [Pair(*ids, str(e.data.get("rule")), str(e.data.get("condition", ""))) for ids, e in events.items()]
            latest = {conflict_id(*ids): event for ids, event in events.items()}
            found = []
            for conflict in _loaded(view, pairs):
                event, sides = latest[conflict.id], (conflict.newer.record, conflict.older.record)
                winner = str(event.data.get("winner", ""))
                if winner:
                    stands = all(side.status not in LIVE for side in sides if side.id != winner)
                else:
                    stands = event.data.get("wording") == resolution_event(*sides, "").data["wording"]
                if stands:
                    found.append((event.at, replace(conflict, resolution=Resolution(event.reason, winner, event.at))))
            return [conflict for _, conflict in sorted(found, key=lambda item: item[0], reverse=True)]

    def get(self, name: str) -> Conflict:
        """The open or resolved conflict with this id, or a unique prefix of it."""
        with self._views.open() as view:
            wanted = "c-" + one_line(name).strip("[]").lower().removeprefix("c-")
            pairs = [pair for pair in _open_pairs(view, None) if conflict_id(pair.a, pair.b).startswith(wanted)]
            found = _loaded(view, pairs[:2]) or [c for c in self.resolved() if c.id.startswith(wanted)]
            if len(found) != 1 or wanted == "c-":
                cause = "names several conflicts" if len(found) > 1 else "is not a conflict's id"
                raise NotFound(
                    f'{one_line(name, 80)!r} {cause}; `lorebook conflicts` or list(kind="conflict") shows them'
                )
            return found[0]

    def resolve(self, name: str, *, keep: str | None = None, resolution: str = "") -> Conflict:
        """Keep `both`, or one memory (its id, `new` or `existing`), which then supersedes the other.

        Without `keep`, a resolution such as "Keep existing: ..." picks that side, and any other keeps both.
        """
        with self._views.open() as view:
            if not keep and not resolution.strip():
                raise InvalidInput("say what to keep: the id of the memory that holds, or `both`")
            ask_pairs(view, lambda pairs: pairs.open(None))  # Catches up before the lock is taken.
            with view.change() as change:
                if (conflict := self.get(name)).resolution:
                    raise InvalidInput(f"{conflict.id} is already resolved; undo that first")
                sides = [conflict.newer, conflict.older]
                winner = _winner(view, conflict, keep or _side_named(resolution))
                text = resolution.strip() or (f"Kept {winner.record.short_id}" if winner else "Kept both")
                kept = winner.record.id if winner else ""
                event = resolution_event(
                    sides[0].record,
                    sides[1].record,
                    text,
                    winner=kept,
                    rule=conflict.rule,
                    condition=conflict.condition,
                )
                if winner:
                    loser = conflict.older if winner is conflict.newer else conflict.newer
                    supersede(change, loser, winner, text)
                for side in sides:
                    change.log(side, event)
            return replace(self.get(conflict.id), warnings=tuple(change.warnings))

    def reopen(self, name: str, reason: str = "") -> Conflict:
        """Undo a resolution. A memory that it superseded comes back."""
        with self._views.open() as view:
            with view.change() as change:
                conflict = self.get(name)
                if (resolution := conflict.resolution) is None:
                    raise InvalidInput(f"{conflict.id} is open; there is no resolution to undo")
                sides = sorted((conflict.newer, conflict.older), key=lambda side: side.record.id)
                event = Event("reopen", reason, data={"conflict": conflict.id, "between": [s.record.id for s in sides]})
                for side in sides:
                    if side.record.status == "superseded" and resolution.winner not in ("", side.record.id):
                        status = status_before(view, side)
                        set_status(view, change, side, status, reason or f"{conflict.id} was reopened")
                    change.log(side, event)
            (reopened,) = _loaded(
                view, [Pair(sides[0].record.id, sides[1].record.id, conflict.rule, conflict.condition)]
            )
            return replace(reopened, warnings=tuple(change.warnings))


def _open_pairs(view: View, about: Sequence[str] | None) -> list[Pair]:
    return ask_pairs(view, lambda pairs: pairs.open(about))


def _loaded(view: View, pairs: list[Pair]) -> list[Conflict]:
    known = view.by_id([key for pair in pairs for key in (pair.a, pair.b)])
    conflicts = []
    for a, b, rule, condition in pairs:
        if a in known and b in known:
            older, newer = sorted((known[a], known[b]), key=lambda side: side.record.created or side.updated)
            conflicts.append(Conflict(conflict_id(a, b), newer, older, rule, condition))
    return conflicts


def _winner(view: View, conflict: Conflict, keep: str) -> Stored | None:
    if (word := keep.strip("[] ").lower()) == "both":
        return None
    sides = {"newer": conflict.newer, "older": conflict.older}
    if word in _SIDES:
        return sides[_SIDES[word]]
    named = [side for side in sides.values() if side.record.id in record_ids(view, keep, side.record.board)]
    if len(named) != 1:
        choices = f"{conflict.newer.record.short_id}, {conflict.older.record.short_id} or both"
        raise InvalidInput(f"keep must be {choices}, not {one_line(keep, 80)!r}")
    return named[0]


def _side_named(resolution: str) -> str:
    match = re.fullmatch(r"ke(?:ep|pt) (new|existing)(\.|:.*)?", one_line(resolution), re.IGNORECASE)
    return match[1] if match else "both"
