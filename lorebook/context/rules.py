"""A project's rules for agents: CLAUDE.md and AGENTS.md, what they import, and those above a task's files."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePosixPath

from lorebook import limits
from lorebook.context.forms import lines, quoted, reference
from lorebook.retrieval.search import search
from lorebook.sources.documents import without_own_block
from lorebook.store.evidence import fit_to_show
from lorebook.text.display import one_line
from lorebook.text.markdown import sections
from lorebook.text.terms import content_stems
from lorebook.view import View

_NAMES = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md")
_AT_ROOT = ("Claude.md", "Agents.md", "claude.md", "agents.md")  # Further down, these are pages of a manual.
_PIECE = 450  # Small enough for three to fit into the smallest part for rules.
_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s)*,;])+)")
_ONLY_IMPORT = re.compile(r"\s*(?:[-*] )?@\S+\s*")
_COMMENT = re.compile(r"^<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Rule:
    """A section of a rules file, or a piece of a long one."""

    path: str
    start: int
    end: int
    text: str
    """As it is shown."""
    stems: frozenset[str]
    nested: bool
    """It comes from a folder that one of the task's files is in."""


@dataclass
class Rules:
    """The files are untrusted, so each is read through the working tree, which keeps to what may be opened."""

    view: View
    found: list[Rule] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)
    _texts: set[str] = field(default_factory=set)

    def read_for(self, files: Iterable[str]) -> None:
        above = (folder for file in files for folder in (PurePosixPath(file), *PurePosixPath(file).parents))
        for folder in sorted({".", *(str(folder) for folder in above if _is_inside(str(folder)))}):
            with suppress(OSError):
                present = os.listdir(self.view.project.root / folder)  # noqa: PTH208 (names in their own case)
                for name in _NAMES + _AT_ROOT if folder == "." else _NAMES:
                    if name.partition("/")[0] in present:
                        self._read(posixpath.normpath(f"{folder}/{name}"), 0, nested=folder != ".")

    def _read(self, name: str, depth: int, *, nested: bool) -> None:
        if name in self._names:
            return
        if not _is_inside(name):
            if name.endswith(".md"):
                self._refuse(name, "it is outside the project")
            return
        path = f"{self.view.project.root}/{name}"
        if not os.path.lexists(path) or os.path.isdir(path):  # noqa: PTH112 (Path raises for a name that is too long)
            return
        if depth > limits.RULES_DEPTH or len(self._texts) >= limits.RULES_FILES:
            most = f"{limits.RULES_FILES} files and {limits.RULES_DEPTH} levels of imports"
            self._refuse(name, f"rules are limited to {most}")
        elif (read := self.view.tree.lines(name)) is None:
            self._refuse(name, "it is ignored by git, outside the project, or not UTF-8 text")
        elif len(text := "".join(read).removeprefix("\ufeff")) > limits.RULES_CHARACTERS:
            self._refuse(name, f"it has more than {limits.RULES_CHARACTERS:,} characters")
        elif read and not (read := fit_to_show(self.view.tree, name, read)):
            self._refuse(name, "it holds credentials")
        elif text not in self._texts:  # CLAUDE.md is often a link to AGENTS.md, or a copy.
            self._names.add(name)
            self._texts.add(text)
            rules, imports = _parse(name, "".join(read).removeprefix("\ufeff"), nested)
            self.found += rules
            for imported in imports:
                self._read(imported, depth + 1, nested=nested)

    def _refuse(self, name: str, cause: str) -> None:
        self._names.add(name)
        self.warnings.append(f"The rules in {one_line(name, 100)} were not read: {cause}.")

    def scores(self, task: str, room: int) -> list[float]:
        """For each rule, from 1 down, how early it gets its room. Where all fit into `room` characters, none is first.

        The root's rules and those near the task's files take turns, each in the order of their hits. The task's words
        tell apart the pieces of one hit, and those that no search finds.
        """
        if sum(len(rule.text) + 1 for rule in self.found) <= room:
            return [0.0] * len(self.found)
        hits = search(self.view, task, limit=20, kinds="document", paths=sorted({rule.path for rule in self.found}))
        places = [(hit.path, *hit.lines, hit.score) for hit in hits if hit.lines]

        def standing(rule: Rule) -> tuple[float, int]:
            found = (score for path, a, b, score in places if path == rule.path and a <= rule.end and rule.start <= b)
            return max(found, default=0.0), len(rule.stems & hits.query.stems)

        best_first = sorted(self.found, key=standing, reverse=True)
        queues = ([rule for rule in best_first if rule.nested is nested] for nested in (True, False))
        turns = {rule: turn for queue in queues for turn, rule in enumerate(queue, 1)}
        return [1 / turns[rule] for rule in self.found]


def _is_inside(name: str) -> bool:
    return not (name.startswith(("/", "~")) or ".." in name.split("/") or "\0" in name or len(name) > 250)


@lru_cache(maxsize=2 * limits.RULES_FILES)
def _parse(name: str, text: str, nested: bool) -> tuple[tuple[Rule, ...], tuple[str, ...]]:
    """A file's rules, and the names of the files that it imports."""
    text = _COMMENT.sub(lambda match: "\n" * match[0].count("\n"), without_own_block(text))
    rules = []
    for section in sections(text):
        for start, end, piece in _pieces(section.body, section.body_start):
            shown = lines(f"{reference(f'{name}:{start}')} {one_line(section.heading, 80)}".rstrip(), quoted(piece))
            rules.append(Rule(name, start, end, shown, content_stems(f"{section.heading} {piece}"), nested))
    targets = (match.replace("\\ ", " ").rstrip(".:!?") for match in _IMPORT.findall(_CODE.sub("", text)))
    folder = posixpath.dirname(name)
    imports = (t if t.startswith("~") else posixpath.normpath(posixpath.join(folder, t)) for t in targets)
    return tuple(rules), tuple(dict.fromkeys(imports))


def _pieces(body: str, first_line: int) -> Iterator[tuple[int, int, str]]:
    """Runs of lines, with the numbers of the first and the last. Only a very long line is cut, between sentences."""
    run: list[tuple[int, str]] = []
    size = 0
    for number, line in enumerate(body.split("\n"), first_line):
        if not line.strip() or _ONLY_IMPORT.fullmatch(line):
            continue
        for part in re.findall(rf".{{1,{_PIECE}}}$|.{{1,{_PIECE}}}[.。] ?|.{{1,{_PIECE}}} |.{{1,{_PIECE}}}", line):
            # A run ends where a paragraph or a list item starts, unless it has grown far too long.
            starts = bool(run) and (number != run[-1][0] + 1 or re.match(r"[-*+] |\d+[.)] ", part) is not None)
            if run and size + len(part) > (_PIECE if starts else 2 * _PIECE):
                yield run[0][0], run[-1][0], "\n".join(text for _, text in run)
                run, size = [], 0
            run.append((number, part))
            size += len(part) + len("\n  | ")
    if run:
        yield run[0][0], run[-1][0], "\n".join(text for _, text in run)
