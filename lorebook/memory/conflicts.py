"""Conflicts between memories: listing them, resolving them, and taking a resolution back.

A conflict is never stored: it follows from two memories. Its resolution is an event in both their histories.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from lorebook.errors import InvalidInput, NotFound
from lorebook.index.sqlite.pairs import Pair, Pairs
from lorebook.memory import lifecycle
from lorebook.memory.likeness import Likeness, wording
from lorebook.model.record import Record, Stored
from lorebook.store.files import short_digest
from lorebook.store.history import Event
from lorebook.text.display import one_line
from lorebook.view import Views
from lorebook.workspace import Workspace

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
    """`evidence` or `title`; for a possible conflict, `number`, `name` or `negation`."""
    condition: str
    """Why they conflict, as a phrase."""
    resolution: Resolution | None = None
    warnings: tuple[str, ...] = ()
    """What the caller who has just resolved or reopened it must be told."""

    @property
    def possible(self) -> bool:
        return self.rule not in _CERTAIN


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
        workspace = Workspace(views)
        self._catalog = workspace.catalog
        self._likeness = Likeness(workspace)

    def open(self, *, about: Sequence[str] | None = None, limit: int | None = None) -> list[Conflict]:
        """Unresolved conflicts, certain ones first. `about` keeps those that involve one of these whole ids."""
        return self._loaded(self._open_pairs(about)[:limit])

    def around(self, ids: Sequence[str], limit: int) -> tuple[list[Conflict], int, int]:
        """Those that involve these ids, then others; how many in all involve the ids, and how many are open."""
        pairs, wanted = self._open_pairs(None), set(ids)
        near = [pair for pair in pairs if pair.a in wanted or pair.b in wanted]
        return self._loaded(list(dict.fromkeys([*near, *pairs[:limit]]))[:limit]), len(near), len(pairs)

    def count(self) -> int:
        """How many are open, without reading any record."""
        return len(self._open_pairs(None))

    def resolved(self) -> list[Conflict]:
        """Conflicts whose resolution still stands, the latest first."""
        self._catalog.refresh()
        events = {ids: Event.from_data(data) for ids, data in self._likeness.read(Pairs.resolutions)}
        pairs = [Pair(*ids, str(e.data.get("rule")), str(e.data.get("condition", ""))) for ids, e in events.items()]
        latest = {conflict_id(*ids): event for ids, event in events.items()}
        found = []
        for conflict in self._loaded(pairs):
            event, sides = latest[conflict.id], (conflict.newer.record, conflict.older.record)
            winner = str(event.data.get("winner", ""))
            if winner:
                stands = all(side.status not in lifecycle.LIVE for side in sides if side.id != winner)
            else:
                stands = event.data.get("wording") == resolution_event(*sides, "").data["wording"]
            if stands:
                found.append((event.at, replace(conflict, resolution=Resolution(event.reason, winner, event.at))))
        return [conflict for _, conflict in sorted(found, key=lambda item: item[0], reverse=True)]

    def get(self, name: str) -> Conflict:
        """The open or resolved conflict with this id, or a unique prefix of it."""
        wanted = "c-" + one_line(name).strip("[]").lower().removeprefix("c-")
        pairs = [pair for pair in self._open_pairs(None) if conflict_id(pair.a, pair.b).startswith(wanted)]
        found = self._loaded(pairs[:2]) or [c for c in self.resolved() if c.id.startswith(wanted)]
        if len(found) != 1 or wanted == "c-":
            cause = "names several conflicts" if len(found) > 1 else "is not a conflict's id"
            raise NotFound(f'{one_line(name, 80)!r} {cause}; `lorebook conflicts` or list(kind="conflict") shows them')
        return found[0]

    def resolve(self, name: str, *, keep: str | None = None, resolution: str = "") -> Conflict:
        """Keep `both`, or one memory (its id, `new` or `existing`), which then supersedes the other.

        Without `keep`, a resolution such as "Keep existing: ..." picks that side, and any other keeps both.
        """
        if not keep and not resolution.strip():
            raise InvalidInput("say what to keep: the id of the memory that holds, or `both`")
        self.count()  # Catches up before the lock is taken.
        with self._catalog.change() as change:
            if (conflict := self.get(name)).resolution:
                raise InvalidInput(f"{conflict.id} is already resolved; undo that first")
            sides = [conflict.newer, conflict.older]
            winner = self._winner(conflict, keep or _side_named(resolution))
            text = resolution.strip() or (f"Kept {winner.record.short_id}" if winner else "Kept both")
            kept = winner.record.id if winner else ""
            event = resolution_event(
                sides[0].record, sides[1].record, text, winner=kept, rule=conflict.rule, condition=conflict.condition
            )
            if winner:
                loser = conflict.older if winner is conflict.newer else conflict.newer
                lifecycle.supersede(change, loser, winner, text)
            for side in sides:
                change.log(side, event)
        return replace(self.get(conflict.id), warnings=tuple(change.warnings))

    def reopen(self, name: str, reason: str = "") -> Conflict:
        """Undo a resolution. A memory that it superseded comes back."""
        with self._catalog.change() as change:
            conflict = self.get(name)
            if (resolution := conflict.resolution) is None:
                raise InvalidInput(f"{conflict.id} is open; there is no resolution to undo")
            sides = sorted((conflict.newer, conflict.older), key=lambda side: side.record.id)
            event = Event("reopen", reason, data={"conflict": conflict.id, "between": [s.record.id for s in sides]})
            for side in sides:
                if side.record.status == "superseded" and resolution.winner not in ("", side.record.id):
                    status = lifecycle.status_before(self._catalog, side)
                    lifecycle.set_status(self._catalog, change, side, status, reason or f"{conflict.id} was reopened")
                change.log(side, event)
        (reopened,) = self._loaded([Pair(sides[0].record.id, sides[1].record.id, conflict.rule, conflict.condition)])
        return replace(reopened, warnings=tuple(change.warnings))

    def _open_pairs(self, about: Sequence[str] | None) -> list[Pair]:
        self._catalog.refresh()
        return self._likeness.read(lambda pairs: pairs.open(about))

    def _loaded(self, pairs: list[Pair]) -> list[Conflict]:
        known = self._catalog.by_id([key for pair in pairs for key in (pair.a, pair.b)]) if pairs else {}
        conflicts = []
        for a, b, rule, condition in pairs:
            if a in known and b in known:
                older, newer = sorted((known[a], known[b]), key=lambda side: side.record.created or side.updated)
                conflicts.append(Conflict(conflict_id(a, b), newer, older, rule, condition))
        return conflicts

    def _winner(self, conflict: Conflict, keep: str) -> Stored | None:
        if (word := keep.strip("[] ").lower()) == "both":
            return None
        sides = {"newer": conflict.newer, "older": conflict.older}
        if word in _SIDES:
            return sides[_SIDES[word]]
        named = [side for side in sides.values() if side.record.id.startswith(word) or side.record.handle == word]
        if len(named) != 1:
            choices = f"{conflict.newer.record.short_id}, {conflict.older.record.short_id} or both"
            raise InvalidInput(f"keep must be {choices}, not {one_line(keep, 80)!r}")
        return named[0]


def _side_named(resolution: str) -> str:
    match = re.fullmatch(r"ke(?:ep|pt) (new|existing)(\.|:.*)?", one_line(resolution), re.IGNORECASE)
    return match[1] if match else "both"
