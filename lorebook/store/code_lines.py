"""A file's lines as evidence counts and hashes them, and the search for a run of lines by its hash."""

import hashlib
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import accumulate, islice
from pathlib import Path

from lorebook import limits
from lorebook.model.record import Evidence

_HASHED_BYTES = 50_000_000  # The most that one search through one file may hash.
_BOM = "\ufeff".encode()


class Code:
    """Lines with their ends. As in totem, CRLF reads as LF, and a BOM is part of the first line."""

    def __init__(self, text: str) -> None:
        self.lines = text.replace("\r\n", "\n").replace("\r", "\n").splitlines(keepends=True)

    def text(self, start: int, end: int) -> str:
        return "".join(self.lines[start - 1 : end])

    def fingerprint(self, start: int, end: int) -> tuple[str, dict[str, int]]:
        """The hash of these lines, and what helps to find them again: their size, and how often they occur."""
        code = self.text(start, end).encode()
        evidence = Evidence("", start, end, _hash(code), extra={"bytes": len(code)})
        copies = sum(1 for _ in self._runs(evidence))
        return evidence.hash, evidence.extra | ({"copies": copies} if copies > 1 else {})

    def find(self, evidence: Evidence) -> int | None:
        """The first line of the nearest run with this hash.

        If the file had several such runs and now has fewer, the cited one may be the one that changed.
        """
        in_place = _hash(self.text(evidence.start, evidence.end).encode()) == evidence.hash
        if in_place and evidence.end <= len(self.lines):
            return evidence.start
        copies = max(1, min(noted(evidence, "copies"), len(self.lines) + 1))
        runs = list(islice(self._runs(evidence), copies))
        return runs[0] if len(runs) == copies else None

    @cached_property
    def _encoded(self) -> tuple[bytes, list[int]]:
        lines = [line.encode() for line in self.lines]
        return b"".join(lines), [0, *accumulate(map(len, lines))]

    def _runs(self, evidence: Evidence) -> Iterator[int]:
        (data, offsets), count, size = self._encoded, evidence.end - evidence.start + 1, noted(evidence, "bytes")
        spans = enumerate(zip(offsets, offsets[count:], strict=False), 1)
        fitting = [(line, span) for line, span in spans if not size or abs(span[1] - span[0] - size) <= len(_BOM) + 1]
        # Code that moves to or from an end of its file gains or loses a final newline or a BOM.
        marks = (b"", _BOM) if evidence.start == 1 else (b"",)
        hashed = 0
        for line, (first, last) in sorted(fitting, key=lambda run: abs(run[0] - evidence.start)):
            code = data[first:last].removeprefix(_BOM).removesuffix(b"\n")
            if any(_hash(mark + code + end) == evidence.hash for mark in marks for end in (b"\n", b"")):
                yield line
            if (hashed := hashed + len(code)) > _HASHED_BYTES:
                return


def noted(evidence: Evidence, key: str) -> int:
    """A number from `Code.fingerprint`; 0 for evidence that came from elsewhere."""
    number = evidence.extra.get(key)
    return number if isinstance(number, int) else 0


@lru_cache(maxsize=256)
def read_code(path: Path, signature: int | None) -> Code | None:
    """None for what is not a UTF-8 file of a workable size. The signature only keys the cache."""
    try:
        if path.is_file() and path.stat().st_size <= limits.DOCUMENT_BYTES:
            return Code(path.read_bytes().decode())
    except (OSError, UnicodeDecodeError):
        pass
    return None


def _hash(code: bytes) -> str:
    return hashlib.sha256(code).hexdigest()
