"""What a value looks like: a placeholder, code, ordinary words, or something that may be a credential."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple


class Span(NamedTuple):
    """Where a credential is in a text, and what kind it is."""

    start: int
    end: int
    kind: str


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


CREDENTIAL_WORDS = word_set(
    "password passwords passwd pass pwd pw passphrase secret secrets token tokens key keys apikey auth credential "
    "credentials creds"
)
# Words that follow a label in prose, in a type declaration or in a setting, and are not its value.
ORDINARY_WORDS = word_set(
    """
    a about above after again all also always an and any are as at be because been before below being both but by can
    cannot could did do does each either else ever for from has have here how i if in instead into is it its just like
    may me more must my need needed needs neither never no nor not now of off ok on once only or other our out per
    please requires same see shall should since so some still such than that the their them then there these they this
    those to too under unless until up use used uses using via was we were what when where whether which while who why
    will with within without would yes yet you your
    absent accepted ask auto available bad blank broken changed correct current custom default denied deprecated
    disable disabled empty enable enabled encrypted enter error expired external failed forgot generate generated
    given hashed hidden ignore ignored include incorrect inherit internal invalid keep local mandatory manual masked
    missing new old omit omitted optional plain plaintext present prompt protected provided random read removed require
    required reset revoked rotated safe secure sensitive set shown skip stored strong supported todo tbd unchanged
    unknown unset unused updated valid weak write wrong
    arg args argument arguments attribute auth authentication basic bearer check command config data env environment
    field file flag form hash header id input item login method name oauth option options param parameter params path
    policy property request response result setting settings stdin support text type url user username val value values
    var variable
    array async await bool boolean buffer byte bytes callable char chars const dict double false final float fn func
    function instance int integer lambda let list long map mut nil none null nullptr number object ref return self
    static str string symbol true tuple typeof undefined varchar void yield
    argon2 argon2id base64 bcrypt md5 oauth2 pbkdf2 scrypt sha1 sha256 sha512 utf8
    """
)
# What prose says of a password, as in "the password is short" and "user guide, password manager".
_DESCRIPTIONS = word_set(
    """
    admin alone already anymore anyway back box built cache change clear clearer common complex cleartext dialog done
    down easy entry everywhere expiry fine first found gone good hard harder history kept known later leak left length
    logic longer lost manager match mismatch next obvious often page problem public private really recovery right rules
    screen sent short shorter simple somewhere store strength stronger there thing today twice unique unsafe insecure
    update weaker written yesterday necessary temporary correctly stale unclear sufficient present different issue
    complete retrieval removal renewal reuse rotation vault hint generator checker lookup storage support safer
    secret mine ours yours theirs fixed ready identical incomplete unreadable illegal crucial essential critical
    important relevant redundant obsolete random numeric useless blank small large clean ascii unicode
    forgotten global constant arbitrary chosen taken broken unusable works fails
    candidate attempt guess answer line raw entered content first second last other tmp temp buf
    """
)
_COMMON_WORDS = ORDINARY_WORDS | CREDENTIAL_WORDS | _DESCRIPTIONS
_PLACEHOLDER = (
    r"(?s)\[masked.*|.*(?:\$\{|\{\{|#\{|<%|%\(\w+\)s|\.\.\.|…|\*\*\*|[xX]{5}|•).*|\$\(.*|\{%.*|\W*|[xX_*-]+"
    r"|\$(?:[A-Z_][A-Z0-9_]*|[a-z_][a-z_]*\d?|[a-z]+[A-Z][A-Za-z]+|(?:[A-Z][a-z]+)+|\d|env:\w+)(?:(?:->|[.:/\[]).*)?"
    r"|<[^<>]*>?|\[[\w .|-]*\]|\{[\w .:!\[\]'\"()-]*\}|\(\(.*|\([A-Za-z ]*\)?|%\w+%"
    r"|(?:%[-+#\d.]*[a-z]\W?)+|__\w+__|@[\w.]+@"
    r"|.*\{[a-z_][\w.\[\]]*\}.*|[:@][a-z_]+|!(?:Ref|Sub|GetAtt|vault|secret|env)\b.*|ENC[(\[].*|\\\(.*"
    r"|(?:op|vault|ref\+\w+|arn|env|file|classpath|secretref):.*|(?:~|\.\.?|/(?:etc|run|var|home|path|tmp|opt|usr))/.*"
    r"|#\[.*|x-oauth-basic|\[.*(?:\||\]\()https?:.*"
)
_PLACEHOLDER_WORDS = (
    r"(?:.*[\W_])?(?:your|here|placeholder|redacted|dummy|fake|example|sample|filtered|goes)(?:[\W_].*)?"
    r"|your[a-z]+|(?:change|replace|fill|insert)[ _-]?(?:me|this|with|it|in)(?:[ _-].*)?|n/a|pass|pwd"
    r"|(?:(?:my|the|some|new|old|user|db)[ _-])?(?:(?:api|access|auth|secret)[ _-]?)?(?:password|passwd|token|key)"
    r"|my[_-](?:client[_-])?secret"
)
_PLACE = (
    r"(?:[a-z][a-z+]{1,20}://|[A-Z]:\\|/[A-Z]?[a-z.]+/).*|/[a-z]+\d?"
    r"|[\w./-]+\.(?:pem|key|txt|json|ya?ml|env|p12|jks|crt|md|py|js)"
)


def words_of(name: str) -> list[str]:
    """`dbPassword2` and `DB_PASSWORD_2` both give db, password, 2."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def occurrences(text: str, parts: Iterable[str]) -> list[int]:
    """Where any of the parts starts, in order. This is several times quicker than one pattern of alternatives."""
    found = []
    for part in parts:
        at = -1
        while (at := text.find(part, at + 1)) >= 0:
            found.append(at)
    return sorted(found)


