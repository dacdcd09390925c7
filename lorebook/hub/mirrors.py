"""Checkouts of the repositories' default branches. They are only a cache, and as untrusted as any clone."""

import fcntl
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

from lorebook.errors import StoreError
from lorebook.hub.repositories import PROTOCOLS, Repository, without_credentials
from lorebook.store.git import GitError, git_environment, run_git
from lorebook.store.programs import find_program
from lorebook.store.project import Folders, Project
from lorebook.text.display import one_line

_FETCH_SECONDS = 1800
_WAIT_SECONDS = 60
_BRANCH = "refs/lorebook/default"
_DAMAGE = ("corrupt", "bad object", "not a git repository")
"""What a fetch says when it is the mirror that is at fault."""
_CONFIG = f"""[core]
    hooksPath = {os.devnull}
    symlinks = false
    autocrlf = false
    excludesFile = {os.devnull}
[gc]
    autoDetach = false
[maintenance]
    autoDetach = false
[http]
    lowSpeedLimit = 1
    lowSpeedTime = 60
"""
# A repository's own attributes could start the operator's filters, such as Git LFS with an address of its choosing.
_ATTRIBUTES = "* -filter -ident -working-tree-encoding\n"


class HubFolders(Folders):
    """Only the model is shared with the operator's own use of Lorebook."""

    @classmethod
    def at(cls, home: Path) -> "HubFolders":
        return cls(home, Folders.default().cache)

    @property
    def indexes(self) -> Path:
        return self.home / "indexes"


def mirrors_folder() -> Path:
    return Folders.default().cache / "mirrors"


class Mirror:
    """Workers and replicas have separate ones, so that a long sync holds up no reader on the same machine."""

    def __init__(self, repository: Repository, use: Literal["sync", "read"]) -> None:
        self._repository = repository
        self._folder = mirrors_folder() / f"{repository.key}.{use}"
        self.root = self._folder / repository.name
        self._mark = self._folder / ".commit"
        """Names the commit that is checked out, once all of it is."""

    @property
    def project(self) -> Project:
        return Project.open(self.root, HubFolders.at(self._folder / ".home"), reads_user_store=False)

    @contextmanager
    def latest(self) -> Iterator[str]:
        """Fetch and check out the default branch, and keep the mirror until the block ends. Gives the commit."""
        with _lock_file(self._folder) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield self._update(None)

    @contextmanager
    def at(self, commit: str) -> Iterator[None]:
        """Keep the mirror at this commit until the block ends. Any number of readers may do so together."""
        deadline = time.monotonic() + _WAIT_SECONDS
        with _lock_file(self._folder) as lock:
            while not (_locked(lock, fcntl.LOCK_SH) and self._checked_out() == commit):
                fcntl.flock(lock, fcntl.LOCK_UN)
                if _locked(lock, fcntl.LOCK_EX):
                    self._update(commit)
                elif time.monotonic() > deadline:
                    raise StoreError(f"{self._repository.name} is still being fetched here; try again shortly")
                else:
                    time.sleep(0.02)
            yield

    def unchanged(self, before: str, after: str) -> list[str]:
        """The files that two commits have in common. None are known if the first is gone, as after a forced push."""
        if not self._has(before):
            return []
        changed = run_git(self.root, "diff-tree", "-r", "-z", "--name-only", "--no-renames", before, after).split("\0")
        return sorted(set(run_git(self.root, "ls-files", "-z").split("\0")[:-1]) - set(changed))

    def _checked_out(self) -> str:
        return self._mark.read_text() if self._mark.is_file() and (self.root / ".git").is_dir() else ""

    def _update(self, commit: str | None) -> str:
        """A mirror that is damaged, or whose last update was cut short, is made anew."""
        try:
            if self._checked_out():
                with suppress(GitError):
                    return self._move_to(commit)
            self._create()
            return self._move_to(commit)
        except OSError as error:
            raise StoreError(f"cannot write a mirror in {mirrors_folder()} ({error.strerror})") from error

    def _create(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self.root.mkdir(parents=True)
        run_git(self.root, "init", "--quiet", "--template=")
        with (self.root / ".git/config").open("a") as config:
            config.write(_CONFIG)
        (self.root / ".git/info").mkdir()
        (self.root / ".git/info/attributes").write_text(_ATTRIBUTES)

    def _move_to(self, commit: str | None) -> str:
        if not (commit and self._has(commit)):
            self._fetch(f"+HEAD:{_BRANCH}")
        if commit and not self._has(commit):
            self._fetch(commit)  # The branch has been rewritten since the last sync.
        commit = commit or run_git(self.root, "rev-parse", "--verify", f"{_BRANCH}^{{commit}}").strip()
        if self._checked_out() != commit:
            self._mark.unlink(missing_ok=True)
            run_git(self.root, "checkout", "--quiet", "--force", "--detach", commit)
            # Git has written each link as a file that holds its target's name.
            for line in run_git(self.root, "ls-files", "-z", "--stage").split("\0"):
                if line.startswith("120000 "):
                    (self.root / line.partition("\t")[2]).unlink(missing_ok=True)
            self._mark.write_text(commit)
        return commit

    def _has(self, commit: str) -> bool:
        return bool(run_git(self.root, "rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}", ok=(0, 1)))

    def _fetch(self, wanted: str) -> None:
        """With no terminal to ask for a password on, and a limit on its time."""
        url = self._repository.url
        # Nothing else runs git here now, so these are left from a process that was killed.
        (self.root / f".git/{_BRANCH}.lock").unlink(missing_ok=True)
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--update-shallow")
        command = [find_program("git", self.root) or "git", "fetch", *options, "--", url, wanted]
        environment = git_environment(self.root) | {
            "GIT_ALLOW_PROTOCOL": ":".join(PROTOCOLS),
            "GIT_TERMINAL_PROMPT": "0",
        }
        environment |= {k: v for k, v in os.environ.items() if k.startswith(("GIT_SSH", "GIT_SSL_", "GIT_ASKPASS"))}
        with subprocess.Popen(
            command,
            cwd=self.root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as git:
            try:
                said = git.communicate(timeout=_FETCH_SECONDS)[1].decode(errors="replace")
            except subprocess.TimeoutExpired:
                said = f"it took over {_FETCH_SECONDS // 60} minutes"
            finally:
                if git.poll() is None:
                    os.killpg(git.pid, signal.SIGKILL)
        if git.returncode:
            said = "its default branch has no commit" if "remote ref HEAD" in said else without_credentials(said, url)
            damaged = "remote" not in said and any(sign in said for sign in _DAMAGE)
            cause = f"{self._repository.name} cannot be fetched: {one_line(said, 300)}"
            raise (GitError if damaged else StoreError)(cause)


def prune_mirrors(kept: Collection[Repository]) -> None:
    """Remove this machine's mirrors of all other repositories, unless they are in use."""
    keys = {repository.key for repository in kept}
    for path in mirrors_folder().glob("*.lock"):
        if path.name.partition(".")[0] not in keys:
            with _lock_file(folder := path.with_suffix("")) as lock:
                if _locked(lock, fcntl.LOCK_EX):
                    shutil.rmtree(folder, ignore_errors=True)
                    path.unlink(missing_ok=True)


def _lock_file(folder: Path) -> IO[str]:
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return Path(f"{folder}.lock").open("a")
    except OSError as error:
        cause = f"cannot write in {folder.parent} ({error.strerror})"
        raise StoreError(f"{cause}; set LOREBOOK_CACHE to a writable folder") from error


def _locked(file: IO[str], how: int) -> bool:
    try:
        fcntl.flock(file, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
