"""Whether a project's agent set-up works, for `doctor`."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from lorebook.admin.clients import CLIENTS, PROGRAM, Client
from lorebook.admin.edits import LeavesProject, Part, plan_adding, plan_removing, write_edits
from lorebook.admin.handshake import why_not_starting
from lorebook.admin.hook_settings import hooks_part
from lorebook.admin.instructions import instruction_parts
from lorebook.admin.setup import INSTALL_HINT
from lorebook.errors import InvalidFile
from lorebook.store.project import Project


@dataclass(frozen=True)
class Fault:
    problem: str
    fix: str
    repair: Callable[[], object] | None = None
    """Set where the fix is safe to apply unasked."""


@dataclass
class Checkup:
    """What one check found."""

    summary: str
    faults: list[Fault] = field(default_factory=list)


def check_set_up(project: Project) -> Checkup:
    """Only the entries that `init` writes are started: any other may have come with a cloned repository."""
    if project.is_user_store:
        return Checkup("the user store has no set-up")
    starting = cache(lambda *command: why_not_starting(list(command), project.root))
    connected, faults = [], list(_instruction_faults(project))
    for client in CLIENTS:
        try:
            if client.files and (entry := client.found(project)) is not None:
                connected.append(client.title)
                faults += _entry_faults(project, client, entry, starting)
        except LeavesProject:
            continue
        except InvalidFile as error:
            faults.append(Fault(str(error), f"Mend the file, then run `lorebook init {client.name}`."))
    try:
        if _is_installed(project, hooks_part(project)):
            connected.append("hooks")
            if cause := starting(PROGRAM, "serve"):
                faults.append(Fault(f"the hooks cannot run: {cause}", f"{INSTALL_HINT}."))
    except LeavesProject:
        pass  # `init` writes nothing there.
    except InvalidFile as error:
        faults.append(Fault(str(error), "Mend the file."))
    return Checkup(", ".join(connected) or "no client in this project; `lorebook init CLIENT` connects one", faults)


def _is_installed(project: Project, part: Part) -> bool:
    edit = plan_removing(project, part)
    return edit.before != edit.after


def _instruction_faults(project: Project) -> Iterator[Fault]:
    try:
        parts = instruction_parts(project)
        for part, installed in [(part, _is_installed(project, part)) for part in parts]:
            name = project.show(part.path)
            if installed and (edit := plan_adding(part)).action != "unchanged":
                repair = partial(write_edits, project, [edit])
                yield Fault(f"{name} has {part.what} of another version", "Run `lorebook init`.", repair)
            elif not installed and part.path.name == "CLAUDE.md" and _is_installed(project, parts[0]):
                yield Fault(f"Claude Code reads {name}, which does not import AGENTS.md", "Run `lorebook init`.")
    except InvalidFile as error:
        yield Fault(str(error), "Mend the file, then run `lorebook init`.")


def _entry_faults(project: Project, client: Client, entry: Any, starting: Callable[..., str | None]) -> Iterator[Fault]:
    name = project.show(client.part(project).path)
    if client.is_standard(entry):
        if cause := starting(*client.command_in(project.root)):
            yield Fault(f"the entry in {name} does not start: {cause}", f"{INSTALL_HINT}.")
        return
    command = entry.get("command") if isinstance(entry, dict) else None
    program = command[0] if isinstance(command, list) and command else command
    if not isinstance(program, str) or "${" in program or "\0" in program:
        return  # A remote server, or a path that only the client can fill in.
    if not (shutil.which(program) or shutil.which(project.root / program)):
        fix = f"Correct it; or remove it, and run `lorebook init {client.name}`."
        yield Fault(f"the entry in {name} runs {program}, which is not there", fix)
