"""Credentials in forms that no rule lists: a random token anywhere, and a password near a word about logging in."""

import re
from base64 import urlsafe_b64decode
from collections.abc import Iterator

from lorebook.text.secrets.values import Span, is_generated, is_literal, is_random, is_scrambled, occurrences, word_set

_HINTS = word_set(
    "pass pw cred auth login logon logg log-in sign unlock secret token key crypt admin root user account connect wifi "
    "wi-fi ssid vpn zip ssh protect kennwort wachtwoord contrase senha has?o heslo senord salasana adgangskode clave "
    "anmeld zugang"
) | {"log in", " -u", " -k ", " / "}
# The whole words, of which the hints are the parts that are quick to find. A question mark is a letter outside ASCII.
_CUE = (
    r"(?<![a-z])(?:(?P<password>(?:ht|smb)?pass(?:word|wd|wort|phrase|code|ord)|pwd?|kennwort"
    r"|wachtwoord|contrase.a|senha"
    r"|mot de passe|has\?o|heslo|l.senord|salasana|adgangskode|clave|creds|zugangsdaten|(?:the|my"
    r"|and|/) pass|^pass(?= +$))"
    r"|(?:log(?:ged|ging|s)?|sign(?:ed|ing|s)?)[ -]?(?:in|on|into)|auth(?:enticated?)?|unlock(?:s|ed)?|credentials?"
    r"|(?:de|en)crypt(?:ed)?|cryptsetup|protected with|ssh in|wi-?fi|ssid|vpn|anmeld\w+|zip(?= )"
    r"|(?P<key>secret|(?:api|auth)?(?:token|key))"
    r"|(?P<account>admin|root|user(?:name)?|account|connect(?:ed)?))(?![a-z])"
)
# What stands just before a value that is public: the name of an id, a hash, a place or a person.
_PUBLIC = (
    r"(?:(?<![A-Za-z])(?i:[gus]?u?ids?|sha\d*|md5|h1|hash\w*|\w*sum|digest|integrity|etag|commit|rev(?:ision)?|nonce"
    r"|\w+print|pub(?:lic)?(?:[ _-]?key)?|site_?key|cursor|trace|request|version|branch|file|dir|path|table|class|test"
    r"|host|server|node|cluster|bucket|database|row|region|name|alias|ssh-\w+|nistp\d+|base64,|ssid|cert\w*)"
    r"|[a-z](?:Ids?|ID|Hash|Name|PublicKey|Digest))(?: is)?[\\\"'`\]]*\s?[:=(-]?\s?[\\\"'`\[]*$"
)
_PUBLIC_TOKEN = (
    r"sha\d+-|_+Z|AAAA|MII|[/.]|--|\d+\.\d+\.|"
    r"(?:pk|cus|req|ch|pi|pm|in|sub|evt|acct|price|prod|msg|toolu|call|run|file|org|user)[_-]"
    r"|chatcmpl|Qm\w{44}$|.*\.[a-z]{1,5}$|.*[a-z]{3}[/.][a-z]{3,}[/.]|.*(?i:abcdefg)"
)
# A word shortly before a random token that says what else it is.
_OTHER_THINGS = r"(?i)etag|boundary|websocket|(?:nano|ul|cu|uu)id|integrity|checksum|shard|pgp sig"
_TECHNICAL = (
    r"(?i)(?:sha|md|aes|rsa|des|utf|base|int|float|win|x|arm|amd|ipv|tls|ssl|http|oauth|krb|pkcs|jdk|java|python|ed"
    r"|[ehr]s|rfc|iso|cve|ec|pbkdf|argon|socks|ldap|saml|ntlm|wpa|nistp)v?[_-]?(?:\d|16|32|64|\d{3}|25519)(?!\d)"
)
_NUMBERED = (
    r"(?i:user|host|node|server|test|key|token|value|param|arg|branch|file|table|client|group|option"
    r"|step|linux)[_-]?\d+"
)
_WORD = (
    r"(?P<quote>[\"'`])(?P<quoted>[^\s\"'`]{6,100}+)(?P=quote)"
    r"|(?<!\S)(?![a-z]++\s)(?P<flag>-[pPw](?=[A-Za-z]))?(?P<bare>[^\s\"'`]{6,100}+)(?!\S)"
)
# What leads up to a password: a word such as "is" or "with" in several languages, a sign, or a short flag.
_LEADS = (
    r"(?i:\b(?:is|was|be|now|still|it's|with|using|use|try|type|enter|echo|and|ist|lautet|mit|est"
    r"|avec|es|con|com|met|jest|er"
    r"|(?:set|changed?|reset|rotated|updated)(?: \S+){0,4} to)|\s(?:[/:=→—–éè-]|är|-[pwakx])|[:>])\s+$"
)
_USER_FLAG = r"\s(?:-[uU] ?|--user(?:name)?[ =]|/u(?:ser)?:)\w"
_AFTER_USER = (
    r"(?i)(?:\b(?:admin|root)|\w@\S+) / $"
    r"|\b(?:admin|root)[\"'], ?$|(?:login|user|secret)[ :][\w.@\\-]+ $"
)
_NO_LOGIN = r"\b(?:mkdir|cp|git|grep|pytest|cargo|compose|gpg)\b"
_KEY = (
    r"(?:[a-z]{2,8}[_-])?(?=.*\d)(?:[\da-f]{24,}|(?=.*[g-zG-Z])[A-Za-z\d]{16,})|[\da-f]{8}(?:-[\da-f]{4}){4}[\da-f]{8}"
)
_REST = r"[^\n]{0,240}+(?:\n\s{0,9}+[^\s:=(]{8,100}+(?=\r?\n|$))?"
_REACH = 120


