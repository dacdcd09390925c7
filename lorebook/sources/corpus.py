"""JSONL files, plain or gzipped, and the corpus rows in them."""

import gzip
import json
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from lorebook import limits
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.model.entry import Entry
from lorebook.model.record import Link, normalise_tag
from lorebook.model.values import as_names, as_text, as_word
from lorebook.sources.source import Content, NamedSource
from lorebook.text.dates import parse_time


class Corpus(NamedSource):
    kinds = ("row",)

    @classmethod
    def takes(cls, name: str) -> bool:
        return name.lower().endswith((".jsonl", ".jsonl.gz", ".ndjson", ".ndjson.gz"))

    def read(self, unit: str, known: Collection[str]) -> Content:
        return Content(read_corpus(self.project.root / unit))

    def size(self, unit: str, known: Collection[str]) -> int:
        return sum(1 for _ in read_jsonl(self.project.root / unit))


def read_jsonl(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object. Blank lines are passed over."""
    number = size = 0
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            while line := file.readline(limits.CORPUS_ROW_CHARACTERS + 1):
                number, size = number + 1, size + len(line)
                if len(line) > limits.CORPUS_ROW_CHARACTERS:
                    raise InvalidFile(path, f"longer than {limits.CORPUS_ROW_CHARACTERS:,} characters", number)
                if size > limits.CORPUS_BYTES:
                    raise InvalidFile(path, f"larger than the limit of {limits.CORPUS_BYTES:,} bytes")
                if not line.isspace():
                    if not isinstance(row := json.loads(line), dict):
                        raise InvalidFile(path, "expected one JSON object a line", number)
                    yield number, row
    except UnicodeDecodeError:
        raise InvalidFile(path, "not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too large or nested too deeply")
        raise InvalidFile(path, f"not JSON ({cause}); expected one JSON object a line", number) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidFile(path, f"cannot be read ({getattr(error, 'strerror', None) or error})") from error


def read_corpus(path: Path) -> Iterator[Entry]:
    lines: dict[str, int] = {}
    for number, row in read_jsonl(path):
        try:
            entry = _row_entry(row, number)
        except InvalidInput as error:
            raise InvalidFile(path, str(error), number) from None
        if lines.setdefault(entry.key, number) != number:
            raise InvalidFile(path, f"the _id {entry.key!r} is also on line {lines[entry.key]}", number)
        yield entry


def _given(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in mapping.items() if value is not None and value != ""}


def _row_entry(raw: dict[str, Any], line: int) -> Entry:
    from lorebook.text.secrets import mask_secrets

    row = _given(raw)
    if "_id" not in row:
        raise InvalidInput('the row has no "_id"; a row is {"_id": ..., "title": ..., "text": ..., "metadata": {...}}')
    if "text" not in row and "title" not in row and not {"text", "title"} & {key.lower() for key in raw}:
        raise InvalidInput('the row has neither "text" nor "title"')
    if not isinstance(about := row.get("metadata", {}), dict):
        raise InvalidInput('"metadata" must be an object')
    about = _given(about)
    return Entry(
        key=as_text(row["_id"]),
        kind="row",
        title=mask_secrets(as_text(row.get("title", "")), set()),
        body=mask_secrets(as_text(row.get("text", "")), set()),
        type=as_word(about["type"]) if isinstance(about.get("type"), str) else "",
        tags=tuple(map(normalise_tag, as_names(about["tags"]))) if "tags" in about else (),
        links=tuple(Link(to, "cites") for to in as_names(about["links"])) if "links" in about else (),
        time=parse_time(as_text(about["created_at"])) if "created_at" in about else None,
        thread=as_text(about.get("thread", "")),
        line=line,
    )
