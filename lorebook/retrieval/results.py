"""What a search returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, overload

from lorebook.caching import cached_property
from lorebook.embedding.profiles import Calibration
from lorebook.model.entry import ISSUE, Entry
from lorebook.model.record import Record
from lorebook.model.temporary import has_lapsed
from lorebook.retrieval.query import Query
from lorebook.retrieval.retrievers import Signal
from lorebook.retrieval.snippets import Snippet, code_snippet, matching_spans, prose_snippet, signature
from lorebook.text.passages import aside_spans, passage_count, passage_spans


@dataclass(frozen=True)
class Hit:
    """An entry that a search found, with how its score came about."""

    entry: Entry = field(repr=False)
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
    passage: int | None = field(repr=False)
    """The number of the passage that is closest in meaning."""
    stems: frozenset[str] = field(repr=False)
    """The query's."""
    also: tuple["Hit", ...] = field(default=(), repr=False)
    """The next best matches in the same file, which are not listed by themselves."""
    repository: str = ""
    """In a search of all projects, the root of the one that the hit is from; in a hub, its name."""
    newer: Record | None = field(default=None, repr=False)
    """A later memory on the same subject, which may have overtaken this one."""
    replaced: tuple[Record, ...] = field(default=(), repr=False)
    """The memories that this one superseded, down the chain. The one that matched, or else the latest, is first."""
    asked_at: datetime | None = field(default=None, repr=False, compare=False)
    """For a memory, the time from which its age is counted."""
    pieces: tuple[Entry, ...] = field(default=(), repr=False)
    """For a definition that is indexed in several pieces, all of them in their order."""

    def __repr__(self) -> str:
        return f"Hit(id={self.id!r}, title={self.title!r}, score={self.score:.3f}, weak={self.weak})"

    @property
    def id(self) -> str:
        return self.entry.key

    @property
    def short_id(self) -> str:
        return self.entry.short_id

    @property
    def title(self) -> str:
        return self.entry.title

    @property
    def kind(self) -> str:
        return self.entry.kind

    @property
    def untrusted(self) -> bool:
        """Anyone may have written it."""
        return self.kind == ISSUE

    @property
    def type(self) -> str:
        return self.entry.type

    @property
    def origin(self) -> str:
        return self.entry.origin

    @property
    def tags(self) -> list[str]:
        return list(self.entry.tags)

    @property
    def time(self) -> datetime | None:
        return self.entry.time

    @property
    def path(self) -> str:
        return self.entry.file

    @property
    def symbol(self) -> str:
        """The definition that a piece of code is, or is part of: `Cart.total`."""
        return self.title if self.kind == "code" and self.id.startswith(f"{self.path}::{self.title}") else ""

    @property
    def files(self) -> list[str]:
        """Those that a commit changed, or that a record is anchored in."""
        return list(self.entry.files)

    @cached_property
    def record(self) -> Record | None:
        """The memory or task itself."""
        return self.entry.record()

    @cached_property
    def lapsed(self) -> bool:
        """It reads as a temporary note, and is weeks old."""
        return bool(self.asked_at and self.record and has_lapsed(self.record, self.asked_at))

    @cached_property
    def _aside(self) -> tuple[int, int] | None:
        """The sentence that matched by itself, if one did."""
        number = (self.passage or 0) - passage_count(self.entry.body)
        asides = aside_spans(self.entry.body) if number >= 0 and "literal" not in self.parts else []
        return asides[number] if 0 <= number < len(asides) else None  # Past them lies what it inherited.

    @cached_property
    def _span(self) -> tuple[int, int]:
        if self.kind == "code":
            return 0, len(self.entry.body)
        spans = passage_spans(body := self.entry.body)
        if self._aside:
            return next(span for span in spans if self._aside[0] < span[1])
        if len(spans) > 1 and (self.passage is None or self.kind == "commit" or "literal" in self.parts):
            return max(spans, key=lambda span: len({m[2] for m in matching_spans(body[slice(*span)], self.stems)}))
        return spans[min(self.passage or 0, len(spans) - 1)]

    @property
    def text(self) -> str:
        """The passage that matched: all of a short entry."""
        return self.entry.body[slice(*self._span)].strip()

    @property
    def lines(self) -> tuple[int, int] | None:
        """Where the passage is in its file, or for code the whole definition. Records and commits have no lines."""
        if self.pieces:
            return self.pieces[0].line, self.pieces[-1].line + self.pieces[-1].body.count("\n")
        return self.entry.lines() if self.kind == "code" else self.entry.lines(*self._span)

    @property
    def location(self) -> str:
        return self.entry.location(self.lines)

    @cached_property
    def snippet(self) -> Snippet:
        entry, (start, end) = self.entry, self._span
        if self.kind == "code":
            code, first = entry.body, entry.body_line
            if self.pieces and (opening := self.pieces[0]).line < first:
                # The signature goes before it, and blank lines stand for the code between the two.
                head = signature(opening.body, self.symbol)
                lines = [line if at in head else "" for at, line in enumerate(opening.body.split("\n"))]
                code, first = "\n".join([*lines, *[""] * (first - opening.line - len(lines)), code]), opening.line
            return code_snippet(code, first, self.symbol, self.stems)
        from_end = start > 0 and end == len(entry.body)
        return prose_snippet(entry.body, self._aside or self._span, self.stems, from_end=from_end)

    @cached_property
    def coverage(self) -> float:
        """The share of the query's words that its title and passage hold."""
        held = {span[2] for span in matching_spans(f"{self.title} {self.text}", self.stems)}
        return len(held) / max(len(self.stems), 1)


