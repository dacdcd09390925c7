"""The git log: an entry for each commit, with the files that it changed."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import starmap
from pathlib import Path

from lorebook import limits
from lorebook.model.entry import Entry
from lorebook.sources.source import Content, FilesIn, Listing, Source
from lorebook.store.files import digest, signature_of
from lorebook.store.git import run_git
from lorebook.store.project import STORE
from lorebook.text.dates import as_instant
from lorebook.text.display import counted

_LOG = "<git log>"
_SWEEPING = 50  # A commit that touches more files than this is about none of them.
_BATCH = 1000
_RECENT = 50
_TRAILER = re.compile(r"^(?:(?:[a-z]+-)+by|Change-Id|git-svn-id): .*\n?", re.MULTILINE | re.IGNORECASE)


class GitLog(Source):
    """The newest commits of the checked-out branch, as one unit."""

    kinds, setting = ("commit",), "git_log"
    _head = ""
    _stamp: object = None
    _shallow: int | None = None
    _walked: Sequence[str] = ()

    def size_text(self, units: int, entries: int) -> str:
        return counted(entries, "commit")

    def listing(self, files_in: FilesIn) -> Listing:
        if (checkout := self.project.checkout) is None:
            return Listing([])
        if (stamp := checkout.head_stamp()) != self._stamp:
            self._head, self._stamp = checkout.head(), stamp
        if (shallow := signature_of(checkout.common_dir / "shallow")) != self._shallow:
            self._shallow, self._walked = shallow, ()  # The same head now has another history.
        return Listing([_LOG] if self._head else [], [*checkout.head_files(), checkout.common_dir / "shallow"])

    def version(self, unit: str) -> int:
        return digest(f"{self._head}{self._shallow or ''}")

    def read(self, unit: str, known: Collection[str]) -> Content:
        commits = self._commits()
        beyond = f"commits before the newest {limits.COMMITS:,} are past the limit" if commits[limits.COMMITS :] else ""
        commits = commits[: limits.COMMITS]
        new = [commit for commit in commits if commit not in known]
        return Content(read_commits(self.project.root, new), set(commits), beyond)

    def size(self, unit: str, known: Collection[str]) -> int:
        return sum(commit not in known for commit in self._commits()[: limits.COMMITS])

    def _commits(self) -> Sequence[str]:
        """Newest first, to one past the limit. A straight line of new commits needs no walk through the others."""
        added: list[str] = []
        for commit, *parents in map(str.split, self._walk(_RECENT, "--parents") if self._walked else ()):
            if commit == self._walked[0]:
                self._walked = [*added, *self._walked][: limits.COMMITS + 1]
                return self._walked
            if len(parents) != 1:
                break
            added.append(commit)
        self._walked = self._walk(limits.COMMITS + 1)
        return self._walked

    def _walk(self, most: int, *options: str) -> list[str]:
        """Of a project that is one folder of its repository, only the commits that touch it."""
        root, checkout = self.project.root, self.project.checkout
        inside = [] if checkout and checkout.root == root else ["."]
        return run_git(root, "rev-list", f"--max-count={most}", *options, self._head, "--", *inside).splitlines()


def changed_files(root: Path, commit: str) -> list[str]:
    """All of them, which the entry of a sweeping commit or of a merge does not have."""
    options = ("-1", "-m", "--first-parent", "--name-only", "--relative", "--no-renames", "--no-show-signature")
    return list(_files(run_git(root, "log", *options, "--format=", commit, "--")))


def _files(names: str) -> tuple[str, ...]:
    # The files of records are named after their titles, which `purge` must be able to erase.
    return tuple(name for name in map(_unquoted, names.split("\n")) if name and not name.startswith(f"{STORE}/"))


def _unquoted(name: str) -> str:
    """git writes a name that holds a quote, a backslash or a control character as a string of C."""
    if not name.startswith('"'):
        return name
    return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")


def read_commits(root: Path, ids: list[str]) -> Iterator[Entry]:
    from lorebook.workers import spread

    batches = [ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH)]
    for entries in spread(partial(_read_batch, root), batches):
        yield from entries


def _read_batch(root: Path, ids: list[str]) -> list[Entry]:
    options = ("--no-walk=unsorted", "--stdin", "--name-only", "--relative", "--no-renames", "--no-show-signature")
    wanted = "".join(f"{commit}\n" for commit in ids)
    output = run_git(root, "log", *options, "--format=%x00%at %H %P%x00%s%x00%b%x00", stdin=wanted)
    parts = iter(output.split("\0")[1:])
    return list(starmap(_entry, zip(parts, parts, parts, parts, strict=True)))


def _entry(head: str, subject: str, body: str, names: str) -> Entry:
    from lorebook.text.secrets import mask_secrets

    seconds, commit, *parents = head.rstrip().split(" ")
    files = _files(names)
    subject = mask_secrets(subject[: limits.CORPUS_ROW_CHARACTERS].removeprefix("\ufeff"), set())
    body = _TRAILER.sub("", body[: limits.CORPUS_ROW_CHARACTERS].replace("\r\n", "\n"))
    # git takes the whole first paragraph for the subject, which may be more than a title holds.
    opening = subject if len(subject) > limits.TITLE_CHARACTERS else ""
    dated = seconds.isdigit() and len(seconds) < 12
    return Entry(
        key=commit,
        kind="commit",
        title=subject[: limits.TITLE_CHARACTERS],
        body=f"{opening}\n\n{mask_secrets(body, set())}".strip(),
        type="merge" if len(parents) > 1 else "",
        files=files if len(files) <= _SWEEPING else (),
        time=as_instant(datetime.fromtimestamp(int(seconds), UTC)) if dated else None,
    )
