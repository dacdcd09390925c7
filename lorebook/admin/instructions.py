"""What agents are told: a block in AGENTS.md and in the files that clients read instead of it, and a skill."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from lorebook.admin import jsonc
from lorebook.admin.edits import LeavesProject, MarkedBlock, Part, own_file_part, read_body, real_path, shipped_text
from lorebook.errors import InvalidFile
from lorebook.sources.documents import OWN_END, OWN_START
from lorebook.store.project import Project

AGENTS = "AGENTS.md"
_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md")
_GEMINI = "GEMINI.md"
_CODEX_OVERRIDE = "AGENTS.override.md"
_SKILL = "skills/lorebook/SKILL.md"
_CLAUDE_SKILL = f".claude/{_SKILL}"
"""Cursor, Copilot and opencode read Claude Code's folder of skills too, so one copy serves all four."""
_AGENTS_SKILL = f".agents/{_SKILL}"
_OWN_FILES = {"codex": (_CODEX_OVERRIDE, _AGENTS_SKILL), "gemini": (_GEMINI, _AGENTS_SKILL)}
"""The files that are written only for a client, by its name."""
_FILES = (AGENTS, *_CLAUDE_FILES, _GEMINI, _CODEX_OVERRIDE, _CLAUDE_SKILL, _AGENTS_SKILL)
_CODE = re.compile(r"^(```|~~~).*?^\1|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<!\S)@(\S*AGENTS\.md)\b")
_WHAT = "instructions for agents"


def instruction_parts(project: Project, clients: Collection[str]) -> list[Part]:
    """What makes every client, and the named ones, load the block once and find the skill."""
    paths = _inside(project)
    agents = paths.get(AGENTS)
    parts = [_part(AGENTS, agents)] if agents else []
    claude = [paths[name] for name in _CLAUDE_FILES if name in paths]
    parts += _leading_to(agents, claude, needed=_is_hidden_from_claude(project))
    if "gemini" in clients and _GEMINI in paths and not _gemini_reads_agents(project):
        parts += _leading_to(agents, [paths[_GEMINI]], needed=True)
    if "codex" in clients and _CODEX_OVERRIDE in paths and read_body(paths[_CODEX_OVERRIDE]).strip():
        parts.append(_part(_CODEX_OVERRIDE, paths[_CODEX_OVERRIDE]))
    skills = [_CLAUDE_SKILL, *([_AGENTS_SKILL] if _AGENTS_SKILL in _own_files(clients) else [])]
    parts += [_part(name, paths[name]) for name in skills if name in paths]
    return list({part.path: part for part in parts}.values())


def all_instruction_parts(project: Project) -> list[Part]:
    """Every place where `init` may have written, for undoing."""
    return list({path: _part(name, path) for name, path in _inside(project).items()}.values())


def parts_only_for(project: Project, leaving: Collection[str], staying: Collection[str]) -> list[Part]:
    """What the leaving clients needed, and neither the staying ones nor every client does."""
    paths, names = _inside(project), _own_files(leaving) - _own_files(staying)
    kept = {path for name, path in paths.items() if name not in names}  # One file may be a link to another.
    return [_part(name, path) for name, path in paths.items() if path not in kept]


def linked_outside(project: Project, clients: Collection[str]) -> list[str]:
    """The instruction files that are passed over, because a link takes them out of the project."""
    unneeded = _own_files(_OWN_FILES) - _own_files(clients)
    inside = _inside(project)
    return [name for name in _FILES if name not in inside and name not in unneeded]


def _own_files(clients: Collection[str]) -> set[str]:
    return {name for client in clients for name in _OWN_FILES.get(client, ())}


def _inside(project: Project) -> dict[str, Path]:
    paths = {}
    for name in _FILES:
        with suppress(LeavesProject):
            paths[name] = real_path(project, name)
    return paths


def _part(name: str, path: Path) -> Part:
    if name.endswith(_SKILL):
        return own_file_part(path, "the skill", _SKILL)
    return MarkedBlock(path, OWN_START, OWN_END, shipped_text("block.md")).part(_WHAT)


def _leading_to(agents: Path | None, own: list[Path], *, needed: bool) -> list[Part]:
    """The part for a client that reads one of its `own` files instead of AGENTS.md. `needed` creates one.

    A new file only imports AGENTS.md. With the block alone, it would hide the rest of AGENTS.md from the client.
    """
    there = [path for path in own if path.is_file()]
    if agents and any(path == agents or _imports(path, agents) for path in there):
        return []
    if there:
        return [_part(AGENTS, there[0])]
    if not (needed and own) or own[0] == agents:
        return []
    if agents is None:
        return [_part(AGENTS, own[0])]
    return [MarkedBlock(own[0], OWN_START, OWN_END, f"@./{AGENTS}").part(f"an import of {AGENTS}")]


def _is_hidden_from_claude(project: Project) -> bool:
    """Claude Code reads AGENTS.md only if it finds no file of its own, here or above, other than the user's."""
    folders = (project.root, *project.root.parents)
    found = {folder / name for folder in folders for name in (*_CLAUDE_FILES, "CLAUDE.local.md")}
    return any(path.is_file() for path in found - {Path.home().resolve() / ".claude/CLAUDE.md"})


def _gemini_reads_agents(project: Project) -> bool:
    with suppress(InvalidFile, jsonc.BadConfig):
        names = jsonc.value_at(read_body(real_path(project, ".gemini/settings.json")), ["context", "fileName"])
        return AGENTS in (names if isinstance(names, list) else [names])
    return False


def _imports(file: Path, agents: Path) -> bool:
    """Clients pass over an import inside code."""
    names = _IMPORT.findall(_CODE.sub("", read_body(file)))
    return any((file.parent / name).resolve() == agents for name in names if "\0" not in name)
