"""What agents are told: a block in AGENTS.md and CLAUDE.md, and a skill."""

import re
from pathlib import Path

from lorebook.agents.blocks import Block
from lorebook.agents.edits import Part, read_body, real_path
from lorebook.agents.jsonc import newline_of
from lorebook.store.project import Project

SKILL = ".claude/skills/lorebook/SKILL.md"
"""Cursor, VS Code and opencode read Claude Code's folder of skills too, so one copy serves all four."""
_OWN_SKILL = "<!-- Written by `lorebook init`."
_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md")
_CODE = re.compile(r"^(```|~~~).*?^\1|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<!\S)@(\S*AGENTS\.md)\b")


def instruction_parts(project: Project, *, everywhere: bool = False) -> list[Part]:
    """The block goes in a CLAUDE.md only if Claude Code would not see it otherwise; `everywhere` is for undoing."""
    agents = real_path(project, "AGENTS.md")
    claude = [real_path(project, name) for name in _CLAUDE_FILES if (project.root / name).is_file()]
    if not everywhere:
        claude = [] if any(path == agents or _imports(path, agents) for path in claude) else claude[:1]
    blocks = [
        Block(path, "<!-- lorebook:start -->", "<!-- lorebook:end -->", _text("block.md"))
        for path in dict.fromkeys((agents, *claude))
    ]
    skill = Part(real_path(project, SKILL), "the skill", _add_skill, lambda text: "" if _OWN_SKILL in text else text)
    return [*(block.part("instructions for agents") for block in blocks), skill]


def _imports(claude: Path, agents: Path) -> bool:
    """Claude Code passes over an import inside code."""
    names = _IMPORT.findall(_CODE.sub("", read_body(claude)))
    return any((claude.parent / name).resolve() == agents for name in names if "\0" not in name)


def _add_skill(text: str) -> str:
    return _text("skill.md").replace("\n", newline_of(text)) if _OWN_SKILL in text or not text.strip() else text


def _text(name: str) -> str:
    return (Path(__file__).parent / "texts" / name).read_text("utf-8")
