"""What a back end provides. `tests/index/test_contract.py` holds each one to it.

An index keeps *units* (a file, or the git log), the entries and the record that each gave, and the vectors of the
entries' passages. It decides nothing: `sync.py` works out what to apply, and `retrieval/` what to ask.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeVar

from lorebook.model.entry import Entry
from lorebook.model.filter import Filter
from lorebook.model.record import Record, Stored
from lorebook.store.history import Event

if TYPE_CHECKING:
    from lorebook.embedding.embedder import Embedding, Floats

T = TypeVar("T")
Order = Literal["updated", "created", "oldest", "importance", "turn"]
"""The first two put the newest first. `turn` is the order of `Record.turn`."""
Ranking = list[tuple[int, float]]
"""Entries' numbers with their scores, best first."""


class Unit(NamedTuple):
    """Something that is read as a whole."""

    path: str
    source: str
    """The source's name, or for a record's file the folder of its store."""
    origin: str
    version: int
    """Changes whenever the content does."""
    is_record: bool = False
    record: str | None = None
    """The id of the record in it."""
    history: int | None = None
    """The version of that record's history."""
    outline: str | None = None
    """What was read of that history, as JSON."""
    problem: str | None = None
    """Why it could not be read, as it follows the path in a message."""


class Known(NamedTuple):
    """What tells whether an indexed entry is still the same, and still in the same place."""

    key: str
    digest: int
    number: int
    position: int
    line: int
    body_line: int


@dataclass
class Change:
    """A unit as it is now, and how its entries differ from those in the index."""

    unit: Unit
    added: list[Entry] = field(default_factory=list)
    moved: list[Entry] = field(default_factory=list)
    """Entries that keep their number, and have another position or other lines."""
    removed: list[int] = field(default_factory=list)
    stored: Stored | None = None
    """The record, if this unit holds the copy of it that counts."""
    expired: bool = False
    """Then filters take `expired` for the record's status, and it has no entry."""


class Summary(NamedTuple):
    """A record without its text, which is much quicker to list."""

    id: str
    handle: str
    board: str
    status: str
    updated: float
    origin: str
    turn: str | None
    links: str | None
    """As JSON."""


class Edge(NamedTuple):
    source: int
    target: int
    kind: str
    """A link's kind, `previous`, `next`, `next but one`, or `topic`."""
    topic: str = ""
    members: int = 0
    """How many entries have the topic."""


class Passage(NamedTuple):
    cosine: float
    number: int
    """Among its entry's passages, from 0."""
    vector: int
    """Names its vectors, for `Reader.tokens`."""


class Reader(Protocol):
    """The entries that pass a filter, at one moment. Statistics of words and `fetch` cover the whole index."""

    size: int
    """How many entries the whole index has. Cards count nowhere, and only `cards` leads to them."""

    def within(self, wanted: Filter) -> Reader:
        """Those that also pass this filter. It applies before any top-k."""

    def kinds(self) -> list[str]:
        """The kinds of entry that there are."""

    def spoken(self) -> Reader | None:
        """The conversations, if any, with a size and frequencies of their own. No other reader has them."""

    def cards(self) -> Reader:
        """The cards of the files that the entries lie in. Its `keyword` searches those files whole."""

    def cards_of(self, numbers: Sequence[int]) -> list[int]:
        """For each entry, the number of its file's card, or 0."""

    def cards_at(self, paths: Sequence[str]) -> dict[str, int]:
        """The card of each of the files that has one."""

    def in_file_of(self, card: int) -> Reader: ...

    def count(self) -> int: ...

    def holds(self, number: int) -> bool: ...

    def numbers(self) -> list[int]:
        """In the order of arrival."""

    def newest(self, share: float, least: int, now: float) -> Reader:
        """The most recent share of those that are dated before `now`, and whatever is dated later."""

    def keyword(self, words: Sequence[str], limit: int) -> Ranking:
        """By BM25 over any of the words, which are stemmed, with titles weighted three times."""

    def phrases(self, phrases: Sequence[Sequence[str]], limit: int) -> Ranking:
        """By BM25, among the entries that have the words of one of the phrases in a row."""

    def nearest(self, vector: Floats, limit: int) -> Ranking:
        """By the cosine of each entry's closest passage. A second thread may call this while the first goes on."""

    def nearest_in_files(self, cards: Collection[int], vector: Floats) -> dict[int, int]:
        """For each of the cards, the entry of its file that comes closest, if one has vectors."""

    def links(self, numbers: Sequence[int]) -> list[Edge]:
        """Edges from these entries to those that they link to, and to those that link to them."""

    def neighbours(self, numbers: Sequence[int], most: int) -> list[Edge]:
        """Their links, the entries next to them in a thread, and those that share a topic of at most `most`."""

    def fetch(self, numbers: Sequence[int]) -> dict[int, Entry]: ...

    def passages(self, numbers: Sequence[int], vector: Floats) -> dict[int, list[Passage]]:
        """For each of the entries that has vectors, its passages, the closest first."""

    def tokens(self, vectors: Sequence[int]) -> dict[int, bytes]:
        """The signs of the token vectors of those passages that have any."""

    def frequency(self, stem: str) -> int:
        """How many entries hold a stem."""

    def spellings(self, initials: str, shortest: int, longest: int) -> list[str]:
        """Words that some entry holds, or once held."""

    def spells(self, word: str) -> bool:
        """Whether some entry holds the word as it is written."""

    def members(self, topics: Sequence[str], most: int) -> dict[str, list[int]]:
        """For each of the topics that is in use, up to `most` of its entries, cards included."""

    def tags(self, least: int, most: int) -> list[str]:
        """The tags that so many entries have."""


