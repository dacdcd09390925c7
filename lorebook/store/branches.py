"""The recent commits of a clone, and which branches, worktrees and stashes have them."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from lorebook.store.files import short_digest, signature_of
from lorebook.store.git import Checkout, head_commit, run_git

AUTHORSHIP = "%ae %at %s"
"""The log format of what a commit keeps when it is rebased, amended or cherry-picked."""
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{40,64})")


@dataclass(frozen=True)
class Commit:
    id: str
    parents: list[str]
    time: int
    authorship: str
    """A digest of its author, its author's date and its subject."""
    message: str


def refs_signature(checkouts: list[Checkout]) -> str:
    """It changes whenever a branch, a stash or a worktree's HEAD does. No process is started."""
    common = checkouts[0].common_dir
    paths = [f"{common}/{name}" for name in ("packed-refs", "refs/stash", "logs/refs/stash", "reftable/tables.list")]
    paths += [f"{checkout.git_dir}/{name}" for checkout in checkouts for name in ("HEAD", "reftable/tables.list")]
    for kind in ("heads", "remotes"):
        paths += [f"{folder}/{name}" for folder, _, names in os.walk(common / "refs" / kind) for name in names]
    return short_digest(repr([(path, signature_of(path)) for path in sorted(paths)]))


class Branches:
    """A tip is the last commit of a local or remote branch, of a worktree or of a stash."""

    def __init__(self, checkouts: list[Checkout], since: int) -> None:
        root = checkouts[0].root
        listed = run_git(root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes")
        refs = {name: tip for tip, _, name in (line.partition(" ") for line in listed.splitlines())}
        self.named = {name.removeprefix("refs/heads/"): tip for name, tip in refs.items()}
        self.checked_out = {checkout.branch for checkout in checkouts}
        self.heads = [head_commit(checkout.root) for checkout in checkouts]
        self.stashes = run_git(root, "rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--").split()
        self.tips = list(dict.fromkeys(filter(None, (*self.heads, *refs.values(), *self.stashes))))
        self.commits: dict[str, Commit] = {}
        """Each comes before its parents."""
        options = ("--stdin", "--topo-order", "--no-show-signature", "--encoding=UTF-8", f"--since=@{since}")
        shown, tips = f"--format=%x00%H %ct %P%n{AUTHORSHIP}%n%B", "".join(f"{tip}\n" for tip in self.tips)
        for entry in (run_git(root, "log", *options, shown, "--", stdin=tips) if tips else "").split("\0")[1:]:
            line, authorship, message = entry.split("\n", 2)
            key, time, *parents = line.split()
            self.commits[key] = Commit(key, parents, int(time), short_digest(authorship), message)
        self._bits = {tip: 1 << number for number, tip in enumerate(self.tips)}
        self._reverted: dict[str, dict[str, Commit]] = {}

    @cached_property
    def _reached_by(self) -> dict[str, int]:
        reached = defaultdict(int, self._bits)
        for commit in self.commits.values():
            for parent in commit.parents:
                reached[parent] |= reached[commit.id]
        return reached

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
