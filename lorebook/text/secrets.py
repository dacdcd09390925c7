"""Credentials masked in text that is about to be stored."""

import re
from typing import Any

# Where a token with a prefix that ordinary words also hold may start: pasted output puts escapes and colours there.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=\dm)|(?<=%3D)|(?<=%20))"
# For each kind: lower-case text, without which its pattern is not even tried; and the pattern, of which `keep` stays.
# Tags are lower-cased first, so prefixes in capitals match in lower case too.
_KINDS = {
    "private key": (
        "private key",
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^-]|-(?!----)){0,20000}+-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"|(?:(?:[\s>|+\"]|\\[rn])++(?:[A-Za-z0-9+/=]{16,}+|[A-Z][\w-]{3,20}: [\w,-]++))++)",
    ),
    "GitHub token": ("ghp_|gho_|ghu_|ghs_|ghr_|github_pat_", r"(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,})"),
    "GitLab token": ("glpat-", r"glpat-[\w-]{20,}"),
    "AWS access key": ("akia|asia", rf"{_START}(?:(?:AKIA|ASIA)[0-9A-Z]{{16}}|akia[0-9a-z]{{16}})(?![A-Za-z0-9])"),
    "AWS secret key": ("secret", r"(?P<keep>(?i:secret_?access_?key)[\"']?\s{0,9}[=:]\s{0,9}[\"']?)[A-Za-z0-9/+]{40}"),
    "Slack token": ("xox|xapp", r"(?:xox[abeprs]|xapp)-\d[\w-]{10,}"),
    "Slack webhook": ("slack.com", r"(?P<keep>hooks\.slack\.com/services/)T\w+/B\w+/\w+"),
    "Stripe key": ("k_live|k_test|whsec", rf"{_START}(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{{16,}}"),
    "API key": ("sk-", rf"{_START}sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{{20,}}|[A-Za-z0-9]{{32,}})"),
    "Google key": ("aiza|ya29", rf"{_START}(?:(?i:AIza)[\w-]{{35}}|ya29\.[\w-]{{30,}})"),
    "npm token": ("npm_", r"npm_[A-Za-z0-9]{36,}"),
    "PyPI token": ("pypi-", r"pypi-AgE[\w-]{30,}"),
    "Hugging Face token": ("hf_", r"hf_[A-Za-z0-9]{30,}"),
    "SendGrid key": ("sg.", r"SG\.[\w-]{20,30}\.[\w-]{30,}"),
    "Azure key": ("accountkey", r"(?P<keep>AccountKey=)[A-Za-z0-9+/]{40,}=*"),
    "JSON web token": ("eyj", r"eyJ[\w-]{8,500}+\.eyJ[\w-]{8,}+\.[\w-]{8,}"),
    "authorization header": (
        "authorization",
        r"(?P<keep>(?i:authorization)[\"']?:\s{0,9}[\"']?(?i:bearer|basic|token) )"
        r"(?![A-Z_]+\b)[\w.~+/-]{16,}=*",
    ),
    # Neither a placeholder (${PASSWORD}, <password>, ***) nor a port or an image's tag is a secret.
    "password": (
        "://",
        r"(?P<keep>://[^\s:/?#\[\]\"]{0,100}:)(?!\$[{(]|\$[A-Z_]+@|[<{\[]|\*+@)"
        r"(?!(?:\d{1,5}|port|PORT)[/?#\"',;)\]>`]|[\w.-]{1,60}@sha\d)[^\s\"/]{1,200}(?:/[A-Za-z0-9+/=]{1,200})?(?=@[\w\[])",
    ),
}
_HINTS = [(hint, kind) for kind, (hints, _) in _KINDS.items() for hint in hints.split("|")]


def mask_secrets(value: Any, found: set[str]) -> Any:
    """A copy of JSON-like data with credentials masked. The kinds that were masked are added to `found`."""
    if isinstance(value, dict):
        return dict(_masked_pair(key, item, found) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [mask_secrets(item, found) for item in value]
    if isinstance(value, str) and len(value) > 6:
        lowered = value.lower()
        for kind in dict.fromkeys(kind for hint, kind in _HINTS if hint in lowered):
            pattern = _KINDS[kind][1]
            kept = r"\g<keep>" if "<keep>" in pattern else ""
            value, count = re.subn(pattern, f"{kept}[masked-{kind.lower().replace(' ', '-')}]", value)
            if count:
                found.add(kind)
    return value


def _masked_pair(key: str, value: Any, found: set[str]) -> tuple[str, Any]:
    """Some secrets are known only by the name that stands before them."""
    key = mask_secrets(key, found)
    if isinstance(value, str):
        return key, mask_secrets(f"{key}: {value}", found).removeprefix(f"{key}: ")
    return key, mask_secrets(value, found)
