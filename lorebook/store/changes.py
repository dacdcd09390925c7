"""What commits and working trees change, as marks that stay the same through a squash, a rebase or a cherry-pick.

A mark is a short hash of a file's name and one of its lines. It holds none of the text.
"""

import codecs
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lorebook.store.files import is_plain_path, short_digest
from lorebook.store.git import head_commit, run_git
from lorebook.store.project import STORE

_LARGE = 2**20  # The lines of a larger file are not read.
_BATCH = 200
_SETTINGS = ("-c", f"core.bigFileThreshold={_LARGE}")
_PATCH = ("-p", "-U0", "--no-renames", "--full-index", "--no-prefix", "--relative", "--no-ext-diff", "--no-textconv")
_LAYOUT = re.compile(r"""[\s'",;]""")  # What a formatter changes.
_WORD = re.compile(r"\w")
_EVENT = re.compile(r'\{"at": ?"([^"]+)"')
_EXISTS = "\0exists"


@dataclass
class Change:
    """Counts are above zero for what was added, and below for what was removed."""

    files: dict[str, Counter[str]] = field(default_factory=dict)
    """The marks of each file outside the store."""
    events: Counter[str] = field(default_factory=Counter)
    """The times of events in the records' histories."""

    def add(self, other: "Change") -> None:
        for name, marks in other.files.items():
            self.files.setdefault(name, Counter()).update(marks)

    def marks(self, name: str | None = None) -> set[str]:
        """Of one file or of all, each with `+` or `-` in front."""
        files = self.files.values() if name is None else [self.files[name]]
        return {("+" if count > 0 else "-") + mark for marks in files for mark, count in marks.items() if count}


def opposite(marks: Collection[str]) -> set[str]:
    return {("-" if mark[0] == "+" else "+") + mark[1:] for mark in marks}


def committed_changes(root: Path, parents: Mapping[str, str]) -> Iterator[tuple[str, Change]]:
    """What each commit changes against the given parent, or against its own where that is ""."""
    lines = [f"{commit} {parent}".strip() + "\n" for commit, parent in parents.items()]
    for start in range(0, len(lines), _BATCH):
        wanted = "".join(lines[start : start + _BATCH])
        output = run_git(root, *_SETTINGS, "diff-tree", "--stdin", "--root", "-r", *_PATCH, stdin=wanted)
        parts = re.split(r"(?m)^([0-9a-f]{40,64})\n", output)
        for commit, patch in zip(parts[1::2], parts[2::2], strict=True):
            yield commit, _read_patch(patch)


def uncommitted_change(root: Path, names: Collection[str]) -> Change:
    """How these files of a working tree differ from its last commit."""
    change, tracked = Change(), set()
    if names and head_commit(root):
        patch = _read_patch(run_git(root, *_SETTINGS, "diff-index", *_PATCH, "HEAD", "--"))
        change.files = {name: marks for name, marks in patch.files.items() if name in names}
        tracked = set(run_git(root, "ls-files", "-z", "--cached").split("\0"))
    for name in set(names) - tracked:
        with suppress(OSError):
            if is_plain_path(root, path := root / name) and path.is_file():
                data = path.read_bytes() if path.stat().st_size <= _LARGE else b""
                lines = [] if b"\0" in data[:8000] else data.decode(errors="replace").split("\n")
                change.files.setdefault(name, Counter()).update(_marks(name, [_EXISTS, *lines]))
    return change


def _marks(name: str, lines: list[str]) -> list[str]:
    return [short_digest(f"{name}\n{_LAYOUT.sub('', line)}") for line in lines if _WORD.search(line)]


def _read_patch(patch: str) -> Change:
    change = Change()
    for section in f"\n{patch}".split("\ndiff --git ")[1:]:
        header, _, body = section.partition("\n@@")
        names = header.partition("\n")[0]
        name = _unquoted(names[: len(names) // 2])
        lines = body.split("\n")
        added, removed = ([line[1:] for line in lines if line.startswith(sign)] for sign in "+-")
        if name.startswith(f"{STORE}/"):
            change.events.update(found[1] for line in added if (found := _EVENT.match(line)))
            change.events.subtract(found[1] for line in removed if (found := _EVENT.match(line)))
            continue
        added += [_EXISTS] * ("\nnew file mode" in header)
        removed += [_EXISTS] * ("\ndeleted file mode" in header)
        marks = change.files[name] = Counter(_marks(name, added))
        marks.subtract(_marks(name, removed))
        # A binary file, or one whose lines only moved, is known by its whole content.
        if not any(marks.values()) and (blobs := re.search(r"\nindex (\w+)\.\.(\w+)", header)):
            marks.update(_marks(name, [blobs[2]]))
            marks.subtract(_marks(name, [blobs[1]]))
    return change


def _unquoted(name: str) -> str:
    """git writes a name that has a quote or a control character as C does."""
    if not name.startswith('"'):
        return name
    return os.fsdecode(codecs.decode(os.fsencode(name[1:-1]), "unicode_escape").encode("latin-1"))
