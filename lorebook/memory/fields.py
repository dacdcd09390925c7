"""What a caller gives for a memory, read into a new record or into an edit of one."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from lorebook.errors import InvalidInput, Outdated
from lorebook.memory.fragments import strip_fragments
from lorebook.memory.types import FREE_TEXT, TYPES, check_bug_step, memory_type, read_metadata, require_metadata
from lorebook.model.record import (
    Evidence,
    Link,
    Record,
    new_id,
)
from lorebook.model.record_data import from_data, to_data
from lorebook.model.temporary import LASTING, reads_as_temporary
from lorebook.model.values import as_list, as_names, as_text, as_word, from_json
from lorebook.store.access import open_paths, relative_name
from lorebook.store.git import head_commit
from lorebook.text.dates import now, parse_end, parse_time
from lorebook.text.display import one_line
from lorebook.view import View

PLAIN_FIELDS = (
    *("title", "statement", "details", "tags", "topics", "scope", "importance", "confidence"),
    *("board", "handle", "event_at", "created", "files", "expires"),
)
_RESHAPED = ("title", "tags", "topics", "files")
_PROSE = ("title", "statement", "details")
_FILE_REVISION = "fileRevision"
_EVIDENCE_KEYS = {"startline": "start", "endline": "end", "contenthash": "hash", "capturedat": "captured"}
_SHA256 = re.compile("[0-9a-f]{64}")
_LINES = re.compile(r"(?<=\.md):\d+(-\d+)?$")  # In a record's location, the colon follows no kind of link.
_BEFORE_CITATION = re.compile(r",(?=[^,]*(?:::|:\d|#L\d))")  # Other commas are part of a test's title.
_TITLE_WIDTH = 80


def build(
    view: View, type: str, *, metadata: Any = None, evidence: Any = None, links: Any = None, **fields: Any
) -> Record:
    """A checked memory that is not yet stored. Evidence asks git, so build it before taking the lock."""
    kind = memory_type(type)
    metadata = {key: value for key, value in read_metadata(kind, metadata).items() if value is not None}
    require_metadata(kind, metadata)
    if kind.name == "bug":
        metadata.setdefault("state", "open")
    record = with_fields(
        view, Record(id=new_id(), type=kind.name, title="", status="active", metadata=metadata), fields
    )
    record = with_evidence(view, record, evidence) if evidence else record
    return anchored(view, replace(record, links=read_links(view, links)))


def plain_memory(memory_type: str, text: str, author: str = "", form: str = "", **fields: Any) -> Record:
    """A memory that is only a piece of text. `form` marks it as free text."""
    metadata = {key: value for key, value in (("author", one_line(author)), (FREE_TEXT, form)) if value}
    record = Record(id=new_id(), type=memory_type, title=title_of(text), status="active", statement=text)
    return replace(record, metadata=metadata, **fields)


def title_of(text: str) -> str:
    """The start of a text. Mask the text first: cut short, a credential would not be recognised."""
    first = text.strip().partition("\n")[0]
    return one_line(re.sub(r"^(?:#{1,6}|[-*]) +", "", first), _TITLE_WIDTH)


def edited(view: View, old: Record, **fields: Any) -> Record:
    name, evidence = fields.pop("type", None), fields.pop("evidence", None)
    links, unlink = (read_links(view, fields.pop(key, None)) for key in ("links", "unlink"))
    merged, whole = fields.pop("metadata", None), fields.pop("whole_metadata", None)
    record = with_fields(view, old, fields)
    if name or merged is not None or whole is not None:
        record = _with_metadata(record, memory_type(name).name if name else old.type, merged, whole)
    if evidence is not None:
        record = with_evidence(view, record, evidence)
    if any(link.to == old.id for link in links):
        raise InvalidInput("a memory cannot link to itself")
    kept = [link for link in record.links if link.to not in {gone.to for gone in unlink}]
    return replace(record, links=tuple(dict.fromkeys((*kept, *links))))


def confirmed(view: View, record: Record) -> Record:
    """The memory tied to the code as it is today. It loses those of its `files` that are gone."""
    from lorebook.store.evidence import successor, whole_files

    tree, project = view.tree, view.project
    evidence = tree.capture(successor(tree, sighting) for sighting in tree.check(record.evidence))
    seen = {s.evidence.path: s for s in tree.check(whole_files(record))}
    files = (
        seen[path].path if path in seen else path for path in record.files if path not in seen or not seen[path].stale
    )
    record = replace(record, files=tuple(dict.fromkeys(files)))
    commit = head_commit(project.root) if project.checkout else ""
    status = "active" if record.status == "potentially_stale" else record.status
    return replace(record, evidence=evidence, status=status, verified_at=now(), verified_commit=commit)


def with_expiry(record: Record, end: Any) -> Record:
    """`end` is a date or a duration. An empty one clears it, and `never` also rules out the guess that it has one."""
    never = isinstance(end, str) and as_word(end) == "never"
    try:
        expires = parse_end(end if isinstance(end, datetime) else as_text(end)) if end != "" and not never else None
    except InvalidInput as error:
        raise InvalidInput(f"expires: {error}") from None
    extra = {key: value for key, value in record.extra.items() if key != "expires"} if expires else record.extra
    record = replace(record, expires=expires, extra=extra)
    return (
        replace(record, metadata=record.metadata | {LASTING: True}) if never and reads_as_temporary(record) else record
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


def masked_early(fields: Mapping[str, Any], mask: Callable[[Any], Any]) -> dict[str, Any]:
    """The fields, with `mask` applied to those that are cut or lower-cased before a changeset sees them."""
    early = {name: mask(value) if name in _RESHAPED else value for name, value in fields.items()}
    if fields.get("links"):
        early["links"] = [_masked_link(link, mask) for link in _decoded(fields["links"], ",")]
    return early


def _masked_link(link: Any, mask: Callable[[Any], Any]) -> Any:
    """A link's kind and target are masked apart: `rotates_key:ID` would read as a label and its credential."""
    if isinstance(link, dict):
        return dict(mask(list(link.items())))
    return "".join(mask(link.rpartition(":"))) if isinstance(link, str) else link


