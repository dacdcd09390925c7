"""Stored text inside a context. None of it starts a line, so none of it can pass for a heading."""

import re

from lorebook.text.display import one_line, printable

_BLOCK_MARK = re.compile(r"[#><]|[-+*]\s|\d+[.)]\s|```|~~~")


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
