"""`init --undo`: taking out what `init` added."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from lorebook.admin.clients import CLIENTS, PROGRAM, clients_named
from lorebook.admin.edits import LeavesProject, Part, plan_removing, write_edits
from lorebook.admin.hook_settings import hooks_part
from lorebook.admin.instructions import instruction_parts
from lorebook.admin.merge_driver import set_merge_driver
from lorebook.admin.privacy import privacy_parts
from lorebook.admin.report import Change, SetUpReport
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.store import journal
from lorebook.store.private import publish
from lorebook.store.project import CONFIG, STORE, Project
from lorebook.store.settings import PROJECT_KEYS, read_config

if TYPE_CHECKING:
    from lorebook import Lorebook


def undo_set_up(
    book: Lorebook, clients: Iterable[str] = (), *, hooks: bool = False, private: bool = False
) -> SetUpReport:
    """Take out the parts that are named, or with none all of them. A store that holds anything stays as it is."""
    project, chosen = book.project, clients_named(clients)
    if project.is_user_store:
        raise InvalidInput("--undo is for a project; init adds nothing to the user store")
    everything = not (chosen or hooks or private)
    unused = everything and _is_unused(project)
    only_public = not project.is_private
    report = SetUpReport(str(project.root), str(project.store))
    written = [client for client in (CLIENTS if everything else chosen) if client.files]
    makers: list[Callable[[Project], Part]] = [client.part for client in written]
    if hooks or everything:
        makers.append(hooks_part)
    parts = instruction_parts(project, everywhere=True) if everything else []
    for make_part in makers:
        with suppress(LeavesProject):  # Nothing was ever written there.
            parts.append(make_part(project))
    _remove(project, parts, report)
    if everything:
        set_merge_driver(project, report, wanted=False)
    if private or unused:
        _make_public(project, report, unused=unused)
    if unused and only_public and project.store.is_dir():
        shutil.rmtree(project.store)
        report.changes.append(Change("removed", f"{project.show(project.store)}/", "the store, which was empty"))
    elif everything and not unused and project.store.is_dir():
        report.notes.append(f"The store stays, with its records: {project.show(project.store)}/")
    report.notes += [client.kept_note(project) for client in written if client.is_connected(project)]
    report.notes += [f"Remove the entry from {client.own_config} yourself." for client in chosen if not client.files]
    if not (report.changes or report.notes or report.problems):
        report.notes.append("Nothing to undo.")
    return report


def _make_public(project: Project, report: SetUpReport, *, unused: bool) -> None:
    """The rules go last and under the lock, so a store that is left halfway is still private."""
    rules = privacy_parts(project)
    if not project.is_private:
        _remove(project, rules, report)
        return
    with journal.locked(project):
        if unused:
            shutil.rmtree(project.private_store)
            change = Change("removed", f"{project.show(project.private_store)}/", "the store, which was empty")
        else:
            publish(project)
            change = Change("moved", f"{STORE}/", "the store")
        _remove(project, rules, report)
    report.store = str(project.root / STORE)
    report.changes.append(change)


def _remove(project: Project, parts: list[Part], report: SetUpReport) -> None:
    """A broken file is a problem only if it may hold something of Lorebook's."""
    edits = []
    for part in parts:
        try:
            edits.append(plan_removing(project, part))
        except InvalidFile as error:
            if _may_name_lorebook(part):
                report.problems.append(f"Not undone: {error}")
    edits = [edit for edit in edits if edit.before != edit.after]
    write_edits(project, edits)
    report.add_edits(project, edits)


def _may_name_lorebook(part: Part) -> bool:
    try:
        return not part.path.is_file() or PROGRAM.encode() in part.path.read_bytes()
    except OSError:
        return True


def _is_unused(project: Project) -> bool:
    """Whether the store has nothing but what a new one has."""
    own = (CONFIG, ".gitattributes", ".gitignore", ".state")
    names = [path.name for path in project.store.iterdir()] if project.store.is_dir() else []
    others = [origin.store for origin in project.origins()[1:] if origin.name != "user"]
    borrowed = not project.is_private and project.store != project.root / STORE
    shared = borrowed or any(any(store.glob("*/**/*.md")) for store in others)
    return not shared and set(names) <= set(own) and not read_config(project.store / CONFIG, PROJECT_KEYS)