def with_fields(view: View, record: Record, fields: Mapping[str, Any]) -> Record:
    """The record with these of `PLAIN_FIELDS`. None leaves a field as it is, and an empty value clears it."""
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
        given["files"] = [relative_name(view.project, path) for path in as_names(given["files"])]
    end = given.pop("expires", None)
    record = from_data(to_data(record) | given)
    return record if end is None else with_expiry(record, end)


def read_links(view: View, given: Any) -> tuple[Link, ...]:
    """Each link is a `Link`, an id, `kind:id` or `{kind: id}`. The record that it names must exist."""
    links = []
    for item in _decoded(given, ","):
        if isinstance(item, Link):
            links.append(item)
            continue
        if isinstance(item, dict):
            pairs = [(item.get("kind", ""), item["to"])] if "to" in item else list(item.items())
        else:
            kind, _, name = _LINES.sub("", as_text(item)).rpartition(":")
            pairs = [(kind, name)]
        for kind, names in pairs:
            targets = (view.record(name).record.id for name in as_names(names))
            links += [Link(target, as_word(kind) or "related") for target in targets]
    return tuple(dict.fromkeys(links))


def with_evidence(view: View, record: Record, given: Any) -> Record:
    """A file that is named without lines joins the memory's `files`."""
    items = _decoded(given, r"(?<=\d)\s*,")
    whole = [item for item in items if _is_whole_file(view, item)]
    files = [item["path"] if isinstance(item, dict) else item for item in whole]
    record = replace(record, evidence=read_evidence(view, [item for item in items if item not in whole]))
    return with_fields(view, record, {"files": [*record.files, *files]}) if files else record


