"""A clone's recent commits: which branches, worktrees and stashes have them, and what they change.

A change is a set of marks, which stay the same through a squash, a rebase or a cherry-pick. A mark is a short hash of
a file's name and one of its lines. It holds none of the text.
"""

import codecs
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lorebook.caching import cached_property
from lorebook.store.files import is_plain_path, short_digest
from lorebook.store.git import COMMIT, Checkout, head_commit, run_git
from lorebook.store.project import STORE

_LARGE = 2**20  # The lines of a larger file are not read.
_BATCH = 200
_SETTINGS = ("-c", f"core.bigFileThreshold={_LARGE}")
_PATCH = ("-p", "-U0", "--no-renames", "--full-index", "--no-prefix", "--relative", "--no-ext-diff", "--no-textconv")
_LAYOUT = re.compile(r"""[\s'",;]""")  # What a formatter changes.
_WORD = re.compile(r"\w")
_EVENT = re.compile(r'\{"at": ?"([^"]+)"')
_EXISTS = "\0exists"
AUTHORSHIP = "%ae %at %s"
"""The log format of what a commit keeps when it is rebased, amended or cherry-picked."""
_REVERTS = re.compile(f"This reverts commit ({COMMIT.pattern})")


@dataclass
class Change:
    """Counts are above zero for what was added, and below for what was removed."""

    files: dict[str, Counter[str]] = field(default_factory=dict)
    """The marks of each file outside the store."""
    events: Counter[str] = field(default_factory=Counter)
    """The times of events in the records' histories."""
    created: dict[str, list[str]] = field(default_factory=dict)
    """The lines of each new file."""

    def contents(self) -> dict[str, set[str]]:
        """Marks for the lines of each new file that do not depend on its name."""
        return {name: set(_marks("", lines)) for name, lines in self.created.items()}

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
        parts = re.split(f"(?m)^({COMMIT.pattern})\n", output)
        for commit, patch in zip(parts[1::2], parts[2::2], strict=True):
            yield commit, _read_patch(patch)


def uncommitted_change(root: Path, names: Collection[str]) -> Change:
    """How these files of a working tree differ from its last commit."""
    change, tracked = Change(), set()
    if names and head_commit(root):
        patch = _read_patch(run_git(root, *_SETTINGS, "diff-index", *_PATCH, "HEAD", "--"))
        change.files = {name: marks for name, marks in patch.files.items() if name in names}
        change.created = {name: lines for name, lines in patch.created.items() if name in names}
        tracked = set(run_git(root, "ls-files", "-z", "--cached").split("\0"))
    for name in set(names) - tracked:
        with suppress(OSError):
            if is_plain_path(root, path := root / name) and path.is_file():
                data = path.read_bytes() if path.stat().st_size <= _LARGE else b""
                lines = [] if b"\0" in data[:8000] else data.decode(errors="replace").split("\n")
                change.files.setdefault(name, Counter()).update(_marks(name, [_EXISTS, *lines]))
                change.created[name] = lines
    return change


def staged_change(root: Path) -> Change:
    """What the next commit would change."""
    return _read_patch(run_git(root, *_SETTINGS, "diff-index", "--cached", *_PATCH, "HEAD", "--"))


def new_files(root: Path) -> list[str]:
    """The files outside the store that the last commit lacks, but for ignored ones."""
    listed = run_git(root, "ls-files", "-z", "--others", "--exclude-standard")
    if head_commit(root):
        listed += run_git(root, "diff-index", "-z", "--name-only", "--relative", "--diff-filter=A", "HEAD", "--")
    return [name for name in listed.split("\0") if name and not name.startswith(f"{STORE}/")]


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
        if "\nnew file mode" in header:
            change.created[name], added = added, [*added, _EXISTS]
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


@dataclass(frozen=True)
class Commit:
    id: str
    parents: list[str]
    time: int
    """When it was committed. One that follows a finish is no earlier than that task, whatever its date says."""
    authorship: str
    """A digest of its author, its author's date and its subject."""
    message: str


def _dates_after(root: Path, tips: str, commits: Collection[str]) -> list[int]:
    """The dates of what was built on these commits. A walk by date would stop at one that is backdated."""
    wanted = "".join(f"{key}\n" for key in commits if COMMIT.fullmatch(key))
    known = (
        run_git(root, "rev-list", "--no-walk", "--ignore-missing", "--stdin", stdin=wanted).split() if wanted else []
    )
    oldest = known[-_BATCH:]
    if not (base := oldest and run_git(root, "merge-base", "--octopus", *oldest, ok=(0, 1)).strip()):
        return []
    listed = run_git(root, "rev-list", "--timestamp", "--ancestry-path", "--stdin", stdin=f"{tips}^{base}\n")
    return [int(line.split()[0]) for line in listed.splitlines()]