def is_placeholder(value: str) -> bool:
    """Whether it stands in for a credential, as `${PASSWORD}`, `<token>` and `YOUR_KEY_HERE` do."""
    value = value[:200]
    if is_scrambled(value) and not value.startswith("[masked"):
        return False
    if re.fullmatch(_PLACEHOLDER_WORDS, value, re.IGNORECASE):
        return not any(is_random(part) for part in re.split("[_-]", value))
    return bool(re.fullmatch(_PLACEHOLDER, value))


def is_literal(value: str) -> bool:
    """Whether it can be a credential at all: no placeholder, path, URL, ordinary word or name of a credential."""
    if (
        len(value) < 3
        or value.lower().rstrip("?") in ORDINARY_WORDS
        or is_placeholder(value)
        or re.fullmatch(_PLACE, value)
    ):
        return False
    words = words_of(value)
    if " " in value:
        return is_phrase(value)
    if re.fullmatch(r"[A-Z]+(?:_[A-Z0-9]+)+", value):
        return is_random(value)
    # A constant often holds the name of a field, a header or a setting. `super-secret-key` is no such name.
    named = re.fullmatch(r"[A-Za-z_./:-]+", value) and len(words) > 1 and not CREDENTIAL_WORDS.isdisjoint(words)
    return not named or not {"super", "very", "top", "my", "dev", "prod", "long", "this"}.isdisjoint(words)


def is_phrase(value: str) -> bool:
    """Whether several words can be a passphrase. A sentence or a caption has ordinary words, or names a credential."""
    words = [word.strip(".,:?").lower() for word in value.split()]
    if not value.isascii() or re.fullmatch(r"[A-Z][a-z]+(?: [A-Za-z]+){1,2}[.:]?", value) or value[0] == " ":
        return False
    ordinary = sum(word in ORDINARY_WORDS for word in words)
    return CREDENTIAL_WORDS.isdisjoint(words) and ordinary * 3 <= len(words) - 1


def is_odd_word(value: str) -> bool:
    """Whether a plain word is none that prose or code would put after "password", as "sunflower" is none."""
    return (
        bool(re.fullmatch(r"[A-Za-z][a-z]{4,}|(?:[A-Z][a-z]{2,}){2,}|(?:[a-z]{3,}-){2,}[a-z]+|\d{4,}", value))
        and not re.search(r"(?:ed|ing|ly|[ai]ble|ive|ous|less|ful|[st]ions?|ments?|ity|ies|ic|[ae]nce|ors?)$", value)
        and all({word, word.removesuffix("s")}.isdisjoint(_COMMON_WORDS) for word in words_of(value))
    )