def generated(text: str, runs: list[tuple[int, int]]) -> Iterator[Span]:
    """The random tokens among long runs of characters, but for ids, hashes, parts of addresses and encoded files."""
    for left, right in runs:
        for token in re.compile(r"(?:[\w+/~-]++|\.(?=\w))++={0,2}").finditer(text, left, right):
            if not 20 <= len(token[0]) <= 300 or not is_generated(token[0]) or re.match(_PUBLIC_TOKEN, token[0]):
                continue
            before, after = text[max(token.start() - 300, 0) : token.start()], text[token.end() : token.end() + 80]
            in_address = re.search(r"(?:://|www\.|\w\?\w)[^\s\"']*$|[\\%$#&;]$", before) or after.startswith(
                ("@", "(", "$")
            )
            in_block = re.search(r"[\w+/]{40}\W{1,20}$|-----\s+$", before[-70:]) or re.match(r"\s+[\w+/]{40}", after)
            is_named = re.search(_PUBLIC, before[-40:]) or re.search(_OTHER_THINGS, before[-60:])
            if not (in_address or in_block or is_named or _is_encoded_prose(token[0])):
                yield Span(*token.span(), "token")


def _is_encoded_prose(token: str) -> bool:
    start = re.sub(r"[^\w+/-]", "", token)[:20]
    return bool(re.fullmatch(rb"[A-Za-z]+|\w+ [\w ,.]*", urlsafe_b64decode(start.ljust(20, "A"))))


def nearby(text: str, lowered: str) -> Iterator[Span]:
    """Words that look like a password, on a line that speaks of one or that logs in, or alone on the next line."""
    done = 0
    for at in occurrences(lowered, _HINTS):
        if at < done:
            continue
        earliest = max(at - _REACH, 0)
        start = text.rfind("\n", earliest, at) + 1 or earliest
        rest = re.compile(_REST).match(text, at)
        end = rest.end() if rest else at
        done, line = min(end, at + _REACH), text[start:end]
        if not re.search(r"[\d!@#$%&*]|assword ", line):
            continue
        for word in re.compile(_WORD).finditer(text, start, end + 1):
            value = word["quoted"] or word["bare"].rstrip(".,;?)")
            flag = f"{word['flag']} " if word["flag"] else ""
            left = word.start("quoted" if word["quote"] else "bare")
            if word.end() <= end and (
                kind := _kind(value, text[start : word.start()] + flag, text[word.end() : end], word[0])
            ):
                yield Span(left, left + len(value), kind)


