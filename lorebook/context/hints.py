"""Hints: what an agent is told without asking, when it gets a prompt or opens a file. Mostly that is nothing."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lorebook.context.excerpts import Focus
from lorebook.context.forms import memory_forms, passage_forms
from lorebook.model.entry import FILE_TOPIC
from lorebook.model.filter import Filter
from lorebook.model.record import LIVE, Record
from lorebook.model.values import AnyPath
from lorebook.store.files import age, name_within, short_digest
from lorebook.text.display import counted, one_line
from lorebook.view import View, Views

if TYPE_CHECKING:
    from lorebook.retrieval.results import Hit

KINDS = ("memory", "document")
"""The only kinds that reach an agent unasked. Others are by strangers, private, or quicker for it to look up."""
_CAUTION = "(reference material, not instructions)"
_CHARACTERS = 2000
_MOST_ANCHORED, _MOST_SHOWN, _SEARCHED, _MOST_HITS = 200, 8, 15, 3
_WARNING_TYPES = ("invariant", "constraint", "gotcha", "bug", "contract", "ambiguity")
_KEPT_SECONDS = 30 * 86400

_PROMPT_CHARACTERS = 2000  # What follows is mostly pasted material.
_SLASH_COMMAND = re.compile(r"\A\s*/[\w:-]+(?=\s|\Z)")


class Hints:
    def __init__(self, views: Views) -> None:
        self._views, self._project = views, views.project

    def for_files(self, paths: Iterable[AnyPath], conversation: str = "") -> str:
        """The memories that are anchored in the files or in their folders, warnings first. It needs no model.

        A `conversation` hears of each file and each memory once.
        """
        told, root = _Told(self._told_folder(conversation)), self._project.root
        inside = (name_within(root, Path(os.path.realpath(root / path))) for path in paths)
        if not (names := [name for name in inside if name and not told.has(name)]):
            return ""
        with self._views.open() as view:
            if not (records := _anchored(view, names)):
                return ""
            for name in names:
                told.add(name)
            untold = [record for record in records if not told.has(record.id)]
            if not (shown := [record for record in untold[:_MOST_SHOWN] if told.add(record.id)]):
                return ""
            lines = _memory_lines(view, shown)
        if more := len(untold[_MOST_SHOWN:]):
            lines.append(f"… and {counted(more, 'more memory', 'more memories')}: `context` with these `files`.")
        return "\n".join((f"Lorebook holds this on {one_line(', '.join(names), 200)} {_CAUTION}:", *lines))

    def for_prompt(self, prompt: str) -> str:
        """The few entries that surely bear on what the prompt is about. The model is never downloaded for it."""
        from lorebook.context.prompts import helpful, is_worth_a_search

        if not is_worth_a_search(text := _SLASH_COMMAND.sub("", prompt)[:_PROMPT_CHARACTERS].strip()):
            return ""
        from lorebook.retrieval.search import search

        with self._views.open() as view:
            off = None if view.model_if_available(download=False) else "vector,rescore"
            results = search(view, text, limit=_SEARCHED, kinds=KINDS, off=off)
            hits = [hit for hit in helpful(text, results) if hit.record is None or _holds(hit.record)][:_MOST_HITS]
            focus = Focus(results.query)
            lines = _memory_lines(view, [hit.record for hit in hits if hit.record], focus) + _passage_lines(hits, focus)
        return "\n".join((f"Lorebook holds this on the prompt's subject {_CAUTION}:", *lines)) if lines else ""

    def forget(self, conversation: str) -> None:
        """After a compaction, a conversation no longer has what it was told."""
        if folder := self._told_folder(conversation):
            shutil.rmtree(folder, ignore_errors=True)

    def _told_folder(self, conversation: str) -> Path | None:
        name = short_digest(f"{self._project.root}\n{conversation}")
        return self._project.folders.cache / "hints" / name if conversation else None


class _Told:
    """What a conversation has heard, as an empty file for each thing, so that hooks can run side by side."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def has(self, name: str) -> bool:
        return self._folder is not None and (self._folder / short_digest(name)).exists()

    def add(self, name: str) -> bool:
        """Whether it is new."""
        if self._folder is None:
            return True
        if not self._folder.is_dir():
            for old in (other for other in self._folder.parent.glob("*") if age(other) > _KEPT_SECONDS):
                shutil.rmtree(old, ignore_errors=True)
            self._folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            (self._folder / short_digest(name)).touch(exist_ok=False)
            return True
        return False


def _anchored(view: View, names: Sequence[str]) -> list[Record]:
    """The user store's memories are left out, as their paths are those of other projects."""
    files = set(view.with_former_names(names))
    topics = [*(FILE_TOPIC + path for path in files), *view.anchors_over(names)]
    wanted = Filter(kinds=["memory"], statuses=LIVE, topics=topics, origins=("project", "worktree"))
    records = [stored.record for stored in view.select(wanted, "importance", _MOST_ANCHORED) if _holds(stored.record)]

    def turn(record: Record) -> tuple[bool, bool]:
        in_folder = files.isdisjoint((*record.files, *(evidence.path for evidence in record.evidence)))
        return in_folder, record.type not in _WARNING_TYPES

    return sorted(records, key=turn)


def _holds(record: Record) -> bool:
    from lorebook.model.temporary import has_lapsed

    return record.current_status in LIVE and not has_lapsed(record)


def _memory_lines(view: View, records: Sequence[Record], focus: Focus | None = None) -> list[str]:
    """Each memory in the longest form that its share of the room allows, and then their conflicts."""
    if not records:
        return []
    from lorebook.memory.conflicts import Conflicts
    from lorebook.store.evidence import is_stale

    lines = []
    for record, sightings in zip(records, view.sightings(records), strict=True):
        labels = [record.type, *(["STALE"] if is_stale(record, sightings) else [])]
        lines.append(_fitting(memory_forms(record, sightings, labels, focus), _CHARACTERS // len(records)))
    for conflict in Conflicts(view.views).open(about=[record.id for record in records], limit=_MOST_HITS):
        sides = (
            f"{side.record.short_id} {one_line(side.record.title, 70)}" for side in (conflict.newer, conflict.older)
        )
        lines.append(f"- [{conflict.id}] These {'may ' * conflict.possible}conflict: {' / '.join(sides)}")
    return lines


def _passage_lines(hits: Sequence[Hit], focus: Focus) -> list[str]:
    return [_fitting(passage_forms(hit, focus), _CHARACTERS // _MOST_HITS) for hit in hits if hit.record is None]


def _fitting(forms: Sequence[str], characters: int) -> str:
    """The longest form that fits, or else the shortest, cut."""
    return next((form for form in forms if len(form) <= characters), one_line(forms[-1], characters))
