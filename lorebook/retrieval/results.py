"""What a search returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import overload

from lorebook.embedding.profiles import Calibration
from lorebook.index.reader import Row
from lorebook.retrieval.candidate import Signal
from lorebook.retrieval.query import Query
from lorebook.retrieval.snippets import Snippet, make_snippet, matching_spans
from lorebook.store.entry import RECORD_KINDS
from lorebook.store.record import Record, short_id
from lorebook.text.passages import passage_spans


def shown_id(row: Row) -> str:
    return short_id(row.key) if row.kind in RECORD_KINDS else row.key[:10] if row.kind == "commit" else row.key


@dataclass(frozen=True)
class Hit:
    """An entry that a search found, with how its score came about."""

    id: str
    title: str
    score: float
    weak: bool
    """The entry may have nothing to do with the query."""
    stale: bool
    """The code that the memory cites has changed."""
    parts: dict[str, float]
    """Named terms whose sum is the score."""
    signals: dict[str, Signal]
    confidence: float | None
    """Closeness in meaning, comparable between queries. None without token vectors."""
    via: str
    """The step in the graph that brought it, if any."""
    pairs: tuple[tuple[str, str, float], ...]
    """With `explain`: words of the query, the entry's words that matched them best, and their cosines."""
    row: Row = field(repr=False)
    _passage: int | None = field(repr=False)
    _stems: frozenset[str] = field(repr=False)
    repository: str = ""
    """In a search of all projects, the root of the one that the hit is from."""

    @property
    def short_id(self) -> str:
        return shown_id(self.row)

    @property
    def kind(self) -> str:
        return self.row.kind

    @property
    def type(self) -> str:
        return self.row.type

    @property
    def origin(self) -> str:
        return self.row.origin

    @property
    def tags(self) -> list[str]:
        return self.row.tags.split("\n") if self.row.tags else []

    @property
    def time(self) -> datetime | None:
        return None if self.row.time is None else datetime.fromtimestamp(self.row.time, UTC)

    @cached_property
    def record(self) -> Record | None:
        """The memory or task itself."""
        return self.row.record()

    @property
    def path(self) -> str:
        return "" if self.kind == "commit" else self.row.path

    @cached_property
    def _span(self) -> tuple[int, int]:
        spans = passage_spans(body := self.row.body)
        if len(spans) > 1 and (self._passage is None or "literal" in self.parts):
            return max(spans, key=lambda span: len({m[2] for m in matching_spans(body[slice(*span)], self._stems)}))
        return spans[min(self._passage or 0, len(spans) - 1)]

    @property
    def text(self) -> str:
        """The passage that matched: all of a short entry."""
        return self.row.body[slice(*self._span)].strip()

    @property
    def lines(self) -> tuple[int, int] | None:
        """Where the passage is in its file. Records and commits have no lines."""
        row = self.row
        if row.kind != "document":
            return (row.line, row.line) if row.line else None
        start, end = self._span
        first = row.body_line + row.body.count("\n", 0, start) if start else row.line
        return first, row.body_line + row.body[:end].rstrip().count("\n") if row.body else row.line

    @property
    def location(self) -> str:
        if self.lines is None:
            return self.path
        return f"{self.path}:{self.lines[0]}" + (f"-{self.lines[1]}" if self.kind == "document" else "")

    @cached_property
    def snippet(self) -> Snippet:
        start, end = self._span
        return make_snippet(self.text, self._stems, from_end=start > 0 and end == len(self.row.body))


@dataclass(frozen=True)
class Results(Sequence[Hit]):
    """The hits, best first, and how they were found."""

    hits: tuple[Hit, ...]
    query: Query
    notices: tuple[str, ...]
    """What the caller should know: nothing relevant, vectors missing, unreadable files."""
    pending: int
    """How many entries have no vectors yet."""
    timings: dict[str, float]
    """Milliseconds in each stage."""
    why_not: str | None = None
    calibration: Calibration = field(default_factory=Calibration, repr=False)
    """What the hits' confidences mean, for the model that gave them."""

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | Sequence[Hit]:
        return self.hits[index]

    def __len__(self) -> int:
        return len(self.hits)

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)
