"""A task as its plan has it, and the fields of the record that it gives."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lorebook.board.plans.fields import Body
from lorebook.board.plans.outline import Heading
from lorebook.board.plans.paths import listed_paths, mentioned_paths
from lorebook.board.task import TYPES
from lorebook.store.record import PRIORITIES
from lorebook.store.values import as_names

PART_OF = "Part of: "
TITLE_WIDTH = 200
_NONE = re.compile(r"\W*(?:(?:none|n/?a|nothing|no)(?: yet)?\W*)?", re.I)
_COMPANIONS = re.compile(r"(?:spec|plan|tasks|research|data-model|quickstart|design|proposal)\.md|contracts/.*\.md")
_NEEDS_REMARK = re.compile(r"\s*\((?:depends on|blocked by)[^()]{0,200}\)", re.I)


@dataclass(eq=False)
class Planned:
    title: str
    label: str
    line: int
    body: Body
    groups: tuple[str, ...]
    """The headings above it, but the plan's title."""
    done: bool
    prose: str = ""
    """A checkbox's own sentence."""
    tags: tuple[str, ...] = ()
    parts: list["Planned"] = field(default_factory=list)
    """The tasks that are nested in it, for which it waits."""
    needs: list["Planned | str"] = field(default_factory=list)
    """Tasks of the plan, or names of tasks that are already on a board."""

    @cached_property
    def values(self) -> dict[str, Any]:
        """The fields of its record."""
        fields = self.body.fields
        listed = list(dict.fromkeys(listed_paths(fields.get("files", []))))
        return {
            "title": self.title,
            "notes": self._notes(),
            "files": listed or _distinct(mentioned_paths(self.prose)),
            "tags": [*self.tags, *(tag.strip("`#") for value in fields.get("tags", ()) for tag in as_names(value))],
            "priority": self._choice("priority", PRIORITIES),
            "type": self._choice("type", TYPES),
            "criteria": self._sentences("criteria"),
            "constraints": self._sentences("constraints"),
        }

    def _notes(self) -> str:
        if not self.prose:
            return self.body.notes
        sentence = self.prose if title_in(self.prose) != self.title else ""
        place = f"{PART_OF}{' > '.join(self.groups)}" if self.groups else ""
        return "\n\n".join(filter(None, (sentence, self.body.notes, place)))

    def _sentences(self, name: str) -> list[str]:
        return [value for value in self.body.fields.get(name, ()) if not _NONE.fullmatch(value)]

    def _choice(self, name: str, choices: Sequence[str]) -> str | None:
        words = re.findall(r"[a-z]+", " ".join(self.body.fields.get(name, ())).lower())
        return next((word for word in words[:2] if word in choices), None)


def title_in(prose: str) -> str:
    """A checkbox's sentence without its marks, and without a remark on what it depends on."""
    return plain(_NEEDS_REMARK.sub("", prose))


def group_names(heading: Heading | None) -> tuple[str, ...]:
    """The heading and those above it, but the plan's title."""
    return tuple(plain(above.text) for above in heading.trail if above.level > 1) if heading else ()


def plain(text: str) -> str:
    """Without bold and strike-through marks. Code keeps its own."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"(?<!/)\*\*(?!/)|~~", "", part) for part in parts[::2]]
    return "`".join(parts).strip()


def _distinct(paths: Iterable[str]) -> list[str]:
    """Without repeats, short names for a path that is also given whole, and the plan's documents that it only cites."""
    named = list(dict.fromkeys(paths))
    found = [path for path in named if not _COMPANIONS.fullmatch(path)] or named[:1]
    endings = {path.rpartition("/")[2] for path in found if "/" in path}
    return [path for path in found if path not in endings or "/" in path]
