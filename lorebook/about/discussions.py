"""The pull requests, issues and reviews that explain a subject. Their text is by strangers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

from lorebook.about.history import Commit
from lorebook.about.subject import Subject
from lorebook.errors import InvalidFile
from lorebook.model.entry import FILE_TOPIC, ISSUE, Entry
from lorebook.model.filter import Filter
from lorebook.sources.github.source import GitHub
from lorebook.view import View

_NUMBER = re.compile(r"(?<![\w/&])(?:#|GH-)(\d{1,9})\b")
_MOST, _MOST_READ = 10, 200


def discussions_of(view: View, subject: Subject, commits: Sequence[Commit]) -> list[Entry]:
    """What led to the subject's commits, and then what was said on its file.

    For lines, that is only the reviews in the pull requests that wrote them: others are about other lines.
    """
    if not (repositories := _own_repositories(view)):
        return []
    found = {entry.key: entry for commit in commits[:_MOST] for entry in _behind(view, commit.entry, repositories)}
    if subject.is_folder:
        place = Filter(kinds=[ISSUE], files=[subject.path])
    else:
        place = Filter(kinds=[ISSUE], topics=[FILE_TOPIC + subject.path])
    # A pull request that was turned down changed nothing.
    on_file = [entry for entry in view.index.entries(place, _MOST_READ) if entry.status != "closed"]
    reviews = [entry for entry in reversed(on_file) if entry.type == "review" and entry.key.rpartition("/")[0] in found]
    others = [] if subject.spans else [entry for entry in on_file if entry.type == "pull_request"]
    return list({entry.key: entry for entry in (*found.values(), *reviews, *others)}.values())[: 2 * _MOST]


def _own_repositories(view: View) -> list[str]:
    own = []
    for source in GitHub.configured(view.project, view.settings):
        with suppress(InvalidFile):
            own += [source.copy.repository] if source.copy.bookmark().is_own else []
    return own


def _behind(view: View, commit: Entry, repositories: list[str]) -> list[Entry]:
    """The pull request that brought a commit, the threads that its message names, and the issues that those close."""
    from lorebook.sources.github.thread import authorship, closed_by

    def named(keys: list[str]) -> list[Entry]:
        return view.index.entries(Filter(kinds=[ISSUE], ids=keys)) if keys else []

    names = [commit.key, *([authorship(commit.title, commit.time)] if commit.time else [])]
    pulls = view.index.entries(Filter(kinds=[ISSUE], linked_to=names))[::-1][:1]  # Later ones merged it further.
    numbers = _NUMBER.findall(f"{commit.title}\n{commit.body}")[:_MOST]
    threads = pulls + named([f"{repository}#{int(number)}" for repository in repositories for number in numbers])
    return threads + named([key for it in threads if it.type == "pull_request" for key in closed_by(it.key, it.body)])
