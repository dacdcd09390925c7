"""A thread: an issue or a pull request with all that was said on it, as it is kept and as it is indexed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from lorebook import limits
from lorebook.model.entry import ISSUE, Entry
from lorebook.model.record import Link, normalise_tag
from lorebook.store.files import short_digest
from lorebook.text.dates import as_instant

REPOSITORY = r"[a-z0-9][\w-]{0,38}/(?!\.\.?(?:#|$))[\w.-]{1,100}"
KEY = re.compile(rf"({REPOSITORY})#(\d{{1,9}})(?:/\w+-\d+)?", re.ASCII)
"""Names a thread, as `owner/repo#12`, or something that was said on it, as `owner/repo#12/comment-345`."""
_CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d{1,9})\b", re.IGNORECASE)
_SWEEPING = 50  # A pull request that touches more files than this is about none of them.


@dataclass
class Remark:
    """A comment, the summary of a review, or a review's comment on a line."""

    author: str
    at: str
    edited: str
    """The time of its last edit or, for a review, which has none, a digest of its text."""
    text: str
    """Empty for one that is not worth keeping, so that comments can still be counted."""
    path: str = ""
    line: int = 0


@dataclass
class Thread:
    title: str = ""
    body: str = ""
    author: str = ""
    at: str = ""
    updated: str = ""
    is_pull: bool = False
    state: str = ""
    """`open`, `closed` or `merged`."""
    labels: list[str] = field(default_factory=list)
    comments: int = 0
    """How many GitHub counts."""
    remarks: dict[str, Remark] = field(default_factory=dict)
    """By names such as `comment-345`, `review-6` and `line-78`."""
    head: str = ""
    merge: str = ""
    """A pull request's last commit, and the one that merged it."""
    files: list[str] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)
    """The hash of each, and its `authorship`."""
    detailed: str = ""
    detailed_head: str = ""
    """What `updated` and `head` were when the details were last fetched."""
    wording: str = ""
    """A digest of the title and the body as they were fetched, which is before `purge` edits them."""
    purged: bool = False

    def entries(self, key: str, folder: str | None) -> Iterator[Entry]:
        """`folder` is the project's place in the repository, or None if the repository is another one."""
        if not self.title:
            return

        def inside(paths: list[str]) -> tuple[str, ...]:
            return () if folder is None else tuple(p[len(folder) :] for p in paths if p and p.startswith(folder))

        # Work that was turned down explains no line, though it may have commits in common with what was merged.
        commits = filter(None, (self.merge, *self.commits)) if self.state == "merged" else ()
        closed = (Link(name, "closes") for name in closed_by(key, self.body) if self.is_pull)
        yield Entry(
            key=key,
            kind=ISSUE,
            type="pull_request" if self.is_pull else "issue",
            status=self.state,
            title=self.title,
            body=_signed(self.author, self.body),
            tags=tuple(dict.fromkeys(filter(None, map(normalise_tag, self.labels)))),
            files=inside(self.files) if len(self.files) <= _SWEEPING else (),
            links=(*(Link(commit, "commit") for commit in dict.fromkeys(commits)), *closed),
            time=_time(self.at),
            thread=key,
            labels=key.rpartition("/")[2],
        )
        for name, remark in sorted(self.remarks.items(), key=lambda pair: (pair[1].at, pair[0])):
            if remark.text:
                place = f" on {remark.path}" + f":{remark.line}" * bool(remark.line) if remark.path else ""
                yield Entry(
                    key=f"{key}/{name}",
                    kind=ISSUE,
                    type="comment" if name.startswith("comment") else "review",
                    context=self.title,
                    title="",
                    body=_signed(remark.author + place, remark.text),
                    files=inside([remark.path]),
                    time=_time(remark.at),
                    thread=key,
                )


def closed_by(key: str, text: str) -> list[str]:
    """The keys of the issues that a pull request's text says it closes."""
    return [f"{key.partition('#')[0]}#{int(number)}" for number in dict.fromkeys(_CLOSES.findall(text))]


def authorship(subject: str, written: datetime) -> str:
    """Names a commit by what it keeps when it is rebased."""
    return f"authored:{int(written.timestamp())}:{short_digest(subject[: limits.TITLE_CHARACTERS].strip())}"


def _signed(author: str, text: str) -> str:
    return f"@{author}: {text}" if text else ""


def _time(text: str) -> datetime | None:
    return as_instant(datetime.fromisoformat(text)) if text else None
