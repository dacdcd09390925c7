"""Which files stored text may point at: those inside the project that git does not ignore."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from lorebook import limits
from lorebook.errors import InvalidInput
from lorebook.store.files import is_plain_path, read_text
from lorebook.store.git import Checkout, ignored, visible_files
from lorebook.store.project import STORE, Project

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_MOST_WILDCARDS = 4


def open_paths(project: Project, names: Iterable[str]) -> dict[str, Path]:
    """The real place of each name that may be read. Links count by where they lead."""
    real = {name: Path(os.path.realpath(project.root / name)) for name in names if "\0" not in name}
    inside = {name: path for name, path in real.items() if is_plain_path(project.root, path)}
    hidden = _ignored(project, set(inside.values()) - {project.root})
    return {name: path for name, path in inside.items() if path not in hidden}


def _ignored(project: Project, paths: set[Path]) -> set[Path]:
    by_checkout: dict[Checkout | None, list[Path]] = defaultdict(list)
    for path in paths:
        by_checkout[Checkout.around(path.parent)].append(path)  # A submodule has its own rules.
    hidden: set[Path] = set()
    for checkout, group in by_checkout.items():
        root = checkout.root if checkout else project.root
        names = [path.relative_to(root).as_posix() for path in group]
        found = ignored(root, names) if checkout else filter(IgnoreRules(root).hide, names)
        hidden.update(root / name for name in found)
    return hidden


def glob_rules(patterns: Iterable[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    for pattern in (patterns := list(patterns)):
        # Matching takes time to the power of the number of wildcards.
        wild = max(len(re.findall(r"\*+", part)) for part in pattern.split("/"))
        if max(wild, pattern.count("**")) > _MOST_WILDCARDS and not pattern.startswith("#"):
            raise InvalidInput(f"the glob {pattern[:80]!r} has more than {_MOST_WILDCARDS} wildcards in one name")
    try:
        return GitIgnoreSpec.from_lines(patterns)
    except (ValueError, re.error) as error:
        raise InvalidInput(f"bad glob: {error}") from None


class IgnoreRules:
    """For a folder outside git: each .gitignore in it, and hidden files, where credentials tend to be."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules: dict[str, GitIgnoreSpec] = {}

    def hide(self, name: str) -> bool:
        """`name` is relative to the root, and ends in a slash if it is a folder."""
        starts = [0, *(at + 1 for at, character in enumerate(name[:-1]) if character == "/")]
        return any(name[at:].startswith(".") or self._of(name[:at]).match_file(name[at:]) for at in starts)

    def _of(self, folder: str) -> "GitIgnoreSpec":
        if folder not in self._rules:
            path = self._root / folder / ".gitignore"
            plain = os.path.isfile(path) and not path.is_symlink()  # noqa: PTH113 (pathlib raises on an overlong name)
            lines = read_text(path, limits.RECORD_BYTES).splitlines() if plain else []
            try:
                self._rules[folder] = glob_rules(lines)
            except InvalidInput as error:
                raise InvalidInput(f"{path}: {error}") from None
        return self._rules[folder]


def relative_name(project: Project, path: str) -> str:
    """A caller's path as records store it: relative to the project's root, with forward slashes.

    A relative path is taken from the root, unless it starts with `.` or `..` or exists only from the working directory.
    """
    if len(path) > limits.PATH_CHARACTERS:
        raise InvalidInput(f"a path is limited to {limits.PATH_CHARACTERS:,} characters")
    given, here = path.replace("\\", "/"), Path.cwd()
    only_here = os.path.lexists(here / given) and not os.path.lexists(project.root / given)
    from_here = here.is_relative_to(project.root) and (given.partition("/")[0] in (".", "..") or only_here)
    place = Path(os.path.normpath((here if from_here else project.root) / given))
    if not place.is_relative_to(project.root) and "\0" not in path:
        place = Path(os.path.realpath(place))
    return project.show(place)


def folder_files(folder: Path) -> list[str]:
    """Those that may be read, relative to the folder."""
    return visible_files(folder, without=STORE) if _listing_checkout(folder) else walk_files(folder)


def _listing_checkout(folder: Path) -> Checkout | None:
    """The checkout around a folder, unless it ignores the folder."""
    checkout = Checkout.around(folder)
    inside = folder.relative_to(checkout.root).as_posix() if checkout else ""
    return checkout if checkout and (inside == "." or not ignored(checkout.root, [inside])) else None


def deciding_paths(folder: Path, files: list[str]) -> list[str] | None:
    """The folders and files of which one must change before `folder_files` gives other `files`. None outside git."""
    if (checkout := _listing_checkout(folder)) is None:
        return None
    above = [parent for parent in folder.parents if parent.is_relative_to(checkout.root)]
    found = [str(path) for path in (*checkout.listing_files(), *above, *(parent / ".gitignore" for parent in above))]
    parents = set(map(PurePosixPath, {name.rpartition("/")[0] for name in files}))
    holding = {f"{inner}/" for parent in parents for inner in (parent, *parent.parents)}
    waiting = [""]
    while waiting:
        unlisted = []
        for name in waiting:  # It grows on the way.
            found.append(place := os.path.normpath(f"{folder}/{name}"))
            with suppress(OSError), os.scandir(place) as listed:
                items = {item.name: item.is_dir(follow_symlinks=False) for item in listed}
                found += [f"{place}/{item}" for item in items if item.lower() == ".gitignore"]
                if name and name not in holding and ".git" in items:
                    found.append(f"{place}/.git")  # Another repository, which git does not enter.
                    continue
                inner = {f"{name}{item}/" for item, is_folder in items.items() if is_folder and item != ".git"}
                waiting += inner & holding
                unlisted += [path[:-1] for path in inner - holding - {f"{STORE}/"}]
        # A folder with no listed file may be ignored. If it is not, it can gain one.
        waiting = [f"{name}/" for name in set(unlisted) - ignored(folder, unlisted)]
    return found


def walk_files(folder: Path) -> list[str]:
    """The files of a folder that git knows nothing about, relative to it."""
    rules, found = IgnoreRules(folder), []
    for parent, children, files in os.walk(folder):
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        children[:] = [child for child in children if not rules.hide(f"{prefix}{child}/")]
        found += [prefix + f for f in files if not rules.hide(prefix + f)]
    return sorted(found)
