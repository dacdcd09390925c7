"""What git shows of the work on a task."""

import os
import re
from dataclasses import dataclass
from datetime import datetime

from lorebook.store.git import head_commit, run_git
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


def work_since(project: Project, start: datetime, commit: str | None) -> Work:
    """The commits made since `start` on top of `commit`, and the files changed in them or since.

    With None for `commit`, only what is not committed counts.
    """
    if not project.checkout:
        return Work()
    head = head_commit(project.root)
    log = _log(project, start, commit) if head and commit is not None else ""
    commits: dict[str, str] = {}
    files: list[str] = []
    for entry in log.split("\x01")[1:]:
        line, *names = entry.split("\0")
        made, _, subject = line.partition(" ")
        commits[made] = subject
        files += filter(None, (name.removeprefix("\n") for name in names))
    files += _uncommitted(project, start, head)
    return Work(tuple(sorted(set(files))), tuple(commits), tuple(commits.values()), head)


def _log(project: Project, start: datetime, commit: str) -> str:
    """Commits on the branch itself, which leaves out what a merge brought; else those of a branch merged into it."""
    options = ("-z", "--reverse", "--no-merges", "--no-renames", "--no-show-signature", "--name-only", "--relative")
    span = [f"--since=@{int(start.timestamp())}", "--ignore-missing", "HEAD"]
    if _COMMIT.fullmatch(commit):
        span.append(f"^{commit}")
    command = ("log", "--format=%x01%H %s", *options, *span)
    return run_git(project.root, *command, "--first-parent", *_PATHS) or run_git(project.root, *command, *_PATHS)


def _uncommitted(project: Project, start: datetime, head: str) -> list[str]:
    """Files that were already dirty at the start, and were not touched again, are someone else's work."""
    root = project.root
    listed = run_git(root, "ls-files", "-z", "--others", "--exclude-standard", *_PATHS)
    if head:
        listed += run_git(root, "diff", "-z", "--name-only", "--no-renames", "--relative", "HEAD", *_PATHS)
    else:
        listed += run_git(root, "ls-files", "-z", "--cached", *_PATHS)
    return [name for name in listed.split("\0") if name and _touched(f"{root}/{name}", start)]


def _touched(path: str, start: datetime) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return True  # Deleted, at a time that nothing records.
    return max(status.st_mtime, status.st_ctime) >= start.timestamp() - _CLOCK_SLACK