class Vectors(Protocol):
    """The vectors of one model. They are kept by the digest of their text, so no text is embedded twice."""

    def pending(self, limit: int, among: Iterable[int] | None = None) -> list[Entry]:
        """Entries that have no vectors yet, the most urgent first."""

    def known(self, digests: Iterable[int]) -> set[int]: ...

    def add(self, embeddings: Mapping[int, Embedding]) -> None: ...

    def attach(self, passages: Sequence[tuple[Entry, list[int]]]) -> None:
        """Give entries the vectors with these digests. One for which a vector is missing stays pending."""

    def of(self, keys: Collection[str]) -> dict[str, Floats]:
        """For each of the entries that has one, in their order, the vector of its first passage, of unit length."""

    def collect(self) -> None:
        """Drop vectors that nothing uses any more, if there are many."""


class Changed(NamedTuple):
    """A memory from which tables are to be derived again."""

    record: Record
    origin: str
    verdicts: list[Event]
    """The events of its history that settle or reopen a conflict."""


class Pair(NamedTuple):
    a: str
    b: str
    """The greater id."""
    rule: str
    condition: str


class Profile(NamedTuple):
    record: str
    fingerprint: str
    wording: str
    literals: str
    exclusive: bool
    title: str


Filed = tuple[str, list[int], str]
"""A claim: its memory's id, its buckets and its data."""


class Pairs(Protocol):
    """Finds duplicates and conflicts without comparing every memory with every other."""

    def read(self, redo: Callable[[list[str], list[Changed]], None], question: Callable[[Pairs], T]) -> T:
        """Ask, after `redo` has filed the memories that changed. It writes through the four methods that follow."""

    def refile(self, ids: list[str], profiles: Iterable[Profile], claims: Iterable[Filed]) -> set[int]:
        """Replace what is filed for these memories. Returns the buckets that changed."""

    def members(self, buckets: Iterable[int], most: int) -> list[tuple[int, str, str]]:
        """The bucket, memory and data of each claim in those of the buckets that hold from two to `most`."""

    def replace_pairs(self, buckets: Iterable[int], pairs: Iterable[tuple[int, str, str, str, str]]) -> None: ...

    def note_resolutions(self, ids: list[str], rows: Iterable[tuple[str, str, str | None, str]]) -> None: ...

    def open(self, about: Sequence[str] | None) -> list[Pair]:
        """One pair for any two memories that conflict and were not both kept."""

    def resolutions(self) -> list[tuple[tuple[str, str], dict[str, Any]]]: ...

    def with_fingerprint(self, fingerprint: str) -> list[str]: ...

    def with_twins(self) -> list[str]:
        """The memories that share their fingerprint with another."""

    def titles_near(self, title: str, each_way: int) -> dict[str, str]:
        """The titles that sort next to this one, read forwards or backwards: a small edit leaves one end intact."""


