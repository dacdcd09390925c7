"""Which files a missing file may have become."""

import time
from pathlib import PurePosixPath

from lorebook.store.files import FRESH_SECONDS
from lorebook.store.git import COMMIT, GitError, absent_submodules, run_git, visible_files
from lorebook.store.project import STORE, Project

_SEARCHED = 200
_OUTSIDE_STORE = ("--", ".", f":(exclude){STORE}")


class Renames:
    """Keeps git's answers for a moment, or until told that files have changed."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._since: dict[str, dict[str, str]] = {}
        self._untracked: list[str] | None = None
        self._absent: list[str] | None = None
        self._asked = 0.0

    def forget(self) -> None:
        self._since, self._untracked, self._absent = {}, None, None

    def in_absent_submodule(self, path: str) -> bool:
        """Then the file has not moved anywhere."""
        if self._absent is None:
            checkout = self._project.checkout
            has_any = checkout and (checkout.root / ".gitmodules").is_file()
            self._absent = absent_submodules(self._project.root) if has_any else []
        return any(path.startswith(f"{name}/") for name in self._absent)

    def seen_by_git(self, path: str, commit: str) -> str | None:
        """The name that git gives the file now, if it sees a rename since that commit."""
        return next((name for name, former in self._new_files(commit).items() if former == path), None)

    def guesses(self, path: str, commit: str) -> list[str]:
        """The file that git names; else new files of its kind, those whose paths are most like its own first."""
        old = PurePosixPath(path)
        new = {name: former for name, former in self._new_files(commit).items() if not name.startswith(STORE)}
        if renamed := [name for name, former in new.items() if former == path]:
            return renamed
        names = [name for name in new if name.endswith(old.suffix)]
        namesakes = [name for name in new if name.rpartition("/")[2].startswith(f"{old.stem}.")]
        folder = "".join(f"{part}/" for part in old.parent.parts)
        names.sort(key=lambda name: not name.startswith(folder))
        return list(dict.fromkeys((*namesakes, *names)))[:_SEARCHED]

    def untracked(self) -> list[str]:
        """The files that git does not know and does not ignore; outside git, all."""
        root = self._project.root
        if self._untracked is None and self._project.checkout:
            listed = run_git(root, "ls-files", "-z", "--others", "--exclude-standard", *_OUTSIDE_STORE)
            self._untracked = listed.split("\0")[:-1]
        elif self._untracked is None:
            from lorebook.store.access import walk_files

            self._untracked = list(walk_files(root, ("",)))
        return self._untracked

    def _new_files(self, commit: str) -> dict[str, str]:
        """Files that the commit did not have, each with its former name if git sees a rename."""
        if time.monotonic() - self._asked > FRESH_SECONDS:
            self.forget()
        if commit not in self._since:
            self._since[commit] = self._list(commit)
            self._asked = time.monotonic()
        return self._since[commit]

    def _list(self, commit: str) -> dict[str, str]:
        root = self._project.root
        if not self._project.checkout:
            return dict.fromkeys(self.untracked(), "")
        if not COMMIT.fullmatch(commit):
            return dict.fromkeys(visible_files(root, [""]), "")
        options = ("-z", "--name-status", "--relative", "--find-renames", "--diff-filter=AR")
        try:
            fields = iter(run_git(root, "diff-index", *options, commit, *_OUTSIDE_STORE).split("\0")[:-1])
        except GitError:  # This clone does not have the commit.
            return self._new_files("")
        files = dict.fromkeys(self.untracked(), "")
        for status in fields:
            former = next(fields) if status.startswith("R") else ""
            files[next(fields)] = former
        return files
