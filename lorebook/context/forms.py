"""How a memory or a passage is written out: in full, short, and as one line.

Stored text never starts a line, so none of it can pass for a heading.
"""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from lorebook.model.record import Record
from lorebook.store.evidence import Sighting
from lorebook.text.display import one_line, printable

if TYPE_CHECKING:
    from lorebook.retrieval.results import Hit

_BLOCK_MARK = re.compile(r"[#><]|[-+*]\s|\d+[.)]\s|```|~~~")
_FULL, _SHORT, _LINE = 1500, 240, 100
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


def memory_forms(record: Record, sightings: Sequence[Sighting], labels: Sequence[str]) -> tuple[str, ...]:
    labels = [*labels, *_own_labels(record)]
    start = reference(record.short_id) + (f" ({one_line(', '.join(labels), _LINE)})" if labels else "")
    places = [sighting.location for sighting in sightings] or record.files
    claim = claim_of(record)

    def line(width: int, most: int, text: str = claim) -> str:
        where = f" ({one_line(', '.join(places[:most]), _SHORT)})" if places else ""
        return f"{start} {one_line(text[: 4 * width], width)}{where}"

    if "\n" in record.statement:
        full = lines(line(_FULL, _PLACES, record.title), quoted(record.statement, _FULL))
    else:
        full = line(_FULL, _PLACES)
    more = quoted(lines(record.details, *_facts(record, places)), _FULL // 2)
    shortest = line(_LINE, 1, record.title if len(record.title) >= _BARE_TITLE else claim)
    return shrinking(lines(full, more), line(_SHORT, 1), shortest)


def passage_forms(hit: "Hit") -> tuple[str, ...]:
    place = f"commit {hit.short_id}" if hit.kind == "commit" else hit.location
    start = f"{reference(place)} {one_line(hit.title, _LINE)}".rstrip()
    short = f"{start}{': ' if hit.title else ' '}{one_line(hit.snippet.text, _SHORT)}"
    full = lines(start, quoted(hit.text, _FULL))
    return shrinking(full, short, start if hit.title else one_line(short, len(start) + _LINE))


def gist(record: Record) -> str:
    """A statement of some length stands for its memory, whatever the title, unless that holds a number."""
    alone = len(record.statement) >= _TELLING_STATEMENT and not any(map(str.isdigit, record.title))
    return record.statement if alone else claim_of(record)


def claim_of(record: Record) -> str:
    """The title and the statement, or the statement alone where the title is only its start."""
    title, statement = record.title, record.statement
    if " ".join(statement[:1000].split()).lower().startswith(title.rstrip("….").lower()):
        return statement
    return f"{title}{' ' if title[-1] in '.?!:' else ': '}{statement}" if statement else title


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
