"""What `init` did."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from lorebook.admin.edits import Edit
from lorebook.store.project import Project
from lorebook.text.display import json_text


@dataclass(frozen=True)
class Change:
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
    changes: list[Change] = field(default_factory=list)
    entries: list[PrintedEntry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What was asked for and could not be done."""

    def add_edits(self, project: Project, edits: Iterable[Edit]) -> None:
        self.changes += [Change(edit.action, project.show(edit.part.path), edit.part.what) for edit in edits]

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    def text(self) -> str:
        width = max((len(change.path) for change in self.changes), default=0)
        rows = [f"  {change.action:9}  {change.path:{width}}  {change.what}" for change in self.changes]
        paragraphs = [
            "\n".join([f"In {self.project}:", *rows]) if rows else "",
            *self.problems,
            *(f"For {e.client}, add this to {e.where}:\n{json_text(e.config, indent=2)}" for e in self.entries),
            "\n".join(self.notes),
        ]
        return "\n\n".join(filter(None, paragraphs))