class Anchors(Protocol):
    """Where the evidence of every memory is today."""

    def stale(self) -> list[str]:
        """The ids of memories whose code has changed, or that were marked stale by hand."""

    def former_names(self, paths: Iterable[str]) -> list[str]:
        """The names under which memories cite code that is now in these files or folders."""


class Index(Protocol):
    """Safe to share between threads. A call that meets damage has the index rebuilt, and is then made again."""

    def close(self) -> None: ...

    def discard(self) -> None:
        """Forget everything but the vectors, which are slow to make."""

    def damage(self) -> list[str]:
        """The parts that fail a thorough check."""

    def repairing(self, work: Callable[[], T]) -> T:
        """Make several calls as one, so that all of them are made again after a repair."""

    def transaction(self) -> AbstractContextManager[None]:
        """Other processes see all that is applied inside it, or nothing. Open it inside `repairing`."""

    def exclusively(self, job: str, seconds: float) -> AbstractContextManager[bool]:
        """Whether this process got a long job for itself within so many seconds. A negative number waits for it."""

    def generation(self) -> str:
        """Changes when the index is started afresh, by any process."""

    def version(self) -> object:
        """Changes with every write, by any process."""

    def cursor(self, name: str) -> str | None:
        """A note of how far the sync has come."""

    def set_cursor(self, name: str, value: str | None) -> None:
        """Outside a transaction the note is dropped if another process is writing, as it only saves work."""

    def versions(self, *, records: bool) -> dict[str, tuple[str, str, int]]:
        """By path, the source, origin and version of each unit of the records, or of the sources."""

    def units(self, *, paths: Collection[str] | None = None, holding: Collection[str] | None = None) -> list[Unit]:
        """The record files: all, those with these paths, or those that hold these records."""

    def problems(self) -> list[Unit]: ...

    def sizes(self) -> dict[str, tuple[int, int]]:
        """For each source, how many units and entries it has."""

    def known(self, unit: Unit) -> list[Known]: ...

    def apply(self, changes: Sequence[Change]) -> None:
        """In one transaction."""

    def remove(self, paths: Collection[str], *, records: bool) -> None:
        """Take these units out, with all that came from them."""

    def records(self, wanted: Filter, order: Order = "updated", limit: int | None = None) -> list[tuple[Stored, int]]:
        """Each with the version of its file. Retired records are kept here, though they have no entries."""

    def summaries(
        self, wanted: Filter, order: Order | None = None, limit: int | None = None, offset: int = 0
    ) -> list[Summary]: ...

    def count(self, wanted: Filter, by: Sequence[str] = ()) -> list[tuple[Any, ...]]:
        """Rows of the `by` fields (kind, type, status, board, scope, origin), each with its number of records."""

    def checksum(self, wanted: Filter) -> tuple[int, int]:
        """How many records there are, and a number that changes along with their histories."""

    def metadata(self, wanted: Filter, key: str) -> list[tuple[str, str, Any]]:
        """The id and board of each record that has this key in its metadata, and its value."""

    def highest_handle(self, prefix: str, board: str) -> int:
        """The highest number that follows the prefix in a handle on this board, or 0."""

    def size(self) -> int:
        """How many entries there are."""

    def entries(self, wanted: Filter, limit: int | None = None) -> list[Entry]:
        """The newest first."""

    def entries_in(self, path: str, line: int | None = None, limit: int | None = None) -> list[Entry]:
        """A unit's entries in their order, or only the one in which a line lies."""

    def topics(self, wanted: Filter) -> list[list[str]]:
        """The topics of each entry."""

    def topics_starting(self, starts: Collection[str]) -> list[str]:
        """The distinct topics that start with one of these, in order."""

    def pending(self) -> int:
        """How many entries have no vectors yet."""

    def vectors(self, model: str) -> Vectors:
        """Make this the model in use. If another was, every entry is pending again."""

    def read(self, work: Callable[[Reader], T], model: str | None = None) -> T:
        """Search, with that model's vectors. Nothing changes under `work`, which may be run again after a repair."""
