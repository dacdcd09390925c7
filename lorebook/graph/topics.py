"""The topic graph, for people: each topic with its size, and the topics that its entries also have."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from lorebook.errors import NotFound
from lorebook.index.interface import Index
from lorebook.model.entry import FILE_TOPIC, ISSUE, RECORD_KINDS, Entry
from lorebook.model.filter import Filter
from lorebook.model.record import normalise_tag, short_id
from lorebook.text.display import one_line

_NEIGHBOURS = 5


@dataclass(frozen=True)
class Neighbour:
    name: str
    shared: int
    """How many entries have both topics."""


@dataclass(frozen=True)
class Member:
    id: str
    type: str
    title: str


@dataclass(frozen=True)
class Topic:
    name: str
    entries: int
    neighbours: list[Neighbour]
    """Closest first, by the share of their entries that the two have in common: a tag on everything is near nothing."""
    members: list[Member]
    """Only for a topic that was asked for by name."""


def list_topics(index: Index, name: str | None = None, *, limit: int = 30, sources: bool = False) -> list[Topic]:
    """The largest topics; or the named one, with up to `limit` of its neighbours and entries."""
    kinds = () if sources else RECORD_KINDS
    held = index.topics(Filter(kinds=kinds))
    sizes = Counter(topic for topics in held for topic in topics)
    chosen = [_named(name, sizes)] if name else sorted(sizes, key=lambda topic: (-sizes[topic], topic))[:limit]
    shared: dict[str, Counter[str]] = {topic: Counter() for topic in chosen}
    for topics in held:
        for topic in shared.keys() & topics:
            shared[topic].update(other for other in topics if other != topic)
    entries = index.entries(Filter(kinds=kinds, topics=chosen), limit) if name else []
    members = [Member(e.key, _label(e), e.title) for e in entries]
    most = limit if name else _NEIGHBOURS
    return [Topic(topic, sizes[topic], _closest(topic, shared[topic], sizes)[:most], members) for topic in chosen]


def _closest(topic: str, shared: Counter[str], sizes: dict[str, int]) -> list[Neighbour]:
    def distance(other: str) -> tuple[float, str]:
        return -shared[other] / (sizes[topic] + sizes[other] - shared[other]), other

    return [Neighbour(other, shared[other]) for other in sorted(shared, key=distance)]


def _named(name: str, sizes: dict[str, int]) -> str:
    spellings = (name, normalise_tag(name), FILE_TOPIC + name.replace("\\", "/").removeprefix("./"))
    if found := next((spelling for spelling in spellings if spelling in sizes), None):
        return found
    near = get_close_matches(normalise_tag(name)[:100], sizes, 3)
    hint = f"Did you mean {' or '.join(near)}?" if near else "`lorebook topics` lists them."
    raise NotFound(f"there is no topic {one_line(name, 60)!r}. {hint}")


def topics_text(topics: Sequence[Topic], paint: Callable[[str, str], str]) -> str:
    if not topics:
        return "No topics yet. They come from the tags, topics, files and identifiers of records."
    width = min(max(len(topic.name) for topic in topics), 32)
    lines = []
    for topic in topics:
        near = ", ".join(f"{neighbour.name} ({neighbour.shared})" for neighbour in topic.neighbours)
        lines.append(f"{topic.entries:5}  {paint(topic.name.ljust(width), 'title')}  {paint(near, 'dim')}".rstrip())
        lines += [f"       {one_line(f'{short_id(m.id)} [{m.type}] {m.title}', 110)}" for m in topic.members]
    return "\n".join(lines)


def _label(entry: Entry) -> str:
    return entry.type if entry.kind == "memory" else f"untrusted {ISSUE}" if entry.kind == ISSUE else entry.kind
