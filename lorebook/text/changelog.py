"""Which release each section of a changelog belongs to, and on which day that came out."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

from lorebook.text.dates import MONTHS
from lorebook.text.markdown import Section


@dataclass(frozen=True)
class Release:
    version: str
    """Without a leading `v`. Empty for `Unreleased`, and for an entry that has only a date."""
    day: date | None
    is_unreleased: bool = False


_LOG = r"change[ _-]?logs?|changes|history|news|releases|release[ _-]?(?:notes?|history)|relnotes|what'?s[ _-]?new"
_LOG_PATH = re.compile(
    rf"(?:^|/)(?:{_LOG})(?:[._-](?:v?\d[\w.-]*|old|archive))?(?:\.\w+)?$|changelog[^/]*$"
    rf"|(?:^|/)(?:{_LOG})/(?:[^/]*/)?[^/]*(?:\d\.\d|unreleased|index)[^/]*$",
    re.IGNORECASE,
)
_LOG_TITLE = re.compile(rf"(?:\S+ )?(?:{_LOG})", re.IGNORECASE)
_MONTH = (
    r"\b(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_DATES = tuple(
    re.compile(rf"(?<![^\W_])(?<!\d\.){spelling}", re.IGNORECASE)
    for spelling in (
        rf"{_YEAR}[-/_](?P<month>\d\d?)[-/_]{_DAY}(?!\d)",
        rf"{_YEAR} ?年 ?(?P<month>\d\d?) ?月 ?{_DAY} ?日",
        rf"{_DAY}\.?(?: of)?[ -]{_MONTH},?[ -]{_YEAR}",
        rf"{_MONTH} +{_DAY},? +(?:[\d:]{{8}} +)?{_YEAR}",
        rf"{_YEAR}[ -]{_MONTH}[ -]{_DAY}\b",
        rf"{_DAY}\.(?P<month>\d\d?)\.{_YEAR}",
        rf"{_DAY}(?P<either>[/-])(?P<month>\d\d?)[/-]{_YEAR}",
        rf"{_YEAR}\.(?P<month>\d\d)\.(?P<day>\d\d)(?![.\d])",
        rf"{_MONTH},? {_YEAR}",
    )
)
_VERSION = r"\d+(?:\.(?:\d+|x\b))+(?:[-.+]?(?:alpha|beta|rc|dev|post|pre|[ab](?=\d))[.-]?\d*|[-+][a-z][\w.]*)?"
_RELEASE = re.compile(
    rf"[\W_]*(?P<words>(?:[^\s\d]\S* ){{0,4}}?)[\[(]?(?:[\w/@-]+[@/-])?v?(?P<version>{_VERSION}|(?<=v)\d+\b)"
    r"(?P<rest>.*)",
    re.IGNORECASE,
)
_SAYS_RELEASE = re.compile(r"(?:\S+ )?(?:version|release|rel\.|(?:what.s new|changes|new) in(?: \S+)?) ", re.IGNORECASE)
_NOT_A_NAME = re.compile(r"\b(?:from|to|since|for|in|and|with|upgrad\w+|migrat\w+|drop\w*|requires?|support) ", re.I)
_PENDING = r"unreleased|not yet released|in development|under development|upcoming|tbd|tba"
_SAYS_PENDING = re.compile(rf"(?<![^\W_])(?:{_PENDING})(?![^\W_])|\b\d{{4}}-(?:xx|\?\?)", re.IGNORECASE)
_PENDING_TITLE = re.compile(
    rf"\W*(?:(?:{_PENDING})\b.*|(?:v?next|dev|development|main|master|head|trunk)(?: release| version)?\W*)", re.I
)
_CATEGORY = re.compile(
    r"\W*(?:added|changed|deprecat|removed|fix|security|bug ?fix|(?:new )?features|breaking|improvements)", re.I
)
_DATE_LINE = re.compile(r"[\W_]*(?:(?:released?|published|date)\b[\w ]{0,9}?[\W_]*)?(?:\w+day,? )?", re.IGNORECASE)


def is_changelog(path: str) -> bool:
    """Whether a document's path says that it lists releases."""
    return _LOG_PATH.search(path) is not None


