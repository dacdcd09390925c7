"""A search as it was asked for, checked and normalised."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from lorebook import limits
from lorebook.errors import InvalidInput
from lorebook.model.filter import Filter
from lorebook.model.record import normalise_tag
from lorebook.model.values import as_choice, as_names, as_text, as_word
from lorebook.retrieval.periods import find_period
from lorebook.sources.registry import KINDS
from lorebook.store.access import relative_name
from lorebook.store.project import Project
from lorebook.store.settings import as_stages
from lorebook.text import dates

_ORIGINS = ("project", "user", "worktree", "source")


@dataclass(frozen=True)
class Request:
    text: str
    limit: int = 10
    now: datetime = field(default_factory=dates.now)
    filter: Filter = field(default_factory=Filter)
    files: tuple[str, ...] = ()
    """Entries anchored to these join the candidates, and are lifted."""
    off: frozenset[str] = frozenset()
    explain: bool = False
    why_not: str | None = None
    for_task: bool = False
    """The text is a task, which needs what is known about its whole area and not one answer."""


def make_request(project: Project, text: str, **options: Any) -> Request:
    """From the arguments of `Lorebook.search`."""
    if len(text) > limits.QUERY_CHARACTERS:
        raise InvalidInput(f"a query is limited to {limits.QUERY_CHARACTERS:,} characters; this has {len(text):,}")
    if not 1 <= (limit := options.get("limit", 10)) <= limits.HITS:
        raise InvalidInput(f"limit must be from 1 to {limits.HITS:,}, not {limit}")
    now = dates.parse_moment(options["now"]) if options.get("now") else dates.now()

    def each(name: str, read: Any) -> tuple[str, ...]:
        try:
            return tuple(map(read, as_names(options.get(name))))
        except InvalidInput as error:
            raise InvalidInput(f"{name}: {error}") from None

    wanted = Filter(
        kinds=each("kinds", lambda kind: as_choice(kind, KINDS)),
        types=each("types", as_word),
        statuses=each("statuses", as_word),
        tags=each("tags", normalise_tag),
        boards=each("boards", normalise_tag),
        origins=each("origins", _origin),
        paths=each("paths", lambda path: relative_name(project, path)),
        since=_bound(options.get("since"), now, end=False),
        until=_bound(options.get("until"), now, end=True),
    )
    files = each("files", lambda path: relative_name(project, re.sub(r":\d+(-\d+)?$", "", path)))
    text = as_text(text).replace("\0", " ")
    explain, why_not = bool(options.get("explain")), as_text(options.get("why_not") or "") or None
    off, for_task = as_stages(options.get("off")), bool(options.get("for_task"))
    return Request(text, limit, now, wanted, files, off, explain, why_not, for_task)


def _origin(name: str) -> str:
    kind, colon, rest = name.partition(":")
    return as_choice(kind, _ORIGINS) + colon + rest


def _bound(value: str | datetime | None, now: datetime, *, end: bool) -> datetime | None:
    """A date, a time, or a phrase such as `last week`. As an end, a day or a period includes all of itself."""
    if not value:
        return None
    try:
        moment = dates.parse_moment(value)
    except InvalidInput:
        period = find_period(f"in {str(value).strip()}", now)
        if not (period and period.start and period.end and period.phrase.endswith(str(value).strip())):
            raise
        return period.end - timedelta(microseconds=1) if end else period.start
    whole_day = end and not dates.has_time_of_day(value)
    return dates.in_user_zone(datetime.combine(moment.date(), datetime.max.time())) if whole_day else moment
