"""What git shows of the work on a task."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from lorebook.store.git import Checkout, head_commit, run_git
from lorebook.store.project import STORE, Project

_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_PATHS = ("--", ".", f":(exclude){STORE}")
_CLOCK_SLACK = 0.02  # A file's time comes from a coarser clock than a claim's.


@dataclass(frozen=True)
class Work:
    files: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    """Oldest first."""
    subjects: tuple[str, ...] = ()
    head: str = ""


def checked_out(checkout: Checkout) -> str:
    """The commit. Starting git costs as much as a search, so it is asked only where the branch has no file."""
    with suppress(OSError, ValueError):
        head = (checkout.git_dir / "HEAD").read_text("utf-8").strip()
        if head.startswith("ref: refs/heads/"):
            head = (checkout.common_dir / head.removeprefix("ref: ")).read_text("utf-8").strip()
        if _COMMIT.fullmatch(head):
            return head
    return head_commit(checkout.root)


def work_since(project: Project, start: datetime, commit: str | None) -> Work:
    """The commits made since `start` on top of `commit`, and the files changed in them or since.

    With None for `commit`, only what is not committed counts.
    """
    if not project.checkout:
        return Work()
    head = checked_out(project.checkout)
    commits: dict[str, str] = {}
    files: list[str] = []
    for entry in _log(project, start, commit).split("\x01")[1:] if head and commit is not None else ():
        line, *names = entry.split("\0")
        commits[line.partition(" ")[0]] = line.partition(" ")[2]
        files += filter(None, (name.removeprefix("\n") for name in names))
    files += _uncommitted(project, start, head)
    return Work(tuple(sorted(set(files))), tuple(commits), tuple(commits.values()), head)


def _log(project: Project, start: datetime, commit: str) -> str:
    """Commits on the branch itself, which leaves out what a merge brought; else those of a branch merged into it."""
    options = ("-z", "--reverse", "--no-merges", "--no-renames", "--no-show-signature", "--name-only", "--relative")
    span = (
        f"--since=@{int(start.timestamp())}",
        "--ignore-missing",
        "HEAD",
        *[f"^{commit}"] * bool(_COMMIT.fullmatch(commit)),
    )
    command = ("log", "--format=%x01%H %s", *options, *span)
    return run_git(project.root, *command, "--first-parent", *_PATHS) or run_git(project.root, *command, *_PATHS)


def _uncommitted(project: Project, start: datetime, head: str) -> list[str]:
    """Files that were already dirty at the start, and were not touched again, are someone else's work."""
    root = project.root
    listed = run_git(root, "ls-files", "-z", "--others", "--exclude-standard", *["--cached"] * (not head), *_PATHS)
    if head:
        listed += run_git(root, "diff", "-z", "--name-only", "--no-renames", "--relative", "HEAD", *_PATHS)
    return [name for name in listed.split("\0") if name and _touched(f"{root}/{name}", start)]


def _touched(path: str, start: datetime) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return True  # Deleted, at a time that nothing records.
    return max(status.st_mtime, status.st_ctime) >= start.timestamp() - _CLOCK_SLACK
