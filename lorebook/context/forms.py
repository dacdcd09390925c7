"""How a memory or a passage is written out: in full, short, and by its title.

Stored text never starts a line, so none of it can pass for a heading.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from lorebook.context.excerpts import Focus
from lorebook.model.record import Record
from lorebook.store.evidence import Sighting
from lorebook.text.dates import format_day
from lorebook.text.display import one_line, printable

if TYPE_CHECKING:
    from lorebook.retrieval.results import Hit

_BLOCK_MARK = re.compile(r"[#><]|[-+*]\s|\d+[.)]\s|```|~~~")
_FULL, _SHORT, _LINE = 1500, 320, 100
_BARE_TITLE = 24  # A title shorter than this says too little alone.
_TELLING_STATEMENT = 50
_PLACES = 3
_LABELS = {"severity": "{}", "state": "{}", "impact": "{} impact", "claimCategory": "{}"}
_UNSHOWN = re.compile(r"Hash$|Line$|^id$|^kind$|^author$|^freeText$")
_HUMP = re.compile(r"_|(?=[A-Z])")


def quoted(text: str, width: int | None = None) -> str:
    """Several lines, each behind a bar. Indents are kept, since they may be code."""
    if width is not None and len(text) > width:
        cut = text[: max(width - 1, 0)]
        text = (cut.rpartition(" ")[0] if " " in cut[-30:] else cut).rstrip() + "…"
    return "\n".join(f"  | {printable(line.rstrip())}" for line in text.splitlines() if line.strip())


def bullet(text: str) -> str:
    """A list item that holds all of the text."""
    first, *rest = text.strip().splitlines() or [""]
    first = printable(first)
    escape = "\\" if _BLOCK_MARK.match(first) else ""
    return lines(f"- {escape}{first}", quoted("\n".join(rest)))


def reference(name: str) -> str:
    """The start of a list item about a record or a place."""
    return f"- [{one_line(name, 200)}]"


def lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def shrinking(*forms: str) -> tuple[str, ...]:
    """The forms of an item, without any that is no shorter than one before it."""
    kept = [forms[0]]
    for form in forms[1:]:
        if len(form) < len(kept[-1]):
            kept.append(form)
    return tuple(kept)


def day(moment: datetime | None) -> str:
    return format_day(moment) if moment else ""


def memory_forms(
    record: Record, sightings: Sequence[Sighting], labels: Sequence[str], focus: Focus | None, note: str = ""
) -> tuple[str, ...]:
    """Forms that can be read, with their date. A long text gives the sentences that bear on the `focus`."""
    start = _start(record.short_id, day(record.as_of), *labels, *_own_labels(record))
    places = [sighting.location for sighting in sightings] or record.files

    def line(text: str, most: int) -> str:
        return f"{start} {text}" + (f" ({one_line(', '.join(places[:most]), _SHORT)})" if places else "")

    @cache
    def cut(text: str) -> str:
        if not focus:
            return one_line(text[: 4 * _SHORT], _SHORT)
        return focus.excerpt(text, _SHORT) if len(text) > _SHORT else one_line(text)

    def fits(text: str) -> bool:
        """Whether all of it is worth reading: it is short, or the title says that it is about the task."""
        if not focus or len(text) <= _SHORT:
            return True
        return _has_own_title(record) and len(focus.held_by(record.title)) >= max(len(focus.held_by(cut(text))), 1)

    said, details = cut(record.statement), record.details
    if not fits(details):
        details = cut(details) if focus and focus.held_by(details) else ""
    if focus and details and focus.held_by(details) and not focus.held_by(claim_of(record)):
        said = f"{said} {cut(details)}".strip()  # It was found by its details.
    short = line(_titled(record, said), 1)
    if not fits(record.statement):
        full = line(_titled(record, said), _PLACES)
    elif "\n" in record.statement:
        full = lines(line(one_line(record.title, _SHORT), _PLACES), quoted(record.statement, _FULL))
    else:
        full = line(one_line(claim_of(record)[: 4 * _FULL], _FULL), _PLACES)
    more = quoted(lines("" if details in full else details, *_facts(record, places)), _FULL // 2)
    return shrinking(lines(full, more, note), lines(short, note))


def title_line(record: Record, labels: Sequence[str]) -> str:
    """A pointer to the memory, or nothing if its title is too short to say something or is only the text's start."""
    if len(record.title) < _BARE_TITLE or not _has_own_title(record):
        return ""
    return f"{_start(record.short_id, *labels, *_own_labels(record))} {one_line(record.title, _LINE)}"


