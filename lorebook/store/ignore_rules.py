"""Which parts of a store git ignores, and by which rule."""

import time
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from lorebook.store.files import signature_of
from lorebook.store.git import run_git
from lorebook.store.project import CONFIG, STORE, Project

RECORD, HISTORY = "memories/record.md", "history/record.jsonl"
EXCEPTIONS = {
    HISTORY: ("!/history/", "!/history/*.jsonl"),
    CONFIG: (f"!/{CONFIG}",),
    "boards/board/about.txt": ("!/boards/*/about.txt",),
    "evals/queries.jsonl": ("!/evals/", "!/evals/queries.jsonl"),
    "evals/qrels/test.tsv": ("!/evals/", "!/evals/qrels/test.tsv"),
}
"""A file of each kind that goes with the records, and the lines of a store's `.gitignore` that bring that kind back."""


class Rule(NamedTuple):
    file: str
    pattern: str


def hiding_rules(project: Project, store: Path) -> dict[str, Rule]:
    """The rule for `RECORD` and for each file of `EXCEPTIONS`, where git would ignore it in a worktree's store.

    Every write asks, so the answer is kept for a second unless one of the repository's files of rules changes.
    """
    if project.checkout is None:
        return {}
    files = [project.checkout.common_dir / "info/exclude", *(up / ".gitignore" for up in (store, *store.parents))]
    return _ask_git(store.parent, (int(time.monotonic()), *map(signature_of, files)))


@lru_cache(maxsize=16)
def _ask_git(root: Path, stamp: tuple[int | None, ...]) -> dict[str, Rule]:
    names = "".join(f"{STORE}/{name}\0" for name in (RECORD, *EXCEPTIONS))
    fields = run_git(root, "check-ignore", "-z", "--stdin", "--verbose", stdin=names, ok=(0, 1)).split("\0")
    rows = zip(fields[::4], fields[2::4], fields[3::4], strict=False)
    return {path.removeprefix(f"{STORE}/"): Rule(file, pattern) for file, pattern, path in rows if pattern[0] != "!"}
