"""`doctor`'s checks of the records. Each only looks; a fault carries its repair if that is safe."""

import json
import shlex
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from lorebook import limits
from lorebook.admin.diagnosis import Checkup, Fault
from lorebook.admin.purge import erase_record, unfinished_purges
from lorebook.errors import EditConflict, InvalidFile
from lorebook.index.changes import Problem
from lorebook.index.interface import Summary
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record import Stored
from lorebook.model.record_data import to_data
from lorebook.names import next_handles
from lorebook.store import journal
from lorebook.store.changeset import masked_comments, masked_history, name_holds_secret
from lorebook.store.copies import keep_copies, lacks_copy, lost_copies, restore
from lorebook.store.files import name_within, read_text
from lorebook.store.git import Checkout, GitError, run_git
from lorebook.store.git_merge import ConflictedFile, register_driver, registered_driver
from lorebook.store.history import Event, history_text
from lorebook.store.ignore_rules import hidden_parts, share_whole_store
from lorebook.store.private import exposed_files
from lorebook.store.project import RECORD_FOLDERS, STORE
from lorebook.store.record_file import MERGE_MARKERS
from lorebook.text.display import counted, one_line
from lorebook.text.secrets import mask_secrets
from lorebook.view import View


def check_store(view: View) -> Checkup:
    project, mend, faults = view.project, partial(_mend, view), []
    for copy, records in lost_copies(project).items():
        problem = f"{counted(records, 'record')} went with a store that git ignores; {project.show(copy)} is a copy"
        fix = "Run `lorebook doctor --fix` to restore the copy, or delete it if you meant to remove the store."
        faults.append(Fault(problem, fix, partial(_restore, view, copy)))
    for store in (exposed := exposed_files(project)):
        problem = f"{project.show(store)}/ holds private files, which `git clean` would remove"
        faults.append(Fault(problem, "Run `lorebook init` to move them into the git folder.", mend))
    if not exposed and lacks_copy(project):
        problem = f"git ignores {project.show(project.store)}/, and its spare copy is missing or behind"
        faults.append(Fault(problem, "Run `lorebook init`.", mend))
    for part, rule in hidden_parts(project).items():
        faults.append(
            Fault(f"the ignore rule {rule} keeps the store's {part} out of git", "Run `lorebook init`.", mend)
        )
    return Checkup(f"{project.show(project.store)}/" + (", private" if project.is_private else ""), faults)


def _mend(view: View) -> None:
    with view.change() as change:  # Starting a change gathers a private store's files.
        share_whole_store(view.project, change)
    with journal.locked(view.project):
        keep_copies(view.project)


def _restore(view: View, copy: Path) -> None:
    with journal.locked(view.project):
        restore(view.project, copy)


def check_files(view: View) -> Checkup:
    project = view.project
    faults = []
    for problem in view.problems():
        if problem.path == f"{STORE}/":
            continue  # `check_store` has the repair for that.
        if problem.is_record:
            faults.append(
                _conflict_fault(view, problem) or Fault(str(problem), "Mend the file; Lorebook never overwrites it.")
            )
        elif problem.is_fault:
            faults.append(Fault(str(problem), "Mend it, or list it under `exclude`."))
    for origin in project.origins():
        for path in (path for name in RECORD_FOLDERS for path in (origin.store / name).rglob("*.unmerged")):
            fix = "Copy what you need into the record beside it, then delete it."
            faults.append(Fault(f"{project.show(path)} holds an edit that could not be merged", fix))
    for key in unfinished_purges(project):
        repair = partial(erase_record, view, key)
        faults.append(Fault(f"the purge of {key} was cut short", f"Run `lorebook purge {key}`.", repair))
    beyond = [f"not searched: {problem}" for problem in view.problems() if not problem.is_fault]
    return Checkup("; ".join([counted(view.count(Filter()), "record"), *beyond]), faults)


def check_links(view: View) -> Checkup:
    """Removing a link is not safe: its target may be on another branch, or in a file that cannot be read."""
    rows = view.index.summaries(Filter(statuses=EVERY_STATUS))
    ids, handles = {row.id for row in rows}, {row.handle for row in rows if row.turn}
    # A user's record may link into any project, so it is left out.
    links = sorted(
        (row.id, kind, target)
        for row in rows
        if row.status != "deleted" and row.origin != "user"
        for kind, target in _links(row)
        if target not in ids and not (kind == "depends_on" and target in handles)
    )
    found = view.by_id([key for key, _, _ in links])
    faults = [
        Fault(
            f"{found[key].record.short_id} has a {kind} link to {target}, which is not here",
            f"Merge or restore that record, or take the link out of {view.project.show(found[key].path)}.",
        )
        for key, kind, target in links
        if key in found
    ]
    return Checkup("each leads to a record", faults)


def _links(row: Summary) -> list[tuple[str, str]]:
    return [pair for link in json.loads(row.links or "[]") for pair in link.items()]


