"""Names: what an id, a prefix of one, a handle, a location or a path stands for; and giving out new handles."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from lorebook.errors import HubError, InvalidInput, NotFound
from lorebook.index.changes import Problem
from lorebook.index.interface import Summary
from lorebook.model.entry import Entry
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record import Stored, normalise_tag
from lorebook.model.record_data import LOCATION
from lorebook.store.access import relative_name
from lorebook.store.files import short_digest
from lorebook.store.git import COMMIT
from lorebook.text.display import one_line

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset
    from lorebook.view import View

_COMMIT = re.compile(f"(?:commit[ :] ?)?({COMMIT.pattern})")
_NUMBERED_HERE = "The hub gave no handle, so another clone may take the same; `lorebook doctor --fix` then renumbers."
_CHOICES = 10


def bare(name: str) -> str:
    """Without the brackets that a context puts around a name."""
    if not (text := re.sub(r"^\[(.*)\]$", r"\1", one_line(name))):
        raise InvalidInput("give a record's id")
    return text


def record_ids(view: View, name: str, board: str | None = None) -> list[str]:
    """By handle or `board/handle`; else by id or a prefix of one; else by the path of the record's file."""
    name, index = bare(name), view.index
    place, _, last = name.lower().rpartition("/")
    boards = [normalise_tag(place or board or "")] if place or board else []
    if last and (rows := index.summaries(Filter(handle=last, boards=boards, statuses=EVERY_STATUS), "oldest")):
        return [row.id for row in _preferred(view, rows)]
    if ids := [row.id for row in index.summaries(Filter(id_prefix=name.lower(), statuses=EVERY_STATUS), None, 50)]:
        return [name.lower()] if name.lower() in ids else sorted(ids)[:_CHOICES]
    return list({unit.record: None for unit in index.units(paths=paths_and_line(view, name)[0]) if unit.record})


def _preferred(view: View, rows: list[Summary]) -> list[Summary]:
    """Of records with one handle: the project's before the user's, one on no board, and a task that is still live."""
    if len(rows) == 1:
        return rows
    shown = view.views.task_statuses(view).corrections()
    tests: tuple[Callable[[Summary], bool], ...] = (
        lambda row: not row.board,
        lambda row: row.origin != "user",
        lambda row: shown.get(row.id, row.status) not in ("cancelled", "deleted"),
    )
    for test in tests:
        rows = list(filter(test, rows)) or rows
    return rows


def entries(view: View, name: str) -> list[Entry]:
    """By a source's own id; else by a record's name; else by a place in a file; else by a commit's short hash."""
    name, index = bare(name), view.index
    if (keyed := index.entries(Filter(ids=[name]), _CHOICES)) and keyed[0].path != name:
        return keyed
    if ids := record_ids(view, name):
        return index.entries(Filter(ids=ids))
    paths, line = paths_and_line(view, name)
    for path in paths:
        if found := index.entries_in(path, None if path == name else line, 10_000):
            return found
    if inside := _defining(view, name) or _under_heading(view, name):
        return inside
    commit = _COMMIT.fullmatch(name.lower())
    return index.entries(Filter(id_prefix=commit[1], kinds=["commit"]), _CHOICES) if commit else []


def _defining(view: View, name: str) -> list[Entry]:
    """The piece of code that holds `path::symbol`, where the symbol is not the piece's whole name."""
    path, _, symbol = name.partition("::")
    if not symbol or not view.index.entries_in(path := relative_name(view.project, path[:4096]), None, 1):
        return []
    from lorebook.text.code import outline

    found = outline(path, "".join(view.tree.lines(path) or ())).find(symbol.removesuffix("()"))
    return view.index.entries_in(path, found[0].line) if len({it.name for it in found}) == 1 else []


