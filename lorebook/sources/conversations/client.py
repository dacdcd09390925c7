"""What the reader of a client provides, and how a transcript of JSON lines is read from where it was left.

No client promises its format, so a reader passes over any line or field that is not as it expects.
"""

import hashlib
import json
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

from lorebook import limits
from lorebook.errors import InvalidFile
from lorebook.sources.conversations.conversation import Conversation, Recorder
from lorebook.sources.conversations.places import Places
from lorebook.store.files import user_path

Line = dict[str, Any]
_ENDING = 1024
_OPENING_LINES = 200


class Client(ABC):
    name: ClassVar[str]

    @abstractmethod
    def transcripts(self, places: Places) -> Iterable[Path]:
        """The files that may be the project's."""

    @abstractmethod
    def folder(self, path: Path, places: Places) -> str | None:
        """Where a conversation began. Empty if no person took part in it, and None if the file does not say yet."""

    @abstractmethod
    def take(self, line: Line, recorder: Recorder) -> None:
        """Record what one line says."""

    def identity(self, path: Path) -> str:
        """What stays the same when the client moves or compresses a transcript."""
        return path.name.partition(".")[0]

    def read(self, path: Path, recorder: Recorder) -> None:
        """Record what has been added since the last reading."""
        for line in new_lines(path, recorder.conversation):
            recorder.time = text_of(line, "timestamp") or recorder.time
            self.take(line, recorder)

    def is_withdrawn(self, path: Path) -> bool:
        """Whether a file that is gone was deleted for being wrong, rather than for being old."""
        return False


def client_folder(variable: str, default: str) -> Path:
    return user_path(os.environ.get(variable) or default)


def text_of(data: Any, key: str) -> str:
    value = data.get(key) if isinstance(data, dict) else None
    return value if isinstance(value, str) else ""


def object_of(data: Line, key: str) -> Line:
    return value if isinstance(value := data.get(key), dict) else {}


def parts_of(content: Any) -> list[Line]:
    """A message's content, which is a string, a part or a list of them."""
    parts = content if isinstance(content, list) else [content]
    return [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts if isinstance(p, str | dict)]


def without_elements(text: str, names: str) -> str:
    """The text without the elements, such as `<system-reminder>`, whose names match the pattern.

    One that is never closed is a person's mention of it, unless the text starts with it.
    """
    kept, done = [], 0
    last_closed = {tag[1]: tag.start() for tag in re.finditer(rf"</({names})>", text)}
    for tag in re.finditer(rf"<({names})(?: [^<>]{{0,300}})?>", text):
        if done <= tag.start() < last_closed.get(tag[1], 0):
            kept.append(text[done : tag.start()])
            done = text.index(closing := f"</{tag[1]}>", tag.end()) + len(closing)
        elif tag.start() == 0:
            return ""
    return "".join([*kept, text[done:]]).strip()


def parsed(data: bytes) -> Line:
    """Empty unless it is a JSON object."""
    try:
        value = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def whole_file(path: Path, limit: int) -> bytes:
    with _opened(path) as file:
        if len(data := file.read(limit + 1)) > limit:
            raise InvalidFile(path, f"larger than the limit of {limit:,} bytes")
        return data


def opening_lines(path: Path) -> Iterator[Line]:
    return islice(new_lines(path, Conversation()), _OPENING_LINES)


def new_lines(path: Path, conversation: Conversation) -> Iterator[Line]:
    """The lines after the conversation's offset, which moves along. A half-written last line is left for later."""
    with _opened(path) as file:
        if _ending(file, conversation.offset) != conversation.ending:
            conversation.offset = file.seek(0)
        most, in_long_line = limits.TRANSCRIPT_LINE_BYTES, False
        while data := file.readline(most):
            is_whole = data.endswith(b"\n")
            if conversation.offset + len(data) > limits.TRANSCRIPT_BYTES:
                conversation.beyond = f"its transcript is larger than {limits.TRANSCRIPT_BYTES:,} bytes"
                break
            if in_long_line or (len(data) == most and not is_whole):
                in_long_line = not is_whole
                conversation.beyond = f"a line of its transcript is longer than {most:,} bytes"
            elif line := parsed(data):
                yield line
            elif not is_whole:
                break
            conversation.offset += len(data)
        conversation.ending = _ending(file, conversation.offset)


def _ending(file: BufferedIOBase, offset: int) -> str:
    """It leaves the file at the offset."""
    offset = min(offset, limits.TRANSCRIPT_BYTES)
    start = file.seek(max(offset - _ENDING, 0))
    return hashlib.sha256(file.read(max(offset - start, 0))).hexdigest()[:16]


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    try:
        with zstd.ZstdFile(path) if path.suffix == ".zst" else path.open("rb") as file:
            yield file
    except (OSError, EOFError, zstd.ZstdError) as error:
        raise InvalidFile(path, f"cannot be read ({getattr(error, 'strerror', None) or error})") from error
