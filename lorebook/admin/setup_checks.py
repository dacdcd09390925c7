"""`doctor`'s check of what `init` writes: whether each client loads the instructions, the server and the hooks."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from lorebook.admin import jsonc
from lorebook.admin.client_hooks import HookSettings
from lorebook.admin.clients import (
    CLAUDE_CODE,
    CLIENTS,
    COPILOT,
    FOLDER_VARIABLES,
    FORMER_VSCODE,
    OWN_VARIABLES,
    PROGRAM,
    Client,
    why_not_starting,
)
from lorebook.admin.diagnosis import Checkup, Fault
from lorebook.admin.edits import (
    LeavesProject,
    Part,
    is_installed,
    naming,
    plan_adding,
    read_body,
    real_path,
    write_edits,
)
from lorebook.admin.instructions import AGENTS, instruction_parts
from lorebook.admin.setup import INSTALL_HINT, upgrades
from lorebook.errors import InvalidFile
from lorebook.store.files import replace_text
from lorebook.store.project import Project
from lorebook.view import View

_RUN_INIT = "Run `lorebook init`."
_CLAUDE_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")

Starting = Callable[..., str | None]
"""Why a command does not start the server, if it does not."""


def check_set_up(view: View) -> Checkup:
    """Only the entries that `init` writes are started: any other may have come with a cloned repository."""
    if (project := view.project).is_user_store:
        return Checkup("the user store has no set-up")
    starting = cache(lambda *command: why_not_starting(list(command), project.root))
    connected = [client for client in (*CLIENTS, FORMER_VSCODE) if client.is_connected(project)]
    hooked: list[Client] = []
    faults: list[Fault] = []
    with _reading(faults):
        faults += _instruction_faults(project, connected)
    for client in (*CLIENTS, FORMER_VSCODE):
        with _reading(faults):
            if client.files and (entry := client.found(project)) is not None:
                client.check(project)
                faults += _entry_faults(project, client, entry, starting)
                if problem := client.bom_fault(project):
                    repair = partial(_drop_bom, client.part(project).path)
                    faults.append(Fault(problem, "Save it as UTF-8 without one.", repair))
        with _reading(faults):
            if client.hooks and is_installed(client.hooks_part(project)):
                hooked.append(client)
                faults += _hook_faults(project, client, starting)
    for name in _CLAUDE_SETTINGS if CLAUDE_CODE in (*connected, *hooked) else ():
        with _reading(faults), naming(path := real_path(project, name)):
            jsonc.check(read_body(path), "json")
    outdated = upgrades(project)
    faults += [Fault(problem, _RUN_INIT, partial(_write, project, parts)) for problem, parts in outdated.items()]
    if {COPILOT.name, FORMER_VSCODE.name} <= {client.name for client in connected} and not outdated:
        problem = "VS Code loads the server twice, from .mcp.json and from .vscode/mcp.json"
        faults.append(Fault(problem, f"Remove the `{PROGRAM}` entry from .vscode/mcp.json."))
    return Checkup(_summary(project, connected, hooked), list({fault.problem: fault for fault in faults}.values()))


@contextmanager
def _reading(faults: list[Fault]) -> Iterator[None]:
    """A file that cannot be read is a fault, and the checks go on."""
    try:
        yield
    except LeavesProject:
        pass  # `init` writes nothing there.
    except InvalidFile as error:
        faults.append(Fault(str(error), "Mend the file, then run `lorebook init`."))


def _write(project: Project, parts: list[Part]) -> None:
    write_edits(project, [plan_adding(part) for part in parts])


def _drop_bom(path: Path) -> None:
    replace_text(path, read_body(path))


def _summary(project: Project, connected: list[Client], hooked: list[Client]) -> str:
    names = [client.title for client in connected] + [f"hooks for {client.title}" for client in hooked]
    sentences = [", ".join(names) or "no client in this project; `lorebook init CLIENT` connects one"]
    if project.root in Path.cwd().resolve().parents:
        if CLAUDE_CODE in hooked:
            sentences.append(
                f"Claude Code runs no hooks if it starts in this subfolder: start it in {project.root}, "
                "or use Lorebook's plugin"
            )
        if any(client.name == "gemini" for client in (*connected, *hooked)):
            sentences.append(f"Gemini CLI loads no server or hooks in this subfolder: start it in {project.root}")
    return ". ".join(sentences)


def _instruction_faults(project: Project, connected: list[Client]) -> Iterator[Fault]:
    parts = instruction_parts(project, [client.name for client in connected])
    in_use = any(map(is_installed, parts))
    for part in parts:
        name = project.show(part.path)
        if plan_adding(part).action == "unchanged":
            continue
        if is_installed(part):
            yield Fault(f"{name} has {part.what} of another version", _RUN_INIT, partial(_write, project, [part]))
        elif in_use and part.path.name in ("CLAUDE.md", "GEMINI.md", "AGENTS.override.md"):
            reader = {"CLAUDE.md": "Claude Code", "GEMINI.md": "Gemini CLI"}.get(part.path.name, "Codex")
            if part.path.exists():
                yield Fault(f"{reader} reads {name}, which does not import {AGENTS}", _RUN_INIT)
            else:
                yield Fault(f"{reader} does not read {AGENTS} here without a {name} that imports it", _RUN_INIT)
        elif in_use and name.startswith(".agents/"):
            yield Fault(f"Codex and Gemini CLI look for the skill at {name}, which is missing", _RUN_INIT)


def _entry_faults(project: Project, client: Client, entry: Any, starting: Starting) -> Iterator[Fault]:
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
    if client.name == "codex":
        named = f"{entry.get('env_vars')} {entry.get('env')}"
        lost = [key for key in (*OWN_VARIABLES, *FOLDER_VARIABLES) if os.environ.get(key) and repr(key) not in named]
        if lost:
            yield Fault(f"Codex hides {', '.join(lost)} from the server", f"Add that to `env_vars` in {name}.")


def _hook_faults(project: Project, client: Client, starting: Starting) -> Iterator[Fault]:
    if cause := starting(PROGRAM, "serve"):
        yield Fault(f"the hooks cannot run: {cause}", f"{INSTALL_HINT}.")
    if not isinstance(hooks := client.hooks, HookSettings):
        return
    for name in _CLAUDE_SETTINGS if client is CLAUDE_CODE else [hooks.file]:
        with naming(path := real_path(project, name)):
            jsonc.check(text := read_body(path), hooks.dialect)
            for place, value in hooks.off_switches.items():
                if jsonc.value_at(text, place) is value:
                    fix = "Remove that setting, or the hooks with `lorebook init --undo --hooks`."
                    yield Fault(f"`{'.'.join(place)}` in {name} stops the hooks for {client.title}", fix)
