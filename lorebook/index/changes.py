"""Working out how units and their entries differ from what an index has. Records and sources both go through this."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lorebook.errors import InvalidFile, LorebookError
from lorebook.index.interface import Change, Index, Known, Unit
from lorebook.model.entry import Entry
from lorebook.model.record import EXPIRED, RETIRED, Record, Stored
from lorebook.store.files import age, digest

BEYOND = ": in part, as "
"""How the problem of a unit starts when a stated limit leaves some of it out."""
_CLOCK_TICK = 0.012


class Problem(NamedTuple):
    """Something that could not be read."""

    path: str
    cause: str
    """As it follows the path: with a colon, and perhaps a line's number."""
    is_record: bool
    is_fault: bool = True
    """False for what a stated limit leaves out."""

    def __str__(self) -> str:
        return f"{self.path}{self.cause}"

    @staticmethod
    def of(error: LorebookError) -> str:
        """The cause, from the error that reading gave."""
        if isinstance(error, InvalidFile):
            return f"{f':{error.line}' if error.line else ''}: {error.cause}"
        return f": {error}"


def differences(known: Mapping[str, object], found: Mapping[str, object]) -> list[str]:
    """The paths that are new, changed or gone."""
    if known == found:
        return []
    return [path for path, seen in found.items() if known.get(path) != seen] + list(known.keys() - found)


def settle(path: Path) -> None:
    """Wait before reading a file that has only just changed: a second edit within one tick would not show."""
    if 0 <= (seconds := age(path)) < _CLOCK_TICK:
        time.sleep(_CLOCK_TICK - seconds)


def differing(entries: Iterable[Entry], known: Iterable[Known], change: Change) -> Iterator[Entry]:
    """The entries that are new. At the end, `change` has those that only moved and those that are gone."""
    old = {(entry.key, entry.digest): entry for entry in known}
    positions: Counter[str] = Counter()
    for e in entries:
        positions[e.thread] += bool(e.thread)
        about = (e.kind, e.type, e.status, e.board, e.tags, e.topics, e.files, e.links, e.thread, e.time, e.labels)
        e.position, e.digest = positions[e.thread], digest(f"{e.title}\0{e.context}\0{e.body}\0{e.whole}\0{about}")
        if (same := old.pop((e.key, e.digest), None)) is None:
            yield e
        elif (same.position, same.line, same.body_line) != (e.position, e.line, e.body_line):
            e.number = same.number
            change.moved.append(e)
    change.removed += [entry.number for entry in old.values()]


def record_change(
    index: Index, unit: Unit, stored: Stored | None, shown: Record | None = None, replaced: Sequence[Record] = ()
) -> Change:
    """For a record's file. `stored` is None unless its copy counts, and `shown` is what a search finds, if not that."""
    record = shown or (stored.record if stored else None)
    status = record.current_status if record else ""
    change = Change(unit, stored=stored, expired=status == EXPIRED)
    entries = [Entry.of(record, replaced)] if record and status not in RETIRED else []
    change.added += differing(entries, index.known(unit), change)
    return change
