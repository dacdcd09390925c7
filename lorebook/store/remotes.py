"""Where a clone came from, in a form that is the same however a remote is spelt."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from lorebook.store.git import run_git

_URL = re.compile(r"[A-Za-z][\w+.-]*://(?:[^/]*@)?(?P<host>\[[^]]*\]|[^/:]*)(?::\d*)?(?P<path>.*)")
_SHORT_SSH = re.compile(r"(?:[^/@]*@)?(?P<host>\[[^]]*\]|[^/\\:]{2,}):(?P<path>.*)")
# What Azure DevOps, Bitbucket and Gerrit put in the path for one protocol and not for the other.
_PROTOCOL_PARTS = re.compile(r"^(?:v3|scm|~)/|^a/(?=.*/)|(?<=/)_git/")


def address_of(url: str, base: Path = Path()) -> str:
    """`host/path` without protocol, credentials, port, letter case or `.git`; or a folder's real path."""
    parts = _URL.fullmatch(url) or _SHORT_SSH.fullmatch(url)
    if not parts or url.lower().startswith("file://"):
        folder = os.path.realpath(base / os.path.expanduser(unquote(parts["path"]) if parts else url))  # noqa: PTH111
        return re.sub(r"[/\\]?\.git$", "", folder)
    host = re.sub(r"^(?:www|ssh|altssh)\.", "", parts["host"].lower().rstrip("."))
    path = re.sub(r"/+", "/", unquote(parts["path"]).lower()).removesuffix("/").removesuffix(".git").strip("/")
    return f"{host}/{_PROTOCOL_PARTS.sub('', path)}"


def remote_addresses(root: Path) -> list[str]:
    """Those of a clone's remotes, both as written and as git rewrites them. A fork's upstream comes first."""
    written = run_git(root, "config", "--get-regexp", r"^remote\..*\.url$", ok=(0, 1))
    remotes = re.findall(r"(?m)^remote\.(\S*)\.url (.+)$", written)
    remotes += re.findall(r"(?m)^(\S+)\t(.+) \((?:fetch|push)\)", run_git(root, "remote", "-v")) if remotes else []
    remotes.sort(key=lambda remote: (remote[0] != "upstream", remote[0] != "origin"))
    return list(dict.fromkeys(address_of(url, root) for _, url in remotes))