def _under_heading(view: View, name: str) -> list[Entry]:
    """The section at `path#heading`, where that is not its id.

    A file's first section has the path as its id. A heading with no text of its own stands for the section below it.
    """
    path, _, heading = name.rpartition("#")
    if not path:
        return []
    from lorebook.sources.documents import heading_slug

    path, slug = relative_name(view.project, path[:4096]), heading_slug(heading)
    sections = [entry for entry in view.index.entries_in(path, None, 10_000) if slug and entry.kind == "document"]
    return (
        [entry for entry in sections if entry.key == f"{path}#{slug}"]
        or [entry for entry in sections if slug in map(heading_slug, (entry.title, *entry.context.split(" › ")))]
    )[:1]


def is_key_of_source(view: View, name: str) -> bool:
    """Whether it is the whole id of a row or a section, which goes before a record whose id only starts so."""
    return any(not entry.is_record for entry in view.index.entries(Filter(ids=[bare(name)]), _CHOICES))


def paths_and_line(view: View, name: str) -> tuple[list[str], int | None]:
    """The files that a name could mean, and the line that it gives."""
    located = LOCATION.fullmatch(name)
    path = located[1] if located else name
    return list(dict.fromkeys((name, path, relative_name(view.project, path[:4096])))), located and int(located[2])


def one_entry(name: str, found: Sequence[Entry]) -> Entry:
    if not found:
        raise NotFound(f"{name!r} is no longer there")
    if len({entry.path for entry in found}) > 1 or (len(found) > 1 and not found[0].file):
        places = ", ".join(entry.location(entry.lines()) or entry.key for entry in found[:_CHOICES])
        raise NotFound(f"{name!r} names several entries: {places}")
    return found[0]


def not_one_record(name: str, board: str | None, found: Sequence[Stored], problems: Sequence[Problem]) -> NotFound:
    if found:
        choices = "; ".join(map(_describe, found[:_CHOICES]))
        return NotFound(f"{one_line(name).lower()!r} names several records: {choices}. Use one of those ids.")
    where = f" on the board {board!r}" if board else ""
    unread = [problem for problem in problems if problem.is_record]
    hint = f"It may be in a file that cannot be read: {unread[0]}" if unread else "`list` and `search` show ids."
    return NotFound(f"no record has the id {one_line(name, 80)!r}{where}. {hint}")


def _describe(stored: Stored) -> str:
    record = stored.record
    place = ", ".join(filter(None, (record.board, stored.origin if stored.origin != "project" else "")))
    return f"{record.short_id} {one_line(record.title, 50)}" + (f" ({place})" if place else "")


def _last_in_team(view: View, change: Changeset, prefix: str, board: str, last: int, count: int) -> int:
    """With a hub, numbers come from there. A task needs one, but a learning is not lost for want of it."""
    from lorebook.store.hub_client import SharedLedger, has_joined, working_locally

    if working_locally.get() or not has_joined(view.project.folders) or _NUMBERED_HERE in change.notices:
        return last
    try:
        return SharedLedger(view.project).last_handle(prefix, board, last, count)
    except HubError:
        if prefix != "learning":
            raise
        change.notices.append(_NUMBERED_HERE)
        return last


def next_handles(
    view: View, change: Changeset, prefix: str, board: str = "", count: int = 1, *, user: bool = False
) -> list[str]:
    """Handles such as `item-007`, which are numbered on each board and are taken when the changeset commits.

    The index knows the handles that are checked out now. A counter in the clone's state folder remembers those that
    are on another branch, in a stash or gone. `user` numbers records of the user store; open `change(user=True)` then.
    """
    root, folder = (view.project.folders.home, ".state/handles") if user else (view.project.state, "handles")
    name = f"{folder}/{prefix}-{short_digest(board)}"
    counted = (change.read(root, name) or "").strip()
    added = [s.record.handle.removeprefix(f"{prefix}-") for s in change.records if s.record.board == board]
    last = max(
        view.index.highest_handle(f"{prefix}-", board),
        *(int(number) if number.isdecimal() and len(number) < 10 else 0 for number in (counted, *added)),
    )
    if count and view.project.checkout and not (user or change.dry_run):
        last = _last_in_team(view, change, prefix, board, last, count)
    change.write(root, name, f"{last + count}\n")
    return [f"{prefix}-{number:03}" for number in range(last + 1, last + count + 1)]
