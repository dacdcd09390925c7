"""Sentences that say the same thing but for a number, a name or a negation.

This needs no model, so every process finds the same conflicts. It would rather miss one than cry wolf.
"""

import re
from itertools import combinations
from typing import NamedTuple
from zlib import crc32

from lorebook.model.record import Record
from lorebook.text.terms import STOP_WORDS, UNSPACED, stem


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NEGATIONS = _words("not no never cannot without avoid nothing none neither nobody disable disables disabled")
_OPPOSITES = {
    **dict.fromkeys(_words("forbid forbids forbidden disallowed prohibited banned"), "allow"),
    **{"optional": "required", "unsafe": "safe", "unsupported": "supported", "false": "true"},
}
# Words that join a subject to its value, and that two writers would choose differently.
_FILLERS = _words(
    """always must need needs use uses used using keep keeps kept store stores stored live lives set sets run runs
    go goes get gets make makes now currently longer every prefer choose chose via per please ever still
    enable enables enabled"""
)
_SKIPPED = STOP_WORDS | _FILLERS
_LABELS = _words("task step item issue ticket pr phase bug case line row migration sprint incident")
_LISTING = _words("supports support accepts includes added add")
_HOSTING = _words("hosted deployed built based")
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS = {word: value for value, word in enumerate(_COUNTS.split()) if word != "one"} | {
    **{"fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
}
_UNITS = {
    name: (measure, size)
    for measure, size, names in (
        ("time", 0.001, "ms millisecond milliseconds"),
        ("time", 1, "s sec secs second seconds"),
        ("time", 60, "min mins minute minutes"),
        ("time", 3600, "h hr hrs hour hours"),
        ("time", 86400, "d day days"),
        ("time", 604800, "week weeks"),
        ("size", 1, "byte bytes"),
        ("size", 2**10, "kb kib"),
        ("size", 2**20, "mb mib"),
        ("size", 2**30, "gb gib"),
        ("share", 1, "% percent"),
        ("count", 1, "x times"),
    )
    for name in names.split()
}
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n\s*\n|\n(?=\s*[-*] )|[。；]")
_REASON = re.compile(r"\s(?:because|so that|otherwise)\s|,\s(?:so|since|as|which)\s", re.IGNORECASE)
_REJECTED = re.compile(r"(?:,\s*(?:and\s)?not|\sinstead of|\srather than)\s+(?:an?\s|the\s)?\S+", re.IGNORECASE)
_CONTRACTION = re.compile(r"(?:\b(?:ca|wo|sha))?n['’]t\b", re.IGNORECASE)
_UNSPACED = re.compile(f"[{UNSPACED}]")
_TOKEN = re.compile(r"`[^`]+`|\d[\d,]*\d(?![\w:/,-]|\.\w)|\w(?:[\w./:#+-]*[\w#+])?|%|#\d+")
_PLURAL = re.compile(r"(?!postgres|redis|jenkins|kubernetes).*s")
_NUMBER = re.compile(r"v?(\d[\d,]{0,20}(?:[.:]\d{1,9}){0,3})-?([a-z]*)")
_OCCASION = re.compile(r"\d{4}-\d\d-\d\d.*|#\d+|[A-Z]{2,}-\d{2,}|(?=.*\d)(?=.*[a-f])[0-9a-f]{7,40}")
_STANDARD = re.compile(r"(UTF|SHA|AES|ISO|RSA)-\d+")
_NAME = re.compile(r".+[A-Z]|.*[\d_./#+`]")
_ROLE = re.compile(r"\S+ (is (the|our|used)|stores|holds|handles|owns|serves)\b")
_CHOOSING = _words("use uses using prefer chose choose")
_SENTENCES = 4
_LONGEST = 600
_OVERLAP = 0.6


class Claim(NamedTuple):
    frame: list[str]
    """The stems of its ordinary words, in order."""
    names: dict[str, str]
    """Names that could be swapped for a rival. As in `numbers`, each has the text that it was read from."""
    numbers: dict[str, str]
    about: list[str]
    """What pins it to one thing or occasion: a function that is its subject, a date, a ticket."""
    negated: bool
    scope: str
    board: str

    def buckets(self) -> list[str]:
        """Claims that may disagree nearly always share one of these, and few others do."""
        stems = sorted(set(self.frame), key=lambda word: crc32(word.encode()))
        whole = " ".join([*stems, *self.about])
        pairs = (f"{a}+{b}" for a, b in combinations(stems[:4], 2))
        return list(dict.fromkeys([whole, " ".join([whole, *sorted(self.names)]), *pairs]))


def claims_of(record: Record, *, with_title: bool) -> list[Claim]:
    sentences = _SENTENCE_END.split(record.statement[: _SENTENCES * _LONGEST] or record.title)[:_SENTENCES]
    claims = [read_claim(sentence, record.scope, record.board) for sentence in sentences]
    # A later sentence leans on the first for its subject, unless it says enough by itself.
    claims[1:] = [claim for claim in claims[1:] if len(claim.frame) >= 4]
    if with_title and not record.title.istitle():
        claims.append(read_claim(record.title, record.scope, record.board))
    return [claim for at, claim in enumerate(claims) if (claim.frame or claim.names) and claim not in claims[:at]]


def read_claim(sentence: str, scope: str = "", board: str = "") -> Claim:
    text = _CONTRACTION.sub(" not", _REJECTED.sub(" ", _REASON.split(sentence[:_LONGEST], 1)[0])).strip()
    tokens = _TOKEN.findall(_UNSPACED.sub(r" \g<0> ", text))
    words = ["", "", *(token.lower().strip("`") for token in tokens), ""]
    claim, negations, unit_at = Claim([], {}, {}, [], False, scope, board), 0, -1
    for at, token in enumerate(tokens):
        verb, before, word, after = words[at : at + 4]
        if at == unit_at:
            continue
        if word in _NEGATIONS or word in _OPPOSITES:
            negations += 1
            claim.frame.extend([stem(_OPPOSITES[word])] if word in _OPPOSITES else [])
        elif _OCCASION.fullmatch(token) and not _STANDARD.fullmatch(token):
            claim.about.append(word)
        elif number := _number(word, after):
            value, has_unit, takes_next = number
            unit_at = at + 1 if takes_next else -1
            if not has_unit and (before in _LABELS or (at == 1 and before not in _SKIPPED and after)):
                claim.about.append(word)  # "Worker 2 sends the mail" is about another worker.
            else:
                claim.numbers[value] = f"{token} {after}" if takes_next else token
        elif word in _SKIPPED:
            continue
        elif at == 0 and token[0].isupper() and _ROLE.match(text) and not _PLURAL.fullmatch(word):
            claim.names[word] = token
        elif _NAME.match(token) or (at and token[0].isupper()) or _is_chosen(verb, before, word, after):
            is_subject = not (claim.frame or claim.names or _CHOOSING.intersection(words[: at + 2]))
            if is_subject or _is_setting(verb, before, word):
                claim.frame.append(word)
                claim.about.extend([word] if _NAME.match(token) else [])
            else:
                claim.names[word] = token
        else:
            claim.frame.extend(stem(part) for part in word.split("-") if part and part not in STOP_WORDS)
    return claim._replace(negated=bool(negations % 2))


def _is_chosen(verb: str, before: str, word: str, after: str) -> bool:
    """Whether a word in lower case stands where a tool's name would: "use pnpm for", "hashed with bcrypt"."""
    means = before == "with" and verb.endswith("ed") and not _PLURAL.fullmatch(word)
    return (before in _CHOOSING or means) and after in ("", "for", "to", "in", "as")


def _is_setting(verb: str, before: str, word: str) -> bool:
    """Whether a name is one of many for which a claim may hold: "slow on Linux", "supports XML"."""
    place = before == "on" or (before == "in" and bool(re.search("[./]", word)))
    return before == "for" or before in _LISTING or (place and verb not in _FILLERS and verb not in _HOSTING)


def _number(word: str, following: str) -> tuple[str, bool, bool] | None:
    """A value in which 2 min equals 120 s; whether it has a unit; and whether that unit is the following word."""
    if (match := _NUMBER.fullmatch(str(_NUMBER_WORDS.get(word, word)))) is None:
        return None
    digits, suffix = match[1].replace(",", ""), match[2]
    if (unit := _UNITS.get(suffix or following)) and re.fullmatch(r"\d+(\.\d+)?", digits):
        return f"{unit[0].replace('count', '')} {float(digits) * unit[1]:.12g}", True, not suffix
    return f"{suffix} {digits}", False, False


def disagreement(one: Claim, other: Claim) -> tuple[str, str] | None:
    """The rule and the reason, if the two claims are about one thing and differ in exactly one way."""
    if not _same_subject(one, other):
        return None
    numbers, names = _swapped(one.numbers, other.numbers), _swapped(one.names, other.names)
    shared = len(set(one.frame) & set(other.frame)) + len(one.names.keys() & other.names.keys())
    if one.negated != other.negated:
        # A word more on one side is usually an exception to the rule: "do not retry declined payments".
        alike = set(one.frame) == set(other.frame) or shared >= 5
        alike = alike and one.names.keys() == other.names.keys() and one.numbers.keys() == other.numbers.keys()
        return ("negation", "one denies what the other says") if alike and shared >= 2 else None
    if numbers and not names:
        measures = [{value.split(" ")[0] for value in claim.numbers} for claim in (one, other)]
        telling = shared >= 2 or (shared and (one.about or any(measures[0])))
        return ("number", f"they differ in a number: {numbers}") if telling and measures[0] & measures[1] else None
    if names and not numbers and not one.negated and shared and len(one.names) == len(other.names):
        return "name", f"they differ in a name: {names}"
    return None


def _same_subject(one: Claim, other: Claim) -> bool:
    ours, theirs = set(one.frame), set(other.frame)
    if len(ours & theirs) < _OVERLAP * len(ours | theirs) or one.about != other.about:
        return False
    if any(a and b and a != b for a, b in ((one.scope, other.scope), (one.board, other.board))):
        return False
    if ours <= theirs or theirs <= ours:
        return True
    # Each has a word of its own. In a short sentence, or near the start, that makes it about something else.
    return len(ours & theirs) >= 6 and set(one.frame[:4]) <= theirs and set(other.frame[:4]) <= ours


def _swapped(one: dict[str, str], other: dict[str, str]) -> str:
    """`30 s or 300 s`, if each side has a value that the other lacks. A short form of a name is that name."""
    ours, theirs = sorted(one.keys() - other.keys()), sorted(other.keys() - one.keys())
    if not (ours and theirs):
        return ""
    short, long = sorted((ours[0], theirs[0]), key=len)
    both = " or ".join(sorted((one[ours[0]], other[theirs[0]])))
    return "" if short.isalpha() and long.startswith(short) else both
