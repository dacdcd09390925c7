"""Record files in git's merges: the driver that merges their fields, and conflicts that git left without it."""

import re
import shlex
import sys
from pathlib import Path

from lorebook import limits
from lorebook.errors import InvalidFile, StoreError
from lorebook.replacing import remove_file
from lorebook.store.files import read_if_there, read_text, replace_text
from lorebook.store.git import Checkout, run_git
from lorebook.store.merge import Merged, merge_branches
from lorebook.store.project import RECORD_FOLDERS, STORE
from lorebook.store.record_file import parse_record, render_record
from lorebook.text.markdown import split_front_matter

_SETTING = "merge.lorebook.driver"
_ATTRIBUTES = [f"**/{STORE}/{folder}/**/*.md merge=lorebook" for folder in RECORD_FOLDERS]
_ATTRIBUTES += [f"**/{STORE}/history/*.jsonl merge=union"]
_COMMENT = re.compile(r"(?:^|\s)(#.*)")
_MARKER = re.compile(r"(<{7}|\|{7}|>{7})(?: .*)?\n?|(={7})\n")
_NEXT_MARKERS = {">": "<", "<": "|=", "|": "=", "=": ">"}


def driver_command() -> str:
    """What git runs. Its own merge of the lines comes last, so a Lorebook that fails or is gone loses no edit."""
    python = shlex.quote(Path(sys.executable).as_posix()).replace("%", "%%")
    return f"{python} -P -m lorebook premerge -- %O %A %B %P; git merge-file -L ours -L base -L theirs %A %O %B"


def registered_driver(checkout: Checkout) -> str:
    return run_git(checkout.root, "config", "--local", "--get", _SETTING, ok=(0, 1)).strip()


def register_driver(checkout: Checkout) -> None:
    """In the clone's own settings, so that it holds on every branch and in every worktree."""
    if registered_driver(checkout) != driver_command():
        run_git(checkout.root, "config", "--local", "--replace-all", _SETTING, driver_command())
    _set_attributes(checkout, _ATTRIBUTES)


def unregister_driver(checkout: Checkout) -> None:
    if registered_driver(checkout):
        _set_attributes(checkout, [])
        run_git(checkout.root, "config", "--local", "--remove-section", _SETTING.rpartition(".")[0])


def _set_attributes(checkout: Checkout, wanted: list[str]) -> None:
    """Lorebook's lines go first, so that the user's own have the last word."""
    path = (checkout.common_dir / "info/attributes").resolve()
    before = read_if_there(path) or ""
    others = "".join(line for line in before.splitlines(keepends=True) if line.strip() not in _ATTRIBUTES)
    try:
        if not (text := "".join(f"{line}\n" for line in wanted) + others):
            remove_file(path)
        elif text != before:
            replace_text(path, text)
    except OSError as error:
        raise StoreError(f"cannot write to {path} ({error.strerror})") from error


def premerge(base: Path, ours: Path, theirs: Path, name: str) -> None:
    """Rewrite git's three versions of the file `name` so that they differ only where the fields cannot be merged.

    Versions that cannot be read, have no front matter, or each have new comments, stay as they are.
    """
    store = Path(STORE)
    path = store / f"/{name}".rpartition(f"/{STORE}/")[2]
    try:
        old, one, other = (read_text(file, limits.RECORD_BYTES) for file in (base, ours, theirs))
        merged, layout = _merge(store, path, old, one, other)
        if layout is None or (merged.clashes and not old) or split_front_matter(layout)[0] is None:
            return
        texts = [render_record(record, path, (layout, parse_record(layout, store, path))) for record in merged[:3]]
    except InvalidFile:
        return
    newline = "\r\n" if ours.read_bytes().partition(b"\n")[0].endswith(b"\r") else "\n"
    # The base comes last: with the other two written, git's merge is right even if this process dies.
    for file, text in ((ours, texts[1]), (theirs, texts[2]), (base, texts[0])):
        replace_text(file, text.replace("\n", newline))


def _merge(store: Path, path: Path, base: str, ours: str, theirs: str) -> tuple[Merged, str | None]:
    """The merge, and the side whose comments and order of keys it can take. None if each has comments of its own."""
    old = parse_record(base, store, path) if base else None
    merged = merge_branches(old, parse_record(ours, store, path), parse_record(theirs, store, path))
    was, one, other = (_COMMENT.findall(split_front_matter(text)[0] or "") for text in (base, ours, theirs))
    in_values = str([merged.base, merged.ours, merged.theirs])
    was, one, other = ([text for text in found if text.strip("'\"") not in in_values] for found in (was, one, other))
    return merged, ours if other in (was, one) else theirs if one == was else None


def _sides(path: Path, text: str) -> tuple[str, str, str]:
    """Our version, the base and theirs. The base is empty unless git wrote it into every conflict."""
    sides: dict[str, list[str]] = {"<": [], "|": [], "=": []}
    last, has_base = ">", True
    for line in re.split(r"(?<=\n)", text):
        if _MARKER.fullmatch(line) and (last != ">" or line[0] == "<"):
            if line[0] not in _NEXT_MARKERS[last]:
                raise InvalidFile(path, "its merge markers are out of order")
            last, has_base = line[0], has_base and last + line[0] != "<="
        else:
            for marker in sides if last == ">" else last:
                sides[marker].append(line)
    if last != ">":
        raise InvalidFile(path, "a conflict has no closing marker")
    return "".join(sides["<"]), "".join(sides["|"]) if has_base else "", "".join(sides["="])


class ConflictedFile:
    """A record's file with git's conflict markers in it. Edits made in it since the merge count."""

    def __init__(self, store: Path, path: Path, text: str) -> None:
        """Raises InvalidFile unless both sides can be read."""
        self._path, self._checkout = path, Checkout.around(store)
        ours, base, theirs = _sides(path, text)
        self._stages = self._git("ls-files", "--unmerged", "--", f":(literal){path.name}")
        if staged := re.search(r"^\d+ (\w+) 1\t", self._stages, re.MULTILINE):
            base = self._git("cat-file", "blob", staged[1]).removeprefix("\ufeff").replace("\r\n", "\n")
        merged, layout = _merge(store, path, base, ours, theirs)
        self.clashes = merged.clashes or ([] if layout else ["the comments"])
        """What both sides changed, and only a person can merge."""
        self.text = render_record(merged.ours, path, (layout or ours, parse_record(layout or ours, store, path)))
        """The merged file, if nothing clashes."""

    def mark_resolved(self) -> None:
        if self._stages:
            self._git("add", "--force", "--", f":(literal){self._path.name}")

    def _git(self, *arguments: str) -> str:
        return run_git(self._path.parent, *arguments) if self._checkout else ""
