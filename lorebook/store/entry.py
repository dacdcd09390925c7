"""An entry: what a search returns, whether it is a record, a section, a commit or a row."""

from dataclasses import dataclass
from datetime import datetime

from lorebook.store.record import Link, Record
from lorebook.store.values import texts_in

KINDS = ("memory", "task", "document", "commit", "row")
RECORD_KINDS = KINDS[:2]


@dataclass(slots=True)
class Entry:
    key: str
    kind: str
    title: str
    body: str
    context: str = ""
    """The headings above a section."""
    type: str = ""
    status: str = ""
    board: str = ""
    tags: tuple[str, ...] = ()
    topics: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    time: datetime | None = None
    thread: str = ""
    """Entries of one file with the same thread are adjacent, in the order in which they come."""
    line: int = 0
    body_line: int = 0
    """The lines on which the entry and, in a document, its body start."""


def record_entry(record: Record) -> Entry:
    said = [record.statement, record.details, *record.criteria, *record.constraints]
    if record.kind == "memory":
        # Single words in metadata are mostly enumerated values, which would match far too much.
        said += [text for text in texts_in(record.metadata) if not text.isalpha() or not text.islower()]
    return Entry(
        key=record.id,
        kind=record.kind,
        title=record.title,
        body="\n".join(filter(None, dict.fromkeys(said))),
        context=record.handle,
        type=record.type,
        status=record.status,
        board=record.board,
        tags=record.tags,
        topics=record.topics,
        files=tuple(dict.fromkeys((*record.files, *(evidence.path for evidence in record.evidence)))),
        links=record.links,
        time=record.event_at or record.created,
    )
