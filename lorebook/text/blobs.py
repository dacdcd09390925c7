"""Encoded data inside a text, such as a base64 image. Nobody searches for it, and it is slow to index."""

import re

from lorebook.text.regex import lazy_regex

_BASE64 = "A-Za-z0-9+/=_-"
_BLOB = lazy_regex(
    rf"(?<=;base64,)[{_BASE64}]{{40,}}+(?:\r?\n[ \t]*[{_BASE64}]{{40,}}+)*+"
    rf"|(?<=data:image/svg\+xml)[,;](?!base64)[^\"\n)]{{200,}}+"
    rf"|(?<![{_BASE64}])(?P<run>[{_BASE64}]{{200,}}+"
    # Wrapped, as in a certificate. The last line is shorter.
    rf"|(?:[{_BASE64}]{{60,}}+\r?\n[ \t]*+){{4,}}+(?:[{_BASE64}]++(?=\r?$))?)"
    r"|(?<= d=\")[Mm][-\d\s.,A-Za-z]{200,}+(?=\")"
    r"|(?:\\x[0-9a-fA-F]{2}){64,}+"
    r"|(?:0x[0-9a-fA-F]{2},\s{0,20}+){128,}+",
    re.MULTILINE,
)
# The pattern is slow, and finds nothing in a text that has neither one of the hints nor a long run.
_HINTS = (";base64,", "data:image/svg", ' d="', "\\x", "0x")
_LONG_RUN = b"x" * 60
_IN_RUN = bytes(ord("x" if re.match(f"[{_BASE64}]", chr(byte)) else " ") for byte in range(256))


def without_blobs(text: str) -> str:
    """The text without its blobs. Every line keeps its number."""
    may_have = any(hint in text for hint in _HINTS) or _LONG_RUN in text.encode(errors="replace").translate(_IN_RUN)
    return _BLOB.sub(_blank, text) if may_have else text


def _blank(match: re.Match[str]) -> str:
    if (run := match["run"]) and not _is_encoded(run[:2000]):
        return run
    return "\n" * match[0].count("\n")


def _is_encoded(run: str) -> bool:
    """Whether the run is no ruled line, and no list of long names or paths."""
    return sum(map(run.count, "-_/=")) < len(run) // 14 or run.count("/") > len(run) // 2
