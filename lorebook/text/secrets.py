"""Credentials masked in text that is about to be stored."""

import re
from functools import cache
from typing import Any

# Where a token with a prefix that ordinary words also hold may start: pasted output puts escapes and colours there.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=\dm)|(?<=%3D)|(?<=%20))"
# What follows `keep` is masked. Each pattern starts with fixed text, which keeps a scan linear.
# Tags are lower-cased first, so prefixes in capitals match in lower case too.
_KINDS = {
    "private key": r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----)){0,20000}+-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"|(?:(?:[\s>|+\"]|\\[rn])++(?:[A-Za-z0-9+/=]{16,}+|[A-Z][\w-]{3,20}: [\w,-]++))++)",
    "GitHub token": r"(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,})",
    "GitLab token": r"glpat-[\w-]{20,}",
    "AWS access key": rf"{_START}(?:(?:AKIA|ASIA)[0-9A-Z]{{16}}|akia[0-9a-z]{{16}})(?![A-Za-z0-9])",
    "AWS secret key": r"(?P<keep>(?i:secret_?access_?key)[\"']?\s{0,9}[=:]\s{0,9}[\"']?)[A-Za-z0-9/+]{40}",
    "Slack token": r"(?:xox[abeprs]|xapp)-\d[\w-]{10,}",
    "Slack webhook": r"(?P<keep>hooks\.slack\.com/services/)T\w+/B\w+/\w+",
    "Stripe key": rf"{_START}(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{{16,}}",
    "API key": rf"{_START}sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{{20,}}|[A-Za-z0-9]{{32,}})",
    "Google key": rf"{_START}(?:(?i:AIza)[\w-]{{35}}|ya29\.[\w-]{{30,}})",
    "npm token": r"npm_[A-Za-z0-9]{36,}",
    "PyPI token": r"pypi-AgE[\w-]{30,}",
    "Hugging Face token": r"hf_[A-Za-z0-9]{30,}",
    "SendGrid key": r"SG\.[\w-]{20,30}\.[\w-]{30,}",
    "Azure key": r"(?P<keep>AccountKey=)[A-Za-z0-9+/]{40,}=*",
    "JSON web token": r"eyJ[\w-]{8,500}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
    "authorization header": r"(?P<keep>(?i:authorization)[\"']?:\s{0,9}[\"']?(?i:bearer|basic|token) )"
    r"(?![A-Z_]+\b)[\w.~+/-]{16,}=*",
    # Neither a placeholder (${PASSWORD}, <password>, ***) nor a port or an image's tag is a secret.
    "password": r"(?P<keep>://[^\s:/?#\[\]\"]{0,100}:)(?!\$[{(]|\$[A-Z_]+@|[<{\[]|\*+@)"
    r"(?!(?:\d{1,5}|port|PORT)[/?#\"',;)\]>`]|[\w.-]{1,60}@sha\d)[^\s\"/]{1,200}(?:/[A-Za-z0-9+/=]{1,200})?(?=@[\w\[])",
}


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    return [(kind, re.compile(pattern)) for kind, pattern in _KINDS.items()]


def mask_secrets(value: Any, found: set[str]) -> Any:
    """A copy of JSON-like data with credentials masked. The kinds that were masked are added to `found`."""
    if isinstance(value, dict):
        return {mask_secrets(key, found): mask_secrets(item, found) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_secrets(item, found) for item in value]
    if isinstance(value, str) and len(value) > 6:
        for kind, pattern in _patterns():
            kept = r"\g<keep>" if "keep" in pattern.groupindex else ""
            value, count = pattern.subn(f"{kept}[masked-{kind.lower().replace(' ', '-')}]", value)
            if count:
                found.add(kind)
    return value
