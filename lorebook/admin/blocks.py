"""A marked block of lines in a text file that belongs to the user."""

import re
from dataclasses import dataclass
from pathlib import Path

from lorebook.admin.edits import Part
from lorebook.admin.jsonc import newline_of
from lorebook.errors import InvalidFile


@dataclass(frozen=True)
class Block:
    path: Path
    start: str
    end: str
    body: str

    def part(self, what: str) -> Part:
        return Part(self.path, what, self.add, self.remove)

    def add(self, text: str) -> str:
        """Bring the block up to date where it is, or else put it at the end."""
        newline = newline_of(text)
        block = f"{self.start}\n{self.body.strip()}\n{self.end}".replace("\n", newline)
        if span := self._span(text):
            return text[: span[0]] + block + text[span[1] :]
        if not text:
            return block + newline
        gap = newline if text.endswith("\n") else 2 * newline
        return text + gap + block + newline

    def remove(self, text: str) -> str:
        if (span := self._span(text)) is None:
            return text
        above = re.sub(r"(?<=\n)\r?\n\Z", "", text[: span[0]])
        return above + re.sub(r"\A[ \t]*\r?\n", "", text[span[1] :])

    def _span(self, text: str) -> tuple[int, int] | None:
        starts, ends = (
            list(re.finditer(rf"^{re.escape(marker)}(?=[ \t]*\r?$)", text, re.MULTILINE))
            for marker in (self.start, self.end)
        )
        if not starts and not ends:
            return None
        if len(starts) != 1 or len(ends) != 1 or ends[0].start() < starts[0].start():
            line = text.count("\n", 0, (starts or ends)[-1].start()) + 1
            cause = f"needs one `{self.start}` line and one `{self.end}` line after it; mend or remove the block"
            raise InvalidFile(self.path, cause, line)
        return starts[0].start(), ends[0].end()
