"""Credentials that code passes by position to a well-known function, as in `jwt.sign(claims, "…")`."""

import re
from collections.abc import Iterator

from lorebook.text.secrets.labels import ANY, RANDOM, UNLIKE_WORDS, looks_secret
from lorebook.text.secrets.values import Span

# The end of a function's name in lower case, which of its arguments are credentials, and what they must look like.
_CALLS = (
    (r"jwt\.(?:sign|verify|encode|decode)|createhmac", (1,), ANY),
    (r"hmac\.new|hmac(?:256|384|512)|fernet|cookieparser|\.setpassword|\.set_password", (0,), ANY),
    (r"(?<!plain)auth|credentials?|\.login|\.basic|\.authenticate|simple_bind(?:_s)?|wifi\.begin", (1,), ANY),
    (r"getconnection|_connect|mysqli|\bpdo|sequelize|\bftp(?:_tls)?|plainauth|hash_hmac", (2,), ANY),
    (r"bcrypt\.(?:hash|compare)(?:sync)?|hashpw|password_hash", (0,), UNLIKE_WORDS),
    (r"client|api|auth|oauth\w*|credentials?|stripe|twilio|algoliasearch|openai|\bbot", (0, 1, 2, 3), RANDOM),
)
_OPENING = r"\((?=[^\"');]{0,200}+(?:\)[^\"');]{0,80}+)?[\"'])"
# A string, or a bracket or a comma outside one.
_PIECE = r"(?P<quote>[\"'])(?P<value>(?:\\.|(?!(?P=quote)).){0,300}+)(?P=quote)|[()\[\]{},]"
_ACCOUNT_ID = r"AC[0-9a-f]{32}"


def passed(text: str, lowered: str) -> Iterator[Span]:
    # The names are matched once each, since a text calls the same few functions again and again.
    rules: dict[str, list[tuple[tuple[int, ...], int]]] = {}
    for opening in re.finditer(_OPENING, text):
        before = lowered[max(opening.start() - 30, 0) : opening.start()]
        name = before[len(before.rstrip("abcdefghijklmnopqrstuvwxyz0123456789_.")) :]
        if name not in rules:
            rules[name] = [(places, asks) for ending, places, asks in _CALLS if re.search(f"(?:{ending})$", name)]
        for places, asks in rules[name]:
            for place, string in _strings(text, opening.end()):
                value = string["value"]
                if place in places and looks_secret(value, asks) and not re.fullmatch(_ACCOUNT_ID, value):
                    yield Span(*string.span("value"), "API key" if asks == RANDOM else "password")


def _strings(text: str, start: int) -> Iterator[tuple[int, re.Match[str]]]:
    """The arguments that are nothing but a string, each with its position in the call."""
    place = depth = 0
    for piece in re.compile(_PIECE).finditer(text, start, start + 400):
        if piece["quote"]:
            if not depth and text[start : piece.start()].strip() in ("", "b"):
                yield place, piece
        elif piece[0] != ",":
            depth += 1 if piece[0] in "([{" else -1
            if depth < 0:
                return
        elif not depth:
            place, start = place + 1, piece.end()
