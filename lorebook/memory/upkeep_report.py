"""What consolidation and undo report, as data and as text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lorebook.memory.shapes import conflict_json
from lorebook.text.dates import format_time
from lorebook.text.display import counted, one_line

if TYPE_CHECKING:
    from lorebook.memory.conflicts import Conflict
    from lorebook.memory.consolidation import Merge, Strip
    from lorebook.memory.undo import Reverted
    from lorebook.model.record import Record

_SHOWN = 20


@dataclass(frozen=True)
class Consolidated:
    dry_run: bool
    stripped: Sequence[Strip]
    merged: Sequence[Merge]
    conflicts: Sequence[Conflict]
    problems: Sequence[str]
    """Files that cannot be read."""
    warnings: Sequence[str] = ()

    def to_data(self) -> dict[str, Any]:
        return {
            "dry_run": self.dry_run,
            "stripped": [{"id": strip.clean.id, "title": strip.clean.title} for strip in self.stripped],
            "merged": [
                {"id": merge.duplicate.record.id, "into": merge.into.record.id, "title": merge.into.record.title}
                for merge in self.merged
            ],
            "conflicts": [conflict_json(conflict) for conflict in self.conflicts],
            "index_rebuilt": not self.dry_run,
            "problems": list(self.problems),
            "warnings": list(self.warnings),
        }

    def text(self) -> str:
        strip, merge = ("Would strip", "Would merge") if self.dry_run else ("Stripped", "Merged")
        lines = _section(
            f"{strip} tool-call markup from {counted(len(self.stripped), 'record')}",
            [_stripped(change.clean) for change in self.stripped],
        )
        lines += _section(
            f"{merge} {counted(len(self.merged), 'duplicate')}",
            [f"{m.duplicate.record.short_id} into {_named(m.into.record)}" for m in self.merged],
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
        ending = "Dry run: nothing was changed." if self.dry_run else "The index was rebuilt from the files."
        return "\n".join([*lines, *self.warnings, ending])


@dataclass(frozen=True)
class Undone:
    dry_run: bool
    reverted: Sequence[Reverted]
    """The record that was asked for, then the others that the same change touched."""
    warnings: Sequence[str] = ()

    def to_data(self) -> dict[str, Any]:
        steps = [
            {
                "id": step.stored.record.id,
                "title": step.stored.record.title,
                "status": step.stored.record.status,
                "action": step.event.action,
                "at": format_time(step.event.at),
                "fields": list(step.fields),
            }
            for step in self.reverted
        ]
        return {"dry_run": self.dry_run, "undone": steps, "warnings": list(self.warnings)}

    def text(self) -> str:
        lines = []
        for step in self.reverted:
            record = step.stored.record
            effects = [f"status {record.status}" if name == "status" else name for name in step.fields]
            what = f"{'Would undo' if self.dry_run else 'Undid'} `{step.event.action}` of {_named(record)}"
            lines.append(what + (f" ({', '.join(effects)})" if effects else ""))
        return "\n".join([*lines, *self.warnings])


def _section(heading: str, rows: Sequence[str]) -> list[str]:
    more = [f"  and {len(rows) - _SHOWN:,} more"] if len(rows) > _SHOWN else []
    return [f"{heading}:", *(f"  {row}" for row in rows[:_SHOWN]), *more] if rows else []


def _named(record: Record) -> str:
    return f"{record.short_id} {one_line(record.title, 70)}"


def _stripped(record: Record) -> str:
    return f"{_named(record)} (nothing else: deleted)" if record.status == "deleted" else _named(record)


def _said(record: Record) -> str:
    return f"{record.short_id} {one_line(record.statement or record.title, 200)}"
