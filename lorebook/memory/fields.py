"""What a caller gives for a memory, read into the fields of a record."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from lorebook.errors import InvalidInput
from lorebook.model.record import Evidence, Link, Record
from lorebook.model.record_data import from_data, to_data
from lorebook.model.values import as_list, as_names, as_text, as_word
from lorebook.store.access import relative_name
from lorebook.text.dates import parse_time
from lorebook.text.secrets import mask_secrets
from lorebook.workspace import Workspace

PLAIN_FIELDS = (
    *("title", "statement", "details", "tags", "topics", "scope", "importance", "confidence"),
    *("board", "handle", "event_at", "created", "files"),
)
_RESHAPED = ("title", "tags", "topics")
_PROSE = ("title", "statement", "details")
_EVIDENCE_KEYS = {"startline": "start", "endline": "end", "contenthash": "hash", "capturedat": "captured"}
_SHA256 = re.compile("[0-9a-f]{64}")


def masked_early(fields: Mapping[str, Any], masked: set[str]) -> dict[str, Any]:
    """The fields, with credentials masked in those that are cut or lower-cased before a changeset sees them.

    Afterwards it would not recognise them. The kinds that were found are added to `masked`.
    """
    early = {name: mask_secrets(value, masked) if name in _RESHAPED else value for name, value in fields.items()}
    if fields.get("links"):
        early["links"] = [_masked_link(link, masked) for link in _decoded(fields["links"], ",")]
    return early


def _masked_link(link: Any, masked: set[str]) -> Any:
    """A link's kind and target are masked apart: `rotates_key:ID` would read as a label and its credential."""
    if isinstance(link, dict):
        return dict(mask_secrets(list(link.items()), masked))
    return "".join(mask_secrets(link.rpartition(":"), masked)) if isinstance(link, str) else link


def with_fields(workspace: Workspace, record: Record, fields: Mapping[str, Any]) -> Record:
    """The record with these of `PLAIN_FIELDS`. None leaves a field as it is, and an empty value clears it."""
    from lorebook.memory.fragments import strip_fragments

    if unknown := sorted(fields.keys() - PLAIN_FIELDS):
        raise InvalidInput(f"a memory has no field `{unknown[0]}`; a type's own fields go in `metadata`")
    given = {name: value for name, value in fields.items() if value is not None}
    given |= {name: strip_fragments(as_text(given[name])) for name in _PROSE if name in given}
    if "statement" in given and not given["statement"].strip():
        raise InvalidInput("statement: must not be empty; say in a sentence or two what should be remembered")
    for name in [name for name in ("event_at", "created") if given.get(name)]:
        with suppress(InvalidInput):  # `from_data` says what is wrong with it.
            given[name] = parse_time(
                given[name] if isinstance(given[name], datetime) else as_text(given[name]), typed=True
            )
    if "files" in given:
        given["files"] = [relative_name(workspace.project, path) for path in as_names(given["files"])]
    return from_data(to_data(record) | given)


def read_links(workspace: Workspace, given: Any) -> tuple[Link, ...]:
    """Each link is a `Link`, an id, `kind:id` or `{kind: id}`. The record that it names must exist."""
    links = []
    for item in _decoded(given, ","):
        if isinstance(item, Link):
            links.append(item)
            continue
        if isinstance(item, dict):
            pairs = [(item.get("kind", ""), item["to"])] if "to" in item else list(item.items())
        else:
            kind, _, name = as_text(item).rpartition(":")
            pairs = [(kind, name)]
        for kind, names in pairs:
            targets = (workspace.catalog.get(name).record.id for name in as_names(names))
            links += [Link(target, as_word(kind) or "related") for target in targets]
    return tuple(dict.fromkeys(links))


def read_evidence(workspace: Workspace, given: Any) -> tuple[Evidence, ...]:
    """Ranges such as `src/cart.py:10-24`, or totem's objects, tied to the code as it is now.

    A hash that the caller worked out is kept, so that code which has changed since then shows as stale.
    """
    items = [_respelt(item) if isinstance(item, dict) else item for item in _decoded(given, r"(?<=\d)\s*,")]
    wanted = from_data({"id": "evidence", "title": "evidence", "evidence": items}).evidence
    wanted = tuple(replace(item, path=relative_name(workspace.project, item.path)) for item in wanted)
    seen = workspace.tree.check(wanted)
    outdated = [bool(_SHA256.fullmatch(s.evidence.hash)) and s.state in ("changed", "missing") for s in seen]
    captured = iter(workspace.tree.capture(s.today for s, old in zip(seen, outdated, strict=True) if not old))
    return tuple(item if old else next(captured) for item, old in zip(wanted, outdated, strict=True))


def anchored(workspace: Workspace, record: Record) -> Record:
    """The record tied to the files and lines that its metadata names, so that a search for them brings it."""
    said = record.metadata
    paths = {"implementation": [said.get("path")], "architecture": said.get("sourcePaths", [])}.get(record.type, [])
    if not (paths := [path for path in paths if isinstance(path, str)]):
        return record
    if "startLine" in said and not record.evidence:
        lines = {"start": said["startLine"], "end": said.get("endLine"), "hash": said.get("contentHash")}
        with suppress(InvalidInput):  # Metadata may describe code that is not in this checkout.
            return replace(record, evidence=read_evidence(workspace, {"path": paths[0], **lines}))
    return with_fields(workspace, record, {"files": [*record.files, *paths]})


def _respelt(item: dict[str, Any]) -> dict[str, Any]:
    return {_EVIDENCE_KEYS.get(as_word(key).replace("_", ""), key): value for key, value in item.items()}


def _decoded(given: Any, divider: str) -> list[Any]:
    """The items of a list, any part of which may be JSON in a string, or several items in one string."""
    items = []
    for item in as_list(given):
        if isinstance(item, str) and item.lstrip().startswith(("[", "{")):
            with suppress(ValueError, RecursionError):
                items += as_list(json.loads(item))
                continue
        items += filter(None, map(str.strip, re.split(divider, item))) if isinstance(item, str) else [item]
    return items