def _is_whole_file(view: View, item: Any) -> bool:
    name = item.get("path") if isinstance(item, dict) and item.keys() <= {"path", "kind"} else item
    if not isinstance(name, str) or re.search(r"::|(:|#L)[\dL–-]*$", name):
        return False
    name = relative_name(view.project, name)
    if not ((path := open_paths(view.project, [name]).get(name)) and path.exists()):
        raise InvalidInput(f"evidence: the project has no file {name}; write it like src/cart.py or src/cart.py:10-24")
    return True


def read_evidence(view: View, given: Any) -> tuple[Evidence, ...]:
    """`src/cart.py:10-24`, `src/cart.py::total` or totem's objects, tied to the code as it is now.

    A hash that the caller worked out is kept, so that code which has changed since then shows as stale.
    Lines that come with a `fileRevision` were chosen from the file at that revision, and are refused at any other.
    """
    items: list[Any] = []
    for item in _decoded(given, r"(?<=\d)\s*,"):
        if isinstance(item, str) and "::" in item:
            path, _, rest = item.partition("::")
            symbol, *others = _BEFORE_CITATION.split(rest)
            items += [f"{path}::{symbol}", *others]
        else:
            items.append(_respelt(item) if isinstance(item, dict) else item)
    wanted = from_data({"id": "evidence", "title": "evidence", "evidence": items}).evidence
    wanted = tuple(replace(item, path=relative_name(view.project, item.path)) for item in wanted)
    chosen = [item for item in wanted if _FILE_REVISION in item.extra]
    wanted = tuple(_as_chosen(view, item) if item in chosen else item for item in wanted)
    seen = view.tree.check(wanted)
    outdated = [bool(_SHA256.fullmatch(s.evidence.hash)) and s.state in ("changed", "missing") for s in seen]
    captured = iter(view.tree.capture(s.today for s, old in zip(seen, outdated, strict=True) if not old))
    for item in chosen:  # Capturing asks git, which leaves time for an edit.
        _as_chosen(view, item)
    return tuple(item if old else next(captured) for item, old in zip(wanted, outdated, strict=True))


def _as_chosen(view: View, item: Evidence) -> Evidence:
    """Lines that were chosen from a file as the inspector shows it, numbered as evidence counts them."""
    extra = dict(item.extra)
    if not (code := view.tree.code(item.path)) or code.digest != extra.pop(_FILE_REVISION):
        raise Outdated(f"{item.path} has changed since its lines were chosen; cite them again. Nothing was saved.", [])
    if not 0 < item.start <= item.end < len(code.ends):
        raise InvalidInput(f"evidence: {item.path} has no lines {item.start}-{item.end}")
    return replace(item, start=code.ends[item.start - 1] + 1, end=code.ends[item.end], extra=extra)


def anchored(view: View, record: Record) -> Record:
    """The record tied to the files and lines that its metadata names, so that a search for them brings it."""
    said = record.metadata
    paths = {"implementation": [said.get("path")], "architecture": said.get("sourcePaths", [])}.get(record.type, [])
    if not (paths := [path for path in paths if isinstance(path, str)]):
        return record
    if "startLine" in said and not record.evidence:
        lines = {"start": said["startLine"], "end": said.get("endLine"), "hash": said.get("contentHash")}
        with suppress(InvalidInput):  # Metadata may describe code that is not in this checkout.
            return replace(record, evidence=read_evidence(view, {"path": paths[0], **lines}))
    return with_fields(view, record, {"files": [*record.files, *paths]})


def _respelt(item: dict[str, Any]) -> dict[str, Any]:
    return {_EVIDENCE_KEYS.get(as_word(key).replace("_", ""), key): value for key, value in item.items()}


def _decoded(given: Any, divider: str) -> list[Any]:
    """The items of a list, any part of which may be JSON in a string, or several items in one string."""
    items: list[Any] = []
    for item in as_list(given):
        if not (isinstance(item, str) and re.fullmatch(r"\[\w+\]", item.strip())):  # `[3736e290]` is an id.
            item = from_json(item, list | dict)
        items += filter(None, map(str.strip, re.split(divider, item))) if isinstance(item, str) else as_list(item)
    return items
