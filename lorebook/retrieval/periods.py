"""Time phrases in a query, read as periods. General date parsers find dates in too much ordinary text."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from lorebook.model.filter import Filter
from lorebook.text.dates import MONTHS, in_user_zone
from lorebook.text.regex import lazy_regex

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "few": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "ten": 10}
_DAYS = {"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 366}
_PARTS = {
    "MONTH": "(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)",
    "YEAR": r"(?P<year>19[7-9]\d|20[0-3]\d)",
    "DAY": r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?",
    "COUNT": rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})",
    "UNIT": f"(?P<unit>{'|'.join(_DAYS)})",
}
_LATEST = lazy_regex(r"\b(?:latest|newest|most recent(?:ly)?|recently|lately)\b", re.IGNORECASE)
_LEAD = r"(?<![\w./-])(?:(?P<lead>since|after|before|until|in|on|during|of|from) (?:the )?)?"
# A month or a year alone is a date only after a preposition: "we may", "port 2020".
_LED = r"(?(lead)|(?!))"

Span = tuple[datetime, datetime]


@dataclass(frozen=True)
class Period:
    phrase: str
    start: datetime | None = None
    end: datetime | None = None
    """With neither bound, the phrase asks for whatever is latest."""

    @property
    def latest(self) -> bool:
        return self.start is None and self.end is None

    @property
    def filter(self) -> Filter:
        """Passes whatever is dated in it."""
        until = self.end - timedelta(microseconds=1) if self.end else datetime.max.replace(tzinfo=UTC)
        return Filter(since=self.start, until=until)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.start.timestamp() if self.start else -1e18, self.end.timestamp() if self.end else 1e18


def _unit_around(moment: datetime, unit: str) -> Span:
    day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    if unit in ("day", "week"):
        start = day - timedelta(days=day.weekday() if unit == "week" else 0)
        return start, start + timedelta(days=_DAYS[unit])
    months = {"month": 1, "quarter": 3, "year": 12}[unit]
    start = day.replace(month=day.month - (day.month - 1) % months, day=1)
    return start, (start + timedelta(days=_DAYS[unit])).replace(day=1)


def _calendar(parts: dict[str, str], now: datetime) -> Span:
    month = parts.get("month", "1")
    number = int(month) if month.isdigit() else MONTHS.index(month[:3]) + 1
    date = datetime(int(parts.get("year", now.year)), number, int(parts.get("day", 1)))
    if "year" not in parts and date > now:
        date = date.replace(year=now.year - 1)
    return _unit_around(date, "day" if "day" in parts else "month" if "month" in parts else "year")


def _count(parts: dict[str, str]) -> int:
    count = parts.get("count", "1")
    return int(count) if count.isdigit() else _COUNTS[count]


def _units_ago(parts: dict[str, str], now: datetime) -> Span:
    span = _unit_around(now, parts["unit"])
    for _ in range(_count(parts)):
        span = _unit_around(span[0] - timedelta(hours=12), parts["unit"])
    return span


def _last_unit(parts: dict[str, str], now: datetime) -> Span:
    start, end = _units_ago(parts, now)
    # People say "last week" both of the calendar week before and of the past seven days.
    return start, now if parts["unit"] == "week" else end


def _trailing(parts: dict[str, str], now: datetime) -> Span:
    return now - timedelta(days=_DAYS[parts["unit"]] * _count(parts)), now


def _weekday(parts: dict[str, str], now: datetime) -> Span:
    return _unit_around(now - timedelta(days=(now.weekday() - _WEEKDAYS.index(parts["name"])) % 7 or 7), "day")


_GRAMMAR: dict[str, Callable[[dict[str, str], datetime], Span]] = {
    r"YEAR-(?P<month>\d\d)(?:-(?P<day>\d\d))?": _calendar,
    r"DAY (?:of )?MONTH,? YEAR": _calendar,
    r"MONTH DAY, ?YEAR": _calendar,
    r"MONTH (?:DAY )?YEAR": _calendar,
    r"MONTH(?:,| of) YEAR": _calendar,
    _LED + r"DAY (?:of )?MONTH": _calendar,
    _LED + r"MONTH(?: DAY)?": _calendar,
    _LED + r"YEAR": _calendar,
    r"(?:last|past) COUNT UNITs?": _trailing,
    r"(?:past|(?<=in the )last) UNIT": _trailing,
    r"COUNT UNITs? ago": _units_ago,
    r"last (?P<unit>week|month|quarter|year)(?! of)": _last_unit,
    r"this UNIT": lambda parts, now: _unit_around(now, parts["unit"]),
    rf"(?:last |{_LED})(?P<name>{'|'.join(_WEEKDAYS)})": _weekday,
    r"yesterday|last night": lambda _, now: _units_ago({"unit": "day"}, now),
    r"today|this morning": lambda _, now: _unit_around(now, "day"),
}
_HINT = lazy_regex(rf"\b(?:{_PARTS['MONTH']}|{_PARTS['YEAR']}|last|past|ago|this|\w{{2,6}}day)\b", re.IGNORECASE)

_ASKS_WHEN = lazy_regex(
    r"(?:when (?:did|was|were|is|are|will|has|have)|how long|(?:[io]n )?(?:what|which) (?:year|month|date|day))\b",
    re.IGNORECASE,
)
_SAYS_WHEN = lazy_regex(
    rf"\b(?:yesterday|today|tonight|tomorrow|ago|recently|{'|'.join(_WEEKDAYS)}|{_PARTS['YEAR']}|(?!may){_PARTS['MONTH']}"
    rf"|(?:last|next|this|past) (?:{_PARTS['UNIT']}|night|weekend|spring|summer|autumn|fall|winter))\b"
)


def asks_when(query: str) -> bool:
    return _ASKS_WHEN.match(query) is not None


def says_when(text: str) -> bool:
    """Whether the start of an entry's text puts a date on something."""
    return _SAYS_WHEN.search(text[:600].lower()) is not None


def find_period(text: str, now: datetime) -> Period | None:
    """The first time phrase that the grammar knows, in text with single spaces. Its days are the user's."""
    now = in_user_zone(now).replace(tzinfo=None)  # Counting on the clock keeps days whole where summer time starts.
    for pattern, read in _GRAMMAR.items() if _HINT.search(text) else ():
        phrase = re.sub("|".join(_PARTS), lambda name: _PARTS[name[0]], pattern)
        if match := re.search(rf"{_LEAD}(?:{phrase})(?![\w-]|\.\w)", text, re.IGNORECASE | re.ASCII):
            parts = {name: value.lower() for name, value in match.groupdict().items() if value}
            with suppress(ValueError, OverflowError):
                start, end = map(in_user_zone, read(parts, now))
                bounds = {"since": (start, None), "after": (end, None), "before": (None, start), "until": (None, end)}
                return Period(match[0], *bounds.get(parts.get("lead", ""), (start, end)))
    return Period(match[0]) if (match := _LATEST.search(text)) else None
