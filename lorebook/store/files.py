"""Reading and writing single files."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from lorebook.errors import InvalidFile
from lorebook.replacing import remove_file, replace_file

_FEW_FILES = 200
FRESH_SECONDS = 0.9
"""How long a look at the files is trusted, so that an edit from outside shows within a second."""


class Pace:
    """When to look at files again: always while that is cheap, and at least once a second."""

    def __init__(self) -> None:
        self._next = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    def looked(self, files: int, at: float) -> None:
        self._next = at + FRESH_SECONDS if files > _FEW_FILES else 0


def read_text(path: Path, limit: int | None = None) -> str:
    """A UTF-8 file's text, without a BOM and with `\\n` line ends."""
    try:
        if limit is not None and path.stat().st_size > limit:
            raise InvalidFile(path, f"larger than the limit of {limit:,} bytes")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidFile(path, "not UTF-8 text; save it as UTF-8", line) from None
    except OSError as error:
        raise InvalidFile(path, f"cannot be read ({error.strerror})") from error


def read_if_there(path: Path, limit: int | None = None) -> str | None:
    return read_text(path, limit) if path.exists() else None


def age(path: Path) -> float:
    """Seconds since the file or folder was modified. One that is gone, or dated in the future, counts as old."""
    try:
        seconds = time.time() - path.lstat().st_mtime
    except OSError:
        return float("inf")
    return seconds if seconds > -0.01 else float("inf")


def replace_text(path: Path, text: str) -> None:
    """Write a file outside any changeset, so that readers see the old text or the new. It keeps its permissions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with staged.open("w", encoding="utf-8", newline="\n") as file:
            if path.exists():  # Before the text goes in: the file may be for its owner alone.
                staged.chmod(path.stat().st_mode & 0o777)
            file.write(text)
        replace_file(staged, path)
    finally:
        remove_file(staged)


def read_cache(path: Path) -> dict[str, Any]:
    """What `write_cache` left there, or nothing."""
    with suppress(OSError, ValueError):
        if isinstance(data := json.loads(path.read_bytes()), dict):
            return data
    return {}


def write_cache(path: Path, data: dict[str, Any]) -> None:
    with suppress(OSError):  # Without the cache, the next call works it out again.
        replace_text(path, json.dumps(data))


def user_path(path: str | os.PathLike[str]) -> Path:
    """A path as a person types it. Unlike pathlib, a `~name` that is nobody's is left as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def signature(status: os.stat_result) -> int:
    """A number that changes whenever the file does."""
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size))


def signature_of(path: str | Path) -> int | None:
    try:
        return signature(os.lstat(path))
    except (OSError, ValueError):
        return None


def name_within(root: Path, path: Path) -> str | None:
    """The path relative to the folder, with forward slashes; None if outside. Many times quicker than pathlib's."""
    folder, text = f"{os.fspath(root).rstrip(os.sep)}{os.sep}", f"{os.fspath(path)}{os.sep}"
    return text[len(folder) : -1].replace(os.sep, "/") if text.startswith(folder) else None


def is_plain_path(root: Path, path: Path) -> bool:
    """Whether `path` lies in the resolved folder `root`, reached through no link, `..` or `.git`."""
    name = name_within(root, path)
    if name is None or "\0" in name or "/.git/" in f"/{name.lower()}/":
        return False
    return os.path.normcase(os.path.realpath(path)) == os.path.normcase(path)


def digest(text: str) -> int:
    """64 bits of a hash, as SQLite stores them."""
    data = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
    return int.from_bytes(data[:8], signed=True)


def short_digest(text: str) -> str:
    return f"{digest(text) % 2**48:012x}"