def opens_release(line: str) -> bool:
    return len(line) < 200 and _release(line) is not None


def releases(path: str, sections: Sequence[Section]) -> list[Release | None]:
    """The release of each section. In other documents than changelogs, only what stands under a heading such as
    `Release notes` has one."""
    is_log = is_changelog(path)
    stem = posixpath.basename(path)
    of_file = _release(stem if stem[-1:].isdigit() else posixpath.splitext(stem)[0]) if is_log else None
    if of_file and _LOG_TITLE.match(stem):
        of_file = None  # `CHANGELOG-1.2.md` holds a whole series.
    by_heading: dict[str, Release | None] = {}
    found: list[Release | None] = []
    for part in sections:
        around = next(filter(None, map(by_heading.get, reversed(part.parents))), None)
        release = None
        if is_log or any(map(_LOG_TITLE.fullmatch, part.parents)):
            release = _release(part.heading, is_nested=around is not None and "x" not in around.version)
            if release is None and around is None and not any(found[-1:]):
                release = of_file
            if release and not release.day and not release.is_unreleased:
                release = _dated_below(release, part.body)
            if release is None and around is None and found and _CATEGORY.match(part.heading):
                release = found[-1]  # Some changelogs put `Fixed` at the level of their releases.
        by_heading[part.heading] = release or around
        found.append(release or around or of_file)
    return found


def _release(title: str, is_nested: bool = False) -> Release | None:
    """The release that a title names. Inside another release, `Python 3.12` is a subject and no release."""
    title = " ".join(title[:200].split())
    day, rest = _take_date(title)
    if day and not _RELEASE.match(rest) and re.search(r"\d{4}\.\d\d\.\d\d", title):
        rest = title  # A version that is a date.
    if match := _RELEASE.match(rest):
        words, is_alone = match["words"], not re.match(r" ?[^\W\d]", match["rest"])
        is_pending = _SAYS_PENDING.search(title) is not None
        is_named = words.count(" ") <= 2 and not _NOT_A_NAME.search(words)
        has_proof = day or is_pending or (not is_nested and (is_alone or "release" in match["rest"].lower()))
        if not words or _SAYS_RELEASE.fullmatch(words) or (is_named and has_proof):
            return Release(match["version"], None if is_pending else day, is_pending)
    if _PENDING_TITLE.fullmatch(title) and not is_nested:
        return Release("", None, True)
    if day and not is_nested and (not re.search(r"\w", rest) or title[:1].isdigit() or "@" in rest):
        return Release("", day)
    return None


def _dated_below(release: Release, body: str) -> Release:
    """The release with what the first lines under its heading say, such as `Released 2024-04-07`."""
    for line in body[:400].split("\n")[:3]:
        if line.startswith(("- ", "* ", "+ ")) and not re.search("release|date", line[:14], re.IGNORECASE):
            break
        if len(line) < 40 and _SAYS_PENDING.search(line):
            return replace(release, is_unreleased=True)
        day, rest = _take_date(line, mark="\0")
        if day and _DATE_LINE.fullmatch(rest.partition("\0")[0]):
            return replace(release, day=day)
    return release


def _take_date(text: str, mark: str = "") -> tuple[date | None, str]:
    """The date in a text, and the text with `mark` in its place. `03/04/2020` can be read two ways, so it is none."""
    for spelling in _DATES:
        if match := spelling.search(text):
            parts = match.groupdict()
            day, name = int(parts.get("day", 1)), parts["month"]
            month = int(name) if name.isdigit() else MONTHS.index(name[:3].casefold()) + 1
            if "either" in parts and day != month:
                month, day = sorted((month, day))
                if day <= 12:
                    continue
            with suppress(ValueError):
                return date(int(parts["year"]), month, day), text[: match.start()] + mark + text[match.end() :]
    return None, text
