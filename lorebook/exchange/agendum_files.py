"""The files of an agendum store, taken apart: front matter, an item's sections, and the lines of a memory scope."""

import re
import uuid
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from lorebook import limits
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.exchange.importer import time_of
from lorebook.model.values import as_word
from lorebook.store.files import read_text
from lorebook.store.yaml_text import read_fields, typed
from lorebook.text.markdown import split_front_matter
from lorebook.text.secrets import mask_secrets

_GAP = "[ \t\xa0]"
_HEADING = re.compile(rf"^##{_GAP}+(.*)$", re.MULTILINE)
_PROGRESS = re.compile(rf"^[-*]{_GAP}\*\*\[([^\]\n]{{1,60}})\]([^*\n]{{0,200}})\*\*{_GAP}[—–-]", re.MULTILINE)
_BULLET = re.compile(rf"^[-*]{_GAP}+", re.MULTILINE)
_MEMORY_LINE = re.compile(r"[-*]\s(?:\[(\d{4}-\d\d-\d\d[T\d :.+Z-]{0,30})\]\s?(?:\(([^()\n]{1,100})\)\s)?)?")


@dataclass(frozen=True)
class Line:
    """An entry of a progress log or of a memory scope."""

    text: str
    at: datetime | None = None
    author: str = ""


def stable_id(*parts: object) -> str:
    """The same for the same thing in every import, however it is spaced, so that a second import knows it."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "agendum:" + "\0".join(" ".join(str(part).split()) for part in parts)))


def children(folder: Path) -> list[Path]:
    """What a folder holds, numbered files in order. Links are refused: they could bring in any file."""
    try:
        found = [path for path in folder.iterdir() if not path.name.startswith(".")] if folder.is_dir() else []
    except OSError as error:
        raise InvalidFile(folder, f"cannot be read ({error.strerror})") from error
    if link := next((path for path in found if path.is_symlink()), None):
        raise InvalidFile(link, "is a link, which an import does not follow; put the file itself there")
    return sorted(found, key=lambda path: (len(path.name), path.name))


def markdown_files(folder: Path) -> list[Path]:
    return [path for path in children(folder) if path.suffix.lower() == ".md" and path.is_file()]


def read_document(path: Path, masked: set[str]) -> tuple[dict[str, Any], str]:
    """The front matter, in which every value is still text, and the body with its credentials masked."""
    text = read_text(path, limits.RECORD_BYTES)
    header, first_line, body = split_front_matter(text)
    if header is None and text.lstrip().startswith("---"):
        raise InvalidFile(path, "the front matter has no closing `---` line", 1)
    fields = read_fields(header or "", path, first_line)
    meta = {as_word(key): field.value for key, field in fields.items() if typed(field.value) is not None}
    return meta, mask_secrets(body, masked)


def time_if_any(value: Any) -> datetime | None:
    try:
        return time_of(value)
    except InvalidInput:
        return None


def item_sections(body: str) -> tuple[str, str, str]:
    """The notes, the progress log and the decisions. Notes may have headings of their own, even of those names."""
    headings = list(_HEADING.finditer(body))
    names = [heading[1].strip().lower() for heading in headings]
    last = {name: number for number, name in enumerate(names)}
    ends = [*(heading.start() for heading in headings), len(body)]
    parts = {"notes": body[: ends[0]], "progress": "", "decisions": ""}
    current = "notes"
    for number, (name, heading) in enumerate(zip(names, headings, strict=True)):
        opens = (name == "notes" and number == 0) or (name in ("progress", "decisions") and last[name] == number)
        if opens:
            current = name
        elif current == "decisions":
            current = "notes"
        parts[current] += body[heading.end() if opens else heading.start() : ends[number + 1]]
    return parts["notes"], parts["progress"], parts["decisions"]


def progress_lines(text: str) -> list[Line]:
    """A message runs on until the next entry."""
    loose, *parts = _PROGRESS.split(text)
    entries = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    lines = [Line(message.strip(), time_of(at), author.strip()) for at, author, message in entries]
    return [line for line in (*map(Line, bullets(loose)), *lines) if line.text]


def bullets(text: str) -> list[str]:
    return [item for part in _BULLET.split(text) if (item := part.strip())]


def memory_parts(text: str) -> tuple[str, list[Line]]:
    """A scope's prose, and its list items. A dated item runs on until the next one, as `append` wrote it."""
    prose: list[str] = []
    items: list[tuple[re.Match[str], list[str]]] = []
    current, dated, fenced = prose, False, False
    for line in text.split("\n"):
        start = None if fenced else _MEMORY_LINE.match(line)
        after_gap = bool(current) and not current[-1].strip()
        if start and (start[1] or not dated or after_gap):
            current, dated = [line[start.end() :]], bool(start[1])
            items.append((start, current))
        else:
            if not fenced and (line.startswith("#") or (not dated and line[:1].strip())):
                current, dated = prose, False
            current.append(line)
        fenced ^= line.lstrip().startswith("```")
    lines = [Line("\n".join(rest).strip(), time_of(start[1]), start[2] or "") for start, rest in items]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip(), [line for line in lines if line.text]
