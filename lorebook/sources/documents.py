"""Markdown and text files read as entries, a section each."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

from lorebook import limits
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.model.entry import Entry
from lorebook.model.record import Link, normalise_tag
from lorebook.model.values import as_names, as_text
from lorebook.sources.corpus import Corpus
from lorebook.sources.source import Content, FileSource, Listing, NamedSource
from lorebook.store.files import read_text
from lorebook.text.dates import parse_time
from lorebook.text.markdown import Section, sections, split_front_matter

MARKDOWN = (".md", ".markdown", ".mdx")
TEXT = (*MARKDOWN, ".txt", ".rst", ".adoc")
_DATE_LINE = re.compile(r"^[-* ]{0,4}date[*]{0,2}:[* ]*(.{8,30})$", re.IGNORECASE | re.MULTILINE)
OWN_START, OWN_END = "<!-- lorebook:start -->", "<!-- lorebook:end -->"
_OWN_BLOCK = re.compile(f"^{OWN_START}.{{0,5000}}?{OWN_END}", re.DOTALL | re.MULTILINE)
_LOCAL_LINK = re.compile(r"\]\(([^():#\s]{0,300})(#[^()\s]{1,200})?\)")


class Documents(FileSource):
    """The repository's own Markdown."""

    kind, setting = "document", "documents"

    def listing(self) -> Listing:
        return self.files_in(self.project.root, MARKDOWN)

    def read(self, unit: str, known: Collection[str]) -> Content:
        return Content(read_document(self.project.root / unit, unit))


class NamedDocuments(NamedSource, Documents):
    """A folder of text files, or one text file of any name."""

    setting = ""

    @classmethod
    def takes(cls, name: str) -> bool:
        return not Corpus.takes(name)

    def listing(self) -> Listing:
        return self.files_in(place, TEXT) if (place := self.place()).is_dir() else super().listing()


def without_own_block(text: str) -> str:
    """Blank the lines that `lorebook init` added, which would match every question about decisions or memory."""
    return _OWN_BLOCK.sub(lambda block: "\n" * block[0].count("\n"), text, count=1) if OWN_END in text else text


def read_document(path: Path, name: str) -> list[Entry]:
    """The first section's id is the file's name, and the others add their heading: `docs/api.md#errors`."""
    text = read_text(path, limits.DOCUMENT_BYTES).replace("\xa0", " ")
    if text.count("\n#") + text.count("\n=") > limits.DOCUMENT_HEADINGS:
        raise InvalidFile(path, f"has more than the limit of {limits.DOCUMENT_HEADINGS:,} headings")
    if "\0" in text:
        raise InvalidFile(path, "is not UTF-8 text; only text files can be indexed")
    text = without_own_block(text)
    is_markdown = path.suffix.lower() in MARKDOWN
    title, tags, time = _about(text, path) if is_markdown else ("", (), None)
    parts = sections(text) if is_markdown else [Section("", (), text.rstrip(), 1, 1)]
    # A heading with nothing under it is found through the sections that it stands above.
    above = {heading for part in parts for heading in part.parents}
    parts = [part for part in parts if part.body or (part.heading and part.heading not in above)]
    seen: Counter[str] = Counter()
    entries: list[Entry] = []
    for part in parts:
        slug = re.sub(r"[^\w-]", "", part.heading.lower().replace(" ", "-"))[:80]
        while (anchor := f"{slug}-{seen[slug]}" if seen[slug] else slug) != slug and anchor in seen:
            seen[slug] += 1
        seen.update({slug, anchor})
        entry = Entry(
            key=f"{name}#{anchor}" if entries else name,
            kind="document",
            title=(part.heading or title or path.stem)[: limits.TITLE_CHARACTERS],
            body=part.body,
            context=" › ".join(filter(None, dict.fromkeys((title if part.heading else "", *part.parents))))[:300],
            tags=tags,
            links=_links(part.body, name),
            time=time,
            thread=name,
            line=part.start,
            body_line=part.body_start,
        )
        entries.append(entry)
    return entries


def _about(text: str, path: Path) -> tuple[str, tuple[str, ...], datetime | None]:
    """The title, tags and date that a document gives itself. Its front matter is not ours to find fault with."""
    header, _, rest = split_front_matter(text)
    title, date = "", dated[1] if (dated := _DATE_LINE.search(rest[:600])) else ""
    tags: tuple[str, ...] = ()
    with suppress(InvalidInput):
        if header:
            from lorebook.store.yaml_text import read_fields

            fields = {key.lower(): field.value for key, field in read_fields(header, path).items()}
            title = as_text(fields.get("title", ""))
            date = as_text(fields.get("date", date))
            tags = tuple(map(normalise_tag, as_names(fields.get("tags"))))
        return title, tags, parse_time(date)
    return title, tags, None


def _links(body: str, name: str) -> tuple[Link, ...]:
    links = []
    for target, anchor in _LOCAL_LINK.findall(body):
        file = posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(target))) if target else name
        if file.lower().endswith(MARKDOWN):
            links.append(Link(file + anchor, "cites"))
    return tuple(dict.fromkeys(links))