@dataclass(frozen=True)
class Results(Sequence[Hit]):
    """The hits, best first, and how they were found."""

    hits: tuple[Hit, ...]
    query: Query
    timings: dict[str, float]
    """Milliseconds in each stage."""
    why_not: str | None = None
    calibration: Calibration = field(default_factory=Calibration, repr=False)
    """What the hits' confidences mean, for the model that gave them."""
    notices: tuple[str, ...] = ()
    """What the caller should know: nothing relevant, vectors missing, unreadable files."""
    pending: int = 0
    """How many entries have no vectors yet."""
    about_vectors: str = ""
    """The notice that vectors are missing or pending, if there is one."""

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

    def absolute(self) -> list[Hit]:
        """The hits with scores that compare across indexes.

        The best match in an index scores about 1 however poor it is, so scores are scaled by how good that one is.
        """
        if not self.hits:
            return []
        scale = max(map(self._strength, self.hits[:3])) / max(self.hits[0].score, 1e-6)
        return [replace(h, score=h.score * scale, parts={k: v * scale for k, v in h.parts.items()}) for h in self.hits]

    def _strength(self, hit: Hit) -> float:
        asked_for = hit.parts.get("literal", 0.0) + (hit.parts.get("time", 0.0) / 2 if self.query.period else 0.0)
        return strength(hit.confidence, hit.coverage, asked_for)


def strength(confidence: float | None, coverage: float, asked_for: float) -> float:
    """Closeness in meaning and share of the query's words, neither of which depends on the rest of an index."""
    closeness = coverage / 2 if confidence is None else confidence
    return max(1.5 * closeness + 0.25 * coverage + asked_for, 0.01)


def hits_to_data(hits: list[Hit]) -> Any:
    """Whole hits as JSON data, for a hub to send to a clone."""
    from pydantic import TypeAdapter

    def portable(hit: Hit) -> Hit:
        """Without the folder that it was read from, or what only its own index can use."""
        entry = replace(hit.entry, source="", number=0, version=0, has_evidence=bool(hit.entry.has_evidence))
        return replace(hit, entry=entry, also=tuple(map(portable, hit.also)))

    return TypeAdapter(list[Hit]).dump_python([*map(portable, hits)], mode="json", warnings=False)


def hits_from_data(data: Any) -> list[Hit]:
    """Raises `ValueError`."""
    from pydantic import TypeAdapter

    return TypeAdapter(list[Hit]).validate_python(data)


def verdict(hits: Sequence[Hit]) -> list[str]:
    """The notice for hits that answer nothing, if these are such."""
    if not hits:
        return ["Nothing relevant is stored."]
    return ["Only weak matches: what you ask about may not be stored."] if all(hit.weak for hit in hits) else []
