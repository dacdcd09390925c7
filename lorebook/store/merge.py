"""Lorebook's change to a file, replayed on top of an edit that someone made meanwhile."""

from pathlib import Path

from lorebook.errors import InvalidFile
from lorebook.store.record import Record
from lorebook.store.record_data import FIELDS, from_data, to_data


def merge_records(base: Record, ours: Record, theirs: Record) -> tuple[Record, list[str]]:
    """Both sides' changes, and the fields that both changed. In those, theirs stands."""
    old, new, merged = to_data(base), to_data(ours), to_data(theirs)
    changed = [name for name in FIELDS if old.get(name) != new.get(name)]
    clashes = [name for name in changed if merged.get(name) not in (old.get(name), new.get(name))]
    return from_data(merged | {name: new.get(name) for name in changed if name not in clashes}), clashes


def merged_text(store: Path, path: Path, base: str | None, ours: str, theirs: str) -> str:
    """A file with both sides' changes. A value of ours that gives way is still in the record's history."""
    from lorebook.store.record_file import parse_record, render_record

    if ours == theirs:
        return ours
    if path.suffix == ".jsonl":
        return "".join(f"{line}\n" for line in dict.fromkeys(f"{theirs}\n{ours}".split("\n")) if line)
    if path.suffix.lower() != ".md" or base is None:
        raise InvalidFile(path, "was changed by two writers at once")
    old, new, current = (parse_record(text, store, path) for text in (base, ours, theirs))
    return render_record(merge_records(old, new, current)[0], path, (theirs, current))
