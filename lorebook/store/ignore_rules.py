"""Which parts of a store git ignores, and keeping a general rule such as `*.jsonl` from hiding one by accident."""

import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lorebook.errors import InvalidFile, StoreError
from lorebook.store.files import signature_of
from lorebook.store.git import run_git
from lorebook.store.project import CONFIG, STORE, Project

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset

RECORD, HISTORY = "memories/record.md", "history/record.jsonl"
EXCEPTIONS = {
    HISTORY: ("!/history/", "!/history/*.jsonl"),
    CONFIG: (f"!/{CONFIG}",),
    "boards/board/about.txt": ("!/boards/*/about.txt",),
    "evals/queries.jsonl": ("!/evals/", "!/evals/queries.jsonl"),
    "evals/qrels/test.tsv": ("!/evals/", "!/evals/qrels/test.tsv"),
}
"""A file of each kind that goes with the records, and the lines of a store's `.gitignore` that bring that kind back."""
_RULES = ".gitignore"


class IgnoreRule(NamedTuple):
    file: str
    pattern: str


def hiding_rules(project: Project, store: Path) -> dict[str, IgnoreRule]:
    """The rule for `RECORD` and for each file of `EXCEPTIONS`, where git would ignore it in a worktree's store.

    Every write asks, so the answer is kept for a second unless one of the repository's files of rules changes.
    """
    if project.checkout is None:
        return {}
    files = [project.checkout.common_dir / "info/exclude", *(up / ".gitignore" for up in (store, *store.parents))]
    return _ask_git(store.parent, (int(time.monotonic()), *map(signature_of, files)))


@lru_cache(maxsize=16)
def _ask_git(root: Path, stamp: tuple[int | None, ...]) -> dict[str, IgnoreRule]:
    names = "".join(f"{STORE}/{name}\0" for name in (RECORD, *EXCEPTIONS))
    fields = run_git(root, "check-ignore", "-z", "--stdin", "--verbose", stdin=names, ok=(0, 1)).split("\0")
    rows = zip(fields[::4], fields[2::4], fields[3::4], strict=False)
    return {
        path.removeprefix(f"{STORE}/"): IgnoreRule(file, pattern) for file, pattern, path in rows if pattern[0] != "!"
    }


def share_whole_store(project: Project, change: "Changeset") -> None:
    """Add the exceptions that the store needs. A new store gets those for its history in advance."""
    store = project.store
    if not project.checkout or project.is_private or (store / _RULES).is_symlink():
        return
    if not (store.is_dir() or any(file.root == store for file in change.files)):
        return
    with suppress(StoreError, InvalidFile):  # A write does not depend on this, and `doctor` tells.
        rules = hiding_rules(project, project.store)
        hidden = _by_accident(rules)
        if not (store / _RULES).exists() and not rules.keys() & {RECORD, HISTORY}:
            hidden += [HISTORY] if change.read(store, _RULES) else []
        lines = (change.read(store, _RULES) or "").splitlines() if hidden else []
        if added := [line for name in hidden for line in EXCEPTIONS[name] if line not in lines]:
            change.write(store, _RULES, "".join(f"{line}\n" for line in (*lines, *dict.fromkeys(added))))


def hidden_parts(project: Project) -> dict[str, str]:
    """The parts of the store that git ignores by accident, each with the rule that does it."""
    if not project.checkout or project.is_private or not project.store.is_dir():
        return {}
    rules = hiding_rules(project, project.store)
    return {EXCEPTIONS[name][-1].removeprefix("!/"): rules[name].pattern for name in _by_accident(rules)}


def _by_accident(rules: dict[str, IgnoreRule]) -> list[str]:
    """A rule is meant if it names the store or is inside it. Where records are ignored, so is all that quotes them."""
    if RECORD in rules:
        return []
    return [name for name, (file, pattern) in rules.items() if "lorebook" not in pattern and f"{STORE}/" not in file]
