"""A plan, read from a file or from text."""

import os
import re
from dataclasses import dataclass

from lorebook import limits
from lorebook.board.plans.labels import read_label
from lorebook.board.plans.outline import Outline
from lorebook.board.plans.parser import find_tasks
from lorebook.board.plans.planned import Planned, plain
from lorebook.board.plans.wiring import Wiring
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.store.access import open_paths, relative_name
from lorebook.store.files import read_text, user_path
from lorebook.store.project import Project
from lorebook.store.values import as_text
from lorebook.text.display import one_line
from lorebook.text.secrets import mask_secrets

_FOR_ALL = re.compile(r"\W*global constraints\W*", re.I)
_FOR_ALL_CHARACTERS = 2_000  # A work package never cuts constraints, so longer ones would crowd out all else.


@dataclass(frozen=True)
class Plan:
    name: str
    """Its path as records store it; for a plan given as text, `text:` and its title."""
    tasks: list[Planned]
    warnings: list[str]
    masked: set[str]
    """The kinds of credential that were masked, before the text was divided or cut."""


def read_plan(project: Project, path: str) -> Plan:
    if "\0" in path:
        raise InvalidInput(f"{path!r} is not a path")
    name = relative_name(project, str(user_path(path)) if path.startswith("~") else path)
    file = project.root / name if project.reads_user_store else open_paths(project, [name]).get(name)
    if file is None:
        raise InvalidInput(f"this server reads only files in the project that git does not ignore, not {path}")
    if not os.path.isfile(file):  # noqa: PTH113 (pathlib raises on an overlong name)
        raise InvalidInput(f"there is no plan file {one_line(name, 200)}; give its path from {project.root}")
    return parse_plan(read_text(file, limits.DOCUMENT_BYTES), name)


def parse_plan(text: str, name: str = "") -> Plan:
    if len(text) > limits.DOCUMENT_BYTES:
        raise InvalidInput(f"a plan is limited to {limits.DOCUMENT_BYTES:,} bytes")
    if (text := as_text(text)).count("\n") > limits.PLAN_LINES:
        raise InvalidInput(f"a plan is limited to {limits.PLAN_LINES:,} lines")
    masked: set[str] = set()
    outline = Outline(mask_secrets(text.removeprefix("\ufeff"), masked))
    title = next((heading.text for heading in outline.headings if heading.level == 1), "")
    name, tasks = name or f"text:{one_line(title, 100)}", find_tasks(outline)
    if not tasks:
        raise InvalidFile(
            name, "holds no tasks; write each as a heading (`## Task 1: ...`) or a checkbox (`- [ ] ...`)"
        )
    if len(tasks) > limits.PLAN_TASKS:
        raise InvalidFile(name, f"holds {len(tasks):,} tasks, and a plan is limited to {limits.PLAN_TASKS:,}")
    if shared := _global_constraints(outline):
        for task in tasks:
            task.body.fields.setdefault("constraints", []).extend(shared)
    wiring = Wiring(name, tasks)
    wiring.wire(outline)
    return Plan(name, tasks, [*_swallowed(outline, tasks), *wiring.warnings], masked)


def _global_constraints(outline: Outline) -> list[str]:
    """The items under a heading of that name, which hold for every task."""
    headings = {heading for heading in outline.headings if _FOR_ALL.fullmatch(heading.text)}
    found = [plain(item.text) for item in outline.items.values() if item.heading in headings and item.text]
    return found if sum(map(len, found)) <= _FOR_ALL_CHARACTERS else ["Keep to the Global Constraints of the plan."]


def _swallowed(outline: Outline, tasks: list[Planned]) -> list[str]:
    """A warning where the next task in sequence sits in a code block, as after a fence that was never closed."""
    numbers = {int(task.label) for task in tasks if task.label.isdecimal()}
    for line in sorted(outline.quoted):
        label = read_label(text) if (text := outline.lines[line]).startswith("##") else None
        if label and label.text.isdecimal() and int(label.text) not in numbers and int(label.text) - 1 in numbers:
            return [f"Line {line + 1}: {one_line(text, 60)!r} is in a code block or a comment, so it is not a task."]
    return []
