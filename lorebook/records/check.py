"""What needs a person's attention: stale memories, open conflicts and unreadable records."""

from __future__ import annotations

from textwrap import indent
from typing import TYPE_CHECKING, Any

from lorebook.catalog import Selection
from lorebook.memory.listing import Memory, sighted
from lorebook.memory.report import conflict_text, memory_line
from lorebook.memory.shapes import conflict_json, item_json, stale_warnings
from lorebook.records.answer import Answer
from lorebook.store.evidence_changes import what_changed
from lorebook.text.display import counted, one_line
from lorebook.workspace import Workspace

if TYPE_CHECKING:
    from lorebook import Lorebook


def check(book: Lorebook) -> Answer:
    """Reads all cited code afresh. `ok` is about this checkout's own store; findings elsewhere are only listed."""
    catalog, own = book.catalog, book.project.store
    catalog.refresh(force=True)
    cited = catalog.select(Selection(kind="memory", statuses=["active"], with_evidence=True, order="oldest"))
    marked = catalog.select(Selection(kind="memory", statuses=["potentially_stale"], order="oldest"))
    memories = sighted(Workspace(book.views), cited + marked)
    stale = [memory for memory in memories if memory.status == "potentially_stale"]
    unchecked = list(dict.fromkeys(s.cause for memory in memories for s in memory.sightings if s.cause))
    conflicts = book.conflicts.open()
    unread = [one_line(str(problem)) for problem in catalog.problems() if problem.is_record]
    involved = [memory.stored for memory in stale] + [side for c in conflicts for side in (c.newer, c.older)]
    findings = [_finding(book, memory) for memory in stale]
    data = {
        "ok": not (unread or unchecked) and all(stored.store != own for stored in involved),
        "stale": [finding.data for finding in findings],
        "conflicts": [*map(conflict_json, conflicts)],
        "unreadable": unread,
        "unchecked": unchecked,
    }
    parts = [*(f.text for f in findings), *map(conflict_text, conflicts), *(f"Unreadable: {file}" for file in unread)]
    parts += [f"Evidence was not checked: {cause}" for cause in unchecked]
    summary = [f"{counted(len(stale), 'stale memory', 'stale memories')}, {counted(len(conflicts), 'open conflict')}."]
    if stale:
        summary.append("If a memory still holds: lorebook update ID --confirm")
    if conflicts:
        summary.append("To settle a conflict: lorebook resolve CONFLICT --keep ID|both")
    return Answer(data, "\n\n".join([*parts, "\n".join(summary)]))


def _finding(book: Lorebook, memory: Memory) -> Answer:
    lines = [memory_line(memory.stored, memory.sightings)]
    changes: list[dict[str, Any]] = []
    for sighting in (sighting for sighting in memory.sightings if sighting.stale):
        diff = what_changed(book.tree, sighting)
        changes.append({"location": sighting.location, "state": sighting.state, "diff": diff or None})
        lines += [indent(stale_warnings([sighting])[0], "  "), *([indent(diff, "    ")] if diff else [])]
    if not changes:
        lines.append("  It was marked stale by hand.")
    return Answer(item_json(memory.stored, memory.sightings) | {"changes": changes}, "\n".join(lines))
