"""What agents are told: a block in AGENTS.md and CLAUDE.md, and a skill."""

import re
from contextlib import suppress
from pathlib import Path

from lorebook.admin.edits import Block, LeavesProject, Part, read_body, real_path
from lorebook.admin.jsonc import newline_of
from lorebook.sources.documents import OWN_END, OWN_START
from lorebook.store.project import Project

SKILL = ".claude/skills/lorebook/SKILL.md"
"""Cursor, VS Code and opencode read Claude Code's folder of skills too, so one copy serves all four."""
_OWN_SKILL = "<!-- Written by `lorebook init`."
_AGENTS = "AGENTS.md"
_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md")
_CODE = re.compile(r"^(```|~~~).*?^\1|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<!\S)@(\S*AGENTS\.md)\b")


def instruction_parts(project: Project, *, everywhere: bool = False) -> list[Part]:
    """The block goes in a CLAUDE.md only if Claude Code would not see it otherwise; `everywhere` is for undoing."""
    paths = _inside(project)
    agents = [paths[_AGENTS]] if _AGENTS in paths else []
    claude = [paths[name] for name in _CLAUDE_FILES if name in paths and paths[name].is_file()]
    if not everywhere:
        seen = any(path == target or _imports(path, target) for path in claude for target in agents)
        claude = [] if seen else claude[:1]
    parts = [
        Block(path, OWN_START, OWN_END, _text("block.md")).part("instructions for agents")
        for path in dict.fromkeys((*agents, *claude))
    ]
    return parts + ([Part(paths[SKILL], "the skill", _add_skill, _remove_skill)] if SKILL in paths else [])


def linked_outside(project: Project) -> list[str]:
    """The instruction files that are passed over, because a link takes them out of the project."""
    inside = _inside(project)
    return [name for name in (_AGENTS, *_CLAUDE_FILES, SKILL) if name not in inside]


def _inside(project: Project) -> dict[str, Path]:
    paths = {}
    for name in (_AGENTS, *_CLAUDE_FILES, SKILL):
        with suppress(LeavesProject):
            paths[name] = real_path(project, name)
    return paths


def _imports(claude: Path, agents: Path) -> bool:
    """Claude Code passes over an import inside code."""
    names = _IMPORT.findall(_CODE.sub("", read_body(claude)))
    return any((claude.parent / name).resolve() == agents for name in names if "\0" not in name)


def _add_skill(text: str) -> str:
    return _text("skill.md").replace("\n", newline_of(text)) if _OWN_SKILL in text or not text.strip() else text


def _remove_skill(text: str) -> str:
    return "" if _OWN_SKILL in text else text


def _text(name: str) -> str:
    return (Path(__file__).parent / "texts" / name).read_text("utf-8")