def is_code(value: str) -> bool:
    """Whether an unquoted value starts an expression, such as `form["password"]`, `self.secret` or `getToken(`."""
    head = re.match(r"[*&!(\[{@$:-]*([A-Za-z_]\w*(?:(?:[?!]?\.|::|->)[A-Za-z_]\w*)*)(?:$|[?!]?([(\[<{])|[?!.]$)", value)
    if not head or (is_random(head[1]) and not re.search(r"(?:8|16|32|64|256)[a-z_]", head[1])):
        return False
    if head[2]:
        return not re.search(r"[#^~@]|\d[!$%&]", value[head.end() :].partition('"')[0].partition("'")[0])
    return bool(re.search(r"^[*&(\[{:]|^!\D+$|[A-Za-z_)?!]\d?(?:\.|::|->)[A-Za-z_]+\d?\b", value))


def is_random(value: str) -> bool:
    """Whether it looks generated: letters, capitals and digits take turns more often than in any name."""
    if len(value) < 8 or " " in value or not value.isascii() or re.search("(?:Private|Public)Key", value):
        return False
    value = value[:200]
    if re.fullmatch(r"[0-9a-fA-F-]{16,}", value):
        return len(set(value)) > 3
    kinds = [(c.isdigit(), c.isupper()) for c in value if c.isalnum()]
    turns = sum(a != b and (a[0] or b[0] or b[1]) for a, b in pairwise(kinds))
    return turns >= 3 and turns * (5 if re.search(r"\d", value) else 3.5) >= len(kinds)


def is_generated(value: str) -> bool:
    """Whether it is random beyond doubt: both cases and digits take turns, and little of it can be pronounced."""
    if not re.match(r"(?=.*\d|.*=$)(?=(?:.*?[A-Z]){3})(?=.*[g-z])", value[:80]) or not value.isascii():
        return False
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", value)
    words = [
        p for p in pieces if len(p) > 3 and re.fullmatch(r"(?i)\d+|(?:[^aeiouyqj]{0,3}[aeiouy]{1,2})+[^qj]{0,3}", p)
    ]
    size = sum(map(len, pieces))
    # Chance seldom repeats itself, but a compiler's mangled name does.
    pairs = list(pairwise(value[:60]))
    if len(set(pairs)) < 0.9 * len(pairs):
        return False
    is_mixed = sum(map(str.islower, value)) * 6 > size and len(re.findall(r"[_./-]", value)) * 6 < size
    return size >= 20 and is_mixed and size < 3 * len(pieces) and sum(map(len, words)) < 0.42 * size


def is_scrambled(value: str) -> bool:
    """Whether it is a password manager's mix of letters and symbols, whose brackets and dots then mean nothing."""
    if not re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])[!-~]{10,64}", value):
        return False
    if not re.search(r"[!#$%&*+;=?@^~|\\].|.[!#%&@^~]$", value) and len(set(re.findall(r"[^\w.-]", value))) < 3:
        return False
    words = r"[a-z]{6}|[A-Z]{6}|[A-Z][a-z]{4}[A-Z.(]|\*{3}|\.{3}"
    syntax = (
        r"\$\{\w+[:}]|^\{[\w!:.]+\}$|^\$\d;|[;&]\w{3,}=|=[\w-]{12}|,[a-z]{3,}=|\\[dsw][{+*]|\[\w-\w"
        r"|[(\[][\"']\w.*[\"'][)\]]|\w\(\)\W*$|\w\(\w*\)\??\.|^[A-Z][a-z]{2,}<.*>$"
    )
    runs = re.findall(r"[a-z]+|[A-Z]+|\d+|[\W_]", value)
    return len(runs) * 2 > len(value) and not re.search(f"{words}|{syntax}", value)


def is_unlike_words(value: str) -> bool:
    """Whether it stands out in a sentence, as `Hunter2!` does and `SHA-256`, `v1.2` and `well-known` do not."""
    if is_scrambled(value):
        return True
    if is_random(value):
        return not re.search(r"\w\([\w, ]*\)|\w\.java\b|^0x[0-9a-f]{,16}$|^--|\\[dsw]\{", value)
    if len(value) < 6 or not value.isascii() or " " in value or is_code(value):
        return False
    if re.fullmatch(
        r"[A-Z]+-?[\d-]+|[\w-]*\d\.\d.*|\d+-?(?:[a-z-]+|[A-Z]+)|#[\da-fA-F]{6}|\d\*.*"
        r"|.*(?:Private|Public)Key.*|[\w.+-]+@[\w-]+\.[a-z.]+|-.*|(?:value|token|key)\d|.*[()\[\]<>{}=/,:].*",
        value,
    ):
        return False
    return bool(re.search(r"[A-Za-z]", value) and re.search(r"\d|\w[!@#$%^&*]+\w", value))
