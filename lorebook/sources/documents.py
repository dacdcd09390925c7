"""A document read as entries: one for each section, and in a changelog one for each few items."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from lorebook import limits
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.model.entry import CARD, Entry
from lorebook.model.record import Link, normalise_tag
from lorebook.model.values import as_names, as_text
from lorebook.text.changelog import Release, releases
from lorebook.text.dates import parse_time
from lorebook.text.file_rules import MARKDOWN
from lorebook.text.markdown import Section, split_front_matter
from lorebook.text.markup import Document, read_markup
from lorebook.text.terms import WORD

_RULES = re.compile(
    r"(?:^|/)(?:(?:agents|claude|gemini|skill|contributing|conventions|copilot-instructions|pull_request_template)"
    r"(?:\.local)?(?:\.\w+)?|\.\w*(?:rules|hints)|.*\.mdc|.*\.instructions\.md)$|(?:^|/)\.[\w-]+/rules/",
    re.IGNORECASE,
)
_ITEM = re.compile(r" {0,3}(?:[-*+]|\d+[.)]) ")
_ITEM_CHARACTERS = 250  # Shorter items of a changelog share an entry with the next.
_CARD_CHARACTERS = 500
_DATE_LINE = re.compile(r"^[-* ]{0,4}date[*]{0,2}:[* ]*(.{8,30})$", re.IGNORECASE | re.MULTILINE)
OWN_START, OWN_END = "<!-- lorebook:start -->", "<!-- lorebook:end -->"
_OWN_BLOCK = re.compile(f"^{OWN_START}(?:(?!{OWN_START}).){{0,5000}}?{OWN_END}", re.DOTALL | re.MULTILINE)
_LOCAL_LINK = re.compile(r"\]\(([^():#\s]{0,300})(#[^()\s]{1,200})?\)")


def without_own_block(text: str) -> str:
    """Blank the lines that `lorebook init` added, which would match every question about decisions or memory."""
    return _OWN_BLOCK.sub(lambda block: "\n" * block[0].count("\n"), text, count=1) if OWN_END in text else text


def document_entries(name: str, text: str) -> list[Entry]:
    """The first section's id is the file's name, and the others add their heading: `docs/api.md#errors`."""
    if text.count("\n") > limits.DOCUMENT_LINES:
        raise InvalidFile(name, f"has more than the limit of {limits.DOCUMENT_LINES:,} lines")
    text = without_own_block(text.replace("\xa0", " "))
    document, (tags, time) = read_markup(name, text), _tags_and_date(text, name)
    if len(document.sections) > limits.DOCUMENT_HEADINGS:
        raise InvalidFile(name, f"has more than the limit of {limits.DOCUMENT_HEADINGS:,} headings")
    # A heading with nothing under it is found through the sections that it stands above.
    above = {heading for part in document.sections for heading in part.parents}
    released = releases(name, document.sections)
    latest = _latest(released)
    seen: Counter[str] = Counter()
    entries: list[Entry] = []
    for section, release in zip(document.sections, released, strict=True):
        if not section.body and (not section.heading or section.heading in above):
            continue
        for part in _items(section) if release else [section]:
            anchor = _anchor(part.heading, seen)
            context = (document.title if part.heading else "", *part.parents)
            entry = Entry(
                key=f"{name}#{anchor}" if entries else name,
                kind="document",
                title=(part.heading or document.title or PurePosixPath(name).stem)[: limits.TITLE_CHARACTERS],
                body=part.body,
                context=" › ".join(filter(None, dict.fromkeys(context)))[:300],
                type="changelog" if release else "rules" if _RULES.search(name) else "",
                status="unreleased" if release and release.is_unreleased else "latest" if release == latest else "",
                tags=tags,
                links=_links(part.body, name),
                time=datetime.combine(release.day, datetime.min.time(), UTC) if release and release.day else time,
                thread="" if release else name,
                line=part.start,
                body_line=part.body_start,
                labels="" if entries else " ".join((PurePosixPath(name).stem, *document.aliases, document.description)),
            )
            entries.append(entry)
    return [*entries, _card(name, document, entries)] if entries else []


def heading_slug(heading: str) -> str:
    """What follows the `#` in a link to the first heading with these words."""
    return re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))[:80]


def _anchor(heading: str, seen: Counter[str]) -> str:
    slug = heading_slug(heading)
    while (anchor := f"{slug}-{seen[slug]}" if seen[slug] else slug) != slug and anchor in seen:
        seen[slug] += 1
    seen.update({slug, anchor})
    return anchor


def _latest(released: list[Release | None]) -> Release | bool:
    """The newest release by its date, or without dates the first. False if there is none."""
    out = [release for release in released if release and not release.is_unreleased]
    return max(out, key=lambda release: release.day or date.min) if out else False


def _items(section: Section) -> Iterator[Section]:
    """A release's items have nothing to do with each other, so one vector for all would say nothing."""
    lines, start, size = section.body.split("\n"), 0, 0
    for at, line in enumerate([*lines, None]):
        if line is None or (size >= _ITEM_CHARACTERS and _ITEM.match(line)):
            first = section.body_start + start
            body = "\n".join(lines[start:at]).rstrip()
            yield replace(section, body=body, start=first if start else section.start, body_start=first)
            start, size = at, 0
        size += len(line or "")


def _card(name: str, document: Document, entries: list[Entry]) -> Entry:
    headings = " ".join(dict.fromkeys(part.heading for part in document.sections))
    about = (" ".join(WORD.findall(name.rpartition(".")[0] or name)[-8:]), document.title, *document.aliases)
    said = "\n".join(filter(None, (*about, document.description, headings[:300], entries[0].body[:200])))
    whole = "\n".join(entry.body for entry in entries)
    return Entry(f"{CARD}:{name}", CARD, headings, said[:_CARD_CHARACTERS], labels=entries[0].labels, whole=whole)


def _tags_and_date(text: str, name: str) -> tuple[tuple[str, ...], datetime | None]:
    """Those that a document gives itself. Its front matter is not ours to find fault with."""
    header, _, rest = split_front_matter(text)
    day = dated[1] if (dated := _DATE_LINE.search(rest[:600])) else ""
    tags: tuple[str, ...] = ()
    with suppress(InvalidInput):
        if header and len(header) <= limits.FRONT_MATTER_CHARACTERS:
            from lorebook.store.yaml_text import read_fields

            fields = {key.lower(): field.value for key, field in read_fields(header, Path(name)).items()}
            day = as_text(fields.get("date", day))
            tags = tuple(map(normalise_tag, as_names(fields.get("tags"))[: limits.DOCUMENT_TAGS]))
        return tags, parse_time(day) if day else None
    return tags, None


def _links(body: str, name: str) -> tuple[Link, ...]:
    links = []
    for target, anchor in _LOCAL_LINK.findall(body):
        file = posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(target))) if target else name
        if file.lower().endswith(MARKDOWN):
            links.append(Link(file + anchor, "cites"))
    return tuple(dict.fromkeys(links))
