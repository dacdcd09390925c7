"""`init`: the store, instructions, client entries and hooks of a project; and `init --undo`, which takes them out."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from lorebook.admin.clients import (
    CLAUDE_CODE,
    CLIENTS,
    COPILOT,
    FORMER_VSCODE,
    PROGRAM,
    Client,
    clients_named,
    config_text,
    own_command,
    why_not_starting,
)
from lorebook.admin.edits import (
    Edit,
    LeavesProject,
    MarkedBlock,
    Part,
    keep_receipts,
    one_per_file,
    plan_adding,
    plan_removing,
    real_path,
    write_edits,
)
from lorebook.admin.instructions import all_instruction_parts, instruction_parts, linked_outside, parts_only_for
from lorebook.book import Lorebook
from lorebook.errors import InvalidFile, InvalidInput, LorebookError
from lorebook.store import journal
from lorebook.store.copies import keep_copies
from lorebook.store.git import Checkout, run_git
from lorebook.store.git_merge import register_driver, unregister_driver
from lorebook.store.ignore_rules import share_whole_store
from lorebook.store.moved_clone import mark_clone
from lorebook.store.private import OWN_RULE, exclude_rule, publish
from lorebook.store.project import CONFIG, STORE, Project
from lorebook.store.settings import PROJECT_KEYS, read_config
from lorebook.view import View

INSTALL_HINT = "Put Lorebook on PATH, as `uv tool install .` or `pipx install .` in its source folder does"
_PRIVATE = "the store stays out of git"


@dataclass(frozen=True)
class FileChange:
    action: str
    """`created`, `updated`, `moved`, `removed` or `unchanged`."""
    path: str
    what: str


@dataclass(frozen=True)
class PrintedEntry:
    """An entry for the user to paste."""

    client: str
    where: str
    config: dict[str, Any]


@dataclass
class SetUpReport:
    project: str
    store: str
    changes: list[FileChange] = field(default_factory=list)
    entries: list[PrintedEntry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What was asked for and could not be done."""
    offered: list[str] = field(default_factory=list)
    """Where no client was named: those that are in use here, and not connected."""

    def add_edits(self, project: Project, edits: Iterable[Edit]) -> None:
        for edit in edits:
            change = FileChange(edit.action, project.show(edit.part.path), edit.part.what)
            if change.action != "unchanged" or all(known.path != change.path for known in self.changes):
                self.changes.append(change)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def text(self) -> str:
        width = max((len(change.path) for change in self.changes), default=0)
        rows = [f"  {change.action:9}  {change.path:{width}}  {change.what}" for change in self.changes]
        paragraphs = [
            "\n".join([f"In {self.project}:", *rows]) if rows else "",
            *self.problems,
            *(f"For {e.client}, add this to {e.where}:\n{config_text(e.where, e.config)}" for e in self.entries),
            "\n".join(self.notes),
        ]
        return "\n\n".join(filter(None, paragraphs))


def set_up(book: Lorebook, clients: Iterable[str] = (), *, hooks: bool = False, private: bool = False) -> SetUpReport:
    """Create the store, write the instructions, and connect the named clients. Safe to repeat.

    A file that cannot be read stops it before anything is written.
    """
    project, chosen = book.project, clients_named(clients)
    if project.is_user_store and (hooks or private):
        raise InvalidInput("--hooks and --private are for a project, not for the user store")
    report = SetUpReport(str(project.root), str(project.store))
    names = {client.name for client in CLIENTS if client in chosen or client.is_connected(project)}
    with book.views.open() as view:
        parts = _client_parts(project, chosen, hooks, report)
        if not project.is_user_store:
            parts = instruction_parts(project, names) + parts
        _add(project, parts, report)
        if not project.is_user_store:
            _upgrade(project, report)
        # A clone's rule decides where the store is made. Without a clone, the rule goes inside the store.
        if private and project.checkout:
            _add(project, [_exclude_part(project, project.checkout)], report)
            report.notes += _tracking_notes(project)
        _create_store(view, report)
        if private and not project.checkout:
            _add(project, [_ignore_part(project)], report)
    _set_merge_driver(project, report, register_driver)
    passed_over = linked_outside(project, names)
    report.notes += [f"{name} was passed over: a link takes it out of the project." for name in passed_over]
    report.notes += _importable(project)
    if not chosen and (found := clients_to_offer(project)):
        report.offered = [client.name for client in found]
        titles = ", ".join(client.title for client in found)
        report.notes.append(f"Found {titles}. To connect: lorebook init {' '.join(report.offered)}")
    elif not (chosen or project.is_user_store or any(client.is_connected(project) for client in CLIENTS)):
        known = ", ".join(client.name for client in CLIENTS)
        report.notes.append(f"Next, connect your agent: lorebook init CLIENT ({known})")
    return report


