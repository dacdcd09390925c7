"""Credentials that show what they are: private keys, password hashes, vendors' tokens and webhook addresses."""

import re
from collections.abc import Iterator

from lorebook.text.secrets.values import Span

# Where a token may start: not inside a word, but pasted output puts escapes and colours before it.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=\dm)|(?<=%3D)|(?<=%20))"
_ALNUM, _HEX, _BASE64 = "[A-Za-z0-9]", "[0-9a-f]", "[A-Za-z0-9+/=]"
_DIGIT = r"(?=[\w-]{0,60}\d)"  # For a prefix that names in code have too.

# A kind, its prefixes, and the pattern of what follows one. Case is ignored in a prefix, since tags are lower-cased.
_TOKENS = (
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM + "{30,}"),
    ("GitHub token", "github_pat_", r"\w{40,}"),
    (
        "GitLab token",
        "glpat- glrt- gldt- glptt- glcbt- gloas- glsoat- glft- glagent- gr1348941",
        r"[\w-]{20,}(?:\.\w+)*",
    ),
    ("AWS access key", "akia asia", r"(?:[0-9A-Z]{16}|(?<=akia)[0-9a-z]{16})(?![A-Za-z0-9])"),
    ("AWS session token", "iqojb3jpz2lu fwogzxivyxdz fqogzxivyxdz", _BASE64 + "{20,}"),
    ("Slack token", "xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", r"\d[\w-]{10,}"),
    ("Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", r"[A-Za-z0-9+/]{16,}=*"),
    ("API key", "sk-", rf"(?:(?:ant|proj|svcacct|admin|or|lf)-[\w-]{{20,}}|{_ALNUM}{{32,}})"),
    ("Google key", "aiza", r"[\w-]{30,}"),
    ("Google key", "ya29. gocspx- 1//0", r"[\w-]{20,}(?:\.[\w-]+)*"),
    ("npm token", "npm_", _ALNUM + "{30,}"),
    ("PyPI token", "pypi-age", r"[\w-]{30,}"),
    ("Hugging Face token", "hf_", _ALNUM + "{30,}"),
    ("SendGrid key", "sg.", r"[\w-]{16,30}\.[\w-]{30,}"),
    ("JSON web token", "eyj", r"[\w-]{8,500}+\.[\w-]{8,2000}+\.[\w-]{8,}(?:\.[\w-]{8,})*"),
    ("JSON web token", "eyj", r"[\w-]{8,500}+\.(?i:eyj)[\w-]{8,}+(?:\.[\w-]+)?"),
    ("Vault token", "hvs. hvb. hvr.", _DIGIT + r"[\w-]{20,}"),
    ("private key", "age-secret-key-1", _ALNUM + "{40,}"),
    ("API key", "shpat_ shpss_ shpca_ shppa_ dop_v1_ doo_v1_ dor_v1_ sbp_ rubygems_ pul- dapi", _HEX + "{32,}"),
    ("API key", "key-", _HEX + r"{32}\b"),
    (
        "API key",
        "gsk_ xai- pplx- r8_ ntn_ secret_ lin_api_ nfp_ rnd_ napi_ bkua_ sk_ tvly- tvly-dev- cfpat- ico_",
        _DIGIT + _ALNUM + "{28,}",
    ),
    (
        "API key",
        "dckr_pat_ glsa_ glc_ sntrys_ sntryu_ figd_ pmak- nrak- atatt3 atbb sq0atp- sq0csp- xkeysib- xsmtpsib- lsv2_ "
        "pscale_pw_ pscale_tkn_ tskey- dp.st. dp.pt. dp.sa. fo1_ fm2_ sb_secret_ pcsk_ nvapi- hrku- ccipat_ sqp_ squ_ "
        "sqa_ akcp pat-na1- pat-eu1- ops_eyj phx_ dt0c01. cmvmdgtu",
        _DIGIT + r"[\w+/=-]{20,}(?:\.[\w=-]+)*|(?<=dp\.st\.)\w{1,20}\.\w{30,}",
    ),
)
_RESTS = {
    prefix: [(kind, rest) for kind, others, rest in _TOKENS if prefix in others.split()]
    for _, prefixes, _ in _TOKENS
    for prefix in prefixes.split()
}
_PREFIX = "|".join(map(re.escape, sorted(_RESTS, key=len, reverse=True)))
_IN_TOKEN = bytes(ord("x" if chr(n).isalnum() or chr(n) in "_+/=.~-" else " ") for n in range(256))
# These are found even where they run on from a word.
_UNMISTAKABLE = {
    "GitHub token",
    "GitLab token",
    "Slack token",
    "npm token",
    "PyPI token",
    "Hugging Face token",
    "JSON web token",
}
_WEBHOOKS = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/"
    r"|office\.com/webhook(?:b2)?/|hooks\.zapier\.com/hooks/catch/|events\.pagerduty\.com/integration/"
    r"|netlify\.com/build_hooks/|vercel\.com/v1/integrations/deploy/|ifttt\.com/trigger/\w{1,60}/with/key/"
    r"|/open-apis/bot/v2/hook/"
)
# A kind, lower-case hints without one of which the pattern is not tried, and the pattern. Its `value` is masked.
_PATTERNS = (
    (
        "private key",
        "private key",
        r"(?P<value>-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?=[^-]{0,300}?(?:[A-Za-z0-9+/]{16}|-Type))"
        r"(?:[^-]|-(?!----)){0,20000}+-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"|(?:(?:[\s>|+\"]|\\[rn])++(?:[A-Za-z0-9+/=]{16,}+|[A-Z][\w-]{3,20}: [\w,-]++))++))",
    ),
    ("private key", "private-lines:", rf"Private-Lines: \d+\s+(?P<value>{_BASE64}{{16,}}(?:\r?\n{_BASE64}++(?!-))*)"),
    # The same in base64, as Kubernetes holds it: "-----BEGIN", and then "PRIVATE" at any of its three alignments.
    (
        "private key",
        "ls0tls1crudjti",
        rf"(?P<value>LS0tLS1CRUdJTi{_BASE64}{{0,16}}(?:UFJJVkFU|BSSVZBVE|QUklWQVRF){_BASE64}+)",
    ),
    (
        "password hash",
        "$2|$apr1$|$1$|$5$|$6$|$y$|$argon2",
        r"(?P<value>\$(?:2[abxy]|apr1|[156y]|argon2\w+)\$[A-Za-z0-9./+=,$]{24,}+)(?![\w(])",
    ),
    ("API key", "q~", r"(?<![\w~.-])(?P<value>[\w~.-]{3}\dQ~[\w~.-]{30,})"),
    ("API key", "-us", rf"\b(?P<value>{_HEX}{{32}}-us\d\d?)\b"),
    ("Telegram token", ":aa", r"(?<!\d)(?P<value>\d{8,12}:AA[\w-]{30,})"),
    ("webhook", "hook|pagerduty|vercel|ifttt", rf"(?:{_WEBHOOKS})(?P<value>(?=[\w/@-]{{0,80}}\d)[\w/@-]{{12,}})"),
)


def long_runs(lowered: str) -> list[tuple[int, int]]:
    """Where the text has enough of a token's characters in a row to hold one."""
    marks = lowered.encode().translate(_IN_TOKEN)
    return [run.span() for run in re.finditer(b"x" * 16 + b"x*", marks)]


def shaped(text: str, lowered: str, runs: list[tuple[int, int]]) -> Iterator[Span]:
    for left, right in runs:
        while prefix := re.compile(_PREFIX).search(lowered, left, right):
            at, left = prefix.start(), prefix.end()
            for kind, rest in _RESTS[prefix[0]]:
                starts = kind in _UNMISTAKABLE or re.compile(_START).match(text, at)
                if starts and (match := re.compile(rest).match(text, prefix.end())):
                    left = max(left, match.end())
                    if not _is_blanked(text[at : match.end()]):
                        yield Span(at, match.end(), kind)
    for kind, hints, pattern in _PATTERNS:
        if any(hint in lowered for hint in hints.split("|")):
            found = (match for match in re.finditer(pattern, text) if not _is_blanked(match["value"]))
            yield from (Span(*match.span("value"), kind) for match in found)


def _is_blanked(token: str) -> bool:
    """Manuals show a token's shape with a run of one letter."""
    return token.lower().endswith("x" * 12)
