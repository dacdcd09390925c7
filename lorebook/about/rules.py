"""The parts of agents' rule files that govern a path, or name it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lorebook.about.subject import Subject
from lorebook.errors import InvalidInput
from lorebook.model.entry import Entry
from lorebook.model.filter import Filter
from lorebook.store.access import glob_rules
from lorebook.store.files import read_text
from lorebook.text.markdown import split_front_matter
from lorebook.text.terms import identifiers
from lorebook.view import View

_FOR_ITS_FOLDER = re.compile(
    r"(?:(.*?)/)??(?:(?:\.claude/)?(?:agents|claude|gemini)(?:\.local)?\.md|\.\w*rules|\.github/copilot-instructions\.md)",
    re.IGNORECASE,
)
# Cursor writes its globs without quotes, which is not YAML.
_GLOBS = re.compile(r"^(?:globs|paths|applyTo):(.*(?:\n[ \t]*- .*)*)", re.MULTILINE | re.IGNORECASE)
_GLOB = re.compile(r"(?:\{[^{}\n]*\}|[^\s,\"'\[\]])+")
_PATH = re.compile(r"[\w.*/@$-]+")
_ITEM = re.compile(r"^[ \t]*(?:[-*+]|\d+[.)]) .*(?:\n[ \t]+(?![-*+] |\d+[.)] )\S.*)*|^.+", re.MULTILINE)
_MOST_BYTES = 200_000


@dataclass(frozen=True)
class AgentRule:
    path: str
    line: int
    text: str
    reach: str
    """`names` the subject; is `scoped` to its folder or to a glob that it matches; or holds for the whole `project`."""


def rules_for(view: View, subject: Subject) -> list[AgentRule]:
    """The lines that name the subject, then the opening of each file that governs it, the nearest first."""
    sections = view.index.entries(Filter(kinds=["document"], types=["rules"]), 5000)
    sections = sorted((s for s in sections if s.path != subject.path and s.body), key=lambda s: (s.path, s.line))
    named = [rule for section in sections for rule in _naming(section, subject)]
    governing = []
    for path, first in {section.path: section for section in reversed(sections)}.items():
        if reach := _reach(view.project.root, path, subject):
            governing.append(AgentRule(path, first.body_line or first.line, first.body, reach))
    governing.sort(key=lambda rule: (rule.reach == "project", -rule.path.count("/"), rule.path))
    # CLAUDE.md is often a copy of AGENTS.md.
    return list({(rule.text, rule.reach): rule for rule in [*named, *governing]}.values())


def _naming(section: Entry, subject: Subject) -> Iterator[AgentRule]:
    names = {symbol.name for symbol in subject.symbols} | {s.name.rpartition(".")[2] for s in subject.symbols}
    folder = posixpath.dirname(section.path)
    for item in _ITEM.finditer(section.body):
        words = {word.removeprefix("./").rstrip(".") for word in _PATH.findall(item[0])}
        code = {*identifiers(item[0]), *re.findall(r"`([\w.]+)(?:\(\))?`", item[0])} if names else set()
        spelt_out = "/" in subject.path and not _PATH.fullmatch(subject.path) and subject.path in item[0]
        if spelt_out or names & code or any(_covers(word, folder, subject) for word in words):
            yield AgentRule(
                section.path, section.body_line + section.body.count("\n", 0, item.start()), item[0], "names"
            )


def _covers(word: str, folder: str, subject: Subject) -> bool:
    """Whether a word is the subject's path or the end of it, or the folder that it lies right in."""
    if "/" not in word and "." not in word:
        return False
    name = word.rstrip("/*")
    if f"/{subject.path}".endswith(f"/{name}"):
        return True
    return not subject.is_folder and posixpath.dirname(subject.path) in (name or None, f"{folder}/{name}")


def _reach(root: Path, path: str, subject: Subject) -> str:
    if placed := _FOR_ITS_FOLDER.fullmatch(path):
        if not placed[1]:
            return "project"
        return "scoped" if f"{subject.path}/".startswith(f"{placed[1]}/") else ""
    with suppress(InvalidInput):  # A rule file that cannot be read, or has a bad glob, governs nothing.
        header = split_front_matter(read_text(root / path, _MOST_BYTES))[0] or ""
        globs = [glob for listed in _GLOBS.findall(header) for glob in _GLOB.findall(listed) if glob != "-"]
        base = re.sub(r"(?:^|(?<=/))\.[\w-]+/.*", "", path) if re.search(r"(?:^|/)\.[\w-]+/", path) else ""
        name = subject.path.removeprefix(base) + "/" * subject.is_folder
        if subject.path.startswith(base) and glob_rules(it for glob in globs for it in _unbraced(glob)).match_file(
            name
        ):
            return "scoped"
        if re.search(r"^alwaysApply: *true", header, re.MULTILINE) or (not globs and ".claude/rules/" in path):
            return "project" if subject.path.startswith(base) else ""
    return ""


def _unbraced(glob: str) -> list[str]:
    """`*.ts` and `*.tsx` for `*.{ts,tsx}`."""
    globs = [glob]
    for choices in re.findall(r"\{[^{}]*\}", glob)[:3]:
        globs = [it.replace(choices, choice.strip(), 1) for it in globs for choice in choices[1:-1].split(",")[:20]]
    return globs
