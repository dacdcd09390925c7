"""Commit messages read as entries, with the files that they changed as topics."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from lorebook import limits
from lorebook.store.entry import Entry
from lorebook.store.git import head_commit, run_git
from lorebook.text.dates import as_instant

_SWEEPING = 50  # A commit that touches more files than this is about none of them.
_BATCH = 2000


def commit_ids(root: Path) -> list[str]:
    """The commits of the checked-out branch, oldest first."""
    return run_git(root, "rev-list", "--reverse", "HEAD", "--").split() if head_commit(root) else []


def read_commits(root: Path, ids: list[str]) -> Iterator[Entry]:
    options = ("--no-walk=unsorted", "--stdin", "--name-only", "--relative", "--no-renames", "--no-show-signature")
    for start in range(0, len(ids), _BATCH):
        wanted = "".join(f"{commit}\n" for commit in ids[start : start + _BATCH])
        output = run_git(root, "log", *options, "--encoding=UTF-8", "--format=%x00%H %at%x00%s%x00%b%x00", stdin=wanted)
        parts = iter(output.split("\0")[1:])
        for head, subject, body, names in zip(parts, parts, parts, parts, strict=True):
            commit, _, seconds = head.partition(" ")
            files = tuple(filter(None, names.split("\n")))
            dated = seconds.isdigit() and len(seconds) < 12
            yield Entry(
                key=commit,
                kind="commit",
                title=subject,
                body=body.strip()[: limits.CORPUS_ROW_CHARACTERS],
                files=files if len(files) <= _SWEEPING else (),
                time=as_instant(datetime.fromtimestamp(int(seconds), UTC)) if dated else None,
            )
