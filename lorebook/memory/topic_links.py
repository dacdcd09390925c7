"""Links between entries that share two topics. Each new entry gets a few, so links grow in step with entries."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import replace

from lorebook.model.record import RETIRED, Link, Record

MOST_LINKS = 3
_REMEMBERED = 100


class TopicLinks:
    """Links the records of one batch, oldest first, to each other."""

    def __init__(self) -> None:
        self._latest: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))

    def link(self, record: Record, stored: Iterable[tuple[str, int]] = ()) -> Record:
        """`stored` offers ids from outside the batch, each with the number of topics that it shares."""
        if record.status in RETIRED or len(record.topics) < 2:
            return record
        shared = Counter(key for topic in record.topics for key in reversed(self._latest[topic]))
        shared.update(dict(stored))
        for topic in record.topics:
            self._latest[topic].append(record.id)
        links = (Link(key) for key, count in shared.most_common(MOST_LINKS) if count >= 2)
        return replace(record, links=(*record.links, *links))