def clients_to_offer(project: Project) -> list[Client]:
    """The clients that are installed or have files in the project, and are not connected."""
    if project.is_user_store:
        return []
    return [client for client in CLIENTS if client.is_in_use(project) and not client.is_connected(project)]


def upgrades(project: Project) -> dict[str, list[Part]]:
    """What an earlier version wrote and clients no longer take well, each with the parts that put it right."""
    found = {}
    with suppress(InvalidFile):
        if FORMER_VSCODE.is_standard(FORMER_VSCODE.found(project)):
            former = FORMER_VSCODE.part(project)
            leaving = Part(former.path, "MCP entry, now in .mcp.json", former.remove, former.remove)
            problem = f"{project.show(former.path)} has an entry that belongs in .mcp.json, which VS Code reads too"
            found[problem] = [COPILOT.part(project), leaving]
    for client in CLIENTS:
        with suppress(InvalidFile):
            if client.hooks and client.hooks.is_outdated(project):
                found[f"{client.hooks.file} has hooks of another version"] = [client.hooks_part(project)]
    return found


def _upgrade(project: Project, report: SetUpReport) -> None:
    for problem, parts in upgrades(project).items():
        try:
            _add(project, parts, report)
        except InvalidFile as error:
            report.problems.append(f"{problem}, but {error}")


def _with_hooks(project: Project, chosen: list[Client]) -> list[Client]:
    """Whose hooks `--hooks` means: those of the named clients; else Claude Code's, and those of the connected ones."""
    if named := [client for client in chosen if client.hooks]:
        return named
    others = [client for client in CLIENTS if client.hooks and client not in CLAUDE_CODE.sharing]
    return [CLAUDE_CODE, *(client for client in others if client.is_connected(project))]


def _client_parts(project: Project, chosen: list[Client], hooks: bool, report: SetUpReport) -> list[Part]:
    """The entries and hooks that will start. For the rest, the report gets an entry to paste, or the reason."""

    @cache
    def failure(*command: str) -> str | None:
        return why_not_starting(list(command), project.root if project.root.is_dir() else Path.cwd())

    parts, started = [], []
    for client in chosen:
        if client.files and not project.is_user_store:
            client.check(project)
            if fault := client.bom_fault(project):
                report.notes.append(f"{fault}. `lorebook doctor --fix` takes it out.")
            if (found := client.found(project)) is not None and not client.is_standard(found):
                report.notes.append(client.kept_note(project))
                continue
            if client is COPILOT and found is None and _has_own_vscode_entry(project):
                report.notes.append(f"{FORMER_VSCODE.kept_note(project)} For Copilot CLI, move it to .mcp.json.")
                continue
            if not (cause := failure(*client.command_in(project.root))):
                parts.append(client.part(project))
                started.append(client)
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
        parts += [client.hooks_part(project) for client in _with_hooks(project, chosen)]
    if started:
        titles = ", ".join(client.title for client in started)
        report.notes.append(f"The server starts and answers. Restart {titles}, and approve it if asked.")
        report.notes += [client.first_run for client in started if client.first_run]
    if report.entries and not project.is_user_store:
        report.notes.append("A pasted entry serves this project in every window; `project` in a call picks another.")
    environment = os.environ.get("VIRTUAL_ENV")
    if parts and environment and Path(shutil.which(PROGRAM) or "").is_relative_to(environment):
        report.notes.append(f"Clients find `{PROGRAM}` only while {environment} is active. {INSTALL_HINT}.")
    return parts


def _has_own_vscode_entry(project: Project) -> bool:
    return FORMER_VSCODE.is_connected(project) and not FORMER_VSCODE.is_standard(FORMER_VSCODE.found(project))


def _add(project: Project, parts: list[Part], report: SetUpReport) -> None:
    edits = [plan_adding(part) for part in one_per_file(parts)]
    write_edits(project, edits)
    keep_receipts(project, edits)
    report.add_edits(project, edits)


