"""The paths that a task lists, and those that its prose mentions."""

import re
from collections.abc import Iterator

from lorebook.board.plans.fields import NOTHING

_SUFFIXES = (
    "c|cc|cfg|cjs|cpp|cs|csproj|css|csv|dart|ex|exs|go|gradle|graphql|h|hpp|html|ini|java|js|json|jsx|kt|lock|lua|md|"
    "mdx|mjs|php|prisma|proto|py|rb|rs|rst|scala|scss|sh|sql|svelte|swift|tf|toml|ts|tsx|txt|vue|xml|yaml|yml"
)
_TOKEN = re.compile(r"[A-Za-z0-9_./@\[\]*:#\\-]+")
_PATH = re.compile(
    rf"(?:\.?[\w@\[\]*-][\w.@\[\]*-]*/)+(?:[\w.\[\]*-]*\w\.[A-Za-z]\w{{0,9}}|\.[a-z]{{6,}}|[A-Z][a-z]+file)?"
    rf"|(?![A-Z][a-z]+\.js$)\w[\w.-]*\.(?:{_SUFFIXES})|[A-Z][a-z]+file|\.[a-z]+(?:ignore|rc)|\.env(?:\.\w+)?"
)
_VERB = re.compile(r"[*_]{0,2}[A-Za-z][A-Za-z /()-]{1,30}[*_]{0,2}:[*_]{0,2}\s+")
_REMARK = re.compile(r"(?<=\s)\([^()]*\)|\s[—–-]\s.*")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()\s]*\)")


def listed_paths(values: list[str]) -> Iterator[str]:
    """The paths of a `Files` field, without verbs, line numbers and remarks."""
    for value in values:
        value = value[verb.end() :] if (verb := _VERB.match(value)) else value
        if NOTHING.fullmatch(value):
            continue
        quoted = re.search(r"`([^`]+)`", value)
        if quoted and value.startswith("`"):
            yield _bare(quoted[1])
            yield from mentioned_paths(_REMARK.sub("", value))
        elif quoted:
            yield from mentioned_paths(value)
        else:
            yield from _unquoted_paths(value)


def _unquoted_paths(value: str) -> Iterator[str]:
    for part in map(str.strip, re.split(r"[,;]", _REMARK.sub("", value))):
        if " " in part:
            yield from mentioned_paths(part)
        elif path := _bare(part):
            yield path


def mentioned_paths(text: str) -> Iterator[str]:
    for at, part in enumerate(_LINK.sub(r"\1", text).split("`")):
        in_code = at % 2
        tokens = part.split() if in_code else [t.removeprefix("**").removesuffix("**") for t in _TOKEN.findall(part)]
        for path in map(_bare, tokens):
            # Route groups such as `(auth)` are folders.
            if len(path) < 300 and _PATH.fullmatch(re.sub(r"\(([\w-]+)\)/", r"\1/", path)):
                yield path


def _bare(path: str) -> str:
    return re.sub(r"(?:::|:~?\d|#).*", "", path).rstrip(".:,").replace("\\", "/").removeprefix("./")
