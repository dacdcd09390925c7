"""What a merge can leave behind, and how `doctor --fix` mends it: conflict markers, and a handle on two records."""

from __future__ import annotations

import shlex
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lorebook import limits
from lorebook.admin.checkup import Checkup, Fault
from lorebook.board.rows import written_needs
from lorebook.errors import EditConflict, InvalidFile
from lorebook.index.changes import Problem
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record import Stored
from lorebook.names import next_handles
from lorebook.store.files import name_within, read_text
from lorebook.store.git import Checkout, GitError, run_git
from lorebook.store.git_merge import Conflict, register_driver, registered_driver
from lorebook.store.history import Event
from lorebook.store.record_file import MERGE_MARKERS
from lorebook.text.display import one_line

if TYPE_CHECKING:
    from lorebook import Lorebook


def check_driver(book: Lorebook) -> Checkup:
    if (checkout := book.project.checkout) is None:
        return Checkup("not in a git repository")
    if not (command := registered_driver(checkout)):
        return Checkup("git merges records by line; after `lorebook init` it merges their fields")
    with suppress(ValueError):
        program, *words = shlex.split(command)
        if "premerge" in words and Path(program).is_absolute() and not Path(program.replace("%%", "%")).exists():
            problem = f"git's merge driver for records runs {program}, which is not there"
            return Checkup("", [Fault(problem, "Run `lorebook init`.", partial(register_driver, checkout))])
    return Checkup("git merges records by field")


def conflict_fault(book: Lorebook, problem: Problem) -> Fault | None:
    """The fault of a record's file that holds a conflict of which both sides can be read."""
    store, path = book.project.store, book.project.root / problem.path
    if not (problem.cause.endswith(MERGE_MARKERS) and name_within(store, path)):
        return None  # Another worktree's merge is left to whoever works there.
    try:
        conflict = Conflict(store, path, text := read_text(path, limits.RECORD_BYTES))
    except (InvalidFile, GitError):
        return None
    if conflict.clashes:
        return Fault(str(problem), f"Both sides changed {', '.join(conflict.clashes)}; choose in the file.")

    def repair() -> None:
        with book.catalog.change() as change:
            if change.read(store, name := path.relative_to(store).as_posix()) != text:
                raise EditConflict(f"{path} was edited meanwhile; nothing was changed")
            change.write(store, name, conflict.text)
        conflict.mark_resolved()
        if book.project.checkout:
            register_driver(book.project.checkout)

    return Fault(str(problem), "Run `lorebook doctor --fix` to merge the two sides' fields.", repair)


def check_handles(book: Lorebook) -> Checkup:
    catalog, faults = book.catalog, []
    rows = catalog.view.index.summaries(Filter(statuses=EVERY_STATUS), "oldest")
    holders: dict[tuple[str, str, bool], list[str]] = {}
    for row in sorted(rows, key=lambda row: row.status in ("cancelled", "deleted")):
        if row.handle:
            holders.setdefault((row.board, row.handle, row.origin == "user"), []).append(row.id)
    groups = [ids for _, ids in sorted(holders.items()) if len(ids) > 1]
    found = catalog.by_id([key for ids in groups for key in ids])
    for twins in ([found[key] for key in ids] for ids in groups if found.keys() >= set(ids)):
        first = twins[0].record
        named = " and ".join(f"{twin.record.short_id} {one_line(twin.record.title, 40)!r}" for twin in twins)
        problem = f"{first.handle} names {named}"
        ids = [row.id for row in rows if row.turn and row.board == first.board and first.handle in written_needs(row)]
        meant = [(task, _meant_by(task, twins)) for task in catalog.by_id(ids).values()]
        if unclear := [book.project.show(task.path) for task, twin in meant if twin is None]:
            fix = f"Put the id of the one that is meant under `depends_on` in {', '.join(unclear)}, and run this again."
            faults.append(Fault(problem, fix))
            continue
        later = ", ".join(book.project.show(twin.path) for twin in twins[1:])
        repair = partial(_renumber, book, twins, [(task, twin) for task, twin in meant if twin])
        faults.append(Fault(problem, f"Run `lorebook doctor --fix` to give {later} a new handle.", repair))
    return Checkup("each names one record", faults)


def _meant_by(task: Stored, twins: list[Stored]) -> Stored | None:
    """The twin that a dependency written as their handle means: the only one there was when it was committed."""
    if (checkout := Checkout.around(task.store)) is None:
        return None
    with suppress(GitError):
        search = ("log", "-1", "--format=%H", f"-S{twins[0].record.handle}", "--", f":(literal){task.path}")
        if commit := run_git(checkout.root, *search).strip():
            names = run_git(task.store, "ls-tree", "-rz", "--name-only", commit).split("\0")
            there = [twin for twin in twins if name_within(twin.store, twin.path) in names]
            return there[0] if len(there) == 1 else None
    return None


def _renumber(book: Lorebook, twins: list[Stored], meant: list[tuple[Stored, Stored]]) -> None:
    """The first twin keeps the handle. Tasks that depend on one of them by that handle get its id in its place."""
    kept, user = twins[0].record, twins[0].origin == "user"
    prefix = kept.handle.rstrip("0123456789").removesuffix("-") or "item"
    reason = f"{kept.handle} named more than one record, and now names {kept.short_id}"
    with book.catalog.change(user=user) as change:
        for task, twin in meant:
            links = (replace(link, to=twin.record.id) if link.to == kept.handle else link for link in task.record.links)
            change.update(task, replace(task.record, links=tuple(links)), Event("update", reason))
        handles = next_handles(book.catalog.view, change, prefix, kept.board, len(twins) - 1, user=user)
        for twin, handle in zip(twins[1:], handles, strict=True):
            change.update(twin, replace(twin.record, handle=handle), Event("update", reason))
