"""One search in progress: what was asked, and the lookups that retrievers and features share."""

import time
from collections import Counter
from dataclasses import dataclass, field

from lorebook.caching import cached_property
from lorebook.graph.repository import files_named, latest_commits, votes
from lorebook.index.interface import Ranking, Reader
from lorebook.model.entry import RECORD_KINDS, Entry
from lorebook.model.filter import Filter
from lorebook.retrieval.meaning import Meaning
from lorebook.retrieval.query import Query
from lorebook.retrieval.request import Request

DEPTH = 100
_VOTERS = 30
_RECENT = 5


class Stopwatch:
    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.laps[stage] = self.laps.get(stage, 0.0) + (now - self._last) * 1000
        self._last = now


@dataclass
class Inquiry:
    request: Request
    query: Query
    everything: Reader
    meaning: Meaning | None
    """None without a model."""
    watch: Stopwatch = field(default_factory=Stopwatch)

    @property
    def depth(self) -> int:
        return max(DEPTH, self.request.limit)

    def uses(self, stage: str) -> bool:
        return stage not in self.request.off

    def best_of(self, part: Reader, count: int) -> Ranking:
        """The best few of a part of the index, by vector if possible."""
        if self.meaning and self.uses("vector"):
            return part.nearest(self.meaning.vector, count)
        return part.keyword(self.query.words, count)

    @cached_property
    def reader(self) -> Reader:
        """The entries that pass the request's filter."""
        return self.everything.within(self.request.filter)

    @cached_property
    def groups(self) -> dict[str, Reader]:
        """The same by kind, with records as one. Each is searched by itself, so that none can crowd out another."""
        kinds = self.reader.kinds()
        names = list(dict.fromkeys("record" if kind in RECORD_KINDS else kind for kind in kinds))
        if len(names) == 1:
            return {names[0]: self.reader}
        return {name: self.reader.within(Filter(kinds=RECORD_KINDS if name == "record" else [name])) for name in names}

    @cached_property
    def bulk(self) -> Reader | None:
        """Tests and changelog entries, of which there are so many that they would crowd out the rest of their kind."""
        return self.everything.within(Filter(types=("test", "changelog"))) if self.cards else None

    @cached_property
    def keywords(self) -> dict[str, Ranking]:
        """Each group by BM25."""
        words = self.query.words if self.uses("keyword") else []
        return {name: group.keyword(words, self.depth) for name, group in self.groups.items()}

    @cached_property
    def cards(self) -> Reader | None:
        """Those of the files that are searched, if there are any."""
        return self.reader.cards() if self.groups.keys() & {"code", "document"} else None

    @cached_property
    def file_keywords(self) -> Ranking:
        """The cards, by BM25 of their whole files. The words of a headline count three times."""
        words = [*self.query.words, *self.query.headline * 2]
        return self.cards.keyword(words, self.depth) if self.cards and self.uses("keyword") else []

    @cached_property
    def named_files(self) -> dict[str, int]:
        """The files that the query names, with their cards."""
        return files_named(self.everything, self.query.files) if self.query.files else {}

    @cached_property
    def recent_commits(self) -> list[Entry]:
        """The latest to the files that the query names."""
        return latest_commits(self.reader, self.named_files, _RECENT) if self.named_files else []

    @cached_property
    def history(self) -> Counter[str]:
        """The files that were changed by the commits which match the query best."""
        if (matches := self.keywords.get("commit")) is None:
            words = [*self.query.words, *self.query.headline]
            matches = self.everything.within(Filter(kinds=["commit"])).keyword(words, _VOTERS)
        commits = self.everything.fetch([number for number, _ in matches[:_VOTERS]])
        return votes((commits[number], (score / matches[0][1]) ** 2) for number, score in matches[:_VOTERS])
