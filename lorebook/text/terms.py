"""The words that the keyword index sees. Documents and queries both pass through `searchable`.

FTS5's own tokenizer is far quicker than one written in Python, so text is rewritten to suit it.
"""

import re
import string
import unicodedata
from functools import cache, lru_cache

import apsw

from lorebook.text.regex import lazy_regex

TOKENIZER = ("porter", "unicode61", "remove_diacritics", "2")

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being between both but by
    can could d did didn do does doesn doing don during each for from had has have having he her here hers him
    his how i if in into is isn it its just ll m me might more most my no nor not of on once only or other our
    ours out over re s same shall she should so some such t than that the their theirs them then there these
    they this those through to too under until up us ve very was we were what when where which while who whom
    whose why will with would you your yours""".split()  # noqa: SIM905
)

# Scripts written without spaces: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_UNSPACED_RUN = lazy_regex(f"[{UNSPACED}]+")
_OTHER_SCRIPT = lazy_regex("[^\\W\x00-\u036f\u1e00-\u1eff]")
# Letters that people also type another way, and marks that they leave out. FTS5 itself drops Latin accents.
_PLAIN_LETTERS = {
    **dict(zip("ıİøØłŁđĐħĦёЁ", "iIoOlLdDhHеЕ", strict=True)),
    **dict(zip("άέήίόύώϊϋΐΰςΆΈΉΊΌΎΏ", "αεηιουωιυιυσΑΕΗΙΟΥΩ", strict=True)),
    **{"ß": "ss", "ẞ": "SS", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE"},
    **dict.fromkeys("\u0622\u0623\u0625", "\u0627"),  # The forms of the Arabic alef.
}
_UNTYPED_MARKS = "\xad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u0652\u2060"
_VARIANT = lazy_regex(f"[{''.join(_PLAIN_LETTERS)}{_UNTYPED_MARKS}]")
_VERSION_MARK = lazy_regex(r"[vV](?=(\d+)\.\d)(?<!\w.)")
_CYRILLIC_WORD = lazy_regex("[\u0400-\u045f]{4,}")
_CYRILLIC_ENDINGS = "аеиіїєоуыэюяьймхв"
_SYMBOL_NAME = lazy_regex(r"(?:\+(?<=\b[A-Za-z]\+)\+|#(?<=\b[A-Za-z]#))(?![A-Za-z+#])")
_SYMBOLS = {"++": "plusplus ", "#": "sharp "}
_HUMP = lazy_regex(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Indexing spends its time here, and bytes are translated and searched many times faster than strings.
_PUNCTUATION = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))
_BREAKS = (string.punctuation + string.whitespace).encode()
_SHAPES = bytes(ord("A" if 65 <= byte <= 90 else " " if byte in _BREAKS else "a") for byte in range(256))
WORD = lazy_regex(r"[^\W_]+")

_CHUNK = lazy_regex(r"[A-Za-z0-9_][\w./:#+-]*", re.ASCII)
_CODE_LIKE = lazy_regex(
    r"\w_\w|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z]-?\d|\d\.\d+\.\d|\w\w\.[A-Za-z]\w|\w::\w|/.+[./]\w|^[A-Za-z](\+\+|#)$"
)


def searchable(text: str) -> str:
    """The text as FTS5 should read it: folded, with `C++` named and unspaced runs in pairs.

    The parts of camelCase names are appended, and so is `v3` for `v3.7.2`.
    """
    majors = [f"v{major}" for major in _VERSION_MARK.findall(text)]
    text = normalised(text)
    parts = [split_humps(word) for word in _humped_words(text) if _has_capital_inside(word)]
    return " ".join([text, *parts, *majors])


def normalised(text: str) -> str:
    """`searchable` without the appended parts, so that its words stay in the order of the text."""
    if not (text := folded(text)).isascii():
        text = _without_endings(_UNSPACED_RUN.sub(_pairs, text))
    if "++" in text or "#" in text:
        text = _SYMBOL_NAME.sub(lambda match: _SYMBOLS[match[0]], text)
    return text


def folded(text: str) -> str:
    """One spelling for what is typed in several ways: `Strasse` for `Straße`, and `3.7.2` for `v3.7.2`."""
    if not text.isascii():
        text = _VARIANT.sub(lambda match: _PLAIN_LETTERS.get(match[0], ""), unicodedata.normalize("NFKC", text))
    return _VERSION_MARK.sub("", text)


def _without_endings(text: str) -> str:
    """FTS5 stems only English. The cases of a Russian or Ukrainian word differ in a few last letters."""
    return _CYRILLIC_WORD.sub(lambda word: word[0][:3].lower() + word[0][3:].lower().rstrip(_CYRILLIC_ENDINGS), text)


def is_latin(word: str) -> bool:
    return word.isascii() or _OTHER_SCRIPT.search(word) is None


def _humped_words(text: str) -> list[str]:
    """Words shaped like `getUser` or `HTTPServer`."""
    data = text.encode(errors="replace")
    shape = data.translate(_SHAPES).replace(b"AAaa", b"aAaa") + b" "
    found, end = [], 0
    while (hump := shape.find(b"aA", end)) >= 0:
        start, end = shape.rfind(b" ", 0, hump) + 1, shape.find(b" ", hump)
        found.append(data[start:end])
    return b" ".join(found).decode().split()


def _has_capital_inside(word: str) -> bool:
    return not (word.islower() or word.istitle() or word.isupper() or word.isdigit())


@lru_cache(maxsize=4096)
def split_humps(word: str) -> str:
    """`get User By Id` for `getUserById`; nothing for a word that has no parts."""
    parts = _HUMP.sub(" ", word)
    return parts if parts != word else ""


def _pairs(match: re.Match[str]) -> str:
    # The last character also stands alone, so that every character starts a token.
    run = match[0]
    return f" {' '.join(run[at : at + 2] for at in range(len(run)))} "


def is_unspaced(word: str) -> bool:
    return not word.isascii() and _UNSPACED_RUN.match(word) is not None


def words(text: str) -> list[str]:
    """The lower-case words of a text, with the parts of its identifiers."""
    return WORD.findall(searchable(text).lower())


def spellings(text: str) -> set[str]:
    """The words of a text that a misspelt one could have meant."""
    distinct = set(text.encode(errors="replace").translate(_PUNCTUATION).split())
    return {word for word in b" ".join(distinct).decode().lower().split() if 3 < len(word) < 25 and word.isalpha()}


def identifiers(text: str) -> list[str]:
    """Names that mean one exact thing: `PAY-1042`, `get_user`, `src/cart.py`, `C#`."""
    chunks = (chunk.rstrip(".:/-") for chunk in _CHUNK.findall(text))
    return list(dict.fromkeys(c for c in chunks if len(c) < 200 and _CODE_LIKE.search(c)))


@cache
def _tokenizer() -> apsw.FTS5Tokenizer:
    return apsw.Connection(":memory:").fts5_tokenizer(TOKENIZER[0], list(TOKENIZER[1:]))


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    """The form under which the keyword index files a word."""
    word = word if word.isascii() else _without_endings(folded(word))
    tokens = _tokenizer()(word.encode(errors="replace"), apsw.FTS5_TOKENIZE_QUERY, None)
    return next((str(token[-1]) for token in tokens), word)


def stems(text: str) -> list[str]:
    """All that FTS5 files of a text that is `searchable`, in order."""
    data, plain = text.encode(errors="replace"), {"include_offsets": False, "include_colocated": False}
    return _tokenizer()(data, apsw.FTS5_TOKENIZE_DOCUMENT, None, **plain)  # type: ignore[return-value]


def content_stems(text: str) -> frozenset[str]:
    """The stems of its words, without the stop words."""
    return frozenset(stem(word) for word in words(text) if word not in STOP_WORDS)