def _kind(value: str, before: str, after: str, written: str) -> str | None:
    """What kind of credential a word is, if any. It is `written` with its quotes or the punctuation after it."""
    is_key = re.fullmatch(_KEY, value) and is_random(value) and not re.search(r"(?:[A-Z][a-z]{4}.*){2}|^fk", value)
    is_camel = "assword " in before and re.fullmatch(r"[a-z]{3,}(?:[A-Z][a-z]{2,})+", value)
    if not (is_key or is_camel or _looks_like_password(value)):
        return None
    is_variable = written.endswith(",") and '"' in before
    if (
        is_variable
        or re.search(_PUBLIC, before[-40:])
        or not is_literal(value)
        or (is_key and _is_encoded_prose(value))
    ):
        return None
    plain = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{before} {after[:40]}").encode("ascii", "replace").decode().lower()
    cues = {cue.lastgroup or "access" for cue in re.finditer(_CUE, plain)}
    if is_camel:
        said = re.search(r"(?i)\bpassword (?:\w+ ){0,4}(?:is|(?:changed|reset) to) $", before)
        return "password" if said and not re.search("(?i)pass|null|empty|valid|set|get", value) else None
    has_user = re.search(_USER_FLAG, before + after)
    if (
        re.search(r"\s-[pPwWaAkKX] $", before)
        and (cues or has_user or (is_key and re.search("[g-z]", value)))
        and not re.search(_NO_LOGIN, before)
    ):
        return "password"
    quoted = written[0] in "\"'`"
    leads, ends = re.search(_LEADS, before[-80:]), not after.strip() or written[-1] in ".,"
    if is_key:
        stands_out = leads or ends or quoted or re.match(" (?:as|is) ", after)
        other = re.search(
            r"\b(?:commit|sha|hash|ids?\b|pub|gpg|pgp|sign(?:ed|ing)? [^i]|row|region|cache|fix|merge|revis)", plain
        )
        is_near = "-" not in value or re.search(_CUE, f"{before[-50:]} {after[:20]}".lower())
        return "token" if cues - {"account"} and is_near and stands_out and not other else None
    # In code, a password is the last argument of a call. It is never a key of a mapping, a user or a host.
    is_last_argument = quoted and before.rstrip().endswith((",", "(")) and after.startswith(")")
    if re.search(r"(?i)\b(?:user\w*|for|on|as|in|-[uh])\W+$", before) or (quoted and after.startswith(":")):
        return None
    is_typical = re.search(r"[A-Za-z\d][!@#$%&*]|[a-z]{3}[_.-]?\d\d|[a-z][01345][a-z]{2}", value)
    if "password" in cues:
        is_set_off = leads or ends or is_last_argument or is_typical
        return "password" if is_set_off else None
    if "access" in cues and (leads or (is_last_argument and "," in before)):
        return "password"
    follows_user = re.search(_AFTER_USER, before[-80:])
    is_offered = cues and re.search(r"(?i)\b(?:with|using|use|try) $", before) and "account" in cues
    is_strong = (
        cues and re.search(r"[A-Za-z\d][!@#$%&*]", value) and re.search(r"\d", value) and (leads or ends or quoted)
    )
    return (
        "password"
        if is_strong or (is_typical and (is_offered or (follows_user and (ends or quoted or leads))))
        else None
    )


def _looks_like_password(value: str) -> bool:
    """Whether it is letters with digits or symbols, and no version, path, address, ticket or name from code."""
    if (
        len(value) > 9
        and re.search(r"\d", value)
        and not re.search(r"[(\[{/=,\\]|@[\da-f]{6}", value)
        and is_scrambled(value)
    ):
        return True
    if is_technical(value):
        return False
    value = re.sub(r"^([A-Za-z]{3,})[_.](?=[A-Za-z]{0,12}\d{2,4}!?$)", r"\1", value)
    if not re.fullmatch(r"(?=.*[a-z])(?=.*(?:\d|\w[!@#$%&*]\w))[A-Za-z\d][A-Za-z\d!@#$%^&*+?~-]{6,39}", value):
        return False
    shapes = (
        r"[\da-f-]+|\w+-[\da-f]{8,}|\d+x\d.*|0x\w+|\d+[a-zA-Z-]+"
        r"|[A-Za-z]+[#@][A-Za-z]+\d?|[A-Za-z-]+-v?\d|.*4[jJ].*|\w+@[\da-f]{6,}|.*\dT\d.*"
    )
    is_name = len(re.findall(r"[A-Z][a-z]{2}", value)) > 2 and not value[-1].isdigit()
    is_name = is_name or (value.islower() and bool(re.search(r"\d[a-z]*-|-[a-z]+\d", value)))
    return not (is_name or re.fullmatch(f"{shapes}|{_NUMBERED}", value))


def is_technical(value: str) -> bool:
    """Whether its number is part of a term such as SHA256 or OAuth2."""
    starts = re.finditer(r"(?<![A-Za-z])[A-Za-z]|(?<=[a-z])[A-Z]", value)
    return any(re.compile(_TECHNICAL).match(value, start.start()) for start in starts)
