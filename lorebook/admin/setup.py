"""`init`: the store, instructions, client entries and hooks of a project."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from lorebook.admin import privacy
from lorebook.admin.clients import CLIENTS, PROGRAM, Client, clients_named, own_command
from lorebook.admin.edits import Edit, Part, keep_receipts, plan_adding, write_edits
from lorebook.admin.handshake import why_not_starting
from lorebook.admin.hook_settings import hooks_part
from lorebook.admin.instructions import instruction_parts, linked_outside
from lorebook.admin.merge_driver import set_merge_driver
from lorebook.admin.report import Change, PrintedEntry, SetUpReport
from lorebook.errors import InvalidInput
from lorebook.store import journal
from lorebook.store.moved_clone import mark_clone
from lorebook.store.project import CONFIG, Project
from lorebook.store.sharing import share_whole_store
from lorebook.store.spare_copies import keep_copies

if TYPE_CHECKING:
    from lorebook import Lorebook

INSTALL_HINT = "Put Lorebook on PATH, as `uv tool install .` or `pipx install .` in its source folder does"


def set_up(book: Lorebook, clients: Iterable[str] = (), *, hooks: bool = False, private: bool = False) -> SetUpReport:
    """Create the store, write the instructions, and connect the named clients. Safe to repeat.

    A file that cannot be read stops it before anything is written.
    """
    project, chosen = book.project, clients_named(clients)
    if project.is_user_store and (hooks or private):
        raise InvalidInput("--hooks and --private are for a project, not for the user store")
    book.catalog.refresh()
    report = SetUpReport(str(project.root), str(project.store))
    parts = [] if project.is_user_store else instruction_parts(project)
    edits = [plan_adding(part) for part in parts + _client_parts(project, chosen, hooks, report)]
    _apply(project, edits, report)
    if private and project.checkout:
        _make_private(project, report)
    _create_store(book, report)
    if private and not project.checkout:
        _make_private(project, report)
    set_merge_driver(project, report)
    keep_receipts(project, edits)
    report.notes += [f"{name} was passed over: a link takes it out of the project." for name in linked_outside(project)]
    report.notes += _importable(project)
    if not (chosen or project.is_user_store or any(client.is_connected(project) for client in CLIENTS)):
        names = ", ".join(client.name for client in CLIENTS)
        report.notes.append(f"Next, connect your agent: lorebook init CLIENT ({names})")
    return report


def _client_parts(project: Project, chosen: list[Client], hooks: bool, report: SetUpReport) -> list[Part]:
    """The entries and hooks that will start. For the rest, the report gets an entry to paste, or the reason."""

    @cache
    def failure(*command: str) -> str | None:
        return why_not_starting(list(command), project.root if project.root.is_dir() else Path.cwd())

    parts, started = [], []
    for client in chosen:
        if client.files and not project.is_user_store:
            if (found := client.found(project)) is not None and not client.is_standard(found):
                report.notes.append(client.kept_note(project))
                continue
            if not (cause := failure(*client.command_in(project.root))):
                parts.append(client.part(project))
                started.append(client.title)
                continue
            advice = f"{INSTALL_HINT}, and run this again; or use the entry below, which is for this machine alone."
            report.problems.append(f"No entry was written for {client.title}: {cause}.\n{advice}")
        if cause := failure(*own_command(project)):
            report.problems.append(f"The server does not start for {client.title}: {cause}.")
        else:
            report.entries.append(PrintedEntry(client.title, client.own_config, client.own_entry(project)))
    if hooks and (cause := failure(PROGRAM, "serve")):
        report.problems.append(f"No hooks were installed: {cause}.\n{INSTALL_HINT}, and run this again.")
    elif hooks:
        parts.append(hooks_part(project))
    if started:
        report.notes.append(f"The server starts and answers. Restart {' and '.join(started)}, and approve it if asked.")
    if report.entries and not project.is_user_store:
        report.notes.append("A pasted entry serves this project in every window; `project` in a call picks another.")
    environment = os.environ.get("VIRTUAL_ENV")
    if parts and environment and Path(shutil.which(PROGRAM) or "").is_relative_to(environment):
        report.notes.append(f"Clients find `{PROGRAM}` only while {environment} is active. {INSTALL_HINT}.")
    return parts


def _apply(project: Project, edits: list[Edit], report: SetUpReport) -> None:
    write_edits(project, edits)
    report.add_edits(project, edits)


def _make_private(project: Project, report: SetUpReport) -> None:
    edits = [plan_adding(privacy.privacy_part(project))]
    _apply(project, edits, report)
    keep_receipts(project, edits)
    report.notes += privacy.tracking_notes(project)


def _create_store(book: Lorebook, report: SetUpReport) -> None:
    project = book.project
    before, existed = project.store, (project.store / CONFIG).exists()
    with book.catalog.change() as change:  # Like any write, this moves a private store to its place.
        change.create_store(project.store)
        share_whole_store(project, change)
    with journal.locked(project):
        keep_copies(project)
    mark_clone(project)
    action = "created" if not existed else "unchanged" if project.store == before else "moved"
    report.store = str(project.store)
    report.changes.insert(0, Change(action, f"{project.show(project.store)}/", "the store"))


def _importable(project: Project) -> list[str]:
    places = (
        ("a totem store", project.root / ".totem/totem.db", ""),
        ("an agendum store", project.root / ".agendum", ""),
        ("totem's user store", Path.home() / ".local/share/totem/totem.db", "--home "),
        ("agendum's home store", Path.home() / ".agendum", ""),
    )
    return [
        f"Found {what}. To bring it in: lorebook {option}import {project.show(path)}"
        for what, path, option in places
        if path.exists()
    ]
