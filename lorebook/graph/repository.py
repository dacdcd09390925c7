"""The edges between a repository's files, names and commits, read off the index's topics and the files' paths."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from lorebook.index.interface import Reader
from lorebook.model.entry import FILE_TOPIC, IMPORT_TOPIC, NAME_TOPIC, Entry
from lorebook.model.filter import Filter

_FOLDER_FILES = ("__init__", "index", "mod", "init")
_TEST_MARKS = re.compile(r"^tests?[_-]|[_.-](?:tests?|specs?)$|(?<=[a-z0-9])(?:Tests?|Spec|IT)$|^Test(?=[A-Z])")
_MOST_NAMESAKES = 20
_MOST_IMPORTERS = 100


@lru_cache(maxsize=50_000)
def module_name(path: str) -> str:
    """The name by which a file is imported; for a test, the name of the module that it tests."""
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    return _TEST_MARKS.sub("", posixpath.basename(folder) if name in _FOLDER_FILES and folder else name).lower()


def files_named(reader: Reader, names: Sequence[str]) -> dict[str, int]:
    """The files whose paths end as one of the names does, or the other way round, each with its card."""
    topics = list(dict.fromkeys(NAME_TOPIC + name.rpartition("/")[2].lower() for name in names))
    cards = reader.fetch([card for found in reader.members(topics, _MOST_NAMESAKES).values() for card in found])
    ends = [f"/{name.lstrip('/').lower()}" for name in names]
    return {
        card.path: number
        for number, card in cards.items()
        if any(f"/{card.path.lower()}".endswith(end) or end.endswith(f"/{card.path.lower()}") for end in ends)
    }


def importers(reader: Reader, paths: Iterable[str]) -> dict[str, list[int]]:
    """For each file, the cards of the files that import a module of its name."""
    topics = {path: IMPORT_TOPIC + module_name(path) for path in paths}
    found = reader.members(list(set(topics.values())), _MOST_IMPORTERS)
    return {path: found.get(topic, []) for path, topic in topics.items()}


def latest_commits(reader: Reader, paths: Collection[str], count: int) -> list[Entry]:
    """Those that changed any of the files, newest first."""
    touching = reader.within(Filter(kinds=["commit"], topics=[FILE_TOPIC + path for path in paths]))
    commits = reader.fetch(touching.newest(0, count, math.inf).numbers()).values()
    return sorted(commits, key=lambda commit: (commit.time, commit.key), reverse=True)[:count]


def votes(commits: Iterable[tuple[Entry, float]]) -> Counter[str]:
    """For each file, the weight of the commits that changed it. A commit to many files says less about each."""
    total: Counter[str] = Counter()
    for commit, weight in commits:
        total.update(dict.fromkeys(commit.files, weight / math.sqrt(len(commit.files) or 1)))
    return total