class Branches:
    """A tip is the last commit of a local or remote branch, of a worktree or of a stash."""

    def __init__(self, checkouts: list[Checkout], since: int, finishes: Mapping[str, int]) -> None:
        """`finishes` has each commit at which a task was finished, with the time when that task began."""
        root = self._root = checkouts[0].root
        listed = run_git(root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes")
        refs = {name: tip for tip, _, name in (line.partition(" ") for line in listed.splitlines())}
        self.named = {name.removeprefix("refs/heads/"): tip for name, tip in refs.items()}
        self.checked_out = {checkout.branch for checkout in checkouts}
        self.heads = [head_commit(checkout.root) for checkout in checkouts]
        self.stashes = run_git(root, "rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--").split()
        self.tips = list(dict.fromkeys(filter(None, (*self.heads, *refs.values(), *self.stashes))))
        self.commits: dict[str, Commit] = {}
        """Each comes before its parents."""
        tips = "".join(f"{tip}\n" for tip in self.tips)
        since = min([since, *_dates_after(root, tips, finishes)])
        options = ("--stdin", "--topo-order", "--no-show-signature", "--encoding=UTF-8", f"--max-age={since}")
        shown = f"--format=%x00%H %ct %P%n{AUTHORSHIP}%n%B"
        floors, commits = dict(finishes), []
        for entry in reversed(
            (run_git(root, "log", *options, shown, "--", stdin=tips) if tips else "").split("\0")[1:]
        ):
            line, authorship, message = entry.split("\n", 2)
            key, time, *parents = line.split()
            floor = max((floors.get(parent, 0) for parent in parents), default=0)
            floors[key] = max(floor, floors.get(key, 0))
            commits.append(Commit(key, parents, max(int(time), floor), short_digest(authorship), message))
        self.commits |= {commit.id: commit for commit in reversed(commits)}
        self._bits = {tip: 1 << number for number, tip in enumerate(self.tips)}
        self._reverted: dict[str, dict[str, Commit]] = {}

    @cached_property
    def _reached_by(self) -> dict[str, int]:
        reached, sole = defaultdict(int, self._bits), self._sole_parents()
        for commit in self.commits.values():
            for parent in sole.get(commit.id, commit.parents):
                reached[parent] |= reached[commit.id]
        return reached

    def _sole_parents(self) -> dict[str, list[str]]:
        """A merge whose files are those of one parent, as after `-s ours`, takes nothing from the others."""
        merges = [commit for commit in self.commits.values() if commit.parents[1:] and commit.id not in self.stashes]
        if not (keys := list({key for merge in merges for key in (merge.id, *merge.parents)})):
            return {}
        wanted = "".join(f"{key}^{{tree}}\n" for key in keys)
        trees = dict(
            zip(keys, run_git(self._root, "cat-file", "--batch-check", stdin=wanted).splitlines(), strict=True)
        )
        same = {merge.id: [key for key in merge.parents if trees[key] == trees[merge.id]] for merge in merges}
        return {key: parents for key, parents in same.items() if parents}

    def has(self, tip: str, commit: str) -> bool:
        return bool(self._reached_by.get(commit, 0) & self._bits.get(tip, 0))

    def reverted(self, tip: str) -> dict[str, Commit]:
        """The commits that `git revert` took back there, each with its revert. A reverted revert takes none back."""
        if tip not in self._reverted:
            found = self._reverted[tip] = {}
            for commit, targets in self._reverts:
                if commit.id not in found and self.has(tip, commit.id):
                    found |= dict.fromkeys(targets, commit)
        return self._reverted[tip]

    @cached_property
    def _reverts(self) -> list[tuple[Commit, set[str]]]:
        named = ((commit, _REVERTS.findall(commit.message)) for commit in self.commits.values())
        return [(commit, {key for name in names for key in self._brought(name)}) for commit, names in named if names]

    def _brought(self, key: str) -> set[str]:
        """The commit and, if it is a merge, those that came with it."""
        parents = self.commits[key].parents if key in self.commits else []
        return {key} | (self._ancestors(parents[1:]) - self._ancestors(parents[:1]) if parents[1:] else set())

    def _ancestors(self, keys: list[str]) -> set[str]:
        found = set(keys)
        for commit in self.commits.values():
            if commit.id in found:
                found.update(commit.parents)
        return found