def check_driver(view: View) -> Checkup:
    if (checkout := view.project.checkout) is None:
        return Checkup("not in a git repository")
    if not (command := registered_driver(checkout)):
        return Checkup("git merges records by line; after `lorebook init` it merges their fields")
    with suppress(ValueError):
        program, *words = shlex.split(command)
        if "premerge" in words and Path(program).is_absolute() and not Path(program.replace("%%", "%")).exists():
            problem = f"git's merge driver for records runs {program}, which is not there"
            return Checkup("", [Fault(problem, "Run `lorebook init`.", partial(register_driver, checkout))])
    return Checkup("git merges records by field")


def _conflict_fault(view: View, problem: Problem) -> Fault | None:
    """The fault of a record's file that holds a conflict of which both sides can be read."""
    store, path = view.project.store, view.project.root / problem.path
    if not (problem.cause.endswith(MERGE_MARKERS) and name_within(store, path)):
        return None  # Another worktree's merge is left to whoever works there.
    try:
        conflict = ConflictedFile(store, path, text := read_text(path, limits.RECORD_BYTES))
    except (InvalidFile, GitError):
        return None
    if conflict.clashes:
        return Fault(str(problem), f"Both sides changed {', '.join(conflict.clashes)}; choose in the file.")

    def repair() -> None:
        with view.change() as change:
            if change.read(store, name := path.relative_to(store).as_posix()) != text:
                raise EditConflict(f"{path} was edited meanwhile; nothing was changed")
            change.write(store, name, conflict.text)
        conflict.mark_resolved()
        if view.project.checkout:
            register_driver(view.project.checkout)

    return Fault(str(problem), "Run `lorebook doctor --fix` to merge the two sides' fields.", repair)


def check_handles(view: View) -> Checkup:
    faults = []
    rows = view.index.summaries(Filter(statuses=EVERY_STATUS), "oldest")
    holders: dict[tuple[str, str, bool], list[str]] = {}
    for row in sorted(rows, key=lambda row: row.status in ("cancelled", "deleted")):
        if row.handle:
            holders.setdefault((row.board, row.handle, row.origin == "user"), []).append(row.id)
    groups = [ids for _, ids in sorted(holders.items()) if len(ids) > 1]
    found = view.by_id([key for ids in groups for key in ids])
    for twins in ([found[key] for key in ids] for ids in groups if found.keys() >= set(ids)):
        first = twins[0].record
        named = " and ".join(f"{twin.record.short_id} {one_line(twin.record.title, 40)!r}" for twin in twins)
        problem = f"{first.handle} names {named}"
        ids = [row.id for row in rows if row.board == first.board and ("depends_on", first.handle) in _links(row)]
        meant = [(task, _meant_by(task, twins)) for task in view.by_id(ids).values()]
        if unclear := [view.project.show(task.path) for task, twin in meant if twin is None]:
            fix = f"Put the id of the one that is meant under `depends_on` in {', '.join(unclear)}, and run this again."
            faults.append(Fault(problem, fix))
            continue
        later = ", ".join(view.project.show(twin.path) for twin in twins[1:])
        repair = partial(_renumber, view, twins, [(task, twin) for task, twin in meant if twin])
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


def _renumber(view: View, twins: list[Stored], meant: list[tuple[Stored, Stored]]) -> None:
    """The first twin keeps the handle. Tasks that depend on one of them by that handle get its id in its place."""
    kept, user = twins[0].record, twins[0].origin == "user"
    prefix = kept.handle.rstrip("0123456789").removesuffix("-") or "item"
    reason = f"{kept.handle} named more than one record, and now names {kept.short_id}"
    with view.change(user=user) as change:
        for task, twin in meant:
            links = (replace(link, to=twin.record.id) if link.to == kept.handle else link for link in task.record.links)
            change.update(task, replace(task.record, links=tuple(links)), Event("update", reason))
        handles = next_handles(view, change, prefix, kept.board, len(twins) - 1, user=user)
        for twin, handle in zip(twins[1:], handles, strict=True):
            change.update(twin, replace(twin.record, handle=handle), Event("update", reason))


def check_secrets(view: View) -> Checkup:
    """A fault names neither the record's title nor its file, since either may show the credential."""
    faults = []
    everything = Filter(statuses=EVERY_STATUS, origins=("project", "user"))
    for stored in view.select(everything):
        record, history = stored.record, history_text(stored.store, stored.record.id)
        in_text: set[str] = set()
        in_history: set[str] = set()
        mask_secrets(to_data(record) | {"links": []}, in_text)
        masked_comments(read_text(stored.path, limits.RECORD_BYTES), in_text)
        masked_history(history, in_history)
        in_name = name_holds_secret(stored.path.name, record.title, history)
        places = {"text": in_text, "history": in_history, "file name": in_name}
        if where := " and ".join(place for place, found in places.items() if found):
            kinds = ", ".join(sorted(in_text | in_history))
            fix = (
                f"Replace the credential, since git may have it. `lorebook doctor --fix` masks it; "
                f"`lorebook purge {record.short_id}` erases the record and says where git has it."
            )
            problem = f"{record.short_id} has a credential in its {where} ({kinds})"
            faults.append(Fault(problem, fix, partial(_mask, view, stored)))
    return Checkup("none in a record or its history", faults)


def _mask(view: View, stored: Stored) -> None:
    with view.change(user=stored.origin == "user") as change:
        change.mask_traces(change.log(stored, Event("update", "a credential was masked")), stored.record.title)
