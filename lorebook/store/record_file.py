"""A record's file: YAML front matter, then a Markdown body."""

import re
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lorebook.errors import InvalidFile, InvalidInput
from lorebook.model.record import FORMAT, Record
from lorebook.model.record_data import FIELDS, InvalidField, from_data, to_data
from lorebook.model.values import as_list, as_text, as_word
from lorebook.store import yaml_text
from lorebook.store.files import name_within
from lorebook.store.yaml_text import Bare, YamlField, typed
from lorebook.text.dates import parse_time
from lorebook.text.display import one_line
from lorebook.text.markdown import split_front_matter

MERGE_MARKERS = "holds merge markers; run `lorebook doctor --fix`, or finish the merge by hand"
_DETAILS = "<!-- details -->"
# A line of a record's own text that looks like the divider or like a merge marker is written behind a backslash.
_RESERVED = re.compile(rf"^(?=\\*(?:{_DETAILS}$|<{{7}}))", re.MULTILINE)
_ESCAPED = re.compile(rf"^\\(?=\\*(?:{_DETAILS}$|<{{7}}))", re.MULTILINE)
_DIVIDER = re.compile(rf"^{_DETAILS}$", re.MULTILINE)
_MERGE_MARKER = re.compile(r"^<{7}(?: |$)", re.MULTILINE)
_HEADING = re.compile(r"\s*#{1,6} +(\S.*)")
_BODY = ("statement", "details")
_KEYS = {name: name for name in (*FIELDS, "format", "depends_on") if name not in (*_BODY, "extra", "kind")}
_KEYS |= {"created_at": "created", "acceptance_criteria": "criteria", "key_files": "files"}


def slug_of(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:48].strip("-")


def file_name(record: Record) -> str:
    """Where a new record goes in its store."""
    name = "-".join(filter(None, (record.handle, slug_of(record.title), record.short_id)))
    return f"boards/{record.board}/{name}.md" if record.kind == "task" else f"memories/{name}.md"


def parse_record(text: str, store: Path, path: Path) -> Record:
    """Read a file of the store. Any field may be missing, and so may the whole front matter."""
    if marker := _MERGE_MARKER.search(text):
        raise InvalidFile(path, MERGE_MARKERS, text.count("\n", 0, marker.start()) + 1)
    header, first_line, body = split_front_matter(text)
    if header is None and re.match(r"\s*---[ \t]*\n", text):
        raise InvalidFile(path, "the front matter has no closing `---` line", 1)
    if not text.strip():
        raise InvalidFile(path, "is empty")
    fields = yaml_text.read_fields(header or "", path, first_line)
    keys = _known_keys(fields, path)
    data = {name: _value(name, fields[key].value) for name, key in keys.items()}
    if (version := data.pop("format", None)) is not None:
        check_format(version, path, fields[keys["format"]].line)
    if needs := data.pop("depends_on", None):
        data["links"] = [{"depends_on": needs}, *as_list(data.get("links"))]
    data["extra"] = {key: typed(field.value) for key, field in fields.items() if key not in keys.values()}
    data.update(zip(_BODY, (_ESCAPED.sub("", part) for part in _DIVIDER.split(body, 1)), strict=False))
    given = {name: value for name, value in data.items() if value is not None and value != ""}
    try:
        return from_data(_implied(name_within(store, path) or path.name, body, given) | given)
    except InvalidField as error:
        raise InvalidFile(path, str(error), fields[keys[error.field]].line if error.field in keys else None) from None


def check_format(version: Any, path: Path, line: int) -> None:
    if not re.fullmatch(r"[0-9]{1,9}(\.0)?", str(version)):
        raise InvalidFile(path, f"format: {version!r} is not a version number", line)
    if float(version) > FORMAT:
        raise InvalidFile(path, f"is in format {version}, and this Lorebook reads up to {FORMAT}; upgrade it", line)


def _known_keys(fields: Mapping[str, YamlField], path: Path) -> dict[str, str]:
    """For each field of a record, the key as this file spells it."""
    keys: dict[str, str] = {}
    for key, field in fields.items():
        if as_word(key) == "expires" and not (key == "expires" and _is_time(field.value)):
            continue  # People have used this key for notes of their own, which stay as they are.
        if (name := _KEYS.get(key) or _KEYS.get(as_word(key))) and keys.setdefault(name, key) != key:
            raise InvalidFile(path, f"{key!r} repeats {keys[name]!r}", field.line)
    return keys


def _is_time(value: Any) -> bool:
    try:
        return bool(parse_time(as_text(value)))
    except InvalidInput:
        return False


def _value(name: str, value: Any) -> Any:
    if name in ("metadata", "evidence"):
        return typed(value)
    return None if name != "title" and isinstance(value, Bare) and value in ("null", "~") else value


def _implied(name: str, body: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """What a file's place and body say about the fields that it leaves out."""
    implied: dict[str, Any] = {}
    if "id" not in given:
        implied["id"] = str(uuid.uuid5(uuid.NAMESPACE_URL, f"lorebook:{name}"))
    if "title" not in given:
        heading = _HEADING.match(body)
        implied["title"] = one_line(heading[1] if heading else re.sub(r"[-_]", " ", Path(name).stem), 200)
    if (parts := name.split("/"))[0] == "boards":
        implied |= {"kind": "task", "board": parts[1] if len(parts) > 2 else ""}
    return implied


def render_record(record: Record, path: Path, over: tuple[str, Record] | None = None) -> str:
    """The file's text. Given the text and record that it replaces, only the keys that differ are rewritten."""
    data = _front_matter(record)
    header, first_line, _ = split_front_matter(over[0] if over else "")
    if over is None or header is None:
        header = yaml_text.dump(data)
    else:
        fields = yaml_text.read_fields(header, path, first_line)
        keys, old = _known_keys(fields, path), _front_matter(over[1])
        # An id or title that was only implied is written down, so that a rename or new body cannot change it.
        implied = {name for name in ("format", "id", "title") if name not in keys or not fields[keys[name]].value}
        changes = {keys.get(k, k): v for k, v in data.items() if k in implied or k not in old or old[k] != v}
        header = yaml_text.edit(header, fields, changes, {keys.get(name, name) for name in old.keys() - data})
    statement, details = (_RESERVED.sub(r"\\", getattr(record, name)) for name in _BODY)
    body = "\n\n".join(filter(None, (statement, details and _DETAILS, details)))
    return f"---\n{header}---\n" + (f"\n{body}\n" if body else "")


def _front_matter(record: Record) -> dict[str, Any]:
    data = to_data(record)
    others = [link for link in data.pop("links", []) if "depends_on" not in link]
    data |= {key: ids for key, ids in (("depends_on", record.linked("depends_on")), ("links", others)) if ids}
    return {"format": FORMAT} | {key: value for key, value in data.items() if key in _KEYS} | record.extra