def is_title_line(record: Record, form: str) -> bool:
    return bool(title_line(record, ())) and "\n" not in form and form.endswith(f" {one_line(record.title, _LINE)}")


def replaced_note(record: Record) -> str:
    return f"  Replaced [{one_line(record.short_id)}], which no longer holds: {one_line(claim_of(record), _LINE)}"


def passage_forms(hit: "Hit", focus: Focus, label: str = "") -> tuple[str, ...]:
    """Short, it is the sentences that bear on the task. Only a document's passage is ever given whole."""
    place = f"commit {hit.short_id}" if hit.kind == "commit" else hit.location or hit.id
    start = f"{_start(place, day(hit.time), label)} {one_line(hit.title, _LINE)}".rstrip()
    if one_line(hit.text) == one_line(hit.title, _LINE):
        return (start,)
    explains = hit.kind == "document" and hit.type != "changelog"
    if len(hit.text) <= _SHORT and hit.type != "changelog":
        return (lines(start, quoted(hit.text)),)
    short = lines(start, quoted(hit.snippet.text if explains else focus.excerpt(hit.text, _SHORT)))
    about_it = explains and len(focus.held_by(hit.title)) >= min(len(focus.query.stems), 2)
    return shrinking(lines(start, quoted(hit.text, _FULL)), short) if about_it else (short,)


def _start(name: str, *labels: str) -> str:
    said = one_line(", ".join(filter(None, labels)), 2 * _LINE)
    return reference(name) + (f" ({said})" if said else "")


def gist(record: Record) -> str:
    """A statement of some length stands for its memory, whatever the title, unless that holds a number."""
    alone = len(record.statement) >= _TELLING_STATEMENT and not any(map(str.isdigit, record.title))
    return record.statement if alone else claim_of(record)


def claim_of(record: Record) -> str:
    return _titled(record, record.statement)


def _titled(record: Record, text: str) -> str:
    """The text after the record's title, or alone where the title is only the statement's start."""
    if text and not _has_own_title(record) and record.statement:
        return text
    title = one_line(record.title, _SHORT)
    return f"{title}{' ' if title[-1:] in '.?!:' else ': '}{text}" if text else title


def _has_own_title(record: Record) -> bool:
    said = " ".join(record.statement[:1000].split()).lower()
    return bool(said) and not said.startswith(record.title.rstrip("….").lower())


def _own_labels(record: Record) -> Iterator[str]:
    for key, form in _LABELS.items():
        if isinstance(value := record.metadata.get(key), str):
            yield form.format(value)
    if record.metadata.get("blocking") is True:
        yield "blocking"
    if record.status == "resolved":
        yield "resolved"


def _facts(record: Record, places: Sequence[str]) -> Iterator[str]:
    """The metadata that adds something, such as a decision's rationale."""
    said = f"{record.title} {record.statement} {' '.join(places[:_PLACES])} see statement".lower()
    for key, value in record.metadata.items():
        if key not in _LABELS and not _UNSHOWN.search(key) and (text := _plain(value)) and text.lower() not in said:
            yield f"{_HUMP.sub(' ', key).strip().capitalize()}: {text}"


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        value = [part for key, part in value.items() if not _UNSHOWN.search(key)]
    if isinstance(value, list):
        return "; ".join(filter(None, map(_plain, value)))
    return "" if value is None or isinstance(value, bool) else str(value)
