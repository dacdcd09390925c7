"""Credentials masked in text that is about to be stored.

A credential is known by its own shape (`shapes`), by a name such as `DB_PASSWORD` (`labels`), by its place in a
URL, a header, a command or a table (`places`), or by the function that it is passed to (`calls`).
What none of them knows is judged by its looks and the words around it (`guesses`). `values` tells a credential
from a placeholder, code or prose.

Every pattern either has a bound on its length or consumes what it reads, so the time is linear in the text.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from lorebook.text.secrets.calls import passed
from lorebook.text.secrets.guesses import generated, is_technical, nearby
from lorebook.text.secrets.labels import labelled, names_credential
from lorebook.text.secrets.places import placed
from lorebook.text.secrets.shapes import long_runs, shaped
from lorebook.text.secrets.values import Span, is_random, is_unlike_words

_SHORTEST = 7
_SHORT = 200
_WORD = r"[^\s\"'`,;:=()<>]{8,}(?<!\.)"
# What a terminal, a web page, JSON or a properties file puts in place of a plain sign, or between signs.
_ESCAPES = {"&quot;": '"', "&#34;": '"', "&#39;": "'", "&#x27;": "'", r"\u0022": '"', r"\u003d": "=", r"\=": "="}
_ESCAPE = "|".join((r"\x1b\[[\d;]{0,30}+[mK]", *map(re.escape, _ESCAPES)))


def mask_secrets(value: Any, found: set[str]) -> Any:
    """A copy of text or JSON-like data with credentials masked. The kinds that were masked are added to `found`.

    Every line keeps its number, and masked text is not changed by masking it again.
    """
    if isinstance(value, dict):
        return {
            mask_secrets(key, found): _masked_under(_label(value, str(key), item), item, found)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [mask_secrets(item, found) for item in value]
    if not isinstance(value, str):
        return value
    return _masked(value, _find_in_short(value) if len(value) <= _SHORT else find_secrets(value), found)


@lru_cache(maxsize=256)
def _find_in_short(text: str) -> list[Span]:
    """Every write has the same names of fields, and masks its title and tags more than once."""
    return find_secrets(text)


def find_secrets(text: str) -> list[Span]:
    """Where the credentials are, in order. Those that overlap are joined."""
    if len(text) < _SHORTEST:
        return []
    if not re.search(_ESCAPE, text):
        return _find_in_plain(text)
    plain, starts, ends = _unescaped(text)
    return [Span(starts[start], ends[end - 1], kind) for start, end, kind in _find_in_plain(plain)]


def _unescaped(text: str) -> tuple[str, list[int], list[int]]:
    """The text as a person would see it, and where each of its characters starts and ends in the original."""
    parts: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    done = 0
    for escape in re.finditer(rf"{_ESCAPE}|\Z", text):
        sign = _ESCAPES.get(escape[0], "")
        parts += [text[done : escape.start()], sign]
        starts += [*range(done, escape.start()), *[escape.start()] * len(sign)]
        ends += [*range(done + 1, escape.start() + 1), *[escape.end()] * len(sign)]
        done = escape.end()
    return "".join(parts), starts, ends


def _find_in_plain(text: str) -> list[Span]:
    lowered = text.encode("ascii", "replace").decode().lower()  # `lower` alone could change the length.
    runs = long_runs(lowered)
    spans = [*shaped(text, lowered, runs), *placed(text, lowered), *passed(text, lowered), *labelled(text, lowered)]
    # A guess never widens what a rule has found, since the rule knows better where the value ends.
    known = {at for start, end, _ in spans for at in range(start, end)}
    guessed = [*generated(text, runs), *nearby(text, lowered)]
    spans += [span for span in guessed if span.start not in known and span.end - 1 not in known]
    joined: list[Span] = []
    for span in sorted([*spans, *_repeats(text, spans)], key=lambda span: span.start):
        if joined and span.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(span.end, joined[-1].end))
        else:
            joined.append(span)
    return joined


def _repeats(text: str, spans: list[Span]) -> Iterator[Span]:
    """A credential that is labelled once is a credential wherever else the text has it."""
    if known := {value: kind for start, end, kind in spans if is_random(value := text[start:end])}:
        yield from (Span(*word.span(), known[word[0]]) for word in re.finditer(_WORD, text) if word[0] in known)


def _masked(text: str, spans: list[Span], found: set[str]) -> str:
    parts, done = [], 0
    for start, end, kind in spans:
        parts += [text[done:start], f"[masked-{kind.lower().replace(' ', '-')}]"]
        parts += re.findall(r"\r\n?|\n", text[start:end])
        found.add(kind)
        done = end
    return "".join([*parts, text[done:]])


def _label(mapping: dict[Any, Any], key: str, value: Any) -> str:
    """What names a mapping's value: its key, the `name` beside a `value`, or the title of a one-word statement."""
    if key.lower() == "value":
        return next((str(name) for field, name in mapping.items() if str(field).lower() in ("name", "key")), key)
    is_one_word = key == "statement" and isinstance(value, str) and len(value.split()) == 1
    if is_one_word and is_unlike_words(value) and not (value.isalnum() and is_technical(value)):
        return "_".join(str(mapping.get("title", "")).split())
    return key


def _masked_under(key: str, value: Any, found: set[str]) -> Any:
    """A mapping's value, or each item of it, for which the key is a label."""
    lists_names = key.lower().endswith("secrets")
    if isinstance(value, list | tuple) and names_credential(key) and not lists_names:
        return [_masked_under(key, item, found) for item in value]
    if type(value) not in (str, int) or not names_credential(key):
        return mask_secrets(value, found)
    text = str(value)
    quote = "'" if '"' in text else '"'
    label = f"{key}: {quote}"
    spans = [
        Span(max(start - len(label), 0), end - len(label), kind)
        for start, end, kind in find_secrets(f"{label}{text}{quote}")
        if end > len(label)
    ]
    return _masked(text, spans, found) if spans else value
