"""Dates as people write them, read as instants. A date without a zone is in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from lorebook.errors import InvalidInput

_SPELLED = ("%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d-%b-%Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_LATEST = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)  # As a float, a later one rounds up to the year 10000.
_YEAR_LAST = re.compile(r"(\d{1,2})[/.-](\d{1,2})[/.-](\d{4})")


def now() -> datetime:
    return datetime.now(UTC)


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def parse_time(value: str | datetime) -> datetime:
    """Read ISO 8601 or a common spelling. A date that can be read two ways is refused."""
    try:
        moment = value if isinstance(value, datetime) else _read(value.strip())
        return min(moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC), _LATEST)
    except (ValueError, OverflowError):
        raise InvalidInput(f"{value!r} is not a date; write 2026-03-01 or 2026-03-01T14:30:00Z") from None


def _read(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.upper().removesuffix(" UTC"))
    except ValueError:
        if len(text) > 60:
            raise
    text = " ".join(re.sub(r"(?<=\d)(st|nd|rd|th)\b|,", " ", _YEAR_LAST.sub(_year_first, text)).split())
    for day in _SPELLED:
        for clock in _CLOCKS:
            with suppress(ValueError):
                return datetime.strptime(text, day + clock)
    raise ValueError(text)


def _year_first(match: re.Match[str]) -> str:
    month, day = sorted((int(match[1]), int(match[2])))
    if month != day and day <= 12:
        raise InvalidInput(f"{match[0]!r} could have the day or the month first; write it as YYYY-MM-DD")
    return f"{match[3]}-{month}-{day}"
