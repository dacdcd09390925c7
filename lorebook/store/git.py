"""A git checkout: its layout, read from its files, and the git program for everything else."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lorebook.errors import StoreError

_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")  # Set inside git's hooks.
# A clone can hold a folder that is laid out as a repository, with a config that names a command to run.
_OPTIONS = ("-c", "safe.bareRepository=explicit", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false")


class GitError(StoreError):
    """git is missing or refused."""


@dataclass(frozen=True)
class Checkout:
    root: Path
    git_dir: Path
    common_dir: Path
    """What all worktrees of the clone share."""

    @classmethod
    def at(cls, root: Path) -> "Checkout | None":
        git_dir = root / ".git"
        if os.path.isfile(git_dir):  # noqa: PTH113 (pathlib raises on an overlong name)
            git_dir = (root / _pointer(git_dir).removeprefix("gitdir: ")).resolve()
        if not os.path.isfile(git_dir / "HEAD"):  # noqa: PTH113
            return None
        return cls(root, git_dir, (git_dir / _pointer(git_dir / "commondir")).resolve())

    @classmethod
    def around(cls, folder: Path) -> "Checkout | None":
        return next(filter(None, map(cls.at, (folder, *folder.parents))), None)

    @property
    def branch(self) -> str:
        """The branch's name, or the folder's where there is none."""
        name = _pointer(self.git_dir / "HEAD").partition("ref: refs/heads/")[2]
        return name if name not in ("", ".invalid") else self.root.name

    @property
    def main_root(self) -> Path | None:
        return self.common_dir.parent if self.common_dir.name == ".git" else None

    def siblings(self) -> list["Checkout"]:
        """The clone's other worktrees, the main one first."""
        linked = [
            (link.parent / _pointer(link)).resolve().parent for link in self.common_dir.glob("worktrees/*/gitdir")
        ]
        found = [Checkout.at(root) for root in (self.main_root, *sorted(linked)) if root and root != self.root]
        return [checkout for checkout in found if checkout and checkout.common_dir == self.common_dir]


def _pointer(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""


def run_git(folder: Path, *arguments: str, stdin: str = "", ok: tuple[int, ...] = (0,)) -> str:
    """git's output. Stored text goes after `--` or `--end-of-options`, or through `stdin`, never before."""
    import subprocess

    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
    command = ["git", *_OPTIONS, *arguments]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, input=os.fsencode(stdin), capture_output=True)
    except OSError as error:
        raise GitError(f"git cannot be run in {folder} ({error.strerror})") from error
    if done.returncode not in ok:
        raise GitError(f"git failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


def head_commit(folder: Path) -> str:
    """The commit that is checked out; nothing before the first."""
    return run_git(folder, "rev-parse", "--verify", "--quiet", "HEAD", ok=(0, 1)).strip()


def ignored(folder: Path, paths: Iterable[str]) -> set[str]:
    """Those of the relative paths that git ignores."""
    listed = "".join(f"./{path}\0" for path in paths)
    output = run_git(folder, "check-ignore", "-z", "--stdin", stdin=listed, ok=(0, 1)) if listed else ""
    return {path.removeprefix("./") for path in output.split("\0") if path}


def visible_files(folder: Path, suffixes: Iterable[str], *, without: str = "") -> list[str]:
    """Tracked files, and untracked ones that are not ignored, relative to a folder of a checkout."""
    checkout, suffixes = Checkout.around(folder), tuple(suffixes)
    root = checkout.root if checkout else folder
    prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
    patterns = [f":(literal){prefix}"] if prefix else [f":(icase)*{suffix}" for suffix in suffixes]
    patterns += [f":(exclude,literal){prefix}{without}"] if without else []
    output = run_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns)
    return sorted(
        {name.removeprefix(prefix) for name in output.split("\0") if name and name.lower().endswith(suffixes)}
    )
