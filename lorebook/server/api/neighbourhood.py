"""What a record is connected to, for the inspector: its links, and the entries that share its topics."""

from collections import defaultdict
from typing import Any

from lorebook.book import Lorebook
from lorebook.catalog import Selection
from lorebook.index.interface import Reader
from lorebook.model.filter import Filter
from lorebook.model.record import Stored
from lorebook.text.dates import format_time

_LINKS, _TOPICS, _MEMBERS, _BROADEST = 50, 5, 4, 500
_REVERSED = {"depends_on": "blocks", "from_task": "led_to", "related": "related", "cites": "cited_by"}


def mention(stored: Stored) -> dict[str, Any]:
    """Enough of a record for a line that links to it."""
    fields = {name: getattr(stored.record, name) for name in ("id", "kind", "type", "title", "status")}
    return fields | {"origin": stored.origin, "updatedAt": format_time(stored.updated)}


def links(book: Lorebook, stored: Stored) -> list[dict[str, Any]]:
    """The records that it links to, then those that link to it."""
    record, own = stored.record, stored.record.links[:_LINKS]
    targets = book.catalog.by_id([link.to for link in own])
    found = [mention(targets[link.to]) | {"link": link.kind} for link in own if link.to in targets]
    for other in book.catalog.select(Selection(linked_to=[record.id], limit=_LINKS)):
        kinds = [link.kind for link in other.record.links if link.to == record.id and other.record.id not in targets]
        found += [mention(other) | {"link": _REVERSED.get(kind, f"{kind} this")} for kind in kinds]
    return found


def topics(book: Lorebook, stored: Stored) -> list[dict[str, Any]]:
    """Its rarest topics, each with the entries that have most in common with it."""

    def read(reader: Reader) -> list[dict[str, Any]]:
        members: dict[str, list[int]] = defaultdict(list)
        closeness: dict[int, float] = defaultdict(float)
        for edge in reader.neighbours(reader.within(Filter(ids=[stored.record.id])).numbers()[:1], _BROADEST):
            if edge.topic:
                members[edge.topic].append(edge.target)
                closeness[edge.target] += 1 / edge.members
        rarest = sorted(members, key=lambda topic: (len(members[topic]), topic))[:_TOPICS]
        shown = {t: sorted(members[t], key=lambda entry: (-closeness[entry], -entry))[:_MEMBERS] for t in rarest}
        rows = reader.fetch([entry for entries in shown.values() for entry in entries])
        nodes = {entry: {"id": row.key, "kind": row.kind, "title": row.title} for entry, row in rows.items()}
        return [{"topic": t, "entries": len(members[t]) + 1, "members": [nodes[e] for e in shown[t]]} for t in rarest]

    return book.views.index.read(read)
