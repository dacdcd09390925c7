"""Reading record files into the index. Several worktrees may each hold a copy of a record, and one of them counts."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from lorebook import limits
from lorebook.errors import InvalidFile
from lorebook.index.changes import Problem, record_change, settle
from lorebook.index.interface import Change, Index, Unit
from lorebook.index.lineage import Lineage
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record import Record, Stored
from lorebook.replacing import SAVE_SECONDS, Patience
from lorebook.store.files import age, name_within, read_text, signature_of
from lorebook.store.history import NO_HISTORY, HistoryOutline, history_name, read_outline
from lorebook.store.private import is_newer_by_hand
from lorebook.store.project import Project

_MOVE_SECONDS = 0.3
"""How long a file may be missing. Some editors move it away, and then write a new one."""


def with_new_history(index: Index) -> set[str]:
    return {unit.path for unit in index.units() if unit.outline and _history_version(unit) != unit.history}


def _history_version(unit: Unit) -> int | None:
    return signature_of(f"{unit.source}/{history_name(unit.record or '')}")


class RecordFiles:
    """For one update, inside the index's transaction."""

    def __init__(self, index: Index, project: Project) -> None:
        self._index, self._project, self._root = index, project, project.root
        self._origins = {str(origin.store): origin for origin in project.origins()}
        self._patience = Patience()

    def read(self, paths: Collection[str], left_out: Collection[str] = ()) -> None:
        """Index these files as they are now, and forget those in `left_out`."""
        before = {unit.path: unit for unit in self._index.units(paths=paths)}
        read = {
            path: found for path in sorted(paths) if path not in left_out and (found := self._wait_for(path, before))
        }
        affected = {unit.record for unit in (*before.values(), *(unit for unit, _ in read.values())) if unit.record}
        heirs = Lineage(self._index).heirs(affected)
        self._index.remove([path for path in paths if path not in read], records=True)
        others = [unit for unit in self._index.units(holding=affected) if unit.path not in read]
        before |= {unit.path: unit for unit in others}
        copies: dict[str | None, list[Unit]] = defaultdict(list)
        for unit in (*(unit for unit, _ in read.values()), *(u for u in others if u.source in self._origins)):
            copies[unit.record].append(unit)
        changes = [record_change(self._index, unit, None) for unit in copies.pop(None, [])]
        for units in copies.values():
            changes += self._choose(units, read, before)
        self._index.apply(changes)
        lineage = Lineage(self._index)
        if heirs := heirs | lineage.heirs(affected):
            lineage.hand_down(heirs)

    def mend(self) -> None:
        """Read every file that the index knows, whatever its signature, and index again those that it has wrongly."""
        held = {str(stored.path): stored for stored, _ in self._index.records(Filter(statuses=EVERY_STATUS))}

        def agrees(unit: Unit) -> bool:
            stored, (_, record) = held.get(str(self._root / unit.path)), self._read_file(unit.path) or (None, None)
            if not (stored and record):
                return False
            change = record_change(self._index, unit, stored)
            is_same = replace(record, created=record.created or stored.record.created) == stored.record
            return is_same and not (change.added or change.removed)

        self.read({unit.path for unit in self._index.units() if not agrees(unit)})

    def _wait_for(self, name: str, before: dict[str, Unit]) -> tuple[Unit, Record | None] | None:
        held = before[name].record if name in before else None
        while self._may_be_in_mid_save(name, held, found := self._read_file(name)) and self._patience.wait():
            pass
        return found

    def _may_be_in_mid_save(self, name: str, held: str | None, found: tuple[Unit, Record | None] | None) -> bool:
        """Whether the file has only just lost the record that it held, as it does while an editor saves it."""
        path = self._root / name
        if found is None:
            return held is not None and age(path.parent) < _MOVE_SECONDS
        if found[1]:
            return held not in (None, found[1].id) and age(path) < _MOVE_SECONDS
        return age(path) < SAVE_SECONDS and (held is not None or not _size(path))

    def _read_file(self, name: str) -> tuple[Unit, Record | None] | None:
        """None if the file is gone."""
        from lorebook.store.record_file import parse_record

        path = self._root / name
        origin = next((origin for origin in self._origins.values() if name_within(origin.store, path)), None)
        if origin is None or (version := signature_of(path)) is None:
            return None
        settle(path)
        unit = Unit(name, str(origin.store), origin.name, version, is_record=True)
        try:
            if path.is_symlink() or not path.is_file():
                raise InvalidFile(path, "is a link or a special file; a record must be a plain file")
            record = parse_record(read_text(path, limits.RECORD_BYTES), origin.store, path)
        except InvalidFile as error:
            return unit._replace(problem=Problem.of(error)), None
        return unit._replace(record=record.id), record

    def _choose(
        self, copies: list[Unit], read: dict[str, tuple[Unit, Record | None]], known: dict[str, Unit]
    ) -> list[Change]:
        """The changes for every file that holds one record. The first copy that can still be read counts."""
        copies.sort(key=lambda copy: (list(self._origins).index(copy.source), len(copy.path), copy.path))
        if len(copies) > 1 and is_newer_by_hand(self._project, *(self._root / copy.path for copy in copies[:2])):
            copies[:2] = copies[1], copies[0]
        first: dict[str, str] = {}
        changes: list[Change] = []
        for copy in copies:
            twin = first.setdefault(copy.source, copy.path)
            problem = None if twin == copy.path else f": has the same id as {twin}; remove its `id` line, or the file"
            unit, stored = copy._replace(problem=problem, history=None, outline=None), None
            if not any(change.stored for change in changes):
                now, record = read.get(copy.path) or self._read_file(copy.path) or (copy, None)
                if record and record.id == copy.record:
                    unit, stored = self._stored(now._replace(problem=problem), record, known.get(copy.path))
            changes.append(record_change(self._index, unit, stored))
        return changes

    def _stored(self, unit: Unit, record: Record, known: Unit | None) -> tuple[Unit, Stored]:
        """With the times from its history, of which only the lines that were added since are read."""
        origin, path, version = self._origins[unit.source], self._root / unit.path, _history_version(unit)
        if known and known.outline and known.record == record.id:
            outline, changed = HistoryOutline(*json.loads(known.outline)), version != known.history
        else:
            outline, changed = NO_HISTORY, version is not None
        outline = read_outline(origin.store, record.id, outline) if changed else outline
        times = outline.times
        created = record.created or (times[0] if times else _modified(path))
        stored = Stored(replace(record, created=created), origin.name, origin.store, path, (times or [created])[-1])
        return unit._replace(history=version, outline=json.dumps(outline)), stored


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0


def _modified(path: Path) -> datetime:
    try:
        return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    except OSError:
        return datetime.now(UTC)
