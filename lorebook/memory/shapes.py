"""Memories and conflicts as JSON: totem's shapes and key spelling, with more keys."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from lorebook.model.record import Evidence, Record, Stored

if TYPE_CHECKING:
    from lorebook.memory.conflicts import Conflict
    from lorebook.memory.memories import Written
    from lorebook.store.evidence import Sighting

TOTEM_SCHEMA = 3


def shown_status(record: Record, sightings: Sequence[Sighting]) -> str:
    """Staleness is worked out on reading and never stored."""
    return "potentially_stale" if record.status == "active" and any(s.stale for s in sightings) else record.status


def stale_warnings(sightings: Sequence[Sighting]) -> list[str]:
    unchecked = [f"The code at {s.location} was not checked: {s.cause}" for s in sightings if s.cause]
    return [f"The code at {s.trouble}." for s in sightings if s.stale] + unchecked


def item_json(stored: Stored, sightings: Sequence[Sighting] = ()) -> dict[str, Any]:
    """With the `sightings` of its evidence, the item shows today's places, status and warnings."""
    record = stored.record
    seen = [_sighting_json(sighting) for sighting in sightings]
    optional = {
        "handle": record.handle,
        "board": record.board,
        "topics": list(record.topics),
        "files": list(record.files),
        "eventAt": _time(record.event_at),
        "warnings": stale_warnings(sightings),
    }
    return {
        "id": record.id,
        "type": record.type,
        "title": record.title,
        "statement": record.statement,
        "details": record.details or None,
        "tags": list(record.tags),
        "status": shown_status(record, sightings),
        "confidence": record.confidence,
        "importance": record.importance,
        "scope": record.scope or None,
        "evidence": seen or [_evidence_json(evidence) for evidence in record.evidence],
        "relatedMemoryIds": record.linked("related"),
        "createdAt": _time(record.created),
        "updatedAt": _time(stored.updated),
        "verifiedAt": _time(record.verified_at),
        "verifiedCommit": record.verified_commit or None,
        "schemaVersion": TOTEM_SCHEMA,
        "metadata": record.metadata or None,
        "links": [{"kind": link.kind, "to": link.to} for link in record.links],
        "origin": stored.origin,
    } | {key: value for key, value in optional.items() if value}


def conflict_json(conflict: Conflict) -> dict[str, Any]:
    new, old = conflict.newer.record, conflict.older.record
    resolution = conflict.resolution
    return {
        "id": conflict.id,
        "itemA": new.id,
        "itemB": old.id,
        "claimA": new.statement,
        "claimB": old.statement,
        "condition": conflict.condition,
        "resolutionOptions": [f"Keep new: {new.title}", f"Keep existing: {old.title}", "Keep both"],
        "recommended": "Check both against the code, then keep the one that holds",
        "rule": conflict.rule,
        "possible": conflict.possible,
        "resolvedAt": _time(resolution.at) if resolution else None,
        "resolution": resolution.text if resolution else None,
        "winner": (resolution.winner or None) if resolution else None,
    }


def written_json(written: Written) -> dict[str, Any]:
    """What creating a memory answers."""
    stored = written.stored
    return {
        "id": stored.record.id,
        "status": shown_status(stored.record, written.sightings),
        "warnings": [*written.warnings, *stale_warnings(written.sightings)] or None,
        "conflicts": [conflict_json(conflict) for conflict in written.conflicts] or None,
        "duplicate": written.duplicate,
        "similar": [other.record.id for other in written.similar],
        "origin": stored.origin,
        "path": str(stored.path),
    }


def changed_json(written: Written) -> dict[str, Any]:
    """What changing a memory answers: the item, and what there is to say about the write."""
    said = {key: value for key, value in written_json(written).items() if value}
    return item_json(written.stored, written.sightings) | said


def _evidence_json(evidence: Evidence) -> dict[str, Any]:
    return {
        "path": evidence.path,
        "startLine": evidence.start,
        "endLine": evidence.end,
        "contentHash": evidence.hash,
        "kind": evidence.kind,
        "commit": evidence.commit or None,
        "capturedAt": _time(evidence.captured),
    }


def _sighting_json(sighting: Sighting) -> dict[str, Any]:
    today = {"path": sighting.path, "startLine": sighting.start, "endLine": sighting.end, "state": sighting.state}
    return _evidence_json(sighting.evidence) | today


def _time(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None
