"""Lorebook's change to a file, replayed on top of an edit that someone made meanwhile."""

from pathlib import Path
from typing import Any

from lorebook.errors import InvalidFile
from lorebook.model.record import Record
from lorebook.model.record_data import from_data, to_data
from lorebook.store.scan import RECORD_ENDINGS

_ABSENT = object()
_Merged = tuple[dict[str, Any], list[str]]


def merge_records(base: Record, ours: Record, theirs: Record) -> tuple[Record, list[str]]:
    """Both sides' changes, and the fields that both changed. In those, theirs stands."""
    merged, clashes = _merge(to_data(base), to_data(ours), to_data(theirs))
    return from_data(merged), clashes


def _merge(old: dict[str, Any], ours: dict[str, Any], theirs: dict[str, Any], *, top: bool = True) -> _Merged:
    merged, clashes = dict(theirs), []
    for key in (key for key in {**old, **ours} if old.get(key, _ABSENT) != ours.get(key, _ABSENT)):
        if top and key in ("metadata", "extra"):
            merged[key], inner = _merge(old.get(key, {}), ours.get(key, {}), theirs.get(key, {}), top=False)
            clashes += [f"{key}.{name}" for name in inner]
        elif theirs.get(key, _ABSENT) not in (old.get(key, _ABSENT), ours.get(key, _ABSENT)):
            clashes.append(key)
        elif key in ours:
            merged[key] = ours[key]
        else:
            merged.pop(key, None)
    return merged, clashes


def merged_text(store: Path, path: Path, base: str | None, ours: str, theirs: str) -> str:
    """A file with both sides' changes. A value of ours that gives way is still in the record's history."""
    from lorebook.store.record_file import parse_record, render_record

    if ours == theirs:
        return ours
    if path.suffix == ".jsonl":
        return "".join(f"{line}\n" for line in dict.fromkeys(f"{theirs}\n{ours}".split("\n")) if line)
    if not path.name.lower().endswith(RECORD_ENDINGS) or base is None:
        raise InvalidFile(path, "was changed by two writers at once")
    old, new, current = (parse_record(text, store, path) for text in (base, ours, theirs))
    return render_record(merge_records(old, new, current)[0], path, (theirs, current))
