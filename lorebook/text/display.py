"""Stored text made safe and short for showing."""

import re
from collections.abc import Sequence

# Control characters but tab and newline, the overrides that reorder text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with nothing in it that a terminal would act on."""
    return _UNPRINTABLE.sub("\ufffd", text)


def one_line(text: str, width: int | None = None) -> str:
    """The text on one printable line, cut at a word to at most `width` characters."""
    line = printable(" ".join(text.split()))
    if width is None or len(line) <= width:
        return line
    cut = line[: width - 1]
    return (cut.rpartition(" ")[0] if " " in cut[width // 2 :] else cut) + "…"


def numbered(code: str, numbers: Sequence[int]) -> list[str]:
    """Each line of the code after its number."""
    width = len(str(max(numbers, default=0)))
    return [f"{number:{width}}  {line}".rstrip() for number, line in zip(numbers, code.split("\n"), strict=False)]


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def json_text(data: object, indent: int | None = None) -> str:
    """Readable JSON, in which whatever a terminal would act on is escaped."""
    import json

    text = json.dumps(data, ensure_ascii=False, indent=indent)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def is_unicode(name: str) -> bool:
    """An index holds only valid Unicode, and a file's name need not be."""
    return name.isascii() or name == name.encode(errors="replace").decode()
