"""A git checkout: its layout, read from its files, and the git program for everything else."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from lorebook.errors import StoreError
from lorebook.store.files import signature_of, user_path
from lorebook.store.programs import find_program, safe_path

COMMIT = re.compile(r"[0-9a-f]{7,64}")
"""A commit's hash, whole or shortened."""
# Other GIT_ variables name another repository, as in git's hooks, or change how paths are read and diffs are shown.
_KEPT_VARIABLES = ("GIT_CONFIG_", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_EXEC_PATH", "GIT_TEST_")
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",
    "LC_ALL": "C",
    "NoDefaultCurrentDirectoryInExePath": "1",
}
_SETTINGS = (
    # A clone can hold a folder that is laid out as a repository, with a config that names a command to run.
    *("safe.bareRepository=explicit", "core.fsmonitor=false"),
    # The rest make the output the same whatever the user has set.
    *("core.quotePath=false", "core.abbrev=auto", "i18n.logOutputEncoding=UTF-8", "format.pretty=medium"),
    *("color.ui=false", "color.diff=false", "color.status=false", "color.branch=false", "color.grep=false"),
    *("log.showRoot=true", "log.showSignature=false", "log.follow=false", "log.decorate=false", "log.date=default"),
    *("log.abbrevCommit=false", "log.mailmap=true", "log.diffMerges=separate"),
    *("diff.relative=false", "diff.renames=true", "diff.renameLimit=1000", "diff.orderFile=/dev/null"),
    *("diff.noPrefix=false", "diff.mnemonicPrefix=false", "diff.srcPrefix=a/", "diff.dstPrefix=b/"),
    *("diff.algorithm=myers", "diff.indentHeuristic=true", "diff.context=3", "diff.interHunkContext=0"),
    *("diff.suppressBlankEmpty=false", "diff.autoRefreshIndex=true"),
    *("diff.submodule=short", "diff.ignoreSubmodules=untracked", "submodule.recurse=false"),
    *("status.showUntrackedFiles=normal", "status.branch=false", "status.showStash=false", "status.renames=true"),
    *("grep.patternType=basic", "column.ui=never"),
)
_OPTIONS = tuple(part for setting in _SETTINGS for part in ("-c", setting))
_CONFIG_FILES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")
_LINKED_REFS = 5  # As many as git follows.
_SHOWING_DIFFS = ("diff", "log", "show")  # No setting switches off the user's own diff programs.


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

    def head_files(self) -> list[Path]:
        """`HEAD`, the branches that it leads through, and the files that hold a branch which has none of its own."""
        files = [self.git_dir / "HEAD"]
        while len(files) <= _LINKED_REFS and (name := _pointer(files[-1]).partition("ref: refs/")[2]):
            files.append(self.common_dir / "refs" / name)
        tables = [folder / "reftable/tables.list" for folder in (self.git_dir, self.common_dir)]
        return [*files, *tables, self.common_dir / "packed-refs"]

    def head(self) -> str:
        """As `head_commit`. No process is started for a branch that has a file of its own."""
        named = next((text for text in map(_pointer, self.head_files()) if not text.startswith("ref: ")), "")
        return named if len(named) in (40, 64) and COMMIT.fullmatch(named) else head_commit(self.root)

    def head_stamp(self) -> list[object]:
        """Changes whenever another commit is checked out. A ref is read, as it can move twice in a clock's tick."""
        *small, packed = self.head_files()
        return [*map(_pointer, small), signature_of(packed)]

    def listing_files(self) -> list[Path]:
        """Those outside the work tree that decide which files git tracks or ignores, whether or not they exist."""
        own = Path(os.environ.get("XDG_CONFIG_HOME") or user_path("~/.config"), "git")
        files = [self.git_dir / name for name in ("HEAD", "index", "config.worktree")]
        files += [self.common_dir / "info/exclude", own / "ignore", own / "config", user_path("~/.gitconfig")]
        files += [self.root / name for key in _CONFIG_FILES if (name := os.environ.get(key))]
        listed = iter(run_git(self.root, "config", "--list", "--show-origin", "-z").split("\0"))
        for origin, setting in zip(listed, listed, strict=False):
            (key, _, value), config = setting.partition("\n"), self.root / origin.removeprefix("file:")
            files += [config] * origin.startswith("file:")
            if key == "core.excludesfile":
                files.append(self.root / user_path(value))
            elif key.startswith("include") and key.endswith(".path"):
                files.append(config.parent / user_path(value))
        return list(dict.fromkeys(files))

    def siblings(self) -> list["Checkout"]:
        """The clone's other worktrees, the main one first."""
        if not os.path.isdir(f"{self.common_dir}/worktrees"):  # noqa: PTH112 (a hot path)
            return []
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


def git_environment(folder: Path) -> dict[str, str]:
    kept = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_KEPT_VARIABLES)}
    return kept | _VARIABLES | {"PATH": safe_path(folder)}


def config_variables() -> list[tuple[str, str]]:
    """Those of the environment from which git takes settings, or the places of their files."""
    return sorted(item for item in os.environ.items() if item[0].startswith(("GIT_CONFIG_", "HOME", "XDG_CONFIG_HOME")))


def run_git(folder: Path, *arguments: str, stdin: str = "", ok: tuple[int, ...] = (0,)) -> str:
    """git's output. Stored text goes after `--` or `--end-of-options`, or through `stdin`, never before."""
    import subprocess

    if (program := find_program("git", folder)) is None:
        raise GitError("git is not on PATH, outside the project; install it")
    environment = git_environment(folder)
    plain = ("--no-ext-diff", "--no-textconv") if arguments[0] in _SHOWING_DIFFS else ()
    command = [program, *_OPTIONS, arguments[0], *plain, *arguments[1:]]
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
    # With the index, git would refuse the whole list for one path in a submodule that is not checked out.
    output = run_git(folder, "check-ignore", "--no-index", "-z", "--stdin", stdin=listed, ok=(0, 1)) if listed else ""
    if not (matched := {path.removeprefix("./") for path in output.split("\0") if path}):
        return matched
    tracked = run_git(folder, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard").split("\0")[:-1]
    kept = {str(path) for name in map(PurePosixPath, tracked) for path in (name, *name.parents)}
    return {path for path in matched if path.rstrip("/") not in kept}


def absent_submodules(folder: Path) -> list[str]:
    """The submodules under a folder that are not checked out, relative to it."""
    entries = run_git(folder, "ls-files", "-z", "--stage").split("\0")
    names = (entry.partition("\t")[2] for entry in entries if entry.startswith("160000 "))
    return [name for name in names if not Checkout.at(folder / name)]


def visible_files(folder: Path, *, without: str = "") -> list[str]:
    """Tracked files, and untracked ones that are not ignored, relative to a folder of a checkout."""
    checkout = Checkout.around(folder)
    root = checkout.root if checkout else folder
    prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
    patterns = [
        f":(literal){prefix}" if prefix else ".",
        *([f":(exclude,literal){prefix}{without}"] if without else []),
    ]
    output = run_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns)
    return sorted({name.removeprefix(prefix) for name in output.split("\0") if name})
