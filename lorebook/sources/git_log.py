"""The git log: an entry for each commit, with the files that it changed."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from pathlib import Path

from lorebook import limits
from lorebook.model.entry import Entry
from lorebook.sources.source import Content, Listing, Source
from lorebook.store.files import digest
from lorebook.store.git import head_commit, run_git
from lorebook.text.dates import as_instant

_LOG = "<git log>"
_SWEEPING = 50  # A commit that touches more files than this is about none of them.
_BATCH = 2000


class GitLog(Source):
    """The checked-out branch's commits, as one unit."""

    kind, setting = "commit", "git_log"
    _head = ""

    def listing(self) -> Listing:
        self._head = head_commit(self.project.root)
        checkout = self.project.checkout
        return Listing([_LOG] if self._head else [], [checkout.git_dir / "logs/HEAD"] if checkout else [])

    def version(self, unit: str) -> int:
        return digest(self._head)

    def read(self, unit: str, known: Collection[str]) -> Content:
        commits = self._commits()
        return Content(read_commits(self.project.root, [key for key in commits if key not in known]), set(commits))

    def size(self, unit: str, known: Collection[str]) -> int:
        return sum(commit not in known for commit in self._commits())

    def _commits(self) -> list[str]:
        return run_git(self.project.root, "rev-list", "--reverse", self._head, "--").split()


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
