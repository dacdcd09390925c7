"""Dates as people write them, and as the user's clock shows them.

Every time is kept as an instant in UTC. Midnight UTC exactly stands for a date that has no time of day: it is that
calendar day for every user. A real instant that falls on it is kept a microsecond later.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from lorebook.errors import InvalidInput

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SPELLED = ("%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d-%b-%Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
DAY_SECONDS = 86_400
_TIME_OF_DAY = re.compile(r":|\d[Tt]\d")
_LATEST = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)  # As a float, a later one rounds up to the year 10000.
_DAYS_AHEAD = {"today": 0, "tomorrow": 1}
_DURATION = re.compile(r"(?:in |\+|pt?)?(\d{1,6}(?:\.\d{1,6})?) ?([a-z]+)")
_UNIT_SECONDS = {
    **dict.fromkeys(("min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), DAY_SECONDS),
    **dict.fromkeys(("w", "wk", "week"), 7 * DAY_SECONDS),
    **dict.fromkeys(("mo", "month"), 30 * DAY_SECONDS),
    **dict.fromkeys(("y", "yr", "year"), 365 * DAY_SECONDS),
}
_YEAR_LAST = re.compile(r"(\d{1,2})[/.-](\d{1,2})[/.-](\d{4})")


def now() -> datetime:
    return datetime.now(UTC)


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def format_day(moment: datetime) -> str:
    """The user's calendar day."""
    return on_clock(moment).date().isoformat()


def format_minute(moment: datetime) -> str:
    return on_clock(moment).replace(tzinfo=None).isoformat(" ", "minutes")


def on_clock(moment: datetime) -> datetime:
    """A stored time in the user's zone. A date alone gives the start of that day there."""
    return in_user_zone(moment.astimezone(UTC).replace(tzinfo=None) if _is_date(moment) else moment)


def clock_seconds(timestamp: float) -> float:
    """`on_clock` for a Unix time."""
    return timestamp if timestamp % DAY_SECONDS else on_clock(datetime.fromtimestamp(timestamp, UTC)).timestamp()


def last_moment(moment: datetime) -> float:
    """The Unix time at which a stored time is over. A date alone lasts all of the user's day."""
    return clock_seconds(moment.timestamp()) + DAY_SECONDS * _is_date(moment)


def in_user_zone(moment: datetime) -> datetime:
    """A time without a zone is taken to be on the user's clock."""
    try:
        return moment.astimezone()
    except (ValueError, OverflowError, OSError):  # The system knows no zone for the far past and future.
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def as_instant(moment: datetime) -> datetime:
    """A time that is known not to be a date alone, as it is kept."""
    return moment.astimezone(UTC) + timedelta(microseconds=_is_date(moment))


def has_time_of_day(value: str | datetime) -> bool:
    return isinstance(value, datetime) or _TIME_OF_DAY.search(value) is not None


def parse_time(value: str | datetime, *, typed: bool = False) -> datetime:
    """Read ISO 8601 or a common spelling. A date that can be read two ways is refused.

    A time without a zone is in UTC, so that a shared file means the same to all. If the user has just `typed` it,
    it is on their clock.
    """
    try:
        moment = value if isinstance(value, datetime) else _read(value.strip())
        if not moment.tzinfo:
            moment = in_user_zone(moment) if typed and has_time_of_day(value) else moment.replace(tzinfo=UTC)
        return min(as_instant(moment) if moment.utcoffset() else moment.astimezone(UTC), _LATEST)
    except (ValueError, OverflowError):
        raise InvalidInput(f"{value!r} is not a date; write 2026-03-01 or 2026-03-01T14:30:00Z") from None


def parse_moment(value: str | datetime) -> datetime:
    """A point that the user names to compare times with. A date alone is the start of their day."""
    moment = parse_time(value, typed=True)
    if not has_time_of_day(value):
        return on_clock(moment)
    return in_user_zone(moment.replace(microsecond=0) if moment.microsecond == 1 else moment)


def parse_end(value: str | datetime) -> datetime:
    """A time that the user has typed, `today`, `tomorrow`, or a duration from now such as `3d` or `2 weeks`."""
    text = value.strip().lower() if isinstance(value, str) else ""
    if text in _DAYS_AHEAD:
        return parse_time(format_day(now() + timedelta(_DAYS_AHEAD[text])))
    if (match := _DURATION.fullmatch(text)) and (seconds := _UNIT_SECONDS.get(match[2].removesuffix("s"))):
        return as_instant(now().replace(microsecond=0) + timedelta(seconds=min(float(match[1]) * seconds, 1e11)))
    try:
        return parse_time(value, typed=True)
    except InvalidInput as error:
        raise InvalidInput(f"{error}, or a duration such as 12h, 3d, 2w or 6mo") from None


def _is_date(moment: datetime) -> bool:
    return moment.timestamp() % DAY_SECONDS == 0


def _read(text: str) -> datetime:
    try:
        return datetime.fromisoformat(re.sub(r"(:\d\d(?:\.\d+)?) UTC$", r"\1Z", text.upper()).removesuffix(" UTC"))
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
