"""A memory as an update would leave it."""

from dataclasses import replace
from typing import Any

from lorebook.errors import InvalidInput
from lorebook.memory.fields import read_evidence, read_links, with_fields
from lorebook.memory.types import TYPES, check_bug_step, memory_type, read_metadata, require_metadata
from lorebook.model.record import Record
from lorebook.store.git import head_commit
from lorebook.text.dates import now
from lorebook.workspace import Workspace


def edited(workspace: Workspace, old: Record, **fields: Any) -> Record:
    name, evidence = fields.pop("type", None), fields.pop("evidence", None)
    links, unlink = (read_links(workspace, fields.pop(key, None)) for key in ("links", "unlink"))
    merged, whole = fields.pop("metadata", None), fields.pop("whole_metadata", None)
    record = with_fields(workspace, old, fields)
    if name or merged is not None or whole is not None:
        record = _with_metadata(record, memory_type(name).name if name else old.type, merged, whole)
    if evidence is not None:
        record = replace(record, evidence=read_evidence(workspace, evidence))
    if any(link.to == old.id for link in links):
        raise InvalidInput("a memory cannot link to itself")
    kept = [link for link in record.links if link.to not in {gone.to for gone in unlink}]
    return replace(record, links=tuple(dict.fromkeys((*kept, *links))))


def confirmed(workspace: Workspace, record: Record) -> Record:
    """The memory tied to the code as it is today."""
    from lorebook.store.evidence_changes import successor

    tree, project = workspace.tree, workspace.project
    evidence = tree.capture(successor(tree, sighting) for sighting in tree.check(record.evidence))
    commit = head_commit(project.root) if project.checkout else ""
    status = "active" if record.status == "potentially_stale" else record.status
    return replace(record, evidence=evidence, status=status, verified_at=now(), verified_commit=commit)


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


def filled_from(record: Record, repeat: Record) -> Record:
    """A memory that was stored again, with whatever only the repeat had. Nothing that it has is replaced."""
    return replace(
        with_labels_of(record, repeat),
        details=record.details or repeat.details,
        evidence=record.evidence or repeat.evidence,
        metadata=record.metadata | {key: value for key, value in repeat.metadata.items() if key not in record.metadata},
    )


def _with_metadata(record: Record, type_name: str, merged: Any, whole: Any) -> Record:
    kind, old = TYPES.get(type_name), record.metadata
    given = (old if whole is None else read_metadata(kind, whole)) | read_metadata(kind, merged, merging=True)
    metadata = {key: value for key, value in given.items() if value is not None}
    if kind:
        require_metadata(kind, metadata, old if type_name == record.type else None)
    if type_name == "bug":
        state = old.get("state", "open")
        check_bug_step(state, metadata.setdefault("state", state))
    return replace(record, type=type_name, metadata=metadata)