def _create_store(view: View, report: SetUpReport) -> None:
    project = view.project
    before, existed = project.store, (project.store / CONFIG).exists()
    with view.change() as change:  # Like any write, this moves a private store to its place.
        change.create_store(project.store)
        share_whole_store(project, change)
    with journal.locked(project):
        keep_copies(project)
    mark_clone(project)
    action = "created" if not existed else "unchanged" if project.store == before else "moved"
    report.store = str(project.store)
    report.changes.insert(0, FileChange(action, f"{project.show(project.store)}/", "the store"))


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
    if COPILOT in written:
        written.append(FORMER_VSCODE)
    makers: list[Callable[[Project], Part]] = [client.part for client in written]
    if hooks or everything:
        named = [client for client in chosen if client.hooks]
        makers += [client.hooks_part for client in named or CLIENTS if client.hooks]
    staying = [client.name for client in CLIENTS if client not in chosen and client.is_connected(project)]
    leaving = [client.name for client in chosen]
    parts = all_instruction_parts(project) if everything else parts_only_for(project, leaving, staying)
    for make_part in makers:
        with suppress(LeavesProject):  # Nothing was ever written there.
            parts.append(make_part(project))
    _remove(project, parts, report)
    if everything:
        _set_merge_driver(project, report, unregister_driver)
    if private or unused:
        _make_public(project, report, unused=unused)
    if unused and only_public and project.store.is_dir():
        shutil.rmtree(project.store)
        report.changes.append(FileChange("removed", f"{project.show(project.store)}/", "the store, which was empty"))
    elif everything and not unused and project.store.is_dir():
        report.notes.append(f"The store stays, with its records: {project.show(project.store)}/")
    report.notes += dict.fromkeys(client.kept_note(project) for client in written if client.is_connected(project))
    report.notes += [f"Remove the entry from {client.own_config} yourself." for client in chosen if not client.files]
    if not (report.changes or report.notes or report.problems):
        report.notes.append("Nothing to undo.")
    return report


def _make_public(project: Project, report: SetUpReport, *, unused: bool) -> None:
    """The rules go last and under the lock, so a store that is left halfway is still private."""
    rules = [_exclude_part(project, project.checkout)] if project.checkout else []
    with suppress(LeavesProject):  # The store may have been made private before its folder became a repository.
        rules.append(_ignore_part(project))
    if not project.is_private:
        _remove(project, rules, report)
        return
    with journal.locked(project):
        if unused:
            shutil.rmtree(project.private_store)
            change = FileChange("removed", f"{project.show(project.private_store)}/", "the store, which was empty")
        else:
            publish(project)
            change = FileChange("moved", f"{STORE}/", "the store")
        _remove(project, rules, report)
    report.store = str(project.root / STORE)
    report.changes.append(change)


def _remove(project: Project, parts: list[Part], report: SetUpReport) -> None:
    """A broken file is a problem only if it may hold something of Lorebook's."""
    edits = []
    for part in one_per_file(parts):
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


def _exclude_part(project: Project, checkout: Checkout) -> Part:
    """The rule of a private store, in the clone's own excludes: all worktrees follow it, and it is not committed."""
    excludes, pattern, title = exclude_rule(checkout, project.root)
    return MarkedBlock(excludes, f"# {title}", f"# end of {title}", pattern).part(_PRIVATE)


def _ignore_part(project: Project) -> Part:
    """The rule of a private store in a folder that is no repository yet."""
    path = real_path(project, f"{STORE}/.gitignore")
    return MarkedBlock(path, f"# {OWN_RULE}", f"# end of {OWN_RULE}", "*").part(_PRIVATE)


def _tracking_notes(project: Project) -> list[str]:
    if not run_git(project.root, "ls-files", "--", STORE):
        return []
    command = shlex.join(["git", "rm", "-r", "--cached", STORE])
    return [
        f"git already tracks files in {STORE}/. They stay there, and so do changes to them. "
        f"To make them private too, run: {command} && lorebook init"
    ]


def _set_merge_driver(project: Project, report: SetUpReport, step: Callable[[Checkout], None]) -> None:
    """Everything else works without the driver, so a refusal is only noted."""
    try:
        if project.checkout:
            step(project.checkout)
    except LorebookError as error:
        report.notes.append(f"Git's merge driver for records was left as it is: {error}")
